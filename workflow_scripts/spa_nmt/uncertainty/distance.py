"""Mahalanobis distances of encoder states: plain, as leverage, and relative (Ren et al., 2022)."""

from dataclasses import dataclass

import numpy as np

from spa_nmt.records import Record


@dataclass(frozen=True)
class EncoderGaussian:
    """A Gaussian over an encoder's d-dimensional states, with mean m and covariance C."""

    mean: np.ndarray  # [d]
    whitening: np.ndarray  # [d, d], W such that W^T C W is the identity

    @classmethod
    def fit(cls, states: np.ndarray) -> "EncoderGaussian":
        """Fits [n, d] states."""
        return Moments.of(states).gaussian()

    @classmethod
    def from_arrays(
        cls, arrays: dict[str, np.ndarray], name: str, shape: tuple[int, ...]
    ) -> "EncoderGaussian":
        """Reads what `arrays` gave. Raises ValueError unless its states have this shape."""
        gaussian = cls(arrays[f"{name}.mean"], arrays[f"{name}.whitening"])
        if not gaussian.is_whole() or gaussian.mean.shape != shape:
            raise ValueError("its Gaussians are not whole")
        return gaussian

    def arrays(self, name: str) -> dict[str, np.ndarray]:
        """Returns the arrays under the names that they are stored by."""
        return {f"{name}.mean": self.mean, f"{name}.whitening": self.whitening}

    def in_fp32(self) -> "EncoderGaussian":
        return EncoderGaussian(self.mean.astype(np.float32), self.whitening.astype(np.float32))

    def is_whole(self) -> bool:
        """Whether the arrays, as read from a file, are finite and of shapes that fit together."""
        is_finite = np.isfinite(self.mean).all() and np.isfinite(self.whitening).all()
        return bool(is_finite) and self.whitening.shape == (*self.mean.shape, *self.mean.shape)

    def distance(self, states: np.ndarray) -> np.ndarray:
        """Returns sqrt((x - m)^T C^-1 (x - m)) for each of [..., d] states."""
        return np.linalg.norm((states - self.mean) @ self.whitening, axis=-1)

    def leverage(self, states: np.ndarray) -> np.ndarray:
        """Returns (x - m)^T C^-1 (x - m) / d for each of [..., d] states. Usual ones are near 1."""
        return self.distance(states) ** 2 / len(self.mean)


@dataclass(frozen=True)
class Moments:
    """The sums over states from which their Gaussian follows. Those of two sets add up."""

    count: int = 0
    total: np.ndarray | float = 0.0  # [d], the sum of x
    products: np.ndarray | float = 0.0  # [d, d], the sum of x x^T

    @classmethod
    def of(cls, states: np.ndarray) -> "Moments":
        """Sums [n, d] states."""
        states = states.astype(np.float64)
        return cls(len(states), states.sum(0), states.T @ states)

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(
            self.count + other.count, self.total + other.total, self.products + other.products
        )

    def gaussian(self) -> EncoderGaussian:
        """Shrinks the covariance towards a sphere by d / (n + d), so that few states suffice."""
        mean = np.asarray(self.total) / self.count
        variances, axes = np.linalg.eigh(self.products / self.count - np.outer(mean, mean))
        variances = variances.clip(0)  # rounding can leave one that is 0 a little below it
        shrinkage = len(mean) / (self.count + len(mean))
        variances = (1 - shrinkage) * variances + shrinkage * max(variances.mean(), 1e-12)
        return EncoderGaussian(mean, np.ascontiguousarray(axes / np.sqrt(variances)))


@dataclass(frozen=True)
class RelativeDistance:
    """How much further tokens lie from in-domain text than from a background.

    The background is the same text with random tokens put into it.
    """

    in_domain: EncoderGaussian
    background: EncoderGaussian

    def mean(self, states: np.ndarray) -> float:
        """Returns the mean difference of the squared distances, over a sentence's [n, d] states."""
        return self._mean(self.in_domain.leverage(states), states)

    def measure(self, record: Record, states: np.ndarray) -> None:
        """Gives a record that mean, and its tokens' leverages, from its source's [n, d] states."""
        record.source_leverages = self.in_domain.leverage(states)
        record.token_distance = self._mean(record.source_leverages, states)

    def _mean(self, leverages: np.ndarray, states: np.ndarray) -> float:
        differences = leverages - self.background.leverage(states)
        return float(differences.mean()) * states.shape[-1]
