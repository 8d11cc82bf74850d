import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd

from snorkel_amcl import AMCLLabelModel
from tests.synthetic import fitted, make_votes


def test_an_unfitted_model_shows_what_differs_from_the_defaults():
    assert repr(AMCLLabelModel()) == "AMCLLabelModel()"
    model = AMCLLabelModel(classes=np.array(["a", "b"]), tol=0.01)
    assert repr(model) == "AMCLLabelModel(classes=['a', 'b'], tol=0.01)"
    assert "Not fitted" in model._repr_html_()


def test_a_fitted_model_says_what_it_saw(case):
    assert f"200 rows (40 labeled), {case.L.shape[1]} sources" in repr(case.model)
    lines = ElementTree.fromstring(case.model._repr_html_().replace("<br>", "")).iter("tr")
    assert len(list(lines)) == 1 + case.L.shape[1]


def test_a_worst_loss_is_shown_only_where_it_is_one():
    L, gold = make_votes()
    assert "Worst" not in repr(fitted(L, 3, Y_train=gold))
    model = fitted(
        L[100:], 3, {"intervals": "hoeffding", "reference": None}, L_dev=L[:100], Y_dev=gold[:100]
    )
    shown = float(re.search(r"Worst log loss if the intervals hold: ([\d.]+)", repr(model))[1])
    loss = -np.log(model.predict_proba(L[100:])[np.arange(300), gold[100:]]).mean()
    assert loss <= model.minimax_value_ <= shown < model.minimax_value_ + 0.001


def test_names_stay_text():
    names = ["<script>alert(1)</script>", "a & b", "$5 or $6", "<td>", '"><img src=x>']
    L = pd.DataFrame(make_votes(n_classes=2)[0], columns=names)
    model = fitted(L, settings={"classes": ["<i>", "</div>"]})
    page = ElementTree.fromstring(model._repr_html_().replace("<br>", ""))
    assert ["".join(line[0].itertext()) for line in page.iter("tr")][1:] == names
    assert not {"script", "img", "i"} & {element.tag for element in page.iter()}
    assert all(piece.count("$") <= 1 for piece in page.itertext())


def test_views_stay_short():
    L = make_votes(100, 300, 40, coverage=0.05)[0]
    model = fitted(L, settings={"classes": [f"{'long ' * 40}{at}" for at in range(40)]})
    model.set_params(intervals=model.get_intervals())
    assert len(repr(model)) < 800
    assert len(model._repr_html_()) < 4000
