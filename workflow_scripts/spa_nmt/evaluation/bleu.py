"""sacreBLEU's BLEU and chrF.

Each sentence's statistics are kept apart from their sum, which makes resampling cheap.
"""

from collections import Counter
from itertools import permutations

import numpy as np
from sacrebleu.metrics import BLEU, CHRF
from sacrebleu.metrics.helpers import extract_all_word_ngrams

ORDER = 4  # the longest n-gram
_Counted = tuple[Counter[tuple[str, ...]], int]  # a text's n-grams, and its length in tokens


def bleu_metric(language: str) -> BLEU:
    """Returns sacreBLEU's default, but by character for languages where it would need MeCab."""
    language = language.split("-")[0]
    tokenize = "char" if language in ("ja", "ko") else None
    return BLEU(trg_lang=language, tokenize=tokenize, force=True)


def _sentence_bleu(translation: _Counted, reference: _Counted) -> float:
    ngrams, length = translation
    reference_ngrams, reference_length = reference
    totals = [max(0, length - order) for order in range(ORDER)]
    matches = [0] * ORDER
    for ngram, count in (ngrams & reference_ngrams).items():
        matches[len(ngram) - 1] += count
    bleu = BLEU.compute_bleu(matches, totals, length, reference_length, "exp", effective_order=True)
    return bleu.score / 100


def pairwise_bleu(texts: list[str], metric: BLEU) -> np.ndarray:
    """Returns the smoothed sentence BLEU, from 0 to 1, of text i against text j.

    Each distinct text's n-grams are counted once.
    """
    counted = {
        text: extract_all_word_ngrams(metric.tokenizer(text), 1, ORDER) for text in set(texts)
    }
    scores = {(text, text): 1.0 for text in counted}
    for text, other in permutations(counted, 2):
        scores[text, other] = _sentence_bleu(counted[text], counted[other])
    return np.array([[scores[text, other] for other in texts] for text in texts])


class Bleu:
    """Scores translations against one reference for each sentence."""

    def __init__(self, language: str, references: list[str]) -> None:
        if not all(isinstance(reference, str) for reference in references):
            raise TypeError("Give one reference string for each sentence.")
        self._metric = bleu_metric(language)
        self._references = references

    @property
    def signature(self) -> str:
        self._metric.corpus_score([""], [[""]])  # which tells it the number of references
        return str(self._metric.get_signature())

    def statistics(self, translations: list[str]) -> np.ndarray:
        """Returns a row for each sentence.

        It holds the sentence's length, the reference's length, the matches of each order, and the
        n-grams of each order.
        """
        if len(translations) != len(self._references):
            raise ValueError(
                f"{len(translations)} translations for {len(self._references)} references"
            )
        rows = []
        for translation, reference in zip(translations, self._references, strict=True):
            score = self._metric.corpus_score([translation], [[reference]])
            rows.append([score.sys_len, score.ref_len, *score.counts, *score.totals])
        return np.array(rows)

    def score(self, translations: list[str]) -> float:
        """Returns the corpus BLEU."""
        sums = self.statistics(translations).sum(0, keepdims=True)
        return float(from_sums(sums)[0])


def from_sums(sums: np.ndarray) -> np.ndarray:
    """Returns the corpus BLEU for each row of summed `Bleu.statistics`."""
    scores = []
    for length, reference_length, *counts in sums.round().astype(int).tolist():
        bleu = BLEU.compute_bleu(counts[:ORDER], counts[ORDER:], length, reference_length, "exp")
        scores.append(bleu.score)
    return np.array(scores)


def cross_bleu(language: str, members: list[list[str]]) -> float:
    """Returns the mean corpus BLEU between the translations of each ordered pair of members.

    A single model agrees with itself, and gets 100.
    """
    against = [Bleu(language, translations) for translations in members]
    scores = [against[j].score(members[i]) for i, j in permutations(range(len(members)), 2)]
    return float(np.mean(scores)) if scores else 100.0


def sentence_chrf(translations: list[str], references: list[str]) -> np.ndarray:
    metric = CHRF()
    scores = [
        metric.sentence_score(translation, [reference]).score
        for translation, reference in zip(translations, references, strict=True)
    ]
    return np.array(scores)
