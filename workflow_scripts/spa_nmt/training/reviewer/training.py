"""Trains the network, and keeps its state in a folder, so that a fit that is stopped goes on."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from spa_nmt.common.files import atomic
from spa_nmt.common.progress import Ticker
from spa_nmt.training.reviewer.batches import Encoded, by_length
from spa_nmt.training.reviewer.network import PAIR_HIDDEN, Network
from spa_nmt.training.reviewer.objectives import Objective

_WARM_UP = 100  # updates
_SAVED_EVERY = 200  # updates


@dataclass(frozen=True)
class Settings:
    updates: int = 4200
    last_share: float = 0.4  # of the updates, over which the rates fall to zero
    comparison_rate: float = 1e-3
    update_rate: float = 7e-4
    weight_decay: float = 0.05
    seed: int = 0

    def rate_factor(self, update: int) -> float:
        falling = (self.updates - update) / (self.last_share * self.updates)
        return min((update + 1) / _WARM_UP, 1.0, falling)


class Lesson(NamedTuple):
    """An objective, and the first update that has it."""

    objective: Objective
    start: int = 0


def train(network: Network, lessons: list[Lesson], settings: Settings, saved: Path) -> None:
    """Goes on from the file `saved`, if there is one, exactly as if it had never stopped."""
    rates = (settings.comparison_rate, settings.update_rate)
    parts = (network.comparison, network.update)
    optimiser = torch.optim.AdamW(
        [{"params": part.parameters()} for part in parts],
        betas=(0.9, 0.98),
        weight_decay=settings.weight_decay,
        fused=True,
    )
    done = 0
    if saved.is_file():
        done, weights, moments = torch.load(saved, weights_only=True)
        network.load_state_dict(weights)
        optimiser.load_state_dict(moments)
    streams = [
        _batches_after(done, lesson, np.random.default_rng([settings.seed, place]))
        for place, lesson in enumerate(lessons)
    ]
    tick = Ticker()
    for update in range(done, settings.updates):
        for group, rate in zip(optimiser.param_groups, rates, strict=True):
            group["lr"] = rate * settings.rate_factor(update)
        optimiser.zero_grad()
        for lesson, stream in zip(lessons, streams, strict=True):
            if update >= lesson.start:
                lesson.objective.loss(network, next(stream)).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        done = update + 1
        if done % _SAVED_EVERY == 0 or done == settings.updates:
            with atomic(saved) as partial:
                torch.save((done, network.state_dict(), optimiser.state_dict()), partial)
        tick(f"Update {done:,} of {settings.updates:,}")


def _batches_after(done: int, lesson: Lesson, rng: np.random.Generator) -> Iterator[np.ndarray]:
    return islice(lesson.objective.batches(rng), max(0, done - lesson.start), None)


@torch.no_grad()
def summarise(network: Network, pairs: Encoded) -> np.ndarray:
    """Returns each pair's summary, from which the network has its two logits."""
    lengths = pairs.lengths.max(0)
    summaries = np.empty((len(pairs), PAIR_HIDDEN), np.float32)
    for chosen in by_length(np.argsort(lengths, kind="stable"), lengths, 3000):
        summaries[chosen] = network(pairs.batch(chosen)).summary.numpy()
    return summaries
