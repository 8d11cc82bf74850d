"""Simulated panels of sources, and cuts of real sets, for the gate to learn from.

If the estimate fails on some kind of panel, add a family for it here and fit the gate again.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit, logit, ndtri, softmax

from benchmarks import panels
from snorkel_amcl import Sources

Rng = np.random.Generator
CLASSES = {2: 0.5, 3: 0.17, 4: 0.11, 5: 0.1, 7: 0.06, 10: 0.045, 24: 0.015}  # With their shares.


@dataclass(frozen=True, eq=False)
class Case:
    sources: Any  # A matrix of votes, or `Sources`.
    truth: np.ndarray  # (rows, classes): the gold labels, or better the true posterior.
    shares: np.ndarray  # Of the classes.
    balance_given: bool = False


def simulated(rng: Rng) -> Case:
    """A case of a random family and size."""
    family = _choose(rng, FAMILIES)
    n_rows = _log_uniform(rng, 6, 150) if rng.random() < 0.4 else _log_uniform(rng, 150, 5000)
    case = family(rng, int(n_rows), _choose(rng, CLASSES))
    return replace(case, balance_given=case.balance_given or rng.random() < 0.12)


def cut_from(rng: Rng, data: dict[str, Any]) -> Case:
    """Some rows and sources of a real set. Half the cuts may get other classes or class shares."""
    renamed = _renaming(rng, np.bincount(data["y"], minlength=data["n_classes"]))
    if natural := rng.random() < 0.5 and data["n_classes"] <= 10:
        renamed = np.append(np.arange(data["n_classes"]), -1)
    k, gold = renamed.max() + 1, renamed[data["y"]]
    size = int(min(_log_uniform(rng, 100, 10_000), 4000))
    rows = rng.permutation(len(gold))[:size] if natural else _rebalanced(rng, gold, k)[:size]
    width = data["L"].shape[1]
    n_sources = width if rng.random() < 0.4 else rng.integers(max(3, width // 4), width + 1)
    columns = rng.permutation(width)[:n_sources]
    sources: Any = renamed[data["L"][rows][:, columns]]
    if "soft" in data and rng.random() < 0.5:
        soft = data["soft"][rows][:, columns] @ (renamed[:-1, None] == np.arange(k)) + 1e-9
        sources = Sources(soft=soft / soft.sum(axis=2, keepdims=True))
    elif rng.random() < 0.1:  # Add a source that guesses.
        guesses = np.where((sources >= 0).any(axis=1), rng.integers(k, size=len(rows)), -1)
        sources = np.column_stack([sources, guesses])
    elif rng.random() < 0.2:  # Repeat one source.
        copies = np.full(rng.integers(1, 10), rng.integers(sources.shape[1]))
        sources = np.column_stack([sources, sources[:, copies]])
    return Case(sources, np.eye(k)[gold[rows]], _shares_in(gold[rows], k), rng.random() < 0.15)


def _renaming(rng: Rng, counts: np.ndarray) -> np.ndarray:
    """Each class's new number, or -1 if it is dropped. The last entry is for abstentions."""
    most = np.count_nonzero(counts)
    k = most if rng.random() < 0.65 else rng.integers(2, min(most, 7) + 1)
    k = k if k <= 10 else max(allowed for allowed in CLASSES if allowed <= k)
    order = rng.choice(len(counts), most, replace=False, p=counts / counts.sum())
    renamed = np.full(len(counts) + 1, -1)
    renamed[order[:k]] = np.arange(k)
    if most <= 10 and rng.random() < 0.5:  # The other classes are merged into those.
        renamed[order[k:]] = rng.integers(k, size=most - k)
    return renamed


def _rebalanced(rng: Rng, gold: np.ndarray, k: int) -> np.ndarray:
    """A sample of the rows that have a class, with their balance kept, moved or made lopsided."""
    rows = np.flatnonzero(gold >= 0)
    chance = np.exp(rng.normal(0, rng.choice([0, 0, 0.7]), k))
    if rng.random() < 0.45:
        others = _log_uniform(rng, 0.02, 0.3) if k == 2 else rng.uniform(0.2, 1)
        chance = np.append(1, np.full(k - 1, others / (k - 1))) / np.bincount(gold[rows])
    chance = chance[gold[rows]]
    size = int(chance.sum() / chance.max()) + 1
    return rows[np.argsort(rng.exponential(size=len(rows)) / chance)[:size]]


# Sources that are independent given the class. Their true posterior is known.


def textbook(rng: Rng, n: int, k: int) -> Case:
    """One of the benchmark's families: crowds, stuck workers, copies, rare classes and so on."""
    drawn = list(panels.families(rng).values())
    return _from_tables(rng, n, drawn[rng.integers(len(drawn))])


def random_tables(rng: Rng, n: int, k: int) -> Case:
    """Any confusion tables with a heavy diagonal, and abstention that depends on the class."""
    tables = rng.random((int(_log_uniform(rng, 4, 20)), k, k + 1)) + (k - 1) * np.eye(k, k + 1)
    tables[:, :, k] *= (
        _log_uniform(rng, 0.3, 5) if rng.random() < 0.8 else _log_uniform(rng, 5, 300)
    )
    tables /= tables.sum(axis=2, keepdims=True)
    return _from_tables(rng, max(n, 200), panels.Panel(_shares(rng, k), list(tables)))


def plain_voters(rng: Rng, n: int, k: int) -> Case:
    """From one to a hundred sources of mixed skill."""
    low = rng.uniform(0, 0.7)
    skills = rng.uniform(low, rng.uniform(max(low, 0.5), 1), int(_log_uniform(rng, 1.5, 100)))
    coverage = min(_log_uniform(rng, 1, 30) / len(skills), 1)
    return _from_tables(rng, n, panels.Panel(_shares(rng, k), panels.voters(k, skills, coverage)))


def few_voters(rng: Rng, n: int, k: int) -> Case:
    """Three to six voters on many rows, where a class may be rare."""
    skills = rng.uniform(0.3, 0.95, rng.choice([3, 3, 3, 4, 5, 6]))
    rare = _log_uniform(rng, 0.01, 0.5)
    shares = _shares(rng, k) if k > 2 else np.array([1 - rare, rare])
    tables = panels.voters(k, skills, min(rng.uniform(0.5, 2), 1))
    return _from_tables(rng, int(_log_uniform(rng, 300, 10_000)), panels.Panel(shares, tables))


def stuck_workers(rng: Rng, n: int, k: int) -> Case:
    """A few items, and a few good workers beside up to as many who always give one answer."""
    good = panels.voters(k, rng.uniform(0.6, 0.98, rng.integers(2, 6)))
    stuck = panels.voters(k, np.zeros(rng.integers(1, len(good) + 1)))
    stuck = [panels.leaning(table, rng.choice([0, 0, 0, 1]), 1) for table in stuck]
    shares = rng.dirichlet(np.full(k, 8.0))
    return _from_tables(rng, rng.integers(8, 40), panels.Panel(shares, good + stuck))


def idle_workers(rng: Rng, n: int, k: int) -> Case:
    """A crowd in which some workers give one answer to every item that they get."""
    count, coverage = rng.integers(8, 40), rng.uniform(3, 7)
    good = panels.voters(k, rng.uniform(0.3, 0.9, count), coverage / count)
    idle = panels.rules(k, 0, np.full(rng.integers(1, count // 2 + 1), coverage / count), 1)
    return _from_tables(rng, n, panels.Panel(rng.dirichlet(np.full(k, 8.0)), good + idle))


def positive_rules(rng: Rng, n: int, k: int) -> Case:
    """Precise rules for a rare class and none for the other, with the balance given."""
    recalls = rng.uniform(0.1, 0.6, rng.integers(2, 12))
    tables = panels.rules(2, 1, recalls, rng.uniform(0.005, 0.06, len(recalls)))
    rare = _log_uniform(rng, 0.01, 0.3)
    return _from_tables(rng, 2 * n, panels.Panel(np.array([1 - rare, rare]), tables, True))


def broad_rules(rng: Rng, n: int, k: int) -> Case:
    """Precise rules for every class, beside rules that fire on most rows of any class."""
    count = rng.integers(2 * k, 5 * k + 1)
    recalls, leaks = rng.uniform(0.1, 0.5, count), rng.uniform(0.02, 0.2, count) / (k - 1)
    precise = panels.rules(k, np.arange(count) % k, recalls, leaks)
    recalls = rng.uniform(0.4, 0.95, rng.integers(1, 6))
    broad = panels.rules(k, rng.integers(k), recalls, rng.uniform(0.5, 0.95))
    shares = rng.dirichlet(np.full(k, 8.0))
    return _from_tables(rng, max(n, 100), panels.Panel(shares, precise + broad))


# Sources that err together, or that see different rows.


def judges(rng: Rng, n: int, k: int) -> Case:
    """Models and prompts that share errors and biases. Some abstain, at random or where unsure."""
    gold, shares = _gold(rng, n, k)
    scores = _scores(rng, gold, shares, _n_sources(rng), _dependence(rng))
    m = scores.shape[1]
    partial = rng.random(m) < rng.choice([0, 0.3, 1])
    coverage = np.where(partial, rng.uniform(rng.uniform(0.05, 0.9), 1, m), 1)
    doubt = rng.random((n, m))
    if rng.random() < 0.3:
        doubt = (-scores.max(axis=2)).argsort(axis=0).argsort(axis=0) / n
    votes = np.where(doubt < coverage, scores.argmax(axis=2), -1)
    return Case(_with_copies(rng, votes), np.eye(k)[gold], shares)


def echoing_judges(rng: Rng, n: int, k: int) -> Case:
    """Middling judges that share most of their mistakes, so that their agreement means little."""
    gold, shares = _gold(rng, n, k)
    m, shared = rng.integers(4, 20), rng.uniform(0.5, 0.9)
    noise = shared**0.5 * rng.normal(size=(n, 1, k)) + (1 - shared) ** 0.5 * rng.normal(
        size=(n, m, k)
    )
    scores = rng.uniform(0.5, 1.5) * np.eye(k)[gold, None] + noise + rng.normal(0, 0.15, (m, k))
    return Case(scores.argmax(axis=2), np.eye(k)[gold], shares)


def eager_prompts(rng: Rng, n: int, k: int) -> Case:
    """Prompts that all say yes too often, and on much the same rows."""
    gold, m = 1 * (rng.random(n) < rng.uniform(0.05, 0.45)), rng.integers(4, 16)
    noise = _noise(rng, n, m, 1, rng.uniform(0.3, 0.8))[:, :, 0]
    bars = rng.normal(rng.uniform(-0.3, 0.5), 0.4, m)
    votes = 1 * (rng.uniform(1, 2.5) * gold[:, None] + noise > bars)
    return Case(votes, np.eye(2)[gold], _shares_in(gold, 2))


def crowd(rng: Rng, n: int, k: int) -> Case:
    """Workers of very unequal activity, a few of whom answer each item."""
    gold, shares = _gold(rng, min(n, 1500), k)
    m = int(_log_uniform(rng, 10, 150))
    answers = _scores(rng, gold, shares, m, 0.4 * _dependence(rng)).argmax(axis=2)
    activity = np.exp(rng.normal(0, rng.uniform(0, 1.5), m))
    # Items are mostly handed out in batches, and a worker answers all of a batch or none of it.
    n_batches = min(int(_log_uniform(rng, 4, 3000)), len(gold))
    batch = rng.integers(n_batches, size=len(gold))
    asked = rng.random((n_batches, m)) < rng.uniform(2, 9) * activity / activity.sum()
    return Case(np.where(asked[batch], answers, -1), np.eye(k)[gold], shares)


def large_crowd(rng: Rng, n: int, k: int) -> Case:
    """Up to thousands of workers, each of whom answers a few of the items."""
    gold, shares = _gold(rng, int(_log_uniform(rng, 10, 300)), min(k, 5))
    m, k = int(_log_uniform(rng, 100, 3000)), len(shares)
    skills = rng.beta(rng.uniform(1, 4), 2, m) * rng.uniform(0.2, 1, (len(gold), 1)) ** rng.random()
    habits = rng.choice(k, skills.shape, p=rng.dirichlet(np.full(k, 10.0)))
    answers = np.where(rng.random(skills.shape) < skills, gold[:, None], habits)
    asked = rng.random(answers.shape) < _log_uniform(rng, 1, 12) / len(gold)
    return Case(np.where(asked, answers, -1), np.eye(k)[gold], shares)


def teams(rng: Rng, n: int, k: int) -> Case:
    """Equally good teams, each on a batch with its own mix of classes."""
    n_teams, size = rng.integers(2, 5), rng.integers(3, 6)
    team = rng.integers(n_teams, size=n)
    mixes = rng.dirichlet(np.full(k, rng.uniform(0.3, 2)), n_teams)
    gold = (rng.random((n, 1)) > mixes[team].cumsum(axis=1)[:, :-1]).sum(axis=1)
    skills = rng.uniform(0.5, 0.9) + rng.normal(0, 0.05, n_teams * size)
    shape = n, len(skills)
    answers = np.where(rng.random(shape) < skills, gold[:, None], rng.integers(k, size=shape))
    votes = np.where(team[:, None] == np.arange(len(skills)) // size, answers, -1)
    return Case(votes, np.eye(k)[gold], _shares_in(gold, k))


def keyword_rules(rng: Rng, n: int, k: int) -> Case:
    """Rules that fire on overlapping rows, sometimes beside a few models."""
    gold, shares = _gold(rng, n, k)
    dependence, m = _dependence(rng), max(_n_sources(rng), k)
    votes = _rules(rng, gold, shares, m, 0.8 * dependence)
    if rng.random() < 0.3:
        models = _scores(rng, gold, shares, rng.integers(1, 6), dependence).argmax(axis=2)
        votes = np.hstack(
            [votes, np.where(rng.random(models.shape) < rng.uniform(0.3, 2), models, -1)]
        )
    if rng.random() < 0.15:  # Some rules are the branches of one `if`, so only the first fires.
        branches = rng.permutation(m)[: rng.integers(2, m + 1)]
        votes[:, branches] = np.where(
            (votes[:, branches] >= 0).cumsum(axis=1) > 1, -1, votes[:, branches]
        )
    return Case(_with_copies(rng, votes), np.eye(k)[gold], shares)


def rules_on_a_cue(rng: Rng, n: int, k: int) -> Case:
    """Rules that all read one cue, which at times misleads, so that they hardly ever conflict."""
    gold, shares = _gold(rng, n, k)
    cue = np.where(rng.random(n) < rng.uniform(0.6, 0.97), gold, rng.choice(k, n, p=shares))
    label = np.arange(k * rng.integers(1, 5)) % k
    rates = np.where(cue[:, None] == label, rng.uniform(0.2, 0.95), _log_uniform(rng, 1e-4, 0.02))
    fires = _noise(rng, n, len(label), 1, rng.uniform(0, 0.97))[:, :, 0] < ndtri(rates)
    return Case(np.where(fires, label, -1), np.eye(k)[gold], shares)


def narrow_sources(rng: Rng, n: int, k: int) -> Case:
    """Sources that each join a few rules, so that they name some of the classes."""
    gold, shares = _gold(rng, n, k)
    m, per_source = max(_n_sources(rng), k // 2 + 1), rng.integers(2, 5)
    rules = _rules(rng, gold, shares, m * per_source, 0.8 * _dependence(rng))
    rules = rules[:, rng.permutation(rules.shape[1])].reshape(n, m, per_source)
    fired = rules >= 0
    # A source that fires may tell its own classes apart poorly.
    said = np.where(rng.random((n, m, 1)) < rng.choice([0, 0.3, 1]), rng.random(rules.shape), fired)
    named = np.take_along_axis(rules.max(axis=0)[None], said.argmax(axis=2)[:, :, None], axis=2)
    return Case(np.where(fired.any(axis=2), named[:, :, 0], -1), np.eye(k)[gold], shares)


def copied_source(rng: Rng, n: int, k: int) -> Case:
    """Independent sources, one of which is there many times."""
    skills = rng.uniform(0.3, 0.75) + rng.normal(0, 0.08, rng.integers(4, 12))
    skills[0] *= rng.uniform(0.2, 1.2)
    tables = panels.voters(k, skills.clip(0, 0.95), min(rng.uniform(0.5, 1.5), 1))
    copies, slips = int(_log_uniform(rng, 1, 25)), rng.choice([0, 0, 0.02, 0.05, 0.1])
    shares = rng.dirichlet(np.full(k, 10.0))
    return _from_tables(rng, n, panels.Panel(shares, tables, False, copies, slips))


def reversed_rule(rng: Rng, n: int, k: int) -> Case:
    """Precise rules that fire together, and one whose author named the wrong class."""
    k = min(k, 4)
    shares = rng.dirichlet(np.full(k, 12.0))
    gold, m = rng.choice(k, max(n, 300), p=shares), k * rng.integers(3, 9) + 1
    label, recall = np.arange(m) % k, rng.uniform(0.1, 0.5, m)
    rates = np.where(gold[:, None] == label, recall, recall * _log_uniform(rng, 1e-4, 0.05))
    fires = _noise(rng, len(gold), m, 1, rng.uniform(0, 0.7))[:, :, 0] < ndtri(rates)
    fires[:, 0] = rng.random(len(gold)) < rates[:, 0]
    label[0] = 1
    return Case(np.where(fires, label, -1), np.eye(k)[gold], shares)


# Sources that do not vote for one class.


def soft_votes(rng: Rng, n: int, k: int) -> Case:
    """Classifiers' probabilities, which may be too sure or not sure enough."""
    gold, shares = _gold(rng, min(n, 1500), k)
    soft = _probabilities(rng, gold, shares, rng.integers(1, 9))
    return Case(Sources(soft=soft), np.eye(k)[gold], shares)


def strong_classifiers(rng: Rng, n: int, k: int) -> Case:
    """Trained networks, which are nearly sure and right on most rows, and share the hard ones."""
    gold, shares = _gold(rng, min(n, 1500), k)
    ease = rng.uniform(3, 7) * rng.normal(1, 0.35, (len(gold), 1, 1))
    noise = _noise(rng, len(gold), rng.integers(2, 9), k, rng.uniform(0.3, 0.85))
    scores = ease * np.eye(k)[gold, None] + noise
    soft = softmax(scores * _log_uniform(rng, 1, 5), axis=2)
    return Case(Sources(soft=soft), np.eye(k)[gold], shares)


def attributes(rng: Rng, n: int, k: int) -> Case:
    """Detectors of attributes, each with a signature that says which classes have it."""
    gold, shares = _gold(rng, min(n, 1000), max(k, 3))
    detectors = _detectors(rng, gold, len(shares), int(_log_uniform(rng, 6, 80)))
    return Case(Sources(**detectors), np.eye(len(shares))[gold], shares)


def mixed_kinds(rng: Rng, n: int, k: int) -> Case:
    """Rules beside a classifier or two, and at times some detectors."""
    gold, shares = _gold(rng, min(n, 1500), k)
    votes = _rules(rng, gold, shares, k + rng.integers(10), 0.8 * _dependence(rng))
    soft = _probabilities(rng, gold, shares, rng.integers(1, 3))
    detectors = _detectors(rng, gold, k, rng.integers(3, 15)) if rng.random() < 0.6 else {}
    return Case(Sources(votes, soft, **detectors), np.eye(k)[gold], shares)


def exclusions(rng: Rng, n: int, k: int) -> Case:
    """Sources that each rule out a class, beside a few that vote."""
    gold, shares = _gold(rng, min(n, 1500), max(k, 3))
    scores = _scores(rng, gold, shares, rng.integers(4, 14), _dependence(rng))
    n_voters = rng.integers(3)
    votes = scores[:, :n_voters].argmax(axis=2) if n_voters else None
    sources = Sources(votes, excluded=scores[:, n_voters:].argmin(axis=2))
    return Case(sources, np.eye(len(shares))[gold], shares)


FAMILIES: dict[Callable[[Rng, int, int], Case], float] = {
    textbook: 42,
    random_tables: 5,
    plain_voters: 9,
    few_voters: 6,
    stuck_workers: 3,
    idle_workers: 2,
    positive_rules: 4,
    broad_rules: 2,
    judges: 10,
    echoing_judges: 4,
    eager_prompts: 1.5,
    crowd: 7,
    large_crowd: 1.5,
    teams: 6,
    keyword_rules: 13,
    rules_on_a_cue: 2,
    narrow_sources: 4,
    copied_source: 5,
    reversed_rule: 5,
    soft_votes: 5,
    strong_classifiers: 2.5,
    attributes: 3,
    mixed_kinds: 2.5,
    exclusions: 1,
}


def _choose(rng: Rng, weights: dict[Any, float]) -> Any:
    chances = np.array(list(weights.values()))
    return list(weights)[rng.choice(len(chances), p=chances / chances.sum())]


def _log_uniform(rng: Rng, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _n_sources(rng: Rng) -> int:
    return int(_log_uniform(rng, 3, 16) if rng.random() < 0.75 else _log_uniform(rng, 16, 80))


def _dependence(rng: Rng) -> float:
    """The share of their noise that sources have in common."""
    return rng.uniform(0, 0.85) * (rng.random() < 0.7)


def _shares(rng: Rng, k: int) -> np.ndarray:
    """Mostly near even, and otherwise with one common class."""
    if rng.random() < 0.7:
        return rng.dirichlet(np.full(k, _log_uniform(rng, 2, 60)))
    rest = _log_uniform(rng, 0.01, 0.35) if k == 2 else rng.uniform(0.08, 0.5)
    return rng.permutation(np.append(1 - rest, rest * rng.dirichlet(np.full(k - 1, 3.0))))


def _shares_in(gold: np.ndarray, k: int) -> np.ndarray:
    return (np.bincount(gold, minlength=k) + 0.5) / (len(gold) + k / 2)


def _gold(rng: Rng, n: int, k: int) -> tuple[np.ndarray, np.ndarray]:
    shares = _shares(rng, k)
    return rng.choice(k, n, p=shares), shares


def _from_tables(rng: Rng, n: int, panel: panels.Panel) -> Case:
    votes, _, posterior = panel.draw(rng, n)
    shares = panel.shares.reshape(-1, posterior.shape[1]).sum(axis=0)
    return Case(votes, posterior, shares, panel.balance_given)


def _noise(rng: Rng, n: int, m: int, k: int, dependence: float) -> np.ndarray:
    """(rows, sources, classes) standard normal, partly shared by all and partly within groups."""
    own = rng.standard_normal((n, m, k), np.float32)
    if not dependence:
        return own
    groups, by_all = rng.integers(rng.integers(1, m + 1), size=m), rng.random()
    common = by_all**0.5 * rng.standard_normal((n, 1, k), np.float32)
    in_group = (1 - by_all) ** 0.5 * rng.standard_normal((n, groups.max() + 1, k), np.float32)
    shared = np.clip(rng.normal(dependence, 0.15, (m, 1)), 0, 0.97).astype(np.float32)
    return np.sqrt(shared) * (common + in_group)[:, groups] + np.sqrt(1 - shared) * own


def _scores(
    rng: Rng, gold: np.ndarray, shares: np.ndarray, m: int, dependence: float
) -> np.ndarray:
    """(rows, sources, classes): how strongly each source leans to each class."""
    n, k = len(gold), len(shares)
    skill = _log_uniform(rng, 0.6, 3.5) * (1 + 0.15 * np.log(k / 2))
    skills = skill * np.exp(rng.normal(0, rng.uniform(0.05, 0.6), m))
    bias = rng.normal(0, rng.choice([0, 0.2, 0.5, 0.8]), (m, k))
    bias += rng.normal(0, rng.choice([0, 0.5]) * dependence, k)
    bias += rng.choice([0, 0, 0.3, 0.6]) * np.log(shares)
    favourite = rng.integers(k)
    for source in range(min(rng.binomial(m, rng.choice([0, 0, 0.15, 0.35])), (m - 1) // 2)):
        role = _choose(rng, {"guesser": 0.45, "stuck": 0.25, "liar": 0.08, "expert": 0.22})
        skills[source] *= {"guesser": 0.03, "stuck": 0.3, "liar": -0.8, "expert": 2.2}[role]
        bias[source, favourite] += rng.uniform(2.5, 8) * (role == "stuck")
    likeness = rng.choice([0, 0.6]) * (k > 2) * rng.random((k, k)) ** 3  # Of two classes.
    np.fill_diagonal(likeness, np.exp(rng.normal(0, rng.choice([0, 0.3]), k)))
    ease = 1 + rng.uniform(0, 0.8) * (dependence > 0) * rng.standard_normal((n, 1))
    signal = (likeness[gold] * ease).astype(np.float32)[:, None] * skills[:, None].astype(
        np.float32
    )
    return signal + bias.astype(np.float32) + _noise(rng, n, m, k, dependence)


def _rules(rng: Rng, gold: np.ndarray, shares: np.ndarray, m: int, dependence: float) -> np.ndarray:
    """Votes of rules. Each names one class, and fires more often on it."""
    k = len(shares)
    interest = rng.dirichlet(np.full(k, _log_uniform(rng, 1, 20))) * shares ** rng.uniform(
        -0.3, 0.5
    )
    label = np.append(np.arange(k), rng.choice(k, m - k, p=interest / interest.sum()))
    if k == 2 and rng.random() < 0.12:
        label[:] = shares.argmin()
    recall = _log_uniform(rng, 0.3, 4) * min(0.3, k / m)
    recall = np.minimum(recall * np.exp(rng.normal(0, rng.uniform(0.3, 1.3), m)), 0.9)
    rarity = np.maximum(-logit(shares[label]), 0)
    lift = rng.uniform(0.9, 3) + rng.uniform(0.4, 1) * rarity + rng.normal(0, 0.4, k)[label]
    lift -= rng.uniform(0, 0.8) * (np.log(recall) - np.log(recall).mean())  # Broad rules err more.
    lift = np.maximum(lift + rng.normal(0, rng.uniform(0.2, 1), m), -0.3)
    by_class = np.exp(rng.normal(0, rng.choice([0, 0.8]) * (k > 2), (k, m)))
    false_alarms = expit(logit(recall) - lift) * by_class
    rates = np.clip(np.where(np.arange(k)[:, None] == label, recall, false_alarms), 1e-6, 0.95)
    # Mostly, only rules for the same class share their noise.
    shared = label * (rng.random() < 0.75)
    noise = _noise(rng, len(gold), m, k, dependence)[:, np.arange(m), shared]
    # Rows are about topics, each of which some rules were written for.
    n_topics = rng.integers(2, 3 * k + 3)
    topics = rng.choice([0, 0.4, 0.8]) * (dependence > 0) * rng.standard_normal((n_topics, m))
    noise = noise + topics[rng.integers(n_topics, size=len(gold))]
    return np.where(noise < ndtri(rates)[gold] * np.sqrt(1 + topics.var()), label, -1)


def _probabilities(rng: Rng, gold: np.ndarray, shares: np.ndarray, m: int) -> np.ndarray:
    """(rows, sources, classes): classifiers' outputs, each calibrated to within a random factor."""
    k, scores = len(shares), _scores(rng, gold, shares, m, rng.uniform(0, 0.85))
    # With standard normal noise, the true class's lead is the factor that calibrates a score.
    lead = (scores[np.arange(len(gold)), :, gold] - scores.mean(axis=2)).mean(axis=0) * k / (k - 1)
    sharpness = np.maximum(lead, 0.3) * np.exp(rng.normal(0, 0.7) + rng.normal(0, 0.3, m))
    return softmax(scores * sharpness[:, None], axis=2)


def _detectors(rng: Rng, gold: np.ndarray, k: int, m: int) -> dict[str, np.ndarray]:
    """The arguments of `Sources` for attributes. Each class looks a little unlike its signature."""
    signatures = rng.random((k, m)) < rng.uniform(0.25, 0.6)
    skill = rng.uniform(0.2, 1.5) * rng.uniform(0, 2, m)
    looks = skill * (signatures - 0.5) + rng.normal(0, rng.uniform(0, 0.5), signatures.shape)
    scores = looks[gold] + _noise(rng, len(gold), m, 1, 0.6 * _dependence(rng))[:, :, 0]
    found = expit(2 * scores) if rng.random() < 0.4 else scores > 0
    return {"attributes": found, "signatures": signatures}


def _with_copies(rng: Rng, votes: np.ndarray) -> np.ndarray:
    """Now and then, some sources become exact or near copies of another."""
    n, m = votes.shape
    for _ in range(rng.integers(1, 3) if m > 3 and rng.random() < 0.15 else 0):
        original, *copies = rng.permutation(m)[: rng.integers(2, max(3, int(0.7 * m)))]
        slips = rng.random((n, len(copies))) < rng.choice([0, 0.02, 0.1])
        others = votes[rng.integers(n, size=slips.shape), original]
        votes[:, copies] = np.where(slips, others, votes[:, [original]])
    return votes
