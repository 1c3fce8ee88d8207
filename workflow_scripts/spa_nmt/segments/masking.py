"""A string with one private-use character, a mark, in place of each thing that must survive translation."""

import html
from dataclasses import dataclass
from xml.sax.saxutils import escape

import regex

from spa_nmt.common.errors import SpaError
from spa_nmt.segments.segment import Segment


# A value stands for words, a break divides sentences, and the rest take no room in one.
MOST_MARKS = 0x3000  # of each kind
_FIRST = dict(
    zip(
        ("value", "emoji", "open", "close", "void", "break"),
        range(0xF0000, 0x102000, MOST_MARKS),
        strict=True,
    )
)
VALUE, EMOJI, OPEN, CLOSE, VOID, BREAK = (
    f"{chr(first)}-{chr(first + MOST_MARKS - 1)}" for first in _FIRST.values()
)
TAG, MARK = OPEN + CLOSE + VOID, "\U000f0000-\U0010ffff"  # all for use in a character class

_PARTS, _LETTER = regex.compile(f"[{MARK}]|[^{MARK}]+"), regex.compile(r"\p{L}")
_ATTRIBUTES = r"""(?:\s(?:"[^"]{0,2000}+"|'[^']{0,2000}+'|[^<>]){0,500}+)?"""
_UNTRANSLATED = (
    r"""\s[^<>]{0,500}?(?:translate=["']no|mtype=["']protected|class=["'][^"'<>]*notranslate)"""
)
_WHOLE = rf"(?P<whole>code|kbd|script|style|ph|it|bpt|ept|(?:mrk|span|g|pc)(?={_UNTRANSLATED}))"
_TAG = (
    rf"<!--.{{0,2000}}?-->|<[?!][A-Za-z][^<>]*+>|<{_WHOLE}{_ATTRIBUTES}(?<!/)>.{{0,5000}}?</(?P=whole)>"
    rf"|</?(?:[A-Za-z][\w:.-]*+|\d{{1,2}}){_ATTRIBUTES}/?>"
)
_BRACES = r"\{[^{}]*+\}"
for _ in range(7):
    _BRACES = rf"\{{(?:[^{{}}]++|{_BRACES})*+\}}"
_SIZE = r"(?:\*(?:\d+\$)?|\d+)"
_PRINTF = (
    rf"%%|%[A-Z][A-Z_\d]+%|%<\w+>\S?\w?|(?<!\d ?)% [dfi]\b|(?!(?<=\d)%\p{{L}}{{2}})"
    rf"%(?:\d+\$|\([^()\s]*\))?[-+#0']*{_SIZE}?(?:\.{_SIZE}?)?(?:(?:hh?|ll?|I64|[Lqjzt])(?=[diouxXfeEgGsc]))?(?:[A-Za-z]|@)(?<!%L(?=\d))"
    r"|%L?\d+"
)
_LETTERS = r"""[^\s<>"'`\p{Han}\p{Hiragana}\p{Katakana}\u3000-\u303f\uff00-\uffef\p{Co}()]"""
_VALUE = "|".join(
    [
        rf"\b(?:[a-z][a-z\d+.-]{{1,20}}://|www\.|mailto:)(?:{_LETTERS}|\({_LETTERS}*+\))+(?<![.,;:!?\]])",
        r"(?<![\w.+-])[\w.+-]++@[\w-]++(?:\.[\w-]++)+",
        r"\b[A-Z]:\\[\w\\.-]*[\w\\]",
        rf"[$#%]?{_BRACES}",
        _PRINTF,
        r"\$[A-Za-z_]\w*+\$?|\$\(\w+\)|``[^`\n]{1,200}``|`(?:[^`'\n]|'(?=\w)){1,200}`",
        r"<[^\s<>]++(?<=[:@][^<]*)>|<<\w[^<>]{0,80}>>",
    ]
)
_ENTITY = r"&(?:[A-Za-z]\w{1,31}|#\d{1,7}|#[xX][\da-fA-F]{1,6});"
_EMOJI = r"(?![©®™])(?=\p{Extended_Pictographic}|\p{Regional_Indicator}|[\d#*]\ufe0f?\u20e3)\X"
_LINE = r"[\r\n]\s*|\\[nt](?![a-z_]*[\\.]\w)"
_FOUND = regex.compile(
    rf"(?P<tag>{_TAG})|(?P<entity>{_ENTITY})|(?P<value>{_VALUE}|\p{{Co}})|(?P<emoji>{_EMOJI})|(?P<line>{_LINE})",
    regex.DOTALL,
)
_ELEMENTS = regex.compile(rf"(?P<tag>{_TAG}|<[^<>]*+>)", regex.DOTALL)
_CHOICE = regex.compile(
    rf"\{{\s*[\w.]+\s*,\s*(?:plural|select|selectordinal)\s*,(?:[^{{}}]++|(?P<branch>{_BRACES}))++\}}"
)
_BLOCKS = """address article aside blockquote body br button caption dd div dl dt figcaption footer form h1 h2 h3 h4
h5 h6 head header hr html li main nav ol option p pre script section select style table tbody td th thead title tr ul
""".split()
_STANDS_FOR_WORDS = {"x", "ph", "img", "input", "code", "kbd", "mrk", "span", "g", "pc"}
_HALVES = {
    "sc": "open",
    "ec": "close",
    "bx": "open",
    "ex": "close",
    "bpt": "open",
    "ept": "close",
    "sm": "open",
}
_ACCELERATOR = regex.compile(
    r"(?<![&\p{Lu}])&(?=\w)|(?<=\p{Lu})&(?=\p{Ll})|(?<=^\p{Lu}[\p{L} ]{0,30})_(?=\p{L})|^_(?=\p{Lu})"
)
_IN_ORDER = regex.compile(r"\{(?:[:!][^{}]*)?\}|%(?!%|\(|\d+\$|L?\d+$|[{<]|\w+%$).*")


@dataclass(frozen=True)
class Mark:
    text: str
    name: str = ""  # that its other half shares
    branches: str = ""  # an ICU plural or select, masked in its turn

    @property
    def in_order(self) -> bool:
        """Whether a program fills it by its place among the others."""
        return bool(_IN_ORDER.fullmatch(self.text))


class Masked:
    def __init__(self, segment: Segment, markup: bool = True) -> None:
        self.segment, self.marks, self._counts = (
            segment,
            dict[str, Mark](),
            dict.fromkeys(_FIRST, 0),
        )
        self._outer: list[
            tuple[str, bool]
        ] = []  # the open elements, and whether each divides sentences
        self.accelerator = ""  # the sign and its letter
        self.text = segment.text
        if markup or segment.xml:
            self.text = self._xml(segment.text) if segment.xml else self._plain(segment.text)
            self._take_accelerator()

    def _add(self, kind: str, text: str, name: str = "", branches: str = "") -> str:
        if self._counts[kind] == MOST_MARKS:
            raise SpaError(
                f"A segment has over {MOST_MARKS:,} placeholders or tags: {self.segment.text[:40]!r}. Divide it."
            )
        self.marks[mark := chr(_FIRST[kind] + self._counts[kind])] = Mark(text, name, branches)
        self._counts[kind] += 1
        return mark

    def written(self, text: str) -> str:
        """Text between marks, as it goes into the translation."""
        return escape(text) if self.segment.xml else text

    def _xml(self, text: str) -> str:
        """Elements come first. What lies between them may hold markup too, which is written with entities."""
        parts, start = [], 0
        text = regex.sub(f"[{MARK}]", lambda found: f"&#{ord(found[0])};", text)
        for found in [*_ELEMENTS.finditer(text), None]:
            between = html.unescape(text[start : found.start() if found else None])
            parts.append(regex.sub(f"[{MARK}]", lambda own: self._add("value", own[0]), between))
            if found:
                parts.append(self._tag(found[0], found[0], bool(found.groupdict().get("whole"))))
                start = found.end()
        return self._plain("".join(parts), inside=True)

    def _plain(self, text: str, inside: bool = False) -> str:
        """`inside` says that the text's marks are ours."""

        def masked(found: regex.Match) -> str:
            own = found[0]
            if inside and own in self.marks:
                return own
            if (
                inside
                and regex.search(f"[{OPEN}{CLOSE}{BREAK}]", own)
                and not _CHOICE.fullmatch(own)
            ):
                return own[0] + self._plain(
                    own[1:], inside
                )  # or half an element might move by itself
            spelt = self.unmasked(own) if inside else self.written(own)
            if found["line"]:
                before, after = (
                    text[max(0, found.start() - 3) : found.start()].rstrip(),
                    text[found.end() :][:1],
                )
                wrapped = own.count("\n") == 1 and after.islower() and before[-1:] not in ".:!?"
                return self._add("void" if wrapped else "break", spelt)
            if found["entity"] and ((letter := html.unescape(own)).isalpha() or letter in "'’"):
                return letter
            if found["tag"]:
                return self._tag(own, spelt, bool(found["whole"]))
            if choice := _CHOICE.fullmatch(own):
                return self._add(
                    "value", spelt, branches=self._branches(own, choice.spans("branch"), inside)
                )
            return self._add(
                "emoji" if found["emoji"] else "void" if own == "&nbsp;" else "value", spelt
            )

        return _FOUND.sub(masked, text)

    def _branches(self, text: str, spans: list[tuple[int, int]], inside: bool) -> str:
        """Its skeleton becomes breaks."""
        parts, start = [], 0
        for first, last in spans:
            branch = self._plain(text[first + 1 : last - 1], inside)
            parts += [self._add("break", self.written(text[start : first + 1]))]
            parts += [regex.sub("#", lambda _: self._add("value", "#"), branch)]
            start = last - 1
        return "".join([*parts, self._add("break", self.written(text[start:]))])

    def _tag(self, tag: str, spelt: str, whole: bool) -> str:
        named = regex.match(r"</?(?:[\w.-]+:)?([\w.-]+)", tag)
        name, empty = named[1].lower() if named else "", whole or tag.endswith("/>")
        angular = (
            regex.search(r"""\b(?:id|equiv)=["'](START|CLOSE|LINE_BREAK)""", tag) if empty else None
        )
        if name in _BLOCKS or (angular and angular[1] == "LINE_BREAK"):
            return self._add("break", spelt)
        if angular or name in _HALVES or (name == "em" and empty):
            kind = (
                {"START": "open", "CLOSE": "close"}[angular[1]]
                if angular
                else _HALVES.get(name, "close")
            )
            return self._add(kind, spelt, "/")
        if empty or not name or name in ("img", "input"):
            return self._add("value" if name in _STANDS_FOR_WORDS else "void", spelt)
        if not tag.startswith("</"):
            self._outer.append((name, divides := bool(regex.search("""mtype=["']seg["']""", tag))))
            if (
                not divides
                and f"</{named[0][1:]}" not in self.segment.text
                and f"&lt;/{name}" not in self.segment.text
            ):
                self._outer.pop()
                return self._add("value", spelt)  # as in "open <file> first"
            return self._add("break" if divides else "open", spelt, name)
        divides = bool(self._outer) and self._outer[-1][0] == name and self._outer.pop()[1]
        return self._add("break" if divides else "close", spelt, name)

    def _take_accelerator(self) -> None:
        """The one & of a label, or the one _ of a short label, before the letter that selects it."""
        if len(found := list(_ACCELERATOR.finditer(self.text))) == 1:
            sign, at = found[0][0], found[0].start()
            words = len(self.text.split())
            label = (
                words <= 12
                if sign == "&"
                else words <= 4 and not regex.search(r"\b\p{Ll}\w*_|\p{Lu}_\p{Lu}", self.text)
            )
            if label and self.text.replace("&&", "").count(sign) == 1:
                self.accelerator, self.text = (
                    self.text[at : at + 2],
                    self.text[:at] + self.text[at + 1 :],
                )

    def unmasked(self, text: str) -> str:
        return "".join(
            self.marks[part].text if part in self.marks else self.written(part)
            for part in parts_of(text)
        )

    def flattened(self, text: str) -> str:
        """With each plural or select opened up."""
        return "".join(
            self.flattened(own.branches) if (own := self.marks.get(part)) and own.branches else part
            for part in parts_of(text)
        )

    def inventory(self) -> list[str]:
        """What a translation must have as well."""
        found = (
            self.marks[part].text
            for part in parts_of(self.flattened(self.text))
            if part in self.marks
        )
        return sorted(
            [*(text for text in found if text.strip() and text != "&nbsp;"), *self.accelerator[:1]]
        )


def parts_of(text: str) -> list[str]:
    """Each mark, and each run of text."""
    return _PARTS.findall(text)


def has_words(text: str) -> bool:
    return bool(_LETTER.search(text))
