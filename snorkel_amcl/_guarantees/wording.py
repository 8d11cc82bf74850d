"""The checks and the sentence that all the guarantees share."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .._utils.checks import check_between


def check_promise(delta: Any, held_out: Any, n_sampled: int, n_unlabeled: float) -> None:
    check_between("delta", delta, 0, 1)
    if not isinstance(held_out, bool | np.bool_):
        raise ValueError(f"held_out={held_out!r}, but it must be True or False.")
    if not n_sampled:
        raise ValueError(
            "No row has a label, but a guarantee needs some. Label a random sample of the rows; a "
            "hundred is a good start."
        )
    if not n_unlabeled:
        raise ValueError(
            "L has no unlabeled row, so there is nothing to bound. Pass the rows whose labels are "
            "unknown too, or call score to measure the error on labeled rows."
        )


def sentence(
    delta: float, claim: str, n_sampled: int, n_missing: int, held_out: bool, unit: str = "rows"
) -> str:
    """A promise, with what it assumes."""
    fitted = ", and the model fitted," if held_out else ""
    missing = f" Labels are missing on {n_missing:,} of those {unit}, and count as mistakes."
    return (
        f"With probability at least {100 * (1 - delta):.12g}%, {claim}, provided that the "
        f"{n_sampled:,} labeled {unit} are a random sample and that the sources were "
        f"written{fitted} without looking at them.{missing if n_missing else ''}"
    )


def percent_up(share: float) -> str:
    return f"{round_up(share):.1%}"


def round_up(bound: float) -> float:
    return math.ceil(bound * 1000 - 1e-9) / 1000
