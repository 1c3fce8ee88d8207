"""Replaces a translation that has a finding by another hypothesis of lower risk.

The sentences of such a row are searched again with the unknown token banned. Where the first
search never used that token, this gives the same beam, so one search serves both purposes. A
language model's greedy search has no beam, so its alternatives are samples.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from spa_nmt.segments.segment import Segment
from spa_nmt.translate.composing import Decode
from spa_nmt.translate.faults import SOURCE_CODES
from spa_nmt.translate.rows import Row, as_hypothesis

MOST_CANDIDATES = 4  # for each row; each of them costs a verdict
REPAIR_SAMPLES = 4  # of each sentence, where there is no beam

Alternatives = Callable[[list[str]], list[list[Row]]]  # gives each plain sentence's hypotheses
JudgedRows = Callable[[list[Segment], Decode], list[Row]]  # translates strings, and judges them


class _Beams:
    """The hypotheses of each plain sentence, searched once, with the soundest first."""

    def __init__(self, alternatives: Alternatives) -> None:
        self._alternatives = alternatives
        self._rows: dict[str, list[Row]] = {}

    def decode(self, texts: list[str], rank: int) -> list[Row]:
        """Returns each sentence's hypothesis of a rank, or its last if it has fewer."""
        new_texts = [text for text in dict.fromkeys(texts) if text not in self._rows]
        for text, rows in zip(new_texts, self._alternatives(new_texts), strict=True):
            self._rows[text] = sorted(rows, key=_fault_count)  # ties keep the search's order
        return [replace(self._rows[text][: rank + 1][-1]) for text in texts]


def repaired(
    rows: Sequence[Row],
    sources: Sequence[Segment],
    alternatives: Alternatives,
    judged_rows: JudgedRows,
) -> list[Row]:
    """Returns the rows, with each that could be mended replaced by its best candidate."""
    results = list(rows)
    beams = _Beams(alternatives)
    faulty = [place for place, row in enumerate(rows) if row.needs_review and _fault_count(row)]
    for rank in range(MOST_CANDIDATES):
        if not faulty:
            break
        decode = partial(beams.decode, rank=rank)
        candidates = judged_rows([sources[place] for place in faulty], decode)
        for place, candidate in zip(faulty, candidates, strict=True):
            if _is_better(candidate, results[place]):
                results[place] = _as_repair(candidate, rows[place])
        faulty = [place for place in faulty if _fault_count(results[place])]
    return results


def _fault_count(row: Row) -> int:
    """Counts the kinds of finding that another translation could be free of."""
    codes = {finding.code for finding in row.findings}
    if "unknown_source_tokens" in codes:
        # The model copies what it cannot read as unknown tokens. Banning them only hides the gap.
        codes.discard("unspellable_text")
    return len(codes - SOURCE_CODES)


def _is_better(candidate: Row, current: Row) -> bool:
    """Says whether a candidate mends something, and is no riskier."""
    if candidate.risk is None or current.risk is None:
        return False
    if candidate.translation == current.translation:
        return False
    return _fault_count(candidate) < _fault_count(current) and candidate.risk <= current.risk


def _as_repair(candidate: Row, original: Row) -> Row:
    candidate.repaired = True
    candidate.repaired_from = original.translation
    if candidate.bleu_variance is None:  # It describes all the samples, whichever one is chosen.
        candidate.bleu_variance = original.bleu_variance
    if original.nbest:
        others = [
            hypothesis
            for hypothesis in original.nbest
            if hypothesis["translation"] != candidate.translation
        ]
        hypotheses = [as_hypothesis(candidate), *others, *original.nbest]
        candidate.nbest = hypotheses[: len(original.nbest)]
    return candidate
