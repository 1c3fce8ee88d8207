"""Says which words make a passage doubtful: those left out, added, changed or untranslated."""

from collections import Counter
from itertools import groupby
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from spa_nmt.review.findings import Finding, Span, quoted
from spa_nmt.review.meaning.text import ReadablePair
from spa_nmt.review.scale import sigmoid
from spa_nmt.segments.masking import has_words

if TYPE_CHECKING:
    from spa_nmt.review.meaning.passages import Passage

LEAST_PROBABILITY = 0.25  # of a token's lacking a counterpart, for its word to be named
MOST_PHRASES = 3  # that are named on each side of a passage
MOSTLY = 0.6  # where this share of the tokens lacks a counterpart, no words are singled out
UNPAIRED_PROBABILITY = 0.25  # the same on average, for a whole sentence to be called missing
LEAST_SENTENCE = 5  # tokens; anything shorter may be a slip of the sentence splitter
_SIDES: tuple[Literal["source", "translation"], ...] = ("source", "translation")


class _Phrase(NamedTuple):
    span: Span
    tokens: frozenset[int]
    core: frozenset[int]  # those of the word that is likeliest to lack a counterpart
    probability: float  # that it does


def meaning_findings(passage: "Passage", pair: ReadablePair) -> list[Finding]:
    """Returns at least one finding, for a passage whose risk is over the threshold."""
    probabilities = [sigmoid(logits) for logits in passage.compared.token_logits]
    whole = _original(pair, 1, passage.span(1))
    if all(len(side) > 6 and (side[1:-1] > 0.5).mean() > MOSTLY for side in probabilities):
        return [Finding("meaning_differs", "the translation says something else", whole)]
    least = max(LEAST_PROBABILITY, np.concatenate(probabilities).max() / 2)
    lacking, extra = (_phrases(passage, pair, side, least) for side in (0, 1))
    forms = _copied_forms(passage, pair)
    copied = {phrase.span: _copied_words(passage, pair, phrase, forms) for phrase in extra}
    findings = []
    for finding in _explanations(pair, lacking, extra, passage.compared.links):
        if span := finding.span and copied.get(finding.span):
            message = f"{_quoted(pair, span)} seems to be left untranslated"
            finding = Finding(finding.code, message, span)
        findings.append(finding)
    return findings or [
        Finding("meaning_differs", "the meaning may differ from the source's", whole)
    ]


def _copied_forms(passage: "Passage", pair: ReadablePair) -> set[str]:
    """Returns the translation's words, in lower case, that stand as often in the source."""
    in_source, in_translation = (_word_counts(passage, pair, side) for side in (0, 1))
    return {
        form
        for form, count in in_translation.items()
        if form.isalpha() and len(form) > 1 and in_source[form] >= count
    }


def _copied_words(
    passage: "Passage", pair: ReadablePair, phrase: _Phrase, copied_forms: set[str]
) -> Span | None:
    """Returns the run of words around a phrase's core that the source has too, if there is one."""
    words = passage.token_words[1]

    def is_copied(word: tuple[int, int]) -> bool:
        return pair.readable[1].text[slice(*word)].casefold() in copied_forms

    own_words = sorted({word for place in phrase.tokens if (word := words[place])})
    for are_copied, grouped in groupby(own_words, is_copied):
        run = list(grouped)
        if are_copied and words[min(phrase.core)] in run:
            return _original(pair, 1, (run[0][0], run[-1][1]))
    return None


def _word_counts(passage: "Passage", pair: ReadablePair, side: int) -> Counter[str]:
    words = {word for word in passage.token_words[side] if word}
    return Counter(pair.readable[side].text[start:stop].casefold() for start, stop in words)


def _explanations(
    pair: ReadablePair, lacking: list[_Phrase], extra: list[_Phrase], links: list[tuple[int, int]]
) -> list[Finding]:
    """Says that one phrase became another only if the alignment links its core to that.

    Unlinked phrases on both sides mostly show one error twice, so only the likelier side is named.
    """
    findings = []
    left_out = []
    added = list(extra)
    for source in lacking:
        linked_tokens = {second for first, second in links if first in source.core}
        translation = next((phrase for phrase in added if phrase.tokens & linked_tokens), None)
        if translation:
            added.remove(translation)
            old, new = (_quoted(pair, phrase.span) for phrase in (source, translation))
            message = f"{old} in the source became {new}"
            findings.append(Finding("words_changed", message, translation.span))
        else:
            left_out.append(source)
    unlinked = max(left_out, added, key=_highest_probability)
    return findings + [_one_sided(pair, phrase.span) for phrase in unlinked]


def _highest_probability(phrases: list[_Phrase]) -> float:
    return max((phrase.probability for phrase in phrases), default=0.0)


def unpaired_findings(passage: "Passage", pair: ReadablePair) -> list[Finding]:
    """Reports a sentence whose words lack counterparts, among several on one side of a passage."""
    findings = []
    for side, sentences in enumerate(passage.sentences):
        if len(sentences) == 1:
            continue
        probabilities = sigmoid(passage.compared.token_logits[side])
        for start, stop in sentences:
            inside = [
                word is not None and start <= word[0] < stop for word in passage.token_words[side]
            ]
            if (
                sum(inside) >= LEAST_SENTENCE
                and probabilities[inside].mean() > UNPAIRED_PROBABILITY
            ):
                findings.append(_one_sided(pair, _original(pair, side, (start, stop))))
    return findings


def _one_sided(pair: ReadablePair, span: Span) -> Finding:
    words = _quoted(pair, span)
    if span.side == "source":
        return Finding("words_left_out", f"{words} in the source seems to be left out", span)
    return Finding("words_added", f"{words} seems not to be in the source", span)


def _phrases(passage: "Passage", pair: ReadablePair, side: int, least: float) -> list[_Phrase]:
    """Returns the likeliest runs of words on one side, in the order of the text."""
    text = pair.readable[side].text
    tokens = sigmoid(passage.compared.token_logits[side])
    runs: list[tuple[int, int, float]] = []
    for word, probability in zip(passage.token_words[side], tokens.tolist(), strict=True):
        if word is None or probability < least or not has_words(text[slice(*word)]):
            continue
        if runs and not has_words(text[runs[-1][1] : word[0]]):
            start, _, highest = runs.pop()
            runs.append((start, word[1], max(highest, probability)))
        else:
            runs.append((*word, probability))
    likeliest = sorted(runs, key=lambda run: -run[2])[:MOST_PHRASES]
    return [_phrase(passage, pair, side, run[:2]) for run in sorted(likeliest)]


def _phrase(passage: "Passage", pair: ReadablePair, side: int, span: tuple[int, int]) -> _Phrase:
    words = passage.token_words[side]
    logits = passage.compared.token_logits[side]
    tokens = [place for place, word in enumerate(words) if word and span[0] <= word[0] < span[1]]
    likeliest = max(tokens, key=lambda place: logits[place])
    core = frozenset(place for place in tokens if words[place] == words[likeliest])
    probability = float(sigmoid(logits[likeliest]))
    return _Phrase(_original(pair, side, span), frozenset(tokens), core, probability)


def _original(pair: ReadablePair, side: int, span: tuple[int, int]) -> Span:
    return Span(_SIDES[side], *pair.readable[side].original_span(*span))


def _quoted(pair: ReadablePair, span: Span) -> str:
    text = pair.segments[_SIDES.index(span.side)].text
    return quoted(text[span.start : span.stop])
