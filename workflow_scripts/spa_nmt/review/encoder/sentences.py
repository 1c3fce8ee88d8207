"""LaBSE, fetched once, and run in the native code wherever that works."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import Protocol

import numpy as np
from tokenizers import Encoding, Tokenizer

from spa_nmt.common.errors import MOST_THREADS, SpaError, check_number, nearest
from spa_nmt.common.progress import log
from spa_nmt.kernels.library import default_threads, processors
from spa_nmt.review.encoder import bert, native_layers
from spa_nmt.review.encoder.bert import BertWeights, Update
from spa_nmt.review.encoder.native_layers import NativeLayers
from spa_nmt.review.encoder.numpy_layers import NumpyLayers

NAME = "sentence-transformers/LaBSE"
REVISION = "836121a0533e5664b21c7aacc5d22951f2b8b25b"
PRECISIONS = ("int8", "fp32")
_DEVICE_NAME = re.compile(r"auto|cpu|cuda(:[0-9]+)?")
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")

PathLike = str | os.PathLike[str]


class Layers(Protocol):
    """The encoder's layers in one backend."""

    name: str  # Backends with other names round differently.
    batch_tokens: int

    def states(self, texts: list[list[int]]) -> list[np.ndarray]:
        """Returns a [tokens, width] array for each text's ids."""


def encoder_folder(folder: PathLike | None = None) -> Path:
    """Returns the user's folder, or else the pinned LaBSE's, which it downloads if need be."""
    if folder is not None:
        if not Path(folder).is_dir():
            raise SpaError(
                f"The encoder {folder} is not a folder.", f"Name one with a copy of {NAME}."
            )
        return Path(folder)
    from huggingface_hub.constants import HF_HUB_CACHE  # Its functions are slow to import.

    cached = Path(HF_HUB_CACHE, f"models--{NAME.replace('/', '--')}", "snapshots", REVISION)
    if all((cached / name).is_file() for name in bert.FILES):
        return cached
    from huggingface_hub import snapshot_download

    log.info(f"Downloading {NAME} (1.9 GB, once)")
    try:
        return Path(snapshot_download(NAME, revision=REVISION, allow_patterns=list(bert.FILES)))
    except Exception as error:  # its HTTP client's errors share no base class with its own
        raise SpaError(
            f"{NAME} could not be fetched from Hugging Face: {str(error).strip()[:300]}\n"
            "A first use needs a network.",
            flag_advice="Or name a copy of the model with --encoder.",
        ) from None


def _files_identity(folder: Path) -> str:
    """Tells encoders apart without reading 1.9 GB. The pinned one is the same on every machine."""
    if folder.parts[-2:] == ("snapshots", REVISION):
        return REVISION
    paths = [(folder / name).resolve() for name in bert.FILES]
    return repr([(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in paths])


def load_tokenizer(folder: Path) -> Tokenizer:
    try:
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    except Exception as error:  # the library raises no narrower class
        raise SpaError(
            f"{folder / 'tokenizer.json'} is damaged ({error}).", "Copy it again."
        ) from None
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.encode_special_tokens = True  # so that [SEP] in a user's text stays text
    return tokenizer


def check_device(device: str) -> None:
    """Refuses a device that the encoder cannot use. Call it before anything is downloaded."""
    if not _DEVICE_NAME.fullmatch(device):
        raise SpaError(f"Unknown device '{device}'.", "Choose auto, cpu, cuda or cuda:N.")
    if not device.startswith("cuda"):
        return
    if not find_spec("torch"):
        raise SpaError(
            "The encoder needs torch to run on a GPU.",
            "Add it with `pip install torch`, or choose the device cpu.",
        )
    from spa_nmt.review.encoder.torch_layers import check_gpu

    check_gpu(device)


def _open_layers(weights: BertWeights, depth: int, precision: str, device: str) -> Layers:
    """`auto` is the CPU, so that a machine's GPU never changes a risk unasked."""
    if device.startswith("cuda"):
        from spa_nmt.review.encoder.torch_layers import TorchLayers

        return TorchLayers(weights, depth, device)
    if processors() and native_layers.fits(weights):
        processor = processors()[0]
        library = native_layers.native_library(processor, precision)
        if library:
            return NativeLayers(weights, depth, library, processor, precision)
    return NumpyLayers(weights, depth)


class SentenceEncoder:
    """Gives the states of texts. Threads may share it.

    With `depth` it runs only the first layers, and a head's `update` changes some of those. Only
    the native code heeds `precision`.
    """

    def __init__(
        self,
        folder: PathLike | None = None,
        precision: str = "int8",
        threads: int | None = None,
        depth: int | None = None,
        device: str = "cpu",
        update: Update | None = None,
    ) -> None:
        if precision not in PRECISIONS:
            raise SpaError(
                f"The encoder cannot run in {precision}.", nearest(precision, PRECISIONS)
            )
        if threads is not None:
            check_number("threads", threads, 1, MOST_THREADS, whole=True)
        folder = encoder_folder(folder)
        self.weights = BertWeights(folder, update)
        self.tokenizer = load_tokenizer(folder)
        self.layers = _open_layers(self.weights, depth or self.weights.depth, precision, device)
        # Whatever changes its states changes this, but for the update, which is the head's.
        self.identity = f"{_files_identity(folder)} {self.layers.name}"
        self._threads = 1  # numpy and torch have threads of their own
        if isinstance(self.layers, NativeLayers):
            self._threads = threads or default_threads()

    def encode(self, text: str) -> Encoding:
        """Tokenizes a text. Half an emoji, which JSON can carry, counts as a space."""
        return self.tokenizer.encode(_LONE_SURROGATE.sub(" ", text))

    def states(self, texts: list[list[int]]) -> list[np.ndarray]:
        """Returns a [tokens, width] array for each text's ids."""
        order = sorted(range(len(texts)), key=lambda place: len(texts[place]))  # for less padding
        batches: list[list[list[int]]] = []
        room = 0
        for place in order:
            if len(texts[place]) > room:
                batches.append([])
                room = self.layers.batch_tokens
            batches[-1].append(texts[place])
            room -= len(texts[place])
        with ThreadPoolExecutor(self._threads) as pool:
            encoded = chain.from_iterable(pool.map(self.layers.states, batches))
            by_place = dict(zip(order, encoded, strict=True))
        return [by_place[place] for place in range(len(texts))]

    @cached_property
    def _pooler(self) -> tuple[np.ndarray, np.ndarray]:
        return self.weights.pair(bert.POOLER)

    def pooled(self, texts: list[str]) -> np.ndarray:
        """Returns LaBSE's own vector of length 1 for each text, from its first 512 tokens."""
        most = self.weights.most_tokens
        first_states = np.empty((len(texts), self.weights.width), np.float32)
        for start in range(0, len(texts), 256):
            encoded = [self.encode(text).ids for text in texts[start : start + 256]]
            cut = [[*ids[:-1][: most - 1], ids[-1]] for ids in encoded]
            first_states[start : start + 256] = [states[0] for states in self.states(cut)]
        matrix, bias = self._pooler
        vectors = np.tanh(first_states @ matrix.T + bias)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
