"""The estimate that a fit's evidence gives. The game is played for regret against it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from .._data.columns import SILENT
from .._data.design import Cells, Design
from .._data.evidence import Evidence
from .._data.labeled import follow_the_votes
from .._estimate.alignment import look_misaligned
from .._estimate.interface import Estimate
from .._estimate.undeclared import resolve_picked, traits_of
from .._inputs.picked import Picked
from .._tasks.choice import fit_estimate
from .._utils.arrays import Array, softmax


@dataclass(frozen=True, eq=False)
class Reference:
    estimate: Estimate
    design: Design  # The labeled and the unlabeled rows together.
    labeled: Design | None
    labeling: Array  # The estimate's probabilities on `design`.
    random: Design | None = None  # The labeled rows that count as a random sample.

    @classmethod
    def of(cls, evidence: Evidence, check_alignment: bool = True) -> Reference:
        cells = Cells.of(evidence.layout, evidence.pooled, evidence.labeled)
        design = Design.of(evidence.pooled, cells)
        labeled = Design.of(evidence.labeled, cells) if len(evidence.labeled) else None
        estimate = fit_estimate(design, evidence.balance)
        random = None
        if labeled:
            all_traits, traits = (traits_of(softmax(estimate.logits(d))) for d in (design, labeled))
            declared = np.full(len(labeled), Picked.UNDECLARED)
            picked = resolve_picked(declared, labeled.weights, traits, design.weights, all_traits)
            random = labeled.take(np.flatnonzero(picked == Picked.RANDOM)) or None
            if check_alignment:
                _check_alignment(estimate, design, labeled, evidence)
            estimate = estimate.learn(labeled)
        silence_is_prior = evidence.balance is None and not labeled
        if evidence.balance is None and evidence.loose_labels.any():
            # Silent rows take their part of the shares first, or the rest would be pushed for it.
            estimate = estimate.with_silent_prior(evidence.prior) if silence_is_prior else estimate
            estimate = estimate.with_class_counts(evidence.loose_labels)
        if silence_is_prior:
            estimate = estimate.with_silent_prior(evidence.prior)
        found = cls(estimate, design, labeled, softmax(estimate.logits(design)), random)
        if silence_is_prior or design.mass[SILENT]:
            return found
        # No row was silent, so nothing says how a silent one differs from the rest.
        shares = design.share @ found.labeling + 1e-12
        prior = shares if evidence.balance is None else evidence.balance
        return replace(found, estimate=estimate.with_silent_prior(prior))


def _check_alignment(estimate: Estimate, rows: Design, labeled: Design, evidence: Evidence) -> None:
    unrelated = look_misaligned(estimate, rows, labeled)
    if unrelated and not follow_the_votes(evidence.labeled, evidence.layout):
        raise ValueError(
            f"The {labeled.weights.sum():,.0f} gold labels agree with no source more often than by "
            "chance, though the sources agree with each other. They are probably misaligned: check "
            "that each label is on the row of its votes, with the same order or index, or fit "
            "without them."
        )
