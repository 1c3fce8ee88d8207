"""fairseq's memory-mapped corpus format (a .bin of ids and an .idx of lengths), without fairseq."""

import shutil
import struct
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from spa_nmt.common.errors import SpaError
from spa_nmt.common.files import atomic

_HEADER = struct.Struct("<9sQBQ")
_MAGIC = b"MMIDIDX\0\0"
_CODES: dict[np.dtype, int] = {np.dtype("<u2"): 8, np.dtype("<u4"): 9}


def id_type(vocabulary: int) -> np.dtype:
    return np.dtype("<u2" if vocabulary <= 2**16 else "<u4")


def write_binarised(
    prefix: Path, parts: Sequence[Path], sizes: np.ndarray, vocabulary: int
) -> None:
    """Joins files of raw ids, whose sentences have `sizes` tokens."""
    dtype = id_type(vocabulary)
    with atomic(Path(f"{prefix}.bin")) as partial, partial.open("wb") as out:
        for part in parts:
            with part.open("rb") as stream:
                shutil.copyfileobj(stream, out)
    with atomic(Path(f"{prefix}.idx")) as partial, partial.open("wb") as out:
        out.write(_HEADER.pack(_MAGIC, 1, _CODES[dtype], len(sizes)))
        out.write(sizes.astype("<i4", copy=False).data)
        pointers = np.cumsum(sizes, dtype="<i8")
        pointers -= sizes
        pointers *= dtype.itemsize
        out.write(pointers.data)


class Binarised:
    """One side of a corpus, by sentence id."""

    def __init__(self, prefix: Path) -> None:
        index = Path(f"{prefix}.idx")
        with index.open("rb") as stream:
            magic, _, code, count = _HEADER.unpack(stream.read(_HEADER.size))
        if magic != _MAGIC:
            raise SpaError(f"{index} is not a fairseq index. Delete its folder and run again.")
        dtype = next(dtype for dtype, known in _CODES.items() if known == code)
        self.sizes = np.memmap(index, "<i4", "r", _HEADER.size, (count,))
        self._pointers = np.memmap(index, "<i8", "r", _HEADER.size + 4 * count, (count,))
        self.ids = np.memmap(f"{prefix}.bin", dtype, "r")

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, sentence: int) -> list[int]:
        start = self._pointers[sentence] // self.ids.itemsize
        return self.ids[start : start + self.sizes[sentence]].tolist()
