import pytest

from spa_nmt.review.checks import run_checks
from spa_nmt.segments.segment import Segment

pytestmark = pytest.mark.engine


def is_remark(source, translation, language):
    findings = run_checks(Segment(source), Segment(translation), ("en", language))
    return "chatbot_remark" in [finding.code for finding in findings]


@pytest.mark.parametrize(
    ("language", "translation"),
    [
        ("de", "Es gießt nicht. (Hinweis: Das ist umgangssprachlich.)"),
        ("de", "Es gießt nicht. Note: this is informal."),
        ("fr", "Il ne pleut pas des cordes (remarque : c'est une expression)."),
        ("ja", "土砂降りではない。（注：これは慣用句です）"),
        ("hi", "मूसलाधार बारिश नहीं हो रही है। (नोट: यह एक मुहावरा है।)"),
        ("ar", "لا تمطر بغزارة. (ملاحظة: هذا تعبير شائع"),
    ],
)
def test_a_closing_note_that_the_source_lacks_is_a_remark(language, translation):
    assert is_remark("It is not pouring.", translation, language)


@pytest.mark.parametrize(
    ("source", "translation"),
    [
        ("It rains (take an umbrella).", "Es regnet (Hinweis: Schirm mitnehmen)."),
        ("It rains. Note that roads are wet.", "Es regnet. Hinweis: Die Straßen sind nass."),
        ("It rains. Tip: stay in.", "Es regnet. Hinweis: Bleiben Sie drinnen."),
        ("Be aware it rains.", "Hinweis: Es regnet."),
    ],
)
def test_the_sources_own_note_is_none(source, translation):
    assert not is_remark(source, translation, "de")
