"""The estimate that a fit's evidence gives. The game is played for regret against it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from .._data.columns import SILENT
from .._data.design import Cells, Design
from .._data.evidence import Evidence
from .._estimate.anchors import with_anchors
from .._estimate.interface import Estimate
from .._estimate.undeclared import resolve_rows
from .._inputs.picked import Picked
from .._tasks.choice import fit_estimate
from .._utils.arrays import Array, softmax


@dataclass(frozen=True, eq=False)
class Reference:
    estimate: Estimate
    design: Design  # The labeled and the unlabeled rows together.
    labeled: Design | None  # None of its rows is still undeclared.
    labeling: Array  # The estimate's probabilities on `design`.

    @classmethod
    def of(cls, evidence: Evidence, check_alignment: bool = True) -> Reference:
        """Without `check_alignment`, undeclared labels bring no error and no warning."""
        cells = Cells.of(evidence.layout, evidence.pooled, evidence.labeled)
        design = Design.of(evidence.pooled, cells)
        estimate, labeled = fit_estimate(design, evidence.balance), None
        if len(evidence.labeled):
            labeled = Design.of(evidence.labeled, cells)
            probs, all_probs = (softmax(estimate.logits(rows)) for rows in (labeled, design))
            picked = resolve_rows(labeled, probs, design, all_probs, check_alignment)
            labeled = replace(labeled, picked=picked)
            estimate = estimate.learn(with_anchors(labeled, probs, design, all_probs))
        silence_is_prior = evidence.balance is None and not labeled
        if evidence.balance is None and evidence.loose_labels.any():
            # Silent rows take their part of the shares first, or the rest would be pushed for it.
            estimate = estimate.with_silent_prior(evidence.prior) if silence_is_prior else estimate
            estimate = estimate.with_class_counts(evidence.loose_labels)
        if silence_is_prior:
            estimate = estimate.with_silent_prior(evidence.prior)
        found = cls(estimate, design, labeled, softmax(estimate.logits(design)))
        if silence_is_prior or design.mass[SILENT]:
            return found
        # No row was silent, so nothing says how a silent one differs from the rest.
        shares = design.share @ found.labeling + 1e-12
        prior = shares if evidence.balance is None else evidence.balance
        return replace(found, estimate=estimate.with_silent_prior(prior))

    @property
    def random(self) -> Design | None:
        """The labeled rows that count as a random sample, if there are any."""
        if self.labeled is None:
            return None
        return self.labeled.take(np.flatnonzero(self.labeled.picked == Picked.RANDOM)) or None
