"""Streams' addresses, which may hold a password and so are never shown as they are."""

import re
from dataclasses import dataclass, field

from fisheyerec.errors import FisheyeError

PIPE = "-"
MUXERS = {"rtsp": "rtsp", "rtsps": "rtsp", "rtmp": "flv", "rtmps": "flv"}  # by scheme; the others take MPEG-TS
SCHEMES = (*MUXERS, "http", "https", "srt", "tcp", "udp")
SECRET_NAMES = "pass|pwd|psk|token|key|secret|auth|sig|credential"


@dataclass(frozen=True, repr=False)
class Address:
    """Printing one hides its secrets."""

    url: str = field(repr=False)

    @classmethod
    def of(cls, given: object) -> "Address | None":
        """Return None for anything that is not an address, such as a path."""
        if not isinstance(given, str) or not (given == PIPE or re.match(r"[a-zA-Z][\w+]+://", given)):
            return None
        address = cls(given)
        if not address.is_pipe and address.scheme not in SCHEMES:
            raise FisheyeError(f"{address}: an address must start with one of {', '.join(SCHEMES)}")
        return address

    @property
    def is_pipe(self) -> bool:
        return self.url == PIPE

    @property
    def scheme(self) -> str:
        return self.url.partition("://")[0].lower()

    @property
    def muxer(self) -> str:
        return MUXERS.get(self.scheme, "mpegts")

    def __repr__(self) -> str:
        shown = re.sub(r"(?s)://.*@", "://***@", self.url)  # a password may hold any sign, an @ or a / too
        shown = re.sub(r"\?.*", "?***", shown, flags=re.DOTALL)
        shown = re.sub(rf"(?i)((?:{SECRET_NAMES})\w*=)[^/]*", r"\1***", shown)  # some cameras take it in the path
        return re.sub(r"^(rtmps?://.*/.*/).+", r"\1***", shown)  # RTMP's last part is the stream's key


def without_secrets(message: str) -> str:
    """Hide the secrets of any address in a message, such as one that was given where a file belongs."""
    pattern = rf"(?i)\b({'|'.join(SCHEMES)}):/+(\S*[^\s:)])"
    return re.sub(pattern, lambda found: str(Address(f"{found[1]}://{found[2]}")), message)
