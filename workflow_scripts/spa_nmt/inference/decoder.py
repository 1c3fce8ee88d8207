"""From ids to decode records: search or score, then measure uncertainty from the decoder states that were kept."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from spa_nmt.corpus.dictionary import EOS
from spa_nmt.corpus.vocabulary import Side
from spa_nmt.errors import SpaError
from spa_nmt.inference.batching import length_batches
from spa_nmt.inference.dropout import Dropout, Masks
from spa_nmt.inference.search import beam_search, mean_log_probs
from spa_nmt.inference.transformer import Memory, Transformer, pad
from spa_nmt.records import DropoutSamples, Hypothesis, Record
from spa_nmt.students import Student
from spa_nmt.tensors import chunk_rows, spans
from spa_nmt.uncertainty.agreement import bleu_metric, disagreement
from spa_nmt.uncertainty.tokens import Measures, ensemble_measures, joined

# Source tokens and sentences in a batch.
BATCH = {"cpu": (2048, 64), "cuda": (16384, 512)}
Ids = list[int]


@dataclass(frozen=True)
class Decoding:
    beam: int = 4
    lenpen: float = 0.6
    max_len_a: float = 2.0  # a translation has at most a * source length + b tokens
    max_len_b: int = 10
    dropout_samples: int = 0
    seed: int = 0  # of the dropout masks
    estimator: str = "sampled"  # or "second_order"

    def __post_init__(self) -> None:
        if self.beam < 1 or self.max_len_b < 1 or self.max_len_a < 0 or self.seed < 0:
            raise SpaError("beam and max_len_b must be at least 1, and max_len_a and seed at least 0.")
        if self.dropout_samples < 0 or self.dropout_samples == 1:
            raise SpaError("dropout_samples must be 0, or at least 2: one sample has no spread.")
        if self.estimator not in ("sampled", "second_order"):
            raise SpaError(f"Unknown estimator '{self.estimator}'. Choose sampled or second_order.")


class Decoder:
    def __init__(
        self,
        networks: Sequence[Transformer],
        student: Student,
        noise: Tensor | None,
        target: Side,
        settings: Decoding,
    ) -> None:
        self._networks, self._student, self._target, self._settings = networks, student, target, settings
        self._device = networks[0].device
        self._noise = noise.to(self._device) if noise is not None and settings.estimator == "sampled" else None
        self.max_source = min(network.architecture.max_source_positions for network in networks)
        self.max_target = min(network.architecture.max_target_positions for network in networks)
        self._masks = Masks(settings.dropout_samples, settings.seed, self._device)
        self._bleu = bleu_metric(target.language)
        if settings.dropout_samples and (len(networks) > 1 or not networks[0].architecture.dropout):
            raise SpaError("Dropout samples need a single model that was trained with dropout. Leave them out.")

    def _batched(self, lengths: list[int], work: Callable[[list[int]], list[Record]]) -> list[Record]:
        tokens, sentences = (max(1, most // max(1, self._masks.samples // 4)) for most in BATCH[self._device.type])
        records: dict[int, Record] = {}
        with torch.inference_mode():
            for batch in length_batches(lengths, tokens, sentences):
                records.update(zip(batch, work(batch), strict=True))
        return [records[place] for place in range(len(lengths))]

    def translate(self, sources: list[Ids], measure: bool = True) -> list[Record]:
        """Without `measure`, hypotheses have log-probabilities alone."""
        work = self._sample if self._masks.samples else lambda batch: self._search(batch, measure)
        records = self._batched(list(map(len, sources)), lambda batch: work([sources[place] for place in batch]))
        for record in records:
            if len(record.best.ids) > (limit := self._limit(record.source_ids)):
                record.warnings.append(f"translation truncated at its limit of {limit} tokens")
        return records

    def score(self, sources: list[Ids], targets: list[Ids]) -> list[Record]:
        lengths = [max(len(source), len(target)) for source, target in zip(sources, targets, strict=True)]
        return self._batched(
            lengths, lambda batch: self._score([sources[n] for n in batch], [targets[n] for n in batch])
        )

    def encoder_means(self, sources: list[Ids]) -> np.ndarray:
        def work(batch: list[int]) -> list[Record]:
            means = self._networks[0].encode(pad([sources[place] for place in batch], self._device)).mean
            return [Record([], mean, []) for mean in means.cpu().numpy()]

        return np.stack([record.encoder_mean for record in self._batched(list(map(len, sources)), work)])

    def _limit(self, source: Ids) -> int:
        return min(int(self._settings.max_len_a * len(source) + self._settings.max_len_b), self.max_target - 1)

    def _search(self, sources: list[Ids], measure: bool) -> list[Record]:
        memories = [network.encode(pad(sources, self._device)) for network in self._networks]
        limits = list(map(self._limit, sources))
        found = beam_search(self._networks, memories, limits, self._settings.beam, self._settings.lenpen)
        hypotheses = [hypothesis for own in found.hypotheses for hypothesis in own]
        if measure:
            # Hypotheses that share a prefix share its nodes, and each is measured once.
            nodes, places = np.unique(
                [node for own in found.nodes for path in own for node in path], return_inverse=True
            )
            chosen = torch.from_numpy(nodes).to(self._device)
            measures = self._measures(self._networks, [states[chosen] for states in found.states])
            _distribute(hypotheses, {name: values[places] for name, values in measures.items()})
        for hypothesis in hypotheses:
            hypothesis.text = self._target.decode(hypothesis.ids)
        means = memories[0].mean.cpu().numpy()
        return [Record(*parts) for parts in zip(sources, means, found.hypotheses, strict=True)]

    def _measures(self, networks: Sequence[Transformer], states: Sequence[Tensor]) -> dict[str, np.ndarray]:
        """The token measures of each member's [n, d] states."""
        parts: list[Measures] = []
        first = networks[0]
        for chunk in spans(len(states[0]), chunk_rows(first.types, self._device, small=True)):
            if len(networks) > 1:
                members = (n.logits(own[chunk]).log_softmax(-1) for n, own in zip(networks, states, strict=True))
                parts.append(ensemble_measures(members))
            else:
                own = states[0][chunk]
                parts.append(self._student.measure_chunk(first.logits(own), first.raw_scale(own), self._noise))
        measures = {name: values.cpu().numpy() for name, values in joined(parts).items()}
        return measures | ({"DU": measures["TU"] - measures["KU"]} if "KU" in measures else {})

    def _log_probs(
        self, networks: Sequence[Transformer], states: Sequence[Tensor], targets: list[Ids]
    ) -> list[np.ndarray]:
        tokens = torch.tensor([token for ids in targets for token in ids], device=self._device)
        parts = [
            mean_log_probs(networks, [own[chunk] for own in states]).gather(1, tokens[chunk, None])
            for chunk in spans(len(tokens), chunk_rows(networks[0].types, self._device))
        ]
        return np.split(torch.cat(parts)[:, 0].cpu().numpy(), np.cumsum(list(map(len, targets)))[:-1])

    def _score(self, sources: list[Ids], targets: list[Ids], thinned: Memory | None = None) -> list[Record]:
        networks = self._networks
        memories = [network.encode(pad(sources, self._device)) for network in networks]
        states = [n.force(memory, pad(targets, self._device)) for n, memory in zip(networks, memories, strict=True)]
        log_probs = self._log_probs(networks, states, targets)
        hypotheses = [
            Hypothesis(ids, own, text=self._target.decode(ids)) for ids, own in zip(targets, log_probs, strict=True)
        ]
        if self._masks.samples:
            states = self._thinned_states(thinned or self.thinned(sources), targets)
            networks = [networks[0]] * self._masks.samples
        _distribute(hypotheses, self._measures(networks, states))
        means = memories[0].mean.cpu().numpy()
        return [Record(source, mean, [one]) for source, mean, one in zip(sources, means, hypotheses, strict=True)]

    def thinned(self, sources: list[Ids]) -> Memory:
        """The sources under the first dropout sample, then under the second, and so on."""
        samples = self._masks.samples
        dropout = Dropout(self._masks, torch.arange(samples, device=self._device).repeat_interleave(len(sources)))
        return self._networks[0].encode(pad(sources * samples, self._device), dropout)

    def _thinned_states(self, thinned: Memory, targets: list[Ids]) -> list[Tensor]:
        """For each dropout sample, the states that predict the targets."""
        samples = self._masks.samples
        return list(self._networks[0].force(thinned, pad(targets * samples, self._device)).chunk(samples))

    def sample_translations(self, sources: list[Ids], thinned: Memory) -> list[list[Hypothesis]]:
        """Each sentence's best hypothesis under each dropout sample, all decoded as one batch."""
        limits = list(map(self._limit, sources)) * self._masks.samples
        found = beam_search(self._networks, [thinned], limits, self._settings.beam, self._settings.lenpen).hypotheses
        for own in found:
            own[0].text = self._target.decode(own[0].ids)
        return [[own[0] for own in found[place :: len(sources)]] for place in range(len(sources))]

    def _sample(self, sources: list[Ids]) -> list[Record]:
        """The translation is the sample closest to the others, with the samples as its ensemble."""
        plain = [record.best for record in self._search(sources, measure=False)]
        thinned = self.thinned(sources)
        samples = self.sample_translations(sources, thinned)
        spreads = [disagreement([sample.text for sample in own], self._bleu) for own in samples]
        closest = [own[centre].ids for own, (_, centre) in zip(samples, spreads, strict=True)]
        records = self._score(sources, closest, thinned)
        targets = [hypothesis.ids for hypothesis in plain]
        rescored = [
            self._log_probs(self._networks, [states], targets) for states in self._thinned_states(thinned, targets)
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


def _distribute(hypotheses: list[Hypothesis], measures: dict[str, np.ndarray]) -> None:
    start = 0
    for hypothesis in hypotheses:
        span = slice(start, start := start + len(hypothesis.ids))
        hypothesis.measures = {name: values[span] for name, values in measures.items()}


def truncated(ids: Ids, most: int) -> Ids:
    return ids if len(ids) <= most else [*ids[: most - 1], EOS]
