"""The head in torch, for training. review/meaning/comparison.py computes the same in numpy."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from spa_nmt.review.head import Head
from spa_nmt.review.meaning.comparison import SHARPNESS
from spa_nmt.review.scale import LEAST_SEVERITY

DEPTH = 8  # of the encoder's twelve layers; words align best at this one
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

    def as_head(self, depth: int) -> Head:
        """Returns the fitted weights as the reviewer stores them, as yet with no scales."""
        arrays = {name: tensor.half().numpy() for name, tensor in self.state_dict().items()}
        return Head(depth, arrays, {}, {})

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
