"""Edits that spoil a translation in any language."""

import random
import string
from collections import defaultdict

import regex

_UNSPACED = r"\p{Han}{2,3}|[\p{Katakana}ー]{3,}"
_SPACED = r"[[\p{L}\p{M}]--[\p{Han}\p{Hiragana}\p{Katakana}]]{4,}|\p{Hangul}{2,}"
_CONTENT_WORD = regex.compile(f"{_UNSPACED}|{_SPACED}", regex.VERSION1)
_CONTEXT = 3  # characters before a word, which a word that replaces it has been seen after


class Corrupter:
    """Spoils texts of one language with material from others like them.

    Each method returns None for a text that it cannot spoil.
    """

    def __init__(self, texts: list[str], rng: random.Random) -> None:
        self._texts = texts
        self._rng = rng
        self._words_after: dict[str, list[str]] = defaultdict(list)
        for text in texts:
            for word in _CONTENT_WORD.finditer(text):
                self._words_after[_context(text, word)].append(word[0])

    def changed_word(self, text: str) -> str | None:
        words = list(_CONTENT_WORD.finditer(text))
        if not words:
            return None
        word = self._rng.choice(words)
        replacement = self._rng.choice(self._words_after[_context(text, word)] or [word[0]])
        if replacement[:4].casefold() == word[0][:4].casefold():  # perhaps only another inflection
            return None
        return text[: word.start()] + replacement + text[word.end() :]

    def omission(self, text: str) -> str | None:
        """Cuts a fifth to a half of the words, in one run."""
        words = list(_CONTENT_WORD.finditer(text))
        if len(words) < 2:
            return None
        count = max(1, round(len(words) * self._rng.uniform(0.2, 0.5)))
        first = self._rng.randrange(len(words) - count + 1)
        cut = text[: words[first].start()] + text[words[first + count - 1].end() :]
        return " ".join(cut.split())

    def addition(self, text: str) -> str | None:
        other = self._rng.choice(self._texts)
        if other in text or len(other) < len(text) / 4:
            return None
        return f"{text} {other}" if self._rng.random() < 0.7 else f"{other} {text}"

    def unrelated(self, text: str) -> str | None:
        """Takes another text of about the same length."""
        others = self._rng.choices(self._texts, k=5)
        return min(others, key=lambda other: abs(len(other) - len(text)))

    def nonsense(self, text: str) -> str | None:
        lengths = [self._rng.randint(3, 8) for _ in range(self._rng.randint(1, 3))]
        letters = self._rng.choice([string.ascii_lowercase, text.replace(" ", "")])
        return " ".join("".join(self._rng.choices(letters, k=length)) for length in lengths)


def _context(text: str, word: regex.Match) -> str:
    return text[max(0, word.start() - _CONTEXT) : word.start()]
