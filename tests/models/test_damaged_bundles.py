"""Any one value of a bundle's two JSON files, mistyped, gives our own error or a finite row."""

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
    """Yields the path to each value inside a JSON value, with only the first item of a list."""
    children = {}
    if isinstance(value, dict):
        children = value
    elif isinstance(value, list):
        children = dict(enumerate(value[:1]))
    for key, child in children.items():
        yield (*path, key)
        yield from places(child, (*path, key))


def with_value(original, path, value):
    changed = copy.deepcopy(original)
    parent = changed
    for key in path[:-1]:
        parent = parent[key]
    parent[path[-1]] = value
    return changed


@pytest.mark.parametrize("wrong", ["four", None, -1, 0, math.nan, [1]], ids=str)
@pytest.mark.parametrize("name", ["bundle.json", "calibration.json"])
def test_a_mistyped_value(tmp_path, name, wrong):
    folder = shutil.copytree(BUNDLE, tmp_path / "bundle")
    original = json.loads((BUNDLE / name).read_text())
    refused = []
    for path in places(original):
        (folder / name).write_text(json.dumps(with_value(original, path, wrong)))
        try:
            (row,) = Translator.load(folder).translate(["the dog"])
        except SpaError:
            refused.append(path)
        else:
            assert math.isfinite(row.ood_score + row.error_score), path
    assert ("version",) in refused
    assert len(refused) > 5
