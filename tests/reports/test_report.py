import base64
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from snorkel_amcl import Sources
from tests.synthetic import fitted, make_votes


def parsed(report):
    return ElementTree.fromstring(report.removeprefix("<!DOCTYPE html>"))


def lines_of(page, first_header):
    """The cells of the tables whose first column has this name."""
    return [
        ["".join(cell.itertext()) for cell in line]
        for table in page.iter("table")
        if table.find(".//th").text == first_header
        for line in table.find("tbody")
    ]


def test_every_form_of_input(case):
    page = parsed(case.model.report(case.L, case.labels))
    assert len(lines_of(page, "Source")) == case.L.shape[1]
    assert sum(int(line[1]) for line in lines_of(page, "Class")) == 200
    assert "not been audited" in "".join(page.itertext())


@pytest.mark.parametrize("by", [None, np.array(["de", "en"] * 300)])
@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_it_says_what_the_audit_and_the_model_say(library, by):
    votes, gold = make_votes(600)
    L = pytest.importorskip(library).DataFrame(dict(zip("abcde", votes.T, strict=True)))
    model = fitted(L, 3)
    audit = model.audit(L, 100, by=by)
    answers, text = gold[audit.rows], [f"text {row}" for row in range(600)]
    page = parsed(model.report(L, audit=audit, gold=answers, delta=0.05, text=text))
    assert str(audit.certify(answers, 0.05)) in "".join(page.itertext())
    assert len(lines_of(page, "Segment")) == (0 if by is None else 2)

    labels, probs = np.asarray(model.predict(L)), np.asarray(model.predict_proba(L))
    for name, count, _, share, *_ in lines_of(page, "Class")[:3]:
        low, high = map(int, re.findall(r"\d+", share))
        assert int(count) == np.sum(labels == int(name))
        assert low <= 100 * np.mean(gold == int(name)) <= high
    row, shown, *_ = lines_of(page, "Row")[0]
    assert shown == f"text {row}"
    assert probs[int(row)].max() == probs[(votes >= 0).any(axis=1)].max(axis=1).min()


def test_names_stay_text_and_the_page_needs_no_other_file(tmp_path):
    names = [
        "<script>alert(1)</script>",
        "a & b",
        r"$\frac$ or $6",
        "規則\u200c",
        '"><iframe src=x>',
    ]
    votes, gold = make_votes(n_classes=2)
    L = pd.DataFrame(votes[:, [0, 0, 1, 2, 3]], [f"<u>{row}" for row in range(400)], names)
    model = fitted(L, settings={"classes": ["<i>", "</div>"]})
    report = model.report(L, gold, text=["<em>"] * 400, title="</title><s>")
    report.save(tmp_path / "report.html")
    page = parsed((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert sorted(line[0] for line in lines_of(page, "Source")) == sorted(names)
    assert not {"script", "iframe", "i", "u", "em", "s"} & {element.tag for element in page.iter()}
    assert "http" not in re.sub(r'base64,[^"]*', "", report)

    images = [image.get("src").split(";base64,") for image in page.iter("img")]
    assert [kind for kind, _ in images] == ["data:image/svg+xml"] * 3
    drawn = set(ElementTree.fromstring(base64.b64decode(images[1][1])).itertext())
    assert set(names) <= drawn
    assert report._repr_html_() in report and "<html" not in report._repr_html_()


def test_of_many_sources_the_faulty_come_first_and_the_rest_are_folded():
    accuracy = np.where(np.arange(500) % 100, 0.85, 0.25)
    L = make_votes(4000, 500, 4, 0.015, accuracy=accuracy)[0]
    report = fitted(L, 4).report(L)
    lines, (folded,) = lines_of(parsed(report), "Source"), parsed(report).iter("details")
    assert {line[0] for line in lines[:5]} == {"0", "100", "200", "300", "400"}
    assert len(lines) == 500 and len(lines_of(folded, "Source")) == 485
    assert len(report) < 300_000


def test_labels_that_were_picked_as_mistakes_show_no_calibration():
    pytest.importorskip("matplotlib")
    L, gold = make_votes(1000)
    model, Y = fitted(L, 3), np.where(np.arange(1000) < 200, gold, -1)
    assert "by how sure it is" in model.report(L, Y, picked="random")
    assert "by how sure it is" not in model.report(L, Y, picked="mistakes")


def test_rows_with_no_vote_and_no_matplotlib(monkeypatch):
    L = make_votes()[0]
    model = fitted(L, 3)
    assert "Dead" in model.report(np.full((5, 5), -1))
    monkeypatch.setattr("snorkel_amcl._reports.page.find_spec", lambda name: None)
    assert "<img" not in model.report(L) and "<table" in model.report(L)


def test_bad_arguments():
    L, gold = make_votes()
    model = fitted(L, 3)
    audit = model.audit(L, 50)
    for rows, given, words in [
        (L, {"audit": audit}, "go together"),
        (L, {"gold": gold}, "go together"),
        (L[:99], {"audit": audit, "gold": gold[audit.rows]}, "L has 99"),
        (L, {"text": ["a"]}, "text has 1"),
        (Sources(L[:0]), {}, "empty"),
    ]:
        with pytest.raises(ValueError, match=words):
            model.report(rows, **given)
