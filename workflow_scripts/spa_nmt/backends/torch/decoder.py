"""The torch backend: it searches or scores, and then measures uncertainty from the kept states."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import chain
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from spa_nmt.backends.batching import SMALLER_SEARCH, check_search_fits, length_batches
from spa_nmt.backends.interface import (
    ENCODED_AT_ONCE,
    Backend,
    Ids,
    SearchOptions,
    attach_measures,
)
from spa_nmt.backends.kept_records import resumable
from spa_nmt.backends.sampling import sample_seeds, with_consensus
from spa_nmt.backends.torch.drawing import GumbelNoise
from spa_nmt.backends.torch.forcing import forced_log_probs
from spa_nmt.backends.torch.measuring import shares_at_limits, token_measures
from spa_nmt.backends.torch.search import Measure, SearchResult, beam_search, sample_search
from spa_nmt.common.errors import SpaError
from spa_nmt.evaluation.bleu import bleu_metric
from spa_nmt.kernels import cuda
from spa_nmt.kernels.finite import check_finite
from spa_nmt.kernels.tensors import spans
from spa_nmt.models.decoding import Decoding
from spa_nmt.models.dropout import Dropout, Masks
from spa_nmt.models.network import Memory, Network
from spa_nmt.records import DropoutSamples, Hypothesis, Record
from spa_nmt.students import Student
from spa_nmt.text.tokenizer import Side
from spa_nmt.uncertainty.bleu_variance import disagreement
from spa_nmt.uncertainty.tokens import Measures

BATCH_TOKENS = {"cpu": 2048, "cuda": 16384}
BATCH_SENTENCES = {"cpu": 64, "cuda": 512}
FULL_BATCH_SAMPLES = 4  # With more samples of either kind than this, batches shrink in proportion.
CPU_BUDGET = 4 << 30  # bytes for a batch's caches
GPU_SHARE = 0.6  # of the free memory, for a batch's caches

Result = TypeVar("Result")


class Decoder(Backend):
    """Decodes with one network, an ensemble of them, or one network under dropout samples."""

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
        if settings.dropout_samples and (len(networks) > 1 or not networks[0].has_dropout):
            raise SpaError(
                "Dropout samples need a single model that was trained with dropout.",
                "Leave them out.",
            )
        self._networks = networks
        self._student = student
        self._target = target
        self._settings = settings
        self._device = networks[0].device
        self._pad = networks[0].pad
        self._noise = None
        if noise is not None and settings.estimator == "sampled":
            self._noise = noise.to(self._device)
        self._samples = settings.dropout_samples
        self._masks = Masks(settings.dropout_samples, settings.seed, self._device)
        self._batch_tokens = batch_tokens or BATCH_TOKENS[self._device.type]
        self._bleu = bleu_metric(target.language)
        self.max_source = min(network.max_source for network in networks)
        self.max_target = min(network.max_target for network in networks)

    # The interface

    def _translate(self, sources: list[Ids], options: SearchOptions) -> list[Record]:
        if self._settings.samples:
            records = self.sample(sources, self._settings.samples, options.ban_unknown)
            return [with_consensus(record, self._bleu) for record in records]
        self._check_fits(sources)
        search = self._search_with_dropout if self._samples else self._search
        work = resumable(self._unfinished, f"search {options}", partial(search, options=options))
        return self._in_batches(work, sources)

    def sample(self, sources: list[Ids], count: int, ban_unknown: bool = False) -> list[Record]:
        self._check_fits(sources, count)
        draw = partial(self._draw, count=count, ban_unknown=ban_unknown)
        work = resumable(self._unfinished, f"draw {count} {ban_unknown}", draw)
        return self._in_batches(work, sources, draws=count)

    def score(self, sources: list[Ids], targets: list[Ids]) -> list[Record]:
        return self._in_batches(resumable(self._unfinished, "score", self._score), sources, targets)

    def encoder_means(self, sources: list[Ids]) -> np.ndarray:
        def read(batch: list[Ids]) -> list[np.ndarray]:
            return list(self._networks[0].encode(self._pad(batch)).mean.cpu().numpy())

        means = np.stack(self._in_batches(read, sources))
        check_finite(means)
        return means

    def encoder_states(self, sources: list[Ids]) -> Iterator[np.ndarray]:
        def read(batch: list[Ids]) -> list[np.ndarray]:
            return _unpadded_states(self._networks[0].encode(self._pad(batch)), batch)

        for window in spans(len(sources), ENCODED_AT_ONCE):
            yield from self._in_batches(read, sources[window])

    def limit_shares(self, sources: list[Ids], targets: list[Ids]) -> tuple[float, float] | None:
        """Returns the shares of the targets' scales that are at the lower and at the upper limit.

        A model without a scale head has none.
        """
        network = self._networks[0]
        if not network.has_scale:
            return None

        def measure(batch: list[Ids], batch_targets: list[Ids]) -> list[np.ndarray]:
            states = network.force(network.encode(self._pad(batch)), self._pad(batch_targets))
            target_ends = np.cumsum([len(ids) for ids in batch_targets])
            return np.split(shares_at_limits(network, states), target_ends[:-1])

        lower, upper = np.concatenate(self._in_batches(measure, sources, targets)).mean(0)
        return float(lower), float(upper)

    # Batches

    def _check_fits(self, sources: list[Ids], draws: int = 0) -> None:
        if sources and self._device.type == "cpu":
            check_search_fits(self._sentence_bytes(max(map(len, sources)), draws))

    def _in_batches(
        self, work: Callable[..., list[Result]], *sides: list[Ids], draws: int = 0
    ) -> list[Result]:
        """Calls `work` on batches of the sources, and of the targets if there are any.

        Batches are sized to fit the free memory. One that runs out even so is halved, and so are
        those after it. `draws` is the number of each sentence's samples at a temperature.
        """
        lengths = [max(map(len, sentences)) for sentences in zip(*sides, strict=True)]
        shrinking = max(1, (draws or self._samples) // FULL_BATCH_SAMPLES)
        most_sentences = max(1, BATCH_SENTENCES[self._device.type] // shrinking)
        pending = list(length_batches(lengths, self._batch_tokens // shrinking, most_sentences))
        pending.reverse()  # The next batch is the last.
        budget = self._budget()
        results: dict[int, Result] = {}
        while pending:
            batch = pending.pop()
            needed = len(batch) * self._sentence_bytes(lengths[batch[-1]], draws)
            if len(batch) > 1 and needed > budget:
                middle = len(batch) // 2
                pending += [batch[middle:], batch[:middle]]
                continue
            batch_sides = [[side[index] for index in batch] for side in sides]
            try:
                with torch.inference_mode():
                    results.update(zip(batch, work(*batch_sides), strict=True))
            except (RuntimeError, MemoryError) as error:
                if not cuda.is_out_of_memory(error):
                    raise
                if len(batch) == 1:
                    holder = "machine" if self._device.type == "cpu" else "GPU"
                    raise SpaError(
                        f"The {holder} has too little memory for one sentence.", SMALLER_SEARCH
                    ) from None
                budget = needed // 2
                pending.append(batch)
        return [results[index] for index in range(len(lengths))]

    def _budget(self) -> int:
        if self._device.type == "cpu":
            return CPU_BUDGET
        return int(GPU_SHARE * cuda.free_memory(self._device))

    def _sentence_bytes(self, length: int, draws: int = 0) -> int:
        """Returns the most memory that one source's search takes, over all members and samples."""
        steps = self.length_limit([0] * length) + 1
        beam = 1 if draws else self._settings.beam
        members = sum(network.search_bytes(length, steps, beam) for network in self._networks)
        return max(1, draws or self._samples) * members

    # One batch

    def _encode(self, sources: list[Ids]) -> list[Memory]:
        return [network.encode(self._pad(sources)) for network in self._networks]

    def _beam_search(
        self,
        memories: list[Memory],
        sources: list[Ids],
        ban_unknown: bool,
        measure: Measure | None = None,
    ) -> SearchResult:
        limits = [self.length_limit(ids) for ids in sources]
        beam = self._settings.beam
        lenpen = self._settings.lenpen
        return beam_search(self._networks, memories, limits, beam, lenpen, ban_unknown, measure)

    def _search(self, sources: list[Ids], options: SearchOptions) -> list[Record]:
        memories = self._encode(sources)
        is_measured_at_once = options.measure and self._settings.beam == 1
        measure = self._measure_in_search if is_measured_at_once else None
        result = self._beam_search(memories, sources, options.ban_unknown, measure)
        if options.measure:
            self._measure_search(result)
        for source, hypotheses in zip(sources, result.hypotheses, strict=True):
            self._finish(source, hypotheses, options.texts)
        return self._records(sources, memories[0], result.hypotheses)

    def _draw(self, sources: list[Ids], count: int, ban_unknown: bool) -> list[Record]:
        memories = self._encode(sources)
        limits = [self.length_limit(ids) for ids in sources]
        seeds = [seed for ids in sources for seed in sample_seeds(self._settings.seed, ids, count)]
        draws = self._gumbel_noise.draws(seeds, steps=max(limits) + 1)
        measure = self._measure_in_search
        result = sample_search(self._networks, memories, limits, draws, ban_unknown, measure)
        self._measure_search(result)
        samples = list(chain.from_iterable(result.hypotheses))
        by_source = [samples[span] for span in spans(len(samples), count)]
        for source, hypotheses in zip(sources, by_source, strict=True):
            self._finish(source, hypotheses)
        return self._records(sources, memories[0], by_source)

    def _finish(self, source: Ids, hypotheses: list[Hypothesis], texts: int | None = None) -> None:
        """Takes any reasoning out of the hypotheses, and gives the first `texts` their text."""
        for hypothesis in hypotheses:
            if count := self._target.reasoning_count(hypothesis.ids, source):
                hypothesis.drop_reasoning(count)
        for hypothesis in hypotheses[:texts]:
            hypothesis.text = self._target.decode(hypothesis.ids)

    @cached_property
    def _gumbel_noise(self) -> GumbelNoise:
        classes = self._networks[0].vocabulary_size
        return GumbelNoise(self._settings.seed, self._settings.temperature, classes, self._device)

    @property
    def _measure_in_search(self) -> Measure | None:
        """Spares a CPU a second pass through the output layer. A GPU would wait at every step."""
        if len(self._networks) > 1 or self._device.type != "cpu":
            return None
        return self._measure_logits

    def _measure_logits(self, states: Tensor, logits: Tensor) -> Measures:
        raw_scale = self._networks[0].raw_scale(states)
        return self._student.measure_chunk(logits, raw_scale, self._noise)

    def _measure_search(self, result: SearchResult) -> None:
        token_nodes = [node for paths in result.paths for path in paths for node in path]
        if result.measures:
            by_token = {
                name: values[token_nodes].numpy() for name, values in result.measures.items()
            }
            check_finite(*by_token.values())
        else:
            by_token = self._measure_nodes(result.states, token_nodes)
        attach_measures(list(chain.from_iterable(result.hypotheses)), by_token)

        if self.keeps_states:
            best_nodes = [node for paths in result.paths for node in paths[0]]
            best_states = result.states[0][torch.tensor(best_nodes, device=self._device)]
            self._attach_states([hypotheses[0] for hypotheses in result.hypotheses], best_states)

    def _measure_nodes(self, node_states: list[Tensor], nodes: list[int]) -> dict[str, np.ndarray]:
        """Hypotheses that share a prefix share its nodes, and each node is measured once."""
        distinct_nodes, places = np.unique(nodes, return_inverse=True)
        rows = torch.from_numpy(distinct_nodes).to(self._device)
        states = [member_states[rows] for member_states in node_states]
        measures = token_measures(self._networks, states, self._student, self._noise)
        return {name: values[places] for name, values in measures.items()}

    def _attach_states(self, hypotheses: list[Hypothesis], states: Tensor) -> None:
        """Gives each hypothesis its part of `states`, and its tokens' embeddings at length 1."""
        tokens = [token for hypothesis in hypotheses for token in hypothesis.ids]
        embeddings = self._networks[0].embeddings(torch.tensor(tokens, device=self._device))
        all_embeddings = functional.normalize(embeddings.float()).cpu().numpy()
        all_states = states.float().cpu().numpy()
        start = 0
        for hypothesis in hypotheses:
            stop = start + len(hypothesis.ids)
            hypothesis.states = all_states[start:stop]
            hypothesis.embeddings = all_embeddings[start:stop]
            start = stop

    def _score(
        self, sources: list[Ids], targets: list[Ids], sampled: Memory | None = None
    ) -> list[Record]:
        """`sampled` is the result of `encode_samples`, if the caller has it already."""
        networks = self._networks
        memories = self._encode(sources)
        states = [
            network.force(memory, self._pad(targets))
            for network, memory in zip(networks, memories, strict=True)
        ]
        hypotheses = [
            Hypothesis(ids, log_probs, text=self._target.decode(ids))
            for ids, log_probs in zip(
                targets, forced_log_probs(networks, states, targets), strict=True
            )
        ]
        if self.keeps_states:
            self._attach_states(hypotheses, states[0])
        if self._samples:  # The samples are measured as an ensemble's members.
            states = self._sample_states(sampled or self.encode_samples(sources), targets)
            networks = [networks[0]] * self._samples
        attach_measures(hypotheses, token_measures(networks, states, self._student, self._noise))
        return self._records(sources, memories[0], [[hypothesis] for hypothesis in hypotheses])

    def _records(
        self, sources: list[Ids], memory: Memory, hypotheses: list[list[Hypothesis]]
    ) -> list[Record]:
        means = memory.mean.cpu().numpy()
        check_finite(means)
        records = [Record(*fields) for fields in zip(sources, means, hypotheses, strict=True)]
        if self.token_distance:
            for record, states in zip(records, _unpadded_states(memory, sources), strict=True):
                self.token_distance.measure(record, states)
        return records

    # Dropout samples

    def encode_samples(self, sources: list[Ids]) -> Memory:
        """Reads the sources under the first dropout sample, then under the second, and so on."""
        samples = torch.arange(self._samples, device=self._device)
        dropout = Dropout(self._masks, samples.repeat_interleave(len(sources)))
        return self._networks[0].encode(self._pad(sources * self._samples), dropout)

    def sample_translations(
        self, sources: list[Ids], sampled: Memory, ban_unknown: bool = False
    ) -> list[list[Hypothesis]]:
        """Returns each sentence's best hypothesis under each sample, all found in one batch."""
        result = self._beam_search([sampled], sources * self._samples, ban_unknown)
        best = [hypotheses[0] for hypotheses in result.hypotheses]
        for hypothesis in best:
            hypothesis.text = self._target.decode(hypothesis.ids)
        return [best[index :: len(sources)] for index in range(len(sources))]

    def _sample_states(self, sampled: Memory, targets: list[Ids]) -> list[Tensor]:
        """Returns the states that predict the targets under each dropout sample."""
        states = self._networks[0].force(sampled, self._pad(targets * self._samples))
        return list(states.chunk(self._samples))

    def _search_with_dropout(self, sources: list[Ids], options: SearchOptions) -> list[Record]:
        """Takes as the translation the sample that is closest to the others.

        The record also describes the plain translation, which is the one without dropout.
        """
        plain_options = SearchOptions(measure=False, texts=1, ban_unknown=options.ban_unknown)
        plain = [record.best for record in self._search(sources, plain_options)]
        sampled = self.encode_samples(sources)
        all_samples = self.sample_translations(sources, sampled, options.ban_unknown)

        closest = []
        bleu_variances = []
        for samples in all_samples:
            variance, centre = disagreement([sample.text for sample in samples], self._bleu)
            closest.append(samples[centre].ids)
            bleu_variances.append(variance)
        records = self._score(sources, closest, sampled)

        plain_ids = [hypothesis.ids for hypothesis in plain]
        plain_under_samples = [
            forced_log_probs(self._networks, [states], plain_ids)
            for states in self._sample_states(sampled, plain_ids)
        ]
        for index, record in enumerate(records):
            record.dropout = DropoutSamples(
                texts=[sample.text for sample in all_samples[index]],
                plain_text=plain[index].text,
                plain_length=len(plain[index].ids),
                plain_log_prob=plain[index].log_prob,
                sample_log_probs=[float(batch[index].sum()) for batch in plain_under_samples],
                bleu_variance=bleu_variances[index],
            )
        return records


def _unpadded_states(memory: Memory, sources: list[Ids]) -> list[np.ndarray]:
    padded = memory.states.float().cpu().numpy()
    states = [row[: len(ids)] for row, ids in zip(padded, sources, strict=True)]
    check_finite(*states)
    return states
