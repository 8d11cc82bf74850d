"""Pictures of the sources: how good each is, and which say the same."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage

from .._data.columns import OWN
from .._data.design import Cells, Design
from .._data.distinct import Rows
from .._reports.influence import Copies
from .._reports.sample import Sample, read
from .._reports.summary import source_figures
from .._reports.table import LEVEL
from .._reports.wording import check_count, counted
from .._tasks.classes.duplicates import correlated_pairs
from .._utils.arrays import Array
from .._utils.threads import one_blas_thread
from ..label_model import AMCLLabelModel
from .canvas import BLUE, GREY, ORANGE, RED, Axes, as_percent, axes, called, fit_of, text


def plot_accuracy(
    model: AMCLLabelModel, L: Any, Y: Any = None, *, max_names: int = 40, ax: Axes | None = None
) -> Axes:
    """A line for each source, the best on top: its accuracy and range, as `summary` gives them.

    Of more than `max_names` sources, it shows those with most influence and coverage, but keeps
    half of the lines for any that guess or do worse.
    """
    check_count("max_names", max_names)
    predictor, reader = read(fit_of(model), L, of_sources=True)
    table = source_figures(model._fitted, Sample.of(predictor, reader), reader, Y)
    return draw_accuracy(table, reader.layout.names, max_names, ax)


def draw_accuracy(
    table: dict[str, Any], sources: Sequence[Hashable], max_names: int, ax: Axes | None
) -> Axes:
    """`table` holds the columns of the summary."""
    coverage, accuracy = table["coverage"], table["accuracy"]
    bad = np.array(["worse" in flag or "guessing" in flag for flag in table["flag"]])
    live = int(sum(coverage > 0))
    order = np.lexsort([-coverage, -table["influence"], coverage == 0])
    first = bad[order] & (np.cumsum(bad[order]) <= (max_names + 1) // 2)
    shown = order[np.argsort(~first, kind="stable")][: min(max_names, live)]
    shown = shown[np.argsort(-accuracy[shown], kind="stable")]
    names, lines = [called("source", sources[at]) for at in shown], np.arange(len(shown))

    ax = axes(ax, 5.4 + 0.08 * max(map(len, names), default=0), 1.7 + 0.22 * len(shown))
    kinds = {
        "source": (table["keep"] & ~bad, BLUE, "o"),
        "redundant": (~table["keep"] & ~bad, ORANGE, "s"),
        "guessing or worse": (bad, RED, "v"),
    }
    for label, (chosen, colour, marker) in kinds.items():
        if len(own := shown[chosen[shown]]):
            heights = lines[chosen[shown]]
            ax.hlines(heights, table["lower"][own], table["upper"][own], colour, alpha=0.4)
            ax.scatter(accuracy[own], heights, color=colour, marker=marker, label=label, zorder=3)
    ax.set_yticks(lines, names, fontsize="small")
    margin = ax.secondary_yaxis("right")
    shares = [
        f"{100 * share:.2g}%" if share < 0.01 else f"{share:.0%}" for share in coverage[shown]
    ]
    margin.set_yticks(lines, shares, fontsize="small", color=GREY)
    margin.set_ylabel("Coverage", color=GREY)
    title = (f"{len(shown)} of " if len(shown) < live else "") + counted(live, "source")
    title += f", and {len(coverage) - live:,} dead" if live < len(coverage) else ""
    ax.set(xlim=(-0.02, 1.02), ylim=(len(shown) - 0.3, -0.7), title=title)
    ax.set_xlabel(f"Estimated accuracy, with {LEVEL:.0%} range")
    ax.grid(axis="x", color="0.9")
    ax.set_axisbelow(True)
    as_percent(ax.xaxis)
    if (bad | ~table["keep"])[shown].any():
        from matplotlib.transforms import ScaledTranslation

        below = ax.transAxes + ScaledTranslation(0, -0.5, ax.figure.dpi_scale_trans)
        place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": below}
        ax.legend(ncols=3, frameon=False, fontsize="small", borderaxespad=0, **place)
    return ax


@one_blas_thread
def plot_redundancy(
    model: AMCLLabelModel, L: Any, *, max_sources: int = 30, ax: Axes | None = None
) -> Axes:
    """How much each two sources say the same, with like ones side by side and near copies dotted.

    Of more than `max_sources` sources, it shows near copies, and then those that speak most.
    """
    check_count("max_sources", max_sources, least=1)
    predictor, reader = read(fit_of(model), L, of_sources=True)
    sample = Sample.of(predictor, reader)
    copies, mass = Copies.of(sample), np.bincount(reader.layout.source, sample.design.mass)[OWN]
    # Copies come first, each beside the first of its own, so that a cut leaves no copy alone.
    group = np.full(len(mass), len(mass))
    np.minimum.at(group, copies.source, np.minimum(copies.source, copies.copy))
    shown = np.sort(np.lexsort([-mass, group])[:max_sources])
    similarity = _similarity(sample, shown)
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
    ax.figure.colorbar(image, cax=scale, label="Correlation of the outputs")
    near = copies.lists()
    rows, columns = np.nonzero([np.isin(shown, near[source]) for source in shown])
    ax.scatter(columns, rows, color=ORANGE, s=min(600 / len(shown), 60), linewidths=0)
    font = min(9, 650 / len(shown))
    ax.set_xticks(range(len(shown)), names, rotation=90, fontsize=font)
    ax.set_yticks(range(len(shown)), names, fontsize=font)
    total = counted(predictor.layout.n_sources, "source")
    title = total if len(shown) == predictor.layout.n_sources else f"{len(shown)} of {total}"
    ax.set_title(f"{title}: {'dots mark' if len(rows) else 'no'} near copies")
    return ax


def _similarity(sample: Sample, sources: Array) -> Array:
    """The correlation of each two of the sorted `sources`, or 0 if it is negative."""
    layout, similarity = sample.predictor.layout, np.zeros((len(sources), len(sources)))
    rows = sample.only(np.isin(np.arange(layout.n_sources), sources)).rows
    pairs = correlated_pairs(
        Design.of(rows, Cells.of(layout, rows, Rows.none(layout.n_columns))), 0
    )
    similarity[*np.searchsorted(sources, [pairs.first, pairs.second])] = pairs.correlation
    return similarity
