"""Files that cover all shots: the PDF report, the measurements and the annotations."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from daaf.app.cancellation import JobHandle
from daaf.app.loading import get_clip_paths
from daaf.app.options import FusionOptions
from daaf.app.readings import measure_pair
from daaf.app.service import FusionService
from daaf.errors import DaafError
from daaf.io import read_thermal
from daaf.jobs.measure import write_measurements
from daaf.jobs.report import write_report
from daaf.jobs.shots import Shot
from daaf.thermography.annotations import Annotation, write_annotations
from daaf.thermography.measurement import Measurement
from daaf.thermography.thermal_only import create_thermal_only_pair

type ShotErrors = dict[str, DaafError]  # Why a shot was omitted, by its name.


@dataclass(frozen=True)
class AnnotatedShot:
    """A shot's options, which include its regions, and its note."""

    options: FusionOptions
    note: str

    @property
    def infrared(self) -> Path:
        assert self.options.inputs.infrared
        return self.options.inputs.infrared

    def to_annotation(self) -> Annotation:
        settings = self.options.settings
        regions = settings.spots + settings.boxes
        return Annotation(regions, None, settings.emissivity, settings.reflected, self.note.strip())


@dataclass(frozen=True)
class Inspection:
    """A report's title, and its shots by their unique names."""

    title: str
    shots: dict[str, AnnotatedShot]

    def get_annotations(self) -> dict[str, Annotation]:
        return {name: shot.to_annotation() for name, shot in self.shots.items()}


def _export_report(
    service: FusionService, inspection: Inspection, path: Path, job: JobHandle
) -> ShotErrors:
    shots = []
    for name, shot in inspection.shots.items():
        job.raise_if_canceled()
        # The annotation holds the regions.
        settings = replace(shot.options.settings, spots=(), boxes=()).get_non_defaults()
        settings |= service.get_geometry_settings(shot.options)
        shots.append(Shot(shot.infrared, shot.options.inputs.visible, name, settings))
    return write_report(
        shots,
        path,
        annotations=inspection.get_annotations(),
        title=inspection.title,
        model=next(iter(inspection.shots.values())).options.model_name,
        progress=job.report_progress,
    ).errors


def _export_measurements(
    service: FusionService, inspection: Inspection, path: Path, job: JobHandle
) -> ShotErrors:
    measurements: list[Measurement] = []
    errors: ShotErrors = {}
    for index, (name, shot) in enumerate(inspection.shots.items()):
        job.report_progress(index, len(inspection.shots))
        try:
            if get_clip_paths(shot.options.inputs):
                pair = service.load_pair(shot.options.inputs).pair
            else:  # Measuring needs no registration.
                pair = create_thermal_only_pair(read_thermal(shot.infrared))
            measurements += [
                replace(item, file=name) for item in measure_pair(pair, shot.options.settings)
            ]
        except DaafError as error:
            errors[name] = error
    write_measurements(path, measurements)
    return errors


def _export_annotations(
    _service: FusionService, inspection: Inspection, path: Path, _job: JobHandle
) -> ShotErrors:
    write_annotations(path, inspection.get_annotations())
    return {}


type _Exporter = Callable[[FusionService, Inspection, Path, JobHandle], ShotErrors]

# For each kind of export, its file name and the function that writes it.
EXPORTERS: dict[str, tuple[str, _Exporter]] = {
    "report": ("report.pdf", _export_report),
    "measurements": ("measurements.csv", _export_measurements),
    "annotations": ("annotations.csv", _export_annotations),
}
