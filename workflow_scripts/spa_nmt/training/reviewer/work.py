"""What a fit has computed so far, so that one that is stopped and started again goes on."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from spa_nmt.common.files import atomic, value_hash


@dataclass(frozen=True)
class WorkFolder:
    """Names each file after a hash of its inputs, so that other inputs never find it."""

    folder: Path

    def path(self, name: str, inputs: Any, suffix: str) -> Path:
        return self.folder / f"{name}-{value_hash(inputs)[:16]}{suffix}"

    def array(self, name: str, inputs: Any, compute: Callable[[], np.ndarray]) -> np.ndarray:
        path = self.path(name, inputs, ".npy")
        if not path.is_file():
            computed = compute()
            with atomic(path) as partial, partial.open("wb") as stream:
                np.save(stream, computed)
        return np.load(path)
