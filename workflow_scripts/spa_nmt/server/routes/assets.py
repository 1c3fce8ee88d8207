"""The page's own files."""

from functools import cache
from pathlib import Path

from fastapi import APIRouter, HTTPException, Response

router = APIRouter(include_in_schema=False)

_FOLDER = Path(__file__).parents[1] / "page"
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_POLICY = (
    "default-src 'none'",
    "connect-src 'self'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src data:",
    "base-uri 'none'",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",  # so that an upgrade never mixes old and new scripts
}


@cache
def _contents() -> dict[str, bytes]:
    paths = [path for path in _FOLDER.iterdir() if path.suffix in _MEDIA_TYPES]
    return {path.name: path.read_bytes() for path in paths}


@router.get("/")
async def index() -> Response:
    return await asset("index.html")


@router.get("/page/{name}")
async def asset(name: str) -> Response:
    if name not in _contents():
        raise HTTPException(404, "Not Found")
    media_type = _MEDIA_TYPES[Path(name).suffix]
    return Response(_contents()[name], media_type=media_type, headers=_HEADERS)
