import pytest

from snorkel_amcl._data.design import Cells, Design
from snorkel_amcl._data.evidence import gather_evidence
from snorkel_amcl._inputs.classes import Classes


@pytest.fixture
def designs():
    """Turns the arguments of `fit` into the pooled rows and the labeled ones."""

    def build(L, n_classes, **labels):
        evidence = gather_evidence(Classes(n_classes), L, **labels)
        cells = Cells.of(evidence.layout, evidence.pooled, evidence.labeled)
        return Design.of(evidence.pooled, cells), Design.of(evidence.labeled, cells)

    return build
