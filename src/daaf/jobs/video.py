"""Fusion of one recording into a video file."""

import math
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import islice
from os import PathLike
from pathlib import Path

import numpy as np

from daaf.align import RegistrationMethod
from daaf.core.contact_sheet import build_comparison
from daaf.errors import AlignmentError, InputError, Parameter
from daaf.fuser import Fuser
from daaf.fusion.registered_pair import RegisteredPair, read_whole
from daaf.fusion.temperature import convert_to_temperature, validate_range
from daaf.io import Photo, Thermal, check_output, read_photo, read_thermal
from daaf.io.atomic import remove_partial_files
from daaf.io.formats import is_recording
from daaf.io.video.clips import Frame
from daaf.io.video.split import SplitClip
from daaf.io.video.synchronization import FramePairSource, SynchronizedClips
from daaf.io.video.thermal_only import ThermalOnlyClip
from daaf.io.video.writer import get_container_format, write_video
from daaf.jobs.video_pipeline import DecodedPair, defer_interrupt, run_pipeline
from daaf.settings import Settings
from daaf.stream import Stream
from daaf.thermography.thermal_only import get_registration_method, is_thermal_only


@dataclass
class VideoReport:
    frames: int = 0
    """The number of frames written."""
    notes: list[str] = field(default_factory=list)
    """Messages for the user, such as a difference between the clips' lengths."""
    alignment: str = ""
    """A short description of the last frame's registration."""


class Interrupted(KeyboardInterrupt):
    """Raised on Ctrl-C, after the frames counted in `report` were saved as a playable file."""

    def __init__(self, report: VideoReport, output: Path) -> None:
        super().__init__(f"interrupted; {output} contains the first {report.frames} frames")
        self.report = report


def fuse_video(
    fuser: Fuser,
    infrared: str | PathLike[str],
    visible: str | PathLike[str] | None,
    output: str | PathLike[str],
    *,
    offset: float = 0.0,
    fps: float | None = None,
    split: str | None = None,
    compare: bool = False,
    overwrite: bool = False,
    progress: Callable[[int, int | None], None] | None = None,
) -> VideoReport:
    """Write one fused frame for each visible frame, with the visible clip's timing and audio.

    Args:
        fuser: The model and settings.
        infrared: A video file, FLIR recording, directory of frames or multi-page TIFF.
        visible: Likewise. It may be None for a thermogram, which is the default for a FLIR
            recording alone, and must be None with `split`.
        output: An .mp4, .m4v, .mov or .mkv path.
        offset: Seconds by which the thermal clip starts after the visible clip.
        fps: The frame rate of an input without timestamps.
        split: The thermal half of a clip with both modalities: left, right, top or bottom.
        compare: Write the two inputs beside the fused image.
        overwrite: Replace an existing `output`. An input is never replaced.
        progress: Called after each frame with the count so far, and the total or None.

    Raises:
        InputError: An argument is invalid, or a clip is unreadable. No file is written.
        AlignmentError: The clips cannot be registered. No file is written.
        OutputError: `output` exists or cannot be written.
        Interrupted: Ctrl-C was pressed. `output` contains the frames fused until then.
    """
    has_default_style = fuser.settings.style == Settings.style
    if visible is None and split is None and has_default_style and is_recording(Path(infrared)):
        fuser = fuser.with_settings(style="thermogram")
    output, settings = Path(output), fuser.settings
    get_container_format(output)
    check_output(output, [infrared, visible], overwrite)
    remove_partial_files([output])
    source = _open_source(settings, Path(infrared), visible, offset, fps, split)
    first_pair = load_first_registered_pair(fuser, source)
    with closing(_iter_range_candidates(settings, source, first_pair)) as pairs:
        validate_range(settings, pairs)

    stream = Stream(fuser)
    if get_registration_method(first_pair) is not RegistrationMethod.FAILED:
        stream.alignment = first_pair.alignment
    fuse_frame = _create_comparison_renderer(stream, first_pair) if compare else stream
    drop_unmatched = settings.crop  # Cropping applies in time as well as in space.
    total_count = None if drop_unmatched else source.reference_clip.frame_count
    decoded_pairs = _iter_decoded_pairs(source, drop_unmatched)

    is_interrupted = False
    with defer_interrupt() as interrupt, write_video(output, source.reference_clip) as writer:
        with closing(run_pipeline(decoded_pairs, fuse_frame, writer)) as fused_counts:
            for fused_count in fused_counts:
                if progress:
                    progress(fused_count, total_count)
                if is_interrupted := interrupt.is_set():
                    break
        if not (is_interrupted or drop_unmatched):
            writer.write_remaining_audio()
    if is_interrupted:
        raise Interrupted(VideoReport(writer.frame_count), output)
    notes = source.get_notes(drop_unmatched) + writer.notes
    return VideoReport(writer.frame_count, notes, str(stream.alignment or first_pair.alignment))


def load_first_registered_pair(
    fuser: Fuser, source: FramePairSource, max_attempts: int = 6, frame_step: int = 15
) -> RegisteredPair:
    """Return the first pair of frames that can be registered.

    Clips often start black or blurred, so every `frame_step`-th pair is tried, up to
    `max_attempts` pairs.

    Raises:
        AlignmentError: No attempt succeeded, and the style is not the thermogram.
        InputError: The clips do not overlap in time.
    """
    last_error = None
    with closing(source.iter_pairs()) as pairs:
        matched_pairs = ((thermal, reference) for thermal, reference in pairs if thermal)
        for thermal, reference in islice(matched_pairs, 0, max_attempts * frame_step, frame_step):
            inputs = thermal.load(), None if reference is thermal else reference.load()
            try:
                return fuser.load_pair(*inputs, must_register=True)
            except AlignmentError as error:
                last_error = error
    if last_error and fuser.settings.is_thermogram:
        return fuser.load_pair(*inputs)
    offset = float(source.offset)
    raise last_error or InputError(
        t"the two clips do not overlap in time with {Parameter('offset')} {offset:g}",
        code="no_temporal_overlap",
    )


def _open_source(
    settings: Settings,
    infrared: Path,
    visible: str | PathLike[str] | None,
    offset: float,
    fps: float | None,
    split: str | None,
) -> FramePairSource:
    if not math.isfinite(offset):
        raise InputError(
            t"expected {Parameter('offset')} to be a finite number of seconds; got {offset}",
            code="invalid_offset",
        )
    if split is not None:
        if visible is not None or offset:
            raise InputError(
                t"{Parameter('split')} takes one clip with both modalities, "
                t"and no {Parameter('offset')}",
                code="split_conflict",
            )
        return SplitClip(infrared, split, fps)
    if visible is not None:
        return SynchronizedClips(infrared, Path(visible), Fraction(offset).limit_denominator(), fps)
    if not is_thermal_only(visible, settings):
        raise InputError(
            t"a video needs two clips or two directories of frames, the infrared first; "
            t"for one clip with both modalities, set {Parameter('split')}",
            code="visible_clip_required",
        )
    if offset:
        raise InputError(
            t"{Parameter('offset')} applies only to two clips", code="offset_not_applicable"
        )
    return ThermalOnlyClip(infrared, fps)


def _iter_range_candidates(
    settings: Settings, source: FramePairSource, first_pair: RegisteredPair
) -> Generator[RegisteredPair]:
    """Yield every thermal frame: a locked range may be meant for an object that appears later."""
    yield convert_to_temperature(first_pair, settings)
    visible = Photo(read_whole(first_pair.visible)[0])
    with closing(source.iter_pairs()) as pairs:
        for thermal_frame, _ in pairs:
            if thermal_frame:
                pair = RegisteredPair.from_images(read_thermal(thermal_frame.load()), visible)
                yield convert_to_temperature(pair, settings)


def _iter_decoded_pairs(source: FramePairSource, drop_unmatched: bool) -> Iterator[DecodedPair]:
    previous_thermal_frame, thermal = None, None
    for thermal_frame, reference_frame in source.iter_pairs():
        if thermal_frame is not previous_thermal_frame:  # A slow camera's frames repeat.
            thermal = _load_thermal(thermal_frame) if thermal_frame else None
            previous_thermal_frame = thermal_frame
        if thermal_frame is None and drop_unmatched:
            continue
        visible = None if reference_frame is thermal_frame else read_photo(reference_frame.load())
        yield DecodedPair(thermal, visible, reference_frame)


def _load_thermal(frame: Frame) -> np.ndarray | Thermal:
    """Arrays are left to `Stream`, which applies one false-color palette to all of them."""
    source = frame.load()
    return source if isinstance(source, np.ndarray) else read_thermal(source)


def _create_comparison_renderer(
    stream: Stream, first_pair: RegisteredPair
) -> Callable[[np.ndarray | Thermal | None, Photo | None], np.ndarray]:
    """Wrap `stream` to return the thermal, visible and fused images side by side."""
    assert first_pair.thermal
    black_thermal = np.zeros(first_pair.thermal.size[::-1], np.uint8)
    default_rgb = read_whole(first_pair.visible)[0]

    def render_comparison(
        thermal: np.ndarray | Thermal | None, visible: Photo | None
    ) -> np.ndarray:
        fused_image = stream(thermal, visible)
        normalized_thermal = black_thermal if stream.infrared is None else stream.infrared
        if visible is None and isinstance(thermal, Thermal):
            visible = thermal.photo
        rgb = visible.rgb if visible else default_rgb
        return build_comparison(normalized_thermal, rgb, fused_image)

    return render_comparison
