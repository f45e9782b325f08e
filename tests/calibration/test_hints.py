import json
import threading
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

import fisheyerec
from fisheyerec import FisheyeError
from fisheyerec.calibration.api import calibrate_in_detail
from fisheyerec.calibration.hinted_arcs import traced_arcs
from fisheyerec.calibration.hints import Hints, load_hints
from fisheyerec.calibration.sources import shots
from tests.helpers import WIDE, photograph, save_picture, smooth_noise, write_clip
from tests.web.scenes import ENDS, LENS, clicks, hoops, line


def in_detail(picture, hints=None):
    return calibrate_in_detail(picture, "auto", None, "cpu", 12, hints)


def test_traced_lines_rescue_a_refused_picture(cli):
    save_picture("hoops.png", hoops())
    assert cli("rectify", "hoops.png").refused("cannot settle the lens")
    Path("hints.json").write_text(json.dumps({"straight": clicks()}))
    assert cli("calibrate", "hoops.png", "--hints", "hints.json", "-o", "lens.json", "--edges", "e.png").status == 0
    assert fisheyerec.compare(LENS, "lens.json").bend_px < 1.5
    assert cli("rectify", "hoops.png", "--hints", "hints.json").status == 0
    in_python = fisheyerec.rectify(hoops(), hints=Hints(straight=clicks()))
    assert np.array_equal(in_python, Image.open("hoops_rectified.png"))


def test_a_line_that_no_lens_straightens_is_refused():
    wiggle = [(100, 240), (200, 290), (320, 200), (440, 290), (540, 240)]
    lens = fisheyerec.calibrate(hoops(), hints=Hints(straight=[*clicks(), wiggle]))
    assert lens.confidence.level == "low" and "traced line 4" in lens.confidence.reason


def test_one_bad_trace_does_not_overrule_a_sure_lens():
    lens = fisheyerec.calibrate(photograph(WIDE), hints=Hints(straight=[[(50, 420), (320, 421), (590, 420)]]))
    assert "traced line 1 stays bent" in lens.confidence.reason


@pytest.mark.parametrize("ends", [((0.1, 0.5), (0.9, 0.5)), ((0.1, 0.15), (0.25, 0.12))], ids=["central", "short"])
def test_a_line_that_any_lens_leaves_straight_rescues_nothing(ends):
    lens = fisheyerec.calibrate(hoops(), hints=Hints(straight=[line(ends, 3)]))
    assert "trace more long ones" in lens.confidence.reason


def test_a_trace_snaps_to_the_edge_beside_it():
    truth, grey = line(ENDS[0], 2000), np.full((4 * 480, 4 * 640), 60, np.uint8)
    cv2.fillPoly(grey, [((truth + 0.5) * 4 - 0.5).round().astype(np.int32)], 200)
    grey = cv2.resize(grey, LENS.size, interpolation=cv2.INTER_AREA)
    points = traced_arcs(grey, [line(ENDS[0], 5)[1:4] + np.array([[0, 2.5], [0, -2], [0, 1]])]).curves.points
    assert np.linalg.norm(points[:, None] - truth, axis=2).min(1).mean() < 0.3


def test_a_rejected_edge_is_left_out_and_no_hints_change_nothing():
    plain = in_detail(photograph(WIDE))
    assert in_detail(photograph(WIDE), Hints()).lens == plain.lens
    longest = plain.arcs.longest(1).points
    x, y = longest[len(longest) // 2]
    # The points may be given for a copy of another size.
    hinted = in_detail(photograph(WIDE), {"reject": [[2 * x + 0.5, 2 * y + 0.5]], "size": [1280, 960]})
    assert any(np.array_equal(longest, arc) for arc in hinted.rejected.split())
    assert len(hinted.arcs) + len(hinted.rejected) == len(plain.arcs) and hinted.lens != plain.lens


def test_hints_come_first_in_a_list_and_name_a_clips_frame(tmp_path):
    paths = [save_picture(tmp_path / f"{number}.png") for number in range(6)]
    assert [next(shots(paths, 2, hints)).name for hints in (None, Hints())] == [str(paths[1]), str(paths[0])]
    clip = write_clip(tmp_path / "clip.mp4", [np.full((48, 64, 3), 20 * number, np.uint8) for number in range(10)])
    assert next(shots(clip, 2, Hints(time=0.32))).pixels.mean() == pytest.approx(160, abs=4)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--hints", "missing.json"], "missing.json: No such file"),
        (["--hints", "a.png"], "not JSON"),
        (["--hints", '{"strait": []}'], "no other keys"),
        (["--hints", '{"reject": [1, 2]}'], "points such as"),
        (["--hints", '{"reject": [[500, 2]]}'], "outside the 96x64 picture"),
        (["--hints", '{"size": [100, 100]}'], "for a 100x100 picture"),
        (["--hints", '{"straight": [[[1, 1], [50, 5]]]}'], "3 points or more"),
        (["--hints", '{"straight": [[[1, 1], [50, 5], [20, 3]]]}'], "in order"),
        (["--hints", '{"straight": [[[1, 1], [2, 1], [3, 1]]]}'], "too short"),
        (["--hints", "{}", "--lens", "equidistant:180"], "not both"),
        (["--hints", "{}", "--method", "network"], "takes no hints"),
        (["--hints", "{}", "b.png"], "--same-lens"),
    ],
)
def test_bad_hints_get_one_line(cli, flags, words):
    save_picture("a.png"), save_picture("b.png")
    assert cli("rectify", "a.png", *flags).refused(words)


def test_hints_survive_their_file():
    hints = Hints([(1, 2)], clicks(), (640, 480), 1.5)
    assert load_hints(json.dumps(hints.to_dict())) == hints
    with pytest.raises(FisheyeError, match="time"):
        Hints(time=-1)


def test_a_job_reports_progress_and_can_be_cancelled(tmp_path):
    clip, shares, cancel = write_clip(tmp_path / "clip.mp4", [smooth_noise()] * 20), [], threading.Event()
    fisheyerec.rectify_files(clip, tmp_path / "all.mp4", "equidistant:150", progress=shares.append)
    assert shares == sorted(shares) and shares[-1] == 1 and len(set(shares)) > 3
    outcome = fisheyerec.rectify_files(
        clip, tmp_path / "part.mp4", "equidistant:150", progress=lambda _: cancel.set(), cancel=cancel
    )
    assert "cancelled" in outcome.failed[clip]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["all.mp4", "clip.mp4"]
