"""Calibrations that a file determines only approximately, and that warn when they are used."""

import warnings
from dataclasses import dataclass

import numpy as np

from daaf.errors import NoDegreesWarning
from daaf.radiometry.calibration import Calibration, SurfaceProperties


class ApproximateTemperatureWarning(NoDegreesWarning):
    """A result has approximate temperatures, because the input has no exact calibration."""


@dataclass(frozen=True)
class ApproximateCalibration:
    """A `Calibration` that issues an `ApproximateTemperatureWarning` with its `caveat`.

    Attributes:
        estimate: The best mapping that the file supports.
        caveat: One sentence on what is approximate, for users.
    """

    estimate: Calibration
    caveat: str

    def to_celsius(self, counts: np.ndarray, surface: SurfaceProperties) -> np.ndarray:
        celsius = self.estimate.to_celsius(counts, surface)
        message = f"temperatures are approximate: {self.caveat}"
        warnings.warn(message, ApproximateTemperatureWarning, stacklevel=1)
        return celsius


def get_caveat(calibration: Calibration | None) -> str | None:
    """Return why the temperatures of `calibration` are approximate, or None if they are not."""
    return calibration.caveat if isinstance(calibration, ApproximateCalibration) else None
