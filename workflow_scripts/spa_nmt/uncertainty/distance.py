"""Mahalanobis distances of encoder states, plain and relative (Ren et al., 2022)."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class EncoderGaussian:
    """A Gaussian over an encoder's d-dimensional states, with mean m and covariance C."""

    mean: np.ndarray  # [d]
    whitening: np.ndarray  # [d, d], W such that W^T C W is the identity

    @classmethod
    def fit(cls, states: np.ndarray) -> "EncoderGaussian":
        """Fits [n, d] states. C is shrunk towards a sphere by d / (n + d), so that few suffice."""
        count, dim = states.shape
        mean = states.mean(0, dtype=np.float64)
        covariance = (states - mean).T @ (states - mean) / count
        variances, axes = np.linalg.eigh(covariance)
        shrinkage = dim / (count + dim)
        variances = (1 - shrinkage) * variances + shrinkage * max(variances.mean(), 1e-12)
        return cls(mean, np.ascontiguousarray(axes / np.sqrt(variances)))

    def in_fp32(self) -> "EncoderGaussian":
        return EncoderGaussian(self.mean.astype(np.float32), self.whitening.astype(np.float32))

    def is_whole(self) -> bool:
        """Whether the arrays, as read from a file, are finite and of shapes that fit together."""
        is_finite = np.isfinite(self.mean).all() and np.isfinite(self.whitening).all()
        return bool(is_finite) and self.whitening.shape == (*self.mean.shape, *self.mean.shape)

    def distance(self, states: np.ndarray) -> np.ndarray:
        """Returns sqrt((x - m)^T C^-1 (x - m)) for each of [..., d] states."""
        return np.linalg.norm((states - self.mean) @ self.whitening, axis=-1)


@dataclass(frozen=True)
class RelativeDistance:
    """How much further tokens lie from in-domain text than from a background.

    The background is the same text with random tokens put into it.
    """

    in_domain: EncoderGaussian
    background: EncoderGaussian

    def mean(self, states: np.ndarray) -> float:
        """Returns the mean difference of the squared distances, over a sentence's [n, d] states."""
        differences = self.in_domain.distance(states) ** 2 - self.background.distance(states) ** 2
        return float(differences.mean())
