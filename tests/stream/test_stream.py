from dataclasses import replace

import cv2
import numpy as np
import pytest

from daaf.align import Rig, overlap
from daaf.errors import InputError
from daaf.fuser import Fuser
from daaf.fusion.frame_statistics import analyze_visible
from daaf.radiometry.palettes import get_palette
from daaf.stream import Stream, StreamConfig
from daaf.stream.smoothing import SmoothingConfig, smooth_stripes
from daaf.synthetic.demo import night_scene


@pytest.fixture(scope="module")
def fuser():
    return Fuser(threads=1)


@pytest.fixture(scope="module")
def scene():
    return night_scene(192, 144)


def add_noise(image, rng, sigma, stripes=0):
    return np.clip(image + rng.normal(0, sigma, image.shape) + stripes + 0.5, 0, 255).astype("u1")


def fuse_sequence(fuse, pairs):
    return np.array([fuse(*pair) for pair in pairs], np.int16)


def measure_flicker(frames):
    return np.abs(np.diff(frames, axis=0)).mean()


def to_raw_counts(infrared):
    return 7000 + 4 * infrared.astype(np.uint16)


def test_first_frame_equals_still_image_fusion(fuser, scene):
    for infrared in (scene.infrared, to_raw_counts(scene.infrared)):
        expected = fuser(infrared, scene.visible)
        assert np.array_equal(Stream(fuser)(infrared, scene.visible), expected)


@pytest.mark.parametrize(
    ("thermal_sigma", "visible_sigma", "stripes_vary", "is_16_bit"),
    [(4, 0, False, False), (15, 0, True, False), (8, 4, False, False), (8, 2, False, True)],
)
def test_flicker_is_halved(fuser, scene, thermal_sigma, visible_sigma, stripes_vary, is_16_bit):
    rng = np.random.default_rng(0)
    stripes = rng.normal(0, 8, (16, 192))
    pairs = []
    for index in range(16):
        frame_stripes = stripes[index if stripes_vary else 0]
        infrared = add_noise(scene.clean_infrared, rng, thermal_sigma, frame_stripes)
        visible = add_noise(scene.visible, rng, visible_sigma)
        pairs.append((to_raw_counts(infrared) if is_16_bit else infrared, visible))
    per_frame_flicker = measure_flicker(fuse_sequence(fuser, pairs))
    assert measure_flicker(fuse_sequence(Stream(fuser), pairs)) < 0.5 * per_frame_flicker


@pytest.mark.parametrize(("contrast", "speed"), [(120, 1), (120, 5), (25, 3)])
@pytest.mark.parametrize("downsample_factor", [1, 2])
def test_moving_object_leaves_no_trail(fuser, scene, contrast, speed, downsample_factor):
    thermal_size = 192 // downsample_factor, 144 // downsample_factor
    fuser = fuser.with_settings(rig=Rig.identity((192, 144)).resized(thermal_size, (192, 144)))
    rng, pairs = np.random.default_rng(0), []
    for index in range(16):
        infrared, left = scene.clean_infrared.copy(), 90 + speed * index
        infrared[104:140, left : left + 12] += contrast
        infrared = cv2.resize(infrared, thermal_size, interpolation=cv2.INTER_AREA)
        pairs.append((add_noise(infrared, rng, 5), scene.visible))
    difference = fuse_sequence(Stream(fuser), pairs) - fuse_sequence(fuser, pairs)
    column_errors = difference[8:, 106:138].mean(axis=(1, 3))
    # Each window moves with the object, and starts 20 pixels behind it.
    windows = [row[70 + speed * i : 104 + speed * i] for i, row in enumerate(column_errors, 8)]
    error_profile = np.abs(np.mean(windows, axis=0))
    assert error_profile[:14].max() < 2
    assert error_profile.max() < 6


@pytest.mark.parametrize(
    "get_offset",
    [lambda i: i, lambda i: 6 * max(i - 5, 0), lambda i: i * 7 % 4],
    ids=["slow pan", "sudden pan", "shake"],
)
def test_camera_motion_does_not_blur_texture(fuser, get_offset):
    fuser = fuser.with_settings(range=(0, 255))  # Otherwise each still is normalized differently.
    rng = np.random.default_rng(0)
    texture = cv2.GaussianBlur(add_noise(np.full((96, 200, 3), 125), rng, 50), (0, 0), 1)
    crops = [texture[:, get_offset(index) : get_offset(index) + 128] for index in range(14)]
    pairs = [(crop[..., 1].copy(), crop) for crop in crops]
    assert np.abs(fuse_sequence(Stream(fuser), pairs) - fuse_sequence(fuser, pairs)).mean() < 1


def test_hot_object_does_not_change_background_brightness(fuser, scene):
    infrared, visible = to_raw_counts(scene.clean_infrared), scene.visible.copy()
    empty_pair = infrared.copy(), scene.visible
    infrared[80:, :50], visible[80:, :50] = 14000, 255
    pairs = [empty_pair] * 3 + [(infrared, visible)] * 15

    def measure_brightness_range(frames):
        return np.ptp(frames[:, :, 120:].mean(axis=(1, 2, 3)))

    frames = fuse_sequence(Stream(fuser), pairs)
    per_frame_range = measure_brightness_range(fuse_sequence(fuser, pairs[2:4]))
    assert measure_brightness_range(frames) < per_frame_range / 3
    assert measure_brightness_range(frames[3:]) < 1.5


def test_sensor_drift_is_compensated_immediately(fuser, scene):
    counts = to_raw_counts(scene.clean_infrared)
    pairs = [(counts + drift, scene.visible) for drift in (0, 0, 20, 40, 600)]
    frames = fuse_sequence(Stream(fuser), pairs)
    assert np.abs(frames - frames[0]).max() <= 1


def test_stale_span_recovers(fuser, scene):
    stream, counts = Stream(fuser), to_raw_counts(scene.clean_infrared)
    with_fire = counts.copy()
    with_fire[:20, :20] = 12000
    stream(with_fire, scene.visible)
    compressed_contrast = stream.infrared[20:].std()
    for _ in range(45):
        stream(counts, scene.visible)
    assert stream.infrared[20:].std() > 2.5 * compressed_contrast


@pytest.mark.parametrize("gain", [1, 4])
def test_scene_cut_resets_smoothing(fuser, scene, gain):
    before_cut = to_raw_counts(scene.infrared), scene.visible
    after_cut = (
        20000 + 30 * scene.infrared[::-1].astype(np.uint16),
        cv2.convertScaleAbs(scene.visible[::-1], alpha=gain),
    )
    frames = fuse_sequence(Stream(fuser), [before_cut] * 4 + [after_cut])
    assert np.array_equal(frames[-1], fuser(*after_cut))


def test_stripe_estimates_are_smoothed_unless_they_change():
    rng, config = np.random.default_rng(0), SmoothingConfig()
    previous, jitter = rng.normal(0, 1, (2, 2, 100)) * [[1], [0]]
    smoothed = smooth_stripes(previous, previous + 0.2 * jitter, config)
    assert np.abs(smoothed - previous).max() < 0.05 * abs(jitter).max()
    assert np.allclose(smooth_stripes(previous, 8 * jitter, config), 8 * jitter, atol=0.01)


def test_skipping_the_denoiser_has_hysteresis(scene, monkeypatch):
    measurements, decisions = iter([False, True, False, *[True] * 13, False, True]), []

    def analyze_with_scripted_noise(model, raster, previous, **options):
        statistics = analyze_visible(model, raster, previous, **options)
        return statistics if previous else replace(statistics, skip_denoising=next(measurements))

    class RecordingFuser(Fuser):
        def create_renderer(self, pair, statistics=None):
            decisions.append(statistics.visible.skip_denoising)
            return super().create_renderer(pair, statistics)

    monkeypatch.setattr("daaf.stream.statistics.analyze_visible", analyze_with_scripted_noise)
    stream = Stream(RecordingFuser(threads=1), StreamConfig(SmoothingConfig(noise_interval=1)))
    # The last two frames follow a cut, which resets the count of low noise measurements.
    for visible in [scene.visible] * 16 + [255 - scene.visible] * 2:
        stream(scene.infrared, visible)
    assert decisions == [False] * 12 + [True] * 4 + [False] * 2


def test_locked_range_is_not_smoothed(fuser, scene):
    stream = Stream(fuser.with_settings(range=(7000, 8020)))
    for drift in (0, 40):
        stream(to_raw_counts(scene.clean_infrared) + drift, scene.visible)
    assert np.allclose(stream.infrared, np.minimum(scene.clean_infrared + 10.0, 255), atol=0.01)


def test_caller_may_reuse_input_buffers_and_modify_results(fuser, scene):
    rng = np.random.default_rng(0)
    pairs = [
        (add_noise(scene.infrared, rng, 5), add_noise(scene.visible, rng, 2)) for _ in range(5)
    ]
    stream, infrared, visible = Stream(fuser), scene.infrared.copy(), scene.visible.copy()
    for pair, expected in zip(pairs, fuse_sequence(Stream(fuser), pairs), strict=True):
        infrared[:], visible[:] = pair
        result = stream(infrared, visible)
        assert np.array_equal(result, expected)
        result[:] = 0


def test_false_color_frames_use_the_first_frames_palette(fuser, scene):
    stream = Stream(fuser)
    for intensity in (scene.clean_infrared, np.full_like(scene.infrared, 90)):
        stream(get_palette("inferno")[intensity], scene.visible)
        assert np.abs(stream.infrared.astype(int) - intensity).max() <= 1


def test_cropped_size_is_constant_when_thermal_frames_are_missing(fuser, scene):
    rig = Rig([[1, 0, 40], [0, 1, 20], [0, 0, 1]], (96, 72), (192, 144))
    stream = Stream(fuser.with_settings(rig=rig, crop=True))
    thermal_crop = scene.infrared[20:92, 40:136]
    for infrared in (None, thermal_crop, thermal_crop, None, None):
        assert stream(infrared, scene.visible).shape[1::-1] == overlap(rig)[2:]


@pytest.mark.parametrize("style", ["natural", "iron", "thermogram"])
@pytest.mark.filterwarnings("ignore::daaf.errors.NoDegreesWarning")
def test_size_and_rig_are_kept_when_the_visible_frame_is_missing(fuser, style):
    scene = night_scene(320, 240)
    infrared = scene.clean_infrared[20:212, 40:296].copy()
    stream = Stream(fuser.with_settings(style=style))
    assert stream(infrared, None).any()
    fused_image, rig = stream(infrared, scene.visible), stream.rig
    assert rig.visible_size == (320, 240)
    assert stream(infrared, None).shape == fused_image.shape
    assert stream.rig is rig


@pytest.mark.parametrize("shape", [(1, 1), (3, 70), (37, 51)])
def test_arbitrary_sizes_with_nodata_pixels(fuser, shape):
    rng, stream = np.random.default_rng(0), Stream(fuser)
    for _ in range(4):
        infrared = rng.normal(20, 3, shape)
        infrared.flat[1::7] = np.nan
        assert stream(infrared, add_noise(np.full((*shape, 3), 60), rng, 3)).shape == (*shape, 3)


def test_size_change_requires_reset(fuser, scene):
    stream, smaller_pair = Stream(fuser), (scene.infrared[:64], scene.visible[:64])
    stream(scene.infrared, scene.visible)
    with pytest.raises(InputError, match="192x144 to 192x64"):
        stream(*smaller_pair)
    stream.reset()
    assert np.array_equal(stream(*smaller_pair), fuser(*smaller_pair))


@pytest.mark.parametrize("threads", [1, 2])
def test_sharing_planes_with_the_renderer_changes_no_pixel(threads):
    scene = night_scene(321, 243)  # Odd sides, and samples large enough for the half-size planes.
    infrared = cv2.resize(scene.clean_infrared, (80, 60), interpolation=cv2.INTER_AREA)
    rig = Rig(np.array([[7.6, 0, 9], [0, 7.6, 5], [0, 0, 1]]), (80, 60), (321, 243))
    fuser = Fuser(rig=rig, threads=threads, super_resolution=False)
    assert np.array_equal(Stream(fuser)(infrared, scene.visible), fuser(infrared, scene.visible))
