"""What dropping each source does, and the order to drop them in.

The order is greedy backward elimination: each step drops the source that does least harm for its
cost, given those that are already gone. So once one of two copies has gone, the other shows its
full worth. A source is seldom worth less when others go, so a step refits only the candidates that
could still come first (lazy greedy selection).
"""

from __future__ import annotations

import heapq
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._data.evidence import gather_evidence
from .._data.reader import Reader
from .._game.intervals.frames import without_sources
from .._game.intervals.statistics import has_meaning
from .._game.options import Options
from .._inputs.container import Sources
from .._inputs.labels import labels_of
from .._inputs.picked import split_picked
from .._inputs.tables import as_floats
from .._inputs.values import listed
from .._model.fitting import Fit, fit_game
from .._predict.decisions import best_classes, probabilities
from .._predict.predictor import Predictor
from .._utils.arrays import Array
from .._utils.optional import is_series
from .._utils.threads import one_blas_thread
from .influence import Copies, influence, rise_in_loss
from .sample import Sample, read
from .table import source_frame

_ONE_BY_ONE = 30  # Of more sources, the least useful go in batches, with one refit for each batch.
_BATCH = 0.2  # The share of the remaining sources in such a batch.
_SINGLY = 3000  # This many, over the number of sources, get a refit without them alone.
_CAUTION = 0.2  # How far the order leans from the estimate to the worst case.
_NOISE = 0.005  # Refits' errors differ by this much anyway, so below it the cost decides.
# The model's opinion of the rows whose label changes is worth this many labels on those rows. The
# estimate's own error is flat from 10 to 50.
_GUESS_ROWS = 20.0


class _Change(NamedTuple):
    """How much the error on the rows of `L` rises. For ratings, it is the mean distance."""

    estimate: float
    lower: float = np.nan  # These two hold whatever the unlabeled rows' classes are.
    upper: float = np.nan

    @property
    def cautious(self) -> float:
        """Nearer to the worst case, since the least of many noisy estimates is too low."""
        return self.estimate + _CAUTION * (self.upper - self.estimate)


@one_blas_thread
def ablate(
    fit: Fit, options: Options, L: Any, Y: Any, costs: Any, L_dev: Any, Y_dev: Any, picked: Any
) -> Any:
    """A frame with a row for each source of `L`, in the order to drop them in."""
    if (L_dev is None) != (Y_dev is None):
        raise ValueError("L_dev and Y_dev go together. Pass both, or labels on rows of L as Y.")
    predictor, reader = read(fit, L, of_sources=True)
    cost, sample = _read_costs(costs, reader), Sample.of(predictor, reader)
    readers = [reader] if L_dev is None else [reader, Reader(L_dev, reader.layout, "L_dev")]
    tables = list(zip(readers, (Y, Y_dev), split_picked(picked, Y, Y_dev), strict=False))
    labels = np.concatenate([labels_of(rows, gold) for rows, gold, _ in tables])
    telling = np.concatenate([sample.telling_labels(*table) for table in tables]) >= 0
    given = {"Y_train": Y, "Y_dev": Y_dev, "picked": picked}
    refits = _Refits(fit, options, readers, given, labels, telling)

    sources, rough, steps = sorted(reader.positions.tolist()), np.zeros(len(cost)), {}
    if len(sources) > _ONE_BY_ONE:
        copies = Copies.of(sample)
        rough = influence(sample, copies)[1]
        steps = dict(_in_batches(refits, _least_useful_first(refits, copies, cost)))
    steps |= _one_by_one(refits, sources, list(steps), cost)

    order, total = list(steps), np.array(list(steps.values()))
    singly = set(order[::-1][: _SINGLY // len(order)])
    alone = np.array([refits.change([at]) if at in singly else _Change(rough[at]) for at in order])
    columns = {
        "error_change": alone[:, 0],
        "best_case": alone[:, 1],
        "worst_case": alone[:, 2],
        "cost": cost[order],
        "order": np.arange(1, len(order) + 1),
        "saved": np.cumsum(cost[order]),
        "total_change": total[:, 0],
        "total_worst_case": total[:, 2],
    }
    return source_frame([reader.layout.names[source] for source in order], columns, reader)


def _one_by_one(
    refits: _Refits, sources: list[int], gone: list[int], cost: Array
) -> Iterator[tuple[int, _Change]]:
    """Each source that is not yet `gone` in its turn, and the change once it has gone too."""
    # The second entry says how many had gone when the priority was worked out.
    queue = [((-np.inf, 0.0, 0.0), -1, source) for source in sorted(set(sources) - set(gone))]
    while queue:
        _, n_gone, source = heapq.heappop(queue)
        change = refits.change([*gone, source])
        if n_gone == len(gone):
            gone = [*gone, source]
            yield source, change
        else:
            harm = change.cautious - refits.change(gone).cautious
            heapq.heappush(queue, (_priority(harm, cost[source]), len(gone), source))


def _in_batches(refits: _Refits, order: list[int]) -> Iterator[tuple[int, _Change]]:
    """The same for all but the last few of `order`. Within a batch, the change is prorated."""
    start, last = 0, len(order) - _ONE_BY_ONE
    while start < last:
        stop = min(start + int(_BATCH * (len(order) - start)), last)
        before, after = refits.change(order[:start]), refits.change(order[:stop])
        between = np.linspace(before.estimate, after.estimate, stop - start + 1)[1:-1]
        yield from zip(order[start:stop], [*map(_Change, between), after], strict=True)
        start = stop


def _least_useful_first(refits: _Refits, copies: Copies, cost: Array) -> list[int]:
    """The sources in a rough order. Near copies hide each other, so one stands for them all."""
    reader, harm = refits.readers[0], np.zeros(len(cost))
    spare = np.flatnonzero(copies.outdone(-cost))
    if refit := refits.refit(spare):
        sample = Sample.of(refit, Reader(_without(reader, spare), refit.layout))
        positions = np.array([reader.layout.index.find(name) for name in refit.layout.names])
        harm[positions] = influence(sample, Copies.of(sample))[1]
    sources: list[int] = sorted(reader.positions.tolist())
    return sorted(sources, key=lambda at: _priority(harm.item(at), cost.item(at)))


def _priority(harm: float, cost: float) -> tuple[float, float, float]:
    """The least goes first: sources that clearly do damage, then by harm for the cost."""
    harm = round(harm + _NOISE, 9)
    return max(harm, 0) / max(cost, 1e-100), harm, -cost


@dataclass(frozen=True, eq=False)
class _Refits:
    """A fitted model, with the rows and the labels to fit it on again."""

    fit: Fit
    options: Options
    readers: list[Reader]  # Of `L`, and of any `L_dev`.
    given: dict[str, Any]  # The labels as `fit` takes them.
    labels: Array  # On the rows of all the readers,
    telling: Array  # and whether each tells of the other rows.
    _changes: dict[frozenset[int], _Change] = field(default_factory=dict)

    def refit(self, gone: Collection[int], teach: bool = False) -> Predictor | None:
        """The model without these sources. None if the others can tell nothing.

        It takes the labels if the model's own fit had any, or if it is to be taught.
        """
        layout = self.readers[0].layout
        given = dict(self.given) if teach or self.fit.n_labels else {}
        sources, *dev = (_without(reader, gone) for reader in self.readers)
        learns = given and self.options.predictor != "convex"
        if sources is None or not (learns or np.delete(has_meaning(layout), list(gone)).any()):
            return None
        if given and dev:  # If all the workers of L_dev are gone, so are its labels.
            given = {} if dev[0] is None else given | {"L_dev": dev[0]}
        if self.fit.balance is not None:
            given["class_balance"] = dict(zip(layout.classes.labels, self.fit.balance, strict=True))
        options, ordinal = self._options(gone), layout.classes.ordinal
        evidence = gather_evidence(
            layout.classes, sources, scale=options.scale, ordinal=ordinal, **given
        )
        # Without the good sources the labels may well agree with none, and are still aligned.
        return fit_game(evidence, options, check_alignment=False).predictor

    def change(self, gone: Collection[int]) -> _Change:
        """What it does to drop these sources."""
        if not gone:
            return _Change(0.0, 0.0, 0.0)
        if (key := frozenset(gone)) not in self._changes:
            self._changes[key] = self._compared(self._predicted(key))
        return self._changes[key]

    def _compared(self, probs: Array) -> _Change:
        """The model of all the sources judges the labels that change. Gold labels correct it."""
        reader, (before, truth) = self.readers[0], self._with_all
        ordinal = reader.layout.classes.ordinal
        rows, rise = rise_in_loss(before, best_classes(probs, ordinal), ordinal)
        low, high, guess = rise.min(axis=1), rise.max(axis=1), np.vecdot(rise, truth[rows])
        labels, telling, size = self.labels[rows], self.telling[rows], (high - low) / 2
        seen = rise[np.arange(len(rows)), labels]
        surplus = telling @ (seen - guess) / (_GUESS_ROWS + telling @ size)
        corrected = np.clip(guess + surplus * size, low, high)
        figures = np.where(labels >= 0, seen, [corrected, low, high])
        return _Change(*figures @ (rows < reader.n_rows) / reader.n_rows)

    def _predicted(self, gone: Collection[int], teach: bool = False) -> Array:
        """A refit's probabilities on all the rows. Without sources, a row gets the prior."""
        predictor, tables = self.refit(gone, teach), []
        for reader in self.readers:
            if predictor and (sources := _without(reader, gone)) is not None:
                tables.append(probabilities(predictor, Reader(sources, predictor.layout)))
            else:
                tables.append(np.tile(self.fit.prior, (reader.n_rows, 1)))
        return np.concatenate(tables)

    @cached_property
    def _with_all(self) -> tuple[Array, Array]:
        """The best classes by all the sources, and the probabilities by all the labels too."""
        probs = self._predicted([])
        unheeded = not self.fit.n_labels and (self.labels >= 0).any()
        best = best_classes(probs, self.readers[0].layout.classes.ordinal)
        return best, self._predicted([], teach=True) if unheeded else probs

    def _options(self, gone: Collection[int]) -> Options:
        """The model's, less any stated intervals on what is gone."""
        if not self.options.stated or not len(gone):
            return self.options
        stated = without_sources(self.options.intervals, self.readers[0].layout, gone)
        return replace(self.options, intervals=stated if len(stated) else "auto")


def _without(reader: Reader, gone: Collection[int]) -> Sources | None:
    """The other sources under the model's names for them, with any features. None if none is."""
    parts, positions, names = [], reader.positions, reader.layout.names
    for part in reader.sources.parts:
        own, positions = positions[: part.n_sources], positions[part.n_sources :]
        part, kept = replace(part, names=[names[at] for at in own]), ~np.isin(own, list(gone))
        if kept.any():
            parts.append(part if kept.all() else part.only(np.flatnonzero(kept).tolist()))
    return Sources.of_parts(parts, reader.sources.features) if parts else None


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
