"""The requests that the page makes. Each names its settings in full, so the server keeps none."""

import asyncio
import json
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler

from fisheyerec.errors import FisheyeError, one_line
from fisheyerec.geometry.classic import CLASSIC_TYPES
from fisheyerec.geometry.framing import WIDEST_DEG
from fisheyerec.geometry.views import PROJECTIONS
from fisheyerec.web import preview
from fisheyerec.web.commands import command_line
from fisheyerec.web.downloads import LENS_FORMATS, export_lens
from fisheyerec.web.lens_report import report_lens
from fisheyerec.web.library import LARGEST_UPLOAD, Entry, Library
from fisheyerec.web.messages import collected_warnings
from fisheyerec.web.opened import open_source
from fisheyerec.web.saving import Save, Saver
from fisheyerec.web.settings import Content, Settings, field

Result = TypeVar("Result")


class Api:
    def __init__(self, library: Library) -> None:
        self.library, self.saver = library, Saver(library)
        self.worker = ThreadPoolExecutor(1, "page")  # one, so that what an open source remembers needs no locks

    def routes(self, prefix: str) -> list[web.RouteDef]:
        gets = {"files": self.files, "save": self.save_status, "download": self.download}
        posts = {"upload": self.upload, "source": self.source, "lens": self.lens, "preview": self.preview}
        posts |= {"command": self.command, "export": self.export, "save": self.save, "cancel": self.cancel}
        return [web.get(prefix + name, handler) for name, handler in gets.items()] + [
            web.post(prefix + name, handler) for name, handler in posts.items()
        ]

    @web.middleware
    async def errors_as_lines(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            return await handler(request)
        except web.HTTPException:
            raise
        except Exception as error:  # whatever one request raises, the page stays usable
            status = 400 if isinstance(error, FisheyeError | OSError) else 500
            return web.json_response({"error": self.library.without_scratch(one_line(error))}, status=status)

    async def close(self, _app: web.Application) -> None:
        self.worker.shutdown(cancel_futures=True)
        self.saver.stop()

    async def files(self, _request: web.Request) -> web.StreamResponse:
        """List the sources, and the choices that the page offers."""
        entries = [*self.library.listed(), *self.library.uploaded()]
        return web.json_response(
            {
                "files": [_described(entry) for entry in entries],
                "largestUpload": LARGEST_UPLOAD,
                "projections": PROJECTIONS,
                "widestFov": WIDEST_DEG,
                "lensTypes": list(CLASSIC_TYPES),
                "lensFormats": LENS_FORMATS,
            }
        )

    async def upload(self, request: web.Request) -> web.StreamResponse:
        name, chunks = request.query.get("name", ""), request.content.iter_any()
        entry = await self.library.receive(
            name, "lens" if "lens" in request.query else "uploaded", chunks, request.content_length
        )
        return web.json_response(_described(entry))

    async def source(self, request: web.Request) -> web.StreamResponse:
        """Send the source as it is: at the settings' time, or if `hinted` the picture whose edges are listed."""
        content, settings = await self._read(request)

        def render() -> tuple[bytes, dict[str, object]]:
            source = open_source(settings)
            frame = source.hinted_frame(settings.lens.hints) if content.get("hinted") else source.frame(settings.time)
            return preview.render_source(frame, _side(content)), {"size": frame.size, "seconds": source.seconds}

        return await self._send_bytes(render, "image/jpeg")

    async def lens(self, request: web.Request) -> web.StreamResponse:
        _, settings = await self._read(request)
        return web.json_response(await self._work(lambda: report_lens(settings)))

    async def preview(self, request: web.Request) -> web.StreamResponse:
        content, settings = await self._read(request)

        def render() -> tuple[bytes, dict[str, object]]:
            rendered = preview.render_preview(settings, _side(content), bool(content.get("draft")))
            return rendered.jpeg, rendered.facts

        return await self._send_bytes(render, "image/jpeg")

    async def command(self, request: web.Request) -> web.StreamResponse:
        _, settings = await self._read(request)
        line = await self._work(lambda: command_line(settings, open_source(settings).subject.size, self.library))
        return web.json_response({"command": line})

    async def export(self, request: web.Request) -> web.StreamResponse:
        content, settings = await self._read(request)

        def write() -> tuple[bytes, dict[str, object]]:
            folder = self.library.new_folder()
            try:
                path = export_lens(settings, field(content, "format", str) or "json", folder)
                return path.read_bytes(), {"name": path.name}
            finally:
                shutil.rmtree(folder)

        return await self._send_bytes(write, "application/octet-stream")

    async def save(self, request: web.Request) -> web.StreamResponse:
        _, settings = await self._read(request)
        await self._work(lambda: self.saver.start(settings))
        return await self.save_status(request)

    async def save_status(self, _request: web.Request) -> web.StreamResponse:
        if (save := self.saver.latest) is None:
            return web.json_response({"state": "none"})
        return web.json_response(save.status() | self._lines(errors=save.errors, warnings=save.warnings))

    async def cancel(self, request: web.Request) -> web.StreamResponse:
        if self.saver.latest:
            self.saver.latest.cancel.set()
        return await self.save_status(request)

    async def download(self, _request: web.Request) -> web.StreamResponse:
        """The page's link gives the file its name."""
        return web.FileResponse(_result(self.saver.latest), headers={"Content-Disposition": "attachment"})

    async def _read(self, request: web.Request) -> tuple[Content, Settings]:
        try:
            content = await request.json()
        except ValueError:
            content = None
        if not isinstance(content, dict):
            raise FisheyeError("a request must be a JSON object")
        return content, Settings.parse(content, self.library)

    async def _work(self, job: Callable[[], Result]) -> Result:
        return await asyncio.get_running_loop().run_in_executor(self.worker, job)

    async def _send_bytes(self, make: Callable[[], tuple[bytes, dict[str, object]]], kind: str) -> web.Response:
        """Send what `make` returns: the body, and facts that go into a header with any warnings."""

        def job() -> web.Response:
            with collected_warnings() as warnings:
                body, facts = make()
            header = json.dumps(facts | self._lines(warnings=warnings))
            return web.Response(body=body, content_type=kind, headers={"X-Facts": header})

        return await self._work(job)

    def _lines(self, **messages: list[str]) -> dict[str, object]:
        return {name: list(map(self.library.without_scratch, lines)) for name, lines in messages.items()}


def _described(entry: Entry) -> dict[str, object]:
    return {"number": entry.number, "name": entry.name, "role": entry.role}


def _side(content: Content) -> int:
    return round(min(max(field(content, "side", float) or preview.DRAFT_SIDE, 16), preview.LARGEST_SIDE))


def _result(save: Save | None) -> Path:
    if save is None or save.download is None:
        raise FisheyeError("there is nothing to download; save it again")
    return save.download
