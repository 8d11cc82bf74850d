"""Fit the model again on some of its sources, and compare the labels with those from all."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._data.evidence import gather_evidence
from .._data.reader import Reader
from .._game.intervals.statistics import has_meaning
from .._game.options import Options
from .._inputs.container import Sources
from .._inputs.labels import labels_of
from .._model.fitting import Fit, fit_game
from .._predict.decisions import best_classes, probabilities
from .._predict.predictor import Predictor
from .._utils.arrays import Array, by_column

# The model's opinion of the rows whose label changes is worth this many labels on those rows. The
# estimate's own error is flat from 10 to 50.
_GUESS_ROWS = 20.0


class Change(NamedTuple):
    """How much the error on the rows of `L` rises. For ratings, it is the mean distance."""

    estimate: float
    lower: float  # These two hold whatever the unlabeled rows' classes are.
    upper: float
    shift: float  # The mean squared distance that the probabilities move.


@dataclass(frozen=True, eq=False)
class Refits:
    """A fitted model, with the rows and the labels to fit it on again."""

    fit: Fit
    options: Options
    reader: Reader
    Y: Any
    picked: Any
    telling: bool  # Whether the labels tell of the other rows.
    dev: Reader | None = None
    Y_dev: Any = None

    def refit(self, kept: Array, with_labels: bool | None = None) -> Predictor | None:
        """The model of these sources, a mask. It takes the labels if the model's own fit did.

        None if they can tell nothing.
        """
        layout, balance, kept = self.reader.layout, self.fit.balance, kept | ~self.present
        with_labels = self.fit.n_labels > 0 if with_labels is None else with_labels
        sources, *dev = (only(reader, kept) for reader in self._readers)
        learns = with_labels and self.options.predictor != "convex"
        if sources is None or not (learns or has_meaning(layout)[kept].any()):
            return None
        given = {"Y_train": self.Y} if with_labels else {}
        if with_labels and dev and dev[0] is not None:
            given |= {"L_dev": dev[0], "Y_dev": self.Y_dev}
        if any(given.get(name) is not None for name in ("Y_train", "Y_dev")):
            given["picked"] = self.picked
        if balance is not None:
            given["class_balance"] = dict(zip(layout.classes.labels, balance, strict=True))
        options, ordinal = self._options(kept), layout.classes.ordinal
        evidence = gather_evidence(
            layout.classes, sources, scale=options.scale, ordinal=ordinal, **given
        )
        # Without the good sources the labels may well agree with none, and are still aligned.
        return fit_game(evidence, options, check_alignment=False).predictor

    def change(self, kept: Array, predictor: Predictor | None = None, say: float = 0.0) -> Change:
        """What it does to keep only these sources. `predictor` is their refit, if at hand.

        The model of all the sources judges the labels that change, but for the refit's `say`.
        """
        probs = self._probabilities(kept, predictor or self.refit(kept))
        n_rows, ordinal = self.reader.n_rows, self.reader.layout.classes.ordinal
        base, before = self._with_all
        rows, rise = rise_in_loss(before, best_classes(probs, ordinal), ordinal)
        labels, low, high = self._labels[rows], rise.min(axis=1), rise.max(axis=1)
        known, size = labels >= 0, (high - low) / 2
        guess = np.einsum("rc,rc->r", rise, (1 - say) * self._best_guess[rows] + say * probs[rows])
        seen = rise[np.arange(len(rows)), labels]
        surplus = self.telling * (seen - guess)[known].sum() / (_GUESS_ROWS + size[known].sum())
        figures = np.clip(guess + surplus * size, low, high), low, high
        sums = [np.where(known, seen, each)[rows < n_rows].sum() for each in figures]
        moved = (probs - base)[:n_rows]
        return Change(*(total / n_rows for total in (*sums, np.einsum("rc,rc->", moved, moved))))

    def _probabilities(self, kept: Array, predictor: Predictor | None) -> Array:
        """On the rows of `L`, and then of `L_dev`. Without sources, a row gets the prior."""
        tables = []
        for reader in self._readers:
            if predictor and (sources := only(reader, kept | ~self.present)) is not None:
                tables.append(probabilities(predictor, Reader(sources, predictor.layout)))
            else:
                tables.append(np.tile(self.fit.prior, (reader.n_rows, 1)))
        return np.concatenate(tables)

    @cached_property
    def present(self) -> Array:
        """A mask of the model's sources that `L` has. Workers of `L_dev` alone always stay."""
        return np.isin(np.arange(self.reader.layout.n_sources), self.reader.positions)

    @property
    def _readers(self) -> list[Reader]:
        return [self.reader] if self.dev is None else [self.reader, self.dev]

    @cached_property
    def _labels(self) -> Array:
        dev = [] if self.dev is None else [labels_of(self.dev, self.Y_dev, "Y_dev")]
        return np.concatenate([labels_of(self.reader, self.Y), *dev])

    @cached_property
    def _with_all(self) -> tuple[Array, Array]:
        probs = self._probabilities(self.present, self.refit(self.present))
        return probs, best_classes(probs, self.reader.layout.classes.ordinal)

    @cached_property
    def _best_guess(self) -> Array:
        """The probabilities from all the sources and all the labels."""
        if self.fit.n_labels or (self._labels < 0).all():
            return self._with_all[0]
        return self._probabilities(self.present, self.refit(self.present, with_labels=True))

    def _options(self, kept: Array) -> Options:
        """The model's, less any stated intervals on what is gone."""
        if not self.options.stated or kept.all():
            return self.options
        stated, index = self.options.intervals, self.reader.layout.index

        def stays(name: Any) -> bool:
            return name == "(all rows)" if (at := index.find(name)) is None else bool(kept[at])

        if isinstance(stated, Mapping):
            stated = {name: known for name, known in stated.items() if stays(name)}
        else:
            column = [str(name).strip().lower() for name in stated.columns].index("source")
            stated = stated[[stays(name) for name in stated.iloc[:, column]]]
        return replace(self.options, intervals=stated if len(stated) else "auto")


def only(reader: Reader, kept: Array) -> Sources | None:
    """The kept sources under the model's names for them, with any features. None if none is."""
    parts, positions, names = [], reader.positions, reader.layout.names
    for part in reader.sources.parts:
        own, positions = positions[: part.n_sources], positions[part.n_sources :]
        part = replace(part, names=[names[at] for at in own])
        if kept[own].any():
            parts.append(part if kept[own].all() else part.only(np.flatnonzero(kept[own]).tolist()))
    return Sources.of_parts(parts, reader.sources.features) if parts else None


def rise_in_loss(before: Array, after: Array, ordinal: bool) -> tuple[Array, Array]:
    """The rows whose best classes differ, and the rise in their loss were each class the truth.

    A tie between classes counts as a uniform guess.
    """
    rows, steps = np.flatnonzero(by_column(before != after).any(axis=1)), np.arange(after.shape[1])
    old, new = (best[rows] / best[rows].sum(axis=1, keepdims=True) for best in (before, after))
    return rows, (new - old) @ np.abs(steps[:, None] - steps) if ordinal else old - new
