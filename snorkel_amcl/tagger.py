"""`AMCLTagger`, for entity tags on the tokens of sentences."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import reduce
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from ._data.layout import Layout
from ._inputs.picked import split_picked
from ._model.estimator import SavedEstimator
from ._storage.files import Arrays, Header
from ._tasks.tags import results
from ._tasks.tags.model import SequenceEstimate
from ._tasks.tags.reader import Reading, TagInput, layout_of, read_all
from ._tasks.tags.scheme import Scheme
from ._tasks.tags.sentences import Sentences
from ._tasks.tags.storage import pack_tagger, unpack_tagger
from ._utils.arrays import Array
from ._utils.progress import showing_progress

if TYPE_CHECKING:
    from ._guarantees.assumptions import FittedLabels
    from ._guarantees.certificate import Certificate
    from .audit import Audit


class _Fit(NamedTuple):
    layout: Layout
    estimate: SequenceEstimate
    labels: FittedLabels | None = None  # They are not saved.


class AMCLTagger(SavedEstimator[_Fit]):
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

    _saved_as = "AMCLTagger"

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
        picked: Any = None,
    ) -> Self:
        """Fit afresh. Gold tags are optional: `Y_train` on `L_train`, or `Y_dev` on `L_dev`.

        `picked` says how their sentences were chosen: "random", "votes", "class" or "mistakes". It
        is one word, or one for each sentence.
        """
        for_train, for_dev = split_picked(picked, Y_train, Y_dev)
        inputs = [TagInput(L_train, lengths, tokens, Y_train, ("L_train", "Y_train"), for_train)]
        if not len(inputs[0].sources):
            raise ValueError("L_train is empty: it needs at least one token.")
        if (L_dev is None) != (Y_dev is None):
            raise ValueError("Pass L_dev and Y_dev together, or the gold tags as Y_train.")
        if L_dev is not None:
            dev = TagInput(L_dev, lengths_dev, tokens_dev, Y_dev, ("L_dev", "Y_dev"), for_dev)
            inputs.append(dev)
            if (dev.text.words is None) != (inputs[0].text.words is None):
                raise ValueError("Pass both tokens and tokens_dev, or neither.")
        self._learn(inputs, self.tags, check=True)
        return self

    def _learn(
        self, inputs: Sequence[TagInput], tags: Sequence[Any] | None, *, check: bool
    ) -> None:
        with showing_progress(self.verbose):
            readings = read_all(inputs, layout_of(inputs, tags))
            sentences = reduce(Sentences.followed_by, (each.sentences for each in readings))
            estimate, labels = SequenceEstimate.fit(sentences, check=check), None
        if estimate.correction:
            from ._tasks.tags.units import fitted_labels

            labels = fitted_labels(readings)
        self._state = _Fit(readings[-1].reader.layout, estimate, labels)

    @property
    def tags_(self) -> list[Hashable]:
        """The tags, in the order of their positions and of the probabilities' columns."""
        return self._fitted.layout.classes.labels

    @property
    def source_names_(self) -> list[Hashable]:
        """The sources. One that has no name goes by its position."""
        return list(self._fitted.layout.names)

    def _input(
        self, L: Any, lengths: Any, tokens: Any, Y: Any, end: str = "", picked: Any = None
    ) -> TagInput:
        given = TagInput(L, lengths, tokens, Y, (f"L{end}", f"Y{end}"), picked, self._fitted.layout)
        if given.text.words is None and self._fitted.estimate.uses_words:
            raise ValueError(f"This tagger was fitted with the words, so pass tokens{end}=... too.")
        return given

    def _read(self, *data: Any) -> Reading:
        return self._input(*data).read(self._fitted.layout)

    def _path(self, *data: Any) -> tuple[Array, Reading]:
        reading = self._read(*data)
        path, gold = self._fitted.estimate.path(reading.sentences), reading.sentences.gold
        path[gold >= 0] = gold[gold >= 0]
        return path, reading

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
        from ._tasks.tags.summary import span_scores

        return span_scores(self._fitted.estimate, self._read(L, lengths, tokens, Y).sentences)

    def summary(self, L: Any, Y: Any = None, *, lengths: Any = None, tokens: Any = None) -> Any:
        """A frame with a row for each source: its spans' precision and recall, and its weights."""
        from ._tasks.tags.summary import summary

        return summary(self._fitted.estimate, self._read(L, lengths, tokens, Y))

    def audit(
        self,
        L: Any,
        n: int = 200,
        *,
        Y: Any = None,
        lengths: Any = None,
        tokens: Any = None,
        by: Any = None,
        focus: str = "error",
        seed: int = 0,
    ) -> Audit:
        """An `Audit` of `predict(L, Y=Y)`, which draws `n` sentences for people to tag.

        Sentences with gold tags in `Y` count as right, and are not drawn. The audit's classes are
        the entity types, and its losses are those of `certify`.
        """
        from ._tasks.tags.units import TagUnits
        from .audit import Audit

        path, reading = self._path(L, lengths, tokens, Y)
        doubt = self._fitted.estimate.expected_mistakes(reading.sentences, path)
        return Audit._of(TagUnits.of(path, reading, doubt), n, by, focus, seed, self._fitted.labels)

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
        picked: Any = None,
        held_out: bool = False,
        loss: str = "f1",
    ) -> Certificate:
        """Bound the error on the unlabeled sentences of `L`, with probability 1 - `delta`.

        The labeled sentences come as `L_dev` with `Y_dev`, or as `Y` on some sentences of `L`.
        Those that `picked` does not rule out must be a random sample. The `loss` is "f1" (one minus
        a sentence's span F1), "tags" (the share of wrong tags) or "sentences" (1 if any tag is
        wrong). The bound is about the result's `model` and `labels`. That is this tagger only with
        `held_out=True`, which states that no fit has seen these labels.
        """
        from ._guarantees.split import check_form
        from ._tasks.tags.units import certify

        check_form(L_dev, Y_dev, Y)
        inputs = [self._input(L, lengths, tokens, Y, "", None if Y is None else picked)]
        if L_dev is not None:
            inputs.append(self._input(L_dev, lengths_dev, tokens_dev, Y_dev, "_dev", picked))
        return certify(self, inputs, delta, held_out, loss)

    def _pack(self) -> tuple[Header, Arrays]:
        header, arrays = pack_tagger(*self._fitted[:2])
        return header | {"tags": None if self.tags is None else list(self.tags)}, arrays

    @staticmethod
    def _unpack(header: Header, arrays: Arrays) -> tuple[_Fit, dict[str, Any]]:
        if header["tags"] is not None:
            Scheme.of(header["tags"])
        return _Fit(*unpack_tagger(header, arrays)), {"tags": header["tags"]}

    def __repr__(self) -> str:
        from ._reports.wording import counted

        if self._state is None:
            return "<AMCLTagger: not fitted>"
        layout, estimate, _ = self._state
        types = counted(len(estimate.votes.lexicon.prior) - 1, "entity type")
        sources = counted(layout.n_sources, "source")
        gold = "with" if estimate.correction else "without"
        return f"<AMCLTagger: {types} from {sources}, fitted {gold} gold tags>"
