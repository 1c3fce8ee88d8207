"""The replies of a run that has not finished, in a file from which the next run takes them."""

import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import BinaryIO

from spa_nmt.backends.endpoint.replies import MISSHAPEN, Reply, Token
from spa_nmt.common.errors import SpaError, check_version

SUFFIX = ".unfinished"
VERSION = 1


class Unfinished:
    """After a header, each line has the hash of a request, a space, and its reply as JSON."""

    def __init__(self, output: Path) -> None:
        self.path = output.with_name(output.name + SUFFIX)
        self._earlier = self._read() if self.path.exists() else {}
        self._stream: BinaryIO | None = None
        self.count = len(self._earlier)

    def _read(self) -> dict[bytes, bytes]:
        header, *lines = self.path.read_bytes().split(b"\n")
        if header:  # an empty file is one whose run was killed as it began
            try:
                version = json.loads(header)["spa_replies"]
            except MISSHAPEN:
                raise SpaError(
                    f"{self.path} is in the way, and spa-nmt did not write it. Move it."
                ) from None
            check_version(str(self.path), version, VERSION)
        return dict(line.partition(b" ")[::2] for line in lines)

    def reply_to(self, request_hash: str) -> Reply | None:
        """Returns an earlier run's reply, unless there is none or it was not written whole."""
        try:
            reply = Reply(**json.loads(self._earlier[request_hash.encode()]))
            if reply.tokens:
                reply.tokens = [
                    Token(bytes.fromhex(str(spelling)), log_prob, entropy)
                    for spelling, log_prob, entropy in reply.tokens
                ]
        except MISSHAPEN:
            return None
        return reply

    def add(self, request_hash: str, reply: Reply) -> None:
        """Writes a reply at once, so that it outlasts even a process that is killed."""
        if not self._stream:
            self._stream = self._open()
        line = f"\n{request_hash} {json.dumps(asdict(reply), default=bytes.hex)}"
        self._stream.write(line.encode())
        self.count += 1

    def _open(self) -> BinaryIO:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(self.path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        if not os.fstat(descriptor).st_size:
            os.write(descriptor, json.dumps({"spa_replies": VERSION}).encode())
        return os.fdopen(descriptor, "ab", buffering=0)

    def close(self) -> None:
        if self._stream:
            self._stream.close()
