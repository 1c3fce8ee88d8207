"""Linear layers for inference. Every one gives a row the same result in any batch."""

from collections.abc import Callable

import torch
from torch import Tensor

from spa_nmt.common.errors import SpaError

Linear = Callable[[Tensor], Tensor]
PRECISIONS = {
    "fp32": torch.float32,
    "bf16": torch.bfloat16,
    "fp16": torch.float16,
    "int8": torch.float32,
}
PACK_FROM = 1 << 18  # weights; below this, repacking them at each call costs little
USUAL_ROWS = 64
# Without VNNI a CPU adds pairs of 8-bit products in 16 bits, so weights get 7 bits: 2 * 255 * 63 still fits.
WEIGHT_LEVELS, INPUT_LEVELS, INPUT_ZERO = 63, 127, 128


def make_linear(weight: Tensor, bias: Tensor | None, precision: str) -> Linear:
    onednn = weight.is_cpu and torch.backends.mkldnn.is_available()
    if precision == "int8":
        if not onednn:
            raise SpaError(
                "int8 needs a CPU, and a torch with oneDNN. On a GPU, choose bf16 or fp16."
            )
        return _int8(weight, bias)
    if onednn and precision == "fp32" and weight.numel() >= PACK_FROM:
        packed = torch.ops.mkldnn._reorder_linear_weight(weight, USUAL_ROWS)
        return lambda x: torch.ops.mkldnn._linear_pointwise(x, packed, bias, "none", [], "")
    return lambda x: torch.nn.functional.linear(x, weight, bias)


def _int8(weight: Tensor, bias: Tensor | None) -> Linear:
    """Weights are scaled by output unit, and inputs by row."""
    scales = weight.abs().amax(1).clamp_min(1e-12) / WEIGHT_LEVELS
    levels = (weight / scales[:, None]).round_().to(torch.int8)
    multiply = _by_onednn(levels, scales)

    def linear(x: Tensor) -> Tensor:
        steps = x.abs().amax(-1, keepdim=True).clamp_min_(1e-12).div_(INPUT_LEVELS)
        product = multiply(x / steps)
        return (
            product.mul_(steps)
            if bias is None
            else torch.addcmul(bias, product, steps, out=product)
        )

    return linear


def _by_onednn(levels: Tensor, scales: Tensor) -> Linear:
    packed = torch.ops.onednn.qlinear_prepack(levels, [USUAL_ROWS, levels.shape[1]])
    weight = (packed, scales, torch.zeros(len(levels), dtype=torch.int64))
    return lambda x: torch.ops.onednn.qlinear_pointwise(
        x.add_(INPUT_ZERO + 0.5).to(torch.uint8),
        1.0,
        INPUT_ZERO,
        *weight,
        None,
        1.0,
        0,
        torch.float32,
        "none",
        [],
        "",
    )
