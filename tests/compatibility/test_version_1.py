"""The version-1 files that the first release wrote, from a toy model.

They are never regenerated: a new version gets a new folder.
"""

import json
from importlib import import_module
from pathlib import Path

import pytest
import torch

from spa_nmt import Translator
from spa_nmt.models.bundle import Bundle
from spa_nmt.models.checkpoint import load_checkpoint
from spa_nmt.records import load_records
from spa_nmt.students.store.layout import Identity
from spa_nmt.students.store.reader import Store, widen
from spa_nmt.translate.writers import TSV_COLUMNS

pytestmark = pytest.mark.engine

V1 = Path(__file__).parents[1] / "formats" / "v1"
ROWS = json.loads((V1 / "rows.json").read_bytes())


def test_a_version_1_bundle_translates_and_flags_as_it_did():
    rows = Translator.load(V1 / "bundle").translate(row["source"] for row in ROWS)
    for row, then in zip(rows, ROWS, strict=True):
        assert (row.translation, row.flagged) == (then["translation"], then["flagged"])
        assert set(then) <= set(row.to_dict())
        for name in ("log_prob", "knowledge_uncertainty", "beam_total_uncertainty", "ood_score"):
            assert getattr(row, name) == pytest.approx(then[name], abs=1e-3)


def test_version_1_records_open():
    for record, then in zip(load_records(V1 / "records.npz"), ROWS, strict=True):
        assert (record.source, record.best.text) == (then["source"], then["translation"])
        assert record.best.mean("KU") == pytest.approx(then["knowledge_uncertainty"], abs=1e-4)


def test_a_version_1_checkpoint_opens():
    checkpoint = load_checkpoint(V1 / "checkpoint.pt")
    (member,) = Bundle.load(V1 / "bundle").members
    assert (checkpoint.architecture, checkpoint.student) == (member.architecture, "laplace")
    torch.testing.assert_close(checkpoint.weights, member.weights)


def test_a_version_1_calibration_is_saved_again_whole(tmp_path):
    Bundle.load(V1 / "bundle").calibration.save(tmp_path / "calibration.json")
    released = json.loads((V1 / "bundle" / "calibration.json").read_bytes())
    assert json.loads((tmp_path / "calibration.json").read_bytes()) == released | {"version": 4}


def test_a_version_1_store_opens():
    ids, log_probs, rest = widen(
        Store([V1 / "predictions.h5"], Identity("c", "d", "t"), 2).read([1])
    )
    assert (ids.tolist(), log_probs[0].tolist(), rest[0].item()) == (
        [[[6, 7]], [[2, 4]]],
        [[-1, -2]],
        -0.75,
    )


def test_the_released_imports_and_columns_are_all_there():
    released = {
        "spa_nmt": "Translator Row Word SpaError",
        "spa_nmt.students": "Student register_student",
        "spa_nmt.uncertainty.sequences": "register_measure",
        "spa_nmt.evaluation.metrics": "register_metric",
        "spa_nmt.records": "load_records Record",
        "spa_nmt.cli.main": "main",
    }
    assert all(
        callable(getattr(import_module(module), name))
        for module in released
        for name in released[module].split()
    )
    columns = [name for name in ROWS[0] if name not in ("words", "nbest")] + ["rank"]
    assert TSV_COLUMNS[: len(columns)] == columns
