"""Snorkel's metrics, by its own `Scorer`."""

from __future__ import annotations

from collections.abc import Sequence

from .._utils.arrays import Array

_OF_ONE_CLASS = ("precision", "recall", "f1", "fbeta")


def metric_names(metrics: Sequence[str] | None, n_classes: int) -> list[str]:
    names = [metrics] if isinstance(metrics, str) else list(metrics or [])
    for name in names:
        if name in _OF_ONE_CLASS and n_classes > 2:
            raise ValueError(
                f"{name} is a metric for two classes, but there are {n_classes}. "
                "AMCLLabelModel.class_report gives each class's precision and recall, and "
                "'f1_macro' and 'f1_micro' average over the classes."
            )
    return names


def scores(names: list[str], gold: Array, labels: Array, probs: Array | None) -> dict[str, float]:
    from snorkel.analysis import Scorer

    scorer = Scorer(metrics=names)
    if set(names) - {"coverage"} and not ((gold >= 0) & (labels >= 0)).any():
        raise ValueError(
            "No row has both a label in Y and a prediction, so there is nothing to score. "
            "Label some rows, or pass tie_break_policy='random'."
        )
    return scorer.score(gold, labels, probs)
