"""`AMCLTagger`, for entity tags on the tokens of sentences."""

from __future__ import annotations

import copy
import os
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from ._data.layout import Layout
from ._model.sklearn import Estimator
from ._tasks.tags import results as results
from ._tasks.tags.model import SequenceEstimate
from ._tasks.tags.reader import Reading, TagInput, layout_of
from ._tasks.tags.scheme import Scheme
from ._tasks.tags.sentences import Sentences
from ._utils.arrays import Array
from ._utils.progress import showing_progress

if TYPE_CHECKING:
    from ._guarantees.losses import LossCertificate

_TELLING_SPANS = 20  # Gold that matches fewer than one span in this many is of other tokens.
_FEW_SPANS = 5  # Fewer show nothing.
_REACH = 3  # In tokens.


class _Fit(NamedTuple):
    layout: Layout
    estimate: SequenceEstimate


class AMCLTagger(Estimator[_Fit]):
    """Turns the entity tags or spans of gazetteers, models and workers into one set of tags.

    Every method takes the same description of the sentences:

    L
        A (tokens, sources) table of tags or of their positions in `tags`, where -1 or an empty
        cell abstains. Or `Sources`, or `Spans`, or a mapping from each source to a list of tags
        or of spans for each sentence.
    lengths
        Each sentence's number of tokens. It may be left out if `L` or `tokens` shows it.
    tokens
        The words: one for each token, or a list for each sentence. They are optional, and help.
    Y
        Gold tags, on whole sentences: one for each token with -1 elsewhere, or a list of tags or
        of spans for each sentence with None elsewhere. A prediction keeps them as they are.

    Parameters
    ----------
    tags
        The BIO tags, in any order. By default they are those that the data name.
    verbose
        False hides the progress bar of long fits.

    Examples
    --------
    >>> tokens = [["Ada", "Lovelace", "left", "London"]]
    >>> L = {"names": [[(0, 2, "PER")]], "places": [[(3, 4, "LOC")]]}
    >>> AMCLTagger().fit(L, tokens=tokens).predict(L, tokens=tokens)
    [['B-PER', 'I-PER', 'O', 'B-LOC']]
    """

    def __init__(self, tags: Sequence[str] | None = None, *, verbose: bool = True) -> None:
        self.tags, self.verbose = tags, verbose
        if tags is not None:
            Scheme.of(tags)

    def fit(
        self,
        L_train: Any,
        Y_train: Any = None,
        *,
        lengths: Any = None,
        tokens: Any = None,
        L_dev: Any = None,
        Y_dev: Any = None,
        lengths_dev: Any = None,
        tokens_dev: Any = None,
    ) -> Self:
        """Fit afresh. Gold tags are optional: `Y_train` on `L_train`, or `Y_dev` on `L_dev`."""
        inputs = [TagInput(L_train, lengths, tokens, Y_train, ("L_train", "Y_train"))]
        if not len(inputs[0].sources):
            raise ValueError("L_train is empty: it needs at least one token.")
        if _both(L_dev, Y_dev, "Y_train"):
            inputs.append(TagInput(L_dev, lengths_dev, tokens_dev, Y_dev, ("L_dev", "Y_dev")))
            if len({given.text.words is None for given in inputs}) > 1:
                raise ValueError("Pass both tokens and tokens_dev, or neither.")
        with showing_progress(self.verbose):
            reading = inputs[0].read(layout_of(inputs, self.tags))
            sentences = reading.sentences
            for dev in inputs[1:]:
                reading = dev.read(reading.reader.layout)
                sentences = sentences.followed_by(reading.sentences)
            estimate = _if_aligned(SequenceEstimate.fit(sentences), sentences)
            self._state = _Fit(reading.reader.layout, estimate)
        return self

    @property
    def tags_(self) -> list[Hashable]:
        """The tags, in the order of their positions and of the probabilities' columns."""
        return self._fitted.layout.classes.labels

    @property
    def source_names_(self) -> list[Hashable]:
        """The sources. One that has no name goes by its position."""
        return list(self._fitted.layout.names)

    def _read(
        self, L: Any, lengths: Any, tokens: Any, Y: Any, end: str = "", layout: Layout | None = None
    ) -> Reading:
        layout = layout or self._fitted.layout
        given = TagInput(L, lengths, tokens, Y, (f"L{end}", f"Y{end}"), layout)
        if given.text.words is None and self._fitted.estimate.uses_words:
            raise ValueError(f"This tagger was fitted with the words, so pass tokens{end}=... too.")
        return given.read(layout)

    def _path(self, *data: Any) -> tuple[Array, Reading]:
        reading = self._read(*data)
        path = self._fitted.estimate.path(reading.sentences)
        return results.path_with_gold(path, reading.sentences), reading

    def predict(self, L: Any, *, lengths: Any = None, tokens: Any = None, Y: Any = None) -> Any:
        """The best legal BIO tags, in the form of `L`: by token, or as a list for each sentence."""
        return results.tags_like(*self._path(L, lengths, tokens, Y))

    def predict_proba(
        self, L: Any, *, lengths: Any = None, tokens: Any = None, Y: Any = None
    ) -> Any:
        """(tokens, tags): each token's probabilities. A list of such tables if `L` is lists."""
        reading = self._read(L, lengths, tokens, Y)
        return results.tag_probs_like(self._fitted.estimate.probs(reading.sentences), reading)

    def predict_spans(
        self, L: Any, *, lengths: Any = None, tokens: Any = None, Y: Any = None
    ) -> Any:
        """Each sentence's list of (start, end, type). They count characters if `L` has texts."""
        return results.spans_like(*self._path(L, lengths, tokens, Y))

    def to_spacy(
        self, L: Any, *, lengths: Any = None, tokens: Any = None, Y: Any = None
    ) -> list[tuple[str, dict[str, Any]]]:
        """Each sentence as (text, {"entities": [(start, end, type), ...]}), in characters."""
        return results.to_spacy(*self._path(L, lengths, tokens, Y))

    def to_huggingface(
        self, L: Any, *, lengths: Any = None, tokens: Any = None, Y: Any = None
    ) -> list[dict[str, Any]]:
        """Each sentence as {"tokens": its words, "ner_tags": their positions in `tags_`}."""
        return results.to_huggingface(*self._path(L, lengths, tokens, Y))

    def score(self, L: Any, Y: Any, *, lengths: Any = None, tokens: Any = None) -> dict[str, float]:
        """Precision, recall and F1 of exact spans on the sentences that have gold tags."""
        sentences = self._read(L, lengths, tokens, Y).sentences
        if not sentences.labeled.any():
            raise ValueError(
                "Y has no gold tags, so there is nothing to score. Tag some sentences."
            )
        sentences = sentences.take(sentences.labeled)
        counts = results.span_counts(self._fitted.estimate.path(sentences), sentences)
        right, found, gold = counts.sum(axis=1).tolist()
        return {
            "precision": right / max(found, 1),
            "recall": right / max(gold, 1),
            "f1": 2 * right / max(found + gold, 1),
        }

    def summary(self, L: Any, Y: Any = None, *, lengths: Any = None, tokens: Any = None) -> Any:
        """A frame with a row for each source: its spans' precision and recall, and its weights."""
        from ._tasks.tags.summary import summary

        return summary(self._fitted.estimate, self._read(L, lengths, tokens, Y))

    def certify(
        self,
        L: Any,
        L_dev: Any = None,
        Y_dev: Any = None,
        delta: float = 0.1,
        *,
        Y: Any = None,
        lengths: Any = None,
        tokens: Any = None,
        lengths_dev: Any = None,
        tokens_dev: Any = None,
        held_out: bool = False,
        loss: str = "f1",
    ) -> LossCertificate:
        """Bound the error on the unlabeled sentences of `L`, with probability 1 - `delta`.

        The labeled sentences come as `L_dev` with `Y_dev`, or as `Y` on some sentences of `L`, and
        must be a random sample. The `loss` is "f1" (one minus a sentence's span F1), "tags" (the
        share of wrong tags) or "sentences" (1 if any tag is wrong). The bound is about the result's
        `model` and `labels`. That is this tagger only with `held_out=True`, which states that no
        fit has seen these labels.
        """
        from ._tasks.tags.losses import certify

        reading, dev = self._read(L, lengths, tokens, Y), None
        if _both(L_dev, Y_dev, "Y"):
            dev = self._read(L_dev, lengths_dev, tokens_dev, Y_dev, "_dev", reading.reader.layout)

        def as_model(estimate: SequenceEstimate) -> AMCLTagger:
            model = copy.copy(self)
            if not held_out:  # A fit of its own also knows any new workers.
                model._state = _Fit((dev or reading).reader.layout, estimate)
            return model

        return certify(self._fitted.estimate, reading, dev, as_model, delta, held_out, loss)

    def save(self, destination: str | os.PathLike[str]) -> None:
        """Write the tagger, atomically. The file is not a pickle. It holds hashes of the words."""
        from ._tasks.tags.storage import save_tagger

        save_tagger(destination, *self._fitted, None if self.tags is None else list(self.tags))

    def load(self, source: str | os.PathLike[str]) -> Self:
        """Become the saved tagger. A bad file changes nothing."""
        from ._tasks.tags.storage import load_tagger

        layout, estimate, self.tags = load_tagger(source)
        self._state = _Fit(layout, estimate)
        return self

    def __repr__(self) -> str:
        from ._reports.wording import counted

        if self._state is None:
            return "<AMCLTagger: not fitted>"
        layout, estimate = self._state
        types = counted(len(estimate.votes.lexicon.prior) - 1, "entity type")
        sources = counted(layout.n_sources, "source")
        gold = "with" if estimate.correction else "without"
        return f"<AMCLTagger: {types} from {sources}, fitted {gold} gold tags>"


def _if_aligned(estimate: SequenceEstimate, sentences: Sentences) -> SequenceEstimate:
    """Refuse gold that fits the sources no better than it would a few tokens away.

    Too little to refuse is left out of the estimate.
    """
    if estimate.correction is None:
        return estimate
    labeled, label_free = sentences.take(sentences.labeled), SequenceEstimate(estimate.votes)
    path = label_free.path(labeled)
    right, found, gold = results.span_counts(path, labeled).sum(axis=1)
    moved = results.moved_matches(path, labeled, _REACH)
    spans = min(found, gold)
    unrelated = right <= max(2 * np.mean(moved), spans / _TELLING_SPANS, 1)
    if (unrelated and spans >= _TELLING_SPANS) or max(moved) >= 2 * right + _FEW_SPANS:
        raise ValueError(
            f"The sources find {found} spans in the labeled sentences, and only {right} of those "
            f"are among the {gold} gold spans. The gold tags are probably misaligned: check that "
            "each is on its own token and sentence, or fit without them."
        )
    return label_free if unrelated and spans >= _FEW_SPANS else estimate


def _both(L_dev: Any, Y_dev: Any, other: str) -> bool:
    if (L_dev is None) != (Y_dev is None):
        raise ValueError(f"Pass L_dev and Y_dev together, or the gold tags as {other}.")
    return L_dev is not None
