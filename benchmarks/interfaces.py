"""Time each interface that users call, on a small input and on a large one.

python -m benchmarks.interfaces [WORD ...]    # only the lines that hold one of the words
python -m benchmarks.interfaces --crowds      # long tables beside Crowd-Kit (install it first)
"""

import argparse
import subprocess
import sys
import timeit
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import scipy.sparse as sp

from benchmarks.common import best_time
from benchmarks.speed import label, make_votes
from snorkel_amcl import AMCLLabelModel, Sources
from snorkel_amcl.sklearn import LabelModelClassifier

SIZES = 2_000, 1_000_000
N_SOURCES, N_CLASSES = 20, 3
CLASSES = ["cat", "dog", "fox"]
CROWDS = [  # Items, workers, answers on each item, and classes.
    (800, 160, 10, 2),
    (20_000, 1_000, 5, 3),
    (200_000, 10_000, 5, 3),
]
COLD = (
    "import numpy as np; from {} as Model; L = np.random.default_rng(0).integers(-1, 2, (2000, 10))"
    "; model = Model(verbose=False); model.fit(L, progress_bar=False); model.predict_proba(L)"
)


def fitted(L, settings=None, **arguments):
    model = AMCLLabelModel(N_CLASSES, verbose=False, **(settings or {}))
    model.fit(L, **arguments)
    return model


def jobs(n_rows):
    """Each job's name, a function that makes its input, and a function of that input."""
    from snorkel.labeling.model import LabelModel

    votes, gold = make_votes(n_rows, N_SOURCES, N_CLASSES, 0.3)
    rng, model = np.random.default_rng(0), fitted(votes)

    def both(L, **arguments):
        return label(AMCLLabelModel, L, N_CLASSES, **arguments)

    def labels(count):
        return np.where(np.arange(n_rows) < min(count, n_rows // 2), gold, -1)

    def with_labels(Y):
        return both(votes, Y_train=Y, picked="random")

    def words():
        return pd.DataFrame(np.array([*CLASSES, None])[votes])

    def answers():
        forms = ["{}", "{}.", "**{}**", "Answer: {}", '{{"label": "{}"}}']
        texts = [[form.format(name) for form in forms] for name in CLASSES]
        return pd.DataFrame(
            np.array([*texts, [None] * 5], object)[votes, rng.integers(5, size=votes.shape)]
        )

    def samples():
        drawn = np.array([*CLASSES, None], object)[votes[:, :15].reshape(-1, 3, 5)]
        return {f"judge {at}": drawn[:, at].tolist() for at in range(3)}

    def soft():
        noise = rng.dirichlet(np.ones(N_CLASSES), size=(n_rows, 5))
        return 0.3 * np.eye(N_CLASSES)[gold][:, None] + 0.7 * noise

    def attributes():
        signatures = rng.integers(2, size=(N_CLASSES, N_SOURCES))
        seen = 0.2 * signatures[gold] + 0.8 * rng.random(votes.shape)
        return Sources(attributes=seen, signatures=signatures)

    def long():
        item, source = np.nonzero(votes >= 0)
        return pd.DataFrame({"item": item, "source": source, "vote": votes[item, source]})

    def tied():
        return np.where(rng.random((n_rows, 1)) < 0.2, -1, votes)

    def few():
        return labels(300)

    def classified(y):
        return LabelModelClassifier().fit(votes, y).predict_proba(votes)

    def streamed(batches):
        stream = AMCLLabelModel(N_CLASSES, verbose=False)
        for batch in batches:
            stream.partial_fit(batch)

    return [
        ("Snorkel, integer matrix", votes.copy, lambda L: label(LabelModel, L, N_CLASSES)),
        ("Integer matrix", votes.copy, both),
        ("Frame of integers", lambda: pd.DataFrame(votes), both),
        ("Frame of floats with NaN", lambda: pd.DataFrame(votes).where(votes >= 0), both),
        ("Frame of categories", lambda: words().astype("category"), both),
        ("Frame of words", words, both),
        ("Polars frame of integers", lambda: pl.DataFrame(votes), both),
        ("Polars frame of words", lambda: pl.from_pandas(words()), both),
        ("Arrow table of words", lambda: pl.from_pandas(words()).to_arrow(), both),
        ("`from_text`", answers, lambda frame: both(Sources.from_text(frame, CLASSES))),
        (
            "`from_text`, 3 sources of 5 samples",
            samples,
            lambda cells: both(Sources.from_text(cells, CLASSES)),
        ),
        ("Soft votes, 5 sources", soft, both),
        ("Soft attributes", attributes, both),
        (
            "Sparse matrix",
            lambda: sp.csr_array(votes + 1),
            lambda matrix: both(Sources.from_sparse(matrix, first_class=1)),
        ),
        ("Long table", long, lambda frame: both(Sources.from_long(frame))),
        (
            "Long table in Polars",
            lambda: pl.from_pandas(long()),
            lambda f: both(Sources.from_long(f)),
        ),
        ("With `class_balance`", lambda: [1, 1, 1], lambda b: both(votes, class_balance=b)),
        ("With 300 labels", few, with_labels),
        (
            "With 30,000 labels (small: 1,000)",
            lambda: labels(30_000),
            with_labels,
        ),
        ("`LabelModelClassifier`, 300 labels", few, classified),
        ("`partial_fit`, 10 batches", lambda: np.array_split(votes, 10), streamed),
        ('`fit`, `solver="lp"`', few, lambda Y: fitted(votes, {"solver": "lp"}, Y_train=Y)),
        (
            '`fit`, `predictor="convex"`',
            few,
            lambda Y: fitted(votes, {"predictor": "convex"}, Y_train=Y),
        ),
        ("`predict`, a fifth tied", tied, model.predict),
        ('`predict`, a fifth tied, `"random"`', tied, lambda L: model.predict(L, False, "random")),
        ("`score`", gold.copy, lambda Y: model.score(votes, Y)),
        ("`certify`", few, lambda Y: model.certify(votes, Y=Y)),
        ("`summary`", few, lambda Y: model.summary(votes, Y)),
        ("`explain`", votes.copy, model.explain),
        ("`suggest_rows`", few, lambda Y: model.suggest_rows(votes, 10, Y)),
    ]


def make_crowd(n_items, n_workers, n_answers, n_classes):
    """A shuffled export with names in words, as Crowd-Kit takes it, and the gold by task."""
    rng = np.random.default_rng(0)
    gold, item = rng.integers(n_classes, size=n_items), np.repeat(np.arange(n_items), n_answers)
    worker = (n_workers * rng.random(len(item)) ** 2).astype(int)  # A few do much of the work.
    knows = rng.random(len(item)) < rng.uniform(0.1, 0.9, n_workers)[worker]
    vote = np.where(knows, gold[item], rng.integers(n_classes, size=len(item)))
    names, tasks = np.array(CLASSES), np.char.add("t", np.arange(n_items).astype(str))
    lines = {"task": tasks[item], "worker": np.char.add("w", worker.astype(str))}
    table = pd.DataFrame(lines | {"label": names[vote]}).drop_duplicates(["task", "worker"])
    return table.sample(frac=1, random_state=0, ignore_index=True), pd.Series(names[gold], tasks)


def crowds():
    """From the table to labels, beside Crowd-Kit's Dawid-Skene with its default settings."""
    from crowdkit.aggregation import DawidSkene

    def ours(table):
        crowd = Sources.from_long(table, "task", "worker", "label")
        return AMCLLabelModel(verbose=False).fit(crowd).predict(crowd, tie_break_policy="random")

    print("| Answers | Workers | Ours | Crowd-Kit | Ratio | Our error | Its error |")
    print("|--:" * 7 + "|")
    for shape in CROWDS:
        table, gold = make_crowd(*shape)
        runs = [best_time(partial(run, table)) for run in (ours, DawidSkene().fit_predict)]
        times = " | ".join(f"{1e3 * seconds:,.0f} ms" for seconds, _ in runs)
        errors = " | ".join(
            f"{(found.astype(str)[gold.index] != gold).mean():.1%}" for _, found in runs
        )
        ratio = runs[1][0] / runs[0][0]
        print(f"| {len(table):,} | {shape[1]:,} | {times} | {ratio:.0f} | {errors} |")


def one_row():
    votes = make_votes(2_000, N_SOURCES, N_CLASSES, 0.3)[0]
    model = fitted(votes)
    for method in (model.predict_proba, model.predict):
        seconds = min(timeit.repeat(lambda m=method: m(votes[:1]), number=1000, repeat=5)) / 1000
        print(f"One row, {method.__name__}: {1e6 * seconds:.0f} µs")


def cold_start():
    for name in ("snorkel.labeling.model import LabelModel", "snorkel_amcl import AMCLLabelModel"):
        command = [sys.executable, "-c", COLD.format(name)]
        seconds, _ = best_time(lambda c=command: subprocess.run(c, check=True), 3, 10)
        print(f"Cold start, {name.split()[-1]}: {seconds:.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--crowds", action="store_true")
    arguments = parser.parse_args()
    if arguments.crowds:
        crowds()
        return
    words = arguments.words
    print("| Job | " + " | ".join(f"{size:,} rows" for size in SIZES) + " |\n|---|--:|--:|")
    for line in zip(*map(jobs, SIZES), strict=True):
        if any(word in line[0][0] for word in words):
            times = []
            for _, make, work in line:
                data = make()
                times.append(best_time(lambda w=work, d=data: w(d))[0])
            print(f"| {line[0][0]} | {1e3 * times[0]:,.1f} ms | {times[1]:.2f} s |", flush=True)
    print()
    one_row()
    cold_start()


if __name__ == "__main__":
    main()
