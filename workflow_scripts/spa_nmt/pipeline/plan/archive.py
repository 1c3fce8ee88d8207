"""The archive of an experiment: one file from which a co-author can make every table again.

It is a zip of part of the results folder, with a manifest. docs/formats.md describes it.
"""

from dataclasses import asdict, dataclass
from typing import Any

from spa_nmt.common.errors import check_version
from spa_nmt.pipeline.config.basics import Config
from spa_nmt.pipeline.plan.graph import Job

ARCHIVE = "archive.zip"  # among the results
MANIFEST = "archive.json"
PLUGINS = "plugins"  # a folder, in which each is named by its hash
MADE_FOLDERS = ("tables", "figures")  # what can be made again from the rest
VERSION = 1


def table_entry(job: Job) -> Config:
    """Returns all that a table's job needs to know, with the Refs to all that it reads."""
    return {"settings": job.settings, "vocabulary": job.context["vocabulary"]}


@dataclass(frozen=True)
class Manifest:
    config: Config
    versions: dict[str, str]  # of the packages that made the tables
    tables: dict[str, Config]  # by name, as `table_entry` gives them

    @property
    def plugins(self) -> list[str]:
        """The hashes of the plug-ins that the tables run."""
        entries = self.tables.values()
        return sorted({sha for entry in entries for sha in entry["settings"].get("plugins", [])})

    def stored(self) -> dict[str, Any]:
        return {"version": VERSION, **asdict(self)}

    @classmethod
    def from_stored(cls, stored: dict[str, Any], archive_name: str) -> "Manifest":
        check_version(archive_name, stored.get("version"), VERSION)
        return cls(stored["config"], stored["versions"], stored["tables"])
