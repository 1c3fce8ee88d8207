"""Mahalanobis distances of encoder states, plain and relative (Ren et al., 2022)."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class EncoderGaussian:
    mean: np.ndarray  # [d]
    whitening: np.ndarray  # [d, d], W such that W^T C W is the identity

    @classmethod
    def fit(cls, states: np.ndarray) -> "EncoderGaussian":
        """The covariance is shrunk towards a sphere by d / (n + d), so that few sentences suffice."""
        count, dim = states.shape
        mean = states.mean(0, dtype=np.float64)
        variances, axes = np.linalg.eigh((states - mean).T @ (states - mean) / count)
        shrinkage = dim / (count + dim)
        variances = (1 - shrinkage) * variances + shrinkage * max(variances.mean(), 1e-12)
        return cls(mean, np.ascontiguousarray(axes / np.sqrt(variances)))

    def narrowed(self) -> "EncoderGaussian":
        return EncoderGaussian(self.mean.astype(np.float32), self.whitening.astype(np.float32))

    def distance(self, states: np.ndarray) -> np.ndarray:
        """sqrt((x - mean)^T C^-1 (x - mean)), for [..., d] states."""
        return np.linalg.norm((states - self.mean) @ self.whitening, axis=-1)


@dataclass(frozen=True)
class RelativeDistance:
    """How much further tokens lie from in-domain text than from a background of text with random tokens in it."""

    own: EncoderGaussian
    background: EncoderGaussian

    def mean(self, states: np.ndarray) -> float:
        """The mean difference of the squared distances, over one sentence's [n, d] states."""
        return float(
            (self.own.distance(states) ** 2 - self.background.distance(states) ** 2).mean()
        )
