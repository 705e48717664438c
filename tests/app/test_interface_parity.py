"""Every interface gives the same pixels for the same pair."""

import numpy as np
import pytest

import daaf
from daaf.io import read_photo, read_thermal
from daaf.jobs.mosaic.config import MosaicConfig

httpx = pytest.importorskip("httpx")
rasterio = pytest.importorskip("rasterio")
pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

CASES = {
    "registered": set(),
    "rig": {"rig"},
    "masks": {"masks"},
    "rig, masks and crop": {"rig", "masks", "crop"},
}


def write_geotiff(path, planes, **options):
    path.parent.mkdir()
    count, height, width = planes.shape
    with rasterio.open(
        path, "w", "GTiff", width, height, count, dtype=planes.dtype, **options
    ) as file:
        file.write(planes)
    return path


@pytest.fixture(scope="module", params=CASES)
def case(request, tmp_path_factory):
    """Two files, the settings, and the Python call's result."""
    features, directory = CASES[request.param], tmp_path_factory.mktemp("parity")
    scene = (daaf.day_scene if "rig" in features else daaf.night_scene)(450, 330)
    counts, visible_bands = (
        7000 + 9 * scene.infrared.astype(np.uint16),
        np.moveaxis(scene.visible, 2, 0),
    )
    settings, mask_options = {"thermal": 1.2}, {}
    if "masks" in features:
        counts[40:70, 60:130] = 0
        alpha = np.full_like(visible_bands[:1], 255)
        alpha[:, 150:200, :260] = 0
        visible_bands, mask_options = (
            np.concatenate([visible_bands, alpha]),
            {"photometric": "RGB", "alpha": "YES"},
        )
    if "rig" in features:
        settings["rig"] = directory / "rig.json"
        scene.rig.save(settings["rig"])
    if "crop" in features:
        settings["crop"] = True
    files = (
        write_geotiff(directory / "ir/a.tif", counts[None], nodata=0),
        write_geotiff(directory / "vi/a.tif", visible_bands, **mask_options),
    )
    fuser = daaf.Fuser(**settings)
    return files, settings, fuser.render_pair(fuser.load_pair(*files))


@pytest.mark.parametrize("interface", ["file", "command", "directory", "mosaic", "http"])
def test_each_interface_writes_the_python_calls_pixels(
    case, interface, tmp_path, run_daaf, request
):
    (infrared, visible), settings, expected = case
    output = tmp_path / "a.tif"
    if interface == "file":
        daaf.fuse_file(infrared, visible, output, **settings)
    elif interface == "command":
        flags = [f"--{k}" if v is True else f"--{k}={v}" for k, v in settings.items()]
        assert run_daaf("fuse", infrared, visible, "-o", output, *flags).returncode == 0
    elif interface == "directory":
        assert daaf.fuse_folders(
            infrared.parent, visible.parent, tmp_path, format="tif", **settings
        ).ok
    elif interface == "mosaic":
        config = MosaicConfig(window_side=160, strip_pixel_count=20_000)
        daaf.fuse_mosaic(daaf.Fuser(**settings), infrared, visible, output, config=config)
    else:
        uploads = {"infrared": infrared, "visible": visible, "rig": settings.get("rig")}
        response = httpx.post(
            request.getfixturevalue("server_url") + "/fuse",
            files={name: (path.name, path.read_bytes()) for name, path in uploads.items() if path},
            data={name: str(value) for name, value in settings.items() if name != "rig"},
            timeout=120,
            trust_env=False,
        )
        output.write_bytes(response.raise_for_status().content)
    result = read_photo(output)
    assert np.abs(result.rgb.astype(int) - expected.rgb).max() <= 1
    assert np.array_equal(result.valid, expected.valid)


def test_the_first_stream_frame_equals_the_python_call(case):
    (infrared, visible), settings, expected = case
    frame = daaf.Stream(daaf.Fuser(**settings))(read_thermal(infrared), read_photo(visible))
    assert np.array_equal(frame, expected.rgb)
    assert np.array_equal(daaf.fuse(infrared, visible, **settings), expected.rgb)


def test_visible_nodata_does_not_affect_the_exposure():
    scene = daaf.night_scene(300, 200)
    rgba = np.dstack([scene.visible, np.full((200, 300), 255, np.uint8)])
    rgba[:, 200:] = 0
    masked = daaf.fuse(scene.infrared, rgba, thermal=0)
    cropped = daaf.fuse(scene.infrared[:, :200], scene.visible[:, :200], thermal=0)
    assert abs(masked[:, :190].mean() - cropped[:, :190].mean()) < 1
    assert not masked[:, 200:].any()
