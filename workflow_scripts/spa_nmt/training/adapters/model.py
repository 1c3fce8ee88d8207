"""The part of an adapted model that is trained, as the torch module that a `SampleLoss` calls."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter, functional

from spa_nmt.models.adapted.base import Base, set_weights
from spa_nmt.models.adapted.checkpoint import AdaptedCheckpoint
from spa_nmt.models.adapted.description import adapted_layers
from spa_nmt.models.adapted.kinds import network_class
from spa_nmt.students import get_student
from spa_nmt.training.network import LastStates, new_scale_head


class TrainableAdapter(torch.nn.Module):
    """Its weights are in fp32 whatever the base's precision, so that small updates are not lost.

    It goes on from the adapter and the scale head of `start`, and makes those that are missing.
    With `only_head` the adapter stays as it is, or stays absent.
    """

    def __init__(
        self,
        base: Base,
        start: AdaptedCheckpoint,
        student: str,
        settings: dict[str, Any],
        only_head: bool,
        scale_start: str,
        device: torch.device,
    ) -> None:
        super().__init__()
        self._base = base
        self._only_head = only_head
        self._description = replace(start, weights={}, student=student)
        adapter, self._adapter_weights = self._add_adapter(start, settings)

        architecture = self._description.architecture
        self.decoder = torch.nn.Module()  # which gives the head the names that checkpoints use
        if get_student(student).has_scale:
            self.decoder.scale_head = _low_rank_head(
                architecture.decoder_embed_dim,
                settings["scale_rank"],
                len(base.output.weight),
                scale_start,
            )
            if start.has_scale and not only_head:
                set_weights(dict(self.named_parameters()), start.weights, torch.float32)
        self.to(device)

        kind = network_class(architecture)
        self.network = kind(base, adapter, {}, architecture, start.special, device)
        self.network.is_frozen = only_head

    def _add_adapter(
        self, start: AdaptedCheckpoint, settings: dict[str, Any]
    ) -> tuple[str | None, dict[str, Parameter]]:
        architecture = start.architecture
        layers = adapted_layers(list(start.weights))
        is_new = not layers
        if is_new and self._only_head:
            return None, {}
        if is_new:
            layers = self._base.layers_named(settings["modules"])
            architecture = replace(architecture, rank=settings["rank"], alpha=settings["alpha"])
            self._description.architecture = architecture
        name, weights = self._base.add_adapter(
            layers, architecture.rank, architecture.alpha, settings["dropout"]
        )
        set_weights(weights, weights if is_new else start.weights, torch.float32)
        return name, weights

    def trained_weights(self) -> dict[str, Parameter]:
        head = dict(self.named_parameters())
        return head if self._only_head else self._adapter_weights | head

    def checkpoint(self) -> AdaptedCheckpoint:
        weights = self._adapter_weights | dict(self.named_parameters())
        on_cpu = {name: weight.detach().cpu() for name, weight in weights.items()}
        return replace(self._description, weights=on_cpu)

    def forward(self, sources: Tensor, targets: Tensor) -> LastStates:
        base = self._base
        self.network.is_training = self.training
        with torch.autocast(sources.device.type, torch.bfloat16, base.dtype == torch.bfloat16):
            states = self.network.force(self.network.encode(sources), targets)
        narrow_states = None
        if head := getattr(self.decoder, "scale_head", None):
            narrow_states = functional.linear(states.float(), head.down)
        return LastStates(
            states, base.output.weight, base.output_bias, base.logit_cap, narrow_states
        )


def _low_rank_head(dim: int, rank: int, vocabulary_size: int, scale_start: str) -> torch.nn.Linear:
    """Returns a scale head with a projection, `down`, that at first keeps the size of a unit."""
    rank = min(rank, dim)
    head = new_scale_head(rank, vocabulary_size, scale_start)
    head.down = Parameter(torch.randn(rank, dim) / dim**0.5)
    return head
