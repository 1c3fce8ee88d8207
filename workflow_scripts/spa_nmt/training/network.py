"""Our own networks as torch modules, so that the code that trains is the code that decodes."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from spa_nmt.models.architecture import TARGET_EMBEDDING
from spa_nmt.models.dropout import Dropout
from spa_nmt.models.weights import Checkpoint
from spa_nmt.students.base import INITIAL_LOG_SCALE
from spa_nmt.training.dropout import quick_dropout


class LastStates(NamedTuple):
    """What a model hands to the loss, which applies the output layer itself."""

    states: Tensor  # [n, d], one for each target token that is not padding
    output_weight: Tensor
    output_bias: Tensor | None
    logit_cap: float | None = None  # This and the next are as in a `Batch`.
    narrow_states: Tensor | None = None


class _RandomDropout(Dropout):
    """Ordinary dropout with fresh masks, in the place of the fixed masks that decoding uses."""

    in_attention = True

    def __init__(self) -> None:
        pass

    def __call__(self, x: Tensor, site: str, rate: float, positions: slice) -> Tensor:
        return quick_dropout(x, rate) if x.is_cpu else functional.dropout(x, rate)


class TrainableNetwork(torch.nn.Module):
    """A checkpoint whose weights are parameters, under the names that they have there."""

    def __init__(self, start: Checkpoint) -> None:
        super().__init__()
        self._description = replace(start, weights={})
        for name, weight in start.weights.items():
            self._add_parameter(name, torch.nn.Parameter(weight.clone()))
        if start.absent_class is not None:
            # Its embedding is the zeros that Marian's decoder starts from. CTranslate2 and Marian
            # itself do not store that row, so a student can be converted only if it stays as it is.
            name = start.architecture.ties().get(TARGET_EMBEDDING, TARGET_EMBEDDING)
            self.get_parameter(name).register_hook(partial(_with_zero_row, start.absent_class))

    def _add_parameter(self, name: str, parameter: torch.nn.Parameter) -> None:
        """A parameter's own name may hold no dots, so each part before one is an empty module."""
        *path, last = name.split(".")
        module: torch.nn.Module = self
        for part in path:
            if not hasattr(module, part):
                module.add_module(part, torch.nn.Module())
            module = getattr(module, part)
        module.register_parameter(last, parameter)

    def forward(self, sources: Tensor, targets: Tensor) -> LastStates:
        checkpoint = replace(self._description, weights=dict(self.named_parameters()))
        network = checkpoint.network(sources.device, "live")
        memory = network.encode(sources, _RandomDropout() if self.training else None)
        return LastStates(network.force(memory, targets), *network.output_layer())


def _with_zero_row(row: int, gradient: Tensor) -> Tensor:
    gradient = gradient.clone()
    gradient[row] = 0
    return gradient


def new_scale_head(dim: int, vocabulary_size: int, scale_start: str) -> torch.nn.Linear:
    """Returns a student's second output layer.

    A `random` one starts as any new linear layer does, and a `constant` one with one scale for
    every class. Both take the same draws from torch's generator, so nothing else differs.
    """
    head = torch.nn.Linear(dim, vocabulary_size)
    if scale_start == "constant":
        torch.nn.init.zeros_(head.weight)
        torch.nn.init.constant_(head.bias, INITIAL_LOG_SCALE)
    return head
