"""What `spa init`, `spa fetch`, `spa plan` and `spa clean` do."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from spa_nmt.common.errors import SpaError, nearest
from spa_nmt.common.files import human_size, write_text
from spa_nmt.common.locations import workflow_root
from spa_nmt.pipeline.config.schema import read_yaml
from spa_nmt.pipeline.plan.graph import Plan
from spa_nmt.pipeline.plan.rules import FOLDER_RULES
from spa_nmt.pipeline.plan.targets import PREFLIGHT, make_preflight_plan
from spa_nmt.pipeline.run import launch
from spa_nmt.pipeline.run.estimate import free_space, warn_if_disk_is_short
from spa_nmt.pipeline.run.overview import plan_overview


def init(folder: Path, preset: str) -> None:
    """Copies a preset and the SLURM profile into a folder, for the user to edit."""
    root = workflow_root()
    config = root / "config.yaml" if preset == "demo" else root / "presets" / f"{preset}.yaml"
    originals = {folder / "config.yaml": config}
    for path in (root / "slurm").iterdir():
        if path.is_file():
            originals[folder / "slurm" / path.name] = path
    for copy in originals:
        if copy.exists():
            raise SpaError(
                f"{copy} exists already, so nothing was written. "
                "Choose another folder, or move that file."
            )
    for copy, original in originals.items():
        write_text(copy, original.read_text(encoding="utf-8"))
    print(
        f"Wrote {folder / 'config.yaml'} and {folder / 'slurm'}. "
        f"Edit them; then, in {folder}: spa plan, spa run preflight, spa run"
    )


def plan_with_profile(
    files: Sequence[Path], settings: list[str], profile: Path | None, only_to_size: bool = False
) -> Plan:
    """Plans as `spa run` would with the same options. `settings` are words such as `seeds=2`."""
    # These take a second to import, which `spa init` need not wait for.
    from snakemake.cli import parse_config

    from spa_nmt.pipeline.run.overrides import Overrides

    if profile and profile.is_dir():
        read_yaml(profile / "config.yaml")  # our message for broken YAML names the line
    device = Overrides.of_profiles([str(profile)]).device if profile else "cpu"
    try:
        changes = dict(parse_config(settings))
    except ValueError as error:
        raise SpaError(f"--config: {error}") from None
    return launch.plan_for(files, changes, device, only_to_size)


def fetch_all(plan: Plan) -> None:
    python = launch.fetch(plan, list(plan.graph.jobs.values()))
    name = plan.config["name"]
    device = plan.config["engine"]["device"]
    print(f"The data of '{name}' and the {device} engine ({python}) are ready.")


def show_plan(plan: Plan, targets: Sequence[str]) -> None:
    for name in targets:
        if name not in plan.targets and name not in plan.unavailable:
            raise SpaError(
                f"There is no target '{name}'. {nearest(name, [*plan.targets, PREFLIGHT])}"
            )
    if set(targets) == {PREFLIGHT}:
        plan = make_preflight_plan(plan)
    jobs = plan.jobs_for(*targets)
    print(plan_overview(plan, jobs), end="")
    print(f"{human_size(free_space(plan.root))} are free.")
    if any(job.rule == "store" for job in jobs):
        print("`spa run prepare` counts the tokens, which size the store.")
    warn_if_disk_is_short(plan, [job for job in jobs if not plan.is_done(job)])


def clean(plan: Plan, delete: bool) -> None:
    """Folders of earlier settings stay until this is asked for, since going back reuses them."""
    job_folders = {
        path
        for rule in FOLDER_RULES.values()
        for path in plan.root.glob(f"{rule.prefix}*")
        if path.is_dir()
    }
    unused = sorted(job_folders - {plan.root / name for name in plan.graph.jobs})
    if delete:
        launch.hold_experiment(plan)
    for folder in unused:
        size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
        print(f"{human_size(size):>9}  {folder}")
        if delete:
            shutil.rmtree(folder)
    if delete:
        print(f"{len(unused)} folder(s) removed.")
    else:
        advice = " Add --delete to remove them." if unused else ""
        print(f"{len(unused)} folder(s) are no part of this config.{advice}")
