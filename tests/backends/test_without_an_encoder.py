"""The torch backend needs only the `Network` interface, so a language model fits it too."""

import itertools
from dataclasses import dataclass

import numpy as np
import pytest
import torch

from random_bundles import END, numbered_tokenizer, random_sentences
from spa_nmt.backends.torch.decoder import Decoder
from spa_nmt.backends.torch.search import beam_search
from spa_nmt.models.decoding import Decoding
from spa_nmt.models.network import Memory, Network
from spa_nmt.students import get_student

pytestmark = pytest.mark.engine

SIZE = 6
WIDTH = 8
SOURCES = random_sentences(5, SIZE)


@dataclass
class Prompt(Memory):
    hidden: torch.Tensor  # [B, d], after each source's last token


class RecurrentSteps:
    def __init__(self, network, hidden, beam):
        self._network = network
        self._hidden = hidden[:, None].expand(-1, beam, -1)

    def step(self, tokens):
        self._hidden = self._network.advance(self._hidden, tokens)
        return self._hidden[:, : tokens.shape[1]]

    def reorder(self, parents):
        self._hidden = self._hidden.gather(1, parents[..., None].expand_as(self._hidden))

    def keep(self, rows):
        self._hidden = self._hidden[rows]


class LanguageModel(Network):
    """One recurrent layer reads the source as a prompt, and goes on to write the target."""

    device = torch.device("cpu")
    vocabulary_size = SIZE
    max_source = 100
    max_target = 100
    has_dropout = False
    has_scale = False

    def __init__(self, special):
        self.special = special
        generator = torch.Generator().manual_seed(0)
        self._embeddings, self._output = torch.randn(2, SIZE, WIDTH, generator=generator)
        self._recurrence = 0.5 * torch.randn(WIDTH, WIDTH, generator=generator)

    def advance(self, hidden, tokens):
        return torch.tanh(hidden @ self._recurrence + self._embeddings[tokens])

    def _read(self, hidden, tokens):
        """Returns the [B, T, d] states. Padding leaves a state as it is."""
        states = []
        for column in tokens.T:
            is_real = (column != self.special.pad)[:, None]
            hidden = torch.where(is_real, self.advance(hidden, column), hidden)
            states.append(hidden)
        return torch.stack(states, 1)

    def encode(self, sources, dropout=None):
        states = self._read(torch.zeros(len(sources), WIDTH), sources)
        is_real = (sources != self.special.pad)[..., None]
        return Prompt((states * is_real).sum(1) / is_real.sum(1), states, states[:, -1])

    def begin(self, memory, beam):
        return RecurrentSteps(self, memory.hidden, beam)

    def force(self, memory, targets):
        start = torch.full((len(targets), 1), self.special.target_start[-1])
        states = self._read(memory.hidden, torch.cat([start, targets[:, :-1]], 1))
        return states[targets != self.special.pad]

    def search_bytes(self, source, steps, beam):
        return 4 * WIDTH * (source + steps * beam)

    def embeddings(self, ids):
        return self._embeddings[ids]

    def logits(self, states):
        return states @ self._output.T

    def raw_scale(self, states):
        return None


@pytest.fixture(scope="module")
def tokenizer(tmp_path_factory):
    return numbered_tokenizer(tmp_path_factory.mktemp("tokenizer"), SIZE)


def log_prob_token_by_token(network, source, target):
    hidden = torch.zeros(WIDTH)
    for token in [*source, *network.special.target_start]:
        hidden = network.advance(hidden, token)
    total = 0.0
    for token in target:
        total += network.logits(hidden).log_softmax(-1)[token].item()
        hidden = network.advance(hidden, token)
    return total


def test_a_beam_that_is_wide_enough_ranks_every_possible_translation(tokenizer):
    network = LanguageModel(tokenizer.special)
    words = [token for token in range(SIZE) if token not in (END, tokenizer.special.pad)]
    targets = [[*ids, END] for length in (1, 2) for ids in itertools.product(words, repeat=length)]
    settings = Decoding(beam=len(targets), lenpen=0, max_len_a=0, max_len_b=2)
    backend = Decoder([network], get_student("categorical"), None, tokenizer.target, settings)
    for source, record in zip(SOURCES, backend.translate(SOURCES), strict=True):
        scored = [(log_prob_token_by_token(network, source, ids), ids) for ids in targets]
        log_probs, ranked = zip(*sorted(scored, reverse=True), strict=True)
        assert tuple(hypothesis.ids for hypothesis in record.hypotheses) == ranked
        assert [h.log_prob for h in record.hypotheses] == pytest.approx(log_probs, abs=1e-4)


def test_scoring_agrees_with_a_search_whose_sentences_finish_at_different_steps(tokenizer):
    network = LanguageModel(tokenizer.special)
    settings = Decoding(beam=8, max_len_a=0.5, max_len_b=1)
    backend = Decoder([network], get_student("categorical"), None, tokenizer.target, settings)
    translated = backend.translate(SOURCES)
    assert len({max(len(h.ids) for h in record.hypotheses) for record in translated}) > 1
    scored = backend.score(SOURCES, [record.best.ids for record in translated])
    for record, rescored in zip(translated, scored, strict=True):
        np.testing.assert_allclose(record.best.log_probs, rescored.best.log_probs, atol=1e-5)
        np.testing.assert_allclose(record.best.mean("TU"), rescored.best.mean("TU"), atol=1e-5)


def test_the_search_reads_nothing_of_a_memory(tokenizer):
    network = LanguageModel(tokenizer.special)
    prompt = network.encode(network.pad(SOURCES))
    limits = [4] * len(SOURCES)
    expected = beam_search([network], [prompt], limits, 2, 1.0).paths
    network.begin = lambda memory, beam: RecurrentSteps(network, prompt.hidden, beam)
    assert beam_search([network], [object()], limits, 2, 1.0).paths == expected
