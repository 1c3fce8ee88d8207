"""Refuses what another site's page posts. CORS only hides the reply, after the work is done."""

from collections.abc import Collection

from fastapi import HTTPException, Request

# Our page sends this. A browser lets another site send it only if CORS allows that site.
_PAGE_HEADER = "x-spa-page"


def check_origin(request: Request, allowed: Collection[str]) -> None:
    """Only browsers name an origin, so other clients always pass."""
    origin = request.headers.get("origin")
    if origin is None or origin in allowed or "*" in allowed or _is_own(request, origin):
        return
    raise HTTPException(
        403,
        f"Pages from {origin} may not use this server. "
        "If they should, start it with --allow-origin and that address.",
    )


def _is_own(request: Request, origin: str) -> bool:
    """A proxy may rewrite Host, and browsers send Sec-Fetch-Site only to HTTPS and localhost."""
    if _PAGE_HEADER in request.headers:
        return True
    if "sec-fetch-site" in request.headers:
        return request.headers["sec-fetch-site"] == "same-origin"
    return origin.partition("://")[2] == request.headers.get("host", "").lower()
