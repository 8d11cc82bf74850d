"""A test of whether the labeled rows are a random sample, from their votes alone.

They are mixed with some unlabeled rows, and sets of rows are fixed from the mixture's votes. In a
random sample the number of labeled rows in each set is hypergeometric.
"""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp

from .._data.columns import OWN, SILENT
from .._data.distinct import group, read_matrix, row_keys, stack
from .._data.layout import Layout
from .._data.reader import Reader
from .._utils.arrays import Array, Sparse, dense
from ..errors import warn
from .counts import lower_tail

LEVEL = 1e-4
_RATIO = 20  # Unlabeled rows that are compared with each labeled one,
_MOST_ROWS, _MOST_ENTRIES = 20_000, 1 << 20  # within these limits.
_QUANTILES = np.array([0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98])
_ROUNDING = 1e-6  # Keeps equal rows on the same side of a threshold.


def check_randomness(
    reader: Reader, counts: Array, sample_reader: Reader, sampled: Array, gold: Array
) -> None:
    """Raise ValueError if the sampled rows plainly differ from the unlabeled ones."""
    rng, ends, layout = np.random.default_rng(0), np.cumsum(counts), reader.layout
    drawn = min(len(sampled), _MOST_ROWS)
    sampled = rng.choice(sampled, drawn, replace=False)
    matrix = read_matrix(sample_reader, sampled)
    wanted = min(drawn * np.clip(_MOST_ENTRIES // matrix.nnz, 1, _RATIO), _MOST_ROWS)
    n_others = int(min(wanted, ends[-1]))
    others = np.sort(rng.choice(int(ends[-1]), n_others, replace=False))
    others = np.searchsorted(ends, others, side="right")
    matrix = stack([matrix, read_matrix(reader, others)])
    pattern = group(np.append(row_keys(sample_reader, sampled), row_keys(reader, others)))[1]
    votes = dense(matrix @ layout.meaning) + _ROUNDING
    shares = votes / votes.sum(axis=1, keepdims=True)

    families = _families(matrix, shares, np.bincount(pattern)[pattern], layout)
    is_labeled, total = 1.0 * (np.arange(len(shares)) < drawn), len(shares)
    labeled, marked = (
        np.concatenate([weights @ sets for sets in families])
        for weights in (is_labeled, np.ones(total))
    )
    sizes = [sets.shape[1] for sets in families]
    family = np.repeat(np.arange(len(sizes)), sizes)
    tested = (marked > 0) & (marked < total)
    n_sets = np.bincount(family, tested)
    n_tests = 2 * np.count_nonzero(n_sets) * n_sets[family]
    # A set whose count is within two of its mean cannot be unlikely enough.
    at = np.flatnonzero(tested & (np.abs(labeled - marked * drawn / total) > 2))
    too_few = lower_tail(labeled[at], drawn, marked[at], total)
    too_many = lower_tail(marked[at] - labeled[at], n_others, marked[at], total)
    adjusted = n_tests[at] * np.minimum(too_few, too_many)
    if len(at) and adjusted.min() <= LEVEL:
        worst = at[adjusted.argmin()]
        trait = _describe(family[worst], worst - sum(sizes[: family[worst]]), layout)
        raise ValueError(
            f"The labeled rows are not a random sample: {labeled[worst] / drawn:.1%} of them "
            f"{trait}, against about {(marked - labeled)[worst] / n_others:.1%} of L's unlabeled "
            f"rows (p < {LEVEL:g}). Rows that were picked, as by suggest_rows, can be used in fit; "
            "for a guarantee, label rows drawn uniformly at random from the same data as L."
        )
    _warn_of_one_class(gold[gold >= 0], shares[drawn:].mean(axis=0), layout)


def _families(matrix: Sparse, shares: Array, frequency: Array, layout: Layout) -> list[Sparse]:
    """Tables of (rows, sets), in the order of `_describe`."""
    columns = np.arange(layout.n_columns + 1)
    by_source = sp.csr_array((np.ones(layout.n_columns), layout.source, columns))
    voters = (matrix @ by_source)[:, OWN] > 0
    outputs = matrix > 0.5 + _ROUNDING
    second, first = np.partition(shares, -2, axis=1)[:, -2:].T
    n_votes = voters.sum(axis=1)
    return [
        outputs[:, [SILENT]],
        shares > shares.mean(axis=0) + _ROUNDING,
        voters,
        outputs[:, OWN],
        *map(_lowest, ((first - second) * n_votes, n_votes, frequency)),
    ]


def _lowest(trait: Array) -> Array:
    """(rows, sets): the rows below each quantile, with and without those that equal it."""
    values = np.unique(np.quantile(trait, _QUANTILES, method="lower"))
    sets = trait[:, None] < np.concatenate([values - _ROUNDING, values + _ROUNDING])
    return sets[:, np.unique(sets.sum(axis=0), return_index=True)[1]]


def _describe(family: int, at: int, layout: Layout) -> str:
    if family == 0:
        return "have no vote"
    if family == 1:
        return f"lean to the class {layout.classes.labels[at]!r}"
    if family == 2:
        return f"have a vote from the source {layout.names[at]!r}"
    if family == 3:
        source = layout.source[at]
        output = layout.outputs(source)[at - layout.starts[source]]
        return f"have the output {output!r} from the source {layout.names[source]!r}"
    traits = "the closest votes", "the fewest votes", "the rarest patterns of votes"
    return f"are among the rows with {traits[family - 4]}"


def _warn_of_one_class(labels: Array, balance: Array, layout: Layout) -> None:
    """The votes may not show it, and the data may truly be so, so this is no refusal."""
    if (labels == labels[0]).all() and balance[labels[0]] < LEVEL ** (1 / len(labels)):
        warn(
            UserWarning(
                f"All {len(labels):,} labels are {layout.classes.labels[labels[0]]!r}, though that "
                f"class has only {balance[labels[0]]:.0%} of the votes. If the labeled rows were "
                "picked by their class the guarantee is void: label rows drawn at random."
            )
        )
