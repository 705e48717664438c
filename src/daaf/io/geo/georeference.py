"""Conversion between affine georeferences and GeoTIFF tags."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from daaf.errors import InputError, OutputError, Parameter
from daaf.io.geo.sidecars import read_sidecar_text
from daaf.io.ifd import DOUBLE, Directory, Entry

# TIFF tags.
GDAL_METADATA, GDAL_NODATA = 42112, 42113
_PIXEL_SCALE, _TIE_POINTS, _TRANSFORMATION = 33550, 33922, 34264
_KEY_DIRECTORY, _DOUBLE_PARAMS, _ASCII_PARAMS = 34735, 34736, 34737
_RPC_COEFFICIENTS = 50844
# GeoKeys and their values.
_MODEL_TYPE_KEY, _RASTER_TYPE_KEY, _GEOGRAPHIC_CRS_KEY, _PROJECTED_CRS_KEY = 1024, 1025, 2048, 3072
_CITATION_KEYS, _PROJECTION_KEYS = (1026, 3073), (3074, 3075)
_GEOGRAPHIC_MODEL, _PIXEL_IS_POINT, _USER_DEFINED = 2, 2, 32767

_ESRI_WKT_PATTERN = re.compile(r"ESRI PE String = ([^|]+)")
_WKT_NAME_PATTERN = re.compile(r'(?<=PROJCS\[|GEOGCS\[)"[^"]*",')
_WARP_REMEDY = t"warp it to a regular grid first, for example with gdalwarp"


@dataclass(frozen=True)
class Crs:
    """A coordinate reference system.

    Attributes:
        name: "EPSG:n", or else the system's definition. Equal systems have equal names.
        tags: The source file's GeoKey tags, which are written back unchanged.
    """

    name: str
    tags: Directory = field(default_factory=dict, compare=False, repr=False)

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True, eq=False)
class Georeference:
    """The position of an image on the map.

    Attributes:
        pixel_to_world: The 3x3 affine transform of (x, y, 1), where (0, 0) is the center of the
            first pixel.
        crs: The system of the world coordinates.
    """

    pixel_to_world: np.ndarray
    crs: Crs

    def translate(self, x: float, y: float) -> Georeference:
        """Return the georeference of a crop whose first pixel is (x, y)."""
        return replace(self, pixel_to_world=self.pixel_to_world @ [[1, 0, x], [0, 1, y], [0, 0, 1]])


def read_georeference(tags: Directory, path: Path | None = None) -> Georeference | None:
    """Read the georeference in a TIFF's `tags`, or return None if there is none.

    Args:
        tags: The first directory of the file.
        path: The file, whose `.aux.xml` may hold a system that GeoTIFF cannot express.

    Raises:
        InputError: The georeference is not affine.
        ValueError: The tags are malformed.
    """
    if _TRANSFORMATION in tags:
        matrix = np.reshape(tags[_TRANSFORMATION].numbers, (4, 4))[np.ix_([0, 1, 3], [0, 1, 3])]
    elif _PIXEL_SCALE in tags and _TIE_POINTS in tags:
        scale_x, scale_y = tags[_PIXEL_SCALE].numbers[:2]
        column, row, _, x, y = tags[_TIE_POINTS].numbers[:5]
        matrix = np.array(
            [[scale_x, 0, x - column * scale_x], [0, -scale_y, y + row * scale_y], [0, 0, 1]]
        )
    elif _TIE_POINTS in tags and any(tags[_TIE_POINTS].numbers):
        matrix = _fit_control_points(np.reshape(tags[_TIE_POINTS].numbers, (-1, 6)))
    elif _RPC_COEFFICIENTS in tags:
        raise InputError(
            t"it is georeferenced by a sensor model (RPC); " + _WARP_REMEDY,
            code="non_affine_georeference",
        )
    else:
        return None
    if not np.isfinite(matrix).all() or np.linalg.matrix_rank(matrix[:2, :2]) < 2:
        raise ValueError("its georeference is singular or not finite")
    key_tags = (_KEY_DIRECTORY, _DOUBLE_PARAMS, _ASCII_PARAMS)
    crs = Crs(_build_crs_name(tags), {tag: tags[tag] for tag in key_tags if tag in tags})
    if path and not crs.name and (definition := read_sidecar_text(path, "SRS")):
        crs = Crs(definition)
    center_offset = _get_center_offset(tags)
    return Georeference(matrix, crs).translate(center_offset, center_offset)


def build_geotiff_tags(georeference: Georeference) -> Directory:
    """Return the GeoTIFF tags of `georeference`, or raise `OutputError` if it has none."""
    tags = georeference.crs.tags
    if georeference.crs.name and not tags:
        raise OutputError(
            t"the visible image's coordinate system is only in its .aux.xml, and the output cannot "
            t"keep it; reproject both images or set {Parameter('strip_metadata')}",
            code="crs_not_writable",
        )
    center_offset = _get_center_offset(tags)
    (a, b, x), (c, d, y), _ = georeference.translate(-center_offset, -center_offset).pixel_to_world
    if b == c == 0 and a > 0 > d:  # North-up images use the form that every reader supports.
        return tags | {
            _PIXEL_SCALE: Entry.from_numbers(DOUBLE, [a, -d, 0]),
            _TIE_POINTS: Entry.from_numbers(DOUBLE, [0, 0, 0, x, y, 0]),
        }
    matrix = [[a, b, 0, x], [c, d, 0, y], [0, 0, 0, 0], [0, 0, 0, 1]]
    return tags | {_TRANSFORMATION: Entry.from_numbers(DOUBLE, matrix)}


def build_sidecar_xml(georeference: Georeference) -> str:
    """Return the GDAL `.aux.xml` that georeferences a file without GeoTIFF tags."""
    (a, b, x), (c, d, y), _ = georeference.translate(-0.5, -0.5).pixel_to_world.tolist()
    return (
        f"<PAMDataset>\n  <SRS>{georeference.crs}</SRS>\n"
        f"  <GeoTransform>{x}, {a}, {b}, {y}, {c}, {d}</GeoTransform>\n</PAMDataset>\n"
    )


def _fit_control_points(points: np.ndarray, max_residual_pixels: float = 0.5) -> np.ndarray:
    """Fit a 3x3 affine transform by least squares to rows of (column, row, 0, x, y, z)."""
    pixels, world = np.column_stack([points[:, :2], np.ones(len(points))]), points[:, 3:5]
    if np.isfinite(points).all() and np.linalg.matrix_rank(pixels) == 3:
        coefficients = np.linalg.lstsq(pixels, world, rcond=None)[0]
        residual_pixels = (pixels @ coefficients - world) @ np.linalg.pinv(coefficients[:2])
        if np.abs(residual_pixels).max() <= max_residual_pixels:
            return np.vstack([coefficients.T, [0, 0, 1]])
    raise InputError(
        t"it is georeferenced by control points that fit no regular grid; " + _WARP_REMEDY,
        code="non_affine_georeference",
    )


def _get_center_offset(tags: Directory) -> float:
    """Return the raster coordinate of the first pixel's center in the file's convention."""
    return 0.0 if _read_numeric_keys(tags).get(_RASTER_TYPE_KEY) == _PIXEL_IS_POINT else 0.5


def _list_key_entries(tags: Directory) -> list[list[int]]:
    """Return [key, tag that holds the value or 0, count, value or index] for each GeoKey."""
    table = tags[_KEY_DIRECTORY].numbers if _KEY_DIRECTORY in tags else []
    return [table[start : start + 4] for start in range(4, len(table) - 3, 4)]


def _read_numeric_keys(tags: Directory) -> dict:
    """Return the numeric GeoKeys. Text keys are free-form names that differ between writers."""
    doubles = tags[_DOUBLE_PARAMS].numbers if _DOUBLE_PARAMS in tags else []
    return {
        key: doubles[value : value + min(count, 16)] if location else value
        for key, location, count, value in _list_key_entries(tags)
        if location in (0, _DOUBLE_PARAMS)
    }


def _build_crs_name(tags: Directory) -> str:
    keys = _read_numeric_keys(tags)
    is_geographic = keys.get(_MODEL_TYPE_KEY) == _GEOGRAPHIC_MODEL
    code = keys.get(_GEOGRAPHIC_CRS_KEY if is_geographic else _PROJECTED_CRS_KEY)
    if _is_epsg_code(code):
        return f"EPSG:{code}"
    parts = [f"{key}={value}" for key, value in sorted(keys.items()) if key != _RASTER_TYPE_KEY]
    if not is_geographic and not any(_is_epsg_code(keys.get(key)) for key in _PROJECTION_KEYS):
        parts.append(_read_citation(tags))
    return " ".join(filter(None, parts))


def _is_epsg_code(value: object) -> bool:
    return isinstance(value, int) and 0 < value < _USER_DEFINED


def _read_citation(tags: Directory) -> str:
    """Return the text that defines a local grid, or a projection without a GeoTIFF code."""
    ascii_params = tags[_ASCII_PARAMS].data if _ASCII_PARAMS in tags else b""
    citations = "".join(
        ascii_params[start : start + count].decode(errors="replace")
        for key, location, count, start in _list_key_entries(tags)
        if key in _CITATION_KEYS and location == _ASCII_PARAMS
    )
    wkt_match = _ESRI_WKT_PATTERN.search(citations)
    return _WKT_NAME_PATTERN.sub("", wkt_match[1]) if wkt_match else citations.strip("|\0")
