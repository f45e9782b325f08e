"""Taking out of XMP what a warp makes false: the old geometry, and payloads that are not carried over."""

import re
from xml.dom import minidom
from xml.parsers.expat import ExpatError

EVERYTHING = ".*"
# By a part of the namespace's address: the names of the properties that no longer hold.
STALE = {
    "ns.adobe.com/tiff/": "Orientation|ImageWidth|ImageLength",
    "ns.adobe.com/exif/1.0/aux": "(Distortion|Vignette|LateralChromatic).*|LensDistortInfo",
    "ns.adobe.com/exif/": "Pixel[XY]Dimension|FocalLength.*|FocalPlane.*|Subject(Area|Location)",
    "camera-raw-settings": "Lens.*|Perspective.*|Upright.*|Crop.*|HasCrop|.*Corrections|Retouch.*|RedEye.*",
    "ns.adobe.com/xap/1.0/": "Thumbnails",
    "hdr-gain-map": EVERYTHING,
    "HDRGainMap": EVERYTHING,
    "schemas/regions": EVERYTHING,  # faces
    "ns.microsoft.com/photo/1.2": EVERYTHING,
    "ns.google.com/photos/1.0/camera": "MotionPhoto.*|MicroVideo.*",
    "ns.google.com/photos/1.0/panorama": EVERYTHING,
    "ns.google.com/photos/1.0/container": EVERYTHING,
    "ns.google.com/photos/1.0/depthmap": EVERYTHING,
    "ns.google.com/photos/1.0/image": EVERYTHING,
    "ns.google.com/photos/1.0/focus": EVERYTHING,
    "ns.google.com/photos/dd": EVERYTHING,
    "pix4d.com": "ModelType|PrincipalPoint|Perspective.*|Fisheye.*|Vignetting.*",
    "dji.com": "Calibrated.*|Dewarp.*",
}
EXTENSION_POINTER = {"ns.adobe.com/xmp/note": "HasExtendedXMP"}


def without_stale(packet: bytes, stale: dict[str, str] = STALE) -> bytes | None:
    """Return the packet, byte for byte if nothing in it is `stale`; or None if it is not XML."""
    try:
        document = minidom.parseString(packet.rstrip(b"\0"))
    except ExpatError:
        return None
    removed = False
    for element in document.getElementsByTagName("*"):
        for attribute in list(element.attributes.values()):
            if _is_stale(attribute, stale):
                element.removeAttribute(attribute.name)
                removed = True
        if _is_stale(element, stale) and element.parentNode:
            element.parentNode.removeChild(element)
            removed = True
    return b"".join(node.toxml().encode() for node in document.childNodes) if removed else packet


def _is_stale(node: minidom.Attr | minidom.Element, stale: dict[str, str]) -> bool:
    names = next((names for address, names in stale.items() if address in (node.namespaceURI or "")), None)
    return names is not None and re.fullmatch(names, node.localName or "") is not None
