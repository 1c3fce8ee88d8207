"""The peculiarities of real repositories, on random models that are laid out as those are."""

import json

import pytest
import sentencepiece
import tokenizers
import torch
from safetensors.torch import load_file, save_file

import toy
from spa_nmt import Translator
from spa_nmt.models.bundle import Bundle
from spa_nmt.text.tokenizer import SpecialIds

pytestmark = pytest.mark.deployed

SOURCES, TARGETS = (list(side) for side in zip(*toy.pairs(4, seed=3), strict=True))


def log_probs(bundle):
    return [row.log_prob for row in Translator.load(bundle).score(SOURCES, TARGETS)]


def add_output_layer(folder):
    weights = load_file(folder / "model.safetensors")
    torch.manual_seed(0)
    weights["lm_head.weight"] = torch.randn_like(weights["model.shared.weight"])
    save_file(weights, folder / "model.safetensors")
    return weights["lm_head.weight"]


@pytest.mark.parametrize("family", ["marian_many", "nllb"])
def test_a_stray_output_layer_is_ignored_where_the_config_ties_it(
    models, copy_of_model, export_huggingface, tmp_path, family
):
    folder = copy_of_model(family)
    add_output_layer(folder)
    assert export_huggingface(folder, tmp_path / "bundle") == 0
    assert log_probs(tmp_path / "bundle") == log_probs(models / f"{family}.bundle")


def test_an_output_layer_is_used_where_the_config_unties_it(
    copy_of_model, export_huggingface, tmp_path
):
    folder = copy_of_model("marian_many", tie_word_embeddings=False)
    output_layer = add_output_layer(folder)
    assert export_huggingface(folder, tmp_path / "bundle") == 0
    (member,) = Bundle.load(tmp_path / "bundle").members
    assert torch.equal(member.weights["decoder.output_projection.weight"], output_layer)


@pytest.mark.parametrize("name", ["lm_head.weight", "model.decoder.embed_tokens.weight"])
def test_a_tied_embedding_may_be_saved_under_any_of_its_names(
    models, copy_of_model, export_huggingface, tmp_path, name
):
    folder = copy_of_model("marian_many")
    weights = load_file(folder / "model.safetensors")
    weights[name] = weights.pop("model.shared.weight")
    save_file(weights, folder / "model.safetensors")
    assert export_huggingface(folder, tmp_path / "bundle") == 0
    assert log_probs(tmp_path / "bundle") == log_probs(models / "marian_many.bundle")


def test_madlad_pads_with_its_start_symbol(models):
    tokenizer = Bundle.load(models / "madlad.bundle").tokenizer
    assert "<pad>" not in tokenizer.source.symbols
    special = tokenizer.special
    assert (special.unknown, special.pad, special.end, special.target_start) == (0, 1, 2, (0,))
    assert [tokenizer.source.symbols[index] for index in special.source_prefix] == ["▁", "<2de>"]


def test_madlad_is_the_same_with_the_tokenizer_json_that_its_repository_has(
    models, copy_of_model, export_huggingface, tmp_path
):
    folder = copy_of_model("madlad")
    model = sentencepiece.SentencePieceProcessor(model_file=str(folder / "spiece.model"))
    pieces = [(model.id_to_piece(index), model.get_score(index)) for index in range(len(model))]
    tokenizer = tokenizers.Tokenizer(tokenizers.models.Unigram(pieces, unk_id=0))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    tokenizer.add_special_tokens(["<unk>", "<s>", "</s>"])
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps({"pad_token": "<s>"}))
    assert export_huggingface(folder, tmp_path / "bundle") == 0
    assert log_probs(tmp_path / "bundle") == log_probs(models / "madlad.bundle")
    assert 1 not in Bundle.load(tmp_path / "bundle").tokenizer.source.encode("the <s> dog")


@pytest.mark.parametrize(
    "changes",
    [
        {"pad_token_id": 1},  # the end token, as many fine-tuning scripts set it
        {"pad_token_id": 20},  # a word
        {"pad_token_id": 58100, "eos_token_id": [1, 5]},
        {"pad_token_id": None, "eos_token_id": None, "decoder_start_token_id": None},
    ],
    ids=str,
)
def test_special_ids_that_cannot_serve_give_way_to_the_usual_names(
    copy_of_model, export_huggingface, tmp_path, changes
):
    folder = copy_of_model("t5", **changes)
    (folder / "generation_config.json").unlink()
    assert export_huggingface(folder, tmp_path / "bundle", "--prefix", "") == 0
    special = Bundle.load(tmp_path / "bundle").tokenizer.special
    assert special == SpecialIds(pad=0, end=1, unknown=2, target_start=(0,))


@pytest.mark.parametrize("file", ["config.json", "generation_config.json"])
def test_a_many_to_one_mbart_translates_only_into_the_language_that_it_states(
    models, copy_of_model, export_huggingface, tmp_path, capsys, file
):
    english = Bundle.load(models / "mbart.bundle").tokenizer.target.symbols.index("en_XX")
    folder = copy_of_model("mbart", file, forced_bos_token_id=english)
    assert export_huggingface(folder, tmp_path / "bundle", languages=("fr", "de")) == 1
    assert "translates only into en_XX" in capsys.readouterr().err
    assert export_huggingface(folder, tmp_path / "bundle", languages=("de", "en")) == 0
    assert Bundle.load(tmp_path / "bundle").tokenizer.special.target_start == (2, english)


def test_brazilian_portuguese_gets_its_own_tag(models, export_huggingface, tmp_path):
    languages = ("en", "pt-BR")
    assert export_huggingface(models / "marian_many", tmp_path / "b", languages=languages) == 0
    tokenizer = Bundle.load(tmp_path / "b").tokenizer
    assert tokenizer.special.source_prefix == (tokenizer.source.symbols.index(">>pob<<"),)
