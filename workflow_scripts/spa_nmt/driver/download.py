"""Checksummed, resumable downloads, which a data folder or a mirror can replace."""

import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlparse

import requests
from filelock import FileLock

from spa_nmt.errors import SpaError
from spa_nmt.files import PARTIAL, file_hash, human_size, value_hash
from spa_nmt.locations import cache_root
from spa_nmt.progress import Ticker, log

ATTEMPTS = 3
Checksum = tuple[str, str]  # the algorithm and its digest


def _matches(path: Path, checksum: Checksum | None) -> bool:
    return checksum is None or file_hash(path, checksum[0]) == checksum[1].lower()


@dataclass(frozen=True)
class Downloader:
    folder: Path | None = None
    mirror: str | None = None

    def url(self, url: str, checksum: Checksum | None) -> Path:
        name = os.path.basename(unquote(urlparse(url).path)).lstrip(".") or "download"
        return self._get(name, checksum, url)

    def wheel(self, name: str, sha256: str) -> Path:
        """From the package index that pip is set up for. The wheel is never installed."""
        return self._get(name, ("sha256", sha256), None)

    def _get(self, name: str, checksum: Checksum | None, url: str | None) -> Path:
        target = cache_root() / "downloads" / value_hash(checksum or url)[:16] / name
        if target.exists():
            return target
        if supplied := self._in_folder(name, checksum):
            return supplied
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{target}.lock"):
            if not target.exists():
                partial = Path(f"{target}{PARTIAL}")
                url = f"{self.mirror.rstrip('/')}/{name}" if self.mirror else url
                log.info(f"Downloading {url or name}")
                if url:
                    _transfer(url, partial)
                else:
                    _pip_download(name, partial)
                if not _matches(partial, checksum):
                    partial.unlink()
                    raise SpaError(
                        f"{url or name} does not have the checksum {checksum}, and was discarded. "
                        "Run again; if the file has changed at its source, correct the config."
                    )
                partial.replace(target)
        return target

    def _in_folder(self, name: str, checksum: Checksum | None) -> Path | None:
        """Any depth will do, because several corpora have an archive of the same name."""
        found = (
            sorted(Path(root, name) for root, _, files in os.walk(self.folder) if name in files) if self.folder else []
        )
        match = next((path for path in found if _matches(path, checksum)), None)
        if found and not match:
            log.warning(f"{found[0]} does not have the checksum {checksum}, so it is not used.")
        return match


def _transfer(url: str, partial: Path) -> None:
    for attempt in range(1, ATTEMPTS + 1):
        try:
            return _continue(url, partial)
        except requests.RequestException as error:
            if attempt == ATTEMPTS or isinstance(error, requests.HTTPError):
                raise SpaError(
                    f"{url} could not be downloaded: {error}\nRun `spa fetch` on a machine with a network to "
                    "continue it, or put the file in the folder that downloads.folder names."
                ) from None


def _continue(url: str, partial: Path) -> None:
    have = partial.stat().st_size if partial.exists() else 0
    headers = {"Accept-Encoding": "identity", **({"Range": f"bytes={have}-"} if have else {})}
    with requests.get(url, headers=headers, stream=True, timeout=60) as response:
        if response.status_code == requests.codes.range_not_satisfiable and have:
            partial.unlink()
            return _continue(url, partial)
        response.raise_for_status()
        tick = Ticker()
        with partial.open("ab" if response.status_code == requests.codes.partial_content else "wb") as out:
            for block in response.iter_content(1 << 14):
                out.write(block)
                tick(f"  {human_size(out.tell())} of {url}")


def _pip_download(name: str, partial: Path) -> None:
    requirement = "==".join(name.split("-")[:2])
    with tempfile.TemporaryDirectory(dir=partial.parent) as folder:
        options = ["--no-deps", "--only-binary", ":all:", "--python-version", "3.13", "--dest", folder]
        done = subprocess.run(
            [sys.executable, "-m", "pip", "download", *options, requirement], capture_output=True, text=True
        )
        if not Path(folder, name).exists():
            raise SpaError(
                f"pip could not download {name}: {done.stderr.strip()[-300:]}\n"
                "Run `spa fetch` on a machine with a network, or put the file in downloads.folder."
            )
        Path(folder, name).replace(partial)
