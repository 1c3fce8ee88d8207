"""Forced scoring: the log-probabilities of given targets. An ensemble's are of its mean probabilities."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from spa_nmt.kernels.tensors import chunk_rows, spans
from spa_nmt.models.network import Network


def mean_log_probs(networks: Sequence[Network], states: Sequence[Tensor]) -> Tensor:
    """ln of the members' mean probabilities, [n, V]."""
    if len(networks) == 1:
        return networks[0].logits(states[0]).log_softmax(-1)
    total = networks[0].logits(states[0]).softmax(-1)
    for network, own in zip(networks[1:], states[1:], strict=True):
        total += network.logits(own).softmax(-1)
    return total.clamp_min_(1e-37).log_().sub_(math.log(len(networks)))


def forced_log_probs(
    networks: Sequence[Network], states: Sequence[Tensor], targets: list[list[int]]
) -> list[np.ndarray]:
    """Of each target's tokens, from the states that each member's `force` gave."""
    tokens = torch.tensor([token for ids in targets for token in ids], device=networks[0].device)
    parts = [
        mean_log_probs(networks, [own[chunk] for own in states]).gather(1, tokens[chunk, None])
        for chunk in spans(len(tokens), chunk_rows(networks[0].vocabulary_size, tokens.device))
    ]
    return np.split(torch.cat(parts)[:, 0].cpu().numpy(), np.cumsum(list(map(len, targets)))[:-1])
