"""What a model reads in place of a value: a token that it is likely to copy. docs/files.md compares the styles."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import regex

from spa_nmt.segments.masking import BREAK, EMOJI, MARK, TAG, VALUE, VOID, Masked

STYLES = ("letter", "number")  # in the order in which they are tried
_ANY = VALUE + EMOJI
# Values that touch each other or a unit go as one: %s.%s, %dkB.
_CLUSTER = regex.compile(
    rf"(?:\b[A-Za-z]{{1,3}})?[{_ANY}](?:[^\s\p{{L}}{MARK}]*[{_ANY}])*(?:[A-Za-z]{{1,3}}\b)?"
)
_NUMBER = regex.compile(
    r"#|%[^a-zA-Z(]*(?:\(\w*\))?[^a-zA-Z]*l*[diufg]|.*(?:count|num|total|amount|\bn\b).*",
    regex.IGNORECASE,
)


def _supply(style: str) -> Iterator[str]:
    if style == "letter":
        yield from "XYZQKW"
    yield from (
        f"X{n}" if style == "code" else str(n)
        for n in count(1 if style == "code" else 23, 1 if style == "code" else 4)
    )


def _pattern(token: str) -> str:
    kind = r"\d" if token.isdecimal() else r"A-Za-z\d" if token.isalnum() else r"\0"
    return rf"(?<![{kind}]){regex.escape(token)}(?![{kind}])"


def bare(masked: Masked, text: str) -> str:
    """Without its tags."""
    if not masked.marks:
        return text

    def gap(found: regex.Match) -> str:
        return " " if regex.match(f"[{BREAK}{VOID}]", found[0]) else ""

    return " ".join(regex.sub(f"[{TAG}{BREAK}]", gap, text).split())


def clusters(masked: Masked, text: str) -> list[str]:
    return _CLUSTER.findall(text) if masked.marks else []


@dataclass
class StandIns:
    """For the values of one sentence without tags."""

    tokens: dict[str, str]  # by cluster; empty for one that is left out

    @classmethod
    def choose(
        cls, masked: Masked, text: str, style: str | None, first_try: bool = False
    ) -> "StandIns":
        """At the first try, a count gets a number that suits its plural form. With no style, values are left out."""
        tokens: dict[str, str] = {}
        supplies = {name: _supply(name) for name in (style or "", "number")}
        every, number = clusters(masked, text), masked.segment.number

        def is_free(token: str) -> bool:
            return token not in tokens.values() and not regex.search(_pattern(token), text)

        for cluster in every:
            spelt = masked.unmasked(cluster)
            counts = first_try and (
                bool(_NUMBER.fullmatch(spelt)) or (number is not None and len(every) == 1)
            )
            wishes = [str(number)] * (counts and number is not None)
            wishes += ["&"] * (first_try and spelt == "&amp;")
            supply = supplies["number" if counts else style or ""]
            tokens[cluster] = (
                (next(filter(is_free, wishes), "") or next(filter(is_free, supply)))
                if style
                else ""
            )
        return cls(tokens)

    def shown(self, text: str) -> str:
        def token(found: regex.Match) -> str:
            before, after = text[: found.start()][-1:], text[found.end() :][:1]
            return " " * before.isalnum() + self.tokens.get(found[0], "") + " " * after.isalnum()

        return " ".join(_CLUSTER.sub(token, text).split()) if self.tokens else text

    def restored(self, translation: str) -> tuple[str, list[str]]:
        """With the values for their tokens, and the values whose token is not there exactly once."""
        doubtful = []
        for cluster, token in self.tokens.items():
            parts = regex.split(_pattern(token), translation) if token else [translation]
            doubtful += [cluster] * (len(parts) != 2)
            translation = parts[0] + cluster * (len(parts) > 1) + "".join(parts[1:])
        return translation, doubtful
