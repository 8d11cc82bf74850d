"""Seeded panels of sources. Their true posterior is the oracle, and errors are expected ones."""

from dataclasses import dataclass

import numpy as np

from benchmarks.common import vote_counts
from benchmarks.panels import Panel, expected_error
from tests.synthetic import fitted


@dataclass
class Drawn:
    votes: np.ndarray
    gold: np.ndarray
    posterior: np.ndarray

    def probs(self, **known):
        return fitted(self.votes, self.posterior.shape[1], **known).predict_proba(self.votes)

    def excess(self, scores):
        """Points of error above the Bayes rule, on the rows that have a vote."""
        voted = (self.votes >= 0).any(axis=1)
        truth = self.posterior[voted]
        return expected_error(scores[voted], truth) - expected_error(truth, truth)

    def ours(self, **known):
        return self.excess(self.probs(**known))

    def majority(self):
        return self.excess(vote_counts(self.votes, self.posterior.shape[1]))

    def labels(self, rows):
        return {"L_dev": self.votes[rows], "Y_dev": self.gold[rows]}


def draw(shares, tables, n_rows=3000, seed=0, **copies):
    panel = Panel(np.array(shares), tables, **copies)
    return Drawn(*panel.draw(np.random.default_rng(seed), n_rows))
