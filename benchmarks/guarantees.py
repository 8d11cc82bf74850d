"""How tight the guarantees are on real sets, beside exact bounds by hand, and how long they take.

python -m benchmarks.guarantees audit DATA_FOLDER
python -m benchmarks.guarantees reuse DATA_FOLDER
python -m benchmarks.guarantees pairs PAIRS_FOLDER
python -m benchmarks.guarantees speed
"""

import argparse
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import softmax
from scipy.stats import beta

from benchmarks.common import best_time, load_sets, show, splits, vote_sets
from benchmarks.validity import DELTA, fit, missed, noisy_votes, true_win_rates
from snorkel_amcl import Audit

N_AUDITED, ERROR = 200, 0.05


def upper(count, n, delta=DELTA):
    """Clopper and Pearson's limit."""
    return np.nan_to_num(beta.isf(delta, count + 1, n - count), nan=1)


def width(count, n):
    return upper(count, n, DELTA / 2) + upper(n - count, n, DELTA / 2) - 1


def real_sets(folder, least_rows):
    for data in vote_sets(folder, least_rows).values():
        if data["n_classes"] <= 10:
            yield data["L"], data["y"], data["n_classes"]


def audited(labels, probs, gold, rare, seed):
    audit, by_class = (
        Audit(labels, N_AUDITED, probs=probs, focus=focus, seed=seed)
        for focus in ("error", "classes")
    )
    line = by_class.class_report(gold[by_class.rows]).loc[rare]
    return (
        audit.certify(gold[audit.rows]).error_bound,
        audit.triage(gold[audit.rows], error=ERROR).accepted.mean(),
        line["precision_upper"] - line["precision_lower"],
    )


def by_hand(labels, probs, gold, rare, seed):
    rng, wrong = np.random.default_rng(seed), labels != gold
    rank = np.argsort(np.lexsort([rng.random(len(gold)), -probs.max(axis=1)]))
    rows = rng.permutation(len(gold))[:N_AUDITED]
    allowed = np.count_nonzero(upper(np.arange(N_AUDITED), N_AUDITED) <= ERROR) - 1
    stop = np.sort(np.where(wrong[rows], rank[rows], len(gold)))[allowed]
    seen = wrong[rows][labels[rows] == rare]
    return upper(wrong[rows].sum(), N_AUDITED), stop / len(gold), width(seen.sum(), len(seen))


def audit(folder, seeds):
    """A fit on 50 labels. The rare class is the least predicted, if it has 2% to 15% of rows."""
    for L, gold, n_classes in real_sets(folder, 1500):
        for seed, (dev, rest) in enumerate(splits(len(L), 50, seeds)):
            probs = fit(L[rest], n_classes, L_dev=L[dev], Y_dev=gold[dev]).predict_proba(L[rest])
            labels = probs.argmax(axis=1)
            shares = np.bincount(labels, minlength=n_classes) / len(labels)
            rare = np.where(shares >= 0.02, shares, 1).argmin()
            for way, run in (("Audit", audited), ("by hand", by_hand)):
                bound, accepted, wide = run(labels, probs, gold[rest], rare, seed)
                yield (
                    way,
                    {
                        "bound less the error": bound - (labels != gold[rest]).mean(),
                        "accepted": accepted,
                        "width of a rare class's precision": wide
                        if shares[rare] <= 0.15
                        else np.nan,
                    },
                )


def reuse(folder, seeds):
    for (L, gold, n_classes), n_labels in product(real_sets(folder, 600), (100, 300)):
        for dev, rest in splits(len(L), n_labels, seeds):
            given = L[rest], L[dev], gold[dev]
            model = fit(L[rest], n_classes, L_dev=L[dev], Y_dev=gold[dev])
            found, shares = model.certify(*given), model.class_shares(*given)
            counts = np.bincount(gold[dev], minlength=n_classes)
            yield (
                f"{n_labels} labels",
                {
                    "error_bound": found.error_bound,
                    "the true error": (found.labels != gold[rest]).mean(),
                    "own_error_bound": found.own_error_bound,
                    "accepted at 90% precision": model.triage(
                        *given, precision=0.9
                    ).accepted.mean(),
                    "width of a share": (shares.upper - shares.lower).mean(),
                    "from the labels alone": width(counts, n_labels).mean(),
                },
            )


def pairs(folder, seeds):
    """From the labels alone is Clopper and Pearson's interval, with a tie as half a count."""
    for (name, data), n_labels in product(load_sets(folder), (100, 300)):
        L, gold, first, second = (data[key] for key in ("L", "y", "first", "second"))
        model, truth = fit(L, 3), true_win_rates(first, second, gold)
        for dev, _ in splits(len(L), n_labels, seeds):
            Y = np.where(np.isin(np.arange(len(L)), dev), gold, -1)
            rates = model.win_rates(L, first, second, Y=Y).sort_index()
            wins = true_win_rates(first[dev], second[dev], gold[dev]) * rates.n_labels
            yield (
                f"{name}, {n_labels} labels",
                {
                    "width": (rates.upper - rates.lower).mean(),
                    "from the labels alone": width(wins, rates.n_labels).mean(),
                    "missed": missed(truth, rates.lower, rates.upper).mean(),
                },
            )


def answers(audit, truth):
    gold = truth[audit.rows]
    by_class = audit.class_report(gold), audit.class_shares(gold)
    return audit.certify(gold), audit.triage(gold, error=ERROR), by_class


def speed():
    records = []
    for n_rows, n_sources, n_classes, n_labels, soft in (
        (10_000, 10, 2, 100, False),
        (1_000_000, 10, 2, 300, False),
        (1_000_000, 50, 5, 300, False),
        (100_000, 20, 3, 30_000, False),
        (20_000, 3, 200, 1000, True),
    ):
        rng = np.random.default_rng(0)
        gold, accuracy = (
            rng.integers(n_classes, size=n_rows + n_labels),
            np.linspace(0.55, 0.8, n_sources),
        )
        if soft:
            noise = rng.normal(size=(len(gold), n_sources, n_classes))
            L = softmax(noise + 3 * np.eye(n_classes)[gold, None], axis=2)
        else:
            chunks = np.array_split(gold, 20)
            L = np.vstack([noisy_votes(rng, part, n_classes, accuracy, 0.2) for part in chunks])
        given = L[:n_rows], L[n_rows:], gold[n_rows:]
        model = fit(given[0], n_classes, L_dev=given[1], Y_dev=given[2])
        shape = f"{n_rows:,} x {n_sources} x {n_classes}{' soft' * soft}, {n_labels:,}"
        record = {"rows x sources x classes, labels": shape}
        for name in ("certify", "triage", "class_shares", "class_report"):
            record[name] = best_time(partial(getattr(model, name), *given), tries=3, budget=1)[0]
        audit = model.audit(L, n_labels)
        record["audit"] = best_time(partial(model.audit, L, n_labels), tries=3, budget=1)[0]
        record["its four answers"] = best_time(partial(answers, audit, gold), tries=3, budget=1)[0]
        records.append(record)
    show("Seconds", pd.DataFrame(records).set_index(list(record)[0]).round(2))


def main():
    parts = {"audit": audit, "reuse": reuse, "pairs": pairs}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=[*parts, "speed"])
    parser.add_argument("data", nargs="?", type=Path, help="a folder of .npz files with L and y")
    parser.add_argument("--seeds", type=int, default=10, help="for each real set")
    args = parser.parse_args()
    if args.part == "speed":
        return speed()
    if not (args.data and args.data.is_dir()):
        parser.error(f"{args.part} needs the folder of real sets")
    names, records = zip(*parts[args.part](args.data, args.seeds), strict=True)
    means = pd.DataFrame(list(records), list(names)).astype(float).groupby(level=0).mean()
    return show("Mean over the sets and draws, in percent", (100 * means).round(1))


if __name__ == "__main__":
    main()
