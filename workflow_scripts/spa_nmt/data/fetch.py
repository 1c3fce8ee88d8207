"""Turns any source into one that names local files only."""

import copy
import os
import shutil
import tarfile
from collections.abc import Callable
from fnmatch import fnmatch
from io import BytesIO
from pathlib import Path
from typing import Any

from filelock import FileLock

from spa_nmt.common.errors import SpaError, nearest
from spa_nmt.common.files import atomic_folder, link_or_copy, value_hash
from spa_nmt.common.locations import cache_root
from spa_nmt.data import demo
from spa_nmt.data.download import Downloader
from spa_nmt.data.reader import one_line
from spa_nmt.data.sources import FILE_KEYS


def downloader_for(config: dict[str, Any]) -> Downloader:
    folder = config["downloads"].get("folder")
    return Downloader(Path(folder) if folder else None, config["downloads"].get("mirror"))


def localise(
    source: dict[str, Any], languages: tuple[str, str], downloader: Downloader
) -> dict[str, Any]:
    local = dict(source)
    for key in set(FILE_KEYS) & set(source):
        if "url" in (file := source[key]):
            checksum = next(
                ((kind, file[kind]) for kind in ("sha256", "md5") if kind in file), None
            )
            local[key] = {**file, "path": str(downloader.url(file["url"], checksum))}
    if "demo" in source:
        folder = _once(["demo", demo.VERSION], lambda out: _demo(out, downloader))
        stem = folder / source["demo"]
    elif "sacrebleu" in source:
        pair = source.get("pair", "-".join(languages))
        name = source["sacrebleu"]
        stem = (
            _once(["sacrebleu", name, pair], lambda out: _sacrebleu(name, pair, out, downloader))
            / "text"
        )
    elif "mtdata" in source:
        name = source["mtdata"]
        stem = (
            _once(
                ["mtdata", name, languages], lambda out: _mtdata(name, languages, out, downloader)
            )
            / "text"
        )
    else:
        return local
    sides = {side: stem.with_suffix(f".{side}") for side in ("source", "target")}
    return local | {side: {"path": str(path)} for side, path in sides.items() if path.exists()}


def _once(key: list[Any], build: Callable[[Path], None]) -> Path:
    folder = cache_root() / "corpora" / f"{key[0]}-{value_hash(key)[:12]}"
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not folder.exists():
                with atomic_folder(folder) as partial:
                    build(partial)
    return folder


def _demo(folder: Path, downloader: Downloader) -> None:
    demo.build_demo(
        {name: downloader.wheel(name, sha256) for name, sha256 in demo.WHEELS.items()}, folder
    )


def _sacrebleu(name: str, pair: str, folder: Path, downloader: Downloader) -> None:
    """sacreBLEU knows the addresses and formats. The download is ours, and sacreBLEU finds it in place."""
    from sacrebleu.dataset import DATASETS
    from sacrebleu.utils import extract_tarball

    if name not in DATASETS:
        raise SpaError(f"sacreBLEU has no test set '{name}'. {nearest(name, DATASETS)}")
    dataset = copy.copy(DATASETS[name])
    if pair not in dataset.langpairs:
        raise SpaError(
            f"sacreBLEU's {name} has no pair '{pair}'. Set `pair`. {nearest(pair, dataset.langpairs)}"
        )
    dataset._outdir, dataset._rawdir = str(folder), str(folder / "raw")
    for url, md5 in zip(dataset.data or [], dataset.md5 or [], strict=True):
        archive = downloader.url(url, ("md5", md5))
        link_or_copy(archive, folder / "raw" / dataset._get_tarball_filename(url))
        # Its checksum is the one that sacreBLEU lists, so its content is known.
        extract_tarball(
            str(folder / "raw" / dataset._get_tarball_filename(url)), str(folder / "raw")
        )
    link_or_copy(Path(dataset.get_source_file(pair)), folder / "text.source")
    link_or_copy(Path(dataset.get_reference_files(pair)[0]), folder / "text.target")


def _copy_member(archive: Path, pattern: str, folder: Path) -> Path:
    with tarfile.open(archive, "r|*") as members:
        for member in members:
            if member.isfile() and fnmatch(member.name.removeprefix("./"), pattern):
                folder.mkdir(parents=True)
                with (target := folder / Path(member.name).name).open("wb") as out:
                    shutil.copyfileobj(members.extractfile(member) or BytesIO(), out)
                return target
    raise SpaError(f"{archive} has no member {pattern}. Delete it, and download it again.")


def _mtdata(name: str, languages: tuple[str, str], folder: Path, downloader: Downloader) -> None:
    os.environ["MTDATA"] = str(cache_root() / "mtdata")
    from mtdata.cache import Cache
    from mtdata.entry import DatasetId
    from mtdata.index import INDEX
    from mtdata.iso.bcp47 import bcp47
    from mtdata.parser import Parser

    class OurDownloads(Cache):
        def download(self, url: str, save_at: Path, *_: Any, **__: Any) -> Path:
            link_or_copy(downloader.url(url, None), save_at)
            return save_at

        def get_local_in_paths(self, path: Path, entry: Any) -> Any:
            if tarfile.is_tarfile(path):  # mtdata would unpack all of it, links included
                return [
                    _copy_member(path, pattern, folder / "members" / str(n))
                    for n, pattern in enumerate(entry.in_paths)
                ]
            return super().get_local_in_paths(path, entry)

    try:
        entry = INDEX[DatasetId.parse(name)]
    except Exception:  # mtdata raises a bare Exception for a malformed id
        raise SpaError(f"mtdata has no corpus '{name}'. `mtdata list` shows its ids.") from None
    # The side in source_lang is the source; a foreign-language set has none, so its target side decides.
    codes = [tag.lang for tag in entry.did.langs]
    wanted = [bcp47(language).lang for language in languages]
    first = codes.index(wanted[0]) if wanted[0] in codes else int(codes[0] == wanted[1])
    paths = OurDownloads(cache_root() / "mtdata").get_entry(entry)
    with (
        (folder / "text.source").open("wb") as source,
        (folder / "text.target").open("wb") as target,
    ):
        for row in Parser(paths, ext=entry.in_ext or None, ent=entry).read_segs(show_pbar=False):
            sides = [*row, "", ""][:2]
            source.write(f"{one_line(sides[first] or '')}\n".encode())
            target.write(f"{one_line(sides[1 - first] or '')}\n".encode())
    shutil.rmtree(folder / "members", ignore_errors=True)
    if wanted[1] not in codes:
        (folder / "text.target").unlink()
