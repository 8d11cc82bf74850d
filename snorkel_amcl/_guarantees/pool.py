"""The sampled and the unlabeled rows together, and the refit that the sample can test."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add
from typing import Any

import numpy as np

from .._data.block import Block
from .._data.distinct import Rows, distinct_rows, label_keys, merge, row_keys
from .._data.evidence import Evidence
from .._data.layout import Layout
from .._data.reader import Reader, new_workers
from .._data.sampling import (
    MOST_BUCKET_BITS,
    gather,
    sample_rows,
    sample_size,
    settle,
    take_census,
)
from .._game.options import Options
from .._inputs.container import as_sources
from .._inputs.labels import read_labels, read_weights
from .._model.fitting import Fit, fit_game
from .._model.state import State
from .._predict.predictor import Predictor
from .._utils.arrays import Array
from .._utils.limits import MAX_LABELED, check_size
from ..errors import warn
from .randomness import check_randomness
from .split import Split, split_sample
from .wording import check_promise

_MOST_ROWS = 10**11  # Past this, rounding would spoil the hypergeometric probabilities.


@dataclass(frozen=True, eq=False)
class Trial:
    """A predictor, and the sampled rows that it has not seen."""

    fit: Fit
    predictor: Predictor
    split: Split


@dataclass(frozen=True, eq=False)
class Pool:
    fit: Fit  # The user's.
    predictor: Predictor  # The same, knowing any new workers.
    held_out: bool
    reader: Reader  # Of `L`.
    counts: Array  # How many unlabeled rows each row of `L` stands for.
    sample_reader: Reader  # Of `L_dev`, or `reader` itself.
    sampled: Array  # Positions there. A row that stands for several is repeated.
    gold: Array  # Their labels; -1 if the labeler gave none.

    @property
    def layout(self) -> Layout:
        return self.predictor.layout

    @cached_property
    def n_unlabeled(self) -> int:
        return int(self.counts.sum())

    @property
    def sample_facts(self) -> tuple[int, int, bool]:
        """The sample's size, its rows without a label, and whether it was held out."""
        return len(self.gold), int((self.gold < 0).sum()), self.held_out

    def trial(self, training_share: float) -> Trial:
        """Refit the default model on the pool's votes and on this share of the labels."""
        keys = row_keys(self.sample_reader, self.sampled) + label_keys(self.gold)
        if self.held_out:
            return Trial(self.fit, self.predictor, split_sample(keys, 0))
        split = split_sample(keys, training_share)
        fit = fit_game(self.evidence(self.rows, split.training), Options(), check_alignment=False)
        return Trial(fit, fit.predictor, split)

    def evidence(self, rows: Rows, at: Array, balance: Array | None = None) -> Evidence:
        """Unlabeled `rows`, with the labels at these positions in the sample."""
        at, labeled = at[self.gold[at] >= 0], Rows.none(self.layout.n_columns)
        if len(at):
            labeled = distinct_rows(self.sample_reader, self.sampled[at], labels=self.gold[at])
        n_rows = float(self.n_unlabeled + len(self.gold))
        loose = np.zeros(self.layout.classes.count)
        return Evidence(self.layout, rows, labeled, loose, balance, n_rows)

    @cached_property
    def rows(self) -> Rows:
        """The pool as a fit sees it. This depends on its content, and not on what was sampled."""
        drawn = np.bincount(self.sampled, minlength=self.sample_reader.n_rows)
        if self.sample_reader is self.reader:
            return sample_rows(self.reader, self.counts + drawn)
        parts = [(self.reader, None if (self.counts == 1).all() else self.counts)]
        parts.append((self.sample_reader, None))
        if (n_rows := self.reader.n_rows + len(drawn)) <= sample_size(self.reader):
            return merge([distinct_rows(reader, None, counts) for reader, counts in parts])
        bits = min(n_rows.bit_length(), MOST_BUCKET_BITS)
        censuses, keys = zip(*(take_census(*part, bits) for part in parts), strict=True)
        census = reduce(add, censuses)
        gathered = [gather(*part, census, own) for part, own in zip(parts, keys, strict=True)]
        return settle(merge(gathered), census, self.layout.classes.count)

    def scan(self, work: Callable[[Block], tuple[Array, ...]]) -> tuple[list[Array], list[Array]]:
        """The arrays that `work` gives, an entry a row: for the rows of `L`, and for the sample."""

        def by_table(block: Block, _: slice) -> tuple[Array, ...]:
            if every := block.possible_rows(block.n_rows):
                numbers = block.numbers()
                return tuple(values.take(numbers) for values in work(every))
            return work(block)

        def joined(reader: Reader, rows: Array | None) -> list[Array]:
            return list(map(np.concatenate, zip(*reader.map(by_table, rows), strict=True)))

        return joined(self.reader, None), joined(self.sample_reader, self.sampled)

    def with_gold(self, labels: Array) -> Array:
        """Labels for the rows of `L`, where those that were given stay as they are."""
        if self.sample_reader is self.reader:
            labels = labels.copy()
            labels[self.sampled] = self.gold
        return labels


def read_pool(
    state: State,
    L: Any,
    L_dev: Any,
    Y_dev: Any,
    Y: Any,
    sample_weight: Any,
    delta: float,
    held_out: bool,
) -> Pool:
    """Read and check the arguments that all the guarantees take."""
    _check_form(L_dev, Y_dev, Y)
    given = {"L": L} if L_dev is None else {"L": L, "L_dev": L_dev}
    tables, predictor = (
        {name: as_sources(x, name) for name, x in given.items()},
        state.fit.predictor,
    )
    for name, sources in tables.items():
        if not sources.parts and not held_out:
            raise ValueError(
                f"{name} has features but no sources, so no model can be refitted on it. Pass the "
                "votes too, or label fresh rows and pass held_out=True."
            )
        if new := new_workers(sources, predictor.layout):
            predictor = predictor.with_voters(new)
    readers = [Reader(sources, predictor.layout, name) for name, sources in tables.items()]
    reader, sample_reader = readers[0], readers[-1]
    counts, classes = _read_counts(sample_weight, reader), predictor.layout.classes
    if Y is None:
        gold = read_labels(Y_dev, classes, "Y_dev", sample_reader)
        sampled = np.arange(len(gold))
    else:
        labels = read_labels(Y, classes, "Y", reader)
        known = np.flatnonzero(labels >= 0)
        check_size(counts[known].sum(), MAX_LABELED, "labeled rows", "Pass a random part of them.")
        sampled = np.repeat(known, counts[known].astype(int))
        gold, counts = labels[sampled], counts * (labels < 0)
    check_promise(delta, held_out, int((gold >= 0).sum()), counts.sum())
    check_randomness(reader, counts, sample_reader, sampled, gold)
    pool = Pool(state.fit, predictor, bool(held_out), reader, counts, sample_reader, sampled, gold)
    if held_out and state.evidence and len(state.evidence.labeled):
        _warn_if_same(state.evidence.labeled, pool)
    return pool


def _check_form(L_dev: Any, Y_dev: Any, Y: Any) -> None:
    if (L_dev is None) != (Y_dev is None) or (Y is None) == (Y_dev is None):
        arguments = {"L_dev": L_dev, "Y_dev": Y_dev, "Y": Y}
        given = " and ".join(name for name, value in arguments.items() if value is not None)
        raise ValueError(
            f"The call got {given or 'no labels'}, but it needs one labeled sample with its votes: "
            "pass (L, L_dev, Y_dev), or (L, Y=y) with -1 in y on the unlabeled rows."
        )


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


def _warn_if_same(fitted: Rows, pool: Pool) -> None:
    """Two small samples of few patterns can be equal by chance, so this is no refusal."""
    given = pool.evidence(fitted, np.arange(len(pool.gold))).labeled
    if np.array_equal(fitted.keys, given.keys) and np.array_equal(fitted.weights, given.weights):
        warn(
            UserWarning(
                "held_out=True, but the model was fitted on labeled rows just like these. If they "
                "are the same rows the guarantee is void: leave held_out out."
            )
        )
