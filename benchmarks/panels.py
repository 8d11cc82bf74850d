"""Measure label quality on simulated panels of sources, and on altered copies of the real sets.

A simulated panel's true posterior is known, so the figures are expected errors: luck in the gold
labels does not count. A panel is lost if the model errs 5 points more than majority vote. The
gate is fitted on other draws of these families, and on other cuts of the real sets.
"""

import argparse
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import show, vote_counts, vote_sets
from snorkel_amcl import AMCLLabelModel

SIZES = [8, 25, 100, 500, 5000]
LOST_BY = 5.0
Rng = np.random.Generator


@dataclass
class Panel:
    """Sources that are independent given a row's state, which is its class modulo their number."""

    shares: np.ndarray  # Of the states.
    tables: list[np.ndarray]  # P(output | state), where the last output is an abstention.
    balance_given: bool = False
    copies: int = 0  # Of the first source.
    slips: float = 0.0  # How often a copy votes at random.

    def draw(self, rng: Rng, n_rows: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The votes, the classes, and the posterior of the class given the votes."""
        k = self.tables[0].shape[1] - 1
        state = rng.choice(len(self.shares), n_rows, p=self.shares)
        joint, outputs = np.tile(self.shares, (n_rows, 1)), []
        for table in self.tables:
            outputs.append((rng.random((n_rows, 1)) > table.cumsum(axis=1)[state, :k]).sum(axis=1))
            joint *= table.T[outputs[-1]]
            joint /= joint.sum(axis=1, keepdims=True)
        for _ in range(self.copies):
            slip = rng.random(n_rows) < self.slips
            outputs.append(np.where(slip, rng.integers(k, size=n_rows), outputs[0]))
        votes = np.column_stack(outputs)
        return np.where(votes == k, -1, votes), state % k, joint.reshape(n_rows, -1, k).sum(axis=1)


def voters(k: int, skills, coverage: float = 1.0) -> list[np.ndarray]:
    """Each knows the class as often as its skill says, and otherwise guesses."""
    tables = (skill * np.eye(k) + (1 - skill) / k for skill in skills)
    return [np.column_stack([coverage * table, np.full(k, 1 - coverage)]) for table in tables]


def rules(k: int, labels, recalls, leaks) -> list[np.ndarray]:
    """Each names one class. On any other it fires at its recall times its leak."""
    tables = []
    for label, recall, leak in np.broadcast(labels, recalls, leaks):
        fires = recall * np.where(np.arange(k) == label, 1, leak)[:, None]
        tables.append(fires * np.eye(k + 1)[label] + (1 - fires) * np.eye(k + 1)[k])
    return tables


def leaning(table: np.ndarray, output: int, share: float) -> np.ndarray:
    """The source gives this output on a share of the rows, whatever they hold."""
    return (1 - share) * table + share * np.eye(table.shape[1])[output]


def families(rng: Rng) -> dict[str, Panel]:
    """One panel of each kind, with its sizes, skills and class balance drawn at random."""
    k, given = rng.choice([2, 2, 3, 5]), rng.random() < 0.5
    even, rare = rng.dirichlet(np.full(k, 6.0)), 0.01 * 25 ** rng.random()
    skewed, few, many = np.array([1 - rare, rare]), rng.integers(3, 6), rng.integers(10, 80)

    def some(low: float, high: float, least: int, most: int = 0) -> np.ndarray:
        return rng.uniform(low, high, rng.integers(least, max(least, most) + 1))

    crowd = voters(k, some(0.1, 0.9, many), rng.uniform(3, 8) / many)
    experts = voters(k, some(rng.choice([0.85, 0.97, 1]), 1, few))
    stuck = [leaning(table, 0, rng.choice([0.9, 1])) for table in voters(k, some(0, 0, 1, few - 2))]
    judges = voters(k, some(0.5, 0.9, 3, 7), rng.uniform(0.9, 1))
    biased = [leaning(table, rng.integers(k), rng.uniform(0, 0.4)) for table in judges]
    recalls = 0.02 * 25 ** some(0, 1, 2 * k, 8 * k)
    leaks = some(0.02, 0.4, len(recalls)) / (k - 1)
    positive = rules(2, 1, some(0.1, 0.6, 2 * few), some(0.005, 0.06, 2 * few))
    precise = rules(2, 1, some(0.2, 0.6, 1, 5), rng.uniform(0.001, 0.02))
    broad = rules(2, 0, some(0.1, 0.9, 1, 5), rng.uniform(0.05, 0.3))
    copied = voters(k, some(0.4, 0.75, 4, 9))

    # The second half of the states are hard rows, on which everyone all but guesses.
    hard = rng.uniform(0.1, 0.4)
    on_hard_rows = [np.vstack(voters(k, [skill, skill / 5])) for skill in some(0.7, 0.95, 3, 9)]
    # Here they are lookalikes, on which most prompts say yes.
    prompts = voters(2, some(0.5, 0.85, 4, 10))
    prompts = [np.vstack([table, leaning(table, 1, rng.uniform(0.3, 0.8))]) for table in prompts]
    tail = 1 / np.arange(1, rng.integers(8, 21))
    reversed_ = [np.roll(table, 1, axis=0) for table in voters(k, some(0.5, 0.9, 1, few - 2))]
    shy = [np.vstack([leaning(table[:1], k, rng.uniform(0.3, 0.8)), table[1:]]) for table in judges]
    return {
        "crowd": Panel(even, crowd),
        "experts and guessers": Panel(even, experts + voters(k, some(0, 0.1, 1, few - 1))),
        "constant voters": Panel(even, voters(k, some(0.7, 0.95, few - 1)) + stuck),
        "biased judges": Panel(even, biased),
        "copied source": Panel(
            even, copied, False, rng.integers(2, 12), rng.choice([0, 0.02, 0.1])
        ),
        "keyword rules": Panel(even, rules(k, np.arange(len(recalls)) % k, recalls, leaks), given),
        "positive rules only": Panel(skewed, positive, True),
        "rare class": Panel(skewed, voters(2, some(0.4, 0.95, 3, 7), rng.choice([0.7, 1])), given),
        "rules for a rare class": Panel(skewed, precise + broad, given),
        "one strong source": Panel(even, voters(k, [*some(0.9, 0.98, 1), *some(0.2, 0.5, 3, 8)])),
        "rows hard for all": Panel(np.outer([1 - hard, hard], even).ravel(), on_hard_rows),
        "overlapping prompts": Panel(np.outer([1 - hard, hard], [0.7, 0.3]).ravel(), prompts),
        "long tail": Panel(tail / tail.sum(), voters(len(tail), some(0.4, 0.9, 3, 7), 0.8)),
        "contrary workers": Panel(even, voters(k, some(0.5, 0.9, few + 1)) + reversed_),
        "abstain on one class": Panel(even, shy),
        "rules and models": Panel(skewed, precise + voters(2, some(0.5, 0.9, 1, 3)), given),
    }


def expected_error(scores: np.ndarray, posterior: np.ndarray) -> float:
    """In percent, where a tie is a uniform guess."""
    top = scores >= scores.max(axis=1, keepdims=True) - 1e-9
    return 100 * (1 - np.mean((top * posterior).sum(axis=1) / top.sum(axis=1)))


def errors(votes: np.ndarray, posterior: np.ndarray, **known) -> dict[str, float]:
    """Those of the model, majority vote and the Bayes rule, on the rows that have a vote."""
    k, voted = posterior.shape[1], (votes >= 0).any(axis=1)
    if not voted.any():
        return {}
    model = AMCLLabelModel(k, verbose=False)
    model.fit(votes, progress_bar=False, **known)
    scores = {"AMCL": model.predict_proba(votes), "majority": vote_counts(votes, k)}
    scores["Bayes"] = posterior
    return {name: expected_error(table[voted], posterior[voted]) for name, table in scores.items()}


def simulated(seed: int, draws: int, n_labels: int) -> Iterator[dict]:
    for size, draw in product(SIZES, range(draws)):
        rng = np.random.default_rng([seed, size, draw])
        for family, panel in families(rng).items():
            votes, gold, posterior = panel.draw(rng, size + n_labels)
            known = {"L_dev": votes[size:], "Y_dev": gold[size:]} if n_labels else {}
            known |= {"class_balance": panel.shares} if panel.balance_given else {}
            yield {"family": family, "rows": size} | errors(votes[:size], posterior[:size], **known)


def altered(folder: Path, seed: int, draws: int) -> Iterator[dict]:
    """Up to 5,000 rows of each set with at most ten classes, scored on their gold labels."""
    for data, draw in product(vote_sets(folder).values(), range(draws)):
        if (k := data["n_classes"]) > 10:
            continue
        rng = np.random.default_rng([seed, len(data["y"]), draw])
        rows = rng.permutation(len(data["y"]))[:5000]
        votes, gold = data["L"][rows], np.eye(k)[data["y"][rows]]
        common = gold[:, rng.choice(data["y"])] == 1
        odds = (0.03 if k == 2 else 0.4) * common.sum() / (~common).sum()
        kept = common | (rng.random(len(rows)) < odds)
        balance = (gold[kept].sum(axis=0) + 0.5) / (kept.sum() + k / 2)
        half = rng.permutation(votes.shape[1])[: max(3, votes.shape[1] // 2)]
        guesses = np.where((votes >= 0).any(axis=1), rng.integers(k, size=len(rows)), -1)
        for family, figures in {
            "one class common": errors(votes[kept], gold[kept]),
            "the same, balance given": errors(votes[kept], gold[kept], class_balance=balance),
            "half the sources": errors(votes[:, half], gold),
            "a guesser added": errors(np.column_stack([votes, guesses]), gold),
        }.items():
            yield {"family": family} | figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--real", type=Path, help="a folder of real sets to alter")
    parser.add_argument("--labels", type=int, default=0, help="for each simulated panel")
    parser.add_argument("--seed", type=int, default=11)
    args = parser.parse_args()
    warnings.simplefilter("ignore")

    real = args.real is not None
    records = altered(args.real, args.seed, 4) if real else simulated(args.seed, 40, args.labels)
    table = pd.DataFrame(records).dropna()
    table["lost, %"] = 100 * (table.AMCL - table.majority > LOST_BY)
    table["all"] = "all"
    columns = ["AMCL", "majority", *([] if real else ["Bayes"]), "lost, %"]
    for key in ("family", *([] if real else ["rows"]), "all"):
        show("Mean error", table.astype({key: object}).groupby(key)[columns].mean().round(1))


if __name__ == "__main__":
    main()
