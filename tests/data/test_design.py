"""With very many classes, only the telling (column, class) pairs are cells."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from snorkel_amcl._data.design import Cells, Design
from snorkel_amcl._data.evidence import gather_evidence
from snorkel_amcl._inputs.classes import Classes
from tests.synthetic import fitted, make_votes


@pytest.mark.parametrize("full_grid", [10**6, 10])
def test_products_match_dense_algebra(monkeypatch, full_grid):
    monkeypatch.setattr("snorkel_amcl._data.design.FULL_GRID", full_grid)
    L, gold = make_votes(80, 4, 6)
    evidence = gather_evidence(Classes(6), L, L_dev=L[:9], Y_dev=gold[:9])
    cells = Cells.of(evidence.layout, evidence.pooled, evidence.labeled)
    design, rng = Design.of(evidence.pooled, cells), np.random.default_rng(0)
    assert cells.full == (full_grid > 10)
    values, labeling = rng.random(len(cells)), rng.dirichlet(np.ones(6), len(design))
    weights, matrix = np.zeros((len(cells.columns), 6)), design.matrix.toarray()
    weights[cells.column, cells.label] = values
    assert_allclose(design.spread(values), matrix @ weights)
    joint = matrix.T @ (labeling * design.share[:, None])
    assert_allclose(design.measure(labeling), joint[cells.column, cells.label])


def test_a_thousand_classes():
    L, gold = make_votes(600, 6, 1000, 0.9)
    model = fitted(L, 1000, L_dev=L[:30], Y_dev=gold[:30])
    assert len(model._state.fit.cells) < 10_000
    assert np.mean(model.predict(L) == gold) > 0.95
    assert_allclose(model.get_conditional_probs().sum(axis=1), 1)
