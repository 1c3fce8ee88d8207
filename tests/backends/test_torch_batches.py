"""How the torch backend sizes its batches, and what it does when memory runs out."""

import pytest
import torch

from random_bundles import numbered_tokenizer, odd_bundle, random_sentences
from spa_nmt import SpaError, Translator
from spa_nmt.backends.torch import decoder
from spa_nmt.kernels import cuda
from spa_nmt.models import transformer

pytestmark = pytest.mark.engine

SIZE = 141
SOURCES = random_sentences(12, SIZE)


@pytest.fixture(scope="module")
def tokenizer(tmp_path_factory):
    return numbered_tokenizer(tmp_path_factory.mktemp("tokenizer"), SIZE)


def fail_as_a_gpu():
    raise cuda.OutOfMemory


def fail_as_the_cpu():
    torch.empty(1 << 60, dtype=torch.uint8)


@pytest.fixture
def run(tokenizer, monkeypatch):
    """Gives a function that translates, and returns the translations and each batch's size."""

    def translate(members=1, largest_batch=None, fail=fail_as_a_gpu, **settings):
        sizes = []
        search = decoder.beam_search

        def watched_search(networks, memories, limits, *options):
            sizes.append(len(limits))
            if largest_batch is not None and len(limits) > largest_batch:
                fail()
            return search(networks, memories, limits, *options)

        bundle = odd_bundle(tokenizer, 1, members=members)
        backend = Translator(bundle, "cpu", backend="torch", max_len_b=2, **settings).decoder
        with monkeypatch.context() as patch:
            patch.setattr(decoder, "beam_search", watched_search)
            return [record.best.ids for record in backend.translate(SOURCES)], sizes

    return translate


@pytest.mark.parametrize("fail", [fail_as_a_gpu, fail_as_the_cpu])
def test_a_batch_that_runs_out_of_memory_is_halved(run, fail):
    expected, sizes = run()
    assert sizes == [12]
    translations, sizes = run(largest_batch=3, fail=fail)
    assert translations == expected
    assert sizes[:3] == [12, 6, 3] and max(sizes[3:]) <= 3
    with pytest.raises(SpaError, match="too little memory for one sentence"):
        run(largest_batch=0, fail=fail)


def test_any_other_error_is_not_taken_for_a_lack_of_memory(run):
    with pytest.raises(RuntimeError, match="must match the size"):
        run(largest_batch=3, fail=lambda: torch.ones(2) + torch.ones(3))


def test_a_batch_is_sized_by_its_tokens_members_and_beam(run, monkeypatch):
    assert run(batch_tokens=1)[1] == [1] * 12
    monkeypatch.setattr(decoder, "CPU_BUDGET", 1_000_000)
    plain = max(run()[1])
    ensemble = max(run(members=3)[1])
    wide_beam = max(run(beam=30)[1])
    assert plain > ensemble > wide_beam


def test_memory_that_runs_out_while_a_layer_is_prepared_loses_no_weights(run, monkeypatch):
    expected, _ = run()
    failures = [cuda.OutOfMemory()]
    make_linear = transformer.make_linear

    def fail_once(*arguments):
        if failures:
            raise failures.pop()
        return make_linear(*arguments)

    monkeypatch.setattr(transformer, "make_linear", fail_once)
    assert run() == (expected, [6, 6])


def test_the_estimate_of_a_searchs_memory_covers_its_cache(tokenizer):
    network = odd_bundle(tokenizer, 0).members[0].network(torch.device("cpu"))
    memory = network.encode(network.pad([[5] * 20]))
    cache = network.begin(memory, 4)
    for _ in range(70):
        cache.step(torch.full((1, 4), 5))
    tensors = [*cache._layers, cache._ancestors, *memory.source.keys_values]
    held = sum(tensor.nbytes for tensor in tensors)
    assert held < network.search_bytes(20, 70, 4) < 4 * held


def test_the_shares_of_scales_at_each_limit_are_those_of_each_sentence_alone(tokenizer):
    bundle = odd_bundle(tokenizer, 1)
    bundle.members[0].weights["decoder.scale_head.weight"] *= 6
    targets = random_sentences(len(SOURCES), SIZE)[::-1]
    network = bundle.members[0].network(torch.device("cpu"))
    states = [
        network.force(network.encode(network.pad([source])), network.pad([target]))
        for source, target in zip(SOURCES, targets, strict=True)
    ]
    log_scales = network.raw_scale(torch.cat(states)).clamp(-7, 2)
    expected = [(log_scales == limit).float().mean().item() for limit in (-7, 2)]
    assert 0.01 < expected[0] < expected[1] < 0.9

    backend = Translator(bundle, "cpu", backend="torch", batch_tokens=40).decoder
    assert backend.limit_shares(SOURCES, targets) == pytest.approx(expected, abs=1e-3)
    dirichlet = Translator(odd_bundle(tokenizer, 1, "dirichlet"), "cpu", backend="torch").decoder
    assert dirichlet.limit_shares(SOURCES, targets) is None
