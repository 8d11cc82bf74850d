"""A picture of what a cascade costs and how often it errs."""

from __future__ import annotations

from ..cascade import Cascade
from .canvas import BLUE, GREY, RED, Axes, as_percent, axes


def plot_cascade(cascade: Cascade, ax: Axes | None = None) -> Axes:
    """The estimated extra error against the cost, for each stopping rule of a fitted cascade."""
    if not isinstance(cascade, Cascade):
        raise TypeError(f"cascade is a {type(cascade).__name__}, but it must be a fitted Cascade.")
    curve, ax = cascade.curve_, axes(ax)
    cost, points = curve["cost_share"], 100 * curve["extra_error"]
    chosen = curve["chosen"].idxmax()
    ax.plot(cost, points, ".-", color=BLUE, drawstyle="steps-post", label="stopping rules")
    ax.axhline(100 * cascade.tolerance, color=GREY, linestyle="--", label="tolerance")
    ax.plot(cost[chosen], points[chosen], "o", color=RED, label=f"in use: {cost[chosen]:.0%}")
    ax.set(xlabel="Cost, as a share of asking every source", ylabel="Extra error, in points")
    ax.set(xlim=(0, 1.02), ylim=(0, None))
    as_percent(ax.xaxis)
    ax.legend(loc="upper right")
    return ax
