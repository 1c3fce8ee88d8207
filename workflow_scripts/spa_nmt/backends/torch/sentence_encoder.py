"""A BERT encoder in torch, for fitting the reviewer, and for processors without the native code."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from spa_nmt.models import bert
from spa_nmt.models.bert import BertWeights

Pairs = dict[str, tuple[Tensor, Tensor]]  # each layer's weights and bias


class TorchSentenceEncoder:
    """The first `depth` layers."""

    def __init__(self, weights: BertWeights, depth: int, device: str = "cpu") -> None:
        self._weights = weights
        self._depth = depth
        parts = (*bert.LINEAR_LAYERS, bert.ATTENTION_NORM, bert.FINAL_NORM)
        names = [bert.layer_name(index, part) for index in range(depth) for part in parts]
        self.pairs: Pairs = {}
        for name in (bert.FIRST_NORM, *names):
            matrix, bias = weights.pair(name)
            self.pairs[name] = (
                torch.from_numpy(matrix).to(device),
                torch.from_numpy(bias).to(device),
            )
        self._positions = torch.from_numpy(weights.positions()).to(device)

    def forward(self, embedded: Tensor, real: Tensor, pairs: Pairs, dropout: float = 0.0) -> Tensor:
        """Maps [texts, tokens, width] embeddings to states. `real` is False at the padding."""
        count, length, width = embedded.shape

        def normed(x: Tensor, name: str) -> Tensor:
            return functional.layer_norm(x, (width,), *pairs[name], self._weights.epsilon)

        def projected(x: Tensor, index: int, part: str) -> Tensor:
            return functional.linear(x, *pairs[bert.layer_name(index, part)])

        x = normed(embedded + self._positions[:length], bert.FIRST_NORM)
        for index in range(self._depth):
            queries, keys, values = (
                projected(x, index, part)
                .view(count, length, self._weights.heads, -1)
                .transpose(1, 2)
                for part in bert.ATTENTION_INPUTS
            )
            mixed = functional.scaled_dot_product_attention(
                queries, keys, values, real[:, None, None]
            )
            change = projected(mixed.transpose(1, 2).flatten(2), index, bert.ATTENTION_OUTPUT)
            x = x + functional.dropout(change, dropout)
            x = normed(x, bert.layer_name(index, bert.ATTENTION_NORM))
            change = projected(functional.gelu(projected(x, index, bert.UP)), index, bert.DOWN)
            x = x + functional.dropout(change, dropout)
            x = normed(x, bert.layer_name(index, bert.FINAL_NORM))
        return x

    @torch.no_grad()
    def states(self, texts: list[list[int]]) -> list[np.ndarray]:
        """Returns a [tokens, width] array for each text's ids."""
        embedded = [torch.from_numpy(self._weights.embeddings(ids)) for ids in texts]
        padded = torch.nn.utils.rnn.pad_sequence(embedded, batch_first=True)
        real = torch.arange(padded.shape[1]) < torch.tensor(list(map(len, texts)))[:, None]
        states = self.forward(padded, real, self.pairs)
        return [states[place, : len(ids)].numpy() for place, ids in enumerate(texts)]
