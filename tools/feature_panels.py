"""Simulated votes with features, in their ordinary situations, and cuts of real sets."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import scipy.sparse as sp
from scipy.special import softmax

from tools.tuning import Problem, log_uniform

FAMILIES = [
    "voters",
    "a sparse crowd",
    "voters who see the features",
    "keyword rules",
    "rules on thresholds",
    "rules of unequal breadth",
    "a rare class",
    "a rare class that the votes overstate",
    "a shared cue",
    "teams on batches",
    "weak features",
    "blurred copies of the votes",
    "word counts",
    "ratings",
]


def simulate(family: str, rng: np.random.Generator) -> Problem:
    """Each class has a few topics. A row's features are its class's and its topic's, plus noise."""
    n_rows, rare = log_uniform(rng, 150, 3000), "rare" in family
    n_classes = rng.choice([2, 2, 2, 3] if rare or "cue" in family else [2, 2, 2, 3, 4, 6, 10])
    n_classes = 5 if family == "ratings" else int(n_classes)
    shares = rng.dirichlet(np.full(n_classes, rng.choice([3, 10, 100])))
    if rare:
        shares[-1] = rng.uniform(0.03, 0.25) * shares[:-1].sum()
    gold = rng.choice(n_classes, n_rows, p=shares / shares.sum())
    n_topics = rng.integers(1, 6)
    topic = gold * n_topics + rng.integers(n_topics, size=n_rows)

    width = log_uniform(rng, 4, 120)
    strength = rng.uniform(0.1, 0.8) if family == "weak features" else rng.uniform(0.7, 2.8)
    strength *= rng.choice([0.3, 1]) if "overstate" in family else 1
    centres = rng.normal(size=(n_classes, width))
    if family == "ratings":
        centres = np.outer(np.arange(n_classes), centres[0])
    topics = rng.uniform(0, 1) * rng.normal(size=(n_classes * n_topics, width))
    of_class = strength / np.sqrt(width) * (centres[gold] + topics[topic])
    features = of_class + rng.normal(size=(n_rows, width))
    styles = rng.normal(size=(3, width)) * rng.uniform(0, 4 / np.sqrt(width))
    features += rng.normal(size=(n_rows, 3)) @ styles  # They have nothing to do with the class.
    views = features @ centres.T / np.sqrt(width)  # What the features say of each class.

    truth = np.eye(n_classes)[gold]
    if family == "ratings":
        level = gold + rng.uniform(0, 0.6) * rng.normal(size=n_rows)
        scores = level[:, None] + rng.normal(0, rng.uniform(0.4, 1.2), (n_rows, rng.integers(2, 6)))
        votes = np.clip(np.rint(scores), 0, n_classes - 1).astype(int)
    elif family == "a shared cue":
        cue = np.where(rng.random(n_rows) < rng.uniform(0, 0.3), gold, rng.permutation(gold))
        votes = _with_a_cue(gold, cue, n_classes, rng)
        shown = rng.uniform(1.5, 5) / np.sqrt(width) * rng.normal(size=centres.shape)
        features += shown[cue] - (rng.random() < 0.7) * of_class
    elif family == "teams on batches":  # The features may show the batch, and little else.
        lean = rng.normal(0, rng.uniform(0.5, 2.5), (n_classes, rng.integers(2, 5)))
        batch = (lean[gold] + rng.gumbel(size=(n_rows, lean.shape[1]))).argmax(axis=1)
        votes = np.hstack(
            [np.where(batch[:, None] == b, _voters(truth, rng), -1) for b in np.unique(batch)]
        )
        shown = rng.uniform(0, 5) / np.sqrt(width) * rng.normal(size=(lean.shape[1], width))
        features += shown[batch] - (rng.random() < 0.5) * of_class
    elif family == "a sparse crowd":
        shape = n_rows, rng.integers(3, 12)
        knows = rng.random(shape) < rng.uniform(0.35, 0.8) + rng.normal(0, 0.1, shape[1])
        votes = np.where(knows, gold[:, None], rng.integers(n_classes, size=shape))
        votes[rng.random(shape) > rng.uniform(0.7, 2.5) / shape[1]] = -1
    elif family == "voters who see the features":
        votes = _voters(truth + rng.uniform(0.1, 0.6) * views / views.std(), rng)
    elif "rules" in family or "overstate" in family or (family != "voters" and rng.random() < 0.5):
        votes = _rules(family, truth, topic % n_topics, features, rng)
    else:
        votes = _voters(truth, rng)

    if family == "blurred copies of the votes":
        copies = (votes[:, :, None] == np.arange(n_classes)).reshape(n_rows, -1)
        features = copies + rng.uniform(0, 0.6) * rng.normal(size=copies.shape)
    if family == "word counts":
        features = _words(features, votes, rng)
    return Problem(votes, gold, n_classes, features, ordinal=family == "ratings")


def cut(problem: Problem, rng: np.random.Generator) -> Problem:
    """Some of a real set's classes, rows, sources and features, perhaps with a class made rare."""
    size = min(problem.n_classes, rng.choice([2, 3, 4, 6, 10, 10, 10, 30]))
    size = size if size in (2, 3, 4, 6, 10, 30, problem.n_classes) else problem.n_classes
    counts = np.bincount(problem.gold, minlength=problem.n_classes) + 1
    classes = rng.choice(problem.n_classes, size, replace=False, p=counts / counts.sum())
    renamed = np.full(problem.n_classes + 1, -1)
    renamed[classes] = np.arange(size)
    gold, chance = renamed[problem.gold], np.where(rng.random(size) < 0.12, 0.25, 1)
    rows = np.flatnonzero((gold >= 0) & (rng.random(len(gold)) < chance[gold]))
    rows = rng.permutation(rows)[: log_uniform(rng, 400, 4000)]
    votes = renamed[problem.votes[rows]]
    votes = votes[:, rng.random(votes.shape[1]) < rng.uniform(0.6, 1.4)]
    features = problem.features[rows]
    if not sp.issparse(features) and rng.random() < 0.2:
        features = features[:, rng.permutation(features.shape[1])[: log_uniform(rng, 10, 100)]]
    return replace(problem, votes=votes, features=features, gold=gold[rows], n_classes=int(size))


def _voters(signal: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each names the class that looks best through its own noise and bias, or abstains."""
    n_voters, (n_rows, n_classes) = log_uniform(rng, 2, 12), signal.shape
    seen = rng.uniform(0.8, 2.8) * signal + rng.uniform(0, 0.8) * rng.normal(size=signal.shape)
    noise = rng.lognormal(0, 0.3, (n_voters, 1)) * rng.normal(size=(n_rows, n_voters, n_classes))
    votes = (seen[:, None] + noise + rng.normal(0, 0.3, (n_voters, n_classes))).argmax(axis=2)
    return np.where(rng.random(votes.shape) < rng.uniform(0.15, 1.2), votes, -1)


def _with_a_cue(gold, cue, n_classes: int, rng: np.random.Generator) -> np.ndarray:
    """Some voters often follow the cue, and the others never do."""
    n_voters = rng.integers(4, 9)
    led = np.arange(n_voters) < rng.integers(2, n_voters - 1)
    follows = rng.random((len(gold), n_voters)) < led * rng.uniform(0.3, 0.8)
    votes = np.where(follows, cue[:, None], gold[:, None])
    slips = rng.random(votes.shape) < rng.uniform(0.1, 0.5)
    votes = np.where(slips, rng.integers(n_classes, size=votes.shape), votes)
    return np.where(rng.random(votes.shape) < rng.uniform(0.4, 1.1), votes, -1)


def _rules(family: str, truth, topic, features, rng: np.random.Generator) -> np.ndarray:
    """Each names one class, on the rows where a sign of that class is strongest."""
    (n_rows, n_classes), shares = truth.shape, truth.mean(axis=0)
    labels = np.arange(n_classes).repeat(rng.integers(1, 5, n_classes))
    recall = np.full(n_classes, rng.uniform(0.1, 0.5))
    if family == "rules of unequal breadth":
        recall *= rng.lognormal(0, 1, n_classes)
    if "overstate" in family:
        recall[:-1] *= rng.uniform(0.03, 0.4)
        recall[-1] *= rng.uniform(1, 4)
    # Rules also fire on rows that merely look like those that they are meant for.
    looks = features @ rng.normal(size=(features.shape[1], n_classes))
    looks *= rng.uniform(0, 2 if "overstate" in family else 0.3) / looks.std(axis=0)
    quality, votes = rng.uniform(1, 3), np.full((n_rows, len(labels)), -1)
    for rule, label in enumerate(labels):
        own = truth[:, label] * (1 + rng.uniform(0, 0.6) * (topic == rng.choice(topic)))
        sign = quality * own + rng.normal(size=n_rows)
        if family == "rules on thresholds":
            lean = (truth[:, label] - shares[label]) @ features / features.std(axis=0)
            column = rng.choice(np.argsort(-np.abs(lean))[:3])
            sign = np.sign(lean[column]) * features[:, column] + rng.uniform(0, 1) * own
        else:
            look = features @ rng.normal(size=features.shape[1])
            sign += rng.uniform(0, 0.5) * look / look.std() + looks[:, label]
        coverage = min(shares[label] * recall[label] * rng.lognormal(0, 0.4), 0.6)
        votes[sign > np.quantile(sign, 1 - coverage), rule] = label
    return votes


def _words(features: np.ndarray, votes: np.ndarray, rng: np.random.Generator) -> sp.csr_array:
    """Counts of words that follow Zipf's law and the features, beside the rules' own keywords."""
    n_words, width = log_uniform(rng, 200, 1000), features.shape[1]
    meanings = rng.normal(size=(width, n_words)) * rng.uniform(0.7, 2) / np.sqrt(width)
    rates = softmax(features @ meanings - np.log(np.arange(n_words) + 10), axis=1)
    counts = rng.poisson(log_uniform(rng, 8, 60) * rates)
    return sp.csr_array(np.hstack([counts, votes >= 0]), dtype=np.float32)
