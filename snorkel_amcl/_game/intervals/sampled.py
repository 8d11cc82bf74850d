"""Intervals from a random labeled sample. All hold together with probability 1 - delta."""

from __future__ import annotations

import numpy as np
from scipy.special import betaincinv

from ..._data.design import Design
from ..._utils.arrays import Array
from ..options import Options
from .feasible import FeasibleSet, Intervals
from .statistics import Opinions


def sampled_set(design: Design, sample: Design, prior: Array, options: Options) -> FeasibleSet:
    """Intervals around the sample's statistics, for the rows of `design`."""
    if options.constraints == "risk":
        return _on_risks(design, sample, Opinions(design.cells.layout, prior), options)
    return _on_cells(design, sample, options)


def _on_cells(design: Design, sample: Design, options: Options) -> FeasibleSet:
    """The paper's Lemma 9."""
    cells, layout = design.cells, design.cells.layout
    seen, n_labeled = sample.measure(sample.gold()), sample.weights.sum()
    if options.intervals == "exact":
        binary = np.ones(len(cells.columns), bool)
        for matrix in (design.matrix, sample.matrix):
            binary[matrix.indices[matrix.data != 1]] = False
        # Where a column is 0 or 1, it is known which rows count, so only those are trials.
        drawn = n_labeled * np.where(binary, sample.mass, 1)[cells.column]
        others = design.size * np.where(binary, design.mass, 1)[cells.column]
        risk = options.delta / (2 * cells.n_classes * layout.n_columns)  # The union bound.
        ends = binomial_bounds(seen * n_labeled, drawn, others, binary[cells.column], risk)
        return FeasibleSet(design, Intervals.on_cells(cells, *ends / design.size))

    radius = options.intervals
    if radius == "hoeffding":  # The lemma has a spare factor, the number of sources.
        count = cells.n_classes * int(layout.sizes.sum()) * layout.n_sources
        radius = hoeffding_radius(n_labeled, design.size, count, options.delta)
    lower, upper = np.clip([seen - radius, seen + radius], 0, 1)
    # As published, only the sources' outputs have intervals.
    lower[cells.silence.start :], upper[cells.silence.start :] = 0, 1
    return FeasibleSet(design, Intervals.on_cells(cells, lower, upper))


def _on_risks(design: Design, sample: Design, opinions: Opinions, options: Options) -> FeasibleSet:
    """The paper's Lemma 1. A Brier loss runs from 0 to 2."""
    seen, n_labeled = opinions.risks(sample) @ sample.measure(sample.gold()), sample.weights.sum()
    if options.intervals == "exact":
        binary = np.minimum(opinions.sharpness(design), opinions.sharpness(sample)) > 1 - 1e-12
        risk = options.delta / (2 * len(seen))
        sums = binomial_bounds(seen * n_labeled / 2, n_labeled, design.size, binary, risk)
        ends = 2 * sums / design.size
    else:
        radius = options.intervals
        if radius == "hoeffding":
            radius = 2 * hoeffding_radius(n_labeled, design.size, len(seen), options.delta)
        ends = np.clip([seen - radius, seen + radius], 0, 2)
    return FeasibleSet(design, Intervals.on_risks(*ends), opinions.risks(design))


def hoeffding_radius(n_labeled: float, n_unlabeled: float, n_intervals: int, delta: float) -> float:
    """The paper's gamma for statistics from 0 to 1 (Lemmas 1 and 9)."""
    spread = (n_labeled + n_unlabeled) / (2 * n_labeled * n_unlabeled)
    return float(np.sqrt(spread * np.log(2 * n_intervals / delta)))


def binomial_bounds(
    seen: Array, drawn: Array | float, others: Array | float, binary: Array, risk: float
) -> Array:
    """Bound a sum over unlabeled rows of values from 0 to 1. Each bound fails with `risk` at most.

    The values sum to `seen` on `drawn` labeled rows, and there are `others` unlabeled ones.
    Clopper-Pearson limits bound the mean over both together; drawing without replacement only
    makes the tails thinner. Where the values are not `binary`, a tail is at most e times the
    binomial one (Bentkus, Annals of Probability 2004), and the sum is rounded outwards.
    """
    hits = np.floor(np.array([seen, drawn - seen]) + 1e-9)
    level = np.broadcast_to(np.where(binary, risk, risk / np.e), hits.shape)
    failures, lowest = np.maximum(drawn - hits, 0), np.zeros(hits.shape)
    # Most cells of a crowd or of many classes have no hit or no failure, and a closed form.
    sure, mixed = (hits > 0) & (failures < 1e-9), (hits > 0) & (failures >= 1e-9)
    lowest[sure] = level[sure] ** (1 / hits[sure])
    lowest[mixed] = betaincinv(hits[mixed], failures[mixed] + 1, level[mixed])
    means = np.array([lowest[0], 1 - lowest[1]])
    return np.clip((drawn + others) * means - seen, 0, others)
