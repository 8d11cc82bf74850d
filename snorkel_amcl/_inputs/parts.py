"""What all the tables of sources share. A `Sources` is a list of such parts."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from .._utils.arrays import Matrix, Selection
from .classes import Classes
from .tables import Place
from .values import listed

Kind = Literal["vote", "exclusion", "soft", "attribute"]

# Cells in a block. Longer ones leave the cache, and shorter ones make threads wait for the GIL.
ARRAY_BLOCK = 1 << 19


@dataclass(frozen=True, eq=False)
class Part:
    """Sources of one kind. Their values are checked only when a block of rows is read."""

    values: Any  # Rows on the first axis, sources on the second.
    kind: Kind
    names: list[Hashable] | None = None
    index: Any = None  # A pandas index, if the rows have one.
    outputs: list[Hashable] | None = field(default=None, kw_only=True)  # If the user named them.
    signatures: list[Any] | None = field(default=None, kw_only=True)  # One for each attribute.
    classes: Classes | None = field(default=None, kw_only=True)  # If an applier was told them.
    backend: str | None = field(default=None, kw_only=True)  # If it came from Polars or Arrow.
    worded: bool = field(default=False, kw_only=True)  # If it was read from text.

    @property
    def n_sources(self) -> int:
        return self.values.shape[1]

    @property
    def n_outputs(self) -> int | None:
        """How many outputs each source has, if the table's shape shows it."""
        return None

    @property
    def n_orders(self) -> int:
        """In how many orders the sources saw pairs of answers. 0 if they judge no pairs."""
        return 0

    @property
    def numeric(self) -> bool:
        """Whether the input came in a type that holds only numbers, so that results should too."""
        return not self.worded

    def block_rows(self, n_classes: int) -> int:
        """How many rows to read at a time."""
        raise NotImplementedError

    def read(self, rows: Selection, classes: Classes, argument: str) -> Matrix:
        """Check and convert some rows."""
        raise NotImplementedError

    def check_sources(self) -> None:
        """Before a fit, refuse columns that are plainly not one source each."""

    def take(self, rows: Selection) -> Self:
        index = None if self.index is None else self.index[rows]
        return replace(self, values=self.values[rows], index=index)

    def only(self, sources: list[int]) -> Self:
        """The same rows of some of the sources."""
        names, signatures = (x and [x[at] for at in sources] for x in (self.names, self.signatures))
        return replace(self, values=self.values[:, sources], names=names, signatures=signatures)

    def shown(self) -> Iterator[tuple[Hashable | None, Any]]:
        """Each column as the user gave it, with its output if a source has several."""
        return ((None, column) for column in self.values.T)

    def name(self, source: int) -> Hashable:
        return source if self.names is None else self.names[source]

    def locate(self, argument: str, rows: Selection, row: int, source: int) -> str:
        """Words for a cell, given its position in the block of `rows`."""
        row = range(self.values.shape[0])[rows][row] if isinstance(rows, slice) else rows[row]
        label = listed([row if self.index is None else self.index[row]])
        return f"{argument} at row {label}, column {listed([self.name(source)])}"

    def place(self, argument: str, rows: Selection) -> Place:
        """Locates the cells of a flattened (rows, sources) block."""
        return lambda at: self.locate(argument, rows, *divmod(at, self.n_sources))


def names_of(parts: list[Part]) -> list[Hashable]:
    """The sources' names. One that has none goes by its position."""
    names: list[Hashable] = []
    for part in parts:
        names += part.names or range(len(names), len(names) + part.n_sources)
    return names
