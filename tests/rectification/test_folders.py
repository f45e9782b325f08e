"""Folders: reruns, other runs, bad files, and one camera held in different ways."""

import os
import platform
import signal
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from fisheyerec import FisheyeError, calibrate, rectify, rectify_files, write_lens
from fisheyerec.calibration.sources import shots
from fisheyerec.evaluation.lens_metrics import lens_errors
from fisheyerec.io.atomic import atomic_path
from fisheyerec.rectification import picture_job
from fisheyerec.rectification.journal import open_journal
from fisheyerec.rectification.warpers import RectifyingWarpers
from tests.helpers import WIDE, camera_exif, photograph, psnr, save_picture

LENS = ("--lens", "equidistant:150")
OFF_CENTRE = replace(WIDE, cx=338.0, cy=226.0)
QUARTER_TURNS = {1: 0, 3: 2, 6: -1}  # by EXIF orientation, from stored to displayed, anticlockwise


def names(folder):
    return sorted(path.name for path in Path(folder).iterdir() if path.name != ".fisheyerec-journal")


@pytest.fixture
def card(cli):
    return [save_picture(f"card/{name}.jpg") for name in "abcd"]


def test_a_rerun_finishes_a_killed_run(cli, card):
    kill_at_third = """
import os, sys, cv2
from fisheyerec.cli.main import run
cv2.setNumThreads(1)
link = os.link
os.link = lambda scratch, path: os.kill(os.getpid(), 9) if path.name == "c.jpg" else link(scratch, path)
run(sys.argv[1:])
"""
    arguments = ["rectify", "card", "-o", "out", *LENS]
    assert subprocess.run([sys.executable, "-c", kill_at_third, *arguments]).returncode == -signal.SIGKILL
    assert any(name.startswith(".partial") for name in names("out"))
    made = Path("out/a.jpg").stat().st_mtime_ns

    ran = cli(*arguments)

    assert ran.status == 0 and "Skipped 2" in ran.err and Path("out/a.jpg").stat().st_mtime_ns == made
    assert names("out") == ["a.jpg", "b.jpg", "c.jpg", "d.jpg"]


def test_a_rerun_skips_only_what_the_same_job_made(cli, card):
    assert cli("rectify", "card", "-o", "out", *LENS).status == 0
    before = Path("out/a.jpg").read_bytes()
    ran = cli("rectify", "card", "-o", "out", *LENS, "--fov", 80)
    assert ran.status == 1 and ran.err.count("--overwrite") == 4 and Path("out/a.jpg").read_bytes() == before

    Path("out/b.jpg").write_bytes(b"retouched")
    assert cli("rectify", "card", "-o", "out", *LENS).refused("b.jpg", "--overwrite")
    Path("out/b.jpg").unlink()
    os.utime(card[2], (0, 0))  # another photo under the same name
    assert cli("rectify", "card", "-o", "out", *LENS).refused("c.jpg", "--overwrite") and Path("out/b.jpg").exists()


def test_of_two_runs_at_once_one_refuses(cli, card):
    with open_journal(Path("out"), "another job", []):
        assert cli("rectify", "card", "-o", "out", *LENS).refused("another run")
    with pytest.raises(FisheyeError, match="exists"), atomic_path(Path("one.jpg"), overwrite=False) as scratch:
        scratch.write_text("second")
        Path("one.jpg").write_text("first")
    assert Path("one.jpg").read_text() == "first"


def test_one_file_stops_no_other_whatever_it_raises(cli, card, monkeypatch):
    read = picture_job.read_picture
    monkeypatch.setattr(picture_job, "read_picture", lambda path: 1 / 0 if path.name == "a.jpg" else read(path))
    assert cli("rectify", "card", "-o", "out", *LENS).refused("a.jpg", "ZeroDivisionError")
    assert names("out") == ["b.jpg", "c.jpg", "d.jpg"]


def test_linked_subfolders_are_followed_and_unreadable_ones_reported(cli, card, monkeypatch):
    save_picture("elsewhere/e.jpg")
    save_picture("card/private/f.jpg")
    Path("card/linked").symlink_to(Path("elsewhere").absolute())
    Path("elsewhere/loop").symlink_to(Path("card").absolute())
    scandir = os.scandir

    def guarded(folder):  # permissions do not bind a superuser
        if Path(folder).name == "private":
            raise PermissionError(13, "Permission denied")
        return scandir(folder)

    monkeypatch.setattr(os, "scandir", guarded)
    assert cli("rectify", "card", "-o", "out", *LENS).refused("private", "Permission denied")
    assert names("out/linked") == ["e.jpg"]


@pytest.mark.skipif(not Path("/proc/self").is_dir(), reason="needs a folder that even a superuser cannot write in")
@pytest.mark.parametrize("source", ["card", "card/a.jpg"])
def test_a_read_only_folder_is_blamed(cli, card, source):
    assert cli("rectify", source, "-o", "/proc/self/", *LENS).refused("cannot write in", "/proc/self")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_that_is_not_utf8_is_only_a_name(cli):
    name = os.fsdecode(b"caf\xe9")
    save_picture(f"card/{name}.jpg")
    Path(f"card/{name}.mp4").write_bytes(b"no")
    command = [sys.executable, "-m", "fisheyerec", "rectify", "card", "-o", "out", *LENS]
    ran = subprocess.run(command, capture_output=True)
    assert ran.returncode == 1 and ran.stderr.count(b"error: ") == 1 and b"Traceback" not in ran.stderr
    assert names("out") == [f"{name}.jpg"]


def test_calibration_passes_over_a_corrupt_file(cli):
    save_picture("card/good.jpg", photograph(WIDE))
    Path("card/bad.jpg").write_bytes(b"\xff\xd8\xff")
    ran = cli("calibrate", "card")
    assert ran.status == 0 and "passed over" in ran.err and "bad.jpg" in ran.err


def test_frames_limits_the_pictures_too(cli, card):
    assert len(list(shots(card[:3], frames=1))) == 1


@pytest.fixture
def held_three_ways(cli):
    for orientation in QUARTER_TURNS:
        save_picture(f"card/{orientation}.png", photograph(OFF_CENTRE), exif=camera_exif(orientation))


@pytest.mark.parametrize("flags", [["--lens", "lens.json"], ["--same-lens"]])
def test_a_shared_lens_turns_with_each_picture(cli, held_three_ways, flags):
    write_lens(OFF_CENTRE, "lens.json")
    assert cli("rectify", "card", "-o", "out", *flags).status == 0
    upright = np.asarray(Image.open("out/1.png"))
    for orientation, turns in QUARTER_TURNS.items():
        assert psnr(np.asarray(Image.open(f"out/{orientation}.png")), np.rot90(upright, turns)) > 40


def test_a_calibration_remembers_how_its_pictures_were_held(held_three_ways):
    assert lens_errors(OFF_CENTRE, calibrate("card"))["ray"] < 1
    write_lens(calibrate("card/3.png"), "upside_down.json")
    assert not rectify_files("card/1.png", "out.png", "upside_down.json").failed
    assert psnr(np.asarray(Image.open("out.png")), np.rot90(rectify("card/3.png", "upside_down.json"), 2)) > 40


def test_the_first_picture_sets_up_a_shared_lens_however_slow_it_is(card, monkeypatch):
    read, built, another_is_read = picture_job.read_picture, [], threading.Event()

    def first_comes_last(path):
        if path.name == "a.jpg":
            assert another_is_read.wait(30)
        picture = read(path)
        another_is_read.set()
        return picture

    build = RectifyingWarpers.build
    monkeypatch.setattr(picture_job, "read_picture", first_comes_last)
    monkeypatch.setattr(RectifyingWarpers, "build", lambda self, one: built.append(one.name) or build(self, one))
    assert not rectify_files("card", "out", "equidistant:150").failed
    assert built == [str(Path("card/a.jpg"))]


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="concerns glibc's allocator")
def test_later_pictures_reuse_the_memory_of_earlier_ones(cli):
    def page_faults(count):
        for index in range(count):
            save_picture(f"in{count}/{index}.jpg", photograph(WIDE))
        process = subprocess.Popen([sys.executable, "-m", "fisheyerec", "rectify", f"in{count}", *LENS])
        return os.wait4(process.pid, 0)[2].ru_minflt

    one_picture = photograph(WIDE).nbytes / os.sysconf("SC_PAGE_SIZE")
    assert (page_faults(60) - page_faults(20)) / 40 < one_picture


def test_the_journal_does_not_grow_with_every_run(cli, card):
    for _ in range(8):
        assert cli("rectify", "card", "-o", "out", *LENS, "--overwrite").status == 0
    assert len(Path("out/.fisheyerec-journal").read_text().splitlines()) <= 4 * len(card)
    assert "Skipped 4" in cli("rectify", "card", "-o", "out", *LENS).err


def test_only_a_terminal_gets_a_progress_bar(cli, card, monkeypatch):
    assert "file/s" not in cli("rectify", "card", "-o", "quiet", *LENS).err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    shown = cli("rectify", "card", "-o", "watched", *LENS).err
    assert "0/4" in shown and "equidistant lens" in shown
