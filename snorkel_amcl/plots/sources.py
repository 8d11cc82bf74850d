"""Pictures of the sources: how good each is, and which say the same."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage

from .._data.overlap import Overlap
from .._data.reader import Reader
from .._reports.accuracy import LEVEL
from .._reports.copies import Copies
from .._reports.labeled import check_count
from .._reports.sample import Sample
from .._reports.sources import summary
from .._reports.wording import counted
from .._utils.arrays import Array
from .._utils.threads import one_blas_thread
from ..label_model import AMCLLabelModel
from .canvas import BLUE, ORANGE, RED, Axes, as_percent, axes, called, fit_of, text

_LOG_FROM = 50  # Coverages that span this ratio go on a log scale.


def plot_accuracy(
    model: AMCLLabelModel, L: Any, Y: Any = None, *, max_names: int = 12, ax: Axes | None = None
) -> Axes:
    """Each source's estimated accuracy, with its range, against its coverage, as in `summary`.

    At most `max_names` sources are named: those worse than chance, then those with most influence.
    """
    check_count("max_names", max_names)
    table = summary(fit_of(model), L, Y)
    live = table[table["coverage"] > 0]
    bad = live["flag"].str.contains("worse than chance").to_numpy(bool)
    spare = live["flag"].str.contains("redundant").to_numpy(bool) & ~bad
    coverage, accuracy = live["coverage"].to_numpy(), live["accuracy"].to_numpy()

    ax = axes(ax, 8.0, 4.8)
    faint = float(np.clip(25 / max(len(live), 1), 0.03, 0.6))
    size = float(np.clip(1500 / max(len(live), 1), 6, 36))
    kinds = {
        "source": (~bad & ~spare, {"color": BLUE, "s": size}),
        "redundant": (spare, {"edgecolor": ORANGE, "facecolor": "none", "s": 3 * size}),
        "worse than chance": (bad, {"color": RED, "marker": "v", "s": 1.5 * size}),
    }
    ax.vlines(coverage, live["lower"], live["upper"], np.where(bad, RED, BLUE), alpha=faint)
    for label, (chosen, style) in kinds.items():
        if chosen.any():
            ax.scatter(coverage[chosen], accuracy[chosen], label=label, zorder=3, **style)
    if len(live) and coverage.max() > _LOG_FROM * coverage.min():
        ax.set_xscale("log")
    else:
        ax.set_xlim(0, 1.05 * (coverage.max(initial=0) or 1))
    dead = len(table) - len(live)
    title = counted(len(live), "source") + (f", and {dead:,} dead" if dead else "")
    ax.set(ylim=(-0.03, 1.03), title=title, xlabel="Coverage")
    ax.set_ylabel(f"Estimated accuracy, with {LEVEL:.0%} range")
    as_percent(ax.xaxis, ax.yaxis)
    if bad.any() or spare.any():
        ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.13), ncols=3, frameon=False)
    named = np.lexsort([-live["influence"].to_numpy(), ~bad])[:max_names]
    names = [called("source", name) for name in live.index[named]]
    _name_in_margin(ax, names, coverage[named], accuracy[named])
    return ax


def _name_in_margin(ax: Axes, names: list[str], across: Array, up: Array) -> None:
    """Write names to the right of the axes, one above the other, each with a line to its point."""
    order = np.argsort(up, kind="stable")
    steps = np.arange(len(up)) * min(0.055, 1 / max(len(up), 1))
    slack = up[order] - steps
    # Halfway between pushing crowded names up and pushing them down.
    even = (np.maximum.accumulate(slack) + np.minimum.accumulate(slack[::-1])[::-1]) / 2
    heights = np.clip(even, 0, 1 - steps.max(initial=0)) + steps
    line = {"arrowstyle": "-", "color": "0.75", "linewidth": 0.6, "relpos": (0, 0.5)}
    for at, height in zip(order, heights, strict=True):
        ax.annotate(
            names[at],
            (across[at], up[at]),
            (1.04, height),
            textcoords=("axes fraction", "data"),
            arrowprops=line,
            fontsize="small",
            verticalalignment="center",
            zorder=2,
        )


@one_blas_thread
def plot_redundancy(
    model: AMCLLabelModel, L: Any, *, max_sources: int = 30, ax: Axes | None = None
) -> Axes:
    """How much each two sources say the same, with like ones side by side and near-copies dotted.

    Of more than `max_sources` sources, it shows those that are most like another.
    """
    check_count("max_sources", max_sources, least=1)
    predictor = fit_of(model).predictor
    copies = Copies(Overlap.of(Sample.of(predictor, Reader(L, predictor.layout)).design))
    shown = copies.most_alike(max_sources)
    similarity = copies.similarity(shown)
    if len(shown) > 2:
        distances = np.maximum(1 - similarity[np.triu_indices(len(shown), 1)], 0)
        order = leaves_list(linkage(distances, "average"))
        shown, similarity = shown[order], similarity[np.ix_(order, order)]
    np.fill_diagonal(similarity, np.nan)

    names = [text(predictor.layout.names[source], 24) for source in shown]
    side = 2.8 + min(0.14 * len(shown), 9) + 0.07 * max(map(len, names))
    ax = axes(ax, side + 1.0, side)
    image = ax.imshow(similarity, cmap="Blues", vmin=0, vmax=1)
    scale = ax.inset_axes([1.04, 0, 0.04, 1])
    ax.figure.colorbar(image, cax=scale, label="Similarity of the outputs (cosine)")
    rows, columns = np.nonzero([np.isin(shown, copies.lists[source]) for source in shown])
    ax.scatter(columns, rows, color=ORANGE, s=min(600 / len(shown), 60), linewidths=0)
    font = min(9, 650 / len(shown))
    ax.set_xticks(range(len(shown)), names, rotation=90, fontsize=font)
    ax.set_yticks(range(len(shown)), names, fontsize=font)
    total = counted(predictor.layout.n_sources, "source")
    title = total if len(shown) == predictor.layout.n_sources else f"{len(shown)} of {total}"
    ax.set_title(f"{title}: {'dots mark' if len(rows) else 'no'} near-copies")
    return ax
