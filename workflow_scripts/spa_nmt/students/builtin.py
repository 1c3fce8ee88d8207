"""The paper's four students, each with its gradient in closed form. m is the log-softmax, u = ln(scale)."""

import math
from abc import ABC, abstractmethod

import torch
from torch import Tensor

from spa_nmt import kernels
from spa_nmt.students.base import LOG_SCALE_RANGE, Outputs, Student, Term, register_student
from spa_nmt.students.teachers import Summary, Teachers
from spa_nmt.uncertainty.tokens import (
    Measures,
    dirichlet_measures,
    sampled_measures,
    second_order_measures,
)

LOG_ALPHA_LIMIT = 30.0  # far inside -90 and 89, where fp32 gives infinite gradients


@register_student("categorical")
class Categorical(Student):
    is_native = (
        True  # whether the native decoder has its measures; a subclass does not inherit that
    )
    has_distribution_loss = False
    is_sampled = False

    def term(self, outputs: Outputs, teachers: Teachers, summary: Summary) -> None:
        return None


def dirichlet_cross_entropy(logits: Tensor, mean_log_probs: Tensor) -> Term:
    """-E ln Dir(p | alpha) = sum lnG(alpha) - lnG(alpha0) - sum (alpha - 1) E ln p, with alpha = exp(logits)."""
    clamped = logits.clamp(-LOG_ALPHA_LIMIT, LOG_ALPHA_LIMIT)
    alpha = clamped.exp()
    precision = alpha.sum(-1, keepdim=True)
    value = (alpha.lgamma() - (alpha - 1) * mean_log_probs).sum() - precision.lgamma().sum()
    gradient = alpha.digamma().sub_(precision.digamma()).sub_(mean_log_probs).mul_(alpha)
    return Term(value, gradient.mul_(clamped == logits))


@register_student("dirichlet")
class Dirichlet(Student):
    is_sampled = False
    needs_moments = True

    def term(self, outputs: Outputs, teachers: Teachers, summary: Summary) -> Term:
        return dirichlet_cross_entropy(outputs.logits, summary.mean)

    def measures(self, outputs: Outputs, noise: Tensor | None) -> Measures:
        return dirichlet_measures(outputs.logits.clamp(-LOG_ALPHA_LIMIT, LOG_ALPHA_LIMIT))


class LogitDistribution(Student, ABC):
    """A location and a scale for each class's logit."""

    has_scale = True
    unit_variance: float  # the variance at scale 1

    @abstractmethod
    def likelihood(
        self, location: Tensor, log_scale: Tensor, summary: Summary
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The members' mean negative log-likelihood for each class, and its derivatives by m and by u."""

    def term(self, outputs: Outputs, teachers: Teachers, summary: Summary) -> Term:
        loss, d_location, d_log_scale = self.likelihood(
            outputs.log_probs, outputs.log_scale, summary
        )
        # Through the log-softmax: dz = dm - p * sum(dm).
        d_logits = d_location.addcmul_(
            outputs.log_probs.exp(), d_location.sum(-1, keepdim=True), value=-1
        )
        return Term(loss.sum(), d_logits, d_log_scale)

    def spread_term(
        self, centre: Tensor, log_scale: Tensor, teachers: Teachers, summary: Summary
    ) -> Term:
        about = teachers.summary(centre=centre) if self.needs_deviation else summary
        loss, _, d_log_scale = self.likelihood(centre, log_scale, about)
        return Term(loss, None, d_log_scale)

    def measures(self, outputs: Outputs, noise: Tensor | None) -> Measures:
        scale = outputs.log_scale.exp()
        expanded = second_order_measures(outputs.log_probs, self.unit_variance * scale.square())
        if noise is None:
            return {name.removesuffix("_second_order"): values for name, values in expanded.items()}
        return sampled_measures(outputs.log_probs, scale, noise) | expanded

    def measure_chunk(
        self, logits: Tensor, raw_scale: Tensor | None, noise: Tensor | None
    ) -> Measures:
        assert raw_scale is not None
        inherited = type(self).measures is LogitDistribution.measures
        if not inherited or not kernels.fusable(
            logits, raw_scale, *(() if noise is None else (noise,))
        ):
            return super().measure_chunk(logits, raw_scale, noise)
        (rows, vocabulary_size), values = logits.shape, logits.new_empty(len(logits), 5)
        assert raw_scale.shape == logits.shape and (
            noise is None or noise.shape[1] == vocabulary_size
        )
        samples = (0, None, None) if noise is None else (len(noise), noise, noise.mean(0))
        inputs = (logits, raw_scale, *LOG_SCALE_RANGE, float(self.unit_variance), *samples)
        kernels.call(
            "logit_measures",
            rows,
            vocabulary_size,
            *inputs,
            kernels.scratch(4, vocabulary_size),
            values,
        )
        if noise is None:
            return {"TU": values[:, 3], "KU": values[:, 4]}
        names = ("TU", "KU", "RMI", "TU_second_order", "KU_second_order")
        return dict(zip(names, values.unbind(1), strict=True))


@register_student("gaussian")
class Gaussian(LogitDistribution):
    needs_moments = True
    is_native = True
    unit_variance = 1.0

    def likelihood(
        self, location: Tensor, log_scale: Tensor, summary: Summary
    ) -> tuple[Tensor, Tensor, Tensor]:
        """(t - m)^2 / (2 s^2) + ln s + ln(2 pi) / 2."""
        precision = (-2 * log_scale).exp_()
        gap = location - summary.mean
        ratio = torch.addcmul(summary.variance, gap, gap).mul_(precision)
        loss = torch.add(log_scale, ratio, alpha=0.5).add_(0.5 * math.log(2 * math.pi))
        return loss, gap.mul_(precision), 1 - ratio

    def noise(self, samples: int, vocabulary_size: int, generator: torch.Generator) -> Tensor:
        return torch.randn(samples, vocabulary_size, generator=generator)


@register_student("laplace")
class Laplace(LogitDistribution):
    needs_deviation = True
    is_native = True
    unit_variance = 2.0

    def likelihood(
        self, location: Tensor, log_scale: Tensor, summary: Summary
    ) -> tuple[Tensor, Tensor, Tensor]:
        """|t - m| / b + ln(2 b)."""
        inverse = (-log_scale).exp_()
        ratio = summary.deviation * inverse
        return (ratio + log_scale).add_(math.log(2)), inverse.mul_(summary.sign), 1 - ratio

    def noise(self, samples: int, vocabulary_size: int, generator: torch.Generator) -> Tensor:
        """The difference of two exponential draws."""
        first, second = torch.empty(2, samples, vocabulary_size).exponential_(generator=generator)
        return first - second
