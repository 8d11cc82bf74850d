"""Match a tagger's input, in any of its forms, to a layout, and check it."""

from __future__ import annotations

import copy
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..._data.block import vote_entries
from ..._data.layout import Layout
from ..._data.reader import Reader, new_workers
from ..._inputs.classes import abstains
from ..._inputs.container import Sources, as_sources
from ..._inputs.inference import count_labels, count_words
from ..._inputs.labels import read_labels
from ..._inputs.picked import read_picked
from ..._inputs.sparse import SparseVotes
from ..._inputs.values import listed
from ..._utils.arrays import Array, Matrix
from ..._utils.progress import tick
from ..features.reader import Features
from ..features.weights import stack_features
from .cells import Cells, tagged_runs
from .runs import Runs, spans_of
from .scheme import Scheme
from .sentences import Sentences, block_slices, forms_of
from .spans import Spans, as_spans, text_of_spans
from .text import Span, Text, is_nested, text_of_table


class TagInput:
    """One call's votes, text and gold tags, before the tags are known.

    `names` are what errors call `L` and `Y`, and `fitted` is the layout of a fitted tagger.
    """

    def __init__(
        self,
        L: Any,
        lengths: Any,
        tokens: Any,
        Y: Any,
        names: tuple[str, str] = ("L", "Y"),
        picked: Any = None,
        fitted: Layout | None = None,
    ) -> None:
        self.argument, self.gold_argument = names
        suffix = "_dev" if self.argument == "L_dev" else ""
        spans = as_spans(L)
        self.cells: list[Cells] = []  # By source, unless `L` has a row for each token.
        if spans is None:
            table = _checked(as_sources(L, self.argument), self.argument)
            self.sources, self.text = text_of_table(table, lengths, tokens, self.argument, suffix)
        else:
            self.text = text_of_spans(spans, lengths, tokens, self.argument, suffix)
            self.sources, self.cells = self._of_spans(spans, fitted)
        # Gold tags are on the user's tokens or else on the pieces, as results are.
        self.own_tokens = tokens is not None
        self._pieces = self.text.cut([cells.bounds for cells in self.cells])
        self.tokens = self.text if self.own_tokens else self._pieces
        nested = Y is not None and (is_nested(Y) or _no_tags(Y, len(self.text.lengths)))
        self.gold = Cells.of(Y, self.tokens, self.gold_argument, gold=True) if nested else Y
        self.picked = self._read_picked(picked, Y, nested)

    def _read_picked(self, picked: Any, Y: Any, nested: bool) -> Array:
        """Each sentence's code. Words may also go by token, if the gold tags do."""
        text = self.text
        if nested or np.shape(picked) != (len(self.sources),):
            return read_picked(picked, len(text.lengths), text.index, Y=Y if nested else None)
        codes = read_picked(picked, len(self.sources), self.sources.index, Y=Y)
        return np.append(codes, np.int8(0))[text.edges[:-1]]

    def _of_spans(self, spans: Spans, fitted: Layout | None) -> tuple[Sources, list[Cells]]:
        """The cells, and a long table without votes, by which names and features are matched."""
        import pandas as pd

        names, columns = list(spans.names), list(spans.columns)
        if fitted and spans.unlisted is None:  # In a wide table, another name is a slip.
            fitted.index.match(names, self.argument, "sources")
        elif fitted and spans.unlisted == "O":  # A rule that found nothing has no line.
            present = set(map(fitted.index.find, names))
            names += [name for at, name in enumerate(fitted.names) if at not in present]
            columns += [{}] * (len(names) - len(columns))
        places = (f"The source {listed([name])} in {self.argument}" for name in names)
        pairs = zip(columns, places, strict=True)
        cells = [Cells.of(column, self.text, place, spans.unlisted) for column, place in pairs]
        blank = sp.csr_array((self.text.edges[-1], len(names)), dtype=np.int32)
        index, values = pd.RangeIndex(blank.shape[0]), np.array([np.nan])
        part = SparseVotes(blank, "vote", names, index, repeats="error", cast=values)
        features = None if spans.features is None else Features.of(spans.features)
        return Sources.of_parts([part], features and replace(features, index=None)), cells

    def with_gold(self, spans: list[list[Span] | None], picked: Array) -> TagInput:
        """The same votes and text, with other gold spans and codes for each sentence."""
        other = copy.copy(self)
        other.gold = Cells.of(spans, self.tokens, self.gold_argument, gold=True)
        other.picked = picked
        return other

    def tag_words(self) -> Iterable[Any]:
        for counts in count_words(self.sources).values():
            yield from counts
        by_sentence = isinstance(self.gold, Cells)
        for cells in [*self.cells, self.gold] if by_sentence else self.cells:
            yield from (tag for tag in cells.tags if isinstance(tag, str | bytes))
        if not by_sentence:
            yield from count_labels(self.gold, self.gold_argument)

    def read(self, layout: Layout) -> Reading:
        scheme = layout.classes
        assert isinstance(scheme, Scheme)
        layout = layout.with_voters(new_workers(self.sources, layout))
        reader = Reader(self.sources, layout, self.argument)
        pieces = self._pieces.cut([self.gold.bounds] if isinstance(self.gold, Cells) else [])
        runs, features = self._read_table(reader, scheme)
        for cells, position in zip(self.cells, reader.positions, strict=False):
            own = cells.runs(scheme, pieces)
            runs.append(own._replace(source=own.source + position))
        if features is not None and pieces is not self.text:
            features = features[self.text.tokens_within(pieces.bounds)[0]]
        sentences = Sentences(
            pieces.lengths,
            layout.n_sources,
            len(scheme.types),
            Runs.stacked(runs),
            self._gold(scheme, reader, pieces),
            self.picked,
            None if pieces.words is None else forms_of(pieces.words, pieces.first),
            features,
        )
        return Reading(self, sentences, scheme, reader, pieces)

    def _read_table(self, reader: Reader, scheme: Scheme) -> tuple[list[Runs], Matrix | None]:
        runs, features = [], []
        size = min(part.block_rows(scheme.count) for part in self.sources.parts)
        for _, rows in block_slices(self.text.lengths, max(size, 1)):
            block = reader.read(rows)
            for codes, starts in block.votes:
                token, column, _ = vote_entries(codes, starts)
                source, position = np.divmod(column.astype(np.int32), np.int32(scheme.count))
                order = np.argsort(source, kind="stable") if sp.issparse(codes) else slice(None)
                token = token[order] + rows.start
                runs.append(scheme.runs(source[order], token, position[order], self.text.first))
            features.append(block.features)
            tick("reading")
        return runs, stack_features(features)

    def _gold(self, scheme: Scheme, reader: Reader, pieces: Text) -> Array:
        """Each piece's gold tag, or -1."""
        if self.gold is None:
            return np.full(len(pieces.first), -1)
        if isinstance(self.gold, Cells):
            runs = self.gold.runs(scheme, pieces)
        else:
            given = read_labels(self.gold, scheme, self.gold_argument, reader)
            runs = tagged_runs(np.arange(len(given)), given, scheme, self.text, pieces)
        gold = runs.path(len(pieces.first), elsewhere=-1)
        for at in np.flatnonzero(~pieces.first & ((gold < 0) != np.roll(gold < 0, 1)))[:1]:
            sentence = int(np.searchsorted(pieces.edges, at, "right")) - 1
            raise ValueError(
                f"{self.gold_argument} has tags for only some tokens of {pieces.name(sentence)}, "
                "but gold tags come as whole sentences. Write O outside the entities, or leave the "
                "whole sentence empty (-1)."
            )
        return gold


@dataclass(frozen=True, eq=False)
class Reading:
    """Checked sentences, and all that it takes to give results in the form that they came in."""

    given: TagInput
    sentences: Sentences
    scheme: Scheme
    reader: Reader  # Its layout has any new workers.
    text: Text  # With the tokens cut into pieces wherever a span starts or ends inside one.

    @property
    def reported(self) -> Text:
        """Results by token are on the user's own tokens, if any, even where spans have cut them."""
        return self.given.text if self.given.own_tokens else self.text

    def spans(self, path: Array) -> list[list[Span]]:
        """Each sentence's spans, in the user's units."""
        return self.text.spans(spans_of(path), self.scheme.types)


def layout_of(inputs: Sequence[TagInput], tags: Sequence[Hashable] | None) -> Layout:
    """The first input's sources, with the tags as given or as all the inputs spell them."""
    words = (word for given in inputs for word in given.tag_words())
    return Layout.of(inputs[0].sources, Scheme.of_words(words) if tags is None else Scheme.of(tags))


def read_all(inputs: Sequence[TagInput], layout: Layout) -> list[Reading]:
    """Each reading's layout has the new workers of those before it."""
    readings = []
    for given in inputs:
        readings.append(given.read(layout))
        layout = readings[-1].reader.layout
    return readings


def _no_tags(Y: Any, n_sentences: int) -> bool:
    """Whether `Y` is an empty cell for each sentence, as before any has been tagged."""
    column = isinstance(Y, list | tuple) or getattr(Y, "ndim", 0) == 1
    return column and len(Y) == n_sentences and all(map(abstains, Y))


def _checked(sources: Sources, argument: str) -> Sources:
    others = [part.kind for part in sources.parts if part.kind != "vote"]
    if others or not sources.parts:
        raise ValueError(
            f"{argument} holds {f'{others[0]} sources' if others else 'only features'}, but a "
            "tagger takes one tag from each source for each token, as a table of (tokens, "
            "sources). Give a model's most probable tags, and -1 where a source has none."
        )
    return sources
