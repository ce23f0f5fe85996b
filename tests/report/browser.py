"""Opens a page in headless Chromium, and notes whatever it logs or asks for."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

from tests.programs import require

DESKTOP, PHONE = 1280, 375
_QUIET = ["background-networking", "component-update", "sync", "quic"]


@contextmanager
def chromium() -> Iterator[Browser]:
    path = require("chromium", "Debian's package chromium")
    flags = ["--no-first-run", *(f"--disable-{feature}" for feature in _QUIET)]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=flags)


def opened(browser: Browser, file: Path, width: int = DESKTOP) -> Page:
    """Fails if the page logs, asks for anything but itself, or is wider than the screen."""
    page, noise = browser.new_page(viewport={"width": width, "height": 900}), []
    for happening in ("console", "pageerror", "dialog"):
        page.on(happening, lambda what: noise.append(what))
    page.on("request", lambda request: noise.append(request.url))
    page.goto(file.as_uri())
    assert noise == [file.as_uri()]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    return page
