import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from snorkel_amcl import AMCLLabelModel, NotFittedError, plots
from tests.synthetic import fitted, make_votes

matplotlib = pytest.importorskip("matplotlib")
matplotlib.use("Agg")
pyplot = pytest.importorskip("matplotlib.pyplot")

PLOTS = {
    "accuracy": lambda model, L, Y, ax: plots.plot_accuracy(model, L, Y, ax=ax),
    "redundancy": lambda model, L, Y, ax: plots.plot_redundancy(model, L, ax=ax),
    "calibration": lambda model, L, Y, ax: plots.plot_calibration(model, L, Y, ax=ax),
    "explanation": lambda model, L, Y, ax: plots.plot_explanation(model, L, 1, ax=ax),
    "gap": lambda model, L, Y, ax: plots.plot_gap(model, ax=ax),
}


def labels(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def simple():
    L, gold = make_votes()
    return fitted(L, 3), L, gold


def test_each_plot_takes_and_returns_axes(case):
    figure = pyplot.figure()
    for plot in PLOTS.values():
        ax = figure.add_subplot()
        assert plot(case.model, case.L, case.gold, ax) is ax
        assert ax.has_data()
    assert len(pyplot.get_fignums()) == 1


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("n_sources", [1, 3, 150])
def test_odd_and_long_names_are_drawn_within_the_figure(n_sources):
    votes, gold = make_votes(200, n_sources, 2)
    names = [rf"_$\bad{{$ {'long ' * 30}{at}" for at in range(n_sources)]
    L = pd.DataFrame(votes, [r"$\bad$"] * 200, names)
    model = fitted(L, settings={"classes": [r"$\no$", "_$"]})
    for name in ("accuracy", "redundancy", "explanation"):
        figure = PLOTS[name](model, L, gold, None).figure
        figure.canvas.draw()
        drawn, (width, height) = figure.get_tightbbox(), figure.get_size_inches()
        assert min(drawn.x0, drawn.y0, width - drawn.x1, height - drawn.y1) > -0.05, name


def test_rows_with_no_vote(simple):
    ax = {
        name: plot(simple[0], np.full((3, 5), -1), [0, 1, 2], None) for name, plot in PLOTS.items()
    }
    assert ax["accuracy"].get_title() == "0 sources, and 5 dead"
    assert not np.nan_to_num(ax["redundancy"].images[0].get_array()).any()
    assert ax["calibration"].lines[1].get_ydata() == pytest.approx([1 / 3])
    assert labels(ax["explanation"]) == ["baseline (no source speaks)"]


def test_accuracy_has_a_sorted_line_for_each_source(simple):
    model, L, gold = simple
    table = model.summary(L, gold).sort_values("accuracy", ascending=False)
    ax = plots.plot_accuracy(model, L, gold)
    assert labels(ax) == [f"source {at}" for at in table.index]
    ranges, points = ax.collections
    assert_allclose(np.array(ranges.get_segments())[..., 0], table[["lower", "upper"]])
    assert_allclose(points.get_offsets(), np.c_[table.accuracy, range(5)])
    assert len(labels(plots.plot_accuracy(model, L, max_names=2))) == 2


def test_the_bars_add_up_to_the_log_odds(simple):
    model, L, _ = simple
    for row, max_sources in ((0, 15), (-1, 1)):
        ax = plots.plot_explanation(model, L, row, max_sources=max_sources)
        second, top = np.sort(model.predict_proba(L)[row])[-2:]
        assert sum(bar.get_width() for bar in ax.patches) == pytest.approx(np.log(top / second))


def test_calibration_shows_the_share_that_is_right(simple):
    model, L, gold = simple
    voted = (L >= 0).any(axis=1)
    probs = model.predict_proba(L[voted])
    point = plots.plot_calibration(model, L, np.where(voted, gold, -1), bins=1).lines[1]
    expected = probs.max(axis=1).mean(), np.mean(probs.argmax(axis=1) == gold[voted])
    assert_allclose(point.get_xydata(), [expected], atol=0.005)


def test_redundancy_shows_the_copies_among_many_sources():
    L = make_votes(300, 60)[0]
    L[:, 50] = L[:, 7]
    ax = plots.plot_redundancy(fitted(L, 3), L, max_sources=6)
    shown = [int(label.get_text()) for label in ax.get_yticklabels()]
    assert abs(shown.index(7) - shown.index(50)) == 1
    one, other = (np.eye(4)[L[:, at], :3] for at in (shown[0], shown[-1]))
    one, other = (outputs - outputs.mean(axis=0) for outputs in (one, other))
    correlation = np.vdot(one, other) / np.linalg.norm(one) / np.linalg.norm(other)
    assert ax.images[0].get_array()[0, -1] == pytest.approx(correlation)
    assert len(ax.collections[0].get_offsets()) == 2


def test_errors(simple, monkeypatch):
    model, L, gold = simple
    with pytest.raises(NotFittedError):
        plots.plot_gap(AMCLLabelModel())
    with pytest.raises(TypeError, match="model first"):
        plots.plot_accuracy(L, model)
    with pytest.raises(ValueError, match="row=400.*position"):
        plots.plot_explanation(model, L, 400)
    with pytest.raises(ValueError, match="no label"):
        plots.plot_calibration(model, L, np.full_like(gold, -1))
    assert not pyplot.get_fignums()
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r"pip install.*\[plot\]"):
        plots.plot_gap(model)
