"""`python -m snorkel_amcl`: label scikit-learn's digits by rules, detectors and pixels."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

from . import AMCLLabelModel, Sources, filter_unlabeled, to_training_set
from ._model.labeler import Labeler
from ._utils.arrays import Array
from .baselines import MajorityVote

# Places on the 8 x 8 image, and the digits that usually have ink there.
_STROKES = {
    "top_right": (np.s_[0:2, 5:7], "357"),
    "upper_left": (np.s_[2:4, 2:3], "04569"),
    "upper_right": (np.s_[2:4, 5:7], "0789"),
    "centre": (np.s_[3:5, 3:5], "13789"),
    "waist_left": (np.s_[4:6, 1:3], "046"),
    "lower_left": (np.s_[5:7, 2:3], "0268"),
    "lower_middle": (np.s_[5:6, 3:5], "1247"),
    "lower_right": (np.s_[5:7, 5:7], "0369"),
    "foot_right": (np.s_[7:8, 5:7], "126"),
}
# Each rule: its digit, the strokes that must be there, and those that must not.
_RULES = {
    "ring": (0, "upper_left upper_right waist_left", "centre"),
    "upright": (1, "centre lower_middle", "upper_right waist_left lower_right"),
    "flat_foot": (2, "foot_right", "upper_left waist_left"),
    "open_left": (3, "lower_right", "upper_left waist_left"),
    "crossbar": (4, "waist_left lower_middle", "top_right foot_right"),
    "flag": (5, "top_right upper_left", "upper_right lower_left"),
    "low_loop": (6, "waist_left lower_right", "upper_right top_right"),
    "slash": (7, "upper_right lower_middle", "upper_left lower_right"),
    "knot": (8, "centre lower_left upper_left", "foot_right"),
    "high_loop": (9, "upper_left upper_right", "waist_left lower_middle"),
}
SIGNATURES = {
    name: [str(digit) in having for digit in range(10)] for name, (_, having) in _STROKES.items()
}
_N_TEST, _N_LABELS = 500, 50
_PAPERS_METHOD: dict[str, Any] = {
    "predictor": "convex",
    "constraints": "risk",
    "intervals": 0.05,
    "reference": None,
    "solver": "lp",
}


def digit_frames() -> tuple[Array, pd.DataFrame, pd.DataFrame, pd.Series]:
    """The shuffled images' pixels, ten rules' votes, nine soft stroke detectors, and the digits."""
    digits = load_digits()
    order = np.random.default_rng(0).permutation(len(digits.target))
    images = digits.images[order]
    ink = pd.DataFrame(
        {name: images[:, *place].mean(axis=(1, 2)) for name, (place, _) in _STROKES.items()}
    )
    strokes = expit(3 * (ink - ink.mean()) / ink.std())
    votes = pd.DataFrame()
    for name, (digit, present, absent) in _RULES.items():
        fits = pd.concat([strokes[present.split()], 1 - strokes[absent.split()]], axis=1)
        votes[name] = np.where(fits.min(axis=1) > 0.4, digit, -1)
    return digits.data[order], votes, strokes, pd.Series(digits.target[order], name="digit")


def digit_sources() -> tuple[Array, Sources, Array]:
    """The same, with the rules and the detectors as `Sources`."""
    pixels, votes, strokes, gold = digit_frames()
    return pixels, Sources(votes, attributes=strokes, signatures=SIGNATURES), gold.to_numpy()


def main() -> None:
    pixels, outputs, gold = digit_sources()
    test, dev = slice(_N_TEST), slice(_N_TEST, _N_TEST + _N_LABELS)
    train = slice(dev.stop, None)

    def report(name: str, model: Labeler, L: Sources) -> None:
        """Score the labels, and on new images a logistic regression that learns from them."""
        right = model.score(L, gold[train], tie_break_policy="random")["accuracy"]
        labeled = filter_unlabeled(pixels[train] / 16, model.predict_proba(L), L)
        rows, labels, weights = to_training_set(*labeled)
        end_model = LogisticRegression(max_iter=500).fit(rows, labels, sample_weight=weights)
        print(f"{name:44}{right:8.1%}{end_model.score(pixels[test] / 16, gold[test]):12.1%}")

    print(
        f"{len(gold[train]):,} unlabeled digits, {len(_RULES)} rules, {len(_STROKES)} soft stroke "
        f"detectors, {pixels.shape[1]} pixels as features"
    )
    print(f"{'Accuracy of':44}{'labels':>8}{'end model':>12}")
    for name, sources in (("rules", outputs.drop(_STROKES)), ("rules and detectors", outputs)):
        L = sources[train]
        report(f"Majority vote, {name}", MajorityVote(10).fit(L), L)
        L = Sources(L, features=pixels[train])
        report(f"Default, {name}, with features", AMCLLabelModel(10).fit(L), L)

    labels: dict[str, Any] = {"Y_dev": gold[dev], "picked": "random"}
    votes, gold_labels = outputs[train], f"{_N_LABELS} gold labels"
    paper = AMCLLabelModel(10, verbose=False, **_PAPERS_METHOD)
    paper.fit(votes, L_dev=outputs[dev], **labels)
    report(f"The paper's AMCL-CC by LP, {gold_labels}", paper, votes)
    default = AMCLLabelModel(10).fit(votes, L_dev=outputs[dev], **labels)
    report(f"Default, {gold_labels}", default, votes)
    default.fit(L, L_dev=Sources(outputs[dev], features=pixels[dev]), **labels)
    report(f"Default, {gold_labels}, with features", default, L)
    print(
        f"AMCL-CC's Brier loss is at most {paper.minimax_value_:.3f} on any labeling within its "
        "intervals."
    )
