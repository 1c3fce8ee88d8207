"""Shrinks a config to its preflight: the same kinds of job, on a little text, for a few updates.

Whatever decides a job's memory stays as it is: the model, the size of its vocabulary, the batch,
the precision, the beam and the number of models in an ensemble.
"""

import copy
from dataclasses import asdict, dataclass
from itertools import islice

from spa_nmt.pipeline.config.basics import Config, as_list
from spa_nmt.pipeline.config.defaults import expected_vocabulary_size
from spa_nmt.pipeline.config.inputs import has_references

NAME_SUFFIX = "+preflight"  # no experiment's name has a "+", so no real results can be in the way
EPOCHS = 2  # some faults show only when training goes on after a validation
UPDATES_BY_DEVICE = {"cpu": 4, "cuda": 10}  # in an epoch
TEST_SENTENCES_BY_DEVICE = {"cpu": 20, "cuda": 300}
LEAST_VALID_SENTENCES = 50  # enough to calibrate at LEAST_FALSE_ALARM_RATE
LEAST_FALSE_ALARM_RATE = 0.05
MOST_CHOICES = 2  # of the values of a setting that is chosen on validation data
MOST_RESAMPLES = 50


@dataclass(frozen=True)
class Preflight:
    """How much a preflight reads and trains. Its config holds this under `preflight`."""

    training_tokens: int  # the pairs are cut short, or repeated, to this many tokens
    vocabulary_size: int  # a dictionary learnt from so few pairs is filled up to this size
    valid_sentences: int
    test_sentences: int
    rated_rows: int = 40
    pairs: int = 300
    trained_members: int = 2  # a larger ensemble is made of copies of these

    @classmethod
    def of(cls, config: Config) -> "Preflight | None":
        return cls(**config["preflight"]) if "preflight" in config else None


def preflight_config(real_config: Config) -> Config:
    config = copy.deepcopy(real_config)
    device = config["engine"]["device"]
    preflight = Preflight(
        training_tokens=UPDATES_BY_DEVICE[device] * config["training"]["batch_tokens"],
        vocabulary_size=expected_vocabulary_size(config),
        valid_sentences=max(LEAST_VALID_SENTENCES, TEST_SENTENCES_BY_DEVICE[device]),
        test_sentences=TEST_SENTENCES_BY_DEVICE[device],
    )
    config["preflight"] = asdict(preflight)
    config["name"] += NAME_SUFFIX
    config["seeds"] = 1
    _shrink_data(config["data"], preflight)
    for system in config["systems"].values():
        _shorten_training(system)
    if "acquisition" in config:
        _shrink_acquisition(config["acquisition"], config["data"])
    sweep = config["ensemble_size"]
    sweep["members"] = min(sweep["members"], preflight.trained_members)
    evaluation = config["evaluation"]
    evaluation["bootstrap"] = min(evaluation["bootstrap"], MOST_RESAMPLES)
    evaluation["false_alarm_rate"] = max(evaluation["false_alarm_rate"], LEAST_FALSE_ALARM_RATE)
    return config


def _first_entry(sets: Config) -> Config:
    return dict(islice(sets.items(), 1))


def _shrink_data(data: Config, preflight: Preflight) -> None:
    """Keeps one set of each kind, since each set costs a decoding job for every system."""
    data["pairs"] = min(data["pairs"], preflight.pairs)
    data["tokens"] = preflight.training_tokens
    data["shards"] = 1
    data["store_shards"] = 1
    scored = {name: source for name, source in data["test"].items() if has_references(source)}
    data["test"] = _first_entry(scored or data["test"])
    for group in ("ood", "ood_valid", "rated", "retention"):
        if group in data:
            data[group] = _first_entry(data[group])
    if scored and data["retention"]:
        data["retention"] = {name: {"mix": [source]} for name, source in data["test"].items()}


def _shrink_acquisition(options: Config, data: Config) -> None:
    """The sets that stood for the pool's domain may be gone, so one that is left stands in."""
    options["words"] = None
    options["epochs"] = EPOCHS
    sets = {"valid": data["valid"], **data["test"]}
    if options["test"]:
        options["test"] = [name for name, source in sets.items() if has_references(source)][-1:]


def _shorten_training(system: Config) -> None:
    """Keeps any averaging of epochs, and any choice of how many to average."""
    system.pop("epoch_share", None)
    if "cycle_epochs" in system:
        system["cycle_epochs"] = EPOCHS
    if "epochs" in system:
        counts = {min(count, system["epochs"]) for count in as_list(system["average"])}
        system["epochs"] = EPOCHS
        system["average"] = [1, EPOCHS] if len(counts) > 1 else min(EPOCHS, *counts)
    for key in ("lambda", "mu"):
        if isinstance(system.get(key), list):
            system[key] = system[key][:MOST_CHOICES]
