"""The sentence in which a guarantee is printed."""

from __future__ import annotations

import math
from typing import NamedTuple


class Basis(NamedTuple):
    """The random sample that a promise rests on."""

    n_labels: int
    n_missing: int
    unit: str
    audited: bool  # Whether an audit drew it, so that nothing needs to be assumed.
    held_out: bool = False

    def promise(self, delta: float, claim: str) -> str:
        n_labels, unit = f"{self.n_labels:,}", self.unit
        made = "the sources, the features and the model"
        made = made if self.held_out else "the sources and the features"
        sentences = [
            f"With probability at least {100 * (1 - delta):.12g}%, {claim}.",
            f"This rests on gold labels for {n_labels} {unit} that the audit drew at random, after "
            "the labels were fixed."
            if self.audited
            else f"This assumes that the {n_labels} labeled {unit} are a random sample with none "
            f"left out, and that {made} were made without looking at them.",
        ]
        if self.n_missing:
            missing = f"{self.n_missing:,} of those {unit}"
            sentences.append(f"Labels are missing on {missing}, and count as mistakes.")
        return " ".join(sentences)


def percent_up(share: float) -> str:
    return f"{round_up(share):.1%}"


def round_up(bound: float) -> float:
    return math.ceil(bound * 1000 - 1e-9) / 1000
