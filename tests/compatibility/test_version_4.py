"""Calibrations of version 4, for the bundles of versions 1 and 2, and records of version 2."""

import json
import shutil

import pytest

from compatibility.test_version_2 import V2
from spa_nmt import Translator
from spa_nmt.pipeline.stages.models import is_workflows_calibration
from spa_nmt.records import load_records
from spa_nmt.uncertainty.calibration import Calibration

pytestmark = pytest.mark.engine

V4 = V2.with_name("calibration_v4")
RELEASED = json.loads((V4 / "rows.json").read_bytes())
BUNDLES = {"combined": V2.with_name("v1") / "bundle", "leverage": V2 / "bundle"}


def released_scores(recipe):
    return pytest.approx([row["ood_score"] for row in RELEASED[recipe]], rel=1e-3, abs=1e-3)


@pytest.mark.parametrize("backend", ["native", "torch"])
@pytest.mark.parametrize("recipe", BUNDLES)
def test_a_calibration_gives_the_released_scores_and_is_saved_whole(recipe, backend, tmp_path):
    stored = V4 / f"{recipe}.json"
    translator = Translator.load(BUNDLES[recipe], "cpu", backend=backend)
    translator.calibration = Calibration.load(stored, translator.training_text)
    rows = translator.translate(RELEASED["sources"])
    assert [row.ood_score for row in rows] == released_scores(recipe)
    assert [row.flagged for row in rows] == [row["flagged"] for row in RELEASED[recipe]]

    translator.calibration.save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_bytes() == stored.read_bytes()


def test_version_2_records_hold_what_the_leverage_recipe_reads():
    calibration = Calibration.load(V4 / "leverage.json", None)
    records = load_records(V2.with_name("records_v2") / "records.npz")
    assert [calibration.score(record) for record in records] == released_scores("leverage")


def test_an_earlier_jobs_calibration_is_not_taken_for_the_users_once_it_is_saved_again(tmp_path):
    job = tmp_path / "calibration" / "job"
    job.mkdir(parents=True)
    shutil.copy(V2 / "bundle" / "calibration.json", job)
    Calibration.load(job / "calibration.json", None).save(tmp_path / "again.json")
    assert is_workflows_calibration(tmp_path / "again.json", tmp_path)
    assert not is_workflows_calibration(V4 / "leverage.json", tmp_path)
