"""How often each promise is broken, on simulated sources.

python -m benchmarks.validity audit
python -m benchmarks.validity reuse
python -m benchmarks.validity pairs
"""

import argparse

import numpy as np
import pandas as pd
from scipy.special import softmax

from benchmarks.common import show
from snorkel_amcl import AMCLLabelModel, Sources

DELTA = 0.1
BOUNDS = ("error_bound", "voted_error_bound", "confident_error_bound", "brier_bound")


def fit(L, n_classes, **labels):
    picked = "random" if labels else None
    return AMCLLabelModel(n_classes, verbose=False).fit(L, **labels, picked=picked)


# What each promise is about


def certificate_gaps(certificate, model, L, gold, voted):
    """Each of `BOUNDS`, and `own_error_bound`, less its true value; NaN where there is none."""
    probs, wrong = certificate.model.predict_proba(L), certificate.labels != gold
    confident = probs.max(axis=1) >= (certificate.confidence or np.inf)
    shares = [wrong[rows].mean() if rows.any() else np.nan for rows in (voted, confident)]
    brier = ((probs - np.eye(probs.shape[1])[gold]) ** 2).sum(axis=1).mean()
    bounds = np.array([getattr(certificate, name) for name in (*BOUNDS, "own_error_bound")], float)
    return bounds - [wrong.mean(), *shares, brier, (model.predict(L) != gold).mean()] + 1e-12


def triage_fails(result, labels, gold):
    wrong = np.count_nonzero((labels != gold) & result.accepted)
    if result.precision is None:
        return wrong > result.error * len(gold) + 1e-9
    return wrong > (1 - result.precision) * result.accepted.sum() + 1e-9


def missed(truth, lower, upper):
    """For each class, whether the truth is outside its interval. An undefined one is not."""
    return (truth < np.asarray(lower) - 1e-9) | (truth > np.asarray(upper) + 1e-9)


def shares_missed(frame, gold):
    return missed(np.bincount(gold, minlength=len(frame)) / len(gold), frame.lower, frame.upper)


def report_missed(frame, predicted, gold):
    """(2, classes): for precision and for recall."""
    said, true = (labels[:, None] == np.arange(len(frame)) for labels in (predicted, gold))
    return np.array(
        [
            missed(
                (said & true).sum(axis=0) / np.where(cases.any(axis=0), cases.sum(axis=0), np.nan),
                frame[f"{name}_lower"],
                frame[f"{name}_upper"],
            )
            for name, cases in (("precision", said), ("recall", true))
        ]
    )


# Simulated sources


def noisy_votes(rng, gold, n_classes, accuracy, coverage=1.0):
    shape = len(gold), len(accuracy)
    wrong = (gold[:, None] + rng.integers(1, n_classes, shape)) % n_classes
    votes = np.where(rng.random(shape) < accuracy, gold[:, None], wrong)
    return np.where(rng.random(shape) < coverage, votes, -1)


def independent(rng, gold, n_classes):
    return noisy_votes(rng, gold, n_classes, [0.85, 0.8, 0.7, 0.7, 0.6], 0.6)


def copied(rng, gold, n_classes):
    """Six copies of a poor source outvote two good ones."""
    return noisy_votes(rng, gold, n_classes, [0.55, 0.85, 0.8], 0.9)[:, [0] * 6 + [1, 2]]


def adversarial(rng, gold, n_classes):
    """On a quarter of the rows all sources agree on a wrong class, and two always lie."""
    shown = np.where(rng.random(len(gold)) < 0.25, (gold + 1) % n_classes, gold)
    return noisy_votes(rng, shown, n_classes, [0.95, 0.95, 0.9, 0.1, 0.1], 0.8)


def rare(rng, gold, n_classes):
    """Most sources vote on no labeled row, and some of those are wrong."""
    return noisy_votes(rng, gold, n_classes, np.resize([0.95, 0.9, 0.2], 60), 0.015)


def soft(rng, gold, n_classes):
    """Overconfident classifiers that share their noise."""
    shared = 1.5 * np.eye(n_classes)[gold] + rng.normal(size=(len(gold), n_classes))
    return softmax(3 * shared[:, None] + rng.normal(size=(len(gold), 3, n_classes)), axis=2)


def noise(rng, gold, n_classes):
    """One good source among many that say nothing, so that a fit can memorise its labels."""
    return noisy_votes(rng, gold, n_classes, [0.75] + [1 / n_classes] * 80)


def borderline(rng, gold, n_classes):
    """Every pattern of votes is wrong 11% of the time, just past what `triage` is asked for."""
    shown = noisy_votes(rng, gold, n_classes, [0.89])
    return np.where(rng.random((len(gold), 8)) < 0.6, shown, -1)


# The sources, the labeled and the unlabeled rows, and the classes' shares. The last is the rarest.
CASES = {
    "independent": (independent, 100, 2000, [0.5, 0.5]),
    "copied": (copied, 40, 300, [0.4, 0.3, 0.3]),
    "adversarial": (adversarial, 200, 30, [0.4, 0.3, 0.3]),
    "seldom voting": (rare, 100, 1000, [0.6, 0.4]),
    "soft": (soft, 100, 500, [0.5, 0.3, 0.2]),
    "80 useless sources": (noise, 100, 500, [0.5, 0.5]),
    "a class of 2%": (independent, 100, 2000, [0.98, 0.02]),
    "89% right everywhere": (borderline, 300, 2000, [0.5, 0.5]),
    "hard rows left blank": (independent, 100, 1000, [0.5, 0.5]),
    "with features": (independent, 100, 500, [0.5, 0.5]),
}


def reuse_draw(case, seed, delta=DELTA):
    """Whether each promise fails on one simulated pool. The labeled rows come sorted by class."""
    sources, n_labeled, n_unlabeled, balance = CASES[case]
    rng, n_classes = np.random.default_rng([seed, list(CASES).index(case)]), len(balance)
    gold = rng.choice(n_classes, n_labeled + n_unlabeled, p=balance)
    gold[:n_labeled].sort()
    table = sources(rng, gold, n_classes)
    voted = (table >= 0).reshape(len(gold), -1).any(axis=1)[n_labeled:]
    Y_dev, truth = np.split(gold, [n_labeled])
    if case == "hard rows left blank":
        hard = table[:n_labeled, 0] == 1 - Y_dev
        Y_dev = np.where(hard, -1, Y_dev)
    if case == "with features":
        table = Sources(table, features=rng.normal(0.3 * gold[:, None], size=(len(gold), 20)))
    L, L_dev = table[n_labeled:], table[:n_labeled]
    model, given = fit(L, n_classes, L_dev=L_dev, Y_dev=Y_dev), (L, L_dev, Y_dev)
    found = model.certify(*given, delta, confidence=0.8 if seed % 2 else None)
    result = model.triage(*given, 0.9, delta, label=n_classes - 1 if seed % 2 else None)
    report = report_missed(model.class_report(*given, delta), model.predict(L), truth)
    return {
        "certify": (certificate_gaps(found, model, L, truth, voted) < 0).any(),
        "triage": triage_fails(result, result.labels, truth),
        "share": shares_missed(model.class_shares(*given, delta), gold)[-1],
        "precision": report[0, -1],
        "recall": report[1, -1],
    }


def audit_draws(case, n_draws, delta=DELTA):
    """The same for audits, with each focus in turn. The fit has labels on a tenth of the rows."""
    sources, n_drawn, n_rows, balance = CASES[case]
    rng, n_classes = np.random.default_rng(list(CASES).index(case)), len(balance)
    gold = rng.choice(n_classes, n_drawn + n_rows, p=balance)
    L = table = sources(rng, gold, n_classes)
    Y, by = np.where(rng.random(len(gold)) < 0.1, gold, -1), rng.random(len(gold)) < 0.3
    if case == "with features":  # They were learned from the labels, which they hold by heart.
        L = Sources(L, features=rng.normal(2.0 * (Y[:, None] == 1), size=(len(gold), 20)))
    model = fit(L, n_classes, Y_train=Y)
    labels, answers = model.predict(L, Y=Y), gold
    if case == "hard rows left blank":
        answers = np.where(table[:, 0] == 1 - gold, -1, gold)
    for seed in range(n_draws):
        focus = ("error", "classes", "segments")[seed % 3]
        audit = model.audit(L, n_drawn, Y=Y, by=by, focus=focus, seed=seed)
        given = pd.Series(answers)[audit.rows]
        found, shares = audit.certify(given, delta), audit.class_shares(given, delta)
        report = report_missed(audit.class_report(given, delta).loc["(all rows)"], labels, gold)
        by_error, by_precision = (
            audit.triage(given, delta=delta, **target)
            for target in ({"error": 0.05}, {"precision": 0.9})
        )
        yield {
            "certify": found.error_bound < (labels != gold).mean(),
            "in a segment": found.by_segment["error_bound"].iloc[1] < (labels != gold)[by].mean(),
            "triage by error": triage_fails(by_error, labels, gold),
            "by precision": triage_fails(by_precision, labels, gold),
            "share": shares_missed(shares.loc["(all rows)"], gold)[-1],
            "precision": report[0, -1],
            "recall": report[1, -1],
        }


def true_win_rates(first, second, gold):
    points = np.array([1, 0, 0.5])[gold]
    return pd.Series(np.append(points, 1 - points)).groupby(np.append(first, second)).mean()


# The pairs, those with labels, the share of ties, and how often a judge prefers the first system.
PAIRS = {
    "fair judges": (1500, 150, 0.1, 0.0),
    "judges who favour one system": (1500, 150, 0.1, 0.7),
    "many ties": (600, 60, 0.5, 0.0),
    "no ties, half labeled": (200, 100, 0.0, 0.0),
}


def pairs_draw(case, seed, delta=DELTA):
    """The share of three systems' intervals that miss, and whether any true rank is left out."""
    n_pairs, n_labeled, ties, favour = PAIRS[case]
    rng = np.random.default_rng([seed, list(PAIRS).index(case)])
    first = rng.integers(3, size=n_pairs)
    second = (first + rng.integers(1, 3, n_pairs)) % 3
    gold = 1 * (0.4 * (first - second) < rng.logistic(size=n_pairs))
    gold[rng.random(n_pairs) < ties] = 2
    favoured = (rng.random(n_pairs) < favour) & ((first == 0) | (second == 0))
    L = noisy_votes(rng, np.where(favoured, second == 0, gold), 3, [0.85, 0.8, 0.7])
    Y = np.where(np.arange(n_pairs) < n_labeled, gold, -1)
    rates = fit(L, 3).win_rates(L, first, second, Y=Y, delta=delta).sort_index()
    truth = true_win_rates(first, second, gold)
    return {
        "win rate": missed(truth, rates.lower, rates.upper).mean(),
        "any rank": missed(truth.rank(ascending=False), rates.best_rank, rates.worst_rank).any(),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=["audit", "reuse", "pairs"])
    parser.add_argument("--draws", type=int, default=1000, help="over all the cases")
    args = parser.parse_args()
    cases = PAIRS if args.part == "pairs" else CASES
    n_draws, draw = args.draws // len(cases), pairs_draw if args.part == "pairs" else reuse_draw
    records = {
        case: audit_draws(case, n_draws)
        if args.part == "audit"
        else [draw(case, seed) for seed in range(n_draws)]
        for case in cases
    }
    table = pd.DataFrame({case: pd.DataFrame(draws).mean() for case, draws in records.items()}).T
    table.loc[f"all {n_draws * len(cases):,} draws"] = table.mean()
    show(f"Percent of draws that break a promise, at delta={DELTA}", (100 * table).round(1))


if __name__ == "__main__":
    main()
