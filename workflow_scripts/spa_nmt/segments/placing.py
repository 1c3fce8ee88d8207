"""Puts marks into a translation that was made without them. Pairs of tags stay nested."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

import regex

from spa_nmt.segments.masking import MARK, TAG, VALUE, Masked, has_words
from spa_nmt.segments.splitting import partners
from spa_nmt.segments.standins import bare

# A pair of tags goes around the span that is most like the translation of the words that it held.
SURE_LIKENESS = 0.75  # below this, the place is a guess
CHANCE_LIKENESS = 0.3  # up to this, a likeness counts for nothing
DISTANCE_WEIGHT = 0.3  # of a span's distance from where the pair stood, against its likeness
MOST_SPANS = 2000  # that are compared for one pair
EXTRA_TOKENS = 2  # that a span may have beyond those of the phrase

_UNSPACED_LETTER = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"
_WORD = r"\w+(?:[-'’]\w+)*"
_TOKEN = regex.compile(rf"{_UNSPACED_LETTER}|{_WORD}|\S")
_WORD_BEFORE_PUNCTUATION = regex.compile(r"\S*[^\s.,;:!?]")
_NEEDS_SPACE_AFTER = regex.compile(r"[^\s(\"'„«]$")
_NEEDS_SPACE_BEFORE = regex.compile(r"[^\s.,;:!?)]")
_WORD_OR_VALUE = regex.compile(rf"[\w{VALUE}]")
_WORD_OR_MARK = regex.compile(rf"[\w{MARK}]")
_MARK = regex.compile(f"[{MARK}]")
_TAG = regex.compile(f"[{TAG}]")

Span = tuple[int, int]


class _Element(NamedTuple):
    """The places of a pair of tags in the source. They are equal for a single tag."""

    opening: int
    closing: int


def _outermost_elements(masked: Masked, source: str) -> Iterator[_Element]:
    if not masked.marks:
        return
    partner_places = partners(masked, source)
    closing = -1
    for tag in _TAG.finditer(source):
        if tag.start() > closing:
            closing = partner_places.get(tag.start(), tag.start())
            yield _Element(tag.start(), closing)


def held_phrases(masked: Masked, source: str) -> Iterator[str]:
    """Yields the words that each pair of tags holds. Their translations show where it belongs."""
    for opening, closing in partners(masked, source).items():
        if opening < closing:
            phrase = bare(masked, source[opening + 1 : closing])
            if has_words(phrase):
                yield phrase


def _likeness(first: str, second: str) -> float:
    """Returns Dice's coefficient on pairs of letters, or 0 if the texts hold different values."""
    if sorted(_MARK.findall(first)) != sorted(_MARK.findall(second)):
        return 0.0
    first_pairs = Counter(pairwise(f" {first.casefold()} "))
    second_pairs = Counter(pairwise(f" {second.casefold()} "))
    return 2 * (first_pairs & second_pairs).total() / (first_pairs.total() + second_pairs.total())


def _inserted(target: str, place: int, text: str) -> str:
    """Returns `target` with `text` at `place`, and a space on each side that has a word."""
    before = target[:place]
    after = target[place:]
    if _NEEDS_SPACE_AFTER.search(before):
        before += " "
    if _NEEDS_SPACE_BEFORE.match(after):
        after = " " + after
    return before + text + after


def _with_lost_value(source: str, target: str, cluster: str) -> str:
    """Puts a value after the word of `target` that is as far along as the value was in `source`."""
    share = source.index(cluster) / max(1, len(source.rstrip(".!?")) - len(cluster))
    word_ends = [0, *(word.end() for word in _WORD_BEFORE_PUNCTUATION.finditer(target))]
    place = min(word_ends, key=lambda end: abs(end - share * word_ends[-1]))
    return _inserted(target, place, cluster)


def _token_spans(text: str) -> list[Span]:
    return [token.span() for token in _TOKEN.finditer(text)]


def _free_spans(tokens: list[Span], most_tokens: int, taken: list[Span]) -> Iterator[Span]:
    """Yields each run of at most `most_tokens` tokens that overlaps no span that is taken."""
    for index, (start, _) in enumerate(tokens):
        for _, stop in tokens[index : index + most_tokens]:
            if all(stop <= taken_start or taken_stop <= start for taken_start, taken_stop in taken):
                yield start, stop


class Placer:
    """Places the marks of one sentence, and lists in `guessed` those whose places are guesses.

    `phrases` gives the translation of each of the sentence's `held_phrases`.
    """

    def __init__(self, masked: Masked, phrases: Mapping[str, str]) -> None:
        self._masked = masked
        self._phrases = phrases
        self.guessed: list[str] = []

    def values(self, source: str, target: str, doubtful: list[str]) -> str:
        """Returns `target` with its lost values, and with those filled in order in that order."""
        for cluster in doubtful:
            if cluster not in target:
                target = _with_lost_value(source, target, cluster)
        self.guessed += doubtful
        replacements = {}
        for wanted, present in zip(self._in_order(source), self._in_order(target), strict=True):
            if wanted != present:
                self.guessed.append(wanted)
                replacements[ord(present)] = wanted
        return target.translate(replacements)

    def tags(self, source: str, target: str) -> str:
        """Returns `target`, which translates `source` without its tags, with those tags.

        A single tag goes where it stood, and no pair crosses it.
        """
        tokens = _token_spans(target)
        parts = []
        source_done = 0
        target_done = 0
        for place, closing in _outermost_elements(self._masked, source):
            if place != closing:
                continue
            tag = source[place]
            wraps_line = self._masked.marks[tag].text.isspace()
            edge = self._edge_for(source, place, target, tokens, target_done)
            parts += [self._with_pairs(source[source_done:place], target[target_done:edge]), tag]
            stood_between_spaces = (
                source[place - 1 : place].isspace() and source[place + 1 : place + 2] == " "
            )
            if stood_between_spaces and target[edge - 1 : edge] == " ":
                parts.append(" ")
            source_done = place + 1
            replaces_space = wraps_line and target[edge : edge + 1] == " "
            target_done = edge + 1 if replaces_space else edge
            if not wraps_line and 0 < place < len(source) - 1:
                self.guessed.append(tag)
        parts.append(self._with_pairs(source[source_done:], target[target_done:]))
        return "".join(parts)

    def _in_order(self, text: str) -> list[str]:
        marks = self._masked.marks
        return [mark for mark in text if mark in marks and marks[mark].in_order]

    def _edge_for(
        self, source: str, place: int, target: str, tokens: list[Span], earliest: int
    ) -> int:
        """Returns the edge of a token that is as far along as the single tag at `place` was."""
        follows_space = source[place - 1 : place].isspace()
        token_edges = [start if follows_space else stop for start, stop in tokens]
        edges = [edge for edge in (0, *token_edges, len(target)) if edge >= earliest] or [earliest]
        if self._masked.marks[source[place]].text.isspace():
            edges = [edge for edge in edges if target[edge : edge + 1] == " "] or edges
        ideal = place / max(1, len(source) - 1) * len(target)
        return min(edges, key=lambda edge: abs(edge - ideal))

    def _with_pairs(self, source: str, target: str) -> str:
        """Works as `tags` does, for a source whose tags are all paired."""
        tokens = _token_spans(target)
        spans: dict[_Element, Span] = {}
        for element in _outermost_elements(self._masked, source):
            spans[element] = self._span_for(source, element, target, tokens, list(spans.values()))
        parts = []
        done = 0
        for opening, closing in sorted(spans, key=lambda element: (spans[element], element)):
            start, stop = spans[_Element(opening, closing)]
            content = self.tags(source[opening + 1 : closing], target[start:stop])
            parts += [target[done:start], source[opening], content, source[closing]]
            done = stop
        return "".join([*parts, target[done:]])

    def _span_for(
        self, source: str, element: _Element, target: str, tokens: list[Span], taken: list[Span]
    ) -> Span:
        """Returns the span of `target` that a pair of tags goes around."""
        outside = source[: element.opening] + source[element.closing + 1 :]
        if not taken and not _WORD_OR_VALUE.search(outside):  # the pair holds every word
            words = [(start, stop) for start, stop in tokens if _WORD_OR_MARK.match(target[start])]
            if words:
                return (words[0][0], words[-1][1]) if outside.strip() else (0, len(target))

        source_length = max(1, len(bare(self._masked, source)))
        shares = [len(bare(self._masked, source[:place])) / source_length for place in element]

        def distance(span: Span) -> float:
            start, stop = span
            return (abs(start / len(target) - shares[0]) + abs(stop / len(target) - shares[1])) / 2

        phrase = bare(self._masked, source[element.opening + 1 : element.closing])
        wordings = {phrase, self._phrases.get(phrase, phrase)}
        most_tokens = max(len(_TOKEN.findall(wording)) for wording in wordings) + EXTRA_TOKENS
        candidates = sorted(_free_spans(tokens, most_tokens, taken), key=distance) if phrase else []
        likenesses = {
            (start, stop): max(_likeness(target[start:stop], wording) for wording in wordings)
            for start, stop in candidates[:MOST_SPANS]
        }

        def merit(span: Span) -> float:
            likeness = likenesses[span] if likenesses[span] > CHANCE_LIKENESS else 0.0
            return likeness - DISTANCE_WEIGHT * distance(span)

        best = max(likenesses, key=merit, default=(len(target), len(target)))
        if likenesses.get(best, 0.0) < SURE_LIKENESS:
            self.guessed.append(source[element.opening])
        return best


def with_accelerator(text: str, accelerator: str) -> tuple[str, bool]:
    """Returns the text with the accelerator's sign, and whether that stands before its letter.

    The letter is best at the start of a word. Without it, the sign goes before the first letter.
    """
    sign = accelerator[0]
    letter = regex.escape(accelerator[1])
    same_letter = regex.search(rf"(?i)\b{letter}", text) or regex.search(f"(?i){letter}", text)
    place = (same_letter or regex.search(r"\w|$", text)).start()
    return text[:place] + sign + text[place:], bool(same_letter)
