"""The tokenizer interface: all that the rest of the package knows of text, subwords and ids.

A sentence's ids end with the end token and hold no prefix. The network puts the prefixes before them.
"""

import shutil
from abc import ABC, abstractmethod
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from spa_nmt.common.progress import log

SIDES = ("source", "target")
SETTINGS = "text.json"
KEPT = "huggingface."  # starts the names of such a model's own files
SUSPECT_UNKNOWN_RATE = 0.02


@dataclass(frozen=True)
class SpecialIds:
    pad: int
    end: int
    unknown: int
    target_start: tuple[int, ...]  # what the decoder reads before its first choice
    source_prefix: tuple[int, ...] = ()  # a task or a language tag

    @classmethod
    def of(cls, saved: dict[str, Any]) -> "SpecialIds":
        return cls(
            saved["pad"],
            saved["end"],
            saved["unknown"],
            (*saved["target_start"],),
            (*saved["source_prefix"],),
        )


class Side(ABC):
    """One language."""

    language: str
    symbols: list[str]  # by id
    counts: list[int]  # of each id in the training text, or zeros if that is unknown

    @abstractmethod
    def words(self, text: str) -> list[str]:
        """What the length filters count."""

    @abstractmethod
    def word_ids(self, words: list[str]) -> list[int]: ...

    @abstractmethod
    def piece_ids(self, pieces: list[str]) -> list[int]:
        """The inverse of `pieces`."""

    @abstractmethod
    def decode(self, ids: list[int]) -> str: ...

    @abstractmethod
    def spellings(self, ids: list[int]) -> list[tuple[str, int]]:
        """`ids` in the smallest runs that make sense alone: each run's letters, without spaces, and its length."""

    @abstractmethod
    def fairseq_dictionary(self) -> str:
        """A dict.*.txt that gives fairseq's trainer as many ids."""

    def encode(self, text: str) -> list[int]:
        return self.word_ids(self.words(text))

    def pieces(self, ids: list[int]) -> list[str]:
        """The subwords, without the end token."""
        return [self.symbols[index] for index in ids[:-1]]

    def word_spans(self, ids: list[int], text: str) -> list[tuple[str, int, int]]:
        """Each space-separated word of `text`, with the range of positions in `ids` behind it.

        `text` is `decode(ids)`, or what `ids` were encoded from, which normalisation may have changed a little.
        """
        letters, position = "", 0
        owners: list[tuple[int, int]] = []  # for each letter, the positions of its run
        for spelling, count in self.spellings(ids):
            letters += spelling
            owners += [(position, position + count)] * (len(letters) - len(owners))
            position += count
        written = "".join(text.split())
        if len(written) != len(letters) and owners:
            edits = SequenceMatcher(
                None, written[: 2 * len(letters)], letters, autojunk=False
            ).get_opcodes()
            places = [
                j + (k - i) * (j2 - j) // (i2 - i)
                for _, i, i2, j, j2 in edits
                for k in range(i, i2)
            ]
            owners = [owners[min(place, len(owners) - 1)] for place in places]
        spans, offset = [], 0
        for word in text.split():
            covered = owners[offset : offset + len(word)] or [(len(ids) - 1, len(ids))]
            spans.append((word, covered[0][0], covered[-1][1]))
            offset += len(word)
        return spans


@dataclass
class Tokenizer:
    """Its files are text.json, and `source.*` and `target.*` or `huggingface.*`, in `folder`."""

    folder: Path
    source: Side
    target: Side
    special: SpecialIds
    model: dict[str, Any] | None = None  # the name, revision and licence of a Hugging Face model

    @property
    def sides(self) -> tuple[Side, Side]:
        return self.source, self.target

    @property
    def sizes(self) -> tuple[int, int]:
        return len(self.source.symbols), len(self.target.symbols)

    def copy_to(self, folder: Path) -> None:
        for path in (
            path
            for name in (SETTINGS, "source.*", "target.*", f"{KEPT}*")
            for path in self.folder.glob(name)
        ):
            shutil.copyfile(path, folder / path.name)


def warn_of_unknowns(what: str, unknown: int, tokens: int) -> bool:
    """Subwords cover nearly any text, so more than a few unknown ones point to the wrong text settings."""
    suspect = tokens >= 100 and unknown > SUSPECT_UNKNOWN_RATE * tokens
    if suspect:
        log.warning(
            f"Warning: {unknown / tokens:.1%} of the tokens of {what} are unknown to the model. Unless that text is "
            "foreign, the tokenizer, escaping, case or subword codes differ from those it was trained with."
        )
    return suspect
