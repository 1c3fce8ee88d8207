"""Our tokenizers and networks against transformers', on random models and on two real ones."""

import json
import random
import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import sentencepiece
import torch
import transformers as hf

import toy
from random_models import FAMILIES, LANGUAGES
from spa_nmt import SpaError, Translator
from spa_nmt.cli.main import main
from spa_nmt.models.bundle import Bundle

pytestmark = [pytest.mark.deployed, pytest.mark.slow]

REAL = {"t5-small": "google-t5/t5-small", "flan-t5-small": "google/flan-t5-small"}
REAL_LANGUAGES = ({}, "translate English to German: ", None)
PAIRS = [*toy.pairs(5, seed=3), (" ".join(["the dog sees the cat."] * 5), "die Hund")]
SOURCES = [source for source, _ in PAIRS]
TARGETS = [target for _, target in PAIRS]
LETTERS = [
    *"abdeghilnorstu.,0189",
    *["the ", " ", "  ", "\t"] * 3,
    *"äßéﬁ①€中文😀\u00a0\u00ad\u200b\u0301<>&'▁",
]
ODD_TEXTS = [
    "".join(random.Random(seed).choices(LETTERS, k=seed % 25 + 1)).strip() for seed in range(300)
]


class Theirs:
    """A model as transformers runs it."""

    def __init__(self, folder, family):
        settings, self.prefix, forced = LANGUAGES.get(family, REAL_LANGUAGES)
        self.model = hf.AutoModelForSeq2SeqLM.from_pretrained(folder).eval()
        self.tokenizer = None
        self.forced = []
        if family == "madlad":
            model_file = str(folder / "spiece.model")
            self.pieces = sentencepiece.SentencePieceProcessor(model_file=model_file, add_eos=True)
        else:
            self.tokenizer = hf.AutoTokenizer.from_pretrained(folder, **settings)
        if forced:
            self.forced = [self.tokenizer.convert_tokens_to_ids(forced)]

    def source(self, text):
        if self.tokenizer is None:
            return self.pieces.encode(self.prefix + text)
        return self.tokenizer(self.prefix + text).input_ids

    def target(self, text):
        if self.tokenizer is None:
            return self.pieces.encode(text)
        return self.tokenizer(text_target=text).input_ids

    def text(self, ids):
        if self.tokenizer is None:
            return self.pieces.decode([index for index in ids if index > 2])
        return self.tokenizer.decode(
            ids, skip_special_tokens=True, clean_up_tokenization_spaces=False
        )

    @torch.no_grad()
    def log_probs(self, source, target, raw=False):
        """Unless `raw`, Marian's are renormalised without <pad>, as its generation config asks."""
        labels = torch.tensor([self.target(target)])
        logits = self.model(torch.tensor([self.source(source)]), labels=labels).logits
        if self.model.config.model_type == "marian" and not raw:
            logits[..., self.model.config.pad_token_id] = -torch.inf
        log_probs = logits.log_softmax(-1).gather(2, labels[..., None]).flatten()
        return log_probs[len(self.forced) :].numpy()

    def greedy(self, source, most_tokens):
        """As in our search, padding is never chosen, and nor is an empty translation."""
        start = torch.tensor([[self.model.config.decoder_start_token_id, *self.forced]])
        ids = self.model.generate(
            torch.tensor([self.source(source)]),
            decoder_input_ids=start,
            num_beams=1,
            max_new_tokens=most_tokens,
            min_new_tokens=1,
            suppress_tokens=[self.model.config.pad_token_id],
            forced_eos_token_id=None,
        )
        return ids[0, start.shape[1] :].tolist()


class Case(NamedTuple):
    bundle: Path
    theirs: Theirs
    family: str


@pytest.fixture(scope="module", params=[*FAMILIES, *REAL])
def case(request, models, export_huggingface):
    family = request.param
    bundle = models / f"{family}.bundle"
    if family in REAL:
        assert export_huggingface(REAL[family], bundle) == 0
    return Case(bundle, Theirs(REAL.get(family) or models / family, family), family)


@pytest.fixture(scope="module")
def tokenizer(case):
    return Bundle.load(case.bundle).tokenizer


def test_the_ids_are_those_of_the_models_own_tokenizer(case, tokenizer):
    special = tokenizer.special
    for text in filter(None, (*SOURCES, *TARGETS, *ODD_TEXTS)):
        target = [*special.target_start[1:], *tokenizer.target.encode(text)]
        assert target == case.theirs.target(text), text
        if text[0].isalpha():  # a mark or an invisible character would join the prefix's space
            source = [*special.source_prefix, *tokenizer.source.encode(text)]
            assert source == case.theirs.source(text), text


def test_text_comes_back_as_theirs_does_and_words_line_up(case, tokenizer):
    side = tokenizer.target
    for text in (*TARGETS, *ODD_TEXTS):
        ids = side.encode(text)
        decoded = side.decode(ids)
        assert decoded.split() == case.theirs.text(ids).split()
        spans = side.word_spans(ids, decoded)
        words = [side.decode([*ids[start:stop], ids[-1]]) for _, start, stop in spans]
        assert words == decoded.split()
        assert all(0 <= start < stop <= len(ids) for _, start, stop in side.word_spans(ids, text))


def test_control_tokens_in_text_stay_text(tokenizer):
    ids = tokenizer.source.encode("the </s> dog <pad> <s> \udc80")
    assert ids.index(tokenizer.special.end) == len(ids) - 1
    assert tokenizer.special.pad not in ids


@pytest.mark.parametrize("backend", ["torch", "native"])
def test_log_probabilities_equal_theirs(case, backend):
    translator = Translator.load(case.bundle, backend=backend)
    records = translator.scored_records(SOURCES, TARGETS)
    for record, pair in zip(records, PAIRS, strict=True):
        np.testing.assert_allclose(record.best.log_probs, case.theirs.log_probs(*pair), atol=1e-3)


@pytest.mark.parametrize("backend", ["torch", "native"])
def test_greedy_output_is_theirs_token_for_token(case, backend):
    translator = Translator.load(case.bundle, backend=backend, beam=1, max_len_a=0, max_len_b=20)
    translations = [record.best.ids[:20] for record in translator.records(SOURCES)]
    assert translations == [case.theirs.greedy(source, 20) for source in SOURCES]
    assert len(set(map(tuple, translations))) > 1


@pytest.mark.parametrize("samples", [0, 3])
def test_searching_and_scoring_agree(case, samples):
    translator = Translator.load(case.bundle, max_len_a=0, max_len_b=8, dropout_samples=samples)
    rows = translator.translate(SOURCES[:3])
    pieces = [" ".join(row.tokens) for row in rows]
    scored = translator.score_stream(SOURCES[:3], pieces, tokens=True)
    for row, scored_row in zip(rows, scored, strict=True):
        assert row.log_prob == pytest.approx(scored_row.log_prob, abs=2e-3)
        if samples:
            assert row.knowledge_uncertainty > 0
        else:
            assert row.knowledge_uncertainty is None


@pytest.mark.parametrize("precision", ["bf16", "fp16", "int8"])
def test_reduced_precision_stays_close(case, precision):
    if precision == "fp16" and case.theirs.model.config.model_type in ("t5", "mt5"):
        with pytest.raises(SpaError, match=r"overflow in fp16.*bf16"):
            Translator.load(case.bundle, precision=precision)
        return
    exact = Translator.load(case.bundle, max_len_a=0)
    reduced = Translator.load(case.bundle, precision=precision, max_len_a=0)
    expected = [row.log_prob for row in exact.score(SOURCES[:3], TARGETS[:3])]
    log_probs = [row.log_prob for row in reduced.score(SOURCES[:3], TARGETS[:3])]
    # On the random MADLAD, transformers' own bf16 is 8% away from its fp32.
    tolerance = {"bf16": 0.1 if case.family == "madlad" else 0.06, "fp16": 0.06, "int8": 0.15}
    assert log_probs == pytest.approx(expected, rel=tolerance[precision])
    assert log_probs != expected
    assert np.isfinite(reduced.translate(SOURCES[:1])[0].total_uncertainty)


def save_as_student(bundle, folder):
    """Moves every weight a little, and adds a scale head."""
    torch.manual_seed(1)
    member = bundle.members[0]
    size = bundle.tokenizer.sizes[1]
    member.weights = {
        **{name: x * (1 + 0.05 * torch.randn_like(x)) for name, x in member.weights.items()},
        "decoder.scale_head.weight": torch.zeros(size, member.architecture.decoder_embed_dim),
        "decoder.scale_head.bias": -torch.ones(size),
    }
    member.student = "laplace"
    bundle.save(folder)


def test_weights_written_back_load_in_transformers_and_score_alike(case, tmp_path):
    save_as_student(Bundle.load(case.bundle), tmp_path / "student")
    arguments = ["--bundle", tmp_path / "student", "--to", "huggingface", "-o", tmp_path / "hf"]
    assert main(["export", *map(str, arguments)]) == 0
    theirs = Theirs(tmp_path / "hf", case.family)
    student = Translator.load(tmp_path / "student")
    (row,) = student.score(SOURCES[:1], TARGETS[:1])
    assert row.log_prob == pytest.approx(theirs.log_probs(*PAIRS[0], raw=True).sum(), abs=5e-3)
    assert row.log_prob != pytest.approx(case.theirs.log_probs(*PAIRS[0]).sum(), abs=5e-3)
    assert theirs.model.generation_config.forced_bos_token_id == next(iter(theirs.forced), None)
    if theirs.forced:
        without_settings = hf.AutoTokenizer.from_pretrained(tmp_path / "hf")
        assert without_settings(SOURCES[0]).input_ids == theirs.source(SOURCES[0])
    if case.family in REAL:
        sentence = "The house is small."
        ids = theirs.model.generate(torch.tensor([theirs.source(sentence)]))[0]
        assert theirs.text(ids) == student.translate([sentence])[0].translation


@pytest.mark.parametrize("family", ["mbart", "t5"])
def test_a_model_with_only_its_sentencepiece_file_and_pickled_weights_is_the_same(
    models, export_huggingface, tmp_path, family
):
    newer_files = shutil.ignore_patterns("tokenizer.json", "*.safetensors")
    old = shutil.copytree(models / family, tmp_path / "old", ignore=newer_files)
    weights = hf.AutoModelForSeq2SeqLM.from_pretrained(models / family).state_dict()
    torch.save(weights, old / "pytorch_model.bin")
    assert export_huggingface(old, tmp_path / "bundle") == 0
    expected = Translator.load(models / f"{family}.bundle").score(SOURCES, TARGETS)
    assert Translator.load(tmp_path / "bundle").score(SOURCES, TARGETS) == expected


def test_a_real_bundle_records_its_origin_and_translates(export_huggingface, tmp_path):
    folder = tmp_path / "fr"
    languages = ("en-GB", "FR")
    status = export_huggingface(REAL["t5-small"], folder, "--revision", "main", languages=languages)
    assert status == 0
    about = json.loads((folder / "bundle.json").read_text())["about"]["model"]
    assert about["name"] == "google-t5/t5-small"
    assert about["licence"] == "apache-2.0"
    assert len(about["revision"]) == 40
    (row,) = Translator.load(folder).translate(["The house is small."])
    assert row.translation == "La maison est petite."
    assert [word.text for word in row.words] == row.translation.split()
