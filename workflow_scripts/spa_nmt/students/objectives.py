"""The training losses. Each takes the last decoder states of n target tokens and sums over them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from spa_nmt import kernels
from spa_nmt.students.base import LOG_SCALE_RANGE, Outputs, Student
from spa_nmt.students.builtin import (
    LOG_ALPHA_LIMIT,
    Categorical,
    Dirichlet,
    Gaussian,
    Laplace,
    dirichlet_cross_entropy,
)
from spa_nmt.students.chunked import Projection, chunked_loss
from spa_nmt.students.teachers import StoredTeachers, Teachers
from spa_nmt.uncertainty.tokens import ensemble_measures

RMI_FLOOR = 1e-4
PROXY_FLOOR = 1e-2  # under each beta, since psi(beta) falls like -1 / beta
FUSED_STUDENTS = (Categorical, Dirichlet, Gaussian, Laplace)  # in the order of kernels/losses.c


class Batch(NamedTuple):
    states: Tensor  # [n, d]
    targets: Tensor  # [n]
    output_weight: Tensor  # [V, d]
    scale_head: tuple[Tensor, Tensor] | None = None
    teachers: Teachers | None = None
    output_bias: Tensor | None = None


class Objective(ABC):
    @abstractmethod
    def __call__(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The loss, and a detached pair: the loss and the plain negative log-likelihood."""


def smoothed_nll(
    log_probs: Tensor, targets: Tensor, smoothing: float, out: Tensor
) -> tuple[Tensor, Tensor]:
    """Cross-entropy against 1 - eps on the target and eps / (V - 1) elsewhere, and the plain NLL.

    The gradient by the logits, p minus that distribution, goes to `out`.
    """
    spread = smoothing / (log_probs.shape[1] - 1)
    nll = -log_probs.gather(1, targets[:, None]).sum()
    loss = (1 - smoothing - spread) * nll - spread * log_probs.sum()
    torch.exp(log_probs, out=out).sub_(spread)
    out.scatter_add_(1, targets[:, None], out.new_full((len(out), 1), smoothing + spread - 1))
    return loss, nll


def tempered_kl(logits: Tensor, target: Tensor, temperature: float) -> tuple[Tensor, Tensor]:
    """KL(target || softmax(logits / T)), and its gradient by the logits times T."""
    log_probs = (logits / temperature).log_softmax(-1)
    value = target.clamp_min(1e-37).log_().sub_(log_probs).mul_(target).sum()
    return value, log_probs.exp_().sub_(target)


def _through_clamp(raw: Tensor, log_scale: Tensor, gradient: Tensor, weight: float) -> None:
    """Overwrites the scale head's raw output with its gradient, which is zero where it was clamped."""
    raw.eq_(log_scale).mul_(gradient).mul_(weight)


@dataclass
class Likelihood(Objective):
    """Standard training."""

    smoothing: float

    def __call__(self, batch: Batch) -> tuple[Tensor, Tensor]:
        def block(rows: slice, logits: list[Tensor]) -> Tensor:
            return torch.stack(
                smoothed_nll(
                    logits[0].log_softmax(-1), batch.targets[rows], self.smoothing, logits[0]
                )
            )

        return chunked_loss(
            [Projection(batch.states, batch.output_weight, batch.output_bias)], block
        )


@dataclass
class Distillation(Objective):
    """lambda * NLL + (1 - lambda) * (KL + mu * DD)."""

    student: Student
    smoothing: float
    nll_weight: float
    mu: float
    temperature: float

    def __call__(self, batch: Batch) -> tuple[Tensor, Tensor]:
        teachers = batch.teachers
        assert teachers is not None
        projections = [Projection(batch.states, batch.output_weight, batch.output_bias)]
        if batch.scale_head:
            projections.append(Projection(batch.states, *batch.scale_head))
        known = isinstance(teachers, StoredTeachers) and type(self.student) in FUSED_STUDENTS
        fused = known and kernels.fusable(batch.states)
        block = self._fused if fused else self._block
        return chunked_loss(
            projections,
            lambda rows, logits: block(logits, batch.targets[rows], teachers[rows]),
            teachers.in_blocks and not fused,
        )

    def _fused(self, logits: list[Tensor], targets: Tensor, teachers: Teachers) -> Tensor:
        assert isinstance(teachers, StoredTeachers)
        (rows, vocabulary_size), stored = logits[0].shape, teachers.arrays()
        outputs = (
            FUSED_STUDENTS.index(type(self.student)),
            logits[0],
            logits[1] if self.student.has_scale else None,
        )
        settings = map(float, (self.smoothing, self.nll_weight, self.mu, self.temperature))
        inputs = (
            *outputs,
            targets,
            *stored[0].shape[1:],
            *stored,
            *settings,
            *LOG_SCALE_RANGE,
            LOG_ALPHA_LIMIT,
        )
        kernels.call(
            "distil",
            rows,
            vocabulary_size,
            *inputs,
            kernels.scratch(4, vocabulary_size),
            values := logits[0].new_empty(rows, 2),
        )
        return values.sum(0)

    def _block(self, logits: list[Tensor], targets: Tensor, teachers: Teachers) -> Tensor:
        student, soft = self.student, 1 - self.nll_weight
        outputs = Outputs.of(*logits)
        centre = outputs.log_probs if student.needs_deviation else None
        summary = teachers.summary(self.temperature, student.needs_moments, centre)
        kl, d_kl = tempered_kl(outputs.logits, summary.probs, self.temperature)
        term = student.term(outputs, teachers, summary)
        hard, nll = smoothed_nll(outputs.log_probs, targets, self.smoothing, logits[0])
        logits[0].mul_(self.nll_weight).add_(d_kl, alpha=soft / self.temperature)
        if term and term.d_logits is not None:
            logits[0].add_(term.d_logits, alpha=soft * self.mu)
        if term and term.d_log_scale is not None:
            _through_clamp(logits[1], outputs.log_scale, term.d_log_scale, soft * self.mu)
        elif student.has_scale:
            logits[1].zero_()
        return torch.stack(
            [self.nll_weight * hard + soft * (kl + self.mu * (term.value if term else 0)), nll]
        )


@dataclass
class Refit(Objective):
    """The scale head alone, fitted to the members' spread about their own mean.

    Class k has the weight p_k^focus, normalised, where p is the members' mean distribution.
    """

    student: Student
    focus: float

    def __call__(self, batch: Batch) -> tuple[Tensor, Tensor]:
        assert batch.teachers is not None and batch.scale_head is not None
        every = batch.teachers

        def block(rows: slice, raw: list[Tensor]) -> Tensor:
            teachers = every[rows]
            summary = teachers.summary(1.0, moments=True)
            weights, mean = summary.probs.pow(self.focus), summary.mean
            nll = -summary.probs.gather(1, batch.targets[rows, None]).clamp_min(1e-37).log().sum()
            weights /= weights.sum(-1, keepdim=True)
            log_scale = raw[0].clamp(*LOG_SCALE_RANGE)
            term = self.student.spread_term(mean, log_scale, teachers, summary)
            assert term.d_log_scale is not None
            _through_clamp(raw[0], log_scale, term.d_log_scale.mul_(weights), 1.0)
            return torch.stack([(term.value * weights).sum(), nll])

        return chunked_loss(
            [Projection(batch.states.detach(), *batch.scale_head)], block, every.in_blocks
        )


@dataclass
class SelfDistribution(Objective):
    """S2D: noisy copies of the state carry the NLL, and the clean logits learn mu * KL(proxy || Dir(alpha))."""

    smoothing: float
    mu: float
    samples: int
    noise: float

    def __call__(self, batch: Batch) -> tuple[Tensor, Tensor]:
        noisy = [
            batch.states * (1 + self.noise * torch.randn_like(batch.states))
            for _ in range(self.samples)
        ]
        projections = [
            Projection(states, batch.output_weight, batch.output_bias)
            for states in (batch.states, *noisy)
        ]
        fused = kernels.fusable(batch.states)
        block = self._fused if fused else self._block
        return chunked_loss(
            projections, lambda rows, logits: block(logits, batch.targets[rows]), not fused
        )

    def _fused(self, logits: list[Tensor], targets: Tensor) -> Tensor:
        (rows, vocabulary_size), values = logits[0].shape, logits[0].new_empty(len(targets), 2)
        settings = (float(self.smoothing), float(self.mu), RMI_FLOOR, PROXY_FLOOR, LOG_ALPHA_LIMIT)
        inputs = (self.samples, logits, targets, *settings)
        kernels.call(
            "self_distil",
            rows,
            vocabulary_size,
            *inputs,
            kernels.scratch(3, vocabulary_size),
            values,
        )
        return values.sum(0)

    def _block(self, logits: list[Tensor], targets: Tensor) -> Tensor:
        clean, *noisy = logits
        members = [values.log_softmax(-1) for values in noisy]
        beta = proxy_dirichlet(members)
        precision = beta.sum(-1, keepdim=True)
        mean_log_probs = beta.digamma() - precision.digamma()
        entropy = (beta.lgamma() - (beta - 1) * mean_log_probs).sum() - precision.lgamma().sum()
        term = dirichlet_cross_entropy(clean, mean_log_probs)
        assert term.d_logits is not None
        torch.mul(term.d_logits, self.mu, out=clean)
        losses = []
        for member, out in zip(members, noisy, strict=True):
            losses.append(torch.stack(smoothed_nll(member, targets, self.smoothing, out)))
            out /= self.samples
        hard, nll = torch.stack(losses).mean(0)
        return torch.stack([hard + self.mu * (term.value - entropy), nll])


def proxy_dirichlet(members: list[Tensor]) -> Tensor:
    """beta = mean(p) * beta0, with beta0 = (V - 1) / (2 RMI) (Ryabinin et al., 2021)."""
    probs = sum((member.exp() for member in members[1:]), members[0].exp()) / len(members)
    reverse = ensemble_measures(members)["RMI"].clamp_min(RMI_FLOOR)
    return (probs * ((probs.shape[1] - 1) / (2 * reverse[:, None]))).clamp_min(PROXY_FLOOR)
