"""What dropping each source does, and the order to drop them in.

The order is greedy backward elimination: each step drops the source that does least harm for its
cost, given those that are already gone. So once one of two copies has gone, the other shows its
full worth. A source is seldom worth less when others go, so a step refits only the candidates that
could still come first (lazy greedy selection).
"""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

import numpy as np

from .._data.reader import Reader
from .._game.options import Options
from .._inputs.labels import labels_of
from .._inputs.picked import split_picked
from .._inputs.tables import as_floats
from .._inputs.values import listed
from .._model.fitting import Fit
from .._utils.arrays import Array
from .._utils.optional import is_series
from .._utils.threads import one_blas_thread
from .frames import source_frame, storable
from .influence import Copies, rough_changes
from .refits import Change, Refits, only
from .sample import Sample, read

_ONE_BY_ONE = 30  # Of more sources, the least useful go in batches, with one refit for each batch.
_SINGLY = 3000  # This many, over the number of sources, get a refit without them alone.
_BATCH = 0.2  # The share of the remaining sources in such a batch.
_NOISE = 0.005  # Refits differ by this much anyway, so below it the cost decides.
_SHIFT = 0.25  # How much a shift of the probabilities adds to the harm. It also breaks ties.
_NO_CHANGE = Change(0.0, 0.0, 0.0, 0.0)


@one_blas_thread
def ablate(
    fit: Fit, options: Options, L: Any, Y: Any, costs: Any, L_dev: Any, Y_dev: Any, picked: Any
) -> Any:
    """A frame with a row for each source of `L`, in the order to drop them in."""
    if (L_dev is None) != (Y_dev is None):
        raise ValueError("L_dev and Y_dev go together. Pass both, or labels on rows of L as Y.")
    predictor, reader = read(fit, L, of_sources=True)
    dev = None if L_dev is None else Reader(L_dev, reader.layout, "L_dev")
    cost, sample = _read_costs(costs, reader), Sample.of(predictor, reader)
    gold = (reader, labels_of(reader, Y)) if dev is None else (dev, labels_of(dev, Y_dev, "Y_dev"))
    of_train, of_dev = split_picked(picked, Y, Y_dev)
    given = (Y, of_train) if dev is None else (Y_dev, of_dev)
    telling = bool((sample.telling_labels(gold[0], *given) == gold[1]).all())
    refits = Refits(fit, options, reader, Y, picked, telling, dev, Y_dev)
    singly = cache(lambda source: refits.change(_without(refits.present, source)))
    kept, steps = refits.present, list[tuple[int, Change]]()
    alone = np.full((len(kept), len(Change._fields)), np.nan)
    if kept.sum() > _ONE_BY_ONE:
        alone[:, 0] = rough_changes(sample.thinned(), Copies.of(sample))[0]
        steps = list(_in_batches(refits, sample, cost))
        kept = _without(kept, [source for source, _ in steps])
    first = {} if steps else {source: singly(source) for source in np.flatnonzero(kept).tolist()}
    steps += _one_by_one(refits, kept, cost, steps[-1][1] if steps else _NO_CHANGE, first)
    order, total = [source for source, _ in steps], np.array([change for _, change in steps])
    for source in order[::-1][: _SINGLY // len(order)]:
        alone[source] = singly(source)

    names = storable(reader.layout.names, reader)
    columns = {
        "error_change": alone[order, 0],
        "best_case": alone[order, 1],
        "worst_case": alone[order, 2],
        "cost": cost[order],
        "order": np.arange(1, len(order) + 1),
        "saved": np.cumsum(cost[order]),
        "total_change": total[:, 0],
        "total_worst_case": total[:, 2],
    }
    return source_frame([names[source] for source in order], columns, reader)


def _one_by_one(
    refits: Refits, kept: Array, cost: Array, so_far: Change, fresh: dict[int, Change]
) -> Iterator[tuple[int, Change]]:
    """Each source in its turn, and the change once it has gone. `fresh` holds known first steps."""
    queue = [((-np.inf, 0.0, 0.0), source) for source in np.flatnonzero(kept).tolist()]
    ranked: set[int] = set()
    while queue:
        source = heapq.heappop(queue)[1]
        if source in ranked:
            kept, so_far, fresh, ranked = _without(kept, source), fresh[source], {}, set()
            yield source, so_far
            continue
        change = fresh[source] = fresh.get(source) or refits.change(_without(kept, source))
        harm = change.estimate - so_far.estimate + _SHIFT * (change.shift - so_far.shift)
        heapq.heappush(queue, (_priority(harm, cost[source]), source))
        ranked.add(source)


def _in_batches(refits: Refits, sample: Sample, cost: Array) -> Iterator[tuple[int, Change]]:
    """The same for all but the last few of many sources. Within a batch, the change is prorated."""
    reader, kept, so_far = refits.reader, refits.present, _NO_CHANGE
    positions = np.arange(len(kept))
    while kept.sum() > _ONE_BY_ONE:
        batch = _least_useful(sample, positions, kept, cost)
        kept = _without(kept, batch)
        refit = refits.refit(kept)
        before, so_far = so_far, refits.change(kept, refit)
        between = np.linspace(before.estimate, so_far.estimate, len(batch) + 1)[1:-1]
        changes = [Change(estimate, np.nan, np.nan, np.nan) for estimate in between]
        yield from zip(batch, [*changes, so_far], strict=True)
        if refit:
            sample = Sample.of(refit, Reader(only(reader, kept), refit.layout))
            positions = np.array([reader.layout.index.find(name) for name in refit.layout.names])


def _least_useful(sample: Sample, positions: Array, kept: Array, cost: Array) -> list[int]:
    """The next batch, judged without refits. `positions` are the sample's sources in the model.

    A near copy seems harmless while another stays, so the last of them waits for a refit.
    """
    copies, staying = Copies.of(sample), kept[positions]
    guess, shift = rough_changes(sample.thinned(), copies)
    harm, lists, batch = guess + _SHIFT * shift, copies.lists(), list[int]()
    size = min(int(_BATCH * kept.sum()), kept.sum() - _ONE_BY_ONE)
    ranks = {
        at: _priority(harm[at], cost[positions[at]]) for at in np.flatnonzero(staying).tolist()
    }
    for at in sorted(ranks, key=ranks.__getitem__):
        near = lists[at]
        if len(batch) < size and (not len(near) or staying[near].any() or not batch):
            staying[at] = False
            batch.append(int(positions[at]))
    return batch


def _priority(harm: float, cost: float) -> tuple[float, float, float]:
    """The least goes first: sources that clearly do damage, then by harm for the cost."""
    harm = round(harm + _NOISE, 9)
    return max(harm, 0) / max(cost, 1e-100), harm, -cost


def _without(kept: Array, sources: int | list[int]) -> Array:
    kept = kept.copy()
    kept[sources] = False
    return kept


def _read_costs(costs: Any, reader: Reader) -> Array:
    """A cost for each of the model's sources. A list follows the order of `L`."""
    layout, cost = reader.layout, np.ones(reader.layout.n_sources)
    at: Any = reader.positions
    if is_series(costs) or isinstance(costs, Mapping):
        at = layout.index.match(list(costs.keys()), "costs", "sources", complete=False)
        costs = [value for _, value in costs.items()]
        if len(lacking := np.setdiff1d(reader.positions, at)):
            raise ValueError(
                f"costs lacks the sources {listed([layout.names[at] for at in lacking])}. Give "
                "each source its cost, and 0 to one that is free."
            )
    if costs is not None:
        if (given := as_floats(costs, "costs")).shape != (len(at),):
            raise ValueError(
                f"costs has shape {given.shape}, but L has {len(reader.positions)} sources. Give "
                "one number for each, in a flat list or by name."
            )
        cost[at] = given
    for source in np.flatnonzero(~((cost >= 0) & (cost < np.inf)))[:1]:
        raise ValueError(
            f"costs has {cost[source]} for the source {layout.names[source]!r}, but a cost is a "
            "finite number, 0 or more."
        )
    return cost
