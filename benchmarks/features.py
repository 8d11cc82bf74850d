"""The label model with features: its labels, its end model and its speed.

python -m benchmarks.features quality FOLDER
python -m benchmarks.features harm FOLDER
python -m benchmarks.features end_model FOLDER
python -m benchmarks.features speed FOLDER
python -m benchmarks.features simulated
python -m benchmarks.features scale

The gate was fitted on cuts of the sets in FOLDER. `tools.fit_features --left-out` scores each with
a gate that has not seen it.
"""

import argparse
import tracemalloc
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from benchmarks.common import best_time, load_sets, measure, show, splits, vote_counts
from snorkel_amcl import AMCLClassifier, AMCLLabelModel, Sources
from tools.feature_panels import FAMILIES, simulate

MOST_FOR_SNORKEL = 50  # Classes. Beyond this its fit takes minutes, so majority vote stands in.


def feature_sets(folder):
    """Each set's name, kind of features, votes, features, gold labels and number of classes."""
    for name, data in load_sets(folder, having="X"):
        tables = {"dense": data["X"].astype(np.float32)}
        if "text" in data:
            tables["dense"] /= 200  # Embeddings are stored as integers.
            words = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
            tables["TF-IDF"] = words.fit_transform(data["text"])
        for kind, X in tables.items():
            yield name, kind, data["L"], X, data["y"], data["n_classes"]


def only(gold, labeled):
    known = np.full(len(gold), -1)
    known[labeled] = gold[labeled]
    return known if len(labeled) else None


def fit(L, n_classes, known=None, ordinal=False):
    model = AMCLLabelModel(n_classes, ordinal=ordinal, verbose=False)
    return model.fit(L, Y_train=known, picked=None if known is None else "random")


def scores(L, gold, n_classes, n_labels, seeds=3, ordinal=False):
    """The mean error and Brier score on the unlabeled rows."""
    found = [
        measure(fit(L, n_classes, only(gold, dev), ordinal).predict_proba(L)[rest], gold[rest])
        for dev, rest in splits(len(gold), n_labels, seeds)
    ]
    return pd.DataFrame(found).mean().to_dict()


def snorkel_recipe(L, X, n_classes):
    """Snorkel's label model, and a logistic regression on its labels for the rows with a vote."""
    from snorkel.labeling.model import LabelModel

    if n_classes > MOST_FOR_SNORKEL:
        probs = vote_counts(L, n_classes)
    else:
        model = LabelModel(n_classes, verbose=False)
        model.fit(L, seed=0, progress_bar=False)
        probs = model.predict_proba(L)
    voted = (L >= 0).any(axis=1)
    return LogisticRegression().fit(X[voted], probs[voted].argmax(axis=1))


def quality(folder):
    records = []
    for name, kind, L, X, gold, n_classes in feature_sets(folder):
        for n_labels in (0, 25, 100, 300):
            for given, sources in (("votes alone", L), ("with features", Sources(L, features=X))):
                found = scores(sources, gold, n_classes, n_labels)
                keys = {"set": name, "kind": kind, "input": given, "labels": n_labels}
                records.append(keys | found)
    table = pd.DataFrame(records)
    show("Mean error, %", table.pivot_table("error", ["kind", "input"], "labels").round(1))
    show("Mean Brier score", table.pivot_table("brier", ["kind", "input"], "labels").round(3))
    by_set = table.pivot_table("error", ["kind", "set", "input"], "labels")
    show("Error by set, %", by_set.round(1))


def harm(folder):
    """The error with features less that without: on the sets, and on harder forms of them."""
    records, rng, other = [], np.random.default_rng(7), np.random.default_rng(8)
    for name, kind, L, X, gold, n_classes in feature_sets(folder):
        every = np.arange(len(gold))
        cases = [("the set's own", X, every)]
        if kind == "dense":
            cases.append(("pure noise", rng.standard_normal(X.shape), every))
            cases.append(("whether each source votes", L >= 0, every))
            noise = other.standard_normal((len(X), 100))
            cases.append(("those two side by side", np.hstack([L >= 0, noise]), every))
            cases.append(("only 15 of the set's own", X[:, :15], every))
            wild = np.where(other.random(X.shape) < 0.005, -9999, X)
            cases.append(("the set's own, 0.5% of cells -9999", wild, every))
        for half in (0, 1):  # The even classes, and then the odd ones, lose 85% of their rows.
            kept = (gold % 2 != half) | (rng.random(len(gold)) < 0.15)
            cases.append(("the set's own, with rare classes", X, every[kept]))
        for case, features, at in cases:
            for n_labels in (0, 100):
                with_features, without = (
                    scores(sources, gold[at], n_classes, n_labels)["error"]
                    for sources in (Sources(L, features=features)[at], L[at])
                )
                keys = {"features": case, "labels": n_labels, "set": f"{name}, {kind}"}
                records.append(keys | {"change": with_features - without})
    table = pd.DataFrame(records)
    changes = table.groupby(["features", "labels"])["change"]
    summary = changes.agg(["size", "mean", "max"]).round(1)
    summary["above 1.5"] = changes.agg(lambda change: (change > 1.5).sum())
    summary["worst set"] = table["set"][changes.idxmax()].to_numpy()
    show("Change in error from adding features, in points", summary)


def simulated(draws=30):
    """The error with features less that without. No coefficient was fitted on these draws."""
    records, rng = [], np.random.default_rng(100)
    for family in FAMILIES * draws:
        panel = simulate(family, rng)
        for n_labels in (0, 1, 5, 25, 100):
            with_features, without = (
                scores(L, panel.gold, panel.n_classes, n_labels, 1, panel.ordinal)["error"]
                for L in (Sources(panel.votes, features=panel.features), panel.votes)
            )
            records.append((family, n_labels, with_features - without))
    table = pd.DataFrame(records, columns=["family", "labels", "change"])
    table = table.pivot_table("change", "family", "labels", sort=False)
    show("Change in error from adding features, in points", table.round(1))


def end_model(folder):
    """Fit on two thirds of the rows, and label the rest."""
    records = []
    for _, kind, L, X, gold, n_classes in feature_sets(folder):
        test, train = next(splits(len(gold), len(gold) // 3, 1))
        sources = Sources(L, features=X)
        # The other models need measurements in common units. Embeddings already are.
        scaled = X if abs(X).max() <= 1 else StandardScaler().fit(X[train]).transform(X)
        recipe = np.full((len(test), n_classes), 1e-9)
        regression = snorkel_recipe(L[train], scaled[train], n_classes)
        recipe[:, regression.classes_] += regression.predict_proba(scaled[test])
        for n_labels in (0, 100):
            known = only(gold[train], np.arange(n_labels))
            model = fit(sources[train], n_classes, known)
            classifier = AMCLClassifier(n_classes, verbose=False)
            classifier.fit(scaled[train], L[train], Y_train=known)
            everything = fit(sources, n_classes, only(gold, train[:n_labels]))
            ways = {
                "Snorkel and logistic regression": None if n_labels else recipe,
                "AMCLClassifier": classifier.predict_proba(scaled[test]),
                "label model, features alone": model.predict_proba(Sources(features=X[test])),
                "label model, votes and features": model.predict_proba(sources[test]),
                "the same, had the fit seen the rows": everything.predict_proba(sources[test]),
            }
            for way, probs in ways.items():
                if probs is not None:
                    case = f"{kind}, {n_labels} labels"
                    records.append({"way": way, "case": case, **measure(probs, gold[test])})
    table = pd.DataFrame(records).pivot_table("error", "way", "case", sort=False)
    show("Mean error on held-out rows, %", table.round(1))


def label(sources, n_classes):
    return fit(sources, n_classes).predict_proba(sources)


def speed(folder):
    def usual(L, X, n_classes):
        return snorkel_recipe(L, X, n_classes).predict_proba(X)

    records = []
    for name, kind, L, X, _, n_classes in feature_sets(folder):
        if n_classes <= MOST_FOR_SNORKEL:
            ours = best_time(partial(label, Sources(L, features=X), n_classes))[0]
            theirs = best_time(partial(usual, L, X, n_classes))[0]
            times = {"ours, ms": 1000 * ours, "theirs, ms": 1000 * theirs, "ratio": theirs / ours}
            records.append({"set": name, "kind": kind, **times})
    table = pd.DataFrame(records).set_index(["set", "kind"])
    show("Fit and label, beside Snorkel and scikit-learn's logistic regression", table.round(1))
    print(f"\nGeometric mean of the ratios: {np.exp(np.log(table['ratio']).mean()):.1f}")


def scale(n_rows=1_000_000):
    rng = np.random.default_rng(0)
    gold = rng.integers(2, size=n_rows, dtype=np.int8)
    right, cast = rng.random((2, n_rows, 10), np.float32) < np.array([[[0.75]], [[0.2]]])
    L = np.where(cast, gold[:, None] ^ ~right, -1)

    def embeddings():
        X = rng.standard_normal((n_rows, 384), np.float32)
        X[:, :20] += gold[:, None] / np.float32(2)
        return X

    def words(per_row=50, width=200_000):
        columns = (width * rng.random((n_rows, per_row), np.float32) ** 4).astype(np.int32)
        columns[:, :10] = columns[:, :10] // 2 * 2 + gold[:, None]
        starts = per_row * np.arange(n_rows + 1, dtype=np.int32)
        X = sp.csr_array((np.ones(columns.size, np.float32), columns.ravel(), starts))
        X.sum_duplicates()
        return X

    records = {}
    for name, make in (("384 dense", embeddings), ("200,000 sparse, 50 a row", words)):
        work = partial(label, Sources(L, features=make()), 2)
        seconds, probs = best_time(work, tries=1)
        tracemalloc.start()
        work()
        extra = tracemalloc.get_traced_memory()[1] - probs.nbytes
        tracemalloc.stop()
        records[name] = {"seconds": seconds, "MB": extra / 1e6, **measure(probs, gold)}
    table = pd.DataFrame(records).T.rename_axis("features").round(2)
    show(f"Fit and label {n_rows:,} rows; memory is beyond the input and the output", table)


def main():
    parts = {part.__name__: part for part in (quality, harm, end_model, speed, simulated, scale)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("folder", type=Path, nargs="?", help="of sets with L, y and X")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)  # From the peers' regression.
    parts[arguments.part](*filter(None, [arguments.folder]))


if __name__ == "__main__":
    main()
