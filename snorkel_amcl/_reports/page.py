"""HTML in which every plain string is escaped, and the page that `report` returns."""

from __future__ import annotations

import base64
import io
import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from html import escape
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

# Notebooks typeset what stands between dollar signs, except within these classes.
NO_MATH = "tex2jax_ignore mathjax_ignore"
_FIRST_LINES = 15  # Of a longer table, the rest is folded away.
# Every rule is within the report's class, so that a notebook around it keeps its own style.
_STYLE = """
.amcl-report { font: 15px/1.5 system-ui, sans-serif; color: #1c2430; background: #fff;
  max-width: 880px; margin: 0 auto; padding: 8px 24px 32px; overflow-wrap: break-word }
.amcl-report h1 { font-size: 28px; margin: 24px 0 4px }
.amcl-report h2 { font-size: 20px; margin: 36px 0 8px; border-bottom: 2px solid #0072b2 }
.amcl-report h3 { font-size: 16px; margin: 24px 0 4px }
.amcl-report .finding { background: #eef6fb; border-left: 4px solid #0072b2; padding: 10px 14px }
.amcl-report .note, .amcl-report figcaption { color: #566070; font-size: 13px }
.amcl-report .lines { overflow-x: auto }
.amcl-report table { border-collapse: collapse; width: 100%; margin: 8px 0; font-size: 14px }
.amcl-report th, .amcl-report td { text-align: left; vertical-align: top; padding: 4px 14px 4px 0;
  border-bottom: 1px solid #dde2e8; font-variant-numeric: tabular-nums; max-width: 340px }
.amcl-report .bar { display: inline-block; height: 10px; background: #0072b2; margin-right: 8px }
.amcl-report .flag { color: #b3400a; font-weight: 600 }
.amcl-report summary { cursor: pointer; color: #0072b2 }
.amcl-report figure { margin: 20px 0; break-inside: avoid }
.amcl-report img { max-width: 100% }
"""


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


class Report(str):
    """The text of an HTML page that needs no other file. A notebook shows the page itself."""

    _body: str

    @classmethod
    def of(cls, title: str, parts: Sequence[Html]) -> Self:
        body = f"<style>{_STYLE}</style>" + tag("div", *parts, kind=f"amcl-report {NO_MATH}")
        page = cls(
            '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8"/>'
            '<meta name="viewport" content="width=device-width, initial-scale=1"/>'
            f"<title>{escape(title)}</title></head><body>{body}</body></html>\n"
        )
        page._body = body
        return page

    def save(self, destination: str | os.PathLike[str]) -> None:
        Path(destination).write_text(self, encoding="utf-8", errors="replace")

    def _repr_html_(self) -> str:
        return self._body

    def __repr__(self) -> str:
        return "<Report: an HTML page. Write it to a file with .save('report.html').>"


def folded(head: Sequence[str], lines: Sequence[Sequence[object]]) -> Html:
    """A table whose first lines show, and whose others open at a click."""
    parts, rest = [table(head, lines[:_FIRST_LINES])], lines[_FIRST_LINES:]
    if rest:
        parts.append(tag("details", tag("summary", f"Show {len(rest):,} more"), table(head, rest)))
    return tag("div", *parts, kind="lines")


def bar(share: float) -> Html:
    filled = tag("span", kind="bar", style=f"width: {160 * share:.0f}px")
    return tag("span", filled, f"{share:.1%}", style="white-space: nowrap")


def picture(draw: Callable[[Any], Any], height: float, caption: str) -> Html:
    """What `draw` puts on axes of this height in inches. It is nothing without matplotlib."""
    if not find_spec("matplotlib"):
        return Html()
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure, image = Figure((7.5, height), layout="constrained"), io.BytesIO()
    # The browser draws the text, so it does not matter which letters matplotlib's fonts lack.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|.* does not support")
        draw(figure.subplots())
        figure.savefig(image, format="svg", metadata={"Date": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"
    return tag("figure", tag("img", src=source, alt=caption), tag("figcaption", caption))
