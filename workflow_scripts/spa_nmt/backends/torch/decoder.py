"""From ids to decode records: search or score, then measure uncertainty from the decoder states that were kept."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from spa_nmt.backends.batching import length_batches
from spa_nmt.backends.interface import Backend, Ids, distribute
from spa_nmt.backends.torch.forcing import forced_log_probs
from spa_nmt.backends.torch.measuring import token_measures
from spa_nmt.backends.torch.search import beam_search
from spa_nmt.common.errors import SpaError
from spa_nmt.evaluation.bleu import bleu_metric
from spa_nmt.kernels import cuda
from spa_nmt.kernels.tensors import spans
from spa_nmt.models.decoding import Decoding
from spa_nmt.models.dropout import Dropout, Masks
from spa_nmt.models.network import Memory, Network
from spa_nmt.records import DropoutSamples, Hypothesis, Record
from spa_nmt.students import Student
from spa_nmt.text.tokenizer import Side
from spa_nmt.uncertainty.agreement import disagreement

# Source tokens and sentences in a batch.
BATCH = {"cpu": (2048, 64), "cuda": (16384, 512)}
CPU_BUDGET = 4 << 30  # bytes for a batch's caches
GPU_SHARE = 0.6  # of the free memory, for the same
T = TypeVar("T")
ENCODED_AT_ONCE = 512


class Decoder(Backend):
    name = "torch"

    def __init__(
        self,
        networks: Sequence[Network],
        student: Student,
        noise: Tensor | None,
        target: Side,
        settings: Decoding,
        batch_tokens: int | None = None,
    ) -> None:
        self._networks, self._student, self._target, self._settings = (
            networks,
            student,
            target,
            settings,
        )
        self._device, self._pad = networks[0].device, networks[0].pad
        self._noise = (
            noise.to(self._device)
            if noise is not None and settings.estimator == "sampled"
            else None
        )
        self.max_source = min(network.max_source for network in networks)
        self.max_target = min(network.max_target for network in networks)
        self._masks = Masks(settings.dropout_samples, settings.seed, self._device)
        self._most_tokens = BATCH[self._device.type][0] if batch_tokens is None else batch_tokens
        self._bleu = bleu_metric(target.language)
        if settings.dropout_samples and (len(networks) > 1 or not networks[0].has_dropout):
            raise SpaError(
                "Dropout samples need a single model that was trained with dropout. Leave them out."
            )

    def _bytes(self, length: int) -> int:
        """That one sentence needs, under every member or dropout sample."""
        steps, beam = self._limit([0] * length) + 1, self._settings.beam
        return max(1, self._masks.samples) * sum(
            network.search_bytes(length, steps, beam) for network in self._networks
        )

    def _budget(self) -> int:
        if self._device.type == "cpu":
            return CPU_BUDGET
        return int(GPU_SHARE * cuda.free_memory(self._device))

    def _batched(self, lengths: list[int], work: Callable[[list[int]], list[T]]) -> list[T]:
        """Batches fit the memory that is free. One that runs out even so is halved, and so are those after it."""
        share, budget, records = max(1, self._masks.samples // 4), self._budget(), dict[int, T]()
        pending = list(
            length_batches(
                lengths, self._most_tokens // share, max(1, BATCH[self._device.type][1] // share)
            )
        )[::-1]
        while pending:
            batch = pending.pop()
            needed = len(batch) * self._bytes(lengths[batch[-1]])
            if len(batch) > 1 and needed > budget:
                pending += [batch[len(batch) // 2 :], batch[: len(batch) // 2]]
                continue
            try:
                with torch.inference_mode():
                    records.update(zip(batch, work(batch), strict=True))
            except cuda.OutOfMemory:
                if len(batch) == 1:
                    raise SpaError(
                        "The GPU has too little memory for one sentence. Lower the beam or the samples."
                    ) from None
                budget = needed // 2
                pending.append(batch)
        return [records[place] for place in range(len(lengths))]

    def _translate(self, sources: list[Ids], measure: bool, texts: int | None) -> list[Record]:
        work = (
            self._sample
            if self._masks.samples
            else lambda batch: self._search(batch, measure, texts)
        )
        return self._batched(
            list(map(len, sources)), lambda batch: work([sources[place] for place in batch])
        )

    def score(self, sources: list[Ids], targets: list[Ids]) -> list[Record]:
        lengths = [
            max(len(source), len(target)) for source, target in zip(sources, targets, strict=True)
        ]
        return self._batched(
            lengths,
            lambda batch: self._score([sources[n] for n in batch], [targets[n] for n in batch]),
        )

    def encoder_means(self, sources: list[Ids]) -> np.ndarray:
        def work(batch: list[int]) -> list[np.ndarray]:
            return list(
                self._networks[0]
                .encode(self._pad([sources[place] for place in batch]))
                .mean.cpu()
                .numpy()
            )

        return np.stack(self._batched(list(map(len, sources)), work))

    def encoder_states(self, sources: list[Ids]) -> Iterator[np.ndarray]:
        def work(some: list[Ids], batch: list[int]) -> list[np.ndarray]:
            own = [some[place] for place in batch]
            return _unpadded(self._networks[0].encode(self._pad(own)), own)

        for span in spans(len(sources), ENCODED_AT_ONCE):
            yield from self._batched(list(map(len, sources[span])), partial(work, sources[span]))

    def _search(self, sources: list[Ids], measure: bool, texts: int | None) -> list[Record]:
        memories = [network.encode(self._pad(sources)) for network in self._networks]
        limits = list(map(self._limit, sources))
        found = beam_search(
            self._networks, memories, limits, self._settings.beam, self._settings.lenpen
        )
        hypotheses = [hypothesis for own in found.hypotheses for hypothesis in own]
        if measure:
            # Hypotheses that share a prefix share its nodes, and each is measured once.
            nodes, places = np.unique(
                [node for own in found.nodes for path in own for node in path], return_inverse=True
            )
            chosen = torch.from_numpy(nodes).to(self._device)
            measures = token_measures(
                self._networks, [own[chosen] for own in found.states], self._student, self._noise
            )
            distribute(hypotheses, {name: values[places] for name, values in measures.items()})
        if measure and self.keeps_states:
            path = torch.tensor(
                [node for own in found.nodes for node in own[0]], device=self._device
            )
            self._keep([own[0] for own in found.hypotheses], found.states[0][path])
        for hypothesis in (hypothesis for own in found.hypotheses for hypothesis in own[:texts]):
            hypothesis.text = self._target.decode(hypothesis.ids)
        return self._records(sources, memories[0], found.hypotheses)

    def _records(
        self, sources: list[Ids], memory: Memory, hypotheses: list[list[Hypothesis]]
    ) -> list[Record]:
        records = [
            Record(*parts)
            for parts in zip(sources, memory.mean.cpu().numpy(), hypotheses, strict=True)
        ]
        if self.token_distance:
            for record, states in zip(records, _unpadded(memory, sources), strict=True):
                record.token_distance = self.token_distance.mean(states)
        return records

    def _keep(self, hypotheses: list[Hypothesis], states: Tensor) -> None:
        ids = torch.tensor(
            [token for hypothesis in hypotheses for token in hypothesis.ids], device=self._device
        )
        embeddings = torch.nn.functional.normalize(self._networks[0].embeddings(ids).float())
        parts = (
            x.cpu().split([len(hypothesis.ids) for hypothesis in hypotheses])
            for x in (states.float(), embeddings)
        )
        for hypothesis, own, embedded in zip(hypotheses, *parts, strict=True):
            hypothesis.states, hypothesis.embeddings = own.numpy(), embedded.numpy()

    def _score(
        self, sources: list[Ids], targets: list[Ids], sampled: Memory | None = None
    ) -> list[Record]:
        networks = self._networks
        memories = [network.encode(self._pad(sources)) for network in networks]
        states = [
            n.force(memory, self._pad(targets))
            for n, memory in zip(networks, memories, strict=True)
        ]
        log_probs = forced_log_probs(networks, states, targets)
        hypotheses = [
            Hypothesis(ids, own, text=self._target.decode(ids))
            for ids, own in zip(targets, log_probs, strict=True)
        ]
        if self.keeps_states:
            self._keep(hypotheses, states[0])
        if self._masks.samples:
            states = self._sample_states(sampled or self.encode_samples(sources), targets)
            networks = [networks[0]] * self._masks.samples
        distribute(hypotheses, token_measures(networks, states, self._student, self._noise))
        return self._records(sources, memories[0], [[one] for one in hypotheses])

    def encode_samples(self, sources: list[Ids]) -> Memory:
        """The sources under the first dropout sample, then under the second, and so on."""
        samples = self._masks.samples
        dropout = Dropout(
            self._masks, torch.arange(samples, device=self._device).repeat_interleave(len(sources))
        )
        return self._networks[0].encode(self._pad(sources * samples), dropout)

    def _sample_states(self, sampled: Memory, targets: list[Ids]) -> list[Tensor]:
        """For each dropout sample, the states that predict the targets."""
        samples = self._masks.samples
        return list(self._networks[0].force(sampled, self._pad(targets * samples)).chunk(samples))

    def sample_translations(self, sources: list[Ids], sampled: Memory) -> list[list[Hypothesis]]:
        """Each sentence's best hypothesis under each dropout sample, all decoded as one batch."""
        limits = list(map(self._limit, sources)) * self._masks.samples
        found = beam_search(
            self._networks, [sampled], limits, self._settings.beam, self._settings.lenpen
        ).hypotheses
        for own in found:
            own[0].text = self._target.decode(own[0].ids)
        return [[own[0] for own in found[place :: len(sources)]] for place in range(len(sources))]

    def _sample(self, sources: list[Ids]) -> list[Record]:
        """The translation is the sample closest to the others, with the samples as its ensemble."""
        plain = [record.best for record in self._search(sources, measure=False, texts=1)]
        sampled = self.encode_samples(sources)
        samples = self.sample_translations(sources, sampled)
        spreads = [disagreement([sample.text for sample in own], self._bleu) for own in samples]
        closest = [own[centre].ids for own, (_, centre) in zip(samples, spreads, strict=True)]
        records = self._score(sources, closest, sampled)
        targets = [hypothesis.ids for hypothesis in plain]
        rescored = [
            forced_log_probs(self._networks, [states], targets)
            for states in self._sample_states(sampled, targets)
        ]
        for place, (record, best) in enumerate(zip(records, plain, strict=True)):
            texts, log_probs = (
                [sample.text for sample in samples[place]],
                [float(own[place].sum()) for own in rescored],
            )
            record.dropout = DropoutSamples(
                texts, best.text, len(best.ids), best.log_prob, log_probs, spreads[place][0]
            )
        return records


def _unpadded(memory: Memory, sources: list[Ids]) -> list[np.ndarray]:
    assert memory.states is not None
    return [
        own[: len(ids)]
        for own, ids in zip(memory.states.float().cpu().numpy(), sources, strict=True)
    ]
