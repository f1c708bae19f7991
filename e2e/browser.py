"""Headless Chromium. `python -m e2e.browser FILE` saves a screenshot of the demo's dashboard."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import Browser, sync_playwright

_FLAGS = ("--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update")
_PLAIN_TEXT = "--disable-lcd-text"  # Coloured fringes make a screenshot larger.
_WIDTH = 1280


@contextmanager
def chromium() -> Iterator[Browser]:
    path = shutil.which("chromium")
    assert path, "chromium is not on PATH; run `make e2e-browser`"
    flags = [*_FLAGS, _PLAIN_TEXT]
    with sync_playwright() as driver, closing(driver.chromium.launch(executable_path=path, args=flags)) as browser:
        yield browser


def write_demo(folder: Path) -> Path:
    subprocess.run([sys.executable, "-m", "rehit", "demo", "--html", folder / "demo.html"], check=True)
    return folder / "demo.html"


def _screenshot(path: str) -> None:
    with TemporaryDirectory() as folder, chromium() as browser:
        page = browser.new_page(viewport={"width": _WIDTH, "height": 2000})
        page.goto(write_demo(Path(folder)).as_uri())
        page.locator("summary:visible", has_text="workshop").first.click()
        last = page.locator("#range-All .by-label").bounding_box()
        page.screenshot(path=path, clip={"x": 0, "y": 0, "width": _WIDTH, "height": last["y"] + last["height"] + 12})


if __name__ == "__main__":
    _screenshot(sys.argv[1])
