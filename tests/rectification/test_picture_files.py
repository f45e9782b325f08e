import json

import cv2
import numpy as np
import pycolmap
import pytest
import tifffile
from PIL import Image, ImageCms, ImageOps
from PIL.ExifTags import IFD, Base

from fisheyerec import rectify, rectify_files
from fisheyerec.io.image_reading import read_picture
from fisheyerec.io.image_writing import write_picture
from fisheyerec.io.picture import Picture
from tests.helpers import WIDE, photograph, psnr, smooth_noise

LENS = "equidistant:150:diagonal"
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def through(tmp_path, source, suffix, **options):
    outcome = rectify_files(source, tmp_path / f"out{suffix}", LENS, **options)
    assert not outcome.failed
    return outcome.written[0]


def camera_exif(orientation=1):
    exif = Image.Exif()
    exif.update({Base.Make: "Maker", Base.Orientation: orientation, IFD.GPSInfo: {1: "N", 2: (48.0, 8.0, 3.0)}})
    exif[IFD.Exif] = {
        Base.DateTimeOriginal: "2020:01:02 03:04:05",
        Base.FocalLength: 3.0,
        Base.FocalLengthIn35mmFilm: 16,
    }
    return exif


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [(mode, suffix) for mode in ("L", "LA", "RGB", "RGBA") for suffix in (".png", ".TIF")]
    + [("L", ".JPG"), ("RGB", ".jpeg"), ("CMYK", ".jpg"), ("CMYK", ".tiff"), ("RGB", ".webp"), ("RGBA", ".webp")],
)
def test_each_mode_survives(tmp_path, mode, suffix):
    source = tmp_path / f"größe 写真{suffix}"
    pixels = smooth_noise(channels=len(mode)) // 2 + 100
    Image.frombytes(mode, (96, 64), pixels.tobytes()).save(source, lossless=True)
    with Image.open(through(tmp_path, source, suffix)) as result:
        assert result.mode == mode
        assert psnr(np.asarray(result), rectify(np.asarray(Image.open(source)), LENS)) > 30


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_sixteen_bits_survive(tmp_path, channels, suffix):
    pixels = smooth_noise(channels=channels, dtype=np.uint16)
    if channels == 4:
        pixels[..., 3] = 40000
    if suffix == ".png":
        cv2.imwrite(str(tmp_path / "in.png"), pixels)
    else:
        tifffile.imwrite(tmp_path / "in.tif", pixels, photometric="rgb" if channels > 1 else None)
    output = through(tmp_path, tmp_path / f"in{suffix}", suffix)
    result = cv2.imread(str(output), cv2.IMREAD_UNCHANGED) if suffix == ".png" else tifffile.imread(output)
    assert result.dtype == np.uint16 and np.abs(result.astype(int) - rectify(pixels, LENS)).max() <= 2


def test_sixteen_bits_scale_down_to_jpeg(tmp_path):
    cv2.imwrite(str(tmp_path / "in.png"), np.full((64, 96, 3), 128 * 257, np.uint16))
    assert np.asarray(Image.open(through(tmp_path, tmp_path / "in.png", ".jpg"))).mean() == pytest.approx(128, abs=1)


def test_hidden_colours_do_not_bleed_through_alpha(tmp_path):
    pixels = np.where(np.arange(96)[:, None] < 40, [255, 0, 0, 0], [0, 0, 255, 255]).astype(np.uint8)
    Image.fromarray(np.tile(pixels, (64, 1, 1))).save(tmp_path / "in.png")
    result = np.asarray(Image.open(through(tmp_path, tmp_path / "in.png", ".png")))
    assert result[result[..., 3] > 0][:, 0].max() <= 1


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_pictures_are_read_as_displayed(tmp_path, suffix, orientation):
    path = tmp_path / f"in{suffix}"
    Image.fromarray(smooth_noise()).save(path, exif=camera_exif(orientation).tobytes())
    assert psnr(read_picture(path).pixels, np.asarray(ImageOps.exif_transpose(Image.open(path)))) > 45


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
def test_metadata_survives_and_describes_the_new_picture(tmp_path, suffix, dtype):
    source = tmp_path / "in.png"
    write_picture(source, Picture(smooth_noise(dtype=dtype), "RGB", profile=PROFILE, exif=camera_exif(6), xmp=b"<x/>"))
    with Image.open(through(tmp_path, source, suffix, size=(80, 120))) as result:
        exif, details = result.getexif(), result.getexif().get_ifd(IFD.Exif)
        assert result.info["icc_profile"] == PROFILE and result.info["xmp"] == b"<x/>"
        assert (exif[Base.Make], exif[Base.Orientation], exif.get_ifd(IFD.GPSInfo)[2]) == ("Maker", 1, (48, 8, 3))
        assert details[Base.DateTimeOriginal] == "2020:01:02 03:04:05"
        assert (details[Base.ExifImageWidth], details[Base.ExifImageHeight]) == result.size == (80, 120)


def test_a_malformed_exif_tag_costs_only_itself(tmp_path):
    exif = camera_exif()
    exif[Base.Model] = "odd"
    # Give the text of Model the number of XResolution, which must be a fraction.
    Image.fromarray(smooth_noise()).save(tmp_path / "in.jpg", exif=exif.tobytes().replace(b"\1\x10\0\2", b"\1\x1a\0\2"))
    result = Image.open(through(tmp_path, tmp_path / "in.jpg", ".jpg")).getexif()
    assert result[Base.Make] == "Maker" and Base.XResolution not in result


def test_colmap_reads_the_new_focal_length(tmp_path):
    Image.fromarray(photograph(WIDE)).save(tmp_path / "in.jpg", exif=camera_exif())
    output = through(tmp_path, tmp_path / "in.jpg", ".jpg", fov=90, camera=True)
    assert json.loads((tmp_path / "out_camera.json").read_text())["fx"] == pytest.approx(320)
    assert pycolmap.infer_camera_from_image(output).focal_length == pytest.approx(320, rel=0.03)


def test_only_a_perspective_picture_states_a_focal_length(tmp_path):
    Image.fromarray(smooth_noise()).save(tmp_path / "in.jpg", exif=camera_exif())
    output = through(tmp_path, tmp_path / "in.jpg", ".jpg", projection="cylindrical", camera=True)
    assert Base.FocalLength not in Image.open(output).getexif().get_ifd(IFD.Exif)
    assert json.loads((tmp_path / "out_camera.json").read_text())["model"] == "cylindrical"


def test_the_default_jpeg_shows_no_loss(tmp_path):
    Image.fromarray(photograph(WIDE)).save(tmp_path / "in.png")
    assert (
        psnr(np.asarray(Image.open(through(tmp_path, tmp_path / "in.png", ".jpg"))), rectify(photograph(WIDE), LENS))
        > 43
    )


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_masks_keep_ids_and_palette(tmp_path, suffix):
    mask = Image.fromarray(smooth_noise(channels=1) // 64 * 2)
    mask.putpalette(range(21))
    mask.save(tmp_path / "in.png")
    result = Image.open(through(tmp_path, tmp_path / "in.png", suffix, labels=True, fill=255, fov=160, mask=True))
    assert result.mode == "P" and result.getpalette()[:21] == list(range(21))
    assert set(np.unique(result)) == {0, 2, 4, 6, 255}
    np.testing.assert_array_equal(np.asarray(Image.open(tmp_path / "out_mask.png")) == 0, np.asarray(result) == 255)
    assert "label ids" in str(rectify_files(tmp_path / "in.png", tmp_path / "lossy.jpg", LENS, labels=True).failed)
