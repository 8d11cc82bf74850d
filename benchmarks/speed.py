"""Time fit + predict_proba beside Snorkel's LabelModel, in one process, with default settings.

python -m benchmarks.speed [SHAPE ...]
python -m benchmarks.speed --random 30
"""

import argparse

import numpy as np

from benchmarks.common import best_time, measure
from snorkel_amcl import AMCLLabelModel

SHAPES = {  # Rows, sources, classes, and the share of rows that a source votes on.
    "tutorial": (2_000, 10, 2, 0.3),
    "medium": (100_000, 20, 3, 0.3),
    "long": (1_000_000, 10, 2, 0.3),
    "long_and_wide": (1_000_000, 50, 2, 0.2),
    "ten_classes": (100_000, 100, 10, 0.1),
    "many_rules": (20_000, 300, 4, 0.02),
    "tiny": (100, 3, 2, 0.5),
    "small_dense": (1_000, 8, 4, 1.0),
    "five_classes": (10_000, 10, 5, 0.5),
    "mid_sparse": (20_000, 20, 3, 0.3),
    "mid_dense": (20_000, 20, 2, 1.0),
    "fifty_dense": (5_000, 50, 2, 0.9),
    "long_dense": (300_000, 30, 3, 1.0),
    "three_rules": (1_000_000, 3, 2, 0.3),
    "sparse_rules": (100_000, 500, 2, 0.005),
}


def make_votes(n_rows, n_sources, n_classes, coverage, seed=0, dtype=np.int64):
    """Independent sources. Each knows the class 30 to 80% of the time, and otherwise guesses."""
    rng = np.random.default_rng(seed)
    gold = rng.integers(n_classes, size=n_rows)
    votes = np.empty((n_rows, n_sources), dtype)
    for source in range(n_sources):
        knows = rng.random(n_rows) < rng.uniform(0.3, 0.8)
        vote = np.where(knows, gold, rng.integers(n_classes, size=n_rows))
        votes[:, source] = np.where(rng.random(n_rows) < coverage, vote, -1)
    return votes, gold


def random_shapes(count, seed=0):
    """Shapes that nothing was tuned to: 100 to 500,000 rows, 3 to 60 sources and 2 to 8 classes."""
    rng = np.random.default_rng(seed)
    sizes = np.exp(rng.uniform(np.log([100, 3, 2]), np.log([500_000, 61, 9]), (count, 3)))
    shares = rng.choice([0.05, 0.2, 0.5, 1.0], count)
    return {at: (*sizes[at].astype(int).tolist(), shares[at]) for at in range(count)}


def label(model_class, votes, n_classes, **arguments):
    model = model_class(cardinality=n_classes, verbose=False)
    model.fit(votes, progress_bar=False, seed=0, **arguments)
    return model.predict_proba(votes)


def time_and_error(model_class, votes, gold, n_classes):
    seconds, probs = best_time(lambda: label(model_class, votes, n_classes))
    voted = (votes >= 0).any(axis=1)
    return seconds, measure(probs[voted], gold[voted])["error"]


def main():
    from snorkel.labeling.model import LabelModel

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=list(SHAPES))
    parser.add_argument("--random", type=int, default=0, help="time this many random shapes")
    arguments = parser.parse_args()
    shapes = random_shapes(arguments.random) or {name: SHAPES[name] for name in arguments.shapes}
    models, ratios = (LabelModel, AMCLLabelModel), []
    for model_class in models:  # Imports do not count.
        time_and_error(model_class, *make_votes(200, 5, 2, 0.5), 2)
    print("| Shape | Rows × sources × classes | Votes | Snorkel | Ours | Speed-up | Error |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for name, (*size, coverage) in shapes.items():
        data = make_votes(*size, coverage)
        (theirs, their_error), (ours, error) = (time_and_error(m, *data, size[2]) for m in models)
        ratios.append(theirs / ours)
        print(
            f"| {name} | {' × '.join(f'{n:,}' for n in size)} | {100 * coverage:g}% "
            f"| {1e3 * theirs:,.0f} ms | {1e3 * ours:.1f} ms | {ratios[-1]:.1f}x "
            f"| {error - their_error:+.2f} |",
            flush=True,
        )
    print(f"\nWorst {min(ratios):.1f}x, geometric mean {np.exp(np.log(ratios).mean()):.1f}x")


if __name__ == "__main__":
    main()
