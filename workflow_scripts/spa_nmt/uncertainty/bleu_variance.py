"""How far a sentence's samples, under dropout or at a temperature, agree with one another."""

from sacrebleu.metrics.bleu import BLEU

from spa_nmt.evaluation.bleu import pairwise_bleu


def disagreement(texts: list[str], metric: BLEU) -> tuple[float, int]:
    """Returns the samples' BLEU variance, and the index of the sample closest to the others.

    The variance is the mean over ordered pairs i != j of (1 - BLEU(y_i, y_j))^2.
    """
    distances = 1 - pairwise_bleu(texts, metric)
    pair_count = len(texts) * (len(texts) - 1)
    variance = (distances**2).sum() / pair_count
    closest = (distances + distances.T).sum(1).argmin()
    return float(variance), int(closest)
