"""What `spa init`, `fetch`, `plan` and `clean` do."""

import shutil
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from spa_nmt.common.errors import SpaError, nearest
from spa_nmt.common.files import human_size, write_text
from spa_nmt.common.locations import workflow_root
from spa_nmt.pipeline.config.schema import read_yaml
from spa_nmt.pipeline.plan.graph import RULES, Job, Plan
from spa_nmt.pipeline.run import launch
from spa_nmt.pipeline.run.estimate import Estimator, free_space, warn_if_disk_is_short
from spa_nmt.tables.grids import Grid


def init(folder: Path, preset: str) -> None:
    root = workflow_root()
    files = {
        folder / "config.yaml": root / "config.yaml"
        if preset == "demo"
        else root / "presets" / f"{preset}.yaml"
    }
    files |= {
        folder / "slurm" / path.name: path for path in (root / "slurm").iterdir() if path.is_file()
    }
    for target in files:
        if target.exists():
            raise SpaError(
                f"{target} exists already, so nothing was written. Choose another folder, or move that file."
            )
    for target, source in files.items():
        write_text(target, source.read_text(encoding="utf-8"))
    print(
        f"Wrote {folder / 'config.yaml'} and {folder / 'slurm'}. Edit them; then, in {folder}: spa plan, spa run"
    )


def plan_with_profile(files: Sequence[Path], settings: list[str], profile: Path | None) -> Plan:
    """As `spa run` would plan with the same options."""
    from snakemake.cli import parse_config

    from spa_nmt.pipeline.run.overrides import Overrides

    if profile and profile.is_dir():
        read_yaml(profile / "config.yaml")  # for its errors
    device = Overrides.of_profiles([str(profile)]).device if profile else "cpu"
    try:
        overrides = dict(parse_config(settings))
    except ValueError as error:
        raise SpaError(f"--config: {error}") from None
    return launch.plan_for(files, overrides, device)


def fetch_all(plan: Plan) -> None:
    python = launch.fetch(plan, list(plan.graph.jobs.values()))
    print(
        f"The data of '{plan.config['name']}' and the {plan.config['engine']['device']} engine ({python}) are ready."
    )


def show_plan(plan: Plan, targets: Sequence[str]) -> None:
    for name in set(targets) - {*plan.targets, *plan.unavailable}:
        raise SpaError(f"There is no target '{name}'. {nearest(name, plan.targets)}")
    jobs = plan.graph.behind(name for target in targets for name in plan.target(target))
    left = [job for job in jobs if not plan.is_done(job)]
    estimator, groups = Estimator(plan), defaultdict[str, list[Job]](list)
    for job in jobs:
        groups[job.rule.partition("tabulate_")[0] or "tables"].append(job)
    rows = []
    for rule, own in {**groups, "total": jobs}.items():
        pending = [job for job in own if not plan.is_done(job)]
        disk, seconds = (
            sum(estimator.cost(job).disk for job in own),
            sum(estimator.cost(job).seconds for job in pending),
        )
        costs = [human_size(disk) if disk else "", f"{seconds / 3600:.2f}" if seconds else ""]
        rows.append([rule, str(len(own)), str(len(pending)), *costs])
    config, (tokens, how) = plan.config, estimator.tokens
    unit = "A100-hours left" if config["engine"]["device"] == "cuda" else "Core-hours left"
    title = (
        f"{config['name']}: {config['data']['pairs']:,} pairs, {tokens:,.0f} target tokens ({how})"
    )
    title += ", " + config.get("pretrained", {}).get("huggingface", {}).get(
        "name", f"a {config['model']['size']} model"
    )
    print(Grid(title, ["Rule", "Jobs", "Left", "Disk", unit], rows).markdown())
    print(
        f"{human_size(free_space(plan.root))} are free. `spa run prepare` counts the tokens, which size the store."
    )
    warn_if_disk_is_short(plan, left)


def clean(plan: Plan, delete: bool) -> None:
    """Folders of earlier settings are kept until asked, because going back to those settings reuses them."""
    folders = {
        path
        for kind in RULES.values()
        for path in plan.root.glob(f"{kind.prefix}*")
        if path.is_dir()
    }
    stale = sorted(
        path for path in folders if path.relative_to(plan.root).as_posix() not in plan.graph.jobs
    )
    if delete:
        launch.hold_experiment(plan)
    for path in stale:
        print(f"{human_size(sum(file.stat().st_size for file in path.iterdir())):>9}  {path}")
        if delete:
            shutil.rmtree(path)
    advice = "" if delete or not stale else " Add --delete to remove them."
    print(
        f"{len(stale)} folder(s) {'removed' if delete else 'are no part of this config'}.{advice}"
    )
