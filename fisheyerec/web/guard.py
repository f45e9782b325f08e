"""Keeping other sites, and other users of this machine, away from the server."""

import secrets

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from fisheyerec.web.listener import LOOPBACK, Listener

SAFE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # the address holds the token
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def guard(listener: Listener) -> Middleware:
    """Return a middleware that answers only the server's own Host and Origin, and only with the token."""
    port = "" if listener.port == 80 else f":{listener.port}"  # browsers leave out HTTP's own port
    hosts = {f"{name}{port}" for name in (LOOPBACK, "localhost")}

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        host = request.headers.get("Host")
        if host not in hosts or request.headers.get("Origin") not in (None, f"http://{host}"):
            raise web.HTTPForbidden(text="This server answers only its own page.")
        token = request.path.removeprefix("/").partition("/")[0]
        if not secrets.compare_digest(token.encode(errors="replace"), listener.token.encode()):
            raise web.HTTPForbidden(text="Open the whole address that `fisheyerec serve` printed.")
        return await handler(request)

    return check


async def add_safe_headers(_request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(SAFE_HEADERS)
