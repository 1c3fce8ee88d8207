"""A small sentence encoder with random weights."""

from dataclasses import replace

import torch
import transformers
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

import toy
from spa_nmt.review.head import SHIPPED, Head


def write_encoder(folder):
    """Writes a BERT in LaBSE's layout, with a word for each of the toy language's."""
    text = " ".join(text for pair in toy.pairs(300) for text in pair)
    splitter = pre_tokenizers.BertPreTokenizer()
    words = sorted({word for word, _ in splitter.pre_tokenize_str(text)})
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]"]
    vocabulary = {word: number for number, word in enumerate([*special, *words, "##s", "開"])}
    tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=False)
    tokenizer.pre_tokenizer = splitter
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    tokenizer.add_special_tokens(special)
    tokenizer.save(str(folder / "tokenizer.json"))
    torch.manual_seed(0)
    config = transformers.BertConfig(
        vocab_size=len(vocabulary),
        hidden_size=64,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=96,
    )
    model = transformers.BertModel(config)
    with torch.no_grad():
        for parameter in model.parameters():  # or the biases and norms would be trivial
            parameter += 0.05 * torch.randn_like(parameter)
        model.embeddings.word_embeddings.weight *= 10
    model.save_pretrained(folder)
    return folder


def write_head(path, depth=2):
    """Writes the shipped head, cut down to that encoder's size."""
    shipped = Head.load(SHIPPED)
    narrowed = {"project.weight": shipped.comparison["project.weight"][:, :64].copy()}
    replace(shipped, depth=depth, comparison=shipped.comparison | narrowed, update={}).save(path)
    return path
