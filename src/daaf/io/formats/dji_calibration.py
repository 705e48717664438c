"""DJI temperatures from dji-thermal-cli, which is an optional extra because it is AGPL."""

from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from daaf.errors import MissingExtraError, require_extra
from daaf.radiometry.calibration import NoTemperatureError, SurfaceProperties

_PACKAGE = "dji_thermal_cli"
_INVALID_CELSIUS = -273.0  # The package returns absolute zero for a pixel without a temperature.
_MAX_TABLE_ERROR_CELSIUS = 0.1


def is_installed() -> bool:
    """Return whether dji-thermal-cli can be imported."""
    return find_spec(_PACKAGE) is not None


@dataclass(frozen=True, eq=False)
class DjiCalibration:
    """The calibration of the DJI file at `path`, whose raw plane is `counts`.

    The package converts only whole files. Its result is cached as a lookup table from counts to
    temperatures, which also applies to a rotated or resized plane.
    """

    path: Path
    counts: np.ndarray = field(repr=False)
    _lookup_tables: dict[SurfaceProperties, np.ndarray] = field(default_factory=dict, repr=False)
    _parameters: dict[SurfaceProperties, dict[str, Any]] = field(default_factory=dict, repr=False)

    def to_celsius(self, counts: np.ndarray, surface: SurfaceProperties) -> np.ndarray:
        if surface not in self._lookup_tables:
            self._lookup_tables[surface] = self._build_lookup_table(self._measure_file(surface))
        table = self._lookup_tables[surface]
        if counts.dtype != np.uint16:
            counts = np.nan_to_num(counts).clip(0, len(table) - 1).round().astype(np.uint16)
        return table.take(counts)

    def get_surface(self) -> SurfaceProperties:
        if (no_overrides := SurfaceProperties()) not in self._parameters:
            self._measure_file(no_overrides)
        parameters = self._parameters[no_overrides]
        return SurfaceProperties(parameters.get("emissivity"), parameters.get("reflection"))

    def _measure_file(self, surface: SurfaceProperties) -> np.ndarray:
        try:
            require_extra("dji", _PACKAGE)
        except MissingExtraError as error:
            raise NoTemperatureError(
                t"DJI temperatures need an extra: {error}", code="missing_extra"
            ) from None
        import dji_thermal_cli as dji

        try:
            settings = dji.Settings(emissivity=surface.emissivity, reflected_temp=surface.reflected)
            measurement = dji.measure(self.path, settings)
            self._parameters[surface] = measurement.params
            return measurement.temperature
        except Exception as error:  # The package has no single exception type for a bad file.
            path, reason = self.path, " ".join(str(error).split())
            raise NoTemperatureError(
                t"dji-thermal-cli cannot measure {path}: {reason}", code="invalid_calibration"
            ) from error

    def _build_lookup_table(self, celsius: np.ndarray) -> np.ndarray:
        """Interpolate a temperature for each 16-bit count, clamped to the file's extremes."""
        table = np.full(1 << 16, np.nan, np.float32)
        is_consistent = celsius.shape == self.counts.shape
        if is_consistent:
            table[self.counts] = celsius
            max_error = np.abs(table.take(self.counts) - celsius).max()
            is_consistent = max_error <= _MAX_TABLE_ERROR_CELSIUS
        if not is_consistent:
            path = self.path
            raise NoTemperatureError(
                t"{path}: its temperatures do not follow its raw plane", code="invalid_calibration"
            )
        known_counts = np.flatnonzero(np.isfinite(table))
        table = np.interp(np.arange(len(table)), known_counts, table[known_counts]).astype(
            np.float32
        )
        return np.where(table > _INVALID_CELSIUS, table, np.float32("nan"))
