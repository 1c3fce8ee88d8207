"""A request's fields, from JSON or a form, and the limits on them."""

import json
from dataclasses import dataclass
from typing import Any

from fastapi import HTTPException, Request

from spa_nmt.segments.masking import Segment

MOST_BYTES = 10_000_000  # of a body
FILE_SHARE = 10  # a file may have so many times the text of another request


@dataclass(frozen=True)
class Limits:
    characters: int
    queue: int

    def check(self, segments: list[Segment], file: bool = False) -> None:
        most = self.characters * (FILE_SHARE if file else 1)
        if (size := sum(max(1, len(segment.text)) for segment in segments)) > most:
            raise HTTPException(
                413,
                f"The text has {size:,} characters, and the limit is {most:,}. Send it in parts.",
            )


class Fields:
    def __init__(self, values: dict[str, Any]) -> None:
        self._values = values

    @classmethod
    async def of(cls, request: Request) -> "Fields":
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > MOST_BYTES:
                raise HTTPException(
                    413, f"A request has at most {MOST_BYTES:,} bytes. Send it in parts."
                )

        async def again() -> dict[str, Any]:
            return {"type": "http.request", "body": bytes(body)}

        if "json" not in request.headers.get("content-type", "").lower():
            form = await Request(request.scope, again).form(max_files=0, max_part_size=MOST_BYTES)
            return cls({**request.query_params, **form})
        try:
            values = json.loads(body)
            json.dumps(values, ensure_ascii=False).encode()  # refuses half a character
        except (ValueError, RecursionError) as error:
            raise HTTPException(400, f"The body is not JSON that can be read ({error}).") from None
        if not isinstance(values, dict):
            raise HTTPException(400, "The body must be a JSON object.")
        return cls(values)

    def get(self, name: str, kind: Any, default: Any = ...) -> Any:
        if (value := self._values.get(name)) is None:
            if default is ...:
                raise HTTPException(400, f"Invalid request: missing {name} parameter")
            return default
        if not isinstance(value, kind):
            raise HTTPException(400, f"Invalid request: {name} cannot be {type(value).__name__}")
        return value

    def segments(self, name: str) -> list[Segment]:
        """From one text or a list of them."""
        if (form := (self.get("format", str, "") or "text").lower()) not in ("text", "html"):
            raise HTTPException(400, f"{form} format is not supported. Choose text or html.")
        texts = value if isinstance(value := self.get(name, str | list), list) else [value]
        if not all(isinstance(text, str) for text in texts):
            raise HTTPException(400, f"Invalid request: {name} must be a text, or a list of texts")
        return [Segment(text, xml=form == "html") for text in texts]
