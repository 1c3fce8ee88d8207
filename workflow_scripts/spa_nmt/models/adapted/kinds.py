"""Chooses the network for a base."""

import torch

from spa_nmt.models.adapted.base import Base
from spa_nmt.models.adapted.causal import CausalNetwork
from spa_nmt.models.adapted.description import Adapted
from spa_nmt.models.adapted.encoder_decoder import EncoderDecoderNetwork
from spa_nmt.models.adapted.network import AdaptedNetwork
from spa_nmt.models.architecture import SCALE_HEAD
from spa_nmt.models.weights import Checkpoint


def network_class(architecture: Adapted) -> type[AdaptedNetwork]:
    return CausalNetwork if architecture.is_causal else EncoderDecoderNetwork


def frozen_network(base: Base, member: Checkpoint, device: torch.device) -> AdaptedNetwork:
    """Adds a member's adapter to a base, which is to be moved to `device` before it runs."""
    architecture = member.architecture
    assert isinstance(architecture, Adapted)
    adapter = base.load_adapter(member.weights, architecture)
    scale_head = {
        name: member.weights[name].to(device)
        for name in member.weights
        if name.startswith(SCALE_HEAD)
    }
    kind = network_class(architecture)
    return kind(base, adapter, scale_head, architecture, member.special, device)
