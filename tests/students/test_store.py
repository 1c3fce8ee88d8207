import fcntl
import os

import h5py
import numpy as np
import pytest
import torch

from random_checkpoints import random_checkpoint, random_sentences
from spa_nmt.common.errors import SpaError
from spa_nmt.models.architecture import OUTPUT_BIAS
from spa_nmt.models.checkpoint import load_checkpoint, save_checkpoint
from spa_nmt.students.store.layout import Identity, record_type
from spa_nmt.students.store.reader import Store, widen
from spa_nmt.students.store.writer import top_predictions, write_shard

pytestmark = pytest.mark.engine

IDENTITY = Identity("c", "d", "t")
SIZES = np.array([3, 1, 7, 2, 5, 4], np.int32)


def write(folder, types=50_000):
    """Writes two shards in batches that are out of order. Returns their paths and the records."""
    rng = np.random.default_rng(0)
    record = record_type(2, 4, types)
    sentences = [np.zeros(size, record) for size in SIZES]
    for rows in sentences:
        rows["ids"] = rng.integers(types - 100, types, rows["ids"].shape)
        rows["log_probs"] = -rng.random(rows["log_probs"].shape)
        rows["rest"] = -rng.random(rows["rest"].shape)
    paths = [folder / "a.h5", folder / "b.h5"]
    for path, first, batches in zip(paths, (0, 4), ([[2, 0], [3, 1]], [[5, 4]]), strict=True):
        with write_shard(path, IDENTITY, first, SIZES[first : first + 4], record, types) as put:
            for batch in batches:
                put(batch, np.concatenate([sentences[n] for n in batch]))
    return paths, sentences


@pytest.mark.parametrize("types", [50_000, 70_000])
def test_sentences_come_back_by_id(tmp_path, types):
    paths, sentences = write(tmp_path, types)
    expected = np.concatenate([sentences[n] for n in (5, 0, 2)])
    for name, values in zip(
        expected.dtype.names, widen(Store(paths, IDENTITY, 6).read([5, 0, 2])), strict=True
    ):
        np.testing.assert_array_equal(values.numpy(), expected[name])
    with h5py.File(paths[0]) as file:
        assert file["records"].chunks is None
        np.testing.assert_array_equal(file["records"][:], np.concatenate(sentences[:4]))


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
def test_loader_workers_read_the_same_rows(tmp_path):
    store = Store(write(tmp_path)[0], IDENTITY, 6)
    loaders = (
        torch.utils.data.DataLoader(range(6), 2, collate_fn=store.read, num_workers=n)
        for n in (0, 4)
    )
    torch.testing.assert_close(*map(list, loaders), rtol=0, atol=0)


def test_hdf5_locks_are_not_needed(tmp_path):
    paths, _ = write(tmp_path)
    with paths[0].open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert len(Store(paths, IDENTITY, 6).records([0])) == 3


@pytest.mark.parametrize("name", ["corpus", "dictionary", "teacher"])
def test_a_store_of_something_else_is_refused_by_name(tmp_path, name):
    with pytest.raises(SpaError, match=f"a.h5 was made from another {name}"):
        Store(write(tmp_path)[0], Identity(**{**vars(IDENTITY), name: "other"}), 6)


def test_truncated_incomplete_and_newer_stores_are_refused(tmp_path):
    paths, _ = write(tmp_path)
    with pytest.raises(SpaError, match="holds 4 of 6 sentences"):
        Store(paths[:1], IDENTITY, 6)
    opened = Store(paths, IDENTITY, 6)
    with h5py.File(paths[1]) as file:
        end = file["records"].id.get_offset() + file["records"].nbytes
    os.truncate(paths[1], end - 10)
    for read in (lambda: Store(paths, IDENTITY, 6), lambda: opened.records([5])):
        with pytest.raises(SpaError, match=r"b\.h5 is .*truncated"):
            read()
    with h5py.File(paths[0], "r+") as file:
        file.attrs["version"] = 2
    with pytest.raises(SpaError, match="format version 2"):
        Store(paths, IDENTITY, 6)


def test_an_unfinished_shard_leaves_no_file(tmp_path):
    with (
        pytest.raises(RuntimeError),
        write_shard(tmp_path / "a.h5", IDENTITY, 0, SIZES, record_type(1, 2, 9), 9),
    ):
        pass
    assert not list(tmp_path.iterdir())


def test_the_remaining_mass_survives_when_the_top_rounds_to_one():
    ids, top, rest = top_predictions(torch.tensor([[0.0, 40, 0, 0]]), 1)
    assert (ids.item(), top.item(), rest.item()) == (1, 0, pytest.approx(np.log(3) - 40))


def test_a_constant_on_marians_biases_changes_no_stored_prediction(tmp_path):
    def predictions(shift):
        checkpoint = random_checkpoint("marian", 40)
        checkpoint.weights[OUTPUT_BIAS].add_(shift)[-1] = 0  # <pad>, as the converter leaves it
        save_checkpoint(tmp_path / f"{shift}.pt", checkpoint)
        teacher = load_checkpoint(tmp_path / f"{shift}.pt").network(torch.device("cpu"))
        sentences = teacher.pad(random_sentences(checkpoint.special, 40, 3, seed=0))
        states = teacher.force(teacher.encode(sentences), sentences)
        return top_predictions(teacher.logits(states), 8)

    ids, *masses = predictions(-15)
    assert ids.max() < 39
    torch.testing.assert_close(masses, list(predictions(0)[1:]), rtol=0, atol=1e-4)


def test_a_record_takes_4k_plus_4_bytes_a_member():
    assert record_type(5, 32, 32768).itemsize == 5 * (4 * 32 + 4)
