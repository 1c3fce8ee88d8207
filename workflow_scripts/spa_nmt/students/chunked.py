"""Output layers and a loss in one step, a chunk of tokens at a time.

Each chunk's gradient is taken there and then, in the buffer that held its logits, so [tokens, V]
activations are neither kept nor recomputed.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from spa_nmt.kernels.tensors import block_rows, chunk_rows, spans

HALF_GRADIENT_SCALE = 128.0  # lifts small probabilities out of fp16's denormal range
HALF_LIMIT = 2.0**15  # half of fp16's largest number

# Given rows and each projection's logits for them: overwrites those with their gradients, returns the losses.
BlockLoss = Callable[[slice, list[Tensor]], Tensor]


class Projection(NamedTuple):
    states: Tensor  # [n, d]
    weight: Tensor  # [V, d]
    bias: Tensor | None = None


def chunked_loss(
    projections: Sequence[Projection], loss: BlockLoss, in_blocks: bool = True
) -> tuple[Tensor, Tensor]:
    """The differentiable loss (the first that `loss` returns), and all that it returns, summed over rows."""
    wanted = torch.is_grad_enabled()
    leaves = {
        id(x): x
        for projection in projections
        for x in projection
        if x is not None and x.requires_grad and wanted
    }
    with torch.no_grad():
        exact = torch.promote_types(projections[0].states.dtype, torch.float32)
        gradients = {key: torch.zeros_like(leaf, dtype=exact) for key, leaf in leaves.items()}
        totals = _accumulate(projections, loss, in_blocks, gradients, exact)
    return _Precomputed.apply(totals[0], list(gradients.values()), *leaves.values()), totals


def _accumulate(
    projections: Sequence[Projection],
    loss: BlockLoss,
    in_blocks: bool,
    gradients: dict[int, Tensor],
    exact: torch.dtype,
) -> Tensor:
    first = projections[0]
    count, vocabulary_size, device = len(first.states), len(first.weight), first.states.device
    size = min(count, chunk_rows(vocabulary_size, device))
    buffers = [first.states.new_empty(size, vocabulary_size) for _ in projections]
    values = []
    for chunk in spans(count, size):
        rows = chunk.stop - chunk.start
        logits = []
        for (states, weight, bias), buffer in zip(projections, buffers, strict=True):
            product = torch.mm(states[chunk], weight.T, out=buffer[:rows]).to(exact)
            logits.append(product if bias is None else product.add_(bias))
        for block in spans(rows, block_rows(vocabulary_size, device) if in_blocks else rows):
            placed = slice(chunk.start + block.start, chunk.start + block.stop)
            values.append(loss(placed, [values_[block] for values_ in logits]))
        for projection, gradient in zip(projections, logits, strict=True):
            _propagate(projection, chunk, gradient, gradients)
    return torch.stack(values).sum(0)


def _propagate(
    projection: Projection, chunk: slice, gradient: Tensor, gradients: dict[int, Tensor]
) -> None:
    states, weight, bias = projection
    if id(bias) in gradients:
        gradients[id(bias)] += gradient.sum(0)
    reduced = gradient.dtype != states.dtype
    if reduced:
        scale = (
            _half_scale(gradient, states[chunk], weight)
            if states.dtype == torch.float16
            else gradient.new_ones(1)
        )
        gradient = gradient.mul_(scale).to(states.dtype)
    for leaf, rows, left, right in (
        (states, chunk, gradient, weight),
        (weight, slice(None), gradient.T, states[chunk]),
    ):
        if id(leaf) in gradients and reduced:
            gradients[id(leaf)][rows].addcdiv_(left @ right, scale)
        elif id(leaf) in gradients:
            gradients[id(leaf)][rows].addmm_(left, right)


def _half_scale(gradient: Tensor, states: Tensor, weight: Tensor) -> Tensor:
    """A scale at which neither product can overflow. fairseq's loss scale comes in after them, too late to help."""
    norm = torch.linalg.vector_norm
    bounds = [
        norm(gradient, 1, dim).max() * norm(other, torch.inf).clamp_min(1)
        for dim, other in enumerate((states, weight))
    ]
    return (HALF_LIMIT / torch.maximum(*bounds)).clamp_max(HALF_GRADIENT_SCALE).view(1)


class _Precomputed(torch.autograd.Function):
    """A value whose gradients are known already."""

    @staticmethod
    def forward(ctx: Any, value: Tensor, gradients: list[Tensor], *leaves: Tensor) -> Tensor:
        ctx.gradients = gradients
        return value.clone()

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        gradients, ctx.gradients = ctx.gradients, None
        return None, None, *(gradient.mul_(upstream) for gradient in gradients)
