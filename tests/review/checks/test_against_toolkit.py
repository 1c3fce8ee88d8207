"""The grammar of placeholders against translate-toolkit's checks, on random edits of strings."""

import random

import pytest
from translate.filters.checks import FilterFailure, StandardChecker

from spa_nmt.review.checks import run_checks
from spa_nmt.segments.segment import Segment

pytestmark = pytest.mark.engine

WORDS = ["を開く", "个文件", " Datei ", " फ़ाइल ", " ملف ", "개 "]
SYNTAXES = {
    "named printf": ("printf", "python-format", ["%(a)s", "%(b)d", "%(name)s", "%(size)f"]),
    "printf in order": ("printf", "c-format", ["%s", "%d", "%f", "%x"]),
    "braces": ("pythonbraceformat", "python-brace-format", ["{a}", "{b}", "{name}", "{size}"]),
    "tags": ("xmltags", "", ["<br/>", "<hr/>", '<img src="a.png"/>', '<img src="b.png"/>']),
}


def toolkit_accepts(check, source, translation):
    checker = StandardChecker()
    try:
        return bool(getattr(checker, check)(source, translation))
    except FilterFailure:
        return False


def is_accepted(source, translation, flag):
    return not run_checks(Segment(source, flags=(flag,)), Segment(translation))


@pytest.mark.parametrize("is_declared", [True, False])
@pytest.mark.parametrize("syntax", SYNTAXES)
def test_a_translation_passes_if_and_only_if_the_toolkit_passes_it(syntax, is_declared):
    check, flag, items = SYNTAXES[syntax]
    rng = random.Random(0)
    verdicts = []
    for _ in range(200):
        in_source = rng.sample(items, rng.randint(1, 3))
        in_translation = rng.choice(
            [in_source, rng.sample(in_source, len(in_source)), rng.sample(items, rng.randint(0, 3))]
        )
        source = "Open " + " and ".join(in_source)
        translation = "".join(item + rng.choice(WORDS) for item in in_translation) + "x"
        expected = toolkit_accepts(check, source, translation)
        if syntax == "tags":  # the toolkit also wants them in order, which languages do not keep
            expected = toolkit_accepts(
                check, "a" + "".join(sorted(in_source)), "b" + "".join(sorted(in_translation))
            )
        assert is_accepted(source, translation, flag if is_declared else "") == expected, (
            translation
        )
        verdicts.append(expected)
    assert 40 < sum(verdicts) < 160


def test_numbered_arguments_pass_if_and_only_if_the_toolkit_passes_them():
    rng = random.Random(0)
    verdicts = []
    for _ in range(200):
        forms = rng.choices("sd", k=3)
        written = rng.choice([forms, rng.choices("sd", k=3)])
        source = "Open " + " and ".join(f"%{form}" for form in forms)
        places = rng.sample(range(3), 3)
        translation = "".join(
            f"%{place + 1}${written[place]}{rng.choice(WORDS)}" for place in places
        )
        verdicts.append(toolkit_accepts("printf", source, translation))
        assert is_accepted(source, translation, "c-format") == verdicts[-1], translation
    assert 40 < sum(verdicts) < 160
