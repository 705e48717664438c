"""The geometry of a camera pair, and its JSON file."""

import json
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike

from daaf.align.displacement_field import MAX_RADIAL_DISTORTION, DisplacementField
from daaf.align.geometry import (
    build_resize_transform,
    build_similarity,
    build_translation,
    clip_polygon,
    get_center,
    get_corners,
    project_points,
)
from daaf.core.geometry import Size, Window
from daaf.errors import InputError
from daaf.io import atomic_write

FORMAT_VERSION = 2
_VERSION_WITHOUT_LENS = 1
_REQUIRED_KEYS = "infrared_to_visible", "infrared_size", "visible_size"
_MAX_FILE_BYTES = 1 << 16
_MAX_IMAGE_LENGTH = 1 << 24


@dataclass(frozen=True, eq=False)
class Rig:
    """The geometry of an infrared and a visible camera that are mounted together.

    Attributes:
        infrared_to_visible: A 3x3 homography. (0, 0) is the center of the top left pixel.
        infrared_size: The (width, height) of the infrared images.
        visible_size: The (width, height) of the visible images.
        displacement: A correction for lens distortion and parallax, which no homography models.

    Raises:
        InputError: A size or the matrix is invalid, or the images do not overlap.
    """

    infrared_to_visible: np.ndarray
    infrared_size: Size
    visible_size: Size
    displacement: DisplacementField | None = None

    def __post_init__(self) -> None:
        for name in ("infrared_size", "visible_size"):
            object.__setattr__(self, name, _validate_size(name, getattr(self, name)))
        matrix = _validate_matrix(self.infrared_to_visible, self.infrared_size)
        object.__setattr__(self, "infrared_to_visible", matrix)
        if len(self.compute_overlap_polygon()) < 3:
            raise InputError(
                t"the rig maps the infrared image entirely outside the visible image",
                code="rig_no_overlap",
            )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rig) and self._comparison_key == other._comparison_key

    def __hash__(self) -> int:
        return hash(self._comparison_key)

    @property
    def _comparison_key(self) -> tuple:
        matrix_bytes = self.infrared_to_visible.tobytes()
        return matrix_bytes, self.infrared_size, self.visible_size, self.displacement

    @classmethod
    def identity(cls, size: Size) -> Rig:
        """Return the rig of a pair that is already registered."""
        return cls(np.eye(3), size, size)

    @property
    def center(self) -> np.ndarray:
        """The (x, y) of the infrared image's center in the visible image, by the matrix alone."""
        return project_points(self.infrared_to_visible, get_center(self.infrared_size)[None])[0]

    @cached_property
    def scale(self) -> float:
        """Visible pixels per infrared pixel, averaged over the image."""
        x, y = self.project_corners().T
        area = abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2  # The shoelace formula.
        return float(np.sqrt(area / (self.infrared_size[0] * self.infrared_size[1])))

    @property
    def rotation_degrees(self) -> float:
        """The clockwise rotation of the infrared image in the visible image."""
        x, y = self._sum_opposite_edges()[0]
        return float(np.degrees(np.arctan2(y, x)))

    @property
    def stretch(self) -> float:
        """The aspect ratio of an infrared pixel in the visible image."""
        width, height = np.linalg.norm(self._sum_opposite_edges(), axis=1) / self.infrared_size
        return float(width / height)

    @property
    def lens(self) -> float:
        """The infrared image's radial distortion relative to the visible; negative is barrel."""
        return self.displacement.radial_distortion if self.displacement else 0.0

    @property
    def displacement_or_zero(self) -> DisplacementField:
        return self.displacement or DisplacementField.from_radial_distortion(
            0.0, self.infrared_size
        )

    @property
    def is_identity(self) -> bool:
        """Whether the sizes are equal and no point moves by a hundredth of a pixel."""
        if self.infrared_size != self.visible_size or self.displacement:
            return False
        return bool(np.abs(self.project_corners() - get_corners(self.infrared_size)).max() < 0.01)

    def map_to_visible(self, points: ArrayLike) -> np.ndarray:
        """Return where `warp` draws Nx2 infrared (x, y) points, in visible pixels.

        This includes the lens and the displacement field, and is the inverse of `map_to_infrared`.
        """
        coordinates = np.asarray(points, np.float64).reshape(-1, 2)
        if self.displacement:
            coordinates = self.displacement.invert_points(coordinates)
        return project_points(self.infrared_to_visible, coordinates)

    def map_to_infrared(self, points: ArrayLike) -> np.ndarray:
        """Return the infrared coordinates that `warp` samples for Nx2 visible (x, y) points."""
        coordinates = np.asarray(points, np.float64).reshape(-1, 2)
        coordinates = project_points(np.linalg.inv(self.infrared_to_visible), coordinates)
        return self.displacement.displace_points(coordinates) if self.displacement else coordinates

    def project_corners(self) -> np.ndarray:
        """Return the infrared image's four corners in visible pixels, by the matrix alone."""
        return project_points(self.infrared_to_visible, get_corners(self.infrared_size))

    def compute_valid_corners(self) -> np.ndarray:
        """Return the corners of the rectangle of infrared pixels that the displaced image fills."""
        corners = get_corners(self.infrared_size)
        if self.displacement is None:
            return corners
        left_top, right_bottom = self.displacement.compute_insets()
        return corners.clip(corners[0] + left_top, corners[2] - right_bottom)

    def compute_overlap_polygon(self) -> np.ndarray:
        """Return the convex polygon that both cameras see, as Nx2 visible coordinates."""
        polygon = project_points(self.infrared_to_visible, self.compute_valid_corners())
        top_left, _, bottom_right, _ = get_corners(self.visible_size)
        for axis in (0, 1):
            polygon = clip_polygon(polygon, polygon[:, axis] - top_left[axis])
            polygon = clip_polygon(polygon, bottom_right[axis] - polygon[:, axis])
        return polygon

    def check_sizes(self, infrared_size: Size, visible_size: Size) -> None:
        """Reject other sizes, even of the same aspect ratio: they may be crops or another zoom."""
        rig_infrared_size, rig_visible_size = self.infrared_size, self.visible_size
        if (infrared_size, visible_size) != (rig_infrared_size, rig_visible_size):
            raise InputError(
                t"the rig is for {rig_infrared_size:size} infrared and {rig_visible_size:size} "
                t"visible images, but these are {infrared_size:size} and {visible_size:size}",
                code="rig_size_mismatch",
            )

    def resized(self, infrared_size: Size, visible_size: Size) -> Rig:
        """Return the rig for the same fields of view at other resolutions."""
        to_old_infrared = build_resize_transform(infrared_size, self.infrared_size)
        to_new_visible = build_resize_transform(self.visible_size, visible_size)
        factors = np.divide(infrared_size, self.infrared_size).tolist()
        displacement = self.displacement and self.displacement.scale_extent(*factors)
        matrix = to_new_visible @ self.infrared_to_visible @ to_old_infrared
        return Rig(matrix, infrared_size, visible_size, displacement)

    def downsample(self, infrared_factor: int, visible_factor: int) -> Rig:
        """Return the rig between images binned by these factors. Sizes are rounded up."""
        to_old_infrared = build_resize_transform((1, 1), (infrared_factor, infrared_factor))
        to_new_visible = build_resize_transform((visible_factor, visible_factor), (1, 1))
        factor = 1 / infrared_factor
        return Rig(
            to_new_visible @ self.infrared_to_visible @ to_old_infrared,
            _divide_size(self.infrared_size, infrared_factor),
            _divide_size(self.visible_size, visible_factor),
            self.displacement and self.displacement.scale_extent(factor, factor),
        )

    def crop_visible(self, window: Window) -> Rig:
        """Return the rig for the (x, y, width, height) window of the visible image."""
        x, y, width, height = window
        matrix = build_translation(-x, -y) @ self.infrared_to_visible
        return Rig(matrix, self.infrared_size, (width, height), self.displacement)

    def nudged(self, x: float = 0, y: float = 0, scale: float = 1, degrees: float = 0) -> Rig:
        """Return the rig with a manual adjustment.

        The infrared image is scaled by `scale` and rotated clockwise by `degrees` about its
        center, and then translated by (`x`, `y`) visible pixels.
        """
        center = self.center
        adjustment = build_similarity((1, 1), np.add(center, (x, y)), scale, degrees)
        matrix = adjustment @ build_translation(*-center) @ self.infrared_to_visible
        return replace(self, infrared_to_visible=matrix)

    def for_any_scene(self) -> Rig:
        """Remove the scene's displacement, leaving what `save` stores: the matrix and the lens."""
        return self.with_lens(self.lens)

    def with_lens(self, lens: float) -> Rig:
        """Return the rig with the radial distortion `lens` as its only displacement."""
        limit = MAX_RADIAL_DISTORTION
        if not (isinstance(lens, int | float) and abs(lens) <= limit):
            raise InputError(
                t"lens must be a number from -{limit} to {limit}; got {lens!r}",
                code="rig_invalid_lens",
            )
        field = DisplacementField.from_radial_distortion(lens, self.infrared_size) if lens else None
        return replace(self, displacement=field)

    def to_json(self) -> str:
        """Serialize the matrix, sizes and lens in the oldest format version that holds them."""
        fields = {
            "version": FORMAT_VERSION if self.lens else _VERSION_WITHOUT_LENS,
            "infrared_to_visible": self.infrared_to_visible.tolist(),
            "infrared_size": self.infrared_size,
            "visible_size": self.visible_size,
            **({"lens": self.lens} if self.lens else {}),
        }
        lines = (f'  "{name}": {json.dumps(value)}' for name, value in fields.items())
        return "{\n" + ",\n".join(lines) + "\n}\n"

    def save(self, path: str | PathLike[str]) -> None:
        """Write `for_any_scene()` to `path` as JSON, atomically."""
        with atomic_write(Path(path)) as temporary_path:
            temporary_path.write_text(self.to_json(), encoding="utf-8")

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Rig:
        """Read a rig file of any format version.

        Raises:
            InputError: The file is unreadable, is not a rig file, or has invalid values.
        """
        path = Path(path)
        fields = _read_fields(path)
        try:
            return cls(*(fields[key] for key in _REQUIRED_KEYS)).with_lens(fields.get("lens", 0))
        except InputError as error:
            raise InputError(t"{path}: {error}", code=error.code) from None

    def _sum_opposite_edges(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the projected top plus bottom edge, and left plus right edge, as vectors."""
        top_left, top_right, bottom_right, bottom_left = self.project_corners()
        horizontal = top_right - top_left + bottom_right - bottom_left
        vertical = bottom_left - top_left + bottom_right - top_right
        return horizontal, vertical


def _divide_size(size: Size, divisor: int) -> Size:
    return -(-size[0] // divisor), -(-size[1] // divisor)


def _read_fields(path: Path) -> dict:
    """Parse a rig file, and check its version and required keys."""
    try:
        with path.open("rb") as file:
            # Given bytes, json also accepts the UTF-16 and byte order marks that Windows writes.
            fields = json.loads(file.read(_MAX_FILE_BYTES))
    except OSError as error:
        reason = error.strerror
        raise InputError(t"{path}: {reason}", code="unreadable_file") from None
    except (ValueError, RecursionError) as error:
        reason = str(error)
        raise InputError(
            t"{path} is not a rig file: it is not JSON ({reason})", code="rig_invalid_file"
        ) from None
    if not isinstance(fields, dict) or "version" not in fields:
        raise InputError(t'{path} is not a rig file: it has no "version"', code="rig_invalid_file")
    version, max_version = fields["version"], FORMAT_VERSION
    if version not in (_VERSION_WITHOUT_LENS, FORMAT_VERSION):
        raise InputError(
            t"{path}: the rig has version {version!r}; expected a version up to {max_version}",
            code="rig_unsupported_version",
        )
    for key in _REQUIRED_KEYS:
        if key not in fields:
            raise InputError(t'{path}: the rig has no "{key}"', code="rig_invalid_file")
    return fields


def _validate_size(name: str, size: Size) -> Size:
    try:
        width, height = (int(length) for length in size)
        if (width, height) == tuple(size) and 0 < min(size) <= max(size) <= _MAX_IMAGE_LENGTH:
            return width, height
    except TypeError, ValueError, OverflowError:
        pass
    raise InputError(
        t"{name} must be a width and a height in whole pixels; got {size!r:.40}",
        code="rig_invalid_size",
    )


def _validate_matrix(values: ArrayLike, infrared_size: Size) -> np.ndarray:
    """Return `values` as a read-only float64 homography whose last element is 1."""
    try:
        matrix = np.array(values, np.float64)
    except TypeError, ValueError, OverflowError:
        matrix = np.empty(0)
    if matrix.shape != (3, 3) or not (np.abs(matrix) < 1e12).all():
        raise InputError(
            t"infrared_to_visible must be 3 rows of 3 finite numbers", code="rig_invalid_matrix"
        )
    # The homogeneous coordinate changes sign at the horizon, which must not cross the image.
    corner_w = get_corners(infrared_size) @ matrix[2, :2] + matrix[2, 2]
    has_one_sign = (corner_w > 1e-12).all() or (corner_w < -1e-12).all()
    if not has_one_sign or abs(cv2.determinant(matrix / corner_w.mean())) < 1e-8:
        raise InputError(
            t"infrared_to_visible collapses or folds the infrared image", code="rig_invalid_matrix"
        )
    matrix = matrix / matrix[2, 2] + 0.0  # Adding 0 turns -0.0 into 0.0, so equal rigs hash alike.
    matrix.flags.writeable = False
    return matrix
