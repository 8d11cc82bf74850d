"""Simulated sources of entity tags, in ordinary situations, on made-up or on real sentences.

A corpus is a dict with `text` (the words), `y` (each token's tag), `lengths` and `n_types`. A panel
adds `L`, of (tokens, sources), and `rules`, which says that O is no vote in its majority vote.
Tag 0 is O, and type k has the tags 2k - 1 and 2k.
"""

from itertools import compress

import numpy as np
from scipy.special import ndtr

from benchmarks.common import load_sets
from snorkel_amcl._tasks.tags.runs import first_tokens, spans_of


def log_uniform(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def zipf(rng, size, count, power=1.0):
    weights = np.arange(1, size + 1) ** -power
    return rng.choice(size, count, p=weights / weights.sum())


def made_up(rng, n_tokens, phrases=False):
    """Sentences with names, which repeat, or with long phrases of mostly common words."""
    n_types = int(rng.choice([1, 1, 2, 3] if phrases else [1, 1, 2, 3, 4, 4, 6, 12, 18]))
    length = rng.uniform(4, 12) if phrases else rng.uniform(1.1, 2.6)
    density = rng.uniform(0.06, 0.35) if phrases else log_uniform(rng, 0.05, 0.45)
    n_names = 2000 if phrases else int(log_uniform(rng, 40, 3000))
    common = rng.uniform(0.5, 1) if phrases else rng.uniform(0, 0.4)
    capital = "N" if not phrases and rng.random() < 0.5 else "n"
    ambiguous, n_spans = rng.uniform(0, 0.15), int(n_tokens * density / length) + 1
    kinds = 1 + zipf(rng, n_types, n_names, 0.7)
    sizes = (
        rng.geometric(1 / length, n_names)
        if not phrases
        else 1 + rng.poisson(rng.gamma(2, (length - 1) / 2, n_names))
    )
    plain = iter(zipf(rng, 3000, 3 * n_tokens + sizes.sum() + 999).tolist())

    def common_word():
        number = next(plain, 0)
        return f"W{number}" if capital == "N" and number % 23 == 22 else f"w{number}"

    def name(number):
        return [
            common_word() if rng.random() < common else f"{capital}{kinds[number]}x{part}"
            for part in rng.integers(n_names // n_types + 5, size=sizes[number])
        ]

    names, text, tags = {}, [], []
    gaps = rng.geometric(1 / (length / density - length + 1), n_spans) - 1
    for number, gap in zip(zipf(rng, n_names, n_spans, 0.8), gaps, strict=True):
        words = names[number] = names.get(number) or name(number)
        kind = rng.integers(n_types + 1) if rng.random() < ambiguous else kinds[number]
        text += [common_word() for _ in range(gap)] + words
        tags += [0] * gap + [max(2 * kind - 1, 0)] + [2 * kind] * (len(words) - 1)
    y = np.array(tags)
    first = (rng.random(len(y)) < 1 / rng.choice([10, 20, 30, 100])) & ((y == 0) | (y % 2 == 1))
    first[0] = True
    lengths = np.diff(np.flatnonzero(first), append=len(y))
    return {"text": text, "y": y, "lengths": lengths, "n_types": n_types}


class Simulator:
    """Sources for one corpus. They share which entities are hard, and which phrases mislead."""

    def __init__(self, corpus, rng):
        self.rng, self.y, self.n_types = rng, corpus["y"], corpus["n_types"]
        self.words, self.lengths = corpus["text"], corpus["lengths"]
        self.sentence = np.cumsum(first_tokens(self.lengths)) - 1
        _, start, stop, kind = spans_of(self.y)
        self.length = float(np.mean(stop - start)) if len(start) else 1.0
        self.ids = np.unique(self.words, return_inverse=True)[1]
        self.frequency = np.bincount(self.ids)[self.ids]
        # Decoys are stretches of O that look like entities. They are listed with the entities.
        decoys = np.flatnonzero(self.y == 0)
        appeal = rng.gamma(0.3, size=len(self.ids))[self.ids] / self.frequency
        appeal *= 1 + 8 * np.char.istitle(self.words)
        decoys = decoys[np.argsort(-appeal[decoys], kind="stable")[: len(start) + 1]]
        self.real = np.arange(len(start) + len(decoys)) < len(start)
        self.start = np.append(start, decoys)
        sizes = rng.geometric(1 / max(0.7 * self.length, 1), len(decoys))
        self.stop = np.append(stop, decoys + sizes)
        self.kind = np.append(kind, 1 + self.ids[decoys] % self.n_types)
        self.shared = self._noise(by_name=rng.random())

    def _noise(self, by_name):
        """(5, candidates), standard normal. A share of the variance goes with the first word."""
        of_names = self.rng.normal(size=(5, len(self.ids)))[:, self.ids[self.start]]
        own = self.rng.normal(size=of_names.shape)
        return np.sqrt(by_name) * of_names + np.sqrt(1 - by_name) * own

    def column(self, start, stop, kind):
        """Spans as tags. Of two that overlap, the first in the list is kept."""
        tags, size = np.zeros(len(self.y), int), len(self.y)
        for begin, end, own in zip(start, stop, kind, strict=True):
            begin, end = max(begin, 0), min(end, size)
            if (
                begin < end
                and self.sentence[begin] == self.sentence[end - 1]
                and not tags[begin:end].any()
            ):
                tags[begin:end], tags[begin] = 2 * own, 2 * own - 1
        return tags

    def annotator(self, recall, false, confusion, jitter, together, by_name=0.0):
        """A worker or a model. The rates are by entity, and `together` correlates its mistakes."""
        rng = self.rng
        noise = np.sqrt(together) * self.shared + np.sqrt(1 - together) * self._noise(by_name)
        finds, confuses, left, right, other = ndtr(noise)
        found = finds < np.where(self.real, recall, false)
        kind = np.where(confuses < confusion, 1 + (other * self.n_types).astype(int), self.kind)
        outward, reach = rng.beta(2, 2), 1 / max(1.2, 0.35 * self.length)

        def shift(chance):
            sign = 1 * (chance < jitter * outward) - (chance > 1 - jitter * (1 - outward))
            return sign * rng.geometric(reach, len(chance))

        start = np.minimum(self.start - shift(left), self.stop - 1)
        stop = np.maximum(self.stop + shift(right), start + 1)
        tags = self.column(start[found], stop[found], np.minimum(kind, self.n_types)[found])
        gaps = (tags > 0) & (tags % 2 == 0) & (rng.random(len(tags)) < rng.random() * jitter / 4)
        return np.where(gaps, np.where(rng.random(len(tags)) < 0.5, 0, tags - 1), tags)

    def careless(self):
        """A worker who marks stretches at random."""
        count = int(self.real.sum() * log_uniform(self.rng, 0.2, 4))
        start = self.rng.integers(len(self.y), size=count)
        stop = start + self.rng.geometric(1 / max(self.length * self.rng.uniform(0.3, 2), 1), count)
        return self.column(start, stop, 1 + self.rng.integers(self.n_types, size=count))

    def entries(self, coverage, false, partial, kinds):
        """A dictionary: some names of some types, parts of names, and words that are no names."""
        rng, found = self.rng, {}
        chance = np.where(self.real, coverage, coverage * false)
        luck = rng.random((2, len(self.ids)))[:, self.ids[self.start]]
        for at in np.flatnonzero((luck[0] < chance) & np.isin(self.kind, kinds)):
            start, stop = self.start[at], self.stop[at] if self.real[at] else self.start[at] + 1
            if luck[1, at] < partial:
                start = rng.integers(start, stop)
                stop = rng.integers(start, stop) + 1
            # Its author has weeded out the most common words.
            if (
                stop - start > 1
                or (self.y[self.ids == self.ids[start]] > 0).mean() > 0.3
                or self.frequency[start] < 6
            ):
                found.setdefault(tuple(self.words[start:stop]), self.kind[at])
        return found

    def lookup(self, entries):
        """The longest matches of a dictionary."""
        firsts, sizes = {entry[0] for entry in entries}, sorted({*map(len, entries)})[::-1]
        starts = [at for at, word in enumerate(self.words) if word in firsts]
        phrases = ((at, tuple(self.words[at : at + size])) for size in sizes for at in starts)
        spans = [(at, at + len(words), entries[words]) for at, words in phrases if words in entries]
        return self.column(*np.array(spans, int).reshape(-1, 3).T)

    def dictionaries_and_rules(self, count, noisy):
        """Some are variants of an earlier one, as cased and uncased lists are."""
        rng, columns, entries = self.rng, [], {}
        by_type = rng.random() < 0.7
        while len(columns) < count:
            kinds = [1 + rng.integers(self.n_types)] if by_type else range(self.n_types + 1)
            false, draw = noisy * rng.uniform(0.2, 1.8), rng.random()
            if entries and draw < 0.3:
                kept = rng.uniform(0.3, 1)
                entries = {words: kind for words, kind in entries.items() if rng.random() < kept}
                columns.append(self.lookup(entries))
            elif draw < 0.7 or not columns:
                coverage = rng.uniform(0.1, 0.9)
                entries = self.entries(coverage, false, rng.uniform(0, 0.4), kinds)
                columns.append(self.lookup(entries))
            else:  # A pattern.
                recall, jitter = log_uniform(rng, 0.02, 0.6), rng.uniform(0, 0.35)
                tags = self.annotator(
                    recall, recall * false, 0, jitter, rng.uniform(0, 0.6), rng.uniform(0.6, 1)
                )
                columns.append(tags * np.isin((tags + 1) // 2, kinds))
        return columns

    def workers(self, count, jitter):
        rng = self.rng
        recall, false = rng.uniform(0.4, 0.95), log_uniform(rng, 0.02, 0.4)
        confusion, together = rng.uniform(0, 0.3), rng.uniform(0.1, 0.6)
        careless, variety = rng.choice([0, 0.1, 0.25]), rng.uniform(0.1, 0.7)

        def worker():
            own = np.exp(variety * rng.normal(size=4))
            rates = np.minimum(own[1:] * [false, confusion, jitter], 0.8)
            return self.annotator(recall ** own[0], *rates, together)

        return [self.careless() if rng.random() < careless else worker() for _ in range(count)]

    def models(self, count):
        rng, together = self.rng, self.rng.uniform(0.3, 0.8)
        rates = rng.uniform([0.5, 0.02, 0, 0.01], [0.95, 0.35, 0.35, 0.2], (count, 4))
        return [self.annotator(*own, together, rng.uniform(0.3, 0.9)) for own in rates]

    def stop_list(self, columns):
        """A rule that says O on some marked words, nearly all of which are no entities."""
        marked = np.max(columns, axis=0) > 0
        inside = np.bincount(self.ids, self.y > 0) / np.bincount(self.ids)
        chance = np.where(inside < 0.3, self.rng.uniform(0.2, 0.9), 0.01)
        chosen = (self.rng.random(len(inside)) < chance) & (np.bincount(self.ids, marked) > 0)
        return np.where(chosen[self.ids], 0, -1)

    def shared_out(self, columns, viewers):
        """Each sentence is seen by some of the workers. A few of them do most of the work."""
        rng, size = self.rng, (len(self.lengths), len(columns))
        order = rng.gumbel(size=size) + rng.normal(size=len(columns))
        count = np.maximum(viewers + rng.integers(2) * rng.integers(-2, 3, (size[0], 1)), 1)
        seen = (-order).argsort(axis=1).argsort(axis=1) < count
        return list(np.where(seen[self.sentence].T, columns, -1))


def crowd(sim, jitter=(0.02, 0.2)):
    rng, viewers = sim.rng, int(sim.rng.choice([2, 3, 3, 4, 5, 5, 7, 10]))
    count = viewers if rng.random() < 0.35 else viewers + rng.integers(2, 20)
    columns = sim.workers(count, rng.uniform(*jitter))
    return columns if count == viewers else sim.shared_out(columns, viewers)


def teams(sim):
    """Two teams, on the sentences with fewer entities and on those with more."""
    entities = np.bincount(sim.sentence, sim.y > 0, len(sim.lengths)) / np.maximum(sim.lengths, 1)
    rank = (entities + 0.05 * sim.rng.normal(size=len(entities))).argsort().argsort()
    batch, size = (2 * rank // len(rank))[sim.sentence], sim.rng.integers(2, 6)
    columns = sim.workers(2 * size, sim.rng.uniform(0.02, 0.2))
    return [np.where(batch == at // size, column, -1) for at, column in enumerate(columns)]


def rules(sim, low, high):
    columns = sim.dictionaries_and_rules(
        sim.rng.integers(low, high), log_uniform(sim.rng, 0.03, 0.5)
    )
    return columns + [sim.stop_list(columns)] * (sim.rng.random() < 0.35)


def dictionaries(sim):
    """Precise lists for the same types, which overlap a little or a lot, and perhaps a pattern."""
    rng, kinds = sim.rng, range(sim.n_types + 1)
    known = sim.entries(
        rng.uniform(0.5, 1), log_uniform(rng, 0.01, 0.2), rng.uniform(0, 0.15), kinds
    )
    fame, columns = rng.normal(size=len(known)), []
    for _ in range(rng.integers(2, 7)):
        taste = rng.choice([-1, 1, 1]) * rng.uniform(0, 3) * fame + rng.normal(size=len(known))
        kept = taste.argsort().argsort() < rng.uniform(0.15, 0.85) * len(known)
        columns.append(sim.lookup(dict(compress(known.items(), kept))))
    return columns + sim.dictionaries_and_rules(2, 0.1)[1:] * (rng.random() < 0.5)


def noisy_tokens(sim):
    """Sources that give some of their tags at random."""
    rng, shape = sim.rng, (sim.rng.integers(3, 9), len(sim.y))
    wrong = rng.random(shape) < rng.uniform(0.02, 0.45) * rng.uniform(0.6, 1.2, (shape[0], 1))
    return list(np.where(wrong, rng.integers(2 * sim.n_types + 1, size=shape), sim.y))


def empty_cells(sim):
    """Workers or models who skip single tokens."""
    rng, count = sim.rng, sim.rng.integers(3, 13)
    columns = np.array(
        sim.workers(count, rng.uniform(0.02, 0.2)) if rng.random() < 0.7 else sim.models(count)
    )
    return list(
        np.where(rng.random(columns.shape) < rng.uniform(0.02, 1 - 2.5 / count), -1, columns)
    )


FAMILIES = {
    "crowd": crowd,
    "crowd on long phrases": lambda sim: crowd(sim, jitter=(0.15, 0.6)),
    "teams": teams,
    "a few rules": lambda sim: rules(sim, 1, 6),
    "dictionaries and rules": dictionaries,
    "many rules": lambda sim: rules(sim, 6, 20),
    "models": lambda sim: sim.models(sim.rng.integers(2, 7)),
    "models and rules": lambda sim: sim.models(sim.rng.integers(1, 3)) + rules(sim, 2, 12),
    "noisy tokens": noisy_tokens,
    "empty cells": empty_cells,
}


def panel(family, rng, n_tokens, corpus=None):
    """A panel on a made-up corpus, unless one is given."""
    corpus = corpus or made_up(rng, n_tokens, phrases="phrases" in family)
    columns = FAMILIES[family](Simulator(corpus, rng))
    return corpus | {"L": np.column_stack(columns), "rules": "rules" in family}


def with_features(data, rng):
    """Token features that tell the type well, badly or not at all."""
    width = rng.choice([5, 30, 100])
    centres = (
        rng.normal(size=(data["n_types"] + 1, width)) * rng.choice([0, 1, 2, 3]) / np.sqrt(width)
    )
    return data | {"X": centres[(data["y"] + 1) // 2] + rng.normal(size=(len(data["y"]), width))}


def cut(data, rng, n_tokens):
    """A stretch of a real set's sentences, with some of its sources and perhaps of its types."""
    edges = np.append(0, np.cumsum(data["lengths"]))
    first = rng.integers(max(np.searchsorted(edges, edges[-1] - n_tokens), 1))
    last = min(np.searchsorted(edges, edges[first] + n_tokens), len(edges) - 1)
    tokens, n_types = slice(edges[first], edges[last]), data["n_types"]
    sources = rng.random(data["L"].shape[1]) < rng.choice([0.3, 0.5, 0.8, 1, 1])
    sources[rng.integers(len(sources))] = True
    renumbered = np.append(np.arange(2 * n_types + 1), -1)
    if rng.random() < 0.2:
        kind, n_types = rng.integers(n_types), 1
        renumbered[1:-1] = 0
        renumbered[[2 * kind + 1, 2 * kind + 2]] = 1, 2
    return {
        "text": data["text"][tokens],
        "y": renumbered[data["y"][tokens]],
        "lengths": data["lengths"][first:last],
        "n_types": n_types,
        "L": renumbered[data["L"][tokens][:, sources]],
        "rules": data["rules"],
    }


def majority_vote(data):
    """A vote on each token's type, which goes on if any of its voters says so. O loses a tie."""
    L, first = data["L"], first_tokens(data["lengths"])
    kinds = np.where(L < 0, -1, (L + 1) // 2)
    counts = np.stack([(kinds == kind).sum(axis=1) for kind in range(data["n_types"] + 1)], axis=1)
    outside = np.maximum(counts[:, 0] * (not data["rules"]), 1) - 0.5
    kind = np.column_stack([outside, counts[:, 1:]]).argmax(axis=1)
    before = np.roll(kinds, 1, axis=0)
    goes_on = (kinds == kind[:, None]) & (L % 2 == 0) & ((kinds == before) | (before < 0))
    inside = goes_on.any(axis=1) & (kind == np.roll(kind, 1)) & ~first
    return np.maximum(2 * kind - ~inside, 0)


def tag_names(data):
    return ["O", *(f"{prefix}-T{kind:03}" for kind in range(data["n_types"]) for prefix in "BI")]


def real_sets(folder):
    """Each set's name and panel. Workers skip sentences, and rules do not."""
    for name, data in load_sets(folder, "lengths"):
        data |= {"n_types": len(data["tags"]) // 2, "rules": bool((data["L"] >= 0).all())}
        data["y"] = majority_vote(data | {"L": data["y"][:, None]})  # Mends an I that follows O.
        yield name, data


def span_f1(path, gold):
    found, n_gold = spans_of(path), len(spans_of(gold).start)
    return 200 * found.found_in(gold).sum() / max(len(found.start) + n_gold, 1)
