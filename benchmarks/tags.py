"""`AMCLTagger` beside majority vote and skweak's HMM.

    python -m benchmarks.tags speed            A million made-up tokens from 16 sources
    python -m benchmarks.tags quality FOLDER   Span F1 on real sets, and with sources dropped
    python -m benchmarks.tags constants FOLDER Span F1 under random constants, leaving one set out

A set is an .npz file with `L` (tokens, sources), `y`, `lengths`, `tags` and `text`. Without skweak,
the peer in the timings is a plain HMM from hmmlearn.
"""

import argparse
import contextlib
import io
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

from benchmarks.common import best_time, load_sets, show, splits, vote_counts
from snorkel_amcl import AMCLTagger
from snorkel_amcl._tasks.tags import constants

PEER_TOKENS = 50_000  # The peers are timed on fewer tokens.
VARIED = "PRIOR_TOKENS COPY_POWER RECALL WORD_WEIGHT JOIN CUT SPLIT UNVOTED DOUBT"


def ours(data, known=None):
    text = {"lengths": data["lengths"], "tokens": data["text"]}
    tagger = AMCLTagger(list(data["tags"]), verbose=False)
    return tagger.fit(data["L"], Y_train=known, **text).predict(data["L"], **text)


def majority_vote(data):
    """A worker's O is a vote, and a rule's is not. A tie goes to the later tag, so I beats B."""
    counts = vote_counts(data["L"], len(data["tags"])) + 1e-3 * np.arange(len(data["tags"]))
    if (data["L"] >= 0).all():
        counts[:, 0] = 0.5
    return counts.argmax(axis=1)


def spans(data, positions):
    """Each span's first token, end and type, as the CoNLL script reads them."""
    first, found, before = set(np.cumsum(data["lengths"]).tolist()), [], "O"
    for at, tag in enumerate(np.asarray(data["tags"])[np.maximum(positions, 0)].tolist()):
        if tag != "O":
            goes_on = tag[0] == "I" and at not in first and tag[2:] == before[2:]
            found.append((found.pop()[0] if goes_on else at, at + 1, tag[2:]))
        before = tag
    return found


def f1(data, positions, counted=None):
    found, true = (
        {span for span in spans(data, row) if counted is None or counted[span[0]]}
        for row in (positions, data["y"])
    )
    return 200 * len(found & true) / (len(found) + len(true))


def skweak_hmm(data):
    """The work to time, which returns the tags. Making its documents is left out."""
    import skweak
    from spacy.tokens import Doc, Span
    from spacy.vocab import Vocab

    starts, vocab = np.cumsum(data["lengths"]) - data["lengths"], Vocab()
    docs = [
        Doc(vocab, data["text"][a : a + n]) for a, n in zip(starts, data["lengths"], strict=True)
    ]
    for source, column in enumerate(data["L"].T):
        for doc in docs:
            doc.spans[str(source)] = []
        for start, end, label in spans(data, column):
            at = np.searchsorted(starts, start, "right") - 1
            docs[at].spans[str(source)].append(
                Span(docs[at], start - starts[at], end - starts[at], label)
            )

    def work():
        tags, found = list(data["tags"]), np.zeros(len(data["L"]), int)
        model = skweak.generative.HMM("hmm", sorted({tag[2:] for tag in tags} - {""}))
        with contextlib.redirect_stdout(io.StringIO()):
            model.fit(docs)
        for start, doc in zip(starts, model.pipe(docs), strict=True):
            for span in doc.spans["hmm"]:
                found[start + span.start : start + span.end] = tags.index(f"I-{span.label_}")
                found[start + span.start] = tags.index(f"B-{span.label_}")
        return found

    return work


def plain_hmm(data):
    """Four rounds of EM, as skweak takes, on the sources' counts of each tag."""
    from hmmlearn.hmm import MultinomialHMM

    counts = vote_counts(data["L"], len(data["tags"])).astype(int)
    model = MultinomialHMM(len(data["tags"]), n_iter=4, random_state=0)
    return lambda: model.fit(counts, data["lengths"]).predict(counts, data["lengths"])


def made_up(n_tokens, sentence=20, n_sources=16):
    """Words follow Zipf's law, one in seven begins a name, and a source finds half of the names."""
    rng = np.random.default_rng(0)
    words = rng.zipf(1.2, n_tokens) % 100_000
    gold = np.where(words % 7 == 3, 1 + 2 * (words % 4), 0)
    gold[1:] = np.where(
        (gold[1:] == 0) & (gold[:-1] > 0) & (words[1:] % 2), gold[:-1] + 1, gold[1:]
    )
    found = (rng.random((n_tokens, n_sources)) < 0.5)[np.cumsum(gold % 2)]
    noise = rng.integers(9, size=found.shape) * (rng.random(found.shape) < 0.01)
    return {
        "L": np.where(found & (gold[:, None] > 0), gold[:, None], noise),
        "y": gold,
        "lengths": np.full(n_tokens // sentence, sentence),
        "tags": ["O", *(f"{prefix}-{label}" for label in "ABCD" for prefix in "BI")],
        "text": [f"w{word}" for word in words],
    }


def speed():
    large, small, document = made_up(10**6), made_up(PEER_TOKENS), made_up(10**6, 10**6)
    known = np.where(np.arange(10**6) < 2000, large["y"], -1)
    name, peer = ("skweak", skweak_hmm) if find_spec("skweak") else ("hmmlearn", plain_hmm)
    works = {
        ("AMCLTagger", 10**6): lambda: ours(large),
        ("AMCLTagger, 100 gold sentences", 10**6): lambda: ours(large, known),
        ("AMCLTagger, one document", 10**6): lambda: ours(document),
        ("AMCLTagger", PEER_TOKENS): lambda: ours(small),
        (f"{name}'s HMM", PEER_TOKENS): peer(small),
    }
    times = pd.Series({key: best_time(work)[0] for key, work in works.items()}, name="seconds")
    show("Fit and predict, 16 sources", times.rename_axis(["model", "tokens"]).round(2).to_frame())


def with_labels(data, n_labels):
    scores = []
    for labeled, _ in splits(len(data["lengths"]), n_labels, 3):
        known = np.repeat(np.isin(np.arange(len(data["lengths"])), labeled), data["lengths"])
        scores.append(f1(data, ours(data, np.where(known, data["y"], -1)), ~known))
    return np.mean(scores)


def quality(sets):
    table, gains, rng = {}, {}, np.random.default_rng(7)
    for name, data in sets.items():
        row = table[name] = {"majority vote": f1(data, majority_vote(data))}
        if find_spec("skweak"):
            row["skweak's HMM"] = f1(data, skweak_hmm(data)())
        row["no words"] = f1(data, ours(data | {"text": None}))
        row |= {f"{n} labeled": with_labels(data, n) for n in (0, 20, 100)}
        halves = (rng.permutation(data["L"].shape[1])[::2] for _ in range(5))
        variants = (data | {"L": data["L"][:, half]} for half in halves)
        gains[name] = [f1(v, ours(v)) - f1(v, majority_vote(v)) for v in variants]
    table = pd.DataFrame(table).assign(mean=lambda sets: sets.mean(axis=1))
    show("Span F1", table.rename_axis("model").round(1))
    gains = pd.DataFrame(gains).agg(["min", "mean"]).rename_axis("of 5 draws")
    show("Points above majority vote, with a random half of the sources", gains.round(1))


def varied_constants(sets, n_draws=20):
    """Each constant is multiplied by 1/1.5 to 1.5. The shipped setting is not among the draws."""
    rng, rows = np.random.default_rng(0), []
    for _ in range(n_draws):
        drawn = {
            name: np.multiply(getattr(constants, name), 1.5 ** rng.uniform(-1, 1))
            for name in VARIED.split()
        }
        with mock.patch.multiple(constants, **drawn):
            rows.append({name: f1(data, ours(data)) for name, data in sets.items()})
    table = pd.DataFrame(rows)
    left_out = {name: table[name][table.drop(columns=name).sum(axis=1).idxmax()] for name in table}
    table = table.agg(["min", "median", "max"])
    table.loc["chosen on the other sets"] = left_out
    show("Span F1, no labels", table.assign(mean=table.mean(axis=1)).rename_axis("draw").round(1))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["speed", "quality", "constants"])
    parser.add_argument("folder", nargs="?", type=Path)
    arguments = parser.parse_args()
    if arguments.what == "speed":
        speed()
    elif arguments.folder is None:
        parser.error("Give the folder of the sets.")
    else:
        measure = quality if arguments.what == "quality" else varied_constants
        measure(dict(load_sets(arguments.folder, "lengths")))
