"""Reaching a moment in any container, and noticing damage."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

from fisheyerec import rectify_files
from fisheyerec.calibration.sources import shots
from tests.helpers import read_frames
from tests.tools import RATE, audio_seconds, ffmpeg, ffprobe, frame_number, frame_numbers, needs_ffmpeg, numbered_clip

pytestmark = needs_ffmpeg
LENS = ("--lens", "equidistant:120:diagonal")
H264, HEVC = "-c:v libx264 -bf 2", "-c:v libx265 -x265-params log-level=none"
VP9, MPEG4, MPEG2 = "-c:v libvpx-vp9 -cpu-used 8", "-c:v mpeg4 -q 2 -bf 1", "-c:v mpeg2video -q 2 -bf 2"
MJPEG = "-c:v mjpeg -q 2 -pix_fmt yuvj420p"
# By suffix: the video and the audio that such files hold.
CONTAINERS = {
    ".mp4": ([H264, HEVC, MPEG4], ["aac", "ac3"]),
    ".mov": ([H264, MJPEG, "-c:v prores_ks -pix_fmt yuv422p10le"], ["aac", "pcm_s16le", "pcm_mulaw"]),
    ".mkv": ([H264, HEVC, VP9, MPEG2, "-c:v ffv1"], ["libopus", "flac", "pcm_alaw", "libvorbis"]),
    ".webm": ([VP9, "-c:v libvpx -b:v 1M"], ["libopus", "libvorbis"]),
    ".avi": ([H264, MPEG4, MJPEG], ["libmp3lame", "adpcm_ms", "pcm_s16le"]),
    ".ts": ([H264, HEVC, MPEG2], ["aac", "mp2", "ac3"]),
    ".mpg": ([MPEG2], ["mp2"]),
    ".flv": ([H264], ["aac"]),
}


@pytest.mark.parametrize("suffix", [".ts", ".MTS"])
def test_an_excerpt_of_a_transport_stream_has_every_frame(cli, suffix):
    clip = numbered_clip(f"in{suffix}", f"{H264} -g 50 -sc_threshold 0", frames=150)
    assert cli("rectify", clip, "-o", "out.mp4", *LENS, "--start", 3.2, "--end", 5).status == 0
    assert frame_numbers("out.mp4") == list(range(80, 125))
    assert cli("rectify", clip, "-o", "still.png", *LENS, "--preview", 3.2).status == 0
    assert frame_number(Image.open("still.png")) == 80
    assert np.diff([frame_number(shot.pixels) for shot in shots(clip, 6)]).tolist() == [25] * 5


def test_a_transport_stream_with_one_keyframe_is_rectified(cli):
    numbered_clip("in.ts", f"{H264} -g 1000 -sc_threshold 0", frames=150)
    assert cli("rectify", "in.ts", "-o", "out.ts", "--lens", "equidistant:180", "--start", 3.2).status == 0
    assert frame_numbers("out.ts") == list(range(80, 150))


def test_a_transport_stream_may_cross_the_timestamp_wrap(cli):
    numbered_clip("in.ts", f"{H264} -g 10 -output_ts_offset {2**33 / 90000 - 3}", audio="aac")
    for name, start in (("whole.ts", 0), ("whole.mp4", 0), ("part.mkv", 2)):
        assert cli("rectify", "in.ts", "-o", name, *LENS, "--start", start).status == 0
        assert frame_numbers(name) == list(range(start * RATE, 100))
        np.testing.assert_allclose(np.diff([frame.time for frame in read_frames(name)]), 1 / RATE, atol=1e-3)


@pytest.mark.parametrize(("name", "codec"), [("in.avi", H264), ("in.mpg", MPEG2)])
def test_frames_are_counted_where_timestamps_are_guessed(cli, name, codec):
    assert cli("rectify", numbered_clip(name, f"{codec} -g 12"), "-o", "out.mkv", *LENS, "--start", 0.64).status == 0
    assert frame_numbers("out.mkv") == list(range(16, 100))
    np.testing.assert_allclose([frame.time for frame in read_frames("out.mkv")], np.arange(84) / RATE, atol=1e-3)


def test_a_live_muxed_clip_is_sampled_from_end_to_end(cli):
    Path("live.webm").write_bytes(ffmpeg(f"-i {numbered_clip('in.mkv', frames=200)} {VP9} -g 30 -live 1 -f webm -"))
    assert "duration" not in ffprobe("live.webm")["format"]
    numbers = [frame_number(shot.pixels) for shot in shots("live.webm", 8)]
    assert len(set(numbers)) == 8 and numbers[0] < 25 and numbers[-1] > 175


def test_a_raw_stream_keeps_its_length_whatever_its_name(cli):
    numbered_clip("in.mp4", f"{H264} -f h264")
    assert cli("rectify", "in.mp4", "-o", "out.mp4", *LENS).status == 0
    assert float(ffprobe("out.mp4")["format"]["duration"]) == pytest.approx(4, abs=0.05)
    assert frame_numbers("out.mp4") == list(range(100))


def test_no_frame_is_sampled_twice(cli):
    assert [frame_number(shot.pixels) for shot in shots(numbered_clip("in.mp4"), 100000)] == list(range(100))


@pytest.mark.parametrize("flags", [[], ["--start", 0.04], ["--end", 0.5], ["--preview", 0]])
@pytest.mark.parametrize("name", ["in.mp4", "in.mkv", "in.avi"])
def test_a_clip_cut_in_half_is_reported_whatever_the_flags(cli, tmp_path, name, flags):
    ffmpeg(f"-f lavfi -i testsrc2=s=128x96:d=4 -c:v libx264 -movflags faststart {name}")
    data = Path(name).read_bytes()
    Path(name).write_bytes(data[: len(data) // 2])
    assert cli("rectify", name, *LENS, *flags).refused(name, "truncated")
    assert len(list(tmp_path.iterdir())) == 1


def test_damage_inside_a_clip_is_reported(cli):
    ffmpeg("-f lavfi -i testsrc2=s=320x240:d=2 -c:v libx264 -movflags faststart in.mp4")
    data = bytearray(Path("in.mp4").read_bytes())
    data[len(data) // 2 : len(data) // 2 + 4096] = bytes(4096)
    Path("in.mp4").write_bytes(data)
    assert cli("rectify", "in.mp4", *LENS).refused("in.mp4", "damaged")


@settings(max_examples=60, suppress_health_check=list(HealthCheck))
@given(st.data())
def test_no_container_codec_audio_or_excerpt_loses_a_frame(tmp_path, data):
    suffix, output_suffix = (data.draw(st.sampled_from(list(CONTAINERS))) for _ in range(2))
    video, audio = (data.draw(st.sampled_from(choices)) for choices in CONTAINERS[suffix])
    audio, keyframes = data.draw(st.sampled_from([audio, None])), data.draw(st.sampled_from([1, 12, 500]))
    first = data.draw(st.just(0) | st.integers(1, 45))
    last = data.draw(st.none() | st.integers(first + 1, 60))
    clip = numbered_clip(tmp_path / f"in{suffix}", f"{video} -g {keyframes}", 60, audio)
    output = tmp_path / f"out{output_suffix}"

    outcome = rectify_files(clip, output, LENS[1], start=first / RATE, end=last and last / RATE, overwrite=True)

    assert not outcome.failed
    expected = frame_numbers(clip)[first:last]
    assert frame_numbers(output) == expected
    if audio and len(expected) > 5:
        assert audio_seconds(output) == pytest.approx(len(expected) / RATE, abs=0.15)
