"""Full-size results and rig files for a request's options."""

from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from daaf.app.cancellation import JobHandle
from daaf.app.config import DEFAULT_CONFIG, AppConfig
from daaf.app.loading import LoadedPair, get_clip_paths, get_rig, load_inputs
from daaf.app.options import DEFAULT_MODEL, MANUAL_ALIGNMENT, FusionOptions, PairInputs
from daaf.app.storage import FileStore
from daaf.fuser import Fuser
from daaf.io import write_image
from daaf.jobs.video import fuse_video

_MAX_STEM_LENGTH = 50  # Characters, which leaves room for the style and the suffix.


class FusionService:
    """Caches models and registered pairs, and writes results under `directory`.

    It holds no per-client state. Uploads are immutable, so their paths serve as cache keys.
    """

    def __init__(self, directory: Path, config: AppConfig = DEFAULT_CONFIG) -> None:
        self.config = config
        self.store = FileStore(directory, config.max_stored_results)
        self.load_pair = lru_cache(maxsize=2)(self._load_pair_uncached)
        self._load_fuser = cache(Fuser)

    def get_fuser(self, options: FusionOptions) -> Fuser:
        """Return a fuser with the model and settings of `options`, but without their geometry."""
        fuser = self._load_fuser(options.model_name)
        return fuser.with_settings(**options.settings.get_non_defaults())

    def get_geometry_settings(self, options: FusionOptions) -> dict[str, Any]:
        """Return the keyword of `Settings` that gives the geometry of `options`."""
        if options.inputs.alignment == MANUAL_ALIGNMENT or options.adjustment:
            loaded = self.load_pair(options.inputs)
            if not loaded.alignment_error:
                return {"rig": get_rig(loaded.apply_adjustment(options.adjustment))}
        return options.inputs.get_registration_settings()

    def write_rig(self, options: FusionOptions) -> Path:
        """Write the rig, including its manual adjustment, and return the path."""
        loaded = self.load_pair(options.inputs)
        loaded.require_registration()
        rig = get_rig(loaded.apply_adjustment(options.adjustment))
        with self.store.create_subdirectory() as directory:
            rig.save(directory / "rig.json")
        return directory / "rig.json"

    def write_result(
        self, options: FusionOptions, job: JobHandle, use_cache: bool = True
    ) -> tuple[Path, list[str]]:
        """Fuse at full size into a PNG, a GeoTIFF or an MP4.

        Args:
            options: The request.
            job: Receives the progress, and cancels the work.
            use_cache: False for single-use uploads, which would evict the web UI's pair.

        Returns:
            The path, which is not yet registered with the store, and any notes on a clip.
        """
        inputs, fuser = options.inputs, self.get_fuser(options)
        load_pair = self.load_pair if use_cache else self._load_pair_uncached
        stem = (inputs.visible or inputs.infrared or Path("demo")).stem[:_MAX_STEM_LENGTH]
        style = options.settings.style
        stem += "-fused" if style == "natural" else f"-{style}"
        with self.store.create_subdirectory() as directory:
            if clip_paths := get_clip_paths(inputs):
                fuser = fuser.with_settings(**self.get_geometry_settings(options))
                path = directory / f"{stem}.mp4"
                report = fuse_video(fuser, *clip_paths, path, progress=job.report_progress)
                return path, [self.store.redact_paths(note) for note in report.notes]
            loaded = load_pair(inputs)
            if not options.settings.is_thermogram:
                loaded.require_registration()
            pair = loaded.apply_adjustment(options.adjustment)
            result = fuser.render_pair(job.make_cancelable(pair))
            path = directory / f"{stem}.{'tif' if result.georeference else 'png'}"
            write_image(path, result.rgb, like=result)
            return path, []

    def _load_pair_uncached(self, inputs: PairInputs) -> LoadedPair:
        return load_inputs(self._load_fuser(DEFAULT_MODEL), inputs, self.config)
