import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from pathlib import Path
from threading import Event
from urllib.parse import unquote

import numpy as np
import pytest
from PIL import Image
from starlette.applications import Starlette
from starlette.routing import Route
from starlette.testclient import TestClient
from support.camera_files import encode_with_pillow
from support.video_files import write_clip
from support.web_ui import wait_until

from daaf.align import Rig
from daaf.app.config import AppConfig
from daaf.app.endpoint import create_fuse_endpoint
from daaf.app.server import serve
from daaf.app.service import FusionService
from daaf.errors import DaafError
from daaf.fuser import fuse
from daaf.io import read_photo
from daaf.synthetic.demo import night_scene

httpx = pytest.importorskip("httpx")

IMAGE_FIELDS = ("infrared", "visible")


@pytest.fixture(scope="module")
def client(server_url):
    with httpx.Client(base_url=server_url, timeout=120, trust_env=False) as client:
        yield client


@pytest.fixture
def files(pair):
    return {
        name: (path.name, path.read_bytes()) for name, path in zip(IMAGE_FIELDS, pair, strict=True)
    }


def test_the_documented_example_works(server_url, pair):
    if not shutil.which("curl"):
        pytest.skip("curl is not on PATH")
    manual = (Path(__file__).parents[2] / "docs" / "app.md").read_text(encoding="utf-8")
    example = re.search(r"^curl .*", manual, re.MULTILINE)[0]
    command = shlex.split(example.replace("http://127.0.0.1:7860", server_url))
    subprocess.run([*command, "--silent", "--noproxy", "*"], cwd=pair[0].parent, check=True)
    pixels = read_photo(pair[0].parent / "fused.png").rgb
    assert np.array_equal(pixels, fuse(*pair, thermal=1.5, style="iron"))


def test_an_uploaded_rig_and_settings_are_applied(client, files, pair, tmp_path):
    rig = Rig(np.eye(3), (160, 120), (160, 120)).nudged(9, 4)
    fields = {"crop": "true", "black_hot": "True", "low": "10", "high": "200", "brighten": "0"}
    response = client.post(
        "/fuse", data=fields, files=files | {"rig": ("r", rig.to_json().encode())}
    )
    (tmp_path / "fused.png").write_bytes(response.content)
    expected = fuse(*pair, rig=rig, crop=True, black_hot=True, range=(10, 200), brighten=0)
    assert np.array_equal(read_photo(tmp_path / "fused.png").rgb, expected)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"model": "."}, "expected model to be one of fast, fine, edge, paper"),
        ({"rig": "rig.json"}, "expected rig to be an uploaded file"),
        ({"thermal": "3"}, "expected thermal between 0 and 2"),
        ({"thermal": "much"}, "expected thermal to be a number"),
        ({"crop": "yes"}, "expected crop to be true or false"),
        ({"turn": "nan"}, "expected turn to be finite"),
        ({"low": "1"}, "a range needs both"),
        ({"device": "cuda"}, "unknown field 'device'"),
    ],
)
def test_invalid_fields_give_400(client, files, fields, message):
    response = client.post("/fuse", data=fields, files=files)
    assert response.status_code == 400
    assert response.text.startswith(f"daaf: {message}")


def test_directories_are_stripped_from_a_filename(client):
    response = client.post("/fuse", files={"infrared": ("../up.png", b"text")})
    assert response.text.startswith("daaf: up.png")


@pytest.mark.parametrize("route", ["/fuse", "/uploads"])
def test_oversized_and_chunked_uploads_are_rejected(client, route):
    assert client.post(route, files={"files": ("big.png", bytes(2 << 20))}).status_code == 413
    assert client.post(route, content=iter([b"no length"])).status_code == 411


def test_thermal_only_input_gives_a_thermogram(client, files, pair):
    fields, thermal_only = (
        {"style": "thermogram", "input_unit": "0.2C"},
        {"infrared": files["infrared"]},
    )
    response = client.post("/fuse", data=fields, files=thermal_only)
    assert np.array_equal(Image.open(BytesIO(response.content)), fuse(pair[0], **fields))
    assert client.post("/fuse", files=thermal_only).text.startswith(
        "daaf: ir.png has no embedded photo"
    )


def test_a_pair_can_be_taken_as_registered(client):
    scene = night_scene(320, 240)
    images = np.roll(scene.infrared, 14, axis=1), scene.visible
    files = {
        name: encode_with_pillow(image, "PNG")
        for name, image in zip(IMAGE_FIELDS, images, strict=True)
    }
    response = client.post("/fuse", data={"alignment": "registered"}, files=files)
    result = np.array(Image.open(BytesIO(response.content)))
    assert np.array_equal(result, fuse(*images, align=False))
    assert not np.array_equal(result, fuse(*images))


def test_clip_notes_are_sent_in_a_header(client, clips, tmp_path):
    short_clip = write_clip(tmp_path / "short_clip.mp4", [np.full((64, 96), 90, np.uint8)] * 2)
    images = zip(IMAGE_FIELDS, (short_clip, clips[1]), strict=True)
    response = client.post("/fuse", files={name: (p.name, p.read_bytes()) for name, p in images})
    assert unquote(response.headers["DAAF-Notes"]).startswith("the lengths differ")


def test_concurrent_requests_give_identical_results(client, files, server_directory):
    with ThreadPoolExecutor(48) as pool:
        responses = list(pool.map(lambda _: client.post("/fuse", files=files), range(48)))
    assert {response.status_code for response in responses} == {200}
    assert len({response.content for response in responses}) == 1
    wait_until(lambda: len(list(server_directory.glob("*/*/*-fused.*"))) == 16)


def test_a_full_queue_gives_503(files, tmp_path, monkeypatch):
    service = FusionService(tmp_path, AppConfig(max_pending_requests=1))
    has_started, may_finish, write_result = Event(), Event(), service.write_result

    def write_result_when_released(*args, **kwargs):
        has_started.set()
        may_finish.wait(60)
        return write_result(*args, **kwargs)

    monkeypatch.setattr(service, "write_result", write_result_when_released)
    app = Starlette(routes=[Route("/", create_fuse_endpoint(service), methods=["POST"])])
    with TestClient(app) as client, ThreadPoolExecutor(1) as pool:
        first = pool.submit(client.post, "/", files=files)
        has_started.wait(60)
        second = client.post("/", files=files)
        may_finish.set()
        assert (second.status_code, second.headers["Retry-After"]) == (503, "5")
        assert first.result().status_code == client.post("/", files=files).status_code == 200


def test_only_stored_files_are_served_or_read(client, files, pair, server_directory):
    key = client.post("/uploads", files={"file": files["infrared"]}).json()["key"]
    fields = {"infrared": key, "style": "thermogram"}
    result = client.post("/create/result/1", data=fields).json()
    assert client.get(result["url"]).content.startswith(b"\x89PNG")
    (upload_directory,) = server_directory.glob(f"*/{key}")
    for path in (str(pair[0]), os.path.relpath(pair[0], upload_directory.parent), "../server.py"):
        for route in ("/results/", "/"):
            assert client.get(route + path.replace("..", "%2E%2E")).status_code == 404
        for name in ("infrared", "visible", "rig"):
            response = client.post("/preview/result", data=fields | {name: path})
            assert response.json()["error"].startswith("The server no longer has these files")
    response = client.post("/preview/result", data=fields | {"model": str(upload_directory)})
    assert response.json()["error"].startswith("Expected “Model”")


def test_a_url_is_never_fetched(client):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/a.png"
        for route, field in (
            ("/fuse", "infrared"),
            ("/preview/result", "infrared"),
            ("/uploads", "file"),
        ):
            assert client.post(route, data={field: url}).status_code == 400
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.mark.parametrize("header", [{"Host": "site.test"}, {"Origin": "http://site.test"}])
def test_cross_site_requests_are_rejected(client, files, header):
    assert client.get("/").headers["Content-Security-Policy"].startswith("default-src 'self';")
    assert client.get("/", headers=header).status_code == 403
    assert client.post("/fuse", files=files, headers=header).status_code == 403


@pytest.mark.parametrize("signal_name", sorted({"SIGINT", "SIGTERM", "SIGHUP"} & set(dir(signal))))
def test_stopping_removes_the_temporary_directory(start_app, tmp_path, files, signal_name):
    with start_app(tmp_path) as (server_url, process):
        assert server_url.startswith("http://127.0.0.1:")
        httpx.post(f"{server_url}/fuse", files=files, timeout=120, trust_env=False)
        assert [path.name for path in tmp_path.rglob("*.png")] == ["vi-fused.png"]
        (directory,) = tmp_path.glob("daaf-app-*")
        assert directory.stat().st_mode & 0o077 == 0
        process.send_signal(getattr(signal, signal_name))
        process.wait(60)
    assert list(tmp_path.iterdir()) == []


def test_a_port_in_use_is_reported():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        with pytest.raises(DaafError, match=f"port {port}: .*choose another port") as caught:
            serve(port, 1, print)
    assert caught.value.code == "port_unavailable"
