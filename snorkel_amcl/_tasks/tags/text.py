"""Where the sentences end, what their words are, and where those stand in their texts."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from ..._inputs.alignment import aligned, match_rows
from ..._inputs.container import Sources
from ..._inputs.frames import index_of, to_pandas
from ..._inputs.tables import as_floats
from ..._inputs.values import listed
from ..._inputs.votes import is_long
from ..._utils.arrays import Array
from ..._utils.optional import backend_of, is_series
from .runs import Runs, first_tokens

Span = tuple[int, int, str]  # Its start, one past its end, and its type.

# Han and Hiragana are written without spaces, so each character is a token (Unicode's UAX #29).
_UNSPACED = "\u3040-\u309f\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_JOINERS = "\u200c\u200d"


@dataclass(frozen=True, eq=False)
class Text:
    lengths: Array  # Each sentence's number of tokens.
    words: list[str] | None = None  # Of all the sentences, end to end.
    texts: list[str] | None = None  # If spans count characters.
    index: Any = None  # The sentences' pandas index, if they have one.
    backend: str | None = None
    known_bounds: Array | None = None  # See `bounds`.

    @classmethod
    def of(
        cls, lengths: Any, tokens: Any, texts: Any = None, index: Any = None, suffix: str = ""
    ) -> Text:
        """`lengths` may be None if the tokens or the texts show it. Arguments end in `suffix`."""
        argument, words = f"tokens{suffix}", None
        if texts is not None:
            texts, index = by_sentence(texts, "texts", index)
            for at in (at for at, text in enumerate(texts) if not isinstance(text, str)):
                raise ValueError(f"texts holds {listed([texts[at]])} at {at}, which is no text.")
            tokens = _tokenize(texts) if tokens is None else tokens
        if lengths is not None:
            lengths = _checked_lengths(lengths, f"lengths{suffix}")
        if tokens is not None and (lengths is None or is_nested(tokens)):
            sentences, index = by_sentence(tokens, argument, index)
            for at in (at for at, words in enumerate(sentences) if not is_list(words)):
                raise ValueError(
                    f"{argument} holds {listed([sentences[at]])} for sentence {at}. Give a list "
                    f"of words for each sentence, or one word for each token and lengths{suffix}."
                )
            found = np.array(list(map(len, sentences)), np.intp)
            if lengths is not None and not np.array_equal(lengths, found):
                raise ValueError(
                    f"lengths{suffix} is not the lengths of the sentences in {argument}, which "
                    f"are {listed(found[:9])}. Leave it out: it follows from them."
                )
            lengths, words = found, list(map(str, chain.from_iterable(sentences)))
        elif tokens is not None:
            words = list(map(str, by_sentence(tokens, argument)[0]))
        if words is not None and len(words) != lengths.sum():
            raise ValueError(
                f"{argument} has {len(words):,} words, but the sentences have {lengths.sum():,} "
                "tokens. Give one word for each token, or a list of words for each sentence."
            )
        for count in (len(x) for x in (texts, index) if x is not None and len(x) != len(lengths)):
            raise ValueError(
                f"There are texts or spans for {count:,} sentences, but lengths or tokens for "
                f"{len(lengths):,}. Give all of them the same sentences."
            )
        return cls(lengths, words, texts, index)

    @cached_property
    def edges(self) -> Array:
        """Each sentence's first token, and then the number of tokens."""
        return np.append(0, np.cumsum(self.lengths))

    @cached_property
    def first(self) -> Array:
        return first_tokens(self.lengths)

    @cached_property
    def origins(self) -> list[int]:
        """Where each sentence starts in all of them: in characters if there are texts."""
        sizes = self.lengths if self.texts is None else list(map(len, self.texts))
        return [0, *np.cumsum(sizes, dtype=int).tolist()]

    def stretches(self, sentences: Array) -> Runs:
        """The tokens of some sentences, as runs of O from source 0."""
        return Runs.of(self.edges[sentences], self.edges[sentences + 1], 0)

    def positions(self, keys: list[Any], place: str) -> list[int]:
        """The sentences that have these names, or else these positions."""
        import pandas as pd

        known = pd.RangeIndex(len(self.lengths)) if self.index is None else self.index
        if not known.is_unique:
            raise ValueError(f"{place} names its sentences, but several share a name. Rename them.")
        positions: list[int] = known.get_indexer(pd.Index(keys)).tolist() if keys else []
        if -1 in positions:
            raise ValueError(
                f"{place} has the sentence {listed([keys[positions.index(-1)]])}, but the "
                f"{len(known):,} sentences are {listed(known[:9])}. To name them otherwise, pass "
                "the tokens or the texts as a mapping or a Series."
            )
        return positions

    def name(self, sentence: int) -> str:
        return f"sentence {listed([sentence if self.index is None else self.index[sentence]])}"

    def content(self, sentence: int) -> Sequence[Any]:
        """What a sentence's spans count: its text, or else its words, or else their positions."""
        if self.texts is not None:
            return self.texts[sentence]
        start, stop = self.origins[sentence : sentence + 2]
        return range(stop - start) if self.words is None else self.words[start:stop]

    def split(self, values: Any) -> list[Any]:
        """One value for each token, as a piece for each sentence."""
        edges = self.edges.tolist()
        return [values[start:stop] for start, stop in zip(edges, edges[1:], strict=False)]

    @cached_property
    def bounds(self) -> Array:
        """(tokens, 2): where each token starts and ends, in the units of `origins`."""
        if self.texts is None:
            return np.arange(self.edges[-1])[:, None] + [0, 1]
        if self.known_bounds is not None:
            return self.known_bounds
        places: list[int] = []
        for at, (text, words) in enumerate(zip(self.texts, self.split(self.words), strict=True)):
            end = 0
            for word in words:
                if (start := text.find(word, end)) < 0:
                    raise ValueError(
                        f"The token {listed([word])} of {self.name(at)} is not in its text after "
                        f"character {end}. Give tokens as the text spells them, or leave them out."
                    )
                places += start, (end := start + len(word))
        origin = np.repeat(np.array(self.origins[:-1], int), self.lengths)
        return np.asfortranarray(np.array(places, int).reshape(-1, 2) + origin[:, None])

    def tokens_within(self, bounds: Array) -> tuple[Array, Array]:
        """The first token that each (start, end) touches, and one past the last."""
        if self.texts is None:
            return bounds[:, 0], bounds[:, 1]
        starts, ends = self.bounds.T
        return np.searchsorted(ends, bounds[:, 0], "right"), np.searchsorted(starts, bounds[:, 1])

    def spans(self, runs: Runs, types: list[str]) -> list[list[Span]]:
        """Runs of entities as each sentence's spans. They count characters if there are texts."""
        sentence = np.searchsorted(self.edges, runs.start, "right") - 1
        origin = np.array(self.origins)[sentence]
        starts, ends = self.bounds[runs.start, 0] - origin, self.bounds[runs.stop - 1, 1] - origin
        found: list[list[Span]] = [[] for _ in self.lengths]
        columns = (column.tolist() for column in (sentence, starts, ends, runs.kind))
        for at, start, end, kind in zip(*columns, strict=True):
            found[at].append((start, end, types[kind - 1]))
        return found

    def path(self, spans: Sequence[list[Span]], types: list[str]) -> Array:
        """The reverse, for spans in order. A token goes to the first span that touches it."""
        kinds = {name: kind for kind, name in enumerate(types, 1)}
        flat = [
            (origin + start, origin + end, kinds[name])
            for origin, own in zip(self.origins, spans, strict=False)
            for start, end, name in own
        ]
        table = np.array(flat, np.intp).reshape(-1, 3)
        start, stop = self.tokens_within(table[:, :2])
        start = np.maximum(start, np.append(0, stop[:-1]))
        return Runs.of(start, stop, table[:, 2]).path(self.edges[-1])

    def cut(self, bounds: Sequence[Array]) -> Text:
        """The same with its tokens cut into pieces at these spans' starts and ends."""
        if self.texts is None or not bounds:
            return self
        (starts, ends), places = self.bounds.T, np.unique(np.concatenate(bounds))
        end_of_token_before = np.append(0, ends)[np.searchsorted(starts, places)]
        places = places[end_of_token_before > places]  # The others lie between tokens.
        if not len(places):
            return self
        pieces = np.sort([np.append(starts, places), np.append(ends, places)]).T
        whole = "".join(self.texts)
        words = [whole[start:end] for start, end in pieces.tolist()]
        lengths = self.lengths + np.diff(np.searchsorted(places, self.origins))
        return replace(self, lengths=lengths, words=words, known_bounds=pieces)


def _tokenize(texts: list[str]) -> list[list[str]]:
    """Words and other characters. A combining mark, such as a Hindi vowel, joins its letter."""
    present = set().union(*texts)
    marks = _JOINERS + "".join(sorted(c for c in present if unicodedata.category(c)[0] == "M"))
    letter = f"[^\\W{_UNSPACED}]"
    token = re.compile(f"{letter}+(?:[{marks}]+{letter}*)*|\\S[{marks}]*")
    return list(map(token.findall, texts))


def text_of_table(
    sources: Sources, lengths: Any, tokens: Any, argument: str, suffix: str
) -> tuple[Sources, Text]:
    """For a table with a row for each token. A long table's rows are put in reading order."""
    index = None
    if sources.index is not None:
        if any(map(is_long, sources.parts)):
            sources = sources[_reading_order(sources.index)]
        if lengths is None and (sources.index.nlevels > 1 or not sources.index.is_unique):
            lengths, index = _sentences_in(sources.index, argument)
    nested = tokens is not None and is_nested(tokens)
    if index_of(tokens) is not None and not nested:
        tokens = aligned(tokens, f"tokens{suffix}", sources, argument)
    if lengths is None and not nested:
        lengths = [len(sources)]
    text = Text.of(lengths, tokens, None, index, suffix)
    if text.edges[-1] != len(sources):
        raise ValueError(
            f"The sentences in {'tokens' if lengths is None else 'lengths'}{suffix} add up to "
            f"{text.edges[-1]:,} tokens, but {argument} has {len(sources):,} rows. It needs one "
            "row for each token, sentence after sentence."
        )
    return sources, text


def is_list(value: Any) -> bool:
    return type(value) in (list, tuple) or (
        np.iterable(value) and not isinstance(value, str | bytes)
    )


def is_nested(column: Any) -> bool:
    """Whether a column's cells are lists. The first that is not empty tells."""
    if isinstance(column, np.ndarray) and column.ndim > 1:
        return column.shape[1] > 1
    column = to_pandas(column[:1000] if backend_of(column) else column)
    if not is_list(column) or getattr(column, "dtype", np.dtype(object)).kind != "O":
        return False
    cells = column.dropna() if hasattr(column, "dropna") else column
    cells = cells.values() if isinstance(cells, Mapping) else cells
    return is_list(next((c for c in cells if c is not None and not isinstance(c, float)), None))


def by_sentence(column: Any, argument: str, index: Any = None) -> tuple[list[Any], Any]:
    """A column's cells as a list, in the order of `index` if both have one; and their index."""
    if not is_list(column):
        raise ValueError(f"{argument} is {listed([column])}, but it must be a list.")
    if isinstance(column, Mapping):
        import pandas as pd

        column = pd.Series(column, dtype=object)
    own, column = index_of(column), to_pandas(column)
    if isinstance(column, np.ndarray) and column.shape[1:] == (1,):
        column = column[:, 0]
    cells = column.tolist() if is_series(column) or isinstance(column, np.ndarray) else list(column)
    positions = match_rows(own, argument, index, "the sentences")
    cells = cells if positions is None else [cells[at] for at in positions]
    return cells, own if index is None else index


def _checked_lengths(lengths: Any, argument: str) -> Array:
    values = as_floats(to_pandas(lengths), argument)
    if values.ndim != 1:
        raise ValueError(f"{argument} has the shape {values.shape}, but it must be a flat list.")
    for at in np.flatnonzero(~((values >= 0) & (values < 2**31) & (values == values.round())))[:1]:
        raise ValueError(
            f"{argument} has the value {values[at]:g} at position {at}, but it must give each "
            "sentence's number of tokens, as a whole number."
        )
    return values.astype(np.intp)


def _reading_order(index: Any) -> Array:
    """Numbers count upwards, and other names keep the order in which they first appear."""
    levels = [index.get_level_values(level) for level in range(index.nlevels)]
    keys = [x.to_numpy() if x.dtype.kind in "iuf" else x.factorize()[0] for x in levels]
    if levels[-1].dtype.kind not in "iuf":
        keys[-1] = np.arange(len(index))
    return np.lexsort(keys[::-1])


def _sentences_in(index: Any, argument: str) -> tuple[Array, Any]:
    """The lengths and the names of the sentences, from an index of (sentence, token)."""
    ids, names = (index.droplevel(-1) if index.nlevels > 1 else index).factorize()
    disordered = np.diff(ids) < 0
    if index.nlevels > 1 and (tokens := index.get_level_values(-1)).dtype.kind in "iuf":
        disordered |= (np.diff(ids) == 0) & (tokens[1:] <= tokens[:-1])
    for at in np.flatnonzero(disordered)[:1]:
        raise ValueError(
            f"The index of {argument} is read as each row's sentence, but the row "
            f"{listed([index[at + 1]])} comes after {listed([index[at]])}. Put the rows in "
            "reading order, as sort_index does, or pass lengths."
        )
    return np.bincount(ids), names
