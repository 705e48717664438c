from dataclasses import replace

import cv2
import numpy as np
import pytest

import daaf
from daaf.core.tiling import crop_window, split_into_tiles
from daaf.stream import StreamConfig
from daaf.thermography.highlight.config import HighlightConfig

WIDTH, HEIGHT = 256, 192
PERSON = 150, 100, 10, 28
DISTANT_PERSON = 60, 50, 2, 4
COLOR = HighlightConfig().color


@pytest.fixture(scope="module")
def fuser():
    return daaf.Fuser(threads=1, style="highlight", align=False, range=(0, 255))


def render_thermal(*boxes, contrast=90, noise=1.0, seed=0, background=70.0):
    """Return uint8 ground with warm boxes, blurred by a lens."""
    plane = np.full((HEIGHT, WIDTH), background, np.float32)
    for box in boxes:
        crop_window(plane, box)[:] += contrast
    noise_plane = np.random.default_rng(seed).normal(0, noise, plane.shape)
    return (cv2.GaussianBlur(plane, (0, 0), 0.6) + noise_plane).clip(0, 255).astype(np.uint8)


def render_visible(scale=1):
    return np.full((scale * HEIGHT, scale * WIDTH, 3), (70, 110, 60), np.uint8)


def create_rig(scale):
    """Return a rig whose thermal image covers the center of `render_visible(scale + 1)`."""
    matrix = [[scale, 0, WIDTH // 2], [0, scale, HEIGHT // 2], [0, 0, 1]]
    return daaf.Rig(np.array(matrix), (WIDTH, HEIGHT), ((scale + 1) * WIDTH, (scale + 1) * HEIGHT))


def find_line(image):
    return (image == COLOR).all(2)


def is_enclosed(image, box):
    """Whether a closed line separates all of `box` from the image's corner."""
    _, labels = cv2.connectedComponents((~find_line(image)).view(np.uint8), connectivity=4)
    return not np.isin(crop_window(labels, box), [0, labels[0, 0]]).any()


@pytest.mark.parametrize("model", ["fast", "fine", "paper"])
def test_only_a_thin_closed_line_differs_from_the_natural_style(model):
    pair, natural = (render_thermal(PERSON), render_visible()), daaf.Fuser(model, align=False)
    image = natural.with_settings(style="highlight")(*pair)
    line = find_line(image)
    assert is_enclosed(image, PERSON)
    assert np.array_equal(image[~line], natural(*pair)[~line])
    assert not cv2.erode(line.view(np.uint8), np.ones((4, 4), np.uint8)).any()


@pytest.mark.parametrize("noise", [1, 8])
@pytest.mark.parametrize("seed", range(3))
def test_a_distant_person_is_the_only_target_in_noise_and_stripes(fuser, noise, seed):
    stripes = np.random.default_rng(seed).normal(0, noise, WIDTH)
    infrared = render_thermal(DISTANT_PERSON, noise=noise, seed=seed, background=70 + stripes)
    assert len(fuser.find_targets(infrared, render_visible())) == 1
    assert is_enclosed(fuser(infrared, render_visible()), DISTANT_PERSON)


@pytest.mark.parametrize("crop", [False, True])
def test_outline_and_box_follow_the_rig_and_the_crop(fuser, crop):
    fuser = fuser.with_settings(rig=create_rig(3), crop=crop)
    pair = render_thermal(DISTANT_PERSON, noise=5), render_visible(4)
    (target,) = fuser.find_targets(*pair)
    left, top = (0, 0) if crop else (WIDTH // 2, HEIGHT // 2)
    expected_box = left + 3 * 60, top + 3 * 50, 3 * 2 - 1, 3 * 4 - 1
    assert is_enclosed(fuser(*pair), expected_box)
    assert target.box == pytest.approx(expected_box, abs=8)
    assert target.sensor_box == pytest.approx(DISTANT_PERSON, abs=2)


def test_a_skyline_and_sunlit_ground_are_not_outlined_but_a_person_on_it_is(fuser):
    background = np.full((HEIGHT, WIDTH), 120.0)
    background[:70] = 10
    for left, top in (20, 20), (70, 45), (110, 10), (200, 30):
        background[top:70, left : left + 16] = 120
    background[90:, 90:] = 180
    infrared = render_thermal(PERSON, contrast=70, background=background)
    (target,) = fuser.find_targets(infrared, render_visible())
    assert target.box == pytest.approx(PERSON, abs=2)


@pytest.mark.parametrize("model", ["fast", "paper"])
def test_a_hot_pixel_and_a_cold_object_are_not_targets(model):
    infrared = render_thermal(PERSON, contrast=-60)
    infrared[40, 40] = 255
    assert daaf.Fuser(model, align=False).find_targets(infrared, render_visible()) == []


def test_nodata_is_not_a_target(fuser):
    infrared = render_thermal(background=20).astype(np.float32)
    crop_window(infrared, PERSON)[:] = np.nan
    assert fuser.find_targets(infrared, render_visible()) == []


def test_peaks_are_sensor_readings_from_the_warmest_down():
    counts = 28000 + 20 * render_thermal(PERSON, DISTANT_PERSON).astype(np.uint16)
    fuser = daaf.Fuser(align=False)
    first, second = fuser.find_targets(counts, render_visible())
    assert first.peak_value == counts.max() == counts[first.peak_position[::-1]]
    assert second.peak_value == crop_window(counts, DISTANT_PERSON).max()
    assert first.peak_celsius is None
    calibrated, _ = fuser.with_settings(input_unit="0.01K").find_targets(counts, render_visible())
    assert calibrated.peak_value == counts.max()
    assert calibrated.peak_celsius == pytest.approx(counts.max() / 100 - 273.15, abs=1e-3)


def test_a_black_hot_peak_is_the_lowest_value(fuser):
    infrared = 255 - render_thermal(PERSON)
    (target,) = fuser.with_settings(black_hot=True).find_targets(infrared, render_visible())
    assert target.peak_value == infrared.min()


@pytest.mark.parametrize("scale", [1, 2])
def test_windows_and_detection_tiles_leave_no_seams(fuser, scale):
    infrared = render_thermal((58, 50, 10, 28), (124, 120, 10, 20), (191, 63, 2, 4))
    if scale > 1:
        fuser = fuser.with_settings(rig=create_rig(scale - 1))
    renderer = fuser.create_renderer(fuser.load_pair(infrared, render_visible(scale)))
    expected = find_line(renderer.render_window())
    assert len(renderer.find_targets()) == 3
    tiled = replace(renderer, highlight_config=HighlightConfig(tile_size=64))
    for window in split_into_tiles(renderer.extent, 64):
        image = tiled.add_outlines(np.zeros((window[3], window[2], 3), np.uint8), window)
        assert np.array_equal(find_line(image), crop_window(expected, window))


def test_a_mosaic_has_the_outlines_of_a_still(fuser, tmp_path):
    pytest.importorskip("rasterio")
    from support.camera_files import encode_geotiff

    from daaf.jobs.mosaic.config import MosaicConfig

    infrared = np.roll(np.tile(render_thermal(PERSON), (2, 2)), (140, 100), (0, 1))
    paths = [tmp_path / name for name in ("ir.tif", "vi.tif", "out.tif")]
    paths[0].write_bytes(encode_geotiff(infrared))
    paths[1].write_bytes(encode_geotiff(render_visible(2)))
    daaf.fuse_mosaic(fuser, *paths, config=MosaicConfig(window_side=256))
    line = find_line(daaf.io.read_photo(paths[2]).rgb)
    assert line[:, 255].any() or line[255].any()
    assert np.array_equal(line, find_line(fuser(infrared, render_visible(2))))


def test_hysteresis_keeps_a_marginal_target_outlined_until_it_leaves(fuser):
    def count_targets(config):
        stream, counts = daaf.Stream(fuser, StreamConfig(highlight=config)), []
        for index, contrast in enumerate([30, 20, 30, 20, 20, 0]):
            stream(render_thermal(PERSON, contrast=contrast, seed=index), render_visible())
            counts.append(len(stream.targets))
        return counts

    assert count_targets(HighlightConfig(hysteresis_ratio=1)) == [1, 0, 1, 0, 0, 0]
    assert count_targets(HighlightConfig()) == [1, 1, 1, 1, 1, 0]


def test_a_moving_outline_is_not_smeared(fuser):
    stream, natural = daaf.Stream(fuser), daaf.Stream(fuser.with_settings(style="natural"))
    for index in range(6):
        box = 100 + 3 * index, 80, 10, 28
        pair = render_thermal(box, seed=index), render_visible()
        image, expected = stream(*pair), natural(*pair)
        assert is_enclosed(image, box)
        assert np.array_equal(image[~find_line(image)], expected[~find_line(image)])


def test_stream_targets_survive_buffer_reuse_and_end_with_the_thermal_frames(fuser):
    stream, infrared = daaf.Stream(fuser), render_thermal(PERSON)
    expected = fuser.find_targets(infrared, render_visible())
    stream(infrared, render_visible())
    infrared[:] = 0
    assert stream.targets == expected != []
    assert not find_line(stream(None, render_visible())).any()
    assert stream.targets == []


def test_stream_targets_require_the_highlight_style():
    with pytest.raises(daaf.InputError, match="highlight"):
        _ = daaf.Stream().targets


@pytest.mark.parametrize("size", [(1, 1), (3, 2), (40, 5)])
def test_tiny_images_are_accepted(fuser, size):
    infrared = np.random.default_rng(0).integers(0, 255, size, np.uint8)
    assert fuser(infrared, np.zeros((*size, 3), np.uint8)).shape == (*size, 3)
