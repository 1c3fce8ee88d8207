"""A store on a shared file system: its copy on the node's disk, and reading it without one.

No shared file system is mounted here, so `file_system` is made to name one.
"""

import errno
import logging
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import torch

from random_checkpoints import nearby_checkpoint, random_checkpoint
from small_runs import LAPLACE, VOCABULARY, run_from, with_store
from spa_nmt.common.artefacts import STATE, STOP
from spa_nmt.common.errors import SpaError
from spa_nmt.students.store import copying, disks
from spa_nmt.students.store.layout import Identity, record_type
from spa_nmt.students.store.reader import Store
from spa_nmt.students.store.writer import write_shard
from spa_nmt.training import train
from spa_nmt.training.local_store import store_on_local_disk
from spa_nmt.training.run import Interrupted
from two_ranks import assert_same_results, environment, twin_of

pytestmark = [
    pytest.mark.engine,
    pytest.mark.usefixtures("restored_environment"),
    pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::UserWarning"),
]

IDENTITY = Identity("c", "d", "t")
SENTENCES = 60
PATIENCE = 60  # seconds, for what should take a moment


@pytest.fixture
def node_disk(tmp_path, monkeypatch):
    """Makes TMPDIR a folder on a node's own SSD, and all else shared."""
    folder = tmp_path / "node"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setattr(disks, "file_system", lambda path: "xfs" if path == folder else "lustre")
    monkeypatch.setattr(disks, "is_spinning", lambda path: False)
    monkeypatch.setattr(disks, "SHARE_LEFT_FREE", 0)
    monkeypatch.setattr(copying, "BLOCK_BYTES", 1000)
    return folder


@pytest.fixture
def stored(tmp_path, node_disk):
    """Returns a store of three shards, and a check that shuffled batches of it read rightly."""
    rng = np.random.default_rng(0)
    record = record_type(2, 4, 100)
    sizes = rng.integers(1, 12, SENTENCES)
    sentences = [np.frombuffer(rng.bytes(size * record.itemsize), record) for size in sizes]
    paths = [tmp_path / f"{number}.h5" for number in range(3)]
    for path, lines in zip(paths, np.split(np.arange(SENTENCES), [7, 40]), strict=True):
        with write_shard(path, IDENTITY, lines[0], sizes[lines], record, 100) as put:
            put(lines, np.concatenate([sentences[line] for line in lines]))
    store = Store(paths, IDENTITY, SENTENCES)

    def check():
        for batch in np.split(rng.permutation(SENTENCES), [1, 8]):
            if rng.random() < 0.5:
                store.read_ahead(rng.permutation(batch))
            expected = b"".join(sentences[line].tobytes() for line in batch)
            assert store.records(batch).tobytes() == expected

    return store, check


def copies_in(folder, process="self"):
    """Returns the sizes of the files there that a process holds open, with a name or without."""
    sizes = {}
    for link in Path(f"/proc/{process}/fd").iterdir():
        with suppress(FileNotFoundError):  # It has been closed since.
            if os.path.realpath(link).startswith(f"{folder}/"):
                sizes[link.stat().st_ino] = link.stat().st_size
    return list(sizes.values())


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_once_it_is_copied_the_shared_store_is_not_read(stored, node_disk):
    store, check = stored
    with store_on_local_disk(store, is_leader=True, ranks=1):
        wait_until(lambda: copies_in(node_disk) == [sum(store.shard_sizes.values())])
        for path in store.shard_sizes:
            os.truncate(path, 0)
        check()
    assert not copies_in(node_disk) and not list(node_disk.iterdir())


def test_a_copy_that_ends_at_any_byte_changes_no_record(stored, tmp_path):
    store, check = stored
    whole = b"".join(path.read_bytes() for path in store.shard_sizes)
    for end in range(0, len(whole), 211):
        (tmp_path / "copy").write_bytes(whole[:end])
        with store.using_copy(tmp_path / "copy"):
            check()


def test_a_copy_that_is_emptied_during_a_batch_changes_no_record(stored, tmp_path):
    store, _ = stored
    expected = store.records(range(SENTENCES)).tobytes()
    (tmp_path / "copy").write_bytes(b"".join(path.read_bytes() for path in store.shard_sizes))
    with store.using_copy(tmp_path / "copy"):
        store.read_ahead(range(SENTENCES))
        os.truncate(tmp_path / "copy", 0)
        assert store.records(range(SENTENCES)).tobytes() == expected


def test_without_a_copy_the_reads_of_a_batch_wait_together(stored, monkeypatch):
    store, _ = stored
    all_waiting = threading.Barrier(30, timeout=PATIENCE)
    read = os.pread

    def read_when_all_wait(*arguments):
        all_waiting.wait()
        return read(*arguments)

    monkeypatch.setattr(os, "pread", read_when_all_wait)
    monkeypatch.delattr(os, "preadv")  # which reads one sentence after another
    assert len(store.records(range(30))) == store.sizes[:30].sum()


def test_a_shared_store_that_is_cut_short_is_named(stored):
    store, _ = stored
    os.truncate(list(store.shard_sizes)[2], 100)
    with pytest.raises(SpaError, match=r"2\.h5 is truncated"):
        store.records([0, SENTENCES - 1])


def test_workers_that_are_forked_after_a_read_have_threads_of_their_own(stored):
    store, check = stored
    check()

    def batches(workers):
        loader = torch.utils.data.DataLoader(
            range(SENTENCES),
            20,
            collate_fn=lambda lines: store.records(lines).tobytes(),
            num_workers=workers,
            timeout=PATIENCE if workers else 0,
        )
        return list(loader)

    assert batches(workers=2) == batches(workers=0)


@pytest.mark.parametrize(
    ("name", "answer", "reason"),
    [
        ("file_system", "tmpfs", "is on tmpfs, and not on a disk of this node"),
        ("file_system", "gpfs", "is on gpfs, and not on a disk of this node"),
        ("is_spinning", True, "is on a spinning disk"),
        ("room_in", 2000, "has room for 2 kB of its"),
    ],
)
def test_an_unfit_tmpdir_gets_no_copy(stored, node_disk, monkeypatch, caplog, name, answer, reason):
    store, check = stored
    monkeypatch.setattr(disks, name, lambda path: answer)
    with caplog.at_level(logging.INFO, "spa"), store_on_local_disk(store, True, ranks=1):
        assert not copies_in(node_disk)
        check()
    assert f"{node_disk} {reason}" in caplog.text


def test_a_store_on_the_nodes_own_disk_is_not_copied(stored, node_disk, monkeypatch):
    monkeypatch.setattr(disks, "file_system", lambda path: "xfs")
    store = Store(list(stored[0].shard_sizes), IDENTITY, SENTENCES)
    with store_on_local_disk(store, is_leader=True, ranks=1):
        assert not copies_in(node_disk)


def test_real_memory_is_not_taken_for_a_disk():
    assert "/dev/shm is on tmpfs" in disks.why_unfit(Path("/dev/shm"), size=1)


@pytest.mark.parametrize("cause", ["other jobs", "a quota"])
def test_a_disk_that_fills_gets_its_space_back(stored, node_disk, monkeypatch, caplog, cause):
    store, check = stored

    def room_until_some_is_copied(folder):
        if sum(copies_in(folder)) < 5000:
            return 10**9
        if cause == "a quota":
            raise OSError(errno.EDQUOT, os.strerror(errno.EDQUOT))
        return 0

    monkeypatch.setattr(disks, "room_in", room_until_some_is_copied)
    with store_on_local_disk(store, is_leader=True, ranks=1):
        wait_until(lambda: "the store could not be copied" in caplog.text)
        assert copies_in(node_disk) == [0]
        check()


def test_a_killed_job_leaves_nothing_on_the_disk(tmp_path, node_disk):
    (tmp_path / "shard").write_bytes(bytes(5000))
    job = """
import sys
from pathlib import Path
from spa_nmt.students.store import copying, disks
disks.SHARE_LEFT_FREE = 0
with copying.growing_copy({Path("shard"): 5000}, Path("node")):
    sys.stdin.read()
"""
    command = [sys.executable, "-c", job]
    with subprocess.Popen(command, cwd=tmp_path, env=environment(), stdin=subprocess.PIPE) as held:
        wait_until(lambda: copies_in(node_disk, held.pid) == [5000])
        held.kill()
    assert held.returncode == -signal.SIGKILL
    assert not list(node_disk.iterdir())


def test_training_stops_during_a_long_copy_and_ends_as_without_one(
    tmp_path, node_disk, monkeypatch
):
    start = random_checkpoint("fairseq", VOCABULARY)
    run = with_store(run_from(start, tmp_path / "run", LAPLACE, [nearby_checkpoint(start, 1)]))
    with monkeypatch.context() as patch:
        patch.setattr(disks, "file_system", lambda path: "xfs")
        train(run)

    blocks = copying._blocks
    has_begun = threading.Event()

    def endless_blocks(shard_sizes):
        has_begun.set()
        yield next(blocks(shard_sizes))
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            time.sleep(0.01)
            yield b""
        has_begun.clear()  # Training has waited for the copy.

    stopped = twin_of(run)
    Path(stopped.folder, STOP).touch()
    with monkeypatch.context() as patch, pytest.raises(Interrupted):
        patch.setattr(copying, "_blocks", endless_blocks)
        train(stopped)
    assert has_begun.is_set() and Path(stopped.folder, STATE).exists()
    assert not copies_in(node_disk)

    Path(stopped.folder, STOP).unlink()
    train(stopped)
    assert_same_results(stopped, run)
