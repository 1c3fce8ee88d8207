"""Our tokenizers and networks against transformers' own, on random models of each family and on two real ones."""

import json
import random
import shutil

import numpy as np
import pytest
import sentencepiece
import torch
import transformers as hf

import toy
from random_models import FAMILIES, LANGUAGES
from spa_nmt import Translator
from spa_nmt.cli.main import main
from spa_nmt.models.bundle import Bundle

pytestmark = [pytest.mark.deployed, pytest.mark.slow]

REAL = {"t5-small": "google-t5/t5-small", "flan-t5-small": "google/flan-t5-small"}
SOURCES, TARGETS = map(
    list, zip(*toy.pairs(5, seed=3), ("the dog sees the cat. " * 5, "die Hund"), strict=True)
)
LETTERS = [
    *"abdeghilnorstu.,0189",
    *["the ", " ", "  ", "\t"] * 3,
    *"äßéﬁ①€中文😀\u00a0\u00ad\u200b\u0301<>&'▁",
]
ODD = [
    "".join(random.Random(seed).choices(LETTERS, k=seed % 25 + 1)).strip() for seed in range(300)
]


class Theirs:
    def __init__(self, folder, family):
        settings, self.prefix, forced = LANGUAGES.get(family, ({}, "", None))
        self.prefix = "translate English to German: " if family in REAL else self.prefix
        self.model = hf.AutoModelForSeq2SeqLM.from_pretrained(folder).eval()
        if family == "madlad":
            self.pieces = sentencepiece.SentencePieceProcessor(
                model_file=str(folder / "spiece.model"), add_eos=True
            )
            self.tokenizer, self.forced = None, []
        else:
            self.tokenizer = hf.AutoTokenizer.from_pretrained(folder, **settings)
            self.forced = [self.tokenizer.convert_tokens_to_ids(forced)] if forced else []

    def source(self, text):
        return (
            self.pieces.encode(self.prefix + text)
            if self.tokenizer is None
            else self.tokenizer(self.prefix + text).input_ids
        )

    def target(self, text):
        return (
            self.pieces.encode(text)
            if self.tokenizer is None
            else self.tokenizer(text_target=text).input_ids
        )

    def text(self, ids):
        if self.tokenizer is None:
            return self.pieces.decode([index for index in ids if index > 2])
        return self.tokenizer.decode(
            ids, skip_special_tokens=True, clean_up_tokenization_spaces=False
        )

    @torch.no_grad()
    def log_probs(self, source, target):
        labels = torch.tensor([self.target(target)])
        logits = self.model(torch.tensor([self.source(source)]), labels=labels).logits
        return (
            logits.log_softmax(-1)
            .gather(2, labels[..., None])
            .flatten()[len(self.forced) :]
            .numpy()
        )

    def greedy(self, source, most):
        """As in our search, padding is never chosen, and nor is an empty translation."""
        start = torch.tensor([[self.model.config.decoder_start_token_id, *self.forced]])
        rules = {
            "min_new_tokens": 1,
            "suppress_tokens": [self.model.config.pad_token_id],
            "forced_eos_token_id": None,
        }
        found = self.model.generate(
            torch.tensor([self.source(source)]),
            decoder_input_ids=start,
            num_beams=1,
            max_new_tokens=most,
            **rules,
        )
        return found[0, start.shape[1] :].tolist()


@pytest.fixture(scope="module", params=[*FAMILIES, *REAL])
def pair(request, models, export_huggingface):
    family = request.param
    if family in REAL:
        assert export_huggingface(REAL[family], models / f"{family}.bundle") == 0
    return models / f"{family}.bundle", Theirs(REAL.get(family) or models / family, family), family


def test_the_ids_are_those_of_the_models_own_tokenizer(pair):
    tokenizer, theirs = Bundle.load(pair[0]).tokenizer, pair[1]
    for text in filter(None, (*SOURCES, *TARGETS, *ODD)):
        assert [
            *tokenizer.special.target_start[1:],
            *tokenizer.target.encode(text),
        ] == theirs.target(text), text
        if text[0].isalpha():  # a mark or an invisible character would join the prefix's space
            assert [
                *tokenizer.special.source_prefix,
                *tokenizer.source.encode(text),
            ] == theirs.source(text), text


def test_text_comes_back_as_theirs_does_and_words_line_up(pair):
    side = Bundle.load(pair[0]).tokenizer.target
    for text in (*TARGETS, *ODD):
        decoded = side.decode(ids := side.encode(text))
        assert decoded.split() == pair[1].text(ids).split()
        spans = side.word_spans(ids, decoded)
        assert [
            side.decode([*ids[start:stop], ids[-1]]) for _, start, stop in spans
        ] == decoded.split()
        assert all(0 <= start < stop <= len(ids) for _, start, stop in side.word_spans(ids, text))


def test_control_tokens_in_text_stay_text(pair):
    tokenizer = Bundle.load(pair[0]).tokenizer
    ids = tokenizer.source.encode("the </s> dog <pad> \udc80")
    assert ids.index(tokenizer.special.end) == len(ids) - 1 and tokenizer.special.pad not in ids


@pytest.mark.parametrize("backend", ["torch", "native"])
def test_log_probabilities_equal_theirs(pair, backend):
    translator, (source, target) = (
        Translator.load(pair[0], backend=backend),
        Bundle.load(pair[0]).tokenizer.sides,
    )
    records = translator.decoder.score(
        list(map(source.encode, SOURCES)), list(map(target.encode, TARGETS))
    )
    for record, *texts in zip(records, SOURCES, TARGETS, strict=True):
        np.testing.assert_allclose(record.best.log_probs, pair[1].log_probs(*texts), atol=1e-3)


@pytest.mark.parametrize("backend", ["torch", "native"])
def test_greedy_output_is_theirs_token_for_token(pair, backend):
    records = list(
        Translator.load(pair[0], backend=backend, beam=1, max_len_a=0, max_len_b=20).records(
            SOURCES
        )
    )
    assert [record.best.ids[:20] for record in records] == [
        pair[1].greedy(source, 20) for source in SOURCES
    ]
    assert len({tuple(record.best.ids) for record in records}) > 1


@pytest.mark.parametrize("samples", [0, 3])
def test_searching_and_scoring_agree(pair, samples):
    translator = Translator.load(pair[0], max_len_a=0, max_len_b=8, dropout_samples=samples)
    rows = translator.translate(SOURCES[:3])
    scored = translator.score_stream(
        SOURCES[:3], [" ".join(row.tokens) for row in rows], tokens=True
    )
    assert [row.log_prob for row in rows] == pytest.approx(
        [row.log_prob for row in scored], abs=2e-3
    )
    assert all(
        row.knowledge_uncertainty > 0 if samples else row.knowledge_uncertainty is None
        for row in rows
    )


@pytest.mark.parametrize("precision", ["bf16", "fp16", "int8"])
def test_reduced_precision_stays_close(pair, precision):
    exact, reduced = (
        Translator.load(pair[0], precision=own, max_len_a=0) for own in ("fp32", precision)
    )
    expected, found = (
        [row.log_prob for row in one.score(SOURCES[:3], TARGETS[:3])] for one in (exact, reduced)
    )
    assert (
        found == pytest.approx(expected, rel=0.15 if precision == "int8" else 0.06)
        and found != expected
    )
    assert np.isfinite(reduced.translate(SOURCES[:1])[0].total_uncertainty)


def test_weights_written_back_load_in_transformers_and_score_alike(pair, tmp_path):
    bundle = Bundle.load(pair[0])
    torch.manual_seed(1)
    member = bundle.members[0]
    member.weights = {
        name: weight * (1 + 0.05 * torch.randn_like(weight))
        for name, weight in member.weights.items()
    }
    size, dim = bundle.tokenizer.sizes[1], member.architecture.decoder_embed_dim
    member.weights |= {
        "decoder.scale_head.weight": torch.zeros(size, dim),
        "decoder.scale_head.bias": -torch.ones(size),
    }
    member.student = "laplace"
    bundle.save(tmp_path / "student")
    assert (
        main(
            [
                "export",
                "--bundle",
                str(tmp_path / "student"),
                "--to",
                "huggingface",
                "-o",
                str(tmp_path / "hf"),
            ]
        )
        == 0
    )
    theirs = Theirs(tmp_path / "hf", pair[2])
    (row,) = Translator.load(tmp_path / "student").score(SOURCES[:1], TARGETS[:1])
    assert row.log_prob == pytest.approx(theirs.log_probs(SOURCES[0], TARGETS[0]).sum(), abs=5e-3)
    assert row.log_prob != pytest.approx(pair[1].log_probs(SOURCES[0], TARGETS[0]).sum(), abs=5e-3)
    assert theirs.model.generation_config.forced_bos_token_id == next(iter(theirs.forced), None)
    if pair[2] in REAL:
        found = theirs.model.generate(torch.tensor([theirs.source("The house is small.")]))[0]
        assert (
            theirs.text(found)
            == Translator.load(tmp_path / "student")
            .translate(["The house is small."])[0]
            .translation
        )


@pytest.mark.parametrize("family", ["mbart", "t5"])
def test_a_model_with_only_its_sentencepiece_file_and_pickled_weights_is_the_same(
    models, export_huggingface, tmp_path, family
):
    old = shutil.copytree(
        models / family,
        tmp_path / "old",
        ignore=shutil.ignore_patterns("tokenizer.json", "*.safetensors"),
    )
    torch.save(
        hf.AutoModelForSeq2SeqLM.from_pretrained(models / family).state_dict(),
        old / "pytorch_model.bin",
    )
    assert export_huggingface(old, tmp_path / "bundle") == 0
    first, second = (
        Translator.load(path).score(SOURCES, TARGETS)
        for path in (tmp_path / "bundle", models / f"{family}.bundle")
    )
    assert first == second


def test_a_real_bundle_records_its_origin_and_translates_with_doubts(export_huggingface, tmp_path):
    assert (
        export_huggingface(
            REAL["t5-small"], tmp_path / "fr", "--revision", "main", languages=("en-GB", "FR")
        )
        == 0
    )
    about = json.loads((tmp_path / "fr" / "bundle.json").read_text())["about"]["model"]
    assert (about["name"], about["licence"], len(about["revision"])) == (
        "google-t5/t5-small",
        "apache-2.0",
        40,
    )
    (row,) = Translator.load(tmp_path / "fr").translate(["The house is small."])
    assert (
        row.translation == "La maison est petite."
        and [word.text for word in row.words] == row.translation.split()
    )
