"""The speed of each rule as a preflight measured it, and the file that keeps it for `spa plan`."""

from dataclasses import asdict, dataclass
from pathlib import Path

from spa_nmt.common.errors import check_version
from spa_nmt.common.files import read_json, value_hash, write_json
from spa_nmt.pipeline.config.basics import Config, adapter_of, picked, prompt_of
from spa_nmt.pipeline.config.defaults import expected_vocabulary_size
from spa_nmt.pipeline.config.preflight import NAME_SUFFIX
from spa_nmt.pipeline.plan.graph import Plan

VERSION = 1
FILE = "speeds.json"


@dataclass(frozen=True)
class Speed:
    """The seconds are those of one GPU, or of one core."""

    fixed_seconds: float  # what a job takes whatever the size of its text, to start and to save
    operations_per_second: float | None  # None for a rule whose work is not counted

    def seconds_for(self, operations: float) -> float:
        if not self.operations_per_second:
            return self.fixed_seconds
        return self.fixed_seconds + operations / self.operations_per_second


Speeds = dict[str, Speed]  # by rule


def speeds_path(real_plan: Plan) -> Path:
    return real_plan.root.with_name(real_plan.root.name + NAME_SUFFIX) / FILE


def _conditions(config: Config) -> str:
    """Returns a hash of the settings that a speed depends on. The estimate allows for the rest."""
    checkpoints = config.get("pretrained", {}).get("checkpoints", [])
    conditions = {
        "model": config["model"],
        "types": expected_vocabulary_size(config),
        "pretrained": [file["sha256"] for file in checkpoints],
        **picked(config["training"], ("batch_tokens", "max_tokens", "precision")),
        **picked(config["engine"], ("device", "backend")),
    }
    if "filter" in config["data"]:
        conditions["first_pass"] = config["data"]["filter"]["first_pass"]
    if adapter := adapter_of(config):
        conditions["adapter"] = adapter
        conditions["prompt"] = prompt_of(config)
        conditions |= {key: config["training"].get(key, False) for key in ("fsdp", "recompute")}
    return value_hash(conditions)


def save_speeds(real_plan: Plan, speeds: Speeds) -> None:
    content = {
        "version": VERSION,
        "conditions": _conditions(real_plan.config),
        "rules": {rule: asdict(speed) for rule, speed in speeds.items()},
    }
    write_json(speeds_path(real_plan), content)


def load_speeds(real_plan: Plan) -> Speeds:
    """Returns no speeds unless a preflight ran with this model, batch and kind of device."""
    path = speeds_path(real_plan)
    if not path.exists():
        return {}
    content = read_json(path)
    check_version(str(path), content.get("version"), VERSION)
    if content["conditions"] != _conditions(real_plan.config):
        return {}
    return {rule: Speed(**speed) for rule, speed in content["rules"].items()}
