"""What a job or a driver asks of SLURM itself: the queue, its own time limit, and a requeue."""

import math
import os
import re
import subprocess
import threading
import time
from collections.abc import Callable, Collection
from typing import NamedTuple

LONGEST_MARGIN_SECONDS = 600
MARGIN_SHARE = 0.25  # of a limit that is too short for the longest margin
_LONGEST_PAUSE_SECONDS = 600  # after which the limit is read again, as it may have been changed
_RETRY_SECONDS = 10
_ANSWER_SECONDS = 120
# Matches 5:03, 1:05:03 and 2-01:05:03.
_DURATION = re.compile(r"(?:(?:(\d+)-)?(\d+):)?(\d+):(\d+)")
_SECONDS_BY_PART = (86400, 3600, 60, 1)


class QueuedJob(NamedTuple):
    state: str
    reason: str  # for which it waits


def _ask(*command: str) -> str | None:
    """Returns a client's output, or None if SLURM refuses or does not answer."""
    # A user's SQUEUE_PARTITION and its kin would hide jobs.
    variables = {name: text for name, text in os.environ.items() if not name.startswith("SQUEUE_")}
    try:
        answer = subprocess.run(
            command, capture_output=True, text=True, env=variables, timeout=_ANSWER_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return answer.stdout if answer.returncode == 0 else None


def jobs_named(name: str, clusters: Collection[str] = ()) -> dict[str, QueuedJob] | None:
    """Returns them by their ids, or None if SLURM does not answer.

    SLURM forgets a job `MinJobAge` after it has ended, which by default is five minutes.
    """
    options = ["--all", "--states=all", "--noheader", "--format=%i|%T|%r", f"--name={name}"]
    if clusters:
        options.append(f"--clusters={','.join(clusters)}")
    listing = _ask("squeue", *options)
    if listing is None:
        return None
    rows = [line.split("|", 2) for line in listing.splitlines() if "|" in line]
    return {job_id: QueuedJob(state, reason) for job_id, state, reason in rows}


def seconds_in(duration: str) -> int | None:
    """Reads a duration as squeue prints it. UNLIMITED and its kin give None."""
    match = _DURATION.fullmatch(duration.strip())
    if not match:
        return None
    parts = zip(match.groups("0"), _SECONDS_BY_PART, strict=True)
    return sum(int(count) * seconds for count, seconds in parts)


def call_before_time_limit(job_id: str, action: Callable[[], object]) -> None:
    """Calls `action` from another thread when the job has only its margin left.

    No signal is needed. SLURM's own goes, by default, only to the first process of a job's step.
    """

    def wait_and_act() -> None:
        _wait_for_margin(job_id)
        action()

    threading.Thread(target=wait_and_act, name="time limit", daemon=True).start()


def _wait_for_margin(job_id: str) -> None:
    """While SLURM does not answer, the end that it last named stands."""
    time_to_act = math.inf
    while True:
        answer = _ask("squeue", "--all", "--noheader", "--format=%L %l", f"--jobs={job_id}")
        left, _, limit = (answer or "").partition(" ")
        seconds_left = seconds_in(left)
        seconds_in_all = seconds_in(limit)
        if seconds_left is not None and seconds_in_all is not None:
            margin = min(LONGEST_MARGIN_SECONDS, MARGIN_SHARE * seconds_in_all)
            time_to_act = time.monotonic() + seconds_left - margin
        pause = time_to_act - time.monotonic()
        if pause < 1:
            return
        time.sleep(min(pause, _LONGEST_PAUSE_SECONDS if answer else _RETRY_SECONDS))


def may_be_requeued(job_id: str) -> bool:
    """Says no only if SLURM says so."""
    return "Requeue=0" not in (_ask("scontrol", "show", "job", job_id) or "").split()


def requeue(job_id: str) -> bool:
    """Has SLURM end the job, and start it again with a new time limit. Says whether it agreed."""
    return _ask("scontrol", "requeue", job_id) is not None
