"""Small random language models, laid out as the real repositories are.

transformers' own classes make them, each with the kind of tokenizer and chat template that its
family has. As a program, it writes one: `random_language_models.py FOLDER FAMILY`.
"""

import json
import sys
from pathlib import Path

import torch
import transformers as hf
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, processors, trainers

import toy

SIZES = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 512,
}
VISION = {
    "hidden_size": 8,
    "intermediate_size": 8,
    "num_hidden_layers": 1,
    "num_attention_heads": 1,
    "image_size": 8,
    "patch_size": 4,
}
WINDOW = 12  # shorter than any prompt, so that it matters
UNUSED_ROWS = 3
# Here a line break joins the punctuation before it, as in Qwen's and Llama 3's vocabularies.
WORDS = r"[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n"
    "{% if enable_thinking is not false %}<think>{% endif %}{% endif %}"
)
TURNS = (
    "<s>{% for m in messages %}<start_of_turn>{{ 'user' if m.role == 'user' else 'model' }}\n"
    "{{ m.content | trim }}<end_of_turn>\n{% endfor %}"
    "{% if add_generation_prompt %}<start_of_turn>model\n{% endif %}"
)
BRACKETS = (
    "<s>{% for m in messages %}{% if m.role == 'user' %}[INST] {{ m.content }}[/INST]"
    "{% else %} {{ m.content }}</s>{% endif %}{% endfor %}"
)
# Like TranslateGemma's, it takes a list with two codes that it knows, and writes the instruction.
CODED_TURNS = (
    "{% set names = {'en': 'English', 'de': 'German', 'pt-BR': 'Portuguese', 'sr': 'Serbian',"
    " 'zh': 'Chinese', 'zh-Hans': 'Chinese', 'zh-Hant': 'Chinese'} %}"
    "<s>{% for m in messages %}{% if m.role == 'user' %}"
    "{% if m.content | length != 1 %}{{ raise_exception('Give one part.') }}{% endif %}"
    "{% set part = m.content[0] %}<start_of_turn>user\n"
    "{{ names[part.source_lang_code] + ' to ' + names[part.target_lang_code] }} "
    "({{ part.target_lang_code }}):\n{{ part.text | trim }}"
    "{% else %}<start_of_turn>model\n{{ m.content | trim }}{% endif %}<end_of_turn>\n{% endfor %}"
    "{% if add_generation_prompt %}<start_of_turn>model\n{% endif %}"
)


def training_lines():
    return [f"English: {source}\nGerman: {target}\n\n" for source, target in toy.pairs(300)]


def byte_level_tokenizer():
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(WORDS), "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=380, initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator([*training_lines(), *["a.\n", "a.\n\n"] * 300], trainer)
    tokenizer.add_special_tokens(["<|endoftext|>", "<|im_start|>", "<|im_end|>"])
    tokenizer.add_tokens(["<think>"])  # Qwen does not call it special.
    return hf.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, eos_token="<|im_end|>", chat_template=CHATML
    )


def byte_fallback_tokenizer(control_tokens, chat_template, prepend_scheme):
    """It is of SentencePiece's kind, and has bytes for the characters that it lacks."""
    learner = Tokenizer(models.BPE())
    learner.pre_tokenizer = pre_tokenizers.Metaspace()
    lines = [line for text in training_lines() for line in text.splitlines()]
    learner.train_from_iterator(lines, trainers.BpeTrainer(vocab_size=130, show_progress=False))
    learnt = json.loads(learner.to_str())["model"]
    special = ["<unk>", "<s>", "</s>", *control_tokens]
    pieces = [*special, *(f"<0x{byte:02X}>" for byte in range(256)), *learnt["vocab"]]
    ids = {piece: index for index, piece in enumerate(pieces)}
    merges = [tuple(pair) for pair in learnt["merges"]]

    tokenizer = Tokenizer(models.BPE(ids, merges, unk_token="<unk>", byte_fallback=True))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme=prepend_scheme, split=False)
    tokenizer.decoder = decoders.Sequence(
        [decoders.Replace("\u2581", " "), decoders.ByteFallback(), decoders.Fuse()]
    )
    tokenizer.add_special_tokens(special)
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    return hf.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, bos_token="<s>", eos_token="</s>", chat_template=chat_template
    )


def qwen():
    return byte_level_tokenizer(), hf.Qwen3Config, {**SIZES, "head_dim": 8}


def gemma():
    """It caps its logits, and every other layer has a sliding window."""
    tokenizer = byte_fallback_tokenizer(["<start_of_turn>", "<end_of_turn>"], TURNS, "never")
    settings = {"head_dim": 16, "sliding_window": WINDOW, "final_logit_softcapping": 4.0}
    return tokenizer, hf.Gemma2Config, SIZES | settings


def mistral():
    tokenizer = byte_fallback_tokenizer(["[INST]", "[/INST]"], BRACKETS, "first")
    return tokenizer, hf.MistralConfig, {**SIZES, "sliding_window": WINDOW}


def translategemma():
    """It can read images too, so its text model is a part of it."""
    tokenizer = byte_fallback_tokenizer(["<start_of_turn>", "<end_of_turn>"], CODED_TURNS, "never")
    text = {"head_dim": 16, "sliding_window": WINDOW, "vocab_size": len(tokenizer)}
    text["layer_types"] = ["sliding_attention", "full_attention"]
    parts = {"text_config": SIZES | text, "vision_config": VISION, "mm_tokens_per_image": 4}
    return tokenizer, hf.Gemma3Config, parts


def mistral3():
    """transformers does not list it among the models that only write text."""
    tokenizer = byte_fallback_tokenizer(["[INST]", "[/INST]"], BRACKETS, "first")
    text = {"model_type": "ministral3", "head_dim": 8, "vocab_size": len(tokenizer)}
    parts = {"text_config": SIZES | text, "vision_config": VISION | {"model_type": "pixtral"}}
    return tokenizer, hf.Mistral3Config, parts


def gpt2():
    """It has learnt positions, transposed layers, and no chat template."""
    tokenizer = byte_level_tokenizer()
    tokenizer.chat_template = None
    return tokenizer, hf.GPT2Config, {"n_embd": 32, "n_layer": 2, "n_head": 4, "n_positions": 512}


def granite():
    """It divides its logits."""
    return byte_level_tokenizer(), hf.GraniteConfig, {**SIZES, "logits_scaling": 2.0}


def lfm2():
    """It has a convolution in the place of some attention, whose state cannot be cut."""
    layers = {"layer_types": ["conv", "full_attention"]}
    return byte_level_tokenizer(), hf.Lfm2Config, SIZES | layers


def roberta():
    """Its positions do not count from 0, so a padded batch cannot use a cache."""
    return byte_level_tokenizer(), hf.RobertaConfig, {**SIZES, "is_decoder": True}


BUILDERS = {make.__name__: make for make in (qwen, gemma, mistral, gpt2, granite, lfm2, roberta)}
BUILDERS |= {"translategemma": translategemma, "mistral3": mistral3}
FAMILIES = tuple(BUILDERS)


def auto_class(config):
    has_images = hasattr(config, "vision_config")
    return hf.AutoModelForImageTextToText if has_images else hf.AutoModelForCausalLM


@torch.no_grad()
def build(folder, family, dtype=torch.float32):
    """The weights are large enough for the prompt to matter."""
    torch.manual_seed(0)
    tokenizer, config_class, settings = BUILDERS[family]()
    config = config_class(
        vocab_size=len(tokenizer) + UNUSED_ROWS,
        eos_token_id=tokenizer.eos_token_id,
        bos_token_id=tokenizer.bos_token_id,
        tie_word_embeddings=family == "gpt2",
        **settings,
    )
    model = auto_class(config).from_config(config)
    for weight in model.parameters():
        weight += torch.randn_like(weight) * (0.2 if weight.ndim > 1 else 0.1)
    model.to(dtype).save_pretrained(folder)
    tokenizer.save_pretrained(folder)


if __name__ == "__main__":
    build(Path(sys.argv[1]), sys.argv[2])
