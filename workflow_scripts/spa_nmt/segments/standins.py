"""Chooses what a model reads in place of each value: a token that it is likely to copy.

docs/files.md compares the styles of token.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import regex

from spa_nmt.segments.arguments import looks_like_count
from spa_nmt.segments.masking import BREAK, EMOJI, MARK, TAG, VALUE, VOID, Masked

STYLES = ("letter", "number")  # in the order in which they are tried

# Values that touch each other or a unit are one cluster, with one token: %s.%s, %dkB.
_UNIT = "[A-Za-z]{1,3}"
_ANY_VALUE = f"[{VALUE}{EMOJI}]"
_JOINING_SIGNS = rf"[^\s\p{{L}}{MARK}]*"
_CLUSTER = regex.compile(
    rf"(?:\b{_UNIT})?{_ANY_VALUE}(?:{_JOINING_SIGNS}{_ANY_VALUE})*(?:{_UNIT}\b)?"
)
_PAIRED_TAG = regex.compile(f"[{TAG}]")
_SPACING_TAG = regex.compile(f"[{BREAK}{VOID}]")


def _tokens_of(style: str) -> Iterator[str]:
    """Yields tokens without end: X, Y and then numbers; 23, 27 and so on; or X1, X2 and so on."""
    if style == "code":
        yield from (f"X{number}" for number in count(1))
    if style == "letter":
        yield from "XYZQKW"
    yield from map(str, count(23, 4))


def _standing_alone(token: str) -> str:
    """Returns a pattern that matches the token, but not as part of a longer number or word."""
    if not token.isalnum():
        return regex.escape(token)
    neighbours = r"\d" if token.isdecimal() else r"A-Za-z\d"
    return rf"(?<![{neighbours}]){regex.escape(token)}(?![{neighbours}])"


def bare(masked: Masked, text: str) -> str:
    """Returns masked text without its tags and breaks."""
    if not masked.marks:
        return text
    return " ".join(_PAIRED_TAG.sub("", _SPACING_TAG.sub(" ", text)).split())


def clusters(masked: Masked, text: str) -> list[str]:
    """Returns each group of values in masked text that gets one token."""
    return _CLUSTER.findall(text) if masked.marks else []


@dataclass
class StandIns:
    """The tokens for the values of one sentence that has no tags."""

    tokens: dict[str, str]  # by cluster; empty for one that is left out

    @classmethod
    def choose(
        cls, masked: Masked, text: str, style: str | None, first_try: bool = False
    ) -> "StandIns":
        """Gives each cluster a token that the text lacks. With no style, values are left out.

        At the first try a count gets a number, which suits its plural form if it has one.
        """
        all_clusters = clusters(masked, text)
        if not style:
            return cls(dict.fromkeys(all_clusters, ""))
        tokens: dict[str, str] = {}
        supplies = {name: _tokens_of(name) for name in (style, "number")}
        plural_number = masked.segment.number
        is_only_value_of_plural = plural_number is not None and len(all_clusters) == 1

        def is_free(token: str) -> bool:
            return token not in tokens.values() and not regex.search(_standing_alone(token), text)

        for cluster in all_clusters:
            markup = masked.unmasked(cluster)
            is_count = first_try and (looks_like_count(markup) or is_only_value_of_plural)
            if is_count and plural_number is not None and is_free(str(plural_number)):
                tokens[cluster] = str(plural_number)
            elif first_try and markup == "&amp;" and is_free("&"):
                tokens[cluster] = "&"
            else:
                tokens[cluster] = next(filter(is_free, supplies["number" if is_count else style]))
        return cls(tokens)

    def shown(self, text: str) -> str:
        """Returns masked text as the model reads it, with a space between a token and a word."""
        if not self.tokens:
            return text

        def spaced_token(cluster: regex.Match) -> str:
            token = self.tokens.get(cluster[0], "")
            if cluster.start() > 0 and text[cluster.start() - 1].isalnum():
                token = " " + token
            if text[cluster.end() : cluster.end() + 1].isalnum():
                token += " "
            return token

        return " ".join(_CLUSTER.sub(spaced_token, text).split())

    def restored(self, translation: str) -> tuple[str, list[str]]:
        """Returns the translation with its values, and those whose token was not there just once.

        A token that is there several times gives way to its value the first time, and is dropped
        after that.
        """
        doubtful = []
        for cluster, token in self.tokens.items():
            parts = regex.split(_standing_alone(token), translation) if token else [translation]
            if len(parts) != 2:
                doubtful.append(cluster)
            if len(parts) > 1:
                translation = parts[0] + cluster + "".join(parts[1:])
        return translation, doubtful
