import numpy as np
import pytest

from daaf.align import RegistrationMethod, Rig, align_pair, choose_rig, unframed
from daaf.errors import AlignmentError, InputError
from daaf.io import FlirTags, Georeference, Photo, Thermal


def select_rig(thermal, visible, rig=None, search=False):
    return choose_rig(thermal, visible, rig, search)


def build_georeference(pixel_size, east_offset=0, crs="EPSG:32622"):
    matrix = [
        [pixel_size, 0, 600_000 + east_offset + pixel_size / 2],
        [0, -pixel_size, 9_000_000 - pixel_size / 2],
        [0, 0, 1],
    ]
    return Georeference(np.array(matrix), crs)


def create_blank(width, height, *channels):
    return np.zeros((height, width, *channels), np.uint8)


def test_equal_sizes_are_assumed_aligned_or_searched(make_pair):
    pair = make_pair(scale=0.8, size=(480, 360))
    images = Thermal(pair.infrared), Photo(pair.visible)
    assert select_rig(*images) is None
    assert pair.compute_corner_error(select_rig(*images, search=True)) < 1


def test_given_rig_has_priority_and_must_match_the_sizes():
    thermal = Thermal(create_blank(40, 30), georeference=build_georeference(2))
    visible = Photo(create_blank(80, 60, 3), georeference=build_georeference(1))
    rig = Rig(np.eye(3), (40, 30), (80, 60))
    assert select_rig(thermal, visible, rig) is rig
    with pytest.raises(InputError, match=r"80x60.*160x120") as raised:
        select_rig(thermal, Photo(create_blank(160, 120, 3)), rig)
    assert raised.value.code == "rig_size_mismatch"


def test_georeferences_register_images_of_equal_size():
    visible = Photo(create_blank(80, 60, 3), georeference=build_georeference(0.1))

    def register_with(georeference):
        return select_rig(Thermal(create_blank(80, 60), georeference=georeference), visible)

    assert register_with(build_georeference(0.1)) is None
    expected = np.array([[3, 0, 11], [0, 3, 1], [0, 0, 1]])
    assert register_with(
        build_georeference(0.3, east_offset=1)
    ).infrared_to_visible == pytest.approx(expected, abs=1e-6)
    with pytest.raises(AlignmentError, match="share no ground"):
        register_with(build_georeference(0.1, east_offset=500))
    with pytest.raises(AlignmentError, match="coordinate systems"):
        register_with(build_georeference(0.1, crs="EPSG:4326"))


def test_tags_are_refined(make_pair):
    pair = make_pair(shift=(20, 35))
    visible = Photo(pair.visible)
    assert (
        pair.compute_corner_error(
            select_rig(Thermal(pair.infrared, None, visible, FlirTags(1.6, 0, 0)), visible)
        )
        < 1
    )


@pytest.mark.parametrize("size", [(120, 90), (4, 3)])
def test_tags_are_kept_for_a_blank_image(make_pair, size):
    visible = Photo(make_pair().visible)
    rig = select_rig(Thermal(create_blank(*size), None, visible, FlirTags(2, 10, -5)), visible)
    assert rig.project_corners()[[0, 2]].ravel() == pytest.approx([129.5, 84.5, 369.5, 264.5])


@pytest.mark.parametrize(
    ("tags", "embedded_seed"),
    [(FlirTags(2, 0, 0), 1), (FlirTags(0, 0, 0), 0)],
    ids=["other", "blank"],
)
def test_tags_of_another_image_and_blank_tags_are_ignored(make_pair, tags, embedded_seed):
    thermal = Thermal(create_blank(120, 90), None, Photo(make_pair(embedded_seed).visible), tags)
    with pytest.raises(AlignmentError):
        select_rig(thermal, Photo(make_pair(0).visible))


@pytest.mark.parametrize(
    ("scale_error", "method"),
    [
        (1, RegistrationMethod.TAGS_REFINED),
        (1.6, RegistrationMethod.TAGS_OVERRIDDEN),
        (0.7, RegistrationMethod.TAGS_OVERRIDDEN),
    ],
)
def test_search_overrides_wrong_tags(make_pair, scale_error, method):
    pair = make_pair()
    visible = Photo(pair.visible)
    alignment = align_pair(
        Thermal(pair.infrared, None, visible, FlirTags(1.54 * scale_error, 20, -12)), visible
    )
    assert pair.compute_corner_error(alignment.rig) < 1 and alignment.how is method


def test_black_border_of_an_embedded_image_is_masked(make_pair):
    pair = make_pair()
    content_mask = np.zeros((360, 480), bool)
    content_mask[70:300, 66:420] = True
    visible = Photo(pair.visible * content_mask[..., None])
    thermal = Thermal(pair.infrared, None, visible, FlirTags(1.54, 0, 0))
    assert np.array_equal(unframed(thermal, visible).valid, content_mask)
    assert pair.compute_corner_error(select_rig(thermal, unframed(thermal, visible))) < 1
    assert unframed(Thermal(pair.infrared), visible) is visible


@pytest.mark.parametrize("radius", [0, 150])
def test_dark_vignette_is_not_a_border(make_pair, radius):
    y, x = np.ogrid[-180:180, -240:240]
    visible = Photo(make_pair().visible * (np.hypot(x, y) < radius)[..., None])
    assert unframed(Thermal(create_blank(80, 60), None, visible), visible) is visible
