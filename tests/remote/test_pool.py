import subprocess
import sys
from threading import Barrier, Event

import pytest

from spa_nmt.remote.pool import as_they_come

pytestmark = pytest.mark.deployed

PATIENCE = 60  # seconds, which only a failing test waits


def test_so_many_run_at_once_and_every_result_has_its_key():
    meeting = Barrier(3, timeout=PATIENCE)
    requests = {key: lambda _, key=key: (meeting.wait(), -key)[1] for key in range(9)}
    assert dict(as_they_come(requests, at_once=3)) == {key: -key for key in range(9)}
    assert not list(as_they_come({}, at_once=3))


def test_a_failure_starts_no_more_keeps_what_was_under_way_and_is_the_one_reported():
    meeting = Barrier(3, timeout=PATIENCE)
    started_later = []

    def failing(_):
        meeting.wait()
        raise ValueError("the server is gone")

    def slow(stop):
        meeting.wait()
        return stop.wait(PATIENCE)

    def called_off(stop):
        slow(stop)
        raise ValueError("called off")

    requests = {"a": called_off, "b": slow, "c": failing, "d": started_later.append}
    results = as_they_come(requests, at_once=3)
    assert next(results) == ("b", True)
    with pytest.raises(ValueError, match="the server is gone"):
        next(results)
    assert not started_later


def test_closing_it_calls_the_requests_off():
    results = as_they_come({"own event": lambda stop: stop, "slow": Event.wait}, at_once=2)
    _, stop = next(results)
    assert not stop.is_set()
    results.close()
    assert stop.is_set()


def test_a_process_can_end_while_a_request_is_open():
    program = """
import time
from spa_nmt.remote.pool import as_they_come
next(as_they_come({"open": lambda _: time.sleep(3600), "quick": bool}, at_once=2))
"""
    assert subprocess.run([sys.executable, "-c", program], timeout=PATIENCE).returncode == 0
