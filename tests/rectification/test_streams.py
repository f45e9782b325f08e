"""Streams, against servers on loopback."""

import base64
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest

from fisheyerec import calibrate, rectify
from fisheyerec.evaluation.lens_metrics import lens_errors
from fisheyerec.io.addresses import Address
from tests.helpers import WIDE, photograph, psnr, read_frames, write_clip
from tests.tools import RATE, audio_seconds, frame_numbers, needs_ffmpeg, numbered_clip

pytestmark = needs_ffmpeg
LENS = ["--lens", "equidistant:120:diagonal"]
COMMAND = [sys.executable, "-m", "fisheyerec", "rectify"]
PASSWORD = "hunter2"


@pytest.fixture
def camera():
    """An HTTP camera. It sends one of its `clips` to each connection, and then drops that or `holds` it open."""
    finished = threading.Event()

    class Camera(BaseHTTPRequestHandler):
        holds = False

        def do_GET(self):
            known = self.headers["Authorization"] == f"Basic {base64.b64encode(f'admin:{PASSWORD}'.encode()).decode()}"
            self.send_response(401 if not known else 200 if self.clips else 503)
            self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            self.end_headers()
            if known and self.clips:
                self.wfile.write(Path(self.clips.pop(0)).read_bytes())
                finished.wait(20 * self.holds)

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Camera)
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    Camera.clips = []
    Camera.address = f"http://admin:{PASSWORD}@127.0.0.1:{server.server_port}/live"
    yield Camera
    finished.set()
    server.shutdown()
    server.server_close()


def wait_until(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_pipe_loses_no_frame_and_no_sound(cli):
    with numbered_clip("in.ts", "-c:v libx264", audio="aac").open("rb") as source:
        Path("out.ts").write_bytes(subprocess.check_output([*COMMAND, "-", "-o", "-", *LENS], stdin=source))
    assert frame_numbers("out.ts") == list(range(100)) and audio_seconds("out.ts") == pytest.approx(4, abs=0.1)


def test_the_opening_gives_the_lens_and_is_still_written(cli, camera):
    camera.clips += [write_clip("in.ts", [photograph(WIDE)] * 60)] * 2
    assert lens_errors(WIDE, calibrate(camera.address, frames=1))["bend"] < 1
    assert cli("rectify", camera.address, "-o", "out.mp4", "--frames", 2, "--reconnect", 0, "--fov", 90).status == 0
    frames = read_frames("out.mp4")
    assert (
        len(frames) == 60 and psnr(frames[0].to_ndarray(format="rgb24"), rectify(photograph(WIDE), WIDE, fov=90)) > 22
    )


def test_a_break_is_bridged_and_a_lost_stream_keeps_its_recording(cli, camera):
    camera.clips += [numbered_clip("in.ts", "-c:v libx264", 20, "aac")] * 3
    ran = cli("rectify", camera.address, "-o", "out.mkv", *LENS, "--reconnect", 1)
    assert ran.refused("did not come back") and "reconnecting" in ran.err and PASSWORD not in ran.err
    assert frame_numbers("out.mkv") == list(range(20)) * 3
    assert np.diff([frame.time for frame in read_frames("out.mkv")]) == pytest.approx([1 / RATE] * 59, abs=0.12)


def test_a_stream_that_comes_back_at_another_size_ends_in_order(cli, camera):
    camera.clips += [
        numbered_clip("a.ts", "-c:v libx264", 20),
        numbered_clip("b.ts", "-c:v libx264", 20, size=(64, 48)),
    ]
    assert cli("rectify", camera.address, "-o", "out.mp4", *LENS).refused("resolution")
    assert frame_numbers("out.mp4") == list(range(20))


def test_ctrl_c_closes_the_file_properly(cli, camera):
    camera.clips, camera.holds = [numbered_clip("in.ts", "-c:v libx264 -bf 0", 200)], True
    process = subprocess.Popen([*COMMAND, camera.address, "-o", "out.mp4", *LENS])
    wait_until(lambda: list(Path().glob(".partial-*")))
    process.send_signal(signal.SIGINT)
    assert process.wait(20) == 0
    numbers = frame_numbers("out.mp4")
    assert numbers == list(range(len(numbers))) != []


@pytest.mark.parametrize(
    "url",
    [
        f"rtsp://admin:{PASSWORD}@127.0.0.1/main",
        f"rtsp://admin:p@ss/{PASSWORD}?#@127.0.0.1/main",
        f"http://127.0.0.1/video.cgi?user=admin&pwd={PASSWORD}",
        f"rtsp://127.0.0.1/user=admin_password={PASSWORD}_channel=1",
        f"rtmp://127.0.0.1/live/{PASSWORD}",
    ],
)
def test_an_address_hides_its_secrets(url):
    assert PASSWORD not in f"{Address(url)} {Address(url)!r}" and "127.0.0.1" in str(Address(url))


def test_no_error_shows_a_password(cli, camera):
    clip, wrong = numbered_clip("in.mp4", frames=5), camera.address.replace("admin", "nobody")
    for arguments, cause in (
        (["rectify", wrong, "-o", "out.mp4", *LENS], "401"),
        (["rectify", camera.address, *LENS], "needs -o"),
        (["rectify", camera.address, clip, "-o", "out", *LENS], "one input"),
        (["rectify", clip, "--lens", camera.address], "cannot read the lens"),
        (["rectify", clip, "-o", camera.address.replace("http", "ftp"), *LENS], "must start with"),
        (["convert", "lens.json", camera.address], "extra argument"),
    ):
        ran = cli(*arguments)
        assert ran.refused(cause) and PASSWORD not in ran.err


@pytest.mark.skipif(not shutil.which("mediamtx"), reason="needs the MediaMTX server")
def test_rtsp_in_and_out_through_a_real_server(cli):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    others = "".join(f"{protocol}: no\n" for protocol in ("rtmp", "hls", "webrtc", "srt"))
    Path("server.yml").write_text(
        f"rtspAddress: 127.0.0.1:{port}\nrtspTransports: [tcp]\n{others}paths:\n  all_others:\n"
    )
    clip, address = numbered_clip("in.mp4", "-c:v libx264 -g 10 -bf 0", 240, "aac"), f"rtsp://127.0.0.1:{port}"
    camera = f"ffmpeg -v error -nostdin -re -stream_loop -1 -i {clip} -c copy -rtsp_transport tcp"
    log, processes = Path("server.log"), []

    def start(command, awaited):
        with log.open("a") as output:
            processes.append(subprocess.Popen(command, stdout=output))
        wait_until(lambda: awaited in log.read_text())

    try:
        start(["mediamtx", "server.yml"], "RTSP")
        start(
            f"{camera} -f rtsp {address}/fisheye".split(),
            "path 'fisheye'",
        )
        start([*COMMAND, f"{address}/fisheye", "-o", f"{address}/straight", *LENS], "path 'straight'")
        assert cli("rectify", f"{address}/straight", "-o", "out.mp4", "--radial", 0, "--end", 1).status == 0
    finally:
        for process in reversed(processes):
            process.kill()
            process.wait()
    assert set(np.diff(frame_numbers("out.mp4")) % 240) == {1} and len(frame_numbers("out.mp4")) == RATE
    assert audio_seconds("out.mp4") == pytest.approx(1, abs=0.3)
