"""A bundle's measures against people's judgements."""

import numpy as np

from spa_nmt.common.progress import Ticker, log
from spa_nmt.data.labels import Labels
from spa_nmt.evaluation.agreement import confusion
from spa_nmt.records import Record
from spa_nmt.review.quality.features import features
from spa_nmt.review.quality.head import source_hashes
from spa_nmt.translate.translator import Translator


def judged_records(
    translator: Translator, labels: Labels
) -> tuple[list[Record], list[float], np.ndarray]:
    """The records; with a head, each row's quality; and with a word head and tags, each row's confusion of words."""
    head, records, quality, cells, tick = translator.quality_head, [], [], [], Ticker()
    if head and (seen := np.isin(source_hashes(labels.sources), head.sources).sum()):
        log.warning(
            f"Warning: the head has seen the sources of {seen:,} of these rows, which flatters `quality`."
        )
    for place, record in enumerate(translator.scored_records(labels.sources, labels.translations)):
        if head:
            found = features(record, translator.tokenizer)
            quality.append(head.quality(found.sentence))
            if head.words and labels.bad_words:
                marked = head.words.probabilities(found.words) >= float(head.words.threshold)
                cells.append(confusion(np.array(labels.bad_words[place]), marked))
        record.best.states = record.best.embeddings = None
        records.append(record)
        tick(f"Scored {len(records):,} of {len(labels):,} translations")
    return records, quality, np.array(cells)
