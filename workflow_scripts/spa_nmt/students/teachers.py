"""The teachers' predictions for a run of target positions, as the per-class summaries that losses need.

t_m is member m's log-probabilities. No [members, tokens, vocabulary] tensor is ever built.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from spa_nmt.common.errors import SpaError


@dataclass
class Summary:
    """Means over members, each [n, V]. Those that were not asked for are absent."""

    probs: Tensor  # softmax(t_m / T)
    mean: Tensor  # t_m
    variance: Tensor  # (t_m - mean)^2
    deviation: Tensor  # |centre - t_m|
    sign: Tensor  # sign(centre - t_m)

    def __init__(self, **parts: Tensor) -> None:
        vars(self).update(parts)


class Teachers(ABC):
    in_blocks = True  # whether a few rows at a time cost no more than many

    @abstractmethod
    def __getitem__(self, rows: slice) -> "Teachers": ...

    @abstractmethod
    def members(self) -> Iterator[Tensor]:
        """Each member's [n, V] log-probabilities in turn."""

    def summary(
        self, temperature: float | None = None, moments: bool = False, centre: Tensor | None = None
    ) -> Summary:
        """One pass over the members."""
        sums: dict[str, Tensor] = {}
        count = 0
        for member in self.members():
            terms = {}
            if temperature:
                terms["probs"] = (member / temperature).softmax(-1)
            if moments:
                if not count:
                    origin = (
                        member  # moments about one member do not cancel, as those about zero would
                    )
                terms["mean"] = member - origin
                terms["variance"] = terms["mean"].square()
            if centre is not None:
                gap = centre - member
                terms["sign"], terms["deviation"] = gap.sign(), gap.abs_()
            sums = {name: sums[name].add_(term) for name, term in terms.items()} if count else terms
            count += 1
        parts = {name: total.div_(count) for name, total in sums.items()}
        if moments:
            parts["variance"].sub_(parts["mean"].square()).clamp_min_(0)
            parts["mean"].add_(origin)
        return Summary(**parts)


class LiveTeachers(Teachers):
    """Each member's last decoder states [n, d], and its output layer."""

    in_blocks = False

    def __init__(
        self, states: Sequence[Tensor], outputs: Sequence[Callable[[Tensor], Tensor]]
    ) -> None:
        self._states, self._outputs = states, outputs

    def __getitem__(self, rows: slice) -> "LiveTeachers":
        return LiveTeachers([states[rows] for states in self._states], self._outputs)

    def members(self) -> Iterator[Tensor]:
        for states, output in zip(self._states, self._outputs, strict=True):
            yield output(states).log_softmax(-1)


class StoredTeachers(Teachers):
    """Top-k predictions: ids and log-probabilities [n, M, k], and the log of the remaining mass [n, M].

    Outside its top k a member's value is one constant, so each summary is that of the constants plus a
    sparse correction.
    """

    def __init__(self, ids: Tensor, log_probs: Tensor, rest: Tensor, vocabulary_size: int) -> None:
        self._ids, self._top, self._rest, self._vocabulary_size = (
            ids,
            log_probs,
            rest,
            vocabulary_size,
        )
        self._others = vocabulary_size - ids.shape[2]

    def __getitem__(self, rows: slice) -> "StoredTeachers":
        return StoredTeachers(
            self._ids[rows], self._top[rows], self._rest[rows], self._vocabulary_size
        )

    def _tail(self) -> Tensor:
        return self._rest[..., None] - math.log(self._others)  # [n, M, 1]

    def arrays(self) -> tuple[Tensor, Tensor, Tensor]:
        """The ids, the log-probabilities and each member's constant, for a kernel, which checks no bounds."""
        if self._ids.min() < 0 or self._ids.max() >= self._vocabulary_size:
            raise SpaError(
                "The store names a class outside the vocabulary. Delete its folder and run again."
            )
        return self._ids.contiguous(), self._top.contiguous(), self._tail().contiguous()

    def members(self) -> Iterator[Tensor]:
        for ids, top, tail in zip(
            *(x.unbind(1) for x in (self._ids, self._top, self._tail())), strict=True
        ):
            yield tail.repeat(1, self._vocabulary_size).scatter_(1, ids, top)

    def _corrected(self, dense: Tensor, top: Tensor, tail: Tensor) -> Tensor:
        """Turns a mean that took every class for tail into the true one."""
        return dense.scatter_add_(1, self._ids.flatten(1), (top - tail).flatten(1) / top.shape[1])

    def _mean(self, top: Tensor, tail: Tensor) -> Tensor:
        return self._corrected(
            tail.mean(1).expand(-1, self._vocabulary_size).contiguous(), top, tail
        )

    def summary(
        self, temperature: float | None = None, moments: bool = False, centre: Tensor | None = None
    ) -> Summary:
        top, tail = self._top, self._tail()
        parts = {}
        if temperature:
            probs = torch.cat(
                [top / temperature, tail / temperature + math.log(self._others)], -1
            ).softmax(-1)
            parts["probs"] = self._mean(probs[..., :-1], probs[..., -1:] / self._others).clamp_min_(
                0
            )
        if moments:
            origin = tail.mean(1, keepdim=True)
            mean = self._mean(top - origin, tail - origin)
            square = self._mean((top - origin).square(), (tail - origin).square())
            parts["variance"] = square.addcmul_(mean, mean, value=-1).clamp_min_(0)
            parts["mean"] = mean.add_(origin[:, 0])
        if centre is not None:
            deviation, sign = _deviation_from_constants(centre, tail[..., 0])
            at_top = centre.gather(1, self._ids.flatten(1)).view_as(top)
            parts["deviation"] = self._corrected(
                deviation, (at_top - top).abs(), (at_top - tail).abs()
            )
            parts["sign"] = self._corrected(
                sign, (at_top - top).sign(), torch.where(at_top > tail, 1.0, -1.0)
            )
        return Summary(**parts)


def _deviation_from_constants(x: Tensor, constants: Tensor) -> tuple[Tensor, Tensor]:
    """mean_m |x - c_m| and its slope, for [n, V] x and [n, M] c.

    It is piecewise linear: with j constants below x, the slope is (2j - M) / M and the intercept
    (sum of all - 2 * sum of those j) / M.
    """
    members = constants.shape[1]
    knots = constants.sort(1).values
    below = torch.searchsorted(knots, x)
    sums = torch.nn.functional.pad(knots.cumsum(1), (1, 0))
    slope = below.to(x.dtype).mul_(2 / members).sub_(1)
    return ((sums[:, -1:] - 2 * sums) / members).gather(1, below).addcmul_(slope, x), slope
