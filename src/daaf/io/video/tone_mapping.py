"""Conversion of PQ and HLG video (ITU-R BT.2100) to standard dynamic range with BT.709 primaries.

Luminance is relative to the HDR reference white of ITU-R BT.2408, 203 cd/m2. Shadows and midtones
keep it, and highlights are compressed. The curve is fixed, so it cannot flicker.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from av.video.reformatter import ColorPrimaries, ColorTrc

HDR_TRANSFERS = ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67  # PQ and HLG.

_PQ_PEAK_LUMINANCE, _HLG_PEAK_LUMINANCE = 10_000, 1000  # cd/m2.
_HLG_SYSTEM_GAMMA = 1.2  # For that peak luminance.
_SDR_GAMMA = 2.4  # ITU-R BT.1886.
_BT2020_LUMA_WEIGHTS = np.array([[0.2627, 0.6780, 0.0593]])
_LINEAR_RGB_TO_BT709 = {
    ColorPrimaries.BT709: np.eye(3),
    ColorPrimaries.BT2020: np.array(
        [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
    ),
    ColorPrimaries.SMPTE432: np.array(  # Display P3.
        [[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]]
    ),
}
_MAX_CODE = 65535
_STRIP_PIXEL_COUNT = 1 << 15  # Converted together, so that they stay in the CPU cache.


@dataclass(frozen=True)
class ToneMappingConfig:
    reference_white: float = 203.0
    """The luminance in cd/m2 that has the relative luminance 1."""
    knee: float = 0.5
    """The relative luminance above which a Reinhard curve approaches SDR white."""


class ToneMapper:
    """Converts one clip's HDR frames.

    Args:
        transfer: One of `HDR_TRANSFERS`.
        primaries: An ITU-T H.273 code. Any but BT.709 and Display P3 is read as BT.2020.
        config: The tone curve.
    """

    def __init__(
        self, transfer: int, primaries: int, config: ToneMappingConfig | None = None
    ) -> None:
        config = config or ToneMappingConfig()
        self._knee, self._is_hlg = config.knee, transfer == ColorTrc.ARIB_STD_B67
        signal = np.linspace(0, 1, _MAX_CODE + 1)
        self._decoding_table = (_decode_hlg if self._is_hlg else _decode_pq)(signal).astype("f4")
        # Indexed by the square root of linear light, which resolves the darkest 8-bit levels.
        self._encoding_table = np.rint(255 * signal ** (2 / _SDR_GAMMA)).astype(np.uint8)
        matrices = {int(code): matrix for code, matrix in _LINEAR_RGB_TO_BT709.items()}
        peak_luminance = _HLG_PEAK_LUMINANCE if self._is_hlg else _PQ_PEAK_LUMINANCE
        self._matrix = matrices.get(primaries, matrices[ColorPrimaries.BT2020]) * (
            peak_luminance / config.reference_white
        )

    def to_sdr(self, planes: list[np.ndarray]) -> np.ndarray:
        """Convert the HxW uint16 full-range red, green and blue `planes` to HxWx3 uint8 RGB."""
        height, width = planes[0].shape
        rgb = np.empty((height, width, 3), np.uint8)
        strip_height = max(_STRIP_PIXEL_COUNT // width, 1)
        for top in range(0, height, strip_height):
            rows = slice(top, top + strip_height)
            rgb[rows] = self._convert_strip([plane[rows] for plane in planes])
        return rgb

    def _convert_strip(self, planes: list[np.ndarray]) -> np.ndarray:
        shape = planes[0].shape
        linear = np.array([cv2.LUT(plane, self._decoding_table) for plane in planes]).reshape(3, -1)
        if self._is_hlg:  # Its opto-optical transfer function, from scene light to display light.
            linear *= (_BT2020_LUMA_WEIGHTS.astype("f4") @ linear) ** (_HLG_SYSTEM_GAMMA - 1)
        linear = np.maximum(self._matrix.astype("f4") @ linear, 0)
        # One gain for all channels, from the largest, keeps the hue and clips none of them.
        largest = np.maximum(linear.max(axis=0), self._knee)
        headroom, excess = 1 - self._knee, largest - self._knee
        linear *= (self._knee + headroom * excess / (headroom + excess)) / largest
        indices = (np.sqrt(linear) * _MAX_CODE).astype(np.uint16)
        return cv2.merge(list(cv2.LUT(indices, self._encoding_table).reshape(3, *shape)))


def _decode_pq(signal: np.ndarray) -> np.ndarray:
    """Apply the PQ EOTF: 0..1 to display light as a fraction of its peak."""
    m1, m2 = 2610 / 16384, 2523 / 32
    c1, c2, c3 = 3424 / 4096, 2413 / 128, 2392 / 128
    power = signal ** (1 / m2)
    return (np.maximum(power - c1, 0) / (c2 - c3 * power)) ** (1 / m1)


def _decode_hlg(signal: np.ndarray) -> np.ndarray:
    """Apply the inverse HLG OETF: 0..1 to scene light on 0..1."""
    a, b, c = 0.17883277, 0.28466892, 0.55991073
    return np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - c) / a) + b) / 12)
