"""Every route reaches the value of a game that is written out afresh here, on all the rows."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

from snorkel_amcl import ConvergenceWarning, SolverError
from snorkel_amcl._game.solvers.convex import ConvexPlayer
from snorkel_amcl._game.solvers.subgradient import schedule
from snorkel_amcl._utils.descent import descend
from tests.synthetic import fitted, make_votes, one_hot

PAPER = {"predictor": "convex", "constraints": "risk"}


class Game:
    def __init__(self, seed, **settings):
        votes, gold = make_votes(120, 3, 3, 0.8, seed)
        noise = np.random.default_rng(seed).dirichlet(np.ones(3), size=votes.shape)
        soft = one_hot(votes, 3)
        soft[:, 0] = 0.6 * soft[:, 0] + 0.4 * noise[:, 0]
        self.soft, self.settings = soft[80:], {"intervals": 0.1, "tol": 1e-5, **settings}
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
def test_softmax_value_is_the_largest_entropy(seed, solver):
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
    by_qp, by_lp = game.fit(), game.fit(solver="lp")
    probs = by_qp.predict_proba(game.soft)
    assert_allclose(probs, np.einsum("rsc,s->rc", game.opinions, by_qp.mixture_), atol=1e-9)
    assert game.worst_loss(by_qp, brier(probs)) == pytest.approx(by_qp.minimax_value_, abs=1e-5)
    assert by_lp.minimax_value_ == pytest.approx(by_qp.minimax_value_, abs=1e-5)
    for mix in np.random.default_rng(seed).dirichlet(np.ones(3), 3):
        other = np.einsum("rsc,s->rc", game.opinions, 0.9 * by_qp.mixture_ + 0.1 * mix)
        assert game.worst_loss(by_qp, brier(other)) >= by_qp.minimax_value_ - 1e-5


@pytest.mark.parametrize("solver", ["dual", "lp"])
def test_softmax_under_risk_constraints(solver):
    game = Game(0, constraints="risk", tol=1e-4, solver=solver)
    model = game.fit()
    value = game.largest_mean(model, lambda labeling: cp.sum(cp.entr(labeling)))
    assert model.minimax_value_ == pytest.approx(value, abs=1e-4)


@pytest.mark.parametrize("lp_solver", ["ECOS", "CLARABEL", "SCIPY"])
def test_lp_solvers_agree(lp_solver):
    game = Game(0, **PAPER)
    found = game.fit(solver="lp", lp_solver=lp_solver)
    assert found.minimax_value_ == pytest.approx(game.fit().minimax_value_, abs=1e-5)


@pytest.mark.parametrize("epsilon", [0.3, 0.02])
def test_algorithm_1_meets_theorem_5(epsilon):
    game = Game(1, **PAPER, intervals=0.02)
    model = game.fit(solver="subgradient", tol=epsilon, max_iter=10**5)
    assert -1e-6 <= model.minimax_value_ - game.fit().minimax_value_ <= epsilon
    player = ConvexPlayer(np.ones((6, 3)), np.full(2, 0.5), None)
    size, count = schedule(player, epsilon, 10**5)
    assert size == pytest.approx(epsilon / 12)
    assert count == pytest.approx(12 * 2 / epsilon**2, abs=1)


def test_algorithm_1_improves_within_a_budget_of_steps():
    game = Game(1, **PAPER, intervals=0.0, solver="subgradient", tol=1e-9)
    with pytest.warns(ConvergenceWarning):
        model = game.fit(max_iter=50)
    start = brier(game.opinions.mean(axis=1))
    assert model.minimax_value_ < game.worst_loss(model, start)
    assert model.minimax_value_ - game.fit(solver="dual", tol=1e-5).minimax_value_ <= np.sqrt(
        24 / 50
    )


@pytest.mark.parametrize("solver", ["dual", "lp", "subgradient"])
def test_stopping_short_warns_with_a_true_gap(solver):
    votes, gold = make_votes()
    labels = {"L_dev": votes[:50], "Y_dev": gold[:50]}
    with pytest.warns(ConvergenceWarning, match="duality gap") as caught:
        early = fitted(votes, 3, {"solver": solver, "max_iter": 1, "tol": 1e-9}, **labels)
    assert caught[0].filename.endswith("synthetic.py")  # The caller of fit.
    value = fitted(votes, 3, {"tol": 1e-7}, **labels).minimax_value_
    assert 0 < early.minimax_value_ - value <= early.duality_gap_ + 1e-7


def test_a_solver_that_hits_its_limit_gives_no_answer():
    with pytest.raises(SolverError, match="ECOS"):
        Game(0).fit(solver="lp", lp_solver="ECOS", lp_options={"max_iters": 1})
    with pytest.raises(SolverError, match="CLARABEL"):
        Game(0, **PAPER).fit(lp_solver="CLARABEL", lp_options={"time_limit": 1e-9})
    with pytest.raises(ValueError, match="not installed"):
        Game(0).fit(solver="lp", lp_solver="ABACUS")


@pytest.mark.parametrize("fault", ["crash", "lie"])
def test_a_faulty_solver_is_caught_and_replaced(monkeypatch, fault):
    solve, game = cp.Problem.solve, Game(0, **PAPER)

    def faulty(problem, solver, **options):
        if solver == "ECOS" and fault == "crash":
            raise cp.SolverError("crashed")
        solve(problem, solver=solver, **options)
        for variable in problem.variables() if solver == "ECOS" else []:
            variable.value = np.ones(variable.shape)

    expected = game.fit().minimax_value_
    monkeypatch.setattr(cp.Problem, "solve", faulty)
    assert game.fit(solver="lp").minimax_value_ == pytest.approx(expected, abs=1e-5)
    with pytest.raises(SolverError, match="crashed|residuals"):
        game.fit(solver="lp", lp_solver="ECOS")


@pytest.mark.parametrize("name", ["youtube", "tennis", "cifar5"])
def test_the_lp_route_matches_the_dual_on_real_votes(real_set, name):
    votes, gold = real_set(name)
    Y = np.where(np.random.default_rng(0).permutation(len(gold)) < 100, gold, -1)
    by_dual, by_lp = (
        fitted(votes, gold.max() + 1, settings, Y_train=Y).predict_proba(votes)
        for settings in ({}, {"solver": "lp", "lp_solver": "ECOS"})
    )
    assert np.abs(by_dual - by_lp).mean() < 0.005


@pytest.mark.parametrize("solver", ["auto", "lp"])
def test_the_authors_example_has_their_value(real_set, solver):
    votes, gold = real_set("cifar5")
    settings = {**PAPER, "intervals": 0, "solver": solver}
    model = fitted(votes[100:], 5, settings, L_dev=votes[:100], Y_dev=gold[:100])
    assert model.minimax_value_ == pytest.approx(0.5723, abs=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_descent_matches_scipy_on_a_lasso(seed):
    rng = np.random.default_rng(seed)
    features, target, penalty = rng.normal(size=(30, 12)), rng.normal(size=30), 3 * rng.random(12)

    def smooth(point):
        residual = features @ point - target
        return residual @ residual / 2, features.T @ residual

    def split(halves):
        return smooth(halves[:12] - halves[12:])[0] + np.tile(penalty, 2) @ halves

    *_, last = descend(smooth, np.ones(12), 30.0, penalty)
    oracle = minimize(split, np.zeros(24), bounds=[(0, None)] * 24, tol=1e-14)
    assert last.value == pytest.approx(oracle.fun, abs=1e-7)
