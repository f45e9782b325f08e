"""Clips as cameras and editors write them."""

import json
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from fisheyerec import load_lens, rectify, write_lens
from tests.helpers import CIRCULAR, photograph, psnr, read_frames, smooth_noise, write_clip
from tests.tools import audio_seconds, ffmpeg, ffprobe, frame_numbers, needs_ffmpeg, numbered_clip

pytestmark = needs_ffmpeg
LENS = ("--lens", "equidistant:120:diagonal")


@pytest.mark.parametrize(
    ("name", "options", "audio"),
    [
        ("in.avi", "-c:v libx264 -bf 2", None),
        ("in.avi", "-c:v mpeg4 -q 2", "adpcm_ms"),
        ("in.mkv", "-c:v libx264", "pcm_mulaw"),
        ("in.mp4", "-c:v libx264 -f mov", "pcm_alaw"),
        ("in.mpg", "-c:v mpeg2video -q 2", "mp2"),
        ("in.mov", "-c:v dnxhd -profile:v dnxhr_hq -pix_fmt yuv422p", "pcm_s16le"),
        ("in.mxf", "-c:v dnxhd -profile:v dnxhr_hqx -pix_fmt yuv422p10le", "pcm_s16le"),
        ("in.mov", "-c:v prores_ks -profile:v 4444 -pix_fmt yuva444p10le", None),
        ("in.LRV", "-f mp4", "aac"),
        ("in.insv", "-f mp4", "aac"),
        ("in.h264", "", None),
        ("in.3gp", "-c:v h263 -q 2", "aac"),
        ("in.wmv", "-c:v wmv2 -q 2", "wmav2"),
        ("in.dav", "-c:v libx264 -f mpegts", None),
        ("in.jpg", "-c:v libx264 -f matroska", None),
    ],
)
def test_whatever_ffmpeg_reads_is_rectified(cli, name, options, audio):
    Path("card").mkdir()
    numbered_clip(f"card/{name}", options, 20, audio, size=(352, 288))
    assert cli("rectify", "card", "-o", "out", *LENS).status == 0
    (output,) = Path("out").glob("in.*")
    assert frame_numbers(output) == list(range(20))
    assert not audio or audio_seconds(output) == pytest.approx(0.8, abs=0.1)


def test_a_stand_in_codec_is_announced(cli):
    numbered_clip("in.mkv", "-c:v libx264", 10, "pcm_mulaw")
    ran = cli("rectify", "in.mkv", "-o", "out.webm", *LENS)
    assert "h264 video is written as vp9" in ran.err and "pcm_mulaw audio is written as" in ran.err
    assert cli("rectify", "in.mkv", "-o", "asked.webm", *LENS, "--codec", "h264").refused("file type", "libx264")


def test_motion_jpeg_can_be_asked_for(cli):
    assert cli("rectify", numbered_clip("in.mp4", frames=20), "-o", "out.avi", *LENS, "--codec", "mjpeg").status == 0
    assert ffprobe("out.avi")["streams"][0]["codec_name"] == "mjpeg" and frame_numbers("out.avi") == list(range(20))


def test_interlaced_video_loses_its_combs(cli):
    moving_bar = "color=s=128x96:r=50:d=1,geq=lum='if(lt(mod(X+6*N,64),32),220,30)':cb=128:cr=128"
    ffmpeg(f'-f lavfi -i "{moving_bar},interlace=lowpass=0" -flags +ildct+ilme -c:v libx264 -crf 5 in.ts')
    ran = cli("rectify", "in.ts", "-o", "out.mp4", "--radial", 0.001)
    before, after = read_frames("in.ts"), read_frames("out.mp4")

    def combing(frame):
        return np.abs(np.diff(frame.to_ndarray(format="gray")[8:-8].astype(int), axis=0)).mean()

    assert "deinterlaced" in ran.err and len(after) == len(before) and not after[5].interlaced_frame
    assert combing(after[5]) < combing(before[5]) / 10


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_hdr_mastering_metadata_is_carried(cli, suffix):
    display = "master-display=G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,50):max-cll=1000,400"
    numbered_clip(f"in{suffix}", f"-c:v libx265 -pix_fmt yuv420p10le -x265-params log-level=none:{display}", 5)
    assert cli("rectify", f"in{suffix}", "-o", f"out{suffix}", *LENS).status == 0
    before, after = (
        [side for side in ffprobe(path, "-show_frames")["frames"][0]["side_data_list"] if len(side) > 1]
        for path in (f"in{suffix}", f"out{suffix}")
    )
    assert len(before) == 2 and after == before
    assert "HDR mastering" in cli("rectify", f"in{suffix}", "-o", "out.webm", *LENS).err


@pytest.mark.parametrize(("name", "codec"), [("in.webm", "libvpx-vp9"), ("in.mkv", "ffv1"), ("in.mp4", "libx264")])
def test_non_square_pixels_are_kept(cli, name, codec):
    numbered_clip(name, f"-c:v {codec} -vf setsar=3/2", 3)
    assert cli("rectify", name, "-o", f"out{name}", *LENS).status == 0
    stream = ffprobe(f"out{name}")["streams"][0]
    assert (stream["width"], stream["height"], stream["sample_aspect_ratio"]) == (128, 96, "3:2")


def test_a_lens_of_the_stored_size_applies_to_the_stored_pixels(cli):
    Image.fromarray(smooth_noise(120, 96)).save("still.png")
    ffmpeg("-i still.png -vf setsar=4/3 -c:v ffv1 in.mkv")
    stored = load_lens("equidistant:140", (120, 96))
    write_lens(stored, "lens.json")
    assert cli("rectify", "in.mkv", "-o", "out.png", "--lens", "lens.json", "--fov", 80).status == 0
    assert psnr(np.asarray(Image.open("out.png")), rectify("still.png", stored, fov=80, size=(160, 96))) > 35


def test_vp9_keeps_its_alpha(cli):
    ffmpeg("-f lavfi -i color=red@0.5:s=64x48:d=0.2,format=yuva420p -c:v libvpx-vp9 in.webm")
    assert cli("rectify", "in.webm", "-o", "out.webm", *LENS).status == 0
    pixels = np.frombuffer(ffmpeg("-c:v libvpx-vp9 -i out.webm -f rawvideo -pix_fmt rgba -"), np.uint8)
    assert np.median(pixels[3::4]) == pytest.approx(127, abs=2)


@pytest.mark.parametrize("place", ["center", "topleft"])
def test_chroma_siting_is_kept(cli, place):
    numbered_clip("in.mp4", f"-chroma_sample_location {place}", 3)
    assert cli("rectify", "in.mp4", "-o", "out.mp4", *LENS).status == 0
    assert ffprobe("out.mp4")["streams"][0]["chroma_location"] == place


def test_an_iphones_location_is_kept(cli):
    key, place = "com.apple.quicktime.location.ISO6709", "+48.8577+002.2950+035.000/"
    numbered_clip("in.mov", f"-movflags use_metadata_tags -metadata {key}={place}", 3)
    assert cli("rectify", "in.mov", "-o", "out.mov", *LENS).status == 0
    assert ffprobe("out.mov")["format"]["tags"][key] == place


def test_a_title_that_is_not_utf8_stops_nothing(cli):
    data = numbered_clip("in.avi", "-metadata title=Zo_e", 3).read_bytes()
    Path("in.avi").write_bytes(data.replace(b"Zo_e", "Zoë!".encode("latin-1")))
    assert cli("rectify", "in.avi", "-o", "out.avi", *LENS).status == 0
    assert "Zoë!".encode("latin-1") in Path("out.avi").read_bytes()


@pytest.mark.parametrize(("levels", "black"), [("tv", 16), ("pc", 0)])
def test_blanks_in_grey_video_are_its_own_black(cli, levels, black):
    ffmpeg(f"-f lavfi -i color=white:s=64x48:d=0.2 -pix_fmt gray -color_range {levels} -c:v ffv1 in.mkv")
    assert cli("rectify", "in.mkv", "-o", "out.mkv", *LENS, "--fov", 160).status == 0
    with av.open("out.mkv") as container:
        assert bytes(next(container.decode(video=0)).planes[0])[0] == black


@pytest.mark.parametrize("source", ["in.mp4", "card"])
def test_a_named_lens_spans_the_circle_though_the_input_starts_black(cli, source):
    images = [np.zeros((600, 600, 3), np.uint8)] * 4 + [photograph(CIRCULAR)] * 2
    write_clip("in.mp4", images)
    Path("card").mkdir()
    for index, image in enumerate(images):
        Image.fromarray(image).save(f"card/{index}.jpg")
    assert cli("rectify", source, "-o", "out/", "--lens", "equidistant:190", "--camera", "--framing", "all").status == 0
    assert cli("rectify", "card/5.jpg", "--lens", "equidistant:190", "--camera", "--framing", "all").status == 0
    expected = json.loads(Path("card/5_rectified_camera.json").read_text())["fx"]
    found = [json.loads(path.read_text())["fx"] for path in Path("out").glob("*_camera.json")]
    assert found and found == pytest.approx([expected] * len(found), rel=0.02)
