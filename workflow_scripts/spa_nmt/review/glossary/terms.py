"""What a glossary holds, whichever file it came from."""

from dataclasses import dataclass, field
from typing import NamedTuple

# The keys of a table whose columns are titled by their roles, and not by their languages.
SOURCE = "source"
TARGET = "target"


class Term(NamedTuple):
    """One way to name a concept in one language."""

    text: str
    forbidden: bool = False


@dataclass
class Concept:
    """One row of a table, or one entry of TBX."""

    terms: dict[str, list[Term]] = field(default_factory=dict)  # by language tag, or by role
    untranslatable: bool = False

    def add(self, language: str, text: str, forbidden: bool = False) -> None:
        """Adds a term, unless it is blank."""
        if text.strip():
            self.terms.setdefault(language, []).append(Term(" ".join(text.split()), forbidden))
