"""DJI's temperatures, from the real dji-thermal-cli. `make dji` runs these."""

import json
import subprocess
import sys

import numpy as np
import pytest
from support import camera_files

import daaf
from daaf.io import read_thermal
from daaf.io.describe import describe_file

dji = pytest.importorskip("dji_thermal_cli")

COUNTS = camera_files.generate_counts(512, 640) + np.uint16(3000)
AUDIT_SCRIPT = """
import json, sys
import daaf.io
events = []
audited_prefixes = "socket.", "subprocess.", "os.system", "os.exec", "os.spawn", "os.posix_spawn"
audited_prefixes += ("os.fork",)
thermal = daaf.io.read_thermal(sys.argv[1])
sys.addaudithook(lambda event, _: event.startswith(audited_prefixes) and events.append(event))
print(json.dumps([thermal.celsius.shape, events]))
"""


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "DJI_0001 $(touch x); `y`_T.JPG"
    path.write_bytes(camera_files.build_calibrated_dji_jpeg(COUNTS))
    return path


def test_temperatures_equal_those_of_the_package(file):
    celsius = read_thermal(file).celsius
    assert celsius.dtype == np.float32 and np.ptp(celsius) > 5
    assert np.array_equal(celsius, dji.measure(file).temperature)


def test_overrides_are_passed_to_the_package(file, run_daaf):
    result = run_daaf("info", file, "--json", "--emissivity", "0.8", "--reflected", "50F")
    expected = dji.measure(file, dji.Settings(emissivity=0.8, reflected_temp=10)).temperature
    assert json.loads(result.stdout)["celsius"]["max"] == pytest.approx(expected.max(), abs=0.01)
    assert abs(expected.max() - read_thermal(file).celsius.max()) > 0.5


def test_a_thermogram_shows_temperatures(file):
    fuser = daaf.Fuser(style="thermogram")
    frame = fuser.create_renderer(fuser.load_pair(file)).measurements[0]
    expected = dji.measure(file).temperature
    assert [frame.min, frame.max] == [expected.min(), expected.max()]


def test_input_that_the_package_rejects_gives_a_one_line_error(file, run_daaf, tmp_path):
    output = tmp_path / "output.png"
    result = run_daaf("fuse", file, "--style", "thermogram", "--emissivity", "0.01", "-o", output)
    assert result.returncode == 1 and len(result.stderr.splitlines()) == 1
    assert "emissivity" in result.stderr and not output.exists()
    file.write_bytes(camera_files.build_dji_jpeg(COUNTS))
    assert read_thermal(file).celsius is None
    assert "cannot measure" in describe_file(file)["no_celsius"]


def test_measuring_opens_no_socket_and_starts_no_process(file):
    command = [sys.executable, "-c", AUDIT_SCRIPT, file]
    result = subprocess.run(command, capture_output=True, text=True, cwd=file.parent, check=True)
    assert json.loads(result.stdout) == [[512, 640], []]
    assert list(file.parent.iterdir()) == [file]


def test_real_files_match_the_reference(references):
    files = [path for path in references if path.parent.name == "dji"]
    assert len(files) == 5
    for path in files:
        assert describe_file(path)["celsius"] == pytest.approx(references[path], abs=0.6), path.name


def test_a_real_bad_pixel_is_not_the_minimum(shared):
    fuser = daaf.Fuser(style="thermogram")
    scene = fuser.load_pair(shared / "data/camera/dji/DJI_20220602143532_0191_T.JPG")
    assert fuser.create_renderer(scene).measurements[0].min == pytest.approx(6.9, abs=0.2)
