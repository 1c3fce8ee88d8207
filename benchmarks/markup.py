"""The figures of docs/files.md: python benchmarks/markup.py BUNDLE CATALOGUE_OR_WHEEL...

It translates the German catalogues' strings that have markup, in each way, and scores them against their translations.
"""

import re
import sys
import zipfile
from pathlib import Path

from sacrebleu.metrics import CHRF

from spa_nmt import Translator
from spa_nmt.common.files import value_hash
from spa_nmt.data.catalogues import gettext_entries
from spa_nmt.data.reader import TextFile
from spa_nmt.segments.masking import Masked, Segment
from spa_nmt.segments.standins import STYLES
from spa_nmt.translate.composing import translated

SAMPLE, MOST_WORDS = 200, 30
WAYS = {
    "raw": (None,),
    "left out": (None,),
    **{own: (own,) for own in ("letter", "number", "code")},
    "ours": STYLES,
}


def pairs_in(paths: list[Path]) -> list[tuple[str, str]]:
    found = {}
    for path in paths:
        members = zipfile.ZipFile(path).namelist() if path.suffix == ".whl" else [None]
        for member in (
            own for own in members if not own or re.search(r"/de(_DE)?/LC_MESSAGES/.*\.mo$", own)
        ):
            for entry in gettext_entries(TextFile(path, member)):
                found[entry.msgid_plural or entry.msgid] = entry.msgstr or entry.msgstr_plural[1]
    usable = (
        own for own in found if Masked(Segment(own)).inventory() and len(own.split()) <= MOST_WORDS
    )
    return [(source, found[source]) for source in sorted(usable, key=value_hash)[:SAMPLE]]


def main(bundle: str, *paths: str) -> None:
    translator = Translator.load(bundle, precision="int8", split=False, markup=False)
    sources, references = zip(*pairs_in(list(map(Path, paths))), strict=True)
    segments = list(map(Segment, sources))
    for name, styles in WAYS.items():
        rows = translated(
            segments,
            translator.translate,
            translator.languages,
            markup=name != "raw",
            styles=styles,
        )
        chrf = CHRF().corpus_score([row.translation for row in rows], [references]).score
        inventories = (
            [Masked(Segment(text)).inventory() for text in (row.source, row.translation)]
            for row in rows
        )
        lost, guessed = (
            sum(a != b for a, b in inventories),
            sum("guessed" in str(row.warnings) for row in rows),
        )
        print(
            f"{name}: chrF {chrf:.1f}; of {len(rows)} strings, {lost} lost markup, {guessed} have a guess",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
