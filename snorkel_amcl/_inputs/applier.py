"""Apply rules and models to data, keeping all that they say: votes, probabilities and sets."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from .._utils.optional import backend_of, is_dask, is_frame
from .classes import ABSTAIN, Classes
from .container import Sources
from .frames import index_of, to_pandas, wrapped
from .tables import as_table
from .values import as_number, listed, repeated

_SETS = set, frozenset
_KEYED = Mapping, pd.Series
_LISTED = list, tuple, np.ndarray


class SourceApplier:
    """Runs labeling functions and classifiers on rows, and gives `Sources` in row order.

    Parameters
    ----------
    sources
        A list, or a mapping from names. Each is one of:

        - a function of a row, Snorkel's `LabelingFunction` included. It returns a class; -1 or
          None to abstain; a `set` of classes; or probabilities, as a list, as a dict by class, or
          with two classes as the one number for the second;
        - a fitted scikit-learn classifier, or a pair of one and the column or columns it reads.
          If `classes` or `cardinality` is given and the classifier's classes are none of those,
          it becomes an attribute source with its own label space.
    cardinality, classes
        As for the model. They are needed only where the outputs alone leave the classes unclear.

    Examples
    --------
    >>> def asks(x): return 0 if "?" in x.text else -1
    >>> def long(x): return min(len(x.text) / 20, 1.0)
    >>> SourceApplier([asks, long]).apply(pd.DataFrame({"text": ["why?"]}), progress_bar=False)
    <Sources: 1 rows; vote: 1, soft: 1>
    """

    def __init__(
        self,
        sources: Iterable[Any] | Mapping[Hashable, Any],
        cardinality: int | None = None,
        *,
        classes: Sequence[Hashable] | None = None,
    ) -> None:
        pairs = sources.items() if isinstance(sources, Mapping) else list(map(_named, sources))
        if twice := repeated(name for name, _ in pairs):
            raise ValueError(
                f"Several sources are named {listed(twice)}. Pass a mapping from names to sources."
            )
        self._classes = Classes.given(cardinality, classes)
        self._functions: dict[Hashable, Callable[[Any], Any]] = {}
        self._classifiers: dict[Hashable, tuple[Any, Any]] = {}
        for name, source in pairs:
            model, columns = source if isinstance(source, tuple) else (source, None)
            if hasattr(model, "predict"):
                self._classifiers[name] = model, columns
            elif callable(source):
                self._functions[name] = source
            else:
                raise ValueError(
                    f"The source {name!r} is {source!r}, but it must be a function of a row, a "
                    "fitted classifier, or a pair of a classifier and its columns."
                )

    def apply(
        self,
        data: Any,
        progress_bar: bool = True,
        fault_tolerant: bool = False,
        *,
        soft: bool = False,
    ) -> Any:
        """The sources' outputs on a frame, a mapping of columns, or any sequence of data points.

        With `fault_tolerant`, a function that raises an exception abstains on that row.

        A Dask frame gives a lazy Dask frame with the same partitions and row order. It holds
        votes, unless there are classifiers or `soft` is true: then it has a column of
        probabilities for each (source, class), and the applier needs the classes.
        """
        if is_dask(data):
            return self._lazy(data, fault_tolerant, soft or bool(self._classifiers))
        backend, data = backend_of(data), _as_rows(data)
        outputs = self._run_functions(data, progress_bar, fault_tolerant)
        table = to_pandas(data) if self._classifiers else data
        for name, (model, columns) in self._classifiers.items():
            outputs[name] = _run_classifier(name, model, columns, table)
        return _collect(outputs, index_of(data), backend, self._classes)

    def _lazy(self, data: Any, tolerant: bool, soft: bool) -> Any:
        if not hasattr(data, "map_partitions"):
            raise ValueError("data is a Dask array, but the applier takes a Dask frame or series.")
        if soft and self._classes is None:
            raise ValueError(
                "Probabilities on a Dask frame need their columns known in advance. Give the "
                "applier cardinality=... or classes=[...]."
            )
        # Dask would take the output's columns for those that are needed, and might then compute
        # the frame twice, in two orders. Renaming none of them declares them all.
        data = data.rename(columns={}) if data.ndim == 2 else data
        work = partial(self._partition, tolerant=tolerant, soft=soft)
        return data.map_partitions(work, meta=work(data._meta))

    def _partition(self, data: Any, tolerant: bool, soft: bool) -> Any:
        sources, names = self.apply(data, False, tolerant), [*self._functions, *self._classifiers]
        if soft and self._classes:
            return _soft_frame(sources, self._classes)[names]
        return _vote_frame(sources, self._classes)[names]

    def _run_functions(self, data: Any, progress_bar: bool, tolerant: bool) -> dict[Hashable, Any]:
        outputs: dict[Hashable, Any] = {name: [] for name in self._functions}
        if not outputs or not len(data):
            return outputs
        calls = [(name, function, outputs[name]) for name, function in self._functions.items()]

        def visit(point: Any) -> None:
            for name, function, results in calls:
                try:
                    results.append(function(point))
                except Exception as error:
                    if not tolerant:
                        row = point.name if is_frame(data) else len(results)
                        error.add_note(f"Raised by the source {name!r} at row {row!r}.")
                        raise
                    results.append(math.nan)
            bar.update()

        with tqdm(total=len(data), desc="Applying", unit=" rows", disable=not progress_bar) as bar:
            if is_frame(data):
                data.apply(visit, axis=1)
            else:
                for point in _points(data):
                    visit(point)
        return outputs


class _Row(SimpleNamespace):
    """A row of a Polars or Arrow table, to be read as a pandas row is: `x.text` or `x["text"]`."""

    def __getitem__(self, column: str) -> Any:
        return vars(self)[column]

    def get(self, column: str, default: Any = None) -> Any:
        return vars(self).get(column, default)


def _as_rows(data: Any) -> Any:
    """The data as something with a length, whose entries are rows. A mapping's keys are not."""
    if backend_of(data):
        return wrapped(data).to_native()
    if isinstance(data, Mapping):
        by_column = all(np.iterable(v) and not isinstance(v, str | Mapping) for v in data.values())
        return as_table(data, "data") if by_column else pd.Series(data, dtype=object)
    return data if hasattr(data, "__len__") else list(data)


def _points(data: Any) -> Iterable[Any]:
    if not backend_of(data):
        return data
    table = wrapped(data)
    if hasattr(table, "iter_rows"):
        return (_Row(**row) for row in table.iter_rows(named=True))
    return table.to_list()


def _named(source: Any) -> tuple[Hashable, Any]:
    own = source[0] if isinstance(source, tuple) else source
    return getattr(own, "name", None) or getattr(own, "__name__", type(own).__name__), source


def _run_classifier(name: Hashable, model: Any, columns: Any, data: Any) -> Any:
    """A frame of probabilities by class, or a list of classes if the model gives none."""
    if columns is None and is_frame(data):
        columns = getattr(model, "feature_names_in_", None)
        if columns is None and not all(dtype.kind in "biuf" for dtype in data.dtypes):
            raise ValueError(
                f"The classifier {name!r} was not fitted on named columns, so say which it reads: "
                f"pass (classifier, column), with one of {listed(data.columns)}."
            )
    features = data if columns is None else data[columns]
    rows = np.shape(features)[0]
    if not hasattr(model, "predict_proba"):
        return list(model.predict(features)) if rows else []
    probs = model.predict_proba(features) if rows else None
    return pd.DataFrame(probs, columns=model.classes_, dtype=float)


def _collect(
    outputs: Mapping[Hashable, Any], index: Any, backend: str | None, classes: Classes | None
) -> Sources:
    """`outputs` holds each source's results: a list, or a classifier's frame of probabilities.

    Where the classes have names, every output is given by name, so no model can misread it.
    """
    kinds: dict[str, dict[Hashable, Any]] = {}
    for name, results in outputs.items():
        kind, table = _as_argument(name, results, partial(_place, name, index), classes)
        kinds.setdefault(kind, {})[name] = table
    if classes is None:
        classes = _sorted_classes([r for r in outputs.values() if not is_frame(r)])
    parts = []
    for part in Sources(**kinds).parts:
        # Classes that we sorted describe only the probabilities that they came from.
        own = None if classes and classes.inferred and part.kind != "soft" else classes
        parts.append(replace(part, index=index, backend=backend, classes=own))
    return Sources.of_parts(parts)


def _vote_frame(sources: Sources, classes: Classes | None) -> Any:
    """Votes as a frame whose dtypes do not depend on the rows."""
    for part in sources.parts:
        if part.kind != "vote":
            raise ValueError(
                f"The source {part.name(0)!r} returns probabilities or sets, which a Dask frame of "
                "votes cannot hold. Call apply(..., soft=True)."
            )
    if classes and classes.names:
        return sources.to_frame()
    return pd.DataFrame(sources.to_numpy().astype(np.int16), sources.index, sources.names)


def _soft_frame(sources: Sources, classes: Classes) -> Any:
    """Every source's probabilities, as a frame with (source, class) columns."""
    tables = []
    for part in sources.parts:
        if part.kind == "attribute":
            raise ValueError(
                f"The classifier {part.name(0)!r} has classes of its own, which a Dask frame of "
                "soft votes cannot hold. Apply it by itself, and pass it as Sources(attributes=)."
            )
        table = part.read(slice(None), classes, "The output")
        if part.kind == "vote":
            table = table.T[:, :, None] == np.arange(1, classes.count + 1)
        tables.append(table.reshape(len(sources), part.n_sources * classes.count).astype(float))
    columns = pd.MultiIndex.from_product([sources.names, classes.labels])
    return pd.DataFrame(np.hstack(tables), sources.index, columns)


def _sorted_classes(outputs: list[list[Any]]) -> Classes | None:
    """The words that key the functions' probabilities, in an order that is only ours."""
    keyed = [r for r in outputs if any(issubclass(kind, _KEYED) for kind in set(map(type, r)))]
    found = _classes_in([result for results in keyed for result in results])
    return replace(found, inferred=True) if found.names else None


def _place(name: Hashable, index: Any, row: int) -> str:
    return f"The source {name!r} at row {listed([row if index is None else index[row]])}"


def _as_argument(
    name: Hashable, results: Any, place: Any, classes: Classes | None
) -> tuple[str, Any]:
    """The argument of `Sources` that one source's results belong in, and their table."""
    if is_frame(results):
        return _from_classifier(name, results, classes)
    types = set(map(type, results))

    def has(wanted: Any) -> bool:
        return any(issubclass(kind, wanted) for kind in types)

    has_sets, fractional = has(_SETS), has(float | np.floating) and any(map(_is_fraction, results))
    if fractional or has(_KEYED + _LISTED) or (has_sets and classes):
        return "soft", _distributions(results, place, classes or _classes_in(results))
    column = pd.Series(results, dtype=None if results else np.int64)
    if has_sets or classes is None:
        return "sets" if has_sets else "votes", column
    return "votes", pd.Series(classes.named(classes.positions(column.to_numpy(), place)))


def _is_fraction(result: Any) -> bool:
    return isinstance(result, float | np.floating) and 0 < float(result) < 1


def _from_classifier(name: Hashable, probs: Any, classes: Classes | None) -> tuple[str, Any]:
    if classes is None:
        return "soft", probs
    positions = [classes.position(label) for label in probs.columns]
    if all(position is None for position in positions):
        return "attributes", probs
    table = np.zeros((len(probs), classes.count))
    for label, position in zip(probs.columns, positions, strict=True):
        if position is None or position == ABSTAIN:
            raise classes.refusal(label, f"The classifier {name!r}, in classes_,")
        table[:, position] += probs[label]
    return "soft", pd.DataFrame(table, columns=classes.labels)


def _classes_in(results: list[Any]) -> Classes:
    """The classes as one source's own probabilities show them."""
    keys = sorted({key for r in results if isinstance(r, _KEYED) for key in dict(r)}, key=str)
    numbers = [as_number(key) for key in keys]
    if None in numbers:
        return Classes(len(keys), tuple(keys))
    sizes = [
        len(result) for result in results if isinstance(result, _LISTED) and np.iterable(result)
    ]
    return Classes(max([2, *sizes, *(int(number or 0) + 1 for number in numbers)]))


def _distributions(results: list[Any], place: Any, classes: Classes) -> Any:
    """One source's probabilities. Where it returns a class or a set instead, that is shared."""
    table = np.zeros((len(results), classes.count))
    for row, result in enumerate(results):
        try:
            if _is_fraction(result) or isinstance(result, _LISTED):
                listing = [1 - result, result] if _is_fraction(result) else result
                table[row] = np.reshape(np.asarray(listing, float), classes.count)
                continue
            if not isinstance(result, _KEYED):
                said = result if isinstance(result, _SETS) else {result}
                members = [m for m in said if classes.position(m) != ABSTAIN]
                result = {member: 1 / len(members) for member in members}
            shares = [(label, classes.position(label), float(p)) for label, p in result.items()]
        except (TypeError, ValueError):
            raise ValueError(
                f"{place(row)} returned {listed([result])}, but probabilities are {classes.count} "
                "numbers, one for each class. Return several classes as a set."
            ) from None
        for label, position, share in shares:
            if position is None or position == ABSTAIN:
                raise classes.refusal(label, place(row))
            table[row, position] += share
    return pd.DataFrame(table, columns=classes.labels)
