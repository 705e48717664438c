"""Inspections from start to report, and sequences of actions that must leave a consistent page."""

import csv
import shutil

import numpy as np
import pytest
from pypdf import PdfReader
from support import camera_files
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

import daaf
from daaf.align import Rig
from daaf.core.regions import Region
from daaf.io import read_photo, read_thermal, write_image
from daaf.thermography.annotations import Annotation, read_annotations


def drag_pointer(page, *sensor_pixels):
    """Press at the first pixel of an 80x60 thermogram, and release at the last."""
    box = page.locator("#regions").bounding_box()
    for index, (x, y) in enumerate(sensor_pixels):
        page.mouse.move(
            box["x"] + (x + 0.5) / 80 * box["width"], box["y"] + (y + 0.5) / 60 * box["height"]
        )
        if index == 0:
            page.mouse.down()
    page.mouse.up()
    wait_until_idle(page)


def get_table(page):
    wait_until_idle(page)
    return {
        row.locator("input").input_value(): row.locator("td").all_inner_texts()[1:4]
        for row in page.locator("#measurements tbody tr").all()
    }


def test_two_files_are_annotated_and_reported(page, flir, thermal_only_flir):
    pytest.importorskip("typst")
    drop_files(page, thermal_only_flir, flir)
    assert page.locator("#strip span").all_inner_texts() == [flir.name, thermal_only_flir.name]
    drag_pointer(page, (10, 10))
    drag_pointer(page, (35, 25), (40, 30), (44, 34))
    page.get_by_label("Name").last.fill("Fuse <b>, 3")
    page.fill("#note", "Loose terminal")
    assert list(get_table(page).items())[1:] == [
        ("Sp1", ["20.0"] * 3),
        ("Fuse <b>, 3", ["60.0"] * 3),
    ]

    page.click(f"#strip >> text={thermal_only_flir.name}")
    fill_field(page, "above", "40")
    assert np.array_equal(
        download_image(page), daaf.fuse(thermal_only_flir, style="thermogram", above="40C")
    )
    drag_pointer(page, (60, 50))
    page.keyboard.press("Delete")
    page.click("#zoom-in")
    page.click("#pan")
    unpanned_left = page.locator("#frame").bounding_box()["x"]
    drag_pointer(page, (30, 30), (35, 30))
    assert page.locator("#frame").bounding_box()["x"] > unpanned_left + 20
    page.click("#pan")
    drag_pointer(page, (20, 30))
    drag_pointer(page, (20, 30), (30, 31))
    assert list(get_table(page).items())[1:] == [("Sp1", ["25.0"] * 3)]
    page.click(f"#strip >> text={flir.name}")
    assert page.input_value("[name=above]") == "" and page.input_value("#note") == "Loose terminal"

    first_regions = (
        Region("spot", 10, 10, label="Sp1"),
        Region("box", 35, 25, 10, 10, "Fuse <b>, 3"),
    )
    assert read_annotations(download_file(page, "Annotations").path()) == {
        flir.name: Annotation(first_regions, note="Loose terminal"),
        thermal_only_flir.name: Annotation((Region("spot", 30, 31, label="Sp1"),)),
    }
    rows = list(
        csv.DictReader(download_file(page, "Measurements CSV").path().read_text().splitlines())
    )
    assert [(row["file"], row["label"], round(float(row["max"]), 1)) for row in rows[2:]] == [
        (flir.name, "Fuse <b>, 3", 60),
        (thermal_only_flir.name, "Frame", 49.5),
        (thermal_only_flir.name, "Sp1", 25),
    ]
    page.fill("#report-title", "Substation 4")
    document = PdfReader(download_file(page, "PDF report").path())
    summary, first, second = (item.extract_text() for item in document.pages)
    assert "Substation 4" in summary and "Loose terminal" in first and "Fuse <b>, 3" in first
    assert "30, 31" in second and "25.0" in second

    with page.expect_event("dialog") as event:
        page.evaluate("setTimeout(() => location.reload())")
    assert event.value.type == "beforeunload"
    event.value.dismiss()


def test_a_dji_file_is_measured(page, tmp_path):
    pytest.importorskip("dji_thermal_cli")
    path = tmp_path / "DJI_0001_T.JPG"
    path.write_bytes(
        camera_files.build_calibrated_dji_jpeg(
            camera_files.generate_counts(512, 640) + np.uint16(3000)
        )
    )
    drop_files(page, path)
    celsius = read_thermal(path).celsius
    assert get_table(page)["Frame"][:2] == [f"{celsius.min():.1f}", f"{celsius.max():.1f}"]
    assert page.inner_text("#measurement-unit") == "°C"


def test_a_new_thermal_file_is_not_fused_with_the_previous_image(page, pair, thermal_only_flir):
    drop_files(page, *pair)
    page.set_input_files("#infrared input", thermal_only_flir)
    assert get_summary(page)[0] == "Thermal image only"
    assert page.is_visible("#use-previous-visible")
    assert download_file(page).suggested_filename == "FLIR0002-thermogram.png"
    drop_files(page, pair[1])
    assert get_filenames(page) == [thermal_only_flir.name, "vi.png"]


def test_a_single_drop_completes_a_pair(page, pair, tmp_path):
    write_image(tmp_path / "01.png", read_photo(pair[0]).rgb[..., 0])
    write_image(tmp_path / "02.png", read_photo(pair[1]).rgb[..., 1])
    drop_files(page, tmp_path / "01.png")
    drop_files(page, tmp_path / "02.png")
    assert get_filenames(page) == ["01.png", "02.png"]
    page.get_by_label("Remove the thermal image").click()
    drop_files(page, pair[0])
    assert get_filenames(page) == ["ir.png", "02.png"]
    page.get_by_label("Remove the visible image").click()
    drop_files(page, pair[1])
    assert get_filenames(page) == ["ir.png", "vi.png"]


def test_a_saved_rig_is_applied_once_and_kept(page, pair, flir, tmp_path):
    drop_files(page, *pair)
    page.click("#tabs >> text=Alignment")
    fill_field(page, "right", "7")
    download_file(page, "Save rig").save_as(tmp_path / "rig.json")
    assert "displacement field" in get_message(page)
    expected = daaf.fuse(*pair, rig=Rig.identity((160, 120)).nudged(7))
    drop_files(page, tmp_path / "rig.json")
    assert page.input_value("[name=right]") == "0"
    assert np.array_equal(download_image(page), expected)

    page.reload()
    wait_until_idle(page)
    drop_files(page, tmp_path / "rig.json")
    drop_files(page, flir)
    assert page.is_visible("#rig >> text=not used") and get_message(page) is None
    drop_files(page, pair[0], shutil.copy(pair[1], tmp_path / "other_vi.png"))
    assert page.is_visible("#rig >> text=rig.json")
    assert np.array_equal(download_image(page), expected)


def test_the_chosen_unit_applies_without_a_preview(page, flir):
    drop_files(page, flir)
    page.check("#lock")
    fill_field(page, "emissivity", "0")
    page.select_option("[name=unit]", "F")
    fill_field(page, "above", "100")
    values = [page.input_value(f"[name={name}]") for name in ("low", "high", "above")]
    assert values == ["68F", "140F", "100F"]
    fill_field(page, "emissivity", "")
    assert get_summary(page)[-2:] == ["Above 100F", "Range 68.0 °F to 140.0 °F, locked"]


def test_a_download_error_goes_with_its_cause(page, pair):
    drop_files(page, *pair)
    page.get_by_label("Swap").click()
    with page.expect_response("**/create/**"):
        page.click("#download")
    page.wait_for_selector("#job", state="hidden")
    assert "is a color image" in get_message(page)
    page.get_by_label("Swap").click()
    wait_until_idle(page)
    assert get_message(page) is None


def test_a_result_with_previous_settings_is_marked(page, clips):
    drop_files(page, *clips)
    download_file(page)
    assert page.is_visible("video") and page.is_hidden("#outdated-download")
    page.select_option("[name=style]", "iron")
    assert "out of date" in page.inner_text("#outdated-download")

    routes, downloads = [], []
    page.route("**/create/**", lambda route: routes.append(route))
    page.on("download", lambda download: downloads.append(download))
    page.click("#download")
    page.select_option("[name=style]", "natural")
    assert page.is_visible("text=This download is out of date")
    wait_until(lambda: page.is_visible("#job") and routes)[0].continue_()
    page.wait_for_selector("text=Save it anyway")
    assert downloads == []
    with page.expect_download() as event:
        page.click("text=Save it anyway")
    assert event.value.suggested_filename == "vi-iron.mp4"


def test_a_threshold_is_not_covered_and_reset_restores_the_comparison(page, flir):
    drop_files(page, flir)
    page.select_option("#compare", "infrared")
    fill_field(page, "above", "40")
    assert page.is_hidden("#comparison") and page.input_value("#compare") == "result"
    page.select_option("[name=style]", "iron")
    assert "threshold is not drawn" in page.inner_text("#hint")
    page.select_option("#compare", "infrared")
    page.click("#reset")
    assert page.input_value("#compare") == "visible"
