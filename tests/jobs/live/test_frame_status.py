"""The status and the banner of frames that lack a camera, and changes of aspect ratio."""

from contextlib import closing

import numpy as np
import pytest
from support.capture_devices import FakeDevice, install_devices

from daaf.align import Rig
from daaf.jobs.live import fuse_live
from daaf.jobs.live.status import BANNER_COLOR
from daaf.stream import Stream
from daaf.synthetic.demo import night_scene

TIMEOUTS = {"seconds": 60, "wait": 60}


def wait_for_status(frames, status):
    return next(frame for frame in frames if frame.status == status)


def has_banner(frame):
    return (frame.rgb[-1] == BANNER_COLOR).all()


@pytest.mark.parametrize(
    "settings",
    [{}, {"style": "thermogram", "input_unit": "0.04K"}, {"above": "12C", "input_unit": "0.04K"}],
)
def test_missing_camera_has_a_status_and_a_banner(fuser, devices, settings):
    working_modes = [device.modes.copy() for device in devices]
    with closing(fuse_live(fuser.with_settings(**settings), 0, "/dev/cam", **TIMEOUTS)) as frames:
        shape, banners = next(frames).rgb.shape, set()
        for indices, status in [([0], "no_infrared"), ([1], "no_visible"), ([0, 1], "no_signal")]:
            for index in indices:
                devices[index].modes.update(dict.fromkeys(working_modes[index]))
            frame = wait_for_status(frames, status)
            assert has_banner(frame) and frame.rgb.shape == shape
            banner_height = (frame.rgb[:, 0] == BANNER_COLOR).all(axis=1).sum()
            banners.add(frame.rgb[-banner_height:].tobytes())
            for device, modes in zip(devices, working_modes, strict=True):
                device.modes.update(modes)
            assert not has_banner(wait_for_status(frames, "ok"))
    assert len(banners) == 3
    assert banner_height <= len(frame.rgb) / 4 and not frame.rgb[:-banner_height].any()


def test_only_camera_does_not_freeze_when_it_disconnects(fuser, devices):
    fuser = fuser.with_settings(style="thermogram", input_unit="0.04K")
    with closing(fuse_live(fuser, 0, **TIMEOUTS)) as frames:
        assert next(frames).status == "ok"
        devices[0].modes["Y16 "] = None
        assert has_banner(wait_for_status(frames, "no_signal"))


@pytest.mark.parametrize("has_rig", [False, True])
def test_new_aspect_ratio_is_registered_again(fuser, monkeypatch, has_rig):
    scene = night_scene(320, 240)
    infrared, visible = scene.infrared, scene.visible
    webcam = FakeDevice({"YUYV": visible[..., ::-1]})
    install_devices(monkeypatch, {0: FakeDevice({"Y16 ": infrared.astype(np.uint16)}), 1: webcam})
    live_fuser = fuser.with_settings(rig=Rig.identity((320, 240)) if has_rig else None)
    with closing(fuse_live(live_fuser, 0, 1, **TIMEOUTS)) as frames:
        first_rgb = next(frames).rgb

        webcam.modes["YUYV"] = np.full((180, 320, 3), 90, np.uint8)  # 16:9, and featureless.
        assert has_banner(wait_for_status(frames, "unregistered"))

        webcam.modes["YUYV"] = visible[30:210, :, ::-1]
        rgb = wait_for_status(frames, "ok").rgb
        assert rgb.shape == first_rgb.shape and not rgb[:30].any() and not rgb[210:].any()
        true_rig = Rig.identity((320, 240)).crop_visible((0, 30, 320, 180))
        expected = Stream(fuser.with_settings(rig=true_rig))(
            infrared.astype(np.uint16), visible[30:210]
        )
        assert np.abs(rgb[30:210].astype(int) - expected).mean() < 3

        webcam.modes["YUYV"] = visible[..., ::-1]
        rgb = next(frame.rgb for frame in frames if frame.rgb[:30].any())
        assert np.abs(rgb.astype(int) - first_rgb).mean() < 1
