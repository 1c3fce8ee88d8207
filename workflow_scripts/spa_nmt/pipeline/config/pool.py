"""Checks the `acquisition` section, which goes with `data.pool`, and fills in its defaults."""

from spa_nmt.common.errors import SpaError, nearest
from spa_nmt.pipeline.config.basics import SET_GROUPS, Config, prompt_of
from spa_nmt.pipeline.config.inputs import has_references
from spa_nmt.tables.acquisition import NAME, POOL, WAYS

# The keys that name a system, and what that system must be.
ROLES = {
    "start": "a standard or an adapted model",
    "student": "a student with a KU",
    "ensemble": "an ensemble of two or more",
}
_USUAL_EPOCHS = 4
_USUAL_REPLAY = 3.0  # with only as many old pairs as bought ones, the first domain is forgotten


def is_translated(config: Config) -> bool:
    """Says whether the pool has references, so that models can train on what is chosen."""
    return all(map(has_references, config["data"]["pool"]))


def check_acquisition(config: Config) -> None:
    """Completes the section in place. A config without a pool does not get one."""
    data = config["data"]
    if "pool" not in data:
        if NAME in config:
            raise SpaError(f"`{NAME}` needs text to choose from.", "Add data.pool, or remove it.")
        return
    options = _defaults(config) | config.get(NAME, {})
    config[NAME] = options
    for role in ROLES:
        _check_role(config, role)
    for way in options["by"]:
        _check_way(config, way)
    if is_translated(config):
        _check_training(config)
    elif any(map(has_references, data["pool"])):
        raise SpaError(
            "data.pool: only some of its sources have references.",
            "Give each a `target`, or the others `source_only: true`.",
        )


def _defaults(config: Config) -> Config:
    systems = {
        "start": "adapted" if prompt_of(config) and config["data"]["train"] else "standard",
        "student": _usual_system(config, "student", "spa_laplace_refit"),
        "ensemble": _usual_system(config, "ensemble", "snapshot_ensemble"),
    }
    systems |= {role: name for role, name in config.get(NAME, {}).items() if role in ROLES}
    return {
        "by": [name for name, way in WAYS.items() if way is None or systems[way.role]],
        **systems,
        "words": None,
        "test": [],
        "epochs": _USUAL_EPOCHS,
        "lr": config["students"]["lr"],
        "replay": _USUAL_REPLAY,
    }


def _can_play(system: Config, role: str) -> bool:
    kind = system["kind"]
    if role == "start":
        return kind in ("standard", "adapted")
    if role == "student":
        return kind in ("refit", "s2d") or system.get("student", "categorical") != "categorical"
    return kind == "dropout" or system.get("members", 1) > 1


def _usual_system(config: Config, role: str, preferred: str) -> str | None:
    """Takes a system that is trained anyway, if there is one. None means that none can be had."""
    compared = [name for name in config["compare"] if _can_play(config["systems"][name], role)]
    if compared and preferred not in compared:
        return compared[0]
    return preferred if config["data"]["train"] else None


def _check_role(config: Config, role: str) -> None:
    name = config[NAME][role]
    suitable = [other for other, system in config["systems"].items() if _can_play(system, role)]
    is_used = role == "start" or any(
        way and way.role == role for way in map(WAYS.get, config[NAME]["by"])
    )
    if name and is_used and name not in suitable:
        raise SpaError(f"{NAME}.{role}: '{name}' is not {ROLES[role]}.", nearest(name, suitable))


def _check_way(config: Config, name: str) -> None:
    way = WAYS[name]
    if way and not config[NAME][way.role]:
        raise SpaError(
            f"{NAME}.by: {name} needs {ROLES[way.role]}, and so training text.",
            "Add data.train, or leave it out.",
        )


def _check_training(config: Config) -> None:
    data = config["data"]
    if not data["train"]:
        raise SpaError(
            "data.pool has references, and training on them needs data.train to mix them with.",
            "Add it, or give the pool `source_only: true` to have the sentences chosen only.",
        )
    sets = {"valid": data["valid"]}
    for group in SET_GROUPS:
        sets |= data[group]
    if POOL in sets:
        raise SpaError(f"A set cannot be called '{POOL}' beside data.pool.", "Rename it.")
    scored = [name for name, source in sets.items() if has_references(source)]
    for name in config[NAME]["test"]:
        if name not in scored:
            raise SpaError(
                f"{NAME}.test: there is no set '{name}' with references.", nearest(name, scored)
            )
