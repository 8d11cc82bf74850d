"""The models whose files are kept here, and the results that those files must always give.

`python -m tests.saved_models.examples` writes the files of the current format. Run it only before
that format is released.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp

from snorkel_amcl import AMCLLabelModel, AMCLMultiLabelModel, AMCLTagger, Sources
from snorkel_amcl._storage.files import FORMAT_VERSION
from snorkel_amcl.cascade import Cascade
from tests.synthetic import one_hot

FIXTURES = Path(__file__).parent
# Written out, so that the fixtures' inputs do not depend on a random generator.
L = np.array([[0, 0, 1], [1, 1, -1], [2, 0, 2], [-1, -1, -1], [2, 2, 2], [0, -1, 0], [1, 2, 1]] * 3)
GOLD = np.array([0, 1, 2, 0, 2, 0, 1] * 3)
WORDS = pd.DataFrame(np.array(["ant", "bee", "cow", None])[L], columns=["a", 7, ("x", 1)])
MIXED = Sources(
    WORDS,
    soft={"net": 0.7 * one_hot(L, 3)[:, 0] + 0.1},
    attributes={"wings": GOLD == 1, "size": pd.get_dummies(np.array(["s", "s", "l"])[GOLD])},
    signatures={"wings": [0, 1, 0]},
    excluded={"veto": L[:, 1]},
)
STATED = pd.DataFrame({"source": [0], "output": [1], "class": [1], "lower": [0.2], "upper": [None]})
KINDS = {
    "plain": (L, {"cardinality": 3}, {}),
    "words": (WORDS, {}, {"class_balance": {"ant": 2, "bee": 1, "cow": 1}, "mu_eps": 0.02}),
    "mixed": (MIXED, {"classes": ["ant", "bee", "cow"]}, {"Y_train": GOLD}),
    "convex": (
        L,
        {"cardinality": 3, "predictor": "convex", "constraints": "risk", "intervals": "exact"},
        {"L_dev": L, "Y_dev": GOLD},
    ),
    "accuracies": (L, {"cardinality": 3, "intervals": {0: 0.8, 2: (0.6, 0.7)}}, {}),
    "stated": (L, {"cardinality": 3, "intervals": STATED}, {}),
}
FEATURES = pd.DataFrame({"size": GOLD + np.sin(np.arange(21)), "noise": np.cos(np.arange(21))})
WILD = np.where(np.arange(210) == 2, -9999, np.tile(GOLD, 10) + np.sin(np.arange(210)) / 2)
PAIRS = Sources.from_pairs(L, L[::-1])
KINDS |= {
    "pairs": (PAIRS, {}, {}),
    "picked": (L, {}, {"Y_train": GOLD, "picked": ["random", "random", "votes"] * 7}),
    "paper": (L, {"intervals": "exact", "reference": None}, {"L_dev": L, "Y_dev": GOLD}),
    "clipped": (Sources(np.tile(L, (10, 1)), features=WILD), {"cardinality": 3}, {}),
    "features": (Sources(WORDS, features=FEATURES), {}, {}),
    "sparse": (
        Sources(L, features=sp.csr_array(FEATURES.clip(0))),
        {"cardinality": 3},
        {"Y_train": GOLD},
    ),
    "ordinal": (np.where(L < 0, -1, L + 1), {"classes": [1, 2, 3], "ordinal": True}, {}),
    "reference": (
        L,
        {"cardinality": 3, "intervals": {1: 0.8}, "reference": "estimate"},
        {"class_balance": [3, 2, 2]},
    ),
}


def fit_kind(kind):
    sources, settings, arguments = KINDS[kind]
    model = AMCLLabelModel(**settings)
    model.fit(sources, **arguments)
    return model


def observed(model, sources):
    alone = model._state.fit.predictor.layout.features and Sources(features=sources.features)
    labels = np.asarray(model.predict(sources, tie_break_policy="random")).tolist()
    return {
        "labels": [model.classes_.tolist().index(label) for label in labels],
        "alone": np.asarray(model.predict_proba(alone)).tolist() if alone else [],
        "probs": np.asarray(model.predict_proba(sources))[:7].tolist(),
        "weights": model.get_weights().tolist(),
        "conditional": model.get_conditional_probs().tolist(),
        "intervals": model.get_intervals()[["lower", "upper"]].to_numpy().tolist(),
        "gap": model.duality_gap_,
    }


# Each source's answer on two labels, and its tags on sentences of three tokens.
ANSWERS = np.where(L[:, :, None] < 0, -1, L[:, :, None] > [0, 1])
TAGS = np.array(["O", "B-PER", "B-LOC", None])
TEXT = {"lengths": [3] * 7, "tokens": ["the", "Ada", "Oslo", "of", "Quito", "a", "Olu"] * 3}
ASKED = np.arange(3) < np.arange(21)[:, None] % 4


def other_models():
    """One fitted model of each other kind, with gold labels on its first rows."""
    known = np.arange(21) < 12
    gold_sets = np.where(known[:, None], GOLD[:, None] > [0, 1], -1)
    gold = np.where(known, GOLD, -1)
    return {
        "multilabel": AMCLMultiLabelModel(["a", "b"]).fit(ANSWERS, gold_sets, picked="random"),
        "tagger": AMCLTagger().fit(TAGS[L], TAGS[gold], picked="random", **TEXT),
        "cascade": Cascade([1, 2, 5]).fit(L, gold, picked="random"),
    }


def results_of(model):
    """What a model of any of those kinds predicts."""
    if isinstance(model, Cascade):
        found = {"probs": model.predict_proba(L, ASKED), "next": model.next_source(L, ASKED)}
    elif isinstance(model, AMCLTagger):
        found = {"probs": model.predict_proba(TAGS[L], **TEXT)}
    else:
        found = {"probs": model.predict_proba(ANSWERS), "labels": model.predict(ANSWERS)}
    return {name: np.asarray(values).tolist() for name, values in found.items()}


def write_fixtures():
    folder, results = FIXTURES / f"v{FORMAT_VERSION}", {}
    folder.mkdir(exist_ok=True)
    for kind, (sources, _, _) in KINDS.items():
        model = fit_kind(kind)
        model.save(folder / f"{kind}.amcl")
        results[kind] = observed(model, sources)
    for kind, model in other_models().items():
        model.save(folder / f"{kind}.amcl")
        results[kind] = results_of(model)
    (folder / "expected.json").write_text(json.dumps(results))


if __name__ == "__main__":
    write_fixtures()
