"""Reads the store by sentence id.

h5py only finds where a shard's records lie. Each sentence is then one positional read, which is
quicker than a slice through h5py, and is safe in a data loader's forked workers.
"""

import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import h5py
import numpy as np
import torch
from torch import Tensor

from spa_nmt.common.errors import SpaError, check_version
from spa_nmt.students.store.layout import OFFSETS, RECORDS, VERSION, Identity

_REMEDY = "Delete its folder and run again."


class Store:
    """The shards that together hold the predictions for a corpus of so many `sentences`."""

    record: np.dtype
    vocabulary_size: int
    sizes: np.ndarray  # each sentence's number of target tokens

    def __init__(self, shards: Sequence[Path], identity: Identity, sentences: int) -> None:
        self._paths = list(shards)
        self._descriptors: dict[int, int] = {}  # of the shards that are open, by their number
        self._opened_by = os.getpid()
        self._first_sentences: list[int] = []
        sizes = []
        byte_positions = []
        stored_sentences = 0
        for path in self._paths:
            first_byte, offsets = self._read_header(path, identity, stored_sentences)
            sizes.append(np.diff(offsets).astype(np.int32))
            byte_positions.append(first_byte + offsets[:-1] * self.record.itemsize)
            self._first_sentences.append(stored_sentences)
            stored_sentences += len(offsets) - 1
        if stored_sentences != sentences:
            raise SpaError(
                f"The store {shards[0]} holds {stored_sentences:,} of {sentences:,} sentences. "
                f"{_REMEDY}"
            )
        self.sizes = np.concatenate(sizes)
        self._byte_positions = np.concatenate(byte_positions)

    def _read_header(
        self, path: Path, identity: Identity, first_sentence: int
    ) -> tuple[int, np.ndarray]:
        """Checks a shard, and returns the byte at which its records start, and its offsets."""
        try:
            with h5py.File(path, "r", locking=False) as file:
                _check_attributes(path, file.attrs, identity, first_sentence)
                records = file[RECORDS]
                self.record = records.dtype
                self.vocabulary_size = int(file.attrs["types"])
                first_byte = records.id.get_offset() or 0
                if path.stat().st_size < first_byte + records.nbytes:
                    raise OSError("it ends before its last record")
                return first_byte, file[OFFSETS][:]
        except (OSError, KeyError) as error:
            raise SpaError(
                f"The store {path} is missing, truncated or damaged ({error}). {_REMEDY}"
            ) from None

    def _descriptor(self, shard: int) -> int:
        if self._opened_by != os.getpid():  # a forked worker opens the files for itself
            self._descriptors = {}
            self._opened_by = os.getpid()
        if shard not in self._descriptors:
            self._descriptors[shard] = os.open(self._paths[shard], os.O_RDONLY)
        return self._descriptors[shard]

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_descriptors": {}}

    def __del__(self) -> None:
        for descriptor in self._descriptors.values():
            os.close(descriptor)

    def records(self, sentences: Sequence[int] | np.ndarray) -> np.ndarray:
        """Returns the records of these sentences' tokens, end to end."""
        ids = np.asarray(sentences)
        shards = np.searchsorted(self._first_sentences, ids, side="right") - 1
        starts = self._byte_positions[ids]
        lengths = self.sizes[ids].astype(np.int64) * self.record.itemsize
        buffer = np.empty(lengths.sum(), np.uint8)
        unfilled = buffer.data
        for shard, start, length in zip(
            shards.tolist(), starts.tolist(), lengths.tolist(), strict=True
        ):
            bytes_read = os.preadv(self._descriptor(shard), [unfilled[:length]], start)
            if bytes_read != length:
                raise SpaError(f"The store {self._paths[shard]} is truncated. {_REMEDY}")
            unfilled = unfilled[length:]
        return buffer.view(self.record)

    def read(self, sentences: Sequence[int] | np.ndarray) -> dict[str, Tensor]:
        """Returns the records' fields as tensors that are as narrow as the file's.

        Narrow tensors cross cheaply from a loader to the device, where `widen` finishes them.
        """
        records = self.records(sentences)
        signed_ids = records["ids"].view(f"<i{records['ids'].itemsize}")  # torch lacks uint16
        fields = {"ids": signed_ids, "log_probs": records["log_probs"], "rest": records["rest"]}
        return {name: torch.from_numpy(values.copy()) for name, values in fields.items()}


def _check_attributes(
    path: Path, attributes: h5py.AttributeManager, identity: Identity, first_sentence: int
) -> None:
    check_version(f"The store {path}", int(attributes.get("version", 0)), VERSION)
    for name, expected in asdict(identity).items():
        if attributes[name] != expected:
            raise SpaError(f"The store {path} was made from another {name}. {_REMEDY}")
    if attributes["first_sentence"] != first_sentence:
        raise SpaError(f"The store {path} does not start at sentence {first_sentence}. {_REMEDY}")


def widen(stored: dict[str, Tensor]) -> tuple[Tensor, Tensor, Tensor]:
    """Turns what `Store.read` gave into int64 ids, fp32 log-probabilities and the fp32 rest."""
    ids = stored["ids"].long()
    if stored["ids"].dtype == torch.int16:
        ids &= 0xFFFF  # they were unsigned in the file
    return ids, stored["log_probs"].float(), stored["rest"].float()
