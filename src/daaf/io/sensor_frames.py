"""Raw frames of USB thermal modules, which hold more than pixels: telemetry, or a second plane."""

from dataclasses import dataclass, replace

import numpy as np

from daaf.core.geometry import Size, get_image_size
from daaf.errors import InputError
from daaf.io.images import DecodedImage
from daaf.radiometry.calibration import LinearCalibration

# The frame size to request from an InfiRay P2 Pro or a Topdon TC001, in YUYV.
INFIRAY_FRAME_SIZE = 256, 384
INFIRAY_CALIBRATION = LinearCalibration(1 / 64, "K")

# The size of a FLIR Lepton's or Boson's frame with telemetry -> its number of telemetry rows.
TELEMETRY_ROW_COUNTS: dict[Size, int] = {
    (80, 63): 3, (160, 122): 2, (320, 257): 1, (320, 258): 2, (640, 513): 1, (640, 514): 2,
}  # fmt: skip

_INFIRAY_WIDTH, _INFIRAY_HEIGHT = 256, 192
_NEUTRAL_CHROMA = 0x80


@dataclass(frozen=True)
class SensorFrameConfig:
    """Parameters that tell a module's raw frame from an ordinary image of the same size.

    Attributes:
        min_telemetry_ratio: The smallest ratio of a telemetry row's median difference from the
            adjacent image row to the median difference between image rows.
        scene_kelvin: The limits of the median temperature of an InfiRay plane that is not
            identified by a gray preview. The chroma of a YUYV image would read as about 512 K.
        max_gray_chroma: The largest difference between the channels of a gray pixel, in levels.
    """

    min_telemetry_ratio: float = 8
    scene_kelvin: tuple[float, float] = (220, 400)
    max_gray_chroma: int = 4


DEFAULT_CONFIG = SensorFrameConfig()


def decode_sensor_frame(
    image: DecodedImage, config: SensorFrameConfig = DEFAULT_CONFIG
) -> DecodedImage:
    """Return the thermal plane of a USB module's raw frame, or any other `image` unchanged.

    Raises:
        InputError: An InfiRay frame was converted to color, or has no temperatures yet.
    """
    if image.calibration or image.embedded_visible is not None or image.georeference:
        return image
    if (plane := extract_infiray_plane(image.pixels, config)) is not None:
        return DecodedImage(
            "InfiRay USB frame", plane, is_radiometric=True, calibration=INFIRAY_CALIBRATION
        )
    if (rows := find_image_rows(image.pixels, config)) is not None:
        mask = None if image.mask is None else image.mask[rows]
        return replace(image, pixels=image.pixels[rows], mask=mask)
    return image


def find_image_rows(frame: np.ndarray, config: SensorFrameConfig = DEFAULT_CONFIG) -> slice | None:
    """Return the rows of a Lepton's or Boson's (H, W) `frame` that are not telemetry.

    Both cameras can send telemetry as a header or as a footer, so it is located by its
    discontinuity with the image. The result is None for a frame without telemetry.
    """
    row_count = TELEMETRY_ROW_COUNTS.get(get_image_size(frame))
    if row_count is None or frame.ndim != 2 or frame.dtype.itemsize == 1:
        return None

    def compute_discontinuity(rows: np.ndarray, adjacent_rows: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore", over="ignore"):  # Nodata values may be infinite.
            differences: np.ndarray = np.subtract(rows, adjacent_rows, dtype=np.float32)
            return np.median(abs(differences), axis=1)

    interior = frame[row_count:-row_count]
    baseline = np.median(compute_discontinuity(interior[1::16], interior[:-1:16]))
    header = compute_discontinuity(frame[:row_count], interior[0]).max()
    footer = compute_discontinuity(frame[-row_count:], interior[-1]).max()
    if not max(header, footer) > config.min_telemetry_ratio * baseline:
        return None
    return slice(row_count, None) if header > footer else slice(-row_count)


def extract_infiray_plane(
    frame: np.ndarray, config: SensorFrameConfig = DEFAULT_CONFIG
) -> np.ndarray | None:
    """Return the (192, 256) uint16 plane, in 1/64 K, of a P2 Pro's or TC001's frame, or None.

    The frame is 256x384 YUYV: a preview, and below it the little-endian plane.

    Args:
        frame: uint8 of shape (384, 256, 2), (384, 512) or (1, 196608), as OpenCV's back ends
            return it without RGB conversion; (384, 256) uint16; or the lower half alone, as
            (192, 256, 2) uint8.
        config: The detection parameters.

    Raises:
        InputError: `frame` was converted to color, or has no temperatures yet.
    """
    width, height = _INFIRAY_WIDTH, _INFIRAY_HEIGHT
    is_uint8 = frame.dtype == np.uint8
    if is_uint8 and frame.shape == (2 * height, width, 3):
        _reject_converted_frame(frame, config)
    is_yuyv = is_uint8 and frame.shape in (
        (2 * height, width, 2), (1, 4 * height * width), (height, width, 2),
    )  # fmt: skip
    if is_yuyv or (is_uint8 and frame.shape == (2 * height, 2 * width)):
        words = np.ascontiguousarray(frame).reshape(-1).view("<u2").reshape(-1, width)
    elif frame.dtype == np.uint16 and frame.shape == (2 * height, width):
        words = frame
    else:
        return None
    preview, plane = words[:-height], words[-height:].astype(np.uint16)
    if not (preview.size and (preview >> 8 == _NEUTRAL_CHROMA).all()):
        low, high = config.scene_kelvin
        is_scene = low <= np.median(plane) * INFIRAY_CALIBRATION.scale <= high
        return plane if is_yuyv and is_scene else None
    if not (plane >> 8 == _NEUTRAL_CHROMA).all():
        return plane
    if is_yuyv:
        raise InputError(
            t"the lower half of this InfiRay frame holds no temperatures; "
            t"the camera may still be starting",
            code="camera_not_ready",
        )
    return None


def _reject_converted_frame(frame: np.ndarray, config: SensorFrameConfig) -> None:
    """Converted as YUYV, the preview is gray, and the temperatures are green."""
    preview, lower_half = np.split(frame, 2)
    is_green = lower_half[..., 1] > np.maximum(lower_half[..., 0], lower_half[..., 2])
    is_mostly_green = np.count_nonzero(is_green) >= is_green.size / 2
    if is_mostly_green and np.ptp(preview[:-8], axis=2).max() <= config.max_gray_chroma:
        raise InputError(
            t"this InfiRay or Topdon USB frame was converted to color, which destroys its "
            t"temperatures; capture it with cv2.CAP_PROP_CONVERT_RGB set to 0",
            code="frame_converted_to_color",
        )
