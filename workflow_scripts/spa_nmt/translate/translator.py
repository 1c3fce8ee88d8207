"""The Python API: translate and score raw text with a bundle."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import asdict, replace
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np

from spa_nmt.backends.choice import open_backend
from spa_nmt.backends.interface import truncated
from spa_nmt.common.artefacts import CALIBRATION, QUALITY
from spa_nmt.common.errors import SpaError, check_number, nearest
from spa_nmt.common.plugins import load_plugin
from spa_nmt.common.progress import Ticker, log
from spa_nmt.data.formats import aligned
from spa_nmt.data.labels import Labels
from spa_nmt.data.reader import REPLACEMENT
from spa_nmt.models.bundle import Bundle
from spa_nmt.quality.features import Features, features
from spa_nmt.quality.head import QualityHead, check_request
from spa_nmt.records import Record
from spa_nmt.text.tokenizer import warn_of_unknowns
from spa_nmt.text.visible import cleaned
from spa_nmt.translate.rows import Row, make_row, padded
from spa_nmt.uncertainty.calibration import RECIPES, Calibration, check_rate
from spa_nmt.uncertainty.encoder_fit import EncoderFit

WINDOW = 512  # lines read ahead, to batch those of similar length
HEAD_SETTINGS = ("precision", "dropout_samples", "estimator")  # those that change what a quality head reads
MOST_WINDOW = 1_000_000
CHARACTERS_PER_TOKEN = 30  # text beyond this many for each position is cut before Moses sees it
PathLike = str | os.PathLike[str]


class Translator:
    """A model with its text processing. Make one with `Translator.load`, and use it from one thread at a time."""

    def __init__(
        self,
        bundle: Bundle,
        device: str = "auto",
        precision: str = "fp32",
        batch_tokens: int | None = None,
        backend: str = "auto",
        threads: int | None = None,
        **decoding: Any,
    ) -> None:
        for name in decoding.keys() - asdict(bundle.decoding).keys():
            raise SpaError(f"Unknown decoding setting '{name}'. {nearest(name, asdict(bundle.decoding))}")
        self._decoding = replace(
            bundle.decoding, **{name: value for name, value in decoding.items() if value is not None}
        )
        self.settings = {**asdict(self._decoding), "precision": precision}
        self._source, self._target = bundle.tokenizer.sides
        self.tokenizer = bundle.tokenizer
        self._unknown = bundle.tokenizer.special.unknown
        self._folder, self._training_text = bundle.tokenizer.folder, bundle.training_text
        self.decoder = open_backend(bundle, backend, device, precision, self._decoding, batch_tokens, threads)
        self.calibration = bundle.calibration
        self._recipe = "combined" if bundle.members[0].architecture.network == "fairseq" else "encoder"
        self.quiet = False  # whether the warning about unknown tokens has been given, or is not wanted
        self.quality_head: QualityHead | None = None
        fitted = self.calibration.decoding if self.calibration else {}
        if changed := [f"{name} {value}" for name, value in fitted.items() if self.settings.get(name, value) != value]:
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
            auto, native or torch.
        """
        for path in plugins:
            load_plugin(Path(path))
        model = Bundle.load(Path(bundle))
        translator = cls(model, device, precision, **decoding)
        if (path := Path(bundle, QUALITY)).exists():
            widths = model.members[0].architecture
            translator._use(QualityHead.load(path, widths.encoder_embed_dim + 2 * widths.decoder_embed_dim))
        return translator

    def _use(self, head: QualityHead) -> None:
        self.quality_head, self.decoder.keeps_states, fitted = head, True, head.about["decoding"]
        if changed := [f"{name} {fitted[name]}" for name in HEAD_SETTINGS if fitted[name] != self.settings[name]]:
            log.warning(f"Warning: the quality head was fitted with {', '.join(changed)}, so its figures may not hold.")

    def translate(self, lines: Iterable[str], nbest: int = 1) -> list[Row]:
        """One row for each line, in order. With `nbest` above 1, each row lists that many hypotheses."""
        return list(self.translate_stream(lines, nbest))

    def score(self, sources: Iterable[str], translations: Iterable[str]) -> list[Row]:
        """The same rows for translations made by anyone."""
        return list(self.score_stream(sources, translations))

    def translate_stream(self, lines: Iterable[str], nbest: int = 1, window: int = WINDOW) -> Iterator[Row]:
        """As `translate`, holding only `window` lines at a time."""
        most = 1 if self._decoding.dropout_samples else self._decoding.beam
        if not 1 <= nbest <= most:
            raise SpaError(f"nbest must lie between 1 and {most}: at most the beam, and 1 with dropout samples.")
        numbers = count(1)
        for texts in _windows(_texts(lines), window):
            sources = [self._encode(text) for text in texts]
            real = [place for place, ids in enumerate(sources) if len(ids) > 1]
            records = dict(
                zip(real, self._translate([texts[n] for n in real], [sources[n] for n in real]), strict=True)
            )
            for place, text in enumerate(texts):
                line, record = next(numbers), records.get(place)
                yield (self._row(line, record, True, nbest) if record else padded(Row(line, text), nbest))

    def score_stream(
        self, sources: Iterable[str], translations: Iterable[str], window: int = WINDOW, tokens: bool = False
    ) -> Iterator[Row]:
        """As `score`, holding only `window` lines. With `tokens`, a translation is subwords with spaces between."""
        for line, record in enumerate(self.scored_records(sources, translations, window, tokens), 1):
            blank = len(record.source_ids) == len(record.best.ids) == 1
            yield Row(line, record.source, record.best.text) if blank else self._row(line, record, False)

    def scored_records(
        self, sources: Iterable[str], translations: Iterable[str], window: int = WINDOW, tokens: bool = False
    ) -> Iterator[Record]:
        most = self.decoder.max_target
        for pairs in _windows(
            aligned(_texts(sources), _texts(translations), ("the source", "the translation")), window
        ):
            encoded = [self._encode(source) for source, _ in pairs]
            targets = [
                self._target.piece_ids(text.split())
                if tokens
                else self._target.encode(cleaned(text[: CHARACTERS_PER_TOKEN * most]))
                for _, text in pairs
            ]
            records = self.decoder.score(self._fitted(encoded), [truncated(ids, most) for ids in targets])
            for record, (source, text), source_ids, ids in zip(records, pairs, encoded, targets, strict=True):
                self._annotate(record, source, source_ids)
                record.best.text = record.best.text if tokens else text
                if len(ids) > most or len(text) > CHARACTERS_PER_TOKEN * most:
                    record.warnings.append(f"translation truncated to {len(record.best.ids)} tokens for scoring")
                yield record

    def records(self, lines: Iterable[str]) -> Iterator[Record]:
        """The decode record of each line. A blank line's translation is empty."""
        for texts in _windows(_texts(lines), WINDOW):
            yield from self._translate(texts, [self._encode(text) for text in texts])

    @property
    def calibration(self) -> Calibration | None:
        return self._calibration

    @calibration.setter
    def calibration(self, fitted: Calibration | None) -> None:
        self._calibration = fitted
        self.decoder.token_distance = fitted.encoder.tokens if fitted and fitted.encoder else None

    def calibrate(
        self, lines: Iterable[str], false_alarm_rate: float = 0.05, save: bool = True, recipe: str | None = None
    ) -> Calibration:
        """Fits `ood_score` and `flagged` on in-domain source sentences, and with `save` keeps that in the bundle.

        recipe: `encoder`, the default for a Hugging Face model, or `combined`, the default for any other.
        """
        check_rate(false_alarm_rate)
        if (recipe := recipe or self._recipe) not in RECIPES:
            raise SpaError(f"Unknown recipe '{recipe}'. {nearest(recipe, RECIPES)}")
        counts = np.array(self._source.counts)
        if recipe == "encoder":
            fitted = Calibration.of_encoder(self.fit_encoder(lines), false_alarm_rate, self.settings, counts)
        else:
            records = list(self.records(lines))
            fitted = Calibration.fit(records, false_alarm_rate, self.settings, self._training_text, counts)
        if save:
            fitted.save(self._folder / CALIBRATION)
        self.calibration = fitted
        return fitted

    def fit_encoder(self, lines: Iterable[str]) -> EncoderFit:
        special = self.tokenizer.special
        ordinary = np.setdiff1d(np.arange(self.tokenizer.sizes[0]), [special.pad, special.end, special.unknown])
        return EncoderFit.fit(
            self._fitted(list(map(self._encode, _texts(lines)))), self.decoder.encoder_states, ordinary
        )

    def fit_quality(self, labels: Labels, acceptable: float | None = None, max_risk: float = 0.1) -> QualityHead:
        """Fits the quality head, and keeps it in the bundle."""
        check_request(labels, acceptable, max_risk)
        self.decoder.keeps_states, found, tick = True, [], Ticker()
        for record in self.scored_records(labels.sources, labels.translations):
            sentence, words = features(record, self.tokenizer)
            found.append(Features(sentence, words[: None if labels.bad_words else 0].astype(np.float16)))
            tick(f"Read {len(found):,} of {len(labels):,} labelled translations")
        head = QualityHead.fit(
            found, labels, {name: self.settings[name] for name in HEAD_SETTINGS}, acceptable, max_risk
        )
        head.save(self._folder / QUALITY)
        self._use(head)
        return head

    def _row(self, line: int, record: Record, searched: bool, nbest: int = 1) -> Row:
        row = make_row(line, record, self.tokenizer, self.calibration, searched, nbest)
        if head := self.quality_head:
            found = features(record, self.tokenizer)
            row.quality = head.quality(found.sentence)
            row.accepted = head.accepts(row.quality)
            for word, own in zip(
                row.words, head.words.probabilities(found.words).tolist() if head.words else (), strict=False
            ):
                word.error_probability = own
        return row

    def _encode(self, text: str) -> list[int]:
        return self._source.encode(cleaned(text[: CHARACTERS_PER_TOKEN * self.decoder.max_source]))

    def _fitted(self, sources: list[list[int]]) -> list[list[int]]:
        unknown, tokens = sum(ids.count(self._unknown) for ids in sources), sum(map(len, sources))
        self.quiet = self.quiet or warn_of_unknowns("the input", unknown, tokens)
        return [truncated(ids, self.decoder.max_source) for ids in sources]

    def _translate(self, texts: list[str], sources: list[list[int]]) -> list[Record]:
        """A repeated line is translated once."""
        fitted = list(map(tuple, self._fitted(sources)))
        distinct = list(dict.fromkeys(fitted))
        found, counts = (
            dict(zip(distinct, self.decoder.translate(list(map(list, distinct))), strict=True)),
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
        if len(ids) > self.decoder.max_source or len(text) > CHARACTERS_PER_TOKEN * self.decoder.max_source:
            record.warnings.append(f"source truncated to {len(record.source_ids)} tokens")
        if REPLACEMENT in text:
            record.warnings.append("the source holds bytes that are not UTF-8")
        elif unknown := ids.count(self._unknown):
            record.warnings.append(f"{unknown} source token(s) unknown to the model")


def _texts(lines: Iterable[str]) -> Iterator[str]:
    if isinstance(lines, str | bytes):
        raise TypeError("Give a list of sentences, not one string.")
    return (line.removesuffix("\n").removesuffix("\r") for line in lines)


def _windows(items: Iterator[Any], size: int) -> Iterator[list[Any]]:
    check_number("buffer", size, 1, MOST_WINDOW, whole=True)
    return iter(lambda: list(islice(items, size)), [])
