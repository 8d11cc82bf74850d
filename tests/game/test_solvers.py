"""Every route reaches the value of a game that is written out afresh here, on all the rows."""

import re

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from snorkel_amcl import ConvergenceWarning, SolverError, WidenedIntervalsWarning
from snorkel_amcl._game.solvers import lp
from tests.synthetic import fitted, make_votes, one_hot

PAPER = {"predictor": "convex", "constraints": "risk", "reference": None}


@pytest.fixture
def as_if_large(monkeypatch):
    """No problem is then small enough for cvxpy."""

    def refuse(*args, **kwargs):
        raise AssertionError("a large problem went to cvxpy")

    def shrink():
        monkeypatch.setattr("snorkel_amcl._game.solvers.game._MOST_WORK", 0)
        monkeypatch.setattr(cp.Problem, "solve", refuse)

    return shrink


class Game:
    def __init__(self, seed, **settings):
        votes, gold = make_votes(120, 3, 3, 0.8, seed)
        noise = np.random.default_rng(seed).dirichlet(np.ones(3), size=votes.shape)
        soft = one_hot(votes, 3)
        soft[:, 0] = 0.6 * soft[:, 0] + 0.4 * noise[:, 0]
        self.soft = soft[80:]
        self.settings = {"intervals": 0.1, "reference": None, "tol": 1e-5, **settings}
        self.labels = {"L_dev": soft[:80], "Y_dev": gold[:80]}
        self.opinions = np.where(np.isnan(self.soft), np.bincount(gold[:80]) / 80, self.soft)

    def fit(self, **settings):
        return fitted(self.soft, 3, {**self.settings, **settings}, **self.labels)

    def largest_mean(self, model, terms):
        """Over the labelings that respect the intervals that the model shows."""
        labeling = cp.Variable((40, 3), nonneg=True)
        limits = [cp.sum(labeling, axis=1) == 1]
        for source, output, label, lower, upper in (
            model.get_intervals().dropna(subset="output").values
        ):
            if output == "(risk)":
                statistic = cp.sum(cp.multiply(labeling, brier(self.opinions[:, source]))) / 40
            else:
                statistic = np.nan_to_num(self.soft[:, source, output]) @ labeling[:, label] / 40
            limits += [lower <= statistic, statistic <= upper]
        return cp.Problem(cp.Maximize(terms(labeling) / 40), limits).solve(cp.CLARABEL)

    def worst_loss(self, model, losses):
        return self.largest_mean(model, lambda labeling: cp.sum(cp.multiply(labeling, losses)))


def brier(probs):
    return ((probs[:, None] - np.eye(3)) ** 2).sum(axis=2)


@pytest.mark.filterwarnings("ignore::snorkel_amcl.WidenedIntervalsWarning")
@pytest.mark.parametrize("solver", ["dual", "lp"])
@pytest.mark.parametrize("seed", range(3))
def test_softmax_value_is_the_largest_entropy(request, seed, solver):
    if solver == "lp":
        request.getfixturevalue("no_dual")
    game = Game(seed)
    model = game.fit(solver=solver)
    value = game.largest_mean(model, lambda labeling: cp.sum(cp.entr(labeling)))
    assert model.duality_gap_ <= 1e-5
    assert model.minimax_value_ == pytest.approx(value, abs=2e-5)
    assert game.worst_loss(model, -np.log(model.predict_proba(game.soft))) <= value + 2e-5


@pytest.mark.filterwarnings("ignore::snorkel_amcl.WidenedIntervalsWarning")
@pytest.mark.parametrize("constraints", ["cells", "risk"])
@pytest.mark.parametrize("seed", range(3))
def test_convex_routes_find_the_best_mix(seed, constraints):
    game = Game(seed, predictor="convex", constraints=constraints)
    by_dual, by_lp = game.fit(), game.fit(solver="lp")
    probs = by_dual.predict_proba(game.soft)
    assert_allclose(probs, np.einsum("rsc,s->rc", game.opinions, by_dual.mixture_), atol=1e-9)
    assert game.worst_loss(by_dual, brier(probs)) == pytest.approx(by_dual.minimax_value_, abs=1e-5)
    assert by_lp.minimax_value_ == pytest.approx(by_dual.minimax_value_, abs=1e-5)
    for mix in np.random.default_rng(seed).dirichlet(np.ones(3), 3):
        other = np.einsum("rsc,s->rc", game.opinions, 0.9 * by_dual.mixture_ + 0.1 * mix)
        assert game.worst_loss(by_dual, brier(other)) >= by_dual.minimax_value_ - 1e-5


@pytest.mark.parametrize("solver", ["dual", "lp"])
def test_softmax_under_risk_constraints(solver):
    game = Game(0, constraints="risk", tol=1e-4, solver=solver)
    model = game.fit()
    value = game.largest_mean(model, lambda labeling: cp.sum(cp.entr(labeling)))
    assert model.minimax_value_ == pytest.approx(value, abs=1e-4)


@pytest.mark.parametrize("lp_solver", ["CLARABEL", "SCIPY"])
def test_lp_solvers_agree(lp_solver):
    game = Game(0, **PAPER)
    found = game.fit(solver="lp", lp_solver=lp_solver)
    assert found.minimax_value_ == pytest.approx(game.fit().minimax_value_, abs=1e-5)


@pytest.mark.parametrize("settings", [{}, {"intervals": "auto", "reference": "estimate"}, PAPER])
def test_the_lp_solver_runs_cvxpy_whatever_the_size(as_if_large, settings):
    as_if_large()
    with pytest.raises(AssertionError, match="went to cvxpy"):
        Game(1, **settings).fit(solver="lp")


@pytest.mark.parametrize("balance", [None, [2, 1, 1]])
@pytest.mark.parametrize("constraints", ["cells", "risk"])
def test_a_large_empty_set_is_widened_by_little_more_than_the_least(
    as_if_large, constraints, balance
):
    votes, gold = make_votes(300)

    def amount():
        given = {"L_dev": votes[:30], "Y_dev": gold[:30], "class_balance": balance}
        with pytest.warns(WidenedIntervalsWarning) as caught:
            fitted(
                votes[30:],
                3,
                {"intervals": 0, "constraints": constraints, "reference": None},
                **given,
            )
        return float(re.search(r"by ([\d.]+),", str(caught[0].message))[1])

    least = amount()
    as_if_large()
    assert least <= amount() <= 1.15 * least


@pytest.mark.filterwarnings("ignore::snorkel_amcl.WidenedIntervalsWarning")
def test_an_empty_set_does_not_pass_for_one_whose_value_is_0():
    """On its way down, the dual of this set stops between 0 and `tol`."""
    votes, gold = make_votes(550, 10, 5, 1, seed=12, accuracy=[0.6] * 10)
    votes = votes[:, [*range(10), *[0] * 15]]
    labels = {"L_dev": votes[500:], "Y_dev": gold[500:]}
    by_dual, by_lp = (
        fitted(votes[:500], 5, {**PAPER, "intervals": 0, "solver": solver}, **labels)
        for solver in ("dual", "lp")
    )
    assert by_dual.minimax_value_ == pytest.approx(by_lp.minimax_value_, abs=2e-3)


def one_good_source(**settings):
    """The even mix that Algorithm 1 starts from is then far from the best."""
    votes, gold = make_votes(60, 3, 2, 1, accuracy=[1, 0.4, 0.4])
    model = fitted(votes, 2, {**PAPER, "intervals": 0.01, **settings}, L_dev=votes, Y_dev=gold)
    start = ((one_hot(votes, 2).mean(axis=1) - np.eye(2)[gold]) ** 2).sum(axis=1).mean()
    return model.minimax_value_, start


def test_algorithm_1_meets_theorem_5():
    epsilon, (value, start) = 0.1, one_good_source()
    assert start - value > 3 * epsilon
    assert -1e-6 <= one_good_source(solver="subgradient", tol=epsilon)[0] - value <= epsilon


def test_algorithm_1_improves_within_a_budget_of_steps():
    value, start = one_good_source()
    with pytest.warns(ConvergenceWarning):
        found = one_good_source(solver="subgradient", tol=1e-9, max_iter=20)[0]
    assert -1e-6 <= found - value < (start - value) / 10


@pytest.mark.parametrize("solver", ["dual", "lp", "subgradient"])
def test_stopping_short_warns_with_a_true_gap(solver):
    game = Game(1, intervals=0.06)
    with pytest.warns(ConvergenceWarning, match="duality gap"):
        early = game.fit(solver=solver, max_iter=1)
    assert 1e-3 < early.minimax_value_ - game.fit().minimax_value_ <= early.duality_gap_


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
def test_a_solver_that_hits_its_limit_gives_no_answer():
    with pytest.raises(SolverError, match="CLARABEL"):
        Game(0).fit(solver="lp", lp_solver="CLARABEL", lp_options={"max_iter": 1})
    with pytest.raises(SolverError, match="CLARABEL"):
        Game(0, **PAPER).fit(solver="lp", lp_solver="CLARABEL", lp_options={"time_limit": 1e-9})
    with pytest.raises(ValueError, match="not installed"):
        Game(0).fit(solver="lp", lp_solver="ABACUS")


@pytest.mark.parametrize("fault", ["crash", "lie"])
def test_a_faulty_solver_is_caught_and_no_other_stands_in(monkeypatch, fault):
    solve, tried = cp.Problem.solve, set()

    def faulty(problem, solver, **options):
        tried.add(solver)
        if fault == "crash":
            raise cp.SolverError("crashed")
        solve(problem, solver=solver, **options)
        for variable in problem.variables():
            variable.value = np.ones(variable.shape)

    monkeypatch.setattr(cp.Problem, "solve", faulty)
    with pytest.raises(SolverError, match="crashed|residual"):
        Game(1).fit(solver="lp")
    assert len(tried) == 1


def test_an_lp_past_its_limit_is_refused_before_it_is_built(monkeypatch):
    monkeypatch.setattr(lp, "MAX_LP_VARIABLES", 50)
    monkeypatch.setattr(cp, "Variable", None)
    for settings in ({"solver": "lp"}, {"solver": "subgradient"}, {**PAPER, "solver": "lp"}):
        with pytest.raises(ValueError, match="past the limit"):
            Game(0).fit(**settings)


@pytest.mark.parametrize("name", ["youtube", "tennis"])
def test_the_lp_route_matches_the_dual_on_real_votes(request, real_set, name):
    votes, gold = real_set(name)
    votes, gold = votes[:2000], gold[:2000]
    settings = {"intervals": 0.002, "reference": None, "tol": 1e-4}
    labels = {"L_dev": votes, "Y_dev": gold}
    by_dual = fitted(votes, gold.max() + 1, settings, **labels)
    request.getfixturevalue("no_dual")
    by_lp = fitted(votes, gold.max() + 1, {**settings, "solver": "lp"}, **labels)
    assert by_dual.minimax_value_ < np.log(gold.max() + 1) - 0.1  # Where both start.
    assert by_lp.minimax_value_ == pytest.approx(by_dual.minimax_value_, abs=1e-4)
    assert np.abs(by_dual.predict_proba(votes) - by_lp.predict_proba(votes)).mean() < 0.005


@pytest.mark.parametrize("solver", ["auto", "lp"])
def test_the_authors_example_has_their_value(real_set, solver):
    votes, gold = real_set("cifar5")
    settings = {**PAPER, "intervals": 0, "solver": solver}
    model = fitted(votes[100:], 5, settings, L_dev=votes[:100], Y_dev=gold[:100])
    assert model.minimax_value_ == pytest.approx(0.5723, abs=1e-4)
