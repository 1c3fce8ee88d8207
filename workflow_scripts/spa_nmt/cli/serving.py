"""The handler of `spa serve`."""

import os
import signal
import socket
import sys
from argparse import Namespace

import uvicorn

from spa_nmt.cli.translating import load_translator
from spa_nmt.common.errors import SpaError, check_number
from spa_nmt.common.progress import log
from spa_nmt.server.app import make_app
from spa_nmt.server.requests import Limits


def serve(options: Namespace) -> None:
    check_number("--port", options.port, 0, 65535)
    translators = [
        load_translator(Namespace(**{**vars(options), "model": path})) for path in options.model
    ]
    key = os.environ.get("SPA_API_KEY") or None
    app = make_app(translators, Limits(options.max_characters, options.max_queue), key)
    try:
        family = socket.AF_INET6 if ":" in options.host else socket.AF_INET
        listening = socket.create_server((options.host, options.port), family=family)
    except OSError as error:
        raise SpaError(
            f"Cannot listen on {options.host}, port {options.port} ({error.strerror}). Choose another --host or --port."
        ) from None
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    host, port = listening.getsockname()[:2]
    if not key and host not in ("127.0.0.1", "::1"):
        log.warning(
            "Warning: anyone who reaches this machine can use the server. Set SPA_API_KEY to ask for a key."
        )
    signal.signal(
        signal.SIGTERM, lambda *_: sys.exit(0)
    )  # uvicorn raises it again once it has answered all that it accepted
    log.info(f"Listening on http://{f'[{host}]' if ':' in host else host}:{port}")
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listening])
