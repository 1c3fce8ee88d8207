"""One contender's turn at t5-small, from raw text to raw text, in a process that imports only what it needs.

python contenders.py '{"who": ..., "model": ..., "lines": FILE, "threads": N, ...}'
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

NAME, PREFIX, BEAM = "google-t5/t5-small", "translate English to German: ", 4
Translate = Callable[[list[str]], list[dict[str, Any]]]


def ours(
    model: str, threads: int, precision: str, backend: str = "auto", device: str = "cpu"
) -> Translate:
    from spa_nmt import Translator

    translator = Translator.load(
        model, device, precision, threads=threads, backend=backend, split=False, markup=False
    )
    return lambda lines: [
        {"text": row.translation, "tokens": len(row.tokens), "ood_score": row.ood_score}
        | {"TU": row.beam_total_uncertainty, "KU": row.beam_knowledge_uncertainty}
        for row in translator.translate(lines)
    ]


def ctranslate2(
    model: str,
    threads: int,
    batch: int,
    workers: int = 1,
    precision: str = "int8",
    device: str = "cpu",
) -> Translate:
    sys.modules.update(
        torch=None, transformers=None
    )  # which its converters would import, at a cost in memory
    import ctranslate2
    import tokenizers

    tokenizer = tokenizers.Tokenizer.from_file(f"{model}/tokenizer.json")
    peer = ctranslate2.Translator(
        model,
        device,
        compute_type=precision,
        inter_threads=workers,
        intra_threads=threads // workers,
    )

    def translate(lines: list[str]) -> list[dict[str, Any]]:
        found = peer.translate_batch(
            [tokenizer.encode(PREFIX + line).tokens for line in lines],
            beam_size=BEAM,
            max_batch_size=batch,
        )
        every = ([tokenizer.token_to_id(token) for token in own.hypotheses[0]] for own in found)
        return [{"text": tokenizer.decode(ids), "tokens": len(ids)} for ids in every]

    return translate


def transformers(
    model: str, threads: int, batch: int, precision: str = "float32", device: str = "cpu"
) -> Translate:
    import torch
    import transformers

    torch.set_num_threads(threads)
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    peer = transformers.AutoModelForSeq2SeqLM.from_pretrained(model, dtype=precision).to(device)

    def translate(lines: list[str]) -> list[dict[str, Any]]:
        order, found = sorted(range(len(lines)), key=lambda place: len(lines[place])), {}
        for places in (order[start : start + batch] for start in range(0, len(order), batch)):
            inputs = tokenizer(
                [PREFIX + lines[place] for place in places], padding=True, return_tensors="pt"
            ).to(device)
            for place, ids in zip(
                places,
                peer.generate(**inputs, num_beams=BEAM, early_stopping=True, max_length=300),
                strict=True,
            ):
                found[place] = {
                    "text": tokenizer.decode(ids, skip_special_tokens=True),
                    "tokens": int((ids > 1).sum()),
                }
        return [found[place] for place in range(len(lines))]

    return translate


def main(who: str, lines: str, singly: bool = False, **settings: Any) -> dict[str, Any]:
    """One thread on a CPU is timed by its CPU time, which a busy machine disturbs less."""
    translate, texts = globals()[who](**settings), Path(lines).read_text().splitlines()
    clock = (
        time.process_time
        if settings["threads"] == 1 and settings.get("device", "cpu") == "cpu"
        else time.perf_counter
    )
    translate(["A sentence to warm up with."])
    rows, seconds = [], []
    for some in (
        [[text] for text in texts]
        if singly
        else [texts[n : n + 500] for n in range(0, len(texts), 500)]
    ):
        started = clock()
        rows += translate(some)
        seconds.append(clock() - started)
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
    return {"rows": rows, "seconds": seconds, "peak": peak}


if __name__ == "__main__":
    print(json.dumps(main(**json.loads(sys.argv[1]))))
