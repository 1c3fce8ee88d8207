"""sacreBLEU's BLEU and chrF. Per-sentence statistics are kept apart from their sums, so resampling is cheap."""

from itertools import permutations

import numpy as np
from sacrebleu.metrics import BLEU, CHRF
from sacrebleu.metrics.helpers import extract_all_word_ngrams

ORDER = 4


def bleu_metric(language: str) -> BLEU:
    """sacreBLEU's defaults, but by character for the languages where it would need MeCab."""
    language = language.split("-")[0]
    return BLEU(
        trg_lang=language, tokenize="char" if language in ("ja", "ko") else None, force=True
    )


def pairwise_bleu(texts: list[str], metric: BLEU) -> np.ndarray:
    """Smoothed sentence BLEU in 0..1 of text i against text j. Each distinct text's n-grams are counted once."""
    counted = {
        text: extract_all_word_ngrams(metric.tokenizer(text), 1, ORDER) for text in set(texts)
    }
    scores = {(text, text): 1.0 for text in counted}
    for text, (ngrams, length) in counted.items():
        totals = [max(0, length - order) for order in range(ORDER)]
        for other, (other_ngrams, other_length) in counted.items():
            if other != text:
                matches = [0] * ORDER
                for ngram, count in (ngrams & other_ngrams).items():
                    matches[len(ngram) - 1] += count
                bleu = BLEU.compute_bleu(
                    matches, totals, length, other_length, "exp", effective_order=True
                )
                scores[text, other] = bleu.score / 100
    return np.array([[scores[text, other] for other in texts] for text in texts])


class Bleu:
    """Against one reference for each sentence."""

    def __init__(self, language: str, references: list[str]) -> None:
        if not all(isinstance(reference, str) for reference in references):
            raise TypeError("Give one reference string for each sentence.")
        self._metric, self._references = bleu_metric(language), references

    @property
    def signature(self) -> str:
        self._metric.corpus_score([""], [[""]])  # which tells it the number of references
        return str(self._metric.get_signature())

    def statistics(self, translations: list[str]) -> np.ndarray:
        """For each sentence: its length, the reference's, the matches of each order, and the n-grams of each."""
        if len(translations) != len(self._references):
            raise ValueError(
                f"{len(translations)} translations for {len(self._references)} references"
            )
        scores = (
            self._metric.corpus_score([t], [[r]])
            for t, r in zip(translations, self._references, strict=True)
        )
        return np.array(
            [[score.sys_len, score.ref_len, *score.counts, *score.totals] for score in scores]
        )

    def score(self, translations: list[str]) -> float:
        return float(from_sums(self.statistics(translations).sum(0, keepdims=True))[0])


def from_sums(sums: np.ndarray) -> np.ndarray:
    """BLEU for each row of summed statistics."""
    rows = sums.round().astype(int).tolist()
    return np.array(
        [BLEU.compute_bleu(r[2 : 2 + ORDER], r[2 + ORDER :], r[0], r[1], "exp").score for r in rows]
    )


def cross_bleu(language: str, members: list[list[str]]) -> float:
    """The mean corpus BLEU between the translations of each ordered pair of members; 100 for one."""
    against = [Bleu(language, translations) for translations in members]
    scores = [against[j].score(members[i]) for i, j in permutations(range(len(members)), 2)]
    return float(np.mean(scores)) if scores else 100.0


def sentence_chrf(translations: list[str], references: list[str]) -> np.ndarray:
    metric = CHRF()
    return np.array(
        [metric.sentence_score(t, [r]).score for t, r in zip(translations, references, strict=True)]
    )
