"""Before the jobs: fetch and check what they need, and freeze the run."""

import shlex
import shutil
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout

from spa_nmt.common.errors import SpaError, explain
from spa_nmt.common.files import atomic_folder, read_json, value_hash, write_text
from spa_nmt.common.locations import workflow_root
from spa_nmt.common.progress import log
from spa_nmt.data.fetch import downloader_for, localise
from spa_nmt.data.hub import HubModel
from spa_nmt.data.sources import read_rated, read_set
from spa_nmt.pipeline.config.inputs import has_references
from spa_nmt.pipeline.config.loading import Config, languages, load_config
from spa_nmt.pipeline.plan.graph import FORCED, LOCK, RESULT, RULES, Job, Plan
from spa_nmt.pipeline.plan.targets import make_plan
from spa_nmt.pipeline.run.engine import engine_python, engine_variables, package_copy
from spa_nmt.pipeline.run.estimate import warn_if_disk_is_short
from spa_nmt.pipeline.run.status import link_names

T = TypeVar("T")
_held: list[FileLock] = []  # until this process ends


def or_exit(action: Callable[[], T]) -> T:
    """Snakemake would bury a user's mistake in a traceback."""
    try:
        return action()
    except (SpaError, OSError) as error:
        sys.exit(f"Error: {explain(error)}")


def _localised(source: dict[str, Any], config: Config) -> dict[str, Any]:
    return localise(source, languages(config), downloader_for(config))


def plan_for(files: Sequence[Path], overrides: Config, device: str = "cpu") -> Plan:
    """With no file: config.yaml in the working folder, or else the demo."""
    default = (
        Path("config.yaml") if Path("config.yaml").exists() else workflow_root() / "config.yaml"
    )
    config = load_config(files or [default], overrides, _localised)
    config["engine"].setdefault("device", device)
    plan = make_plan(config)
    _warn_of_old_readings(plan)
    return plan


def _warn_of_old_readings(plan: Plan) -> None:
    for job in (
        job for job in plan.graph.jobs.values() if "sources" in job.context and plan.is_done(job)
    ):
        structured = any(
            {"tsv", "tmx", "gettext", "wmt_xml"} & set(source) for source in job.context["sources"]
        )
        if (
            structured
            and (result := plan.root / job.name / RESULT).exists()
            and "reader" not in read_json(result)
        ):
            log.warning(
                "Warning: these results come from a release that misread some TSV, TMX, PO and XML files. "
                "`spa run --forcerun collect read_set` reads them again, and retrains only if their text differs."
            )
            return


def fetch(plan: Plan, jobs: Sequence[Job]) -> Path:
    """Downloads what these jobs read, checks their evaluation sets, and returns the engine's Python."""
    for job in jobs:
        if "sources" in job.context:
            wanted = job.context["sources"][0]
            job.context["sources"] = [
                _localised(source, plan.config) for source in job.context["sources"]
            ]
        if job.rule == "import_model" and "huggingface" in job.context:
            HubModel.of(job.context["huggingface"]).weights()
        if job.rule == "read_labels":
            read_rated(job.context["sources"][0])
        if job.rule == "read_set":
            name = job.context["name"]
            sources, references = read_set(name, job.context["sources"][0], languages(plan.config))
            if references is None and has_references(wanted):
                raise SpaError(
                    f"The set '{name}' has no references. Add `source_only: true`, or name another."
                )
            if wanted.get("sentences") and abs(len(sources) / wanted["sentences"] - 1) > 0.05:
                log.warning(
                    f"Warning: {name} has {len(sources):,} sentences; about {wanted['sentences']:,} were expected."
                )
    return engine_python(plan.config["engine"]["device"], plan.config["engine"]["python"])


def hold_experiment(plan: Plan) -> None:
    """One driver for each experiment. Unlike Snakemake's own lock, this one ends with a driver that is killed."""
    plan.root.mkdir(parents=True, exist_ok=True)
    _held.append(FileLock(plan.root / LOCK))
    try:
        _held[-1].acquire(timeout=1)  # `spa status` holds it for a moment
    except Timeout:
        raise SpaError(f"Another run is working on {plan.root}. Wait for it, or stop it.") from None


def group_small_jobs(jobs: Sequence[Job]) -> None:
    """Tells each decoding job of those that differ from it only in their set."""
    groups = defaultdict[str, list[Job]](list)
    for job in (job for job in jobs if job.rule == "decode"):
        groups[value_hash({**job.settings, "set": None})].append(job)
    for group in groups.values():
        for job in group:
            job.context["alongside"] = [other.name for other in group if other is not job]


def start(plan: Plan, jobs: Sequence[Job], forced: Sequence[Job]) -> Path:
    """A folder with the plan, the plug-ins and the command that jobs run, safe from later edits to any of them."""
    hold_experiment(plan)
    python = fetch(plan, jobs)
    warn_if_disk_is_short(plan, jobs)
    for job in (job for job in jobs if job.rule in RULES):
        # The job clears its folder and this mark, once, so that a retry resumes.
        mark = plan.root / job.name / FORCED
        write_text(mark, "") if job in forced else mark.unlink(missing_ok=True)
    link_names(plan, jobs)
    code = package_copy(plan.root / ".runs" / "code")
    frozen = (
        plan.root / ".runs" / value_hash([repr(plan), str(code), str(python)])[:12]
    ).absolute()
    if not frozen.exists():
        variables = [
            f"{name}={shlex.quote(value)}" for name, value in engine_variables(code).items()
        ]
        variables += [f'{library}_NUM_THREADS="$3"' for library in ("OMP", "MKL", "OPENBLAS")]
        variables += [
            "THP_MEM_ALLOC_ENABLE=1"
        ]  # huge pages for torch's large tensors, which spares most page faults
        command = shlex.join([str(python), "-m", "spa_nmt.pipeline.stages", str(frozen)])
        script = [
            "#!/bin/sh",
            f"export {' '.join(variables)}",
            f'cd {shlex.quote(str(Path.cwd()))} && exec {command} "$@"',
        ]
        with atomic_folder(frozen) as partial:
            plan.save(partial / "plan.json")
            for plugin in plan.config["plugins"]:
                shutil.copyfile(plugin["path"], partial / f"{plugin['sha256']}.py")
            (partial / "code").symlink_to(code)
            write_text(partial / "job", "\n".join([*script, ""]))
            (partial / "job").chmod(0o755)
    return frozen
