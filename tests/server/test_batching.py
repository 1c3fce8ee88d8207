"""The order in which a batcher serves requests, seen through a backend that waits to be told."""

from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from threading import Event

import pytest
from starlette.requests import ClientDisconnect

from server.serving import wait_until
from spa_nmt.server import batching
from spa_nmt.server.batching import Batcher, SharedBackend
from spa_nmt.server.jobs import Job

pytestmark = pytest.mark.deployed

LONG = [[number] * 20 for number in range(100, 140)]
FAULTY = [13]


class HeldBackend:
    """Its record of a sentence is the sentence. Each call waits until its turn is ended."""

    def __init__(self, name="torch"):
        self.name = name
        self.is_held = True
        self.batches = []
        self._turns = SimpleQueue()

    def translate(self, sources, **options):
        self.batches.append(sources)
        if self.is_held:
            ended = Event()
            self._turns.put((sources, ended))
            assert ended.wait(60)
        if FAULTY in sources:
            raise ValueError("unlucky")
        return sources

    def next_turn(self):
        """Returns the sentences of the next call, and the event that ends it."""
        return self._turns.get(timeout=60)


@pytest.fixture
def pool(monkeypatch):
    monkeypatch.setattr(batching, "LONGEST_PAUSE_SECONDS", 3600)
    with ThreadPoolExecutor(8) as threads:
        yield threads


def ask(pool, batcher, sources, job=None, **options):
    return pool.submit(SharedBackend(batcher, job or Job()).translate, sources, **options)


def wait_for_slices(batcher, count):
    wait_until(lambda: len(batcher._waiting) == count)


def test_short_requests_go_together_and_before_the_rest_of_long_ones(pool):
    batcher = Batcher(backend := HeldBackend())
    long_requests = [ask(pool, batcher, LONG) for _ in range(2)]
    first_slice, ended = backend.next_turn()
    assert sum(map(len, first_slice)) <= batching.FIRST_SLICE_TOKENS
    short_requests = [ask(pool, batcher, [[number]]) for number in (1, 2)]
    wait_for_slices(batcher, 3)
    backend.is_held = False
    ended.set()
    assert [request.result() for request in short_requests] == [[[1]], [[2]]]
    assert [request.result() for request in long_requests] == [LONG, LONG]
    assert sorted(backend.batches[1]) == [[1], [2]]


def test_a_long_request_is_not_starved_by_short_ones(pool, monkeypatch):
    monkeypatch.setattr(batching, "LONGEST_PAUSE_SECONDS", 0)
    batcher = Batcher(backend := HeldBackend())
    ask(pool, batcher, [[1]])
    _, ended = backend.next_turn()
    requests = [ask(pool, batcher, [[2]]), ask(pool, batcher, LONG)]
    wait_for_slices(batcher, 2)
    backend.is_held = False
    ended.set()
    assert [request.result() for request in requests] == [[[2]], LONG]
    assert backend.batches[1][0] in LONG


def test_a_short_request_overtakes_one_long_sentence_on_the_native_backend(pool):
    batcher = Batcher(backend := HeldBackend("native"))
    long_request = ask(pool, batcher, [[7] * 500])
    _, ended = backend.next_turn()
    backend.is_held = False
    assert ask(pool, batcher, [[1]]).result(60) == [[1]]
    assert not long_request.done()
    ended.set()


def test_an_abandoned_request_gets_no_further_turn(pool):
    batcher = Batcher(backend := HeldBackend())
    running_job, waiting_job = Job(), Job()
    requests = [ask(pool, batcher, LONG, running_job)]
    _, ended = backend.next_turn()
    requests.append(ask(pool, batcher, [[1]], waiting_job))
    wait_for_slices(batcher, 1)
    running_job.abandoned.set()
    waiting_job.abandoned.set()
    ended.set()
    for request in requests:
        with pytest.raises(ClientDisconnect):
            request.result()
    assert len(backend.batches) == 1


def test_a_fault_fails_only_its_own_request_and_other_options_are_another_batch(pool):
    batcher = Batcher(backend := HeldBackend())
    ask(pool, batcher, [[1]])
    _, ended = backend.next_turn()
    faulty, sound = ask(pool, batcher, [FAULTY]), ask(pool, batcher, [[2]])
    different = ask(pool, batcher, [[3]], texts=2)
    wait_for_slices(batcher, 3)
    backend.is_held = False
    ended.set()
    assert (sound.result(), different.result()) == ([[2]], [[3]])
    with pytest.raises(ValueError, match="unlucky"):
        faulty.result()
    assert [batch for batch in backend.batches if [3] in batch] == [[[3]]]
