"""Headless browsers for the tests of the HTML report and the web UI."""

import os
import shutil
import socket
from contextlib import contextmanager

import pytest


def _find_executable(*names):
    """A missing browser skips the test, except in CI, where it fails."""
    if path := next(filter(None, map(shutil.which, names)), None):
        return path
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not on PATH")


@contextmanager
def open_chromium():
    playwright = pytest.importorskip("playwright.sync_api")
    executable = _find_executable("chromium", "chromium-browser")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(
            executable_path=executable, args=["--disable-gpu", "--disable-quic"]
        )
        yield browser
        browser.close()


@contextmanager
def open_tab(browser, url, **options):
    """Yield a page at `url`, and a list that collects the URL of each request that it makes."""
    with browser.new_page(**{"viewport": {"width": 1280, "height": 800}} | options) as page:
        page.set_default_timeout(60_000)
        request_urls = []
        page.context.on("request", lambda request: request_urls.append(request.url))
        page.goto(url)
        yield page, request_urls


@contextmanager
def open_page(url):
    """`open_tab` in a new Chromium."""
    with open_chromium() as browser, open_tab(browser, url) as page_and_request_urls:
        yield page_and_request_urls


@contextmanager
def open_firefox(directory):
    """Yield a Marionette driver, because Playwright needs a later Firefox than Debian's.

    Downloads are saved in `directory`/downloads.
    """
    marionette = pytest.importorskip("marionette_driver.marionette")
    executable = _find_executable("firefox-esr", "firefox")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    (download_directory := directory / "downloads").mkdir()
    prefs = {"browser.download.folderList": 2, "browser.download.dir": str(download_directory)}
    driver = marionette.Marionette(
        bin=executable, port=port, headless=True, prefs=prefs, workspace=str(directory),
        gecko_log=str(directory / "firefox.log"),
    )  # fmt: skip
    try:
        driver.start_session()
        yield driver
    finally:
        driver.cleanup()
