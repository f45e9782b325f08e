"""STMaps, for Nuke, Resolve and After Effects: pictures whose red and green say where each pixel comes from.

Both run from 0 to 1 between the source's outer edges, from its bottom left corner.
"""

import io

import numpy as np

from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.lenses import Lens
from fisheyerec.geometry.maps import BLANK, Map
from fisheyerec.geometry.views import view_warp
from fisheyerec.geometry.warp import Warp
from fisheyerec.io.lens_formats.common import Files, Target

SUFFIXES = (".exr", ".tif", ".tiff")
NOWHERE = -1.0


def write(lens: Lens, target: Target) -> Files:
    """The file straightens the lens's pictures. NAME_redistort beside it bends them back."""
    suffix = target.path.suffix if target.path else ""
    if suffix.lower() not in SUFFIXES:
        raise FisheyeError("an STMap is a picture of floats; name an .exr or a .tif file with -o")
    warp, encode = view_warp(lens, target.view), _exr if suffix.lower() == ".exr" else _tiff
    return {
        target.path: encode(_stmap(warp)),
        target.beside(f"_redistort{suffix}", "stmap"): encode(_stmap(warp.inverse)),
    }


def _stmap(warp: Warp) -> np.ndarray:
    """Return float32 RGB (H, W, 3)."""
    x, y = np.moveaxis(Map(warp.locate, *warp.target.size, warp.source.size).dense(), -1, 0)
    stmap = np.stack([(x + 0.5) / warp.source.width, 1 - (y + 0.5) / warp.source.height, np.zeros_like(x)], -1)
    stmap[np.minimum(x, y) <= BLANK / 2, :2] = NOWHERE
    return stmap


def _exr(pixels: np.ndarray) -> bytes:
    import av

    encoder = av.CodecContext.create("exr", "w")
    encoder.height, encoder.width = pixels.shape[:2]
    encoder.pix_fmt, encoder.options = "gbrpf32le", {"compression": "zip16", "format": "float"}
    packets = encoder.encode(av.VideoFrame.from_ndarray(pixels, "gbrpf32le")) + encoder.encode(None)
    return b"".join(map(bytes, packets))


def _tiff(pixels: np.ndarray) -> bytes:
    import tifffile

    stream = io.BytesIO()
    tifffile.imwrite(stream, pixels, photometric="rgb")
    return stream.getvalue()
