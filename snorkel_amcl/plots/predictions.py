"""Pictures of the predictions: whether to believe them, and how they came about."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np
from scipy.special import betaincinv

from .._predict.decisions import near_top
from .._reports.rows import Verdicts, share_names, top_outputs, write_shares
from .._reports.sample import read
from .._reports.table import LEVEL
from .._reports.wording import check_count, counted
from .._utils.arrays import Array
from ..label_model import AMCLLabelModel
from .canvas import BLUE, GREY, ORANGE, Axes, as_percent, axes, called, fit_of, text

_FLOOR = 1e-12  # A gap of 0 has no place on a log scale.


def plot_calibration(
    model: AMCLLabelModel, L: Any, Y: Any, *, bins: int = 10, ax: Axes | None = None
) -> Axes:
    """How often the likeliest class is right, against the probability that the model gives it.

    The labeled rows are split by that probability into at most `bins` groups of like size. Labels
    that the model was fitted on flatter it.
    """
    check_count("bins", bins, least=1)
    seen = Verdicts.on_labeled(*read(fit_of(model), L), Y)
    if not len(seen.label):
        raise ValueError("Y holds no label, but calibration needs some. Label a random sample.")
    return draw_calibration(seen.confidence, seen.credit, bins, ax)


def draw_calibration(confidence: Array, credit: Array, bins: int, ax: Axes | None) -> Axes:
    confidence = confidence.round(9)  # Equal probabilities must fall in one group.
    groups = min(bins, max(len(confidence) // 10, 1))
    edges = np.quantile(confidence, np.arange(1, groups) / groups)
    group = np.unique(np.searchsorted(edges, confidence), return_inverse=True)[1]
    count, said, right = (np.bincount(group, each) for each in (None, confidence, credit))
    lower, upper = (
        betaincinv(right + 0.5, count - right + 0.5, (1 + side * LEVEL) / 2) for side in (-1, 1)
    )

    ax = axes(ax, 5.2, 5.0)
    ax.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1, label="calibrated")
    ax.plot(said / count, right / count, "o-", color=BLUE, label=f"seen, with {LEVEL:.0%} range")
    ax.vlines(said / count, lower, upper, color=BLUE, alpha=0.5)
    least = min(lower.min(), (said / count).min(), 0.9)
    limits = least - 0.04 * (1 - least), 1 + 0.04 * (1 - least)
    ax.set(xlim=limits, ylim=limits, title=f"Calibration on {counted(count.sum(), 'labeled row')}")
    ax.set(xlabel="Probability of the likeliest class", ylabel="Share that is right")
    as_percent(ax.xaxis, ax.yaxis)
    ax.legend(frameon=False)
    return ax


def plot_explanation(
    model: AMCLLabelModel, L: Any, row: int = 0, *, max_sources: int = 15, ax: Axes | None = None
) -> Axes:
    """How far each source pushes one row towards its likeliest class, or towards the runner-up.

    `row` is a position in `L`. The bars add up to the difference of the two classes' logits, or
    under the convex predictor of their probabilities. Past the `max_sources` strongest, the
    sources share one bar.
    """
    check_count("max_sources", max_sources, least=1)
    predictor, reader = read(fit_of(model), L)
    layout, owners = predictor.layout, share_names(predictor.layout)
    whole = isinstance(row, numbers.Integral) and not isinstance(row, bool)
    if not (whole and -reader.n_rows <= row < reader.n_rows):
        raise ValueError(
            f"row={row!r}, but it must be a position among the {reader.n_rows} rows of L. For an "
            "entry of a frame's index, pass L.index.get_loc(entry)."
        )
    at = np.array([row % reader.n_rows])
    block = reader.read(at)
    probs = predictor.probabilities(block)[0]
    top, second = np.argsort(-probs, kind="stable")[:2]
    shares = np.zeros((len(owners), len(probs)))
    write_shares(predictor, block, shares[None])
    push, said = shares[:, top] - shares[:, second], top_outputs(layout, block)

    spoke = sorted(said, key=lambda source: -abs(push[source]))
    shown = sorted(spoke[:max_sources], key=lambda source: -push[source])
    bars = []
    for source in shown:
        output = called("output" if layout.own_outputs[source] else "class", said[source], 16)
        bars.append((f"{called('source', layout.names[source])}: {output}", push[source]))
    if rest := spoke[max_sources:]:
        bars.append((counted(len(rest), "other source"), push[rest].sum()))
    if layout.features:
        bars.append((str(owners[-2]), push[-2]))
    bars.append((str(owners[-1]) + ("" if spoke else " (no source speaks)"), push[-1]))
    names, lengths = zip(*bars, strict=True)

    ax = axes(ax, 5.2 + 0.08 * max(map(len, names)), 1.6 + 0.28 * len(bars))
    colours = [BLUE if length > 0 else ORANGE for length in lengths[:-1]] + [GREY]
    ax.bar_label(ax.barh(range(len(bars)), lengths, color=colours), fmt="%+.2f", padding=3)
    ax.set_yticks(range(len(bars)), names)
    ax.axvline(0, color="black", linewidth=0.8)
    reach = 1.35 * max(*np.abs(lengths), 0.01)
    winner, rival = (called("class", layout.classes.labels[label], 18) for label in (top, second))
    unit = "logits" if predictor.link == "softmax" else "probability"
    ax.set(xlim=(-reach, reach), ylim=(len(bars) - 0.4, -0.6))
    ax.set_xlabel(f"\N{LEFTWARDS ARROW} {rival}    ({unit})    {winner} \N{RIGHTWARDS ARROW}")
    name = text(at[0] if reader.index is None else reader.index[at[0]], 24)
    against = "tied with" if near_top(probs[None])[0, second] else "against"
    ax.set_title(f"Row {name}\n{winner} ({probs[top]:.0%}) {against} {rival} ({probs[second]:.0%})")
    return ax


def plot_gap(model: AMCLLabelModel, *, ax: Axes | None = None) -> Axes:
    """The duality gap at each of the solver's steps, and the tolerance that it stops at."""
    solution = fit_of(model).solution
    gaps = np.maximum(solution.gaps or [solution.gap], _FLOOR)
    ax = axes(ax)
    steps = np.arange(1, len(gaps) + 1)
    ax.plot(steps, gaps, color=BLUE, marker="o" if len(gaps) <= 50 else "", markersize=4)
    ax.axhline(model.tol, color=GREY, linestyle="--", label=f"tol = {model.tol:g}")
    ax.set(yscale="log", xlabel="Step", ylabel="Duality gap", xlim=(0.5, 1.02 * len(gaps) + 0.5))
    ax.set_ylim(min(gaps.min(), model.tol) / 4, max(gaps.max(), model.tol) * 4)
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    ax.set_title(f"The solver ended with a gap of {solution.gap:.2g}")
    ax.legend(frameon=False)
    return ax
