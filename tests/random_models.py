"""Small random models of each family, made by transformers' own classes. As a program, one to train: FOLDER FAMILY."""

import json
import sys
import tempfile
from pathlib import Path

import sentencepiece
import torch
import transformers as hf

import toy

FAMILIES = ("marian", "marian_many", "m2m", "nllb", "mbart", "t5", "mt5", "madlad")
# The tokenizer's settings, the source's prefix and the forced token, for English to German.
LANGUAGES = {
    "marian_many": ({}, ">>deu<< ", None),
    "m2m": ({"src_lang": "en", "tgt_lang": "de"}, "", "__de__"),
    "nllb": ({"src_lang": "eng_Latn", "tgt_lang": "deu_Latn"}, "", "deu_Latn"),
    "mbart": ({"src_lang": "en_XX", "tgt_lang": "de_DE"}, "", "de_DE"),
    "t5": ({}, "to German: ", None),
    "mt5": ({}, "to German: ", None),
    "madlad": ({}, "<2de> ", None),
}
BART = {
    "d_model": 32,
    "encoder_layers": 2,
    "decoder_layers": 2,
    "encoder_ffn_dim": 48,
    "decoder_ffn_dim": 40,
}
BART |= {"encoder_attention_heads": 2, "decoder_attention_heads": 4, "max_position_embeddings": 128}
T5 = {
    "d_model": 32,
    "d_kv": 12,
    "d_ff": 48,
    "num_layers": 3,
    "num_decoder_layers": 2,
    "num_heads": 2,
}
T5 |= {
    "relative_attention_num_buckets": 8,
    "relative_attention_max_distance": 12,
    "decoder_start_token_id": 0,
}


def pieces(path, side=None, **options):
    lines = [
        text for pair in toy.pairs(300) for text in (pair if side is None else [pair[side]])
    ] + ["to German:"]
    with path.open("wb") as out:
        settings = {
            "vocab_size": 70,
            "hard_vocab_limit": False,
            "character_coverage": 1,
            "minloglevel": 2,
        } | options
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(lines), model_writer=out, **settings
        )
    model = sentencepiece.SentencePieceProcessor(model_file=str(path))
    return [model.id_to_piece(index) for index in range(len(model))]


def vocabulary(path, symbols):
    path.write_text(
        json.dumps({symbol: index for index, symbol in enumerate(dict.fromkeys(symbols))})
    )
    return str(path)


def marian(folder, many):
    own = [pieces(folder / f"{side}.spm", n)[3:] for n, side in enumerate(("source", "target"))]
    symbols = [
        "</s>",
        "<unk>",
        *own[1],
        *own[0],
        *([">>fra<<", ">>deu<<"] if many else []),
        "<pad>",
    ]
    files = [
        str(folder / "source.spm"),
        str(folder / "target.spm"),
        vocabulary(folder / "vocab.json", symbols),
    ]
    tokenizer = hf.MarianTokenizer(*files, source_lang="en", target_lang="mul" if many else "de")
    ids = {
        "pad_token_id": len(tokenizer) - 1,
        "decoder_start_token_id": len(tokenizer) - 1,
        "eos_token_id": 0,
    }
    config = hf.MarianConfig(
        vocab_size=len(tokenizer), activation_function="swish", scale_embedding=True, **BART, **ids
    )
    return tokenizer, config


def multilingual(folder, family):
    own = pieces(
        folder / "sentencepiece.bpe.model", model_type="unigram" if family == "mbart" else "bpe"
    )
    if family == "m2m":
        symbols = vocabulary(
            folder / "vocab.json", ["<s>", "<pad>", "</s>", "<unk>", *sorted(own[3:])]
        )
        tokenizer = hf.M2M100Tokenizer(symbols, str(folder / "sentencepiece.bpe.model"))
        return tokenizer, hf.M2M100Config(vocab_size=tokenizer.vocab_size + 108, **BART)
    if family == "mbart":
        tokenizer = hf.MBart50Tokenizer.from_pretrained(folder)
        return tokenizer, hf.MBartConfig(
            vocab_size=len(tokenizer), decoder_start_token_id=2, scale_embedding=True, **BART
        )
    ids = {
        symbol: index for index, symbol in enumerate(["<s>", "<pad>", "</s>", "<unk>", *own[3:]])
    }
    merges = [(piece[:n], piece[n:]) for piece in own[3:] for n in range(1, len(piece))]
    tokenizer = hf.NllbTokenizer(ids, [pair for pair in merges if set(pair) <= ids.keys()])
    return tokenizer, hf.M2M100Config(vocab_size=len(tokenizer), **BART)


def t5(folder, family):
    tasks = {"task_specific_params": {"translation_en_to_de": {"prefix": "to German: "}}}
    if (
        family == "madlad"
    ):  # only its SentencePiece model, which has bytes, is the reference for its ids
        options = {
            "byte_fallback": True,
            "vocab_size": 330,
            "user_defined_symbols": ["<2de>", "<2fr>"],
        }
        size = len(
            pieces(folder / "spiece.model", unk_id=0, pad_id=1, eos_id=2, bos_id=-1, **options)
        )
        gated = {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}
        return None, hf.T5Config(vocab_size=size, pad_token_id=1, eos_token_id=2, **gated, **T5)
    pieces(folder / "spiece.model", pad_id=0, eos_id=1, unk_id=2, bos_id=-1)
    tokenizer = hf.T5Tokenizer.from_pretrained(folder)
    return tokenizer, (hf.T5Config if family == "t5" else hf.MT5Config)(
        vocab_size=len(tokenizer) + 4, **tasks, **T5
    )


def build(folder, family, noise=1):
    torch.manual_seed(0)
    folder.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        if family.startswith("marian"):
            tokenizer, config = marian(Path(scratch), family == "marian_many")
        else:
            tokenizer, config = (t5 if family in FAMILIES[-3:] else multilingual)(
                Path(scratch), family
            )
        if tokenizer is not None:
            tokenizer.save_pretrained(folder)
        for path in Path(scratch).glob("*.model"):
            (folder / path.name).write_bytes(path.read_bytes())
    model = hf.AutoModelForSeq2SeqLM.from_config(config)
    if family in ("mt5", "madlad"):
        model.lm_head.weight = torch.nn.Parameter(0.3 * torch.randn_like(model.lm_head.weight))
    with torch.no_grad():  # so that no bias is 0, no norm is 1, and the source matters
        for name, weight in {
            **dict(model.named_parameters()),
            **dict(model.named_buffers()),
        }.items():
            if "embed_positions" not in name or family == "mbart":
                weight += (
                    noise
                    * torch.randn_like(weight)
                    * (0.3 if weight.ndim == 2 and "bias" not in name else 0.1)
                )
    model.save_pretrained(folder)


if __name__ == "__main__":
    build(Path(sys.argv[1]), sys.argv[2], noise=0)
