import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from snorkel_amcl import Sources
from snorkel_amcl._data.block import Block
from snorkel_amcl._data.layout import Layout
from snorkel_amcl._inputs.classes import Classes
from snorkel_amcl._predict.predictor import Predictor

LAYOUT = Layout.of(Sources(pd.DataFrame({"a": [0], "b": [1]})), Classes(2))
WEIGHTS = np.array([[2, 0], [0, 1], [4, 1], [0, 0], [0.5, 0], [0, 0.25]])


def test_a_new_voter_gets_the_mean_of_the_weights_that_were_fitted():
    widened = Predictor.of(LAYOUT, WEIGHTS).with_voters(["b", "c"])
    assert widened.layout.names == ("a", "b", "c")
    assert_allclose(widened.weights, np.vstack([WEIGHTS[:4], [[3, 0.5], [0, 1]], WEIGHTS[4:]]))


def test_sparse_scores_read_as_dense_ones():
    values = np.array([[0.25, 0.75, 0, 0], [0, 0, 0, 0], [1, 0, 0.5, 0.5]])
    full, sparse = (
        Block(LAYOUT, 3, [], [(v, np.arange(4))]) for v in (values, sp.csr_array(values))
    )
    predictor = Predictor.of(LAYOUT, WEIGHTS)
    for look in (Block.keys, Block.voted, Block.column_sums, predictor.scores):
        assert_array_equal(look(sparse), look(full))
    assert_array_equal(sparse.matrix().toarray(), full.matrix().toarray())
