"""./run-tests fails when it is asked for tests that do not exist."""

import subprocess
import sys

import pytest

from workspace import ROOT

pytestmark = pytest.mark.driver


@pytest.mark.parametrize(("word", "status"), [("light_distribution", 0), ("no_such_word", 1)])
def test_a_word_that_matches_nothing_is_a_failure(word, status):
    command = [sys.executable, "tests/lanes.py", "tests/project/test_dependencies.py", "-k", word]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == status
    assert ("no test matches" in done.stderr) == bool(status)
