"""The server's socket and its secret. This imports little, so that the address is printed at once."""

import os
import secrets
import socket
from dataclasses import dataclass

from fisheyerec.errors import FisheyeError

LOOPBACK = "127.0.0.1"


@dataclass(frozen=True)
class Listener:
    socket: socket.socket
    port: int
    token: str

    @property
    def address(self) -> str:
        """The token is the first part of the path, so every relative link in the page carries it."""
        return f"http://{LOOPBACK}:{self.port}/{self.token}/"


def listen(port: int) -> Listener:
    """Listen on loopback. Port 0 takes a free one.

    >>> listen(0).address
    """
    try:
        bound = socket.create_server((LOOPBACK, port))
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise FisheyeError(f"cannot listen on port {port} ({reason}); give another, or leave out --port") from error
    return Listener(bound, bound.getsockname()[1], secrets.token_urlsafe(24))
