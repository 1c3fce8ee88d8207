"""The systems table: each system is a recipe of one of a few kinds, and a variant is a changed copy."""

from collections.abc import Collection
from typing import Any

from spa_nmt.common.errors import SpaError, nearest
from spa_nmt.pipeline.config.defaults import rates, tier
from spa_nmt.tables.detectors import TRIVIAL

SCHEDULE_KEYS = ("epochs", "schedule", "lr", "warmup", "warmup_from", "average")
ENSEMBLES = ("ensemble", "snapshots")
USUAL = (
    "standard",
    "deep_ensemble",
    "snapshot_ensemble",
    "spa_categorical",
    "spa_laplace",
    "spa_laplace_refit",
)
_SINGLE = ("standard", "s2d", "student", "refit", "head")
_MAY_START_FROM = {
    "ensemble": ("standard",),
    "snapshots": ("standard",),
    "dropout": _SINGLE,
    "refit": ("student",),
    "head": _SINGLE,
}


def _built_in(config: dict[str, Any]) -> dict[str, dict[str, Any]]:
    _, lowest, highest, _ = rates(config, config["model"]["size"])
    schedule = {key: config["training"][key] for key in (*SCHEDULE_KEYS, "patience")}
    cycles = {
        "kind": "snapshots",
        "start": "standard",
        "members": 5,
        "min_lr": lowest,
        "max_lr": highest,
    }
    cycles["cycle_epochs"] = tier(config, config["data"]["pairs"])["cycle_epochs"]
    student = {
        "kind": "student",
        **config["students"],
        "student": "categorical",
        "teacher": "snapshot_ensemble",
    }
    longer = {**student, "epochs": 2 * student["epochs"]}
    members = len(config["pretrained"]["checkpoints"]) if "pretrained" in config else 5
    refit = {
        "epochs": 1,
        "schedule": "linear",
        "lr": 1e-3,
        "warmup": 0,
        "warmup_from": 0.0,
        "average": 1,
    }
    refit |= {"k": "full", "focus": 1.0, "perturb": 0.0, "foreign": "auto"}
    return {
        "standard": {"kind": "standard", **schedule},
        "mc_dropout": {"kind": "dropout", "start": "standard", "samples": 10},
        "self_distillation": {**longer, "teacher": "standard"},
        "s2d": {
            "kind": "s2d",
            **schedule,
            "mu": "auto",
            "samples": 4,
            "noise": 0.1,
            "select_by": "bleu",
        },
        "deep_ensemble": {
            "kind": "ensemble",
            "start": "standard",
            "members": members,
            "repeats": False,
        },
        "distillation": {**longer, "teacher": "deep_ensemble"},
        "limited_ensemble": {**cycles, "max_lr": 2 * lowest},
        "limited_student": {**student, "teacher": "limited_ensemble"},
        "snapshot_ensemble": cycles,
        **{
            f"spa_{name}": {**student, "student": name}
            for name in ("categorical", "dirichlet", "gaussian", "laplace")
        },
        "spa_laplace_refit": {"kind": "refit", "start": "spa_laplace", **refit},
        "spa_head": {
            "kind": "head",
            "start": "standard",
            "teacher": "snapshot_ensemble",
            "student": "laplace",
            **refit,
        },
    }


def systems_table(config: dict[str, Any], students: Collection[str]) -> dict[str, dict[str, Any]]:
    """Every system, with every setting. `students` are the distributions that exist."""
    built_in, given = _built_in(config), config["systems"]
    names = [*built_in, *(name for name in given if name not in built_in)]

    def resolve(name: str, path: tuple[str, ...]) -> dict[str, Any]:
        changes = dict(given.get(name, {}))
        like = changes.pop("like", None)
        if name in path:
            raise SpaError(
                f"systems: {' -> '.join([*path, name])} is a circle of `like`. End it at a built-in system."
            )
        if name == TRIVIAL or (name in built_in) == bool(like):
            if like or name == TRIVIAL:
                raise SpaError(
                    f"systems.{name}: that name is taken. Give the variant a name of its own."
                )
            raise SpaError(
                f"systems.{name} is not built in. {nearest(name, built_in)} A variant needs `like`."
            )
        if like and like not in names:
            raise SpaError(
                f"systems.{name}.like: there is no system '{like}'. {nearest(like, names)}"
            )
        base = resolve(like, (*path, name)) if like else built_in[name]
        optional = set() if base["kind"] in ("ensemble", "dropout") else {"epoch_share"}
        for key in set(changes) - set(base) - optional:
            raise SpaError(
                f"systems.{name}.{key} does not apply to it. {nearest(key, set(base) - {'kind'})}"
            )
        return base | changes

    table = {name: resolve(name, ()) for name in names}
    for name in table:
        _check(name, table, students)
    return table


def _check(name: str, table: dict[str, dict[str, Any]], students: Collection[str]) -> None:
    system = table[name]
    for key, kinds in (
        ("start", _MAY_START_FROM.get(system["kind"], ())),
        ("teacher", (*_SINGLE, *ENSEMBLES)),
    ):
        suitable = [other for other in table if table[other]["kind"] in kinds]
        if key in system and system[key] not in suitable:
            raise SpaError(
                f"systems.{name}.{key} cannot be '{system[key]}'. {nearest(system[key], suitable)}"
            )
    if system.get("student", "categorical") not in students:
        raise SpaError(
            f"systems.{name}.student: '{system['student']}' is unknown. {nearest(system['student'], students)}"
        )
    if system.get("min_lr", 0) > system.get("max_lr", 0):
        raise SpaError(
            f"systems.{name}: min_lr {system['min_lr']} is above max_lr {system['max_lr']}. Set both."
        )
    for key in ("perturb", "foreign"):
        if system.get(key, 0) not in (0, "auto") and system["k"] != "full":
            raise SpaError(f"systems.{name}.{key} needs live teachers. Set `k: full`.")
    _check_descent([name], table)


def _check_descent(path: list[str], table: dict[str, dict[str, Any]]) -> None:
    for parent in (table[path[-1]].get(key) for key in ("start", "teacher")):
        if parent in path:
            raise SpaError(
                f"systems: {' -> '.join([*path, parent])} descends from itself. Change a teacher."
            )
        if parent in table:  # one that is not is reported for the system that names it
            _check_descent([*path, parent], table)
