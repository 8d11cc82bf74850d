"""Several labels on a row: micro F1 and the Brier score beside majority vote, time and memory.

    python -m benchmarks.multilabel [FOLDER]
    python -m benchmarks.multilabel --large {array,sparse,sets,long}

FOLDER holds real sets, cuts of which the gate was fitted on: `tools.fit_multilabel --left-out`
scores each with a gate that has not seen it. The other runs need no data.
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

from benchmarks.common import load_sets, show, splits
from snorkel_amcl import AMCLMultiLabelModel, LabelSets
from tools.multilabel_panels import FAMILIES, micro_f1, plain_vote, simulate


def figures(name: str, L: np.ndarray, y: np.ndarray, seeds: int) -> Iterator[dict]:
    def scored(method: str, probs: np.ndarray, gold: np.ndarray) -> dict:
        scores = {"f1": micro_f1(probs, gold), "brier": np.mean((probs - gold) ** 2)}
        return {"set": name, "method": method} | scores

    yield scored("majority vote", plain_vote(L), y)
    for count in (0, 1, 5, 25, 100):
        for _, rest in splits(len(y), min(count, len(y) // 2), seeds):
            known = y.copy()
            known[rest] = -1
            probs = AMCLMultiLabelModel().fit(L, known, picked="random").predict_proba(L)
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
    start = time.process_time()
    L = LabelSets.from_long(L.rename_axis("item")) if form == "long" else L
    model = AMCLMultiLabelModel(verbose=False).fit(L)
    fitted = time.process_time()
    model.predict_proba(L)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20  # On Linux.
    seconds = f"fit {fitted - start:.1f} s, predict_proba {time.process_time() - fitted:.1f} s"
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
        records = []
        for name, data in load_sets(args.folder):
            records += figures(name, data["L"], data["y"], seeds=3)
        report("Real sets", records)
    rng, records = np.random.default_rng(100), []  # No coefficient was fitted on these draws.
    for family in [*FAMILIES] * 15:
        panel = simulate(family, rng, n_rows=500)
        records += figures(family, panel.votes, panel.gold, seeds=1)
    report("Simulated", records)


if __name__ == "__main__":
    main()
