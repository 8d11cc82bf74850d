"""Which column belongs to which source and output, and what each column means."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._inputs.classes import Classes
from .._inputs.container import Sources, given_names, n_orders
from .._inputs.parts import Kind
from .._inputs.scores import meaning_of
from .._inputs.values import NameIndex, listed, plain, repeated
from .._tasks.features.reader import FeatureColumns
from .._utils.arrays import Array, Sparse, normalise, scramble
from .._utils.checks import MAX_COLUMNS, MAX_TABLE, check_size
from .columns import CONSTANT, N_SHARED, OWN, SHARED, SILENT

PRESENCE = ("absent", "present")
_MARK = "rooted"  # Says which scale it is, in a saved model and in a frame of intervals.


class Scale(Enum):
    """`ROOT` reads probabilities as their square roots, scaled to sum to 1.

    A model that is linear in those can tell 0.001 from 0.05. Hard votes and even sets of classes
    are the same on both scales.
    """

    LINEAR = False
    ROOT = True

    @classmethod
    def marked_in(cls, table: Mapping[str, Any]) -> Scale:
        """The scale whose `mark` a header or a frame has."""
        return cls(bool(np.any(table.get(_MARK, False))))

    @property
    def mark(self) -> dict[str, bool]:
        return {_MARK: True} if self is Scale.ROOT else {}

    def apply(self, table: Array, n_sources: int) -> Array:
        """(rows, sources x outputs) probabilities on this scale."""
        if self is Scale.LINEAR:
            return table
        roots = np.sqrt(table).reshape(-1, table.shape[1] // n_sources)
        normalise(roots)
        return roots.reshape(table.shape)

    def undo(self, matrix: Sparse, source: Array) -> Sparse:
        """The probabilities behind CSR rows whose columns belong to `source`."""
        if self is Scale.LINEAR or (matrix.data == 1).all():
            return matrix
        matrix = matrix.sorted_indices()
        # Every row ends with the constant, so a new row always starts a new run.
        opens = np.diff(source[matrix.indices], prepend=-1) != 0
        run = np.cumsum(opens) - 1
        matrix.data = matrix.data**2 / np.bincount(run, matrix.data**2)[run]
        return matrix


@dataclass(frozen=True, eq=False)
class Layout:
    """The columns: one for each (source, output), then `silent`, then `constant`.

    `silent` is 1 on a row where every source abstains, and `constant` is 1 on every row.
    """

    classes: Classes
    names: tuple[Hashable, ...]
    named: bool  # Whether the user chose the names, so that later input is matched by them.
    kinds: tuple[Kind, ...]
    own_outputs: tuple[tuple[Hashable, ...] | None, ...]  # None where they are the classes.
    meaning: Sparse  # CSR, (columns, classes): how well each class fits the output, 0 to 1.
    scale: Scale = Scale.LINEAR
    features: FeatureColumns | None = None  # They have no place among the columns.
    n_orders: int = 0  # In how many orders the sources saw pairs of answers, if they did.

    @classmethod
    def of(cls, sources: Sources, classes: Classes, scale: Scale = Scale.LINEAR) -> Layout:
        if not sources.parts:
            raise ValueError(
                "Features alone cannot be fitted: they say nothing until votes give them a "
                "meaning. Pass Sources(votes=..., features=...)."
            )
        names = tuple(map(plain, sources.names))
        if twice := repeated(names):
            raise ValueError(f"Several sources are named {listed(twice)}. Give each its own name.")
        width = sum(p.n_sources * (p.n_outputs or classes.count) for p in sources.parts)
        check_size(width, MAX_COLUMNS, "columns (sources x classes)", "Drop or merge sources.")
        kinds: list[Kind] = []
        outputs: list[tuple[Hashable, ...] | None] = []
        for part in sources.parts:
            part.check_sources()
            own = None
            if part.kind == "attribute":
                unnamed = PRESENCE if part.values.ndim == 2 else range(part.n_outputs or 0)
                own = tuple(part.outputs or unnamed)
            kinds += [part.kind] * part.n_sources
            outputs += [own] * part.n_sources
        named = given_names(sources) is not None
        meaning = _meaning(sources, classes, names, [own for own in outputs if own])
        features = None if sources.features is None else sources.features.columns
        if features:
            remedy = "Use fewer features, for example with a vectorizer's max_features."
            check_size(features.width * classes.count, MAX_TABLE, "weights on features", remedy)
        described = classes, names, named, tuple(kinds), tuple(outputs), meaning
        return cls(*described, scale, features, n_orders(sources))

    def with_voters(self, names: Sequence[Hashable]) -> Layout:
        """The same with those of the sources that it lacks, after its own, as votes."""
        new = tuple(plain(name) for name in names if self.index.find(name) is None)
        if not new:
            return self
        votes = sp.vstack([sp.eye_array(self.classes.count)] * len(new))
        meaning = sp.vstack([self.meaning[OWN], votes, self.meaning[SHARED]], format="csr")
        vote: tuple[Kind] = ("vote",)
        kinds, outputs = self.kinds + vote * len(new), self.own_outputs + (None,) * len(new)
        return replace(
            self, names=self.names + new, kinds=kinds, own_outputs=outputs, meaning=meaning
        )

    @property
    def mirrored(self) -> bool:
        """Whether the model must treat a pair's two answers alike.

        In one order they differ by their position. Nothing says what features and attributes
        become when the answers swap names.
        """
        return self.n_orders == 2 and not self.features and "attribute" not in self.kinds

    @property
    def n_sources(self) -> int:
        return len(self.names)

    @property
    def n_columns(self) -> int:
        return self.meaning.shape[0]

    @property
    def silent(self) -> int:
        return self.n_columns + SILENT

    @property
    def constant(self) -> int:
        return self.n_columns + CONSTANT

    @cached_property
    def sizes(self) -> Array:
        """How many outputs each source has."""
        return np.array([len(own) if own else self.classes.count for own in self.own_outputs])

    @cached_property
    def starts(self) -> Array:
        """Each source's first column."""
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def source(self) -> Array:
        """Each column's source. `silent` and `constant` follow as if they were two more."""
        return np.repeat(np.arange(self.n_sources + N_SHARED), [*self.sizes, 1, 1])

    @cached_property
    def index(self) -> NameIndex:
        return NameIndex(self.names)

    @cached_property
    def salts(self) -> Array:
        """An odd random-looking number for each column, to hash rows with."""
        return scramble(np.arange(1, self.n_columns + 1, dtype=np.uint64)) | np.uint64(1)

    def outputs(self, source: int) -> list[Hashable]:
        """The names of a source's outputs."""
        if self.kinds[source] == "exclusion":
            return [f"not {label}" for label in self.classes.labels]
        return list(self.own_outputs[source] or self.classes.labels)


def _meaning(
    sources: Sources,
    classes: Classes,
    names: Sequence[Hashable],
    own_outputs: Sequence[Sequence[Hashable]],
) -> Sparse:
    count, blocks = classes.count, []
    if all(part.kind in ("vote", "soft") for part in sources.parts):
        return _one_class_each(len(names) * count, count, N_SHARED)
    for part in sources.parts:
        size = part.n_sources * count
        if part.kind == "exclusion":
            check_size(size * count, MAX_TABLE, "cells for excluded classes", "Use fewer classes.")
            blocks.append(sp.csr_array(np.tile(1 - np.eye(count), (part.n_sources, 1))))
        elif part.kind != "attribute":
            blocks.append(_one_class_each(size, count))
    if own_outputs:  # Attributes come last.
        size = sum(map(len, own_outputs)) * count
        check_size(size, MAX_TABLE, "cells for attributes", "Use fewer attributes or classes.")
        given = [s for part in sources.parts for s in part.signatures or [None] * part.n_sources]
        first = len(names) - len(own_outputs)
        attributes = zip(given[first:], names[first:], own_outputs, strict=True)
        tables = [meaning_of(*attribute, classes) for attribute in attributes]
        blocks.append(sp.csr_array(np.vstack(tables)))
    meaning = blocks[0] if len(blocks) == 1 else sp.vstack(blocks, format="csr")
    meaning.resize(meaning.shape[0] + N_SHARED, count)
    return meaning


def _one_class_each(size: int, count: int, n_blank: int = 0) -> Sparse:
    """The meaning of columns that go through the classes in turn, and of some that have none."""
    columns = np.arange(size + 1 + n_blank, dtype=np.int32)
    entries = np.ones(size), columns[:size] % count, np.minimum(columns, size)
    return sp.csr_array(entries, shape=(size + n_blank, count))
