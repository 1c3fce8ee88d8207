"""Corpora that sacreBLEU or mtdata knows by name, written out as one text file for each side.

Those libraries know the addresses and the formats. The downloading is ours, so that a data folder
or a mirror can replace it.
"""

import copy
import os
import shutil
import tarfile
from fnmatch import fnmatch
from io import BytesIO
from pathlib import Path
from typing import Any

from spa_nmt.common.errors import SpaError, nearest
from spa_nmt.common.files import link_or_copy
from spa_nmt.common.locations import cache_root
from spa_nmt.data.download import Downloader
from spa_nmt.data.reader import one_line

STEM = "text"  # the files are text.source and text.target


def write_sacrebleu(name: str, pair: str, folder: Path, downloader: Downloader) -> None:
    """Writes one language pair of a test set, such as `en-de`, with its first reference."""
    from sacrebleu.dataset import DATASETS
    from sacrebleu.utils import extract_tarball

    if name not in DATASETS:
        raise SpaError(f"sacreBLEU has no test set '{name}'. {nearest(name, DATASETS)}")
    dataset = copy.copy(DATASETS[name])
    if pair not in dataset.langpairs:
        raise SpaError(
            f"sacreBLEU's {name} has no pair '{pair}'. Set `pair`. "
            f"{nearest(pair, dataset.langpairs)}"
        )
    # sacreBLEU finds its archives in place there, and so downloads nothing itself.
    raw_folder = folder / "raw"
    dataset._outdir = str(folder)
    dataset._rawdir = str(raw_folder)
    for url, md5 in zip(dataset.data or [], dataset.md5 or [], strict=True):
        archive = raw_folder / dataset._get_tarball_filename(url)
        link_or_copy(downloader.url(url, ("md5", md5)), archive)
        # Its checksum is the one that sacreBLEU lists, so it is safe to unpack whole.
        extract_tarball(str(archive), str(raw_folder))
    link_or_copy(Path(dataset.get_source_file(pair)), folder / f"{STEM}.source")
    link_or_copy(Path(dataset.get_reference_files(pair)[0]), folder / f"{STEM}.target")


def _copy_member(archive: Path, pattern: str, folder: Path) -> Path:
    """Copies the first plain file whose name fits the pattern out of a tar archive."""
    with tarfile.open(archive, "r|*") as members:
        for member in members:
            if member.isfile() and fnmatch(member.name.removeprefix("./"), pattern):
                folder.mkdir(parents=True)
                target = folder / Path(member.name).name
                with target.open("wb") as out:
                    shutil.copyfileobj(members.extractfile(member) or BytesIO(), out)
                return target
    raise SpaError(f"{archive} has no member {pattern}. Delete it, and download it again.")


def _mtdata_files(entry: Any, scratch: Path, downloader: Downloader) -> Any:
    """Downloads an entry of mtdata's index, and returns its files as mtdata's parser takes them."""
    from mtdata.cache import Cache

    class OurDownloads(Cache):
        def download(self, url: str, save_at: Path, *_: Any, **__: Any) -> Path:
            link_or_copy(downloader.url(url, None), save_at)
            return save_at

        def get_local_in_paths(self, path: Path, entry: Any) -> Any:
            if not tarfile.is_tarfile(path):
                return super().get_local_in_paths(path, entry)
            # mtdata would unpack all of the archive, links included.
            return [
                _copy_member(path, pattern, scratch / str(index))
                for index, pattern in enumerate(entry.in_paths)
            ]

    return OurDownloads(cache_root() / "mtdata").get_entry(entry)


def _source_side(sides: list[str], source_lang: str, target_lang: str) -> int:
    """Returns which of a corpus's two sides is the source, given their languages."""
    if source_lang in sides:
        return sides.index(source_lang)
    # A foreign-language set has no side in source_lang, so its source is what is not the target.
    return 1 if sides[0] == target_lang else 0


def write_mtdata(
    name: str, languages: tuple[str, str], folder: Path, downloader: Downloader
) -> None:
    """Writes a corpus by its mtdata id. It has no target file if no side is in target_lang."""
    os.environ["MTDATA"] = str(cache_root() / "mtdata")  # mtdata reads this when it is imported
    from mtdata.entry import DatasetId
    from mtdata.index import INDEX
    from mtdata.iso.bcp47 import bcp47
    from mtdata.parser import Parser

    try:
        entry = INDEX[DatasetId.parse(name)]
    except Exception:  # mtdata raises a bare Exception for a malformed id
        raise SpaError(f"mtdata has no corpus '{name}'. `mtdata list` shows its ids.") from None
    sides = [tag.lang for tag in entry.did.langs]
    source_lang, target_lang = (bcp47(language).lang for language in languages)
    source_side = _source_side(sides, source_lang, target_lang)

    scratch = folder / "members"
    parser = Parser(_mtdata_files(entry, scratch, downloader), ext=entry.in_ext or None, ent=entry)
    source_path = folder / f"{STEM}.source"
    target_path = folder / f"{STEM}.target"
    with source_path.open("wb") as source_file, target_path.open("wb") as target_file:
        for row in parser.read_segs(show_pbar=False):
            texts = [*row, "", ""]  # a row may lack a side
            source_file.write(f"{one_line(texts[source_side] or '')}\n".encode())
            target_file.write(f"{one_line(texts[1 - source_side] or '')}\n".encode())
    shutil.rmtree(scratch, ignore_errors=True)
    if target_lang not in sides:
        target_path.unlink()
