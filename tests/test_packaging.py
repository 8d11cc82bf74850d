import sys

import pytest

from snorkel_amcl import AMCLLabelModel


def test_a_missing_extra_gives_the_command(monkeypatch):
    from snorkel_amcl import plots

    model = AMCLLabelModel()
    model.fit([[0, 1], [1, 1]])
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[plot\]"'):
        plots.plot_gap(model)
