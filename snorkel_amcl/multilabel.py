"""`AMCLMultiLabelModel`, for rows that may each have several labels."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ._inputs.frames import like_input
from ._inputs.picked import read_picked, split_picked
from ._model.estimator import SavedEstimator
from ._storage.files import Arrays, Header
from ._tasks.multilabel.answers import Answers
from ._tasks.multilabel.label_sets import LabelSets, as_gold, as_label_sets
from ._tasks.multilabel.model import Fit, as_lists, as_table, fit_labels, pack, unpack
from ._tasks.multilabel.reader import Schema, checked_labels
from ._utils.arrays import Array
from ._utils.checks import MAX_OUTPUT, check_choice, check_size
from ._utils.progress import showing_progress

if TYPE_CHECKING:
    from ._guarantees.certificate import Certificate
    from .audit import Audit

_SINGLE_PRECISION_FROM = 50_000_000  # Probabilities in one result.


class AMCLMultiLabelModel(SavedEstimator[Fit]):
    """Turns sources' answers on several labels into each label's probability on each row.

    `L` is a (rows, sources, labels) array of 1 (yes), 0 (no) and -1 (no answer), a frame with a
    set of labels in each cell, or any other form that `LabelSets` describes. Gold labels `Y` are
    a (rows, labels) table of 1, 0 and -1, or a set of labels or None for each row.

    Parameters
    ----------
    labels
        The labels' names, in order. By default they are those that the data name, or positions.
    unknown
        Whether a label outside `labels` is an "error", or one to "drop".
    verbose
        False hides the progress bar of long fits.

    Examples
    --------
    >>> L = {
    ...     "model": [{"sports"}, {"health", "politics"}, set()],
    ...     "worker": [{"sports"}, {"health", "politics"}, None],
    ...     "rule": [None, "health", None],
    ... }
    >>> AMCLMultiLabelModel().fit(L).predict_sets(L)
    [['sports'], ['health', 'politics'], []]
    """

    _saved_as = "AMCLMultiLabelModel"

    def __init__(
        self,
        labels: Sequence[Hashable] | None = None,
        *,
        unknown: str = "error",
        verbose: bool = True,
    ) -> None:
        self.labels, self.unknown, self.verbose = labels, unknown, verbose
        check_choice("unknown", unknown, ("error", "drop"))
        if checked_labels(labels) is None and unknown == "drop":
            raise ValueError("unknown='drop' needs labels=[...], to say which labels are known.")

    def fit(
        self,
        L_train: Any,
        Y_train: Any = None,
        *,
        L_dev: Any = None,
        Y_dev: Any = None,
        picked: Any = None,
    ) -> Self:
        """Fit afresh. Gold labels are optional, and may cover some labels of some rows.

        They come as `Y_train` for the rows of `L_train`, or as `Y_dev` for those of `L_dev`.
        `picked` says how they were chosen, as for `AMCLLabelModel.fit`.
        """
        if (L_dev is None) != (Y_dev is None):
            raise ValueError("Pass L_dev and Y_dev together, or gold labels on L_train as Y_train.")
        ways = split_picked(picked, Y_train, Y_dev)
        given = {"train": (L_train, Y_train, ways[0])}
        given |= {} if L_dev is None else {"dev": (L_dev, Y_dev, ways[1])}
        with showing_progress(self.verbose):
            tables = {part: as_label_sets(L, f"L_{part}") for part, (L, _, _) in given.items()}
            if not len(tables["train"]):
                raise ValueError("L_train is empty: it needs at least one row.")
            golds = {n: as_gold(Y, f"Y_{n}") for n, (_, Y, _) in given.items() if Y is not None}
            drops, parts = self.unknown == "drop", [sets.parts[0] for sets in golds.values()]
            schema = Schema.of(self.labels, drops, [*tables.values()], parts)
            answers, gold, codes = [], [], []
            for (part, (_, Y, way)), rows in zip(given.items(), tables.values(), strict=True):
                answers.append(schema.read(rows, f"L_{part}"))
                gold.append(schema.read_gold(golds.get(part), f"Y_{part}", rows))
                codes.append(read_picked(way, len(rows), rows.index, Y=Y))
            stacked = Answers.stacked(answers), Answers.stacked(gold), np.concatenate(codes)
            self._state = fit_labels(schema, *stacked)
        return self

    @property
    def labels_(self) -> list[Hashable]:
        """The labels, in the order of the results' columns."""
        return list(self._fitted.schema.labels)

    @property
    def classes_(self) -> Array:
        """The labels' positions, which scikit-learn's scorers ask for."""
        return np.arange(len(self._fitted.schema.labels))

    @property
    def source_names_(self) -> list[Hashable]:
        """The sources. One that has no name goes by its position."""
        return list(self._fitted.schema.sources)

    def _read(self, L: Any, Y: Any) -> tuple[Fit, Answers, Answers | None, LabelSets]:
        fit, rows = self._fitted, as_label_sets(L, "L")
        schema = fit.schema.with_workers_of(rows)
        gold = None if Y is None else schema.read_gold(as_gold(Y, "Y"), "Y", rows)
        return fit.on(schema), schema.read(rows, "L"), gold, rows

    def predict_proba(self, L: Any, Y: Any = None) -> Any:
        """(rows, labels): each label's probability. Labels that `Y` knows stay as they are.

        From 50 million probabilities on, they are in single precision.
        """
        fit, answers, gold, rows = self._read(L, Y)
        shape = len(answers), answers.n_labels
        remedy = "Predict for a part of the rows at a time, or use predict_sets."
        check_size(shape[0] * shape[1], MAX_OUTPUT, "probabilities", remedy)
        large = shape[0] * shape[1] >= _SINGLE_PRECISION_FROM
        probs = np.empty(shape, np.float32 if large else float)
        for span, block in fit.blocks(answers, gold):
            probs[span] = block
        return like_input(probs, list(fit.schema.labels), rows)

    def predict(self, L: Any, Y: Any = None, *, threshold: float = 0.5) -> Any:
        """(rows, labels): 1 where the probability is above `threshold`, and otherwise 0.

        Sparse matrices give a sparse matrix.
        """
        fit, answers, gold, rows = self._read(L, Y)
        return as_table(fit.chosen(answers, gold, threshold), fit.schema.labels, rows)

    def predict_sets(self, L: Any, Y: Any = None, *, threshold: float = 0.5) -> Any:
        """The same as a list of names for each row."""
        fit, answers, gold, rows = self._read(L, Y)
        return as_lists(fit.chosen(answers, gold, threshold), fit.schema.labels, rows)

    def score(self, L: Any, Y: Any) -> float:
        """The micro F1 of `predict` on the labels that `Y` knows, from 0 to 1."""
        from ._tasks.multilabel.summary import micro_f1

        return micro_f1(*self._read(L, Y)[:3])

    def summary(self, L: Any, Y: Any = None) -> Any:
        """A frame with a row for each source: its coverage, precision and recall."""
        from ._tasks.multilabel.summary import summary

        return summary(*self._read(L, Y))

    def audit(
        self,
        L: Any,
        n: int = 200,
        *,
        Y: Any = None,
        by: Any = None,
        focus: str = "error",
        seed: int = 0,
    ) -> Audit:
        """Draw `n` rows to label, for guarantees about `predict(L, Y)`. See `Audit`.

        Rows of which `Y` knows every label count as right, and are not drawn.
        """
        from ._tasks.multilabel.units import LabelUnits
        from .audit import Audit

        fit, answers, gold, rows = self._read(L, Y)
        units = LabelUnits.predicted(fit, self.labels is not None, answers, gold, rows)
        return Audit._of(units, n, by, focus, seed, fit.labeled)

    def certify(
        self,
        L: Any,
        L_dev: Any = None,
        Y_dev: Any = None,
        delta: float = 0.1,
        *,
        Y: Any = None,
        held_out: bool = False,
        loss: str = "f1",
        picked: Any = None,
    ) -> Certificate:
        """Bound the mean loss on the unlabeled rows of `L`, with probability 1 - `delta`.

        The labeled rows come as `L_dev` with `Y_dev`, or as `Y` on some rows of `L`. They must be
        a random sample, but for those of which `picked` says otherwise. A row's `loss` is "f1" (one
        minus the F1 of its set of labels), "hamming" (its share of wrong labels) or "subset" (1 if
        any label is wrong). The bound is about the result's `model` and `labels`. That is this
        model only with `held_out=True`, which states that no fit has seen these labels.
        """
        from ._tasks.multilabel.units import certify

        return certify(self, L, L_dev, Y_dev, Y, delta, held_out, loss, picked)

    def _pack(self) -> tuple[Header, Arrays]:
        header, arrays = pack(self._fitted)
        labels = checked_labels(self.labels)
        settings = {"labels": labels and list(labels), "unknown": self.unknown}
        return header | {"settings": settings}, arrays

    @staticmethod
    def _unpack(header: Header, arrays: Arrays) -> tuple[Fit, dict[str, Any]]:
        saved = AMCLMultiLabelModel(**header["settings"])
        return unpack(header, arrays), {"labels": saved.labels, "unknown": saved.unknown}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = tags.input_tags.three_d_array = True
        return tags

    def __repr__(self) -> str:
        from ._reports.wording import counted

        if (fit := self._state) is None:
            return "<AMCLMultiLabelModel: not fitted>"
        labels, sources = len(fit.schema.labels), len(fit.schema.sources)
        return (
            f"<AMCLMultiLabelModel: {counted(labels, 'label')} from {counted(sources, 'source')}, "
            f"fitted on {counted(fit.n_rows, 'row')}, {fit.n_labeled:,} of them labeled>"
        )
