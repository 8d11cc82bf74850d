"""Ordinary situations with several labels: simulated panels, and cuts of real sets.

The votes `L` are (rows, sources, labels) of 1, 0 and -1, and the truth `y` is (rows, labels).
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from tools.tuning import Problem, log_uniform

# A pair is a range to draw from, once for a panel. `hit` and `false` are ranges over the sources:
# the chance of a yes with the label, and the number of false yeses for each true label.
USUAL = {
    "n_labels": (3, 25),
    "n_sources": (3, 8),
    "share": (0.06, 0.35),  # Of the rows that have a typical label.
    "hit": (0.5, 0.92),
    "false": (0.05, 0.6),
    "linked": (0.0, 0.5),  # The correlation of labels in a group.
    "shared": (0.0, 0.3),  # The correlation of the sources' errors on a cell.
    "wordy": (0.0, 0.12),  # The same across the labels of a row.
    "label_bias": (0.05, 0.35),  # How far all the sources lean on one label, in probits.
    "pair_bias": (0.05, 0.35),  # And one source.
}
FAMILIES: dict[str, dict] = {
    "taggers": {},
    "independent taggers": {"shared": (0, 0), "wordy": (0, 0), "label_bias": (0.05, 0.2)},
    "experts": {"hit": (0.8, 0.98), "false": (0.02, 0.2), "share": (0.02, 0.2)},
    "rare labels": {"n_labels": (25, 80), "share": (0.008, 0.04)},
    "labels that go together": {"linked": (0.6, 0.9)},
    "one label on most rows": {"exclusive": True, "false": (0.05, 1.5)},
    "taggers who miss most": {"hit": (0.25, 0.55), "false": (0.02, 0.3)},
    "judges who err together": {"shared": (0.3, 0.7), "label_bias": (0.2, 0.7)},
    "judges who say yes too often": {"hit": (0.8, 0.98), "false": (0.4, 1.6), "shared": (0.2, 0.6)},
    "noisy taggers": {"share": (0.02, 0.12), "false": (0.8, 3.5), "shared": (0, 0.1)},
    "one good judge": {"hit": (0.45, 0.7), "false": (0.3, 0.9), "good": 1},
    "one or two sources": {"n_sources": (1, 2.99)},
    "near copies": {"copies": True},
    "a crowd": {"n_sources": (15, 80), "per_row": (2, 8), "spammers": (0, 0.25)},
    "a crowd that misses most": {"n_sources": (15, 80), "per_row": (3, 10), "hit": (0.3, 0.65)},
    "a matter of degree": {"n_sources": (10, 50), "per_row": (3, 10), "degree": True},
    "teams on different batches": {"n_sources": (6, 10), "teams": True, "share": (0.1, 0.5)},
    "specialists": {"n_sources": (4, 10), "n_labels": (6, 25), "specialists": True},
    "taggers who only say yes": {"says_yes": 1.0},
    "lists of keywords": {
        "says_yes": 1.0,
        "hit": (0.03, 0.3),
        "false": (0.003, 0.08),
        "shared": (0, 0.1),
    },
    "prompts that say yes, or no": {
        "says_yes": 0.6,
        "n_sources": (5, 12),
        "share": (0.2, 0.5),
        "hit": (0.1, 0.6),
        "false": (0.01, 0.15),
        "shared": (0, 0.6),
    },
    "rules": {"n_labels": (3, 12), "n_sources": (0, 0), "rules": (1, 5)},
    "a rule for each label, as sets": {"n_sources": (0, 0), "rules": (1, 1), "as_sets": True},
    "rules and taggers": {"n_labels": (3, 12), "n_sources": (1, 3.99), "rules": (1, 3)},
}


def simulate(family: str, rng: np.random.Generator, n_rows: int | None = None) -> Problem:
    kind = USUAL | FAMILIES[family]
    n_rows = n_rows or log_uniform(rng, 30, 2000)
    n_labels, n_sources = (int(rng.uniform(*kind[name])) for name in ("n_labels", "n_sources"))
    strength, y = _labels(kind, rng, n_rows, n_labels)
    L = _taggers(kind, rng, strength, y, n_sources)
    if "per_row" in kind:
        activity = rng.gumbel(size=(n_rows, n_sources)) + rng.normal(0, 0.8, n_sources)
        L[activity.argsort(axis=1).argsort(axis=1) < n_sources - rng.uniform(*kind["per_row"])] = -1
    if "teams" in kind:
        sorting = y @ rng.normal(rng.uniform(0, 2), 1, n_labels) + rng.normal(0, 0.5, n_rows)
        second = sorting > np.quantile(sorting, rng.uniform(0.3, 0.8))
        L[second[:, None] == (np.arange(n_sources) % 2)] = -1
    if "copies" in kind:
        copies = L[:, np.zeros(rng.integers(1, 5), int)]
        changed = rng.random(copies.shape) < rng.uniform(0, 0.1)
        L = np.hstack([L, np.where(changed, L[:, -1:], copies)])
    if "specialists" in kind:  # They say no, or nothing, on the labels that they do not know.
        narrow = rng.random((n_sources, 1)) < 0.6
        L[:, narrow & (rng.random((n_sources, n_labels)) < 0.65)] = -rng.integers(2)
    if "says_yes" in kind:  # The others find the rows that lack the label, and only say no.
        says_yes = rng.random((n_sources, 1)) < kind["says_yes"]
        denials = _taggers(kind, rng, -strength, ~y, n_sources)
        L = np.where(says_yes, 2 * L - 1, denials - 1)
    if "rules" in kind:
        rules = _rules(rng, y, rng.uniform(*kind["rules"]))
        L = np.hstack([L, np.maximum(rules, 0) if "as_sets" in kind else rules])
    return Problem(L, y.astype(np.int8))


def _labels(kind, rng, n_rows, n_labels):
    """How far each label is past its threshold, in standard deviations, and whether it is."""
    shares = (rng.uniform(*kind["share"]) * rng.lognormal(-0.2, 0.7, n_labels)).clip(0.002, 0.85)
    linked = rng.uniform(*kind["linked"])
    factors = rng.normal(size=(n_rows, 4))[:, rng.integers(4, size=n_labels)]
    strength = np.sqrt(linked) * factors + np.sqrt(1 - linked) * rng.normal(size=factors.shape)
    strength += ndtri(shares)
    if "exclusive" in kind:
        strength -= strength.max(axis=1, keepdims=True) - 0.12
    return strength, strength > 0


def _taggers(kind, rng, strength, y, n_sources):
    (n_rows, n_labels), shares = y.shape, y.mean(axis=0).clip(0.002, 0.9)
    hit, false = (rng.uniform(*kind[name], (n_sources, 1)) for name in ("hit", "false"))
    hit[: kind.get("good", 0)], false[: kind.get("good", 0)] = 0.93, 0.08
    # False yeses are commoner on common labels.
    false = (false * np.sqrt(shares * shares.mean()) / (1 - shares.mean())).clip(1e-4, 0.75 * hit)
    hit = np.where(rng.random(hit.shape) < rng.uniform(*kind.get("spammers", (0, 0))), false, hit)
    lean = rng.normal(0, rng.uniform(*kind["label_bias"]), n_labels)
    lean = lean + rng.normal(0, rng.uniform(*kind["pair_bias"]), (n_sources, n_labels))
    gap = (ndtri(hit) - ndtri(false)) * rng.lognormal(0, 0.15, n_labels)
    middle = (ndtri(hit) + ndtri(false)) / 2 + lean
    # As a matter of degree, a label is the more often seen the stronger it is.
    seen = (np.tanh(1.5 * strength + 0.2) if "degree" in kind else y - 0.5)[:, None]
    shared, wordy = rng.uniform(*kind["shared"]), rng.uniform(*kind["wordy"])
    noise = np.sqrt(1 - shared - wordy) * rng.normal(size=(n_rows, n_sources, n_labels))
    noise += np.sqrt(shared) * rng.normal(size=(n_rows, 1, n_labels))
    noise += np.sqrt(wordy / 2) * (rng.normal(size=(n_rows, n_sources, 1)))
    noise += np.sqrt(wordy / 2) * rng.normal(size=(n_rows, 1, 1))
    return (noise < middle + gap * seen).astype(np.int8)


def _rules(rng, y, per_label):
    """Keywords for one label each. Most say yes, and some sets of rules have a few that say no."""
    n_rows, n_labels = y.shape
    label = np.r_[np.arange(n_labels), rng.integers(n_labels, size=int(n_labels * (per_label - 1)))]
    vote = (rng.random(len(label)) > rng.choice([0, 0, 0.3])) | (np.arange(len(label)) < n_labels)
    right = y[:, label] == vote
    share = right.mean(axis=0).clip(0.01, 0.99)
    recall = rng.uniform(0.05, rng.uniform(0.2, 0.7), len(label))
    wrong = np.where(vote, share / (1 - share), 1) * recall * rng.uniform(0.02, 0.6, len(label))
    fires = rng.random(right.shape) < np.where(right, recall, np.minimum(wrong, recall / 2))
    L = np.full((n_rows, len(label), n_labels), -1, np.int8)
    L[:, np.arange(len(label)), label] = np.where(fires, vote, -1)
    return L


def cut(real: Problem, rng: np.random.Generator) -> Problem:
    """Some rows, sources and labels of a real set with several labels."""
    L, y = real.votes, real.gold
    rows, sources, labels = (
        rng.permutation(size)[: rng.integers(max(size // 3, min(size, 3)), size + 1)]
        for size in L.shape
    )
    return replace(real, votes=L[np.ix_(rows, sources, labels)], gold=y[np.ix_(rows, labels)])


def folded(real: Problem, rng: np.random.Generator) -> Problem:
    """Several labels from a real set of classes: each is one class, on rows of its own.

    The errors are thus those of real sources. Each label's class is thinned to a share of its own.
    """
    L, y = real.votes, real.gold
    n_labels = rng.integers(3, 12)
    n_rows = int(np.clip(len(y) // 3, 30, log_uniform(rng, 60, 1500)))
    if (L >= 0).mean() > 0.7:
        L = L[:, rng.permutation(L.shape[1])[: rng.integers(3, 12)]]
    positive = rng.choice(y, n_labels) if y.max() > 1 else np.full(n_labels, y.mean() < 0.55)
    chances = np.where(y[:, None] == positive, rng.uniform(0.15, 1, n_labels), 1)
    rows = np.column_stack([rng.choice(len(y), n_rows, p=each / each.sum()) for each in chances.T])
    votes = L[rows].transpose(0, 2, 1)
    votes, gold = np.where(votes < 0, -1, votes == positive), 1 * (y[rows] == positive)
    return Problem(votes, gold, study=real.study)


def plain_vote(L: np.ndarray) -> np.ndarray:
    """(rows, labels): the share of yeses among the votes, and 0 where there are none."""
    return (L == 1).sum(axis=1) / np.maximum((L >= 0).sum(axis=1), 1)


def chosen(probs: np.ndarray) -> np.ndarray:
    """A probability of one half counts as half a yes."""
    return np.sign(np.round(probs - 0.5, 9)) / 2 + 0.5


def micro_f1(probs: np.ndarray, y: np.ndarray) -> float:
    """In percent."""
    return 200 * (chosen(probs) * y).sum() / max(chosen(probs).sum() + y.sum(), 1)
