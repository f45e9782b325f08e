"""Putting the server together, and running it until it is stopped."""

import signal
import tempfile
from pathlib import Path

from aiohttp import web

from fisheyerec.web.guard import add_safe_headers, guard
from fisheyerec.web.library import Library
from fisheyerec.web.listener import Listener
from fisheyerec.web.routes import Api

STATIC = Path(__file__).with_name("static")


def run_server(listener: Listener, path: Path | None) -> None:
    """Serve the page, with the files under `path`, until Ctrl-C. Uploads and results are removed then.

    >>> run_server(listen(8000), Path("photos"))
    """
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))  # a closed terminal cleans up too
    with tempfile.TemporaryDirectory(prefix="fisheyerec-") as scratch:
        app = _application(listener, Library(path, Path(scratch).resolve()))
        web.run_app(app, sock=listener.socket, print=None, access_log=None, shutdown_timeout=1)


def _application(listener: Listener, library: Library) -> web.Application:
    api, home = Api(library), f"/{listener.token}/"

    async def page(request: web.Request) -> web.StreamResponse:
        if request.path != home:  # the page's links are relative to the last slash
            raise web.HTTPFound(home)
        return web.FileResponse(STATIC / "index.html")

    app = web.Application(middlewares=[guard(listener), api.errors_as_lines])
    app.add_routes([web.get(home, page), web.get(home.rstrip("/"), page), web.static(f"{home}static", STATIC)])
    app.add_routes(api.routes(f"{home}api/"))
    app.on_response_prepare.append(add_safe_headers)
    app.on_cleanup.append(api.close)
    return app
