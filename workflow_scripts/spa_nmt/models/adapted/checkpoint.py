"""A member whose weights are only what was added to a frozen base."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spa_nmt.common.errors import SpaError
from spa_nmt.models.adapted.description import (
    LORA_DOWN,
    LORA_UP,
    SCALE_DOWN,
    Adapted,
    adapted_layers,
    require_llm_extra,
)
from spa_nmt.models.architecture import SCALE_HEAD
from spa_nmt.models.weights import Checkpoint, shapes_of

if TYPE_CHECKING:
    import torch

    from spa_nmt.models.adapted.network import AdaptedNetwork

BASE = "members.base"  # the folder of the base, in a bundle and beside an imported checkpoint


@dataclass
class AdaptedCheckpoint(Checkpoint):
    """`weights` holds an adapter and a scale head, either of which may be absent."""

    architecture: Adapted
    base: Path = Path(BASE)  # a folder that transformers loads

    def with_absent_class_masked(self) -> "AdaptedCheckpoint":
        """The base's files never change, so the network masks that class as it loads them."""
        return self

    def check(self, origin: object, vocabulary_size: int) -> None:
        """Refuses weights that are no adapter or scale head for this model. `origin` is named."""
        actual = shapes_of(self.weights)
        rank = self.architecture.rank
        expected: dict[str, tuple[int, ...]] = {}
        for layer in adapted_layers(list(actual)):
            down, up = layer + LORA_DOWN, layer + LORA_UP
            expected[down] = (rank, actual[down][-1])
            expected[up] = (actual.get(up, (0,))[0], rank)
        if SCALE_DOWN in actual:
            scale_rank = actual[SCALE_DOWN][0]
            expected[SCALE_DOWN] = (scale_rank, self.architecture.decoder_embed_dim)
            expected[f"{SCALE_HEAD}.weight"] = (vocabulary_size, scale_rank)
            expected[f"{SCALE_HEAD}.bias"] = (vocabulary_size,)
        for name in sorted(expected.keys() | actual.keys()):
            if expected.get(name) != actual.get(name):
                raise SpaError(f"{origin}: the weight {name} does not fit this model.")

    def network(self, device: "torch.device", precision: str = "fp32") -> Any:
        return networks_on_one_base([self], device, precision)[0]


def count_parameters(members: Sequence[Checkpoint]) -> int:
    """Counts the members' weights, and once for each base those of the base."""
    bases = {
        member.base: member.architecture.parameters
        for member in members
        if isinstance(member, AdaptedCheckpoint)
    }
    shapes = (shape for member in members for shape in shapes_of(member.weights).values())
    return sum(bases.values()) + sum(map(math.prod, shapes))


def networks_on_one_base(
    members: Sequence[AdaptedCheckpoint], device: "torch.device", precision: str
) -> list["AdaptedNetwork"]:
    """Loads the base once. A single member's adapter is merged into it, which makes it free."""
    require_llm_extra()
    from spa_nmt.models.adapted.base import Base
    from spa_nmt.models.adapted.kinds import frozen_network

    first = members[0]
    if any(member.base != first.base for member in members):
        raise SpaError("The members of an ensemble must be adapters of one and the same model.")
    base = Base(first.base, first.architecture, first.special, precision)
    networks = [frozen_network(base, member, device) for member in members]
    base.move_to(device)
    if len(members) == 1:
        base.merge_adapters()
    return networks
