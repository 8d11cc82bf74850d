"""A linear predictor on the columns."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal, Protocol

import numpy as np
import scipy.sparse as sp

from .._data.block import Block, as_digits, vote_entries
from .._data.columns import OWN, SHARED
from .._data.layout import Layout
from .._tasks.features.weights import FeatureWeights
from .._tasks.pairs import with_mirror_image
from .._utils.arrays import Array, Matrix, dense, softmax
from .._utils.threads import one_blas_thread

_GRID = 2.0**-36  # Multiples of this add up with no rounding while they stay below 2^17.
_DENSE_WEIGHTS = 1 << 22  # Up to this many weights are held as a dense table.
_FEW_CLASSES = 4  # Up to here, sums are faster a class at a time.

# Dense votes are scored by looking up the summed weights of a group of sources at once.
_ROWS_PER_ENTRY, _MOST_ENTRIES = 8, 1 << 15  # What keeps a group's table cheap, and in cache.
_LOOKUPS_PER_VOTE = 4  # A vote in a sparse product takes as long as this many look-ups.
_FEW_ROWS = 64  # Fewer do not pay for any table.


class Labeling(Protocol):
    """Anything fitted that labels blocks of rows."""

    @property
    def layout(self) -> Layout: ...

    def probabilities(self, block: Block) -> Array: ...

    def with_voters(self, names: Sequence[Hashable]) -> Labeling: ...


@dataclass(frozen=True, eq=False)
class Predictor:
    """Scores are columns @ weights. They are logits, or with the identity link probabilities."""

    layout: Layout
    weights: Matrix  # (columns, classes); CSR if there are very many classes.
    link: Literal["softmax", "identity"] = "softmax"
    feature_weights: FeatureWeights | None = None

    @classmethod
    def of(
        cls,
        layout: Layout,
        weights: Matrix,
        link: Literal["softmax", "identity"] = "softmax",
        feature_weights: FeatureWeights | None = None,
    ) -> Predictor:
        """Round the weights to a grid on which sums are exact.

        Scores from votes are then the same to the last bit however rows are split into blocks.
        """
        if sp.issparse(weights) and weights.shape[0] * weights.shape[1] <= _DENSE_WEIGHTS:
            weights = weights.toarray()
        if layout.mirrored:
            weights = with_mirror_image(weights, layout)
        return cls(layout, np.rint(weights / _GRID) * _GRID, link, feature_weights)

    def with_voters(self, names: Sequence[Hashable]) -> Predictor:
        """The same with those of the sources that it lacks. Each counts as an average voter."""
        old, layout = self.layout, self.layout.with_voters(names)
        if layout is old:
            return self
        weights, n_classes = sp.csr_array(self.weights), old.classes.count
        starts = old.starts[np.isin(old.kinds, ("vote", "soft"))]
        columns = (starts[:, None] + np.arange(n_classes)).ravel()
        # By class, the mean weights of the votes for it that the fit saw.
        weighed = np.flatnonzero(abs(weights[columns]).sum(axis=1))
        vote = weighed % n_classes
        shares = 1 / np.bincount(vote)[vote]
        mean = sp.csr_array((shares, (vote, columns[weighed])), (n_classes, old.n_columns))
        added = [mean @ weights] * (layout.n_sources - old.n_sources)
        weights = sp.vstack([weights[OWN], *added, weights[SHARED]], format="csr")
        return Predictor.of(layout, weights, self.link, self.feature_weights)

    def probabilities(self, block: Block) -> Array:
        """(rows, classes), in either memory order."""
        return self.linked(self.scores(block))

    def linked(self, scores: Array) -> Array:
        """The probabilities that scores stand for."""
        if self.link == "softmax":
            return softmax(scores)
        scores = np.maximum(scores, 0)
        return scores / scores.sum(axis=1, keepdims=True)

    def scores(self, block: Block) -> Array:
        """(rows, classes): the sum of the weights of each row's columns, and of its features."""
        if block.features_only:
            return self.feature_scores(block)
        tabulated = isinstance(self.weights, np.ndarray)
        order: Literal["C", "F"] = "F" if self.layout.classes.count <= _FEW_CLASSES else "C"
        voted, bases = block.voted().view(np.uint8), self._bases
        scores = bases.T.take(voted, axis=1).T if order == "F" else bases.take(voted, axis=0)
        for codes, starts in block.votes:
            group = _group_size(codes, scores.shape[1]) if tabulated else 0
            if group:
                np.add(scores, _looked_up(self, codes, starts, group), scores, order=order)
            else:
                scores += self._product(codes, starts)
        for values, columns in block.scores:
            with one_blas_thread:
                scores += dense(values @ self.weights[columns])
        if self.feature_weights:
            scores += self.feature_scores(block)
        return scores

    def feature_scores(self, block: Block) -> Array:
        """(rows, classes): the features' part of the scores."""
        if self.feature_weights is None:
            raise ValueError("This model labels rows by their votes, so features are not enough.")
        with one_blas_thread:
            return self.feature_weights.logits(block.features, alone=block.features_only)

    @cached_property
    def _bases(self) -> Array:
        """The scores that a row starts from if it is silent, and if it is not."""
        silent, constant = dense(self.weights[SHARED])
        return np.array([silent + constant, constant])

    def _product(self, codes: Matrix, starts: Array) -> Array:
        rows, columns, values = vote_entries(codes, starts)
        if codes.shape[1] == 1:  # For one row, making a sparse matrix would take most of the time.
            return values @ self.weights[columns]
        shape = codes.shape[1], self.layout.n_columns
        return dense(sp.coo_array((values, (rows, columns)), shape=shape) @ self.weights)


def _group_size(codes: Matrix, n_classes: int) -> int:
    """How many sources to look up at once, or 0 where a sparse product is faster."""
    if not isinstance(codes, np.ndarray) or codes.shape[1] < _FEW_ROWS:
        return 0
    n_sources, n_rows = codes.shape
    group = int(math.log(min(n_rows / _ROWS_PER_ENTRY, _MOST_ENTRIES), n_classes + 1))
    votes_per_row = np.count_nonzero(codes) / n_rows
    return group if n_sources <= group * (1 + _LOOKUPS_PER_VOTE * votes_per_row) else 0


@lru_cache(maxsize=2)  # The blocks of one input share their tables.
def _tables(predictor: Predictor, starts: tuple[int, ...], n_groups: int) -> Array:
    """(groups, numbers, classes and any padding): the summed weights of each group's codes."""
    n_classes, group = predictor.layout.classes.count, -(-len(starts) // n_groups)
    width = n_classes + (n_classes == 3)  # NumPy copies four numbers three times as fast as three.
    by_code = np.zeros((group * n_groups, n_classes + 1, width))
    columns = np.array(starts)[:, None] + np.arange(n_classes)
    by_code[: len(starts), 1:, :n_classes] = predictor.weights[columns]
    tables = np.zeros((n_groups, 1, width))
    for digit in by_code.reshape(group, n_groups, 1, n_classes + 1, width):
        tables = (tables[:, :, None] + digit).reshape(n_groups, -1, width)
    return tables


def _looked_up(predictor: Predictor, codes: Array, starts: Array, group: int) -> Array:
    """Read a group's codes as digits of one number, and look its summed weights up in a table."""
    n_classes, n_groups = predictor.layout.classes.count, -(-len(codes) // group)
    tables = _tables(predictor, tuple(starts.tolist()), n_groups)
    numbers = as_digits(codes, n_groups, n_classes + 1)
    total = tables[0].take(numbers[0], axis=0, mode="clip")
    term = np.empty_like(total)
    for table, number in zip(tables[1:], numbers[1:], strict=True):
        total += table.take(number, axis=0, out=term, mode="clip")  # "raise" would buffer.
    return total[:, :n_classes]
