"""The note that we leave on a unit: why it needs review, or that a person has confirmed it."""

import re
import unicodedata
from dataclasses import dataclass

from spa_nmt.common.files import value_hash

TOOL = "spa-nmt"
SEPARATOR = "; "
FIGURES = ("error_score", "quality", "risk")
UNJUDGED = "not judged: "  # starts the part of a note that says why there is no risk

_FIGURE = re.compile(rf"({'|'.join(FIGURES)}) -?\d+\.\d+")
_CONFIRMED = re.compile(r"confirmed by a person \((?P<fingerprint>v\d+-[0-9a-f]+)\)")


@dataclass(frozen=True)
class Review:
    """What a file records about one translation, apart from its mark."""

    reasons: tuple[str, ...] = ()
    error_score: float | None = None
    quality: float | None = None
    risk: float | None = None
    confirmation: str = ""  # the fingerprint of what a person confirmed
    unjudged: str | None = None  # why there is no risk, if one was wanted
    has_passed_only_checks: bool = False  # since no more was wanted

    @property
    def why_unjudged(self) -> list[str]:
        """The part of a note that says so, if the translation was not judged."""
        return [UNJUDGED + self.unjudged.replace(SEPARATOR, ", ")] if self.unjudged else []

    @property
    def is_silent(self) -> bool:
        """Whether it says nothing that could take the place of an earlier mark's reasons."""
        return not self.reasons and not self.confirmation

    @property
    def note(self) -> str:
        """One line of text, which is empty for a translation that nothing is wrong with."""
        if self.confirmation:
            return f"confirmed by a person ({self.confirmation})"
        if not self.reasons and not self.unjudged:
            return ""
        figures = [
            f"{name} {getattr(self, name):.2f}"
            for name in FIGURES
            if getattr(self, name) is not None
        ]
        return printable(SEPARATOR.join([*self.reasons, *self.why_unjudged, *figures]))


def read_note(note: str) -> Review:
    """Returns the reasons or the confirmation in a note. Its figures are left out."""
    confirmed = _CONFIRMED.fullmatch(note.strip())
    if confirmed:
        return Review(confirmation=confirmed["fingerprint"])
    return Review(tuple(part for part in split_reasons(note) if not _FIGURE.fullmatch(part)))


def split_reasons(text: str) -> list[str]:
    """Returns the reasons that a note or a cell lists. That it was not judged is none."""
    parts = (part.strip() for part in text.split(SEPARATOR))
    return [part for part in parts if part and not part.startswith(UNJUDGED)]


def reasons_not_in(reasons: tuple[str, ...], known: tuple[str, ...]) -> list[str]:
    """Returns the reasons that `known` lacks, whether or not either has been through a file."""
    known_parts = set(split_reasons(printable(SEPARATOR.join(known))))
    return [
        reason for reason in reasons if not set(split_reasons(printable(reason))) <= known_parts
    ]


def printable(text: str) -> str:
    """Replaces line breaks and other control characters by spaces, but not a script's joiners."""
    return "".join(
        letter if letter.isprintable() or letter in "\u200c\u200d" else " " for letter in text
    )


def fingerprint(source: str, translation: str) -> str:
    """Returns a short, versioned hash of a pair, which another editor's line ends do not change."""
    texts = [
        unicodedata.normalize("NFC", text).replace("\r\n", "\n") for text in (source, translation)
    ]
    return f"v1-{value_hash(texts)[:12]}"
