"""Gives all the ranks of a run one copy of its store on their node's own disk, if that helps."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import torch

from spa_nmt.common.progress import log
from spa_nmt.students.store import disks
from spa_nmt.students.store.copying import growing_copy
from spa_nmt.students.store.reader import Store


@contextmanager
def store_on_local_disk(store: Store | None, is_leader: bool, ranks: int) -> Iterator[None]:
    """Every rank enters this. The leader copies the store to TMPDIR, and tells the others where."""
    with ExitStack() as stack:
        if store and store.is_shared:
            message = [_start_copy(store, stack) if is_leader else None]
            if ranks > 1:
                torch.distributed.broadcast_object_list(message)
            if copy := message[0]:
                stack.enter_context(store.using_copy(copy))
        yield


def _start_copy(store: Store, stack: ExitStack) -> Path | None:
    folder = Path(tempfile.gettempdir())
    if reason := disks.why_unfit(folder, sum(store.shard_sizes.values())):
        log.info(f"The store is read where it is, many sentences at a time, because {reason}.")
        return None
    return stack.enter_context(growing_copy(store.shard_sizes, folder))
