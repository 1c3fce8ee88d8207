"""sacreBLEU's BLEU and chrF. Per-sentence statistics are kept apart from their sums, so resampling is cheap."""

from itertools import permutations

import numpy as np
from sacrebleu.metrics import BLEU, CHRF

from spa_nmt.uncertainty.agreement import ORDER, bleu_metric


class Bleu:
    """Against one reference for each sentence."""

    def __init__(self, language: str, references: list[str]) -> None:
        if not all(isinstance(reference, str) for reference in references):
            raise TypeError("Give one reference string for each sentence.")
        self._metric, self._references = bleu_metric(language), references
        self._metric._ref_cache = self._metric._cache_references([references])

    @property
    def signature(self) -> str:
        return str(self._metric.get_signature())

    def statistics(self, translations: list[str]) -> np.ndarray:
        """For each sentence: its length, the reference's, the matches of each order, and the n-grams of each."""
        if len(translations) != len(self._references):
            raise ValueError(f"{len(translations)} translations for {len(self._references)} references")
        return np.array(self._metric._extract_corpus_statistics(translations, None))

    def score(self, translations: list[str]) -> float:
        return float(from_sums(self.statistics(translations).sum(0, keepdims=True))[0])


def from_sums(sums: np.ndarray) -> np.ndarray:
    """BLEU for each row of summed statistics."""
    rows = sums.round().astype(int).tolist()
    return np.array([BLEU.compute_bleu(r[2 : 2 + ORDER], r[2 + ORDER :], r[0], r[1], "exp").score for r in rows])


def cross_bleu(language: str, members: list[list[str]]) -> float:
    """The mean corpus BLEU between the translations of each ordered pair of members; 100 for one."""
    against = [Bleu(language, translations) for translations in members]
    scores = [against[j].score(members[i]) for i, j in permutations(range(len(members)), 2)]
    return float(np.mean(scores)) if scores else 100.0


def sentence_chrf(translations: list[str], references: list[str]) -> np.ndarray:
    metric = CHRF()
    return np.array([metric.sentence_score(t, [r]).score for t, r in zip(translations, references, strict=True)])
