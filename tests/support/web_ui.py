"""User actions and queries on the web UI."""

import base64
import time

from daaf.io import read_photo

# A JavaScript function that drops files on an element, and returns whether the page accepted them.
DROP_SCRIPT = """(selector, files) => {
    const dataTransfer = new DataTransfer();
    for (const [name, data] of files) {
        const bytes = Uint8Array.from(atob(data), (character) => character.charCodeAt(0));
        dataTransfer.items.add(new File([bytes], name));
    }
    const dispatchDragEvent = (type) => document.querySelector(selector).dispatchEvent(
        new DragEvent(type, {dataTransfer, bubbles: true, cancelable: true}));
    return !dispatchDragEvent("dragover") && !dispatchDragEvent("drop");
}"""
IDLE_SELECTOR = "#viewer[aria-busy=false]"
TIMEOUT_SECONDS = 60


def encode_files(paths):
    """Build the `files` argument of `DROP_SCRIPT`."""
    return [[path.name, base64.b64encode(path.read_bytes()).decode()] for path in paths]


def drop_files(page, *paths, target="#stage", wait=True):
    assert page.evaluate(f"(args) => ({DROP_SCRIPT})(...args)", [target, encode_files(paths)])
    if wait:
        wait_until_idle(page)


def wait_until_idle(page):
    page.wait_for_selector(IDLE_SELECTOR, state="attached")


def fill_field(page, name, text):
    page.fill(f"[name={name}]", text)
    page.press(f"[name={name}]", "Tab")
    wait_until_idle(page)


def get_summary(page):
    wait_until_idle(page)
    return page.locator("#settings-summary li").all_inner_texts()


def get_filenames(page):
    return page.locator("#files > .slot span").all_inner_texts()


def get_message(page):
    return page.inner_text("#message-text") if page.is_visible("#message") else None


def download_file(page, button="Download full size"):
    with page.expect_download() as event:
        page.get_by_role("button", name=button).click()
    return event.value


def download_image(page):
    return read_photo(download_file(page).path()).rgb


def wait_until(condition):
    """Poll `condition` until its result is truthy, and return that result."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result
