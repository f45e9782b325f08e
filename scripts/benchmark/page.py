"""The page's preview while it is dragged, beside the time that 25 frames a second allow."""

import http.client
import json
import signal
import subprocess
from functools import partial
from itertools import count
from pathlib import Path
from urllib.parse import urlsplit

import cv2

from scripts.benchmark.everyday import COMMAND, picture
from scripts.benchmark.timing import race, show

FRAME_SECONDS = 1 / 25
SOURCES = {"2 MP": (1920, 1080), "24 MP": (6000, 4000)}
VIEWS: dict[str, dict[str, object]] = {
    "perspective": {"fov": 100},
    "upright Panini": {"projection": "panini", "upright": True, "fov": 120},
}


def page(folder: Path) -> None:
    """Time whole requests to a running server, each for a new aim, as the page makes them."""
    for number, size in enumerate(SOURCES.values()):
        cv2.imwrite(str(folder / f"{number}.jpg"), picture(*size))
    serve = [*COMMAND, "serve", str(folder), "--no-browser"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            assert server.stdout is not None
            address = urlsplit(server.stdout.readline().strip())
            connection, steps = http.client.HTTPConnection(address.netloc), count()

            def request(name: str, content: object = None) -> None:
                connection.request("POST" if content else "GET", f"{address.path}api/{name}", json.dumps(content))
                response = connection.getresponse()
                body = response.read()
                if response.status != 200:
                    raise RuntimeError(body.decode())

            def drag(source: int, view: dict[str, object]) -> None:
                aim = {"pan" if view.get("upright") else "yaw": 0.3 * (next(steps) % 100) - 15}
                request("preview", {"source": source, "view": view | aim, "side": 1000, "draft": True})

            request("files")
            for number, source in enumerate(SOURCES):
                for name, view in VIEWS.items():
                    (ours,) = race([partial(drag, number, view)], rounds=100, warm_up=3)
                    show(f"A 1000 px preview, {source}, {name}; 25 frames a second", ours, (FRAME_SECONDS, 0))
        finally:
            server.send_signal(signal.SIGTERM)
