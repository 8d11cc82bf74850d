"""Time each interface that users call, on a small input and on a large one.

python -m benchmarks.interfaces [WORD ...]    # only the lines that hold one of the words
python -m benchmarks.interfaces --rows N      # the large input, by default 1,000,000 rows
python -m benchmarks.interfaces --crowds      # long tables beside Crowd-Kit (install it first)
"""

import argparse
import subprocess
import sys
import timeit
from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import scipy.sparse as sp

from benchmarks.common import best_time
from benchmarks.speed import label, make_votes
from snorkel_amcl import (
    AMCLLabelModel,
    AMCLMultiLabelModel,
    AMCLTagger,
    Cascade,
    Sources,
    agreement,
)
from snorkel_amcl.sklearn import LabelModelClassifier

SMALL = 2_000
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


def both(L, **arguments):
    return label(AMCLLabelModel, L, N_CLASSES, **arguments)


def first_labels(gold, count=300):
    return np.where(np.arange(len(gold)) < min(count, len(gold) // 2), gold, -1)


def jobs(n_rows):
    """Each job's name, a function that makes its input, and a function of that input."""
    votes, gold = make_votes(n_rows, N_SOURCES, N_CLASSES, 0.3)
    for kind in (forms_of_input, kinds_of_fit, uses_of_a_model):
        yield from kind(votes, gold, np.random.default_rng(0))


def forms_of_input(votes, gold, rng):
    """fit and predict_proba."""
    from snorkel.labeling.model import LabelModel

    def words():
        return pd.DataFrame(np.array([*CLASSES, None])[votes])

    def answers(*forms):
        texts = [[form.replace("X", name) for form in forms] for name in CLASSES]
        chosen = rng.integers(len(forms), size=votes.shape)
        return pd.DataFrame(np.array([*texts, [None] * len(forms)], object)[votes, chosen])

    def read(cells, **options):
        return both(Sources.from_text(cells, CLASSES, **options))

    def samples():
        drawn = np.array([*CLASSES, None], object)[votes[:, :15].reshape(-1, 3, 5)]
        return {f"judge {at}": drawn[:, at].tolist() for at in range(3)}

    def soft():
        noise = rng.dirichlet(np.ones(N_CLASSES), size=(len(gold), 5))
        return 0.3 * np.eye(N_CLASSES)[gold][:, None] + 0.7 * noise

    def attributes():
        signatures = rng.integers(2, size=(N_CLASSES, N_SOURCES))
        seen = 0.2 * signatures[gold] + 0.8 * rng.random(votes.shape)
        return Sources(attributes=seen, signatures=signatures)

    def long():
        item, source = np.nonzero(votes >= 0)
        return pd.DataFrame({"item": item, "source": source, "vote": votes[item, source]})

    def crowd(table):
        return both(Sources.from_long(table))

    def sparse(matrix):
        return both(Sources.from_sparse(matrix, first_class=1))

    marked, record = ("X", "X.", "**X**", "Answer: X", '{"label": "X"}'), '{"verdict": "X"}'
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
        ("Dask frame", lambda: dd.from_pandas(pd.DataFrame(votes), 4), lambda L: both(L).compute()),
        ("`from_text`", lambda: answers(*marked), read),
        ("`from_text`, `key`", lambda: answers(record), partial(read, key="verdict")),
        ("`from_text`, `pattern`", lambda: answers("It is <X>"), partial(read, pattern="<(.+)>")),
        ("`from_text`, 3 sources of 5 samples", samples, read),
        ("`from_pairs`", lambda: np.hsplit(votes, 2), lambda L: both(Sources.from_pairs(*L))),
        ("Soft votes, 5 sources", soft, both),
        ("Soft attributes", attributes, both),
        ("Sparse matrix", lambda: sp.csr_array(votes + 1), sparse),
        ("Long table", long, crowd),
        ("Long table in Polars", lambda: pl.from_pandas(long()), crowd),
    ]


def kinds_of_fit(votes, gold, rng):
    """fit and predict_proba, unless the name has `fit`."""
    few = partial(first_labels, gold)

    def with_labels(Y, picked="random"):
        return both(votes, Y_train=Y, picked=picked)

    def features():
        return Sources(votes, features=rng.normal(gold[:, None], 4, (len(gold), 32)))

    def tags():
        return np.array(["O", "B-PER", "B-LOC", None], object)[votes[: len(gold) // 10 * 10, :5]]

    def tagged(L):
        lengths = np.full(len(L) // 10, 10)
        return AMCLTagger(verbose=False).fit(L, lengths=lengths).predict_proba(L, lengths=lengths)

    def label_sets():
        return np.where(votes[:, :5, None] < 0, -1, votes[:, :5, None] == np.arange(N_CLASSES))

    def streamed(batches):
        stream = AMCLLabelModel(N_CLASSES, verbose=False)
        for batch in batches:
            stream.partial_fit(batch)

    def run(model, L, *arguments):
        return model.fit(L, *arguments).predict_proba(L)

    def game(**settings):
        return lambda Y: fitted(votes, settings, Y_train=Y, picked="random")

    return [
        ("With `class_balance`", lambda: [1, 1, 1], lambda b: both(votes, class_balance=b)),
        ("With 300 random labels", few, with_labels),
        ("With 300 undeclared labels", few, partial(with_labels, picked=None)),
        ("With 30,000 random labels (small: 1,000)", partial(few, 30_000), with_labels),
        ("With 32 features", features, both),
        ("Ratings", votes.copy, partial(run, AMCLLabelModel(ordinal=True, verbose=False))),
        ("Several labels, 5 sources", label_sets, partial(run, AMCLMultiLabelModel(verbose=False))),
        ("Tags, 5 sources, a row a token", tags, tagged),
        ("`LabelModelClassifier`, 300 labels", few, partial(run, LabelModelClassifier(), votes)),
        ("`partial_fit`, 10 batches", lambda: np.array_split(votes, 10), streamed),
        ('`fit`, `solver="lp"`', few, game(solver="lp")),
        ('`fit`, `predictor="convex"`', few, game(predictor="convex")),
        ("`Cascade.fit`", votes.copy, Cascade(np.arange(1, N_SOURCES + 1)).fit),
    ]


def uses_of_a_model(votes, gold, rng):
    model, few = fitted(votes), partial(first_labels, gold)

    def tied():
        return np.where(rng.random((len(gold), 1)) < 0.2, -1, votes)

    def audited(method, **options):
        def work(audit):
            return getattr(audit, method)(gold[audit.rows], **options)

        return f"`Audit.{method}`", lambda: model.audit(votes), work

    def cascade():
        asked = np.broadcast_to(np.arange(N_SOURCES) < 5, votes.shape)
        return Cascade().fit(votes[:SMALL]), np.where(asked, votes, -1), asked

    def pairs():
        L, first = Sources.from_pairs(*np.hsplit(votes, 2)), rng.integers(10, size=len(gold))
        return fitted(L), L, first, (first + rng.integers(1, 10, len(gold))) % 10

    return [
        ("`predict`, a fifth tied", tied, model.predict),
        ('`predict`, a fifth tied, `"random"`', tied, lambda L: model.predict(L, False, "random")),
        ("`score`", gold.copy, partial(model.score, votes)),
        ("`audit`", votes.copy, model.audit),
        audited("certify"),
        audited("triage", error=0.05),
        audited("class_report"),
        ("`certify`", few, lambda Y: model.certify(votes, Y=Y, picked="random")),
        ("`win_rates`, 10 systems", pairs, lambda given: given[0].win_rates(*given[1:], Y=few())),
        ("`next_source`", cascade, lambda given: given[0].next_source(*given[1:])),
        ("`summary`", few, partial(model.summary, votes)),
        ("`drift`", votes.copy, model.drift),
        ("`report`", few, partial(model.report, votes)),
        ("`agreement`", votes.copy, agreement),
        ("`explain`", votes.copy, model.explain),
        ("`suggest_rows`", few, partial(model.suggest_rows, votes, 10)),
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
    parser.add_argument("--rows", type=int, default=1_000_000)
    arguments = parser.parse_args()
    if arguments.crowds:
        crowds()
        return
    words, sizes = arguments.words, (SMALL, arguments.rows)
    print("| Job | " + " | ".join(f"{size:,} rows" for size in sizes) + " |\n|---|--:|--:|")
    for line in zip(*map(jobs, sizes), strict=True):
        if any(word in line[0][0] for word in words):
            times = []
            for _, make, work in line:
                times.append(best_time(partial(work, make()))[0])
            print(f"| {line[0][0]} | {1e3 * times[0]:,.1f} ms | {times[1]:.2f} s |", flush=True)
    if words == [""]:
        print()
        one_row()
        cold_start()


if __name__ == "__main__":
    main()
