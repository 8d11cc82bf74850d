"""`Sources`: several kinds of sources on the same rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, get_args

import numpy as np

from .._tasks.features.reader import Features
from .._utils.arrays import Array, dense
from .._utils.checks import MAX_CLASSES
from .._utils.optional import LazySources, backend_of, is_dask, is_frame, is_series
from . import long, sparse
from .alignment import check_length, check_sorted_items, match_rows
from .classes import Classes
from .frames import from_pandas
from .parts import Kind, Part, names_of
from .scores import score_parts, with_signatures
from .tables import as_table, by_item
from .values import NameIndex, as_list, listed
from .votes import Votes, is_long, vote_part

_TABLES = "votes", "soft", "attributes", "excluded", "sets", "features"


class Sources:
    """The outputs of any mix of sources, to pass wherever a label matrix goes.

    Every argument covers the same rows, and any source may abstain. Frames are aligned by
    their index. Arrays are not copied, and values are checked when a model reads them.

    Parameters
    ----------
    votes
        (rows, sources): a class in each cell. -1 or an empty cell abstains. Or other `Sources`,
        such as long or sparse votes, to which the remaining arguments are added.
    soft
        Probabilities of the classes: a (rows, sources, classes) array, a mapping from a name
        to (rows, classes), or a frame with (source, class) columns. With two classes,
        (rows, sources) gives the probability of the second. NaN abstains.
    attributes
        (rows, attributes): the probability that each attribute is present. Or a mapping from
        a name to (rows, outputs), for a source with a label space of its own. NaN abstains.
    signatures
        (classes, attributes): 1 where the class has the attribute, 0 where it lacks it, NaN
        where that is unknown. Or a mapping from an attribute's name to (classes,) or
        (classes, outputs). Without a signature, only gold labels give an attribute a meaning.
    excluded
        (rows, sources): the class that each source rules out. -1 or an empty cell abstains.
    sets
        (rows, sources): a set of possible classes in each cell. An empty cell abstains.
    features
        (rows, features), dense or sparse: the rows themselves, such as their embeddings. Alone,
        they stand for new rows that no source has seen.
    abstain
        More values that abstain in `votes` and `excluded`, such as ["N/A", "skip"].

    Examples
    --------
    >>> Sources(votes=[[0, 1], [2, -1]], excluded=[[2], [0]])
    <Sources: 2 rows; vote: 2, exclusion: 1>
    """

    unparsed: Counter[Any]  # The answers that `from_text` could not read.

    def __new__(cls, *given: Any, **named: Any) -> Any:
        # With a Dask collection among them, the arguments are kept, to read a partition at a time.
        arguments = dict(zip(("votes", "soft", "attributes", "signatures"), given, strict=False))
        arguments |= named
        tables = {name: arguments[name] for name in _TABLES if arguments.get(name) is not None}
        settings = {name: arguments.get(name) for name in ("signatures", "abstain")}
        lazy = any(map(is_dask, tables.values()))
        return LazySources(tables, settings) if lazy else super().__new__(cls)

    def __init__(
        self,
        votes: Any = None,
        soft: Any = None,
        attributes: Any = None,
        signatures: Any = None,
        *,
        excluded: Any = None,
        sets: Any = None,
        features: Any = None,
        abstain: Any = None,
    ) -> None:
        if isinstance(votes, Sources):
            parts = list(votes.parts)
            features = by_item(features, votes.index) if has_long_table(votes) else features
            features = votes.features if features is None else features
        else:
            parts = [] if votes is None else [vote_part(votes, "vote", "votes")]
        parts += [] if excluded is None else [vote_part(excluded, "exclusion", "excluded")]
        if abstain is not None:
            parts = [p.coded().without(abstain) if isinstance(p, Votes) else p for p in parts]
        parts += [] if soft is None else score_parts(soft, "soft", "soft")
        parts += [] if sets is None else [sparse.set_part(sets)]
        described = [] if attributes is None else score_parts(attributes, "attribute", "attributes")
        if not described:  # The signatures are then those of the attributes given as `votes`.
            described = [part for part in parts if part.kind == "attribute"]
            parts = [part for part in parts if part.kind != "attribute"]
        parts += with_signatures(described, signatures)
        parts.sort(key=lambda part: get_args(Kind).index(part.kind))
        self._hold(parts, None if features is None else Features.of(features))
        if isinstance(votes, Sources):
            self.unparsed = votes.unparsed

    def _hold(self, parts: list[Part], features: Features | None) -> Sources:
        tables: list[Any] = [part for part in parts if part.n_sources]
        tables += [] if features is None else [features]
        if not tables:
            raise ValueError("The input is empty: it needs at least one source (a column).")
        leader = next((table for table in tables if table.index is not None), tables[0])
        self.index, self._n_rows = leader.index, leader.values.shape[0]
        self.backend = next((part.backend for part in parts if part.backend), None)
        if not parts and features is not None:
            self.backend = backend_of(features.values)
        tables = [table if table is leader else _aligned(table, leader) for table in tables]
        self.features: Features | None = None if features is None else tables.pop()
        self.parts: list[Part] = tables
        self.unparsed = Counter()
        return self

    @classmethod
    def of_parts(cls, parts: list[Part], features: Features | None = None) -> Sources:
        return cls.__new__(cls)._hold(parts, features)

    @classmethod
    def from_long(
        cls,
        frame: Any,
        item: Hashable | list[Hashable] = "item",
        source: Hashable = "source",
        vote: Hashable = "vote",
        *,
        repeats: str = "error",
        abstain: Any = None,
    ) -> Sources:
        """Votes from a frame with one line for each, as crowd tools export them.

        Rows are the items, in order of appearance, and results are indexed by them.

        Parameters
        ----------
        item, source, vote
            The columns' names. Several columns may make up an item.
        repeats
            What becomes of different votes from one source on one item: an "error", the "last" or
            the "first" of them, or a soft vote that they "share".
        abstain
            More votes that abstain, such as ["N/A", "skip"].
        """
        return cls.of_parts([long.from_long(frame, item, source, vote, repeats, abstain)])

    @classmethod
    def from_text(
        cls,
        answers: Any,
        classes: Sequence[Hashable],
        *,
        key: str | Mapping[Hashable, str | None] | None = None,
        pattern: Any = None,
        aliases: Mapping[Any, Hashable | None] | None = None,
        unknown: str = "auto",
    ) -> Sources:
        """Votes from language models' answers.

        An answer is a vote if it is a class's name, or if its last marked verdict is one, as in
        "Answer: spam", "[[spam]]" or JSON. Reasoning up to "</think>" is skipped. Free prose is
        not read.

        Parameters
        ----------
        answers
            (rows, judges), or `Sources` from a long table. A cell is a text or a record. For a
            soft vote it is a list of samples, an (answer, confidence) pair, or a chat API's reply
            with log-probabilities.
        classes
            The classes' names, in order.
        key
            The field that holds the verdict, or a mapping from judges to theirs.
        pattern
            A regular expression, or a mapping from judges to theirs. Its last match is the
            verdict, or that match's group if it has one.
        aliases
            Other names, each with its class, or with None to abstain.
        unknown
            Answers that cannot be read "abstain", and `unparsed` counts them, or they are an
            "error". With "auto", they are an error if they are 20 or more, and over 5%, of one
            judge's answers.

        Examples
        --------
        >>> L = Sources.from_text([["**Spam**", "Label: ham.", "Not spam"]], ["ham", "spam"])
        >>> L.to_numpy(), L.unparsed
        (array([[ 1,  0, -1]]), Counter({'Not spam': 1}))
        """
        from .text import text_parts

        parts, unparsed = text_parts(answers, classes, key, pattern, aliases, unknown)
        sources = cls.of_parts(parts, answers.features if isinstance(answers, Sources) else None)
        sources.unparsed = unparsed
        return sources

    @classmethod
    def from_pairs(cls, verdicts: Any, swapped: Any = None) -> Sources:
        """Verdicts on pairs of answers, as the judges gave them, in one order or both.

        The classes are 0 for the answer that `verdicts` showed first, 1 for the other, and 2 for a
        tie. A model of both orders names the same winner whichever answer is called the first.

        Parameters
        ----------
        verdicts
            (rows, judges): 0 for the answer shown first, 1 for the second, and 2 for a tie. -1 or
            an empty cell abstains. Or `Sources` from `from_text`, with the classes in that order.
        swapped
            The same, from showing the two answers the other way round.

        Examples
        --------
        >>> Sources.from_pairs([[0, 0]], [[1, 0]]).to_frame().iloc[0].tolist()
        [1.0, 0.0, 0.0, 0.5, 0.5, 0.0]
        """
        from .pairs import pair_part

        return cls.of_parts([pair_part(verdicts, swapped)])

    @classmethod
    def from_sparse(
        cls,
        matrix: Any,
        *,
        first_class: int,
        names: Sequence[Hashable] | None = None,
        index: Any = None,
    ) -> Sources:
        """Votes from a `scipy.sparse` table of (rows, sources). An absent entry abstains.

        With `first_class=0`, a stored 0 is a vote for class 0. With `first_class=1`, the class
        at position c is stored as c + 1, and a stored 0 abstains.
        """
        return cls.of_parts([sparse.from_sparse(matrix, first_class, names, index)])

    @property
    def names(self) -> list[Hashable]:
        """The sources' names. One that has none goes by its position."""
        return names_of(self.parts)

    @property
    def classes(self) -> Classes | None:
        """The classes that the applier or `from_text` was given, if the sources came from one."""
        return next((part.classes for part in self.parts if part.classes), None)

    @property
    def shape(self) -> tuple[int, int]:
        """(rows, sources)."""
        return len(self), sum(part.n_sources for part in self.parts)

    def to_numpy(self, classes: Sequence[Hashable] | None = None) -> Array:
        """Hard votes as the integer matrix that Snorkel's helpers take, with -1 to abstain.

        Votes in words need the `classes`, in order.
        """
        if others := [part.kind for part in self.parts if part.kind != "vote"]:
            raise ValueError(
                f"A label matrix cannot hold sources of the kind '{others[0]}'. Pass the Sources "
                "itself to the model and to filter_unlabeled."
            )
        if not self.parts:
            return np.empty(self.shape, np.int64)
        known = Classes.given(None, classes) or self.classes
        if known is None and not all(part.numeric for part in self.parts):
            raise ValueError("The votes are not all numbers, so name the classes: classes=[...].")
        tables = [p.read(slice(None), known or Classes(MAX_CLASSES), "votes") for p in self.parts]
        codes = np.vstack([dense(table) for table in tables])
        return codes.T.astype(np.int64, order="C") - 1

    def to_frame(self) -> Any:
        """The outputs as they were given, to look at. Probabilities are headed "source: output"."""
        import pandas as pd

        columns, names = {}, iter(self.names)
        for part in self.parts:
            for source in range(part.n_sources):
                name = next(names)
                for output, column in part.only([source]).shown():
                    columns[name if output is None else f"{name}: {output}"] = column
        frame = pd.DataFrame(columns, self.index)
        return from_pandas(frame, self.backend, keep_index=self.index is not None)

    def drop(self, names: Any) -> Sources:
        """The same rows without one source, or a list of them."""
        names = as_list(names)
        index = NameIndex(self.names)
        dropped = set(index.match(names, "The call to drop", "sources", complete=False))
        parts, first = [], 0
        for part in self.parts:
            kept = [at for at in range(part.n_sources) if first + at not in dropped]
            parts.append(part if len(kept) == part.n_sources else part.only(kept))
            first += part.n_sources
        return self.of_parts(parts, self.features)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.to_numpy(), dtype)

    def __len__(self) -> int:
        return self._n_rows

    def __getitem__(self, rows: Any) -> Sources:
        """Some rows: by a slice, positions or a mask, or by the labels in a pandas Index."""
        if isinstance(rows, tuple) and rows[1:] == (...,):  # As scikit-learn selects rows.
            rows = rows[0]
        if self.index is not None and hasattr(rows, "get_indexer") and rows.dtype.kind != "b":
            rows = _positions_of(rows, self.index)
        elif self.index is not None and is_series(rows) and rows.dtype.kind == "b":
            rows = rows if rows.index.equals(self.index) else rows.loc[self.index]
        if not isinstance(rows, slice):
            rows = np.asarray(rows) if backend_of(rows) else rows
            try:
                rows = np.atleast_1d(np.arange(len(self))[rows])
            except IndexError as error:
                raise IndexError(
                    f"Sources[...] selects among {len(self)} rows, by position or mask ({error}). "
                    "To select by label pass a pandas Index, to see a source use to_frame(), and "
                    "to remove one use drop()."
                ) from None
        features = None if self.features is None else self.features.take(rows)
        return self.of_parts([part.take(rows) for part in self.parts], features)

    def __repr__(self) -> str:
        kinds: Counter[str] = Counter(
            part.kind for part in self.parts for _ in range(part.n_sources)
        )
        if self.features is not None:
            kinds["features"] = self.features.columns.width
        if self.unparsed:
            kinds["unparsed answers"] = self.unparsed.total()
        counts = ", ".join(f"{kind}: {count}" for kind, count in kinds.items())
        return f"<Sources: {len(self):,} rows; {counts}>"


def as_sources(L: Any, argument: str = "L") -> Sources:
    """Whatever stands where a label matrix goes, as `Sources`."""
    if isinstance(L, Sources):
        return L
    if is_dask(L):
        raise ValueError(
            f"{argument} is a Dask collection, but this call works in memory. Compute it, or a "
            "random sample of its rows."
        )
    if not (hasattr(L, "tocsr") or isinstance(L, Mapping) or backend_of(L)):
        L = as_table(L, argument)
    if L.columns.nlevels == 2 if is_frame(L) else getattr(L, "ndim", 2) == 3:
        return Sources.of_parts(score_parts(L, "soft", argument))
    return Sources.of_parts([vote_part(L, "vote", argument)])


def given_names(sources: Sources) -> list[Hashable] | None:
    """The sources' names, or None if the user gave none."""
    return sources.names if any(part.names for part in sources.parts) else None


def has_long_table(table: Any) -> bool:
    return isinstance(table, Sources) and any(map(is_long, table.parts))


def lines_of(sources: Sources) -> Any:
    """A long table's `Lines`, or None."""
    return next(filter(None, (getattr(part, "lines", None) for part in sources.parts)), None)


def n_orders(sources: Sources) -> int:
    """In how many orders the sources saw pairs of answers. 0 if they judge no pairs."""
    return max((part.n_orders for part in sources.parts), default=0)


def _positions_of(labels: Any, index: Any) -> Array:
    """The rows that have these labels, as pandas' `loc` finds them."""
    positions = index.get_indexer_for(labels)
    if (positions < 0).any():
        raise KeyError(f"The sources have no rows named {listed(labels[~labels.isin(index)][:3])}.")
    return positions


def _aligned(table: Part | Features, leader: Part | Features) -> Part | Features:
    """The table with its rows in the leader's order."""
    name, other = (
        f"the {t.kind} source {t.name(0)!r}" if isinstance(t, Part) else "features"
        for t in (table, leader)
    )
    positions = match_rows(table.index, name, leader.index, other)
    if positions is None or not is_long(leader):
        check_length(table.values.shape[0], name, leader.values.shape[0], other)
    if table.index is None:
        check_sorted_items([leader], name)
    if positions is None:
        return table
    if not is_long(leader) and np.array_equal(table.index, np.arange(len(positions))):
        raise ValueError(
            f"The index of {name} counts 0, 1, ..., as that of a new frame does, while {other} has "
            "its rows in another order. Give both the same index (with .loc if it is meant), or "
            "pass an array to match by position."
        )
    return table.take(positions)
