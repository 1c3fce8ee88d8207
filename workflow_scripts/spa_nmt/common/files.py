"""Atomic writes, hashes and JSON."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from spa_nmt.common.errors import SpaError

PARTIAL = ".partial"


def _beside(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}{PARTIAL}")


def _copy_access(old: Path, new: Path) -> None:
    with suppress(PermissionError):  # a group that the writer is not in
        os.chown(new, -1, old.stat().st_gid)
    shutil.copymode(old, new)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yields a name to write to, which becomes `path` only if the block succeeds."""
    if path.is_char_device() or path.is_fifo():  # such as /dev/null, which must not be replaced
        yield path
        return
    partial = _beside(path := path.resolve())
    try:
        if replacing := path.is_file():
            partial.touch(0o600)
        yield partial
        with partial.open("rb") as written:
            os.fsync(written.fileno())
        if replacing:
            _copy_access(path, partial)
        partial.replace(path)
    except OSError as error:
        if error.filename in (None, str(partial)):
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yields a folder to fill, which replaces `path` only if the block succeeds."""
    partial, old = _beside(path := path.resolve()), _beside(path)
    partial.mkdir(0o700 if path.exists() else 0o777)
    try:
        yield partial
        if path.exists():
            for name in (
                ".",
                *(
                    own.name
                    for own in partial.iterdir()
                    if (path / own.name).exists() and not own.is_symlink()
                ),
            ):
                _copy_access(path / name, partial / name)
            path.rename(old)
        partial.rename(path)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
        if path.exists():
            shutil.rmtree(old, ignore_errors=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_bytes(text.encode())


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise SpaError(
            f"{path} is damaged ({error}). Restore it, or delete it and make it again."
        ) from None


def link_or_copy(source: Path, target: Path) -> None:
    """Gives a file that never changes a second name, without a second copy where the file system allows."""
    target.unlink(missing_ok=True)
    with atomic(target) as partial:
        try:
            os.link(source, partial)
        except OSError:
            shutil.copyfile(source, partial)


def file_hash(path: Path, algorithm: str = "sha256") -> str:
    digest = hashlib.new(algorithm, usedforsecurity=False)
    with path.open("rb") as stream:
        while block := stream.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def value_hash(value: Any) -> str:
    """The SHA-256 of a JSON value, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def human_size(size: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if size < 1000:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:.3g} TB"
