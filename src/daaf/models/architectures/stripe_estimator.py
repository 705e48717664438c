"""Estimates an offset and a gain error for each column and row, from the frame's band means."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

# The trained weights depend on these constants, so they are not configurable.
_GAUSSIAN_SIGMAS = (0.8, 1.6, 3.2, 6.4, 12.8, 25.6, 45.0)  # The scale space, in lines.
_GAUSSIAN_RADIUS = 100
_HEAD_COUNT = 3  # Of the attention over bands.
_CHANNEL_COUNT = 16
_VARIANCE_FLOOR = 200  # In squared levels. Regularizes the gain regression.
_MAX_GAIN_ERROR = 0.3


def _compute_differences(values: Tensor) -> Tensor:
    """Return backward differences along the last axis, with 0 at index 0."""
    return values - torch.cat([values[..., :1], values[..., :-1]], -1)


def _build_line_conv(
    in_channels: int, out_channels: int, kernel_size: int = 3, dilation: int = 1
) -> nn.Conv2d:
    """Return a zero-padded convolution along the last axis."""
    padding = kernel_size // 2 * dilation
    return nn.Conv2d(
        in_channels, out_channels, (1, kernel_size), padding=(0, padding), dilation=(1, dilation)
    )


def _compress_range(values: Tensor) -> Tensor:
    """An odd function that is linear near 0 and grows like a square root."""
    return values * torch.rsqrt(1 + values.abs())


class LineEstimator(nn.Module):
    """Estimates the stripes of one direction.

    A stripe gives the same difference between adjacent lines in every band, and a scene edge does
    not. So attention weights select the flat bands to estimate each difference, the differences are
    integrated into a profile, and a gate keeps each difference-of-Gaussians scale of that profile
    to the extent that it resembles stripes.
    """

    gaussian_kernels: Tensor

    def __init__(self) -> None:
        super().__init__()
        sigmas = torch.tensor([0.1, *_GAUSSIAN_SIGMAS])[:, None]  # The first is the identity.
        distance = torch.arange(-_GAUSSIAN_RADIUS, _GAUSSIAN_RADIUS + 1) / sigmas
        # The threshold removes denormal numbers, which are very slow.
        kernels = F.threshold(torch.exp(-0.5 * distance**2), 1e-6, 0)
        self.register_buffer("gaussian_kernels", kernels[:, None, None], persistent=False)
        width = _CHANNEL_COUNT
        self.vote = nn.Sequential(  # The attention logits.
            _build_line_conv(3, 8, 5), nn.ReLU(), _build_line_conv(8, _HEAD_COUNT, dilation=2)
        )
        self.enter = _build_line_conv(2 * _HEAD_COUNT + 5, width, 5)  # The input layer.
        self.near = nn.ModuleList(_build_line_conv(width, width, dilation=d) for d in (1, 2, 4))
        self.whole = nn.Sequential(nn.Conv2d(width, width, 1), nn.ReLU())  # Global context.
        self.far = nn.ModuleList(_build_line_conv(width, width, dilation=d) for d in (1, 8, 16))
        self.gates = _build_line_conv(width, 2 * len(_GAUSSIAN_SIGMAS) + 1, 1)
        self.mend = _build_line_conv(width, 1, 1)  # A residual for each difference.
        for layer in (self.gates, self.mend):
            nn.init.zeros_(layer.weight)

    def forward(self, band_means: Tensor) -> Tensor:
        """Map `band_means` (N, 16, L) on 0..255 to each line's offset and gain error (N, 2, L).

        The corrected line is `line * (1 - gain_error) - offset`.
        """
        band_means = band_means[:, None]
        differences = _compute_differences(band_means)
        mean_difference = differences.mean(2, keepdim=True)
        log_deviation = torch.log((differences - mean_difference).abs() + 0.3)
        attention_inputs = [log_deviation, _compress_range(differences) / 4, band_means / 64 - 2]
        attention = self.vote(torch.cat(attention_inputs, 1)).softmax(2)
        estimates = (attention * differences).sum(2, keepdim=True)
        uncertainty = (attention * (differences - estimates).abs()).sum(2, keepdim=True)

        # A gain error is a difference that is proportional to intensity: a weighted regression.
        weights = attention[:, :1]
        intensity = (weights * band_means).sum(2, keepdim=True)
        centered = band_means - intensity
        variance = (weights * centered * centered).sum(2, keepdim=True) + _VARIANCE_FLOOR
        slope = (weights * centered * differences).sum(2, keepdim=True) / variance

        # Dividing by the typical difference makes the network independent of the stripe amplitude.
        amplitude = (estimates[:, :1].abs() + 0.01).sqrt().mean(3, keepdim=True) ** 2 + 0.05
        inputs = [
            _compress_range(torch.cat([estimates, mean_difference, 30 * slope], 1) / amplitude),
            torch.log(uncertainty / amplitude + 0.02) / 2,
            torch.log(amplitude).expand_as(mean_difference) / 2,
            torch.log(variance / _VARIANCE_FLOOR) / 2,
            intensity / 128 - 1,
        ]
        features = self._extract_features(torch.cat(inputs, 1))

        gates = 1.1 * self.gates(features).sigmoid()
        difference = estimates[:, :1] * (0.45 + gates[:, -1:]) + amplitude * self.mend(features)
        profiles = self._filter_profiles(difference.cumsum(3), slope.cumsum(3), gates[:, :-1, 0])
        offset = profiles[:, :1]
        gain_error = profiles[:, 1:].clamp(-_MAX_GAIN_ERROR, _MAX_GAIN_ERROR)
        return torch.cat([offset - gain_error * intensity[:, 0], gain_error], 1)

    def _extract_features(self, inputs: Tensor) -> Tensor:
        features = F.relu(self.enter(inputs))
        for layer in self.near:
            features = features + F.relu(layer(features))
        features = features + self.whole(features.mean(3, keepdim=True))
        for layer in self.far:
            features = features + F.relu(layer(features))
        return features

    def _filter_profiles(self, offset: Tensor, gain: Tensor, gates: Tensor) -> Tensor:
        """Return the gated sum (N, 2, L) of the scales of two profiles, each (N, 1, 1, L)."""
        # The row of ones normalizes the kernels, at the borders too.
        profiles = torch.cat([offset, gain, torch.ones_like(offset)], 2)
        smoothed = F.conv2d(profiles, self.gaussian_kernels, padding=(0, _GAUSSIAN_RADIUS))
        smoothed = smoothed[:, :, :2] / smoothed[:, :, 2:]
        scales = smoothed[:, :-1] - smoothed[:, 1:]
        return (scales * gates.unflatten(1, (len(_GAUSSIAN_SIGMAS), 2))).sum(1)


class StripeEstimator(nn.Module):
    """A `LineEstimator` per direction, because horizons are common and row stripes are rare."""

    def __init__(self) -> None:
        super().__init__()
        self.columns = LineEstimator()
        self.rows = LineEstimator()

    def forward(self, column_bands: Tensor, row_bands: Tensor) -> tuple[Tensor, Tensor]:
        """Map band means (N, 16, W) and (N, 16, H) to offsets and gains (N, 2, W) and (N, 2, H)."""
        return self.columns(column_bands), self.rows(row_bands)
