"""The recipe of the head: the comparison alone, then the encoder too, then the severity."""

from dataclasses import asdict

import numpy as np
import torch

from spa_nmt.common.files import value_hash
from spa_nmt.common.progress import log
from spa_nmt.training.reviewer import finishing
from spa_nmt.training.reviewer.batches import StateStore
from spa_nmt.training.reviewer.datasets import Dataset
from spa_nmt.training.reviewer.network import Network
from spa_nmt.training.reviewer.objectives import MadeErrors, Ratings, RealErrors
from spa_nmt.training.reviewer.severity import refit_severity
from spa_nmt.training.reviewer.training import Lesson, Settings, train
from spa_nmt.training.reviewer.validation import Validation

# Of the second stage's updates, the last ones that have real errors. There are so few of those
# that the encoder would learn them by heart if it saw them throughout.
REAL_SHARE = 1 / 3


def fit_network(
    data: Dataset, validation: Validation, store: StateStore, layers: range, settings: Settings
) -> tuple[Network, np.ndarray]:
    """Returns the network that updates these layers, and its logits for the validation cases.

    The store's encoder ends just below those layers.
    """
    made = Lesson(MadeErrors(data.groups, store))
    rated = Lesson(Ratings(data.ratings, store))
    real = Lesson(RealErrors(data.judged, store))
    data_hash = value_hash([data.groups, data.ratings, data.judged])

    def run(stage: str, network: Network, lessons: list[Lesson]) -> None:
        log.info(f"Training {stage}")
        inputs = [stage, data_hash, store.identity, layers.stop, asdict(settings)]
        train(network, lessons, settings, store.work.path("training", inputs, ".pt"))

    torch.manual_seed(settings.seed)
    frozen = Network(store.encoder.weights, range(layers.start, layers.start))
    network = Network(store.encoder.weights, layers)
    run("the comparison alone", frozen, [made, rated, real])
    _log_figures(validation, validation.logits(frozen))
    network.comparison.load_state_dict(frozen.comparison.state_dict())
    first_real = round((1 - REAL_SHARE) * settings.updates)
    run("the encoder's update", network, [made, rated, real._replace(start=first_real)])
    summaries = validation.summaries(network)
    _log_figures(validation, network.logits_of(summaries))

    log.info("Fitting the severity again")
    refit_severity(network, validation, summaries)
    logits = network.logits_of(summaries)
    _log_figures(validation, logits)
    return network, logits


def _log_figures(validation: Validation, logits: np.ndarray) -> None:
    figures = validation.figures(finishing.meaning_scale(validation, logits), logits)
    log.info("\n".join(f"{name}: {value:.1f}" for name, value in figures.items()))
