"""Applies output layers and a loss in one step, to a chunk of target positions at a time.

Each chunk's gradient is taken at once, in the buffer that held its logits. So no [n, V] activations
are kept for the backward pass, and none are computed twice.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.linalg import vector_norm

from spa_nmt.kernels.tensors import block_rows, chunk_rows, spans

HALF_GRADIENT_SCALE = 128.0  # lifts small probabilities out of fp16's denormal range
HALF_LIMIT = 2.0**15  # half of fp16's largest number

# It is given a range of positions and each projection's logits for them. It overwrites the logits
# with their gradients, and returns the loss followed by any other figures to sum.
BlockLoss = Callable[[slice, list[Tensor]], Tensor]
# The gradients so far, by the `id` of their tensor, since projections may share a tensor.
Gradients = dict[int, Tensor]


class Projection(NamedTuple):
    """An output layer and its input. The logits are `states @ weight.T + bias`.

    With a `cap` c, as in Gemma 2, each logit x then becomes c * tanh(x / c).
    """

    states: Tensor  # [n, d]
    weight: Tensor  # [V, d]
    bias: Tensor | None = None
    cap: float | None = None


def chunked_loss(
    projections: Sequence[Projection], loss: BlockLoss, in_blocks: bool = True
) -> tuple[Tensor, Tensor]:
    """Returns the differentiable loss, and all the figures of `loss` summed over the positions.

    With `in_blocks`, `loss` gets each chunk in blocks that are small enough for a CPU's cache.
    """
    inputs = _differentiable_inputs(projections)
    exact_type = torch.promote_types(projections[0].states.dtype, torch.float32)
    with torch.no_grad():
        gradients = {key: torch.zeros_like(x, dtype=exact_type) for key, x in inputs.items()}
        totals = _accumulate(projections, loss, in_blocks, gradients, exact_type)
    return _Precomputed.apply(totals[0], list(gradients.values()), *inputs.values()), totals


def _differentiable_inputs(projections: Sequence[Projection]) -> dict[int, Tensor]:
    if not torch.is_grad_enabled():
        return {}
    tensors = (tensor for projection in projections for tensor in projection[:3])
    return {id(tensor): tensor for tensor in tensors if tensor is not None and tensor.requires_grad}


def _accumulate(
    projections: Sequence[Projection],
    loss: BlockLoss,
    in_blocks: bool,
    gradients: Gradients,
    exact_type: torch.dtype,
) -> Tensor:
    """Adds every chunk's gradients to `gradients`, and returns the sums of the loss's figures."""
    states, weight, *_ = projections[0]
    vocabulary_size = len(weight)
    chunk_size = min(len(states), chunk_rows(vocabulary_size, states.device))
    block_size = block_rows(vocabulary_size, states.device) if in_blocks else chunk_size
    buffers = [layer.states.new_empty(chunk_size, vocabulary_size) for layer in projections]
    figures = []
    for chunk in spans(len(states), chunk_size):
        all_logits = [
            _logits(projection, chunk, buffer, exact_type)
            for projection, buffer in zip(projections, buffers, strict=True)
        ]
        slopes = [
            _apply_cap(logits, projection.cap)
            for projection, logits in zip(projections, all_logits, strict=True)
        ]
        for block in spans(chunk.stop - chunk.start, block_size):
            positions = slice(chunk.start + block.start, chunk.start + block.stop)
            figures.append(loss(positions, [logits[block] for logits in all_logits]))
        for projection, d_logits, slope in zip(projections, all_logits, slopes, strict=True):
            if slope is not None:
                d_logits.mul_(slope)
            _propagate(projection, chunk, d_logits, gradients)
    return torch.stack(figures).sum(0)


def _logits(projection: Projection, chunk: slice, buffer: Tensor, dtype: torch.dtype) -> Tensor:
    states = projection.states[chunk]
    product = torch.mm(states, projection.weight.T, out=buffer[: len(states)]).to(dtype)
    return product if projection.bias is None else product.add_(projection.bias)


def _apply_cap(logits: Tensor, cap: float | None) -> Tensor | None:
    """Caps the logits in place, if there is a cap, and returns the derivative of that."""
    if cap is None:
        return None
    slope = 1 - logits.div_(cap).tanh_().square()
    logits.mul_(cap)
    return slope


def _propagate(
    projection: Projection, chunk: slice, d_logits: Tensor, gradients: Gradients
) -> None:
    """Adds what a chunk's gradient by the logits means for the states, the weight and the bias."""
    states, weight, bias, _ = projection
    if id(bias) in gradients:
        gradients[id(bias)] += d_logits.sum(0)

    scale = None
    if d_logits.dtype != states.dtype:
        scale = _half_scale(d_logits, states[chunk], weight)
        d_logits = d_logits.mul_(scale).to(states.dtype)
    if id(states) in gradients:
        _add_product(gradients[id(states)][chunk], d_logits, weight, scale)
    if id(weight) in gradients:
        _add_product(gradients[id(weight)], d_logits.T, states[chunk], scale)


def _add_product(total: Tensor, left: Tensor, right: Tensor, scale: Tensor | None) -> None:
    """Adds `left @ right` to `total`. A `scale` is one that half-precision `left` was given."""
    if scale is None:
        total.addmm_(left, right)
    else:
        total.addcdiv_(left @ right, scale)


def _half_scale(d_logits: Tensor, states: Tensor, weight: Tensor) -> Tensor:
    """Returns a factor for the gradient at which neither of its products can overflow.

    fairseq's loss scale is applied after these products, too late to help. bf16 has the range of
    fp32, and needs none.
    """
    if states.dtype != torch.float16:
        return d_logits.new_ones(1)
    weight_bound = vector_norm(d_logits, 1, 0).max() * vector_norm(states, torch.inf).clamp_min(1)
    states_bound = vector_norm(d_logits, 1, 1).max() * vector_norm(weight, torch.inf).clamp_min(1)
    largest = torch.maximum(weight_bound, states_bound)
    return (HALF_LIMIT / largest).clamp_max(HALF_GRADIENT_SCALE).view(1)


class _Precomputed(torch.autograd.Function):
    """Joins a value to autograd's graph, with gradients by its inputs that are known already."""

    @staticmethod
    def forward(ctx: Any, value: Tensor, gradients: list[Tensor], *inputs: Tensor) -> Tensor:
        ctx.gradients = gradients
        return value.clone()

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        gradients = ctx.gradients
        ctx.gradients = None  # so that their memory is free once autograd has used them
        return None, None, *(gradient.mul_(upstream) for gradient in gradients)
