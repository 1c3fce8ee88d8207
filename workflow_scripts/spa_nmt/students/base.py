"""What a student distribution has to define, and the registry of them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from spa_nmt.common.errors import SpaError
from spa_nmt.common.plugins import LOG_SCALE_RANGE, REPLACED
from spa_nmt.kernels.tensors import block_rows, spans
from spa_nmt.students.teachers import Summary, Teachers
from spa_nmt.uncertainty.tokens import Measures, entropy, joined, sampled_measures

INITIAL_LOG_SCALE = -1.0  # at scale 1, exp(Laplace) has no mean and the tail swamps every sample


@dataclass
class Outputs:
    """A student's [n, V] outputs. `log_scale` is clamped, and empty for a student with no scale head."""

    logits: Tensor
    log_probs: Tensor
    log_scale: Tensor

    @classmethod
    def of(cls, logits: Tensor, raw_scale: Tensor | None = None) -> "Outputs":
        log_scale = logits.new_empty(0) if raw_scale is None else raw_scale.clamp(*LOG_SCALE_RANGE)
        return cls(logits, logits.log_softmax(-1), log_scale)


class Term(NamedTuple):
    """A loss summed over positions, and its gradients."""

    value: Tensor
    d_logits: Tensor | None = None
    d_log_scale: Tensor | None = None


class Student:
    """Define `member_loss`, and either `noise` or `measures`. The rest has defaults that follow from those."""

    # The planner has no torch, and reads these three from the source: give them as True or False.
    has_scale = False  # a second head, which can also be refitted
    has_distribution_loss = True  # a DD, whose weight mu can be tuned
    is_sampled = True  # measures that depend on a table of `noise`

    needs_moments = False  # what `term` reads from its summary
    needs_deviation = False

    def member_loss(self, outputs: Outputs, teacher: Tensor) -> Tensor:
        """DD for one member's [n, V] log-probabilities, summed over positions and classes."""
        raise NotImplementedError(f"{type(self).__name__} must define member_loss")

    def term(self, outputs: Outputs, teachers: Teachers, summary: Summary) -> Term | None:
        """DD averaged over members, by autograd. Override it to give the gradient in closed form."""
        leaves = [
            outputs.logits.detach().requires_grad_(),
            outputs.log_scale.detach().requires_grad_(),
        ]
        values = []
        for teacher in teachers.members():
            with torch.enable_grad():
                loss = self.member_loss(
                    Outputs(leaves[0], leaves[0].log_softmax(-1), leaves[1]), teacher
                )
                loss.backward()
            values.append(loss.detach())
        gradients = (None if leaf.grad is None else leaf.grad / len(values) for leaf in leaves)
        return Term(torch.stack(values).mean(), *gradients)

    def spread_term(
        self, centre: Tensor, log_scale: Tensor, teachers: Teachers, summary: Summary
    ) -> Term:
        """For a refit: DD about the members' own mean. Its value is for each class, or the mean of those."""
        log_scale, values = log_scale.detach().requires_grad_(), []
        for teacher in teachers.members():
            with torch.enable_grad():
                loss = self.member_loss(Outputs(centre, centre, log_scale), teacher)
                loss.backward()
            values.append(loss.detach())
        assert log_scale.grad is not None
        return Term(torch.stack(values).mean() / centre.numel(), None, log_scale.grad / len(values))

    def noise(
        self, samples: int, vocabulary_size: int, generator: torch.Generator
    ) -> Tensor | None:
        """A [samples, V] table of draws at scale 1, which is kept with the bundle."""
        return None

    def measures(self, outputs: Outputs, noise: Tensor | None) -> Measures:
        """Named [n] measures: TU, and KU where there is one."""
        if noise is None:
            return {"TU": entropy(outputs.log_probs)}
        return sampled_measures(outputs.log_probs, outputs.log_scale.exp(), noise)

    def measure_chunk(
        self, logits: Tensor, raw_scale: Tensor | None, noise: Tensor | None
    ) -> Measures:
        """`measures` for the heads' raw outputs, a few rows at a time."""
        blocks = spans(len(logits), block_rows(logits.shape[1], logits.device))
        outputs = (
            Outputs.of(logits[rows], None if raw_scale is None else raw_scale[rows])
            for rows in blocks
        )
        return joined([self.measures(own, noise) for own in outputs])


_STUDENTS: dict[str, type[Student]] = {}


def register_student(name: str) -> Callable[[type[Student]], type[Student]]:
    def register(student: type[Student]) -> type[Student]:
        if name in _STUDENTS:
            REPLACED.add(name)
        _STUDENTS[name] = student
        return student

    return register


def get_student(name: str) -> Student:
    if name not in _STUDENTS:
        raise SpaError(
            f"The student distribution '{name}' comes from a plug-in. Name its file with --plugin."
        )
    return _STUDENTS[name]()
