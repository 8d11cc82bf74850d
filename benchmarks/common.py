"""What the benchmarks share: one loader, one error measure, a timer and a table printer.

benchmarks/README.md says where each set is published, and how its file is laid out.
"""

import json
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd


def load_set(path: Path) -> dict[str, Any]:
    """A set's arrays, with `L` and `y` as integers, `text` as a list, and its number of classes."""
    data: dict[str, Any] = dict(np.load(path))
    data |= {name: data[name].astype(np.int64) for name in ("L", "y") if name in data}
    data["n_classes"] = int(max(data["y"].max(), data.get("L", data["y"]).max())) + 1
    data["study"] = str(data.get("study", path.stem))  # Sets that share rows or sources have one.
    if "text" in data:
        data["text"] = json.loads(data["text"].tobytes())
    if "soft" in data:  # They are stored in half precision.
        soft = data["soft"].astype(float)
        data["soft"] = soft / soft.sum(axis=2, keepdims=True)
    return data


def load_sets(folder: Path, having: str = "L") -> Iterator[tuple[str, dict[str, Any]]]:
    """The name and the arrays of each set in the folder that has the array `having`."""
    for path in sorted(Path(folder).glob("*.npz")):
        if having in (data := load_set(path)):
            yield path.stem, data


def vote_sets(folder: Path, least_rows: int = 0) -> dict[str, dict[str, Any]]:
    """The sets that have votes, in the folder and in its subfolder `more`, by name."""
    sets = [*load_sets(folder), *load_sets(Path(folder) / "more")]
    return {name: data for name, data in sets if len(data["y"]) >= least_rows}


def splits(n_rows: int, n_labels: int, seeds: int) -> Iterator[list[np.ndarray]]:
    """The labeled rows and the rest, for each seed; only once if there are no labels."""
    for seed in range(seeds if n_labels else 1):
        yield np.split(np.random.default_rng(seed).permutation(n_rows), [n_labels])


def measure(scores: Any, gold: np.ndarray) -> dict[str, float]:
    """The error in percent, where a tie is a uniform guess, and the Brier score."""
    scores = np.asarray(scores, float)
    probs, at_gold = scores / scores.sum(axis=1, keepdims=True), (np.arange(len(gold)), gold)
    top = probs >= probs.max(axis=1, keepdims=True) - 1e-9
    return {
        "error": 100 * (1 - np.mean(top[at_gold] / top.sum(axis=1))),
        "brier": np.mean((probs**2).sum(axis=1) - 2 * probs[at_gold] + 1),
    }


def vote_counts(votes: np.ndarray, n_classes: int) -> np.ndarray:
    """Majority vote's scores. A row with no vote is a tie between all the classes."""
    return np.stack([(votes == label).sum(axis=1) for label in range(n_classes)], axis=1) + 1e-12


def best_time(work: Callable[[], Any], tries: int = 5, budget: float = 3.0) -> tuple[float, Any]:
    """The least time of a few tries, and the last result."""
    times: list[float] = []
    while len(times) < tries and sum(times) < budget:
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def show(title: str, table: pd.DataFrame) -> None:
    """Print a table, with its index, as Markdown."""
    table = table.reset_index().fillna("")
    lines = [table.columns, ["---"] * table.shape[1], *table.to_numpy()]
    print(f"\n{title}\n", *("| " + " | ".join(map(str, line)) + " |" for line in lines), sep="\n")
