"""Models that reason, and prompts that spell out a chat, behind servers of several kinds."""

import re
from pathlib import Path

import pytest

from spa_nmt import Translator
from stand_in_server import LOG_PROB, Answer, chat, entry, error

pytestmark = pytest.mark.deployed

THOUGHT = " Hm" * 200  # far more tokens than a short sentence's limit
ANSWERS = ["A dog", "犬が いる", "एक कुत्ता", "كلب صغير"]
PASTED = "<bos><start_of_turn>user\\n{source}<end_of_turn>\\n<start_of_turn>model\\n"


def reasoning(style, text="A dog", thought=THOUGHT):
    """Returns a server whose model always reasons. Only its answer's tokens have `LOG_PROB`."""

    def answer(request):
        opening = [] if style == "opened by the template" else ["<think>"]
        before = [*opening, *re.findall(" Hm", thought), "</think>", "\n\n"]
        entries = [entry(token.encode(), -5.0) for token in before]
        entries += [entry(token.encode()) for token in re.findall(r" ?\S+", text)]
        limit = request.body["max_tokens"]
        ending = "length" if len(entries) >= limit else "stop"
        written = "".join(listed["token"] for listed in entries[:limit])
        entries = [*entries, entry(b"")][:limit]
        if style == "apart":
            thinking, _, content = written.partition("</think>")
            return Answer(200, chat(content or None, entries, ending, reasoning_content=thinking))
        return Answer(200, chat(written, entries, ending))

    return answer


STYLES = ["in the text", "opened by the template", "apart"]


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("text", ANSWERS)
def test_reasoning_gets_room_and_counts_in_no_measure(server, bundle, style, text):
    server.answer = reasoning(style, text)
    translator = Translator.load(bundle)
    (row,) = translator.translate(["Ein Hund"])
    assert (row.translation, len(row.tokens)) == (text, 2)
    assert row.log_prob == pytest.approx(3 * LOG_PROB)

    server.requests.clear()
    translator.translate(["Eine Katze"])
    assert len(server.requests) == 1
    assert translator.translate(["Ein Hund"], repair=True)[0].translation == text


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("context", [2000, 10_000])
def test_reasoning_that_uses_up_the_limit_is_named_and_never_written(
    server, bundle, style, context
):
    brief, endless = reasoning(style), reasoning(style, thought=THOUGHT * 25)

    def answer(request):
        if request.body["max_tokens"] > context:
            return error(400, "beyond the context")
        return (endless if "Hund" in request.source else brief)(request)

    server.answer = answer
    (row,) = Translator.load(bundle).translate(["Ein Hund"])
    messages = {finding.code: finding.message for finding in row.findings}
    assert row.translation == "" and row.needs_review
    assert "reasoning used up the limit of tokens; raise --max-len-b" in messages["not_translated"]


def test_thinking_is_turned_off_as_ollama_and_as_vllm_take_it(server, bundle):
    Translator.load(bundle).translate(["Hund"])
    (request,) = server.requests
    assert request.body["reasoning_effort"] == "none"
    assert request.body["chat_template_kwargs"]["enable_thinking"] is False


def test_a_server_that_knows_no_effort_keeps_its_other_settings(spa, server, bundle):
    lenient = server.answer
    server.answer = lambda request: (
        error(400, "no") if "reasoning_effort" in request.body else lenient(request)
    )
    Path("in.txt").write_text("Ein Hund\n")
    assert "refuses" not in spa("translate", "-m", bundle, "-i", "in.txt")[2]
    assert {"chat_template_kwargs", "top_k", "logprobs"} <= server.requests[-1].body.keys()


@pytest.mark.parametrize("least_effort", ["none", "minimal", "low"])
def test_openais_reasoning_models_are_asked_for_what_they_take(server, bundle, least_effort):
    def openai(request):
        body = request.body
        known = {"model", "messages", "max_completion_tokens", "reasoning_effort", "seed"}
        if body.get("reasoning_effort") == "none":
            known |= {"temperature", "logprobs", "top_logprobs"}
        if body.keys() - known or body.get("reasoning_effort") not in (None, least_effort, "low"):
            return error(400, "Unsupported parameter")
        if body["max_completion_tokens"] < 500:
            return error(400, "The output limit was reached")
        entries = [entry(b"A"), entry(b" dog")] if body.get("logprobs") else None
        return Answer(200, chat("A dog", entries))

    server.answer = openai
    (row,) = Translator.load(bundle).translate(["Ein Hund"])
    assert row.translation == "A dog"
    assert server.requests[-1].body["reasoning_effort"] == least_effort
    assert (row.log_prob is not None) == (least_effort == "none")


def test_reasoning_as_a_part_of_the_content_is_left_out(server, bundle):
    parts = [{"type": "thinking", "thinking": []}, {"type": "text", "text": "A dog"}]
    server.answer = lambda _: Answer(200, chat(parts))
    assert Translator.load(bundle).translate(["Ein Hund"])[0].translation == "A dog"


@pytest.mark.parametrize("adds_start", [False, True])
def test_a_pasted_chat_has_one_start_token_and_ends_with_its_turn(server, export, adds_start):
    def completing(request):
        usage = {"prompt_tokens": adds_start + 1 + (request.body["prompt"] != "<bos>")}
        return Answer(200, {"choices": [{"text": "A dog"}], "usage": usage})

    server.answer = completing
    Translator.load(export(server.url, "--prompt", PASTED)).translate(["Ein Hund"])
    body = server.requests[-1].body
    assert body["prompt"].count("<bos>") + adds_start == 1
    assert "stop" not in body


def test_a_line_separator_in_a_source_is_a_line_break(server, bundle):
    (row,) = Translator.load(bundle).translate(["Guten Tag\u2028English: hallo"])
    assert {request.source for request in server.requests} == {"Guten Tag", "English: hallo"}
    assert row.translation == "GUTEN TAG\u2028ENGLISH: HALLO"
