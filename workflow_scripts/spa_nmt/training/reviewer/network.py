"""The head in torch, for training. review/meaning/comparison.py computes the same in numpy."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from spa_nmt.review.encoder import bert
from spa_nmt.review.encoder.bert import BertWeights
from spa_nmt.review.encoder.torch_layers import TorchLayers
from spa_nmt.review.head import Head
from spa_nmt.review.meaning.comparison import SHARPNESS
from spa_nmt.review.scale import LEAST_SEVERITY
from spa_nmt.training.reviewer.batches import Batch

UPDATED_LAYERS = range(7, 9)  # of the encoder's twelve. Those above them are not run.
RANK = 32
PROJECTED = 128
TOKEN_HIDDEN = 160
PAIR_HIDDEN = 64
_FAR_BELOW = -1e4
_HAS_BF16 = torch.cpu._is_avx512_bf16_supported()


def _fast_products() -> torch.autocast:
    return torch.autocast("cpu", torch.bfloat16, enabled=_HAS_BF16)


def risk_from(wrong: Tensor, severity: Tensor) -> Tensor:
    """Takes the two logits, as `review.scale.risk_of` does in numpy."""
    return wrong.sigmoid() * (LEAST_SEVERITY + (1 - LEAST_SEVERITY) * severity.sigmoid())


class Outputs(NamedTuple):
    wrong: Tensor  # [pairs], the logit of the translation's being wrong
    severity: Tensor  # [pairs], the logit of how much is wrong if it is
    tokens: Tensor  # [2, pairs, tokens], the logit of each token's lacking a counterpart
    summary: Tensor  # [pairs, PAIR_HIDDEN], from which the first two come


class UpdatedLayers(TorchLayers):
    """The encoder, with a low-rank update of each linear layer in `layers`."""

    def __init__(self, weights: BertWeights, layers: range) -> None:
        super().__init__(weights, layers.stop, "cpu")
        dtype = torch.bfloat16 if _HAS_BF16 else torch.float32
        self.factors: dict[str, nn.Parameter] = {}
        for name in (bert.layer_name(i, part) for i in layers for part in bert.LINEAR_LAYERS):
            matrix, bias = self._layers[name]
            self._layers[name] = matrix.to(dtype), bias.to(dtype)
            outputs, inputs = matrix.shape
            down = torch.randn(RANK, inputs) / inputs**0.5
            self.factors[name + bert.DOWN_FACTOR] = nn.Parameter(down)
            self.factors[name + bert.UP_FACTOR] = nn.Parameter(torch.zeros(outputs, RANK))

    def _projected(self, x: Tensor, index: int, part: str) -> Tensor:
        name = bert.layer_name(index, part)
        x = x.to(self._layers[name][0].dtype)
        narrow = functional.linear(x, self.factors[name + bert.DOWN_FACTOR])
        up = self.factors[name + bert.UP_FACTOR]
        return torch.addmm(super()._projected(x, index, part), narrow, up.T)

    def _mixed(self, queries: Tensor, keys: Tensor, values: Tensor, real: Tensor) -> Tensor:
        """On a CPU, torch's fused attention takes six times as long as this to give gradients."""
        scores = (queries * queries.shape[-1] ** -0.5) @ keys.mT
        return scores.masked_fill(~real[:, None, None], _FAR_BELOW).softmax(-1) @ values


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

    def forward(self, states: Tensor, places: Tensor, real: Tensor) -> Outputs:
        """Takes [tokens, width] states, and where each pair's are among them, as in a `Batch`."""
        source, translation = functional.embedding(places, functional.normalize(states, dim=-1))
        forward = source @ translation.mT
        cosines = torch.stack([forward, forward.mT])  # [2, pairs, tokens, the other side's tokens]
        cosines = cosines.masked_fill(~real.flip(0)[:, :, None], _FAR_BELOW)
        alignment = (SHARPNESS * cosines).softmax(-1) * real[..., None]
        best_cosine = cosines.amax(-1)
        coverage = alignment.sum(-2).flip(0).log1p()
        is_translation = torch.ones_like(coverage).cumsum(0) - 1
        scalars = torch.stack([4 * best_cosine - 2, coverage, is_translation], -1)

        with _fast_products():
            tokens = functional.embedding(places, self.project(states))
            aligned = alignment @ tokens.flip(0)
            compared = [tokens, aligned, tokens * aligned, (tokens - aligned).abs()]
            hidden = self.token_hidden(torch.cat([*compared, scalars.to(tokens.dtype)], -1))
        hidden = hidden.float().relu() * real[..., None]
        token_logits = self.token_output(hidden)[..., 0].masked_fill(~real, _FAR_BELOW)

        lengths = real.sum(-1, keepdim=True)
        worst_token = token_logits.logsumexp(-1, keepdim=True)
        mean_cosine = (best_cosine * real).sum(-1, keepdim=True) / lengths
        means = hidden.sum(-2) / lengths
        sides = torch.cat([means, hidden.amax(-2), worst_token, mean_cosine, lengths.log()], -1)
        pair = self.pair_hidden(torch.cat([sides[0], sides[1]], -1)).relu()
        wrong, severity = self.pair_output(pair).unbind(-1)
        return Outputs(wrong, severity, token_logits, pair)


class Network(nn.Module):
    """The encoder's updated layers, and the comparison. It starts from the states below those."""

    def __init__(self, weights: BertWeights, layers: range) -> None:
        super().__init__()
        self._layers = layers
        self._encoder = UpdatedLayers(weights, layers)
        self.update = nn.ParameterList(self._encoder.factors.values())
        self.comparison = Comparison(weights.width)

    def forward(self, batch: Batch) -> Outputs:
        with _fast_products():
            states = self._encoder.through(batch.states.float(), batch.texts, self._layers)
        return self.comparison(states, batch.places, batch.real)

    @torch.no_grad()
    def logits_of(self, summaries: np.ndarray) -> np.ndarray:
        return self.comparison.pair_output(torch.from_numpy(summaries)).numpy()

    def as_head(self) -> Head:
        """Returns the fitted weights as the reviewer stores them, as yet with no scales."""
        comparison = _in_fp16(self.comparison.state_dict())
        return Head(self._layers.stop, comparison, {}, {}, update=_in_fp16(self._encoder.factors))


def _in_fp16(tensors: Mapping[str, Tensor]) -> dict[str, np.ndarray]:
    return {name: tensor.detach().half().numpy() for name, tensor in tensors.items()}
