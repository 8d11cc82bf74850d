"""How often the certificate fails, how tight it is, and how long it takes.

python benchmarks/certificate.py validity --draws 200
python benchmarks/certificate.py tightness DATA_FOLDER
python benchmarks/certificate.py refusals DATA_FOLDER
python benchmarks/certificate.py speed
"""

import argparse
import time
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
from scipy.special import softmax
from scipy.stats import hypergeom

from snorkel_amcl import AMCLLabelModel, WidenedIntervalsWarning
from snorkel_amcl._data.layout import Layout
from snorkel_amcl._guarantees.pool import read_pool
from snorkel_amcl._guarantees.procedure import bound_errors
from snorkel_amcl._inputs.classes import Classes
from snorkel_amcl._inputs.container import as_sources

DELTA = 0.1
CONFIDENCE = 0.8
BOUNDS = ("error_bound", "voted_error_bound", "confident_error_bound", "brier_bound")


def true_values(model, L, gold, confidence=None):
    """What each of `BOUNDS` is about; NaN where there are no such rows. A tie is wrong."""
    probs, wrong = model.predict_proba(L), model.predict(L) != gold
    voted = ~np.isnan(L).all(axis=(1, 2)) if L.ndim == 3 else (L >= 0).any(axis=1)
    confident = probs.max(axis=1) >= (confidence or np.inf)
    brier = ((probs - np.eye(probs.shape[1])[gold]) ** 2).sum(axis=1).mean()
    shares = [wrong[rows].mean() if rows.any() else np.nan for rows in (voted, confident)]
    return np.array([wrong.mean(), *shares, brier])


def gaps(certificate, model, L, gold):
    """Each bound less its true value."""
    bounds = np.array([getattr(certificate, name) for name in BOUNDS], float)
    return bounds - true_values(model, L, gold, certificate.confidence)


def fit(L, n_classes, settings=None, **labels):
    model = AMCLLabelModel(n_classes, verbose=False, **(settings or {}))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", WidenedIntervalsWarning)
        model.fit(L, **labels)
    return model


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


SOURCES = (independent, copied, adversarial, rare, soft, noise)
# Labeled rows, unlabeled rows, classes, and whether the fit sees the labels.
SIZES = ((100, 2000, 2, True), (40, 300, 3, True), (200, 10, 3, True), (100, 1000, 2, False))


def draw(sources, size, seed, delta=DELTA):
    """One simulation: the gaps, NaN if refused, and whether a bound that ignores the fit fails."""
    n_labeled, n_unlabeled, n_classes, informed = size
    rng = np.random.default_rng([seed, *size, SOURCES.index(sources)])
    gold = rng.integers(n_classes, size=n_labeled + n_unlabeled)
    gold[:n_labeled].sort()
    L = sources(rng, gold, n_classes)
    L_dev, Y_dev, L, gold = L[:n_labeled], gold[:n_labeled], L[n_labeled:], gold[n_labeled:]
    model = fit(L, n_classes, **({"L_dev": L_dev, "Y_dev": Y_dev} if informed else {}))
    seen = (model.predict(L_dev) != Y_dev).sum()
    marked = seen + (model.predict(L) != gold).sum()
    naive = hypergeom.cdf(seen, n_labeled + n_unlabeled, marked, n_labeled) <= delta
    certificate = unless_refused(
        model.certify, L, L_dev, Y_dev, delta=delta, confidence=CONFIDENCE if seed % 2 else None
    )
    return np.full(4, np.nan) if certificate is None else gaps(certificate, model, L, gold), naive


def unless_refused(certify, *arguments, **keywords):
    try:
        return certify(*arguments, **keywords)
    except ValueError as error:
        if "not a random sample" not in str(error):
            raise
        return None


def worst_predictor_fails(n_labeled, n_unlabeled, seed, delta=DELTA):
    """Certify a predictor that is right on every labeled row, and wrong on every other.

    No step of the proof has any slack on it, so `error_bound` should fail, by being below 1, in
    just its part of `delta`: 75 of 82.
    """
    rng = np.random.default_rng([seed, n_labeled, n_unlabeled])
    gold = rng.integers(2, size=n_labeled + n_unlabeled)
    L, labeled = noise(rng, gold, 2), np.arange(len(gold)) < n_labeled
    layout = Layout.of(as_sources(L, "L"), Classes(2))
    pool = read_pool(layout, L, None, None, np.where(labeled, gold, -1))
    answers = dict(zip(pool.keys, np.eye(2)[np.where(labeled, gold, 1 - gold)], strict=True))
    predictor = SimpleNamespace(
        layout=layout, probabilities=lambda block: np.array([*map(answers.get, block.keys())])
    )
    certificate = unless_refused(bound_errors, predictor, pool, delta, None, "taught")
    return certificate is not None and certificate.error_bound < 1


def validity(draws):
    """Percent of draws in which any bound fails, beside one that takes the labels as held out."""
    records = []
    for sources in SOURCES:
        for size in SIZES:
            for seed in range(draws):
                found, naive = draw(sources, size, seed)
                outcome = {"fails": (found < 0).any(), "refused": np.isnan(found[0])}
                name = "{}+{}{}".format(*size[:2], "" if size[3] else ", fit without labels")
                records.append(
                    {"sources": sources.__name__, "rows": name, **outcome, "naive": naive}
                )
    table = pd.DataFrame(records)
    for column in ("fails", "naive"):
        print(f"\n{column}, %")
        print((100 * table.pivot_table(column, "sources", "rows", margins=True)).round(1))
    print(f"\n{len(table):,} draws: {table.fails.sum()} failed, {table.refused.sum()} were refused")
    for size in ((100, 1000), (30, 100), (200, 10)):
        fails = np.mean([worst_predictor_fails(*size, seed) for seed in range(10 * draws)])
        print("worst predictor, {}+{} rows: {:.1%} of {:,} fail".format(*size, fails, 10 * draws))


# Real sets


def real_sets(folder):
    for path in sorted(folder.glob("*.npz")):
        arrays = np.load(path)
        if "L" in arrays:
            L, gold = arrays["L"].astype(np.int64), arrays["y"].astype(np.int64)
            yield path.stem, L, gold, int(max(L.max(), gold.max())) + 1


def tightness(folder, seeds):
    """Points from each bound to its true value, averaged over the seeds."""
    records = []
    for name, L, gold, n_classes in real_sets(folder):
        label_free = fit(L, n_classes)
        for n_labels in (100, 300):
            for seed in range(seeds):
                dev, rest = np.split(np.random.default_rng(seed).permutation(len(L)), [n_labels])
                labels = {"L_dev": L[dev], "Y_dev": gold[dev]}
                model, unlabeled = fit(L[rest], n_classes, **labels), (L[rest], gold[rest])
                start = time.perf_counter()
                plain = model.certify(L[rest], **labels)
                seconds = time.perf_counter() - start
                error, voted, _, brier = 100 * gaps(plain, model, *unlabeled)
                asked = model.certify(L[rest], **labels, confidence=CONFIDENCE)
                shared, _, confident, _ = 100 * gaps(asked, model, *unlabeled)
                free = gaps(label_free.certify(L[rest], **labels), label_free, *unlabeled)[0]
                held = label_free.certify(L[rest], **labels, held_out=True)
                held = 100 * gaps(held, label_free, *unlabeled)[0]
                records.append(
                    {"set": name, "labels": n_labels, "true error": 100 * plain.error_bound - error}
                    | {"all": error, "voted": voted, "confident": confident, "brier": brier}
                    | {
                        "all, with confidence": shared,
                        "label-free fit": 100 * free,
                        "held out": held,
                    }
                    | {"ms": 1000 * seconds, "fails": error < 0}
                )
    table = pd.DataFrame(records)
    by_set = table.drop(columns="fails").groupby(["labels", "set"]).mean()
    print(by_set.round(1).to_string())
    print(by_set.groupby("labels").agg(["median", "mean", "max"]).T.round(1).to_string())
    print(f"error_bound was below the true error in {table.fails.sum()} of {len(table)} runs")


def refusals(folder, n_labels=100):
    """On how many sets each way of picking the labeled rows is refused, or else warned of."""
    records = []
    for _, L, gold, n_classes in real_sets(folder):
        order = np.random.default_rng(0).permutation(len(L))
        L, gold = L[order], gold[order]
        model = fit(L, n_classes)
        top = np.sort(model.predict_proba(L), axis=1)
        _, pattern, counts = np.unique(L, axis=0, return_inverse=True, return_counts=True)
        silent = (L < 0).all(axis=1)
        ranks = {
            "at random": np.zeros(len(L)),
            "smallest margin": top[:, -1] - top[:, -2],
            "rarest pattern": counts[pattern] if counts.max() > 1 else None,
            "only rows with a vote": silent if silent.any() else None,
            "only the commonest class": gold != np.bincount(gold).argmax(),
        }
        picks = {
            way: np.argsort(rank, kind="stable")[:n_labels]
            for way, rank in ranks.items()
            if rank is not None
        }
        for way, rows in (picks | {"suggest_rows": model.suggest_rows(L, n_labels)}).items():
            Y = np.where(np.isin(np.arange(len(L)), rows), gold, -1)
            with warnings.catch_warnings(record=True) as warned:
                warnings.simplefilter("always")
                refused = unless_refused(model.certify, L, Y=Y) is None
            records.append({"way": way, "sets": 1, "refused": refused, "warned": bool(warned)})
    print(pd.DataFrame(records).groupby("way", sort=False).sum())


def speed():
    print(f"{'rows':>10} {'sources':>8} {'classes':>8} {'labels':>8} {'seconds':>8} {'gap':>6}")
    for n_rows, n_sources, n_classes, n_labels in (
        (10_000, 10, 2, 100),
        (1_000_000, 10, 2, 300),
        (1_000_000, 50, 2, 300),
        (1_000_000, 50, 5, 300),
        (100_000, 20, 3, 30_000),
        (20_000, 100, 50, 1000),
        (20_000, 20, 1000, 1000),
    ):
        rng = np.random.default_rng(0)
        gold = rng.integers(n_classes, size=n_rows + n_labels)
        accuracy = np.linspace(0.55, 0.8, n_sources)
        chunks = np.array_split(gold, 20)
        L = np.vstack([noisy_votes(rng, part, n_classes, accuracy, 0.2) for part in chunks])
        labels = {"L_dev": L[n_rows:], "Y_dev": gold[n_rows:]}
        model = fit(L[:n_rows], n_classes, **labels)
        start = time.perf_counter()
        certificate = model.certify(L[:n_rows], **labels)
        seconds = time.perf_counter() - start
        gap = 100 * (certificate.error_bound - (model.predict(L[:n_rows]) != gold[:n_rows]).mean())
        print(f"{n_rows:10,} {n_sources:8} {n_classes:8} {n_labels:8,} {seconds:8.2f} {gap:6.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=["validity", "tightness", "refusals", "speed"])
    parser.add_argument("data", nargs="?", type=Path, help="a folder of .npz files with L and y")
    parser.add_argument("--draws", type=int, default=200, help="for each kind of source and size")
    parser.add_argument("--seeds", type=int, default=30, help="for each real set")
    args = parser.parse_args()
    if args.part in ("tightness", "refusals") and not (args.data and args.data.is_dir()):
        parser.error(f"{args.part} needs the folder of real sets")
    {
        "validity": lambda: validity(args.draws),
        "tightness": lambda: tightness(args.data, args.seeds),
        "refusals": lambda: refusals(args.data),
        "speed": speed,
    }[args.part]()


if __name__ == "__main__":
    main()
