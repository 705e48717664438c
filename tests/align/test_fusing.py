"""Registration through the fusion interfaces: a pair, a directory and a stream."""

import cv2
import numpy as np
import pytest
from support import camera_files

import daaf
from daaf.io import Photo, Thermal, write_image

DAY = daaf.day_scene(640, 480)
NIGHT = daaf.night_scene(480, 360)
SHIFTED = cv2.warpAffine(
    NIGHT.clean_infrared, np.array([[1.0, 0, 30], [0, 1, 0]]), (480, 360), borderMode=1
)


def test_shifted_pair_of_equal_sizes_is_aligned_unless_disabled(tmp_path, run_daaf):
    files = tmp_path / "ir.png", tmp_path / "vi.png"
    write_image(files[0], SHIFTED)
    write_image(files[1], NIGHT.visible)
    realigned = run_daaf("fuse", *files, "-o", tmp_path / "a.png")
    assert "misaligned" in realigned.stderr and realigned.stdout.strip() == str(tmp_path / "a.png")
    assert (
        "assumed aligned" in run_daaf("fuse", *files, "-o", tmp_path / "b.png", "--no-align").stderr
    )
    expected = daaf.fuse(NIGHT.clean_infrared, NIGHT.visible).astype(float)
    aligned_error, unaligned_error = (
        np.abs(daaf.io.read_photo(tmp_path / name).rgb - expected)[:, :400].mean()
        for name in ("a.png", "b.png")
    )
    assert aligned_error < unaligned_error / 2


def test_registered_pair_is_not_warped():
    pair = daaf.Fuser().load_pair(NIGHT.infrared, NIGHT.visible)
    assert (pair.rig, str(pair.alignment)) == (None, "no misalignment found")


def test_failed_pair_falls_back_to_the_consensus_rig(tmp_path, run_daaf):
    blank = np.full_like(DAY.infrared, 90)
    blank[90:100, 120:130] = 220
    for name, infrared in (("a", DAY.infrared), ("b", DAY.clean_infrared), ("c", blank)):
        write_image(tmp_path / f"ir/{name}.png", infrared)
        write_image(tmp_path / f"vi/{name}.png", DAY.visible)
    (tmp_path / "ir/d.seq").write_bytes(b"FFF\0")
    with pytest.raises(daaf.AlignmentError):
        daaf.fuse(blank, DAY.visible)
    directories = tmp_path / "ir", tmp_path / "vi"
    report = daaf.fuse_folders(*directories, tmp_path / "out")
    assert report.ok and report.unused == [tmp_path / "ir/d.seq"]
    assert "other pairs" in report.aligned["c"] and "edges" in report.aligned["a"]
    result = daaf.io.read_photo(tmp_path / "out/c.png").rgb.astype(int)
    assert np.abs(result - daaf.fuse(blank, DAY.visible, rig=DAY.rig)).mean() < 0.1
    assert len(daaf.fuse_folders(*directories, tmp_path / "out", resume=True).skipped) == 3
    command = run_daaf("fuse", *directories, "-o", tmp_path / "again")
    assert (
        "c: aligned like the directory's other pairs" in command.stdout
        and "d.seq" in command.stderr
    )


def test_stream_tracks_a_displaced_camera_with_a_constant_crop_size():
    stream = daaf.Stream(daaf.Fuser(crop=True))
    first = stream(DAY.infrared, DAY.visible)
    initial_center, displaced = stream.rig.center, np.roll(DAY.visible, 35, axis=1)
    assert {stream(DAY.infrared, displaced).shape for _ in range(31)} == {first.shape}
    assert stream.rig.center - initial_center == pytest.approx((35, 0), abs=2)


def test_black_border_of_an_embedded_image_stays_black():
    rgb = np.zeros((120, 160, 3), np.uint8)
    rgb[20:100, 20:140] = 130
    plane = camera_files.generate_counts(120, 160)
    plane[5:40, 60:100] += 3000
    fuser, visible = daaf.Fuser(align=False), Photo(rgb)
    result = fuser.render_pair(fuser.load_pair(Thermal(plane, photo=visible), visible))
    assert not result.rgb[:20].any() and not result.valid[:20].any()
    assert result.rgb[30, 80, 0] > 180


def test_thermal_only_input_reports_no_registration():
    pair = daaf.Fuser(style="thermogram").load_pair(DAY.infrared)
    assert str(pair.alignment) == "thermal image only"


def test_stream_registers_embedded_visible_images():
    fuser = daaf.Fuser(style="thermogram", super_resolution=False)  # As in every stream.
    frame = Thermal(DAY.infrared, photo=Photo(DAY.visible))
    assert np.array_equal(
        daaf.Stream(fuser)(frame, None), fuser.render_pair(fuser.load_pair(frame)).rgb
    )
