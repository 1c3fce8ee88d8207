"""An HTTP server on this machine, for the faults and forms of answer that llama.cpp cannot show."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import NamedTuple

LOG_PROB = math.log(0.5)  # of every token of `copied`


class Request(NamedTuple):
    path: str
    headers: dict
    body: dict

    @property
    def source(self):
        """The sentence in a chat, which is the last paragraph."""
        return self.body["messages"][-1]["content"].rpartition("\n\n")[2]


class Answer(NamedTuple):
    """Without a status, the connection is closed and nothing is said."""

    status: int | None
    content: dict | bytes | Iterator[bytes] = b""
    headers: dict | None = None


def error(status, message, **headers):
    names = {name.replace("_", "-"): value for name, value in headers.items()}
    return Answer(status, {"error": {"message": message}}, names)


def entry(spelling, log_prob=LOG_PROB, likeliest=(LOG_PROB, 2 * LOG_PROB)):
    """Returns a token in the form of a chat's log-probabilities."""
    return {
        "token": spelling.decode(errors="replace"),
        "bytes": list(spelling),
        "logprob": log_prob,
        "top_logprobs": [{"token": "?", "logprob": value} for value in likeliest],
    }


def chat(text, entries=None, finish_reason="stop", **message):
    choice = {
        "message": {"role": "assistant", "content": text, **message},
        "logprobs": entries and {"content": entries},
        "finish_reason": finish_reason,
    }
    return {"choices": [choice]}


def copied(request):
    """Answers a chat with its source in capitals. Each byte is a token, and so is the end."""
    text = request.source.upper()
    if not request.body.get("logprobs"):
        return Answer(200, chat(text))
    entries = [entry(bytes([byte])) for byte in text.encode()]
    return Answer(200, chat(text, [*entries, entry(b"<|im_end|>")]))


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = Request(self.path, dict(self.headers), body)
        self.server.requests.append(request)
        status, content, headers = self.server.answer(request)
        if status is None:
            self.close_connection = True
            return
        if isinstance(content, Iterator):
            self.send_in_chunks(status, content)
            return
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        with suppress(ConnectionError):  # the client may have given up
            self.send_response(status)
            for name, value in {"Content-Length": len(content), **(headers or {})}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content)

    def send_in_chunks(self, status, chunks):
        self.close_connection = True
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Transfer-Encoding", "chunked")
            self.end_headers()
            for chunk in chunks:
                self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
            self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_):
        pass


class StandIn(ThreadingHTTPServer):
    """`answer` is a function of a request, which a test may replace."""

    request_queue_size = 128

    def __init__(self, host, answer):
        super().__init__((host, 0), Handler)
        self.answer = answer
        self.requests = []
        self.url = f"http://{host}:{self.server_port}/v1"


@contextmanager
def standing_in(answer=copied, host="127.0.0.1"):
    with StandIn(host, answer) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
