"""The reviewer's fitted parts, and their file. docs/review.md describes it."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save

from spa_nmt.common.errors import SpaError, check_version
from spa_nmt.common.files import atomic
from spa_nmt.review.adaptation import Adaptation
from spa_nmt.review.scale import Evidence, Scale, SoundRisks

VERSION = 2
_UPDATE_PREFIX = "encoder."  # of the arrays that update the encoder; version 1 has none
# Every head of version 1 has the same network, and these are its levels.
_PROSE_LEVELS_OF_VERSION_1 = (0.32, 0.277, 0.249, 0.213, 0.189, 0.166, 0.126, 0.076)
SHIPPED = Path(__file__).with_name("head.safetensors")


@dataclass(frozen=True)
class Head:
    """Holds everything, so that an adapted copy does not depend on the release that made it."""

    depth: int  # the encoder's layers that it reads
    comparison: dict[str, np.ndarray]  # that network's weights, in fp16
    scales: dict[Evidence, Scale]
    adaptations: dict[Evidence, Adaptation]
    # For a kind of evidence and a judge's name, how its penalty joins our risk.
    joins: dict[Evidence, dict[str, Adaptation]] = field(default_factory=dict)
    update: dict[str, np.ndarray] = field(default_factory=dict)  # of the encoder's top layers
    prose_levels: tuple[float, ...] = ()  # for each of `shares.PROSE_SHARES`

    def sound_risks(self, evidence: Evidence) -> SoundRisks:
        """Returns those of the user's labels, if any have adapted this kind of evidence."""
        return (self.adaptations.get(evidence) or self.scales[evidence]).sound

    def save(self, path: Path) -> None:
        described = {
            "version": VERSION,
            "depth": self.depth,
            "prose_levels": self.prose_levels,
            "scales": {name: asdict(scale) for name, scale in self.scales.items()},
            "adaptations": {name: asdict(fitted) for name, fitted in self.adaptations.items()},
        }
        if self.joins:
            described["joins"] = {
                evidence: {name: asdict(fitted) for name, fitted in joins.items()}
                for evidence, joins in self.joins.items()
            }
        arrays = {**self.comparison, **self.update}
        with atomic(path) as partial:
            partial.write_bytes(save(arrays, {"json": json.dumps(described, allow_nan=False)}))

    @classmethod
    def load(cls, path: Path) -> "Head":
        if not path.is_file():
            raise SpaError(f"The head {path} is not a file.", "`spa calibrate --labels` makes one.")
        try:
            with safe_open(path, "np") as file:
                described = json.loads(file.metadata()["json"])
            check_version(str(path), described.get("version"), VERSION)
            scales = {
                name: Scale(**{**fields, "sound": SoundRisks(**fields["sound"])})
                for name, fields in described["scales"].items()
            }
            adaptations = _adaptations(described["adaptations"])
            joins = {name: _adaptations(item) for name, item in described.get("joins", {}).items()}
            arrays = load_file(path)
            update = {name: arrays[name] for name in arrays if name.startswith(_UPDATE_PREFIX)}
            comparison = {name: arrays[name] for name in arrays if name not in update}
            is_version_1 = described["version"] == 1
            levels = _PROSE_LEVELS_OF_VERSION_1 if is_version_1 else described["prose_levels"]
            depth = described["depth"]
            return cls(depth, comparison, scales, adaptations, joins, update, tuple(levels))
        except (SafetensorError, KeyError, TypeError, ValueError, AttributeError) as error:
            raise SpaError(
                f"{path} is damaged, or is not a reviewer's head ({error!r}).",
                "Make it again with `spa calibrate --labels`.",
            ) from None


def _adaptations(described: dict[Any, Any]) -> dict[Any, Adaptation]:
    return {
        name: Adaptation(**{**fields, "sound": SoundRisks(**fields["sound"])})
        for name, fields in described.items()
    }
