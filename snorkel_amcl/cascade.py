"""`Cascade`, which pays only for the votes that matter."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from ._cascade.inputs import checked_costs, columns_of, read_asked, read_costs
from ._cascade.stages import Stages, fit_stages, stage_by_stage
from ._cascade.stopping import Curve, fit_curve, margins_of
from ._data.block import Block
from ._data.columns import OWN
from ._data.reader import Reader
from ._data.sampling import sample_units
from ._inputs.classes import Classes
from ._inputs.container import as_sources
from ._inputs.frames import like_input
from ._model.estimator import SavedEstimator
from ._predict.results import labels_like, probs_like
from ._storage.files import Arrays, Header, pack_fields, require, unpack_fields
from ._storage.models import pack_predictor, unpack_predictor
from ._utils.arrays import Array
from ._utils.checks import MAX_TABLE, check_size, is_number
from ._utils.threads import one_blas_thread
from .label_model import AMCLLabelModel

_MAX_SOURCES = 200
_PILOT_ROWS = 4000  # Of a larger pilot, the label model sees every row and the stages a sample.


class _Fit(NamedTuple):
    stages: Stages
    curve: Curve


class Cascade(SavedEstimator[_Fit]):
    """Learns from a pilot which source to ask next on each row, and when to stop.

    It calls no source and keeps no answer. You hold the answers `L` and a table `asked`, which
    tells a source that was not asked from one that abstained.

    Parameters
    ----------
    costs
        Each source's price for one row, in any unit: a list, or a mapping from the sources' names.
        By default every call costs 1.
    tolerance
        The extra error to accept, beyond that of asking every source. 0.005 is half a point. It is
        an estimate, by the label model on the pilot. It can be changed without a new fit.
    cardinality, classes, ordinal
        As for `AMCLLabelModel`.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> L = (rng.integers(2, size=(900, 1)) + (rng.random((900, 5)) < 0.1)) % 2
    >>> cascade = Cascade([1, 1, 1, 1, 20]).fit(L)
    >>> asked = np.zeros(L.shape, bool)
    >>> while len(rows := np.flatnonzero((sources := cascade.next_source(L, asked)) >= 0)):
    ...     asked[rows, sources[rows]] = True  # And write those sources' answers into L.
    >>> labels = cascade.predict(L, asked)
    >>> bool(asked.mean() < 0.6)
    True
    """

    _saved_as = "Cascade"

    def __init__(
        self,
        costs: Any = None,
        *,
        tolerance: float = 0.005,
        cardinality: int | None = None,
        classes: Sequence[Hashable] | None = None,
        ordinal: bool = False,
    ) -> None:
        self.costs, self.tolerance = costs, tolerance
        self.cardinality, self.classes, self.ordinal = cardinality, classes, ordinal
        Classes.given(cardinality, classes)
        _checked_tolerance(tolerance)
        if costs is not None:
            checked_costs(costs)

    def fit(
        self,
        L_train: Any,
        Y_train: Any = None,
        *,
        L_dev: Any = None,
        Y_dev: Any = None,
        picked: Any = None,
        class_balance: Any = None,
    ) -> Self:
        """Fit on a pilot: a random sample of the rows, on which every source was asked.

        The arguments are those of `AMCLLabelModel.fit`.
        """
        pilot = as_sources(L_train, "L_train")
        check_size(pilot.shape[1], _MAX_SOURCES, "sources", "Leave out the weakest ones.")
        if len(pilot) < 2:
            raise ValueError(f"The pilot has {len(pilot)} rows. Use several hundred if you can.")
        model = AMCLLabelModel(
            self.cardinality, classes=self.classes, ordinal=self.ordinal, verbose=False
        )
        labels = {"Y_train": Y_train, "L_dev": L_dev, "Y_dev": Y_dev, "picked": picked}
        predictor = model.fit(pilot, class_balance=class_balance, **labels)._fitted.fit.predictor
        layout = predictor.layout
        size = layout.n_sources * layout.n_columns * layout.classes.count
        check_size(size, MAX_TABLE, "weights", "Use fewer sources or classes.")
        costs = np.ones(layout.n_sources) if self.costs is None else read_costs(self.costs, layout)

        # The sample and the folds follow the rows' content, so their order does not matter.
        reader = Reader(pilot, layout, "L_train")
        keys = np.concatenate(list(reader.map(lambda block, _: block.keys())))
        block = reader.read(sample_units(keys, _PILOT_ROWS))
        with one_blas_thread:
            stages = fit_stages(predictor, block, costs)
            full = predictor.probabilities(block)
            curve = fit_curve(stage_by_stage(stages, block), full, costs[stages.order])
        self._state = _Fit(stages, curve)
        return self

    @property
    def source_names_(self) -> list[Hashable]:
        """The sources. One that has no name goes by its position."""
        return list(self._fitted.stages.model.layout.names)

    @property
    def order_(self) -> list[Hashable]:
        """The sources' names, in the order in which they are asked."""
        names = self.source_names_
        return [names[source] for source in self._fitted.stages.order]

    @property
    def curve_(self) -> Any:
        """A frame of the cost against the error, with a line for each stopping rule.

        `cost` is the mean for a row, and `cost_share` its share of asking every source. `error`
        and `extra_error` are the label model's estimates. `chosen` marks the rule in use.
        """
        import pandas as pd

        curve = self._fitted.curve
        return pd.DataFrame(
            {
                "cost": curve.cost,
                "cost_share": curve.cost / curve.cost[-1],
                "extra_error": curve.extra_error,
                "error": curve.full_error + curve.extra_error,
                "chosen": np.arange(len(curve.cost)) == self._rule,
            }
        )

    @property
    def _rule(self) -> int:
        return self._fitted.curve.cheapest_within(_checked_tolerance(self.tolerance))

    def next_source(self, L: Any, asked: Any) -> Any:
        """For each row, the position in `L` of the source to ask next, or -1 to stop.

        `asked` is (rows, sources): True where the source was asked, whether or not it abstained.
        The other cells of `L` do not count. For a long table, positions are in `source_names_`.
        """
        (stages, curve), reader = self._fitted, self._reader(L)
        # A row asks its first source whatever the prior says, and has none to ask after the last.
        thresholds = np.append(np.inf, curve.thresholds[self._rule])
        following = np.append(np.argsort(columns_of(reader))[stages.order], -1)
        sources = np.empty(reader.n_rows, np.int64)
        for stage, rows, probs in self._by_stage(reader, asked):
            sources[rows] = np.where(margins_of(probs) >= thresholds[stage], -1, following[stage])
        return like_input(sources, "next_source", reader)

    def predict_proba(self, L: Any, asked: Any) -> Any:
        """Each row's probability of each class, from the sources that were asked so far."""
        reader = self._reader(L)
        result = np.empty((reader.n_rows, reader.classes.count))
        for _, rows, probs in self._by_stage(reader, asked):
            result[rows] = probs
        return probs_like(result, reader)

    def predict(self, L: Any, asked: Any) -> Any:
        """Each row's most probable class. Of classes that tie, the first."""
        reader = self._reader(L)
        labels = np.empty(reader.n_rows, np.int64)
        for _, rows, probs in self._by_stage(reader, asked):
            labels[rows] = probs.argmax(axis=1)
        return labels_like(labels, reader)

    def _reader(self, L: Any) -> Reader:
        return Reader(L, self._fitted.stages.model.layout)

    def _by_stage(self, reader: Reader, asked: Any) -> Iterator[tuple[int, Array, Array]]:
        """Blocks of rows that are at the same stage: the stage, the rows and the probabilities."""
        stages, asked = self._fitted.stages, read_asked(asked, reader)
        reached = np.where(
            asked.all(axis=1), len(stages.order), asked.take(stages.order, axis=1).argmin(axis=1)
        )

        def work(stage: int, rows: Array, block: Block, span: slice) -> tuple[int, Array, Array]:
            return stage, rows[span], stages.probabilities(block, stage, asked[rows[span]])

        for stage in np.flatnonzero(np.bincount(reached)).tolist():
            rows = np.flatnonzero(reached == stage)
            yield from reader.map(partial(work, stage, rows), rows)

    def _pack(self) -> tuple[Header, Arrays]:
        stages, curve = self._fitted
        header, arrays = pack_predictor(stages.model)
        arrays |= pack_fields("stages", stages) | pack_fields("curve", curve)
        settings = self.get_params()
        if hasattr(self.costs, "items"):
            settings["costs"] = dict(self.costs.items())
        return header | {"settings": settings}, arrays

    @staticmethod
    def _unpack(header: Header, arrays: Arrays) -> tuple[_Fit, dict[str, Any]]:
        model, order = unpack_predictor(header, arrays), arrays["stages.order"]
        n_stages, n_rules = model.layout.n_sources, len(arrays["curve.cost"])
        table = n_stages, model.layout.classes.count
        require(sorted(order) == list(range(n_stages)), "order of sources")
        shapes = {"weights": (n_stages, *model.weights[OWN].shape), "feature_scales": (n_stages,)}
        stages = unpack_fields("stages", arrays, **shapes, intercepts=table, usual=table)
        shapes = {"thresholds": (n_rules, n_stages), "cost": (n_rules,), "extra_error": (n_rules,)}
        curve = Curve(**unpack_fields("curve", arrays, **shapes, full_error=()))
        settings = Cascade(**header["settings"]).get_params()
        return _Fit(Stages(model, order, **stages), curve), settings

    def __repr__(self) -> str:
        if self._state is None:
            return "<Cascade: not fitted>"
        curve = self._state.curve
        return (
            f"<Cascade: about {curve.cost[self._rule] / curve.cost[-1]:.0%} of the cost of asking "
            f"every source, for {100 * curve.extra_error[self._rule]:.2f} points more error>"
        )


def _checked_tolerance(tolerance: Any) -> float:
    if not (is_number(tolerance) and 0 <= tolerance < 0.5):
        raise ValueError(
            f"tolerance={tolerance!r}, but it must be a share of the rows, from 0 to below 0.5. "
            "Write 0.005 for half a point."
        )
    return tolerance
