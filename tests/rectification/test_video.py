import time
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from fisheyerec import calibrate, rectify
from fisheyerec.evaluation.lens_metrics import lens_errors
from fisheyerec.io.video_encoders import Encoder
from tests.helpers import WIDE, photograph, psnr, read_frames, smooth_noise, write_clip

LENS = ("--lens", "equidistant:150:diagonal")
IMAGE = smooth_noise(160, 96)


def rgb(frame):
    return frame.to_ndarray(format="rgb24")


def packets(path, kind):
    with av.open(str(path)) as container:
        return [
            (p.stream.index, round(float(p.pts * p.time_base), 3), bytes(p))
            for p in container.demux()
            if p.stream.type == kind and p.size
        ]


@pytest.mark.parametrize("suffix", [".mp4", ".MOV", ".mkv"])
def test_frames_times_and_audio_survive(cli, suffix):
    write_clip(f"in{suffix}", [IMAGE] * 8, [0, 40, 80, 200, 230, 500, 540, 900], audio=2)
    assert cli("rectify", f"in{suffix}", *LENS).status == 0
    before, after = read_frames(f"in{suffix}"), read_frames(f"in_rectified{suffix}")
    assert [frame.time for frame in after] == [frame.time for frame in before]
    assert sorted(packets(f"in_rectified{suffix}", "audio")) == sorted(packets(f"in{suffix}", "audio")) != []
    assert psnr(rgb(after[3]), rectify(rgb(before[3]), LENS[1])) > 36


@pytest.mark.parametrize(
    ("codec", "pix_fmt", "suffix"),
    [
        ("libx265", "yuv420p10le", ".mp4"),
        ("libx264", "yuv422p", ".mp4"),
        ("libvpx-vp9", "yuv420p", ".webm"),
        ("prores_ks", "yuv422p10le", ".mov"),
        ("mjpeg", "yuvj420p", ".mov"),
        ("mpeg4", "yuv420p", ".mp4"),
        ("ffv1", "bgr0", ".mkv"),
    ],
)
def test_codec_and_depth_default_to_the_sources(cli, codec, pix_fmt, suffix):
    write_clip(f"in{suffix}", [IMAGE] * 3, codec=codec, pix_fmt=pix_fmt)
    assert cli("rectify", f"in{suffix}", "-o", f"out{suffix}", *LENS).status == 0
    before, after = (av.open(f"{name}{suffix}").streams.video[0].codec_context for name in ("in", "out"))
    assert (after.name, after.pix_fmt) == (before.name, before.pix_fmt)
    assert codec != "libx265" or after.codec_tag == "hvc1"
    assert psnr(rgb(read_frames(f"out{suffix}")[1]), rectify(rgb(read_frames(f"in{suffix}")[1]), LENS[1])) > 34


@pytest.mark.parametrize(("color_range", "black"), [(1, 16), (2, 0)])
def test_colour_tags_survive_and_blanks_are_black(cli, color_range, black):
    def tag(_output, stream):
        context = stream.codec_context
        context.color_range, context.colorspace, context.color_primaries, context.color_trc = color_range, 9, 9, 18

    write_clip("in.mp4", [IMAGE] * 3, prepare=tag)
    cli("rectify", "in.mp4", "-o", "out.mp4", *LENS, "--fov", 165)
    frame = read_frames("out.mp4")[0]
    assert (frame.color_range, frame.colorspace, frame.color_primaries, frame.color_trc) == (color_range, 9, 9, 18)
    assert abs(bytes(frame.planes[0])[80] - black) <= 1 and abs(bytes(frame.planes[1])[40] - 128) <= 1


@pytest.mark.parametrize("degrees", [90, 180, -90])
def test_rotation_survives_and_the_view_is_of_the_displayed_picture(cli, degrees):
    write_clip("in.mp4", [IMAGE] * 3, prepare=lambda _, stream: stream.set_display_rotation(degrees))
    cli("rectify", "in.mp4", "-o", "out.mp4", *LENS, "--yaw", 15)
    cli("rectify", "in.mp4", "-o", "preview.png", *LENS, "--yaw", 15, "--preview", 0)
    frame, expected = read_frames("out.mp4")[0], rectify(np.rot90(IMAGE, degrees // 90), LENS[1], yaw=15)
    assert frame.rotation % 360 == degrees % 360
    assert psnr(np.rot90(rgb(frame), degrees // 90), expected) > 34
    assert psnr(np.asarray(Image.open("preview.png")), expected) > 34


def test_a_time_range_starts_at_zero_with_its_sound(cli):
    write_clip("in.mp4", [np.full_like(IMAGE, 4 * i) for i in range(60)], audio=1)
    cli("rectify", "in.mp4", "-o", "out.mp4", *LENS, "--start", 1.2, "--end", "0:02")
    frames = read_frames("out.mp4")
    assert (len(frames), frames[0].time) == (20, 0) and rgb(frames[0]).mean() == pytest.approx(120, abs=2)
    assert 0.6 < packets("out.mp4", "audio")[-1][1] < 0.8
    assert cli("rectify", "in.mp4", *LENS, "--start", 9).refused("in.mp4", "long")


def test_encoder_options_reach_the_encoder(cli, tmp_path):
    write_clip("in.mp4", [IMAGE] * 3, codec="mpeg4")
    cli("rectify", "in.mp4", "-o", "out.mp4", *LENS, "--codec", "h264", "--crf", 31, "--preset", "ultrafast")
    assert all(setting in (tmp_path / "out.mp4").read_bytes() for setting in (b"crf=31.0", b"cabac=0"))
    assert cli("rectify", "in.mp4", *LENS, "--codec", "nope").refused("nope")
    assert cli("rectify", "in.mp4", *LENS, "--codec", "h264", "--preset", "nope").refused("settings")
    assert cli("rectify", "in.mp4", *LENS, "--size", "101x51").refused("even")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.mp4", "out.mp4"]


def test_a_data_track_that_cannot_be_held_is_reported(cli):
    def add_data(output, stream):
        stream.metadata["timecode"] = "01:02:03:04"
        data = output.add_data_stream("bin_data")
        data.time_base, data.metadata["handler_name"] = Fraction(1, 1000), "GoPro MET"
        packet = av.Packet(b"telemetry")
        packet.stream, packet.pts, packet.dts, packet.duration, packet.time_base = data, 0, 0, 100, data.time_base
        output.mux(packet)

    write_clip("in.mp4", [IMAGE] * 3, prepare=add_data)
    ran = cli("rectify", "in.mp4", "-o", "out.mkv", *LENS)
    assert ran.status == 0 and "left out data track" in ran.err and len(read_frames("out.mkv")) == 3
    assert cli("rectify", "in.mp4", "-o", "out.mp4", *LENS).status == 0
    assert b"telemetry" in [data for *_, data in packets("out.mp4", "data")]
    assert av.open("out.mp4").streams.video[0].metadata["timecode"] == "01:02:03:04"


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_a_truncated_clip_is_refused(cli, tmp_path, suffix):
    noise = np.random.default_rng(0).integers(0, 255, (50, 48, 64, 3), np.uint8)
    data = write_clip(tmp_path / f"in{suffix}", noise).read_bytes()
    (tmp_path / f"in{suffix}").write_bytes(data[: len(data) // 2])
    assert cli("rectify", f"in{suffix}", *LENS).refused(f"in{suffix}")
    assert len(list(tmp_path.iterdir())) == 1


def test_one_lens_comes_from_across_the_clip(cli):
    write_clip("in.mp4", [np.zeros((480, 640, 3), np.uint8)] * 3 + [photograph(WIDE), photograph(WIDE, yaw=70.0)] * 2)
    assert lens_errors(WIDE, calibrate("in.mp4", frames=4))["bend"] < 1
    ran = cli("rectify", "in.mp4", "--frames", 4, "--preview", 0.2)
    assert ran.status == 0 and Image.open("in_rectified_preview.jpg").size == (640, 480)


def test_frames_are_not_mixed_up_while_the_next_are_warped(cli, monkeypatch):
    convert = Encoder.convert
    monkeypatch.setattr(Encoder, "convert", lambda *given: time.sleep(0.01) or convert(*given))  # the warp gets ahead
    greys = np.arange(14) * 16 + 20
    write_clip("in.mp4", [np.full_like(IMAGE, grey) for grey in greys])
    assert cli("rectify", "in.mp4", *LENS).status == 0
    np.testing.assert_allclose([rgb(frame).mean() for frame in read_frames("in_rectified.mp4")], greys, atol=4)
