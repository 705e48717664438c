"""A pair that fails to register gets the consensus rig only from the same cameras and zoom."""

import numpy as np
import pytest
from PIL import ExifTags, Image

import daaf

SCENE = daaf.day_scene(640, 480)
WIDE_TAGS = {"Model": "M30T", "FocalLength": 4.4, "DigitalZoomRatio": 1.0}


def write_jpeg(path, pixels, tags):
    exif = Image.Exif()
    for name, value in tags.items():
        directory = exif if name == "Model" else exif.get_ifd(ExifTags.IFD.Exif)
        directory[ExifTags.Base[name]] = value
    Image.fromarray(pixels).save(path, quality=95, exif=exif)


def write_drone_pair(directory, index, infrared, lens="W", visible_tags=None, thermal_tags=None):
    """Write a pair under a drone's filenames, and return the pair's name."""
    write_jpeg(directory / f"DJI_{index:04}_T.JPG", infrared, thermal_tags or {})
    write_jpeg(directory / f"DJI_{index:04}_{lens}.JPG", SCENE.visible, visible_tags or {})
    return f"DJI_{index:04}_{lens}"


@pytest.fixture
def featureless_infrared():
    """One warm spot on a flat background, which cannot be registered by itself."""
    image = np.full_like(SCENE.infrared, 90)
    image[90:100, 120:130] = 220
    return image


def test_consensus_requires_the_same_cameras_and_focal_length(tmp_path, featureless_infrared):
    write_drone_pair(tmp_path, 1, SCENE.infrared, "W", WIDE_TAGS)
    write_drone_pair(tmp_path, 2, SCENE.clean_infrared, "W", WIDE_TAGS)
    matching_name = write_drone_pair(tmp_path, 3, featureless_infrared, "W", WIDE_TAGS)
    variants = [
        ("Z", WIDE_TAGS),
        ("W", WIDE_TAGS | {"FocalLength": 21.0}),
        ("W", WIDE_TAGS | {"DigitalZoomRatio": 2.0}),
        ("W", WIDE_TAGS | {"Model": "H20T"}),
        ("W", WIDE_TAGS, {"DigitalZoomRatio": 2.0}),
    ]
    mismatched_names = [
        write_drone_pair(tmp_path, index, featureless_infrared, *variant)
        for index, variant in enumerate(variants, start=4)
    ]
    report = daaf.fuse_folders(tmp_path, None, tmp_path / "out")
    assert "other pairs" in report.aligned[matching_name]
    assert list(report.errors) == mismatched_names
    assert all(isinstance(error, daaf.AlignmentError) for error in report.errors.values())
    assert len(list((tmp_path / "out").iterdir())) == 3


@pytest.mark.parametrize(("tags", "is_fused"), [({"FocalLength": 21.0}, True), ({}, False)])
def test_zoom_lens_needs_a_known_focal_length(tmp_path, featureless_infrared, tags, is_fused):
    for index, infrared in enumerate([SCENE.infrared, SCENE.clean_infrared, featureless_infrared]):
        write_drone_pair(tmp_path, index, infrared, "Z", tags)
    report = daaf.fuse_folders(tmp_path, None, tmp_path / "out")
    assert len(report.written) == (3 if is_fused else 2)
