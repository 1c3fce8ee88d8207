"""The tokenizer of a fairseq model: Moses, then BPE or SentencePiece, then fairseq's dictionary."""

import shutil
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


class FairseqSide(Side):
    """Its files are `<side>.dict`, and where used `.codes`, `.spm` and `.truecase`."""

    def __init__(self, stem: Path, language: str, settings: TextSettings) -> None:
        self._stem, self._settings, self._dictionary = (
            stem,
            settings,
            Dictionary.load(stem.with_suffix(".dict")),
        )
        self.language, self.symbols = language, self._dictionary.symbols
        self.counts = [0] * len(SPECIALS) + [count for _, count in self._dictionary.entries]

    @cached_property
    def _moses(self) -> Moses:
        truecase = self._stem.with_suffix(".truecase")
        return Moses(self.language, self._settings, truecase if truecase.exists() else None)

    @cached_property
    def _subwords(self) -> Subwords:
        if (codes := self._stem.with_suffix(".codes")).exists():
            return BytePairs(codes)
        return (
            SentencePieces(model)
            if (model := self._stem.with_suffix(".spm")).exists()
            else Subwords()
        )

    def words(self, text: str) -> list[str]:
        return self._moses.words(text)

    def word_ids(self, words: list[str]) -> list[int]:
        return self.piece_ids(self._subwords.split(words))

    def piece_ids(self, pieces: list[str]) -> list[int]:
        return self._dictionary.encode(pieces)

    def fairseq_dictionary(self) -> str:
        return self._dictionary.dumps()

    def decode(self, ids: list[int]) -> str:
        return self._moses.text(
            [word for word, _ in self._subwords.join(self._dictionary.decode(ids)) if word]
        )

    def spellings(self, ids: list[int]) -> list[tuple[str, int]]:
        return [
            (self._moses.surface(word), count)
            for word, count in self._subwords.join(self.pieces(ids))
        ]


def load_tokenizer(folder: Path) -> Tokenizer:
    described = read_json(folder / SETTINGS)
    settings = TextSettings(**described["settings"])
    source, target = (FairseqSide(folder / side, described[side], settings) for side in SIDES)
    return Tokenizer(folder, source, target, SPECIAL_IDS)


def write_settings(folder: Path, languages: tuple[str, str], settings: TextSettings) -> None:
    write_json(
        folder / SETTINGS,
        {**dict(zip(SIDES, languages, strict=True)), "settings": asdict(settings)},
    )


def import_tokenizer(
    folder: Path, languages: tuple[str, str], settings: TextSettings, files: dict[str, Any]
) -> Tokenizer:
    """From a user's files. `files` maps dict, codes, spm or truecase to one path, or one a side."""
    for kind, paths in files.items():
        for side, path in zip(SIDES, [paths[0], paths[-1]], strict=True):
            # Opened under the user's name first, so that an error names that file.
            {"dict": Dictionary.load, "codes": BytePairs, "spm": SentencePieces}.get(
                kind, Path.stat
            )(Path(path))
            shutil.copyfile(path, folder / f"{side}.{kind}")
    escaped = Dictionary.load(folder / "source.dict").is_escaped()
    if settings.tokenizer == "moses" and escaped not in (None, settings.escape):
        spelling, flag = (
            ("&apos; and &quot;", "--escape") if escaped else ("' and \"", "--no-escape")
        )
        log.warning(
            f"Warning: {files['dict'][0]} spells quotes as {spelling}, so with these settings they will be unknown. "
            f"Use {flag}, or `text.escape: {str(escaped).lower()}`."
        )
    write_settings(folder, languages, settings)
    return load_tokenizer(folder)
