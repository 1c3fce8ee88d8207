"""What a check reports: a stable code for programs, and a message and a place for people."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

Languages = tuple[str, str]  # the source's and the translation's; an unknown one is empty
UNKNOWN_LANGUAGES = ("", "")

# How the codes start of the faults that a program, and not only its reader, would trip over.
_BREAKING_CODES = ("placeholder_", "tag_", "protected_text_", "syntax_added", "too_long")


class Span(NamedTuple):
    """The characters `text[start:stop]` of the source or of the translation, as a row gives it."""

    side: Literal["source", "translation"]
    start: int
    stop: int


@dataclass(frozen=True)
class Finding:
    """One thing that is or may be wrong with a translation.

    `warning` is the text of a row's `warnings` for the faults that were first reported there.
    Programs match on those texts, so they keep their wording. Several findings may share one.
    `penalty` names what `error_score` counts the finding as. Those that share one count once.
    """

    code: str
    message: str
    span: Span | None = None
    warning: str | None = field(default=None, compare=False, repr=False)
    penalty: str | None = field(default=None, compare=False, repr=False)

    @property
    def breaks_program(self) -> bool:
        """Whether the program that shows the string could fail, or lose a value or its markup."""
        return self.code.startswith(_BREAKING_CODES)

    def to_dict(self) -> dict[str, Any]:
        """Returns the finding as JSON output has it."""
        span = self.span._asdict() if self.span else None
        return {"code": self.code, "message": self.message, "span": span}


def warnings_of(findings: Iterable[Finding]) -> list[str]:
    """Returns the findings as a row's `warnings`, each text once."""
    return list(dict.fromkeys(finding.warning or finding.message for finding in findings))
