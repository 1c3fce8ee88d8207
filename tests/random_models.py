"""Small random models of each family, laid out as the real repositories are.

transformers' own classes make them. As a program, it writes one that is fit to be trained:
`random_models.py FOLDER FAMILY`.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import sentencepiece
import torch
import transformers as hf

import toy

BART_SIZES = {
    "d_model": 32,
    "encoder_layers": 2,
    "decoder_layers": 2,
    "encoder_ffn_dim": 48,
    "decoder_ffn_dim": 40,
    "encoder_attention_heads": 2,
    "decoder_attention_heads": 4,
    "max_position_embeddings": 128,
}
T5_SIZES = {
    "d_model": 32,
    "d_kv": 12,
    "d_ff": 48,
    "num_layers": 3,
    "num_decoder_layers": 2,
    "num_heads": 2,
    "relative_attention_num_buckets": 8,
    "relative_attention_max_distance": 12,
    "decoder_start_token_id": 0,
}
T5_PREFIX = "to German: "
FAIRSEQ_SPECIALS = ["<s>", "<pad>", "</s>", "<unk>"]


def train_pieces(path, side=None, **options):
    """Trains SentencePiece on one side of the toy corpus, or both, and returns its pieces."""
    pairs = toy.pairs(300)
    lines = [text for pair in pairs for text in (pair if side is None else [pair[side]])]
    defaults = {"vocab_size": 70, "hard_vocab_limit": False, "character_coverage": 1}
    with path.open("wb") as out:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter([*lines, T5_PREFIX.strip()]),
            model_writer=out,
            minloglevel=2,
            **defaults | options,
        )
    model = sentencepiece.SentencePieceProcessor(model_file=str(path))
    return [model.id_to_piece(index) for index in range(len(model))]


def numbered(symbols):
    return {symbol: index for index, symbol in enumerate(dict.fromkeys(symbols))}


def marian_with(folder, symbols_from, activation, **languages):
    source = train_pieces(folder / "source.spm", 0)[3:]
    target = train_pieces(folder / "target.spm", 1)[3:]
    ids = numbered([*symbols_from([*target, *source]), "<pad>"])  # the converter appends <pad>
    (folder / "vocab.json").write_text(json.dumps(ids))
    files = [str(folder / name) for name in ("source.spm", "target.spm", "vocab.json")]
    config = hf.MarianConfig(
        vocab_size=len(ids),
        activation_function=activation,
        scale_embedding=True,
        pad_token_id=ids["<pad>"],
        decoder_start_token_id=ids["<pad>"],
        eos_token_id=ids["</s>"],
        forced_eos_token_id=ids["</s>"],
        **BART_SIZES,
    )
    return hf.MarianTokenizer(*files, **languages), config


def marian(folder):
    """Like opus-mt-en-de, it has its special tokens first, and its weights only as a pickle."""

    def symbols_from(pieces):
        return ["</s>", "<unk>", *pieces]

    return marian_with(folder, symbols_from, "swish", source_lang="en", target_lang="de")


def marian_many(folder):
    """Like the opus-mt-tc-big models, it has a sorted vocabulary, here with several targets."""

    def symbols_from(pieces):
        return sorted({"</s>", "<unk>", ">>fra<<", ">>deu<<", ">>por<<", ">>pob<<", *pieces})

    return marian_with(folder, symbols_from, "relu", source_lang="en", target_lang="mul")


def m2m(folder):
    pieces = train_pieces(folder / "sentencepiece.bpe.model", model_type="bpe")[3:]
    (folder / "vocab.json").write_text(json.dumps(numbered([*FAIRSEQ_SPECIALS, *sorted(pieces)])))
    files = [str(folder / name) for name in ("vocab.json", "sentencepiece.bpe.model")]
    tokenizer = hf.M2M100Tokenizer(*files)
    tags_and_made_up_words = 108
    size = tokenizer.vocab_size + tags_and_made_up_words
    return tokenizer, hf.M2M100Config(vocab_size=size, **BART_SIZES)


def nllb(folder):
    pieces = train_pieces(folder / "sentencepiece.bpe.model", model_type="bpe")[3:]
    ids = numbered([*FAIRSEQ_SPECIALS, *pieces])
    halves = [(piece[:cut], piece[cut:]) for piece in pieces for cut in range(1, len(piece))]
    tokenizer = hf.NllbTokenizer(ids, [pair for pair in halves if set(pair) <= ids.keys()])
    return tokenizer, hf.M2M100Config(vocab_size=len(tokenizer), **BART_SIZES)


def mbart(folder):
    train_pieces(folder / "sentencepiece.bpe.model", model_type="unigram")
    tokenizer = hf.MBart50Tokenizer.from_pretrained(folder)
    settings = {"decoder_start_token_id": 2, "scale_embedding": True, **BART_SIZES}
    return tokenizer, hf.MBartConfig(vocab_size=len(tokenizer), **settings)


def t5(folder, config_class=hf.T5Config):
    train_pieces(folder / "spiece.model", pad_id=0, eos_id=1, unk_id=2, bos_id=-1)
    tokenizer = hf.T5Tokenizer.from_pretrained(folder)
    tasks = {"translation_en_to_de": {"prefix": T5_PREFIX}}
    unused_rows = 4
    size = len(tokenizer) + unused_rows
    return tokenizer, config_class(vocab_size=size, task_specific_params=tasks, **T5_SIZES)


def mt5(folder):
    return t5(folder, hf.MT5Config)


def madlad(folder):
    """Like madlad400-3b-mt, it has <unk>, <s> and </s> and no <pad>, and pads with <s>.

    Its SentencePiece model, which has bytes, is the only reference for its ids.
    """
    pieces = train_pieces(
        folder / "spiece.model",
        byte_fallback=True,
        vocab_size=330,
        user_defined_symbols=["<2translate>", "<2de>", "<2fr>"],
    )
    assert pieces[:3] == ["<unk>", "<s>", "</s>"]
    gated = {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}
    special = {"pad_token_id": 1, "eos_token_id": 2}
    return None, hf.T5Config(vocab_size=len(pieces), **special, **gated, **T5_SIZES)


BUILDERS = {
    build.__name__: build for build in (marian, marian_many, m2m, nllb, mbart, t5, mt5, madlad)
}
FAMILIES = tuple(BUILDERS)
# For English to German: the tokenizer's settings, the source's prefix, and the forced token.
LANGUAGES = {
    "marian": ({}, "", None),
    "marian_many": ({}, ">>deu<< ", None),
    "m2m": ({"src_lang": "en", "tgt_lang": "de"}, "", "__de__"),
    "nllb": ({"src_lang": "eng_Latn", "tgt_lang": "deu_Latn"}, "", "deu_Latn"),
    "mbart": ({"src_lang": "en_XX", "tgt_lang": "de_DE"}, "", "de_DE"),
    "t5": ({}, T5_PREFIX, None),
    "mt5": ({}, T5_PREFIX, None),
    "madlad": ({}, "<2de> ", None),
}


@torch.no_grad()
def randomise(model, family, noise):
    """With noise, no bias is 0, no norm is 1, and the source matters."""
    if family in ("mt5", "madlad"):  # their output layer is not their embedding
        model.lm_head.weight = torch.nn.Parameter(0.3 * torch.randn_like(model.lm_head.weight))
    for name, weight in (dict(model.named_parameters()) | dict(model.named_buffers())).items():
        is_sinusoid = "embed_positions" in name and family != "mbart"
        if not is_sinusoid:
            is_matrix = weight.ndim == 2 and "bias" not in name
            weight += noise * torch.randn_like(weight) * (0.3 if is_matrix else 0.1)
    if family.startswith("marian"):  # the row that the converter invents
        model.lm_head.weight[model.config.pad_token_id] = 0
        model.final_logits_bias[0, model.config.pad_token_id] = 0


def build(folder, family, noise=1):
    torch.manual_seed(0)
    folder.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        tokenizer, config = BUILDERS[family](Path(scratch))
        if tokenizer is not None:
            tokenizer.save_pretrained(folder)
        for path in Path(scratch).glob("*.model"):
            shutil.copyfile(path, folder / path.name)
    model = hf.AutoModelForSeq2SeqLM.from_config(config)
    randomise(model, family, noise)
    model.save_pretrained(folder)
    if family == "marian":
        (folder / "model.safetensors").unlink()
        torch.save(model.state_dict(), folder / "pytorch_model.bin")


if __name__ == "__main__":
    build(Path(sys.argv[1]), sys.argv[2], noise=0)
