"""A network's weights, in memory or still in their file. Nothing here needs torch until a tensor is asked for."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from safetensors import safe_open

from spa_nmt.common.errors import SpaError
from spa_nmt.models.architecture import SCALE_HEAD, T5, Architecture, Shapes
from spa_nmt.text.dictionary import SPECIAL_IDS
from spa_nmt.text.tokenizer import SpecialIds

if TYPE_CHECKING:
    import torch

    from spa_nmt.models.transformer import Transformer


class StoredWeights(Mapping[str, "torch.Tensor"]):
    """Those of a safetensors file, each read when it is asked for."""

    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        with safe_open(path, "np") as file:
            self.shapes: Shapes = {
                name: tuple(file.get_slice(name).get_shape()) for name in list(file.keys())
            }

    def array(self, name: str, rows: slice | None = None) -> np.ndarray:
        with safe_open(self._path, "np") as file:
            return file.get_slice(name)[rows] if rows else file.get_tensor(name)

    def __getitem__(self, name: str) -> "torch.Tensor":
        import torch

        if name not in self:
            raise KeyError(name)
        return torch.from_numpy(self.array(name))

    def __contains__(self, name: object) -> bool:
        return name in self.shapes

    def __iter__(self) -> Iterator[str]:
        return iter(self.shapes)

    def __len__(self) -> int:
        return len(self.shapes)


def shapes_of(weights: Mapping[str, "torch.Tensor"]) -> Shapes:
    return (
        weights.shapes
        if isinstance(weights, StoredWeights)
        else {name: (*own.shape,) for name, own in weights.items()}
    )


@dataclass
class Checkpoint:
    architecture: Architecture
    weights: Mapping[str, "torch.Tensor"]  # each distinct weight, under fairseq's name
    student: str = "categorical"
    special: SpecialIds = SPECIAL_IDS

    @property
    def has_scale(self) -> bool:
        return f"{SCALE_HEAD}.weight" in self.weights

    def array(self, name: str, rows: slice | None = None) -> np.ndarray:
        """A copy of one weight, or of some of its rows, in fp32."""
        if isinstance(self.weights, StoredWeights):
            return self.weights.array(name, rows).astype(np.float32, copy=False)
        return self.weights[name].numpy()[rows or slice(None)].astype(np.float32)

    def network(self, device: "torch.device", precision: str = "fp32") -> "Transformer":
        from spa_nmt.models.t5 import T5Network
        from spa_nmt.models.transformer import Transformer

        kind = T5Network if isinstance(self.architecture, T5) else Transformer
        return kind(self.architecture, self.weights, self.special, device, precision)


def check_weights(
    name: object,
    architecture: Architecture,
    weights: Mapping[str, "torch.Tensor"],
    sizes: tuple[int, int],
) -> None:
    """Refuses weights that are not exactly the architecture's, for dictionaries of these sizes."""
    expected, found = (
        architecture.shapes(*sizes, scale_head=f"{SCALE_HEAD}.weight" in weights),
        shapes_of(weights),
    )
    if odd := sorted(set(expected) ^ set(weights)):
        verb = "lacks" if odd[0] in expected else "has"
        raise SpaError(
            f"{name} {verb} the weight {odd[0]}, so it is not a transformer that spa-nmt can run."
        )
    for key, shape in expected.items():
        if found[key] != shape:
            hint = (
                " Give the dictionaries that it was trained with." if "embed_tokens" in key else ""
            )
            raise SpaError(f"{name}: {key} has the shape {found[key]}, not {shape}.{hint}")
