"""The sentence in which a guarantee is printed."""

from __future__ import annotations

import math


def promise(delta: float, claim: str, conditions: str) -> str:
    return f"With probability at least {100 * (1 - delta):.12g}%, {claim}. {conditions}"


def audit_conditions(n_drawn: int, n_missing: int, unit: str) -> str:
    return (
        f"This rests on gold labels for {n_drawn:,} {unit} that the audit drew at random, after "
        f"the labels were fixed.{_missing(n_missing, unit)}"
    )


def split_conditions(n_labels: int, n_missing: int, unit: str, held_out: bool) -> str:
    made = "the sources, the features and the model" if held_out else "the sources and the features"
    return (
        f"This assumes that the {n_labels:,} labeled {unit} are a random sample with none left "
        f"out, and that {made} were made without looking at them.{_missing(n_missing, unit)}"
    )


def _missing(n_missing: int, unit: str) -> str:
    said = f" Labels are missing on {n_missing:,} of those {unit}, and count as mistakes."
    return said if n_missing else ""


def percent_up(share: float) -> str:
    return f"{round_up(share):.1%}"


def round_up(bound: float) -> float:
    return math.ceil(bound * 1000 - 1e-9) / 1000
