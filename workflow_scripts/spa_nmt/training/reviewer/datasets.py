"""Divides the public data into what the head is fitted on and what sets its thresholds."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from spa_nmt.common.progress import log
from spa_nmt.data.download import Downloader
from spa_nmt.review.meaning.languages import encoder_knows
from spa_nmt.training.reviewer import sources
from spa_nmt.training.reviewer.examples import (
    ExampleMaker,
    Group,
    filtered,
    is_held_out,
    message_key,
)
from spa_nmt.training.reviewer.sources import Rating, Translations

FIT_STRINGS = 14_000  # the most for one language
VALIDATION_STRINGS = 1_500
VALIDATION_PROSE = {"ntrex": 0.4, "tatoeba": 0.03}  # the share of each corpus
PROSE_ROUNDS = {"ntrex": 3, "tatoeba": 1}  # a small corpus is corrupted several times over
VALIDATION_RATINGS = 500  # of each pair's training split
SIGNAL_PAIR = "en-de"  # its validation ratings also fit how a model's signals join in
SIGNAL_RATINGS = 1_500
SOUND_RATING = 90  # machine translations that were rated this highly count as sound prose


@dataclass
class Dataset:
    groups: list[Group]
    ratings: dict[str, list[Rating]]  # for each language pair


def datasets(downloader: Downloader) -> tuple[Dataset, Dataset]:
    """Returns the data to fit on and to validate with. No English text is in both, or in the test."""
    tested = {
        message_key(sources.readable(message))
        for message in {
            message
            for wheel in sources.wheels("test")
            for _, message, _ in sources.catalogue_pairs(
                downloader.wheel(wheel.wheel, wheel.sha256)
            )
        }
    }
    validation_projects = _without(sources.catalogues("validation", downloader), tested)
    validated = {
        message_key(english)
        for translations in validation_projects.values()
        for pairs in translations.values()
        for english in pairs
    }
    fit_projects = _without(sources.catalogues("fit", downloader), tested | validated)
    fit = Dataset(list(_string_groups(fit_projects, FIT_STRINGS, any_direction=True)), {})
    validation = Dataset(list(_string_groups(validation_projects, VALIDATION_STRINGS, False)), {})
    _add_prose(fit, validation, downloader)
    _add_ratings(fit, validation, downloader)
    log.info(f"{len(fit.groups):,} sound pairs to fit on, {len(validation.groups):,} to validate")
    return fit, validation


def _without(projects: dict[str, Translations], keys: set[str]) -> dict[str, Translations]:
    return {
        project: filtered(translations, lambda english: message_key(english) not in keys)
        for project, translations in projects.items()
    }


def _string_groups(
    projects: dict[str, Translations], most: int, any_direction: bool
) -> Iterator[Group]:
    totals = Counter[str]()
    for translations in projects.values():
        totals.update({language: len(pairs) for language, pairs in translations.items()})
    for project, translations in projects.items():
        known = {
            language: pairs
            for language, pairs in translations.items()
            if pairs and encoder_knows(language)
        }
        maker = ExampleMaker(project, known)
        for language in known:
            yield from maker.groups(language, most / totals[language], any_direction)


def _add_prose(fit: Dataset, validation: Dataset, downloader: Downloader) -> None:
    for corpus, translations in sources.prose(downloader).items():
        held_out = filtered(translations, partial(is_held_out, share=VALIDATION_PROSE[corpus]))
        validated = {english for pairs in held_out.values() for english in pairs}
        fitted = _without({corpus: translations}, set(map(message_key, validated)))[corpus]
        fit_maker = ExampleMaker(corpus, fitted)
        validation_maker = ExampleMaker(corpus, held_out)
        for language in translations:
            validation.groups += validation_maker.groups(language, 1.0, any_direction=False)
            for _ in range(PROSE_ROUNDS[corpus]):
                fit.groups += fit_maker.groups(language, 1.0, any_direction=True)


def _add_ratings(fit: Dataset, validation: Dataset, downloader: Downloader) -> None:
    for pair in sources.RATED_PAIRS:
        ratings = [
            Rating(sources.readable(source), sources.readable(translation), mean, z_mean)
            for source, translation, mean, z_mean in sources.ratings(pair, "train", downloader)
        ]
        held_out = SIGNAL_RATINGS if pair == SIGNAL_PAIR else VALIDATION_RATINGS
        validation.ratings[pair] = ratings[-held_out:]
        fit.ratings[pair] = ratings[:-held_out]
        source_language, target_language = pair.split("-")
        sound = [rating[:2] for rating in fit.ratings[pair] if rating.mean >= SOUND_RATING]
        if source_language == "en":
            language, pairs = target_language, dict(sound)
        else:
            language, pairs = source_language, {english: source for source, english in sound}
        fit.groups += ExampleMaker(pair, {language: pairs}).groups(language, 1.0, True)
