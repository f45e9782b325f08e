"""The page in headless Chromium."""

import re

import numpy as np
import pytest
from PIL import Image

import fisheyerec
from fisheyerec.calibration.hints import load_hints
from tests.helpers import WIDE, photograph, save_picture, write_clip
from tests.web.scenes import LENS, clicks
from tests.web.served import run_in_shell

expect = pytest.importorskip("playwright.sync_api").expect
AWKWARD = "-<img src=x onerror=alert(1)> $(touch made) it's.png"


def point_in(page, selector, x, y):
    """Return the screen position at shares of an element's width and height."""
    box = page.locator(selector).bounding_box()
    return box["x"] + x * box["width"], box["y"] + y * box["height"]


def number(page, name):
    return float(page.input_value(f"#{name}"))


def downloaded(page, button):
    with page.expect_download() as waiting:
        page.click(button)
    return waiting.value


def copied_command(page):
    page.click("#copy")
    expect(page.locator("#saved")).to_have_text("Copied the command.")
    return page.evaluate("navigator.clipboard.readText()")


def wait_for_change(page, canvas, action):
    pixels = f"document.getElementById('{canvas}').toDataURL()"
    before = page.evaluate(pixels)
    action()
    for _ in range(300):
        if page.evaluate(pixels) != before:
            return
        page.wait_for_timeout(50)
    pytest.fail(f"the {canvas} canvas did not change")


def test_a_dropped_picture_is_aimed_and_saved_as_the_copied_command_saves_it(page, tmp_path):
    picture = save_picture(tmp_path / AWKWARD, photograph(WIDE))
    drop = """([name, bytes]) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
        document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
    }"""
    page.evaluate(drop, [AWKWARD, list(picture.read_bytes())])
    expect(page.locator("#file option:checked")).to_have_text(AWKWARD)
    expect(page.locator("#lens-advice")).to_contain_text("confidence")
    page.select_option("#horizon", "upright")
    page.select_option("#aspect", "16:9")
    expect(page.locator("#output-size")).to_have_text("640 × 360")  # noqa: RUF001

    page.mouse.move(*point_in(page, "#result", 0.6, 0.5))
    page.mouse.down()
    wait_for_change(page, "map-shade", lambda: page.mouse.move(*point_in(page, "#result", 0.5, 0.55), steps=5))
    page.mouse.up()
    held = number(page, "fov")
    page.mouse.wheel(0, -200)
    expect(page.locator("#fov")).not_to_have_value(f"{held:g}")
    assert number(page, "right") > 5 and number(page, "fov") < held

    saved = downloaded(page, "#save")
    command = copied_command(page)
    assert all(flag in command for flag in ("--upright", "--pan", "--tilt", "--fov", "--size 640x360"))
    run_in_shell(command, tmp_path)
    assert saved.path().read_bytes() == picture.with_stem(f"{picture.stem}_rectified").read_bytes()
    assert not (tmp_path / "made").exists() and page.locator("img").count() == 0


def test_a_refused_picture_is_rescued_by_tracing(page, tmp_path):
    page.select_option("#projection", "stereographic")
    page.select_option("#file", label="hoops.png")
    expect(page.locator("#messages")).to_contain_text(re.compile("error: hoops.png: .*cannot settle the lens"))
    expect(page.locator("#save")).to_be_disabled()
    page.click("#rescue")
    page.get_by_label("Trace a line").check()
    for line in clicks():
        for point in line:
            page.mouse.click(*point_in(page, "#edges", *((np.array(point) + 0.5) / LENS.size)))
        page.keyboard.press("Enter")
    expect(page.locator("#legend .used")).to_have_text("3 used")
    expect(page.locator("#messages")).to_be_empty()

    assert fisheyerec.compare(LENS, downloaded(page, "#export-lens").path()).bend_px < 1.5
    saved, command = downloaded(page, "#save"), copied_command(page)
    assert "--projection stereographic" in command
    run_in_shell(f"{command} -o command.png", tmp_path)
    assert np.array_equal(Image.open(saved.path()), Image.open(tmp_path / "command.png"))
    assert len(load_hints(downloaded(page, "#export-hints").path()).straight) == 3


def test_an_edge_is_rejected_and_brought_back(page):
    page.get_by_label("Edges", exact=True).check()
    x, y = map(float, re.findall(r"L([\d.]+),([\d.]+)", page.get_attribute("#edge-overlay .used", "d"))[1])
    position = point_in(page, "#edges", (x + 0.5) / WIDE.width, (y + 0.5) / WIDE.height)
    page.mouse.click(*position)
    expect(page.locator("#legend .rejected")).not_to_have_text("0 rejected")
    expect(page.locator("#command")).to_contain_text('--hints \'{"reject":')
    page.keyboard.press("Space")  # the keyboard's cursor is where the click was
    expect(page.locator("#legend .rejected")).to_have_text("0 rejected")


def test_keys_and_a_pinch_aim_in_a_narrow_window(page):
    page.set_viewport_size({"width": 340, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    page.focus("#result")
    for key in ("ArrowLeft", "ArrowUp", "+"):
        page.keyboard.press(key)
    assert number(page, "right") < 0 < number(page, "up")

    before, (x, y) = number(page, "fov"), point_in(page, "#result", 0.5, 0.5)
    device = page.context.new_cdp_session(page)
    for kind, apart in (("touchStart", 30), ("touchMove", 60), ("touchEnd", 0)):
        fingers = [{"x": x + way * apart, "y": y} for way in (-1, 1) if apart]
        device.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    expect(page.locator("#fov")).not_to_have_value(f"{before:g}")
    assert number(page, "fov") == pytest.approx(before / 2, rel=0.05)
    page.press("#result", "0")
    expect(page.locator("#right")).to_have_value("")
    page.press("#compare", "End")
    assert "--split: 100%" in page.get_attribute("#result", "style")


def test_a_newer_drag_replaces_a_pending_one(page):
    held = []
    page.wait_for_timeout(400)  # past the first sharp preview
    page.route("**/api/preview", lambda route: held.append(route))
    for _ in range(8):
        page.press("#result", "ArrowRight")
    assert len(held) == 1
    with page.expect_request("**/api/preview") as following:
        held[0].continue_()
    assert following.value.post_data_json["view"]["yaw"] == number(page, "right")


def test_errors_appear_and_lose_no_setting(page, tmp_path):
    page.select_option("#aspect", "1:1")
    page.fill("#fov", "200")
    page.press("#fov", "Enter")
    expect(page.locator("#messages")).to_contain_text("fov must be from 1 to 179 degrees")
    page.fill("#fov", "80")
    page.press("#fov", "Enter")
    page.select_option("#file", label="zero.jpg")
    expect(page.locator("#messages")).to_contain_text("zero.jpg: the file is empty")
    page.select_option("#file", label="hoops.png")
    page.select_option("#lens-kind", "file")
    page.set_input_files("#lens-input", save_picture(tmp_path / "no lens.png"))
    expect(page.locator("#messages")).to_contain_text(re.compile("^error: no lens.png: .*not a lens file"))
    fisheyerec.write_lens(WIDE, tmp_path / "my lens.yaml", "ros")
    page.set_input_files("#lens-input", tmp_path / "my lens.yaml")
    expect(page.locator("#lens-advice")).to_contain_text("You chose this lens")
    expect(page.locator("#command")).to_contain_text("--lens './my lens.yaml' --fov 80 --size 640x640")


def test_a_clip_has_a_time_slider_and_its_save_can_be_cancelled(page, server, tmp_path):
    page.select_option("#lens-kind", "name")
    page.select_option("#file", label="walk.mp4")
    expect(page.locator("#command")).to_contain_text("walk.mp4' --lens equidistant:180")
    page.locator("#compare").wait_for()
    page.wait_for_timeout(400)  # past the first sharp preview
    wait_for_change(page, "after", lambda: page.press("#time", "End"))

    clip = write_clip(tmp_path / "long.mkv", [np.zeros((16, 16, 3), np.uint8)] * 3000)
    page.set_input_files("#open-input", clip)
    expect(page.locator("#time-text")).to_contain_text("of 120")
    page.click("#save")
    expect(page.locator("#progress")).to_have_attribute("value", re.compile(r"0\."))
    page.click("#cancel")
    expect(page.locator("#saved")).to_have_text("Cancelled.")
    assert not list(server.temporary.glob("*/*/.partial*"))


def test_choosing_the_open_file_again_keeps_it(page):
    page.select_option("#file", "a room.png")
    assert page.locator("#result").is_visible()
