"""What is sent to the server: a chat, or with a template a text to continue."""

from dataclasses import dataclass, replace

from spa_nmt.backends.endpoint.client import Json
from spa_nmt.backends.endpoint.control_tokens import guarded
from spa_nmt.text.prompts import Prompt

# Left to themselves, servers narrow the distribution as they or the model's makers see fit.
_WHOLE_DISTRIBUTION = {
    "top_p": 1.0,
    "top_k": -1,
    "min_p": 0.0,
    "presence_penalty": 0.0,
    "frequency_penalty": 0.0,
    "repetition_penalty": 1.0,  # vLLM's name
    "repeat_penalty": 1.0,  # llama.cpp's
}
_NO_THINKING = {"chat_template_kwargs": {"enable_thinking": False}}


@dataclass(frozen=True)
class Dialect:
    """How much a request asks of the server."""

    top_logprobs: int  # for each token; with 0 it asks for no log-probabilities at all
    has_extras: bool  # whether it has the settings that a strict server refuses


# From the most that is wanted to the least that will do. vLLM allows 20 by default.
DIALECTS = [Dialect(count, has_extras) for count in (20, 5, 1, 0) for has_extras in (True, False)]


@dataclass(frozen=True)
class Draw:
    """One translation that is wanted. At a temperature of 0 it is the greedy one."""

    source: str
    most_tokens: int
    temperature: float = 0.0
    seed: int = 0


class Bodies:
    """Writes the requests for one model and prompt."""

    def __init__(self, model: str, prompt: Prompt, languages: tuple[str, str]) -> None:
        self._model = model
        examples = tuple((guarded(source), guarded(target)) for source, target in prompt.examples)
        self._prompt = replace(prompt, examples=examples)
        self._languages = languages
        self._is_chat = prompt.template is None
        self.route = "/chat/completions" if self._is_chat else "/completions"

    def translating(self, draw: Draw, dialect: Dialect) -> Json:
        """Asks for a translation."""
        body: Json = {
            "model": self._model,
            "max_tokens": draw.most_tokens,
            "temperature": draw.temperature,
        }
        source = guarded(draw.source)
        if self._is_chat:
            body["messages"] = self._prompt.messages(source, self._languages)
            if dialect.top_logprobs:
                body |= {"logprobs": True, "top_logprobs": dialect.top_logprobs}
        else:
            body |= {"prompt": self._prompt.completion(source), "stop": ["\n"]}
            if dialect.top_logprobs:
                body["logprobs"] = dialect.top_logprobs
        if dialect.has_extras:
            body |= {"seed": draw.seed, **_WHOLE_DISTRIBUTION}
            if self._is_chat:
                body |= _NO_THINKING
        return body

    def counting(self, source: str, dialect: Dialect) -> Json:
        """Asks for as little as will tell how many tokens stand before a translation."""
        return self.translating(Draw(source, most_tokens=1), replace(dialect, top_logprobs=0))

    def scoring(self, source: str, translation: str, dialect: Dialect) -> Json:
        """Asks for the log-probabilities of a prompt that includes the translation and its end."""
        body = self.counting(source, dialect)
        translation = guarded(translation)
        if self._is_chat:
            body["messages"].append({"role": "assistant", "content": translation})
            return body | {"add_generation_prompt": False, "prompt_logprobs": dialect.top_logprobs}
        lead = self._prompt.answer_lead if translation else ""
        body["prompt"] += f"{lead}{translation}\n"
        return body | {"echo": True, "logprobs": dialect.top_logprobs}
