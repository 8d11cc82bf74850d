"""`certify`, step by step."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._data.block import Block
from .._data.columns import SILENT
from .._data.design import Cells, Design
from .._data.distinct import Rows
from .._data.evidence import Evidence
from .._data.sampling import sample_rows
from .._estimate import fit_estimate
from .._game.intervals.build import feasible_set
from .._game.options import Options
from .._game.theorem8 import RiskTerms, convex_terms
from .._model.fitting import Fit
from .._predict.predictor import Labeling
from .._utils.arrays import Array
from .._utils.checks import check_between
from .._utils.threads import one_blas_thread
from ..errors import warn
from .brier import BrierBound
from .certificate import Certificate
from .frequent import pinned_labels
from .mistakes import Scope, most_mistakes, tally_mistakes
from .pool import Pool, read_pool
from .randomness import RandomnessTest
from .references import Verdicts, teach_references, verdicts_on
from .rounds import Reference, plan_rounds

# How delta is split, in proportion, among the bounds that are needed.
_PARTS = {"all": 75, "voted": 15, "confident": 30, "brier": 5, "frequent": 2}
_PIECE = 1 << 17  # Bounds (rows, classes) in the tables that are worked on at a time.


@one_blas_thread
def certify(
    fit: Fit,
    L: Any,
    L_dev: Any,
    Y_dev: Any,
    Y: Any,
    delta: float,
    confidence: float | None,
    options: Options,
    held_out: bool = False,
    evidence: Evidence | None = None,
) -> Certificate:
    """The certificate of a fitted model, with Theorem 8's terms if its predictor is convex.

    The fit's `evidence`, if it is at hand, serves only to question `held_out`.
    """
    if not isinstance(held_out, bool | np.bool_):
        raise ValueError(f"held_out={held_out!r}, but it must be True or False.")
    check_between("delta", delta, 0, 1)
    if confidence is not None:
        check_between("confidence", confidence, 0, 1)
    pool = read_pool(fit.predictor.layout, L, L_dev, Y_dev, Y)
    reference: Reference = "predictor" if held_out else "taught" if fit.informed else "label-free"
    if held_out and evidence:
        _warn_if_same(evidence.labeled, pool.distinct_labeled)
    certificate = bound_errors(fit.predictor, pool, delta, confidence, reference)
    if fit.predictor.link == "identity":
        return replace(certificate, risk_terms=_risk_terms(pool, options))
    return certificate


def bound_errors(
    predictor: Labeling, pool: Pool, delta: float, confidence: float | None, reference: Reference
) -> Certificate:
    """Valid for any predictor, unless that is its own `reference` and has seen these labels."""
    # 1. What is fixed by the pooled votes, which cannot tell a labeled row from the others.
    layout, n_rows = predictor.layout, pool.n_unlabeled
    cells = Cells.of(layout, pool.sample, Rows.none(layout.n_columns))
    pooled = Design.of(pool.sample, cells)
    pilot = fit_estimate(pooled)
    randomness = RandomnessTest.of(pool, pooled, pilot)
    scopes = {"all": Scope(), "voted": Scope(voted_only=True)}
    if confidence is not None:
        scopes["confident"] = Scope(confidence=confidence)
    tested = [name for name in scopes if name != "voted" or pooled.mass[SILENT] > 0]
    parts = {name: _PARTS[name] for name in (*tested, "brier", "frequent")}
    levels = {name: delta * part / sum(parts.values()) for name, part in parts.items()}

    # 2. The rounds and their references.
    rounds = plan_rounds(pool.labeled, n_rows, reference)
    references = teach_references(pilot, pool.labeled, pooled, rounds)
    brier = BrierBound(rounds, n_rows, levels["brier"])
    labeled_rows = Design.of(pool.labeled, cells)
    blocks = pool.labeled_reader.map(lambda b, _: predictor.probabilities(b), pool.labeled_at)
    labeled = verdicts_on(labeled_rows, np.concatenate(list(blocks)), references)

    # 3. One pass over the unlabeled rows, each given the label that is worst for each bound.
    def tallies(rows: Verdicts) -> dict[str, Array]:
        sums = {name: tally_mistakes(scope, rows, rounds) for name, scope in scopes.items()}
        return sums | {"brier": brier.tally(rows)}

    def tally_piece(rows: Design, keys: Array, predicted: Array) -> dict[str, Array]:
        sums = tallies(verdicts_on(rows, predicted, references))
        return sums | {"randomness": randomness.tally(rows, keys)}

    sums = _total(_scan(pool, cells, predictor, tally_piece))
    randomness.check(randomness.tally(labeled_rows, pool.labeled.keys), sums["randomness"])

    # 4. Where a frequent row's labels are pinned down, they replace the worst ones.
    at, counts = pinned_labels(pool, levels["frequent"])
    swaps = labeled.take(at, -counts, None), labeled.take(at, counts, pool.labeled.labels[at])
    sums = _total([sums, *map(tallies, swaps)])

    # 5. The bounds. Each count of mistakes also limits the others.
    sizes = {name: round(sums[name][0, -1]) for name in scopes}
    most = sizes | {
        name: most_mistakes(scopes[name], labeled, sums[name], rounds, levels[name])
        for name in tested
    }
    overall = min(most["all"], most["voted"] + n_rows - sizes["voted"])
    shares = {name: min(most[name], overall) / size for name, size in sizes.items() if size}
    return Certificate(
        error_bound=shares["all"],
        voted_error_bound=shares.get("voted"),
        confident_error_bound=shares.get("confident"),
        brier_bound=brier.mean(labeled, sums["brier"], overall),
        delta=float(delta),
        confidence=None if confidence is None else float(confidence),
        n_rows=n_rows,
        n_voted=sizes["voted"],
        n_confident=sizes.get("confident"),
        n_labels=len(pool.labeled),
        held_out=reference == "predictor",
    )


def _scan(
    pool: Pool,
    cells: Cells,
    predictor: Labeling,
    tally: Callable[[Design, Array, Array], dict[str, Array]],
) -> Iterator[dict[str, Array]]:
    """Yield `tally(rows, keys, predicted)` for pieces that make up all the unlabeled rows."""
    step = max(_PIECE // cells.n_classes, 64)

    def work(positions: Array, counts: Array, block: Block, span: slice) -> dict[str, Array]:
        keys, weights = pool.keys[positions[span]], counts[span]
        rows = Rows(keys, block.matrix(), weights, 0 * weights, np.full(len(keys), -1))
        design, predicted = Design.of(rows, cells), predictor.probabilities(block)
        if len(keys) <= step:
            return tally(design, keys, predicted)
        pieces = np.array_split(np.arange(len(keys)), -(-len(keys) // step))
        return _total(tally(design.take(at), keys[at], predicted[at]) for at in pieces)

    for positions, counts in pool.merged_unlabeled():
        yield from pool.reader.map(partial(work, positions, counts), positions)


def _total(tallies: Iterable[dict[str, Array]]) -> dict[str, Array]:
    total: dict[str, Array] = {}
    for tally in tallies:
        total |= {name: total.get(name, 0) + sums for name, sums in tally.items()}
    return total


def _warn_if_same(fitted: Rows, given: Rows) -> None:
    """Two small samples of few patterns can be equal by chance, so this is no refusal."""
    if np.array_equal(fitted.keys, given.keys) and np.array_equal(fitted.weights, given.weights):
        warn(
            UserWarning(
                "held_out=True, but the model was fitted on labeled rows just like these. If they "
                "are the same rows the certificate is void: leave held_out out."
            )
        )


def _risk_terms(pool: Pool, options: Options) -> RiskTerms:
    """On the feasible set that a fit on these rows has."""
    layout = pool.reader.layout
    unlabeled = sample_rows(pool.reader, 1.0 * pool.unlabeled)
    labeled = pool.distinct_labeled
    evidence = Evidence(layout, unlabeled, labeled, np.zeros(layout.classes.count), None)
    return convex_terms(feasible_set(evidence, options), layout.n_sources, options.lp)
