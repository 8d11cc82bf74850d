"""Sources that give probabilities: of the classes, or of attributes with their signatures.

Each reads as (rows, sources x outputs), with 0 where it abstains.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._utils.arrays import Array, Selection, normalise
from .._utils.optional import backend_of, is_frame, is_series
from .classes import Classes
from .frames import index_of, to_pandas
from .parts import ARRAY_BLOCK, Kind, Part, names_of
from .tables import Place, as_array, as_floats, factorize, frame_values, read_table
from .values import NameIndex, as_number, listed

_ROUNDING = 0.025  # How far from 1 rounded probabilities may sum.
_FIRST_ROWS = 1000  # These show what kind of table it is.


class Scores(Part):
    def block_rows(self, n_classes: int) -> int:
        # A probability is copied more often than a vote.
        return ARRAY_BLOCK // (4 * self.n_sources * (self.n_outputs or n_classes))


class Distributions(Scores):
    """A (rows, sources, outputs) array."""

    @property
    def n_outputs(self) -> int:
        return self.values.shape[2]

    def shown(self) -> Iterator[tuple[Hashable | None, Any]]:
        for source in range(self.n_sources):
            yield from zip(
                self.outputs or range(self.n_outputs), self.values[:, source].T, strict=True
            )

    def read(self, rows: Selection, classes: Classes, argument: str) -> Array:
        place = self.place(argument, rows)
        block = _probabilities(self.values[rows], lambda at: place(at // self.n_outputs))
        block = _filled(block).reshape(-1, self.n_outputs)
        total = normalise(block)
        wrong = (total > 0) & (np.abs(total - 1) > _ROUNDING)
        if wrong.any():
            at = int(wrong.argmax())
            raise ValueError(
                f"{place(at)} has probabilities that sum to {total[at]:.4g}, not 1. Normalise "
                "them, or make them all NaN to abstain."
            )
        return block.reshape(-1, self.n_sources * self.n_outputs)


class Presence(Scores):
    """A (rows, sources) array of the probability of the second of two outputs."""

    @property
    def n_outputs(self) -> int:
        return 2

    def read(self, rows: Selection, classes: Classes, argument: str) -> Array:
        present = _probabilities(self.values[rows], self.place(argument, rows))
        block = np.empty((*present.shape, 2))
        np.fmax(1 - present, 0, out=block[..., 0])
        np.minimum(_filled(present), 1, out=block[..., 1])
        return block.reshape(-1, 2 * self.n_sources)

    def check_sources(self) -> None:
        """Refuse one source's probabilities that came as a table of several sources."""
        if self.kind != "soft" or self.n_sources < 2:
            return
        first = _probabilities(self.values[:_FIRST_ROWS], self.place("soft", slice(None)))
        sums = first.sum(axis=1)
        if (spoken := sums[sums > 0]).size > 2 and np.allclose(spoken, 1, atol=_ROUNDING):
            raise ValueError(
                f"The {self.n_sources} columns of soft sum to 1 on each row, like one source's "
                "probabilities, but a table is read as one source in each column. Pass "
                "soft={'name': table}."
            )


def _filled(block: Array) -> Array:
    """A copy with 0 for NaN, and for -0.0, which would hash differently."""
    return np.abs(np.fmax(block, 0.0, order="C"))


def _probabilities(block: Array, place: Place) -> Array:
    """The block as floats from 0 to 1, NaN where it is empty."""
    if block.dtype.kind in "biuf":
        numbers = block.astype(float, copy=False)
    else:
        ids, distinct = factorize(block, place)
        read = [np.inf if (number := as_number(value)) is None else number for value in distinct]
        numbers = np.array([*read, np.nan])[ids].reshape(block.shape)
    wrong = (numbers < -1e-6) | (numbers > 1 + 1e-3)
    if wrong.any():
        at = int(wrong.argmax())
        raise ValueError(
            f"{place(at)} has the value {listed([block.flat[at]])}, but a probability is a number "
            "from 0 to 1. Write NaN to abstain, and give a source with outputs of its own one "
            "column for each (pandas.get_dummies makes them)."
        )
    return numbers


def score_parts(values: Any, kind: Kind, argument: str) -> list[Part]:
    """Wrap soft votes or attributes in whatever form they came."""
    if is_frame(values) and values.columns.nlevels == 2:
        values = {name: values[name] for name in values.columns.get_level_values(0).unique()}
    if isinstance(values, Mapping):
        return [_one_source(name, table, kind, argument) for name, table in values.items()]
    values, names, index, backend = read_table(values, argument)
    if is_frame(values):
        return [Presence(frame_values(values), kind, names, index, backend=backend)]
    if values.ndim not in (2, 3) or 0 in values.shape[2:]:
        raise ValueError(
            f"{argument} has shape {values.shape}, but it must be (rows, sources, outputs), or "
            "(rows, sources) with the probability of the second of two outputs."
        )
    return [(Presence if values.ndim == 2 else Distributions)(values, kind)]


def _one_source(name: Hashable, table: Any, kind: Kind, argument: str) -> Part:
    index, backend, table = index_of(table), backend_of(table), to_pandas(table)
    indexed = is_frame(table) or is_series(table)
    values = frame_values(table) if indexed else as_array(table, f"{argument}[{name!r}]")
    if values.ndim == 1 or values.shape[1:] == (1,):
        return Presence(values.reshape(-1, 1), kind, [name], index, backend=backend)
    if values.ndim != 2 or not values.shape[1]:
        raise ValueError(
            f"{argument}[{name!r}] has shape {values.shape}, but it must be (rows, outputs), or "
            "(rows,) with the probability of the second of two outputs."
        )
    outputs = table.columns.tolist() if indexed else None
    return Distributions(values[:, None], kind, [name], index, outputs=outputs, backend=backend)


def with_signatures(parts: list[Part], signatures: Any) -> list[Part]:
    """The attributes, each with its own signature. Unnamed ones count from 0."""
    if signatures is None:
        return parts
    if not parts:
        raise ValueError("signatures describe attributes: pass attributes=... with them.")
    names, signatures = names_of(parts), to_pandas(signatures)
    if is_frame(signatures) or isinstance(signatures, Mapping):
        keys, given = list(signatures), [signature for _, signature in signatures.items()]
        numbered = names == list(range(len(names))) or keys == list(range(len(keys)))
        by_position = is_frame(signatures) and numbered and set(keys) != set(names)
    else:
        table = as_floats(signatures, "signatures")
        keys, given, by_position = [], list(table.T) if table.ndim == 2 else [], True
    if by_position and len(given) != len(names):
        raise ValueError(
            f"signatures has shape {np.shape(signatures)}, but it must be (classes, attributes), "
            f"with {len(names)} columns. Transpose it, or give a mapping from the attributes."
        )
    if not by_position:
        positions = NameIndex(names).match(keys, "signatures", "attributes", complete=False)
        given = list(map(dict(zip(positions, given, strict=True)).get, range(len(names))))
    own = iter(map(_as_signature, given))
    return [replace(part, signatures=[next(own) for _ in range(part.n_sources)]) for part in parts]


def _as_signature(signature: Any) -> Any:
    if isinstance(signature, Mapping):
        import pandas as pd

        return pd.Series(signature, dtype=object)
    if signature is None or is_frame(signature) or is_series(signature):
        return signature
    return np.atleast_1d(as_floats(signature, "signatures"))


def meaning_of(
    signature: Any, name: Hashable, outputs: Sequence[Hashable], classes: Classes
) -> Array:
    """(outputs, classes), all zero if there is no signature."""
    place = f"The signature of {name!r}"
    table = np.array(np.nan) if signature is None else as_floats(signature, place)
    if np.isnan(table).all():
        return np.zeros((len(outputs), classes.count))
    if (wrong := table[(table < 0) | (table > 1)]).size:
        raise ValueError(
            f"{place} has the value {listed(wrong[:1])}, but it must be 1 where a class has the "
            "attribute, 0 where it does not, a share between them, or NaN if unknown."
        )
    if table.ndim == 1 and len(outputs) == 2:
        table = np.column_stack([1 - table, table])
    if table.shape != (classes.count, len(outputs)):
        raise ValueError(
            f"{place} has shape {np.shape(signature)}, but there are {classes.count} classes and "
            f"{len(outputs)} outputs. Give it a row for each class, or set cardinality."
        )
    if is_frame(signature) or is_series(signature):
        table = table[np.argsort(classes.index.order(signature.index.tolist(), place, "classes"))]
    if is_frame(signature):
        order = NameIndex(outputs).order(signature.columns.tolist(), place, "outputs")
        table = table[:, np.argsort(order)]
    return np.where(np.isnan(table), 1 / len(outputs), table).T
