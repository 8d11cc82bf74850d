"""Match a tagger's input, in any of its forms, to a layout, and check it."""

from __future__ import annotations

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
from ..._inputs.sparse import SparseVotes
from ..._inputs.values import listed
from ..._utils.arrays import Array
from ..._utils.progress import tick
from ..features.reader import Features
from ..features.weights import stack_features
from .cells import Tagged
from .scheme import Runs, Scheme
from .sentences import Sentences, block_slices, first_tokens, forms_of
from .spans import Spans, as_spans
from .text import Text, is_nested, text_of_table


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
        fitted: Layout | None = None,
    ) -> None:
        self.argument, self.gold_argument = names
        suffix = "_dev" if self.argument == "L_dev" else ""
        self.spans = as_spans(L)
        self.columns: dict[str, Tagged] = {}  # By the words that locate each.
        if self.spans is None:
            table = _checked(as_sources(L, self.argument), self.argument)
            self.sources, self.text = text_of_table(table, lengths, tokens, self.argument, suffix)
        else:
            self.text = self.spans.text(lengths, tokens, self.argument, suffix)
            self.sources = self._flattened(self.spans, fitted)
        nested = Y is not None and (is_nested(Y) or _no_tags(Y, len(self.text.lengths)))
        self.gold = Tagged.of(Y, self.text, self.gold_argument) if nested else Y

    def _flattened(self, spans: Spans, fitted: Layout | None) -> Sources:
        """The same as a long table with an item for each token."""
        import pandas as pd

        names, columns = list(spans.names), list(spans.columns)
        if fitted and spans.unlisted is None:  # In a wide table, another name is a slip.
            fitted.index.match(names, self.argument, "sources")
        elif fitted and spans.unlisted == "O":  # A rule that found nothing has no line.
            present = set(map(fitted.index.find, names))
            names += [name for at, name in enumerate(fitted.names) if at not in present]
            columns += [{}] * (len(names) - len(columns))
        cast: dict[Any, int] = {None: 0}
        ids, tokens = [np.zeros(0, np.int32)], [np.zeros(0, np.int32)]
        for name, column in zip(names, columns, strict=True):
            place = f"The source {listed([name])} in {self.argument}"
            tagged = self.columns[place] = Tagged.of(column, self.text, place, spans.unlisted)
            numbers = [cast.setdefault(value, len(cast)) for value in tagged.values]
            ids.append(np.array(numbers, np.int32)[tagged.ids])
            tokens.append(tagged.token.astype(np.int32))
        entries = np.concatenate(ids), np.concatenate(tokens), np.cumsum(list(map(len, ids)))
        table = sp.csc_array(entries, shape=(self.text.edges[-1], len(names))).tocsr()
        values = [np.nan, *list(cast)[1:]]
        numeric = all(isinstance(value, int | float) for value in values)
        told: dict[str, Any] = {"cast": np.array(values, float if numeric else object)}
        index = pd.RangeIndex(table.shape[0])
        part = SparseVotes(table, "vote", names, index, repeats="error", **told)
        features = None if spans.features is None else Features.of(spans.features)
        return Sources.of_parts([part], features and replace(features, index=None))

    def tag_words(self) -> Iterable[Any]:
        for counts in count_words(self.sources).values():
            yield from counts
        nested = isinstance(self.gold, Tagged)
        yield from self.gold.values if nested else count_labels(self.gold, self.gold_argument)

    def read(self, layout: Layout) -> Reading:
        scheme, text = layout.classes, self.text
        assert isinstance(scheme, Scheme)
        for place, tagged in self.columns.items():
            self._positions(tagged, scheme, place)
        layout = layout.with_voters(new_workers(self.sources, layout))
        reader, first = Reader(self.sources, layout, self.argument), first_tokens(text.lengths)
        runs, features = [], []
        per_token = min(part.block_rows(scheme.count) for part in self.sources.parts)
        for _, rows in block_slices(text.lengths, max(2 * per_token, 1)):
            block = reader.read(rows)
            for codes, starts in block.votes:
                token, column, _ = vote_entries(codes, starts)
                source, position = np.divmod(column.astype(np.int32), np.int32(scheme.count))
                order = np.argsort(source, kind="stable") if sp.issparse(codes) else slice(None)
                runs.append(
                    scheme.runs(source[order], token[order] + rows.start, position[order], first)
                )
            features.append(block.features)
            tick("reading")
        sentences = Sentences(
            text.lengths,
            layout.n_sources,
            len(scheme.types),
            Runs.stacked(runs),
            self._gold(scheme, reader, first),
            None if text.words is None else forms_of(text.words, first),
            stack_features(features),
        )
        return Reading(sentences, scheme, layout, reader, text, self.spans is not None)

    def _positions(self, tagged: Tagged, scheme: Scheme, place: str) -> Array:
        """Each of its tokens' position among the tags, or -1."""
        found = [scheme.position(value) for value in tagged.values]
        if None in found:
            token = tagged.token[np.argmax(tagged.ids == found.index(None))]
            sentence = int(np.searchsorted(self.text.edges, token, "right")) - 1
            value = tagged.values[found.index(None)]
            raise scheme.refusal(value, f"{place}, at {self.text.name(sentence)},")
        return np.array(found, np.int16)[tagged.ids]

    def _gold(self, scheme: Scheme, reader: Reader, first: Array) -> Array:
        argument, given = self.gold_argument, np.full(len(first), -1)
        if isinstance(self.gold, Tagged):
            given[self.gold.token] = self._positions(self.gold, scheme, argument)
        elif self.gold is not None:
            given = read_labels(self.gold, scheme, argument, reader)
        known = given >= 0
        for token in np.flatnonzero(~first & (known != np.roll(known, 1)))[:1]:
            sentence = int(np.searchsorted(self.text.edges, token, "right")) - 1
            raise ValueError(
                f"{argument} has tags for only some tokens of {self.text.name(sentence)}, but gold "
                "tags come as whole sentences. Write O outside the entities, or leave the whole "
                "sentence empty (-1)."
            )
        token = np.flatnonzero(known)
        given[token] = scheme.runs(0 * token, token, given[token], first).tags()[2]
        return given


@dataclass(frozen=True, eq=False)
class Reading:
    """Checked sentences, and all that it takes to give results in the form that they came in."""

    sentences: Sentences
    scheme: Scheme
    layout: Layout  # With any new workers.
    reader: Reader
    text: Text
    by_sentence: bool  # Whether they came sentence by sentence, and not as a row for each token.


def layout_of(inputs: Sequence[TagInput], tags: Sequence[Hashable] | None) -> Layout:
    """The first input's sources, with the tags as given or as all the inputs spell them."""
    words = (word for given in inputs for word in given.tag_words())
    return Layout.of(inputs[0].sources, Scheme.of_words(words) if tags is None else Scheme.of(tags))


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
