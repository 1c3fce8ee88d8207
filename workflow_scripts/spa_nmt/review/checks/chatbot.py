"""A translation must not be a chatbot's refusal, or have its chatter, if the source has none."""

import re
from collections.abc import Iterator

from spa_nmt.review.checks import chatbot_phrases as phrases
from spa_nmt.review.checks.pair import Pair, quoted
from spa_nmt.review.findings import Finding

# Chatter opens or closes an answer, so the middle of a long translation is not searched.
SEARCHED_CHARACTERS = 300

_COLON = re.compile("[:：]")


def _lower(text: str) -> str:
    """Returns the text in lower case, with each character in its place."""
    return text.replace("İ", "i").lower()


def _refusal(source: str, translation: str) -> re.Match | None:
    refusal = phrases.REFUSAL.search(translation, endpos=SEARCHED_CHARACTERS)
    if not refusal or phrases.REFUSAL.search(source):
        return None
    speaks_of_itself = phrases.SPEAKS_OF_ITSELF.search(source)
    is_on_topic = speaks_of_itself or phrases.SPEAKS_OF_TRANSLATING.search(source)
    names_a_model = phrases.NAMES_A_MODEL.search(source)
    is_licensed = names_a_model or (is_on_topic and phrases.SPEAKS_OF_FAILING.search(source))
    return None if is_licensed else refusal


def _preamble(source: str, translation: str) -> re.Match | None:
    has_new_colon = len(_COLON.findall(translation)) > len(_COLON.findall(source))
    offer = phrases.OFFER.match(translation)
    if offer and (not phrases.OFFERS.search(source) or (has_new_colon and _COLON.search(offer[0]))):
        return offer
    heading = phrases.HEADING.match(translation)
    if heading and not phrases.SPEAKS_OF_TRANSLATING.search(source):
        has_more = bool(translation[heading.end() :].strip())
        return heading if has_more else None
    return None


def _afterword(source: str, translation: str) -> re.Match | None:
    start = max(0, len(translation) - SEARCHED_CHARACTERS)
    farewell = phrases.FAREWELL.search(translation, start)
    if farewell and not (
        phrases.SPEAKS_OF_HOPING.search(source) or phrases.FAREWELL.search(source)
    ):
        return farewell
    note = phrases.NOTE_ON_TRANSLATING.search(translation, start)
    return note if note and not phrases.SPEAKS_OF_TRANSLATING.search(source) else None


def check(pair: Pair) -> Iterator[Finding]:
    prose = pair.translation.prose
    source = _lower(pair.source.prose)
    translation = _lower(prose)
    if refusal := _refusal(source, translation):
        message = "this is a chatbot's answer, and not a translation"
        yield Finding("chatbot_refusal", message, pair.translation.span_of_prose(*refusal.span()))
    elif chatter := _preamble(source, translation) or _afterword(source, translation):
        words = quoted(prose[chatter.start() : chatter.end()])
        message = f"{words} is a chatbot's remark, which the source does not have"
        yield Finding("chatbot_remark", message, pair.translation.span_of_prose(*chatter.span()))
