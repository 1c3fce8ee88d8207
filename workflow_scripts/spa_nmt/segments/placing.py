"""Puts marks into a translation that was made without them. Pairs of tags stay paired and nested."""

from collections import Counter
from collections.abc import Iterator, Mapping

import regex

from spa_nmt.segments.masking import MARK, TAG, VALUE, Masked, has_words
from spa_nmt.segments.splitting import partners
from spa_nmt.segments.standins import bare

SURE = 0.75  # the least likeness of a span to the translation of the words that its tags held
PLACE_WEIGHT = 0.3  # of a span's distance from where it stood, against that likeness
MOST_SPANS = 2000  # that are compared for one pair
_TOKEN = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|\w+(?:[-'’]\w+)*|\S")
Span = tuple[int, int]


def _nodes(masked: Masked, source: str) -> Iterator[Span]:
    """The places of each outermost pair, and twice that of each other tag."""
    pairs, end = partners(masked, source), -1
    for tag in regex.finditer(f"[{TAG}]", source if masked.marks else ""):
        if tag.start() > end:
            yield tag.start(), (end := pairs.get(tag.start(), tag.start()))


def held_phrases(masked: Masked, source: str) -> Iterator[str]:
    """What each pair of tags holds, without tags. Their translations show where the pairs belong."""
    for first, last in partners(masked, source).items():
        if first < last and has_words(phrase := bare(masked, source[first + 1 : last])):
            yield phrase


def _likeness(one: str, other: str) -> float:
    """Dice's coefficient on pairs of letters, and nothing if their values differ."""
    if sorted(regex.findall(f"[{MARK}]", one)) != sorted(regex.findall(f"[{MARK}]", other)):
        return 0.0
    first, second = (
        Counter(zip(f" {text.casefold()}", f"{text.casefold()} ", strict=False))
        for text in (one, other)
    )
    return 2 * (first & second).total() / (first.total() + second.total())


def _inserted(target: str, at: int, text: str) -> str:
    """With a space on each side that has a word."""
    before, after = target[:at], target[at:]
    return (
        before
        + " " * bool(regex.search(r"[^\s(\"'„«]$", before))
        + text
        + " " * bool(regex.match(r"[^\s.,;:!?)]", after))
        + after
    )


class Placer:
    """Keeps in `guessed` the marks whose places are guesses."""

    def __init__(self, masked: Masked, phrases: Mapping[str, str]) -> None:
        self._masked, self._phrases, self.guessed = masked, phrases, list[str]()

    def values(self, source: str, target: str, doubtful: list[str]) -> str:
        """A lost value goes where it stood in the source. Those that are filled by their order keep that order."""
        for cluster in (cluster for cluster in doubtful if cluster not in target):
            at = source.index(cluster)
            ends = [0, *(word.end() for word in regex.finditer(r"\S*[^\s.,;:!?]", target))]
            share = at / max(1, len(source.rstrip(".!?")) - len(cluster))
            target = _inserted(
                target, min(ends, key=lambda end: abs(end - share * ends[-1])), cluster
            )
        self.guessed += doubtful
        marks = self._masked.marks
        expected, found = (
            [own for own in text if own in marks and marks[own].in_order]
            for text in (source, target)
        )
        self.guessed += [own for own, other in zip(expected, found, strict=True) if own != other]
        return target.translate(dict(zip(map(ord, found), expected, strict=True)))

    def _span(
        self, source: str, node: Span, target: str, tokens: list[Span], taken: list[Span]
    ) -> Span:
        phrase, rest = (
            bare(self._masked, source[node[0] + 1 : node[1]]),
            source[: node[0]] + source[node[1] + 1 :],
        )
        if (
            not taken
            and not regex.search(rf"[\w{VALUE}]", rest)
            and (words := [s for s in tokens if regex.match(rf"[\w{MARK}]", target[s[0]])])
        ):
            return (words[0][0], words[-1][1]) if rest.strip() else (0, len(target))
        wanted = {phrase, self._phrases.get(phrase, phrase)}
        shares = [
            len(bare(self._masked, source[:at])) / max(1, len(bare(self._masked, source)))
            for at in node
        ]

        def distance(span: Span) -> float:
            return (
                sum(abs(at / len(target) - share) for at, share in zip(span, shares, strict=True))
                / 2
            )

        longest = max(len(_TOKEN.findall(own)) for own in wanted) + 2
        spans = [
            (first, last)
            for n, (first, _) in enumerate(tokens)
            for _, last in tokens[n : n + longest]
        ]
        free = sorted(
            (s for s in spans if all(s[1] <= a or b <= s[0] for a, b in taken)), key=distance
        )[:MOST_SPANS]
        scores = {
            span: max(_likeness(target[slice(*span)], own) for own in wanted)
            for span in free
            if phrase
        }
        # A likeness this low is chance.
        best = max(
            scores,
            key=lambda s: scores[s] * (scores[s] > 0.3) - PLACE_WEIGHT * distance(s),
            default=(len(target),) * 2,
        )
        self.guessed += [source[node[0]]] * (scores.get(best, 0) < SURE)
        return best

    def _pairs(self, source: str, target: str) -> str:
        """Of a source whose tags are all paired."""
        tokens, placed = [token.span() for token in _TOKEN.finditer(target)], dict[Span, Span]()
        for node in _nodes(self._masked, source):
            placed[node] = self._span(source, node, target, tokens, list(placed.values()))
        parts, done = [], 0
        for (first, last), (start, stop) in sorted(placed.items(), key=lambda item: item[::-1]):
            parts += [
                target[done:start],
                source[first],
                self.tags(source[first + 1 : last], target[start:stop]),
                source[last],
            ]
            done = stop
        return "".join([*parts, target[done:]])

    def tags(self, source: str, target: str) -> str:
        """`target` translates `source` without its tags. A single tag goes where it stood, and no pair crosses it."""
        tokens, parts, read, done = [token.span() for token in _TOKEN.finditer(target)], [], 0, 0
        for at in (first for first, last in _nodes(self._masked, source) if first == last):
            spaced, wrap = (
                source[at - 1 : at].isspace(),
                self._masked.marks[source[at]].text.isspace(),
            )
            edges = [
                edge
                for edge in (0, *(token[not spaced] for token in tokens), len(target))
                if edge >= done
            ] or [done]
            edges = [edge for edge in edges if wrap and target[edge : edge + 1] == " "] or edges
            edge = min(
                edges, key=lambda edge: abs(edge - at / max(1, len(source) - 1) * len(target))
            )
            parts += [self._pairs(source[read:at], target[done:edge]), source[at]]
            parts += [" "] * (
                spaced and source[at + 1 : at + 2] == " " and target[edge - 1 : edge] == " "
            )
            read, done = at + 1, edge + (wrap and target[edge : edge + 1] == " ")
            self.guessed += [source[at]] * (not wrap and 0 < at < len(source) - 1)
        return "".join([*parts, self._pairs(source[read:], target[done:])])


def with_accelerator(text: str, accelerator: str) -> tuple[str, bool]:
    """Before the same letter, best at the start of a word; or else before the first, which is a guess."""
    sign, letter = accelerator[0], regex.escape(accelerator[1])
    same = regex.search(rf"(?i)\b{letter}", text) or regex.search(f"(?i){letter}", text)
    at = (same or regex.search(r"\w|$", text)).start()
    return text[:at] + sign + text[at:], bool(same)
