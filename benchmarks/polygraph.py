"""Times LM-Polygraph's token entropy for language_models.py, in an environment of its own.

It reads its job as JSON, and prints the seconds. It runs only the two calculators that the
estimator needs, and leaves out the attention maps that they keep by default.
"""

import json
import sys
import time

import torch
from lm_polygraph import WhiteboxModel
from lm_polygraph.estimators import TokenEntropy
from lm_polygraph.stat_calculators import EntropyCalculator, GreedyProbsCalculator
from transformers import AutoModelForCausalLM, AutoTokenizer

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def token_entropies(model: WhiteboxModel, requests: list[tuple[list[dict], int]]) -> list:
    """It has one length limit for a batch, so that is the batch's highest."""
    chats, limits = zip(*requests, strict=True)
    greedy = GreedyProbsCalculator(output_attentions=False, n_alternatives=1)
    statistics = greedy({}, list(chats), model, max_new_tokens=max(limits))
    return TokenEntropy()(EntropyCalculator()(statistics))


def main() -> None:
    job = json.load(sys.stdin)
    torch.set_num_threads(job["threads"])
    network = AutoModelForCausalLM.from_pretrained(job["model"], dtype=DTYPES[job["precision"]])
    tokenizer = AutoTokenizer.from_pretrained(job["model"], padding_side="left")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    model = WhiteboxModel(network, tokenizer, job["model"], instruct=True)
    requests = sorted(job["requests"], key=lambda request: request[1])
    size = job["batch_size"]
    clock = time.process_time if job["cpu_time"] else time.perf_counter

    token_entropies(model, [(requests[0][0], 3)])  # to warm up
    started = clock()
    for start in range(0, len(requests), size):
        token_entropies(model, requests[start : start + size])
    print(clock() - started)


if __name__ == "__main__":
    main()
