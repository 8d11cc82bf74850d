"""What gold labels change in the estimate from votes, and the Gaussian prior that limits it.

The prior is centred on the label-free weights. A few broad directions let a handful of labels
rescale the votes or shift a class, and narrow ones let hundreds reweigh each source and output.
"""

from __future__ import annotations

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from ..._data.design import Design
from ..._estimate.balance import shift_to_balance
from ..._estimate.correction import correct_rows
from ..._estimate.directions import OnCells
from ..._utils.arrays import Array, Sparse, softmax
from .duplicates import statements
from .panel import Panel

SPREADS = Path(__file__).with_name("spreads.json")  # `python -m tools.fit_spreads` writes it.
_PSEUDO_VOTES = 12.0  # They smooth the association of an attribute with a class.

# For each cell, the number of the direction that it belongs to, and how far that moves it.
Family = tuple[Array | int, Array]


def corrected(panel: Panel, weights: Array, models: Array, labeled: Design) -> Array:
    """The weights on the cells that are likeliest after the labels."""
    basis = Prior.of(panel, weights, models).basis()
    (point,) = correct_rows(labeled, labeled.spread(weights), [OnCells(labeled, basis)])
    weights = weights + basis @ point
    if panel.balance is None:
        return weights
    return shift_to_balance(panel.rows, weights, panel.balance)


@dataclass(frozen=True, eq=False)
class Prior:
    """Families of directions. The log of a family's spread is linear in the `figures`."""

    directions: Sparse  # CSR, (cells, directions), each at a spread of 1.
    widths: dict[str, int]  # How many directions each family has, in order.
    figures: Array

    @classmethod
    def of(cls, panel: Panel, weights: Array, models: Array) -> Prior:
        rows = panel.rows.quick
        probs = softmax(rows.spread(weights))
        turnout = max(panel.coverage.sum(), 1)
        doubt = (1 - rows.share @ probs.max(axis=1)) / (1 - 1 / panel.n_classes)
        # A constant, and three figures that are 0 on a typical panel.
        figures = np.append(1, np.log([panel.n_classes / 2, turnout / 5, (doubt + 0.02) / 0.3]))
        families = _families(panel, weights, models, probs)
        widths = {name: int(np.max(number)) + 1 for name, (number, _) in families.items()}
        return cls(_side_by_side(list(families.values()), list(widths.values())), widths, figures)

    def basis(self, coefficients: dict[str, Array] | None = None) -> Sparse:
        """(cells, directions): the weights move by this times a standard normal vector."""
        coefficients = coefficients or _fitted_coefficients()
        spreads = np.exp([coefficients[name] @ self.figures for name in self.widths])
        basis = self.directions.copy()
        basis.data *= spreads.repeat(list(self.widths.values()))[basis.indices]
        return basis


def _side_by_side(families: list[Family], widths: list[int]) -> Sparse:
    sizes = np.column_stack([size for _, size in families])
    numbers = np.column_stack([np.broadcast_to(number, len(sizes)) for number, _ in families])
    numbers += np.cumsum(widths) - widths
    starts = np.arange(0, sizes.size + 1, len(families))
    matrix = sp.csr_array((sizes.ravel(), numbers.ravel(), starts), (len(sizes), sum(widths)))
    matrix.eliminate_zeros()
    return matrix


@cache
def _fitted_coefficients() -> dict[str, Array]:
    return {name: np.array(line) for name, line in json.loads(SPREADS.read_text()).items()}


def _families(panel: Panel, weights: Array, models: Array, probs: Array) -> dict[str, Family]:
    cells, column, n_classes = panel.rows.cells, panel.column, panel.n_classes
    source, every = panel.source[column], np.arange(len(cells))

    def on_sources(number: Array, size: Array) -> Family:
        """A family that leaves the silent and the constant column alone."""
        numbers = np.zeros(len(cells), int)
        numbers[panel.own_cells] = np.unique(number, return_inverse=True)[1]
        return numbers, panel.weights(size)

    # Near copies move independently, so each has a share of the variance. Soft outputs vary less
    # than hard ones, so their weights must move further.
    room = (np.sqrt(panel.novelty) / panel.contrast)[source]
    direct, indirect = room * ~panel.indirect[source], room * panel.indirect[source]
    own = weights[panel.own_cells]
    own = own - panel.by_column(own)[column] / n_classes
    same_output = statements(cells)[column] * n_classes + panel.label
    families: dict[str, Family] = {
        "scale": (0, weights),
        "class": (cells.label, panel.weights(0.0, 1.0)),
        "silence": (cells.label, 1.0 * (cells.column == cells.column[cells.silence.start])),
        "source scale": on_sources(source, own),
        "source vote": on_sources(source, room * (panel.meaning - panel.chance[column])),
        "shared output": on_sources(same_output, direct),
        "output": (every, panel.weights(direct)),
    }
    norm = lambda w: (
        np.sqrt(
            panel.votes[column]
            @ (w[panel.own_cells] - panel.by_column(w[panel.own_cells])[column] / n_classes) ** 2
        )
        + 1e-9
    )
    for i, m in enumerate(models):
        families[f"model {i}"] = 0, m * norm(weights) / norm(m)
    breadth = np.log(panel.votes + 1e-3)
    breadth = breadth - panel.votes @ breadth / panel.votes.sum()
    families["breadth"] = 0, panel.weights(own * breadth[column])
    if panel.indirect.any():
        families["attribute"] = every, panel.weights(indirect)
        associations = _associations(panel, probs) * panel.indirect[source]
        families["associations"] = 0, panel.weights(associations)
    return families


def _associations(panel: Panel, probs: Array) -> Array:
    """On the sources' cells: log likelihood ratios, by the estimate's own guess at the classes."""
    seen = panel.rows.total(probs * panel.counts[:, None])
    shares = seen[panel.rows.cells.balance] / panel.size
    expected = panel.votes[panel.column] * shares[panel.label]
    return np.log((seen[panel.own_cells] + _PSEUDO_VOTES) / (expected + _PSEUDO_VOTES))
