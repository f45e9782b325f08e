"""Short names for data, which stay the same when the data moves and change when it does."""

import hashlib
import json
from pathlib import Path

from fisheyerec.data.config import DataConfig
from fisheyerec.data.layouts import SET_MANIFEST, find_flows
from fisheyerec.data.protocols import protocol_named
from fisheyerec.data.sources import ade20k_root
from fisheyerec.io.formats import find_pictures


def fingerprint(*facts: object) -> str:
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:12]


def folder_fingerprint(root: Path) -> str:
    """Digest the names and sizes of a folder's pictures, and the lenses stored beside them."""
    files = [*find_pictures(root), *find_flows(root)]
    pictures = [(path.relative_to(root).as_posix(), path.stat().st_size) for path in files]
    lenses = [path.read_bytes().hex() for path in sorted([*root.glob(SET_MANIFEST), *root.glob("*/camera.json")])]
    return fingerprint(pictures, lenses)


def data_identity(config: DataConfig) -> dict[str, object]:
    """Return the settings that decide the samples, with a fingerprint in place of each folder's path."""
    protocol = protocol_named(config.protocol)
    identity: dict[str, object] = {"protocol": config.protocol, "size": config.size, "view_size": config.view_size}
    for name, folder in protocol.folders(config).items():
        identity[name] = folder and folder_fingerprint(ade20k_root(Path(folder)))
    return identity | protocol.own_settings(config)
