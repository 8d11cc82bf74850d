"""How often the guarantees fail, and what `triage` and the intervals by class give on real sets.

python -m benchmarks.decisions validity
python -m benchmarks.decisions small
python -m benchmarks.decisions quality DATA_FOLDER
"""

import argparse
import warnings
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import softmax
from scipy.stats import beta, multivariate_hypergeom

from benchmarks.common import load_sets, show, splits
from snorkel_amcl import AMCLLabelModel, Sources

DELTA = 0.1
BOUNDS = ("error_bound", "voted_error_bound", "confident_error_bound", "brier_bound")


def fit(L, n_classes, **labels):
    return AMCLLabelModel(n_classes, verbose=False).fit(L, **labels)


def unless_refused(call, *arguments, **keywords):
    try:
        return call(*arguments, **keywords)
    except ValueError as error:
        if "not a random sample" not in str(error) and "misaligned" not in str(error):
            raise
        return None


# What each promise is about


def certificate_gaps(certificate, model, L, gold, voted):
    """Each of `BOUNDS`, and `own_error_bound`, less its true value; NaN where there is none."""
    probs, wrong = certificate.model.predict_proba(L), certificate.labels != gold
    confident = probs.max(axis=1) >= (certificate.confidence or np.inf)
    shares = [wrong[rows].mean() if rows.any() else np.nan for rows in (voted, confident)]
    brier = ((probs - np.eye(probs.shape[1])[gold]) ** 2).sum(axis=1).mean()
    bounds = np.array([getattr(certificate, name) for name in (*BOUNDS, "own_error_bound")], float)
    return bounds - [wrong.mean(), *shares, brier, (model.predict(L) != gold).mean()] + 1e-12


def triage_fails(result, gold):
    right = (result.labels == gold)[result.accepted]
    return right.sum() < result.precision * len(right) - 1e-9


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


def draw(case, seed, delta=DELTA):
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
    model, given = unless_refused(fit, L, n_classes, L_dev=L_dev, Y_dev=Y_dev), (L, L_dev, Y_dev)
    confidence = 0.8 if seed % 2 else None
    found = model and unless_refused(model.certify, *given, delta, confidence=confidence)
    if found is None:
        return {"refused": True}
    only = n_classes - 1 if seed % 2 else None
    report = report_missed(model.class_report(*given, delta), model.predict(L), truth)
    return {
        "certify": (certificate_gaps(found, model, L, truth, voted) < 0).any(),
        "triage": triage_fails(model.triage(*given, 0.9, delta, label=only), truth),
        "share": shares_missed(model.class_shares(*given, delta), gold)[-1],
        "precision": report[0, -1],
        "recall": report[1, -1],
        "refused": False,
    }


def validity(draws):
    table = pd.DataFrame(
        [{"case": case, **draw(case, seed)} for case in CASES for seed in range(draws)]
    ).set_index("case")
    means = table.astype(float).groupby("case", sort=False).mean()
    means.loc[f"all {len(table):,} draws"] = table.astype(float).mean()
    show("Percent of draws that break the promise, for the rarest class", (100 * means).round(1))


# Small pools, where every possible sample can be tried


def exact_failure(counts, n_labeled, delta=DELTA):
    """The chance that `certify` fails on a pool of one source, with these (vote, class) counts."""
    L, gold = np.array([[0], [0], [1], [1]]), np.array([0, 1, 0, 1])
    counts, chance = np.array(counts), 0.0
    for first in product(*(range(count + 1) for count in counts[:-1])):
        drawn = np.array([*first, n_labeled - sum(first)])
        likelihood = multivariate_hypergeom.pmf(drawn, counts, n_labeled) if drawn[-1] >= 0 else 0
        if likelihood < 1e-4:
            chance += likelihood  # Counted as a failure, to save time.
            continue
        sample, rest = np.repeat(np.arange(4), drawn), np.repeat(np.arange(4), counts - drawn)
        model = fit(L[rest], 2, L_dev=L[sample], Y_dev=gold[sample])
        if found := unless_refused(model.certify, L[rest], L[sample], gold[sample], delta):
            gaps = certificate_gaps(found, model, L[rest], gold[rest], rest >= 0)
            chance += likelihood * (gaps < 0).any()
    return chance


def small():
    """Rows that are nearly as often of one class as of the other are the hardest."""
    pools = [
        (size - wrong, wrong, 0, 0)
        for size in (40, 80, 400)
        for wrong in (size // 5, size * 2 // 5, size // 2 - 1, size // 2)
    ]
    pools += [(20, 0, 14, 16), (18, 14, 1, 17), (40, 0, 20, 20), (9, 9, 9, 9)]
    chances = [exact_failure(pool, n_labeled) for pool in pools for n_labeled in (10, 24)]
    print(f"{len(chances)} cases: mean {np.mean(chances):.1%}, most {max(chances):.1%}")


# Real sets


def quality(folder, seeds):
    records = []
    for _, data in load_sets(folder):
        L, gold, n_classes = data["L"], data["y"], data["n_classes"]
        for n_labels in (100, 300) if n_classes <= 10 and len(L) >= 600 else ():
            for dev, rest in splits(len(L), n_labels, seeds):
                given = L[rest], L[dev], gold[dev]
                model = fit(L[rest], n_classes, L_dev=L[dev], Y_dev=gold[dev])
                result = model.triage(*given, precision=0.9)
                shares, report = model.class_shares(*given), model.class_report(*given)
                seen = np.bincount(gold[dev], minlength=n_classes)
                least = np.nan_to_num(beta.ppf(DELTA / 2, seen, n_labels - seen + 1))
                most = np.nan_to_num(beta.isf(DELTA / 2, seen + 1, n_labels - seen), nan=1)
                misses = report_missed(report, model.predict(L[rest]), gold[rest]).mean(axis=1)
                figures = {
                    "triage: accepted": result.accepted.mean(),
                    "triage: broken": triage_fails(result, gold[rest]),
                    "shares: width": (shares.upper - shares.lower).mean(),
                    "shares: missed": shares_missed(shares, gold).mean(),
                    "Clopper-Pearson: width": (most - least).mean(),
                }
                for name, share in zip(("precision", "recall"), misses, strict=True):
                    width = (report[f"{name}_upper"] - report[f"{name}_lower"]).mean()
                    figures |= {f"{name}: width": width, f"{name}: missed": share}
                records.append({"labels": n_labels, **figures})
    means = pd.DataFrame(records).groupby("labels").mean().T
    show("Mean over the sets and draws, in percent", (100 * means).round(1))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=["validity", "small", "quality"])
    parser.add_argument("data", nargs="?", type=Path, help="a folder of .npz files with L and y")
    parser.add_argument("--draws", type=int, default=150, help="for each simulated case")
    parser.add_argument("--seeds", type=int, default=20, help="for each real set")
    args = parser.parse_args()
    warnings.filterwarnings("ignore", "All .* labels are")  # A rare class is often not drawn.
    if args.part == "quality" and not (args.data and args.data.is_dir()):
        parser.error("quality needs the folder of real sets")
    {
        "validity": lambda: validity(args.draws),
        "small": small,
        "quality": lambda: quality(args.data, args.seeds),
    }[args.part]()


if __name__ == "__main__":
    main()
