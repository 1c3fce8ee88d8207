"""Batched beam search, token for token as fairseq's. An ensemble decodes with its mean probabilities.

A node is one beam at one step. The search only records nodes, and hypotheses are traced back afterwards, so
a step needs nothing from the host.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from spa_nmt import kernels
from spa_nmt.backends.torch.forcing import mean_log_probs
from spa_nmt.kernels.tensors import block_rows, chunk_rows, spans, top_k
from spa_nmt.models.network import Memory, Network
from spa_nmt.records import Hypothesis
from spa_nmt.text.tokenizer import SpecialIds

GPU_CHECK_EVERY = 8  # steps between looks at which sentences are finished


@dataclass
class Found:
    hypotheses: list[list[Hypothesis]]  # for each sentence, best first
    nodes: list[list[list[int]]]  # for each hypothesis, the node that predicted each token
    states: list[Tensor]  # for each member, [nodes, d]


def likeliest(
    logits: Tensor, count: int, first: bool, special: SpecialIds
) -> tuple[Tensor, Tensor, Tensor]:
    """Each row's `count` likeliest tokens, their log-probabilities, and the end token's. It spoils `logits`.

    Padding is never among them, and nor is the end token at the `first` step.
    """
    (rows, size), ending = logits.shape, logits[:, special.end, None].clone()
    count, banned = min(count, size), [special.pad, special.end if first else special.pad]
    if kernels.fusable(logits):
        top, log_sum = logits.new_empty(rows, count), logits.new_empty(rows, 1)
        tokens = torch.empty(rows, count, dtype=torch.int64)
        kernels.call("top_logits", rows, size, logits, count, *banned, top, tokens, log_sum)
    else:
        blocks = spans(rows, block_rows(size, logits.device))
        log_sum = torch.cat([logits[block].logsumexp(-1, keepdim=True) for block in blocks])
        for token in banned:
            logits[:, token] = -torch.inf
        top, tokens = top_k(logits, count)
    return tokens, top - log_sum, ending - log_sum


def _continuations(
    networks: Sequence[Network], states: list[Tensor], count: int, first: bool
) -> list[Tensor]:
    """`likeliest` for each beam, in chunks, since fresh memory for a large batch's logits is slow to come by."""
    parts = []
    for rows in spans(
        len(states[0]), chunk_rows(networks[0].vocabulary_size, states[0].device, small=True)
    ):
        own = [member[rows] for member in states]
        logits = networks[0].logits(own[0]) if len(networks) == 1 else mean_log_probs(networks, own)
        parts.append(likeliest(logits, count, first, networks[0].special))
    return [torch.cat(columns) for columns in zip(*parts, strict=True)]


def beam_search(
    networks: Sequence[Network],
    memories: Sequence[Memory],
    limits: Sequence[int],
    beam: int,
    lenpen: float,
) -> Found:
    """`limits` is each sentence's most tokens, without the end token."""
    device, end = networks[0].device, networks[0].special.end
    caches = [
        network.begin(memory, beam) for network, memory in zip(networks, memories, strict=True)
    ]
    sentences, limit = torch.arange(len(limits), device=device), torch.tensor(limits, device=device)
    missing = torch.full_like(limit, beam)
    tokens = torch.full((len(limits), beam), networks[0].special.target_start[-1], device=device)
    origins, arrivals = torch.full_like(tokens, -1), torch.zeros(tokens.shape, device=device)
    scores = torch.zeros(tokens.shape, device=device)
    scores[:, 1:] = -torch.inf
    trace: dict[str, list[Tensor]] = defaultdict(list)
    kept: list[list[Tensor]] = [[] for _ in networks]
    nodes = 0
    for step in range(max(limits) + 1):
        rows = len(tokens)
        distinct = beam if step else 1
        states = [cache.step(tokens[:, :distinct]) for cache in caches]
        for history, own in zip(kept, states, strict=True):
            history.append(own.expand(-1, beam, -1).flatten(0, 1))
        best = _continuations(networks, [own.flatten(0, 1) for own in states], 2 * beam, step == 0)
        options, log_probs, ending = (x.view(rows, distinct, -1).expand(-1, beam, -1) for x in best)
        width = options.shape[2]
        if step >= min(limits):
            last = (limit <= step)[:, None, None]
            options = options.masked_fill(last, end)
            log_probs = torch.where(
                last, torch.nn.functional.pad(ending, (0, width - 1), value=-torch.inf), log_probs
            )
        totals, places = (scores[..., None] + log_probs).flatten(1).topk(2 * beam)  # [B, 2K]
        options, log_probs = (
            options.flatten(1).gather(1, places),
            log_probs.flatten(1).gather(1, places),
        )
        parents = places // width
        parent_nodes = (
            parents + torch.arange(nodes, nodes + rows * beam, beam, device=device)[:, None]
        )
        nodes += rows * beam

        # An end token among the K best finishes a hypothesis, until the sentence has K.
        ends = ((options == end) & totals.isfinite())[:, :beam]
        ends &= ends.cumsum(1) <= missing[:, None]
        missing = (missing - ends.sum(1)).masked_fill_(limit <= step, 0)
        recorded = {"token": tokens, "origin": origins, "arrival": arrivals, "ends": ends}
        recorded |= {
            "sentence": sentences[:, None].expand(-1, beam),
            "end_origin": parent_nodes[:, :beam],
        }
        for name, values in {**recorded, "end_arrival": log_probs[:, :beam]}.items():
            trace[name].append(values.flatten())

        going = (
            (options == end).int().sort(dim=1, stable=True).indices[:, :beam]
        )  # the K best that do not end
        tokens, scores, origins, arrivals = (
            x.gather(1, going) for x in (options, totals, parent_nodes, log_probs)
        )
        for cache in caches:
            cache.reorder(parents.gather(1, going))
        if device.type == "cpu" or step % GPU_CHECK_EVERY == GPU_CHECK_EVERY - 1:
            open_rows = missing.nonzero()[:, 0]
            if not len(open_rows):
                break
            if len(open_rows) <= 0.85 * rows:  # dropping rows copies the cache
                for cache in caches:
                    cache.keep(open_rows)
                tokens, scores, origins, arrivals, sentences, limit, missing = (
                    x[open_rows]
                    for x in (tokens, scores, origins, arrivals, sentences, limit, missing)
                )
    traced = _trace_back(
        {name: torch.cat(parts).tolist() for name, parts in trace.items()}, len(limits), lenpen, end
    )
    hypotheses = [[hypothesis for hypothesis, _ in found] for found in traced]
    return Found(
        hypotheses,
        [[path for _, path in found] for found in traced],
        [torch.cat(history) for history in kept],
    )


def _trace_back(
    trace: dict[str, list], sentences: int, lenpen: float, end: int
) -> list[list[tuple[Hypothesis, list[int]]]]:
    found: list[list[tuple[Hypothesis, list[int]]]] = [[] for _ in range(sentences)]
    for place in np.flatnonzero(trace["ends"]):
        path = [trace["end_origin"][place]]
        while trace["origin"][path[-1]] >= 0:
            path.append(trace["origin"][path[-1]])
        path.reverse()
        ids = [*(trace["token"][node] for node in path[1:]), end]
        log_probs = np.array(
            [*(trace["arrival"][node] for node in path[1:]), trace["end_arrival"][place]],
            np.float32,
        )
        found[trace["sentence"][place]].append((Hypothesis(ids, log_probs), path))
    return [
        sorted(own, key=lambda item: -item[0].log_prob / len(item[0].ids) ** lenpen)
        for own in found
    ]
