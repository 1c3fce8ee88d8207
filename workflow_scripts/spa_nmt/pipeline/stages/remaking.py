"""What `spa tables` runs in the engine, with a folder and the names of tables as its arguments.

The folder holds an unpacked archive, which the tables read as they do a results folder.
"""

import sys
from pathlib import Path

from spa_nmt.common.errors import explain
from spa_nmt.common.files import read_json
from spa_nmt.common.progress import log, show_on_terminal
from spa_nmt.pipeline.plan.archive import MANIFEST, PLUGINS, Manifest
from spa_nmt.pipeline.plan.graph import Job
from spa_nmt.pipeline.plan.rules import TABLE_RULE_PREFIX
from spa_nmt.pipeline.stages.task import Task
from spa_nmt.tables import TABLES
from spa_nmt.tables.provenance import package_versions


def _task(root: Path, manifest: Manifest, table: str) -> Task:
    entry = manifest.tables[table]
    job = Job(
        rule=f"{TABLE_RULE_PREFIX}{table}",
        name=TABLES[table].files()[0],
        label=f"table {table}",
        settings=entry["settings"],
        inputs={},
        context={"vocabulary": entry["vocabulary"]},
    )
    return Task(job, manifest.config, root, run_folder=root / PLUGINS, threads=1, gpus=0)


def _warn_of_other_versions(manifest: Manifest) -> None:
    for package, version in package_versions(manifest.config).items():
        archived = manifest.versions.get(package, version)
        if archived != version:
            log.warning(f"Warning: the archive was made with {package} {archived}, not {version}.")


def main(folder: str, *tables: str) -> int:
    show_on_terminal()
    root = Path(folder)
    try:
        manifest = Manifest.from_stored(read_json(root / MANIFEST), folder)
        _warn_of_other_versions(manifest)
        for table in tables:
            log.info(f"Making the table {table}")
            TABLES[table].write(_task(root, manifest, table))
    except Exception as error:  # as in a job: the archive or a plug-in may hold anything
        log.error(explain(error))
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
