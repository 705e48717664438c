"""Files, controls and messages, in Chromium."""

import shutil

import numpy as np
import pytest
from support.browser import open_tab
from support.web_ui import (
    download_file,
    download_image,
    drop_files,
    fill_field,
    get_filenames,
    get_message,
    get_summary,
    wait_until,
    wait_until_idle,
)

from daaf.align import Rig
from daaf.fuser import fuse
from daaf.io import read_photo, write_image


def test_a_download_equals_the_python_call(page, pair):
    drop_files(page, *pair[::-1])
    assert get_filenames(page) == ["ir.png", "vi.png"]
    previous_url = page.get_attribute("#preview-image", "src")
    page.get_by_label("Thermal slider").fill("1.5")
    page.select_option("[name=style]", "iron")
    assert get_summary(page)[2:] == ["Thermal 1.5", "Style iron", "Range 0 to 255 raw"]
    assert page.get_attribute("#preview-image", "src") != previous_url
    result = download_file(page)
    assert result.suggested_filename == "vi-iron.png"
    assert np.array_equal(read_photo(result.path()).rgb, fuse(*pair, thermal=1.5, style="iron"))

    for text, expected in (
        ("5", "between 0 and 2; got 5.0"),
        ("", "to be a number; got an empty field"),
    ):
        fill_field(page, "thermal", text)
        assert get_message(page) == f"Expected “Thermal” {expected}."
    page.get_by_role("button", name="Reset").click()
    assert get_summary(page)[1:] == ["Model fast", "Range 0 to 255 raw"]
    assert get_message(page) is None


def test_new_files_reset_the_per_pair_settings(page, pair, flir, tmp_path):
    Rig.identity((160, 120)).nudged(9, 4).save(tmp_path / "rig.json")
    drop_files(page, *pair, tmp_path / "rig.json")
    fill_field(page, "high", "180")
    page.click("#tabs >> text=Alignment")
    assert page.is_hidden("[name=alignment]")  # The rig takes precedence.
    fill_field(page, "right", "3")
    expected = ["Aligned by the given rig, then adjusted: right 3", "Range 0 to 180 raw, locked"]
    assert get_summary(page)[::2] == expected

    page.get_by_label("Remove the thermal image").click()
    drop_files(page, flir, target="#infrared")
    assert get_filenames(page) == [flir.name, "Embedded in the file"]
    assert get_message(page) is None
    assert "camera tags" in get_summary(page)[0]
    assert np.array_equal(download_image(page), fuse(flir))


def test_files_can_be_added_one_at_a_time(page, pair, tmp_path):
    drop_files(page, pair[1])
    assert get_message(page) is None
    assert "add the thermal image" in page.inner_text("#hint")
    drop_files(page, pair[0])
    assert get_filenames(page) == ["ir.png", "vi.png"]

    # Dropped on its slot, a thermal file replaces the pair, whose visible image is offered.
    other_path = shutil.copy(pair[0], tmp_path / "<b>--rig; T.png")
    drop_files(page, other_path, target="#infrared img")
    page.get_by_role("button", name="Fuse with “vi.png”").click()
    assert get_filenames(page) == [other_path.name, "vi.png"]
    page.get_by_label("Swap").click()
    wait_until_idle(page)
    assert get_message(page).startswith("The thermal image “vi.png” is a color image")
    assert get_message(page).endswith("press Swap.") and page.is_hidden("#preview-image")
    drop_files(page, pair[0])
    assert get_message(page) is None
    assert get_summary(page)[0] == "Thermal image only"
    with pytest.warns(UserWarning, match="raw values"):
        assert np.array_equal(download_image(page), fuse(pair[0], style="thermogram"))

    other_path.write_text("not an image")
    drop_files(page, other_path)
    assert get_message(page).startswith(f"The file “{other_path.name}”: not a JPEG")
    drop_files(page, *pair, other_path)
    assert get_message(page).startswith(f"The file “{other_path.name}”: not a JPEG")
    assert get_filenames(page) == ["ir.png", "vi.png"]


def test_the_highlight_style_is_offered(page, pair):
    drop_files(page, *pair)
    page.select_option("[name=style]", "highlight")
    assert "Style highlight" in get_summary(page)
    assert page.is_visible("[name=thermal]") and page.is_hidden("[name=palette]")
    assert np.array_equal(download_image(page), fuse(*pair, style="highlight"))


def test_the_edge_model_has_no_denoise_control(page, pair):
    drop_files(page, *pair)
    page.click("details:has([name=denoise]) > summary")
    fill_field(page, "denoise", "0.5")
    page.select_option("[name=model]", "edge")
    assert page.is_hidden("[name=denoise]")
    assert np.array_equal(download_image(page), fuse(*pair, model="edge"))


def test_temperature_controls_and_readings(page, flir):
    drop_files(page, flir)
    page.check("#lock")
    assert get_summary(page)[-1] == "Range 20.0 °C to 60.0 °C, locked"
    page.uncheck("#lock")
    fill_field(page, "above", "40")
    assert "Above 40C" in get_summary(page)
    assert np.array_equal(download_image(page), fuse(flir, above="40C"))

    page.select_option("[name=style]", "thermogram")
    page.select_option("[name=unit]", "F")
    wait_until_idle(page)
    box = page.locator("#frame").bounding_box()
    for x_fraction, reading in ((0.4, "140.0 °F"), (0.15, "68.0 °F")):
        page.hover("#frame", position={"x": x_fraction * box["width"], "y": box["height"] / 2})
        page.wait_for_selector(f"#reading:text-is('{reading}')")
    assert np.array_equal(
        download_image(page), fuse(flir, style="thermogram", unit="F", above="104F")
    )


def test_a_rejected_pair_can_be_aligned_by_dragging(page, pair, tmp_path):
    write_image(tmp_path / "flat.png", np.full((40, 40), 90, np.uint8))
    drop_files(page, tmp_path / "flat.png", pair[1])
    page.get_by_role("button", name="Align by hand").click()
    assert get_summary(page)[0] == "Aligned by hand"
    screen_scale = page.locator("#frame").bounding_box()["width"] / 160

    def drag_handle(handle, right, down):
        box = page.locator(handle).bounding_box()
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        page.mouse.move(x, y)
        page.mouse.down()
        page.mouse.move(x + right * screen_scale, y + down * screen_scale, steps=3)
        page.mouse.up()
        wait_until_idle(page)

    drag_handle("[data-corner='0']", 30, 30)
    drag_handle("#move-handle", 12, -8)
    page.press("#move-handle", "ArrowDown")
    rig = Rig.load(download_file(page, "Save rig").path())
    assert rig.scale == pytest.approx(1.5, abs=0.06)
    assert rig.center == pytest.approx((79.5 + 12, 59.5 - 7), abs=0.5)
    assert np.array_equal(download_image(page), fuse(tmp_path / "flat.png", pair[1], rig=rig))
    page.select_option("[name=alignment]", "automatic")
    assert [page.input_value(f"[name={name}]") for name in ("right", "down", "grow")] == ["0"] * 3


def test_the_divider_has_labels_and_keyboard_control(page):
    wait_until_idle(page)
    assert page.locator("#source-label, #result-label").all_inner_texts() == ["Visible", "Result"]
    page.press("#divider", "End")
    assert "100%" in page.get_attribute("#comparison", "style").partition("--divider-position")[2]


def test_a_portrait_image_leaves_the_controls_visible(page, tmp_path):
    write_image(tmp_path / "tall.png", np.tile(np.arange(60, dtype=np.uint8), (200, 1)))
    drop_files(page, tmp_path / "tall.png")
    assert page.is_visible("#preview-image")
    assert page.evaluate("document.documentElement.scrollHeight") == 800


def test_touch_input_and_layout_at_phone_width(chromium, server_url, flir):
    phone = {"viewport": {"width": 360, "height": 640}, "has_touch": True}
    with open_tab(chromium, server_url, **phone) as (page, _):
        wait_until_idle(page)
        drop_files(page, flir)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        page.tap("#frame")
        page.wait_for_selector("#reading:text-is('60.0 °C')")
        box, touch = page.locator("#frame").bounding_box(), page.context.new_cdp_session(page)
        for kind, down in (("Start", 200), ("Move", 150), ("Move", 50), ("End", None)):
            touch_points = [{"x": 280, "y": box["y"] + down}] if down else []
            touch.send(
                "Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": touch_points}
            )
        wait_until(lambda: page.evaluate("scrollY"))
        fill_field(page, "emissivity", "0")
        assert get_message(page) == "Expected “Emissivity” above 0; got 0."
        box = page.locator("#message").bounding_box()
        assert 0 < box["y"] < 640 - box["height"]
