import shutil

import pytest

from tests.helpers import WIDE, photograph, save_picture, write_clip
from tests.web.scenes import hoops
from tests.web.served import serving

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server for a folder with a room, a picture that is refused, a clip and a damaged file."""
    folder = tmp_path_factory.mktemp("served") / "my photos"
    save_picture(folder / "a room.png", photograph(WIDE))
    save_picture(folder / "hoops.png", hoops())
    write_clip(folder / "walk.mp4", [photograph(WIDE)] * 5 + [photograph(WIDE)[:, ::-1]] * 5)
    (folder / "zero.jpg").write_bytes(b"")
    with serving(folder, tmp_path_factory.mktemp("temporary")) as served:
        yield served


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        pytest.skip("needs Chromium")
    driver = pytest.importorskip("playwright.sync_api")
    driver.expect.set_options(timeout=30_000)
    with driver.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def page(browser, server):
    """The page, once it shows the room. Any error in its scripts fails the test."""
    context = browser.new_context(viewport={"width": 1100, "height": 700})
    context.grant_permissions(["clipboard-read", "clipboard-write"])
    page, errors = context.new_page(), []
    page.on("pageerror", errors.append)
    page.goto(server.address)
    page.locator("#compare").wait_for()
    yield page
    context.close()
    assert not errors
