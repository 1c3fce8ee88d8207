"""Divides the public data into what the head is fitted on and what sets its thresholds."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from spa_nmt.common.files import read_json, value_hash, write_json
from spa_nmt.common.progress import log
from spa_nmt.corpora.download import Downloader
from spa_nmt.review.meaning.languages import encoder_knows
from spa_nmt.training.reviewer import real_errors, sources
from spa_nmt.training.reviewer.examples import (
    SOUND,
    Example,
    ExampleMaker,
    Group,
    filtered,
    is_held_out,
    message_key,
)
from spa_nmt.training.reviewer.lexicon import Lexicon
from spa_nmt.training.reviewer.machine_errors import machine_groups
from spa_nmt.training.reviewer.real_error_origins import JudgedPair
from spa_nmt.training.reviewer.sources import Rating, Translations
from spa_nmt.training.reviewer.work import WorkFolder

VALIDATION_PROSE = {"ntrex": 0.4, "tatoeba": 0.03}  # the share of each corpus
VALIDATION_RATINGS = 500  # of each pair's training split
SIGNAL_PAIR = "en-de"  # its validation ratings also fit how a model's signals join in
SIGNAL_RATINGS = 1_500
SIGNAL_LANGUAGES = ("en", "de")
SIGNAL_SHARE = 0.6  # of the validation groups in those languages, which a model scores
SOUND_RATING = 90  # machine translations that were rated this highly count as sound prose
VALIDATION_JUDGED = 0.15  # at least, of the fitting part of each set of real errors

# Encoding takes much of the fit's time and most of its memory, so only this much is used.
FIT_STRINGS = 55_000
STRINGS_A_CATALOGUE = 1_000
MACHINE_STRINGS = 14_000  # that small models translate
SENTENCES_A_LANGUAGE = 1_000  # of each corpus of prose
VALIDATION_STRINGS = 1_500  # of each language, of which VALIDATION_SHARE are kept
VALIDATION_SHARE = 0.1
FAVOURED_LANGUAGES = ("de", "fr", "ru", "ja", "zh", "ar", "hi", "ko")


Projects = dict[str, Translations]


class Catalogue(NamedTuple):
    """One project's strings in one language."""

    maker: ExampleMaker
    language: str
    size: int


@dataclass
class Dataset:
    groups: list[Group]
    ratings: dict[str, list[Rating]] = field(default_factory=dict)  # for each language pair
    judged: dict[str, list[JudgedPair]] = field(default_factory=dict)  # for each set of real errors

    def without(self, rated_pair: str) -> "Dataset":
        """Leaves out a pair's ratings, and the errors that were made from its translations."""
        groups = [group for group in self.groups if group.corpus != rated_pair]
        ratings = {pair: listed for pair, listed in self.ratings.items() if pair != rated_pair}
        return Dataset(groups, ratings, self.judged)


def projects(downloader: Downloader) -> tuple[Projects, Projects]:
    """Returns the catalogues to fit on and to validate with. No message is in both, or tested."""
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
    validation = _without(sources.catalogues("validation", downloader), tested)
    validated = {
        message_key(english)
        for translations in validation.values()
        for pairs in translations.values()
        for english in pairs
    }
    return _without(sources.catalogues("fit", downloader), tested | validated), validation


def datasets(
    fit_projects: Projects, validation_projects: Projects, downloader: Downloader
) -> tuple[Dataset, Dataset]:
    """Returns the data to fit on and to validate with."""
    lexicon = Lexicon(fit_projects.values())
    fit = Dataset(list(_fit_strings(_makers(fit_projects, lexicon))))
    validation = Dataset(list(_validation_strings(_makers(validation_projects, lexicon))))
    _add_prose(fit, validation, downloader)
    _add_ratings(fit, validation, downloader)
    _add_real_errors(fit, validation, downloader)
    validation.groups = [
        group
        for group in validation.groups
        if is_scored(group) or is_held_out(group.examples[0].source, VALIDATION_SHARE)
    ]
    log.info(f"{len(fit.groups):,} sound pairs to fit on, {len(validation.groups):,} to validate")
    return fit, validation


def stored_machine_groups(projects: Projects, work: WorkFolder) -> list[Group]:
    path = work.path("translations", [projects, MACHINE_STRINGS], ".json")
    if not path.is_file():
        write_json(path, {"groups": machine_groups(projects, MACHINE_STRINGS)})
    groups = []
    for corpus, languages, rows in read_json(path)["groups"]:
        examples = [Example(kind, one, other, tuple(mended)) for kind, one, other, mended in rows]
        groups.append(Group(corpus, tuple(languages), examples))
    return groups


def is_scored(group: Group) -> bool:
    """Says whether a validation group is among those that a translating model scores."""
    source = group.examples[0].source
    return group.languages == SIGNAL_LANGUAGES and is_held_out(source, SIGNAL_SHARE)


def _without(projects: Projects, keys: set[str]) -> Projects:
    return {
        project: filtered(translations, lambda english: message_key(english) not in keys)
        for project, translations in projects.items()
    }


def _makers(projects: Projects, lexicon: Lexicon) -> list[Catalogue]:
    catalogues = []
    for project, translations in projects.items():
        known = {
            language: pairs
            for language, pairs in translations.items()
            if pairs and encoder_knows(language)
        }
        maker = ExampleMaker(project, known, lexicon)
        catalogues += [Catalogue(maker, language, len(pairs)) for language, pairs in known.items()]
    return catalogues


def _fit_strings(catalogues: list[Catalogue]) -> Iterator[Group]:
    """Draws whole catalogues, whose near misses share their texts and so cost less encoding."""
    rng = random.Random(0)

    def turn(catalogue: Catalogue) -> float:
        return rng.random() * (0.3 if catalogue.language in FAVOURED_LANGUAGES else 1.0)

    wanted = FIT_STRINGS
    for maker, language, size in sorted(catalogues, key=turn):
        if wanted > 0:
            yield from maker.groups(language, STRINGS_A_CATALOGUE / size, any_direction=True)
            wanted -= min(size, STRINGS_A_CATALOGUE)


def _validation_strings(catalogues: list[Catalogue]) -> Iterator[Group]:
    totals = Counter[str]()
    for _, language, size in catalogues:
        totals[language] += size
    for maker, language, _ in catalogues:
        yield from maker.groups(
            language, VALIDATION_STRINGS / totals[language], any_direction=False
        )


def _sentence_groups(corpus: str, translations: Translations) -> Iterator[Group]:
    maker = ExampleMaker(corpus, translations)
    for language, pairs in translations.items():
        yield from maker.groups(language, SENTENCES_A_LANGUAGE / len(pairs), any_direction=True)


def _by_english(pairs: Iterable[tuple[tuple[str, str], str, str]]) -> Translations:
    """Takes the languages, the source and the translation of pairs that have an English side."""
    translations: Translations = defaultdict(dict)
    for (source_language, target_language), source, translation in pairs:
        if source_language == "en":
            translations[target_language][source] = translation
        else:
            translations[source_language][translation] = source
    return dict(translations)


def _add_prose(fit: Dataset, validation: Dataset, downloader: Downloader) -> None:
    for corpus, translations in sources.prose(downloader).items():
        held_out = filtered(translations, partial(is_held_out, share=VALIDATION_PROSE[corpus]))
        validated = {english for pairs in held_out.values() for english in pairs}
        fitted = _without({corpus: translations}, set(map(message_key, validated)))[corpus]
        fit.groups += _sentence_groups(corpus, fitted)
        validation_maker = ExampleMaker(corpus, held_out)
        for language in translations:
            validation.groups += validation_maker.groups(language, 1.0, any_direction=False)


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
        sound = [
            ((source_language, target_language), rating.source, rating.translation)
            for rating in fit.ratings[pair]
            if rating.mean >= SOUND_RATING
        ]
        fit.groups += _sentence_groups(pair, _by_english(sound))


def _add_real_errors(fit: Dataset, validation: Dataset, downloader: Downloader) -> None:
    for name in real_errors.SETS:
        pairs = real_errors.fitting_part(name, downloader)
        if not pairs:
            continue
        fit.judged[name], validation.judged[name] = divided_by_document(pairs)
        sound = [
            (pair.languages, sources.readable(pair.source), sources.readable(pair.translation))
            for pair in fit.judged[name]
            if pair.label == SOUND
        ]
        fit.groups += _sentence_groups(name, _by_english(sound))


def divided_by_document(pairs: list[JudgedPair]) -> tuple[list[JudgedPair], list[JudgedPair]]:
    """Returns the pairs to fit on and those to validate with. No document is in both."""
    sizes = Counter(pair.document for pair in pairs)
    validated = set()
    wanted = VALIDATION_JUDGED * len(pairs)
    for document in sorted(sizes, key=lambda name: value_hash(["validation", name])):
        if wanted > 0:
            validated.add(document)
            wanted -= sizes[document]
    fitted = [pair for pair in pairs if pair.document not in validated]
    return fitted, [pair for pair in pairs if pair.document in validated]
