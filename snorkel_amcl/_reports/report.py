"""What the report says: the labels' quality, the classes, the sources, and the rows to look at."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from .. import plots
from .._data.reader import Reader
from .._inputs.alignment import aligned
from .._inputs.frames import to_pandas
from .._inputs.labels import labels_of
from .._utils.arrays import Array
from ..audit import Audit
from ..plots.predictions import draw_calibration
from ..plots.sources import draw_accuracy
from .page import Html, Report, bar, folded, picture, tag
from .rows import Verdicts, top_outputs
from .sample import Sample, read
from .summary import source_figures
from .table import LEVEL, indexed_by
from .wording import counted, shortened

_MOST_LINES = 2000  # Of sources.
_MOST_ROWS = 10  # To look at, of each kind.
_MOST_VOTES = 6  # Shown for each such row.
_MOST_DRAWN = 25  # Sources or classes in a picture.
_LEAST_LABELS = 100  # For a picture of the calibration.
_TARGET_ERROR = 0.05
_FLAGS = {
    "changed": "behaves differently than when the model was fitted",
    "worse than chance": "is wrong more often than a guess would be",
    "guessing": "does little better than a guess",
    "redundant": "repeats a better source, and can be dropped",
    "dead": "says nothing on these rows",
}


def report(
    model: Any,
    L: Any,
    Y: Any,
    picked: Any,
    audit: Audit | None,
    gold: Any,
    delta: float,
    text: Any,
    title: str,
) -> Report:
    predictor, reader = read(model._fitted.fit, L, of_sources=True)
    _check_audit(audit, gold, reader)
    if text is not None:
        text = np.asarray(to_pandas(aligned(text, "text", reader.sources, "L")), object)
    sample = Sample.of(predictor, reader)
    figures = source_figures(model._fitted, sample, reader, Y, picked)
    labels = Verdicts.of(predictor, reader, labels_of(reader, Y), np.arange(reader.n_rows))
    parts = [
        tag("h1", title),
        tag("p", _overview(reader, labels)),
        *_quality(audit, gold, delta),
        *_calibration(labels, sample.telling_labels(reader, Y, picked) >= 0),
        *_classes(reader, labels, audit, gold, delta),
        *_sources(model, L, reader, figures),
        *_rows(reader, labels, text),
    ]
    return Report.of(str(title), parts)


def _check_audit(audit: Audit | None, gold: Any, reader: Reader) -> None:
    if audit is None and gold is None:
        return
    if not isinstance(audit, Audit) or gold is None:
        raise ValueError(
            "audit and gold go together. Pass audit=model.audit(L), and as gold the labels that "
            "people gave to audit.rows. Other known labels are Y."
        )
    if len(audit._units) != reader.n_rows:
        raise ValueError(
            f"The audit is of {len(audit._units):,} rows, but L has {reader.n_rows:,}. Pass the "
            "rows that it was drawn from."
        )


def _overview(reader: Reader, labels: Verdicts) -> str:
    layout, n_known = reader.layout, (labels.label >= 0).sum()
    return (
        f"A model combined the votes of {counted(layout.n_sources, 'source')}, such as rules, "
        f"models or people, to sort {counted(reader.n_rows, 'row')} into {layout.classes.count:,} "
        f"classes. At least one source voted on {labels.voted.mean():.1%} of the rows."
    ) + (f" The true label was known for {counted(n_known, 'row')}." if n_known else "")


def _quality(audit: Audit | None, gold: Any, delta: float) -> Iterator[Html]:
    yield tag("h2", "How good are the labels?")
    if audit is None:
        sentence = (
            "These labels have not been audited, so this page cannot say how many are wrong. An "
            "audit needs people to label a random sample, usually of about 200 rows."
        )
        yield tag("p", sentence, kind="finding")
        return
    certificate = audit.certify(gold, delta)
    yield tag("p", certificate, kind="finding")
    if certificate.by_segment is not None:
        lines = [
            [
                shortened(name, 60),
                f"{line.n_rows:,.0f}",
                f"{line.n_labels:,.0f}",
                _up(line.error_bound),
            ]
            for name, line in indexed_by(certificate.by_segment, "segment").iterrows()
        ]
        yield folded(["Segment", "Rows", "Checked", "Wrong labels, at most"], lines)
    if certificate.error_bound > _TARGET_ERROR:
        triage = audit.triage(gold, error=_TARGET_ERROR, delta=delta)
        yield tag("p", triage, kind="finding")
        caption = "How often the labels are right, if only the surest rows are accepted."
        yield picture(lambda ax: plots.plot_triage(triage, ax), 3.4, caption)


def _calibration(labels: Verdicts, telling: Array) -> Iterator[Html]:
    if telling.sum() >= _LEAST_LABELS:
        caption = (
            "How often the model is right on the rows with known labels, by how sure it is. Labels "
            "that it learned from flatter it."
        )
        seen = labels.confidence[telling], labels.credit[telling]
        yield picture(lambda ax: draw_calibration(*seen, 10, ax), 3.4, caption)


def _classes(
    reader: Reader, labels: Verdicts, audit: Audit | None, gold: Any, delta: float
) -> Iterator[Html]:
    yield tag("h2", "The classes")
    classes = reader.layout.classes
    final = np.where(labels.label >= 0, labels.label, labels.predicted)
    none, *counts = np.bincount(final + 1, minlength=classes.count + 1)
    order = range(classes.count) if classes.ordinal else np.argsort(np.negative(counts))
    head = ["Class", "Rows", "Share of the labels"]
    lines = [
        [shortened(classes.labels[at], 60), f"{counts[at]:,}", bar(counts[at] / reader.n_rows)]
        for at in order
    ]
    if audit is not None:
        head += ["True share", "Precision", "Recall"]
        shares = indexed_by(audit.class_shares(gold, delta), "class").rename(index=str)
        scores = indexed_by(audit.class_report(gold, delta), "class").rename(index=str)
        bounds = scores.join(shares[["lower", "upper"]])
        bounds = bounds.reindex([str(classes.labels[at]) for at in order])
        for line, (_, own) in zip(lines, bounds.iterrows(), strict=True):
            line += [
                _range(own[f"{of}lower"], own[f"{of}upper"]) for of in ("", "precision_", "recall_")
            ]
    if none:
        lines.append(["(undecided)", f"{none:,}", bar(none / reader.n_rows)])
    yield folded(head, lines)
    note = (
        "Precision is how many of the rows with a label deserve it, and recall is how many of a "
        f"class's rows got its label. Each range holds with probability {100 * (1 - delta):g}%."
        if audit is not None
        else "These are counts of labels. The true shares differ from them where labels are wrong."
    )
    yield tag("p", note, kind="note")


def _sources(model: Any, L: Any, reader: Reader, figures: dict[str, Any]) -> Iterator[Html]:
    yield tag("h2", "The sources")
    names, flags, coverage = reader.layout.names, figures["flag"], figures["coverage"]
    findings = [
        tag(
            "li",
            tag("b", f"{flag.capitalize()}: "),
            f"{_listed(flagged)}. Such a source {meaning}.",
        )
        for flag, meaning in _FLAGS.items()
        if (flagged := [name for name, own in zip(names, flags, strict=True) if flag in own])
    ]
    yield tag("ul", *findings) if findings else tag("p", "No source stands out as faulty.")

    live_and_flagged = np.array(list(map(bool, flags))) & (coverage > 0)
    order = np.lexsort([-coverage, -figures["influence"], ~live_and_flagged])
    lines = [
        [
            shortened(names[at], 60),
            f"{coverage[at]:.1%}",
            f"{figures['accuracy'][at]:.0%}" if coverage[at] else "",
            _range(figures["lower"][at], figures["upper"][at]) if coverage[at] else "",
            f"{figures['influence'][at]:.1%}",
            tag("span", flags[at], kind="flag"),
        ]
        for at in order[:_MOST_LINES]
    ]
    yield folded(["Source", "Votes on", "Accuracy", "Likely range", "Decides", "Finding"], lines)
    note = (
        f"Accuracy is an estimate. Its range is meant to hold {LEVEL:.0%} of the time, and is wide "
        "where few true labels are known. A source decides a row if the label would change "
        "without it, so each of two copies decides none."
    )
    left_out = f" The other {len(order) - len(lines):,} sources are left out."
    yield tag("p", note + left_out * (len(order) > len(lines)), kind="note")

    drawn = min(int(np.count_nonzero(coverage)), _MOST_DRAWN)
    if drawn:
        caption = (
            "Each source's accuracy and its range, with the share of the rows that it votes on."
        )
        yield picture(lambda ax: draw_accuracy(figures, names, drawn, ax), 1.7 + drawn / 5, caption)
    if any(map(len, figures["near_copies"])):
        caption = "Which sources say the same. Near copies add little to each other."
        yield picture(
            lambda ax: plots.plot_redundancy(model, L, max_sources=_MOST_DRAWN, ax=ax),
            4.6 + drawn / 12,
            caption,
        )


def _rows(reader: Reader, labels: Verdicts, text: Array | None) -> Iterator[Html]:
    names, classes = reader.layout.names, reader.layout.classes.labels

    def line(row: int) -> list[object]:
        said = top_outputs(reader.layout, reader.read(np.array([row])))
        votes = [f"{shortened(names[at])}: {shortened(said[at])}" for at in sorted(said)]
        label = labels.predicted[row]
        return [
            shortened(row if reader.index is None else reader.index[row]),
            *([] if text is None else [_beginning(str(text[row]))]),
            "(undecided)" if label < 0 else shortened(classes[label]),
            f"{labels.confidence[row]:.0%}",
            _listed(votes, _MOST_VOTES, 80),
        ]

    yield tag("h2", "Rows to look at")
    head = ["Row", *([] if text is None else ["Text"]), "Model's label", "How sure", "Votes"]
    open_rows = np.flatnonzero(labels.voted & (labels.label < 0))
    # Rows with the same votes are equally sure, and one of them stands for all.
    unsure = open_rows[np.unique(labels.confidence[open_rows], return_index=True)[1][:_MOST_ROWS]]
    if len(unsure):
        yield tag("p", "The model is least sure of these rows, among those with a vote.")
        yield folded(head, list(map(line, unsure)))
    if len(disputed := labels.disputed()):
        sentence = (
            f"The model disagrees with {counted(len(disputed), 'known label')}, and most with "
            "these. Either the label or the sources are wrong."
        )
        yield tag("p", sentence)
        lines = [
            [*line(row), shortened(classes[labels.label[row]])] for row in disputed[:_MOST_ROWS]
        ]
        yield folded([*head, "Known label"], lines)
    if not len(unsure) and not len(disputed):
        yield tag("p", "No row with a vote is in doubt.")


def _listed(names: list[Any], most: int = 8, width: int = 30) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(shortened(name, width) for name in names[:most]) + rest


def _beginning(text: str, width: int = 200) -> str:
    return shortened(text if len(text) <= width else f"{text[: width - 3]}...", width)


def _up(bound: float) -> str:
    return f"{np.ceil(1000 * bound - 1e-9) / 10:.1f}%"


def _range(lower: float, upper: float) -> str:
    """Rounded outwards."""
    if np.isnan(lower + upper):
        return ""
    low, high = np.floor(100 * lower + 1e-9), np.ceil(100 * upper - 1e-9)
    return f"{low:.0f}\N{EN DASH}{high:.0f}%"
