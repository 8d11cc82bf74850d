"""Whole programs, as users write them."""

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from snorkel.labeling import LFAnalysis, PandasLFApplier, filter_unlabeled_dataframe
from snorkel.labeling.model import LabelModel as SnorkelLabelModel
from snorkel.labeling.model import MajorityLabelVoter
from snorkel.utils import probs_to_preds

from snorkel_amcl import AMCLLabelModel as LabelModel
from snorkel_amcl import demo
from tests.youtube import RULES, load_comments


def test_snorkels_pipeline_on_youtube_spam(data_dir):
    comments = load_comments(data_dir / "youtube_spam")
    train, test = comments[:1500], comments[1500:]
    L_train = PandasLFApplier(RULES).apply(train, progress_bar=False)
    model = LabelModel(cardinality=2, verbose=True)
    model.fit(L_train, n_epochs=500, log_freq=100, seed=123)

    gold = train.label.to_numpy()
    summary = LFAnalysis(L_train, RULES).lf_summary(gold, est_weights=model.get_weights())
    assert np.abs(summary["Learned Weight"] - summary["Emp. Acc."]).mean() < 0.2
    snorkels = SnorkelLabelModel(cardinality=2, verbose=False)
    snorkels.fit(L_train, n_epochs=500, seed=123, progress_bar=False)
    ours, theirs, majority = (
        labeler.score(L_train, gold, tie_break_policy="random")["accuracy"]
        for labeler in (model, snorkels, MajorityLabelVoter())
    )
    assert ours >= theirs and ours >= majority - 0.03

    kept, probs = filter_unlabeled_dataframe(train, model.predict_proba(L_train), L_train)
    assert len(kept) == (L_train >= 0).any(axis=1).sum()
    words = CountVectorizer(ngram_range=(1, 2)).fit(kept.text)
    end_model = LogisticRegression().fit(words.transform(kept.text), probs_to_preds(probs))
    assert end_model.score(words.transform(test.text), test.label) > 0.85


def test_the_demo_beats_majority_vote(capsys):
    demo.main()
    lines = [line for line in capsys.readouterr().out.splitlines() if line.endswith("%")]
    accuracies = [float(line.split()[-1].rstrip("%")) for line in lines]
    assert lines[0].startswith("Majority vote") and "gold labels" in lines[-1]
    assert accuracies[-1] > accuracies[0] + 5
