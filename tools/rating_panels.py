"""Simulated ratings, in the situations that raters are ordinarily in, and cuts of real sets."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from tools.tuning import Problem, log_uniform

FAMILIES = [
    "equal raters",
    "unequal raters",
    "crowd",
    "sparse crowd",
    "teams on batches",
    "judges who err together",
    "judges who are all off",
    "one judge on another scale",
    "raters who say nothing",
    "raters who know or guess",
    "errors that ignore the order",
    "mostly the lowest rating",
    "probabilities",
    "few rows",
]


def rounded_mean(votes: np.ndarray) -> np.ndarray:
    """The baseline. A rater who gives probabilities counts with the likeliest rating."""
    votes = votes.argmax(axis=2) if votes.ndim == 3 else votes
    means = np.ma.masked_less(votes, 0).mean(axis=1)
    return np.rint(means.filled(means.mean())).astype(int)


def simulate(family: str, rng: np.random.Generator) -> Problem:
    """A rating is a leniency, plus a slope times the row's level, plus noise, then rounded."""
    n_steps = int(
        rng.choice([3, 4, 5, 7, 10, 11, 21, 101], p=np.array([3, 3, 8, 2, 2, 3, 1, 1]) / 23)
    )
    if family in ("one judge on another scale", "errors that ignore the order", "probabilities"):
        n_steps = int(rng.choice([10, 11, 101] if "scale" in family else [3, 4, 5, 7, 10]))
    n_rows = log_uniform(rng, 8, 80) if family == "few rows" else log_uniform(rng, 100, 2500)
    seen = _who_rates_what(family, n_rows, rng)
    n_raters, top = seen.shape[1], n_steps - 1
    level = _levels(family, seen, top, rng)
    # Either the raters see the very rating, or they see a level that it is rounded from.
    gold = np.clip(np.rint(level), 0, top).astype(int)
    level = gold if rng.random() < 0.5 else level

    unit = (top / 4) ** 0.8  # Noise grows a little more slowly than the scale.
    variety = 0.0 if family == "equal raters" else rng.uniform(0.1, 1)
    variety *= rng.random() < 0.5 or not re.search("teams|few rows|nothing", family)
    noise = unit * rng.uniform(0.3, 1.2) * rng.lognormal(0, 0.6 * variety, n_raters)
    leniency = unit * rng.normal(0, 0.6 * variety * rng.random(), n_raters)
    slope = 1 + rng.normal(0, 0.25 * variety * rng.random(), n_raters)
    seen_level = np.tile(level[:, None].astype(float), n_raters)
    if family == "judges who err together" or rng.random() < (0.6 if "off" in family else 0.25):
        seen_level += unit * rng.uniform(0.1, 0.9) * rng.normal(size=(n_rows, 1))
        clique = rng.integers(3, size=n_raters)  # Such as the prompts of one language model.
        seen_level += unit * rng.uniform(0, 0.6) * rng.normal(size=(n_rows, 3))[:, clique]
        noise *= rng.uniform(0.4, 1)
    if family == "judges who are all off":
        leniency += unit * rng.normal(0, 0.8)
        slope *= rng.choice([1, rng.uniform(0.6, 1.1)])
    scores = (
        top / 2 + leniency + slope * (seen_level - top / 2) + noise * rng.normal(size=seen.shape)
    )
    if family == "probabilities":
        doubt = unit * rng.uniform(0.2, 1.3) * rng.lognormal(0, 0.2, (n_raters, 1))
        gaps = np.arange(n_steps) - np.clip(scores, -0.5, top + 0.5)[:, :, None]
        return Problem(softmax(-((gaps / doubt) ** 2) / 2, axis=2), gold, n_steps, ordinal=True)
    votes = _with_habits(family, np.clip(np.rint(scores), 0, top).astype(int), gold, top, rng)
    return Problem(np.where(seen, votes, -1), gold, n_steps, ordinal=True)


def cut(ratings: Problem, rng: np.random.Generator) -> Problem:
    """Some rows of a real set, with some of their ratings, and perhaps with the scale reversed."""
    rows = rng.permutation(len(ratings.gold))[: log_uniform(rng, 60, 4000)]
    votes, gold, top = ratings.votes[rows], ratings.gold[rows], ratings.n_classes - 1
    if (votes >= 0).mean() > 0.5:
        votes = votes[:, rng.permutation(votes.shape[1])[: log_uniform(rng, 2, 50)]]
    else:
        votes = np.where(rng.random(votes.shape) < rng.uniform(0.4, 1.3), votes, -1)
    if rng.random() < 0.5:
        votes, gold = np.where(votes < 0, -1, top - votes), top - gold
    rated = votes >= 0
    rows, raters = rated.any(axis=1), rated.any(axis=0)
    return replace(ratings, votes=votes[rows][:, raters], gold=gold[rows])


def _who_rates_what(family: str, n_rows: int, rng: np.random.Generator) -> np.ndarray:
    """(rows, raters): True where a rater gives a rating."""
    if family == "teams on batches":
        n_teams, size = rng.integers(2, 6, size=2)
        seen = (np.arange(n_rows) * n_teams // n_rows)[:, None] == np.arange(n_teams).repeat(size)
        return seen | (rng.random((n_rows, 1)) < rng.choice([0, 0, 0.02]))  # Rows for all teams.
    either = family in ("raters who know or guess", "errors that ignore the order")
    if "crowd" in family or (either or "lowest" in family) and rng.random() < 0.5:
        per_row = log_uniform(rng, *((1, 5) if family == "sparse crowd" else (3, 10)))
        per_rater = log_uniform(rng, *((5, 40) if family == "sparse crowd" else (25, 300)))
        n_raters = int(np.clip(n_rows * per_row // per_rater, per_row + 3, 300))
        eagerness = rng.normal(0, rng.uniform(0, 1.5), n_raters)
        draws = eagerness + rng.gumbel(size=(n_rows, n_raters))
        return draws >= np.sort(draws, axis=1)[:, [-per_row]]
    least = {"one judge on another scale": 3, "raters who say nothing": 4}.get(family, 2)
    n_raters = log_uniform(rng, least, 30 if "judges" in family else 10)
    seen = rng.random((n_rows, n_raters)) < rng.choice([1, 1, 0.9, 0.6])
    seen[np.arange(n_rows), rng.integers(n_raters, size=n_rows)] = True
    return seen


def _levels(family: str, seen: np.ndarray, top: int, rng: np.random.Generator) -> np.ndarray:
    n_rows = len(seen)
    if family == "teams on batches":
        batch = rng.uniform(0.15, 0.85, seen.shape[1])[seen.argmax(axis=1)]
        return top * rng.normal(batch, rng.uniform(0.1, 0.25))
    if family == "mostly the lowest rating":
        return top * rng.beta(1, 1.5, n_rows) * (rng.random(n_rows) < rng.uniform(0.2, 0.7))
    return (top + 1) * rng.beta(*np.exp(rng.uniform(-0.4, 1.4, 2)), n_rows) - 0.5


def _with_habits(
    family: str, votes: np.ndarray, gold: np.ndarray, top: int, rng: np.random.Generator
) -> np.ndarray:
    """The ratings, with whatever departs from a noisy look at the level."""
    n_raters = votes.shape[1]
    if family == "one judge on another scale":
        votes[:, 0] = np.rint(votes[:, 0] * rng.choice([0.1, 0.45] if top > 50 else [0.3, 0.45]))
    if family == "errors that ignore the order":
        tables = rng.dirichlet(np.full(top + 1, rng.choice([0.3, 1, 10])), (n_raters, top + 1))
        bounds = tables.cumsum(axis=2)[:, gold, :-1].swapaxes(0, 1)
        votes = (rng.random((*votes.shape, 1)) > bounds).sum(axis=2)
    if family in ("raters who know or guess", "errors that ignore the order"):
        votes = np.where(rng.random(votes.shape) < rng.beta(3, 3, n_raters), gold[:, None], votes)
    if family == "mostly the lowest rating":  # Raters who notice nothing give it too.
        noticed = np.where(gold > 0, rng.uniform(0.6, 1), rng.uniform(0.1, 0.6))[:, None]
        votes = votes * (rng.random(votes.shape) < noticed)
    if top > 50 and rng.random() < 0.5:
        votes = np.rint(votes / 5).astype(int) * 5
    chance = {"equal raters": 0, "raters who say nothing": 1}.get(family, 0.5)
    if n_raters > 3 and rng.random() < chance:
        careless = (rng.random(n_raters) < rng.uniform(0, 0.35)) * rng.uniform(0.5, 1, n_raters)
        if family == "raters who say nothing":
            careless = np.arange(n_raters) < rng.integers(1, n_raters // 3 + 1)
        favourite = rng.integers(top + 1, size=n_raters)
        guess = np.where(
            rng.random(n_raters) < 0.3, favourite, rng.integers(top + 1, size=votes.shape)
        )
        votes = np.where(rng.random(votes.shape) < careless, guess, votes)
    return votes
