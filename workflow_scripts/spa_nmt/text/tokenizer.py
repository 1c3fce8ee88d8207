"""The tokenizer interface: all that the rest of the package knows of text, subwords and ids.

A sentence's ids close with the end token and hold no prefix. The tokenizer's `SpecialIds` say what
the network has to put before them.
"""

import shutil
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from spa_nmt.common.progress import log
from spa_nmt.text.prompts import Prompt

SIDES = ("source", "target")
SETTINGS = "text.json"
KEPT = "huggingface."  # starts the name of each file that is kept from a Hugging Face model
NO_TOKEN = -1  # the id of padding, or of the unknown token, in a vocabulary that has none

# With more than this share of unknown tokens, among at least so many, the settings are suspect.
SUSPECT_UNKNOWN_RATE = 0.02
SUSPECT_FROM_TOKENS = 100


@dataclass(frozen=True)
class SpecialIds:
    pad: int
    end: int
    unknown: int
    target_start: tuple[int, ...]  # what the decoder reads before its first choice
    source_prefix: tuple[int, ...] = ()  # a task or a language tag, before each source

    @classmethod
    def of(cls, saved: dict[str, Any]) -> "SpecialIds":
        """Reads them as a file stores them, where the tuples are lists."""
        special = SpecialIds(
            pad=saved["pad"],
            end=saved["end"],
            unknown=saved["unknown"],
            target_start=tuple(saved["target_start"]),
            source_prefix=tuple(saved["source_prefix"]),
        )
        if "other_ends" in saved:
            return PromptIds(**asdict(special), other_ends=tuple(saved["other_ends"]))
        return special

    @property
    def ends(self) -> tuple[int, ...]:
        """All the ids with which a translation may end."""
        return (self.end,)

    @property
    def may_end_at_once(self) -> bool:
        """Whether a search may choose an end as its first token, which fairseq's never does."""
        return False


@dataclass(frozen=True)
class PromptIds(SpecialIds):
    """A language model's. The source prefix and the target start are the two parts of its prompt.

    The end token that closes a source only marks its end, and the network does not read it.
    """

    other_ends: tuple[int, ...] = ()

    @property
    def ends(self) -> tuple[int, ...]:
        return (self.end, *self.other_ends)

    @property
    def may_end_at_once(self) -> bool:
        return True


class Side(ABC):
    """The half of a tokenizer that serves one language. A piece is a subword as a string."""

    language: str
    symbols: list[str]  # the piece of each id
    counts: list[int]  # of each id in the training text, or zeros if that is unknown

    @abstractmethod
    def words(self, text: str) -> list[str]:
        """Splits text into the words that the corpus's length filters count."""

    @abstractmethod
    def word_ids(self, words: list[str]) -> list[int]:
        """Encodes what `words` gave."""

    @abstractmethod
    def piece_ids(self, pieces: list[str]) -> list[int]:
        """Encodes what `pieces` gave."""

    @abstractmethod
    def decode(self, ids: list[int]) -> str:
        """Returns the text of a sentence's ids, as a reader expects it."""

    @abstractmethod
    def spellings(self, ids: list[int]) -> list[tuple[str, int]]:
        """Splits `ids` into the shortest runs that make sense alone.

        It returns each run's letters, without spaces, and its number of ids.
        """

    @abstractmethod
    def fairseq_dictionary(self) -> str:
        """Returns the text of a dict.*.txt that gives fairseq's trainer as many ids as this has."""

    def encode(self, text: str) -> list[int]:
        return self.word_ids(self.words(text))

    def reasoning_count(self, ids: list[int], source: list[int]) -> int:
        """Returns how many of a search's ids are reasoning, and so no part of the translation."""
        return 0

    def pieces(self, ids: list[int]) -> list[str]:
        """Returns the pieces of a sentence's ids, without the end token."""
        return [self.symbols[index] for index in ids[:-1]]

    def word_spans(self, ids: list[int], text: str) -> list[tuple[str, int, int]]:
        """Returns each space-separated word of `text`, with its start and stop in `ids`.

        `text` is `decode(ids)`, or else what `ids` were encoded from, which normalisation may have
        changed a little. A word that no id accounts for is given the end token.
        """
        words = text.split()
        letter_spans = self._letter_spans(ids, "".join(words))
        end_token = (len(ids) - 1, len(ids))
        spans = []
        offset = 0
        for word in words:
            covered = letter_spans[offset : offset + len(word)] or [end_token]
            spans.append((word, covered[0][0], covered[-1][1]))
            offset += len(word)
        return spans

    def _letter_spans(self, ids: list[int], written: str) -> list[tuple[int, int]]:
        """Returns, for each letter of `written`, the start and stop of its run in `ids`."""
        spelt = ""
        spans: list[tuple[int, int]] = []
        start = 0
        for letters, count in self.spellings(ids):
            spelt += letters
            spans += [(start, start + count)] * len(letters)
            start += count
        if len(written) == len(spelt) or not spelt:
            return spans
        # The ids may be only the start of a long text, and aligning takes quadratic time.
        return [spans[place] for place in _aligned_places(written[: 2 * len(spelt)], spelt)]


def _aligned_places(written: str, spelt: str) -> list[int]:
    """Returns, for each letter of `written`, the place of its counterpart in `spelt`."""
    places = []
    edits = SequenceMatcher(None, written, spelt, autojunk=False).get_opcodes()
    for _, written_start, written_stop, spelt_start, spelt_stop in edits:
        written_length = written_stop - written_start
        for offset in range(written_length):
            place = spelt_start + offset * (spelt_stop - spelt_start) // written_length
            places.append(min(place, len(spelt) - 1))
    return places


@dataclass
class Tokenizer:
    """A model's two sides and its special ids.

    Its files in `folder` are text.json, and either `source.*` and `target.*`, or `huggingface.*`.
    """

    folder: Path
    source: Side
    target: Side
    special: SpecialIds
    model: dict[str, Any] | None = None  # the name, revision and licence of a Hugging Face model
    prompt: Prompt | None = None  # only a language model has one

    @property
    def sides(self) -> tuple[Side, Side]:
        return self.source, self.target

    @property
    def sizes(self) -> tuple[int, int]:
        """The sizes of the source's and the target's vocabulary."""
        return len(self.source.symbols), len(self.target.symbols)

    def copy_to(self, folder: Path) -> None:
        for pattern in (SETTINGS, "source.*", "target.*", f"{KEPT}*"):
            for path in self.folder.glob(pattern):
                shutil.copyfile(path, folder / path.name)


def warn_of_unknowns(what: str, unknown: int, tokens: int) -> bool:
    """Warns if many of a text's tokens are unknown, and returns whether it did.

    Subwords cover nearly any text, so more than a few unknown ones point to wrong text settings.
    """
    is_suspect = tokens >= SUSPECT_FROM_TOKENS and unknown > SUSPECT_UNKNOWN_RATE * tokens
    if is_suspect:
        log.warning(
            f"Warning: {unknown / tokens:.1%} of the tokens of {what} are unknown to the model. "
            "Unless that text is foreign, the tokenizer, escaping, case or subword codes differ "
            "from those it was trained with."
        )
    return is_suspect
