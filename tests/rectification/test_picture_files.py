import subprocess
import sys
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageOps

from fisheyerec import rectify, rectify_files
from fisheyerec.io.image_reading import read_picture
from tests.helpers import WIDE, camera_exif, photograph, psnr, save_picture, smooth_noise

LENS = "equidistant:150:diagonal"


def through(tmp_path, source, suffix, **options):
    outcome = rectify_files(source, tmp_path / f"out{suffix}", LENS, **options)
    assert not outcome.failed
    return outcome.written[0]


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


def test_one_bit_and_keyed_masks_keep_ids_and_shape(tmp_path):
    ids = smooth_noise(channels=1) // 64
    for name, pixels, options in (("bit.png", ids > 1, {}), ("keyed.png", ids, {"transparency": 0})):
        source = save_picture(tmp_path / name, pixels, **options)
        result = np.asarray(Image.open(through(tmp_path, source, ".png", labels=True, overwrite=True)))
        assert result.dtype == pixels.dtype
        np.testing.assert_array_equal(result, rectify(pixels, LENS, interpolation="nearest"))


def test_twelve_bit_tiff_keeps_its_values(tmp_path):
    pixels = smooth_noise(channels=1, dtype=np.uint16) >> 4
    tifffile.imwrite(tmp_path / "in.tif", pixels, bitspersample=12)
    np.testing.assert_array_equal(
        tifffile.imread(through(tmp_path, tmp_path / "in.tif", ".tif")), rectify(pixels, LENS)
    )
    assert psnr(np.asarray(Image.open(through(tmp_path, tmp_path / "in.tif", ".jpg"))), rectify(pixels, LENS) / 16) > 40


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_an_infrared_band_stays_a_band(cli, dtype):
    pixels = smooth_noise(channels=4, dtype=dtype)
    tifffile.imwrite("in.tif", pixels, photometric="rgb", extrasamples=[0])
    assert cli("rectify", "in.tif", "-o", "out.tif", "--lens", LENS).status == 0
    with tifffile.TiffFile("out.tif") as result:
        assert result.pages.first.extrasamples == (0,)
        np.testing.assert_array_equal(result.asarray(), rectify(pixels, LENS))
    assert "further bands" in cli("rectify", "in.tif", "-o", "out.png", "--lens", LENS).err


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int16, np.int32])
def test_measurements_in_a_tiff_are_not_rescaled(tmp_path, dtype):
    pixels = (smooth_noise(channels=1) * 7.5 - 300).astype(dtype)
    tifffile.imwrite(tmp_path / "in.tif", pixels)
    result = tifffile.imread(through(tmp_path, tmp_path / "in.tif", ".tif"))
    assert result.dtype == dtype and np.array_equal(result, rectify(pixels, LENS))


@pytest.mark.parametrize(
    ("suffix", "channels", "dtype"),
    [
        (".bmp", 3, np.uint8),
        (".bmp", 1, np.uint8),
        (".ppm", 3, np.uint8),
        (".ppm", 3, np.uint16),
        (".pgm", 1, np.uint16),
    ],
)
def test_machine_vision_formats_come_out_exact(tmp_path, suffix, channels, dtype):
    pixels = smooth_noise(channels=channels, dtype=dtype)
    cv2.imwrite(str(tmp_path / f"in{suffix}"), pixels)
    result = cv2.imread(str(through(tmp_path, tmp_path / f"in{suffix}", suffix)), cv2.IMREAD_UNCHANGED)
    np.testing.assert_array_equal(result, rectify(pixels, LENS))


@pytest.mark.parametrize("depth", [8, 10])
@pytest.mark.parametrize("suffix", [".heic", ".avif"])
def test_phone_formats_keep_their_depth(tmp_path, suffix, depth):
    source, words = tmp_path / f"in{suffix}", smooth_noise(dtype=np.uint16)
    pixels = words >> 6 if depth == 10 else smooth_noise()
    if suffix == ".avif":
        source.write_bytes(imagecodecs.avif_encode(pixels, 95, bitspersample=depth))
    else:
        mode, data = ("RGB;16", words) if depth == 10 else ("RGB", pixels)
        pillow_heif.encode(mode, (96, 64), data.tobytes(), source, quality=95)
    result = read_picture(through(tmp_path, source, suffix))
    assert result.depth == depth and psnr(result.pixels / 2 ** (depth - 8), rectify(smooth_noise(), LENS)) > 30


def test_camera_raw_is_refused_by_name_and_by_content(cli):
    tifffile.imwrite("in.dng", smooth_noise(), extratags=[(50706, "B", 4, (1, 4, 0, 0))])
    Path("renamed.tif").write_bytes(Path("in.dng").read_bytes())
    Path("in.CR2").write_bytes(b"II*\0\x10\0\0\0CR\2\0" + bytes(100))
    assert all(
        cli("rectify", name, "--lens", LENS).refused(name, "raw") for name in ("in.dng", "renamed.tif", "in.CR2")
    )


def test_a_jpeg_may_lack_its_end_marker_but_not_its_middle(cli):
    data = save_picture("whole.jpg", photograph(WIDE), quality=95).read_bytes()
    Path("open.jpg").write_bytes(data[:-2])
    Path("holed.jpg").write_bytes(data[: len(data) // 2] + bytes(4096) + data[len(data) // 2 + 4096 :])
    np.testing.assert_array_equal(rectify("open.jpg", LENS), rectify("whole.jpg", LENS))
    assert cli("rectify", "holed.jpg", "--lens", LENS).refused("holed.jpg", "damaged")


def test_odd_but_valid_requests_give_no_traceback(cli):
    tifffile.imwrite("in.tif", smooth_noise(), resolution=(72, 72), byteorder="<")
    Path("in.tif").write_bytes(Path("in.tif").read_bytes().replace(b"\x48\0\0\0\1\0\0\0", bytes(8)))
    assert cli("rectify", "in.tif", "-o", "out.jpg", "--lens", LENS).status == 0
    save_picture("thin.png", smooth_noise(1, 50))
    for arguments in (["thin.png"], ["in.tif", "--size", "1x50"]):
        ran = cli("rectify", *arguments, "--lens", LENS, "--projection", "panorama")
        assert ran.status == 0 or (ran.refused() and "unexpected" not in ran.err)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on memory")
def test_too_little_memory_is_one_line(cli):
    Path("huge.png").write_bytes(imagecodecs.png_encode(np.zeros((10000, 10000, 4), np.uint8), level=1))
    command = f"ulimit -v 1500000; exec '{sys.executable}' -m fisheyerec rectify huge.png --lens {LENS}"
    ran = subprocess.run(["bash", "-c", command], capture_output=True, text=True)
    assert ran.returncode == 1 and ran.stderr.splitlines()[-1].endswith("not enough memory for it")
    assert "Traceback" not in ran.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_alpha_takes_under_twice_the_memory(cli):
    def peak(channels):
        Path("in.png").write_bytes(imagecodecs.png_encode(smooth_noise(4000, 3000, channels), level=0))
        code = "import fisheyerec; fisheyerec.rectify_files('in.png', None, 'equidistant:150', overwrite=True)"
        status = subprocess.check_output([sys.executable, "-c", f"{code}; print(open('/proc/self/status').read())"])
        return int(status.split(b"VmHWM:")[1].split()[0])

    assert peak(4) < 2 * peak(3)
