"""A translation must not be a chatbot's refusal, or have its chatter, if the source has none."""

import re
from collections.abc import Iterator

from spa_nmt.common.languages import english_name
from spa_nmt.review.checks import chatbot_phrases as phrases
from spa_nmt.review.checks.pair import Pair, quoted, words_in
from spa_nmt.review.findings import Finding, Languages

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
    # With nothing before them, such words are most likely the translation.
    if farewell and words_in(translation[: farewell.start()]):
        is_licensed = phrases.SPEAKS_OF_HOPING.search(source) or phrases.FAREWELL.search(source)
        if not is_licensed:
            return farewell
    note = phrases.NOTE_ON_TRANSLATING.search(translation, start)
    return note if note and not phrases.SPEAKS_OF_TRANSLATING.search(source) else None


def _closing_note(source: str, translation: str) -> re.Match | None:
    note = phrases.CLOSING_NOTE.search(translation, max(0, len(translation) - SEARCHED_CHARACTERS))
    if note and words_in(translation[: note.start()]):
        return None if phrases.MAY_HOLD_A_NOTE.search(source) else note
    return None


def without_closing_note(source: str, text: str) -> str:
    """Returns the text up to a note that closes it, and that the source cannot account for."""
    note = _closing_note(_lower(source), _lower(text))
    return text[: note.start()].rstrip() if note else text


def has_afterword(source: str, text: str) -> bool:
    """Says whether the text goes on from other words to a farewell, or to a note on its task."""
    afterword = _afterword(_lower(source), _lower(text))
    return bool(afterword and words_in(text[: afterword.start()]))


def _talk(source: str, translation: str, languages: Languages) -> re.Match | None:
    """Finds talk of the task, of which a small model writes more than of any set phrase."""
    names = "|".join(re.escape(_lower(english_name(tag))) for tag in languages if tag)
    if names and not _COLON.search(source):
        label = re.match(rf"\W*(?:in )?(?:{names}) ?:", translation)
        if label:
            return label
    talk = phrases.TALK_OF_TRANSLATING.search(translation, endpos=SEARCHED_CHARACTERS)
    return talk if talk and not phrases.SPEAKS_OF_TRANSLATING.search(source) else None


def _offer_of_help(source: str, translation: str) -> re.Match | None:
    offer = phrases.OFFER_OF_HELP.search(translation, endpos=SEARCHED_CHARACTERS)
    return offer if offer and not phrases.SPEAKS_OF_HELPING.search(source) else None


def check(pair: Pair) -> Iterator[Finding]:
    prose = pair.translation.prose
    source = _lower(pair.source.prose)
    translation = _lower(prose)
    if refusal := _refusal(source, translation):
        message = "this is a chatbot's answer, and not a translation"
        yield Finding("chatbot_refusal", message, pair.translation.span_of_prose(*refusal.span()))
        return
    chatter = (
        _preamble(source, translation)
        or _afterword(source, translation)
        or _closing_note(source, translation)
        or _talk(source, translation, (pair.source.language, pair.translation.language))
        or _offer_of_help(source, translation)
    )
    if chatter:
        words = quoted(prose[chatter.start() : chatter.end()])
        message = f"{words} is a chatbot's remark, which the source does not have"
        yield Finding("chatbot_remark", message, pair.translation.span_of_prose(*chatter.span()))
