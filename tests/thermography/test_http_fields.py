"""The temperature fields of `POST /fuse`, tested in process."""

from io import BytesIO

import numpy as np
import pytest
from PIL import Image
from support import camera_files

import daaf

pytest.importorskip("starlette")


def test_temperature_fields_are_applied(flir_file, tmp_path):
    from starlette.applications import Starlette
    from starlette.routing import Route
    from starlette.testclient import TestClient

    from daaf.app.endpoint import create_fuse_endpoint
    from daaf.app.service import FusionService

    route = Route("/fuse", create_fuse_endpoint(FusionService(tmp_path)), methods=["POST"])
    client, visible = TestClient(Starlette(routes=[route])), camera_files.generate_visible(120, 160)
    files = {
        "infrared": flir_file().read_bytes(),
        "visible": camera_files.encode_with_pillow(visible, "PNG"),
    }
    settings = {"style": "thermogram", "palette": "turbo", "emissivity": 0.9, "reflected": "5C"}
    fields = settings | {"low": "50F", "high": "120F", "marks": "false"}
    response = client.post("/fuse", data=fields, files=files)
    expected = daaf.fuse(flir_file(), visible, range=("50F", "120F"), marks=False, **settings)
    assert np.array_equal(Image.open(BytesIO(response.content)), expected)
    error_response = client.post("/fuse", data={"above": "40"}, files=files)
    assert error_response.status_code == 400 and "unit" in error_response.text
