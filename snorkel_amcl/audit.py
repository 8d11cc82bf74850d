"""`Audit`: guarantees about fixed labels, from a sample that it draws itself."""

from __future__ import annotations

import numbers
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd

from ._guarantees import by_class, gold_rows
from ._guarantees.assumptions import FittedLabels
from ._guarantees.certificate import Certificate, certificate_of, loss_bound
from ._guarantees.groups import group_names
from ._guarantees.sample import Sample, uniform_numbers
from ._guarantees.triage import Target, Triage, in_form, triage
from ._guarantees.units import Checked, Units
from ._guarantees.wording import Basis
from ._inputs.alignment import check_length, match_rows
from ._inputs.frames import from_pandas
from ._inputs.tables import as_column, by_item
from ._tasks.classes.units import ClassUnits
from ._tasks.multilabel.units import LabelUnits
from ._tasks.tags.units import TagUnits
from ._utils.arrays import Array
from ._utils.checks import check_between, check_choice, check_size

ALL_ROWS, NO_SEGMENT = "(all rows)", "(no segment)"
_MOST_SEGMENTS = 10_000
_TASKS: dict[str, Callable[..., Units]] = {
    "classes": ClassUnits.given,
    "multilabel": LabelUnits.given,
    "tags": TagUnits.given,
}


class Audit:
    """Draws rows for people to label, and turns their answers into bounds on the labels.

    The labels are fixed before the draw, so they may come from any model, and after any review.
    Each method takes `gold`: one label for each of `rows`, missing where the labeler skipped it.
    A mapping or a pandas object is matched by its index, and a column on all the rows by position.
    Each bound holds with probability 1 - `delta`, at every size of sample.

    Parameters
    ----------
    labels
        One for each row. A row with none (-1 or a missing value) counts as wrong.
    n
        How many rows to draw. The same seed and a larger `n` extend the same sample.
    probs
        Each row's probability of each class, or of its label. They help `triage` to choose rows
        and narrow `class_shares`, and no promise depends on their being right.
    by
        Each row's segment, such as its language. Results are then given for each segment too.
    focus
        "error" draws rows uniformly. "classes" draws each predicted class about equally, and
        "segments" each segment, which narrows the bounds on small ones and widens the overall one.
    seed
        With the same rows and settings, it gives the same sample on any machine.
    classes
        The classes' names, in the order of the columns of `probs`.
    task
        "classes" for one class a row. "multilabel" for a set of labels a row, or a table of 1 and
        0. "tags" for a list of entity tags for each sentence.

    Examples
    --------
    >>> truth = np.arange(1000) % 2
    >>> labels = np.where(np.arange(1000) < 50, 1 - truth, truth)
    >>> audit = Audit(labels, 200)
    >>> 0.05 < audit.certify(truth[audit.rows]).error_bound < 0.1
    True
    """

    rows: Array  # The positions of the rows to label, in the order of the draw.

    def __init__(
        self,
        labels: Any,
        n: int = 200,
        *,
        probs: Any = None,
        by: Any = None,
        focus: str = "error",
        seed: int = 0,
        classes: Any = None,
        task: str = "classes",
    ) -> None:
        check_choice("task", task, _TASKS)
        self._draw(_TASKS[task](labels, probs, classes), n, by, focus, seed, None)

    @classmethod
    def _of(
        cls, units: Units, n: int, by: Any, focus: str, seed: int, fitted: FittedLabels | None
    ) -> Self:
        """The audit of a model's labels. `fitted` are the gold labels that it learned from."""
        audit = cls.__new__(cls)
        audit._draw(units, n, by, focus, seed, fitted)
        return audit

    def _draw(
        self, units: Units, n: int, by: Any, focus: str, seed: int, fitted: FittedLabels | None
    ) -> None:
        check_choice("focus", focus, ("error", "classes", "segments"))
        for name, value, least in (("n", n, 1), ("seed", seed, 0)):
            if not isinstance(value, numbers.Integral) or not least <= int(value) < 2**63:
                raise ValueError(f"{name}={value!r}, but it must be a whole number from {least}.")
        if focus == "segments" and by is None:
            raise ValueError("focus='segments' needs each row's segment. Pass it as by=.")
        if units.known.all():
            raise ValueError("No row is left to audit. Pass rows whose true labels are unknown.")
        self._units, self._seed, self._fitted = units, int(seed), fitted
        segment, self._segments = (None, {}) if by is None else _segments(by, units)
        stratum = units.main_class() if focus == "classes" else None
        stratum = segment if focus == "segments" else stratum
        self._sample, self.rows = Sample.draw(units.known, int(n), self._seed, stratum)
        self.rows.flags.writeable = False

    def __repr__(self) -> str:
        return f"<Audit: label {len(self.rows):,} of {len(self._units):,} {self._units.unit}>"

    def certify(self, gold: Any, delta: float = 0.1, *, loss: str | None = None) -> Certificate:
        """Bound the share of all the labels that are wrong, or the mean of another `loss`.

        A model's audit has the losses of its task. With `by`, the result's `by_segment` has a
        bound for each segment.
        """
        checked = self._check(gold, delta)
        units, missing = checked.units, checked.missing
        loss = next(iter(units.measures)) if loss is None else loss
        check_choice("loss", loss, units.measures)
        measure, losses = units.measures[loss], checked.losses(loss)
        sizes, blank = units.sizes(loss), units.blank
        lines = []
        for sample, at in self._parts.values():
            bound = loss_bound(sample, measure, losses[at], sizes[at], blank[at], delta)
            counts = len(sample.drawn), sample.drawn.sum(), missing[at].sum()
            lines.append((units.most(loss) * bound, *counts))
        basis, labels = self._basis(checked), checked.findings.labels
        overall = certificate_of(measure, lines[0][0], len(units), delta, basis, labels)
        if not self._segments:
            return overall
        columns = ["error_bound", "n_rows", "n_labels", "n_missing"]
        table = pd.DataFrame(lines[1:], pd.Index(list(self._segments), name="segment"), columns)
        return replace(overall, by_segment=self._shaped(table))

    def class_report(self, gold: Any, delta: float = 0.1) -> Any:
        """A frame of each class's precision and recall, with intervals."""
        checked, lines = self._check(gold, delta), defaultdict(list)
        units = checked.units
        for label in range(len(units.names)):
            said, truth = units.has(label), checked.truth(label)
            for name, (sample, at) in self._parts.items():
                limits = by_class.report_limits(sample, said[at], said[at], truth[at], delta)
                lines[name].append(by_class.report_line(sample, said[at], truth[at], limits))
        return self._joined(lines, partial(by_class.class_frame, names=units.names))

    def class_shares(self, gold: Any, delta: float = 0.1) -> Any:
        """A frame of each class's true share of the rows: estimate, lower and upper."""
        checked, lines = self._check(gold, delta), defaultdict(list)
        units = checked.units
        for label in range(len(units.names)):
            # A stratified sample is worth most on sets that keep to its strata.
            chance = 1.0 * units.has(label) if self._sample.strata else units.chance(label)
            truth = checked.truth(label)
            for name, (sample, at) in self._parts.items():
                lines[name].append(by_class.share_line(sample, chance[at], truth[at], delta))
        frame = partial(by_class.shares_frame, names=units.names, exclusive=units.exclusive)
        return self._joined(lines, frame)

    def triage(
        self,
        gold: Any,
        *,
        error: float | None = None,
        precision: float | None = None,
        delta: float = 0.1,
        label: Hashable | None = None,
        by_segment: bool = False,
    ) -> Triage:
        """Accept the surest labels, and leave the rest for review.

        With `error`, at most that share of all the rows are wrong once the rest are reviewed. With
        `precision`, at least that share of the accepted rows are right. `label` accepts only rows
        of that class, and `by_segment` makes the promise in every segment at once.
        """
        target = Target.of(error, precision)
        if by_segment and not self._segments:
            raise ValueError("by_segment=True needs an audit that was drawn with by=.")
        checked = self._check(gold, delta)
        units, segments = checked.units, list(self._segments.values()) if by_segment else []
        # Ties are broken at random, by other numbers than those of the draw.
        keys = [uniform_numbers(len(units), self._seed, stream=1)]
        rank = np.argsort(np.lexsort(keys if units.doubt is None else [*keys, units.doubt]))
        basis = self._basis(checked)
        result = triage(checked, self._sample, rank, target, label, delta, basis, segments)
        return in_form(result, units, len(units))

    def _check(self, gold: Any, delta: float) -> Checked:
        check_between("delta", delta, 0, 1)
        units, rows = self._units, self.rows
        indexed = gold_rows.with_index(gold, units, rows)
        gold = gold if indexed is None else gold_rows.by_index(indexed, units, rows)
        gold_rows.check_count(gold, rows)
        units = units.with_classes_of(gold)
        findings = units.check(gold, rows)
        if indexed is None:
            gold_rows.check_order(units, rows, findings)
        keys = None if findings.keys is None else findings.keys[~findings.missing]
        if self._fitted and keys is not None and self._fitted.hold(keys):
            raise ValueError(
                "The model was fitted on these gold labels, so they cannot test it. Pass them to "
                "audit as Y=, and label the fresh rows that it then draws."
            )
        return Checked(units, rows, findings)

    @cached_property
    def _parts(self) -> dict[Hashable, tuple[Sample, Array | slice]]:
        """All the rows, and then each segment: its sample, and its positions."""
        places: dict[Hashable, Any] = {ALL_ROWS: slice(None)} | self._segments
        return {name: (self._sample.take(at), at) for name, at in places.items()}

    def _basis(self, checked: Checked) -> Basis:
        return Basis(len(self.rows), int(checked.missing.sum()), checked.units.unit, audited=True)

    def _joined(self, lines: dict[Hashable, list[Any]], frame: Callable[..., Any]) -> Any:
        frames = {name: frame(own) for name, own in lines.items()}
        joined = pd.concat(frames, names=["segment"]) if self._segments else frames[ALL_ROWS]
        return self._shaped(joined)

    def _shaped(self, frame: Any) -> Any:
        if self._units.backend and self._segments:  # One column must hold all the segments' names.
            frame = frame.rename(index=str, level="segment")
        return from_pandas(frame, self._units.backend, keep_index=True)


def _segments(by: Any, units: Units) -> tuple[Array, dict[Hashable, Array]]:
    """Each unit's segment as a number, and each segment's positions by its name."""
    values, index = as_column(by_item(by, units.index), "by")
    if (positions := match_rows(index, "by", units.index, "the labels")) is not None:
        values = values[positions]
    check_length(len(values), "by", len(units), "the labels")
    ids, names = group_names(values)
    check_size(len(names), _MOST_SEGMENTS, "segments", "Group the rows into fewer segments.")
    ids, names = np.where(ids < 0, len(names), ids), [*names, NO_SEGMENT]
    places = np.split(np.argsort(ids, kind="stable"), np.bincount(ids).cumsum()[:-1])
    return ids, dict(zip(names, places, strict=False))
