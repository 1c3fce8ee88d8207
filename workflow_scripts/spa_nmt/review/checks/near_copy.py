"""A translation must not be its source with a word or two changed, in whatever language."""

from spa_nmt.review.checks.pair import Pair
from spa_nmt.segments.words import count_words

LEAST_COPIED_WORDS = 3  # different ones, in lower case
LEAST_KEPT_SHARE = 0.7  # of the letters of the source's lower-case words
LEAST_COPIED_SHARE = 0.65  # of the translation's letters

# Between two languages of one group, a sound translation may well be a near copy.
_RELATIVES = (
    "es gl pt ca ast an oc ext lad mwl ia it co sc",
    "fr oc wa ia",
    "it co sc scn nap vec lij lmo fur",
    "da nb nn sv",
    "is fo",
    "nl af fy li nds",
    "de gsw bar lb nds",
    "en sco pcm",
    "bs hr sr cnr sl",
    "bg mk sr",
    "cs sk",
    "pl szl csb",
    "dsb hsb",
    "ru uk be",
    "id ms jv su min",
    "fil ceb",
    "tr az crh",
    "tt ba",
    "zu xh ss nr nd",
    "st tn nso",
    "rw rn",
    "hi mr ne mai bho",
    "bn as",
    "fa prs",
    "ar arz ary apc acm aeb ars",
    "zh yue wuu",
)


def _are_relatives(pair: Pair) -> bool:
    languages = {pair.source.language, pair.translation.language}
    return any(languages <= set(group.split()) for group in _RELATIVES)


def _letter_count(words: list[str]) -> int:
    return sum(map(len, words))


def is_near_copy(pair: Pair) -> bool:
    """Names, code and loan words are copied by right, so it goes by the lower-case words."""
    source_words = pair.source.lower_case_words
    kept = [word for word in source_words if word.casefold() in pair.translation.vocabulary]
    if count_words(" ".join(set(kept))) < LEAST_COPIED_WORDS:
        return False
    kept_share = _letter_count(kept) / _letter_count(source_words)
    new_share = _letter_count(pair.new_words()) / max(1, _letter_count(pair.translation.words))
    is_mostly_copied = kept_share >= LEAST_KEPT_SHARE and 1 - new_share >= LEAST_COPIED_SHARE
    return is_mostly_copied and not _are_relatives(pair)
