"""`daaf.nn.Fusion`: infrared (N, 1, H, W) and visible (N, 3, H, W) -> RGB (N, 3, H, W), on 0..1."""

from contextlib import nullcontext
from os import PathLike
from pathlib import Path

import torch
from torch import Tensor, nn

from daaf.errors import InputError, ModelError, Parameter
from daaf.fusion.edge_geometry import reject_unsupported_settings
from daaf.io import check_output
from daaf.models.architectures.edge import EdgeNet
from daaf.models.architectures.fast import FastNet
from daaf.models.architectures.joint import JointNet
from daaf.models.architectures.paper.model import PaperNet
from daaf.models.registry import resolve_weights_path
from daaf.models.serialization import load_network, save_network
from daaf.nn.bad_pixels import correct_bad_pixels
from daaf.nn.cell_maps import sample_luma, upsample_cells
from daaf.nn.denoising import denoise_visible
from daaf.nn.destriping import estimate_stripes
from daaf.nn.edge_fusion import EdgeFusion
from daaf.nn.luma_fusion import fuse_luma
from daaf.nn.network_fusion import replace_luma, split_quantized_ycrcb
from daaf.nn.noise_estimation import estimate_thermal_noise, estimate_visible_noise
from daaf.nn.normalization import stretch_contrast
from daaf.nn.sizes import pad_to_multiple
from daaf.nn.thermal_background import estimate_background
from daaf.nn.thermal_contrast import compute_thermal_contrast
from daaf.nn.tone_mapping import (
    Exposure,
    compute_low_light_weight,
    compute_luma_gain,
    measure_exposure,
)
from daaf.nn.visibility import Visibility, estimate_visibility
from daaf.settings import Settings

# Fusion does not use these parameters. Without a gradient, they would stall distributed training.
_UNUSED_PREFIXES = (
    "reference.",
    "adon.infrared_decoder.",
    "adon.visible_decoder.",
    "restoration.",
    "upscaler.",
)
# Noise and resampling overshoot 1 a little. An image on 0..255 exceeds this unless it is black.
_MAX_INPUT_VALUE = 2


class Fusion(nn.Module):
    """The result of `daaf.fuse` for registered pairs, in batches and with gradients.

    Each item's range, exposure, noise, background and visibility are measured on that item alone,
    and are constants to the gradient.

    Args:
        model: The name of a built-in model, or a path.
        thermal: As in `daaf.Settings`.
        brighten: The same.
        denoise: The same.
    """

    def __init__(
        self,
        model: str | PathLike[str] = "fast",
        *,
        thermal: float = 1.0,
        brighten: float = 1.0,
        denoise: float = 1.0,
    ) -> None:
        super().__init__()
        self.settings = Settings(thermal=thermal, brighten=brighten, denoise=denoise)
        self.network = load_network(resolve_weights_path(model))
        if isinstance(self.network, EdgeNet):
            reject_unsupported_settings(self.settings)
        for name, parameter in self.network.named_parameters():
            parameter.requires_grad_(not name.startswith(_UNUSED_PREFIXES))

    def train(self, mode: bool = True) -> Fusion:
        """The output is the same in both modes: no layer uses batch or crop statistics."""
        super().train(mode)
        self.network.eval()
        return self

    def save(self, path: str | PathLike[str], overwrite: bool = False) -> None:
        """Write the weights as a safetensors file, which every `model` parameter accepts."""
        check_output(path, overwrite=overwrite)
        save_network(Path(path), self.network)

    def forward(self, infrared: Tensor, visible: Tensor) -> Tensor:
        """Fuse a batch. Values slightly outside 0..1 are clipped.

        Raises:
            InputError: An input has the wrong type, shape or device, or is on 0..255.
        """
        weight = next(self.parameters())
        _validate_inputs(infrared, visible, weight)
        images = (255 * image.to(weight.dtype).clamp(0.0, 1.0) for image in (infrared, visible))
        device = weight.device.type
        has_autocast = torch.amp.is_autocast_available(device)
        with torch.autocast(device, enabled=False) if has_autocast else nullcontext():
            return self.fuse_unchecked(*images) / 255

    def fuse_unchecked(self, infrared: Tensor, visible: Tensor) -> Tensor:
        """As `forward`, but with inputs and output on 0..255, and without validation."""
        raw = stretch_contrast(infrared)
        if isinstance(self.network, EdgeNet):
            return EdgeFusion(self.network, self.settings)(raw, visible)
        exposure = measure_exposure(visible, self.settings.brighten)
        if isinstance(self.network, FastNet):
            fused = self._fuse_by_rule(self.network, raw, visible, exposure)
        else:
            fused = self._fuse_by_network(raw, visible, exposure)
        return fused[:, :, : raw.shape[2], : raw.shape[3]].clamp(0.0, 255.0)

    def _fuse_by_rule(
        self, network: FastNet, raw: Tensor, visible: Tensor, exposure: Exposure
    ) -> Tensor:
        stripes = estimate_stripes(network.stripes, raw)
        thermal_noise = estimate_thermal_noise(raw.detach())
        corrected = pad_to_multiple(correct_bad_pixels(stripes.remove_from(raw)))
        restored = network.thermal(corrected, pad_to_multiple(raw), thermal_noise)
        background = estimate_background(raw, stripes)
        contrast = compute_thermal_contrast(restored, background, self.settings.thermal)

        denoised = denoise_visible(
            network.photo,
            pad_to_multiple(visible),
            estimate_visible_noise(visible.detach(), exposure.mean_luma),
            self.settings.denoise,
            compute_low_light_weight(exposure.default_gain),
        )
        luma = sample_luma(visible, background.sample_size)
        luma = luma * compute_luma_gain(luma, exposure.gain)
        maps = estimate_visibility(luma, background, thermal_noise[:, :1], exposure.night_weight)
        visibility = Visibility(
            *(upsample_cells(x, background.sample_size, restored) for x in maps)
        )
        return fuse_luma(
            denoised, exposure, contrast, visibility, network.full_resolution_gradients
        )

    def _fuse_by_network(self, raw: Tensor, visible: Tensor, exposure: Exposure) -> Tensor:
        network, ycrcb = self.network, split_quantized_ycrcb(pad_to_multiple(visible))
        luma = ycrcb[0]
        tone_mapped = luma * compute_luma_gain(luma, exposure.gain)
        if isinstance(network, JointNet):
            corrected = correct_bad_pixels(estimate_stripes(network.stripes, raw).remove_from(raw))
            fused = network.fuse(
                pad_to_multiple(corrected), pad_to_multiple(raw), luma, tone_mapped
            )
        else:
            assert isinstance(network, PaperNet)
            fused = network.fuse(pad_to_multiple(raw), luma)
            if self.settings.brighten != 1:
                curve_change = tone_mapped - luma * compute_luma_gain(luma, exposure.default_gain)
                fused = fused + curve_change * (1 - fused / 255).clamp(0.0, 1.0)
        fused = tone_mapped + self.settings.thermal * (fused - tone_mapped)
        return replace_luma(fused, ycrcb, exposure.gain)


def _validate_inputs(infrared: Tensor, visible: Tensor, weight: Tensor) -> None:
    if weight.element_size() < 4:
        dtype = weight.dtype
        raise ModelError(t"expected float32 or float64 weights; got {dtype}", code="invalid_dtype")
    _validate_image(Parameter("infrared"), infrared, 1, weight.device)
    _validate_image(Parameter("visible"), visible, 3, weight.device)
    if infrared[:, 0].shape != visible[:, 0].shape:
        infrared_shape, visible_shape = tuple(infrared.shape), tuple(visible.shape)
        raise InputError(
            t"expected registered images, equal in N, H and W; "
            t"got {infrared_shape} and {visible_shape}",
            code="size_mismatch",
        )


def _validate_image(
    name: Parameter, image: Tensor, channel_count: int, device: torch.device
) -> None:
    if not (isinstance(image, Tensor) and image.is_floating_point()):
        dtype = image.dtype if isinstance(image, Tensor) else type(image).__name__
        raise InputError(
            t"{name} must be a tensor of floats on 0..1, not {dtype}", code="invalid_dtype"
        )
    if image.ndim != 4 or image.shape[1] != channel_count or not image.numel():
        shape = tuple(image.shape)
        raise InputError(
            t"{name} must be (N, {channel_count}, H, W), not {shape}", code="invalid_shape"
        )
    if (image_device := image.device) != device:
        raise InputError(
            t"{name} is on {image_device}, but the model is on {device}", code="device_mismatch"
        )
    has_values = not (image.is_meta or torch.compiler.is_compiling())
    if has_values and (maximum := image.max().item()) > _MAX_INPUT_VALUE:
        raise InputError(
            t"expected {name} on 0..1; its maximum is {maximum:g}, so divide it by its white level",
            code="out_of_range",
        )
