"""The native backend: it hands sentences to the C code, and makes records of what comes back."""

from collections.abc import Callable, Iterator
from ctypes import CDLL
from functools import partial

import numpy as np

from spa_nmt.backends.interface import (
    ENCODED_AT_ONCE,
    Backend,
    Ids,
    SearchOptions,
    attach_measures,
)
from spa_nmt.backends.kept_records import resumable
from spa_nmt.backends.native.packing import PackedModel
from spa_nmt.backends.native.scheduling import (
    BATCH_TOKENS,
    Job,
    Request,
    Result,
    Run,
)
from spa_nmt.common.errors import SpaError
from spa_nmt.common.plugins import LOG_SCALE_RANGE
from spa_nmt.kernels.finite import NOT_FINITE, check_finite
from spa_nmt.kernels.library import default_threads
from spa_nmt.kernels.transformer.packing import PAD
from spa_nmt.kernels.transformer.structures import Model
from spa_nmt.models.bundle import Bundle
from spa_nmt.models.decoding import Decoding
from spa_nmt.records import Hypothesis, Record

# The rows of a job's `values` that hold each measure, for each way of estimating them.
_LOG_PROB_ROW = 0
_PLAIN_ROWS = {"TU": 4}
_SECOND_ORDER_ROWS = {"TU": 4, "KU": 5}
_SAMPLED_ROWS = {"TU": 1, "KU": 2, "RMI": 3, "TU_second_order": 4, "KU_second_order": 5}


class NativeDecoder(Backend):
    """Decodes with one model on a CPU. Several threads may call it at once."""

    name = "native"

    def __init__(
        self,
        bundle: Bundle,
        library: CDLL,
        precision: str,
        unit_variance: float | None,
        settings: Decoding,
        batch_tokens: int | None = None,
        threads: int | None = None,
    ) -> None:
        """`unit_variance` is the variance of a student's noise, or None if it has no scale."""
        (member,) = bundle.members
        self._library = library
        self._settings = settings
        self._target = bundle.tokenizer.target
        self._batch_tokens = batch_tokens or BATCH_TOKENS
        self._threads = threads
        self._special = special = member.special
        self.max_source = member.architecture.max_source_positions - len(special.source_prefix)
        self.max_target = member.architecture.max_target_positions - len(special.target_start) + 1

        self._packed = PackedModel(member, library, precision, unit_variance is not None)
        self._model = self._packed.model
        self._model.beam = settings.beam
        self._model.lenpen = settings.lenpen
        self._measure_rows = _PLAIN_ROWS
        if unit_variance is not None:
            self._model.unit_variance = unit_variance
            self._model.lowest_scale, self._model.highest_scale = LOG_SCALE_RANGE
            self._measure_rows = _SECOND_ORDER_ROWS
            if bundle.noise is not None and settings.estimator == "sampled":
                self._pack_noise(bundle.noise, precision)
                self._measure_rows = _SAMPLED_ROWS

    def _pack_noise(self, noise: np.ndarray, precision: str) -> None:
        """Hands over a student's fixed [samples, classes] noise, and what spread.h needs of it."""

        def hold(table: np.ndarray) -> int | None:
            return self._packed.packer.hold(np.pad(table.ravel(), (0, PAD)))

        samples, classes = noise.shape
        # Each class draws a fixed lot from (0, 1). Multiples of the golden ratio spread the lots
        # evenly over any run of classes.
        lots = np.arange(1, classes + 1) * (5**0.5 - 1) / 2 % 1
        self._model.samples = samples
        self._model.noise = hold(noise.T if precision == "int8" else noise)
        self._model.mean_noise = hold(noise.mean(0))
        self._model.top_noise = hold(noise.max(0))
        self._model.log_lots = hold(np.log(lots, dtype=np.float32))

    def _translate(self, sources: list[Ids], options: SearchOptions) -> list[Record]:
        search = partial(self._search, options=options)
        return resumable(self._unfinished, f"search {options}", search)(sources)

    def score(self, sources: list[Ids], targets: list[Ids]) -> list[Record]:
        return resumable(self._unfinished, "score", self._score)(sources, targets)

    def _search(self, sources: list[Ids], options: SearchOptions) -> list[Record]:
        model = self._model
        if options.ban_unknown:
            model = Model.from_buffer_copy(model)  # Another thread may be using the original.
            model.banned = self._special.unknown
        requests = [Request(self._prefixed(ids), self.length_limit(ids)) for ids in sources]
        return self._run(model, requests, partial(self._record, texts=options.texts))

    def _score(self, sources: list[Ids], targets: list[Ids]) -> list[Record]:
        requests = [
            Request(self._prefixed(source), len(target) - 1, target)
            for source, target in zip(sources, targets, strict=True)
        ]
        return self._run(self._model, requests, self._record)

    def encoder_states(self, sources: list[Ids]) -> Iterator[np.ndarray]:
        # The C code encodes only on its way to a translation, so it is given the shortest one.
        empty_target = [self._special.end]
        for first in range(0, len(sources), ENCODED_AT_ONCE):
            window = sources[first : first + ENCODED_AT_ONCE]
            requests = [Request(self._prefixed(ids), 0, empty_target) for ids in window]
            for states in self._run(self._model, requests, self._source_states):
                check_finite(states)
                yield states

    def _prefixed(self, source: Ids) -> Ids:
        return [*self._special.source_prefix, *source]

    def _run(
        self, model: Model, requests: list[Request], read: Callable[[Job], Result]
    ) -> list[Result]:
        if not requests:
            return []
        run = Run(self._library, model, requests, read, self.keeps_states, self._batch_tokens)
        return run.results(self._threads or default_threads())

    def _source_states(self, job: Job) -> np.ndarray:
        return job.encoded[len(self._special.source_prefix) :]

    def _record(self, job: Job, texts: int | None = None) -> Record:
        hypotheses = self._hypotheses(job)
        for hypothesis in hypotheses[:texts]:
            hypothesis.text = self._target.decode(hypothesis.ids)
        if job.states is not None:
            best = hypotheses[0]
            best.states = job.states[: len(best.ids)].copy()
            best.embeddings = self._unit_embeddings(best.ids)
        source_ids = job.source[len(self._special.source_prefix) :].tolist()
        states = self._source_states(job)
        record = Record(source_ids, states.mean(0), hypotheses)
        if self.token_distance:
            self.token_distance.measure(record, states)
        return record

    def _hypotheses(self, job: Job) -> list[Hypothesis]:
        if not job.sentence.found:  # No continuation had a finite score.
            raise SpaError(NOT_FINITE)
        lengths = job.lengths[: job.sentence.found].tolist()
        ids = job.ids[: sum(lengths)].tolist()
        values = job.values[:, : len(ids)].copy()
        check_finite(values)
        hypotheses = []
        start = 0
        for length in lengths:
            span = slice(start, start + length)
            hypotheses.append(Hypothesis(ids[span], values[_LOG_PROB_ROW, span]))
            start += length
        attach_measures(hypotheses, {name: values[row] for name, row in self._measure_rows.items()})
        return hypotheses

    def _unit_embeddings(self, ids: Ids) -> np.ndarray:
        embeddings = self._packed.table("decoder.embed_tokens")[ids].astype(np.float32)
        return embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True).clip(1e-12)
