"""`AMCLMultiLabelModel`, for rows that may each have several labels."""

from __future__ import annotations

import os
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ._inputs.frames import like_input
from ._model.sklearn import Estimator
from ._tasks.multilabel.label_sets import as_gold, as_label_sets
from ._tasks.multilabel.model import LabelPredictor, fit_labels
from ._tasks.multilabel.reader import Gold, LabelReader, Schema, checked_labels
from ._utils.arrays import Array
from ._utils.limits import MAX_OUTPUT, check_size
from ._utils.progress import showing_progress

if TYPE_CHECKING:
    from ._guarantees.losses import LossCertificate

_SINGLE_PRECISION_FROM = 50_000_000  # Probabilities in one result.


class AMCLMultiLabelModel(Estimator[LabelPredictor]):
    """Turns sources' answers on several labels into each label's probability on each row.

    `L` is a (rows, sources, labels) array of 1 (yes), 0 (no) and -1 (no answer), a frame with a
    set of labels in each cell, or any other form that `LabelSets` describes. Gold labels `Y` are
    a (rows, labels) table of 1, 0 and -1, or a set of labels or None for each row.

    Parameters
    ----------
    labels
        The labels' names, in order. By default they are those that the data name, or positions.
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

    def __init__(self, labels: Sequence[Hashable] | None = None, *, verbose: bool = True) -> None:
        self.labels, self.verbose = labels, verbose
        checked_labels(labels)

    def fit(
        self, L_train: Any, Y_train: Any = None, *, L_dev: Any = None, Y_dev: Any = None
    ) -> Self:
        """Fit afresh. Gold labels are optional, and may cover some labels of some rows.

        They come as `Y_train` for the rows of `L_train`, or as `Y_dev` for those of `L_dev`.
        """
        if (L_dev is None) != (Y_dev is None):
            raise ValueError("Pass L_dev and Y_dev together, or gold labels on L_train as Y_train.")
        given = [("train", L_train, Y_train)] + ([] if L_dev is None else [("dev", L_dev, Y_dev)])
        with showing_progress(self.verbose):
            tables = [as_label_sets(L, f"L_{name}") for name, L, _ in given]
            if not len(tables[0]):
                raise ValueError("L_train is empty: it needs at least one row.")
            known = [as_gold(Y, f"Y_{name}") for name, _, Y in given if Y is not None]
            schema, readers, golds = Schema.of(self.labels, tables, known), [], []
            for (name, _, Y), table in zip(given, tables, strict=True):
                readers.append(LabelReader(table, schema, f"L_{name}"))
                golds.append(None if Y is None else Gold(Y, readers[-1], f"Y_{name}"))
            self._state = fit_labels(readers, golds)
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

    def _read(self, L: Any, Y: Any) -> tuple[LabelPredictor, LabelReader, Gold | None]:
        predictor, sets = self._fitted, as_label_sets(L, "L")
        reader = LabelReader(sets, predictor.schema.with_workers_of(sets), "L")
        return predictor.on(reader.schema), reader, None if Y is None else Gold(Y, reader, "Y")

    def predict_proba(self, L: Any, Y: Any = None) -> Any:
        """(rows, labels): each label's probability. Labels that `Y` knows stay as they are.

        From 50 million probabilities on, they are in single precision.
        """
        predictor, reader, gold = self._read(L, Y)
        shape = len(reader), len(reader.schema.labels)
        remedy = "Predict for a part of the rows at a time, or use predict_sets."
        check_size(shape[0] * shape[1], MAX_OUTPUT, "probabilities", remedy)
        large = shape[0] * shape[1] >= _SINGLE_PRECISION_FROM
        probs = np.empty(shape, np.float32 if large else float)
        for rows, block in predictor.blocks(reader, gold):
            probs[rows] = block
        return like_input(probs, list(reader.schema.labels), reader)

    def predict(self, L: Any, Y: Any = None, *, threshold: float = 0.5) -> Any:
        """(rows, labels): 1 where the probability is above `threshold`, and otherwise 0.

        Sparse matrices give a sparse matrix.
        """
        predictor, reader, gold = self._read(L, Y)
        chosen = predictor.chosen(reader, gold, threshold)
        if reader.sets.sparse:
            return chosen
        return like_input(chosen.toarray(), list(reader.schema.labels), reader)

    def predict_sets(self, L: Any, Y: Any = None, *, threshold: float = 0.5) -> Any:
        """The same as a list of names for each row."""
        predictor, reader, gold = self._read(L, Y)
        chosen = predictor.chosen(reader, gold, threshold)
        names = np.array(reader.schema.labels, object)[chosen.indices].tolist()
        spans = zip(chosen.indptr[:-1].tolist(), chosen.indptr[1:].tolist(), strict=True)
        lists: Array = np.fromiter((names[a:b] for a, b in spans), object, len(reader))
        result = like_input(lists, "labels", reader)
        return lists.tolist() if result is lists else result

    def score(self, L: Any, Y: Any) -> float:
        """The micro F1 of `predict` on the labels that `Y` knows, from 0 to 1."""
        from ._tasks.multilabel.summary import micro_f1

        return micro_f1(*self._read(L, Y))

    def summary(self, L: Any, Y: Any = None) -> Any:
        """A frame with a row for each source: its coverage, precision and recall."""
        from ._tasks.multilabel.summary import summary

        return summary(*self._read(L, Y))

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
    ) -> LossCertificate:
        """Bound the mean loss on the unlabeled rows of `L`, with probability 1 - `delta`.

        The labeled rows come as `L_dev` with `Y_dev`, or as `Y` on some rows of `L`, and must be a
        random sample. A row's `loss` is "f1" (one minus the F1 of its set of labels), "hamming"
        (its share of wrong labels) or "subset" (1 if any label is wrong). The bound is about the
        result's `model` and `labels`. That is this model only with `held_out=True`, which states
        that no fit has seen these labels.
        """
        from ._tasks.multilabel.losses import certify

        return certify(self, L, L_dev, Y_dev, Y, delta, held_out, loss)

    def save(self, destination: str | os.PathLike[str]) -> None:
        """Write the model, atomically. The file is not a pickle, and holds no training rows."""
        from ._tasks.multilabel.storage import save_model

        save_model(destination, self._fitted, checked_labels(self.labels))

    def load(self, source: str | os.PathLike[str]) -> Self:
        """Become the saved model. A bad file changes nothing."""
        from ._tasks.multilabel.storage import load_model

        self._state, self.labels = load_model(source)
        return self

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
