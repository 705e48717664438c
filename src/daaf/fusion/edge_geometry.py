"""What both implementations of `edge` share: its grids, its parameters and its border fade.

The thumbnail has one value for each sample of the thermal image (see `thermal_background`), and
the context one for each cell of 4x4 samples. The fusion network reads that context on a grid of
`FEATURE_STEP` visible pixels.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from daaf.align import Rig
from daaf.align.warping import compute_border_fade
from daaf.core.geometry import Window
from daaf.errors import InputError, Parameter
from daaf.models.manifest import EDGE_CELL_SIZE
from daaf.settings import Settings

FEATURE_STEP = 2 * EDGE_CELL_SIZE  # In visible pixels. Windows start on its multiples.


@dataclass(frozen=True)
class EdgeFusionConfig:
    """Parameters of the steps around the network of `edge`.

    Attributes:
        feather_fraction: The width of the fade, over the thermal image's shorter side.
        max_feather_side: In pixels. A mosaic fades like a thermal image of this side.
        blur_radius: In visible pixels. Context cells finer than `FEATURE_STEP` are blurred when
            they are warped, and must still reach 0 at the border.
        chroma_denoising: The fraction of the chroma finer than 4 pixels that is removed at night.
    """

    feather_fraction: float = 0.1
    max_feather_side: int = 1024
    blur_radius: float = 12
    chroma_denoising: float = 0.6


DEFAULT_CONFIG = EdgeFusionConfig()


def reject_unsupported_settings(settings: Settings) -> None:
    """Raise `InputError` for a setting that `edge` cannot honor."""
    if (strength := settings.denoise) != 1:
        raise InputError(
            t"the edge model denoises as it fuses, so {Parameter('denoise')} must be 1; got "
            t"{strength:g}",
            code="unsupported_setting",
        )


@lru_cache(maxsize=2)
def compute_coverage(
    rig: Rig, extent: Window, cell_size: int, config: EdgeFusionConfig = DEFAULT_CONFIG
) -> np.ndarray:
    """Return each context cell's weight: 0 at a border beyond which `extent` continues, else 1."""
    rig, side = rig.crop_visible(extent), min(*rig.infrared_size, config.max_feather_side)
    margin = config.blur_radius / rig.scale if cell_size * rig.scale < FEATURE_STEP else 0
    return compute_border_fade(rig, config.feather_fraction * side, cell_size, margin)
