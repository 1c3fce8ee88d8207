"""The head in torch, for training. review/meaning/comparison.py computes the same in numpy."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from spa_nmt.backends.torch.sentence_encoder import Pairs, TorchSentenceEncoder
from spa_nmt.kernels.cuda import attention_for_any_shape
from spa_nmt.models import bert
from spa_nmt.models.bert import BertWeights
from spa_nmt.review.head import Head
from spa_nmt.review.meaning.comparison import SHARPNESS
from spa_nmt.review.scale import LEAST_SEVERITY

DEPTH = 8  # of the encoder's twelve layers; words align best at this one
RANK = 12
PROJECTED = 128
TOKEN_HIDDEN = 160
PAIR_HIDDEN = 64
_FAR_BELOW = -1e4


class Outputs(NamedTuple):
    wrong: Tensor  # [pairs], the logit of the translation's being wrong
    severity: Tensor  # [pairs], the logit of how much is wrong if it is
    tokens: Tensor  # [2, pairs, tokens], the logit of each token's lacking a counterpart

    @property
    def risk(self) -> Tensor:
        severity = LEAST_SEVERITY + (1 - LEAST_SEVERITY) * self.severity.sigmoid()
        return self.wrong.sigmoid() * severity


class Comparison(nn.Module):
    """Aligns each side's tokens with the other's, and judges what is left over."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.project = nn.Linear(width, PROJECTED)
        self.token_hidden = nn.Linear(4 * PROJECTED + 3, TOKEN_HIDDEN)
        self.token_output = nn.Linear(TOKEN_HIDDEN, 1)
        self.pair_hidden = nn.Linear(2 * (2 * TOKEN_HIDDEN + 3), PAIR_HIDDEN)
        self.pair_output = nn.Linear(PAIR_HIDDEN, 2)
        nn.init.constant_(self.token_output.bias, -3.0)

    def forward(self, states: Tensor, real: Tensor) -> Outputs:
        """Takes [2, pairs, tokens, width] states, the sources' first, and which are not padding."""
        directions = functional.normalize(states, dim=-1)
        cosines = directions @ directions.flip(0).mT  # [2, pairs, tokens, the other side's tokens]
        cosines = cosines.masked_fill(~real.flip(0)[:, :, None], _FAR_BELOW)
        alignment = (SHARPNESS * cosines).softmax(-1) * real[..., None]
        best_cosine = cosines.amax(-1)
        coverage = alignment.sum(-2).flip(0).log1p()
        is_translation = torch.ones_like(coverage).cumsum(0) - 1
        scalars = torch.stack([4 * best_cosine - 2, coverage, is_translation], -1)

        tokens = self.project(states)
        aligned = alignment @ tokens.flip(0)
        compared = torch.cat(
            [tokens, aligned, tokens * aligned, (tokens - aligned).abs(), scalars], -1
        )
        hidden = self.token_hidden(compared).relu() * real[..., None]
        token_logits = self.token_output(hidden)[..., 0].masked_fill(~real, _FAR_BELOW)

        lengths = real.sum(-1, keepdim=True)
        worst_token = token_logits.logsumexp(-1, keepdim=True)
        mean_cosine = (best_cosine * real).sum(-1, keepdim=True) / lengths
        means = hidden.sum(-2) / lengths
        sides = torch.cat([means, hidden.amax(-2), worst_token, mean_cosine, lengths.log()], -1)
        pair = self.pair_hidden(torch.cat([sides[0], sides[1]], -1)).relu()
        wrong, severity = self.pair_output(pair).unbind(-1)
        return Outputs(wrong, severity, token_logits)


class Network(nn.Module):
    """The frozen encoder, a low-rank update of each of its linear layers, and the comparison."""

    def __init__(self, weights: BertWeights, vocabulary: list[int], device: str) -> None:
        super().__init__()
        depth = min(DEPTH, weights.depth)
        self._depth = depth
        self._encoder = TorchSentenceEncoder(weights, depth, device)
        self._embeddings = torch.from_numpy(weights.embeddings(vocabulary)).to(device)
        self.updated_layers = [
            bert.layer_name(index, part) for index in range(depth) for part in bert.LINEAR_LAYERS
        ]
        shapes = [self._encoder.pairs[name][0].shape for name in self.updated_layers]
        self.lefts = nn.ParameterList(torch.zeros(outputs, RANK) for outputs, _ in shapes)
        self.rights = nn.ParameterList(torch.randn(RANK, size) / size**0.5 for _, size in shapes)
        self.comparison = Comparison(weights.width)
        self.to(device)

    def updated_pairs(self) -> Pairs:
        pairs = dict(self._encoder.pairs)
        for name, left, right in zip(self.updated_layers, self.lefts, self.rights, strict=True):
            matrix, bias = pairs[name]
            pairs[name] = torch.addmm(matrix, left, right), bias
        return pairs

    def as_head(self) -> Head:
        """Returns the fitted weights as the reviewer stores them, as yet with no scales."""
        comparison = {name: _array(tensor) for name, tensor in self.comparison.state_dict().items()}
        factors = zip(map(_array, self.lefts), map(_array, self.rights), strict=True)
        updates = dict(zip(self.updated_layers, factors, strict=True))
        return Head.pack(self._depth, comparison, updates)

    def forward(self, places: Tensor, real: Tensor, pairs: Pairs, dropout: float = 0.0) -> Outputs:
        """Takes each token's place in the vocabulary, as [2, pairs, tokens]."""
        embedded = self._embeddings[places.flatten(0, 1)]
        device = places.device
        in_bf16 = torch.autocast(device.type, torch.bfloat16, enabled=device.type != "cpu")
        with in_bf16, attention_for_any_shape(device):
            states = self._encoder.forward(embedded, real.flatten(0, 1), pairs, dropout)
        return self.comparison(states.float().unflatten(0, (2, -1)), real)


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy()
