"""The Python API: translate and score raw text with a bundle."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import asdict, replace
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any

from spa_nmt.backends.choice import chosen_precision, open_backend
from spa_nmt.backends.interface import Backend
from spa_nmt.common.artefacts import CALIBRATION, QUALITY, REVIEWER_HEAD
from spa_nmt.common.errors import SpaError, nearest
from spa_nmt.common.languages import parse
from spa_nmt.common.plugins import load_plugin
from spa_nmt.common.progress import log
from spa_nmt.documents.labels import Labels
from spa_nmt.models.bundle import Bundle
from spa_nmt.models.decoding import Decoding
from spa_nmt.records import Record
from spa_nmt.review.reviewer import Reviewer
from spa_nmt.segments.segment import Segment
from spa_nmt.segments.streams import WINDOW, Text, segment_pairs, segments_of, windows
from spa_nmt.translate import calibrating, learning
from spa_nmt.translate.change import RowWatch
from spa_nmt.translate.composing import Decode, shown_sentences, translated
from spa_nmt.translate.decoding import Decoded, SentenceDecoder
from spa_nmt.translate.judging import judge
from spa_nmt.translate.measuring import make_row
from spa_nmt.translate.paragraphs import measure_by_sentence
from spa_nmt.translate.quality.head import QualityHead
from spa_nmt.translate.repairing import REPAIR_SAMPLES, repaired
from spa_nmt.translate.rows import Row, Sentence, padded
from spa_nmt.translate.scoring import scored
from spa_nmt.translate.second_opinion import is_better
from spa_nmt.uncertainty.calibration import Calibration, SourceFit
from spa_nmt.uncertainty.change import TextChange
from spa_nmt.uncertainty.embedding_fit import Embed
from spa_nmt.uncertainty.sequences import measures_of

PathLike = str | os.PathLike[str]


class Translator:
    """A model with its text processing. Make one with `Translator.load`.

    Threads may share it, and take turns at the model.
    """

    def __init__(
        self,
        bundle: Bundle,
        device: str = "auto",
        precision: str = "auto",
        batch_tokens: int | None = None,
        backend: str = "auto",
        threads: int | None = None,
        split: bool = True,
        markup: bool = True,
        reviewer: Reviewer | bool = False,
        repair: bool = False,
        encoder: PathLike | None = None,
        **decoding: Any,
    ) -> None:
        self._decoding = _overridden(bundle.decoding, decoding)
        precision = chosen_precision(bundle, device, precision)
        self.settings = {**self._decoding.described(), "precision": precision}
        self.split = split
        self.markup = markup
        self.repair = repair
        self._threads = threads
        self._encoder_folder = encoder
        self.tokenizer = bundle.tokenizer
        self.training_text = bundle.training_text
        source_side, target_side = bundle.tokenizer.sides
        self._language_tags = (source_side.language, target_side.language)
        self.languages = (
            parse(source_side.language).language,
            parse(target_side.language).language,
        )
        self._default_recipe = calibrating.default_recipe(bundle)

        self._sentences = SentenceDecoder(
            bundle.tokenizer,
            open_backend(bundle, backend, device, precision, self._decoding, batch_tokens, threads),
        )
        if not isinstance(reviewer, Reviewer):
            reviewer = Reviewer(
                encoder, threads=threads, head=_adapted_head(bundle), meaning=bool(reviewer)
            )
        self.reviewer = reviewer
        self.quality_head: QualityHead | None = None
        # These join the plug-ins' own in each row's `measures`.
        self.further_measures: dict[str, Callable[[Record], float | None]] = {}
        self.calibration = bundle.calibration
        if bundle.calibration:
            self._warn_of_other_calibration_settings(bundle.calibration)

    @classmethod
    def load(
        cls,
        bundle: PathLike,
        device: str = "auto",
        precision: str = "auto",
        plugins: Sequence[PathLike] = (),
        **options: Any,
    ) -> "Translator":
        """Opens a bundle, and raises SpaError if it is damaged, incomplete or from a later release.

        device: auto, cpu, cuda or cuda:N.
        precision: fp32, bf16, fp16, or int8 on a CPU. auto is that of a language model's weights,
            and fp32 for any other model.
        plugins: the files that define the bundle's student distribution, or further measures.

        The other options are:
        beam, lenpen, max_len_a, max_len_b, dropout_samples, seed, estimator: default to the
            bundle's.
        samples, temperature: draw so many translations, and give their consensus and
            `bleu_variance`.
        backend: auto, native or torch.
        threads: by default, all cores.
        batch_tokens: the most source tokens in a batch, if memory is short.
        split: with False, a line is one sentence.
        markup: with False, the model reads placeholders and tags as text.
        reviewer: True also checks meaning and language, with an encoder that is downloaded once.
            A `Reviewer` is used as it is.
        encoder: a folder with a copy of that encoder, which spares the download.
        repair: with True, a translation that has a finding is replaced by one without it.
        """
        for path in plugins:
            load_plugin(Path(path))
        model = Bundle.load(Path(bundle))
        translator = cls(model, device, precision, **options)
        head_path = Path(bundle, QUALITY)
        if head_path.exists():
            if model.endpoint:
                raise SpaError(f"{head_path} belongs to another model.", "Delete it.")
            architecture = model.members[0].architecture
            width = architecture.encoder_embed_dim + 2 * architecture.decoder_embed_dim
            translator._use_head(QualityHead.load(head_path, width))
        return translator

    def translate(
        self, lines: Iterable[Text], nbest: int = 1, repair: bool | None = None
    ) -> list[Row]:
        """Returns one row for each line, in order.

        nbest: above 1, each row lists that many hypotheses.
        repair: overrides the translator's own setting.
        """
        return list(self.translate_stream(lines, nbest, repair=repair))

    def translate_stream(
        self,
        lines: Iterable[Text],
        nbest: int = 1,
        window: int = WINDOW,
        repair: bool | None = None,
    ) -> Iterator[Row]:
        """Works as `translate` does, holding only `window` lines at a time."""
        if not 1 <= nbest <= self.most_hypotheses:
            raise SpaError(
                f"nbest must lie between 1 and {self.most_hypotheses}: at most the beam, "
                "and 1 with dropout samples or samples."
            )
        repair = self.repair if repair is None else repair
        yield from _numbered(
            self._translate_window(segments, nbest, repair)
            for segments in windows(segments_of(lines), window)
        )

    def score(self, sources: Iterable[Text], translations: Iterable[Text]) -> list[Row]:
        """Returns the same rows for translations that anyone made."""
        return list(self.score_stream(sources, translations))

    def score_stream(
        self,
        sources: Iterable[Text],
        translations: Iterable[Text],
        window: int = WINDOW,
        tokens: bool = False,
    ) -> Iterator[Row]:
        """Works as `score` does, holding only `window` lines at a time.

        With `tokens`, a translation is the model's subwords, with spaces between them.
        """
        yield from _numbered(
            self._score_window(pairs, tokens)
            for pairs in windows(segment_pairs(sources, translations), window)
        )

    def records(self, lines: Iterable[str]) -> Iterator[Record]:
        """Yields the decode record of each line, which is neither split nor masked."""
        for segments in windows(segments_of(lines), WINDOW):
            sources = [self._sentences.encode(segment.text) for segment in segments]
            yield from (decoded.record for decoded in self._sentences.search(sources))

    def scored_records(
        self,
        sources: Iterable[str],
        translations: Iterable[str],
        window: int = WINDOW,
        tokens: bool = False,
    ) -> Iterator[Record]:
        """Yields the decode record of each given translation, with any markup read as text."""
        for pairs in windows(segment_pairs(sources, translations), window):
            yield from (decoded.record for decoded in self._sentences.score(_texts(pairs), tokens))

    def calibrate(
        self,
        lines: Iterable[str],
        false_alarm_rate: float = 0.05,
        save: bool = True,
        recipe: str | None = None,
    ) -> Calibration:
        """Fits `ood_score` and `flagged` on in-domain sources. `save` keeps that in the bundle.

        recipe: by default `leverage` for a Hugging Face model, and `combined` for any other.
            `two_encoders` also reads the encoder that the reviewer is built on.
        """
        recipe = recipe or self._default_recipe
        calibration = calibrating.fit_calibration(self, lines, false_alarm_rate, recipe)
        if save:
            calibration.save(self.tokenizer.folder / CALIBRATION)
        self.calibration = calibration
        return calibration

    def change_in(self, rows: Iterable[Row]) -> TextChange:
        """Says whether the rows' sources are unlike the calibration text, and in which stretches.

        rows: this translator's, in the order of their text. They are read once, and not kept.
        """
        if not self.calibration:
            raise SpaError("The bundle has no calibration to compare with.", "Calibrate it first.")
        watch = RowWatch(self.calibration)
        for row in rows:
            watch.add_row(row)
        return watch.result()

    def fit_encoder(self, lines: Iterable[str], recipe: str) -> SourceFit:
        """Fits the distribution of the encoder's states, for any recipe but `combined`."""
        embed = self._embed if recipe == "two_encoders" else None
        return calibrating.fit_encoder(self._sentences, lines, recipe, embed)

    def fit_quality(
        self, labels: Labels, acceptable: float | None = None, max_risk: float = 0.1
    ) -> QualityHead:
        """Fits the quality head to people's judgements, and keeps it in the bundle."""
        head = learning.fit_quality_head(self, labels, acceptable, max_risk)
        head.save(self.tokenizer.folder / QUALITY)
        self._use_head(head)
        return head

    @property
    def calibration(self) -> Calibration | None:
        """What gives rows their `ood_score` and `flagged`."""
        return self._calibration

    @calibration.setter
    def calibration(self, calibration: Calibration | None) -> None:
        self._sentences.complete = None
        if calibration and calibration.needs_embeddings:
            calibration.check_embedder(self._embed)
            self._sentences.complete = partial(calibration.add_embeddings, embed=self._embed)
        self._calibration = calibration
        encoder = calibration.encoder if calibration else None
        self.decoder.token_distance = encoder.tokens if encoder else None

    @cached_property
    def _embed(self) -> Embed:
        return calibrating.sentence_embedder(self._encoder_folder, self._threads)

    @property
    def most_hypotheses(self) -> int:
        """The highest `nbest` that the search can serve."""
        return self._decoding.most_hypotheses

    @property
    def decoder(self) -> Backend:
        """The backend, through which all of the model's work goes."""
        return self._sentences.backend

    def with_decoder(self, decoder: Backend) -> "Translator":
        """Returns a translator like this one that works through `decoder`, and takes no turns."""
        other = copy(self)
        other._sentences = self._sentences.with_backend(decoder)
        return other

    @property
    def quiet(self) -> bool:
        """Whether the warning of many unknown tokens was given, or is not wanted."""
        return self._sentences.quiet

    @quiet.setter
    def quiet(self, quiet: bool) -> None:
        self._sentences.quiet = quiet

    def _translate_window(self, segments: list[Segment], nbest: int, repair: bool) -> list[Row]:
        rows = self._judged_rows(segments, partial(self._searched_rows, nbest=nbest), nbest)
        if repair:
            opinion = partial(is_better, self.reviewer, self._language_tags)
            return repaired(rows, segments, self._alternative_rows, self._judged_rows, opinion)
        return rows

    def _judged_rows(self, segments: list[Segment], decode: Decode, nbest: int = 1) -> list[Row]:
        rows = translated(segments, decode, self._language_tags, self.split, self.markup, nbest)
        judge(rows, segments, self.reviewer, self._language_tags, searched=True)
        return rows

    def _score_window(self, pairs: list[tuple[Segment, Segment]], tokens: bool) -> list[Row]:
        sources = [source for source, _ in pairs]
        if (self.markup or sources[0].xml) and not tokens:
            rows = scored(pairs, self._scored_rows, self._language_tags)
        else:
            rows = self._scored_rows(_texts(pairs), tokens)
            for row in rows:
                if row.log_prob is not None:
                    row.sentences = [Sentence.of(row)]
        if self.calibration and self.split:
            sentences = [
                shown_sentences(source, self.languages, self.split, self.markup, with_held=False)
                for source in sources
            ]
            measure_by_sentence(rows, sentences, self._sentences, self.calibration)
        judge(rows, sources, self.reviewer, self._language_tags, searched=False)
        return rows

    def _searched_rows(self, texts: list[str], nbest: int) -> list[Row]:
        """Translates plain sentences. A blank one is kept from the model."""
        sources = [self._sentences.encode(text) for text in texts]
        text_count = None if measures_of("plugin") else nbest  # a plug-in may read any hypothesis
        real_sources = [source for source in sources if not source.is_blank]
        searches = iter(self._sentences.search(real_sources, text_count))
        return [
            padded(Row.of(source.text), nbest)
            if source.is_blank
            else self._row(next(searches), searched=True, nbest=nbest)
            for source in sources
        ]

    def _alternative_rows(self, texts: list[str]) -> list[list[Row]]:
        """Returns a row for each hypothesis of each plain sentence, with no unknown tokens."""
        sources = [self._sentences.encode(text) for text in texts]
        real_sources = [source for source in sources if not source.is_blank]
        is_greedy_prompt = self.tokenizer.prompt is not None and self._decoding.beam == 1
        sample_count = self._decoding.samples or (REPAIR_SAMPLES if is_greedy_prompt else 0)
        alternatives = iter(self._sentences.alternatives(real_sources, sample_count))
        return [
            [Row.of(source.text)]
            if source.is_blank
            else [self._row(decoded, searched=True) for decoded in next(alternatives)]
            for source in sources
        ]

    def _scored_rows(self, pairs: list[tuple[str, str]], tokens: bool = False) -> list[Row]:
        """Scores plain pairs. One that is blank on both sides has no scores."""
        rows = []
        for decoded in self._sentences.score(pairs, tokens):
            record = decoded.record
            if len(record.source_ids) == len(record.best.ids) == 1:
                rows.append(Row.of(record.source, record.best.text))
            else:
                rows.append(self._row(decoded, searched=False))
        return rows

    def _row(self, decoded: Decoded, searched: bool, nbest: int = 1) -> Row:
        record = decoded.record
        row = make_row(0, record, self.tokenizer, self.calibration, searched, nbest, decoded.faults)
        row.measures |= {name: measure(record) for name, measure in self.further_measures.items()}
        if self.quality_head:
            learning.add_quality(row, record, self.tokenizer, self.quality_head)
        return row

    def _use_head(self, head: QualityHead) -> None:
        self.quality_head = head
        self.decoder.keeps_states = True
        differences = self._differing_settings(head.about["decoding"])
        if differences:
            log.warning(
                f"Warning: the quality head was fitted with {differences}, "
                "so its figures may not hold."
            )

    def _warn_of_other_calibration_settings(self, calibration: Calibration) -> None:
        stored = calibration.decoding
        if "beam" in stored:  # It reads translations, and names its samples only if it had any.
            stored = {"samples": 0} | stored
        differences = self._differing_settings(stored)
        if differences:
            log.warning(
                f"Warning: the calibration was made with {differences}, so its false-alarm rate "
                "may not hold. Run `spa calibrate` with the settings that you use."
            )

    def _differing_settings(self, stored: dict[str, Any]) -> str:
        """Lists the stored settings that are not this translator's, as in "beam 4, seed 2"."""
        current = {"samples": 0} | self.settings
        return ", ".join(
            f"{name} {value}" for name, value in stored.items() if current.get(name, value) != value
        )


def _adapted_head(bundle: Bundle) -> Path | None:
    """Returns the reviewer's head that was adapted for this bundle, if there is one."""
    path = bundle.tokenizer.folder / REVIEWER_HEAD
    return path if path.exists() else None


def _overridden(defaults: Decoding, overrides: dict[str, Any]) -> Decoding:
    known = asdict(defaults)
    for name in overrides:
        if name not in known:
            raise SpaError(f"Unknown decoding setting '{name}'.", nearest(name, known))
    given = {name: value for name, value in overrides.items() if value is not None}
    decoding = replace(defaults, **given)
    if "temperature" in given and not decoding.samples:
        raise SpaError("A temperature is for samples.", "Ask for some, as with --samples 10.")
    if decoding.samples and given.get("beam", 1) > 1:
        raise SpaError("Samples are drawn without a beam.", "Leave out the beam, or the samples.")
    return decoding


def _texts(pairs: list[tuple[Segment, Segment]]) -> list[tuple[str, str]]:
    return [(source.text, translation.text) for source, translation in pairs]


def _numbered(row_windows: Iterable[list[Row]]) -> Iterator[Row]:
    for line, row in enumerate(chain.from_iterable(row_windows), 1):
        row.line = line
        yield row
