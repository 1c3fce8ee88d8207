import pytest

from spa_nmt.common.errors import SpaError
from spa_nmt.text.prompts import Prompt

pytestmark = pytest.mark.driver


@pytest.mark.parametrize(
    "typed",
    [r"German: {source}\nEnglish:", "German: {source}\nEnglish:", r"German: {source}\nEnglish: "],
)
def test_a_prompt_means_the_same_however_it_is_typed(typed):
    prompt = Prompt.typed(typed, [("Es  regnet.\n", "It rains.")])
    expected = "German: Es regnet.\nEnglish: It rains.\n\nGerman: Hallo\nEnglish:"
    assert prompt.completion("Hallo") == expected
    assert Prompt.of(prompt.described()) == prompt


def test_braces_in_a_prompt_or_a_text_are_text():
    prompt = Prompt.typed(r"{0} {source}\n", [("{source}", "{target}")])
    assert prompt.completion("{source} {x}") == "{0} {source}\n{target}\n\n{0} {source} {x}\n"


def test_each_example_is_an_earlier_exchange_of_the_chat():
    messages = Prompt.typed(None, [("猫", "बिल्ली")]).messages("犬", ("ja", "hin_Deva"))
    assert [message["role"] for message in messages] == ["user", "assistant", "user"]
    assert messages[1]["content"] == "बिल्ली"
    assert messages[2]["content"] == messages[0]["content"].replace("猫", "犬")
    assert "Japanese text into Hindi" in messages[2]["content"]


@pytest.mark.parametrize(
    ("tag", "name"),
    [
        ("de-DE", "German"),
        ("pt_br", "Brazilian Portuguese"),
        ("pt-PT", "European Portuguese"),
        ("zh", "Simplified Chinese"),
        ("zh-TW", "Traditional Chinese"),
        ("zho_Hant", "Traditional Chinese"),
        ("sr", "Serbian"),
        ("sr-Latn", "Serbian (Latin)"),
        ("ja-JP", "Japanese"),
        ("ar", "Arabic"),
    ],
)
def test_the_instruction_names_the_variety_to_write(tag, name):
    (message,) = Prompt().messages("Hello", ("en-US", tag))
    assert f"this English text into {name}." in message["content"]


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("Translate:", "exactly once"),
        ("{source} {source}:", "exactly once"),
        ("Translate: {source} ", "would go on writing the source"),
    ],
)
def test_a_prompt_that_cannot_work_is_refused(template, message):
    with pytest.raises(SpaError, match=message):
        Prompt.typed(template)


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        (
            r"<bos>Q {source}<end_of_turn>\nA\n",
            "<bos>Q a<end_of_turn>\nA\nb<end_of_turn>\nQ c<end_of_turn>\nA\n",
        ),
        ("<s>[INST]{source}[/INST]", "<s>[INST]a[/INST]b</s>[INST]c[/INST]"),
        (r"<s>Q: {source}\nA:", "<s>Q: a\nA: b\n\nQ: c\nA:"),
    ],
)
def test_a_pasted_prompt_starts_once_and_closes_each_example_as_the_model_does(template, expected):
    assert Prompt.typed(template, [("a", "b")]).completion("c") == expected
