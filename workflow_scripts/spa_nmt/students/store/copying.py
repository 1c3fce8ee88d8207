"""Copies a store's shards, end to end, into one file on the node's own disk.

The copy is made in the background, so training neither waits for it nor is kept from stopping.
Its file has no name, so the system frees the space when the job ends, even if it is killed.
"""

import errno
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event, Thread

from spa_nmt.common.progress import log
from spa_nmt.students.store import disks

BLOCK_BYTES = 1 << 24


@contextmanager
def growing_copy(shard_sizes: dict[Path, int], folder: Path) -> Iterator[Path]:
    """Yields a path by which the user's other processes on this node can open the copy.

    Whatever can be read from it is right. If the copying fails, the file becomes empty.
    """
    is_over = Event()
    with tempfile.TemporaryFile(dir=folder, buffering=0) as copy:
        copying = Thread(target=_fill, args=(copy.fileno(), shard_sizes, folder, is_over))
        copying.start()
        try:
            yield Path(f"/proc/{os.getpid()}/fd/{copy.fileno()}")
        finally:
            is_over.set()
            copying.join()


def _fill(copy: int, shard_sizes: dict[Path, int], folder: Path, is_over: Event) -> None:
    try:
        for block in _blocks(shard_sizes):
            if is_over.is_set():
                return
            has_room = disks.room_in(folder) >= len(block)  # Other jobs may have taken it since.
            if not has_room or os.write(copy, block) < len(block):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            os.fdatasync(copy)  # Pages that wait to be written count against the job's memory.
    except OSError as error:
        os.ftruncate(copy, 0)
        log.warning(
            f"Warning: the store could not be copied to {folder} ({error}). It is read where it is."
        )
    else:
        log.info(f"The store has been copied to {folder}.")


def _blocks(shard_sizes: dict[Path, int]) -> Iterator[bytes]:
    """Yields exactly the stated bytes of each shard, since readers count on their places."""
    for path, size in shard_sizes.items():
        with path.open("rb") as shard:
            for start in range(0, size, BLOCK_BYTES):
                length = min(BLOCK_BYTES, size - start)
                block = shard.read(length)
                if len(block) < length:
                    raise OSError(f"{path} is truncated")
                yield block
