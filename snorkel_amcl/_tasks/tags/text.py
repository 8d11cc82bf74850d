"""Where the sentences end, what their words are, and where those stand in their texts."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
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

_WORD = re.compile(r"\w+|[^\w\s]")


@dataclass(frozen=True, eq=False)
class Text:
    lengths: Array  # Each sentence's number of tokens.
    words: list[str] | None = None  # Of all the sentences, end to end.
    texts: list[str] | None = None  # If spans count characters.
    index: Any = None  # The sentences' pandas index, if they have one.
    backend: str | None = None

    @classmethod
    def of(
        cls, lengths: Any, tokens: Any, texts: Any = None, index: Any = None, suffix: str = ""
    ) -> Text | None:
        """None if nothing tells the lengths. Arguments' names end in `suffix`."""
        given = None if lengths is None else _checked_lengths(lengths, f"lengths{suffix}")
        if texts is not None:
            texts, index = by_sentence(texts, "texts", index)
            for at in (at for at, text in enumerate(texts) if not isinstance(text, str)):
                raise ValueError(f"texts holds {listed([texts[at]])} at {at}, which is no text.")
            tokens = [_WORD.findall(text) for text in texts] if tokens is None else tokens
        words = None
        if tokens is not None and is_nested(tokens):
            sentences, index = by_sentence(tokens, f"tokens{suffix}", index)
            for at in (at for at, words in enumerate(sentences) if not is_list(words)):
                raise ValueError(
                    f"tokens{suffix} holds {listed([sentences[at]])} for sentence {at}, but a "
                    "list of words for others. Give a list for each sentence."
                )
            found = np.array(list(map(len, sentences)), np.intp)
            if given is not None and not np.array_equal(given, found):
                raise ValueError(
                    f"lengths{suffix} is not the lengths of the sentences in tokens{suffix}, which "
                    f"are {listed(found[:9])}. Leave it out: it follows from them."
                )
            given, words = found, list(map(str, chain.from_iterable(sentences)))
        elif tokens is not None:
            words = list(map(str, by_sentence(tokens, f"tokens{suffix}")[0]))
        if given is None:
            return None
        if words is not None and len(words) != given.sum():
            raise ValueError(
                f"tokens{suffix} has {len(words):,} words, but the sentences have {given.sum():,} "
                "tokens. Give one word for each token, or a list of words for each sentence."
            )
        for count in (len(x) for x in (texts, index) if x is not None and len(x) != len(given)):
            raise ValueError(
                f"There are texts or spans for {count:,} sentences, but lengths or tokens for "
                f"{len(given):,}. Give all of them the same sentences."
            )
        return cls(given, words, texts, index)

    @cached_property
    def edges(self) -> Array:
        """Each sentence's first token, and then the number of tokens."""
        return np.append(0, np.cumsum(self.lengths))

    def name(self, sentence: int) -> str:
        return f"sentence {listed([sentence if self.index is None else self.index[sentence]])}"

    def split(self, values: Any) -> list[Any]:
        """One value for each token, as a piece for each sentence."""
        edges = self.edges.tolist()
        return [values[start:stop] for start, stop in zip(edges, edges[1:], strict=False)]

    @cached_property
    def characters(self) -> Array:
        """(tokens, 2): where each token starts and ends in its text."""
        places = []
        for at, words in enumerate(self.split(self.words)):
            text, end = self.text_of(at), 0
            for word in words:
                if (start := text.find(word, end)) < 0:
                    raise ValueError(
                        f"The token {listed([word])} of {self.name(at)} is not in its text after "
                        f"character {end}. Give tokens as the text spells them, or leave them out."
                    )
                places.append((start, end := start + len(word)))
        return np.array(places, np.intp).reshape(-1, 2)

    def text_of(self, sentence: int) -> str:
        """As given, or else the words with spaces between them."""
        if self.texts is not None:
            return self.texts[sentence]
        return " ".join((self.words or [])[self.edges[sentence] : self.edges[sentence + 1]])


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
    if lengths is not None:
        lengths = _checked_lengths(lengths, f"lengths{suffix}")
        _check_total(lengths, f"lengths{suffix}", sources, argument)
    elif not nested:
        lengths = [len(sources)]
    text = Text.of(lengths, tokens, None, index, suffix)
    assert text is not None
    _check_total(text.lengths, f"tokens{suffix}", sources, argument)
    return sources, text


def is_list(value: Any) -> bool:
    return not isinstance(value, str | bytes) and np.iterable(value)


def is_nested(column: Any) -> bool:
    """Whether a column's cells are lists. The first that is not empty tells."""
    if isinstance(column, np.ndarray) and column.ndim > 1:
        return column.shape[1] > 1
    column = to_pandas(column[:1000] if backend_of(column) else column)
    if not is_list(column) or getattr(column, "dtype", np.dtype(object)).kind != "O":
        return False
    cells = column.values() if isinstance(column, Mapping) else column
    if isinstance(getattr(column, "dtype", np.dtype(object)), np.dtype):
        return is_list(next((c for c in cells if c is not None and not isinstance(c, float)), None))
    return is_list(next(iter(column.dropna()), None))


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


def _check_total(lengths: Array, given: str, sources: Sources, argument: str) -> None:
    if lengths.sum() != len(sources):
        raise ValueError(
            f"The sentences in {given} add up to {lengths.sum():,} tokens, but {argument} has "
            f"{len(sources):,} rows. It needs one row for each token, sentence after sentence."
        )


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
