"""The public text that the benchmarks read. It is downloaded once, into the cache.

As in the presets, a file under $SPA_DATA stands in for its download. Given such files' names, this
program prints their paths, for the benchmarks that run in the engine, which downloads nothing.
"""

import os
import sys
from collections import defaultdict
from collections.abc import Container, Sequence
from pathlib import Path

from measure import sized
from spa_nmt.corpora import demo
from spa_nmt.corpora.download import Downloader
from spa_nmt.documents.reader import TextFile, read_lines
from spa_nmt.training.reviewer.sources import GITHUB, NTREX, OPUS, catalogue_pairs, wheels

_MULTI30K = f"{GITHUB}/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw"
_MEDLINE = f"{GITHUB}/fyvo/WMT-Biomed-Test/34853c925de87e64f9175f83bfb4d4d3f2c9de42"
_ROCS_MT = f"{GITHUB}/rbawden/RoCS-MT/634527889d0bea4ecd0f61a8adb99ffba27a0c34"
ADDRESSES = {  # by the name of the stand-in
    "newstest_ende/newstest2013.en": f"{OPUS}/testsets/eng-deu/newstest2013.eng",
    "newstest_ende/newstest2014.en": f"{OPUS}/testsets/eng-deu/newstest2014.eng",
    "newstest_ende/newstest2014.de": f"{OPUS}/testsets/eng-deu/newstest2014.deu",
    "newstest_enru/newstest2019.en": f"{OPUS}/testsets/eng-rus/newstest2019.eng",
    "newstest_enru/newstest2019.ru": f"{OPUS}/testsets/eng-rus/newstest2019.rus",
    "newstest_enru/newstest2020.en": f"{OPUS}/testsets/eng-rus/newstest2020.eng",
    "newstest_enru/newstest2020.ru": f"{OPUS}/testsets/eng-rus/newstest2020.rus",
    "tatoeba_enru/all.en": f"{OPUS}/testsets/eng-rus/tatoeba-test-v2021-08-07.eng",
    "tatoeba_enru/all.ru": f"{OPUS}/testsets/eng-rus/tatoeba-test-v2021-08-07.rus",
    "multi30k/test_2016_flickr.en": f"{_MULTI30K}/test_2016_flickr.en.gz",
    "multi30k/test_2016_flickr.de": f"{_MULTI30K}/test_2016_flickr.de.gz",
    "multi30k/train.en.gz": f"{_MULTI30K}/train.en.gz",
    "multi30k/train.de.gz": f"{_MULTI30K}/train.de.gz",
    "multi30k/val.en": f"{_MULTI30K}/val.en.gz",
    "multi30k/val.de": f"{_MULTI30K}/val.de.gz",
    "medline/medline19.en": f"{_MEDLINE}/Sentence%20level%20test%20sets/medline19_en2fr.en",
    "rocs_mt/raw.en": f"{_ROCS_MT}/v1/src/RoCS-MT.src.raw-manseg.en",
    "kftt/kyoto-test.en": "http://www.phontron.com/kftt/download/kftt-data-1.0.tar.gz",
    "tatoeba_ennl/test.en": f"{OPUS}/testsets/eng-nld/tatoeba-test-v2021-08-07.eng",
    "tatoeba_ennl/test.nl": f"{OPUS}/testsets/eng-nld/tatoeba-test-v2021-08-07.nld",
    "ntrex/ntrex.en": f"{NTREX}/newstest2019-src.eng.txt",
    "ntrex/ntrex.nl": f"{NTREX}/newstest2019-ref.nld.txt",
}
MEMBERS = {"kftt/kyoto-test.en": "kftt-data-1.0/data/orig/kyoto-test.en"}  # of an archive
NEWS = "newstest_ende/newstest2014"
RUSSIAN_NEWS = "newstest_enru/newstest2020"
# No check was tuned on their catalogues.
TESTED_PROJECTS = sized(("django", "wagtail"), small=("django",))
CAPTIONS = "multi30k/test_2016_flickr"

Pair = tuple[str, str]
Catalogue = dict[str, str]  # English messages and their translations


def downloader() -> Downloader:
    folder = os.environ.get("SPA_DATA")
    return Downloader(Path(folder) if folder else None)


def path_of(name: str) -> Path:
    return downloader().stand_in(name) or downloader().url(ADDRESSES[name], None)


def lines(name: str) -> list[str]:
    member = None if downloader().stand_in(name) else MEMBERS.get(name)
    return list(read_lines(TextFile(path_of(name), member)))


def pairs(stem: str, languages: Sequence[str] = ("en", "de")) -> list[Pair]:
    sides = (lines(f"{stem}.{language}") for language in languages)
    return list(zip(*sides, strict=True))


def training_captions() -> list[Pair]:
    sides = (lines(f"multi30k/train.{language}.gz") for language in ("en", "de"))
    return list(zip(*sides, strict=True))


def demo_wheels(*projects: str) -> list[Path]:
    """Returns some of the wheels from which the demo takes its corpus."""
    names = [name for name in demo.WHEELS if name.partition("-")[0] in projects]
    return [downloader().wheel(name, demo.WHEELS[name]) for name in names]


def catalogues(locales: Container[str]) -> dict[str, Catalogue]:
    """Returns Django's and Wagtail's finished translations, on which nothing was fitted."""
    by_locale: dict[str, Catalogue] = defaultdict(dict)
    for wheel in wheels("test"):
        path = downloader().wheel(wheel.wheel, wheel.sha256)
        for locale, message, translation in catalogue_pairs(path, locales):
            by_locale[locale][message] = translation
    return by_locale


if __name__ == "__main__":
    print(*map(path_of, sys.argv[1:]), sep="\n")
