"""Servers for the tests, in this process or in one of their own, and requests to them."""

import base64
import json
import os
import re
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from threading import Thread
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from spa_nmt import Reviewer
from spa_nmt.server.app import make_app
from spa_nmt.server.requests import Limits
from spa_nmt.server.running import Server
from spa_nmt.server.service import Service

TINY_BUNDLE = Path(__file__).parents[1] / "formats" / "v2" / "marian_bundle"  # en to de, of a sort
PAIR = {"source": "en", "target": "de"}


@cache
def _reviewer_with_encoder():
    return Reviewer(threads=1)


def service_with(*translators, characters=2000, queue=16, meaning=False, **options):
    reviewer = _reviewer_with_encoder() if meaning else Reviewer(meaning=False)
    return Service(translators, reviewer, Limits(characters, queue), **options)


@contextmanager
def running(service, origins=(), port=0):
    """Yields the address of a server in this process."""
    server = Server(make_app(service, origins), service.jobs)
    listener = socket.create_server(("127.0.0.1", port))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    thread = Thread(target=server.run, args=([listener],))
    thread.start()
    try:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
    finally:
        server.should_exit = True
        thread.join()


@contextmanager
def spa_serve(*options, **variables):
    """Yields the process of the real command, and its address."""
    command = [sys.executable, "-m", "spa_nmt", "serve", "--port", "0", *map(str, options)]
    environment = {**os.environ, **variables}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            said = ""
            for line in process.stderr:
                said += line
                if listening := re.fullmatch(r"Listening on (http://127\.0\.0\.1:\d+)\n", line):
                    yield process, listening[1]
                    return
            raise AssertionError(f"The server did not start: {said}")
        finally:
            process.kill()


def send(request):
    """Returns the status, the headers and the body, of an error too."""
    try:
        reply = urlopen(request)
    except HTTPError as error:
        reply = error
    with reply:
        return reply.status, reply.headers, reply.read()


def get(url):
    return json.loads(send(url)[2])


def post(url, fields, **headers):
    """Returns the status and the reply. `fields` may be the body itself."""
    body = fields if isinstance(fields, bytes) else json.dumps(fields).encode()
    status, _, reply = send(Request(url, body, {"Content-Type": "application/json", **headers}))
    return status, json.loads(reply)


def answer(url, fields):
    """Returns the reply to a request that must succeed."""
    status, reply = post(url, fields)
    assert status == 200, reply
    return reply


def file_fields(name, content):
    content = content.encode() if isinstance(content, str) else content
    return {"name": name, "file": base64.b64encode(content).decode()}


def text_of(reply):
    return base64.b64decode(reply["file"]).decode()


def wait_until(condition):
    """The limit only ends a test that would hang."""
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.01)
