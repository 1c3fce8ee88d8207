"""Turns a handler into a POST route, with the guards, limits and schema that all share."""

import hmac
from collections.abc import Callable
from inspect import getdoc
from typing import Any, get_type_hints

from fastapi import APIRouter, HTTPException, Request, Response
from pydantic import BaseModel
from pydantic_core import to_json

from spa_nmt.server.jobs import Job
from spa_nmt.server.origins import check_origin
from spa_nmt.server.requests import AUTO, MOST_BYTES, read_fields, validated
from spa_nmt.server.schemas import ErrorReply, Paired
from spa_nmt.server.service import Service

Handler = Callable[[Service, Job, Any], Any]

JSON_OR_FORM = ("application/json", "application/x-www-form-urlencoded")
_ERRORS: dict[int | str, dict[str, Any]] = {
    400: {"model": ErrorReply, "description": "The request cannot be answered as it is."},
    403: {"model": ErrorReply, "description": "The API key or the origin is not accepted."},
    413: {"model": ErrorReply, "description": "The request is too large."},
    429: {"model": ErrorReply, "description": "Too many requests are in hand."},
    502: {"model": ErrorReply, "description": "The server that runs the model failed."},
}


def service_of(request: Request) -> Service:
    return request.app.state.service


def post(
    router: APIRouter,
    path: str,
    media_types: tuple[str, ...] = JSON_OR_FORM,
    most_bytes: int = MOST_BYTES,
) -> Callable[[Handler], Handler]:
    """Returns a decorator. The handler's annotations of `fields` and its result are the schema."""

    def register(handler: Handler) -> Handler:
        annotations = get_type_hints(handler)
        schema = annotations["fields"]

        async def route(request: Request) -> Response:
            service = service_of(request)
            check_origin(request, request.app.state.origins)
            fields = await read_fields(request, most_bytes)
            _check_key(service.key, request, fields)

            def answer(job: Job) -> bytes:
                understood = validated(schema, fields)
                if isinstance(understood, Paired):
                    _resolve_languages(service, understood)
                return _as_json(handler(service, job, understood))

            return Response(await service.jobs.run(request, answer), media_type="application/json")

        body: dict[str, Any] = {"required": True}
        if router.include_in_schema:
            body["content"] = {name: {"schema": schema.model_json_schema()} for name in media_types}
        router.add_api_route(
            path,
            route,
            methods=["POST"],
            name=handler.__name__,
            description=getdoc(handler),
            response_model=annotations["return"],
            responses=_ERRORS,
            openapi_extra={"requestBody": body},
        )
        return handler

    return register


def _check_key(key: str | None, request: Request, fields: dict[str, Any]) -> None:
    if not key:
        return
    bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
    given = str(fields.get("api_key") or bearer)
    if not hmac.compare_digest(given.strip().encode(), key.strip().encode()):
        raise HTTPException(403, "Invalid API key")


def _resolve_languages(service: Service, fields: Paired) -> None:
    is_automatic = fields.source.strip().lower() in ("", AUTO)
    fields.source = AUTO if is_automatic else service.language(fields.source, "source")
    fields.target = service.language(fields.target, "target")


def _as_json(reply: Any) -> bytes:
    if isinstance(reply, BaseModel):
        return reply.model_dump_json(exclude_unset=True).encode()
    return to_json(reply, inf_nan_mode="null")
