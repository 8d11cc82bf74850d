"""How tight `certify` is, which samples it refuses, and how long the guarantees take.

python -m benchmarks.certificate tightness DATA_FOLDER
python -m benchmarks.certificate refusals DATA_FOLDER
python -m benchmarks.certificate speed
"""

import argparse
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import softmax
from scipy.stats import hypergeom

from benchmarks.common import best_time, load_sets, show, splits
from benchmarks.decisions import DELTA, fit, noisy_votes, unless_refused


def half_split(L, L_dev, Y_dev, n_classes):
    """Fit on half the labels, and invert the exact test on the rest."""
    half = len(Y_dev) // 2
    model = fit(L, n_classes, L_dev=L_dev[:half], Y_dev=Y_dev[:half])
    seen, drawn = (model.predict(L_dev[half:]) != Y_dev[half:]).sum(), len(Y_dev) - half
    shares = np.arange(1001) / 1000
    kept = hypergeom.cdf(seen, len(L) + drawn, seen + np.round(shares * len(L)), drawn) > DELTA
    return model, shares[kept].max()


def tightness(folder, seeds):
    """Each way's mean bound on the error, beside the true error of the labels that it is for."""
    records = []
    for _, data in load_sets(folder):
        L, gold, n_classes = data["L"], data["y"], data["n_classes"]
        for n_labels in (100, 300) if len(L) >= 600 else (100,):
            for dev, rest in splits(len(L), n_labels, seeds):
                given = L[rest], L[dev], gold[dev]
                model = fit(L[rest], n_classes, L_dev=L[dev], Y_dev=gold[dev])
                found, (half, half_bound) = model.certify(*given), half_split(*given, n_classes)
                ways = {
                    "error_bound": (found.error_bound, found.labels),
                    "half to fit, half to test": (half_bound, half.predict(L[rest])),
                    "own_error_bound": (found.own_error_bound, model.predict(L[rest])),
                }
                for way, (bound, labels) in ways.items():
                    error = (labels != gold[rest]).mean()
                    figures = {"bound": bound, "true error": error, "failed": error > bound}
                    records.append({"way": way, "labels": n_labels, **figures})
    means = pd.DataFrame(records).groupby(["labels", "way"]).mean()
    show("Mean over the sets and draws, in percent", (100 * means).round(1))


def refusals(folder, n_labels=100):
    """On how many sets each way of picking the labeled rows is refused, or else warned of."""
    records = []
    for _, data in load_sets(folder):
        L, gold, n_classes = data["L"], data["y"], data["n_classes"]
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
    show("Sets", pd.DataFrame(records).groupby("way", sort=False).sum())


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
        records.append(record)
    show("Seconds", pd.DataFrame(records).set_index(list(record)[0]).round(2))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=["tightness", "refusals", "speed"])
    parser.add_argument("data", nargs="?", type=Path, help="a folder of .npz files with L and y")
    parser.add_argument("--seeds", type=int, default=20, help="for each real set")
    args = parser.parse_args()
    if args.part != "speed" and not (args.data and args.data.is_dir()):
        parser.error(f"{args.part} needs the folder of real sets")
    {
        "tightness": lambda: tightness(args.data, args.seeds),
        "refusals": lambda: refusals(args.data),
        "speed": speed,
    }[args.part]()


if __name__ == "__main__":
    main()
