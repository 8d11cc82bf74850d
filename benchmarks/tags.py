"""`AMCLTagger` beside majority vote.

    python -m benchmarks.tags speed            Made-up tokens from 16 sources
    python -m benchmarks.tags simulated        Span F1 on panels that the gates have not seen
    python -m benchmarks.tags quality FOLDER   Span F1 and calibration on real sets

A set is an .npz file with `L` (tokens, sources), `y`, `lengths`, `tags` and `text`. The gates were
fitted on cuts of those sets. `python -m tools.fit_tags FOLDER --left-out` leaves each one out.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import show, splits
from snorkel_amcl import AMCLTagger
from tools.tag_panels import FAMILIES, majority_vote, panel, real_sets, span_f1, tag_names


def fitted(data, known=None):
    """The tagger, and the arguments that describe the sentences."""
    text = {"lengths": data["lengths"], "tokens": data["text"]}
    tagger = AMCLTagger(tag_names(data), verbose=False)
    return tagger.fit(data["L"], known, picked=None if known is None else "random", **text), text


def ours(data, known=None):
    tagger, text = fitted(data, known)
    return tagger.predict(data["L"], **text)


def with_labels(data, n_labels, seeds):
    """Span F1 on the sentences that have no gold tags."""
    scores = []
    for labeled, _ in splits(len(data["lengths"]), n_labels, seeds):
        known = np.repeat(np.isin(np.arange(len(data["lengths"])), labeled), data["lengths"])
        found = ours(data, np.where(known, data["y"], -1))
        scores.append(span_f1(found[~known], data["y"][~known]))
    return np.mean(scores)


def calibration_error(data):
    """How far each token's top probability is from its accuracy, in points, over ten bins."""
    tagger, text = fitted(data)
    probs = tagger.predict_proba(data["L"], **text)
    claimed, right = probs.max(axis=1), probs.argmax(axis=1) == data["y"]
    return (
        100 * np.abs(np.bincount((9.999 * claimed).astype(int), claimed - right)).sum() / len(right)
    )


def quality(folder):
    table = {}
    for name, data in real_sets(folder):
        table[name] = {
            "majority vote": span_f1(majority_vote(data), data["y"]),
            "no words": span_f1(ours(data | {"text": None}), data["y"]),
            **{f"{n} gold sentences": with_labels(data, n, 3) for n in (0, 20, 100)},
            "calibration error": calibration_error(data),
        }
    table = pd.DataFrame(table).assign(mean=lambda sets: sets.mean(axis=1))
    show("Span F1", table.rename_axis("model").round(1))


def simulated(n_panels=20):
    rng, lines = np.random.default_rng(2027), []
    for family in FAMILIES:
        for data in (panel(family, rng, 6000) for _ in range(n_panels)):
            majority = span_f1(majority_vote(data), data["y"])
            gains = {
                "no words": span_f1(ours(data | {"text": None}), data["y"]) - majority,
                **{f"{n} gold sentences": with_labels(data, n, 1) - majority for n in (0, 5, 20)},
            }
            lines.append({"family": family, "majority vote": majority, **gains})
    table = pd.DataFrame(lines).groupby("family", sort=False).mean()
    show("Majority vote's span F1, and the tagger's points above it", table.round(1))


def made_up(n_tokens, n_types=4, sentence=20, n_sources=16):
    """Words follow Zipf's law, one in seven begins a name, and a source finds half of the names."""
    rng = np.random.default_rng(0)
    words = rng.zipf(1.2, n_tokens) % 100_000
    gold = np.where(words % 7 == 3, 1 + 2 * (words % n_types), 0)
    goes_on = (gold[1:] == 0) & (gold[:-1] > 0) & (words[1:] % 2 == 1)
    gold[1:] = np.where(goes_on, gold[:-1] + 1, gold[1:])
    found = (rng.random((n_tokens, n_sources)) < 0.5)[np.cumsum(gold % 2)]
    noise = rng.integers(2 * n_types + 1, size=found.shape) * (rng.random(found.shape) < 0.01)
    return {
        "L": np.where(found & (gold[:, None] > 0), gold[:, None], noise),
        "y": gold,
        "lengths": np.full(n_tokens // sentence, sentence),
        "n_types": n_types,
        "text": [f"w{word}" for word in words],
    }


def speed():
    shapes = {
        "a million tokens": made_up(10**6),
        "the same as one document": made_up(10**6, sentence=10**6),
        "50,000 tokens": made_up(50_000),
        "50,000 tokens of 200 types": made_up(50_000, 200),
    }
    times = {}
    for name, data in shapes.items():
        known = np.where(np.arange(len(data["y"])) < 2000, data["y"], -1)
        for column, gold in {"no gold": None, "100 gold sentences": known}.items():
            if gold is None or len(data["lengths"]) > 1:
                start = time.process_time()
                ours(data, gold)
                times[name, column] = time.process_time() - start
    table = pd.Series(times).unstack(sort=False).rename_axis("input")
    show("CPU seconds to fit and predict", table.round(2))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["speed", "simulated", "quality"])
    parser.add_argument("folder", nargs="?", type=Path)
    arguments = parser.parse_args()
    if arguments.what != "quality":
        {"speed": speed, "simulated": simulated}[arguments.what]()
    elif arguments.folder is None:
        parser.error("Give the folder of the sets.")
    else:
        quality(arguments.folder)
