"""The pipeline around the network of `edge`. Most properties hold for any weights."""

import numpy as np
import pytest
import torch

import daaf
from daaf.align import Rig
from daaf.fusion.execution_plan import ExecutionConfig
from daaf.nn import FrameFusion, Fusion
from daaf.nn.cuda_renderer import CudaRenderer
from daaf.synthetic.dead_leaves import generate_pair

MATRIX = np.array([[1.9, 0.05, 110], [-0.05, 1.9, 80], [0, 0, 1]])
RIG = Rig(MATRIX, (150, 110), (509, 381))


@pytest.fixture(scope="module")
def pair():
    infrared, visible = generate_pair(3)
    infrared[:40, :40], infrared[-40:, -40:] = 0, 255  # A full range needs no stretching.
    return infrared[:381, :509], visible[:381, :509] // 2


@pytest.fixture(scope="module")
def fuser(edge_weights):
    return daaf.Fuser(edge_weights, "cpu", align=False)


def crop_infrared(infrared):
    return np.ascontiguousarray(infrared[:110, :150])


def get_difference(actual, expected):
    return np.abs(np.asarray(actual, float) - expected)


def assert_implementations_agree(actual, expected):
    """The pipeline rounds Y, Cr and Cb to 8 bits, and the tone curve amplifies that."""
    difference = get_difference(actual, expected)
    assert difference.mean() < 1
    assert difference.max() <= 8


@pytest.mark.parametrize("size", [(1, 1), (9, 5), (33, 47), (200, 150), (509, 381)])
def test_the_module_gives_the_same_image(fuser, edge_weights, pair, size):
    images = [image[: size[1], : size[0]] for image in pair]
    tensors = [torch.tensor(np.atleast_3d(x) / 255).permute(2, 0, 1)[None] for x in images]
    fused = Fusion(edge_weights, thermal=0.7, brighten=1.2)(*tensors).detach()
    expected = fuser.with_settings(thermal=0.7, brighten=1.2)(*images)
    assert_implementations_agree(255 * fused[0].permute(1, 2, 0).numpy(), expected)


@pytest.mark.parametrize("scale", [1, 0.4])
def test_the_gpu_renderer_gives_the_same_image_under_a_rig(fuser, pair, scale):
    rig = Rig(np.diag([scale, scale, 1]) @ MATRIX, RIG.infrared_size, RIG.visible_size)
    fuser = fuser.with_settings(rig=rig)
    renderer = fuser.create_renderer(fuser.load_pair(crop_infrared(pair[0]), pair[1]))
    other = CudaRenderer(renderer.model, renderer.settings, renderer.pair, renderer.statistics)
    assert_implementations_agree(other.render_window(), renderer.render_window())


@pytest.mark.parametrize("rig", [None, RIG])
@pytest.mark.parametrize("style", ["natural", "iron"])
def test_tiles_join_without_seams(edge_weights, pair, rig, style):
    fuser = daaf.Fuser(edge_weights, "cpu", align=False, rig=rig, style=style)
    images = (crop_infrared(pair[0]) if rig else pair[0]), pair[1]
    whole = fuser(*images)
    fuser.model.tile_size = 176
    difference = get_difference(fuser(*images), whole)
    assert difference.max() <= 2
    assert difference.mean() < 0.01


def test_the_thermal_image_changes_only_its_field_of_view(fuser, pair):
    fuser, infrared = fuser.with_settings(rig=RIG), crop_infrared(pair[0])
    difference = get_difference(
        fuser(infrared, pair[1]), fuser.with_settings(thermal=0)(infrared, pair[1])
    )
    assert difference[120:240, 160:350].max() > 3
    difference[48:320, 88:424] = 0
    assert not difference.any()


def test_thermal_0_ignores_the_thermal_image(fuser, pair):
    fuser = fuser.with_settings(thermal=0)
    assert np.array_equal(fuser(*pair), fuser(255 - pair[0], pair[1]))


def test_hue_is_kept(fuser, pair):
    visible = np.full_like(pair[1], (150, 130, 110))
    red, green, blue = np.moveaxis(fuser(pair[0], visible).astype(int), 2, 0)
    is_unclipped = (red < 255) & (blue > 0)
    assert green.std() > 1
    assert np.abs(red + blue - 2 * green)[is_unclipped].max() <= 5  # Rounding of Cr, Cb and RGB.


def test_a_darkened_saturated_color_keeps_its_hue():
    infrared, visible = np.full((256, 320), 150, np.uint8), np.full((256, 320, 3), 150, np.uint8)
    infrared[110:146, 145:175], visible[110:146, 145:175] = 20, (5, 150, 60)
    fused = daaf.fuse(infrared, visible, model="edge", range=(0, 255), align=False)
    red, green, blue = fused[128, 160].tolist()
    assert green < 140
    assert (blue - red) / (green - red) == pytest.approx(55 / 145, abs=0.04)


def test_a_dead_pixel_is_corrected(fuser, pair):
    infrared = np.full_like(pair[0], 60)
    infrared[:40], infrared[-40:] = 0, 255
    damaged = infrared.copy()
    damaged[200, 200] = 255
    for mend, is_visible in ((True, False), (False, True)):
        results = (fuser.with_settings(mend=mend)(x, pair[1]) for x in (damaged, infrared))
        assert (get_difference(*results).max() > 4) == is_visible


def test_skipping_the_analysis_does_not_change_the_image(fuser, pair):
    other = fuser.with_settings()
    other.execution_config = ExecutionConfig(skip_unused_analysis=False)
    assert np.array_equal(other(*pair), fuser(*pair))


def test_a_stream_starts_as_a_still_and_survives_a_missing_camera(fuser, pair):
    stream = daaf.Stream(fuser)
    assert np.array_equal(stream(*pair), fuser(*pair))
    assert get_difference(stream(*pair), fuser(*pair)).max() <= 1
    assert np.array_equal(stream(None, pair[1]), fuser.with_settings(thermal=0)(*pair))
    assert stream(pair[0], None).shape == pair[1].shape


@pytest.mark.parametrize("style", ["highlight", "inferno", "thermogram"])
def test_the_other_styles_draw_on_the_result(fuser, pair, style):
    infrared = pair[0] // 3
    infrared[180:220, 240:260] = 255
    styled = fuser.with_settings(style=style)(infrared, pair[1])
    assert not np.array_equal(styled, fuser(infrared, pair[1]))
    assert np.ptp(styled.astype(int), axis=2).max() > 100


def test_what_it_cannot_honor_is_an_error(fuser, edge_weights, pair):
    for create in (daaf.Fuser, Fusion, lambda _, denoise: fuser.with_settings(denoise=denoise)):
        with pytest.raises(daaf.InputError, match="denoise must be 1"):
            create(edge_weights, denoise=0.5)
    with pytest.raises(daaf.DaafError, match="restor"):
        daaf.restore(pair[0], model=edge_weights)


def test_frames_in_a_batch_are_independent(edge_weights, pair):
    fusion = FrameFusion(edge_weights)
    infrared, visible = (torch.tensor(np.stack([x[:64, :80], x[-64:, -80:]])) for x in pair)
    batch = fusion(infrared, visible).numpy()
    assert get_difference(fusion(infrared[1:], visible[1:]).numpy(), batch[1:]).max() <= 1
    with pytest.raises(daaf.InputError, match="one size"):
        fusion(infrared[:, :32], visible)
    with pytest.raises(daaf.InputError, match="uint8"):
        fusion(infrared, visible / 255)
