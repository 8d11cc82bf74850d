"""`Spans`: what sources say sentence by sentence, as spans or as lists of tags."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..._inputs.frames import index_of, to_pandas
from ..._inputs.long import read_lines
from ..._inputs.values import listed
from ..._utils.checks import check_choice
from ..._utils.optional import backend_of, is_frame
from .cells import n_tags
from .text import Text, by_sentence, is_nested


class Spans:
    """Each source's spans in each sentence, to pass to `AMCLTagger` wherever its `L` goes.

    Parameters
    ----------
    spans
        A mapping or a frame from each source's name to a cell for each sentence. A cell is a list
        of spans, which is empty if the source found none, or None if it did not look. A span is
        (start, end, type), where `end` is one past the last; a dict as Label Studio, doccano or a
        Hugging Face pipeline gives it; or a spaCy `Span`. The type "O" says that there is no
        entity. A cell may also be a list of tags.
    texts
        Each sentence's text. With it, `start` and `end` count characters, and otherwise tokens.
    features
        (tokens, features), for all the sentences end to end.

    Examples
    --------
    >>> Spans({"cities": [[(7, 11, "LOC")]], "worker": [None]}, texts=["Fly to Oslo"])
    <Spans: 2 sources>
    """

    def __init__(self, spans: Any, *, texts: Any = None, features: Any = None) -> None:
        table = to_pandas(spans)
        if not (isinstance(table, Mapping) or is_frame(table)) or not len(table.keys()):
            raise ValueError(
                f"Spans got {listed([spans])}, but it takes a mapping or a frame from each "
                "source's name to its spans in each sentence. For a table with a line for each "
                "span, use Spans.from_long."
            )
        self.names, self.columns = map(list, zip(*table.items(), strict=True))
        self.backend, self.index = backend_of(spans), index_of(spans)
        if self.backend:
            self.columns = [column.tolist() for column in self.columns]
        self.texts, self.features = texts, features
        self.unlisted: str | None = None  # What a long table means by not having a line.

    @classmethod
    def from_long(
        cls,
        frame: Any,
        sentence: Hashable = "sentence",
        source: Hashable = "source",
        start: Hashable = "start",
        end: Hashable = "end",
        label: Hashable = "label",
        *,
        unlisted: str,
        texts: Any = None,
        features: Any = None,
    ) -> Spans:
        """Spans from a frame with one line for each. The arguments name its columns.

        A sentence goes by its position, or by its key if the texts or the tokens are a mapping or
        a Series. Where a source has no line for a sentence, `unlisted` is "O" if it looked and
        found nothing, as rules and models do, and "abstain" if it did not look, as workers do. A
        line with no start says that the source looked.
        """
        check_choice("unlisted", unlisted, ("O", "abstain"))
        lines, values = read_lines(frame, sentence, source, [start, end, label])
        names, keys = lines.sources or [], lines.items.tolist()
        columns: list[dict[Any, list[Any]]] = [{} for _ in names]
        table = (
            column.tolist() for column in (lines.rows, lines.columns, values[0].notna(), *values)
        )
        for row, column, found, *span in zip(*table, strict=True):
            if min(row, column) >= 0:
                columns[column].setdefault(keys[row], []).extend([span] * found)
        spans = cls.__new__(cls)
        spans.names, spans.columns = names, columns
        spans.backend, spans.index = backend_of(frame), None
        spans.texts, spans.features, spans.unlisted = texts, features, unlisted
        return spans

    def __repr__(self) -> str:
        return f"<Spans: {len(self.names):,} source{'s' * (len(self.names) != 1)}>"


def one_source(column: Any, name: str) -> Spans:
    """With the index and the library of its column."""
    cells, index = by_sentence(column, name)
    spans = Spans({name: cells})
    spans.index, spans.backend = index, backend_of(column)
    return spans


def text_of_spans(spans: Spans, lengths: Any, tokens: Any, argument: str, suffix: str) -> Text:
    if lengths is None and spans.texts is None and (tokens is None or not is_nested(tokens)):
        # Lists of tags show their own lengths.
        sizes = [[n_tags(cell) for cell in by_sentence(c, argument)[0]] for c in spans.columns]
        if len(set(map(len, sizes))) != 1 or (lengths := np.max(sizes, axis=0)).min(initial=0) < 0:
            raise ValueError(
                f"{argument} does not show how long every sentence is. Pass tokens{suffix}, "
                f"with a list of words for each sentence, or lengths{suffix}."
            )
    text = Text.of(lengths, tokens, spans.texts, spans.index, suffix)
    return replace(text, backend=spans.backend)


def as_spans(L: Any) -> Spans | None:
    """None if `L` has a row for each token."""
    if isinstance(L, Spans):
        return L
    table = to_pandas(L[:1000]) if backend_of(L) and hasattr(L, "shape") else L
    named = isinstance(table, Mapping) or is_frame(table)
    return Spans(L) if named and any(is_nested(column) for _, column in table.items()) else None
