"""What the head reads: signals of one pass, the decoder's states, and the embeddings of their tokens."""

import math
from typing import NamedTuple

import numpy as np

from spa_nmt.records import Record
from spa_nmt.review.checks.mistakes import mismatches
from spa_nmt.review.error_score import shortfall
from spa_nmt.text.tokenizer import Tokenizer

SENTENCE_SIGNALS, WORD_SIGNALS = 31, 20
_PUNCTUATION = ".,;:!?()[]\"'„“”«»"


class Features(NamedTuple):
    """Signals come first in each, and then three vectors of the model's width."""

    sentence: np.ndarray
    words: np.ndarray  # a row for each space-separated word


def _spread(values: np.ndarray) -> list[float]:
    return [values.mean(), values.std(), values.min(), values.max()]


def features(record: Record, tokenizer: Tokenizer) -> Features:
    """A model without KU has zeros for it."""
    best = record.best
    assert best.states is not None and best.embeddings is not None
    log_probs, total, knowledge = (
        best.log_probs,
        best.measures["TU"],
        best.measures.get("KU", 0 * best.log_probs),
    )
    products, length, source = best.states * best.embeddings, len(best.ids), record.source.split()
    known, rows = {word.strip(_PUNCTUATION).casefold() for word in source}, []
    spans = tokenizer.target.word_spans(best.ids, best.text)
    for place, (text, start, stop) in enumerate(spans):
        span, bare = slice(start, stop), text.strip(_PUNCTUATION)
        copied = bool(bare) and bare.casefold() in known
        signals = [
            log_probs[span].sum(),
            copied,
            copied and bare[0].islower(),
            not bare,
            bare[:1].isupper(),
        ]
        signals += [
            *_spread(log_probs[span]),
            *_spread(total[span]),
            knowledge[span].mean(),
            log_probs[start],
        ]
        signals += [
            np.exp(log_probs[span].sum()),
            math.log(stop - start),
            place / len(spans),
            log_probs.mean(),
            math.log(length),
        ]
        rows.append(
            np.concatenate(
                [signals, *(x[span].mean(0) for x in (best.states, products, best.embeddings))]
            )
        )
    words = np.array(rows, np.float32).reshape(-1, WORD_SIGNALS + 3 * products.shape[1])
    counted = words if len(words) else np.zeros((1, 3))
    languages, short = (tokenizer.source.language, tokenizer.target.language), shortfall(record)
    signals = [
        *_spread(log_probs),
        *_spread(total),
        *_spread(knowledge),
        *_spread(counted[:, 0]),
        *counted[:, 1:3].mean(0),
    ]
    signals += [
        log_probs.sum() / math.sqrt(length),
        np.sort(log_probs)[:3].mean(),
        np.exp(log_probs).mean(),
        log_probs[-1],
    ]
    signals += [
        math.log(length),
        math.log(len(record.source_ids)),
        short,
        max(0, short),
        length / len(counted),
    ]
    signals += [
        len(record.source_ids) / max(1, len(source)),
        len(set(best.ids)) / length,
        np.isin(best.ids, record.source_ids).mean(),
    ]
    signals.append(len(mismatches(record.source, best.text, languages)))
    vectors = (record.encoder_mean, best.states.mean(0), products.mean(0))
    return Features(np.concatenate([signals, *vectors], dtype=np.float32, casting="unsafe"), words)


def standardised(rows: np.ndarray, signals: int) -> tuple[np.ndarray, np.ndarray]:
    """A mean and a factor for each column, with which the signals together weigh as much as each of the vectors."""
    mean, deviation = rows.mean(0, dtype=np.float64), rows[:50_000].std(0, dtype=np.float64)
    sizes = np.where(np.arange(rows.shape[1]) < signals, signals, (rows.shape[1] - signals) / 3)
    factor = 1 / (np.where(deviation > 1e-6, deviation, np.inf) * np.sqrt(sizes))
    return mean.astype(np.float32), factor.astype(np.float32)
