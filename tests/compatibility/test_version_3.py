"""Files of language models, adapters and endpoints, as released. They are never regenerated.

The models are a tiny random Mistral with a template and a calibration, and a tiny Qwen with
adapters that were briefly trained on the toy language pair. The calibration of the `two_encoders`
recipe and the reviewer's head belong to the T5 bundle of version 2.
"""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest

from compatibility.test_version_2 import V2, assert_equal_in_released_fields
from spa_nmt import Reviewer, Translator
from spa_nmt.models.bundle import Bundle
from spa_nmt.records import load_records
from spa_nmt.uncertainty.calibration import Calibration
from stand_in_server import standing_in

pytestmark = pytest.mark.deployed

V3 = V2.with_name("v3")
RELEASED = json.loads((V3 / "rows.json").read_bytes())
FITTED = json.loads((V3 / "fitted.json").read_bytes())
SOURCES = RELEASED["sources"]
AS_RELEASED = {"device": "cpu", "precision": "fp32", "markup": False}


def assert_released_rows(rows, released):
    """Only the model's own fields were kept, since checks and risks may be improved."""
    today = [{name: row.to_dict()[name] for name in released[0]} for row in rows]
    assert_equal_in_released_fields(today, released, "rows")


def assert_translates_and_scores(translator, released):
    assert_released_rows(translator.translate(SOURCES), released["translated"])
    assert_released_rows(translator.score(SOURCES, RELEASED["translations"]), released["scored"])


@pytest.mark.parametrize("name", ["prompted_bundle", "student_bundle"])
def test_a_bundle_with_a_base_gives_the_released_rows(name):
    assert_translates_and_scores(Translator.load(V3 / name, **AS_RELEASED), RELEASED[name])


def test_an_adapters_checkpoint_finds_its_base_and_gives_the_released_rows():
    student = Bundle.load(V3 / "student_bundle")
    bundle = Bundle.assemble([V3 / "adapter.pt"], student.tokenizer, **student.decoding.described())
    assert_translates_and_scores(Translator(bundle, **AS_RELEASED), RELEASED["adapter.pt"])


@pytest.mark.parametrize("name", ["prompted_bundle", "student_bundle", "endpoint_bundle"])
def test_a_bundle_is_saved_again_with_the_same_files(name, tmp_path):
    Bundle.load(V3 / name).save(tmp_path / name)
    released = json.loads((V3 / name / "bundle.json").read_bytes())
    today = json.loads((tmp_path / name / "bundle.json").read_bytes())
    del released["written_by"], today["written_by"]
    assert today == released


def test_an_endpoints_bundle_asks_as_it_did_and_an_unfinished_run_opens(tmp_path, monkeypatch):
    """Its replies name no address, so they are asked for again."""
    released = RELEASED["endpoint_bundle"]
    shutil.copy(V3 / "out.unfinished", tmp_path)
    with standing_in() as server:
        monkeypatch.setenv("SPA_ENDPOINT_URL", server.url)
        translator = Translator.load(V3 / "endpoint_bundle", **AS_RELEASED)
        with translator.decoder.keeping_work(tmp_path / "out"):
            assert_released_rows(translator.translate(SOURCES[:1]), released["translated"])
    (request,) = server.requests
    assert (request.body["model"], request.body["messages"]) == ("tiny", released["messages"])


def test_records_keep_their_samples():
    today = [
        {
            "text": record.best.text,
            "log_prob": record.best.log_prob,
            "samples": asdict(record.samples),
        }
        for record in load_records(V3 / "records.npz")
    ]
    assert today == RELEASED["records.npz"]


@pytest.fixture
def t5(tmp_path):
    """The bundle of version 2, without what was fitted to it."""
    fitted = shutil.ignore_patterns("calibration.json", "quality.safetensors")
    return Path(shutil.copytree(V2 / "bundle", tmp_path / "t5", ignore=fitted))


def vowel_counts(texts):
    """The sentence encoder of the stored calibration. With LaBSE, that would take megabytes."""
    return np.array([[text.count(vowel) for vowel in "aeiou "] for text in texts], np.float32)


def test_a_calibration_of_two_encoders_gives_the_released_scores(t5, tmp_path, monkeypatch):
    monkeypatch.setattr("spa_nmt.translate.calibrating.sentence_embedder", lambda *_: vowel_counts)
    stored = Path(shutil.copy(V3 / "calibration.json", t5))
    released = FITTED["calibration"]
    assert_released_rows(
        Translator.load(t5, "cpu").translate(released["sources"]), released["rows"]
    )
    Calibration.load(stored, None).save(tmp_path / "again.json")
    again = json.loads((tmp_path / "again.json").read_bytes())
    assert again == json.loads(stored.read_bytes()) | {"version": 4}


def test_an_adapted_head_gives_the_released_risks_with_a_model(t5):
    shutil.copy(V3 / "reviewer.safetensors", t5)
    released = FITTED["head_with_a_model"]
    rows = Translator.load(t5, "cpu").score(released["sources"], released["translations"])
    assert [row.risk for row in rows] == pytest.approx(released["risks"], abs=1e-3)


def test_an_adapted_head_gives_the_released_risks_with_the_encoder():
    reviewer = Reviewer(head=V3 / "reviewer.safetensors", precision="fp32")
    released = FITTED["head_with_the_encoder"]
    verdicts = reviewer.review(released["sources"], released["translations"], "en", "de")
    assert [verdict.risk for verdict in verdicts] == pytest.approx(released["risks"], abs=1e-3)
