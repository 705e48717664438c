"""Canceled and superseded jobs stop, and their results are never delivered."""

import pytest
from support.video_files import read_clip
from support.web_ui import download_file, drop_files, get_summary, wait_until, wait_until_idle

import daaf


def select_paper_model(page):
    page.click("summary")
    page.select_option("[name=model]", "paper")


def test_a_double_click_downloads_one_complete_clip(page, clips, tmp_path):
    drop_files(page, *clips)
    request_urls = []
    page.on("request", lambda request: request_urls.append(request.url))
    with page.expect_download() as event:
        page.dblclick("#download")
    daaf.fuse_video(daaf.Fuser(), *clips, tmp_path / "fused.mp4")
    frames, expected = read_clip(event.value.path())[0], read_clip(tmp_path / "fused.mp4")[0]
    assert len(frames) == 5 and (frames == expected).all()
    assert page.is_visible("video")
    assert sum("/create/" in url for url in request_urls) == 1


@pytest.mark.parametrize("trigger", ["cancel", "reload", "new files"])
def test_a_clip_job_is_canceled(page, long_clips, pair, server_directory, trigger):
    drop_files(page, *long_clips)
    select_paper_model(page)
    page.click("#tabs >> text=Alignment")
    wait_until_idle(page)
    existing_directories = set(server_directory.glob("*/*"))
    page.click("#download")
    page.wait_for_selector("#job >> text=/Frame \\d+ of 1500/")
    (result_directory,) = set(server_directory.glob("*/*")) - existing_directories
    if trigger == "cancel":
        page.click("#cancel")
    elif trigger == "reload":
        page.reload()
    else:
        drop_files(page, *pair)
        assert download_file(page).suggested_filename == "vi-fused.png"
    wait_until(lambda: not result_directory.exists())  # A completed result would be kept.
    assert page.is_hidden("#job") and page.is_enabled("#download")


def test_an_outdated_preview_is_dimmed_and_aborted(page, pair, flir):
    drop_files(page, *pair)
    pending_routes = []
    page.route("**/preview/*", lambda route: pending_routes.append(route))
    select_paper_model(page)
    with page.expect_event("requestfailed", lambda request: "/preview/" in request.url):
        drop_files(page, flir, wait=False)
    wait_until(
        lambda: (
            page.evaluate("getComputedStyle(document.getElementById('busy-indicator')).opacity")
            == "1"
            and len(pending_routes) == 2
        )
    )
    assert float(page.evaluate("getComputedStyle(frame).opacity")) < 0.5
    pending_routes[1].continue_()
    assert "camera tags" in get_summary(page)[0]
    assert page.evaluate("document.getElementById('preview-image').naturalWidth") == 200
