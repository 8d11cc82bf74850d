"""Several labels on a row: micro F1 and the Brier score beside majority vote, time and memory.

    python -m benchmarks.multilabel [FOLDER]
    python -m benchmarks.multilabel --large {array,sparse,sets,long}

FOLDER holds real sets. The simulated panels and the large runs need no data.
"""

import argparse
import resource
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.special import ndtri

from benchmarks.common import load_sets, show, splits
from snorkel_amcl import AMCLMultiLabelModel, LabelSets

PANELS: dict[str, dict[str, Any]] = {
    "five taggers": {},
    "60 rare labels": {"n_labels": 60, "shares": (0.003, 0.05), "false": (0.003, 0.02)},
    "a crowd of 60, three on a row": {"n_sources": 60},
    "labels that go together": {"linked": 0.8},
    "taggers who miss most labels": {"hit": (0.3, 0.5), "false": (0.01, 0.06)},
    "judges who err together": {"shared": 0.4},
}


def simulate(
    seed: int,
    n_labels: int = 12,
    n_sources: int = 5,
    shares: tuple[float, float] = (0.05, 0.4),
    hit: tuple[float, float] = (0.55, 0.9),
    false: tuple[float, float] = (0.03, 0.2),
    linked: float = 0.0,
    shared: float = 0.0,
) -> dict:
    rng, n_rows = np.random.default_rng(seed), 1000

    def normal(common: np.ndarray, share: float, shape: tuple[int, ...]) -> np.ndarray:
        return np.sqrt(share) * common + np.sqrt(1 - share) * rng.normal(size=shape)

    def rates(bounds: tuple[float, float]) -> np.ndarray:
        own = rng.normal(0, 0.15, n_labels) + rng.normal(0, 0.15, (n_sources, n_labels))
        return ndtri(rng.uniform(*bounds, (n_sources, 1))) + own

    factors = rng.normal(size=(n_rows, 3))[:, np.arange(n_labels) % 3]
    y = normal(factors, linked, factors.shape) < ndtri(rng.uniform(*shares, n_labels))
    noise = normal(rng.normal(size=(n_rows, 1, n_labels)), shared, (n_rows, n_sources, n_labels))
    L = 1 * (noise < np.where(y[:, None], rates(hit), rates(false)))
    if n_sources > 5:
        L[rng.random((n_rows, n_sources)).argsort(axis=1) >= 3] = -1
    return {"L": L, "y": 1 * y}


def figures(name: str, data: dict, seeds: int) -> Iterator[dict]:
    L, y = data["L"], data["y"]

    def scored(method: str, probs: np.ndarray, gold: np.ndarray) -> dict:
        chosen = np.sign(np.round(probs - 0.5, 9)) / 2 + 0.5  # A tie counts half.
        f1 = 200 * (chosen * gold).sum() / (chosen.sum() + gold.sum())
        return {"set": name, "method": method, "f1": f1, "brier": np.mean((probs - gold) ** 2)}

    yield scored("majority vote", (L == 1).sum(axis=1) / (L >= 0).sum(axis=1), y)
    for count in (0, 25):
        for _, rest in splits(len(y), count, seeds):
            known = y.copy()
            known[rest] = -1
            probs = AMCLMultiLabelModel().fit(L, known).predict_proba(L)
            yield scored(f"{count} labeled rows", probs[rest], y[rest])


def report(title: str, records: list[dict]) -> None:
    for name, digits in (("f1", 1), ("brier", 3)):
        table = pd.DataFrame(records).pivot_table(name, "set", "method", sort=False)
        table.loc["mean"] = table.mean()
        show(f"{title}: {name}", table.round(digits))


def large(form: str, n_rows: int = 100_000, n_labels: int = 1000) -> None:
    """Three labels on a row, and five taggers who each find some and add two wrong ones."""
    rng, shares = np.random.default_rng(0), 1 / np.arange(10, n_labels + 10)

    def drawn(count: int) -> sp.csr_array:
        labels = rng.choice(n_labels, n_rows * count, p=shares / shares.sum())
        entries = np.ones(len(labels), bool), (np.arange(len(labels)) // count, labels)
        return sp.csr_array(entries, (n_rows, n_labels))

    truth, taggers = drawn(3), []
    for recall in np.linspace(0.5, 0.8, 5):
        found = truth.copy()
        found.data = rng.random(found.nnz) < recall
        taggers.append(found + drawn(2))
    L: Any = taggers
    if form == "array":
        L = np.ones((n_rows, 5, n_labels), np.int8)
        for source, table in enumerate(taggers):
            L[:, source] = table.toarray()
    elif form != "sparse":
        names = np.array([f"label {at}" for at in range(n_labels)], object)
        L = pd.DataFrame(
            {at: np.split(names[t.indices], t.indptr[1:-1]) for at, t in enumerate(taggers)}
        )
    if form == "long":
        L = L.melt(ignore_index=False, var_name="source", value_name="label").explode("label")
    start = time.perf_counter()
    L = LabelSets.from_long(L.rename_axis("item")) if form == "long" else L
    model = AMCLMultiLabelModel(verbose=False).fit(L)
    fitted = time.perf_counter()
    model.predict_proba(L)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20  # On Linux.
    seconds = f"fit {fitted - start:.1f} s, predict_proba {time.perf_counter() - fitted:.1f} s"
    print(f"{form}: {seconds}, peak memory {peak:.2f} GB with the input")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--large", choices=["array", "sparse", "sets", "long"])
    args = parser.parse_args()
    if args.large:
        large(args.large)
        return
    if args.folder:
        sets = load_sets(args.folder)
        report("Real sets", [record for name, data in sets for record in figures(name, data, 3)])
    runs = [
        (name, simulate(seed, **kind)) for name, kind in PANELS.items() for seed in range(100, 105)
    ]
    report("Simulated", [record for run in runs for record in figures(*run, 1)])


if __name__ == "__main__":
    main()
