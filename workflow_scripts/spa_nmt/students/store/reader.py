"""Reading the store by sentence id: one positional read a sentence, safe in forked loader workers."""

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
    def __init__(self, shards: Sequence[Path], identity: Identity, sentences: int) -> None:
        self._paths = list(shards)
        self._descriptors: dict[int, int] = {}
        self._owner = os.getpid()
        sizes, starts, self._first = [], [], [0]
        for path in self._paths:
            start, offsets = self._check(path, identity)
            sizes.append(np.diff(offsets).astype(np.int32))
            starts.append(start + offsets[:-1] * self.record.itemsize)
            self._first.append(self._first[-1] + len(offsets) - 1)
        if self._first[-1] != sentences:
            raise SpaError(
                f"The store {shards[0]} holds {self._first[-1]:,} of {sentences:,} sentences. {_REMEDY}"
            )
        self.sizes, self._starts = np.concatenate(sizes), np.concatenate(starts)

    def _check(self, path: Path, identity: Identity) -> tuple[int, np.ndarray]:
        try:
            with h5py.File(path, "r", locking=False) as file:
                check_version(f"The store {path}", int(file.attrs.get("version", 0)), VERSION)
                for name, expected in asdict(identity).items():
                    if file.attrs[name] != expected:
                        raise SpaError(f"The store {path} was made from another {name}. {_REMEDY}")
                if file.attrs["first_sentence"] != self._first[-1]:
                    raise SpaError(
                        f"The store {path} does not start at sentence {self._first[-1]}. {_REMEDY}"
                    )
                self.record, self.vocabulary_size = file[RECORDS].dtype, int(file.attrs["types"])
                start = file[RECORDS].id.get_offset() or 0
                if path.stat().st_size < start + file[RECORDS].nbytes:
                    raise OSError("it ends before its last record")
                return start, file[OFFSETS][:]
        except (OSError, KeyError) as error:
            raise SpaError(
                f"The store {path} is missing, truncated or damaged ({error}). {_REMEDY}"
            ) from None

    def _descriptor(self, shard: int) -> int:
        if self._owner != os.getpid():
            self._descriptors, self._owner = {}, os.getpid()
        if shard not in self._descriptors:
            self._descriptors[shard] = os.open(self._paths[shard], os.O_RDONLY)
        return self._descriptors[shard]

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_descriptors": {}}

    def __del__(self) -> None:
        for descriptor in self._descriptors.values():
            os.close(descriptor)

    def records(self, sentences: Sequence[int] | np.ndarray) -> np.ndarray:
        """The sentences' tokens, end to end."""
        ids = np.asarray(sentences)
        lengths = self.sizes[ids].astype(np.int64) * self.record.itemsize
        shards = np.searchsorted(self._first, ids, side="right") - 1
        buffer = np.empty(lengths.sum(), np.uint8)
        view, position = buffer.data, 0
        for shard, start, length in zip(
            shards.tolist(), self._starts[ids].tolist(), lengths.tolist(), strict=True
        ):
            if (
                os.preadv(self._descriptor(shard), [view[position : position + length]], start)
                != length
            ):
                raise SpaError(f"The store {self._paths[shard]} is truncated. {_REMEDY}")
            position += length
        return buffer.view(self.record)

    def read(self, sentences: Sequence[int] | np.ndarray) -> dict[str, Tensor]:
        """Tensors as narrow as the file's, to cross from a loader to the device; `widen` finishes them there."""
        records = self.records(sentences)
        ids = records["ids"].view(f"<i{records['ids'].itemsize}")  # torch has few unsigned types
        fields = {"ids": ids, "log_probs": records["log_probs"], "rest": records["rest"]}
        return {name: torch.from_numpy(values.copy()) for name, values in fields.items()}


def widen(stored: dict[str, Tensor]) -> tuple[Tensor, Tensor, Tensor]:
    ids = stored["ids"].long()
    return (
        ids & 0xFFFF if stored["ids"].dtype == torch.int16 else ids,
        stored["log_probs"].float(),
        stored["rest"].float(),
    )
