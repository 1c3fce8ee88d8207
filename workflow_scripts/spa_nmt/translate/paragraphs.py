"""Measures the source of a scored line sentence by sentence, as the calibration's text was.

A given translation is scored whole. But a paragraph that is read whole is unlike any sentence, and
would be taken for a change of text.
"""

from collections.abc import Sequence
from itertools import islice

from spa_nmt.translate.decoding import SentenceDecoder
from spa_nmt.translate.rows import Row, Sentence
from spa_nmt.translate.unfamiliar import ranked_words
from spa_nmt.uncertainty.calibration import Calibration


def measure_by_sentence(
    rows: Sequence[Row],
    source_sentences: Sequence[list[str]],
    decoder: SentenceDecoder,
    calibration: Calibration,
) -> None:
    """Gives its `source_scores` to each row whose source has several sentences.

    With the `leverage` recipe, the row then takes its ood_score from the worst of them, as in
    translating. With the others it keeps that of the whole line, as their stored files promise.
    """
    paragraphs = [
        (row, sentences)
        for row, sentences in zip(rows, source_sentences, strict=True)
        if len(sentences) > 1 and row.ood_score is not None
    ]
    if not paragraphs:
        return
    pairs = [(sentence, "") for _, sentences in paragraphs for sentence in sentences]
    all_records = (decoded.record for decoded in decoder.score(pairs))
    for row, sentences in paragraphs:
        records = list(islice(all_records, len(sentences)))
        scores = [calibration.score(record, with_translation=False) for record in records]
        row.source_scores = list(zip(sentences, scores, strict=True))
        if calibration.recipe != "leverage":
            continue
        row.ood_score = max(scores)
        row.flagged = row.ood_score > calibration.threshold
        worst = records[scores.index(row.ood_score)]
        row.ranked_words = []
        if row.flagged and worst.source_leverages is not None:
            row.ranked_words = ranked_words(worst, decoder.tokenizer, worst.source_leverages)
        row.sentences = [Sentence.of(row)]
