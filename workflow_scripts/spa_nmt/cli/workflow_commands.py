"""`spa run`, `init`, `fetch`, `plan`, `status`, `clean` and `docs`."""

import argparse
import importlib.util
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

from spa_nmt.common.errors import SpaError
from spa_nmt.common.locations import workflow_root
from spa_nmt.pipeline.plan.graph import ALIASES

_RULE_LISTS = (
    "--forcerun",
    "-R",
    "--until",
    "-U",
    "--omit-from",
    "-O",
    "--allowed-rules",
    "--prioritize",
    "-P",
)


def add_to(commands: Any) -> None:
    summary = "run the workflow; takes any snakemake argument, such as --configfile F, --profile slurm or a target"
    commands.add_parser("run", help=summary, description=summary)
    init = commands.add_parser(
        "init", help="write a commented config.yaml and a slurm/ profile to edit"
    )
    init.add_argument("folder", type=Path, metavar="DIR")
    presets = sorted(path.stem for path in (workflow_root() / "presets").glob("*.yaml"))
    init.add_argument(
        "--preset", choices=[*presets, "demo"], help="default: own, a start for your own files"
    )
    init.set_defaults(command=_init)
    docs = commands.add_parser("docs", help="print a page of the manual")
    docs.add_argument(
        "page", choices=sorted(path.stem for path in (workflow_root() / "docs").glob("*.md"))
    )
    docs.set_defaults(
        command=lambda options: print(
            (workflow_root() / "docs" / f"{options.page}.md").read_text("utf-8")
        )
    )
    for name, command, summary in (
        (
            "fetch",
            _fetch,
            "build the engine and download the data, so that the rest needs no network",
        ),
        ("plan", _plan, "show the jobs, disk space and rough device-hours that are left"),
        ("status", _status, "list each system's state, checkpoint, log and bundle"),
        ("clean", _clean, "list the results that the config no longer uses"),
    ):
        one = commands.add_parser(name, help=summary, description=summary)
        one.add_argument(
            "--configfile",
            type=Path,
            nargs="+",
            default=[],
            metavar="F",
            help="default: config.yaml",
        )
        one.add_argument(
            "--config",
            nargs="+",
            default=[],
            metavar="KEY=VALUE",
            help="changes to it, as for `spa run`",
        )
        one.set_defaults(command=command, profile=None, targets=[])
        if name == "clean":
            one.add_argument("--delete", action="store_true", help="remove them")
        elif name != "status":
            one.add_argument(
                "--profile",
                type=Path,
                metavar="DIR",
                help="as the run will use; GPUs there mean cuda",
            )
        if name == "plan":
            one.add_argument("targets", nargs="*", metavar="TARGET", help="default: all")


def _need_workflow() -> None:
    if not (importlib.util.find_spec("snakemake") and (workflow_root() / "Snakefile").exists()):
        raise SpaError(
            "The workflow is not installed here. It needs the package spa-nmt, on Python 3.11 or later."
        )


def _given(arguments: list[str], *flags: str) -> bool:
    return any(
        word.partition("=")[0] == flag or (len(flag) == 2 and word[:2] == flag)
        for word in arguments
        for flag in flags
    )


def _is_config(option: str, word: str) -> bool:
    """These options take any number of words, and would swallow a target after them."""
    if option in ("--config", "-C"):
        return "=" in word
    return word.lower().endswith((".yaml", ".yml")) or (
        os.path.isfile(word) and not word.startswith("results/")
    )


def _for_snakemake(arguments: list[str]) -> Iterator[str]:
    option, count = "", 0
    for word in (
        part
        for whole in arguments
        for part in (whole.split("=", 1) if whole.startswith(_RULE_LISTS) else [whole])
    ):
        option, count = (word, 0) if word.startswith("-") else (option, count + 1)
        if (
            option in ("--config", "-C", "--configfile", "--configfiles")
            and count > 1
            and not _is_config(option, word)
        ):
            yield (option := "--nolock")  # given anyway, and it ends the list
        yield from ALIASES.get(word, [word]) if option in _RULE_LISTS else [word]


def run(arguments: list[str]) -> NoReturn:
    _need_workflow()
    # Jobs and the driver hold locks of their own, which a killed process cannot leave behind.
    usual = ["--nolock", "--rerun-incomplete"]
    if not _given(arguments, "--cores", "-c", "--jobs", "-j", "--profile"):
        usual = ["--cores", "all", *usual]
    if not _given(
        arguments, "--quiet", "-q", "--dry-run", "--dryrun", "-n", "--verbose", "--profile"
    ):
        usual = ["--quiet", "rules", "host", *usual]
    snakefile = ["--snakefile", str(workflow_root() / "Snakefile")]
    os.execv(
        sys.executable,
        [sys.executable, "-m", "snakemake", *usual, *snakefile, *_for_snakemake(arguments)],
    )


def _init(options: argparse.Namespace) -> None:
    _need_workflow()
    from spa_nmt.pipeline.run.commands import init

    init(options.folder, options.preset or "own")


def _planned(options: argparse.Namespace) -> Any:
    """Sorts the words after --configfile and --config into files, settings and targets."""
    _need_workflow()
    from spa_nmt.pipeline.run.commands import plan_with_profile

    settings = [word for word in options.config if _is_config("--config", word)]
    rest = [
        *map(str, options.configfile[1:]),
        *(word for word in options.config if word not in settings),
    ]
    files = [
        *options.configfile[:1],
        *(Path(word) for word in rest if _is_config("--configfile", word)),
    ]
    options.targets = [*options.targets, *(word for word in rest if Path(word) not in files)]
    if options.targets and options.command is not _plan:
        raise SpaError(f"'{options.targets[0]}' is neither a config file nor KEY=VALUE. Check it.")
    return plan_with_profile(files, settings, options.profile)


def _fetch(options: argparse.Namespace) -> None:
    plan = _planned(options)
    from spa_nmt.pipeline.run.commands import fetch_all

    fetch_all(plan)


def _plan(options: argparse.Namespace) -> None:
    plan = _planned(options)
    from spa_nmt.pipeline.run.commands import show_plan

    show_plan(plan, options.targets or ["all"])


def _clean(options: argparse.Namespace) -> None:
    plan = _planned(options)
    from spa_nmt.pipeline.run.commands import clean

    clean(plan, options.delete)


def _status(options: argparse.Namespace) -> None:
    plan = _planned(options)
    from spa_nmt.pipeline.run.status import status_table

    print(status_table(plan).markdown(), end="")
