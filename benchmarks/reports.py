"""Check the reports against the gold labels of real vote sets and of simulated panels.

ranges   How often the ranges of `summary` hold the sources' true accuracies.
advice   What its flags and its filter do, with a near copy and an inverted source added.
ablate   The advice of `ablate` beside real refits, and its order beside simpler ones.
guessers Which workers of real crowds it flags, beside those who do guess.
speed    The time of each report, small and large. It needs no data.

The folder holds .npz files with the votes `L` and the gold labels `y`. Figures are in percent.
"""

import argparse
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from benchmarks.common import best_time, measure, show, vote_sets
from snorkel_amcl import AMCLLabelModel, Sources, agreement

Rng = np.random.Generator
Panel = tuple[np.ndarray, np.ndarray, int]  # Votes, gold labels, and the number of classes.
MOST_ROWS = 5000
SAVED = 0.25, 0.5, 0.75  # An order is judged by the mean rise in error at these shares of the cost.


def judges(rng: Rng, n_rows: int = 2000) -> Panel:
    """Prompts of one language model, which misreads up to 35% of the rows whatever the prompt."""
    k, count = int(rng.choice([2, 2, 3, 5])), rng.integers(4, 12)
    gold = rng.choice(k, n_rows, p=rng.dirichlet(np.full(k, 3.0)))
    misread = rng.random(n_rows) < rng.uniform(0.05, 0.35)
    read = np.where(misread, (gold + rng.integers(1, k, n_rows)) % k, gold)
    slips = rng.random((n_rows, count)) < rng.uniform(0.01, 0.2, count)
    votes = np.where(slips, rng.integers(k, size=slips.shape), read[:, None])
    return np.c_[votes, np.where(rng.random(n_rows) < 0.92, gold, (gold + 1) % k)], gold, k


def yes_prompts(rng: Rng, n_rows: int = 2000) -> Panel:
    """Overlapping prompts that say yes too often, beside a few good rules that say no."""
    gold, count = (rng.random(n_rows) < rng.uniform(0.08, 0.5)) * 1, rng.integers(4, 10)
    cue = gold * rng.uniform(1, 2) + rng.normal(size=n_rows)
    yes = cue[:, None] + 0.5 * rng.normal(size=(n_rows, count)) > rng.uniform(-0.3, 1.5, count)
    no = rng.random((n_rows, 2)) < np.where(gold[:, None], 0.15, 1) * rng.uniform(0.2, 0.7, 2)
    return np.c_[np.where(yes, 1, -1), np.where(no, 0, -1)], gold, 2


def eager_judges(rng: Rng, n_rows: int = 2000) -> Panel:
    """Weak prompts that answer yes or no together, and yes too often, beside one good judge."""
    gold, count = (rng.random(n_rows) < rng.uniform(0.05, 0.4)) * 1, rng.integers(3, 9)
    cue = gold * rng.uniform(0.5, 1.5) + rng.normal(size=n_rows)
    yes = cue[:, None] + 0.4 * rng.normal(size=(n_rows, count)) > rng.uniform(-1, 0.5, count)
    return np.c_[yes, np.where(rng.random(n_rows) < 0.92, gold, 1 - gold)], gold, 2


def experts(rng: Rng, n_rows: int = 2000) -> Panel:
    """Independent sources, of which some are near copies only because they are nearly perfect."""
    k = int(rng.choice([2, 3, 5]))
    gold = rng.integers(k, size=n_rows)
    skill = np.r_[rng.uniform(0.96, 1, rng.integers(3, 6)), rng.uniform(0, 0.6, rng.integers(2, 6))]
    knows = rng.random((n_rows, len(skill))) < skill
    return np.where(knows, gold[:, None], rng.integers(k, size=knows.shape)), gold, k


def panels(folder: Path, seeds: int) -> Iterator[tuple[str, str, Rng, Panel]]:
    """Each with its family, its name, and its rows in a random order."""
    for name, data in vote_sets(folder).items():
        for rng in map(np.random.default_rng, range(seeds)):
            rows = rng.permutation(len(data["y"]))[:MOST_ROWS]
            yield "real", name, rng, (data["L"][rows], data["y"][rows], data["n_classes"])
    for family in (judges, yes_prompts, eager_judges, experts):
        for rng in map(np.random.default_rng, range(8 * seeds)):
            yield family.__name__, family.__name__, rng, family(rng)


def first(gold: np.ndarray, count: int) -> np.ndarray:
    return np.where(np.arange(len(gold)) < count, gold, -1)


def fitted(L: Any, Y: np.ndarray, n_classes: int) -> AMCLLabelModel:
    return AMCLLabelModel(n_classes, verbose=False).fit(L, Y_train=Y, picked="random")


def error(panel: Panel, Y: np.ndarray, kept: Any = slice(None)) -> float:
    """Of a real refit on some of the sources, on all the rows."""
    votes, gold, n_classes = panel[0][:, kept], *panel[1:]
    if not votes.size:
        return 100 * (1 - 1 / n_classes)
    return measure(fitted(votes, Y, n_classes).predict_proba(votes), gold)["error"]


def accuracy(votes: np.ndarray, gold: np.ndarray) -> np.ndarray:
    return (votes == gold[:, None]).sum(axis=0) / np.maximum((votes >= 0).sum(axis=0), 1)


def chance(votes: np.ndarray, gold: np.ndarray, n_classes: int) -> np.ndarray:
    shares = np.append(np.bincount(gold, minlength=n_classes) / len(gold), 0)
    return shares[votes].sum(axis=0) / np.maximum((votes >= 0).sum(axis=0), 1)


def ranges(panel: Panel, Y: np.ndarray, rng: Rng) -> dict[str, float]:
    votes, gold, n_classes = panel
    table = fitted(votes, Y, n_classes).summary(votes, Y, picked="random")
    table = table.assign(truth=accuracy(votes, gold)).dropna()
    return {
        "held": 100 * table.truth.between(table.lower, table.upper).mean(),
        "width": 100 * (table.upper - table.lower).mean(),
        "miss": 100 * (table.accuracy - table.truth).abs().mean(),
    }


def advice(panel: Panel, Y: np.ndarray, rng: Rng) -> dict[str, float]:
    votes, gold, k = panel
    busiest, other = np.argsort(-(votes >= 0).sum(axis=0), kind="stable")[:2]
    original, silent = votes[:, busiest], votes[:, busiest] < 0
    copy = np.where((rng.random(len(gold)) < 0.03) & ~silent, (gold + 1) % k, original)
    votes = np.c_[copy, votes]  # First, so that no tie goes to the original.
    votes[:, other + 1] = np.where(votes[:, other + 1] < 0, -1, (votes[:, other + 1] + 1) % k)
    table, changed = fitted(votes, Y, k).summary(votes, Y, picked="random"), (votes, gold, k)
    rise = error(changed, Y, table.keep.to_numpy()) - error(changed, Y)
    accused = table.flag.str.contains("worse").to_numpy()
    return {
        "rise in error": rise,
        "rise over 1": 100 * (rise > 1),
        "worse copy dropped": 100 * (not table.keep[0]),
        "better copy dropped instead": 100 * (table.keep[0] and not table.keep[busiest + 1]),
        "sources accused": accused.sum(),
        "falsely": (accused & (accuracy(votes, gold) > chance(votes, gold, k) + 0.05)).sum(),
    }


def guessers(folder: Path) -> None:
    """With no labels. A true guesser has 20 votes or more, and a kappa with the gold below 0.15."""
    table = {}
    for name, data in vote_sets(folder).items():
        if name.startswith("crowd"):
            votes, gold, k = data["L"], data["y"], data["n_classes"]
            flags = AMCLLabelModel(k, verbose=False).fit(votes).summary(votes).flag
            flagged = flags.str.contains("guessing|worse").to_numpy()
            kappa = 1 - (1 - accuracy(votes, gold)) / (1 - chance(votes, gold, k))
            guessing = (kappa < 0.15) & ((votes >= 0).sum(axis=0) >= 20)
            table[name] = {
                "workers": len(flags),
                "true guessers": guessing.sum(),
                "found": (guessing & flagged).sum(),
                "flagged": flagged.sum(),
                "flagged with kappa above 0.3": (flagged & (kappa > 0.3)).sum(),
            }
    frame = pd.DataFrame(table).T.rename_axis("set")
    frame.loc["all"] = frame.sum()
    show("Guessers in real crowds", frame)


def ablate(panel: Panel, Y: np.ndarray, rng: Rng) -> dict[str, float]:
    votes, _, n_classes = panel
    model, sources = fitted(votes, Y, n_classes), np.arange(votes.shape[1])
    cost = np.exp(rng.uniform(0, np.log(10), len(sources)))
    table, whole = model.ablate(votes, Y, cost, picked="random"), error(panel, Y)
    tried = table.iloc[np.sort(rng.permutation(len(table))[:12])]
    true = np.array([error(panel, Y, sources != source) - whole for source in tried.index])
    outside = (true < 100 * tried.best_case - 1e-6) | (true > 100 * tried.worst_case + 1e-6)
    clear, summary = np.abs(true) > 0.5, model.summary(votes, Y, picked="random")
    orders = {
        "ablate": table.index.to_numpy(),
        "by accuracy": np.argsort(summary.accuracy.fillna(0).to_numpy() / cost),
        "by influence": np.argsort((summary.influence.to_numpy() + 0.002) / cost),
        "dearest first": np.argsort(-cost),
    }
    figures = {
        "size of change": np.nanmean(np.abs(true)),
        "miss": np.abs(100 * tried.error_change - true).mean(),
        "right sign": 100 * (tried.error_change * true > 0)[clear].mean(),
        "bounds broken": outside.sum(),
    }
    for name, order in orders.items():
        rises = [error_having_saved(panel, Y, order, cost, share) - whole for share in SAVED]
        figures[name] = np.mean(rises)
    return figures


def error_having_saved(
    panel: Panel, Y: np.ndarray, order: np.ndarray, cost: np.ndarray, share: float
) -> float:
    """With this share of the cost dropped. The last source to go may go on only some rows."""
    saved = np.r_[0, np.cumsum(cost[order])] / cost.sum()
    gone = np.searchsorted(saved, share) - 1 + np.arange(2)
    errors = [error(panel, Y, np.sort(order[count:])) for count in gone]
    return float(np.interp(share, saved[gone], errors))


def shapes(rng: Rng) -> Iterator[tuple[str, Any, np.ndarray, int]]:
    def dense(n_rows: int, n_sources: int, k: int) -> tuple[np.ndarray, np.ndarray, int]:
        gold, shape = rng.integers(k, size=n_rows), (n_rows, n_sources)
        knows = rng.random(shape, np.float32) < rng.uniform(0.1, 0.7, n_sources)
        votes = np.where(
            knows, gold[:, None].astype(np.int8), rng.integers(k, size=shape, dtype="i1")
        )
        return np.where(rng.random(shape, np.float32) < 0.7, votes, -1), gold, k

    for size in ((1000, 10, 2), (1_000_000, 20, 2), (10_000, 300, 3), (5000, 2500, 2)):
        yield "{:,} rows, {:,} sources".format(*size), *dense(*size)
    gold = rng.integers(200, size=10_000)
    soft = softmax(rng.normal(size=(10_000, 5, 200)) + 4 * np.eye(200)[gold, None], axis=2)
    yield "10,000 rows, 5 soft sources, 200 classes", soft, gold, 200
    gold, items = rng.integers(3, size=20_000), np.r_[[0] * 20_000, np.arange(100_000) // 5]
    said = np.where(rng.random(len(items)) < 0.7, gold[items], rng.integers(3, size=len(items)))
    workers = np.r_[np.arange(20_000), rng.integers(20_000, size=100_000)]
    lines = pd.DataFrame({"item": items, "source": workers, "vote": said})
    crowd = Sources.from_long(lines.drop_duplicates(["item", "source"]))
    yield "20,000 workers who share one item", crowd, gold, 3
    votes, gold, k = dense(10_000, 10, 2)
    features = rng.normal(size=(10_000, 384)) + 0.1 * gold[:, None]
    yield "10,000 rows, 10 sources, 384 features", Sources(votes, features=features), gold, k


def speed() -> None:
    table = {}
    for name, L, gold, n_classes in shapes(np.random.default_rng(0)):
        Y = first(gold, 100)
        model = fitted(L, Y, n_classes)
        calls = {
            "fit": partial(fitted, L, Y, n_classes),
            "summary": partial(model.summary, L, Y),
            "ablate": partial(model.ablate, L, Y),
            "drift": partial(model.drift, L),
            "report": partial(model.report, L, Y),
            "agreement": partial(agreement, L),
            "explain": partial(model.explain, L[:1000]),
            "disputed_labels": partial(model.disputed_labels, L, gold),
            "suggest_rows": partial(model.suggest_rows, L, 10, Y),
        }
        table[name] = {call: f"{best_time(work, 3, 1)[0]:.2g}" for call, work in calls.items()}
    show("Seconds (explain: 1,000 rows)", pd.DataFrame(table).T.rename_axis("input"))


def main() -> None:
    checks = {"ranges": ranges, "advice": advice, "ablate": ablate}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("check", choices=[*checks, "guessers", "speed"])
    parser.add_argument("data", type=Path, nargs="?", help="the folder of vote sets")
    parser.add_argument("--labels", type=int, nargs="+", default=[0, 100])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--per-set", action="store_true")
    args = parser.parse_args()
    if args.check == "speed":
        speed()
        return
    if args.data is None:
        parser.error(f"{args.check} needs the folder of vote sets")
    if args.check == "guessers":
        guessers(args.data)
        return
    table = pd.DataFrame(
        {"family": family, "set": name, "labels": count}
        | checks[args.check](panel, first(panel[1], count), rng)
        for family, name, rng, panel in panels(args.data, args.seeds)
        for count in args.labels
    )
    by_set = table.groupby(["family", "labels", "set"]).mean()
    means = by_set if args.per_set else by_set.groupby(["family", "labels"]).mean()
    show(f"{args.check}: means, with each set counting equally", means.round(2))


if __name__ == "__main__":
    main()
