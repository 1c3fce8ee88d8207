"""Each thread keeps a batch of its own, and refills it from one queue as its sentences finish."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from ctypes import CDLL, POINTER, pointer
from typing import Any, TypeVar

import numpy as np

from spa_nmt.backends.interface import Backend, Ids, distribute
from spa_nmt.backends.native.packing import PAD, Packed
from spa_nmt.backends.native.structures import Sentence, Team
from spa_nmt.common.errors import SpaError
from spa_nmt.common.plugins import LOG_SCALE_RANGE
from spa_nmt.models.bundle import Bundle
from spa_nmt.models.decoding import Decoding
from spa_nmt.records import Hypothesis, Record

ROWS, TOKENS = 96, 2048  # beams, and source tokens, in one thread's batch
REFILL = 8  # a batch is refilled when one in so many of its sentences has finished
MOST_HELPERS = 3
ENCODED_AT_ONCE = 512
_SAMPLED = {
    "TU": 1,
    "KU": 2,
    "RMI": 3,
    "TU_second_order": 4,
    "KU_second_order": 5,
}  # rows of a sentence's values
T = TypeVar("T")


def default_threads() -> int:
    """As many as torch would use."""
    if torch := sys.modules.get("torch"):
        return torch.get_num_threads()
    named = os.environ.get("OMP_NUM_THREADS", "")
    return int(named) if named.isdecimal() and int(named) else len(os.sched_getaffinity(0))


def _room(size: int) -> tuple[np.ndarray, int]:
    """Memory, and its first address on a cache line."""
    space = np.empty(size + 64, np.uint8)
    return space, -(-space.ctypes.data // 64) * 64


class _Job:
    """A sentence in a batch, with the arrays that the C code fills."""

    def __init__(
        self, decoder: "NativeDecoder", place: int, source: Ids, limit: int, forced: Ids | None
    ) -> None:
        model = decoder.packed.model
        beam, self.place = 1 if forced else model.beam, place
        self.source, self.forced = (
            np.array([*decoder.prefix, *source], np.int32),
            np.array(forced or [], np.int32),
        )
        self.encoded = np.empty((len(self.source), model.encoder.dim), np.float32)
        self.lengths, self.ids = np.empty(beam, np.int32), np.empty(beam * (limit + 1), np.int32)
        self.values = np.empty((1 + len(_SAMPLED), len(self.ids)), np.float32)
        self.states = np.empty((decoder.keeps_states * (limit + 1), model.decoder.dim), np.float32)
        arrays = {
            name: own.ctypes.data
            for name, own in vars(self).items()
            if isinstance(own, np.ndarray) and own.size
        }
        self.own = Sentence(len(self.source), limit, **arrays)
        self._space, self.own.space = _room(decoder.library.sentence_bytes(model, self.own))
        self.pointer = pointer(self.own)


class NativeDecoder(Backend):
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
        """`unit_variance` is that of a student's noise, if it has a scale."""
        (member,) = bundle.members
        self.library, self._settings, self._target = library, settings, bundle.tokenizer.target
        self._most_tokens, self._threads, self.prefix = (
            batch_tokens or TOKENS,
            threads,
            member.special.source_prefix,
        )
        self.max_source = member.architecture.max_source_positions - len(self.prefix)
        self.max_target = (
            member.architecture.max_target_positions - len(member.special.target_start) + 1
        )
        self.packed = Packed(member, library, precision, unit_variance is not None)
        model, self._measures = self.packed.model, {"TU": 4}
        model.beam, model.lenpen = settings.beam, settings.lenpen
        if unit_variance is not None:
            model.unit_variance, (model.lowest_scale, model.highest_scale) = (
                unit_variance,
                LOG_SCALE_RANGE,
            )
            self._measures["KU"] = 5
            if bundle.noise is not None and settings.estimator == "sampled":
                self._hold_noise(bundle.noise, precision)
                self._measures = _SAMPLED

    def _hold_noise(self, noise: np.ndarray, precision: str) -> None:
        """Multiples of the golden ratio give lots that are spread evenly over any run of classes."""
        model, lots = self.packed.model, np.arange(1, noise.shape[1] + 1) * (5**0.5 - 1) / 2 % 1
        tables = (
            noise.T if precision == "int8" else noise,
            noise.mean(0),
            noise.max(0),
            np.log(lots, dtype="f"),
        )
        padded = (np.pad(own.ravel(), (0, PAD)) for own in tables)
        model.noise, model.mean_noise, model.top_noise, model.log_lots = map(
            self.packed.hold, padded
        )
        model.samples = len(noise)

    def _translate(self, sources: list[Ids], measure: bool, texts: int | None) -> list[Record]:
        return self._run(
            sources, list(map(self._limit, sources)), None, lambda job: self._record(job, texts)
        )

    def score(self, sources: list[Ids], targets: list[Ids]) -> list[Record]:
        return self._run(sources, [len(ids) - 1 for ids in targets], targets, self._record)

    def encoder_states(self, sources: list[Ids]) -> Iterator[np.ndarray]:
        for some in (
            sources[first : first + ENCODED_AT_ONCE]
            for first in range(0, len(sources), ENCODED_AT_ONCE)
        ):
            ends = [[self.packed.model.end]] * len(some)
            yield from self._run(
                some, [0] * len(some), ends, lambda job: job.encoded[len(self.prefix) :]
            )

    def _run(
        self,
        sources: list[Ids],
        limits: list[int],
        forced: list[Ids] | None,
        read: Callable[[_Job], T],
    ) -> list[T]:
        if not sources:
            return []
        model, threads, found = (
            self.packed.model,
            self._threads or default_threads(),
            dict[int, T](),
        )
        queue = deque(sorted(range(len(sources)), key=lambda place: -len(sources[place])))
        workers, beam = min(threads, len(sources)), 1 if forced else model.beam
        room = max(1, min(ROWS // beam, -(-len(sources) // workers)))
        sizes = (
            room * beam,
            max(len(sources[queue[0]]) + len(self.prefix), max(limits) + model.starts),
        )
        teams = [Team(size=min(threads // workers, 1 + MOST_HELPERS)) for _ in range(workers)]

        def work(team: Any) -> None:
            try:
                (_space, address), batch = (
                    _room(self.library.work_bytes(model, *sizes)),
                    list[_Job](),
                )
                while not team.dismissed:
                    while (
                        len(batch) < room
                        and sum(len(job.source) for job in batch) < self._most_tokens
                    ):
                        try:
                            place = queue.popleft()
                        except IndexError:
                            break
                        batch.append(
                            _Job(
                                self,
                                place,
                                sources[place],
                                limits[place],
                                forced[place] if forced else None,
                            )
                        )
                    if not batch:
                        return
                    listed = (POINTER(Sentence) * len(batch))(*(job.pointer for job in batch))
                    self.library.advance(
                        model, team, address, *sizes, listed, len(batch), -(-len(batch) // REFILL)
                    )
                    found.update((job.place, read(job)) for job in batch if job.own.done)
                    batch = [job for job in batch if not job.own.done]
            finally:
                team.dismissed = True

        with ThreadPoolExecutor(threads) as pool:
            try:
                others = [pool.submit(work, team) for team in teams[1:]]
                others += [
                    pool.submit(self.library.assist, team)
                    for team in teams
                    for _ in range(team.size - 1)
                ]
                work(teams[0])
                for other in others:
                    other.result()
            finally:  # so that Ctrl-C stops them all
                for team in teams:
                    team.dismissed = True
        return [found[place] for place in range(len(sources))]

    def _record(self, job: _Job, texts: int | None = None) -> Record:
        if not job.own.found:
            raise SpaError(
                "The model gives probabilities that are not numbers: its training has diverged."
            )
        ends = job.lengths[: job.own.found].cumsum().tolist()
        ids, values = job.ids[: ends[-1]].tolist(), job.values[:, : ends[-1]].copy()
        hypotheses = [
            Hypothesis(ids[span], values[0, span]) for span in map(slice, [0, *ends], ends)
        ]
        for hypothesis in hypotheses[:texts]:
            hypothesis.text = self._target.decode(hypothesis.ids)
        measures = {name: values[row] for name, row in self._measures.items()}
        distribute(
            hypotheses,
            measures | ({"DU": measures["TU"] - measures["KU"]} if "KU" in measures else {}),
        )
        if len(job.states):
            embeddings = self.packed.table("decoder.embed_tokens")[ids[: ends[0]]].astype(
                np.float32
            )
            hypotheses[0].states = job.states[: ends[0]].copy()
            hypotheses[0].embeddings = embeddings / np.linalg.norm(
                embeddings, axis=1, keepdims=True
            ).clip(1e-12)
        states = job.encoded[len(self.prefix) :]
        distance = self.token_distance.mean(states) if self.token_distance else None
        return Record(
            job.source[len(self.prefix) :].tolist(),
            states.mean(0),
            hypotheses,
            token_distance=distance,
        )
