"""What the plots share: axes, colours, and users' names as plain text."""

from __future__ import annotations

import numbers
from collections.abc import Hashable
from typing import Any, TypeAlias

from .._model.fitting import Fit
from .._reports.wording import shortened
from .._utils.optional import import_extra
from ..label_model import AMCLLabelModel

Axes: TypeAlias = Any  # matplotlib's, which is not imported until something is drawn.

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, RED, GREY = "#0072b2", "#e69f00", "#d55e00", "#777777"


def fit_of(model: AMCLLabelModel) -> Fit:
    if not isinstance(model, AMCLLabelModel):
        raise TypeError(
            f"model is a {type(model).__name__}, but it must be a fitted AMCLLabelModel. Pass the "
            "model first, and then the rows."
        )
    return model._fitted.fit


def axes(ax: Axes | None, width: float = 6.4, height: float = 4.4) -> Axes:
    """The user's axes, or those of a new figure of this size in inches."""
    if ax is not None:
        return ax
    pyplot = import_extra("matplotlib.pyplot", "plot")
    return pyplot.subplots(figsize=(width, height), layout="constrained")[1]


def text(name: Hashable, width: int = 30) -> str:
    """A name that matplotlib will not read as a formula."""
    return shortened(name, width).replace("$", r"\$")


def called(noun: str, name: Hashable, width: int = 30) -> str:
    """The same, but a name that is only a number says what it numbers."""
    return f"{noun} {name}" if isinstance(name, numbers.Integral) else text(name, width)


def as_percent(*scales: Any) -> None:
    for scale in scales:
        scale.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")
