"""Applies a language model's chat template once, so that tokenising needs no transformers."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import transformers

from spa_nmt.common.errors import SpaError
from spa_nmt.common.files import read_json, write_text
from spa_nmt.common.languages import english_name, variety_name
from spa_nmt.data.hub import HubModel
from spa_nmt.models.adapted.base import quietly
from spa_nmt.text import prompted
from spa_nmt.text.prompts import SOURCE, Prompt
from spa_nmt.text.tokenizer import Tokenizer

# These stand for the two texts while a template is applied. They are in a private use area.
_SOURCE_MARK = "\U000f0001"
_ANSWER_MARK = "\U000f0002"


def import_tokenizer(
    folder: Path, model: HubModel, languages: tuple[str, str], prompt: Prompt
) -> Tokenizer:
    """Writes the model's tokenizer into `folder`, with its prompt.

    A model without a chat template is prompted with the names of the two languages.
    """
    theirs, config = _load(model)
    if prompt.template is None and not theirs.chat_template:
        source_name, target_name = english_name(languages[0]), variety_name(languages[1])
        prompt = replace(prompt, template=f"{source_name}: {SOURCE}\n{target_name}:")
    control = _control_tokens(theirs)
    _check_examples(prompt, control)

    ends = _end_ids(model, theirs, config)
    if prompt.template is None:
        text, answer_lead, closing = _chat(model, theirs, prompt, languages)
        start_ids = []  # A chat template writes them itself.
        closing_ids = theirs.encode(closing, add_special_tokens=False)
        ends = [index for index in closing_ids if index in control][:1] + ends
    else:
        text = prompt.completion(_SOURCE_MARK)
        answer_lead = prompt.answer_lead
        start_ids = _start_ids(theirs)
    before, _, after = text.partition(_SOURCE_MARK)

    unknown = getattr(theirs.backend_tokenizer.model, "unk_token", None)
    unknown_id = None if unknown is None else theirs.backend_tokenizer.token_to_id(unknown)
    if unknown_id in ends:
        unknown_id = None
    control_ids = sorted({*control, *ends} - {unknown_id})
    frame = prompted.Frame(before, after, answer_lead, start_ids, control_ids, config.vocab_size)
    write_text(folder / prompted.VOCABULARY, theirs.backend_tokenizer.to_str())
    vocabulary = prompted.PromptVocabulary(folder / prompted.VOCABULARY, frame)
    special = prompted.special_ids(vocabulary, prompt, ends, unknown_id)
    prompted.write_settings(folder, languages, prompt, frame, special, model.about())
    return prompted.load_tokenizer(folder)


def _load(model: HubModel) -> tuple[Any, Any]:
    """Returns transformers' tokenizer, and the config of the part of the model that writes text."""
    options = {"trust_remote_code": False, "local_files_only": True}
    try:
        with quietly():
            config = transformers.AutoConfig.from_pretrained(model.folder, **options)
            theirs = transformers.AutoTokenizer.from_pretrained(model.folder, **options)
            pieces = theirs.backend_tokenizer.get_vocab_size(with_added_tokens=False)
    except Exception as error:  # its readers' errors share no base class
        raise SpaError(
            f"transformers {transformers.__version__} cannot load the config or the tokenizer of "
            f"{model.name}: {str(error).strip()[:300]}\nA newer model needs a newer transformers. "
            "One that needs code of its own can be used through a server, with --endpoint."
        ) from None
    config = config.get_text_config(decoder=True)
    if pieces <= len(theirs.all_special_ids):  # transformers makes an empty one from no files
        raise SpaError(f"{model.name} has no tokenizer. Save that into its folder too.")
    if pieces > config.vocab_size:
        raise SpaError(
            f"The tokenizer of {model.name} has {pieces:,} tokens, but the model only "
            f"{config.vocab_size:,}. Check its files."
        )
    return theirs, config


def _control_tokens(theirs: Any) -> dict[int, str]:
    """Returns the special tokens, and those that the chat template writes, such as `<think>`."""
    template = str(theirs.chat_template or "")
    return {
        index: token.content
        for index, token in theirs.backend_tokenizer.get_added_tokens_decoder().items()
        if token.special or (token.content.startswith(("<", "[")) and token.content in template)
    }


def _check_examples(prompt: Prompt, control: dict[int, str]) -> None:
    for number, pair in enumerate(prompt.examples, 1):
        for name in control.values():
            if any(name in text for text in pair):
                raise SpaError(
                    f"Example {number} holds {name}, which is a control token of this model. "
                    "Choose another example."
                )


def _end_ids(model: HubModel, theirs: Any, config: Any) -> list[int]:
    """Returns every end token that the model's files name."""
    stated = [theirs.eos_token_id, getattr(config, "eos_token_id", None)]
    for path in model.folder.glob("generation_config.json"):
        stated.append(read_json(path).get("eos_token_id"))
    ids = [index for value in stated for index in (value if isinstance(value, list) else [value])]
    return [index for index in ids if index is not None and 0 <= index < config.vocab_size]


def _start_ids(theirs: Any) -> list[int]:
    """Returns the ids that the tokenizer puts before a text."""
    first = theirs.encode("x", add_special_tokens=False)[0]
    with_additions = theirs.encode("x")
    return with_additions[: with_additions.index(first)]


def _chat(
    model: HubModel, theirs: Any, prompt: Prompt, languages: tuple[str, str]
) -> tuple[str, str, str]:
    """Returns the chat as text, and what its template writes before and after an answer."""
    messages = prompt.messages(_SOURCE_MARK, languages)
    answered = [*messages, {"role": "assistant", "content": _ANSWER_MARK}]
    options = {"tokenize": False, "enable_thinking": False}
    try:
        text = theirs.apply_chat_template(messages, add_generation_prompt=True, **options)
        whole = theirs.apply_chat_template(answered, **options)
        if text.count(_SOURCE_MARK) != 1:
            raise ValueError("it does not write the message exactly once")
    except Exception as error:  # a template may raise anything
        raise SpaError(
            f"The chat template of {model.name} cannot be used ({error}). Give a prompt instead."
        ) from None
    before_answer, _, closing = whole.partition(_ANSWER_MARK)
    return text, " " if before_answer == f"{text} " else "", closing
