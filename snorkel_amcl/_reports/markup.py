"""HTML in which every plain string is escaped, so that users' names stay text."""

from __future__ import annotations

from collections.abc import Iterable
from html import escape

# Notebooks typeset what stands between dollar signs, except within these classes.
NO_MATH = "tex2jax_ignore mathjax_ignore"


class Html(str):
    """Markup that is safe as it stands."""


def tag(name: str, *children: object, kind: str = "", **attributes: str) -> Html:
    """An element of the CSS class `kind`. Any child but `Html` becomes text."""
    attributes |= {"class": kind} if kind else {}
    opening = "".join(f' {key}="{escape(value)}"' for key, value in attributes.items())
    inside = "".join(child if isinstance(child, Html) else _text(str(child)) for child in children)
    return Html(f"<{name}{opening}/>" if name == "img" else f"<{name}{opening}>{inside}</{name}>")


def table(head: Iterable[str], lines: Iterable[Iterable[object]]) -> Html:
    body = (tag("tr", *(tag("td", cell) for cell in line)) for line in lines)
    return tag("table", tag("thead", tag("tr", *(tag("th", h) for h in head))), tag("tbody", *body))


def _text(words: str) -> str:
    """Some notebooks ignore `NO_MATH`, but none pairs dollars that are in separate elements."""
    return escape(words).replace("$", "<span>$</span>")
