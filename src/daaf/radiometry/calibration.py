"""Conversion of sensor counts to degrees Celsius, as stated by a file or by its user."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from daaf.core.units import ZERO_CELSIUS, parse_input_unit, to_celsius
from daaf.errors import InputError, Parameter

# The water content of saturated air is exp() of this polynomial in degrees Celsius.
_WATER_SATURATION_POLYNOMIAL = 6.8455e-7, -2.7816e-4, 0.06939, 1.5587
_MIN_CELSIUS = 0.001 - ZERO_CELSIUS  # Absolute zero, plus the rounding error of float32.


class NoTemperatureError(InputError):
    """The counts of an infrared image cannot be converted to temperatures."""


@dataclass(frozen=True)
class SurfaceProperties:
    """The user's overrides of a file's measurement parameters. None keeps the file's value.

    Attributes:
        emissivity: The emissivity of the surface, in (0, 1].
        reflected: The reflected apparent temperature, in degrees Celsius.
    """

    emissivity: float | None = None
    reflected: float | None = None


class Calibration(Protocol):
    """A monotonically increasing mapping from sensor counts to temperatures."""

    def to_celsius(self, counts: np.ndarray, surface: SurfaceProperties) -> np.ndarray:
        """Return float32 degrees Celsius in the shape of `counts`; NaN where undefined."""


@runtime_checkable
class SurfaceCalibration(Protocol):
    """A `Calibration` that corrects for the surface."""

    def get_surface(self) -> SurfaceProperties:
        """Return the emissivity and the reflected temperature that the file states."""


@runtime_checkable
class LimitedCalibration(Protocol):
    """A `Calibration` that knows the camera's measuring range."""

    def compute_count_limits(self, surface: SurfaceProperties) -> tuple[float, float]:
        """Return the (low, high) counts at which readings are clipped; infinite if unknown."""


@dataclass(frozen=True)
class LinearCalibration:
    """Counts that encode the temperature `scale * count + offset`, in `unit`."""

    scale: float = 1.0
    unit: str = "C"
    offset: float = 0.0

    def to_celsius(self, counts: np.ndarray, surface: SurfaceProperties) -> np.ndarray:
        if surface != SurfaceProperties():
            raise InputError(
                t"{Parameter('emissivity')} and {Parameter('reflected')} need a FLIR, DJI or "
                t"Fluke radiometric file; values in a stated unit are taken as corrected already",
                code="surface_not_supported",
            )
        with np.errstate(over="ignore", invalid="ignore"):  # Nodata values may overflow.
            celsius = to_celsius(counts.astype(np.float32) * self.scale + self.offset, self.unit)
        # A count of zero kelvin is how a sensor or a mapping tool marks a missing pixel.
        return np.where(celsius > _MIN_CELSIUS, celsius, np.float32("nan"))


@dataclass(frozen=True)
class PlanckCalibration:
    """FLIR's radiometric model.

    A black body at T kelvin gives `r1 / (r2 * (exp(b / T) - f)) - o` counts. The sensor receives
    the object's emission and reflection, attenuated by the atmosphere and by any window in front
    of the lens, plus the emission of both. The fields are in the order of FLIR's camera record.

    Attributes:
        emissivity: The object's emissivity, in (0, 1].
        distance: The distance to the object, in meters.
        reflected_kelvin: The reflected apparent temperature.
        air_kelvin: The temperature of the atmosphere.
        window_kelvin: The temperature of the window.
        window_transmission: The window's transmission, in (0, 1].
        humidity: The relative humidity, as a fraction.
        r1, b, f, o, r2: The Planck constants of the sensor.
        alpha1, alpha2, beta1, beta2, x: The coefficients of the atmospheric transmission.
        clip_kelvin: The black body temperatures (low, high) beyond which readings are clipped.
    """

    emissivity: float
    distance: float
    reflected_kelvin: float
    air_kelvin: float
    window_kelvin: float
    window_transmission: float
    humidity: float
    r1: float
    b: float
    f: float
    alpha1: float
    alpha2: float
    beta1: float
    beta2: float
    x: float
    o: float
    r2: float
    clip_kelvin: tuple[float, float] | None = None

    def to_celsius(self, counts: np.ndarray, surface: SurfaceProperties) -> np.ndarray:
        emissivity = surface.emissivity or self.emissivity
        reflected_kelvin = (
            self.reflected_kelvin if surface.reflected is None else surface.reflected + ZERO_CELSIUS
        )
        with np.errstate(all="ignore"):
            air_transmission = self._compute_air_transmission()
            air_counts = self._compute_black_body_counts(self.air_kelvin)
            reflected_counts = self._compute_black_body_counts(reflected_kelvin)
            window_counts = self._compute_black_body_counts(self.window_kelvin)

            # Sum the radiation that the object does not emit, from the object toward the lens.
            background = (1 - air_transmission) * air_counts
            background += air_transmission * (1 - emissivity) * reflected_counts
            background *= self.window_transmission
            background += (1 - self.window_transmission) * window_counts

            object_gain = emissivity * air_transmission * self.window_transmission
            signal = (counts.astype(np.float32) - (background - self.o * object_gain)) / object_gain
            kelvin = self.b / np.log(self.r1 / self.r2 / signal + self.f)
            return np.where((signal > 0) & (kelvin > 0), kelvin - ZERO_CELSIUS, np.float32("nan"))

    def get_surface(self) -> SurfaceProperties:
        return SurfaceProperties(self.emissivity, self.reflected_kelvin - ZERO_CELSIUS)

    def compute_count_limits(self, surface: SurfaceProperties) -> tuple[float, float]:
        if self.clip_kelvin is None:
            return -np.inf, np.inf
        with np.errstate(all="ignore"):
            low, high = map(self._compute_black_body_counts, self.clip_kelvin)
        # The camera stores whole counts, so a clipped pixel may be just inside the exact limit.
        return (float(np.ceil(low)), float(np.floor(high))) if low < high else (-np.inf, np.inf)

    def _compute_black_body_counts(self, kelvin: float) -> float:
        return float(self.r1 / (self.r2 * (np.exp(np.divide(self.b, kelvin)) - self.f)) - self.o)

    def _compute_air_transmission(self) -> float:
        air_celsius = self.air_kelvin - ZERO_CELSIUS
        water_content = self.humidity * np.exp(
            np.polyval(_WATER_SATURATION_POLYNOMIAL, air_celsius)
        )
        first_term, second_term = (
            np.exp(-np.sqrt(self.distance) * (alpha + beta * np.sqrt(water_content)))
            for alpha, beta in ((self.alpha1, self.beta1), (self.alpha2, self.beta2))
        )
        return float(self.x * first_term + (1 - self.x) * second_term)


def get_effective_surface(
    calibration: Calibration | None, overrides: SurfaceProperties
) -> SurfaceProperties:
    """Return `overrides`, completed by the file's values. An unknown value stays None."""
    if not isinstance(calibration, SurfaceCalibration):
        return overrides
    stated = calibration.get_surface()
    reflected = stated.reflected if overrides.reflected is None else overrides.reflected
    return SurfaceProperties(overrides.emissivity or stated.emissivity, reflected)


def find_reached_limits(
    calibration: Calibration, surface: SurfaceProperties, counts: np.ndarray
) -> tuple[float, float]:
    """Return the (low, high) degrees Celsius at or beyond which a reading is only a bound.

    These are the camera's limits if its file states them, within those of an integer data type.
    A limit that `counts` do not reach is infinite.
    """
    low, high = -np.inf, np.inf
    if isinstance(calibration, LimitedCalibration):
        low, high = calibration.compute_count_limits(surface)
    # Other calibrations are fitted to one image, whose extremes then have the extreme counts.
    is_absolute = isinstance(calibration, LinearCalibration | LimitedCalibration)
    if is_absolute and counts.dtype.kind in "iu":
        low, high = max(low, np.iinfo(counts.dtype).min), min(high, np.iinfo(counts.dtype).max)
    is_reached = np.array([counts.min() <= low, counts.max() >= high])
    if not is_reached.any():
        return -np.inf, np.inf
    celsius = calibration.to_celsius(np.array([low, high], np.float64), surface)
    low, high = np.where(is_reached & np.isfinite(celsius), celsius, [-np.inf, np.inf]).tolist()
    return low, high


def select_calibration(embedded: Calibration | None, input_unit: str | None) -> Calibration:
    """Return a file's `embedded` calibration, or the one that `input_unit` states.

    Raises:
        NoTemperatureError: Both are None.
        InputError: Both are set and differ, or `input_unit` is malformed.
    """
    if input_unit is None:
        if embedded is None:
            raise NoTemperatureError(
                t"the infrared image has no calibration; if its values are temperatures, "
                t"set {Parameter('input_unit')} (C, F, K, or a step like 0.01K)",
                code="no_calibration",
            )
        return embedded
    stated = LinearCalibration(*parse_input_unit(input_unit))
    if embedded in (None, stated):
        return stated
    detail = f" (its unit is {embedded.unit})" if isinstance(embedded, LinearCalibration) else ""
    raise InputError(
        t"the infrared image has its own calibration{detail}; omit {Parameter('input_unit')}",
        code="calibration_conflict",
    )
