"""What still holds is kept byte for byte, what a warp makes false goes, and what cannot be kept is reported."""

import json
import struct
from pathlib import Path

import imagecodecs
import numpy as np
import pillow_heif
import pycolmap
import pytest
from PIL import Image, ImageCms, PngImagePlugin
from PIL.ExifTags import IFD, Base

from fisheyerec.io.image_reading import read_picture
from fisheyerec.io.image_writing import write_picture
from fisheyerec.io.metadata.bundle import Metadata
from fisheyerec.io.metadata.exif import Exif
from fisheyerec.io.picture import Picture
from tests.helpers import WIDE, camera_exif, photograph, save_picture, smooth_noise
from tests.tools import needs_exiftool, set_tags, tags

LENS = ("--lens", "equidistant:150:diagonal")
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
ARTIST = "Zoë 山田"


def through(cli, source, output, *flags):
    ran = cli("rectify", source, "-o", output, *LENS, *flags)
    assert ran.status == 0, ran.err
    return ran


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".avif"])
def test_metadata_survives_and_describes_the_new_picture(cli, suffix, dtype):
    metadata = Metadata(Exif.parse(camera_exif(6).tobytes()), xmp=b"<x/>", profile=PROFILE)
    write_picture(Path("in.png"), Picture(smooth_noise(dtype=dtype), "RGB", metadata=metadata))
    through(cli, "in.png", f"out{suffix}", "--size", "80x120")
    with Image.open(f"out{suffix}") as result:
        exif, details = result.getexif(), result.getexif().get_ifd(IFD.Exif)
        assert result.info["icc_profile"] == PROFILE and result.info["xmp"] == b"<x/>"
        assert (exif[Base.Make], exif.get(Base.Orientation, 1)) == ("Maker", 1)
        assert exif.get_ifd(IFD.GPSInfo)[2] == (48, 8, 3)
        assert details[Base.DateTimeOriginal] == "2020:01:02 03:04:05"
        assert (details[Base.ExifImageWidth], details[Base.ExifImageHeight]) == result.size == (80, 120)


@needs_exiftool
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".heic", ".avif"])
def test_text_and_tag_types_are_intact(cli, suffix):
    assignments = [f"-Artist={ARTIST}", f"-UserComment={ARTIST}", f"-XPTitle={ARTIST}", f"-XMP-dc:Creator={ARTIST}"]
    assignments += ["-InteropIndex=R03", "-ColorSpace#=65535", "-ExposureCompensation=0", "-GPSAltitudeRef#=1"]
    set_tags(save_picture("in.jpg"), *assignments, "-SceneType#=1", "-BrightnessValue=2")
    through(cli, "in.jpg", f"out{suffix}")
    before, after = tags("in.jpg"), tags(f"out{suffix}")
    kept = {name: value for name, value in before.items() if name.split(":")[0].endswith(("IFD", "IFD0", "GPS", "dc"))}
    assert len(kept) > 12 and kept.items() <= after.items()
    assert after["IFD0:Artist"] == ARTIST
    assert suffix != ".jpg" or "ExifTool:Warning" not in after


def canon_exif(owner):
    """A maker note whose one value lies at an offset from the start of the whole EXIF, as Canon's do."""
    main = struct.pack("<H HHII HHII I", 2, Base.Make, 2, 6, 38, IFD.Exif, 4, 1, 44, 0) + b"Canon\0"
    details = struct.pack("<H HHII I", 1, Base.MakerNote, 7, 18 + len(owner), 62, 0)
    note = struct.pack("<H HHII I", 1, 9, 2, len(owner), 80, 0) + owner
    return b"Exif\0\0II*\0\x08\0\0\0" + main + details + note


@needs_exiftool
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
def test_a_maker_note_still_finds_its_values(cli, suffix):
    through(cli, save_picture("in.jpg", exif=canon_exif(b"Somebody".ljust(32, b"\0"))), f"out{suffix}")
    after = tags(f"out{suffix}")
    assert after["Canon:OwnerName"] == "Somebody" and "offset" not in after.get("ExifTool:Warning", "")


@needs_exiftool
def test_iptc_comments_and_extended_xmp_are_kept_or_reported(cli):
    Path("long.txt").write_text("word " * 30000)
    set_tags(save_picture("in.jpg"), "-IPTC:Keywords=harbour", "-Comment=hello", "-XMP-dc:Description<=long.txt")
    assert "without" not in through(cli, "in.jpg", "out.jpg").err
    before, after = tags("in.jpg"), tags("out.jpg")
    assert all(after[name] == before[name] for name in ("IPTC:Keywords", "File:Comment", "XMP-dc:Description"))
    message = through(cli, "in.jpg", "out.webp").err
    assert all(name in message for name in ("extended XMP", "IPTC", "comments"))


def test_png_colour_chunks_are_kept_or_reported(cli):
    chunks, info = {b"gAMA": struct.pack(">I", 100000), b"cICP": bytes([9, 16, 0, 1])}, PngImagePlugin.PngInfo()
    for kind, body in chunks.items():
        info.add(kind, body)
    through(cli, save_picture("in.png", pnginfo=info), "out.png")
    assert all(kind + body in Path("out.png").read_bytes() for kind, body in chunks.items())
    assert "PNG colour" in through(cli, "in.png", "out.jpg").err


@pytest.mark.parametrize("as_element", [False, True])
@pytest.mark.parametrize(
    ("namespace", "name"),
    [
        ("http://ns.google.com/photos/1.0/panorama/", "ProjectionType"),
        ("http://ns.adobe.com/camera-raw-settings/1.0/", "LensProfileEnable"),
        ("http://pix4d.com/camera/1.0/", "FisheyePolynomial"),
        ("http://www.dji.com/drone-dji/1.0/", "CalibratedFocalLength"),
        ("http://ns.adobe.com/hdr-gain-map/1.0/", "Version"),
        ("http://ns.google.com/photos/1.0/camera/", "MotionPhoto"),
    ],
)
def test_stale_xmp_is_removed_and_the_rest_stays(cli, namespace, name, as_element):
    attribute, element = ("", f"<n:{name}>1</n:{name}>") if as_element else (f'n:{name}="1"', "")
    packet = f"""<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
        <rdf:Description xmlns:n="{namespace}" xmlns:dji="http://www.dji.com/drone-dji/1.0/" {attribute}
        dji:RelativeAltitude="{ARTIST}">{element}</rdf:Description></rdf:RDF></x:xmpmeta>"""
    through(cli, save_picture("in.jpg", xmp=packet.encode()), "out.jpg")
    xmp = Image.open("out.jpg").info["xmp"].decode()
    assert name not in xmp and f'RelativeAltitude="{ARTIST}"' in xmp


def test_a_malformed_exif_tag_harms_no_other(cli):
    exif = camera_exif()
    exif[Base.Model] = "odd"
    # Give the text of Model the number of XResolution, which must be a fraction.
    through(cli, save_picture("in.jpg", exif=exif.tobytes().replace(b"\1\x10\0\2", b"\1\x1a\0\2")), "out.jpg")
    assert Image.open("out.jpg").getexif()[Base.Make] == "Maker"


@pytest.mark.parametrize("fov", [70, 90, 118, 131])
def test_colmap_reads_the_new_focal_length(cli, fov):
    Image.fromarray(photograph(WIDE)).save("in.jpg", exif=camera_exif())
    through(cli, "in.jpg", "out.jpg", "--fov", fov, "--camera")
    focal = json.loads(Path("out_camera.json").read_text())["fx"]
    assert focal == pytest.approx(320 / np.tan(np.radians(fov / 2)))
    assert pycolmap.infer_camera_from_image("out.jpg").focal_length == pytest.approx(focal, rel=0.002)


def test_only_a_perspective_picture_states_a_focal_length(cli):
    through(cli, save_picture("in.jpg", exif=camera_exif()), "out.jpg", "--projection", "cylindrical", "--camera")
    assert Base.FocalLength not in Image.open("out.jpg").getexif().get_ifd(IFD.Exif)
    assert json.loads(Path("out_camera.json").read_text())["model"] == "cylindrical"


@pytest.mark.parametrize("suffix", [".avif", ".heic"])
def test_an_hdr_picture_keeps_its_transfer_curve(cli, suffix):
    pixels = smooth_noise(dtype=np.uint16) >> 6
    Path("in.avif").write_bytes(imagecodecs.avif_encode(pixels, 90, bitspersample=10, primaries=9, transfer=16))
    assert "without" not in through(cli, "in.avif", f"out{suffix}").err
    assert b"nclx\0\x09\0\x10" in Path(f"out{suffix}").read_bytes()


def test_a_phones_heic_is_turned_once(cli):
    image = Image.fromarray(smooth_noise())
    image.info["exif"] = camera_exif(6).tobytes()
    pillow_heif.from_bytes("RGB", image.size, image.tobytes()).save("in.heic", exif=image.info["exif"], quality=95)
    shown = np.asarray(pillow_heif.open_heif("in.heic"))
    assert shown.shape == (96, 64, 3)
    np.testing.assert_array_equal(read_picture(Path("in.heic")).pixels, shown)
