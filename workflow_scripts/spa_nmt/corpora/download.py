"""Checksummed, resumable downloads, which a data folder or a mirror can replace."""

import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote, unquote, urlparse

import pooch
from filelock import FileLock

from spa_nmt.common.errors import SpaError
from spa_nmt.common.files import PARTIAL, file_hash, value_hash
from spa_nmt.common.locations import cache_root
from spa_nmt.common.progress import log

ATTEMPTS = 3  # in a row that get no further
CHUNK_BYTES = 1 << 14
Checksum = tuple[str, str]  # the algorithm and its digest
# How addresses begin that now serve a web page, and how those of the files themselves begin.
MOVED = {
    "https://lindat.mff.cuni.cz/repository/xmlui/bitstream/handle/": (
        "https://lindat.mff.cuni.cz/repository/server/api/core/bitstreams/handle/"
    ),
}
_WEB_PAGE = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype html|html[\s>])", re.IGNORECASE)
_NOT_THERE = (HTTPStatus.NOT_FOUND, HTTPStatus.FORBIDDEN)  # S3 gives the second for the first

pooch.get_logger().setLevel("WARNING")


@dataclass(frozen=True)
class Downloader:
    """Finds a file in the cache, then in `folder`, and only then downloads it into the cache."""

    folder: Path | None = None
    mirror: str | None = (
        None  # an address that has every file, as `wget -x` names it or by its name
    )

    def url(self, url: str, checksum: Checksum | None) -> Path:
        """Returns the local path of the file at this address."""
        return self._get(_name_in(url), checksum, url)

    def wheel(self, name: str, sha256: str) -> Path:
        """Returns the local path of a wheel from pip's package index. It is never installed."""
        return self._get(name, ("sha256", sha256), None)

    def stand_in(self, *names: str) -> Path | None:
        """Returns the first of these paths that `folder` holds, which then replaces a download."""
        paths = [self.folder / name for name in names] if self.folder else []
        return next((path for path in paths if path.exists()), None)

    def _get(self, name: str, checksum: Checksum | None, url: str | None) -> Path:
        target = cache_root() / "downloads" / value_hash(checksum or url)[:16] / name
        if target.exists() and not checksum and _is_web_page(target):
            target.unlink(missing_ok=True)
        if target.exists():
            return target
        supplied = self._in_folder(name, checksum, url)
        if supplied:
            return supplied
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{target}.lock"):
            return _download(self._addresses(name, url), checksum, target)

    def _addresses(self, name: str, url: str | None) -> list[str]:
        """Returns where to ask for a file, in turn. Nowhere means pip's package index."""
        if self.mirror:
            places = [_place_of(url), name] if url else [name]
            return [f"{self.mirror.rstrip('/')}/{quote(place)}" for place in places]
        return [_current_address(url)] if url else []

    def _in_folder(self, name: str, checksum: Checksum | None, url: str | None) -> Path | None:
        """Searches at every depth, because several corpora have an archive of the same name."""
        if not self.folder:
            return None
        candidates = [Path(root, name) for root, _, files in os.walk(self.folder) if name in files]
        if url and not checksum:
            return _the_file_for(url, sorted(candidates), self.folder)
        for path in sorted(candidates):
            if _has_checksum(path, checksum):
                return path
        if candidates:
            log.warning(
                f"{min(candidates)} does not have the checksum {checksum}, so it is not used."
            )
        return None


def _name_in(url: str) -> str:
    return os.path.basename(unquote(urlparse(url).path)).lstrip(".") or "download"


def _place_of(url: str) -> str:
    """Returns the host and the path of an address, which is where `wget -x` saves its file."""
    parts = urlparse(url)
    return f"{parts.hostname}{unquote(parts.path)}"


def _current_address(url: str) -> str:
    for old_start, new_start in MOVED.items():
        if url.startswith(old_start):
            return new_start + url.removeprefix(old_start)
    return url


def _the_file_for(url: str, namesakes: list[Path], folder: Path) -> Path | None:
    """Chooses, where no checksum can, among the files of a download's name in a data folder."""
    place = _place_of(url)
    for path in namesakes:
        if path.as_posix().endswith(f"/{place}"):
            return path
    host = urlparse(url).hostname  # anything else under this name is from another address
    unplaced = [path for path in namesakes if host not in path.relative_to(folder).parts]
    if len(unplaced) > 1 and len({file_hash(path) for path in unplaced}) > 1:
        raise SpaError(
            f"{unplaced[0]} and another file of that name could both be {url}.",
            f"Move the right one to {folder / place}.",
        )
    return unplaced[0] if unplaced else None


def _is_web_page(path: Path) -> bool:
    with path.open("rb") as stream:
        return bool(_WEB_PAGE.match(stream.read(1024)))


def _has_checksum(path: Path, checksum: Checksum | None) -> bool:
    if not checksum:
        return True
    algorithm, digest = checksum
    return file_hash(path, algorithm) == digest.lower()


def _download(addresses: list[str], checksum: Checksum | None, target: Path) -> Path:
    """Downloads from an address or, if there is none, fetches the wheel of the target's name."""
    origin = addresses[0] if addresses else target.name
    log.info(f"Downloading {origin}")
    kept = Path(f"{target}{PARTIAL}")
    transfer = partial(_from_first_that_has_it, addresses, kept) if addresses else _pip_download
    known_hash = ":".join(checksum) if checksum else None
    try:
        path = pooch.retrieve(origin, known_hash, target.name, target.parent, downloader=transfer)
    except OSError as error:
        raise SpaError(
            f"{origin} could not be downloaded: {error}\n"
            f"Run `spa fetch` with a network, or put {target.name} under downloads.folder."
        ) from None
    except ValueError:
        raise SpaError(
            f"{origin} does not have the checksum {checksum}.",
            "Run again; if it has changed, correct the config.",
        ) from None
    return Path(path)


def _append_rest(url: str, out: IO[bytes]) -> None:
    """Asks the server for the bytes that `out` still lacks."""

    def start_again_if_refused(response: Any, **_: Any) -> None:
        if response.status_code in (HTTPStatus.OK, HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE):
            out.truncate(0)

    download = pooch.HTTPDownloader(
        progressbar=sys.stderr.isatty(),
        chunk_size=CHUNK_BYTES,
        headers={"Accept-Encoding": "identity", "Range": f"bytes={out.tell()}-"},
        hooks={"response": start_again_if_refused},
    )
    download(url, out, None)


def _from_first_that_has_it(
    addresses: list[str], kept: Path, _origin: str, output: str, _: object
) -> None:
    """A downloader for pooch. `kept` holds what has arrived, from one run to the next."""
    for address in addresses:
        try:
            _resume(address, kept)
            break
        except OSError as error:
            if address == addresses[-1] or not _is_not_there(error):
                raise
    if _is_web_page(kept):
        kept.unlink()
        raise OSError("the answer is a web page, so the file has moved or needs a login")
    kept.replace(output)


def _is_not_there(error: OSError) -> bool:
    response = getattr(error, "response", None)
    return response is not None and response.status_code in _NOT_THERE


def _resume(url: str, kept: Path) -> None:
    """Carries on from what `kept` holds, for as long as each few attempts get further."""
    kept.touch()
    most_bytes = kept.stat().st_size
    failures = 0
    while True:
        try:
            with kept.open("ab") as out:
                return _append_rest(url, out)
        except OSError as error:
            arrived_bytes = kept.stat().st_size
            failures = 0 if arrived_bytes > most_bytes else failures + 1
            most_bytes = max(most_bytes, arrived_bytes)
            if failures == ATTEMPTS or _is_not_there(error):
                raise


def _pip_download(name: str, output: str, _: object) -> None:
    """A downloader for pooch, which has pip fetch the wheel of this name."""
    project, version = name.split("-")[:2]
    with tempfile.TemporaryDirectory(dir=Path(output).parent) as folder:
        command = [sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary", ":all:"]
        # A project may ask for another Python than this one, although none of its code is run.
        command += ["--ignore-requires-python", "--dest", folder, f"{project}=={version}"]
        pip = subprocess.run(command, capture_output=True, text=True)
        if not Path(folder, name).exists():
            raise OSError(pip.stderr.strip()[-300:])
        Path(folder, name).replace(output)
