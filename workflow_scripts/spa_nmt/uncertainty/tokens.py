"""Uncertainty of one position's prediction. Each function maps n positions to named [n] measures, in nats.

TU is total uncertainty, KU knowledge uncertainty and RMI reverse mutual information. DU = TU - KU.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

from spa_nmt.kernels.tensors import block_rows, spans

Measures = dict[str, Tensor]
LOG_ZERO = -1e4  # stands for ln 0, so that 0 ln 0 is 0
_TINY = 1e-37
_UNSHIFTED_LIMIT = 30.0  # on |ln(sum of exp)|; beyond it fp32 loses digits, and at 88 it overflows


def joined(parts: list[Measures]) -> Measures:
    return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}


def entropy(log_probs: Tensor) -> Tensor:
    """H(p) = -sum p ln p, over the last axis."""
    log_probs = log_probs.clamp_min(LOG_ZERO)
    return -(log_probs.exp() * log_probs).sum(-1)


def _from_means(probs: Tensor, log_probs: Tensor, data: Tensor) -> Measures:
    """TU = H(p), KU = TU - DU and RMI = mean KL(p || p_m), from the means of p_m, ln p_m and H(p_m)."""
    log_mean = probs.clamp_min(_TINY).log()
    total = -(probs * log_mean).sum(-1)
    reverse = (probs * (log_mean - log_probs)).sum(-1)
    return {"TU": total, "KU": (total - data).clamp_min(0), "RMI": reverse.clamp_min(0)}


def ensemble_measures(members: Iterable[Tensor]) -> Measures:
    """From each member's [n, V] log-probabilities, one member at a time."""
    count = 0
    sums: list[Tensor] = []
    for member in members:
        log_probs = member.clamp_min(LOG_ZERO)
        probs = log_probs.exp()
        terms = [probs, log_probs, -(probs * log_probs).sum(-1)]
        sums = (
            [total.add_(term) for total, term in zip(sums, terms, strict=True)] if count else terms
        )
        count += 1
    return _from_means(*(total / count for total in sums))


def sampled_measures(mean: Tensor, scale: Tensor, noise: Tensor, shifted: bool = False) -> Measures:
    """The ensemble measures of softmax(mean + scale * noise_s), for [n, V] mean and scale and [S, V] noise.

    Samples about log-probabilities are nearly normalised, so the usual shift by their maximum is first left out.
    """
    samples, width = noise.shape
    probs = torch.empty_like(mean)
    sums, moments, shifts = mean.new_zeros(3, len(mean), samples)
    for rows in spans(len(mean), block_rows(samples * width, mean.device)):
        logits = torch.addcmul(mean[rows, None], scale[rows, None], noise)  # [rows, S, V]
        if shifted:
            shifts[rows] = logits.amax(-1)
            logits -= shifts[rows, :, None]
        weights = logits.exp()
        torch.sum(weights, -1, out=sums[rows])
        torch.bmm(sums[rows, None].reciprocal(), weights, out=probs[rows, None])
        torch.sum(logits.mul_(weights), -1, out=moments[rows])
    log_sums = sums.log()
    if not shifted and not log_sums.abs().max() < _UNSHIFTED_LIMIT:
        return sampled_measures(mean, scale, noise, shifted=True)
    log_probs = torch.addcmul(mean, scale, noise.mean(0)) - (log_sums + shifts).mean(
        -1, keepdim=True
    )
    return _from_means(probs.div_(samples), log_probs, (log_sums - moments / sums).mean(-1))


def second_order_measures(log_probs: Tensor, variance: Tensor) -> Measures:
    """KU = 1/2 sum p (1 - p) var, the expansion about the mean logits, and TU = H(p). No sampling."""
    probs = log_probs.exp()
    return {
        "TU_second_order": -(probs * log_probs).sum(-1),
        "KU_second_order": 0.5 * (probs * (1 - probs) * variance).sum(-1),
    }


def _digamma_gap(x: Tensor) -> Tensor:
    """g(x) = psi(x + 1) - ln x, by its asymptotic series above 8, where the two terms cancel."""
    inverse = x.clamp_min(8).reciprocal()
    square = inverse * inverse
    series = inverse / 2 - square * (1 / 12 - square * (1 / 120 - square / 252))
    return torch.where(x > 8, series, torch.digamma(x + 1) - x.log())


def dirichlet_measures(log_alpha: Tensor) -> Measures:
    """With p = alpha / alpha0: TU = H(p), KU = sum p g(alpha) - g(alpha0), RMI = (V - 1) / alpha0 - KU."""
    alpha = log_alpha.exp()
    precision = alpha.sum(-1)
    log_probs = log_alpha.log_softmax(-1)
    knowledge = (log_probs.exp() * _digamma_gap(alpha)).sum(-1) - _digamma_gap(precision)
    return {
        "TU": entropy(log_probs),
        "KU": knowledge,
        "RMI": (alpha.shape[-1] - 1) / precision - knowledge,
    }
