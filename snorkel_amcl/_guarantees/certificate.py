"""`certify`: bounds on the error of the unlabeled rows' labels."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from .._data.block import Block
from .._data.sampling import sample_rows
from .._game.options import Options
from .._model.fitting import Fit
from .._predict.decisions import best_classes, top_class
from .._predict.outputs import labels_like
from .._predict.predictor import Predictor
from .._utils.arrays import Array, brier_losses, by_column
from .._utils.threads import one_blas_thread
from .counts import most_marked
from .losses import most_loss
from .pool import Pool
from .split import TRAINING_SHARE, Check
from .wording import percent_up, round_up, sentence

if TYPE_CHECKING:
    from .._game.theorem8 import RiskTerms

# How delta is split, in proportion, among the bounds that are needed.
_PARTS = {"all": 90, "voted": 8, "confident": 30, "brier": 2, "distance": 90}


@dataclass(frozen=True, repr=False)
class Certificate:
    """Bounds on the unlabeled rows, which all hold together with probability 1 - `delta`.

    They are for `model`, the one that was tested, whose predictions are `labels`. A row on which
    it is tied counts as wrong. A bound on a kind of row is None if there are none of that kind.
    """

    error_bound: float  # On the share of all the unlabeled rows that are wrong.
    voted_error_bound: float | None  # The same among those that have a vote.
    confident_error_bound: float | None  # And among those that reach `confidence`, if given.
    brier_bound: float  # On the mean Brier score, from 0 to 2.
    delta: float
    confidence: float | None
    n_rows: int
    n_voted: int
    n_confident: int | None
    n_labels: int  # The size of the sample.
    held_out: bool = False  # Whether it rests on the user's word that no fit saw the labels.
    risk_terms: RiskTerms | None = None  # For the convex predictor.
    n_missing: int = 0  # Sampled rows that were left without a label.
    own_error_bound: float = 0.0  # As `error_bound`, for the model on which `certify` was called.
    distance_bound: float | None = None  # For ratings: on the mean distance, in steps.
    model: Any = field(default=None, compare=False)
    labels: Any = field(default=None, compare=False)

    def __repr__(self) -> str:
        bound = percent_up(self.error_bound)
        claims = [f"at most {bound} of the {self.n_rows:,} unlabeled rows are wrong"]
        if self.voted_error_bound is not None and self.n_voted < self.n_rows:
            bound = percent_up(self.voted_error_bound)
            claims.append(f"at most {bound} of the {self.n_voted:,} that have a vote")
        if self.confident_error_bound is not None:
            claims.append(
                f"at most {percent_up(self.confident_error_bound)} of the {self.n_confident:,} "
                f"with a confidence of {self.confidence:g} or more"
            )
        if self.distance_bound is not None:
            claims.append(f"a rating is at most {round_up(self.distance_bound):.3f} off on average")
        claims.append(f"and the Brier score is at most {round_up(self.brier_bound):.3f}")
        text = sentence(self.delta, ", ".join(claims), self.n_labels, self.n_missing, self.held_out)
        if self.own_error_bound <= self.error_bound:
            return text
        return (
            f"{text} This is for the certificate's `labels`, which come from a refit that could be "
            f"tested. Of your model's own labels, at most {percent_up(self.own_error_bound)} are "
            "wrong."
        )


@one_blas_thread
def certify(
    pool: Pool,
    delta: float,
    confidence: float | None,
    options: Options,
    as_model: Callable[[Fit], Any],
) -> Certificate:
    # A model that has seen no label is best compared with a refit that sees none either.
    trial = pool.trial(TRAINING_SHARE * pool.fit.informed)
    tested = _Outcome.of(trial.predictor, pool, confidence)
    own = tested if pool.held_out else _Outcome.of(pool.predictor, pool, confidence)
    names = [*tested.scopes, *tested.losses]
    if tested.voted_everywhere:
        names.remove("voted")
    parts = {name: _PARTS[name] / sum(_PARTS[name] for name in names) for name in names}

    results = [tested.bounds(check, delta, parts) for check in trial.split.checks]
    differing = pool.counts @ ((own.labels != tested.labels) & (tested.labels >= 0))
    own_bound = max(result["all"] for result in results) + differing / pool.n_unlabeled
    if own is not tested:  # A good refit must not hide that the labels contradict the user's model.
        results.append(own.bounds(Check(np.arange(len(pool.gold))), delta, parts))
    bounds = {name: float(max(found.get(name, 0) for found in results)) for name in results[0]}

    sizes = {name: int(pool.counts @ rows) for name, (rows, _) in tested.scopes.items()}
    n_labels, n_missing, held_out = pool.sample_facts
    steps = pool.layout.classes.count - 1
    return Certificate(
        error_bound=bounds["all"],
        voted_error_bound=bounds.get("voted"),
        confident_error_bound=bounds.get("confident"),
        brier_bound=2 * bounds["brier"],
        delta=float(delta),
        confidence=None if confidence is None else float(confidence),
        n_rows=sizes["all"],
        n_voted=sizes["voted"],
        n_confident=sizes.get("confident"),
        n_labels=n_labels,
        held_out=held_out,
        risk_terms=_risk_terms(pool, options),
        n_missing=n_missing,
        own_error_bound=float(np.clip(own_bound, bounds["all"], 1)),
        distance_bound=steps * bounds["distance"] if "distance" in bounds else None,
        model=as_model(trial.fit),
        labels=labels_like(pool.with_gold(tested.labels), pool.reader),
    )


@dataclass(frozen=True, eq=False)
class _Outcome:
    """How one predictor does on the pool."""

    pool: Pool
    labels: Array  # For the rows of `L`; -1 on a tie.
    guesses: Array  # The same for the sample.
    scopes: dict[str, tuple[Array, Array]]  # Which rows of `L`, and of the sample, a bound is on.
    losses: dict[str, Array]  # Of the sampled rows, from 0 to 1.

    @classmethod
    def of(cls, predictor: Predictor, pool: Pool, confidence: float | None) -> _Outcome:
        ordinal = pool.layout.classes.ordinal

        def work(block: Block) -> tuple[Array, ...]:
            probs = by_column(predictor.probabilities(block))
            sure = () if confidence is None else (probs.max(axis=1) >= confidence,)
            return top_class(probs, ordinal), np.ones(block.n_rows, bool), block.voted(), *sure

        def losses(block: Block, span: slice) -> Array:
            probs, gold = predictor.probabilities(block), pool.gold[span, None]
            classes = np.arange(probs.shape[1])
            possible = (classes == gold) | (gold < 0)
            tables = [possible * brier_losses(probs) / 2]
            if ordinal:  # A tie counts as the farther of the medians.
                best = best_classes(probs, ordinal)
                low, high = best.argmax(axis=1), classes[-1] - best[:, ::-1].argmax(axis=1)
                distance = np.maximum(classes - low[:, None], high[:, None] - classes)
                tables.append(possible * distance / classes[-1])
            return np.clip([table.max(axis=1) for table in tables], 0, 1)

        (labels, *rows), (guesses, *sampled) = pool.scan(work)
        scopes = dict(zip(("all", "voted", "confident"), zip(rows, sampled, strict=True)))  # noqa: B905
        tables = np.hstack(list(pool.sample_reader.map(losses, pool.sampled)))
        return cls(pool, labels, guesses, scopes, dict(zip(("brier", "distance"), tables)))  # noqa: B905

    @property
    def voted_everywhere(self) -> bool:
        rows, sampled = self.scopes["voted"]
        return bool(sampled.all() and self.pool.counts @ rows == self.pool.n_unlabeled)

    def bounds(self, check: Check, delta: float, parts: dict[str, float]) -> dict[str, float]:
        """On each mean over the unlabeled rows, if the rows of `check` were never seen."""
        at, delta = check.rows, check.share * delta
        pool, guesses, decided = self.pool, self.guesses[at], self.labels >= 0
        sizes, most = {}, {}
        for name, (rows, sampled) in self.scopes.items():
            sizes[name] = most[name] = float(pool.counts @ rows)
            if name in parts:  # The tied rows are counted, and the others tested.
                drawn, n_decided = sampled[at] & (guesses >= 0), pool.counts @ (rows & decided)
                seen, n_drawn = (drawn & (guesses != pool.gold[at])).sum(), drawn.sum()
                marked = most_marked(
                    seen, n_drawn, n_drawn + n_decided, delta * parts[name], check.tie
                )
                most[name] += float(marked) - seen - n_decided
        overall = min(most["all"], most["voted"] + sizes["all"] - sizes["voted"])
        bounds = {name: min(most[name], overall) / size for name, size in sizes.items() if size}
        for name, losses in self.losses.items():
            bounds[name] = most_loss(losses[at], sizes["all"], delta * parts[name]) / sizes["all"]
        return bounds


def _risk_terms(pool: Pool, options: Options) -> RiskTerms | None:
    """Theorem 8's terms, on the feasible set that a fit on these rows has."""
    if pool.predictor.link != "identity" or pool.fit.regret:
        return None
    from .._game.intervals.build import feasible_set
    from .._game.theorem8 import convex_terms

    unlabeled, everything = sample_rows(pool.reader, pool.counts), np.arange(len(pool.gold))
    feasible = feasible_set(pool.evidence(unlabeled, everything, pool.fit.balance), options)
    return convex_terms(feasible, pool.layout.n_sources, options)
