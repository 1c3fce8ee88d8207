"""The uncertainty of one position's prediction.

Each function maps n positions, over a vocabulary of V types, to named [n] measures in nats. TU is
total uncertainty, KU is knowledge uncertainty, and RMI is reverse mutual information. Data
uncertainty is DU = TU - KU.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

from spa_nmt.kernels.tensors import block_rows, spans

Measures = dict[str, Tensor]
LOG_ZERO = -1e4  # stands for ln 0, so that 0 ln 0 is 0
_TINY = 1e-37
# The largest safe |ln(sum of exp)|. Beyond it fp32 loses digits, and at 88 it overflows.
_UNSHIFTED_LIMIT = 30.0


def joined(parts: list[Measures]) -> Measures:
    """Joins the measures of several runs of positions, end to end."""
    return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}


def entropy(log_probs: Tensor) -> Tensor:
    """Returns H(p) = -sum p ln p, over the last axis."""
    log_probs = log_probs.clamp_min(LOG_ZERO)
    return -(log_probs.exp() * log_probs).sum(-1)


def _from_means(mean_probs: Tensor, mean_log_probs: Tensor, mean_entropy: Tensor) -> Measures:
    """Returns TU = H(p), KU = TU - DU and RMI = mean KL(p || p_m).

    The arguments are the means over the members m of p_m, which is p, of ln p_m, and of H(p_m),
    which is DU.
    """
    log_of_mean = mean_probs.clamp_min(_TINY).log()
    total = -(mean_probs * log_of_mean).sum(-1)
    reverse = (mean_probs * (log_of_mean - mean_log_probs)).sum(-1)
    return {"TU": total, "KU": (total - mean_entropy).clamp_min(0), "RMI": reverse.clamp_min(0)}


def ensemble_measures(members: Iterable[Tensor]) -> Measures:
    """Returns TU, KU and RMI from each member's [n, V] log-probabilities, read one at a time."""
    count = 0
    sums: list[Tensor] = []
    for member in members:
        log_probs = member.clamp_min(LOG_ZERO)
        probs = log_probs.exp()
        terms = [probs, log_probs, -(probs * log_probs).sum(-1)]
        if count == 0:
            sums = terms
        else:
            for total, term in zip(sums, terms, strict=True):
                total.add_(term)
        count += 1
    return _from_means(*(total / count for total in sums))


def sampled_measures(mean: Tensor, scale: Tensor, noise: Tensor, shifted: bool = False) -> Measures:
    """Returns the ensemble measures of the S samples softmax(mean + scale * noise_s).

    `mean` and `scale` are [n, V], and `noise` is [S, V]. Samples about log-probabilities are nearly
    normalised already, so the usual shift by their maximum is made only if it proves necessary.
    """
    sample_count, types = noise.shape
    summed_probs = torch.empty_like(mean)
    # For each position and sample: the sum of exp(logit), that of logit * exp(logit), the shift.
    normalisers, moments, shifts = mean.new_zeros(3, len(mean), sample_count)
    for rows in spans(len(mean), block_rows(sample_count * types, mean.device)):
        logits = torch.addcmul(mean[rows, None], scale[rows, None], noise)  # [rows, S, V]
        if shifted:
            shifts[rows] = logits.amax(-1)
            logits -= shifts[rows, :, None]
        weights = logits.exp()
        torch.sum(weights, -1, out=normalisers[rows])
        torch.bmm(normalisers[rows, None].reciprocal(), weights, out=summed_probs[rows, None])
        torch.sum(logits.mul_(weights), -1, out=moments[rows])

    log_normalisers = normalisers.log()
    is_safe = log_normalisers.abs().max() < _UNSHIFTED_LIMIT  # false for NaN too
    if not shifted and not is_safe:
        return sampled_measures(mean, scale, noise, shifted=True)
    mean_logits = torch.addcmul(mean, scale, noise.mean(0))
    mean_log_probs = mean_logits - (log_normalisers + shifts).mean(-1, keepdim=True)
    mean_entropy = (log_normalisers - moments / normalisers).mean(-1)
    return _from_means(summed_probs.div_(sample_count), mean_log_probs, mean_entropy)


def second_order_measures(log_probs: Tensor, variance: Tensor) -> Measures:
    """Returns TU = H(p) and KU = 1/2 sum p (1 - p) var, which needs no sampling.

    That is the second-order expansion of KU about the mean logits.
    """
    probs = log_probs.exp()
    return {
        "TU_second_order": -(probs * log_probs).sum(-1),
        "KU_second_order": 0.5 * (probs * (1 - probs) * variance).sum(-1),
    }


def _digamma_gap(x: Tensor) -> Tensor:
    """Returns g(x) = psi(x + 1) - ln x. Above 8 the terms cancel, so its series is used there."""
    inverse = x.clamp_min(8).reciprocal()
    square = inverse * inverse
    series = inverse / 2 - square * (1 / 12 - square * (1 / 120 - square / 252))
    return torch.where(x > 8, series, torch.digamma(x + 1) - x.log())


def dirichlet_measures(log_alpha: Tensor) -> Measures:
    """Returns TU = H(p), KU = sum p g(alpha) - g(alpha0) and RMI = (V - 1) / alpha0 - KU.

    Here alpha0 is the sum of alpha, and p = alpha / alpha0.
    """
    alpha = log_alpha.exp()
    precision = alpha.sum(-1)
    log_probs = log_alpha.log_softmax(-1)
    knowledge = (log_probs.exp() * _digamma_gap(alpha)).sum(-1) - _digamma_gap(precision)
    return {
        "TU": entropy(log_probs),
        "KU": knowledge,
        "RMI": (alpha.shape[-1] - 1) / precision - knowledge,
    }
