import os
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import pytest
import torch
from PIL import Image

from fisheyerec import FisheyeError
from fisheyerec.io.atomic import atomic_path
from tests.helpers import save_picture

LENS = ("--lens", "equidistant:150")


def test_a_folder_is_mirrored_and_one_bad_file_stops_no_other(cli):
    for name in ("a.JPG", "deep/b.png", "._a.jpg"):
        save_picture(f"card/{name}")
    Path("card/broken.jpg").write_bytes(b"no")
    Path("card/notes.txt").write_text("hello")
    ran = cli("rectify", "card", *LENS)
    assert ran.refused("broken.jpg") and "1 failed" in ran.err
    assert sorted(path.as_posix() for path in Path("card_rectified").rglob("[!.]*.*")) == [
        "card_rectified/a.JPG",
        "card_rectified/deep/b.png",
    ]


def test_an_output_folder_inside_the_input_is_not_read_back(cli):
    save_picture("card/a.jpg")
    for _ in range(2):
        assert cli("rectify", "card", "-o", "card/out", *LENS, "--overwrite").status == 0
    assert len(list(Path("card").rglob("*.jpg"))) == 2


def test_an_input_is_never_overwritten(cli):
    before = save_picture("a.jpg").read_bytes()
    os.link("a.jpg", "alias.jpg")
    for output in ("a.jpg", "alias.jpg", "."):
        assert cli("rectify", "a.jpg", "-o", output, *LENS, "--overwrite").refused("input")
    assert cli("calibrate", "a.jpg", "-o", "a.jpg", "--overwrite").refused("input")
    assert cli("calibrate", ".", "--edges", "a.jpg", "--overwrite").refused("input")
    assert Path("a.jpg").read_bytes() == before


def test_an_output_is_replaced_only_when_asked(cli):
    save_picture("a.jpg")
    Path("b.jpg").write_bytes(b"mine")
    assert cli("rectify", "a.jpg", "-o", "b.jpg", *LENS).refused("b.jpg", "--overwrite")
    assert Path("b.jpg").read_bytes() == b"mine"
    assert cli("rectify", "a.jpg", "-o", "b.jpg", *LENS, "--overwrite").status == 0
    assert Image.open("b.jpg").size == (96, 64)


def test_two_inputs_never_share_an_output(cli):
    assert cli("rectify", save_picture("x/a.jpg"), save_picture("y/A.jpg"), "-o", "out", *LENS).refused("both")
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("failure", "seen"), [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(28, "No space"), FisheyeError)]
)
def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path, failure, seen):
    (tmp_path / "out").write_text("old")
    with pytest.raises(seen), atomic_path(tmp_path / "out") as scratch:
        scratch.write_text("half")
        raise failure
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
@pytest.mark.parametrize("keep", [0, 0.02, 0.7])
def test_empty_and_truncated_pictures_are_named(cli, suffix, keep):
    path = save_picture(f"a{suffix}")
    path.write_bytes(path.read_bytes()[: int(keep * path.stat().st_size)])
    assert cli("rectify", path, *LENS).refused(path)
    assert os.listdir() == [path.name]


def test_an_oversized_picture_is_refused_from_its_header(cli):
    data = bytearray(save_picture("huge.png").read_bytes())
    data[16:24] = struct.pack(">II", 20000, 20000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    Path("huge.png").write_bytes(data)
    assert cli("rectify", "huge.png", *LENS).refused("huge.png", "300 MP")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.jpg", *LENS], "missing.jpg"),
        (["a.jpg", "--lens", "missing.json"], "missing.json"),
        (["a.jpg", "--lens", "equidistant:wide"], "equidistant:180"),
        (["a.jpg", "--lens", "orthographic:200"], "180"),
        (["a.jpg", "--radial", "0.1;2"], "--radial"),
        (["a.jpg", "--radial", "nan"], "finite"),
        (["a.jpg", "--radial", "0.1", *LENS], "not both"),
        (["a.jpg", "--size", "12"], "--size"),
        (["a.jpg", "--fov", "200"], "179"),
        (["a.jpg", "-o", "b.gif"], "b.gif"),
        (["a.jpg", "-o", "b.mp4", *LENS], "b.mp4"),
        (["a.jpg", "-o", "a.jpg/b.jpg", *LENS], "b.jpg"),
        (["a.jpg", "--labels"], "--lens"),
        (["a.jpg", "--checkpoint", "a.jpg"], "checkpoint"),
        (["a.jpg", "--device", f"cuda:{torch.cuda.device_count()}"], "CUDA"),
    ],
)
def test_bad_requests_get_one_line(cli, arguments, cause):
    save_picture("a.jpg")
    ran = cli("rectify", *arguments)
    assert ran.refused(cause) and len(ran.err.splitlines()) <= 2
    assert os.listdir() == ["a.jpg"]


@pytest.mark.parametrize(
    ("arguments", "heavy"),
    [
        (["--help"], "numpy"),
        (["calibrate", "a.jpg"], "torch"),
        (["rectify", "a.jpg", *LENS], "fisheyerec.calibration.pipeline"),
    ],
)
def test_commands_import_only_what_they_need(cli, arguments, heavy):
    save_picture("a.jpg")
    code = f"import sys; from fisheyerec.cli.main import run; sys.exit(run({arguments}) or {heavy!r} in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0
