"""What adapters on a frozen model cost in disk space, in operations and in a GPU's memory."""

from typing import NamedTuple

from spa_nmt.pipeline.config.adapters import LARGE_MODEL
from spa_nmt.pipeline.config.basics import Config, languages, prompt_of
from spa_nmt.text.prompts import Prompt

ADAPTER_WEIGHT_BYTES = 4
TRAINED_COPIES = 4  # of an adapter: its weights, their gradient and Adam's two moments
PROMPT_CHARACTERS_PER_TOKEN = 4
CHAT_TOKENS_PER_MESSAGE = 5  # which mark its start, its role and its end


class Memory(NamedTuple):
    """The bytes that one process of a training job holds."""

    base: float  # of which `fsdp` gives each GPU a share
    adapter: float
    activations: float


class AdapterCosts:
    """With `modules`, an adapter is smaller than these figures, which count every linear layer."""

    def __init__(self, config: Config, sentence_tokens: float) -> None:
        """`sentence_tokens` is the mean length of a target. A source is taken to be as long."""
        self._config = config
        self._model = config["pretrained"]["huggingface"]
        self._adapter = config["pretrained"]["adapter"]
        self._training = config["training"]
        self._sentence_tokens = sentence_tokens

    @property
    def base_bytes(self) -> int:
        """On the disk, where it keeps the precision that it came in."""
        return self._model["parameters"] * self._model["bytes_per_weight"]

    @property
    def head_parameters(self) -> int:
        vocabulary_size = self._model["vocabulary_size"]
        return (
            self._adapter["scale_rank"] * (self._model["dim"] + vocabulary_size) + vocabulary_size
        )

    def checkpoint_bytes(self, has_head: bool) -> int:
        parameters = self._adapter["rank"] * self._model["linear_widths"]
        if has_head:
            parameters += self.head_parameters
        return ADAPTER_WEIGHT_BYTES * parameters

    @property
    def training_passes(self) -> int:
        """Frozen weights need no gradient, so the backward pass costs one forward pass."""
        return 3 if self._training.get("recompute") else 2

    @property
    def uses_tensor_cores(self) -> bool:
        """Whether a GPU's time goes into large products of 16-bit numbers."""
        return self._model["parameters"] >= LARGE_MODEL and self._training["precision"] != "fp32"

    def positions_per_token(self, reads_each_prompt: bool = False) -> float:
        """Returns how many positions go through the whole model for one target token.

        A language model also reads the source with all its layers. The start of its prompt is read
        once for a batch, unless it `reads_each_prompt`.
        """
        if not prompt_of(self._config):
            return 1
        return 2 + (self._prompt_tokens() / self._sentence_tokens if reads_each_prompt else 0)

    def _prompt_tokens(self) -> float:
        prompt = Prompt.of(self._config["pretrained"]["prompt"])
        if prompt.template is not None:
            return len(prompt.completion("")) / PROMPT_CHARACTERS_PER_TOKEN
        messages = prompt.messages("", languages(self._config))
        characters = sum(len(message["content"]) for message in messages)
        return characters / PROMPT_CHARACTERS_PER_TOKEN + CHAT_TOKENS_PER_MESSAGE * len(messages)

    def training_positions_per_token(self) -> float:
        """`recompute` and `fsdp` train without a cache, so each pair has a whole prompt."""
        lacks_cache = self._training.get("recompute") or self._training.get("fsdp")
        return self.positions_per_token(reads_each_prompt=bool(lacks_cache))

    def training_memory(self) -> Memory:
        """The activations are the input and the output of each linear map, at each position.

        With `recompute` they are those of one layer, and the input of each of the others.
        """
        number_bytes = 4 if self._training["precision"] == "fp32" else 2
        kept_numbers = self._model["linear_widths"]
        if self._training.get("recompute"):
            layers = self._model["layers"]
            kept_numbers = kept_numbers / layers + layers * self._model["dim"]
        positions = self._training["max_tokens"] * self.training_positions_per_token()
        return Memory(
            base=number_bytes * self._model["parameters"],
            adapter=TRAINED_COPIES * self.checkpoint_bytes(has_head=True),
            activations=number_bytes * kept_numbers * positions,
        )
