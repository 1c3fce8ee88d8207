"""A plug-in with a student distribution, a measure and a metric. List it under `plugins`."""

import torch

from spa_nmt.evaluation.metrics import register_metric
from spa_nmt.students import Student, register_student
from spa_nmt.uncertainty.sequences import register_measure


@register_student("logistic")
class Logistic(Student):
    """Each logit follows a logistic distribution, with a scale from a second output layer."""

    has_scale = True

    def member_loss(self, outputs, teacher):
        """Returns one member's negative log-likelihood. Tensors are [positions, vocabulary]."""
        gap = ((teacher - outputs.log_probs) / outputs.log_scale.exp()).abs()
        return (gap + 2 * (-gap).exp().log1p() + outputs.log_scale).sum()

    def noise(self, samples, vocabulary_size, generator):
        """Returns draws at scale 1, with which the uncertainties are sampled."""
        return torch.rand(samples, vocabulary_size, generator=generator).logit(1e-7)


@register_measure("worst_token")
def worst_token(record):
    """Returns the surprise at the least likely token. Higher means less certain."""
    return -float(record.best.log_probs.min())


@register_metric("length_ratio")
def length_ratio(sources: list[str], translations: list[str], references: list[str]) -> list[float]:
    """Returns each translation's length in characters, relative to its reference's."""
    pairs = zip(translations, references, strict=True)
    return [len(translation) / max(1, len(reference)) for translation, reference in pairs]
