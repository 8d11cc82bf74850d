"""Time and extra memory on long and on wide inputs. Linux only.

python -m benchmarks.scale
"""

import re
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp

from benchmarks.common import best_time, measure, show
from benchmarks.speed import make_votes
from snorkel_amcl import AMCLLabelModel, Sources

SHAPES = [  # Rows, sources, classes, and the share of rows that a source votes on.
    (1_000_000, 50, 2, 0.2),
    (10_000_000, 50, 2, 0.2),
    (20_000, 100, 50, 0.1),
    (20_000, 100, 50, 1.0),
    (100_000, 5_000, 2, 0.002),
    (100_000, 5_000, 10, 0.002),
    (20_000, 20, 1_000, 0.5),
    (100_000, 10, 1_000, 0.5),
]


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def run(shape):
    *size, coverage = shape
    wide = size[1] > 1000
    votes, gold = make_votes(*shape, dtype=np.int8 if wide else np.int64)
    voted = votes.max(axis=1) >= 0
    if wide:
        votes = Sources.from_sparse(sp.csr_array(votes + 1), first_class=1)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before, model = megabytes("VmRSS"), AMCLLabelModel(size[2], verbose=False)
    seconds, probs = best_time(lambda: model.fit(votes).predict_proba(votes), tries=1)
    extra = megabytes("VmHWM") - before - probs.nbytes / 2**20
    return {
        "Rows × sources × classes": " × ".join(f"{n:,}" for n in size),
        "Votes": f"{100 * coverage:g}%",
        "Time": f"{seconds:.2f} s",
        "Memory beyond input and output": f"{max(extra, 0):.0f} MB",
        "Error": f"{measure(probs[voted], gold[voted])['error']:.1f}%",
    }


def main():
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        table = pd.DataFrame(pool.map(run, SHAPES))
    show(
        "fit and predict_proba, with the error on rows that have a vote",
        table.set_index(table.columns[0]),
    )


if __name__ == "__main__":
    main()
