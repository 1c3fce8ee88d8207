"""How far a sentence's dropout samples agree with one another."""

from sacrebleu.metrics.bleu import BLEU

from spa_nmt.evaluation.bleu import pairwise_bleu


def disagreement(texts: list[str], metric: BLEU) -> tuple[float, int]:
    """The mean over ordered pairs i != j of (1 - BLEU(y_i, y_j))^2, and the sample closest to the others."""
    distance = 1 - pairwise_bleu(texts, metric)
    variance = (distance**2).sum() / (len(texts) * (len(texts) - 1))
    return float(variance), int((distance + distance.T).sum(1).argmin())
