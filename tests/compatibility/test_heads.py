"""Reviewer's heads. That of version 2 is a shipped one, with its update cut down to rank 2."""

import json
from pathlib import Path

import pytest

from spa_nmt import Reviewer
from spa_nmt.review.head import Head

pytestmark = [pytest.mark.deployed, pytest.mark.slow]

FORMATS = Path(__file__).parents[1] / "formats"


def test_version_2_gives_the_released_risks():
    released = json.loads((FORMATS / "head_v2/risks.json").read_bytes())
    reviewer = Reviewer(head=FORMATS / "head_v2/reviewer.safetensors", precision="fp32")
    verdicts = reviewer.review(released["sources"], released["translations"], "en", "de")
    assert [verdict.risk for verdict in verdicts] == pytest.approx(released["risks"], abs=1e-3)


def test_version_1_keeps_its_encoder_and_its_levels_of_prose_when_it_is_saved_again(tmp_path):
    Head.load(FORMATS / "v3/reviewer.safetensors").save(tmp_path / "head")
    head = Head.load(tmp_path / "head")
    assert (head.depth, head.update, head.prose_levels[0]) == (8, {}, 0.32)
