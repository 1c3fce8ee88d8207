"""Tells a text's language with lingua, which the extra `review` installs.

lingua's full models take about 25 MB a language, and its small ones about 1 MB. So the small ones
read a text first, for all the languages of its script. If they doubt it, the full ones decide
between the wanted language and a few widespread ones. A model is loaded when it is first needed.
"""

import math
import unicodedata
from collections.abc import Iterable
from functools import cache, lru_cache
from importlib.util import find_spec
from itertools import islice
from typing import Any, NamedTuple

from spa_nmt.common.languages import english_name, parse
from spa_nmt.review.checks import english, function_words, script, source_language, untranslated
from spa_nmt.review.checks.pair import Pair, Side
from spa_nmt.review.findings import Finding, Languages
from spa_nmt.segments.segment import Segment
from spa_nmt.segments.words import count_words

MOST_CHARACTERS = 1000  # of a text that are read; more would not change the answer
MOST_FULL_MODELS = 8  # among which `detect_language` chooses

# A margin is the log10 of how much likelier another language is than the wanted one. Each pair
# here is a number of letters, and the margin that a text at least so long must pass.
FULL_MARGINS = ((25, 0.5), (16, 0.6), (10, 0.8), (5, 1.5))
SMALL_MARGINS = ((25, 4.0), (16, 5.0))
DOUBTFUL_MARGIN = -1.0  # by the small models; below it a text is plainly in its language
RARE_LANGUAGE_MARGIN = 2.0  # by which another language must beat the widespread ones
LEAST_NEW_SHARE = 0.25  # of a translation's letters, for its new words to speak for all of it
LEAST_COPIED_LETTERS = 20
LEAST_SAMPLE_WORDS = 20  # in lower case, of a file that does not state its language
LEAST_ENGLISH_SHARE = 0.6  # of those words, that are in the list of English ones
LEAST_CONFIDENCE = 0.9
LEAST_SOURCE_LETTERS = 25  # in lower case
LEAST_ENGLISH_LETTERS = 16  # the plain checks know short English better

_WIDESPREAD = {
    "latin": frozenset("en de fr es it pt nl".split()),
    "cyrillic": frozenset(("ru", "uk")),
    "arabic": frozenset(("ar", "fa")),
    "devanagari": frozenset(("hi", "mr")),
}
_TOO_ALIKE = ("bs hr sl", "id ms", "da nb nn", "af nl", "cs sk", "st tn", "xh zu", "mk sr")
_SELDOM_MEANT = frozenset(("la", "eo", "yo"))  # they claim many short texts of other languages


class _Rival(NamedTuple):
    language: str
    margin: float


@cache
def is_available() -> bool:
    """Returns whether lingua is installed."""
    return find_spec("lingua") is not None


@cache
def _code(language: Any) -> str:
    return language.iso_code_639_1.name.lower()


@cache
def _known_languages() -> dict[str, Any]:
    from lingua import Language

    return {_code(language): language for language in Language.all()}


@cache
def _languages_in(script_name: str) -> frozenset[str]:
    from lingua import Language

    return frozenset(map(_code, getattr(Language, f"all_with_{script_name}_script")()))


@lru_cache(maxsize=64)
def _detector(languages: frozenset[str], full: bool) -> Any:
    """Detectors share their models, so another one costs little."""
    from lingua import LanguageDetectorBuilder

    builder = LanguageDetectorBuilder.from_languages(*map(_known_languages().get, languages))
    return (builder if full else builder.with_low_accuracy_mode()).build()


def _confidences(text: str, languages: frozenset[str], full: bool) -> dict[str, float]:
    """Returns the probability of each language, the likeliest first."""
    values = _detector(languages, full).compute_language_confidence_values(text)
    return {_code(value.language): value.value for value in values}


def _margin(confidence: float, other_confidence: float) -> float:
    floor = 1e-30
    return math.log10((confidence + floor) / (other_confidence + floor))


def _without_accents(text: str) -> str:
    """lingua also rules Ukrainian out for щ, which it has."""
    letters = unicodedata.normalize("NFD", text.lower().replace("щ", "ш"))
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def _rival(text: str, language: str, others: frozenset[str], full: bool) -> _Rival:
    """Returns the likeliest of the other languages."""
    if language == "ro":  # lingua knows its letters with a cedilla, and not with today's comma
        text = text.lower().replace("ț", "ţ").replace("ș", "ş")
    confidences = _confidences(text, others | {language}, full)
    if confidences[language] == 0:  # lingua rules a language out for one accent in a loan word
        confidences = _confidences(_without_accents(text), others | {language}, full)
    wanted = confidences.pop(language)
    best = max(confidences, key=confidences.__getitem__)
    return _Rival(best, _margin(confidences[best], wanted))


def _passes(rival: _Rival, letter_count: int, margins: Iterable[tuple[int, float]]) -> bool:
    return any(letter_count >= letters and rival.margin > margin for letters, margin in margins)


def _script_of(word: str) -> str:
    """Returns "latin", "cyrillic" and so on."""
    return unicodedata.name(word[0], "").partition(" ")[0].lower()


def _other_language(words: list[str], language: str) -> str | None:
    """Returns the language that the words are in, if that is surely not the wanted one."""
    script_name = next((name for name in _WIDESPREAD if language in _languages_in(name)), None)
    if script_name is None:  # it has a script to itself, which the plain checks see
        return None
    text = " ".join(word for word in words if _script_of(word) == script_name)[:MOST_CHARACTERS]
    letter_count = sum(map(str.isalpha, text))
    if letter_count < FULL_MARGINS[-1][0]:
        return None
    alike = {code for group in map(str.split, _TOO_ALIKE) if language in group for code in group}
    others = _languages_in(script_name) - _SELDOM_MEANT - alike - {language}
    rival = _rival(text, language, others, full=False)
    if rival.margin < DOUBTFUL_MARGIN:
        return None
    if _passes(rival, letter_count, SMALL_MARGINS):
        return rival.language
    rival = _rival(text, language, others & _WIDESPREAD[script_name], full=True)
    may_be_loan_word = rival.language == "en" and letter_count < LEAST_ENGLISH_LETTERS
    if may_be_loan_word or not _passes(rival, letter_count, FULL_MARGINS):
        return None
    return rival.language


def _telling_words(pair: Pair) -> list[str]:
    """Returns the words that show a translation's language.

    Names and loan words come from the source, so these are the new words. If there are hardly any,
    it is a near copy, and they are all its words in lower case.
    """
    words = pair.translation.words
    new_words = pair.new_words()
    if not pair.translation.prose.isupper():
        new_words = [word for word in new_words if len(word) == 1 or not word.isupper()]
    if sum(map(len, new_words)) >= LEAST_NEW_SHARE * sum(map(len, words)):
        return new_words
    lower_case = [word for word in words if word.islower()]
    is_prose = sum(map(len, lower_case)) >= LEAST_COPIED_LETTERS and pair.source.language != "en"
    return lower_case if is_prose else []


def language_findings(source: Segment, translation: Segment, languages: Languages) -> list[Finding]:
    """Returns a finding if the translation is in another language, and no plain check says so.

    It returns none without lingua, or for a language that lingua does not know.
    """
    pair = Pair.of(source, translation, languages)
    wanted = pair.translation.language
    if not is_available() or wanted not in _known_languages():
        return []
    detected = _other_language(_telling_words(pair), wanted)
    plain_checks = untranslated.check, script.check, function_words.check
    if detected is None or any(any(check(pair)) for check in plain_checks):
        return []
    code = "untranslated" if detected == pair.source.language else "wrong_language"
    message = f"the translation reads as {english_name(detected)}, not {english_name(wanted)}"
    return [Finding(code, message, pair.translation.span_of_prose())]


def source_findings(source: Segment, language_tag: str) -> list[Finding]:
    """Returns a finding if a source of some length is surely in another language."""
    side = Side("source", source, language_tag)
    words = side.lower_case_words
    is_prose = (
        len(words) >= source_language.LEAST_WORDS and sum(map(len, words)) >= LEAST_SOURCE_LETTERS
    )
    if not is_prose or not is_available() or side.language not in _known_languages():
        return []
    detected = _other_language(words, side.language)
    return [source_language.finding(side, detected)] if detected else []


def detect_language(text: str, among: Iterable[str] | None = None) -> list[tuple[str, float]]:
    """Returns languages with their probabilities, the likeliest first. It needs lingua.

    A language is an ISO 639-1 code, or else as `among` writes it. The list is empty if the text has
    no letters, or cannot be in any language of `among` that lingua knows.
    """
    words = Side("source", Segment(text[:MOST_CHARACTERS]), "").words
    known = _known_languages()
    tags = {parse(tag).language: tag for tag in reversed(list(known if among is None else among))}
    candidates = frozenset(known if among is None else tags.keys() & known.keys())
    if not words or not candidates:
        return []
    text = " ".join(words)
    if len(candidates) <= MOST_FULL_MODELS:
        rivals = {"en", "de"} if len(candidates) == 1 else set()  # or it could not lose
        confidences = _confidences(text, candidates | rivals, full=True)
    else:
        confidences = _among_many(text, candidates)
    return [
        (code if among is None else tags[code], confidence)
        for code, confidence in confidences.items()
        if confidence > 0 and code in candidates
    ]


def prevailing_language(texts: Iterable[str], *, only_english: bool = False) -> str | None:
    """Returns the language of a file's strings, if there is enough of them to be sure.

    Most sources are English, which its words show at once. With `only_english`, lingua is not
    asked about the others.
    """
    words = (word for text in texts for word in Side("source", Segment(text), "").lower_case_words)
    some_words = list(islice(words, MOST_CHARACTERS // 2))
    sample = " ".join(some_words)
    if count_words(sample) < LEAST_SAMPLE_WORDS:
        return None
    if sum(map(english.is_listed, some_words)) >= LEAST_ENGLISH_SHARE * count_words(sample):
        return "en"
    if only_english or not is_available():
        return None
    likeliest = detect_language(sample)[:1]
    return next((code for code, confidence in likeliest if confidence >= LEAST_CONFIDENCE), None)


def _among_many(text: str, candidates: frozenset[str]) -> dict[str, float]:
    """The small models misjudge short texts, so a rare language has to win clearly."""
    confidences = _confidences(text, candidates, full=False)
    best = max(confidences, key=confidences.__getitem__)
    for script_name, widespread in _WIDESPREAD.items():
        finalists = widespread & candidates
        if best in _languages_in(script_name) and len(finalists) > 1:
            runner_up = max(confidences[code] for code in finalists)
            if _margin(confidences[best], runner_up) < RARE_LANGUAGE_MARGIN:
                return _confidences(text, finalists, full=True)
    return confidences
