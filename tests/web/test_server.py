import io
import shlex
import signal
import subprocess
import sys
import zipfile
from urllib.parse import quote, urlsplit

import cv2
import numpy as np
import pytest
from PIL import Image

import fisheyerec
from fisheyerec.io.lens_formats import WRITTEN
from tests.helpers import WIDE, photograph, psnr, read_frames, save_picture
from tests.web.served import environment, run_in_shell, serving

NAMED = {"name": "equidistant:160"}


def test_it_answers_only_its_own_page(server):
    address = urlsplit(server.address)
    assert address.hostname == "127.0.0.1" and server.request("")[0] == 200
    assert server.request("api/files", headers={"Origin": f"http://{address.netloc}"})[0] == 200
    for path in ("/", "/api/files", "/static/main.js", f"{address.path[:-2]}/api/files"):
        assert server.request(path)[0] == 403
    for headers in ({"Host": f"other.invalid:{address.port}"}, {"Origin": "http://other.invalid"}, {"Origin": "null"}):
        assert server.request("api/files", headers=headers)[0] == 403
    assert server.request("static/../server.py")[0] in (403, 404)


def test_requests_cannot_name_paths(server, tmp_path):
    fisheyerec.write_lens(WIDE, tmp_path / "lens.json")
    room = server.number("a room.png")
    for settings, words in (
        ({"source": str(save_picture(tmp_path / "outside.png"))}, "no such file"),
        ({"source": room, "lens": {"name": str(tmp_path / "lens.json")}}, "write it like"),
        ({"source": room, "lens": {"hints": str(tmp_path / "lens.json")}}, "JSON object"),
        ({"source": room, "lens": {"file": room, "camera": "/../lens.json"}}, "camera's name"),
        ({"source": room, "view": {"fov": "wide"}}, "fov cannot be"),
    ):
        assert words in server.ask("preview", settings)["error"]


def test_an_upload_over_the_limit_is_refused(server):
    status, body = server.request("api/upload?name=big.mp4", b"", {"Content-Length": str(5 * 10**9)})
    assert status == 400 and b"limit of 4 GB" in body


@pytest.mark.parametrize(
    "view",
    [{}, {"projection": "panini", "yaw": 12, "fov": 100}, {"layout": "quad", "mount": "wall"}, {"upright": True}],
)
def test_a_preview_is_the_result_made_smaller(server, view):
    settings = {"source": server.number("a room.png"), "view": view, "side": 320}
    result = fisheyerec.rectify(photograph(WIDE), **view)
    for draft in (False, True):
        preview = np.array(Image.open(io.BytesIO(server.request("api/preview", settings | {"draft": draft})[1])))
        assert psnr(preview, cv2.resize(result, (320, 240), interpolation=cv2.INTER_AREA)) > 28


def test_the_lens_downloads_in_every_format(server, tmp_path):
    for format in WRITTEN:
        status, body = server.request("api/export", {"source": server.number("a room.png"), "format": format})
        assert status == 200
        if format in ("ffmpeg", "stmap"):
            archive = zipfile.ZipFile(io.BytesIO(body))
            assert len(archive.namelist()) > 1
            assert format == "stmap" or archive.read("lens.txt").startswith(b"movie=filename=lens_x.pgm:")
        else:
            (tmp_path / format).write_bytes(body)
            assert fisheyerec.compare(WIDE, tmp_path / format).bend_px < 1


def test_a_saved_clip_is_the_commands(server, tmp_path):
    settings = {"source": server.number("walk.mp4"), "lens": NAMED, "view": {"yaw": -5.5}, "aspect": 16 / 9}
    assert server.save(settings)["download"] == "walk_rectified.mp4"
    (tmp_path / "saved.mp4").write_bytes(server.request("api/download")[1])
    run_in_shell(server.ask("command", settings)["command"] + " -o command.mp4", tmp_path)
    saved, run = ([one.to_ndarray() for one in read_frames(tmp_path / f"{name}.mp4")] for name in ("saved", "command"))
    assert len(saved) == 10 and np.array_equal(saved, run)


def test_a_folder_is_saved_beside_itself_and_never_over_a_result(server, tmp_path):
    settings = {"source": server.number("a room.png"), "view": {"fov": 90}, "everything": True, "sameLens": True}
    first = server.save(settings)
    assert first["written"] == 3 and "zero.jpg: the file is empty" in first["errors"][0]
    command = server.ask("command", settings)["command"]
    assert f"{first['folder']}_2" in shlex.split(command)
    run_in_shell(f"{command}; true", tmp_path)  # the empty file fails there too
    saved, run = (Image.open(f"{first['folder']}{ending}/hoops.png") for ending in ("", "_2"))
    assert np.array_equal(saved, run)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGHUP])
def test_it_follows_no_link_outside_and_leaves_no_upload(tmp_path, ending):
    picture = save_picture(tmp_path / "photos" / "own.png")
    (picture.parent / "link.png").symlink_to(save_picture(tmp_path / "outside.png"))
    (temporary := tmp_path / "temporary").mkdir()
    with serving(picture.parent, temporary) as server:
        assert [file["name"] for file in server.ask("files")["files"]] == ["own.png"]
        assert "links outside" in server.save({"source": 0, "lens": NAMED, "everything": True})["error"]
        assert server.ask(f"upload?name={quote('../../up.png')}", picture.read_bytes())["name"] == "up.png"
        assert list(temporary.glob("*/*/up.png"))
        server.process.send_signal(ending)
        assert server.process.wait(20) == 0
    assert not list(temporary.iterdir())


def test_a_busy_port_and_a_missing_path_get_one_line(cli, server):
    assert cli("serve", "--no-browser", "--port", urlsplit(server.address).port).refused("cannot listen on port")
    assert cli("serve", "--no-browser", "nowhere").refused("nowhere")


def test_other_commands_do_not_import_the_server():
    check = "import sys, fisheyerec.cli.main, fisheyerec.web.listener; assert 'aiohttp' not in sys.modules"
    subprocess.run([sys.executable, "-c", check], env=environment(), check=True)
