"""Saved models open whole, in every released format, and a bad file changes nothing."""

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
from numpy.testing import assert_allclose, assert_array_equal

from snorkel_amcl import AMCLLabelModel, AMCLMultiLabelModel, AMCLTagger, Sources
from snorkel_amcl._storage import files
from snorkel_amcl.cascade import Cascade
from tests.saved_models.examples import FIXTURES, KINDS, WORDS, L, fit_kind, observed, results_of
from tests.synthetic import fitted, make_votes

BYSTANDER = fitted(L[:5], 3)
OTHERS = {"multilabel": AMCLMultiLabelModel, "tagger": AMCLTagger, "cascade": Cascade}
EXPECTED = {
    (path.parent.name, kind): results
    for path in sorted(FIXTURES.glob("v*/expected.json"))
    for kind, results in json.loads(path.read_text()).items()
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


@pytest.mark.parametrize("version, kind", EXPECTED)
def test_files_of_every_released_format_open(version, kind):
    path = FIXTURES / version / f"{kind}.amcl"
    if kind in OTHERS:
        found = results_of(OTHERS[kind]().load(path))
    else:
        found = observed(loaded(path), KINDS[kind][0])
    for name, values in EXPECTED[version, kind].items():
        assert_allclose(found[name], values, atol=1e-9, err_msg=name)


def test_a_file_of_format_1_has_the_settings_that_it_was_fitted_under():
    model = loaded(FIXTURES / "v1" / "words.amcl")
    assert (model.ordinal, model.reference) == (False, "estimate")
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
    assert not np.isin(X, numbers).any() and len(numbers) < X.size / 10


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
