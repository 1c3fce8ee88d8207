"""What a language model is told, so that it translates."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from spa_nmt.common.errors import SpaError
from spa_nmt.common.languages import english_name, variety_name

SOURCE = "{source}"
INSTRUCTION = (
    "Translate this {source_language} text into {target_language}. Write only the translation."
)

Message = dict[str, str]


@dataclass(frozen=True)
class Prompt:
    """A `template` that the model continues, or without one an instruction in a chat.

    In a template only `{source}` is replaced, and any other braces are text. Each of the
    `examples` is a source with its translation.
    """

    template: str | None = None
    examples: tuple[tuple[str, str], ...] = ()

    def __post_init__(self) -> None:
        if self.template is None:
            return
        if self.template.count(SOURCE) != 1:
            raise SpaError(
                f"The prompt must hold {SOURCE} exactly once, "
                f"as in 'German: {SOURCE}\\nEnglish:'. It is {self.template!r}."
            )
        if not self.template.partition(SOURCE)[2].strip(" "):
            raise SpaError(
                f"The prompt ends with {SOURCE}, so the model would go on writing the source. "
                f"Add what introduces the translation, as in 'German: {SOURCE}\\nEnglish:'."
            )

    @classmethod
    def typed(cls, template: str | None, examples: Iterable[Sequence[str]] = ()) -> "Prompt":
        r"""Reads a prompt as it is typed in a shell, where `\n` stands for a line break.

        Spaces at its end are dropped, because a model's words begin with their space.
        """
        if template is not None:
            template = template.replace("\\n", "\n").rstrip(" ")
        pairs = tuple((_one_line(source), _one_line(target)) for source, target in examples)
        return cls(template, pairs)

    @classmethod
    def of(cls, described: dict[str, Any]) -> "Prompt":
        """Reads what `described` gave."""
        pairs = tuple((source, target) for source, target in described["examples"])
        return cls(described["template"], pairs)

    def described(self) -> dict[str, Any]:
        return {"template": self.template, "examples": [list(pair) for pair in self.examples]}

    @property
    def answer_lead(self) -> str:
        """What stands between the prompt and a translation: a space, unless a line begins."""
        return "" if self.template is None or self.template[-1].isspace() else " "

    def messages(self, source: str, languages: tuple[str, str]) -> list[Message]:
        """Returns the chat that asks for a translation. Each example is an earlier exchange.

        It has no system message, since some models' templates refuse one.
        """
        instruction = INSTRUCTION.format(
            source_language=english_name(languages[0]), target_language=variety_name(languages[1])
        )
        messages = []
        for example_source, example_target in self.examples:
            messages.append({"role": "user", "content": f"{instruction}\n\n{example_source}"})
            messages.append({"role": "assistant", "content": example_target})
        messages.append({"role": "user", "content": f"{instruction}\n\n{source}"})
        return messages

    def completion(self, source: str) -> str:
        """Returns the text that the model continues. An empty line follows each example."""
        assert self.template is not None
        shots = [
            f"{self.template.replace(SOURCE, example_source)}{self.answer_lead}{example_target}\n\n"
            for example_source, example_target in self.examples
        ]
        return "".join(shots) + self.template.replace(SOURCE, source)


def _one_line(text: str) -> str:
    return " ".join(text.split())
