"""The Python API: translate and score raw text with a bundle."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import asdict, replace
from functools import partial
from itertools import count, islice
from pathlib import Path
from threading import RLock
from typing import Any

import numpy as np

from spa_nmt.backends.choice import open_backend
from spa_nmt.backends.interface import truncated
from spa_nmt.common.artefacts import CALIBRATION, QUALITY
from spa_nmt.common.errors import SpaError, check_number, nearest
from spa_nmt.common.languages import parse
from spa_nmt.common.plugins import load_plugin
from spa_nmt.common.progress import Ticker, log
from spa_nmt.data.formats import aligned
from spa_nmt.data.labels import Labels
from spa_nmt.data.reader import REPLACEMENT
from spa_nmt.models.bundle import Bundle
from spa_nmt.records import Record
from spa_nmt.review.quality.features import Features, features
from spa_nmt.review.quality.head import QualityHead, check_request
from spa_nmt.segments.masking import Segment
from spa_nmt.text.tokenizer import warn_of_unknowns
from spa_nmt.text.visible import cleaned
from spa_nmt.translate.composing import shown_sentences, translated
from spa_nmt.translate.review import judge
from spa_nmt.translate.rows import Row, Sentence, make_row, padded
from spa_nmt.translate.scoring import scored
from spa_nmt.uncertainty.calibration import RECIPES, Calibration, check_rate
from spa_nmt.uncertainty.encoder_fit import EncoderFit
from spa_nmt.uncertainty.sequences import measures_of

WINDOW = 512  # lines read ahead, to batch those of similar length
HEAD_SETTINGS = (
    "precision",
    "dropout_samples",
    "estimator",
)  # those that change what a quality head reads
MOST_WINDOW = 1_000_000
CHARACTERS_PER_TOKEN = 30  # text beyond this many for each position is cut before Moses sees it
Text = str | Segment
_SIDES = ("the source", "the translation")
PathLike = str | os.PathLike[str]


class Translator:
    """A model with its text processing. Make one with `Translator.load`. Threads may share it, and take turns."""

    def __init__(
        self,
        bundle: Bundle,
        device: str = "auto",
        precision: str = "fp32",
        batch_tokens: int | None = None,
        backend: str = "auto",
        threads: int | None = None,
        split: bool = True,
        markup: bool = True,
        **decoding: Any,
    ) -> None:
        for name in decoding.keys() - asdict(bundle.decoding).keys():
            raise SpaError(
                f"Unknown decoding setting '{name}'. {nearest(name, asdict(bundle.decoding))}"
            )
        self._decoding = replace(
            bundle.decoding,
            **{name: value for name, value in decoding.items() if value is not None},
        )
        self.settings = {**asdict(self._decoding), "precision": precision}
        self._source, self._target = bundle.tokenizer.sides
        self.tokenizer, self._split, self._markup, self._lock = (
            bundle.tokenizer,
            split,
            markup,
            RLock(),
        )
        self.languages = (
            parse(self._source.language).language,
            parse(self._target.language).language,
        )
        self._unknown = bundle.tokenizer.special.unknown
        self._folder, self._training_text = bundle.tokenizer.folder, bundle.training_text
        self.decoder = open_backend(
            bundle, backend, device, precision, self._decoding, batch_tokens, threads
        )
        self.calibration = bundle.calibration
        self._recipe = (
            "combined" if bundle.members[0].architecture.network == "fairseq" else "encoder"
        )
        self.quiet = (
            False  # whether the warning about unknown tokens has been given, or is not wanted
        )
        self.quality_head: QualityHead | None = None
        fitted = self.calibration.decoding if self.calibration else {}
        if changed := [
            f"{name} {value}"
            for name, value in fitted.items()
            if self.settings.get(name, value) != value
        ]:
            log.warning(
                f"Warning: the calibration was made with {', '.join(changed)}, so its false-alarm rate may not hold. "
                "Run `spa calibrate` with the settings that you use."
            )

    @classmethod
    def load(
        cls,
        bundle: PathLike,
        device: str = "auto",
        precision: str = "fp32",
        plugins: Sequence[PathLike] = (),
        **decoding: Any,
    ) -> "Translator":
        """Opens a bundle, and raises SpaError if it is damaged, incomplete or from a later release.

        device: auto, cpu, cuda or cuda:N.
        precision: fp32, bf16, fp16, or int8 on a CPU.
        plugins: the file that defines the bundle's student distribution, if it is not built in.
        decoding: any of beam, lenpen, max_len_a, max_len_b, dropout_samples, seed and estimator;
            batch_tokens, the most source tokens in a batch, if memory is short; threads; and backend, which is
            auto, native or torch. With split=False a line is one sentence, and with markup=False the model reads
            placeholders and tags as text.
        """
        for path in plugins:
            load_plugin(Path(path))
        model = Bundle.load(Path(bundle))
        translator = cls(model, device, precision, **decoding)
        if (path := Path(bundle, QUALITY)).exists():
            widths = model.members[0].architecture
            translator._use(
                QualityHead.load(path, widths.encoder_embed_dim + 2 * widths.decoder_embed_dim)
            )
        return translator

    def _use(self, head: QualityHead) -> None:
        self.quality_head, self.decoder.keeps_states, fitted = head, True, head.about["decoding"]
        if changed := [
            f"{name} {fitted[name]}"
            for name in HEAD_SETTINGS
            if fitted[name] != self.settings[name]
        ]:
            log.warning(
                f"Warning: the quality head was fitted with {', '.join(changed)}, so its figures may not hold."
            )

    def translate(self, lines: Iterable[Text], nbest: int = 1) -> list[Row]:
        """One row for each line, in order. With `nbest` above 1, each row lists that many hypotheses."""
        return list(self.translate_stream(lines, nbest))

    def score(self, sources: Iterable[Text], translations: Iterable[Text]) -> list[Row]:
        """The same rows for translations made by anyone."""
        return list(self.score_stream(sources, translations))

    def translate_stream(
        self, lines: Iterable[Text], nbest: int = 1, window: int = WINDOW
    ) -> Iterator[Row]:
        """As `translate`, holding only `window` lines at a time."""
        most = 1 if self._decoding.dropout_samples else self._decoding.beam
        if not 1 <= nbest <= most:
            raise SpaError(
                f"nbest must lie between 1 and {most}: at most the beam, and 1 with dropout samples."
            )
        numbers, decode = count(1), partial(self._rows, nbest=nbest)
        for segments in _windows(_segments(lines), window):
            with self._lock:
                rows = translated(
                    segments, decode, self.languages, self._split, self._markup, nbest
                )
            yield from _numbered(rows, numbers)

    def score_stream(
        self,
        sources: Iterable[Text],
        translations: Iterable[Text],
        window: int = WINDOW,
        tokens: bool = False,
    ) -> Iterator[Row]:
        """As `score`, holding only `window` lines. With `tokens`, a translation is subwords with spaces between."""
        numbers, score = count(1), partial(self._scored_rows, tokens=tokens)
        for pairs in _windows(aligned(_segments(sources), _segments(translations), _SIDES), window):
            with self._lock:
                if (self._markup or pairs[0][0].xml) and not tokens:
                    rows = scored(pairs, score, self.languages)
                else:
                    rows = score([(source.text, translation.text) for source, translation in pairs])
                    for row in rows:
                        row.sentences = [Sentence.of(row)] * (row.log_prob is not None)
            yield from _numbered(rows, numbers)

    def _rows(self, texts: list[str], nbest: int = 1) -> list[Row]:
        sources = [self._encode(text) for text in texts]
        real = [place for place, ids in enumerate(sources) if len(ids) > 1]
        read = None if measures_of("plugin") else nbest  # a plug-in may read any hypothesis
        found = self._translate([texts[n] for n in real], [sources[n] for n in real], read)
        records = dict(zip(real, found, strict=True))
        return [
            self._row(records[place], True, nbest)
            if place in records
            else padded(Row(0, text), nbest)
            for place, text in enumerate(texts)
        ]

    def _scored_rows(self, pairs: list[tuple[str, str]], tokens: bool) -> list[Row]:
        return [
            Row(0, own.source, own.best.text)
            if len(own.source_ids) == len(own.best.ids) == 1
            else self._row(own, False)
            for own in self._scored(pairs, tokens)
        ]

    def scored_records(
        self,
        sources: Iterable[str],
        translations: Iterable[str],
        window: int = WINDOW,
        tokens: bool = False,
    ) -> Iterator[Record]:
        """Of the texts as they are, markup and all."""
        for pairs in _windows(aligned(_texts(sources), _texts(translations), _SIDES), window):
            with self._lock:
                records = self._scored(pairs, tokens)
            yield from records

    def _scored(self, pairs: list[tuple[str, str]], tokens: bool) -> list[Record]:
        most, encoded = self.decoder.max_target, [self._encode(source) for source, _ in pairs]
        targets = [
            self._target.piece_ids(text.split())
            if tokens
            else self._target.encode(cleaned(text[: CHARACTERS_PER_TOKEN * most]))
            for _, text in pairs
        ]
        records = self.decoder.score(
            self._fitted(encoded), [truncated(ids, most) for ids in targets]
        )
        for record, (source, text), source_ids, ids in zip(
            records, pairs, encoded, targets, strict=True
        ):
            self._annotate(record, source, source_ids)
            record.best.text = record.best.text if tokens else text
            if len(ids) > most or len(text) > CHARACTERS_PER_TOKEN * most:
                record.warnings.append(
                    f"translation truncated to {len(record.best.ids)} tokens for scoring"
                )
        return records

    def records(self, lines: Iterable[str]) -> Iterator[Record]:
        """The decode record of each line, neither split nor masked. A blank line's translation is empty."""
        for texts in _windows(_texts(lines), WINDOW):
            with self._lock:
                records = self._translate(texts, [self._encode(text) for text in texts])
            yield from records

    @property
    def calibration(self) -> Calibration | None:
        return self._calibration

    @calibration.setter
    def calibration(self, fitted: Calibration | None) -> None:
        self._calibration = fitted
        self.decoder.token_distance = fitted.encoder.tokens if fitted and fitted.encoder else None

    def calibrate(
        self,
        lines: Iterable[str],
        false_alarm_rate: float = 0.05,
        save: bool = True,
        recipe: str | None = None,
    ) -> Calibration:
        """Fits `ood_score` and `flagged` on in-domain source sentences, and with `save` keeps that in the bundle.

        recipe: `encoder`, the default for a Hugging Face model, or `combined`, the default for any other.
        """
        check_rate(false_alarm_rate)
        if (recipe := recipe or self._recipe) not in RECIPES:
            raise SpaError(f"Unknown recipe '{recipe}'. {nearest(recipe, RECIPES)}")
        counts, options = np.array(self._source.counts), (self.languages, self._split, self._markup)
        lines = (own for segment in _segments(lines) for own in shown_sentences(segment, *options))
        if recipe == "encoder":
            with self._lock:
                fitted = Calibration.of_encoder(
                    self.fit_encoder(lines), false_alarm_rate, self.settings, counts
                )
        else:
            records = list(self.records(lines))
            fitted = Calibration.fit(
                records, false_alarm_rate, self.settings, self._training_text, counts
            )
        if save:
            fitted.save(self._folder / CALIBRATION)
        self.calibration = fitted
        return fitted

    def fit_encoder(self, lines: Iterable[str]) -> EncoderFit:
        special = self.tokenizer.special
        ordinary = np.setdiff1d(
            np.arange(self.tokenizer.sizes[0]), [special.pad, special.end, special.unknown]
        )
        return EncoderFit.fit(
            self._fitted(list(map(self._encode, _texts(lines)))),
            self.decoder.encoder_states,
            ordinary,
        )

    def fit_quality(
        self, labels: Labels, acceptable: float | None = None, max_risk: float = 0.1
    ) -> QualityHead:
        """Fits the quality head, and keeps it in the bundle."""
        check_request(labels, acceptable, max_risk)
        self.decoder.keeps_states, found, tick = True, [], Ticker()
        for record in self.scored_records(labels.sources, labels.translations):
            sentence, words = features(record, self.tokenizer)
            found.append(
                Features(sentence, words[: None if labels.bad_words else 0].astype(np.float16))
            )
            tick(f"Read {len(found):,} of {len(labels):,} labelled translations")
        head = QualityHead.fit(
            found,
            labels,
            {name: self.settings[name] for name in HEAD_SETTINGS},
            acceptable,
            max_risk,
        )
        head.save(self._folder / QUALITY)
        self._use(head)
        return head

    def _row(self, record: Record, searched: bool, nbest: int = 1) -> Row:
        row = make_row(0, record, self.tokenizer, self.calibration, searched, nbest)
        if head := self.quality_head:
            found = features(record, self.tokenizer)
            row.quality = head.quality(found.sentence)
            row.accepted = head.accepts(row.quality)
            for word, own in zip(
                row.words,
                head.words.probabilities(found.words).tolist() if head.words else (),
                strict=False,
            ):
                word.error_probability = own
        return row

    def _encode(self, text: str) -> list[int]:
        return self._source.encode(cleaned(text[: CHARACTERS_PER_TOKEN * self.decoder.max_source]))

    def _fitted(self, sources: list[list[int]]) -> list[list[int]]:
        unknown, tokens = sum(ids.count(self._unknown) for ids in sources), sum(map(len, sources))
        self.quiet = self.quiet or warn_of_unknowns("the input", unknown, tokens)
        return [truncated(ids, self.decoder.max_source) for ids in sources]

    def _translate(
        self, texts: list[str], sources: list[list[int]], read: int | None = None
    ) -> list[Record]:
        """A repeated line is translated once. Only the best `read` hypotheses get their texts."""
        fitted = list(map(tuple, self._fitted(sources)))
        distinct = list(dict.fromkeys(fitted))
        found, counts = (
            dict(
                zip(
                    distinct,
                    self.decoder.translate(list(map(list, distinct)), texts=read),
                    strict=True,
                )
            ),
            Counter(fitted),
        )
        records = [deepcopy(found[ids]) if counts[ids] > 1 else found[ids] for ids in fitted]
        for record, text, ids in zip(records, texts, sources, strict=True):
            self._annotate(record, text, ids)
            if len(ids) == 1:
                record.best.text = ""
        return records

    def _annotate(self, record: Record, text: str, ids: list[int]) -> None:
        record.source = text
        if (
            len(ids) > self.decoder.max_source
            or len(text) > CHARACTERS_PER_TOKEN * self.decoder.max_source
        ):
            record.warnings.append(f"source truncated to {len(record.source_ids)} tokens")
        if REPLACEMENT in text:
            record.warnings.append("the source holds bytes that are not UTF-8")
        elif unknown := ids.count(self._unknown):
            record.warnings.append(f"{unknown} source token(s) unknown to the model")


def _segments(lines: Iterable[Text]) -> Iterator[Segment]:
    if isinstance(lines, str | bytes | Segment):
        raise TypeError("Give a list of sentences, not one string.")
    return (
        own if isinstance(own, Segment) else Segment(own.removesuffix("\n").removesuffix("\r"))
        for own in lines
    )


def _texts(lines: Iterable[str]) -> Iterator[str]:
    return (segment.text for segment in _segments(lines))


def _numbered(rows: list[Row], numbers: Iterator[int]) -> Iterator[Row]:
    for row in rows:
        row.line = next(numbers)
        yield judge(row)


def _windows(items: Iterator[Any], size: int) -> Iterator[list[Any]]:
    check_number("buffer", size, 1, MOST_WINDOW, whole=True)
    return iter(lambda: list(islice(items, size)), [])
