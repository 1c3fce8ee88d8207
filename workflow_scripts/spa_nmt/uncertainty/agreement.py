"""How far a sentence's dropout samples agree with one another."""

import numpy as np
from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.helpers import extract_all_word_ngrams

ORDER = 4


def bleu_metric(language: str) -> BLEU:
    """sacreBLEU's defaults, but by character for the languages where it would need MeCab."""
    language = language.split("-")[0]
    return BLEU(trg_lang=language, tokenize="char" if language in ("ja", "ko") else None, force=True)


def pairwise_bleu(texts: list[str], metric: BLEU) -> np.ndarray:
    """Smoothed sentence BLEU in 0..1 of text i against text j. Each distinct text's n-grams are counted once."""
    counted = {text: extract_all_word_ngrams(metric.tokenizer(text), 1, ORDER) for text in set(texts)}
    scores = {(text, text): 1.0 for text in counted}
    for text, (ngrams, length) in counted.items():
        totals = [max(0, length - order) for order in range(ORDER)]
        for other, (other_ngrams, other_length) in counted.items():
            if other != text:
                matches = [0] * ORDER
                for ngram, count in (ngrams & other_ngrams).items():
                    matches[len(ngram) - 1] += count
                bleu = BLEU.compute_bleu(matches, totals, length, other_length, "exp", effective_order=True)
                scores[text, other] = bleu.score / 100
    return np.array([[scores[text, other] for other in texts] for text in texts])


def disagreement(texts: list[str], metric: BLEU) -> tuple[float, int]:
    """The mean over ordered pairs i != j of (1 - BLEU(y_i, y_j))^2, and the sample closest to the others."""
    distance = 1 - pairwise_bleu(texts, metric)
    variance = (distance**2).sum() / (len(texts) * (len(texts) - 1))
    return float(variance), int((distance + distance.T).sum(1).argmin())
