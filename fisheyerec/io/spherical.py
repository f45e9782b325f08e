"""Marking an equirectangular picture or clip, so that viewers show it as a sphere. Both marks are Google's."""

import struct
from pathlib import Path
from xml.dom import minidom

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
EMPTY_XMP = f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{RDF}"/></x:xmpmeta>'.encode()
VIDEO_TAG = "spherical-video"  # in Matroska; MP4 has a box
VIDEO_BOX = bytes.fromhex("ffcc8263f8554a938814587a02521fdd")
VIDEO_FACTS = {
    "Spherical": "true",
    "Stitched": "true",
    "StitchingSoftware": "fisheyerec",
    "ProjectionType": "equirectangular",
}
VIDEO_XML = (
    f'<?xml version="1.0"?><rdf:SphericalVideo xmlns:rdf="{RDF}" '
    'xmlns:GSpherical="http://ns.google.com/videos/1.0/spherical/">'
    + "".join(f"<GSpherical:{name}>{value}</GSpherical:{name}>" for name, value in VIDEO_FACTS.items())
    + "</rdf:SphericalVideo>"
)


def with_photo_sphere(xmp: bytes, width: int, height: int) -> bytes:
    """Return an XMP packet, which must be XML or empty, with the GPano properties of a whole sphere."""
    document = minidom.parseString(xmp.rstrip(b"\0") or EMPTY_XMP)
    roots = document.getElementsByTagNameNS(RDF, "RDF")
    if not roots:
        return with_photo_sphere(b"", width, height)
    facts = {"ProjectionType": "equirectangular", "UsePanoramaViewer": "True"}
    facts |= {"CroppedAreaLeftPixels": "0", "CroppedAreaTopPixels": "0"}
    for area in ("CroppedAreaImage", "FullPano"):
        facts |= {f"{area}WidthPixels": str(width), f"{area}HeightPixels": str(height)}
    description = document.createElement("rdf:Description")
    description.setAttribute("xmlns:rdf", RDF)
    description.setAttribute("xmlns:GPano", "http://ns.google.com/photos/1.0/panorama/")
    description.setAttribute("rdf:about", "")
    for name, value in facts.items():
        description.setAttribute(f"GPano:{name}", value)
    roots[0].appendChild(description)
    return b"".join(node.toxml().encode() for node in document.childNodes)


def mark_mp4(path: Path) -> None:
    """Add the box to the first track. FFmpeg writes `moov` last, so nothing that is pointed to moves."""
    with path.open("r+b") as file:
        start = 0
        while (header := file.read(16))[4:8] != b"moov":
            size, large = struct.unpack(">I4xQ", header)
            start = file.seek(start + (large if size == 1 else size))
        file.seek(start)
        movie, track = bytearray(file.read()), 8
        while movie[track + 4 : track + 8] != b"trak":
            track += _size(movie, track)
        content = VIDEO_BOX + VIDEO_XML.encode()
        box, track_end = struct.pack(">I4s", 8 + len(content), b"uuid") + content, track + _size(movie, track)
        for parent in (0, track):
            struct.pack_into(">I", movie, parent, _size(movie, parent) + len(box))
        file.seek(start)
        file.write(movie[:track_end] + box + movie[track_end:])


def _size(data: bytearray, box: int) -> int:
    return int.from_bytes(data[box : box + 4])
