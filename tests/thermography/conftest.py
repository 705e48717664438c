import csv

import numpy as np
import pytest
from support import camera_files

import daaf


@pytest.fixture(scope="session")
def thermogram():
    return daaf.Fuser(style="thermogram", input_unit="C")


@pytest.fixture(scope="session")
def wall():
    """160x120 degrees Celsius: a background of 20, with Gaussian spots of 60 and 8."""
    y, x = np.mgrid[:120, :160].astype(np.float32)
    hot, cold = (np.exp(-((x - a) ** 2 + (y - b) ** 2) / 90) for a, b in ((120, 40), (30, 90)))
    return 20 + 40 * hot - 12 * cold


@pytest.fixture
def flir_file(tmp_path, wall):
    """Writes `wall`. `surface` is its true (emissivity, reflected), and `stated` the header's."""

    def write_flir_file(name="flir.jpg", surface=(1.0, 20.0), stated=(1.0, 20.0), **options):
        counts = camera_files.compute_flir_counts(wall, *surface)
        camera = camera_files.build_flir_camera_record(*stated, options.get("record", "<"))
        (tmp_path / name).write_bytes(
            camera_files.build_flir_jpeg(counts, camera=camera, **options)
        )
        return tmp_path / name

    return write_flir_file


@pytest.fixture(scope="session")
def references(shared):
    """Each real file's minimum, maximum and mean, from an independent reader."""
    directory = shared / "data/camera"
    with (directory / "temperatures.csv").open() as table:
        return {
            directory / row["file"]: {
                name: float(row[f"{name}_c"]) for name in ("min", "max", "mean")
            }
            for row in csv.DictReader(table)
        }
