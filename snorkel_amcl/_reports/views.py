"""A model as text, and as HTML for notebooks."""

from __future__ import annotations

import inspect
import reprlib
from typing import Any

import numpy as np

from .._model import source_tables
from .._model.fitting import Fit
from .._model.labeler import Labeler
from .._utils.optional import is_frame
from .page import NO_MATH, Html, table, tag
from .wording import counted, shortened

_MOST_CLASSES = 6
_MOST_SOURCES = 20


def text_view(model: Labeler, fit: Fit | None) -> str:
    """The call that makes the model, and then what it was fitted on, as a comment."""
    if fit is None:
        return _call(model)
    return "\n".join([_call(model), *(f"# {name}: {fact}" for name, fact in _facts(fit).items())])


def html_view(model: Labeler, fit: Fit | None) -> str:
    """The same, with a table of the sources that speak most."""
    if fit is None:
        return tag("div", tag("code", _call(model)), tag("p", "Not fitted yet."), kind=NO_MATH)
    facts = (tag("div", tag("b", f"{name}: "), fact) for name, fact in _facts(fit).items())
    return tag("div", tag("code", _call(model)), *facts, _source_table(fit), kind=NO_MATH)


def _call(model: Labeler) -> str:
    parameters = inspect.signature(type(model)).parameters
    settings = [
        f"{name}={_setting(value)}"
        for name, value in model.get_params().items()
        if name not in parameters or _setting(value) != _setting(parameters[name].default)
    ]
    return f"{type(model).__name__}({', '.join(settings)})"


def _setting(value: Any) -> str:
    if is_frame(value):
        return f"<frame of {counted(len(value), 'row')}>"
    return reprlib.repr(value.tolist() if hasattr(value, "tolist") else value)


def _facts(fit: Fit) -> dict[str, str]:
    layout, solution = fit.predictor.layout, fit.solution
    labels, shares = layout.classes.labels, fit.joint[fit.cells.balance]
    classes = [
        f"{shortened(label)} ({share:.0%})"
        for label, share in zip(labels[:_MOST_CLASSES], shares, strict=False)
    ]
    if len(labels) > _MOST_CLASSES:
        classes.append(f"and {len(labels) - _MOST_CLASSES:,} more")
    rows = f"{counted(fit.n_rows, 'row')} ({fit.n_labels:,.0f} labeled)"
    features = f", {counted(layout.features.width, 'feature')}" if layout.features else ""
    facts = {
        "Fitted on": f"{rows}, {counted(layout.n_sources, 'source')}{features}",
        "Classes": ", ".join(classes),
    }
    # Estimated intervals promise nothing, and a regret of 0 says only that the estimate stands.
    if not fit.estimated and solution.gaps:
        loss = "log loss" if fit.predictor.link == "softmax" else "Brier loss"
        loss += " beyond the estimate's" if fit.regret else ""
        worst = np.ceil(1000 * solution.upper) / 1000 + 0.0  # A bound is rounded up.
        facts[f"Worst {loss} if the intervals hold"] = (
            f"{worst:.3f}, with a duality gap of {solution.gap:.2g}"
        )
    return facts


def _source_table(fit: Fit) -> Html:
    layout, coverage = fit.predictor.layout, source_tables.coverage(fit)
    accuracy = source_tables.accuracy(fit)
    shown = np.sort(np.argsort(-coverage, kind="stable")[:_MOST_SOURCES])
    lines = [
        [
            shortened(layout.names[at], 80),
            layout.kinds[at],
            f"{coverage[at]:.1%}",
            f"{accuracy[at]:.0%}" if coverage[at] else "",
        ]
        for at in shown
    ]
    html: str = table(["source", "kind", "coverage", "estimated accuracy"], lines)
    if rest := layout.n_sources - len(shown):
        html += tag("p", f"And {rest:,} more, which cover no more rows. See summary(L).")
    return Html(html)
