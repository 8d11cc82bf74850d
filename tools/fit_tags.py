"""Fit the tagger's gates and its spreads, on simulated panels and on cuts of real sets.

    python -m tools.fit_tags FOLDER              Write the package's files
    python -m tools.fit_tags FOLDER --left-out   Score each set with gates that have not seen it

benchmarks/README.md says how the sets in FOLDER are laid out.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import torch

from benchmarks.common import show, splits
from snorkel_amcl import Sources
from snorkel_amcl._inputs.picked import Picked
from snorkel_amcl._tasks.tags.gold import SPREADS, SPREADS_FILE
from snorkel_amcl._tasks.tags.label_free import VoteModel, missed_terms
from snorkel_amcl._tasks.tags.model import SequenceEstimate
from snorkel_amcl._tasks.tags.reader import TagInput, layout_of
from snorkel_amcl._tasks.tags.runs import is_inside, kind_of, spans_of
from snorkel_amcl._tasks.tags.stack import GATES, Stack
from snorkel_amcl._tasks.tags.votes import Conventions, Votes
from tools import tag_panels, tuning
from tools.gate import Example, class_loss, fit_gate

PANELS = 150  # Of each simulated family.
CUTS = 70  # Of each real set.
NEW_SHARE = 0.35  # Of the panels are scored on other sentences than the models were fitted on.
WINDOWS, WIDTH = 10, 48  # An example's voted tokens are packed into windows, for the chain.
SHARPNESS = 5.0  # Scores times this make a smooth stand-in for the best path.
CAUTION = 4.0  # How much extra it costs to fall behind majority vote on an example.
LOG_LOSS = 0.2  # Its weight beside span F1, in the spreads' loss.
START = {
    "softening": 0.25,
    "head start": 1.0,
    "firmness": 1.0,
    "scale": 0.5,
    "neighbour": 0.6,
    "entity": 0.5,
    "prefix": 0.5,
    "type": 0.8,
}


def sentences_of(data):
    L = Sources(votes=data["L"], features=data.get("X"))
    given = TagInput(L, data["lengths"], data["text"], None)
    return given.read(layout_of([given], tag_panels.tag_names(data))).sentences


def panels(sets, rng):
    """Each panel, with the name of the real set whose words or votes it has, if any."""

    def size():
        return int(
            tag_panels.log_uniform(rng, 150, 1500)
            if rng.random() < 0.15
            else tag_panels.log_uniform(rng, 2000, 12_000)
        )

    def varied(data):
        data = tag_panels.with_features(data, rng) if rng.random() < 0.1 else data
        return data if rng.random() < 0.7 else data | {"text": None}

    # With few rules there is little to gain and much to lose, so those families count twice.
    for family in [*tag_panels.FAMILIES, "a few rules", "dictionaries and rules"]:
        for _ in range(PANELS):
            name = None if "phrases" in family or rng.random() < 0.5 else rng.choice(list(sets))
            corpus = name and tag_panels.cut(sets[name], rng, size())
            if corpus is None or corpus["y"].any():
                yield name, varied(tag_panels.panel(family, rng, size(), corpus))
    for name, data in sets.items():
        for _ in range(CUTS):
            yield name, varied(tag_panels.cut(data, rng, 3 * size()))


def examples_of(data, rng):
    """An example for each gate that the panel can teach."""
    sentences = sentences_of(data)
    fitted = rng.random(len(sentences.lengths)) < (0.6 if rng.random() < NEW_SHARE else 1)
    scored = fitted if fitted.all() else ~fitted
    if not fitted.any():
        return {}
    conventions, tokens = Conventions.of(sentences.take(fitted)), scored[sentences.sentence]
    votes = Votes(conventions.apply(sentences.take(scored)), conventions.patchy)
    stack = Stack(Votes(conventions.apply(sentences.take(fitted)), conventions.patchy))
    gold, baseline, voted = data["y"][tokens], tag_panels.majority_vote(data)[tokens], votes.voted
    if not gold[voted].any() or voted.all():
        return {}
    word_odds, word_logits = stack.lexicon.evidence(votes, np.arange(len(gold)))
    found = {"spans": span_example(stack, votes, word_odds[voted], gold, baseline, rng)}

    odds = (
        stack.missed_models
        @ missed_terms(votes.sentences, stack.without_copies.outside, word_odds)[~voted].T
    )
    order = np.argsort(gold[~voted] > 0, kind="stable")  # So that the sample is stratified.
    logits, truth = odds[:, order, None] * [0, 1], np.eye(2)[1 * (gold[~voted][order] > 0)]
    found["missed"] = Example.of(stack.figures, np.zeros(1), logits, truth, rng)

    if data["n_types"] > 1:
        models, terms = stack.type_models
        logits = np.array([each.type_logits(votes, word_logits[voted]) for each in models + terms])
        entity = gold[voted] > 0
        truth = np.eye(data["n_types"])[kind_of(gold[voted][entity]) - 1]
        found["types"] = Example.of(
            stack.figures, np.zeros(len(models)), logits[:, entity], truth, rng
        )
    return found


def span_example(stack, votes, word_odds, gold, majority, rng):
    """Scores for O, B and I on some stretches of voted tokens. `span_loss` describes the target."""
    models, terms = stack.span_models
    tokens = np.flatnonzero(votes.voted)
    begins = (votes.sentences.first | ~np.roll(votes.voted, 1))[tokens]
    stretches = np.split(np.arange(len(tokens)), np.flatnonzero(begins)[1:])
    windows = np.full((WINDOWS, WIDTH), -1)
    used = np.zeros(WINDOWS, int)
    for number in rng.permutation(len(stretches)):
        rows, emptiest = stretches[number][:WIDTH], used.argmin()
        if used[emptiest] + len(rows) > WIDTH:
            break
        windows[emptiest, used[emptiest] :][: len(rows)] = rows
        used[emptiest] += len(rows) + 1
    row = windows.ravel()
    filled, token = row >= 0, tokens[row]
    scores = [
        each.odds(votes, word_odds)[row, None] + each.bounds(votes)[token]
        for each in models + terms
    ]
    logits = np.pad(np.array(scores) * filled[:, None], [(0, 0), (0, 0), (1, 0)]).transpose(0, 2, 1)

    # Types are left out. Gold spans that reach beyond the sample count as missed.
    sampled = np.isin(np.arange(len(gold)), token[filled])
    spans, baseline = spans_of(gold), spans_of(majority)
    whole = spans.take(spans.sums(sampled) == spans.stop - spans.start)
    baseline = baseline.take(sampled[baseline.start])
    n_gold = max(len(spans.start) * filled.sum() / len(tokens), len(whole.start))
    untyped = (gold > 0) + 1 * is_inside(gold)
    right = baseline._replace(kind=1 + 0 * baseline.kind).found_in(untyped).sum()
    target = np.zeros((3, len(row)))
    target[0] = np.where(filled, untyped[token] - (is_inside(gold[token]) & begins[row]), -1)
    target[1] = filled & np.isin(token, whole.stop - 1)
    target[2, :2] = n_gold, 2 * right / (n_gold + len(baseline.start))
    parts = stack.figures, np.zeros(len(models)), logits, target
    return Example(*(np.ascontiguousarray(part, np.float32) for part in parts))


def span_loss(logits, _, target):
    """For each example: the chain's log loss, span F1, and how far that is behind majority vote.

    The target's rows are the gold tags (-1 between stretches), the last tokens of the gold spans,
    and two numbers: how many gold spans there are, and majority vote's F1.
    """

    def by_step(table):
        return table.reshape(len(target), WINDOWS, WIDTH).permute(2, 0, 1).contiguous()

    tags, ends = by_step(target[:, 0]), by_step(target[:, 1])
    n_gold, baseline = target[:, 2, 0], target[:, 2, 1]
    scales = torch.tensor([1, SHARPNESS])[:, None, None]
    begin, go_on = (
        (by_step(logits[:, tag])[:, None] * scales).clamp(-25, 25).exp() * (tags >= 0)[:, None]
        for tag in (1, 2)
    )

    # Backward: how much more weight the rest of a window has after an entity's token than after O.
    ratio, ratios = torch.ones_like(begin[0]), []
    for own_begin, own_go_on in zip(begin.unbind()[::-1], go_on.unbind()[::-1], strict=True):
        ratios.append(ratio)
        ratio = (1 + own_go_on * ratio / (1 + own_begin * ratio)).clamp(max=1e7)
    ratios = torch.stack(ratios[::-1])
    opens = begin * ratios / (1 + begin * ratios)  # P(B | not I)
    stays = (
        go_on * ratios / (1 + (begin + go_on) * ratios)
    )  # P(I | the token before is an entity's)

    after_entity = torch.cat([torch.zeros_like(tags[:1]), tags[:-1]]) > 0
    gold_stays = stays[:, 0] * after_entity
    chance = torch.where(
        tags == 2,
        gold_stays,
        (1 - gold_stays) * torch.where(tags == 1, opens[:, 0], 1 - opens[:, 0]),
    )
    log_loss = -torch.log(chance + 1e-3).sum((0, 2)) / (tags >= 0).sum((0, 2))

    # Forward, with the sharp scores: the chances of an entity, and of the gold span so far.
    entity = exact = torch.zeros_like(tags[0])
    found, exacts = 0, []
    for own_opens, own_stays, inside in zip(
        opens[:, 1].unbind(), stays[:, 1].unbind(), tags == 2, strict=True
    ):
        going_on = entity * own_stays
        beginning = (1 - going_on) * own_opens
        entity, found = going_on + beginning, found + beginning
        exacts.append(exact := torch.where(inside, exact * own_stays, beginning))
    stops = 1 - torch.cat([stays[1:, 1], torch.zeros_like(tags[:1])])
    f1 = 2 * (torch.stack(exacts) * stops * ends).sum((0, 2)) / (found.sum(1) + n_gold)
    return 2 * log_loss - 3 * (f1 - CAUTION * torch.relu(baseline - f1 - 0.01))


def log_loss(logits, _, target):
    return -(target * logits.log_softmax(1)).sum((1, 2))


def fit_gates(examples):
    losses = {"spans": span_loss, "types": class_loss, "missed": log_loss}
    ridges = {"spans": 5e-4, "types": 3e-4, "missed": 2e-5}
    return {
        name: fit_gate(
            [each[name] for each in examples if name in each],
            loss,
            members=3,
            hidden=16,
            steps=500,
            ridge=ridges[name],
        )
        for name, loss in losses.items()
    }


class Case:
    """A panel with gold tags on some random sentences. The others are scored."""

    def __init__(self, data, model, labeled):
        sentences = replace(sentences_of(data), gold=data["y"])
        known = np.isin(np.arange(len(data["lengths"])), labeled)
        self.model, self.labeled, self.rest = model, sentences.take(known), sentences.take(~known)
        self.majority = self.f1(tag_panels.majority_vote(data)[~known[sentences.sentence]])
        self.baseline = max(self.majority, self.f1(SequenceEstimate(model).path(self.rest)))

    def f1(self, path):
        return tag_panels.span_f1(path, self.rest.gold)

    def estimate(self, spreads):
        if not len(self.labeled):
            return SequenceEstimate(self.model)
        picked = np.full(len(self.labeled.lengths), Picked.RANDOM)
        return SequenceEstimate.corrected(self.model, self.labeled, picked, spreads)

    def loss(self, spreads):
        """The log loss, span F1, and how far that is over a point behind what needs no labels."""
        estimate, gold = self.estimate(spreads), self.rest.gold
        f1, right = (
            self.f1(estimate.path(self.rest)),
            estimate.probs(self.rest)[range(len(gold)), gold],
        )
        log_loss = -np.log(right + 1e-3).sum() / (np.count_nonzero(gold) + 1)
        return LOG_LOSS * log_loss + (CAUTION * max(self.baseline - f1 - 1, 0) - f1) / 100


def fit_spreads(sets, gates):
    """Mostly on real sets, since simulated words are too easy to learn. None has long phrases."""
    rng, cases = np.random.default_rng(0), []
    panels = [tag_panels.cut(data, rng, 15_000) for data in [*sets.values()] * 10]
    families = [*tag_panels.FAMILIES, *["crowd on long phrases"] * 10]
    panels += [tag_panels.panel(family, rng, 6000) for family in families]
    for data in panels:
        order = rng.permutation(len(data["lengths"]))
        n_labels = min(rng.choice([5, 20, 20, 100]), len(order) // 2)
        cases.append(Case(data, VoteModel.fit(sentences_of(data), gates), order[:n_labels]))
    return tuning.tune(lambda own: np.mean([case.loss(own) for case in cases]), START, [1.6])


def left_out_scores(data, gates):
    model, scores = VoteModel.fit(sentences_of(data), gates), {}
    for n_labels in (0, 20, 100):
        cases = [Case(data, model, some) for some, _ in splits(len(data["lengths"]), n_labels, 3)]
        scores.setdefault("majority vote", cases[0].majority)
        found = [case.f1(case.estimate(SPREADS).path(case.rest)) for case in cases]
        scores[f"{n_labels} gold sentences"] = np.mean(found)
    return scores


def main():
    args, rng = tuning.parser_of(__doc__).parse_args(), np.random.default_rng(0)
    sets = dict(tag_panels.real_sets(args.folder))
    examples = [(name, examples_of(data, rng)) for name, data in panels(sets, rng)]
    if args.left_out:
        table = {}
        for name, data in sets.items():
            gates = fit_gates([each for source, each in examples if source != name])
            table[name] = left_out_scores(data, gates)
        frame = pd.DataFrame(table).assign(mean=lambda by_set: by_set.mean(axis=1))
        show("Span F1, with each set left out of the gates' fit", frame.round(1))
        return
    gates = fit_gates([each for _, each in examples])
    for name, gate in gates.items():
        gate.save(GATES[name])
    tuning.save(fit_spreads(sets, gates), SPREADS_FILE)


if __name__ == "__main__":
    main()
