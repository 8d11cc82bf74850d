"""Pictures of the results of `triage`, `class_shares`, `class_report` and `win_rates`."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._inputs.frames import to_pandas
from .._reports.table import indexed_by
from .._utils.optional import is_frame
from .canvas import BLUE, GREY, ORANGE, RED, Axes, as_percent, axes, called

_INTERVAL = ["estimate", "lower", "upper"]


def plot_triage(result: Any, ax: Axes | None = None) -> Axes:
    """The precision of the surest rows against their share, from the result of `triage`."""
    from .._guarantees.triage import Triage

    if not isinstance(result, Triage):
        raise TypeError(f"result is a {type(result).__name__}, but it must be what triage returns.")
    ax, curve = axes(ax), result.curve
    share, precision = curve["share"], curve["precision"]
    ax.plot(share, precision, ".-", color=BLUE, label="on the tested labels")
    limit = f"{1 - result.delta:.0%} lower limit at each point"
    ax.fill_between(share, curve["lower"], precision, color=BLUE, alpha=0.15, lw=0, label=limit)
    if result.precision is not None:
        ax.axhline(result.precision, color=RED, linestyle="--", label="asked for")
    accepted = result.n_accepted / result.n_rows
    ax.axvspan(0, accepted, color=GREY, alpha=0.15, lw=0, label=f"accepted: {accepted:.0%}")
    lowest = min(precision.min(initial=1), result.precision or 0.99)
    ax.set(xlim=(0, share.max(initial=0) or 1), ylim=(max(2 * lowest - 1, 0), 1.002))
    ax.set(xlabel="Share of the rows, surest first", ylabel="Precision")
    as_percent(ax.xaxis, ax.yaxis)
    ax.legend(loc="lower right")
    return ax


def plot_class_shares(shares: Any, ax: Axes | None = None, max_classes: int = 30) -> Axes:
    """The intervals of `class_shares`, for the largest classes."""
    table = _table(shares, "class_shares", "class", _INTERVAL).nlargest(max_classes, "estimate")
    ax = _named_axes(ax, [called("class", name) for name in table.index], "Share of the rows")
    _draw_intervals(ax, table[_INTERVAL], 0, BLUE)
    ax.set_xlim(left=0)
    return ax


def plot_class_report(report: Any, ax: Axes | None = None, max_classes: int = 30) -> Axes:
    """The intervals of `class_report`, for the classes with the most labels."""
    columns = ["precision_lower", "recall_lower", "n_labels"]
    table = _table(report, "class_report", "class", columns).nlargest(max_classes, "n_labels")
    ax = _named_axes(ax, [called("class", name) for name in table.index], "Precision and recall")
    for name, offset, color in (("precision", -0.15, BLUE), ("recall", 0.15, ORANGE)):
        _draw_intervals(ax, table[[name, f"{name}_lower", f"{name}_upper"]], offset, color, name)
    ax.set_xlim(-0.02, 1.02)
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
    return ax


def plot_win_rates(rates: Any, ax: Axes | None = None, max_systems: int = 30) -> Axes:
    """The intervals of `win_rates` and the ranks that they allow, for the best systems."""
    table = _table(rates, "win_rates", "system", [*_INTERVAL, "best_rank", "worst_rank"])
    table = table.nlargest(max_systems, "estimate")
    names = [
        f"{called('system', name)} (rank {best}{f' to {worst}' if worst > best else ''})"
        for name, best, worst in table[["best_rank", "worst_rank"]].itertuples()
    ]
    ax = _named_axes(ax, names, "Win rate, with a tie as half a win")
    ax.axvline(0.5, color=GREY, linestyle="--", linewidth=1)
    _draw_intervals(ax, table[_INTERVAL], 0, BLUE)
    ax.set_xlim(-0.02, 1.02)
    return ax


def _table(result: Any, method: str, key: str, columns: list[str]) -> Any:
    frame = to_pandas(result)
    if not is_frame(frame) or not set(columns) <= set(frame):
        raise TypeError(
            f"This needs the frame that {method} returns, with the columns {', '.join(columns)}, "
            f"but it got a {type(result).__name__} without them."
        )
    return indexed_by(frame, key)


def _named_axes(ax: Axes | None, names: list[str], title: str) -> Axes:
    ax = axes(ax, height=1.2 + 0.35 * len(names))
    ax.set_yticks(range(len(names)), names)
    ax.set(ylim=(len(names) - 0.5, -0.5), xlabel=title)
    ax.grid(axis="x", alpha=0.3)
    as_percent(ax.xaxis)
    return ax


def _draw_intervals(ax: Axes, table: Any, offset: float, color: str, label: str = "") -> None:
    estimate, lower, upper = table.to_numpy(float).T
    heights = np.arange(len(table)) + offset
    ax.hlines(heights, lower, upper, color=color, linewidth=2)
    ax.plot(estimate, heights, "o", color=color, label=label)
