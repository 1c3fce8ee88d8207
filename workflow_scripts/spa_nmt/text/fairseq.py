"""The tokenizer of a fairseq model: Moses, then BPE or SentencePiece, then fairseq's dictionary."""

import shutil
from collections.abc import Callable
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

from spa_nmt.common.files import read_json, write_json
from spa_nmt.common.progress import log
from spa_nmt.text.dictionary import SPECIAL_IDS, SPECIALS, Dictionary
from spa_nmt.text.moses import Moses, TextSettings
from spa_nmt.text.subwords import BytePairs, SentencePieces, Subwords
from spa_nmt.text.tokenizer import SETTINGS, SIDES, Side, Tokenizer

# For each kind of file that a side may have, a function that fails if the file is unfit.
_CHECKS: dict[str, Callable[[Path], object]] = {
    "dict": Dictionary.load,
    "codes": BytePairs,
    "spm": SentencePieces,
    "truecase": Path.stat,
}


class FairseqSide(Side):
    """Its files are `<stem>.dict` and, where they are used, `.codes`, `.spm` and `.truecase`."""

    def __init__(self, stem: Path, language: str, settings: TextSettings) -> None:
        self._stem = stem
        self._settings = settings
        self._dictionary = Dictionary.load(stem.with_suffix(".dict"))
        self.language = language
        self.symbols = self._dictionary.symbols
        self.counts = [0] * len(SPECIALS) + [count for _, count in self._dictionary.entries]

    @cached_property
    def _moses(self) -> Moses:
        truecase = self._stem.with_suffix(".truecase")
        return Moses(self.language, self._settings, truecase if truecase.exists() else None)

    @cached_property
    def _subwords(self) -> Subwords:
        codes = self._stem.with_suffix(".codes")
        if codes.exists():
            return BytePairs(codes)
        model = self._stem.with_suffix(".spm")
        if model.exists():
            return SentencePieces(model)
        return Subwords()

    def words(self, text: str) -> list[str]:
        return self._moses.words(text)

    def word_ids(self, words: list[str]) -> list[int]:
        return self.piece_ids(self._subwords.split(words))

    def piece_ids(self, pieces: list[str]) -> list[int]:
        return self._dictionary.encode(pieces)

    def decode(self, ids: list[int]) -> str:
        joined = self._subwords.join(self._dictionary.decode(ids))
        return self._moses.text([word for word, _ in joined if word])

    def spellings(self, ids: list[int]) -> list[tuple[str, int]]:
        joined = self._subwords.join(self.pieces(ids))
        return [(self._moses.surface(word), count) for word, count in joined]

    def fairseq_dictionary(self) -> str:
        return self._dictionary.dumps()


def load_tokenizer(folder: Path) -> Tokenizer:
    described = read_json(folder / SETTINGS)
    settings = TextSettings(**described["settings"])
    source, target = (FairseqSide(folder / side, described[side], settings) for side in SIDES)
    return Tokenizer(folder, source, target, SPECIAL_IDS)


def write_settings(folder: Path, languages: tuple[str, str], settings: TextSettings) -> None:
    source, target = languages
    described = {"source": source, "target": target, "settings": asdict(settings)}
    write_json(folder / SETTINGS, described)


def import_tokenizer(
    folder: Path, languages: tuple[str, str], settings: TextSettings, files: dict[str, Any]
) -> Tokenizer:
    """Copies a user's files into `folder`, and returns the tokenizer that they make.

    `files` maps dict, codes, spm or truecase to a list with one path for both sides, or one each.
    """
    for kind, paths in files.items():
        for side, path in (("source", paths[0]), ("target", paths[-1])):
            _CHECKS[kind](Path(path))  # before the copy, so that an error names the user's file
            shutil.copyfile(path, folder / f"{side}.{kind}")
    if settings.tokenizer == "moses":
        _warn_if_escapes_differ(Path(files["dict"][0]), settings)
    write_settings(folder, languages, settings)
    return load_tokenizer(folder)


def _warn_if_escapes_differ(dictionary: Path, settings: TextSettings) -> None:
    is_escaped = Dictionary.load(dictionary).is_escaped()
    if is_escaped is None or is_escaped == settings.escape:
        return
    if is_escaped:
        spelling = "&apos; and &quot;"
        remedy = "--escape, or `text.escape: true`"
    else:
        spelling = "' and \""
        remedy = "--no-escape, or `text.escape: false`"
    log.warning(
        f"Warning: {dictionary} spells quotes as {spelling}, so with these settings they will be "
        f"unknown. Use {remedy}."
    )
