"""Spots and boxes: the regions of a thermal image that are measured."""

import re
from collections.abc import Iterable, Sequence
from itertools import count
from numbers import Real
from typing import Any, Literal, NamedTuple

from daaf.core.geometry import Size
from daaf.errors import InputError, Parameter

type RegionKind = Literal["frame", "spot", "box"]
type RegionLike = Region | Sequence[int | str] | str

LABEL_PREFIXES = {"spot": "Sp", "box": "Bx"}
_COORDINATE_NAMES = {"spot": ("X", "Y"), "box": ("X", "Y", "W", "H")}
_WHOLE_NUMBER = re.compile(r"\s*\d{1,9}\s*")


class Region(NamedTuple):
    """A rectangle of pixels of the upright sensor image, whose top left pixel is (x, y).

    A spot is one pixel. An empty `label` is replaced by `merge_regions`.
    """

    kind: RegionKind
    x: int
    y: int
    width: int = 1
    height: int = 1
    label: str = ""

    @property
    def slices(self) -> tuple[slice, slice]:
        """The index of the region in an HxW array."""
        return slice(self.y, self.y + self.height), slice(self.x, self.x + self.width)

    @property
    def coordinates(self) -> tuple[int, ...]:
        """(x, y) for a spot, and otherwise (x, y, width, height)."""
        return (self.x, self.y, self.width, self.height)[: 2 if self.kind == "spot" else 4]

    def is_inside(self, size: Size) -> bool:
        return (
            0 <= self.x < self.x + self.width <= size[0]
            and 0 <= self.y < self.y + self.height <= size[1]
        )


def parse_regions(name: str, values: Any, kind: RegionKind) -> tuple[Region, ...]:
    """Validate the value of the setting `name`.

    Args:
        name: The parameter that error messages name.
        values: Regions, each a `Region`, a sequence such as (x, y) or (x, y, label), or the same
            as comma-separated text. A single string has one region per line.
        kind: "spot" or "box". A box has a width and a height after its x and y.

    Raises:
        InputError: A region is malformed.
    """
    if isinstance(values, str):
        values = filter(str.strip, values.splitlines())
    elif not isinstance(values, Iterable):
        values = [values]
    return tuple(parse_region(name, value, kind) for value in values)


def parse_region(name: str, value: Any, kind: RegionKind) -> Region:
    """Validate one region; see `parse_regions`."""
    coordinate_count = len(_COORDINATE_NAMES[kind])
    fields: list[Any] = []
    if isinstance(value, Region):
        fields = [*value.coordinates, value.label] if value.kind == kind else []
    elif isinstance(value, str):
        fields = list(value.split(",", coordinate_count))
    elif isinstance(value, Iterable):
        fields = list(value)
    coordinates, labels = fields[:coordinate_count], fields[coordinate_count:] or [""]
    # A label of digits and commas is most likely a box's size, given to a spot by mistake.
    has_valid_label = (
        len(labels) == 1 and isinstance(labels[0], str) and not re.fullmatch(r"\d+,\d+", labels[0])
    )
    is_complete = len(coordinates) == coordinate_count
    has_coordinates = is_complete and all(_is_index(value) for value in coordinates)
    if has_coordinates and has_valid_label:
        x, y, width, height = [*map(int, coordinates), 1, 1][:4]
        if width and height:
            return Region(kind, x, y, width, height, " ".join(str(labels[0]).split()))
    syntax = ",".join(_COORDINATE_NAMES[kind])
    raise InputError(
        t"expected {Parameter(name)} as {syntax} in whole pixels, with an optional label; "
        t"got {value!r}",
        code="invalid_region",
    )


def merge_regions(saved: Iterable[Region], added: Iterable[Region], size: Size) -> list[Region]:
    """List the regions that a camera `saved`, then those that the user `added`.

    An added region replaces a saved one with the same label. One without a label gets the first
    unused label of Sp1, Sp2, ... or Bx1, Bx2, ...

    Raises:
        InputError: An added region is not entirely inside an image of `size`.
    """
    added = list(added)
    added_labels = {region.label for region in added}
    regions = [region for region in saved if region.label not in added_labels]
    used_labels = added_labels | {region.label for region in regions}
    for region in added:
        if not region.is_inside(size):
            kind, coordinates = region.kind, ",".join(map(str, region.coordinates))
            raise InputError(
                t"the {kind} {coordinates} is not inside the {size:size} thermal image",
                code="region_outside_image",
            )
        if not region.label:
            candidates = (f"{LABEL_PREFIXES[region.kind]}{number}" for number in count(1))
            label = next(label for label in candidates if label not in used_labels)
            used_labels.add(label)
            region = region._replace(label=label)
        regions.append(region)
    return regions


def _is_index(value: object) -> bool:
    if isinstance(value, str):
        return bool(_WHOLE_NUMBER.fullmatch(value))
    return isinstance(value, Real) and float(value) >= 0 and float(value).is_integer()
