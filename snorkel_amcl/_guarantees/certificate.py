"""What `certify` returns, and how it reads."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .._game.theorem8 import RiskTerms


@dataclass(frozen=True, repr=False)
class Certificate:
    """Bounds on the unlabeled rows, which all hold together with probability 1 - `delta`.

    A row is wrong unless its true class is the most probable one, with no tie. A bound on a kind
    of row is None if there are none of that kind.
    """

    error_bound: float  # On the share of all the unlabeled rows that are wrong.
    voted_error_bound: float | None  # The same among those that have a vote.
    confident_error_bound: float | None  # And among those that reach `confidence`, if given.
    brier_bound: float  # On the mean Brier score, from 0 to 2.
    delta: float
    confidence: float | None
    n_rows: int
    n_voted: int
    n_confident: int | None
    n_labels: int
    held_out: bool = False  # Whether it rests on the user's word that no fit saw the labels.
    risk_terms: RiskTerms | None = None  # For the convex predictor.

    def __repr__(self) -> str:
        claims = [
            f"at most {_percent(self.error_bound)} of the {self.n_rows:,} unlabeled rows are wrong"
        ]
        if self.voted_error_bound is not None and self.n_voted < self.n_rows:
            bound = _percent(self.voted_error_bound)
            claims.append(f"at most {bound} of the {self.n_voted:,} that have a vote")
        if self.confident_error_bound is not None:
            claims.append(
                f"at most {_percent(self.confident_error_bound)} of the {self.n_confident:,} with "
                f"a confidence of {self.confidence:g} or more"
            )
        fitted = ", and the model fitted," if self.held_out else ""
        return (
            f"With probability at least {100 * (1 - self.delta):.12g}%, {', '.join(claims)}, and "
            f"the Brier score is at most {_round_up(self.brier_bound):.3f}, provided that the "
            f"{self.n_labels:,} labeled rows are a random sample and that the sources were "
            f"written{fitted} without looking at them."
        )


def _percent(share: float) -> str:
    return f"{_round_up(share):.1%}"


def _round_up(bound: float) -> float:
    return math.ceil(bound * 1000 - 1e-9) / 1000
