"""The reviewer's fitted parts, and their file. docs/formats.md describes it."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save

from spa_nmt.common.errors import SpaError, check_version
from spa_nmt.common.files import atomic
from spa_nmt.models.bert import Updates
from spa_nmt.review.adaptation import Adaptation
from spa_nmt.review.scale import Evidence, Scale, SoundRisks

VERSION = 1
SHIPPED = Path(__file__).with_name("head.safetensors")
_COMPARISON = "comparison."
_UPDATE = "update."


@dataclass(frozen=True)
class Head:
    """Holds everything, so that an adapted copy does not depend on the release that made it."""

    depth: int  # the encoder's layers that it reads
    arrays: dict[str, np.ndarray]
    scales: dict[Evidence, Scale]
    adaptations: dict[Evidence, Adaptation]

    @classmethod
    def pack(cls, depth: int, comparison: dict[str, np.ndarray], updates: Updates) -> "Head":
        """Stores the comparison in fp16, and the updates in int8 with a step for each rank."""
        arrays = {
            _COMPARISON + name: array.astype(np.float16) for name, array in comparison.items()
        }
        for layer, (left, right) in updates.items():
            left_steps = np.abs(left).max(0, keepdims=True).clip(1e-12) / 127
            right_steps = np.abs(right).max(1, keepdims=True).clip(1e-12) / 127
            arrays[f"{_UPDATE}{layer}.left"] = np.rint(left / left_steps).astype(np.int8)
            arrays[f"{_UPDATE}{layer}.right"] = np.rint(right / right_steps).astype(np.int8)
            arrays[f"{_UPDATE}{layer}.steps"] = (left_steps * right_steps.T).astype(np.float32)
        return cls(depth, arrays, {}, {})

    def comparison(self) -> dict[str, np.ndarray]:
        return {
            name.removeprefix(_COMPARISON): array
            for name, array in self.arrays.items()
            if name.startswith(_COMPARISON)
        }

    def updates(self) -> Updates:
        updates = {}
        for name, steps in self.arrays.items():
            if name.endswith(".steps"):
                stem = name.removesuffix(".steps")
                left = self.arrays[f"{stem}.left"] * steps
                right = self.arrays[f"{stem}.right"].astype(np.float32)
                updates[stem.removeprefix(_UPDATE)] = left, right
        return updates

    def save(self, path: Path) -> None:
        described = {
            "version": VERSION,
            "depth": self.depth,
            "scales": {name: asdict(scale) for name, scale in self.scales.items()},
            "adaptations": {name: asdict(fitted) for name, fitted in self.adaptations.items()},
        }
        with atomic(path) as partial:
            partial.write_bytes(save(self.arrays, {"json": json.dumps(described, allow_nan=False)}))

    @classmethod
    def load(cls, path: Path) -> "Head":
        if not path.is_file():
            raise SpaError(f"The head {path} is not a file. `spa calibrate --labels` makes one.")
        try:
            with safe_open(path, "np") as file:
                described = json.loads(file.metadata()["json"])
            check_version(str(path), described.get("version"), VERSION)
            scales = {
                name: Scale(**{**fields, "sound": SoundRisks(**fields["sound"])})
                for name, fields in described["scales"].items()
            }
            adaptations = {
                name: Adaptation(**{**fields, "sound": SoundRisks(**fields["sound"])})
                for name, fields in described["adaptations"].items()
            }
            return cls(described["depth"], load_file(path), scales, adaptations)
        except (SafetensorError, KeyError, TypeError, ValueError, AttributeError) as error:
            raise SpaError(
                f"{path} is damaged, or is not a reviewer's head ({error!r}). "
                "Make it again with `spa calibrate --labels`."
            ) from None
