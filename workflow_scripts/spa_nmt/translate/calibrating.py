"""Fits `ood_score`, which says how unlike the expected text a source is, and its threshold."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from spa_nmt.backends.interface import NO_STATES
from spa_nmt.common.errors import SpaError, nearest
from spa_nmt.models.bundle import Bundle
from spa_nmt.review.reviewer import PathLike
from spa_nmt.segments.streams import Text, segments_of
from spa_nmt.translate.composing import shown_sentences
from spa_nmt.translate.decoding import SentenceDecoder
from spa_nmt.uncertainty.calibration import RECIPES, Calibration, SourceFit
from spa_nmt.uncertainty.conformal import check_rate
from spa_nmt.uncertainty.embedding_fit import Embed
from spa_nmt.uncertainty.encoder_fit import EncoderFit
from spa_nmt.uncertainty.leverage_fit import LeverageFit

if TYPE_CHECKING:
    from spa_nmt.translate.translator import Translator


def default_recipe(bundle: Bundle) -> str:
    """Returns `combined` for a fairseq model, and `leverage` for one from Hugging Face.

    A model that was trained on broad text copies what it does not know, with confidence, so the
    measures of its output say little about the source.
    """
    is_fairseq = any(member.architecture.is_fairseq for member in bundle.members)
    return "combined" if is_fairseq else "leverage"


def fit_calibration(
    translator: "Translator", lines: Iterable[Text], false_alarm_rate: float, recipe: str
) -> Calibration:
    """Fits a recipe to in-domain lines, which are split and masked as they are in translating."""
    if translator.decoder.is_remote:
        raise SpaError(f"`ood_score` cannot be fitted. {NO_STATES}")
    check_rate(false_alarm_rate)
    if recipe not in RECIPES:
        raise SpaError(f"Unknown recipe '{recipe}'.", nearest(recipe, RECIPES))
    sentences = [
        sentence
        for segment in segments_of(lines)
        for sentence in shown_sentences(
            segment, translator.languages, translator.split, translator.markup
        )
    ]
    token_counts = np.array(translator.tokenizer.source.counts)
    if recipe == "combined":
        records = list(translator.records(sentences))
        return Calibration.fit(
            records, false_alarm_rate, translator.settings, translator.training_text, token_counts
        )
    fit = translator.fit_encoder(sentences, recipe)
    return Calibration.of_encoder(fit, false_alarm_rate, translator.settings, token_counts)


def sentence_embedder(folder: PathLike | None, threads: int | None) -> Embed:
    """Returns the second encoder of the `two_encoders` recipe, which is LaBSE as published."""
    from spa_nmt.review.encoder.sentences import SentenceEncoder

    return SentenceEncoder(folder, threads=threads).pooled


def fit_encoder(
    decoder: SentenceDecoder, sentences: Iterable[Text], recipe: str, embed: Embed | None
) -> SourceFit:
    """Fits the distribution of in-domain sentences' states, and of any embeddings from `embed`."""
    special = decoder.tokenizer.special
    ordinary_ids = np.setdiff1d(
        np.arange(decoder.tokenizer.sizes[0]), [special.pad, special.end, special.unknown]
    )
    sources = [decoder.encode(segment.text) for segment in segments_of(sentences)]
    inputs = decoder.model_inputs(sources)
    texts = [source.text for source in sources]
    with decoder.lock:
        if recipe == "leverage":
            return LeverageFit.fit(inputs, decoder.backend.encoder_states, ordinary_ids)
        return EncoderFit.fit(inputs, decoder.backend.encoder_states, ordinary_ids, texts, embed)
