"""The routes. docs/server.md describes each."""

import asyncio
import base64
import hmac
from collections.abc import AsyncIterator
from typing import Annotated, Any

from fastapi import Depends, FastAPI, HTTPException, Request
from fastapi.responses import HTMLResponse, JSONResponse
from starlette.exceptions import HTTPException as AnyHTTPException

from spa_nmt.common.errors import SpaError
from spa_nmt.common.languages import best_match, english_name
from spa_nmt.common.pages import render
from spa_nmt.documents.base import Document
from spa_nmt.documents.work import chosen_units, corrected, open_document, reviewed
from spa_nmt.server.batching import Batcher
from spa_nmt.server.requests import Fields, Limits
from spa_nmt.translate.review import Summary
from spa_nmt.translate.translator import Translator

_POLICY = "default-src 'none'; connect-src 'self'; img-src data:; script-src 'unsafe-inline'; style-src 'unsafe-inline'"


class _Service:
    def __init__(self, translators: list[Translator], limits: Limits, key: str | None) -> None:
        self.models, self.limits, self._key, self._in_hand = (
            list(map(Batcher, translators)),
            limits,
            key,
            0,
        )
        if len({model.languages for model in self.models}) < len(self.models):
            raise SpaError(
                "Two of the bundles have the same languages, so a request could not choose. Leave one out."
            )

    async def admitted(self, request: Request) -> AsyncIterator[Fields]:
        fields = await Fields.of(request)
        given = fields.get("api_key", str, "") or request.headers.get(
            "authorization", ""
        ).removeprefix("Bearer ")
        if self._key and not hmac.compare_digest(given.encode(), self._key.encode()):
            raise HTTPException(403, "Invalid API key")
        if self._in_hand >= self.limits.queue:
            raise HTTPException(
                429,
                f"{self.limits.queue:,} requests are in hand. Try again soon.",
                {"Retry-After": "1"},
            )
        self._in_hand += 1
        try:
            yield fields
        finally:
            self._in_hand -= 1

    def model(self, fields: Fields) -> Batcher:
        """`auto` will do where only one model has the target."""
        source, target, found = (
            fields.get("source", str, "auto"),
            fields.get("target", str),
            self.models,
        )
        for side, wanted in ((0, source), (1, target)):
            if side or wanted.lower() != "auto":
                tag = best_match(
                    wanted or "und", [model.languages[side] for model in found], any_region=True
                )
                found = [model for model in found if model.languages[side] == tag]
        if len(found) != 1:
            pairs = ", ".join(" to ".join(model.languages) for model in self.models)
            raise HTTPException(
                400,
                f"{source} to {target} is {'ambiguous' if found else 'not supported'}. There are: {pairs}.",
            )
        return found[0]

    async def document(self, fields: Fields) -> tuple[Batcher, str, Document]:
        model, name = self.model(fields), fields.get("name", str)
        columns = [own.strip() for own in fields.get("columns", str, "").split(",") if own.strip()]
        try:
            content = base64.b64decode(fields.get("file", str), validate=True)
        except ValueError:
            raise HTTPException(400, "Invalid request: file must be in base64") from None
        return (
            model,
            name,
            await asyncio.to_thread(
                open_document, name, content, model.languages, {"columns": columns}
            ),
        )


async def _encoded(document: Document) -> str:
    return base64.b64encode(await asyncio.to_thread(document.to_bytes)).decode()


def make_app(translators: list[Translator], limits: Limits, key: str | None = None) -> FastAPI:
    app, service = FastAPI(openapi_url=None), _Service(translators, limits, key)
    Admitted = Annotated[Fields, Depends(service.admitted)]

    @app.exception_handler(AnyHTTPException)
    async def refused(_: Request, error: AnyHTTPException) -> JSONResponse:
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)

    @app.exception_handler(SpaError)
    async def mistaken(_: Request, error: SpaError) -> JSONResponse:
        return JSONResponse({"error": str(error)}, 400)

    @app.get("/")
    async def page() -> HTMLResponse:
        text = "".join(
            render(
                "serve.html", pairs=[model.languages for model in service.models], keyed=bool(key)
            )
        )
        return HTMLResponse(text, headers={"Content-Security-Policy": _POLICY})

    @app.get("/health")
    async def health() -> JSONResponse:
        return JSONResponse({"status": "ok"})

    @app.get("/languages")
    async def languages() -> JSONResponse:
        pairs = [model.languages for model in service.models]
        return JSONResponse(
            [
                {
                    "code": code,
                    "name": english_name(code),
                    "targets": [target for source, target in pairs if source == code],
                }
                for code in dict.fromkeys(code for pair in pairs for code in pair)
            ]
        )

    @app.post("/translate")
    async def translate(fields: Admitted) -> JSONResponse:
        segments, model, wish = (
            fields.segments("q"),
            service.model(fields),
            str(fields.get("alternatives", int | str, 0) or 0),
        )
        limits.check(segments)
        if not wish.isdecimal() or len(wish) > 4:
            raise HTTPException(400, "Invalid request: alternatives must be a small whole number")
        settings = model.translator.settings
        rows = await model.rows(
            segments, 1 if settings["dropout_samples"] else min(int(wish) + 1, settings["beam"])
        )
        reply: dict[str, list[Any]] = {
            "translatedText": [row.translation for row in rows],
            "rows": [row.to_dict() for row in rows],
        }
        reply["needsReview"] = [row.needs_review for row in rows]
        if int(wish):
            others = (
                [
                    own["translation"]
                    for own in row.nbest
                    if own["translation"] not in ("", row.translation)
                ]
                for row in rows
            )
            reply["alternatives"] = [list(dict.fromkeys(own)) for own in others]
        if fields.get("source", str, "auto").lower() == "auto":
            reply["detectedLanguage"] = [{"language": model.languages[0], "confidence": 0}] * len(
                rows
            )
        single = isinstance(fields.get("q", object), str)
        return JSONResponse(
            {name: own[0] if single and name != "rows" else own for name, own in reply.items()}
        )

    @app.post("/score")
    async def score(fields: Admitted) -> JSONResponse:
        sources, translations, model = (
            fields.segments("q"),
            fields.segments("translation"),
            service.model(fields),
        )
        limits.check(sources + translations)
        if len(sources) != len(translations):
            raise HTTPException(
                400, f"There are {len(sources)} texts in q, but {len(translations)} in translation."
            )
        rows = await model.rows(list(zip(sources, translations, strict=True)), 0)
        marks = [row.needs_review for row in rows]
        single = isinstance(fields.get("q", object), str)
        return JSONResponse(
            {"rows": [row.to_dict() for row in rows], "needsReview": marks[0] if single else marks}
        )

    @app.post("/files/review")
    async def review(fields: Admitted) -> JSONResponse:
        (model, name, document), task = (
            await service.document(fields),
            fields.get("task", str, "translate"),
        )
        if task not in ("translate", "overwrite", "score"):
            raise HTTPException(400, "Invalid request: task must be translate, overwrite or score")
        units = chosen_units(
            name, document, model.languages, scoring := task == "score", task == "overwrite"
        )
        limits.check([unit.source for unit in units], file=True)
        items = [(unit.source, unit.given) if scoring else unit.source for unit in units]
        rows = await model.rows(items, not scoring)
        reviewed(document, units, rows, None if scoring else model.languages[1])
        worst = sorted(rows, key=lambda row: (row.needs_review, row.doubt), reverse=True)
        listed = {"rows": [row.to_dict() for row in worst], "summary": str(Summary.of(rows))}
        return JSONResponse({**listed, "file": await _encoded(document)})

    @app.post("/files/correct")
    async def correct(fields: Admitted) -> JSONResponse:
        _, name, document = await service.document(fields)
        corrected(name, document, fields.get("corrections", dict), fields.get("pending", list, []))
        return JSONResponse({"file": await _encoded(document)})

    return app
