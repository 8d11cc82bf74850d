"""Small operations on CSR matrices whose columns are a layout's."""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp

from .._data.columns import OWN
from .._data.design import Cells
from .._utils.arrays import Array, Matrix, Sparse

_DENSE_ABOVE = 1 / 20  # The share of a row's entries from which BLAS beats a sparse product.
_DENSE_AT_ONCE = 1 << 22


def by_row_and_source(matrix: Sparse, source: Array) -> tuple[Array, Array, Sparse]:
    """Split each row into one for each source that it has entries of, given each column's source.

    Returns each new row's old row and source, and the new rows.
    """
    entries = (matrix if matrix.has_sorted_indices else matrix.sorted_indices()).tocoo()
    sources = source[entries.col]
    first = np.flatnonzero(np.diff(entries.row, prepend=-1) | np.diff(sources, prepend=-1))
    parts = entries.data, entries.col, np.append(first, entries.nnz)
    split = sp.csr_array(parts, shape=(len(first), matrix.shape[1]))
    return entries.row[first], sources[first], split


def hardened(matrix: Sparse, source: Array) -> Sparse:
    """Each source gives all its weight to its top output, or shares it among those that tie."""
    if (matrix.data == 1).all():
        return matrix
    split = by_row_and_source(matrix, source)[2]
    starts, sizes = split.indptr[:-1], np.diff(split.indptr)
    top = 1.0 * (split.data == np.repeat(np.maximum.reduceat(split.data, starts), sizes))
    top /= np.repeat(np.add.reduceat(top, starts), sizes)
    return sp.csr_array((top, split.indices, matrix.indptr), shape=matrix.shape)


def gram(matrix: Sparse, weights: Array) -> Matrix:
    """(columns, columns): the weighted sum over the rows of each two columns' product."""
    width, rooted = matrix.shape[1], sp.csr_array(sp.diags_array(np.sqrt(weights)) @ matrix)
    full = np.diff(rooted.indptr) > _DENSE_ABOVE * width
    rare, common, step = rooted[~full], rooted[full], max(_DENSE_AT_ONCE // max(width, 1), 1)
    total = rare.T @ rare
    for start in range(0, common.shape[0], step):
        block = common[start : start + step].toarray()
        total = block.T @ block + total
    return total


def opinions_of(outputs: Sparse, cells: Cells) -> Sparse:
    """(rows, classes) from rows of outputs. Each shares its vote among the classes it means."""
    meaning = cells.layout.meaning[cells.columns[OWN]]
    return sp.csr_array(
        outputs @ sp.diags_array(1 / np.maximum(meaning.sum(axis=1), 1e-9)) @ meaning
    )
