"""Takes one class out of a vocabulary, so that a loss can be computed as if it did not exist."""

import torch
from torch import Tensor


def without_index(values: Tensor, index: int, dim: int) -> Tensor:
    """Returns `values` without one index along `dim`. Leaving out the last one copies nothing."""
    before = values.narrow(dim, 0, index)
    remaining = values.shape[dim] - index - 1
    if not remaining:
        return before
    return torch.cat([before, values.narrow(dim, index + 1, remaining)], dim)


def renumbered(ids: Tensor, removed: int) -> Tensor:
    """Returns the numbers that other classes' `ids` have once the class `removed` is gone."""
    return torch.where(ids > removed, ids - 1, ids)
