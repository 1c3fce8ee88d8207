"""Checksummed, resumable downloads, which a data folder or a mirror can replace."""

import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse

import pooch
from filelock import FileLock

from spa_nmt.common.errors import SpaError
from spa_nmt.common.files import PARTIAL, file_hash, value_hash
from spa_nmt.common.locations import cache_root
from spa_nmt.common.progress import log

ATTEMPTS = 3
pooch.get_logger().setLevel("WARNING")
Checksum = tuple[str, str]  # the algorithm and its digest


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
        url = f"{self.mirror.rstrip('/')}/{name}" if self.mirror else url
        with FileLock(f"{target}.lock"):
            log.info(f"Downloading {url or name}")
            try:
                transfer = partial(_resumed, Path(f"{target}{PARTIAL}")) if url else _pip_download
                return Path(
                    pooch.retrieve(
                        url or name,
                        checksum and ":".join(checksum),
                        name,
                        target.parent,
                        None,
                        transfer,
                    )
                )
            except OSError as error:
                cause = f"could not be downloaded: {error}\nRun `spa fetch` with a network, or use downloads.folder."
            except ValueError:
                cause = f"does not have the checksum {checksum}. Run again; if it has changed, correct the config."
        raise SpaError(f"{url or name} {cause}")

    def _in_folder(self, name: str, checksum: Checksum | None) -> Path | None:
        """Any depth will do, because several corpora have an archive of the same name."""
        found = (
            sorted(Path(root, name) for root, _, files in os.walk(self.folder) if name in files)
            if self.folder
            else []
        )
        match = next(
            (
                path
                for path in found
                if not checksum or file_hash(path, checksum[0]) == checksum[1].lower()
            ),
            None,
        )
        if found and not match:
            log.warning(f"{found[0]} does not have the checksum {checksum}, so it is not used.")
        return match


def _resumed(kept: Path, url: str, output: str, _: object) -> None:
    """pooch's download, appended to what an earlier one kept."""
    for attempts_left in reversed(range(ATTEMPTS)):
        with kept.open("ab") as out:

            def start_again_if_refused(response: Any, **_: Any) -> None:
                if response.status_code in (
                    HTTPStatus.OK,
                    HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE,
                ):
                    out.truncate(0)

            headers = {"Accept-Encoding": "identity", "Range": f"bytes={out.tell()}-"}
            hooks = {"response": start_again_if_refused}
            try:
                pooch.HTTPDownloader(sys.stderr.isatty(), 1 << 14, headers=headers, hooks=hooks)(
                    url, out, None
                )
                break
            except OSError:
                if not attempts_left:
                    raise
    kept.replace(output)


def _pip_download(name: str, output: str, _: object) -> None:
    with tempfile.TemporaryDirectory(dir=Path(output).parent) as folder:
        options = [
            "--no-deps",
            "--only-binary",
            ":all:",
            "--python-version",
            "3.13",
            "--dest",
            folder,
        ]
        command = [
            sys.executable,
            "-m",
            "pip",
            "download",
            *options,
            "==".join(name.split("-")[:2]),
        ]
        done = subprocess.run(command, capture_output=True, text=True)
        if not Path(folder, name).exists():
            raise OSError(done.stderr.strip()[-300:])
        Path(folder, name).replace(output)
