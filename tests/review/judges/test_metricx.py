"""MetricX on small random weights, laid out as the real repository is, against transformers."""

import json
import shutil

import numpy as np
import pytest
import torch
import transformers

import toy
from random_models import T5_SIZES, randomise, train_pieces
from spa_nmt import MetricX, SpaError
from spa_nmt.review.judges.base import NoRuling, Question
from spa_nmt.translate import metricx_inputs

pytestmark = pytest.mark.deployed

MT5_SIZE = 250_112
PAIRS = [*toy.pairs(20), ("the dog", "犬 कुत्ता كلب"), ("the cat " * 40, "die Katze " * 5)]
QUESTIONS = [Question(*pair, ("en", "de")) for pair in PAIRS]


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """Returns a folder with a config and a pickle, that of mT5's tokenizer, and the true scores."""
    folder, mt5 = tmp_path_factory.mktemp("metricx"), tmp_path_factory.mktemp("mt5")
    train_pieces(mt5 / "spiece.model", pad_id=0, eos_id=1, unk_id=2, bos_id=-1)
    tokenizer = transformers.T5Tokenizer.from_pretrained(mt5)
    torch.manual_seed(0)
    config = transformers.MT5Config(vocab_size=MT5_SIZE, **T5_SIZES)
    model = transformers.MT5ForConditionalGeneration(config).eval()
    randomise(model, "mt5", noise=1)
    model.requires_grad_(False)

    def last_state(source, translation):
        ids = tokenizer(f"source: {source} candidate: {translation}", return_tensors="pt").input_ids
        start = torch.zeros(1, 1, dtype=torch.long)
        output = model(ids[:, :-1], decoder_input_ids=start, output_hidden_states=True)
        return output.decoder_hidden_states[-1][0, 0], output.logits[0, 0, 250_089].item()

    # Random scores would mostly be held at 0, so they are moved to about 8.
    mean = torch.stack([last_state(*pair)[0] for pair in PAIRS]).mean(0)
    row = model.lm_head.weight[250_089]
    row += (8 - row @ mean) * mean / (mean @ mean)
    scores = np.array([last_state(*pair)[1] for pair in PAIRS])
    assert scores.min() > 0 and scores.std() > 0.3

    described = config.to_dict() | {"architectures": ["MT5ForRegression"]}
    for place in (folder, mt5):
        (place / "config.json").write_text(json.dumps(described | {"tie_word_embeddings": False}))
    torch.save(model.state_dict(), folder / "pytorch_model.bin")
    return folder, mt5, scores


@pytest.fixture
def folder(published, monkeypatch):
    monkeypatch.setattr(metricx_inputs, "TOKENIZER", str(published[1]))
    return published[0]


def penalties(judge, questions=QUESTIONS):
    rulings = dict(judge.rule(questions))
    return np.array([rulings[question].penalty for question in questions])


def test_its_penalty_is_transformers_logit_in_a_batch_and_alone(folder, published):
    judge = MetricX(folder)
    np.testing.assert_allclose(penalties(judge), published[2], atol=1e-3)
    np.testing.assert_allclose(penalties(judge, QUESTIONS[:1]), published[2][:1], atol=1e-3)


@pytest.mark.parametrize("precision", ["int8", "bf16"])
def test_a_lower_precision_is_close_and_is_another_judge_to_the_cache(folder, published, precision):
    judge = MetricX(folder, precision)
    errors = np.abs(penalties(judge) - published[2])
    assert 1e-3 < errors.mean() < 0.5 * published[2].std()
    assert judge.identity != MetricX(folder).identity


@pytest.mark.parametrize(("factor", "held_at"), [(-1, 0), (100, 25)])
def test_a_folder_with_its_own_tokenizer_gives_scores_from_0_to_25(published, factor, held_at):
    folder = shutil.copytree(published[1], "copy")
    weights = torch.load(published[0] / "pytorch_model.bin")
    weights["lm_head.weight"] *= factor
    torch.save(weights, f"{folder}/pytorch_model.bin")
    assert set(penalties(MetricX(folder))) == {held_at}


def test_it_does_not_rule_on_a_pair_that_it_cannot_read_whole(folder):
    long = Question("the dog " * 2000, "die Hund", ("en", "de"))
    rulings = dict(MetricX(folder).rule([long, Question("dog", "allqu", ("en", "qu"))]))
    assert set(rulings.values()) == {
        NoRuling("the pair has over 1,535 tokens"),
        NoRuling("it does not know Quechua"),
    }


def test_another_kind_of_model_is_refused(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "llama", "vocab_size": 300000}')
    with pytest.raises(SpaError, match="not a MetricX-24 model"):
        MetricX(tmp_path)


def test_review_takes_it_as_its_judge(spa, folder):
    toy.write_lines("s", [source for source, _ in PAIRS[:3]])
    toy.write_lines("t", [translation for _, translation in PAIRS[:3]])
    texts = ("--source", "s", "--translation", "t", "--source-lang", "en", "--target-lang", "de")
    judge = ("--judge", folder, "--judge-precision", "int8")
    status, _, messages = spa("review", *texts, "--no-meaning", *judge, "--fail-on", "judge_doubts")
    assert status == 3 and "3: judge doubts" in messages and "ruled on 3 of 3" in messages
