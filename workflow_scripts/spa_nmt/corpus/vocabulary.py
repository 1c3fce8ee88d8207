"""Everything between raw text and ids, kept in a folder of plain files."""

import shutil
from dataclasses import asdict
from difflib import SequenceMatcher
from functools import cached_property
from pathlib import Path
from typing import Any

from spa_nmt.corpus.dictionary import Dictionary
from spa_nmt.corpus.moses import Moses, TextSettings
from spa_nmt.corpus.subwords import BytePairs, SentencePieces, Subwords
from spa_nmt.files import read_json, write_json
from spa_nmt.progress import log

SIDES = ("source", "target")
SETTINGS = "text.json"
SUSPECT_UNKNOWN_RATE = 0.02


class Side:
    """One language. Its files are `<side>.dict`, and where used `.codes`, `.spm` and `.truecase`."""

    def __init__(self, stem: Path, language: str, settings: TextSettings) -> None:
        self.language = language
        self.dictionary = Dictionary.load(stem.with_suffix(".dict"))
        self._stem, self._settings = stem, settings

    @cached_property
    def moses(self) -> Moses:
        truecase = self._stem.with_suffix(".truecase")
        return Moses(self.language, self._settings, truecase if truecase.exists() else None)

    @cached_property
    def subwords(self) -> Subwords:
        if (codes := self._stem.with_suffix(".codes")).exists():
            return BytePairs(codes)
        if (model := self._stem.with_suffix(".spm")).exists():
            return SentencePieces(model)
        return Subwords()

    def encode(self, text: str) -> list[int]:
        return self.dictionary.encode(self.subwords.split(self.moses.words(text)))

    def decode(self, ids: list[int]) -> str:
        return self.moses.text([word for word, _ in self.subwords.join(self.dictionary.decode(ids)) if word])

    def word_spans(self, ids: list[int], text: str) -> list[tuple[str, int, int]]:
        """Each space-separated word of `text`, with the range of positions in `ids` behind it.

        `text` is `decode(ids)`, or what `ids` were encoded from, which normalisation may have changed a little.
        """
        letters, position = "", 0
        owners: list[tuple[int, int]] = []  # for each letter, the positions of its Moses word
        for word, count in self.subwords.join(self.dictionary.decode(ids)):
            letters += self.moses.surface(word)
            owners += [(position, position + count)] * (len(letters) - len(owners))
            position += count
        written = "".join(text.split())
        if len(written) != len(letters) and owners:
            edits = SequenceMatcher(None, written[: 2 * len(letters)], letters, autojunk=False).get_opcodes()
            places = [j + (k - i) * (j2 - j) // (i2 - i) for _, i, i2, j, j2 in edits for k in range(i, i2)]
            owners = [owners[min(place, len(owners) - 1)] for place in places]
        spans, offset = [], 0
        for word in text.split():
            covered = owners[offset : offset + len(word)] or [(len(ids) - 1, len(ids))]
            spans.append((word, covered[0][0], covered[-1][1]))
            offset += len(word)
        return spans


class Vocabulary:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        described = read_json(folder / SETTINGS)
        self.settings = TextSettings(**described["settings"])
        self.source, self.target = (Side(folder / side, described[side], self.settings) for side in SIDES)

    def files(self) -> list[Path]:
        return [
            self.folder / SETTINGS,
            *sorted(path for side in SIDES for path in self.folder.glob(f"{side}.*")),
        ]

    def copy_to(self, folder: Path) -> None:
        for path in self.files():
            shutil.copyfile(path, folder / path.name)


def write_settings(folder: Path, languages: tuple[str, str], settings: TextSettings) -> None:
    write_json(folder / SETTINGS, {**dict(zip(SIDES, languages, strict=True)), "settings": asdict(settings)})


def adopt_vocabulary(
    folder: Path, languages: tuple[str, str], settings: TextSettings, files: dict[str, Any]
) -> Vocabulary:
    """A vocabulary from a user's files. `files` maps dict, codes, spm or truecase to one path, or one a side."""
    for kind, paths in files.items():
        for side, path in zip(SIDES, [paths[0], paths[-1]], strict=True):
            # Opened under the user's name first, so that an error names that file.
            {"dict": Dictionary.load, "codes": BytePairs, "spm": SentencePieces}.get(kind, Path.stat)(Path(path))
            shutil.copyfile(path, folder / f"{side}.{kind}")
    write_settings(folder, languages, settings)
    return Vocabulary(folder)


def warn_of_unknowns(what: str, unknown: int, tokens: int) -> bool:
    """Subwords cover nearly any text, so more than a few unknown ones point to the wrong text settings."""
    suspect = tokens >= 100 and unknown > SUSPECT_UNKNOWN_RATE * tokens
    if suspect:
        log.warning(
            f"Warning: {unknown / tokens:.1%} of the tokens of {what} are unknown to the model. Unless that text is "
            "foreign, the tokenizer, escaping, case or subword codes differ from those it was trained with."
        )
    return suspect
