"""The stage that writes an experiment's archive."""

import json
import zipfile
from collections.abc import Iterator
from pathlib import Path

import yaml

from spa_nmt.common.artefacts import (
    CALIBRATION,
    LABELS,
    RECORDS,
    RULINGS,
    SET,
    TRAINING_TEXT,
    UNIGRAMS,
)
from spa_nmt.common.errors import SpaError
from spa_nmt.common.files import atomic, human_size
from spa_nmt.common.progress import log
from spa_nmt.pipeline.plan.archive import ARCHIVE, MANIFEST, PLUGINS, Manifest
from spa_nmt.pipeline.plan.folders import RESULT
from spa_nmt.pipeline.plan.rules import FOLDER_RULES
from spa_nmt.pipeline.stages.task import Task
from spa_nmt.tables import TABLES, report
from spa_nmt.tables.provenance import package_versions

# Only these are taken from a job's folder, so that no training text and no weights can slip in.
# TRAINING_TEXT holds statistics of that text, and none of its sentences.
_FILES_THAT_TABLES_READ = (
    RESULT,
    RECORDS,
    SET,
    LABELS,
    RULINGS,
    CALIBRATION,
    TRAINING_TEXT,
    UNIGRAMS,
)


def write_archive(task: Task) -> None:
    manifest = Manifest(task["config"], package_versions(task["config"]), task["tables"])
    files = sorted({*_published_files(task), *_files_of_jobs(task), *_vocabulary_files(task)})
    path = task.root / ARCHIVE
    with (
        atomic(path) as partial,
        zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive,
    ):
        archive.writestr(MANIFEST, json.dumps(manifest.stored(), indent=1, ensure_ascii=False))
        config = yaml.safe_dump(manifest.config, sort_keys=False, allow_unicode=True)
        archive.writestr("config.yaml", config)
        page = task.path(task["report"]).read_bytes().decode()
        archive.writestr(task["report"], report.without_training_text(page))
        for digest in manifest.plugins:
            archive.write(task.run_folder / f"{digest}.py", f"{PLUGINS}/{digest}.py")
        for file in files:
            archive.write(file, file.relative_to(task.root))
    size = human_size(path.stat().st_size)
    log.info(f"Wrote {path} ({size}). `spa tables` makes its tables again.")


def _published_files(task: Task) -> Iterator[Path]:
    index = task.path(task["hypotheses"])
    yield index
    yield from index.parent.glob("*/seed*/*.txt")
    for name in task["tables"]:
        for path in TABLES[name].written_files(task.root):
            if not path.exists():
                raise SpaError(
                    f"{path} is missing.", f"Make it again with `spa run --force {name}`."
                )
            yield path


def _files_of_jobs(task: Task) -> Iterator[Path]:
    # No table waits for a store, which may have been deleted, but `topk` reads their sizes.
    yield from task.root.glob(f"{FOLDER_RULES['store'].prefix}*/{RESULT}")
    for job_name in task.job.needs:
        folder = task.root / job_name
        if folder.is_dir():
            made = [RESULT, *task.result(job_name)["files"]]
            kept = [name for name in made if name in _FILES_THAT_TABLES_READ]
            yield from (task.path(f"{job_name}/{name}") for name in kept)


def _vocabulary_files(task: Task) -> Iterator[Path]:
    for folder in {entry["vocabulary"] for entry in task["tables"].values()}:
        yield from (task.path(f"{folder}/{name}") for name in task.result(folder)["files"])
