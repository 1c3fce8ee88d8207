"""Says of each token of a pair whether a finding should point at it: 1, 0 or UNKNOWN."""

from collections.abc import Sequence

from spa_nmt.review.meaning.reading import MOST_TOKENS
from spa_nmt.review.meaning.text import readable_text
from spa_nmt.segments.segment import Segment
from spa_nmt.training.reviewer.batches import UNKNOWN, StateStore
from spa_nmt.training.reviewer.examples import SOUND, Example
from spa_nmt.training.reviewer.real_error_origins import JudgedPair, Span
from spa_nmt.training.reviewer.sources import readable

_OF_MEANING = ("accuracy", "terminology")  # how the categories of errors of meaning begin
_MOST_EDITED = 3  # words; a translation that has more new ones is no edit of the sound one

Labels = tuple[list[int], list[int]]  # the source's and the translation's


def of_made(example: Example, store: StateStore) -> Labels:
    source, translation = store.ids(example.source), store.ids(example.translation)
    if example.kind == SOUND:
        return [0] * len(source), [0] * len(translation)
    mended_source, mended_translation = example.mended
    return _changed(source, mended_source, store), _changed(translation, mended_translation, store)


def of_judged(pairs: Sequence[JudgedPair], store: StateStore) -> list[Labels]:
    """Uses the marked spans, or else the words by which a translation parts from a sound one."""
    sound = {pair.source: pair.translation for pair in pairs if pair.label == SOUND}
    labels = []
    for pair in pairs:
        mended = sound.get(pair.source, "")
        new_words = set(pair.translation.split()) - set(mended.split())
        if pair.label == "minor" or len(new_words) > _MOST_EDITED:
            mended = ""
        texts = readable(pair.source), readable(pair.translation)
        source, translation = of_made(Example(pair.label, *texts, ("", readable(mended))), store)
        labels.append((source, _marked(pair, store) if pair.spans else translation))
    return labels


def _changed(ids: list[int], mended: str, store: StateStore) -> list[int]:
    mended_ids = set(store.ids(mended))
    if not mended or mended_ids.issuperset(ids):  # where something was cut, any token may show it
        return [UNKNOWN] * len(ids)
    return [int(token not in mended_ids) for token in ids]


def _marked(pair: JudgedPair, store: StateStore) -> list[int]:
    """Points at errors of meaning. One of grammar or style is neither taught nor held against."""
    text = readable_text(Segment(pair.translation))
    labels = []
    for start, stop in store.encoder.encode(text.text).offsets[:MOST_TOKENS]:
        spans = _overlapping(pair.spans, text.original_span(start, stop)) if stop > start else []
        if any(span.category.startswith(_OF_MEANING) for span in spans):
            labels.append(1)
        else:
            labels.append(UNKNOWN if spans else 0)
    return labels


def _overlapping(spans: list[Span], token: tuple[int, int]) -> list[Span]:
    return [span for span in spans if span.start < token[1] and token[0] < span.end]
