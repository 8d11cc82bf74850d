"""Made-up sentences and sources, and a plain reader of spans that shares no code with ours."""

from types import SimpleNamespace

import numpy as np

TAGS = ["O", "B-LOC", "I-LOC", "B-PER", "I-PER"]


def make_corpus(n_sentences=150, seed=0):
    rng = np.random.default_rng(seed)
    names = [
        ([f"N{number}x{at}" for at in range(rng.integers(1, 4))], 1 + number % 2)
        for number in range(60)
    ]
    words, gold, entity, lengths = [], [], [], []
    for _ in range(n_sentences):
        before = len(words)
        for _ in range(rng.integers(3, 12)):
            if rng.random() < 0.2:
                parts, kind = names[number := rng.integers(len(names))]
                words += parts
                gold += [2 * kind - 1] + [2 * kind] * (len(parts) - 1)
                entity += [number] * len(parts)
            words.append(f"w{rng.integers(80)}")
            gold.append(0)
            entity.append(-1)
        lengths.append(len(words) - before)
    arrays = {"gold": gold, "entity": entity, "lengths": lengths}
    corpus = SimpleNamespace(words=words, rng=rng, **{k: np.array(v) for k, v in arrays.items()})
    corpus.text = {"lengths": corpus.lengths, "tokens": words}
    return corpus


def gazetteer(corpus, numbers):
    return np.where(np.isin(corpus.entity, numbers), corpus.gold, 0)


def worker(corpus, recall=0.8, confusion=0.15, false_alarms=0.03):
    rng, tags = corpus.rng, np.zeros_like(corpus.gold)
    tags[(rng.random(len(tags)) < false_alarms) & (corpus.gold == 0)] = rng.choice([1, 3])
    for start, end, _ in read_spans(corpus.gold, corpus.lengths):
        if rng.random() < recall:
            swapped = (corpus.gold[start:end] + 1) % 4 + 1
            tags[start:end] = swapped if rng.random() < confusion else corpus.gold[start:end]
    return tags


def crowd(corpus, n_workers=4):
    return np.column_stack([worker(corpus) for _ in range(n_workers)])


def first_labeled(corpus, n_sentences):
    return np.where(
        np.arange(len(corpus.gold)) < corpus.lengths[:n_sentences].sum(), corpus.gold, -1
    )


def split(values, lengths):
    return [part.tolist() for part in np.split(np.asarray(values), np.cumsum(lengths)[:-1])]


def read_spans(positions, lengths, tags=TAGS):
    """As the CoNLL script does. An abstention counts as O."""
    spans, place = [], 0
    for sentence in split(positions, lengths):
        before = ""
        for position in sentence:
            prefix, _, label = tags[max(position, 0)].partition("-")
            if prefix == "B" or (prefix == "I" and label != before):
                spans.append((place, place + 1, label))
            elif prefix == "I":
                spans[-1] = (spans[-1][0], place + 1, label)
            before, place = label, place + 1
    return spans


def f1(positions, gold, lengths, tags=TAGS):
    found, true = (set(read_spans(row, lengths, tags)) for row in (positions, gold))
    return 2 * len(found & true) / (len(found) + len(true))
