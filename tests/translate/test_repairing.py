"""`repair`, and the verdict on a translator's rows."""

import shutil
from dataclasses import replace

import pytest

import toy
from spa_nmt import Finding, Reviewer, Translator, Verdict
from spa_nmt.translate.writers import FORMATS, worst_first

pytestmark = pytest.mark.engine

SOURCE = "the dog sees the cat."
OTHER_SOURCE = "the old baker greets the child."
DISLIKED = Finding("disliked", "the test dislikes this")


class Dislikes(Reviewer):
    """Marks a translation that holds one of some sentences. `risks` gives any other's risk.

    `meanings` gives a translation's risk by the encoder alone, which by default agrees.
    """

    def __init__(self, sentences, risks=None, meanings=None, finding=DISLIKED):
        super().__init__(meaning=False)
        self._sentences = sentences
        self._risks = risks or {}
        self._meanings = meanings
        self._finding = finding

    def meaning_risks(self, pairs, languages):
        if self._meanings is None:
            return [verdict.risk for verdict in self.judge(pairs, languages)]
        return [self._meanings.get(translation.text) for _, translation in pairs]

    def judge(self, pairs, languages, signals=None, checked=None):
        verdicts = [self._verdict(source.text, translation.text) for source, translation in pairs]
        for verdict, findings in zip(verdicts, checked or [], strict=False):
            verdict.add(*findings)
        return verdicts

    def _verdict(self, source, translation):
        verdict = Verdict(0, source, translation, saw_meaning=self.meaning)
        verdict.risk = self._risks.get(translation, 0.1)
        if any(sentence in translation for sentence in self._sentences):
            verdict.risk = 0.8
            verdict.add(self._finding)
        return verdict


@pytest.fixture(scope="module")
def beam(bundles):
    (row,) = Translator.load(bundles / "pre").translate([SOURCE], nbest=4)
    return row.nbest


def texts(hypotheses):
    return [hypothesis["translation"] for hypothesis in hypotheses]


def test_a_marked_translation_gives_way_to_one_with_its_own_figures(bundles, beam):
    first = beam[0]["translation"]
    translator = Translator.load(bundles / "pre", reviewer=Dislikes([first]), repair=True)
    row, untouched, blank = translator.translate([SOURCE, OTHER_SOURCE, ""])
    assert (row.line, row.repaired, row.repaired_from) == (1, True, first)
    assert (row.needs_review, row.findings, row.risk) == (False, [], 0.1)
    assert row.translation in texts(beam[1:])
    (scored,) = translator.score_stream([SOURCE], [" ".join(row.tokens)], tokens=True)
    assert (row.log_prob, row.error_score) == pytest.approx(
        (scored.log_prob, scored.error_score), abs=1e-3
    )
    assert [word.text for word in row.words] == row.translation.split()
    assert not untouched.repaired and not blank.repaired
    assert f'first choice was "{first}"' in "".join(FORMATS["words"]([row]))

    (kept,) = translator.translate([SOURCE], repair=False)
    assert (kept.translation, kept.repaired, kept.findings) == (first, False, [DISLIKED])


def test_a_riskier_or_as_faulty_hypothesis_is_no_repair(bundles, beam):
    first, *others = texts(beam)
    for reviewer in (Dislikes([first], dict.fromkeys(others, 0.9)), Dislikes(texts(beam))):
        (row,) = Translator.load(bundles / "pre", reviewer=reviewer).translate(
            [SOURCE], repair=True
        )
        assert (row.translation, row.repaired, row.needs_review) == (first, False, True)


def repair_with(bundles, reviewer):
    return Translator.load(bundles / "pre", reviewer=reviewer).translate([SOURCE], repair=True)[0]


def test_a_hypothesis_that_only_satisfies_the_checks_is_no_repair(bundles, beam):
    first, *others = texts(beam)
    row = repair_with(
        bundles, Dislikes([first], meanings={first: 0.2} | dict.fromkeys(others, 0.3))
    )
    assert (row.translation, row.repaired, row.findings) == (first, False, [DISLIKED])


def test_a_repair_with_no_second_opinion_keeps_its_mark_and_its_risk(bundles, beam):
    row = repair_with(bundles, Dislikes([beam[0]["translation"]], meanings={}))
    assert (row.repaired, row.needs_review, row.risk) == (True, True, 0.8)
    assert [finding.code for finding in row.findings] == ["repair_unconfirmed"]
    assert row.review_reasons == [row.findings[0].message]


@pytest.mark.parametrize("code", ["meaning_differs", "model_doubts", "wrong_source_language"])
def test_neither_a_doubt_nor_a_foreign_source_is_repaired(bundles, beam, code):
    row = repair_with(bundles, Dislikes([beam[0]["translation"]], finding=Finding(code, "")))
    assert (row.repaired, row.needs_review) == (False, True)


def test_the_repair_leads_the_listed_hypotheses(bundles, beam):
    translator = Translator.load(bundles / "pre", reviewer=Dislikes([beam[0]["translation"]]))
    (row,) = translator.translate([SOURCE], nbest=4, repair=True)
    assert row.repaired and texts(row.nbest)[0] == row.translation
    assert sorted(texts(row.nbest)) == sorted(texts(beam))


def test_a_repair_keeps_its_markup_and_has_a_quality(bundles, beam, tmp_path, spa):
    bundle = shutil.copytree(bundles / "pre", tmp_path / "bundle")
    toy.write_judged(tmp_path / "labels.tsv", 120, 1)
    spa("calibrate", "-m", bundle, "--labels", tmp_path / "labels.tsv", "--columns", "1,2,3")
    translator = Translator.load(bundle, reviewer=Dislikes([beam[0]["translation"]]))
    (row,) = translator.translate([f"<p>{SOURCE}</p>"], repair=True)
    assert row.repaired and row.translation in [f"<p>{text}</p>" for text in texts(beam[1:])]
    (scored,) = translator.score_stream([SOURCE], [" ".join(row.tokens)], tokens=True)
    assert row.quality == pytest.approx(scored.quality, abs=0.01)


def test_an_unusual_source_marks_our_translation_and_not_someone_elses(bundles):
    translator = Translator.load(bundles / "pre", reviewer=Dislikes([]))
    calibration = translator.calibrate([source for source, _ in toy.pairs(100)], save=False)
    translator.calibration = replace(calibration, threshold=-1e9)
    (ours,) = translator.translate([SOURCE], repair=True)
    (theirs,) = translator.score([SOURCE], [ours.translation])
    assert (ours.flagged, ours.needs_review, ours.repaired) == (True, True, False)
    assert [finding.code for finding in ours.findings] == ["unusual_source"]
    (reason,) = ours.review_reasons
    assert reason.startswith("the source is unlike the text that the model was trained on, most of")
    assert (theirs.flagged, theirs.needs_review, theirs.review_reasons) == (True, False, [])


def test_rows_are_ranked_by_risk_once_that_has_seen_the_meaning(bundles):
    translator = Translator.load(bundles / "pre", reviewer=Dislikes(["Hund"]))
    pairs = [SOURCE, SOURCE], ["die Hund sieht die Katze.", "folgt folgt Bauer."]
    assert [row.line for row in worst_first(translator.score(*pairs))] == [2, 1]
    translator.reviewer.meaning = True
    rows = translator.score(*pairs)
    assert [row.line for row in worst_first(rows)] == [1, 2]
    page = "".join(FORMATS["html"](worst_first(rows)))
    assert "<th>Risk</th>" in page and page.index(DISLIKED.message) < page.index("Bauer")


def test_the_models_faults_are_findings_and_warnings(bundles):
    translator = Translator.load(bundles / "post", max_len_a=0, max_len_b=2, split=False)
    (row,) = translator.translate(["the dog " * 50 + "犬"])
    assert [finding.code for finding in row.findings][:3] == [
        "translation_truncated",
        "source_truncated",
        "unknown_source_tokens",
    ]
    assert row.warnings[:3] == [finding.message for finding in row.findings[:3]]
    assert row.needs_review and row.review_reasons[:3] == row.warnings[:3]


def test_nonsense_is_caught_with_no_encoder(bundles):
    ((source, reference),) = toy.pairs(1, seed=5)
    sound, nonsense, blank = Translator.load(bundles / "pre").score(
        [source, source, ""], [reference, "asdf", ""]
    )
    assert nonsense.needs_review and nonsense.findings and nonsense.risk > sound.risk
    assert not sound.needs_review
    assert (blank.risk, blank.needs_review) == (None, False)
