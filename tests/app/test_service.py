"""The server's preview_renderer, results and readings, without HTTP."""

import base64
import sys
from copy import copy

import cv2
import numpy as np
import pytest
from starlette.requests import ClientDisconnect
from support import camera_files
from support.video_files import write_clip

import daaf
from daaf.align import Rig
from daaf.app.cancellation import JobHandle
from daaf.app.config import AppConfig
from daaf.app.form import describe_controls
from daaf.app.inference_cache import add_inference_cache
from daaf.app.messages import ErrorFormatter
from daaf.app.options import SETTING_FIELDS, FusionOptions
from daaf.app.preview import PreviewRenderer
from daaf.app.readings import format_reading
from daaf.app.service import FusionService
from daaf.app.storage import StoredFile
from daaf.app.uploads import inspect_upload
from daaf.errors import AlignmentError, DaafError, InputError
from daaf.io import read_photo, read_thermal, write_image

pytestmark = pytest.mark.filterwarnings("ignore::daaf.errors.DaafWarning")  # As the server does.


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    return FusionService(tmp_path_factory.mktemp("service"))


def build_options(infrared, visible=None, **fields):
    paths = {"infrared": infrared} | ({"visible": visible} if visible else {})
    return FusionOptions.from_form(paths | fields)


def render_preview(service, options, mode="visible"):
    return PreviewRenderer(service).render_preview(options, mode, JobHandle())


def get_thermal_score(path):
    return inspect_upload(StoredFile(path, path.name)).thermal_score


def decode_data_url(url):
    data = np.frombuffer(base64.b64decode(url.partition(",")[2]), np.uint8)
    return cv2.imdecode(data, cv2.IMREAD_COLOR_RGB).astype(int)


def test_a_rejected_pair_can_be_aligned_manually(service, pair, tmp_path):
    write_image(tmp_path / "flat.png", np.full((40, 40), 90, np.uint8))
    with pytest.raises(AlignmentError):
        render_preview(service, build_options(tmp_path / "flat.png", pair[1]))
    options = build_options(tmp_path / "flat.png", pair[1], alignment="by hand", grow=-50, down=10)
    rig = Rig.load(service.write_rig(options))
    assert (rig.scale, *rig.center) == pytest.approx((1.5, 79.5, 69.5))


def test_a_rejected_pair_still_gives_a_thermogram(service, pair, tmp_path):
    write_image(tmp_path / "flat.png", np.full((40, 40), 90, np.uint8))
    options = build_options(tmp_path / "flat.png", pair[1], style="thermogram")
    assert render_preview(service, options)["summary"][0].startswith("Not aligned")
    expected = daaf.fuse(tmp_path / "flat.png", pair[1], style="thermogram")
    assert np.array_equal(read_photo(service.write_result(options, JobHandle())[0]).rgb, expected)
    with pytest.raises(AlignmentError):
        service.write_rig(options)


def test_a_preview_is_downsampled_and_a_download_is_not(pair, tmp_path):
    service = FusionService(tmp_path, AppConfig(preview_side=80))
    options = build_options(*pair, right=40, crop=True)
    preview = render_preview(service, options, "infrared")
    assert (
        decode_data_url(preview["sourceImage"]).shape
        == decode_data_url(preview["image"]).shape
        == (60, 60, 3)
    )
    assert read_photo(service.write_result(options, JobHandle())[0]).rgb.shape == (120, 120, 3)


def test_cached_statistics_give_the_same_image(service, flir):
    preview_renderer = PreviewRenderer(service)
    for fields in (
        {}, {"thermal": 1.5, "brighten": 0, "denoise": 0, "crop": True, "right": 9},
        {"low": "30C", "high": "90C"}, {"above": "30C"}, {"style": "highlight"},
        {"style": "thermogram"},
        {"style": "thermogram", "palette": "jet", "marks": False}, {"model": "fine"},
    ):  # fmt: skip
        options = build_options(flir, **fields)
        preview = decode_data_url(
            preview_renderer.render_preview(options, "result", JobHandle())["image"]
        )
        full_size = read_photo(service.write_result(options, JobHandle())[0]).rgb
        data = cv2.imencode(".jpg", full_size[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 92])[1]
        assert np.abs(preview - cv2.imdecode(data, cv2.IMREAD_COLOR_RGB)).mean() < 0.1, fields


def test_a_repeated_call_does_not_run_the_network_again():
    model, calls = copy(daaf.Fuser().model), []
    model.restore = lambda planes: calls.append(1) or planes["raw"] + 1
    model, plane = add_inference_cache(model), np.zeros((2, 2))
    for _ in range(2):
        model.restore({"raw": plane})[:] = 9  # A caller's changes must not reach the cache.
    assert (model.restore({"raw": plane}) == 1).all() and len(calls) == 1
    plane += 1
    assert (model.restore({"raw": plane}) == 2).all()


def test_a_reading_equals_the_layers_value(service, flir, tmp_path):
    options = build_options(flir, emissivity=0.8)
    daaf.write_layers(flir, None, tmp_path / "layers", emissivity=0.8)
    layer = read_thermal(tmp_path / "layers/infrared.tif").plane
    for x in (5, 40, 79, 80, 100, 200):
        has_value = x < 200 and np.isfinite(layer[75, x])
        reading = format_reading(service.load_pair(options.inputs), options, x, 75)
        assert reading == (f"{layer[75, x]:.1f} °C" if has_value else "")


def test_leading_black_frames_are_skipped(service, tmp_path):
    scene = daaf.day_scene(320, 240)
    infrared = cv2.resize(scene.infrared, (160, 128))
    clips = [
        write_clip(tmp_path / name, [image * 0] * 8 + [image] * 10)
        for name, image in (("a.mp4", infrared), ("b.mp4", scene.visible))
    ]
    preview = render_preview(service, build_options(*clips))
    assert preview["summary"][0].startswith("Aligned by edges")
    assert decode_data_url(preview["sourceImage"]).mean() == pytest.approx(
        scene.visible.mean(), abs=5
    )
    assert get_thermal_score(clips[0]) > 0 > get_thermal_score(clips[1])


def test_a_clip_with_a_still_is_rejected(service, pair, clips):
    with pytest.raises(InputError, match="must be a clip too"):
        render_preview(service, build_options(clips[0], pair[1]))


def test_a_canceled_job_renders_no_further_tile(service, pair):
    options, job = build_options(*pair), JobHandle()
    renderer = service.get_fuser(options).create_renderer(
        job.make_cancelable(service.load_pair(options.inputs).pair)
    )
    job.is_canceled = True
    with pytest.raises(ClientDisconnect):
        renderer.render_window()


def test_the_oldest_result_is_evicted(service, pair):
    paths = [
        service.write_rig(build_options(*pair))
        for _ in range(service.config.max_stored_results + 1)
    ]
    assert all(path.exists() for path in paths)  # None is registered yet.
    keys = [service.store.register_result(path) for path in paths]
    assert [path for path in paths if not path.exists()] == paths[:1]
    assert [service.store.get_result(key) for key in keys] == [None, *paths[1:]]


def test_filenames_distinguish_two_gray_files(pair, tmp_path):
    for name in ("shot_rgb.png", "shot_ir.png"):
        (tmp_path / name).write_bytes(pair[0].read_bytes())
    assert (
        get_thermal_score(tmp_path / "shot_ir.png")
        > 0
        > get_thermal_score(tmp_path / "shot_rgb.png")
    )


def test_an_uncalibrated_dji_file_has_a_note(service, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "dji_thermal_cli", None)  # As if it were not installed.
    (tmp_path / "dji.jpg").write_bytes(
        camera_files.build_calibrated_dji_jpeg(camera_files.generate_counts(512, 640))
    )
    preview = render_preview(service, build_options(tmp_path / "dji.jpg", style="thermogram"))
    assert preview["range"]["unit"] is None and "DJI" in preview["calibrationNote"]


def test_every_setting_has_a_control():
    controls = {control["name"]: control for control in describe_controls()}
    for name, field in SETTING_FIELDS.items():
        assert controls[name]["default"] == field.default
        assert controls[name]["help"] == field.metadata["help"]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"above": "40C"}, "set “Input unit”"),
        ({"input_unit": "C", "emissivity": 0.9}, "“Emissivity” and “Reflected” need"),
        ({"input_unit": "dozen"}, "“Input unit” must be"),
        ({"low": 900.0, "high": 999.0}, "The range 900 to 999 misses the data"),
        ({"low": 20.0, "high": "60C"}, "got 20.0, 60C."),
        ({"rig": Rig.identity((9, 9))}, "Remove the rig."),
    ],
)
def test_errors_name_controls_and_not_flags(service, pair, fields, expected):
    with pytest.raises(DaafError) as caught:
        render_preview(service, build_options(*pair, **fields))
    message = ErrorFormatter(service.store).format_for_ui(caught.value)
    assert expected in message and "--" not in message and "`" not in message
