"""Reads config files into one checked config with every default filled in."""

from collections.abc import Callable, Sequence
from pathlib import Path

from spa_nmt.common.errors import SpaError, nearest
from spa_nmt.common.plugins import registered_names, student_abilities
from spa_nmt.common.progress import log
from spa_nmt.evaluation.metrics import BUILT_IN as BUILT_IN_METRICS
from spa_nmt.pipeline.config.adapters import check_trainer_settings
from spa_nmt.pipeline.config.basics import Config, as_list, hub_model_of, languages, merged
from spa_nmt.pipeline.config.data_section import check_data, use_data_folder
from spa_nmt.pipeline.config.defaults import with_defaults
from spa_nmt.pipeline.config.fairseq_args import checked_arguments
from spa_nmt.pipeline.config.filtering import check_filter
from spa_nmt.pipeline.config.inputs import count_pairs, find_path, hashed_file
from spa_nmt.pipeline.config.judge import check_judge
from spa_nmt.pipeline.config.pool import ROLES, check_acquisition
from spa_nmt.pipeline.config.pretrained import checked_pretrained, refuse_keys_of_a_new_model
from spa_nmt.pipeline.config.schema import read_yaml, validated
from spa_nmt.pipeline.config.systems import systems_table, usual_comparison
from spa_nmt.tables import TABLES
from spa_nmt.uncertainty.sequences import CURVES, MEASURES

# Takes a source and the config, downloads what it must, and returns a source of local files.
Localise = Callable[[Config, Config], Config]


def load_config(
    files: Sequence[Path], overrides: Config, localise: Localise, only_to_size: bool = False
) -> Config:
    """Each file changes those before it, and `overrides` changes them all.

    The training text is downloaded only if the config does not state its size. A config that
    is read `only_to_size` may lack its model's files, so its jobs must never run.
    """
    given: Config = {}
    for changes in (*map(read_yaml, files), overrides):
        given = merged(given, changes)
    config = validated(given, ", ".join(map(str, files)))
    folder = Path(files[0]).absolute().parent

    use_data_folder(config, folder)
    check_data(config["data"], folder, is_pretrained="pretrained" in config)
    if "pretrained" in config:
        refuse_keys_of_a_new_model(config)
        config["pretrained"] = checked_pretrained(
            config["pretrained"], languages(config), folder, only_to_size
        )

    config = with_defaults(config, _training_pairs(config, localise))
    check_filter(config, folder)
    config["plugins"] = _checked_plugins(as_list(config["plugins"]), folder)
    variants = [name for name, system in config["systems"].items() if "like" in system]
    originals = {config["systems"][name]["like"] for name in variants}
    config["systems"] = systems_table(config, abilities_of_students(config))
    config.setdefault("compare", usual_comparison(config, variants))

    _check_system_names(config)
    check_acquisition(config)
    _warn_of_unused(variants, config, originals)
    check_trainer_settings(config)
    _check_combinations(config)
    check_judge(config, folder)
    training = config["training"]
    results = Path("results", config["name"])
    training["fairseq_args"] = checked_arguments(training["fairseq_args"], results)
    return config


def abilities_of_students(config: Config) -> dict[str, dict[str, bool]]:
    """Returns what each kind of student can do, for the built-in ones and those of the plug-ins."""
    return student_abilities([Path(plugin["path"]) for plugin in config["plugins"]])


def _training_pairs(config: Config, localise: Localise) -> int:
    data = config["data"]
    if "pairs" in data:
        return data["pairs"]
    pairs = sum(
        count_pairs(localise(source, config), languages(config)) for source in data["train"]
    )
    if data["train"] and not pairs:
        raise SpaError("data.train holds no text.", "Check its files.")
    return pairs


def _checked_plugins(paths: list[str], config_folder: Path) -> list[Config]:
    """Returns each plug-in's path, its hash and the names that it registers."""
    taken_names = {
        "student": set(student_abilities([])),
        "measure": {*MEASURES, *CURVES},
        "metric": set(BUILT_IN_METRICS),
    }
    plugins = []
    for given_path in paths:
        path = find_path(given_path, "plugins", config_folder)
        names_by_kind = registered_names(Path(path))
        for kind, names in names_by_kind.items():
            for name in names:
                if name in taken_names[kind]:
                    raise SpaError(
                        f"{path} registers the {kind} '{name}', which exists already.", "Rename it."
                    )
                taken_names[kind].add(name)
        plugins.append({**hashed_file(path), **names_by_kind})
    return plugins


def _names_by_key(config: Config) -> dict[str, list[str]]:
    """Returns the systems that `compare` names, and those that each table's settings name."""
    names_by_key = {"compare": config["compare"]}
    for table in TABLES:
        names_by_key[table] = config.get(table, {}).get("systems", [])
    return names_by_key


def _check_system_names(config: Config) -> None:
    systems = config["systems"]
    for key, names in _names_by_key(config).items():
        for name in names:
            if name not in systems:
                raise SpaError(f"{key}: there is no system '{name}'.", nearest(name, systems))
    baseline = config["evaluation"].get("baseline")
    if baseline and baseline not in config["compare"]:
        raise SpaError(
            f"evaluation.baseline: '{baseline}' is not in `compare`.",
            nearest(baseline, config["compare"]),
        )


def _warn_of_unused(variants: list[str], config: Config, originals: set[str]) -> None:
    """Spares a variant that others are `like`, or that starts or teaches a system in use."""
    pending = [name for names in _names_by_key(config).values() for name in names]
    choosers = map(config.get("acquisition", {}).get, ROLES)
    pending += [name for name in choosers if name in config["systems"]]
    used = set(originals)
    while pending:
        system = config["systems"][pending[-1]]
        used.add(pending.pop())
        pending += [system[key] for key in ("start", "teacher") if key in system]
    for name in variants:
        if name not in used:
            log.warning(
                f"Warning: systems.{name} is not in `compare`, so it is not trained and is in no "
                "table. Add it there."
            )


def _check_combinations(config: Config) -> None:
    """Refuses settings that are each allowed, but not together."""
    model = config["model"]
    text = config["text"]
    if model["dim"] % model["heads"]:
        raise SpaError(
            f"model.dim ({model['dim']}) must be a multiple of model.heads ({model['heads']})."
        )
    if model["share_embeddings"] == "all" and not text["joint_bpe"]:
        raise SpaError(
            "model.share_embeddings: all needs text.joint_bpe: true.", "Change one of them."
        )
    if (text["case"] == "truecase") != ("truecase_model" in config.get("pretrained", {})):
        raise SpaError(
            "text.case: truecase and pretrained.truecase_model go together.",
            "Give both or neither.",
        )
    hub_model = hub_model_of(config)
    if config["training"]["precision"] == "fp16" and hub_model and not hub_model["fits_fp16"]:
        raise SpaError(
            f"training.precision: the activations of {hub_model['name']} overflow in fp16.",
            "Set it to bf16, or to fp32.",
        )
