"""The text, figures and images of one shot in a report."""

from dataclasses import dataclass
from datetime import datetime

import cv2
import numpy as np

from daaf.align import RegistrationMethod
from daaf.align.geometry import get_corners
from daaf.align.preprocessing import limit_image_size
from daaf.core.geometry import get_image_size
from daaf.core.units import from_celsius
from daaf.errors import InputError
from daaf.fusion.registered_pair import RegisteredPair, read_whole
from daaf.fusion.temperature import build_surface
from daaf.io.capture_info import Position, parse_capture_time, parse_position
from daaf.io.metadata import Metadata
from daaf.radiometry.approximation import get_caveat
from daaf.radiometry.calibration import get_effective_surface
from daaf.thermography.annotations import Annotation
from daaf.thermography.markers import get_drawn_label
from daaf.thermography.measurement import Measurement, Statistic
from daaf.thermography.thermal_only import get_registration_method
from daaf.thermography.thermogram import ThermogramRenderer

_UNKNOWN = "Not available"
_OUTLINE_COLOR = 255, 200, 0


@dataclass(frozen=True)
class RegionRow:
    """One row of a shot's table, as text. The differences are from the reference region."""

    label: str
    position: str
    min: str
    max: str
    mean: str
    max_difference: str
    mean_difference: str
    is_reference: bool


@dataclass(frozen=True)
class ShotContent:
    """The text of one shot.

    Attributes:
        name: The thermal file's name.
        time: When it was taken, or an empty string.
        unit: The symbol of every temperature in `rows`.
        rows: The whole frame, then each region.
        largest_difference: The `max_difference` of greatest magnitude among the regions.
        details: (name, value) pairs, such as the camera.
        note: The inspector's.
        remarks: What a reader must know about the figures.
    """

    name: str
    time: str
    unit: str
    rows: list[RegionRow]
    largest_difference: str
    details: list[tuple[str, str]]
    note: str
    remarks: list[str]


def describe_shot(
    name: str, renderer: ThermogramRenderer, metadata: Metadata | None, annotation: Annotation
) -> ShotContent:
    """Word the measurements of `renderer`, whose thermal file has `metadata`.

    Raises:
        InputError: `annotation.reference` is not the label of a region.
    """
    frame, *regions = renderer.measurements
    reference = _select_reference(regions, annotation.reference)
    rows = [_build_row(item, index, reference) for index, item in enumerate([frame, *regions])]
    differences = [row.max_difference for row in rows[1:] if row.max_difference]
    largest_difference = max(differences, key=lambda text: abs(float(text.lstrip("~"))), default="")

    sources = [source for source in (metadata, renderer.pair.metadata) if source]
    time = next(filter(None, map(parse_capture_time, sources)), None)
    position = next(filter(None, map(parse_position, sources)), None)
    details = [
        ("Time", _format_time(time)),
        ("Camera", _format_camera(metadata.camera if metadata else "")),
        ("Position", _format_position(position)),
        *_describe_surface(renderer),
        (
            "Thermal image",
            f"{frame.region.width} \N{MULTIPLICATION SIGN} {frame.region.height} pixels",
        ),
    ]
    return ShotContent(
        name,
        time.strftime("%Y-%m-%d %H:%M") if time else "",
        frame.unit_symbol,
        rows,
        largest_difference,
        details,
        annotation.note,
        _list_remarks(renderer),
    )


def render_visible(pair: RegisteredPair, max_side: int) -> np.ndarray | None:
    """Return the reduced visible image with the thermal image's outline, or None without one."""
    method = get_registration_method(pair)
    if method is RegistrationMethod.THERMAL_ONLY:
        return None
    image = limit_image_size(read_whole(pair.visible)[0], max_side).copy()
    if pair.rig and method is not RegistrationMethod.FAILED:
        rig = pair.rig.resized(pair.rig.infrared_size, get_image_size(image))
        outline = (16 * rig.map_to_visible(get_corners(rig.infrared_size))).round().astype(np.int32)
        thickness = max(round(max(image.shape) / 400), 1)
        cv2.polylines(image, [outline], True, _OUTLINE_COLOR, thickness, cv2.LINE_AA, shift=4)
    return image


def _select_reference(regions: list[Measurement], label: str | None) -> Measurement | None:
    """Return the region with `label`. The default is the first, if there are several."""
    if label is None:
        return regions[0] if len(regions) > 1 else None
    for region in regions:
        if region.label == label:
            return region
    labels = ", ".join(region.label for region in regions) or "none"
    raise InputError(
        t"the reference {label!r} is not a region; its regions are: {labels}",
        code="unknown_reference",
    )


def _build_row(measurement: Measurement, number: int, reference: Measurement | None) -> RegionRow:
    kind, x, y, width, height, label = measurement.region
    if (drawn_label := get_drawn_label(label, number)) != label:
        label = f"{drawn_label} {label}"
    positions = {
        "frame": "",
        "spot": f"{x}, {y}",
        "box": f"{x}, {y}; {width} \N{MULTIPLICATION SIGN} {height}",
    }
    return RegionRow(
        "Whole image" if kind == "frame" else label,
        positions[kind],
        measurement.format_statistic("min"),
        measurement.format_statistic("max"),
        measurement.format_statistic("mean"),
        _format_difference(measurement, reference, "max"),
        _format_difference(measurement, reference, "mean"),
        is_reference=measurement is reference,
    )


def _format_difference(
    measurement: Measurement, reference: Measurement | None, statistic: Statistic
) -> str:
    """Subtract the values as they are printed, so that a reader's own subtraction agrees."""
    if reference is None or measurement is reference or None in (measurement.max, reference.max):
        return ""
    value, reference_value = (
        float(item.format_statistic(statistic).lstrip("<>~")) for item in (measurement, reference)
    )
    is_exact = measurement.is_exact(statistic) and reference.is_exact(statistic)
    return f"{'' if is_exact else '~'}{value - reference_value:+z.1f}"


def _describe_surface(renderer: ThermogramRenderer) -> list[tuple[str, str]]:
    frame, overrides = renderer.measurements[0], build_surface(renderer.settings)
    surface = get_effective_surface(renderer.pair.calibration, overrides)
    emissivity = reflected = _UNKNOWN
    if surface.emissivity is not None:
        emissivity = f"{surface.emissivity:.2f}"
    if surface.reflected is not None:
        reflected = f"{from_celsius(surface.reflected, frame.unit):z.1f} {frame.unit_symbol}"
    suffix = " (set for this report)"
    return [
        ("Emissivity", emissivity + suffix * (overrides.emissivity is not None)),
        ("Reflected temp.", reflected + suffix * (overrides.reflected is not None)),
    ]


def _list_remarks(renderer: ThermogramRenderer) -> list[str]:
    image, remarks = renderer.sensor_image, []
    if caveat := get_caveat(renderer.pair.calibration):
        remarks.append(f"Temperatures are approximate: {caveat.rstrip('.')}.")
    if renderer.measurements[0].is_saturated:
        remarks.append(
            "Some readings are beyond the camera's range. "
            "< and > mark such a bound, and ≈ a figure that depends on one."
        )
    if excluded_count := np.count_nonzero(np.isnan(image.values)):
        subject = "1 pixel has" if excluded_count == 1 else f"{excluded_count:,} pixels have"
        remarks.append(f"{subject} no valid reading. The figures omit such pixels.")
    if get_registration_method(renderer.pair) is RegistrationMethod.FAILED:
        remarks.append("The two images could not be aligned, so the thermogram has no edges drawn.")
    return remarks


def _format_time(time: datetime | None) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S %Z").strip() if time else _UNKNOWN


def _format_camera(make_and_model: str) -> str:
    """Many models repeat the make, as in "FLIR Systems AB FLIR E5"."""
    words = make_and_model.split()
    folded = [word.casefold() for word in words]
    repeats = [index for index, word in enumerate(folded) if word in folded[:index]]
    return " ".join(words[repeats[0] if repeats else 0 :]) or _UNKNOWN


def _format_position(position: Position | None) -> str:
    if position is None:
        return _UNKNOWN
    latitude, longitude, altitude = position
    text = f"{abs(latitude):.6f}° {'NS'[latitude < 0]}, {abs(longitude):.6f}° {'EW'[longitude < 0]}"
    return text if altitude is None else f"{text}, {altitude:.0f} m"
