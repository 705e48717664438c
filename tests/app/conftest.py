import os
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest
from support import camera_files
from support.browser import open_chromium, open_tab
from support.video_files import write_clip

from daaf.io import write_image
from daaf.synthetic.demo import day_scene, night_scene


@pytest.fixture(scope="session")
def start_app():
    pytest.importorskip("starlette")

    @contextmanager
    def run_server(temporary_directory):
        command = [sys.executable, "-m", "daaf", "app", "--port", "0", "--max-upload", "2"]
        with subprocess.Popen(
            command,
            env=os.environ | {"TMPDIR": str(temporary_directory)},
            stdout=subprocess.PIPE,
            text=True,
        ) as process:
            try:
                yield process.stdout.readline().split()[1], process
            finally:
                process.terminate()

    return run_server


@pytest.fixture(scope="session")
def server_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("server")


@pytest.fixture(scope="session")
def server_url(start_app, server_directory):
    with start_app(server_directory) as (server_url, _):
        yield server_url


@pytest.fixture(scope="module")  # A thread can hold only one Playwright at a time.
def chromium():
    with open_chromium() as browser:
        yield browser


@pytest.fixture
def page(chromium, server_url):
    """The web UI in Chromium. Fails the test on a script error or a request to another server."""
    with open_tab(chromium, "about:blank") as (page, request_urls):
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(server_url)
        page.wait_for_selector("[name=thermal]")
        yield page
    assert errors == []
    assert [url for url in request_urls if not url.startswith((f"{server_url}/", "data:"))] == []


@pytest.fixture(scope="session")
def pair(tmp_path_factory):
    directory, scene = tmp_path_factory.mktemp("pair"), night_scene(160, 120, seed=1)
    write_image(directory / "ir.png", scene.infrared)
    write_image(directory / "vi.png", scene.visible)
    return directory / "ir.png", directory / "vi.png"


@pytest.fixture(scope="session")
def flir(tmp_path_factory):
    """A FLIR JPEG of 20 °C with a central patch of 60 °C, and a 200x150 visible image."""
    celsius = np.full((60, 80), 20.0)
    celsius[20:40, 30:50] = 60
    visible = camera_files.encode_with_pillow(day_scene(200, 150).visible, "JPEG")
    counts, camera = (
        camera_files.compute_flir_counts(celsius),
        camera_files.build_flir_camera_record(),
    )
    path = tmp_path_factory.mktemp("flir") / "FLIR0001.jpg"
    path.write_bytes(
        camera_files.build_flir_jpeg(counts, visible, tags=(1.25, 0, 0), camera=camera)
    )
    return path


@pytest.fixture(scope="session")
def thermal_only_flir(tmp_path_factory):
    """An 80x60 FLIR JPEG without a visible image. Column x is at 10 + x / 2 °C."""
    counts = camera_files.compute_flir_counts(np.tile(10 + np.arange(80) / 2, (60, 1)))
    path = tmp_path_factory.mktemp("flir") / "FLIR0002.jpg"
    path.write_bytes(
        camera_files.build_flir_jpeg(counts, camera=camera_files.build_flir_camera_record())
    )
    return path


def _write_clips(directory, frame_count):
    scene = night_scene(96, 64)
    images = {"ir": scene.infrared, "vi": scene.visible}
    return [
        write_clip(directory / f"{name}.mp4", [image] * frame_count)
        for name, image in images.items()
    ]


@pytest.fixture(scope="session")
def clips(tmp_path_factory):
    return _write_clips(tmp_path_factory.mktemp("clips"), 5)


@pytest.fixture(scope="session")
def long_clips(tmp_path_factory):
    """The `paper` model needs minutes for these, so a cancellation always precedes the end."""
    return _write_clips(tmp_path_factory.mktemp("long"), 1500)
