"""The fit of the head, on a small random BERT.

Such an encoder knows no German, so a sound translation here is the source without its stop.
"""

import copy
import math
import random
from dataclasses import replace

import numpy as np
import pytest
import torch

import toy
from random_encoder import write_encoder
from spa_nmt import Reviewer
from spa_nmt.review.encoder.sentences import SentenceEncoder
from spa_nmt.review.head import SHIPPED, Head
from spa_nmt.review.meaning.passages import PassageComparer
from spa_nmt.training.reviewer import finishing, token_labels, training
from spa_nmt.training.reviewer.batches import UNKNOWN, Encoded, StateStore
from spa_nmt.training.reviewer.datasets import Dataset, divided_by_document
from spa_nmt.training.reviewer.examples import ExampleMaker
from spa_nmt.training.reviewer.fitting import fit_network
from spa_nmt.training.reviewer.network import Network
from spa_nmt.training.reviewer.objectives import MadeErrors, RealErrors, misordering
from spa_nmt.training.reviewer.real_error_origins import JudgedPair, Span
from spa_nmt.training.reviewer.sources import Rating
from spa_nmt.training.reviewer.training import Lesson, Settings, train
from spa_nmt.training.reviewer.validation import Validation
from spa_nmt.training.reviewer.work import WorkFolder

pytestmark = pytest.mark.deployed

LAYERS = range(1, 2)
SOURCES = [source for source, _ in toy.pairs(700)]


def judged(source, translation, label="sound", spans=(), document="a"):
    return JudgedPair(("en", "de"), source, translation, label, document, list(spans), {})


def dataset(sources):
    rng = random.Random(0)
    sound = {source: source.removesuffix(".") for source in sources}
    others = [(source, sound[rng.choice(sources)]) for source in sources[:40]]
    groups = ExampleMaker("toy", {"de": sound}).groups("de", 1.0, any_direction=False)
    ratings = [Rating(source, sound[source], 95.0, 1.0) for source in sources[:40]]
    ratings += [Rating(*pair, 10.0, -1.0) for pair in others]
    long_sources = [" ".join(sources[place : place + 3]) for place in range(20)]
    pairs = [judged(source, source.removesuffix(".")) for source in long_sources]
    pairs += [judged(*pair, "major") for pair in others]
    return Dataset(list(groups), {"en-de": ratings}, {"toy": pairs})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_encoder(tmp_path_factory.mktemp("bert"))


@pytest.fixture(scope="module")
def store(folder, tmp_path_factory):
    work = WorkFolder(tmp_path_factory.mktemp("work"))
    return StateStore(SentenceEncoder(folder, "fp32", depth=LAYERS.start), LAYERS.start, work)


@pytest.fixture(scope="module")
def fitted(store):
    """A fitted network, the validation data, and its logits for those."""
    validation = Validation(dataset(SOURCES[600:]), store)
    settings = Settings(80, comparison_rate=0.006, update_rate=0.003)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(MadeErrors, "batch_tokens", 400)
        patch.setattr(RealErrors, "batch_tokens", 200)
        network, logits = fit_network(dataset(SOURCES[:600]), validation, store, LAYERS, settings)
    return network, validation, logits


def test_the_fit_learns_to_tell_wrong_from_sound(fitted):
    _, validation, logits = fitted
    figures = validation.figures(finishing.meaning_scale(validation, logits), logits)
    assert figures["Pearson with the ratings"] > 60
    assert figures["Marked of unrelated"] > 60 and figures["Marked of sound"] < 10


def test_the_stored_head_gives_the_trained_networks_logits(fitted, folder):
    trained, validation, _ = fitted
    network = copy.deepcopy(trained)
    for factor in network.update:
        factor.data *= 4  # so short a fit hardly changes the encoder
    expected = validation.logits(network)
    made = len(expected[validation.parts == "made"])
    pairs = [case.example[1:3] for case in validation.cases[:made]]

    def error(head):
        passages = PassageComparer(head, folder, "fp32", 1).compare(pairs, ("en", "de"))
        logits = np.array([passage.compared.logits for (passage,) in passages])
        return np.abs(logits - expected[:made]).mean() / expected[:, 0].std()

    assert error(network.as_head()) < 0.02  # The fit may have run in bf16.
    assert error(replace(network.as_head(), update={})) > 0.1


def test_the_finished_head_is_saved_whole_and_reviews(fitted, folder, tmp_path):
    network, validation, logits = fitted
    places = np.concatenate(finishing.signal_places(validation))
    width = len(Head.load(SHIPPED).scales["signals"].weights[0]) - 1
    signals = np.random.default_rng(0).normal(size=(len(places), width))
    head = finishing.with_scales(network.as_head(), validation, logits, signals)
    head.save(tmp_path / "head")

    loaded = Head.load(tmp_path / "head")
    assert loaded.update.keys() == head.update.keys() and len(head.update) == 12
    assert loaded.prose_levels == tuple(sorted(head.prose_levels, reverse=True))
    reviewer = Reviewer(folder, head=tmp_path / "head", precision="fp32")
    translations = [SOURCES[650].removesuffix("."), SOURCES[651]]
    sound, wrong = reviewer.review([SOURCES[650]] * 2, translations, "de", "en")
    assert sound.risk < wrong.risk


def test_a_fit_that_was_stopped_ends_as_one_that_was_not(store, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "_SAVED_EVERY", 3)
    data = dataset(SOURCES[:60])
    real = RealErrors(data.judged, store)
    lessons = [Lesson(MadeErrors(data.groups, store)), Lesson(real, start=2)]

    def trained(saved):
        torch.manual_seed(0)
        network = Network(store.encoder.weights, LAYERS)
        train(network, lessons, Settings(6), saved)
        return network.state_dict()

    def interrupted(*given):
        if (tmp_path / "stopped").exists():
            raise KeyboardInterrupt
        return RealErrors.loss(real, *given)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(real, "loss", interrupted)
        trained(tmp_path / "stopped")
    resumed = trained(tmp_path / "stopped")
    torch.testing.assert_close(resumed, trained(tmp_path / "unbroken"), rtol=0, atol=0)


def test_a_batch_holds_a_shared_text_once_and_finds_each_sides_states(store):
    pairs = [(SOURCES[0], "dog"), (SOURCES[0], SOURCES[1]), ("dog", SOURCES[2])]
    batch = Encoded(pairs, store).batch(np.array([2, 0, 1]))
    assert len(batch.texts) == 4
    for place, pair in enumerate([pairs[2], pairs[0], pairs[1]]):
        for side, text in enumerate(pair):
            states = batch.states[batch.places[side, place][batch.real[side, place]]]
            np.testing.assert_allclose(
                states, store.encoder.states([store.ids(text)])[0], atol=0.01
            )


def test_only_a_span_of_meaning_is_taught_whatever_markup_stands_before_it(store):
    translation = "<b>the</b>  dog sees 開"
    spans = [Span(12, 15, "major", "accuracy/mistranslation"), Span(21, 22, "minor", "style")]
    ((source, target),) = token_labels.of_judged([judged("a", translation, "major", spans)], store)
    assert (set(source), target) == ({UNKNOWN}, [0, 0, 1, 0, UNKNOWN, 0])


def test_an_error_without_spans_is_found_by_the_sound_translation(store):
    pairs = [judged("a", "the dog sees"), judged("a", "the cat sees", "critical")]
    sound, wrong = token_labels.of_judged(pairs, store)
    assert (sound[1], wrong[1]) == ([0] * 5, [0, 0, 1, 0, 0])


def test_the_loss_of_order_has_its_closed_form():
    loss = misordering(torch.tensor([0.5, -1.0, 2.0]), torch.tensor([0, 2, 3]))
    terms = [
        2 * math.log1p(math.exp(1.5)),
        3 * math.log1p(math.exp(-1.5)),
        math.log1p(math.exp(-3)),
    ]
    assert loss.item() == pytest.approx(sum(terms) / 6)


@pytest.mark.parametrize("seed", range(5))
def test_no_document_is_both_fitted_on_and_validated_with(seed):
    rng = random.Random(seed)
    pairs = [judged(source, "", document=str(rng.randrange(40))) for source in SOURCES]
    fit, validation = divided_by_document(pairs)
    assert not {pair.document for pair in fit} & {pair.document for pair in validation}
    assert len(fit) + len(validation) == 700 and 105 <= len(validation) < 150
