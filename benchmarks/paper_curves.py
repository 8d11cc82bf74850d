"""Every method's accuracy on the unlabeled rows, against the number of labels."""

import itertools

import numpy as np
import pandas as pd

from snorkel_amcl import AMCLClassifier, AMCLLabelModel
from snorkel_amcl._game.intervals.sampled import hoeffding_radius
from snorkel_amcl._model.labeler import Labeler
from snorkel_amcl._predict.decisions import near_top
from snorkel_amcl.baselines import ALL, PGMV, BestSource, DawidSkene, MajorityVote

AMCL_CC = {"predictor": "convex", "constraints": "risk", "reference": None}
RANDOM = {"picked": "random"}
LABELS = (25, 50, 100, 200)
N_UNLABELED = 500


def accuracy(probs, gold):
    """A tie counts as a uniform guess among the tied classes."""
    top = near_top(probs)
    return np.mean(top[np.arange(len(gold)), gold] / top.sum(axis=1))


def methods(n_classes, n_sources, n_labeled, n_unlabeled):
    # The paper runs AMCL-LR with Lemma 1's radius for a loss of at most 0.1.
    radius = 0.1 * hoeffding_radius(n_labeled, n_unlabeled, n_sources, delta=0.1)
    quiet = {"cardinality": n_classes, "verbose": False}
    published = {"constraints": "risk", "intervals": radius, "reference": None}
    binary = {"ALL": ALL(**quiet), "PGMV": PGMV(**quiet)} if n_classes == 2 else {}
    return {
        "default model": AMCLLabelModel(**quiet),
        "AMCL-CC, Hoeffding": AMCLLabelModel(intervals="hoeffding", **quiet, **AMCL_CC),
        "AMCL-CC, γ = 0": AMCLLabelModel(intervals=0, **quiet, **AMCL_CC),
        "AMCL-LR, default": AMCLClassifier(**quiet),
        "AMCL-LR, B = 0.1": AMCLClassifier(**quiet, **published),
        "best source": BestSource(**quiet),
        "majority vote": MajorityVote(**quiet),
        "Dawid-Skene": DawidSkene(**quiet),
        **binary,
    }


def vote_task(path):
    """The votes, one column for each source and class, stand in for the image features."""
    arrays = np.load(path)
    L, gold = arrays["L"], arrays["y"]
    return np.eye(gold.max() + 1)[L].reshape(len(L), -1), L, gold


def hard_pairs(path, count=4):
    """The pairs of animals on which the majority of the attributes that differ does worst.

    All 85 attribute detectors stand in for the image features.
    """
    arrays, tasks = dict(np.load(path)), {}
    for first, second in itertools.combinations(range(len(arrays["class_names"])), 2):
        rows = np.isin(arrays["y"], (first, second))
        detected, signatures = arrays["A"][rows], arrays["class_attr"]
        L = (detected == signatures[second])[:, signatures[first] != signatures[second]]
        name = " v. ".join(arrays["class_names"][[first, second]]).replace("+", " ")
        tasks[name] = detected, L.astype(int), (arrays["y"][rows] == second).astype(int)

    def majority(name):
        _, L, gold = tasks[name]
        return accuracy(np.eye(2)[L].mean(axis=1), gold)

    return {name: tasks[name] for name in sorted(tasks, key=majority)[:count]}


def measure(X, L, gold, draws):
    """(labels, methods): the mean accuracy."""
    records = []
    for n_labels, seed in itertools.product(LABELS, range(draws)):
        order = np.random.default_rng(seed).permutation(len(gold))
        dev, rest = order[:n_labels], order[max(LABELS) :][:N_UNLABELED]
        record = {"labels": n_labels}
        for name, model in methods(int(gold.max()) + 1, L.shape[1], n_labels, len(rest)).items():
            inputs = [L[rest]] if isinstance(model, Labeler) else [X[rest], L[rest]]
            model.fit(*inputs, L_dev=L[dev], Y_dev=gold[dev], **({} if name == "ALL" else RANDOM))
            record[name] = accuracy(model.predict_proba(inputs[0]), gold[rest])
        records.append(record)
    return pd.DataFrame(records).groupby("labels").mean()
