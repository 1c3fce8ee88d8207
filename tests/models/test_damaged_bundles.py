"""Any one value of a bundle's two JSON files, mistyped, gives our own error or a finite row."""

import contextlib
import copy
import json
import math
import shutil
from pathlib import Path

import pytest

from spa_nmt import SpaError, Translator

pytestmark = pytest.mark.engine

BUNDLE = Path(__file__).parents[1] / "formats" / "v1" / "bundle"


def places(value, path=()):
    inner = (
        value.items()
        if isinstance(value, dict)
        else enumerate(value[:1])
        if isinstance(value, list)
        else ()
    )
    return [path] * bool(path) + [
        place for key, item in inner for place in places(item, (*path, key))
    ]


@pytest.mark.parametrize("wrong", ["four", None, -1, 0, math.nan, [1]], ids=str)
@pytest.mark.parametrize("name", ["bundle.json", "calibration.json"])
def test_a_mistyped_value(tmp_path, name, wrong):
    folder, whole, refused = (
        shutil.copytree(BUNDLE, tmp_path / "bundle"),
        json.loads((BUNDLE / name).read_text()),
        0,
    )
    for *path, last in places(whole):
        inner = damaged = copy.deepcopy(whole)
        for key in path:
            inner = inner[key]
        inner[last] = wrong
        (folder / name).write_text(json.dumps(damaged))
        refused += 1
        with contextlib.suppress(SpaError):
            (row,) = Translator.load(folder).translate(["the dog"])
            assert math.isfinite(row.ood_score + row.error_score), (path, last)
            refused -= 1
    assert refused > 5
