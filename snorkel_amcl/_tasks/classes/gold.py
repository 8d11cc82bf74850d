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

from ..._data.columns import SILENT
from ..._data.design import Design
from ..._estimate.balance import shift_to_balance
from ..._estimate.correction import correct_rows
from ..._estimate.directions import OnCells
from ..._utils.arrays import Array, Sparse, softmax
from .duplicates import statements
from .panel import TINY, Panel

SPREADS = Path(__file__).with_name("spreads.json")  # `python -m tools.fit_spreads` writes it.
LABELS = 1, 400  # The fewest and the most that the spreads are fitted on.
_USUAL_TRUST = 0.3
_PSEUDO_VOTES = 12.0  # They smooth the association of an attribute with a class.

# For each cell, the number of the direction that it belongs to, and how far that moves it.
Family = tuple[Array | int, Array]


def corrected(panel: Panel, weights: Array, trust: float, labeled: Design) -> Array:
    """The weights on the cells that are likeliest after the labels."""
    basis = Prior.of(panel, weights, trust).basis(labeled.weights.sum())
    (point,) = correct_rows(labeled, labeled.spread(weights), [OnCells(labeled, basis)])
    weights = weights + basis @ point
    if panel.balance is None:
        return weights
    return shift_to_balance(panel.rows, weights, panel.balance)


@dataclass(frozen=True, eq=False)
class Prior:
    """Families of directions. The log of a family's spread is linear in a few figures.

    One is the number of labels. An estimate is usually near the truth and sometimes far off, which
    no single Gaussian allows for: a few labels should move it little, and many as far as they must.
    """

    directions: Sparse  # CSR, (cells, directions), each at a spread of 1.
    widths: dict[str, int]  # How many directions each family has, in order.
    traits: Array  # Of the panel, each near 0 on a typical one.

    @classmethod
    def of(cls, panel: Panel, weights: Array, trust: float = _USUAL_TRUST) -> Prior:
        rows = panel.rows.quick
        probs = softmax(rows.spread(weights))
        # The limits are those of the panels that the spreads are fitted on.
        n_classes, turnout = min(panel.n_classes, 24), np.clip(panel.coverage.sum(), 1, 100)
        doubt = (1 - rows.share @ probs.max(axis=1)) / (1 - 1 / panel.n_classes)
        traits = np.log([n_classes / 2, turnout / 5, (doubt + 0.02) / 0.3])
        traits = np.append(traits, 3 * (trust - _USUAL_TRUST))
        families = _families(panel, weights, probs)
        widths = {name: int(np.max(number)) + 1 for name, (number, _) in families.items()}
        return cls(_side_by_side(list(families.values()), list(widths.values())), widths, traits)

    def figures(self, n_labels: float) -> Array:
        return np.array([1, *self.traits, np.log(np.clip(n_labels, *LABELS) / 50)])

    def basis(self, n_labels: float, coefficients: dict[str, Array] | None = None) -> Sparse:
        """(cells, directions): the weights move by this times a standard normal vector."""
        coefficients = coefficients or _fitted_coefficients()
        spreads = np.exp(
            np.array([coefficients[name] for name in self.widths]) @ self.figures(n_labels)
        )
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


def _families(panel: Panel, weights: Array, probs: Array) -> dict[str, Family]:
    cells, column, n_classes = panel.rows.cells, panel.column, panel.n_classes
    source, every = panel.cell_source, np.arange(len(cells))

    def shared(keys: Array) -> Array:
        """One direction for all the sources' cells that have the same key."""
        return np.pad(np.unique(keys, return_inverse=True)[1], (0, len(cells) - len(keys)))

    # Near copies move independently, so each has a share of the variance. Soft outputs vary less
    # than hard ones, so their weights must move further.
    room = (np.sqrt(panel.novelty) / panel.contrast)[source]
    direct, indirect = room * ~panel.indirect[source], room * panel.indirect[source]
    own = weights[panel.own_cells]
    own = own - panel.by_column(own)[column] / n_classes
    vote = room * (panel.meaning - panel.chance[column])
    soft = (np.sqrt(1 - panel.contrast**2) * ~panel.indirect)[source]
    breadth = np.log(panel.votes + 1)
    breadth -= panel.votes @ breadth / (panel.votes.sum() + TINY)
    by_source, by_output = (
        shared(source),
        shared(statements(cells)[column] * n_classes + panel.label),
    )
    rule, topic = panel.rule[source], _narrowness(panel)[source] * (1 - panel.rule[source])
    families: dict[str, Family] = {
        "scale": (0, weights),
        "class": (cells.label, panel.weights(0, 1.0)),
        "class of silent rows": (cells.label, 1.0 * (cells.column == len(cells.columns) + SILENT)),
        "common against rare outputs": (0, panel.weights(own * breadth[column])),
        "scale of a source": (by_source, panel.weights(own)),
        "vote of a source": (by_source, panel.weights(vote)),
        "vote of a soft source": (by_source, panel.weights(vote * soft)),
        "output of all sources": (by_output, panel.weights(direct)),
        "output of a source": (every, panel.weights(direct)),
        "output of a rule": (every, panel.weights(direct * rule)),
        "topic of a source": (
            shared(source * n_classes + panel.label),
            panel.weights(direct * topic),
        ),
    }
    if panel.indirect.any():
        associations = _associations(panel, probs) * panel.indirect[source]
        families["all attributes"] = 0, panel.weights(associations)
        families["output of an attribute"] = every, panel.weights(indirect)
    return {name: family for name, family in families.items() if family[1].any()}


def _narrowness(panel: Panel) -> Array:
    """The log of the number of classes over that of the outputs which each source keeps to.

    A source that keeps to a few of many classes tells something by speaking at all.
    """
    # Simpson's unbiased estimate of the chance that two of its votes are the same.
    same = (panel.spoken * panel.by_source(panel.habit**2) - 1) / np.maximum(panel.spoken - 1, 1)
    return np.log(np.clip(same * panel.n_classes, 1, panel.n_classes))


def _associations(panel: Panel, probs: Array) -> Array:
    """On the sources' cells: log likelihood ratios, by the estimate's own guess at the classes."""
    seen = panel.rows.total(probs * panel.counts[:, None])
    shares = seen[panel.rows.cells.balance] / panel.size
    expected = panel.votes[panel.column] * shares[panel.label]
    return np.log((seen[panel.own_cells] + _PSEUDO_VOTES) / (expected + _PSEUDO_VOTES))
