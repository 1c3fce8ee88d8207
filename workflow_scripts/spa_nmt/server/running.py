"""Runs the app under uvicorn, and stops it."""

import asyncio
import socket
import time

import uvicorn
from fastapi import FastAPI

from spa_nmt.server.jobs import Jobs

PATIENCE_SECONDS = 5.0  # for clients to finish sending or reading, when the server is stopping
_LOOK_SECONDS = 0.1


class Server(uvicorn.Server):
    """When told to stop, it finishes the work in hand, however long, but waits for no idler."""

    def __init__(self, app: FastAPI, jobs: Jobs) -> None:
        super().__init__(uvicorn.Config(app, log_level="warning"))
        self._jobs = jobs

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        cutter = asyncio.create_task(self._cut_off_stalled_clients())
        try:
            await super().shutdown(sockets)
        finally:
            cutter.cancel()

    async def _cut_off_stalled_clients(self) -> None:
        last_work = time.monotonic()
        while time.monotonic() - last_work < PATIENCE_SECONDS:
            await asyncio.sleep(_LOOK_SECONDS)
            if self._jobs.in_hand:
                last_work = time.monotonic()
        for connection in list(self.server_state.connections):
            connection.transport.abort()
