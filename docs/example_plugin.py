"""A student distribution, a measure and a metric, each with one registration. List this file under `plugins`."""

import torch

from spa_nmt.evaluation.metrics import register_metric
from spa_nmt.students import Student, register_student
from spa_nmt.uncertainty.sequences import register_measure


@register_student("logistic")
class Logistic(Student):
    has_scale = True

    def member_loss(self, outputs, teacher):
        """One member's negative log-likelihood. Every tensor is [positions, vocabulary]."""
        gap = ((teacher - outputs.log_probs) / outputs.log_scale.exp()).abs()
        return (gap + 2 * (-gap).exp().log1p() + outputs.log_scale).sum()

    def noise(self, samples, vocabulary_size, generator):
        """Draws at scale 1, from which TU and KU are sampled."""
        return torch.rand(samples, vocabulary_size, generator=generator).logit(1e-7)


@register_measure("worst_token")
def worst_token(record):
    """Higher means less certain."""
    return -float(record.best.log_probs.min())


@register_metric("length_ratio")
def length_ratio(sources: list[str], translations: list[str], references: list[str]) -> list[float]:
    return [
        len(own) / max(1, len(wanted)) for own, wanted in zip(translations, references, strict=True)
    ]
