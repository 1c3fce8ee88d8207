"""What a shard of the store holds. docs/formats.md gives the reasons."""

from dataclasses import dataclass

import numpy as np

from spa_nmt.data.binarised import id_type

VERSION = 1
FILE = "predictions.h5"
RECORDS = "records"
OFFSETS = "offsets"


@dataclass(frozen=True)
class Identity:
    """Hashes of what the predictions were made from."""

    corpus: str
    dictionary: str
    teacher: str


def record_type(members: int, k: int, vocabulary_size: int) -> np.dtype:
    """One target token, with all members."""
    return np.dtype(
        [
            ("ids", id_type(vocabulary_size), (members, k)),
            ("log_probs", "<f2", (members, k)),
            ("rest", "<f4", (members,)),
        ]
    )
