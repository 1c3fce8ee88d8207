"""Raw text to words and back."""

import re
from dataclasses import dataclass
from pathlib import Path

from sacremoses import MosesDetokenizer, MosesPunctNormalizer, MosesTokenizer, MosesTruecaser

from spa_nmt.text.visible import cleaned

# Spacing that Moses's rules get wrong: 10:30, und/oder, 5 € pro, geht's.
_REPAIRS = [
    (re.compile(r"\b(\d{1,2}) ?: ([0-5]\d)(?: ?(:) ([0-5]\d))?\b"), r"\1:\2\3\4"),
    (re.compile(r"(?<=\w) / (?=\w)"), "/"),
    (re.compile(r"(?<=\d )([€$£¥₽])(?=[^\W\d])"), r"\1 "),
    (re.compile(r"(?<=\w) ' ?s\b(?! ?')"), "'s"),
]


@dataclass(frozen=True)
class TextSettings:
    """How a model's training text was processed. A checkpoint does not record this."""

    tokenizer: str = "moses"  # or "none"
    normalize_punctuation: bool = True
    escape: bool = False
    split_hyphens: bool = True
    case: str = "keep"  # or "lower", "truecase"


class Moses:
    def __init__(
        self, language: str, settings: TextSettings, truecase_model: Path | None = None
    ) -> None:
        language = language.split("-")[0]
        self._settings = settings
        self._normalizer = MosesPunctNormalizer(language)
        self._tokenizer = MosesTokenizer(language)
        self._detokenizer = MosesDetokenizer(language)
        self._truecaser = MosesTruecaser(str(truecase_model)) if truecase_model else None

    def words(self, text: str) -> list[str]:
        settings = self._settings
        text = cleaned(text)
        if settings.tokenizer == "moses":
            if settings.normalize_punctuation:
                text = self._normalizer.normalize(text)
            text = self._tokenizer.tokenize(
                text, settings.split_hyphens, return_str=True, escape=settings.escape
            )
        if settings.case == "lower":
            text = text.lower()
        elif self._truecaser and text:
            text = self._truecaser.truecase(text, return_str=True)
        return text.split()

    def text(self, words: list[str]) -> str:
        if self._settings.tokenizer == "moses":
            text = self._detokenizer.detokenize(words, unescape=self._settings.escape)
            text = " ".join(text.replace("@-@", "-").split())
            for pattern, replacement in _REPAIRS:
                text = pattern.sub(replacement, text)
        else:
            text = " ".join(words)
        return text[:1].upper() + text[1:] if self._settings.case == "truecase" else text

    def surface(self, word: str) -> str:
        """A word as the detokenised text spells it."""
        if self._settings.tokenizer == "moses":
            word = word.replace("@-@", "-")
            word = self._detokenizer.unescape_xml(word) if self._settings.escape else word
        return word
