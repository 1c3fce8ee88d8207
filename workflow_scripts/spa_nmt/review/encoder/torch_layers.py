"""A BERT encoder in torch, for a GPU. Nothing else in the reviewer imports torch."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from spa_nmt.common.errors import SpaError
from spa_nmt.kernels import cuda
from spa_nmt.review.encoder import bert
from spa_nmt.review.encoder.bert import BertWeights


def check_gpu(name: str) -> None:
    """Raises SpaError unless torch can use the GPU of this name."""
    cuda.choose_device(name)


class TorchLayers:
    """The first `depth` layers, in fp32, on the device that `kernels.cuda` knows by this name."""

    batch_tokens = 4096

    def __init__(self, weights: BertWeights, depth: int, device: str) -> None:
        self._weights = weights
        self._depth = depth
        self._device = cuda.choose_device(device)
        self.name = f"torch-{self._device.type}"
        with self._within_memory():
            self._layers = {
                name: (self._tensor(matrix), self._tensor(bias))
                for name, (matrix, bias) in weights.layers(depth).items()
            }
            self._positions = self._tensor(weights.positions())

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self._device)

    @contextmanager
    def _within_memory(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:
            if not cuda.is_out_of_memory(error):
                raise
            raise SpaError(
                f"The encoder does not fit in the free memory of {self._device}.",
                "Choose another device.",
            ) from None

    def _normed(self, x: Tensor, name: str) -> Tensor:
        return functional.layer_norm(
            x, (self._weights.width,), *self._layers[name], self._weights.epsilon
        )

    def _projected(self, x: Tensor, index: int, part: str) -> Tensor:
        return functional.linear(x, *self._layers[bert.layer_name(index, part)])

    def _mixed(self, queries: Tensor, keys: Tensor, values: Tensor, real: Tensor) -> Tensor:
        """Takes and returns [texts, heads, tokens, width of a head]."""
        return functional.scaled_dot_product_attention(queries, keys, values, real[:, None, None])

    def _attended(self, x: Tensor, real: Tensor, index: int) -> Tensor:
        places = real.flatten().nonzero()[:, 0]  # of the tokens, once the texts are padded

        def by_head(part: str) -> Tensor:
            projected = self._projected(x, index, part)
            padded = projected.new_zeros(real.numel(), x.shape[1]).index_copy(0, places, projected)
            return padded.view(*real.shape, self._weights.heads, -1).transpose(1, 2)

        queries, keys, values = map(by_head, bert.ATTENTION_INPUTS)
        mixed = self._mixed(queries, keys, values, real).transpose(1, 2)
        mixed = mixed.reshape(real.numel(), -1).index_select(0, places)
        return self._projected(mixed, index, bert.ATTENTION_OUTPUT)

    def through(self, x: Tensor, real: Tensor, layers: range) -> Tensor:
        """Runs some layers on [tokens, width] states, which are the texts' end to end.

        `real` is [texts, tokens of the longest], and is True as far as each text reaches.
        """
        for index in layers:
            x = x + self._attended(x, real, index)
            x = self._normed(x, bert.layer_name(index, bert.ATTENTION_NORM))
            widened = functional.gelu(self._projected(x, index, bert.UP))
            x = x + self._projected(widened, index, bert.DOWN)
            x = self._normed(x, bert.layer_name(index, bert.FINAL_NORM))
        return x

    def states(self, texts: list[list[int]]) -> list[np.ndarray]:
        """Returns a [tokens, width] array for each text's ids."""
        lengths = np.array(list(map(len, texts)))
        embedded = self._weights.embeddings([token for ids in texts for token in ids])
        with self._within_memory(), cuda.attention_for_any_shape(self._device):
            real = self._tensor(np.arange(lengths.max()) < lengths[:, None])
            x = self._tensor(embedded) + self._positions[real.nonzero()[:, 1]]
            x = self.through(self._normed(x, bert.FIRST_NORM), real, range(self._depth))
            return np.split(x.cpu().numpy(), lengths.cumsum()[:-1])
