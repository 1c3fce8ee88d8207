"""The version-2 files and the rows that the second release wrote. They are never regenerated.

The models are a tiny T5 and a tiny Marian, briefly trained on the toy language pair. The T5 bundle
holds a calibration of the `encoder` recipe, and a quality head with a word head.
"""

import json
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

from spa_nmt import Translator
from spa_nmt.models.bundle import Bundle
from spa_nmt.models.checkpoint import load_checkpoint
from spa_nmt.uncertainty.calibration import Calibration

pytestmark = pytest.mark.engine

V2 = Path(__file__).parents[1] / "formats" / "v2"
CASES = json.loads((V2 / "rows.json").read_bytes())
# These two follow `risk`, which that release did not have.
VERDICT_FIELDS = ("needs_review", "review_reasons")


def assert_equal_in_released_fields(today, released, place):
    """Today's value may have more fields, after the released ones. Floats may differ by CPU."""
    if isinstance(released, dict):
        assert list(today)[: len(released)] == list(released), place
        for name in released:
            if name == "warnings":  # which are worded as the findings are
                assert bool(today[name]) == bool(released[name]), place
            elif name not in VERDICT_FIELDS:
                assert_equal_in_released_fields(today[name], released[name], f"{place}.{name}")
    elif isinstance(released, list):
        assert len(today) == len(released), f"{place}: {today} was {released}"
        for index, item in enumerate(released):
            assert_equal_in_released_fields(today[index], item, f"{place}[{index}]")
    elif isinstance(released, float):
        assert today == pytest.approx(released, rel=1e-3, abs=1e-3), place
    else:
        assert today == released, place


@pytest.mark.parametrize("backend", ["auto", "torch"])
@pytest.mark.parametrize("name", CASES)
def test_a_version_2_bundle_gives_the_released_rows(name, backend):
    case = CASES[name]
    translator = Translator.load(V2 / case["bundle"], "cpu", backend=backend, **case["options"])
    if "translations" in case:
        rows = translator.score(case["sources"], case["translations"])
    else:
        rows = translator.translate(case["sources"], case.get("nbest", 1))
    assert_equal_in_released_fields([row.to_dict() for row in rows], case["rows"], name)


def test_a_version_2_calibration_is_saved_again_whole(tmp_path):
    stored = V2 / "bundle" / "calibration.json"
    Calibration.load(stored, None).save(tmp_path / "calibration.json")
    today = json.loads((tmp_path / "calibration.json").read_bytes())
    assert today == json.loads(stored.read_bytes()) | {"version": 4}


@pytest.mark.parametrize("name", ["bundle", "marian_bundle"])
def test_a_version_2_bundle_is_saved_again_with_the_same_files(name, tmp_path):
    Bundle.load(V2 / name).save(tmp_path / name)
    released = json.loads((V2 / name / "bundle.json").read_bytes())
    today = json.loads((tmp_path / name / "bundle.json").read_bytes())
    if name == "marian_bundle":  # one of its weights is corrected, as the next test shows
        del released["sha256"]["member1.safetensors"], today["sha256"]["member1.safetensors"]
    for key in ("student", "members", "decoding", "sha256"):
        assert today[key] == released[key]


def test_a_version_2_marian_bundle_changes_only_in_the_bias_of_its_padding():
    released = load_file(V2 / "marian_bundle" / "member1.safetensors")
    (member,) = Bundle.load(V2 / "marian_bundle").members
    released["decoder.output_projection.bias"][member.special.pad] = -10_000
    np.testing.assert_equal({name: member.array(name) for name in member.weights}, released)


def test_a_version_2_checkpoint_opens():
    checkpoint = load_checkpoint(V2 / "checkpoint.pt")
    (member,) = Bundle.load(V2 / "bundle").members
    assert checkpoint.architecture == member.architecture
    assert checkpoint.special == member.special
    assert set(checkpoint.weights) == set(member.weights)
    for name in member.weights:
        np.testing.assert_array_equal(checkpoint.array(name), member.array(name))
