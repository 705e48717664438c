"""Certificate verification of https and rtsps cameras on loopback."""

import shutil
import traceback
from contextlib import closing

import numpy as np
import pytest
from support.live_cameras import PASSWORD, HttpCamera, RtspCamera, create_certificate

from daaf.errors import InputError
from daaf.jobs.live import fuse_live

pytestmark = pytest.mark.skipif(not shutil.which("openssl"), reason="requires openssl")
each_protocol = pytest.mark.parametrize("camera_class", [HttpCamera, RtspCamera])


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    directory = tmp_path_factory.mktemp("certificates")
    authority = create_certificate(directory / "authority.pem", is_authority=True)
    create_certificate(directory / "issued.pem", "IP:127.0.0.1", authority)
    create_certificate(directory / "misnamed.pem", "DNS:camera.test", authority)
    create_certificate(directory / "own.pem", "DNS:camera.test")
    create_certificate(directory / "namesake.pem", "DNS:camera.test")
    create_certificate(directory / "common-name-only.pem")
    create_certificate(directory / "factory-address.pem", "IP:192.0.2.64", is_authority=True)
    return {path.stem: path for path in directory.glob("*.pem")}


def create_camera(camera_class, certificate_path):
    pixels = np.full((48, 128), 90, np.uint8)
    return camera_class(lambda: pixels, certificate_path=certificate_path)


def read_first_frame(fuser, url, certificate_path, wait=60):
    with closing(
        fuse_live(fuser, url, split="left", certificate=certificate_path, wait=wait)
    ) as frames:
        return next(frames)


@each_protocol
@pytest.mark.parametrize(
    ("served", "trusted"),
    [
        ("issued", None),
        ("issued", "authority"),
        ("misnamed", "misnamed"),
        ("own", "own"),
        ("common-name-only", "common-name-only"),
        ("factory-address", "factory-address"),
    ],
)
def test_trusted_camera_is_read(fuser, certificates, monkeypatch, camera_class, served, trusted):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificates["authority"]))  # The system's authorities.
    with create_camera(camera_class, certificates[served]) as camera:
        frame = read_first_frame(fuser, camera.get_url(), certificates.get(trusted))
    assert frame.status == "ok" and frame.rgb.shape == (48, 64, 3)


@each_protocol
@pytest.mark.parametrize(
    ("served", "trusted", "expected_message"),
    [
        ("own", None, "is not trusted"),
        ("issued", None, "is not trusted"),
        ("namesake", "own", "is not trusted"),
        ("misnamed", "authority", "is for another host name"),
    ],
)
def test_untrusted_camera_receives_no_request(
    fuser, certificates, camera_class, served, trusted, expected_message
):
    with (
        create_camera(camera_class, certificates[served]) as camera,
        pytest.raises(InputError, match=expected_message) as raised,
    ):
        read_first_frame(fuser, camera.get_url(), certificates.get(trusted))
    assert camera.request_count == 0
    report = "".join(traceback.format_exception(raised.value))
    assert PASSWORD not in report and "127.0.0.1" not in report


def test_command_suggests_and_accepts_the_certificate(certificates, run_daaf, tmp_path):
    with create_camera(RtspCamera, certificates["own"]) as camera:
        arguments = "live", camera.get_url(), "--split=left", "--wait=60", "--seconds=1"
        arguments += "-o", tmp_path / "out.mp4"
        rejected = run_daaf(*arguments)
        accepted = run_daaf(*arguments, "--certificate", certificates["own"])
    assert rejected.returncode == 1 and rejected.stderr.endswith("own with --certificate\n")
    assert accepted.returncode == 0 and (tmp_path / "out.mp4").exists()


@pytest.mark.parametrize(
    ("scheme", "filename", "code"),
    [
        ("http", "own.pem", "certificate_not_applicable"),
        ("https", "own.key", "invalid_certificate"),
        ("https", "missing.pem", "unreadable_certificate"),
    ],
)
def test_unusable_certificate_is_rejected(fuser, certificates, scheme, filename, code):
    path = certificates["own"].with_name(filename)
    with create_camera(HttpCamera, None) as camera, pytest.raises(InputError) as raised:
        read_first_frame(fuser, f"{scheme}://127.0.0.1:{camera.port}/", path)
    assert raised.value.code == code
