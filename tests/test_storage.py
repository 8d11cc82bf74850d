"""Saved models. `python -m tests.test_storage` writes the fixtures of a new format version."""

import copy
import json
import os
import pickle
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from snorkel_amcl import AMCLLabelModel, Sources
from snorkel_amcl._storage import files
from tests.synthetic import fitted, make_votes, one_hot

FIXTURES = Path(__file__).parent / "saved_models"
# Written out, so that the fixtures' inputs do not depend on a random generator.
L = np.array([[0, 0, 1], [1, 1, -1], [2, 0, 2], [-1, -1, -1], [2, 2, 2], [0, -1, 0], [1, 2, 1]] * 3)
GOLD = np.array([0, 1, 2, 0, 2, 0, 1] * 3)
WORDS = pd.DataFrame(np.array(["ant", "bee", "cow", None])[L], columns=["a", 7, ("x", 1)])
MIXED = Sources(
    WORDS,
    soft={"net": 0.7 * one_hot(L, 3)[:, 0] + 0.1},
    attributes={"wings": GOLD == 1, "size": pd.get_dummies(np.array(["s", "s", "l"])[GOLD])},
    signatures={"wings": [0, 1, 0]},
    excluded={"veto": L[:, 1]},
)
STATED = pd.DataFrame({"source": [0], "output": [1], "class": [1], "lower": [0.2], "upper": [None]})
BYSTANDER = fitted(L[:5], 3)
KINDS = {
    "plain": (L, {"cardinality": 3}, {}),
    "words": (WORDS, {}, {"class_balance": {"ant": 2, "bee": 1, "cow": 1}, "mu_eps": 0.02}),
    "mixed": (MIXED, {"classes": ["ant", "bee", "cow"]}, {"Y_train": GOLD}),
    "convex": (
        L,
        {"cardinality": 3, "predictor": "convex", "constraints": "risk", "intervals": "exact"},
        {"L_dev": L, "Y_dev": GOLD},
    ),
    "accuracies": (L, {"cardinality": 3, "intervals": {0: 0.8, 2: (0.6, 0.7)}}, {}),
    "stated": (L, {"cardinality": 3, "intervals": STATED}, {}),
}
FEATURES = pd.DataFrame({"size": GOLD + np.sin(np.arange(21)), "noise": np.cos(np.arange(21))})
WILD = np.where(np.arange(210) == 2, -9999, np.tile(GOLD, 10) + np.sin(np.arange(210)) / 2)
FORMATS = dict.fromkeys(KINDS, 1)
FORMATS |= dict.fromkeys(["features", "sparse", "clipped", "ordinal", "reference"], 2)
KINDS |= {
    "clipped": (Sources(np.tile(L, (10, 1)), features=WILD), {"cardinality": 3}, {}),
    "features": (Sources(WORDS, features=FEATURES), {}, {}),
    "sparse": (
        Sources(L, features=sp.csr_array(FEATURES.clip(0))),
        {"cardinality": 3},
        {"Y_train": GOLD},
    ),
    "ordinal": (np.where(L < 0, -1, L + 1), {"classes": [1, 2, 3], "ordinal": True}, {}),
    "reference": (
        L,
        {"cardinality": 3, "intervals": {1: 0.8}, "reference": "estimate"},
        {"class_balance": [3, 2, 2]},
    ),
}


def fit_kind(kind):
    sources, settings, arguments = KINDS[kind]
    model = AMCLLabelModel(**settings)
    model.fit(sources, **arguments)
    return model


def observed(model, sources):
    alone = model._state.fit.predictor.layout.features and Sources(features=sources.features)
    labels = np.asarray(model.predict(sources, tie_break_policy="random")).tolist()
    return {
        "labels": [model.classes_.tolist().index(label) for label in labels],
        "alone": np.asarray(model.predict_proba(alone)).tolist() if alone else [],
        "probs": np.asarray(model.predict_proba(sources))[:7].tolist(),
        "weights": model.get_weights().tolist(),
        "conditional": model.get_conditional_probs().tolist(),
        "intervals": model.get_intervals()[["lower", "upper"]].to_numpy().tolist(),
        "gap": model.duality_gap_,
    }


def loaded(path):
    model = AMCLLabelModel(cardinality=7)
    assert model.load(path) is model
    return model


@pytest.mark.parametrize("kind", KINDS)
def test_a_loaded_model_is_the_saved_one(tmp_path, kind):
    model, sources = fit_kind(kind), KINDS[kind][0]
    assert model.save(str(tmp_path / "model")) is None
    twin = loaded(tmp_path / "model")
    assert observed(twin, sources) == observed(model, sources)
    assert twin.cardinality == 3 and repr(twin.get_params()) == repr(model.get_params())
    pd.testing.assert_frame_equal(twin.get_intervals(), model.get_intervals())
    pd.testing.assert_frame_equal(twin.summary(sources), model.summary(sources))


def test_a_model_with_sparse_weights_survives(tmp_path):
    votes = make_votes(200, 6, 1000)[0]
    model = fitted(votes, 1000)
    model.save(tmp_path / "model")
    assert_array_equal(loaded(tmp_path / "model").predict_proba(votes), model.predict_proba(votes))


@pytest.mark.parametrize("kind, version", [*FORMATS.items(), ("words", 2)])
def test_files_of_every_released_format_open(version, kind):
    expected = json.loads((FIXTURES / f"v{version}" / "expected.json").read_text())[kind]
    found = observed(loaded(FIXTURES / f"v{version}" / f"{kind}.amcl"), KINDS[kind][0])
    for name, values in expected.items():
        assert_allclose(found[name], values, atol=1e-9, err_msg=name)


def test_a_file_of_format_1_has_the_settings_that_it_was_fitted_under():
    model = loaded(FIXTURES / "v1" / "words.amcl")
    assert (model.ordinal, model.reference) == (False, "auto")
    assert_array_equal(model.predict_proba(L), model.predict_proba(WORDS))


def test_what_the_classes_are_is_saved(tmp_path):
    fit_kind("words").save(tmp_path / "model")
    with pytest.raises(ValueError, match="inferred from words"):
        loaded(tmp_path / "model").predict_proba(L)


def test_a_loaded_model_refits_under_the_intervals_that_it_was_given(tmp_path):
    model = AMCLLabelModel(3, intervals=fit_kind("plain").get_intervals()).fit(L)
    model.save(tmp_path / "model")
    assert_array_equal(loaded(tmp_path / "model").fit(L).predict_proba(L), model.predict_proba(L))


def test_a_file_holds_no_row_of_features(tmp_path):
    votes, gold = make_votes(200)
    X = np.random.default_rng(0).normal(gold[:, None], size=(200, 300))
    fitted(Sources(votes, features=X), 3, Y_train=gold).save(tmp_path / "model")
    arrays = files.read_file(tmp_path / "model", "AMCLLabelModel", lambda _, arrays: arrays)
    numbers = np.concatenate(list(arrays.values()))
    assert not np.isin(X, numbers).any() and len(numbers) < X.size / 20


def test_a_file_of_another_model_is_named(tmp_path):
    files.write_file(tmp_path / "model", "AMCLTagger", {}, {})
    refused(tmp_path / "model", (tmp_path / "model").read_bytes(), "Use AMCLTagger().load")


def test_a_read_only_file_is_not_replaced(tmp_path):
    (tmp_path / "model").write_bytes(b"older")
    (tmp_path / "model").chmod(0o444)
    with pytest.raises(PermissionError, match="read-only"):
        BYSTANDER.save(tmp_path / "model")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"older"]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_a_save_keeps_the_permissions_and_a_link(tmp_path):
    path, link = tmp_path / "model", tmp_path / "link"
    path.write_bytes(b"older" * 10_000)
    path.chmod(0o660)
    link.symlink_to(path)
    BYSTANDER.save(link)
    assert path.stat().st_mode & 0o777 == 0o660
    assert link.is_symlink() and len(list(tmp_path.iterdir())) == 2
    assert_array_equal(loaded(path).predict_proba(L), BYSTANDER.predict_proba(L))


def test_the_file_does_not_grow_with_the_rows(tmp_path):
    sizes = []
    for n_rows in (300, 5000):
        fitted(make_votes(n_rows, 10)[0], 3).save(tmp_path / "model")
        sizes.append((tmp_path / "model").stat().st_size)
    assert sizes[1] < 1.1 * sizes[0]
    with pytest.raises(ValueError, match="Call fit on all the data"):
        loaded(tmp_path / "model").partial_fit(L)


def refused(path, content, text):
    model = copy.copy(BYSTANDER)
    before = model.predict_proba(L)
    path.write_bytes(content)
    with pytest.raises(ValueError) as caught:
        model.load(path)
    assert text in str(caught.value).removeprefix(str(path))
    assert_array_equal(model.predict_proba(L), before)


def test_every_cut_and_flipped_byte_is_noticed(tmp_path):
    path = tmp_path / "model"
    fit_kind("plain").save(path)
    whole = path.read_bytes()
    for at in [*range(60), *range(60, len(whole), 37), len(whole) - 1]:
        refused(path, whole[:at], "cut short")
        refused(path, whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :], "damaged")


def test_a_newer_format_is_named(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(files, "FORMAT_VERSION", files.FORMAT_VERSION + 1)
        fit_kind("plain").save(tmp_path / "model")
    refused(tmp_path / "model", (tmp_path / "model").read_bytes(), "is from a newer version")


def test_a_pickle_is_not_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    for protocol in (0, 2, pickle.HIGHEST_PROTOCOL):
        refused(tmp_path / "model", pickle.dumps(Trap(), protocol), "pickle")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "spoil",
    [
        lambda header, arrays: header.update(n_classes=10**9),
        lambda header, arrays: header.update(n_classes=10_000),
        lambda header, arrays: header.pop("kinds"),
        lambda header, arrays: arrays["weights.indices"].fill(10**9),
        lambda header, arrays: arrays["cells.column"].fill(10**12),
        lambda header, arrays: arrays["weights.data"].fill(np.nan),
    ],
)
def test_nonsense_with_a_good_checksum_is_refused(tmp_path, spoil):
    path = tmp_path / "model"
    fit_kind("plain").save(path)
    header, arrays = files.read_file(path, "AMCLLabelModel", lambda *content: content)
    spoil(header, arrays)
    files.write_file(path, "AMCLLabelModel", header, arrays)
    refused(path, path.read_bytes(), "damaged")


def test_a_failed_save_leaves_the_older_file_and_no_litter(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    (tmp_path / "model").write_bytes(b"older")
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="No space.*model"):
        fit_kind("plain").save(tmp_path / "model")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"older"]


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs POSIX signals")
def test_a_killed_save_leaves_the_older_file(tmp_path):
    (tmp_path / "model").write_bytes(b"older")
    program = (
        "import os, signal, sys, snorkel_amcl\n"
        "model = snorkel_amcl.AMCLLabelModel(); model.fit([[0, 1]])\n"
        "os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)\n"
        "model.save(sys.argv[1])\n"
    )
    ended = subprocess.run([sys.executable, "-c", program, tmp_path / "model"], check=False)
    assert ended.returncode == -signal.SIGKILL
    assert (tmp_path / "model").read_bytes() == b"older"


if __name__ == "__main__":
    folder = FIXTURES / f"v{files.FORMAT_VERSION}"
    folder.mkdir(exist_ok=True)
    assert not (folder / "expected.json").exists(), "Released fixtures never change."
    results = {}
    for name in ["words", *(kind for kind in KINDS if FORMATS[kind] == files.FORMAT_VERSION)]:
        inputs = KINDS[name][0]
        fit_kind(name).save(folder / f"{name}.amcl")
        results[name] = observed(fit_kind(name), inputs)
    (folder / "expected.json").write_text(json.dumps(results))
