"""The files by which the workflow keeps track of a job's folder."""

from pathlib import Path

STARTED = "job.json"  # the job's settings, and the fingerprints of the inputs that it began with
RESULT = "result.json"  # what the finished job found. Snakemake does not know of this file
DONE = "done.json"  # the one output that Snakemake knows of, and may therefore delete
LOCK = ".lock"  # held by the process that works in the folder
FORCED = ".forced"  # tells the job to start from nothing
PROGRESS = "progress.json"  # how far a job has come that resumes, but trains nothing
BOOKKEEPING = (STARTED, RESULT, DONE, LOCK, FORCED)

FINGERPRINT = "stamp"  # the key, in RESULT and DONE, of a hash of what the job made


def modification_time(path: Path) -> int | None:
    """A job has made progress when this changes for its saved state, or for its output."""
    try:
        return path.stat().st_mtime_ns
    except FileNotFoundError:
        return None
