"""Runs one job: takes its folder's lock, keeps what is still valid there, and publishes the result."""

import pkgutil
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from spa_nmt.common.errors import SpaError
from spa_nmt.common.files import PARTIAL, file_hash, read_json, value_hash, write_json
from spa_nmt.common.imports import lasting
from spa_nmt.common.progress import log
from spa_nmt.pipeline.plan.graph import DONE, FINGERPRINT, FORCED, LOCK, RESULT, RULES, STARTED
from spa_nmt.pipeline.stages.task import Result, Task


@contextmanager
def _locked(folder: Path, wait: bool) -> Iterator[None]:
    """The system drops the lock when its holder dies, so none is ever stale."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / LOCK)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        if not wait:
            raise
        log.info(f"Another job is working in {folder}; waiting for it.")
        lock.acquire(poll_interval=0.2)
    except NotImplementedError:
        raise SpaError(
            f"The file system of {folder} has no locks. Mount it with `flock`, or run elsewhere."
        ) from None
    try:
        yield
    finally:
        lock.release()


def _outputs(folder: Path) -> list[Path]:
    return sorted(
        path for path in folder.iterdir() if path.name not in (LOCK, FORCED, STARTED, RESULT, DONE)
    )


def _is_whole(folder: Path) -> bool:
    sizes = {path.name: path.stat().st_size for path in _outputs(folder)}
    return sizes.items() >= read_json(folder / RESULT)["files"].items()


def _remove(paths: list[Path]) -> None:
    for path in paths:
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


def _stage(task: Task) -> Result:
    with lasting():
        stage = pkgutil.resolve_name(f"spa_nmt.pipeline.stages.{task.job.stage}")
    return stage(task) or {}


def run_job(task: Task, ahead: bool = False) -> None:
    """`ahead` of its turn, it waits for no lock, and leaves the last mark to the job's own process."""
    if task.job.rule not in RULES:
        _stage(task)
        return
    folder = task.folder
    with _locked(folder, not ahead):
        inputs = {name: task.fingerprint(name) for name in task.job.needs}
        spoilt = (folder / FORCED).exists() or (
            (folder / RESULT).exists() and not _is_whole(folder)
        )
        if (
            spoilt
            or not (folder / STARTED).exists()
            or read_json(folder / STARTED)["inputs"] != inputs
        ):
            _remove([folder / RESULT, *_outputs(folder), folder / FORCED])
            write_json(
                folder / STARTED,
                {"label": task.job.label, "settings": task.job.settings, "inputs": inputs},
            )
        if not (folder / RESULT).exists():
            _remove(list(folder.glob(f".*{PARTIAL}")))
            result = _stage(task)
            scratch = [folder / name for name in result.pop("scratch", [])]
            files = [path for path in _outputs(folder) if path not in scratch]
            if FINGERPRINT not in result:
                result[FINGERPRINT] = value_hash({path.name: file_hash(path) for path in files})
            write_json(
                folder / RESULT,
                {**result, "files": {path.name: path.stat().st_size for path in files}},
            )
            _remove(scratch)
        if not ahead:
            write_json(folder / DONE, {FINGERPRINT: read_json(folder / RESULT)[FINGERPRINT]})
