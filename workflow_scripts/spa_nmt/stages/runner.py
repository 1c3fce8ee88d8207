"""Runs one job: takes its folder's lock, keeps what is still valid there, and publishes the result."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from filelock import FileLock, Timeout

from spa_nmt.errors import SpaError
from spa_nmt.experiment.graph import DONE, RESULT, RULES, STARTED
from spa_nmt.files import PARTIAL, file_hash, read_json, value_hash, write_json
from spa_nmt.progress import log
from spa_nmt.stages.task import Result, Task

LOCK = ".lock"
# Each rule's function has its name, in this module of `stages`.
_MODULES = {
    **dict.fromkeys(("collect", "tokenise", "vocabulary", "binarise", "merge"), "corpus"),
    **dict.fromkeys(("read_set", "describe_set"), "sets"),
    **dict.fromkeys(("decode", "calibrate", "bundle", "adopt"), "models"),
    "train": "training",
    "store": "storing",
    "select": "selection",
    "table": "tables",
    "report": "reporting",
}


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The system drops the lock when its holder dies, so none is ever stale."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / LOCK)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        log.info(f"Another job is working in {folder}; waiting for it.")
        lock.acquire(poll_interval=1)
    except NotImplementedError:
        raise SpaError(f"The file system of {folder} has no locks. Mount it with `flock`, or run elsewhere.") from None
    try:
        yield
    finally:
        lock.release()


def _outputs(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.name not in (LOCK, STARTED, RESULT, DONE))


def _is_whole(folder: Path) -> bool:
    return {path.name: path.stat().st_size for path in _outputs(folder)}.items() >= read_json(folder / RESULT)[
        "files"
    ].items()


def _remove(paths: list[Path]) -> None:
    for path in paths:
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


def _stage(task: Task) -> Result:
    return getattr(import_module(f"spa_nmt.stages.{_MODULES[task.job.rule]}"), task.job.rule)(task) or {}


def run_job(task: Task) -> None:
    if task.job.rule not in RULES:
        _stage(task)
        return
    folder = task.folder
    with _locked(folder):
        inputs = {name: task.result(name)["stamp"] for name in task.job.needs}
        damaged = (folder / RESULT).exists() and not _is_whole(folder)
        if damaged or not (folder / STARTED).exists() or read_json(folder / STARTED)["inputs"] != inputs:
            _remove([folder / RESULT, *_outputs(folder)])
            write_json(folder / STARTED, {"label": task.job.label, "settings": task.job.settings, "inputs": inputs})
        if not (folder / RESULT).exists():
            _remove(list(folder.glob(f".*{PARTIAL}")))
            result = _stage(task)
            scratch = [folder / name for name in result.pop("scratch", [])]
            files = [path for path in _outputs(folder) if path not in scratch]
            if "stamp" not in result:
                result["stamp"] = value_hash({path.name: file_hash(path) for path in files})
            write_json(folder / RESULT, {**result, "files": {path.name: path.stat().st_size for path in files}})
            _remove(scratch)
        write_json(folder / DONE, {"stamp": read_json(folder / RESULT)["stamp"]})
