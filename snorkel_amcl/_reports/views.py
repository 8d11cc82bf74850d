"""A model as text, and as HTML for notebooks."""

from __future__ import annotations

import inspect
import reprlib
from collections.abc import Iterable
from html import escape
from typing import Any

import numpy as np

from .._model import source_tables
from .._model.fitting import Fit
from .._model.labeler import Labeler
from .._utils.optional import is_frame
from .wording import counted, shortened

_MOST_CLASSES = 6
_MOST_SOURCES = 20
# Notebooks typeset what stands between dollar signs, except within these classes.
_NO_MATH = "tex2jax_ignore mathjax_ignore"


def text_view(model: Labeler, fit: Fit | None) -> str:
    """The call that makes the model, and then what it was fitted on, as a comment."""
    if fit is None:
        return _call(model)
    return "\n".join([_call(model), *(f"# {name}: {fact}" for name, fact in _facts(fit).items())])


def html_view(model: Labeler, fit: Fit | None) -> str:
    """The same, with a table of the sources that speak most."""
    parts = [f"<code>{_text(_call(model))}</code>"]
    if fit is None:
        parts.append("<p>Not fitted yet.</p>")
    else:
        facts = (f"<b>{name}:</b> {_text(fact)}" for name, fact in _facts(fit).items())
        parts += [f"<p>{'<br>'.join(facts)}</p>", _source_table(fit)]
    return f'<div class="{_NO_MATH}">{"".join(parts)}</div>'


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


def _source_table(fit: Fit) -> str:
    layout, coverage = fit.predictor.layout, source_tables.coverage(fit)
    accuracy = source_tables.accuracy(fit)
    shown = np.sort(np.argsort(-coverage, kind="stable")[:_MOST_SOURCES])
    head = _line("th", ["source", "kind", "coverage", "estimated accuracy"])
    body = ""
    for at in shown:
        figures = f"{coverage[at]:.1%}", f"{accuracy[at]:.0%}" if coverage[at] else ""
        body += _line("td", [shortened(layout.names[at], 80), layout.kinds[at], *figures])
    table = f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"
    if rest := layout.n_sources - len(shown):
        table += f"<p>And {rest:,} more, which cover no more rows. See <code>summary(L)</code>.</p>"
    return table


def _line(tag: str, cells: Iterable[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{_text(cell)}</{tag}>' for cell in cells)}</tr>"


def _text(words: str) -> str:
    """Escaped. Some notebooks ignore `_NO_MATH`, but none pairs dollars in separate elements."""
    return escape(words).replace("$", "<span>$</span>")
