"""Conversion of decoded video frames to upright NumPy arrays, and of RGB to encodable frames."""

from pathlib import Path

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, Interpolation, VideoReformatter

from daaf.core.geometry import Size, get_image_size
from daaf.core.pyramid import downsample_2x
from daaf.errors import InputError
from daaf.io.images import DecodedRgb
from daaf.io.sensor_frames import INFIRAY_FRAME_SIZE, extract_infiray_plane
from daaf.io.video.tone_mapping import HDR_TRANSFERS, ToneMapper

# Without the last two flags, FFmpeg's RGB output is more than one gray level too dark.
_SCALER_FLAGS = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
_UNSPECIFIED_COLORSPACE = 2  # ITU-T H.273 code.
_SUPPORTED_COLORSPACES = 0, 1, 2, 4, 5, 6, 7, 9  # The ones that FFmpeg's scaler converts.
_UNSUPPORTED_COLORSPACE_NAMES = {
    8: "YCgCo", 10: "BT.2020 constant luminance", 11: "SMPTE ST 2085",
    12: "chromaticity-derived", 13: "chromaticity-derived constant luminance", 14: "ICtCp",
    15: "IPT-C2", 16: "YCgCo-Re", 17: "YCgCo-Ro",
}  # fmt: skip
_LUMA_WEIGHTS = {
    Colorspace.ITU709: (0.2126, 0.7152, 0.0722),
    Colorspace.ITU601: (0.299, 0.587, 0.114),
}
H273_MATRIX_CODES = {Colorspace.ITU709: 1, Colorspace.ITU601: 6}
_MAX_GRAY_CHROMA = 3  # Largest deviation from neutral chroma in a gray frame, on 0..255.


def get_default_colorspace(size: Size) -> Colorspace:
    """Return the YUV matrix that players assume for an untagged clip: BT.709 for HD and above."""
    return Colorspace.ITU709 if max(size) >= 1280 else Colorspace.ITU601


def create_yuv_frame(rgb: np.ndarray, colorspace: Colorspace) -> av.VideoFrame:
    """Convert HxWx3 RGB with even sides to limited-range yuv420p, in half the time of FFmpeg."""
    luma = np.array(_LUMA_WEIGHTS[colorspace])
    cb, cr = ((np.eye(3)[index] - luma) / (2 - 2 * luma[index]) for index in (2, 0))
    # Averaging 2x2 integers rounds ties up, which adds an eighth of a level to the chroma.
    matrix: np.ndarray = np.column_stack(
        [np.array([219 * luma, 224 * cb, 224 * cr]) / 255, [16, 127.875, 127.875]]
    )
    y, *chroma = cv2.split(cv2.transform(rgb, matrix))
    frame = av.VideoFrame(*get_image_size(rgb), "yuv420p")
    for index, plane in enumerate((y, *map(downsample_2x, chroma))):
        _view_plane(frame, index)[:] = plane
    frame.colorspace, frame.color_range = H273_MATRIX_CODES[colorspace], ColorRange.MPEG
    return frame


class FrameConverter:
    """Converts one clip's frames, with the orientation of `first_frame`. It is not thread-safe.

    Args:
        first_frame: Provides the size, orientation and color tags.
        source: Identifies the clip in error messages.

    Raises:
        InputError: The clip's YUV matrix is not supported.

    Attributes:
        is_hdr: Whether the clip is PQ or HLG. Its RGB frames are then tone-mapped to BT.709.
        size: Width and height before rotation.
        is_transposed: Whether the display matrix swaps rows and columns.
    """

    def __init__(self, first_frame: av.VideoFrame, source: Path | str) -> None:
        _check_colorspace(first_frame, source)
        self._source = source
        transfer, primaries = first_frame.color_trc, first_frame.color_primaries
        self.is_hdr = transfer in HDR_TRANSFERS
        self._tone_mapper = ToneMapper(transfer, primaries) if self.is_hdr else None
        self.size = first_frame.width, first_frame.height
        self._reformatter = VideoReformatter()
        # The display matrix is 3x3 int32. Its top-left 2x2 block is the rotation and mirroring.
        side_data = first_frame.side_data.get("DISPLAYMATRIX")
        matrix = np.asarray(side_data).view(np.int32).reshape(3, 3) if side_data else np.eye(3)
        (a, b), (c, d) = matrix[:2, :2].tolist()
        self.is_transposed = abs(b) > abs(a)
        x_scale, y_scale = (c, b) if self.is_transposed else (a, d)
        self._x_step = -1 if x_scale < 0 else 1
        self._y_step = -1 if y_scale < 0 else 1

    def to_rgb(self, frame: av.VideoFrame) -> np.ndarray:
        """Return HxWx3 uint8 full-range RGB."""
        if self._tone_mapper:
            planar = self._reformat_frame(frame, "gbrp16le")
            planes = [_view_plane(planar, index) for index in (2, 0, 1)]
            return self._apply_orientation(self._tone_mapper.to_sdr(planes))
        planar = self._reformat_frame(frame, "gbrp")  # The same values as rgb24, but much faster.
        return self._apply_orientation(cv2.merge([_view_plane(planar, i) for i in (2, 0, 1)]))

    def to_thermal(self, frame: av.VideoFrame) -> np.ndarray:
        """Return HxWx3 RGB if the frame has color, and otherwise an HxW plane.

        A plane of more than 8 bits keeps its stored values. An 8-bit plane is made full-range.
        An InfiRay module's raw frame is returned as HxWx2 YUYV, for `read_thermal`.
        """
        pixel_format = frame.format.name
        if pixel_format == "yuyv422" and self.size == INFIRAY_FRAME_SIZE:
            yuyv = frame.to_ndarray()
            if extract_infiray_plane(yuyv) is not None:
                return yuyv
        is_high_depth = frame.format.components[0].bits > 8
        if pixel_format.startswith("grayf"):
            pixels = self._reformat_frame(frame, "grayf32le").to_ndarray()
        elif not pixel_format.startswith(("gray", "yuv")) or not _has_neutral_chroma(frame):
            if self.is_hdr:
                return self.to_rgb(frame).view(DecodedRgb)
            rgb_format = "rgb48le" if is_high_depth else "rgb24"
            pixels = self._reformat_frame(frame, rgb_format).to_ndarray()
        elif is_high_depth:
            pixels = _view_plane(frame, 0).astype(np.uint16)
        else:
            pixels = self._reformat_frame(frame, "gray").to_ndarray()
        pixels = self._apply_orientation(pixels)
        return pixels.view(DecodedRgb) if pixels.ndim == 3 else pixels

    def _reformat_frame(self, frame: av.VideoFrame, pixel_format: str) -> av.VideoFrame:
        _check_colorspace(frame, self._source)
        default_colorspace = Colorspace.BT2020 if self.is_hdr else get_default_colorspace(self.size)
        is_untagged = frame.colorspace == _UNSPECIFIED_COLORSPACE
        return self._reformatter.reformat(
            frame,
            format=pixel_format,
            src_colorspace=default_colorspace if is_untagged else None,
            dst_color_range=ColorRange.JPEG,
            interpolation=_SCALER_FLAGS,
            threads=1,
        )

    def _apply_orientation(self, pixels: np.ndarray) -> np.ndarray:
        if self.is_transposed:
            pixels = pixels.swapaxes(0, 1)
        return np.ascontiguousarray(pixels[:: self._y_step, :: self._x_step])


def _check_colorspace(frame: av.VideoFrame, source: Path | str) -> None:
    has_chroma = len(frame.format.components) >= 3 and not frame.format.is_rgb
    if has_chroma and frame.colorspace not in _SUPPORTED_COLORSPACES:
        matrix = _UNSUPPORTED_COLORSPACE_NAMES.get(frame.colorspace, f"code {frame.colorspace}")
        raise InputError(
            t"{source} has an unsupported color matrix, {matrix}; "
            t"expected BT.601, BT.709 or BT.2020 non-constant luminance",
            code="unsupported_color_matrix",
        )


def _view_plane(frame: av.VideoFrame, plane_index: int) -> np.ndarray:
    """Return one plane's samples without copying them, and without the row padding."""
    dtype = "u1"
    if frame.format.components[0].bits > 8:
        dtype = ">u2" if frame.format.is_big_endian else "<u2"
    plane = frame.planes[plane_index]
    return np.asarray(plane).view(dtype).reshape(plane.height, -1)[:, : plane.width]


def _has_neutral_chroma(frame: av.VideoFrame) -> bool:
    depth_scale = 1 << (frame.format.components[0].bits - 8)
    chroma_planes = (_view_plane(frame, index) for index in range(1, min(len(frame.planes), 3)))
    return all(
        np.abs(plane[::4, ::4] / depth_scale - 128).max() <= _MAX_GRAY_CHROMA
        for plane in chroma_planes
    )
