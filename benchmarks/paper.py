"""Reproduce the paper: python -m benchmarks.paper DATA_FOLDER [--only PART ...]."""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from snorkel.labeling import PandasLFApplier

from benchmarks.paper_curves import AMCL_CC, accuracy, hard_pairs, measure, vote_task
from snorkel_amcl import (
    AMCLClassifier,
    AMCLLabelModel,
    WidenedIntervalsWarning,
    filter_unlabeled,
    to_training_set,
)
from snorkel_amcl.baselines import MajorityVote
from snorkel_amcl.demo import digit_sources
from tests.synthetic import make_votes
from tests.youtube import RULES, load_comments

PUBLISHED = {100: 0.902, 50: 0.828, 25: 0.819}
N_TEST = 500


def table_1(args):
    """Ten independent sources that are right 60% of the time, and 15 copies of the first."""
    models = {
        "AMCL-CC": AMCLLabelModel(5, intervals=0, **AMCL_CC),
        "majority vote": MajorityVote(5),
        "default model": AMCLLabelModel(5),
    }
    records = []
    for n_labels, published in PUBLISHED.items():
        for seed in range(5 * args.draws):  # One draw's accuracy varies by up to 0.05.
            L, gold = make_votes(500 + n_labels, 10, 5, 1, seed, accuracy=[0.6] * 10)
            L, record = L[:, [*range(10), *[0] * 15]], {"labels": n_labels, "published": published}
            for name, model in models.items():
                model.fit(
                    L[:500], L_dev=L[500:], Y_dev=gold[500:], picked="random", progress_bar=False
                )
                record[name] = accuracy(model.predict_proba(L[:500]), gold[:500])
            records.append(record)
    by_labels = pd.DataFrame(records).groupby("labels", sort=False)
    table, ours = by_labels.mean(), by_labels["AMCL-CC"]
    table.insert(2, "standard error", ours.sem())
    table.insert(
        3, f"first {args.draws} draws", ours.agg(lambda runs: runs.head(args.draws).mean())
    )
    return table.round(3)


def cifar5(args):
    """The authors' example, whose value is 0.5723."""
    arrays, records = np.load(args.data / "cifar5.npz"), {}
    L, dev = arrays["L"][100:], {"L_dev": arrays["L"][:100], "Y_dev": arrays["y"][:100]}
    for solver, repeats in (("auto", 9), ("lp", 9), ("subgradient", 1)):
        model = AMCLLabelModel(5, intervals=0, solver=solver, verbose=False, **AMCL_CC)
        seconds = np.median([timed(model.fit, L, **dev) for _ in range(repeats)])
        records[solver] = model.minimax_value_, model.duality_gap_, seconds
    return pd.DataFrame(records, ["value", "gap", "seconds"]).T.round(5)


def end_models(args):
    """Accuracy on held-out rows, from features alone."""
    pixels, sources, digits = digit_sources()
    comments = load_comments(args.data / "youtube_spam")
    tasks = {
        "digits": (pixels / 16, sources, digits),
        "youtube_spam": (
            CountVectorizer(binary=True).fit_transform(comments.text),
            PandasLFApplier(RULES).apply(comments, progress_bar=False),
            comments.label.to_numpy(),
        ),
    }
    records = [
        {"set": name, "labels": n_labels, **_end_accuracies(*task, n_labels, seed)}
        for name, task in tasks.items()
        for n_labels in (0, 50, 200)
        for seed in range(args.draws)
    ]
    return pd.DataFrame(records).groupby(["set", "labels"]).mean().round(3)


def _end_accuracies(X, L, gold, n_labels, seed):
    order, n_classes = np.random.default_rng(seed).permutation(len(gold)), gold.max() + 1
    test, train = order[:N_TEST], order[N_TEST:]
    known = np.where(np.arange(len(train)) < n_labels, gold[train], -1)
    labeled, unlabeled = train[:n_labels], train[n_labels:]

    labels = {"Y_train": known, "picked": "random"}
    model = AMCLLabelModel(n_classes, verbose=False).fit(L[train], **labels)
    probs = np.asarray(model.predict_proba(L[unlabeled]))
    features = X[unlabeled]
    if n_labels:  # Silence is then evidence, so every row is kept, as the classifier keeps them.
        features, probs = X[train], np.vstack([np.eye(n_classes)[gold[labeled]], probs])
    else:
        features, probs = filter_unlabeled(features, probs, L[unlabeled])
    fitted = {
        "AMCL-LR": AMCLClassifier(n_classes, verbose=False).fit(X[train], L[train], **labels),
        "AMCL-LR, freedom=1": AMCLClassifier(n_classes, freedom=1, verbose=False).fit(
            X[train], L[train], **labels
        ),
        "LR on the label model": LogisticRegression(max_iter=500).fit(
            *to_training_set(features, probs)
        ),
    }
    if n_labels:
        fitted["LR on the labels"] = LogisticRegression(max_iter=500).fit(X[labeled], gold[labeled])
    return {name: model.score(X[test], gold[test]) for name, model in fitted.items()}


def scale(args):
    """AMCL-LR on 100,000 synthetic rows, with ten sources and five classes."""
    rng, (L, gold), records = np.random.default_rng(0), make_votes(100_000, 10, 5, 0.5), {}
    words = (rng.zipf(1.2, (len(gold), 25)) + gold[:, None]) % 20_000
    rows = np.repeat(np.arange(len(gold)), 25)
    for name, X in {
        "100 dense features": 0.3 * rng.normal(size=(5, 100))[gold]
        + rng.normal(size=(len(L), 100)),
        "20,000 sparse features": sp.csr_array((np.ones(words.size), (rows, words.ravel()))),
    }.items():
        model = AMCLClassifier(5, verbose=False)
        records[name] = timed(model.fit, X, L), model.duality_gap_
    return pd.DataFrame(records, ["seconds", "gap"]).T.round(6)


def curves(args):
    """Accuracy against the number of labels, in the manner of Figures 1 and 2."""
    tasks = {name: vote_task(args.data / f"{name}.npz") for name in ("domainnet", "awa2")}
    tasks |= hard_pairs(args.data / "attr_awa2.npz")
    return pd.concat({name: measure(*task, args.draws) for name, task in tasks.items()}).round(3)


def timed(call, *args, **kwargs):
    start = time.process_time()
    call(*args, **kwargs)
    return time.process_time() - start


def main():
    parts = {part.__name__: part for part in (table_1, cifar5, end_models, scale, curves)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real sets")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--draws", type=int, default=10)
    args = parser.parse_args()
    warnings.simplefilter("ignore", WidenedIntervalsWarning)  # Expected at a radius of 0.
    for name in args.only:
        print(f"\n{name}: {parts[name].__doc__}\n{parts[name](args).to_string()}", flush=True)


if __name__ == "__main__":
    main()
