"""The thermogram, decoded through its drawn colorbar as a reader would decode it."""

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw
from support import camera_files
from support.video_files import write_clip

import daaf
from daaf.io import Thermal
from daaf.io.video.clips import VideoClip
from daaf.radiometry.palettes import OUTPUT_PALETTES
from daaf.thermography.colorbar import render_colorbar
from daaf.thermography.typography import compute_font_size


def decode_values(fuser, thermal, visible, monkeypatch):
    """Return each pixel's value by the nearest colorbar color, and the range of the tick labels."""
    values_by_row, draw_text = {}, ImageDraw.ImageDraw.text

    def record_tick_label(draw, position, text, *args, **kwargs):
        if text.lstrip("<>-")[0].isdigit():
            values_by_row[position[1]] = float(text.lstrip("<>"))
        draw_text(draw, position, text, *args, **kwargs)

    render_colorbar.cache_clear()
    monkeypatch.setattr(ImageDraw.ImageDraw, "text", record_tick_label)
    annotated = fuser.with_settings(marks=False)(thermal, visible)
    width = fuser.with_settings(marks=False, scale=False)(thermal, visible).shape[1]
    image, rows = annotated[:, :width].astype(np.float32), sorted(values_by_row)
    bar = annotated[rows[0] : rows[-1] + 1, width + compute_font_size(image)].astype(np.float32)
    nearest_rows = rows[0] + (image @ bar.T - (bar**2).sum(1) / 2).argmax(axis=2)
    tick_values = [values_by_row[row] for row in rows]
    return np.interp(nearest_rows, rows, tick_values), np.ptp(tick_values)


def is_flat(plane, max_gradient):
    return cv2.morphologyEx(plane, cv2.MORPH_GRADIENT, np.ones((7, 7), np.uint8)) < max_gradient


@pytest.fixture(scope="module")
def day():
    return daaf.day_scene(960, 720)


@pytest.mark.parametrize("palette", OUTPUT_PALETTES)
def test_colors_decode_through_the_colorbar(thermogram, day, palette, monkeypatch):
    fuser = thermogram.with_settings(palette=palette, input_unit="0.2C-5", rig=day.rig)
    decoded, span = decode_values(fuser, day.infrared, day.visible, monkeypatch)
    size = decoded.shape[::-1]
    clean = day.clean_infrared.astype(np.float32)
    expected = cv2.resize(clean, size, interpolation=cv2.INTER_CUBIC) * 0.2 - 5
    output_grid = np.mgrid[: size[1], : size[0]][::-1].reshape(2, -1).T
    sensor_points = (output_grid + 0.5) * np.divide(day.rig.infrared_size, size) - 0.5
    points = day.rig.map_to_visible(sensor_points).astype(np.float32).reshape(*decoded.shape, 2)
    luma = cv2.remap(cv2.cvtColor(day.visible, cv2.COLOR_RGB2GRAY), points, None, cv2.INTER_LINEAR)
    flat_mask = is_flat(expected, 0.1 * span) & is_flat(luma, 16)
    accuracy = np.mean(np.abs(decoded - expected)[flat_mask] < 0.03 * span)
    print(f"{palette}: {accuracy:.1%} of the {flat_mask.mean():.0%} away from edges")
    assert flat_mask.mean() > 0.3 and accuracy > 0.95


@pytest.mark.parametrize(
    ("settings", "gain", "offset"),
    [({}, 1, 0), ({"unit": "F"}, 1.8, 32), ({"range": ("220K", "320K")}, 1, 273.15)],
)
def test_a_cold_sky_is_compressed(thermogram, monkeypatch, settings, gain, offset):
    plane = np.tile(np.linspace(12, 20, 640, dtype=np.float32), (480, 1))
    plane[:280] = np.linspace(-50, -30, 280)[:, None]
    fuser = thermogram.with_settings(**settings)
    decoded, _ = decode_values(fuser, plane, None, monkeypatch)
    error = np.abs((decoded - offset) / gain - plane)
    assert error[300:].max() < (0.8 if "range" in settings else 0.3) and error[:260].max() < 2
    if "range" not in settings:
        gray = fuser.with_settings(palette="gray", marks=False, scale=False)(plane)
        assert np.ptp(gray[400, :, 0]) > 150


def test_black_hot_counts_have_a_correct_scale(monkeypatch):
    plane = np.tile(np.linspace(3000, 5000, 640).astype(np.uint16), (480, 1))
    fuser = daaf.Fuser(style="thermogram", black_hot=True, palette="gray")
    with pytest.warns(daaf.NoDegreesWarning, match="input_unit"):
        decoded, span = decode_values(fuser, plane, None, monkeypatch)
        assert fuser(plane)[100, 0, 0] > 240
    assert np.abs(decoded - plane).max() < 0.02 * span


def test_extrema_are_sensor_values_and_exclude_only_dead_pixels(thermogram, wall):
    def measure_frame(plane, **settings):
        fuser = thermogram.with_settings(input_unit="0.01K", **settings)
        frame = fuser.create_renderer(fuser.load_pair(plane)).measurements[0]
        return frame.min_point, round(frame.min, 1), frame.max_point, round(frame.max, 1)

    counts = ((wall + 273.15) * 100).round().astype(np.uint16)
    counts[5, 5], counts[70, 70], counts[100, 140] = 15, 25315, 57315
    assert measure_frame(counts) == ((70, 70), -20, (140, 100), 300)
    assert measure_frame(counts, mend=False) == ((5, 5), -273, (140, 100), 300)


def test_markers_are_at_the_extrema_and_can_be_disabled(thermogram, wall):
    annotated, unannotated = (
        thermogram(wall),
        thermogram.with_settings(marks=False, scale=False)(wall),
    )
    assert unannotated.shape == (480, 640, 3) and annotated.shape[1] > 640
    marked = (annotated[:, :640] != unannotated).any(axis=2)
    assert marked[152:172, 472:492].any() and marked[352:372, 112:132].any()
    assert marked.mean() < 0.03


def test_visible_edges_are_overlaid_at_the_chosen_strength(thermogram):
    plane, visible = np.full((480, 640), 20, np.float32), np.full((480, 640, 3), 150, np.uint8)
    visible[30:90, 80:82] = 40
    absent, faint, default, strong = (
        thermogram.with_settings(marks=False, scale=False, **settings)(plane, visible).sum(axis=2)
        for settings in ({"edges": 0}, {"edges": 0.3}, {}, {"edges": 1})
    )
    assert default[60, 80] < 0.7 * default[60, 20] and default[60, 90] == default[60, 20]
    assert absent[60, 20] == absent[60, 80] > faint[60, 80] > default[60, 80] > strong[60, 80]


@pytest.mark.parametrize("shape", [(1, 1), (2, 9), (700, 3)])
def test_tiny_and_constant_images_render(thermogram, shape):
    plane = np.full(shape, 21, np.float32)
    height = shape[0] * -(-640 // max(shape))
    assert thermogram(plane).shape[::2] == (height, 3)
    assert len(thermogram(plane, np.full((*shape, 3), 90, np.uint8))) == height


def test_a_stream_keeps_its_scale_until_the_data_leaves_it(wall):
    stream, rng = daaf.Stream(daaf.Fuser(style="thermogram")), np.random.default_rng(0)

    def render_panel(plane):
        return stream(Thermal.from_celsius(plane + rng.normal(0, 0.2, wall.shape)))[:, 640:]

    first = render_panel(wall)
    assert all(np.array_equal(render_panel(wall + drift), first) for drift in np.linspace(0, 2, 6))
    assert not np.array_equal(render_panel(wall + 40), first)


def test_a_stream_keeps_its_size_without_thermal_frames(thermogram, wall):
    stream, visible = daaf.Stream(thermogram), camera_files.generate_visible(120, 160)
    assert len({stream(frame, visible).shape for frame in (None, wall, None, wall)}) == 1


def test_a_directory_of_thermal_only_files(flir_file, run_daaf, tmp_path):
    (directory := tmp_path / "in").mkdir()
    flir_file("in/a.jpg")
    (directory / "b.tif").write_bytes(camera_files.encode_tiff(camera_files.generate_counts()))
    (directory / "c.tif").write_bytes(camera_files.encode_tiff(camera_files.generate_counts()))
    (directory / "DJI_0001_T.JPG").write_bytes(
        camera_files.build_dji_jpeg(camera_files.generate_counts())
    )
    result = run_daaf("fuse", directory, "--style", "thermogram", "-o", tmp_path / "out")
    assert result.returncode == 0 and result.stderr.count("--input-unit") == 1
    assert [Image.open(path).height for path in (tmp_path / "out").iterdir()] == [480] * 4


def test_a_thermal_only_clip_accepts_a_range_that_only_a_later_frame_overlaps(
    thermogram, wall, tmp_path
):
    frames = [(wall + rise).astype(np.uint8) for rise in (0, 0, 100)]
    write_clip(clip := tmp_path / "ir.mp4", frames)
    output = tmp_path / "output.mp4"
    with pytest.raises(daaf.InputError, match="misses the data"):
        daaf.fuse_video(thermogram.with_settings(range=("200C", "250C")), clip, None, output)
    assert not output.exists()
    daaf.fuse_video(thermogram.with_settings(range=("100C", "150C")), clip, None, output)
    decoded_frames = [frame.load() for frame in VideoClip(output, is_thermal=False).iter_frames()]
    assert (
        len(decoded_frames) == 3
        and decoded_frames[0][:, :640].mean() < 10 < decoded_frames[2].mean()
    )
    with pytest.raises(daaf.InputError, match="two clips"):
        daaf.fuse_video(daaf.Fuser(), clip, None, tmp_path / "natural.mp4")
