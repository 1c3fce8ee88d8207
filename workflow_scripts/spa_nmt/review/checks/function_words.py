"""A translation must not have several function words of another language, and none of its own.

This sees a whole sentence in the wrong language where lingua is not installed.
"""

from collections.abc import Iterator

from spa_nmt.common.languages import english_name
from spa_nmt.review.checks import untranslated
from spa_nmt.review.checks.pair import Pair, Side
from spa_nmt.review.findings import Finding

LEAST_FOREIGN_WORDS = 3  # different ones

# A word stands under every one of these languages that commonly uses it.
_WORDS_BY_LANGUAGE = {
    "en": """a an and are as at be been but by can cannot could do does for from has have he her if
        in is it its me no not of on or our so that the their there they this to was we were when
        which will with you your s t die also man per come van door met car son sin""",
    "de": """aber als also am an auch auf aus bei bitte da das dass dem den der des die diese dieser
        du ein eine einen einer er es für hat ich ihr ihre im in ist kann kein keine man mit nach
        nicht noch nur oder sich sie sind so um und von was wenn werden wird wurde zu zum zur""",
    "fr": """a à au aux avec car ce ces cette d dans de des du elle en est et été être il je l la le
        les mais me n ne non nous on ont ou par pas peut pour qu que qui s sa se ses si son sont
        sur t un une vos votre vous y""",
    "es": """a al como con de del el en es esta está este fue ha han la las le lo los más me mi no o
        para pero por puede que se ser si sin son su sus te tu un una y ya""",
    "pt": """a à ao as com como da das de do dos e é em esta está este foi mais mas me na não nas no
        nos o os ou para pelo pode por que se sem ser seu sua são te um uma você""",
    "it": """a ai al alla che come con da dei del della di e è gli ha i il in l la le lo ma mi ne
        nel no non o per più può questa questo se si sono stato su sul tuo un una""",
    "nl": """aan als bij dan dat de deze die dit door een en er geen heb hebben heeft het hij ik in
        is je jij kan maar me met mij mijn naar niet nog of om ook op te u uw van voor was we werd
        wij worden wordt zij zijn""",
    "pl": """a aby ale być czy dla do i jak jest jeśli lub ma może można na nie o od po przez się
        są ta te tego ten to w z za został że""",
}
_FUNCTION_WORDS = {code: frozenset(words.split()) for code, words in _WORDS_BY_LANGUAGE.items()}


def is_function_word(word: str) -> bool:
    """Returns whether any of the listed languages has the word as one."""
    return any(word in words for words in _FUNCTION_WORDS.values())


def other_language(
    side: Side, ignored: frozenset[str] = frozenset(), least_count: int = LEAST_FOREIGN_WORDS
) -> str | None:
    """Returns the language of which the text has so many function words, if it lacks its own."""
    native = _FUNCTION_WORDS.get(side.language)
    words = side.words
    if native is None or len(words) < LEAST_FOREIGN_WORDS:
        return None
    # After the first word, one with a capital is likely part of a name.
    present = {words[0].lower(), *words[1:]}
    foreign = present - native - ignored
    language = max(_FUNCTION_WORDS, key=lambda code: len(foreign & _FUNCTION_WORDS[code]))
    has_native_word = bool((present & native) - _FUNCTION_WORDS[language])
    if has_native_word or len(foreign & _FUNCTION_WORDS[language]) < least_count:
        return None
    return language


def check(pair: Pair) -> Iterator[Finding]:
    language = other_language(pair.translation, ignored=pair.source.vocabulary)
    if language and not any(untranslated.check(pair)):
        wanted = english_name(pair.translation.language)
        message = f"the translation reads as {english_name(language)}, not {wanted}"
        yield Finding("wrong_language", message, pair.translation.span_of_prose())
