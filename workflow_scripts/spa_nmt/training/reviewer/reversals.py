"""Edits that reverse what a text says: a negation dropped or added, or a word's opposite."""

import random
import re
from collections import defaultdict
from collections.abc import Container

_OPPOSITE_PAIRS = """
enable/disable enabled/disabled enables/disables enabling/disabling show/hide shown/hidden
shows/hides visible/hidden add/remove added/removed adding/removing adds/removes create/delete
created/deleted creating/deleting open/close opened/closed open/closed opening/closing start/stop
started/stopped start/end starts/ends started/finished starting/ending begin/end beginning/end
first/last next/previous next/back before/after earlier/later earliest/latest early/late
newest/oldest newer/older new/old up/down upload/download uploaded/downloaded uploading/downloading
uploads/downloads import/export imported/exported importing/exporting input/output left/right
top/bottom above/below over/under inside/outside internal/external inner/outer include/exclude
included/excluded includes/excludes including/excluding increase/decrease increased/decreased
increment/decrement ascending/descending minimum/maximum min/max minimal/maximal minimize/maximize
more/less more/fewer most/least greater/less greater/smaller larger/smaller large/small big/small
long/short longer/shorter high/low higher/lower highest/lowest upper/lower uppercase/lowercase
fast/slow faster/slower strong/weak light/dark full/empty true/false yes/no on/off in/out
login/logout allow/deny allowed/denied allow/block allowed/forbidden permitted/prohibited
accept/reject accepted/rejected accept/decline approve/reject approved/rejected grant/revoke
granted/revoked confirm/cancel confirmed/cancelled save/discard saved/discarded keep/discard
success/failure successful/failed succeeded/failed passed/failed required/optional
mandatory/optional public/private local/remote online/offline always/never all/no all/none
any/no everyone/nobody everything/nothing something/nothing with/without send/receive
sent/received sender/recipient from/to source/destination source/target read/write reading/writing
expand/collapse expanded/collapsed undo/redo forward/backward horizontal/vertical width/height
row/column rows/columns parent/child same/different single/multiple automatic/manual
automatically/manually permanent/temporary permanently/temporarily past/future yesterday/tomorrow
present/absent found/lost join/leave joined/left attach/detach attached/detached merge/split
encrypt/decrypt encrypted/decrypted encode/decode upgrade/downgrade push/pull pause/resume
paused/resumed positive/negative correct/wrong right/wrong good/bad better/worse best/worst
easy/difficult safe/dangerous buy/sell bought/sold win/lose won/lost rise/fall rose/fell
love/hate like/hate remember/forget arrive/leave cheap/expensive rich/poor young/old hot/cold
happy/sad many/few often/rarely near/far north/south east/west morning/evening day/night
man/woman men/women he/she alive/dead guilty/innocent support/oppose for/against and/or
"""
OPPOSITES: dict[str, list[str]] = defaultdict(list)
for _pair in _OPPOSITE_PAIRS.split():
    _first, _second = _pair.split("/")
    OPPOSITES[_first].append(_second)
    OPPOSITES[_second].append(_first)
# These are usually prepositions or conjunctions, which languages use too freely to have opposites.
_ONLY_AT_THE_END = {"in", "on", "to", "from", "for", "and", "or", "over", "any", "like"}
_NEGATING_PREFIXES = ("un", "de", "dis", "in", "im", "non")

_ENGLISH_DROPS = [  # each negation, and what is left without it
    (r"\b(c)an(?:not|['’]t| not)\b", r"\1an"),
    (r"\b(w)on['’]t\b", r"\1ill"),
    (r"\bdoes(?: not|n['’]t) have\b", "has"),
    (r"\bdoes(?: not|n['’]t) (\w+(?:s|ch|sh))\b", r"\1es"),
    (r"\bdoes(?: not|n['’]t) (\w+)", r"\1s"),
    (r"\bdo(?: not|n['’]t) ", ""),
    (r"n['’]t\b", ""),
    (r"\bno longer\b", "still"),
    (r"\bnot yet\b", "already"),
    (r"\b(?:not|never) ", ""),
    (r"\bno (?=\w)", ""),
]
_AUXILIARY = re.compile(r"\b(?:is|are|was|were|will|can|could|should|must|(?:has|have)(?= been))\b")
_COMMAND = re.compile(
    r"(?:Show|Use|Allow|Send|Save|Delete|Include|Display|Ask|Keep|Run|Create|Change|Open|Close|"
    r"Remove|Add|Update|Check|Load|Copy|Notify|Install|Require) (?=[a-z])"
)
_NEGATIONS = {  # in other languages, what can be cut to leave the statement's opposite
    "ar": r"\b(?:لا|غير|عدم) ",
    "bg": r"\bне ",
    "ca": r"\bno ",
    "cs": r"\bne(?=[a-zá-ž]{4})",
    "da": r" ikke\b",
    "de": r"\b(?:nicht |k(?=ein))",
    "el": r"\b(?:δεν|μη) ",
    "fr": r"\bn(?:e |['’])(?P<kept>\w+ )pas ",
    "he": r"\bלא ",
    "hi": r"नहीं ",
    "hu": r"\bnem ",
    "id": r"\btidak ",
    "it": r"\bnon ",
    "ja": r"(?P<kept>ま)せん(?!でした)",
    "nb": r" ikke\b",
    "nl": r"\bniet ",
    "pt": r"\bnão ",
    "ro": r"\bnu ",
    "ru": r"\bне ",
    "sv": r" inte\b",
    "uk": r"\bне ",
    "vi": r"\bkhông ",
    "zh": r"[不未](?!同|知|过|来)|没(?=有)",
}


def in_the_case_of(model: str, text: str) -> str:
    """Starts the text with a capital if the model has one."""
    return text[:1].upper() + text[1:] if model[:1].isupper() else text


def without_english_negation(text: str) -> str | None:
    for pattern, replacement in _ENGLISH_DROPS:
        edited = re.sub(pattern, replacement, text, count=1, flags=re.IGNORECASE)
        if edited != text:
            return in_the_case_of(text, edited)
    return None


def with_english_negation(text: str) -> str | None:
    if without_english_negation(text) or text.endswith("?"):  # a negated question asks the same
        return None
    if auxiliary := _AUXILIARY.search(text):
        negation = "not" if auxiliary[0] == "can" else " not"
        return text[: auxiliary.end()] + negation + text[auxiliary.end() :]
    if _COMMAND.match(text):
        return f"Do not {text[0].lower()}{text[1:]}"
    return None


def without_negation(text: str, language: str) -> str | None:
    """Returns None for a text without one, and for a language whose negation is not a plain cut."""
    if language == "en":
        return without_english_negation(text)
    if language not in _NEGATIONS:
        return None
    match = re.search(_NEGATIONS[language], text, re.IGNORECASE)
    if not match:
        return None
    kept = match.groupdict().get("kept") or ""
    ending = "す" if language == "ja" else ""
    return in_the_case_of(text, text[: match.start()] + kept + ending + text[match.end() :])


def opposites_of(word: str, vocabulary: Container[str]) -> list[str]:
    """Returns the listed opposites, and the known words that differ by a prefix such as un-."""
    prefixed = [prefix + word for prefix in _NEGATING_PREFIXES]
    stems = [word.removeprefix(prefix) for prefix in _NEGATING_PREFIXES if word.startswith(prefix)]
    relatives = [
        other
        for other in prefixed + stems
        if other in vocabulary and min(len(other), len(word)) > 3
    ]
    return [*OPPOSITES.get(word, ()), *relatives]


def with_english_opposite(text: str, vocabulary: Container[str], rng: random.Random) -> str | None:
    choices = [
        (match, opposite)
        for match in re.finditer(r"[A-Za-z]+", text)
        if match[0].lower() not in _ONLY_AT_THE_END or match.end() == len(text)
        for opposite in opposites_of(match[0].lower(), vocabulary)
    ]
    if not choices:
        return None
    match, opposite = rng.choice(choices)
    return text[: match.start()] + in_the_case_of(match[0], opposite) + text[match.end() :]
