"""Match input to a layout, and read it in blocks."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from functools import partial
from typing import Any, TypeVar

import numpy as np

from .._inputs.alignment import match_sources
from .._inputs.container import Sources, as_sources, given_names, has_long_table
from .._inputs.parts import Part
from .._inputs.sparse import SharedVotes
from .._inputs.values import NameIndex, as_number, listed, unprefixed
from .._inputs.votes import Votes, is_long
from .._tasks.features.reader import Features
from .._utils.arrays import Array, Selection, Sparse
from .._utils.progress import tick
from .._utils.threads import in_threads
from .block import Block
from .layout import Layout

Result = TypeVar("Result")

_BLOCK_PROBABILITIES = 1 << 20  # Bounds (rows, classes) in a block.
_LEAST_ROWS = 256  # Many tables do not make a block shorter than this.


class Reader:
    """The rows of `L`, as columns of `layout`. `argument` is what errors call `L`."""

    def __init__(self, L: Any, layout: Layout, argument: str = "L") -> None:
        self.sources = as_sources(L, argument)
        self.layout, self.classes, self.argument = layout, layout.classes, argument
        self.n_rows, self.index = len(self.sources), self.sources.index
        self.backend = self.sources.backend
        self._features = _features(self.sources, layout, argument)
        self.positions = positions = _positions(self.sources, layout, argument)
        self._columns = []
        for part in self.sources.parts:
            own, positions = positions[: part.n_sources], positions[part.n_sources :]
            self._columns.append(_columns(part, own, layout, argument))

    def read(self, rows: Selection = slice(None)) -> Block:
        """Check some rows and convert them, all at once."""
        scale = self.layout.scale
        votes: list[tuple[Any, Array]] = []
        scores: list[tuple[Array, Array]] = []
        for part, columns in zip(self.sources.parts, self._columns, strict=True):
            if isinstance(part, SharedVotes):
                scaled = partial(scale.apply, n_sources=1)
                scores.append((part.shares(rows, self.classes, self.argument, scaled), columns))
            elif isinstance(part, Votes):
                votes.append((part.read(rows, self.classes, self.argument), columns))
            else:
                table = part.read(rows, self.classes, self.argument)
                scores.append((scale.apply(table, part.n_sources), columns))
        n_rows = len(range(self.n_rows)[rows] if isinstance(rows, slice) else rows)
        features = None if self._features is None else self._features.read(rows, self.argument)
        return Block(self.layout, n_rows, votes, scores, features)

    def map(
        self, work: Callable[[Block, slice], Result], rows: Array | None = None
    ) -> Iterator[Result]:
        """Yield `work(block, span)` for consecutive blocks of all rows, or of the chosen `rows`.

        `span` is the block's place among those rows. There is always at least one block.
        """
        n_classes, parts = self.layout.classes.count, self.sources.parts
        steps = [part.block_rows(n_classes) for part in parts]
        steps += [] if self._features is None else [self._features.block_rows]
        step = min(_BLOCK_PROBABILITIES // n_classes, *steps)
        step = max(step // len(steps), min(step, _LEAST_ROWS), 1)  # The tables share the cache.
        total = self.n_rows if rows is None else len(rows)
        spans = [slice(start, start + step) for start in range(0, max(total, 1), step)]
        for result in in_threads(
            lambda s: work(self.read(s if rows is None else rows[s]), s), spans
        ):
            tick("reading")
            yield result

    def support(self, rows: Array) -> Sparse:
        """(rows, classes): how many sources speak for each class."""
        return self.read(rows).matrix() @ self.layout.meaning

    def voted(self) -> Array:
        """Whether any source speaks on each row."""
        return np.concatenate(list(self.map(lambda block, _: block.voted())))


def new_workers(sources: Sources, layout: Layout) -> list[Hashable]:
    """The sources of a long table that the layout lacks. In a wide table those are slips."""
    names = [name for part in sources.parts if is_long(part) for name in part.names or []]
    if not layout.named and not all(isinstance(name, int) for name in names):
        return []
    known = set(layout.names)
    return [name for name in names if name not in known and layout.index.find(name) is None]


def _features(sources: Sources, layout: Layout, argument: str) -> Features | None:
    if sources.features is not None and layout.features is not None:
        return sources.features.matched(layout.features, argument)
    if layout.features is not None:
        raise ValueError(
            f"The model was fitted with features, but {argument} has none. Pass "
            "Sources(votes=..., features=...)."
        )
    if sources.features is not None:
        raise ValueError(
            f"{argument} has features, but the model was fitted without them. Pass the votes "
            "alone, or fit on Sources(votes=..., features=...)."
        )
    return None


def _positions(sources: Sources, layout: Layout, argument: str) -> Array:
    """Each given source's place in the layout."""
    if not sources.parts:
        return np.arange(0)
    given, long = (given_names(sources), sources.shape[1]), has_long_table(sources)
    return match_sources(*given, layout.names, layout.named, argument, partial=long)


def _columns(part: Part, positions: Array, layout: Layout, argument: str) -> Array:
    """For votes, each source's first column. For scores, every column."""
    # A source that was fitted with hard votes may give soft ones, and the other way round.
    alike = {"vote", "soft"} if part.kind in ("vote", "soft") else {part.kind}
    for at in () if alike.issuperset(layout.kinds) else positions:
        if layout.kinds[at] not in alike:
            raise ValueError(
                f"{argument} gives {layout.names[at]!r} as a source of kind '{part.kind}', but it "
                f"was fitted as '{layout.kinds[at]}'. Build Sources(...) as for the fit."
            )
    if part.n_orders > layout.n_orders == 1:
        raise ValueError(
            f"{argument} has swapped verdicts, but the model was fitted on one order, and has "
            "learned the judges' bias in it. Leave swapped out, or fit on both orders."
        )
    starts = layout.starts[positions]
    if isinstance(part, Votes) and part.kind != "soft":
        return starts
    size = part.n_outputs or layout.classes.count
    for at in positions[layout.sizes[positions] != size]:
        raise ValueError(
            f"{argument} has {size} probabilities a row for the source {layout.names[at]!r}, but "
            f"it must have {layout.sizes[at]}, for {listed(layout.outputs(at))}. Check its shape "
            "and the model's cardinality; an applier fills in missing classes if it is told them."
        )
    in_words = any(as_number(name) is None for name in unprefixed(part.outputs or []))
    if part.kind == "soft" and part.n_outputs and layout.classes.inferred and not in_words:
        raise layout.classes.no_order(f"The soft votes in {argument} have no class names")
    order: Any = np.arange(size)
    if part.outputs is not None:
        order = _output_order(part, positions[0], layout, argument)
    return (starts[:, None] + order).ravel()


def _output_order(part: Part, source: int, layout: Layout, argument: str) -> list[int]:
    """Named outputs are matched by name, unless the layout knows them by position alone."""
    given, known = part.outputs or [], layout.outputs(source)
    index, place = NameIndex(known), f"The source {layout.names[source]!r} in {argument}"
    if any(index.find(name) is None for name in given):
        given = unprefixed(given)
    worded = all(as_number(name) is None for name in given)
    if worded and known == list(range(len(known))):
        return list(range(len(known)))
    # Headers such as "0" and "1" are positions too, as Polars and CSV files write them.
    counting = [as_number(name) for name in given] == list(range(len(given)))
    return index.order(range(len(given)) if counting else given, place, "outputs")
