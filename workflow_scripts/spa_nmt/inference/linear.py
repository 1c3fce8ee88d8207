"""Linear layers for inference."""

from collections.abc import Callable

import torch
from torch import Tensor

Linear = Callable[[Tensor], Tensor]
PRECISIONS = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16, "int8": torch.float32}


def make_linear(weight: Tensor, bias: Tensor | None, precision: str) -> Linear:
    return lambda x: torch.nn.functional.linear(x, weight, bias)
