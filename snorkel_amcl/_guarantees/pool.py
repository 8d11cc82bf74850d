"""The labeled and the unlabeled rows of a call to the label model, and the refit that they test."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._data.columns import OWN
from .._data.distinct import Rows, distinct_rows, group, label_keys, read_matrix, row_keys
from .._data.evidence import Evidence, picked_on
from .._data.layout import Layout
from .._data.reader import Reader, new_workers
from .._data.sampling import sample_rows, sample_together
from .._game.options import Options
from .._inputs.container import as_sources
from .._inputs.labels import read_labels, read_weights
from .._model.fitting import Fit, fit_game
from .._model.state import State
from .._predict.decisions import probabilities
from .._predict.predictor import Predictor
from .._predict.results import labels_like
from .._tasks.classes.units import ClassUnits
from .._utils.arrays import Array, dense
from .._utils.checks import MAX_LABELED, check_size
from .assumptions import FittedLabels, Traits, units_to_compare
from .sample import Sample
from .split import Labeled, Split, check_form
from .units import Checked

_MOST_ROWS = 10**11  # Past this, rounding would spoil the hypergeometric probabilities.
_MOST_TRAITS = 60  # Of each kind: the commonest classes, sources and outputs.


@dataclass(frozen=True, eq=False)
class Tables:
    """The rows of `L`, and then the labeled ones, which may be rows of `L` too."""

    reader: Reader  # Of `L`.
    counts: Array  # How many unlabeled rows each row of `L` stands for.
    labeled_reader: Reader  # Of `L_dev`, or `reader` itself.
    places: Array  # The labeled rows' positions there. A row that stands for several is repeated.

    def on(self, layout: Layout) -> Tables:
        readers = dict.fromkeys((self.reader, self.labeled_reader))
        again = [Reader(reader.sources, layout, reader.argument) for reader in readers]
        return replace(self, reader=again[0], labeled_reader=again[-1])

    def probabilities(self, predictor: Predictor) -> Array:
        probs = labeled = probabilities(predictor, self.reader)
        if self.labeled_reader is not self.reader:
            labeled = probabilities(predictor, self.labeled_reader)
        return np.vstack([probs, labeled[self.places]])

    def voted(self) -> Array:
        return np.append(self.reader.voted(), self.labeled_reader.voted()[self.places])

    def rows(self) -> Rows:
        """All the rows as a fit sees them. This depends on their content, not on their labels."""
        labeled = np.bincount(self.places, minlength=self.labeled_reader.n_rows)
        if self.labeled_reader is self.reader:
            return sample_rows(self.reader, self.counts + labeled)
        counts = None if (self.counts == 1).all() else self.counts
        return sample_together([(self.reader, counts), (self.labeled_reader, None)])

    def evidence(self, rows: Rows, gold: Array, picked: Array) -> Evidence:
        """Unlabeled `rows`, with the labeled ones whose `gold` is not -1."""
        at, layout = np.flatnonzero(gold >= 0), self.reader.layout
        labeled = Rows.none(layout.n_columns)
        if len(at):
            labeled = distinct_rows(
                self.labeled_reader, self.places[at], labels=gold[at], picked=picked[at]
            )
        return Evidence.of(layout, rows, labeled, self.counts.sum() + len(gold) - len(at))

    def traits(self, at: Array) -> Traits:
        """What the votes show of the labeled rows `at`, and of some unlabeled ones."""
        at, others = units_to_compare(at, self.counts)
        parts = (self.labeled_reader, self.places[at]), (self.reader, others)
        matrix, layout = sp.vstack([read_matrix(*part) for part in parts]), self.reader.layout
        pattern = group(np.concatenate([row_keys(*part) for part in parts]))[1]
        ends = np.arange(layout.n_columns + 1)
        voters = (matrix @ sp.csr_array((np.ones(layout.n_columns), layout.source, ends)))[:, OWN]
        votes, n_votes = dense(matrix @ layout.meaning), (voters > 0).sum(axis=1)
        second, first = np.partition(votes, -2, axis=1)[:, -2:].T
        traits = {
            "the leading class's margin of votes": first - second,
            "the number of votes": n_votes,
            "the number of rows with the same votes": np.bincount(pattern)[pattern],
        }
        for label, column in _commonest(votes / np.maximum(n_votes, 1)[:, None]):
            traits[f"the share of votes for {layout.classes.labels[label]!r}"] = column
        for source, column in _commonest(voters > 0):
            traits[f"the share with a vote from the source {layout.names[source]!r}"] = column
        for place, column in _commonest(matrix[:, OWN]):
            source = layout.source[place]
            output = layout.outputs(source)[place - layout.starts[source]]
            traits[f"the output {output!r} of the source {layout.names[source]!r}"] = column
        table = np.column_stack(list(traits.values()))
        return Traits(table[: len(at)], table[len(at) :], list(traits))


def _commonest(table: Any) -> list[tuple[int, Array]]:
    columns = np.argsort(-table.sum(axis=0), kind="stable")[:_MOST_TRAITS]
    return list(zip(columns.tolist(), dense(table[:, columns]).T, strict=True))


@dataclass(frozen=True, eq=False)
class Trial:
    """A fit, how it does on the pool, and the sample that it has not seen."""

    fit: Fit
    units: ClassUnits
    checked: Checked
    split: Split


@dataclass(frozen=True, eq=False)
class Pool:
    fit: Fit  # The user's.
    predictor: Predictor  # The same, knowing any new workers.
    classes_stated: bool
    tables: Tables
    gold: Array  # For the labeled rows; -1 if the labeler gave none.
    labeled: Labeled

    @classmethod
    def read(
        cls,
        state: State,
        classes_stated: bool,
        L: Any,
        L_dev: Any,
        Y_dev: Any,
        Y: Any,
        picked: Any,
        sample_weight: Any,
        held_out: bool,
    ) -> Pool:
        """Read and check the arguments that all these guarantees take."""
        check_form(L_dev, Y_dev, Y)
        given = {"L": L} if L_dev is None else {"L": L, "L_dev": L_dev}
        given = {name: as_sources(table, name) for name, table in given.items()}
        predictor = state.fit.predictor
        for name, sources in given.items():
            if not sources.parts and not held_out:
                raise ValueError(
                    f"{name} has features but no sources, so no model can be refitted on it. Pass "
                    "the votes too, or call audit."
                )
            if new := new_workers(sources, predictor.layout):
                predictor = predictor.with_voters(new)
        readers = [Reader(sources, predictor.layout, name) for name, sources in given.items()]
        reader, counts = readers[-1], _read_counts(sample_weight, readers[0])
        if Y is None:
            gold = read_labels(Y_dev, reader.classes, "Y_dev", reader)
            places = np.arange(len(gold))
        else:
            gold = read_labels(Y, reader.classes, "Y", reader)
            known = np.flatnonzero(gold >= 0)
            check_size(counts[known].sum(), MAX_LABELED, "labeled rows", "Pass a random part.")
            places, counts = np.repeat(known, counts[known].astype(int)), counts * (gold < 0)
        gold, picked = gold[places], picked_on(reader, picked, Y_dev if Y is None else Y)[places]
        tables, keys = Tables(readers[0], counts, reader, places), row_keys(reader, places)
        checks = gold < 0, tables.traits, counts.sum(), fitted_labels(state), held_out
        labeled = Labeled.of(keys + label_keys(gold), picked, *checks)
        return cls(state.fit, predictor, classes_stated, tables, gold, labeled)

    @property
    def n_unlabeled(self) -> int:
        return int(self.tables.counts.sum())

    def own_units(self) -> ClassUnits:
        """The labels of the user's model."""
        probs = self.tables.probabilities(self.predictor)
        return ClassUnits.predicted(self.predictor.layout.classes, probs)

    def trial(self, training_share: float) -> Trial:
        """Refit the default model on all the votes, and on this share of the random labels."""
        split = self.labeled.split(training_share)
        if self.labeled.held_out:
            fit, units = self.fit, self.own_units()
        else:
            fit, probs = self._refit(np.where(split.tested, -1, self.gold))
            units = ClassUnits.predicted(self.predictor.layout.classes, probs)
        rows = len(self.tables.counts) + np.arange(len(self.gold))
        return Trial(fit, units, Checked(units, rows, units.compare(self.gold, rows)), split)

    def _refit(self, gold: Array) -> tuple[Fit, Array]:
        """The fit, and its probabilities of the user's classes."""
        tables, classes, rows = self.tables, self.predictor.layout.classes, self.tables.rows()
        kept = self._classes_to_fit(rows, gold)
        if len(kept) < classes.count:
            names = classes.names and tuple(classes.names[label] for label in kept)
            layout = Layout.of(
                tables.reader.sources, replace(classes, count=len(kept), names=names)
            )
            tables = tables.on(
                layout.with_voters(new_workers(tables.labeled_reader.sources, layout))
            )
            rows, gold = tables.rows(), np.where(gold < 0, -1, np.searchsorted(kept, gold))
        evidence = tables.evidence(rows, gold, self.labeled.picked)
        fit = fit_game(evidence, Options(), check_alignment=False)
        probs = np.zeros((len(tables.counts) + len(gold), classes.count), order="F")
        probs[:, kept] = tables.probabilities(fit.predictor)
        return fit, probs

    def _classes_to_fit(self, rows: Rows, gold: Array) -> Array:
        """A class that was inferred from the tested labels alone must not reach the refit."""
        layout = self.predictor.layout
        if self.classes_stated:
            return np.arange(layout.classes.count)
        named = rows.weights @ rows.matrix @ layout.meaning > 0
        named[gold[gold >= 0]] = True
        if not layout.classes.names:  # Integers imply those below them.
            return np.arange(np.flatnonzero(named).max(initial=1) + 1)
        if named.sum() < 2:
            raise ValueError(
                "The votes name fewer than two classes, and a refit must not learn the others from "
                "the labels that test it. Create the model with classes=[...], or call audit."
            )
        return np.flatnonzero(named)

    def sample(self, trial: Trial, *, with_labeled: bool = False) -> Sample:
        return trial.split.sample(self.tables.counts, with_labeled=with_labeled)

    def labels(self, trial: Trial) -> Any:
        """The trial's labels for the rows of `L`, where gold ones stay as they are."""
        tables = self.tables
        labels = trial.units.labels[: len(tables.counts)].copy()
        if tables.labeled_reader is tables.reader:
            labels[tables.places] = self.gold
        return labels_like(labels, tables.reader)


def fitted_labels(state: State) -> FittedLabels | None:
    if state.evidence is None:
        return None
    rows = state.evidence.labeled
    keys = rows.keys - label_keys(rows.labels, rows.picked) + label_keys(rows.labels)
    repeat = partial(np.repeat, repeats=np.ceil(rows.weights).clip(max=MAX_LABELED).astype(int))
    return FittedLabels(repeat(keys), repeat(rows.picked))


def _read_counts(sample_weight: Any, reader: Reader) -> Array:
    counts = read_weights(sample_weight, reader)
    if counts is None:
        return np.ones(reader.n_rows)
    for at in np.flatnonzero(counts % 1)[:1]:
        raise ValueError(
            f"sample_weight has the value {counts[at]} at position {at}, but a guarantee counts "
            "rows: give each row a whole number, such as the COUNT(*) of a GROUP BY."
        )
    check_size(counts.sum(), _MOST_ROWS, "rows", "Check that sample_weight holds counts of rows.")
    return counts
