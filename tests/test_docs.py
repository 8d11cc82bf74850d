"""The code in the README, the manual, the docstrings and the tutorials runs as written."""

import doctest
import importlib
import inspect
import json
import re
from collections import Counter
from pathlib import Path

import pytest

import snorkel_amcl

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIALS = sorted((ROOT / "tutorials").glob("*.ipynb"))
API = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
PAPER = (ROOT / "docs" / "paper.md").read_text(encoding="utf-8")
UNNAMED = {"self", "args", "kwargs"}
# What the package's other modules call on a public class.
INTERNAL = {
    "Sources": {"of_parts", "classes"},
    "LabelSets": {"n_sources", "sparse"},
    "Spans": {"text"},
}
WITH_EXAMPLES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts)
    for path in sorted((ROOT / "snorkel_amcl").rglob("*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]


def python_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", [*filter(python_blocks, PAGES)], ids=lambda page: page.name)
def test_a_pages_code_runs_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    names = {}
    for number, block in enumerate(python_blocks(page), 1):
        exec(compile(block, f"{page.name}, block {number}", "exec"), names)


def prose(text):
    return re.sub(r"^```.*?^```", "", text, flags=re.M | re.S)


def anchors(text):
    """The anchors that GitHub gives a page's headings."""
    seen = Counter()
    for heading in re.findall(r"^#+ +(.*?) *$", prose(text), re.M):
        anchor = re.sub(r"[^\w\- ]|(?<=\])\(.*?\)", "", heading.lower()).replace(" ", "-")
        yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
        seen[anchor] += 1


def broken_links(page):
    text = page.read_text(encoding="utf-8")
    if page.suffix == ".ipynb":
        cells = [cell for cell in json.loads(text)["cells"] if cell["cell_type"] == "markdown"]
        text = "\n".join("".join(cell["source"]) for cell in cells)
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", re.sub(r"`[^`]*`", "", prose(text))):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or anchor and anchor not in anchors(target.read_text("utf-8")):
            yield link


@pytest.mark.parametrize(
    "page", [*PAGES, ROOT / "CHANGELOG.md", *TUTORIALS], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    assert list(broken_links(page)) == []


def test_the_check_of_links_finds_missing_pages_and_anchors(tmp_path):
    page = tmp_path / "a.md"
    page.write_text(
        "# Why `fit`?\n```python\n# comment\n```\n"
        "[1](#why-fit) [2](a.md#why-fit) [3](#why) [4](a.md#comment) [5](b.md)"
    )
    assert list(broken_links(page)) == ["#why", "a.md#comment", "b.md"]


def names_in_code(text):
    return set(re.findall(r"\w+", " ".join(re.findall(r"`([^`]*)`", text))))


def arguments(function):
    return {name for name in inspect.signature(function).parameters if name not in UNNAMED}


def public_names(thing, with_method_arguments=True):
    """A function's arguments. Or a class's, with its own fields, methods and their arguments."""
    if not inspect.isclass(thing):
        return arguments(thing)
    bases = [base for base in thing.__mro__ if base.__module__.startswith("snorkel_amcl")]
    members = {name for base in bases for name in vars(base) if not name.startswith("_")}
    members -= INTERNAL.get(thing.__name__, set())
    members -= {name for name in members if name.endswith("_request")}  # From scikit-learn.
    names = members | arguments(thing.__init__)
    for name in members if with_method_arguments else ():
        if inspect.isroutine(member := getattr(thing, name)):
            names |= arguments(member)
    return {name for name in names if not name.startswith("_")}


def wanted_names(name):
    if name in snorkel_amcl.__all__:
        return {name} | public_names(getattr(snorkel_amcl, name))
    module = importlib.import_module(f"snorkel_amcl.{name}")
    things = [getattr(module, member) for member in module.__all__]
    return set(module.__all__).union(*(public_names(thing, False) for thing in things))


@pytest.mark.parametrize("name", [*snorkel_amcl.__all__, "baselines", "plots", "sklearn"])
def test_the_manual_gives_each_public_name_in_its_place(name):
    """That is its own section of the API page, or the paper's page for what only that needs."""
    if name.endswith(("Error", "Warning")):
        assert name in names_in_code(API.partition("## Errors")[2])
        return
    common, *sections = API.split("\n## ")
    sections = {text.partition("\n")[0]: text for text in sections}
    texts = [common, *(text for title, text in sections.items() if name in names_in_code(title))]
    if name in ("AMCLLabelModel", "AMCLClassifier", "RiskTerms", "baselines", "sklearn"):
        texts += [prose(PAPER), sections["`AMCLLabelModel`"]]
    assert wanted_names(name) - names_in_code("\n".join(texts)) == set()


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_docstring_examples(module):
    failed, tried = doctest.testmod(importlib.import_module(module))
    assert tried and not failed


@pytest.mark.parametrize("path", TUTORIALS, ids=lambda path: path.name)
def test_a_tutorial_runs(path, tmp_path, monkeypatch, request):
    nbclient, nbformat = map(pytest.importorskip, ["nbclient", "nbformat"])
    notebook = nbformat.read(path, as_version=4)
    assert any(cell.get("outputs") for cell in notebook.cells), "Save it with its outputs."
    if any("YOUTUBE_SPAM" in cell.source for cell in notebook.cells):
        monkeypatch.setenv(
            "YOUTUBE_SPAM", str(request.getfixturevalue("data_dir") / "youtube_spam")
        )
    nbclient.NotebookClient(notebook, timeout=600).execute(cwd=str(tmp_path))
