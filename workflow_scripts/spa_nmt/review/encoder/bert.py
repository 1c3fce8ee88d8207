"""The weights of a BERT encoder such as LaBSE, read from its folder a tensor at a time."""

import json
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open

from spa_nmt.common.errors import SpaError
from spa_nmt.common.files import read_json

FILES = ("config.json", "model.safetensors", "tokenizer.json")
ATTENTION_INPUTS = ("attention.self.query", "attention.self.key", "attention.self.value")
ATTENTION_OUTPUT = "attention.output.dense"
ATTENTION_NORM = "attention.output.LayerNorm"
UP = "intermediate.dense"
DOWN = "output.dense"
FINAL_NORM = "output.LayerNorm"
LINEAR_LAYERS = (*ATTENTION_INPUTS, ATTENTION_OUTPUT, UP, DOWN)
FIRST_NORM = "embeddings.LayerNorm"
POOLER = "pooler.dense"
_WORDS = "embeddings.word_embeddings.weight"
_TYPES = {"F32": "<f4", "F16": "<f2"}  # numpy's name for each
_LENGTH_BYTES = 8  # a file of tensors begins with the length of its header

# A low-rank update: for a linear layer's name, `up @ down` is added to its weights. The two
# factors are stored under that name with these endings.
Update = Mapping[str, np.ndarray]
UP_FACTOR = ".up"
DOWN_FACTOR = ".down"


def layer_name(index: int, part: str) -> str:
    return f"encoder.layer.{index}.{part}"


class BertWeights:
    """Opens the file anew for each read. Kept open, it holds every page that was read in memory."""

    def __init__(self, folder: Path, update: Update | None = None) -> None:
        self._update = update or {}
        for name in FILES:
            if not (folder / name).is_file():
                raise SpaError(f"The encoder in {folder} lacks {name}.", "Copy the whole of LaBSE.")
        config = read_json(folder / "config.json")
        if (config.get("model_type"), config.get("hidden_act")) != ("bert", "gelu"):
            raise SpaError(
                f"{folder} holds no BERT encoder.", "Name a folder with a copy of LaBSE."
            )
        self.width: int = config["hidden_size"]
        self.heads: int = config["num_attention_heads"]
        self.depth: int = config["num_hidden_layers"]
        self.most_tokens: int = config["max_position_embeddings"]
        self.epsilon: float = config["layer_norm_eps"]
        self._path = folder / "model.safetensors"
        try:
            with safe_open(self._path, "np") as file:
                names = file.keys()
                usable = [name for name in names if file.get_slice(name).get_dtype() in _TYPES]
        except SafetensorError:
            raise SpaError(
                f"{self._path} is damaged or incomplete.", "Delete it and fetch it again."
            ) from None
        self._stored_names = {name.removeprefix("bert."): name for name in usable}

    def _stored_name(self, name: str) -> str:
        if name not in self._stored_names:
            raise SpaError(f"{self._path} lacks {name} in fp32 or fp16.", "Use LaBSE's own file.")
        return self._stored_names[name]

    def array(self, name: str) -> np.ndarray:
        with safe_open(self._path, "np") as file:
            return file.get_tensor(self._stored_name(name)).astype(np.float32, copy=False)

    def pair(self, layer: str) -> tuple[np.ndarray, np.ndarray]:
        """Returns the weights and the bias of a linear layer or a norm."""
        weights = self.array(f"{layer}.weight")
        if layer + UP_FACTOR in self._update:
            up = self._update[layer + UP_FACTOR].astype(np.float32)
            down = self._update[layer + DOWN_FACTOR].astype(np.float32)
            if weights.shape != (len(up), down.shape[1]):
                raise SpaError(f"The head was not fitted to {self._path}.", "Use LaBSE's own file.")
            weights = weights + up @ down
        return weights, self.array(f"{layer}.bias")

    def layers(self, depth: int) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """Returns the weights and the bias of each linear layer and norm so far up, by name."""
        parts = (*LINEAR_LAYERS, ATTENTION_NORM, FINAL_NORM)
        names = [layer_name(index, part) for index in range(depth) for part in parts]
        return {name: self.pair(name) for name in (FIRST_NORM, *names)}

    def positions(self) -> np.ndarray:
        """Returns what is added to a word's embedding at each position of a single text."""
        first_type = self.array("embeddings.token_type_embeddings.weight")[0]
        return self.array("embeddings.position_embeddings.weight") + first_type

    @cached_property
    def _word_table(self) -> tuple[int, str]:
        """Where in the file the words' embeddings begin, and their type."""
        with self._path.open("rb") as file:
            header_bytes = int.from_bytes(file.read(_LENGTH_BYTES), "little")
            words = json.loads(file.read(header_bytes))[self._stored_name(_WORDS)]
        return _LENGTH_BYTES + header_bytes + words["data_offsets"][0], _TYPES[words["dtype"]]

    def embeddings(self, ids: Sequence[int]) -> np.ndarray:
        """Reads only these rows, since most of LaBSE is words that go unused.

        The library's slices would map the file, which takes as long as a whole layer does.
        """
        start, number_type = self._word_table
        tokens, places = np.unique(np.asarray(ids, int), return_inverse=True)
        rows = np.empty((len(tokens), self.width), number_type)
        with self._path.open("rb", buffering=0) as file:
            for row, token in zip(rows, tokens.tolist(), strict=True):
                file.seek(start + token * row.nbytes)
                if file.readinto(row.data) != row.nbytes:
                    raise SpaError(f"{self._path} lacks token {token}.", "Use LaBSE's own files.")
        return rows.astype(np.float32, copy=False)[places]
