"""What the head learns from: made errors, people's ratings, and errors that people marked."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from spa_nmt.training.reviewer import token_labels
from spa_nmt.training.reviewer.batches import UNKNOWN, Batch, Encoded, StateStore, by_length
from spa_nmt.training.reviewer.examples import SOUND, Group
from spa_nmt.training.reviewer.network import Network, Outputs, risk_from
from spa_nmt.training.reviewer.real_error_origins import SEVERITIES, JudgedPair
from spa_nmt.training.reviewer.sources import Rating, readable

LABELS = (SOUND, *SEVERITIES)  # of a judged pair, from the best to the worst
# How much of a translation each kind of made error spoils, from 0 to 1.
_SEVERITY = {
    **dict.fromkeys(("unrelated", "nonsense"), 1.0),
    **dict.fromkeys(("negation", "opposite"), 0.5),
    **dict.fromkeys(("hypernym", "dropped_modifier", "tense"), 0.2),
}
USUAL_SEVERITY = 0.35
_SMOOTHING = 0.02  # volunteers' translations have faults, and some made errors would pass
# For each of LABELS, the probability of being wrong that is asked for, and its weight. The judged
# sets hold far more errors than most texts do, so a sound pair weighs more.
_JUDGED_TARGETS = torch.tensor([0.02, 0.3, 0.9, 0.98])
_JUDGED_WEIGHTS = torch.tensor([3.0, 0.5, 1.0, 1.0])
_TURNS = {"bio_mqm": 2}  # for each turn of another set, as it has far more distinct sentences
_MOST_TOGETHER = 4  # translations of one source


class Objective(Protocol):
    def batches(self, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Yields the places of some of its pairs, without end."""

    def loss(self, network: Network, chosen: np.ndarray) -> Tensor: ...


class MadeErrors:
    """Sound pairs, each beside the wrong ones that were made from it."""

    batch_tokens = 2000

    def __init__(self, groups: Sequence[Group], store: StateStore) -> None:
        made = [example for group in groups for example in group.examples]
        group_sizes = np.array([len(group.examples) for group in groups])
        self._groups = np.split(np.arange(len(made)), group_sizes.cumsum()[:-1])
        wrong = np.array([example.kind != SOUND for example in made])
        severity = [_SEVERITY.get(example.kind, USUAL_SEVERITY) for example in made]
        # A sound example weighs as much as its wrong ones, so that no text is suspect by itself.
        weight = np.where(wrong, 1, np.maximum(1, group_sizes.repeat(group_sizes) - 1))
        self._labels = torch.tensor(np.stack([wrong, severity, weight])).float()
        pairs = [(example.source, example.translation) for example in made]
        labels = [token_labels.of_made(example, store) for example in made]
        self._encoded = Encoded(pairs, store, labels)

    def batches(self, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Keeps a group's examples together, so that each update contrasts like with like."""
        return _batches(self._groups, self._encoded, self.batch_tokens, rng)

    def loss(self, network: Network, chosen: np.ndarray) -> Tensor:
        batch = self._encoded.batch(chosen)
        outputs = network(batch)
        wrong, severity, weight = self._labels[:, torch.from_numpy(chosen)]
        target = wrong * (1 - 2 * _SMOOTHING) + _SMOOTHING
        pair_loss = cross_entropy(outputs.wrong, target, weight)
        severity_loss = cross_entropy(outputs.severity, severity, wrong)
        return pair_loss + 0.2 * severity_loss + _token_loss(outputs, batch)


class Ratings:
    """Machine translations with their raters' scores, for each language pair."""

    batch_tokens = 750

    def __init__(self, ratings: dict[str, list[Rating]], store: StateStore) -> None:
        listed = [rating for of_pair in ratings.values() for rating in of_pair]
        self._members = _places_by([pair for pair, of_pair in ratings.items() for _ in of_pair])
        self._labels = torch.tensor([(rating.mean, rating.z_mean) for rating in listed]).T
        self._encoded = Encoded([(rating.source, rating.translation) for rating in listed], store)

    def batches(self, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Takes the language pairs in turn, since z-scores can be compared only within one."""
        streams = [
            _batches(list(members[:, None]), self._encoded, self.batch_tokens, rng)
            for members in self._members
        ]
        return map(next, cycle(streams))

    def loss(self, network: Network, chosen: np.ndarray) -> Tensor:
        """Asks the risk to follow the z-scores, and to lie at the level of the raw ratings."""
        outputs = network(self._encoded.batch(chosen))
        risk = risk_from(outputs.wrong, outputs.severity)
        means, z_means = self._labels[:, torch.from_numpy(chosen)]
        levels = ((100 - means) / 80).clamp(0.03, 0.97)
        return disagreement(risk, z_means) + functional.binary_cross_entropy(risk, levels)


class RealErrors:
    """Translations whose errors people marked, for each set."""

    batch_tokens = 1300

    def __init__(self, sets: dict[str, list[JudgedPair]], store: StateStore) -> None:
        listed = [pair for of_set in sets.values() for pair in of_set]
        self._set_of = np.array([name for name, of_set in sets.items() for _ in of_set])
        self._of_source = _places_by([pair.source for pair in listed])
        self._grades = torch.tensor([LABELS.index(pair.label) for pair in listed])
        pairs = [(readable(pair.source), readable(pair.translation)) for pair in listed]
        self._encoded = Encoded(pairs, store, token_labels.of_judged(listed, store))

    def batches(self, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Takes the sets in turn, since each has its own standard, and a source's rows together."""
        groups: dict[str, list[np.ndarray]] = defaultdict(list)
        for members in self._of_source:
            parts = -(-len(members) // _MOST_TOGETHER)
            groups[self._set_of[members[0]]] += np.array_split(rng.permutation(members), parts)
        streams = []
        for name, of_set in groups.items():
            stream = _batches(of_set, self._encoded, self.batch_tokens, rng)
            streams += [stream] * _TURNS.get(name, 1)
        return map(next, cycle(streams))

    def loss(self, network: Network, chosen: np.ndarray) -> Tensor:
        batch = self._encoded.batch(chosen)
        outputs = network(batch)
        grades = self._grades[torch.from_numpy(chosen)]
        pair_loss = cross_entropy(outputs.wrong, _JUDGED_TARGETS[grades], _JUDGED_WEIGHTS[grades])
        return pair_loss + misordering(outputs.wrong, grades) + _token_loss(outputs, batch)


def _places_by(keys: Sequence[str]) -> list[np.ndarray]:
    """Returns the places of each distinct key."""
    places = defaultdict(list)
    for place, key in enumerate(keys):
        places[key].append(place)
    return list(map(np.array, places.values()))


def _batches(
    groups: list[np.ndarray], pairs: Encoded, most_tokens: int, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Yields batches of pairs of about one length, in which a group's pairs follow each other."""
    lengths = pairs.lengths.max(0)
    longest = np.array([lengths[group].max() for group in groups])
    while True:
        order = np.argsort(longest * rng.uniform(1, 1.3, len(groups)))
        ordered = np.concatenate([groups[place] for place in order])
        batches = list(by_length(ordered, lengths, most_tokens))
        yield from (batches[place] for place in rng.permutation(len(batches)))


def cross_entropy(logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    losses = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    return (losses * weights).sum() / weights.sum().clamp(1)


def _token_loss(outputs: Outputs, batch: Batch) -> Tensor:
    labels = batch.token_labels
    return cross_entropy(outputs.tokens, labels.clamp(0).float(), labels != UNKNOWN)


def misordering(logits: Tensor, grades: Tensor) -> Tensor:
    """Returns the mean of log(1 + exp(better - worse)), weighted by how far the grades differ."""
    gaps = (grades[:, None] - grades).clamp(0)
    differences = logits[:, None] - logits
    return cross_entropy(differences, torch.ones_like(differences), gaps)


def disagreement(risk: Tensor, z_means: Tensor) -> Tensor:
    """Returns 1 less the Pearson correlation of the risk with the raters' displeasure."""
    return 1 - functional.cosine_similarity(risk - risk.mean(), z_means.mean() - z_means, dim=0)
