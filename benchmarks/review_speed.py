"""The reviewer's time and memory, beside LaBSE's bare forward pass and beside CTranslate2.

    python benchmarks/review_speed.py T5_BUNDLE

Each contender runs in a process of its own, on one thread, from raw text, and is timed by its CPU
time after it has loaded. Two peers need onnx, onnxruntime and ctranslate2, and are left out if
those are not installed. --only names the contenders to run.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import inputs
from measure import peak_memory_mb, sized
from spa_nmt.review.encoder.sentences import encoder_folder

LINES = sized(200, small=2)
PEER_BATCH = 16
T5, T5_PREFIX = "google-t5/t5-small", "translate English to German: "

Work = Callable[[list[str], list[str]], Any]  # on sources and their translations


def batches(sources: list[str], translations: list[str]) -> Iterator[list[str]]:
    """Sorts the distinct texts by length, so that a peer wastes little on padding."""
    texts = sorted({*sources, *translations}, key=len)
    return (texts[start : start + PEER_BATCH] for start in range(0, len(texts), PEER_BATCH))


def reviewer(_: dict[str, str], precision: str = "int8") -> Work:
    from spa_nmt import Reviewer

    loaded = Reviewer(precision=precision, threads=1)
    return lambda sources, translations: loaded.review(sources, translations, "en", "de")


def reviewer_fp32(paths: dict[str, str]) -> Work:
    return reviewer(paths, "fp32")


def reviewer_numpy(paths: dict[str, str]) -> Work:
    os.environ["SPA_KERNELS"] = "0"
    return reviewer(paths)


def transformers_fp32(_: dict[str, str]) -> Work:
    import torch
    import transformers

    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    tokenizer = transformers.AutoTokenizer.from_pretrained(encoder_folder())
    model = transformers.AutoModel.from_pretrained(encoder_folder())
    return lambda *sides: [
        model(**tokenizer(batch, padding=True, return_tensors="pt")).pooler_output
        for batch in batches(*sides)
    ]


def onnx_runtime_int8(paths: dict[str, str]) -> Work:
    import numpy as np
    import onnxruntime

    from spa_nmt.review.encoder.bert import BertWeights
    from spa_nmt.review.encoder.sentences import load_tokenizer

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(f"{paths['peers']}/int8.onnx", settings)
    weights = BertWeights(encoder_folder())
    tokenizer = load_tokenizer(encoder_folder())
    tokenizer.enable_padding()

    def encode(batch: list[str]) -> Any:
        ids = np.array([encoding.ids for encoding in tokenizer.encode_batch(batch)])
        embedded = weights.embeddings(ids.ravel()).reshape(*ids.shape, -1)
        return session.run(None, {"embedded": embedded, "real": ids > 0})

    return lambda *sides: list(map(encode, batches(*sides)))


def translator_with_reviewer(paths: dict[str, str]) -> Work:
    from spa_nmt import Reviewer, Translator

    model = Translator.load(
        paths["model"], precision="int8", threads=1, reviewer=Reviewer(threads=1)
    )
    return lambda sources, _: model.translate(sources)


def ctranslate2_int8(paths: dict[str, str]) -> Work:
    import ctranslate2
    import tokenizers

    tokenizer = tokenizers.Tokenizer.from_file(f"{paths['peers']}/tokenizer.json")
    model = ctranslate2.Translator(f"{paths['peers']}/ct2", compute_type="int8", intra_threads=1)

    def translate(sources: list[str], _: list[str]) -> list[str]:
        tokens = [tokenizer.encode(T5_PREFIX + source).tokens for source in sources]
        results = model.translate_batch(tokens, beam_size=4, max_batch_size=PEER_BATCH)
        best = (map(tokenizer.token_to_id, result.hypotheses[0]) for result in results)
        return [tokenizer.decode(list(ids)) for ids in best]

    return translate


OURS = ("reviewer", "reviewer_fp32", "reviewer_numpy", "translator_with_reviewer")
CONVERTED_PEERS = ("onnx_runtime_int8", "ctranslate2_int8")
CONTENDERS = (*OURS, "transformers_fp32", *CONVERTED_PEERS)


def convert_for_peers(folder: Path) -> None:
    """Writes LaBSE's twelve layers for ONNX Runtime, and t5-small for CTranslate2."""
    import torch
    from ctranslate2.converters import TransformersConverter
    from huggingface_hub import hf_hub_download
    from onnxruntime.quantization import quantize_dynamic
    from transformers import BertModel

    class Forward(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.bert = BertModel.from_pretrained(encoder_folder(), attn_implementation="eager")
            self.bert.embeddings.word_embeddings = None  # 1.5 GB, which the caller reads by rows

        def forward(self, embedded: torch.Tensor, real: torch.Tensor) -> torch.Tensor:
            excluded = (real[:, None, None].float() - 1) * 1e4
            states = self.bert.embeddings(inputs_embeds=embedded)
            return self.bert.encoder(states, attention_mask=excluded).last_hidden_state

    network = Forward().eval()
    width = network.bert.config.hidden_size
    example = torch.zeros(2, 5, width), torch.ones(2, 5, dtype=torch.bool)
    axes = dict.fromkeys(("embedded", "real"), {0: "texts", 1: "tokens"})  # noqa: RUF024
    exported = folder / "fp32.onnx"
    torch.onnx.export(
        network, example, exported, input_names=list(axes), dynamic_axes=axes, dynamo=False
    )
    quantize_dynamic(exported, folder / "int8.onnx")
    TransformersConverter(T5).convert(str(folder / "ct2"), quantization="int8")
    shutil.copy(hf_hub_download(T5, "tokenizer.json"), folder)


def take_turn(name: str, paths: dict[str, str]) -> None:
    work = globals()[name](paths)
    sides = [list(side) for side in zip(*inputs.pairs(inputs.NEWS)[:LINES], strict=True)]
    work(["A sentence to warm up with."], ["Ein Satz zum Aufwärmen."])
    started = time.process_time()
    work(*sides)
    seconds = time.process_time() - started
    print(name, f"{seconds:.2f}", round(peak_memory_mb()), sep="\t")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", metavar="T5_BUNDLE")
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, default=CONTENDERS)
    options = parser.parse_args()
    names = options.only
    if not all(map(find_spec, ("onnx", "onnxruntime", "ctranslate2"))):
        names = [name for name in names if name not in CONVERTED_PEERS]
    with tempfile.TemporaryDirectory() as folder:
        if set(names) & set(CONVERTED_PEERS):
            convert_for_peers(Path(folder))
        paths = json.dumps({"model": options.model, "peers": folder})
        print("contender", "seconds", "peak_memory_mb", sep="\t", flush=True)
        for name in names:
            command = [sys.executable, __file__, "turn", name, paths]
            subprocess.run(command, env={**os.environ, "OMP_NUM_THREADS": "1"}, check=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["turn"]:
        take_turn(sys.argv[2], json.loads(sys.argv[3]))
    else:
        main()
