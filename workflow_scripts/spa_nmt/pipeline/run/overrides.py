"""Resources and threads from a profile and from the command line. One override changes one thing.

Snakemake would let `--set-resources` for one rule replace the profile's settings for all of them.
"""

import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from snakemake.cli import get_argument_parser
from snakemake.resources import Resources

from spa_nmt.pipeline.plan.graph import ALIASES, GPU_RULES


def _by_rule(settings: Mapping[str, Any] | None) -> list[tuple[str, Any]]:
    """With each alias as its rules, and before the names that are more particular."""
    order = sorted(settings or {}, key=lambda name: [*ALIASES, name].index(name))
    return [(rule, (settings or {})[name]) for name in order for rule in ALIASES.get(name, [name])]


@dataclass
class Overrides:
    resources: dict[str, Any]
    threads: dict[str, Any]
    defaults: Any

    @classmethod
    def of_profiles(cls, profiles: list[str]) -> "Overrides":
        found = get_argument_parser(profiles=profiles or None).parse_args([])
        return cls({}, {}, Resources()).changed(
            found.set_resources, found.set_threads, found.default_resources
        )

    def changed(self, resources: Any, threads: Any, defaults: Any) -> "Overrides":
        for rule, own in _by_rule(resources):
            self.resources.setdefault(rule, Resources()).update(Resources.from_mapping(own))
        self.threads.update(_by_rule(threads))
        self.defaults.update(Resources.from_mapping(defaults or {}))
        return self

    def _value(self, rule: str, name: str) -> str:
        found = dict(self.defaults.items()) | dict(self.resources.get(rule, Resources()).items())
        return str(found[name].raw) if name in found else ""

    def gres_gpus(self, rule: str) -> int:
        """How many GPUs the rule asks for with `gres` or `slurm_extra`."""
        asked = f"--gres={self._value(rule, 'gres').strip(chr(39) + chr(34))} {self._value(rule, 'slurm_extra')}"
        found = re.search(r"--(?:gres[= ]gpu\b|gpus(?:-per-node)?[= ])([\w.:-]*)", asked)
        return (
            0 if not found else int(count) if (count := found[1].split(":")[-1]).isdecimal() else 1
        )

    @property
    def device(self) -> str:
        asked = (
            self._value(rule, "gpu") not in ("", "0") or self.gres_gpus(rule) for rule in GPU_RULES
        )
        return "cuda" if any(asked) else "cpu"


def apply_overrides(workflow: Any) -> Overrides:
    """A cluster job's own Snakemake is handed the result, and reads no profile."""
    settings, profiles = workflow.resource_settings, []
    if not workflow.remote_exec and "snakemake" in sys.argv[0]:
        profiles = [
            name
            for name in get_argument_parser().parse_known_args()[0].profile or ()
            if name != "none"
        ]
    found = Overrides.of_profiles(profiles) if profiles else Overrides({}, {}, Resources())
    found.changed(
        settings.overwrite_resources, settings.overwrite_threads, settings.default_resources
    )
    settings.overwrite_resources, settings.overwrite_threads = found.resources, found.threads
    if profiles and len(found.defaults):
        settings.default_resources = found.defaults
    return found
