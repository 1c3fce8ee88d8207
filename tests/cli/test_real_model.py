"""The commands with t5-small, which cannot spell a capital Ä."""

import json

import pytest

import toy
from spa_nmt import Translator

pytestmark = [pytest.mark.deployed, pytest.mark.slow]


@pytest.fixture(scope="module")
def bundle(tmp_path_factory, export_huggingface):
    path = tmp_path_factory.mktemp("t5") / "bundle"
    assert export_huggingface("google-t5/t5-small", path) == 0
    return path


def test_repair_mends_a_word_that_lost_a_letter(spa, bundle, tmp_path):
    toy.write_lines(tmp_path / "in", ["Save changes"])
    command = ("translate", "-m", bundle, "-i", tmp_path / "in", "--format", "jsonl")
    broken = json.loads(spa(*command)[1])
    assert broken["translation"] == "nderungen speichern" and broken["needs_review"]
    assert "unspellable_text" in [finding["code"] for finding in broken["findings"]]

    mended = json.loads(spa(*command, "--repair")[1])
    assert mended["repaired_from"] == "nderungen speichern" and mended["risk"] <= broken["risk"]
    assert "änderungen" in mended["translation"].lower() and "<unk>" not in mended["tokens"]
    assert mended["needs_review"]  # without the encoder, nothing confirms it


@pytest.mark.parametrize("reviewer", [False, True])
def test_dutch_never_passes_as_the_german_for_english(bundle, reviewer):
    sources = [
        "De vergadering is verplaatst naar volgende week dinsdag.",
        "Uw bestelling wordt morgen bezorgd.",
        "De kinderen spelen buiten in de tuin.",
        "Vergeet niet om je paraplu mee te nemen.",
        "Deze pagina kan niet worden geladen.",
    ]
    translator = Translator.load(bundle, precision="int8", reviewer=reviewer)
    rows = translator.translate(sources, repair=True)
    assert [row.translation for row in rows if row.repaired or not row.needs_review] == []


def test_the_recipe_of_two_encoders_scores_sources_after_loading(bundle):
    translator = Translator.load(bundle, precision="int8")
    translator.calibrate([source for source, _ in toy.pairs(80)], recipe="two_encoders")
    sources = ["the red bird hears the child.", "Hepatic enzymes rose after the second infusion."]
    try:
        loaded = Translator.load(bundle, precision="int8")
    finally:
        (bundle / "calibration.json").unlink()
    assert loaded.calibration.recipe == "two_encoders"
    usual, unusual = loaded.translate(sources)
    assert unusual.flagged and unusual.ood_score > usual.ood_score
    (scored,) = loaded.score(sources[1:], [unusual.translation])
    assert scored.ood_score == pytest.approx(unusual.ood_score, rel=1e-3)
