"""Runs each test file in the environment that its marker names, on about a lane a core.

./run-tests starts this. Paths narrow the files, --quick leaves out what is marked `slow`, and any
other argument goes to pytest.
"""

import ast
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from spa_nmt.pipeline.run.engine import engine_python

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENTS = ("driver", "engine", "deployed")
NOTHING_SELECTED = 5  # pytest's exit status


class Job(NamedTuple):
    """One run of pytest."""

    environment: str
    tests: list[str]


def markers_of(path):
    """Returns the names in a file's `pytestmark`, without importing the file."""
    for statement in ast.parse(path.read_bytes()).body:
        if isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]) == "pytestmark":
            return {node.attr for node in ast.walk(statement) if isinstance(node, ast.Attribute)}
    return set()


def jobs_for(selections, quick):
    """Gives each slow file a job of its own, and the other files one for each environment."""
    slow_jobs = []
    quick_tests = defaultdict(list)
    for selection in selections:
        location, separator, test_name = selection.partition("::")
        files = sorted(Path(location).rglob("test_*.py")) or [Path(location)]
        for file in filter(Path.is_file, files):
            markers = markers_of(file)
            environments = [name for name in ENVIRONMENTS if name in markers]
            if len(environments) != 1:
                sys.exit(f"Error: the pytestmark of {file} must name one of {ENVIRONMENTS}.")
            test = f"{file}{separator}{test_name}"
            if "slow" not in markers:
                quick_tests[environments[0]].append(test)
            elif not quick:
                slow_jobs.append(Job(environments[0], [test]))
    jobs = [*slow_jobs, *(Job(*item) for item in quick_tests.items())]
    return sorted(jobs, key=lambda job: ENVIRONMENTS.index(job.environment))  # the longest first


def python_of(environment):
    if environment == "engine":
        return engine_python()
    return ROOT / (".venv" if environment == "driver" else ".venv-translate") / "bin" / "python"


def run(job, pytest_arguments):
    """Prints the job's output when it ends, and keeps its files only if it failed."""
    folder = tempfile.mkdtemp(prefix="spa-tests-")
    command = [python_of(job.environment), "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    command += [f"--basetemp={folder}", *job.tests, *pytest_arguments]
    started = time.monotonic()
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode != NOTHING_SELECTED:
        name = job.tests[0] if len(job.tests) == 1 else f"{len(job.tests)} files"
        seconds = time.monotonic() - started
        print(f"== {name} ({job.environment}, {seconds:.0f} s)\n{done.stdout}", flush=True)
    if done.returncode in (0, NOTHING_SELECTED):
        shutil.rmtree(folder, ignore_errors=True)
    return done.returncode


def main(arguments):
    quick = "--quick" in arguments
    selections = [argument for argument in arguments if Path(argument).parts[:1] == ("tests",)]
    pytest_arguments = [name for name in arguments if name not in (*selections, "--quick")]
    if quick:
        pytest_arguments += ["-m", "not slow"]
    jobs = jobs_for(selections or ["tests"], quick)
    lane_count = len(os.sched_getaffinity(0)) + 1  # one is usually waiting for a scheduler
    with ThreadPoolExecutor(lane_count) as lanes:
        statuses = set(lanes.map(lambda job: run(job, pytest_arguments), jobs))
    if statuses <= {NOTHING_SELECTED}:
        sys.exit("Error: no test matches. Check the paths, and the words after -k.")
    sys.exit(0 if statuses <= {0, NOTHING_SELECTED} else 1)


if __name__ == "__main__":
    main(sys.argv[1:])
