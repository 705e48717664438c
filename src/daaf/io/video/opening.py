"""Selection of the `Clip` class for a path, and of a frame rate for inputs without timing."""

from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path

from daaf.errors import InputError, Parameter
from daaf.io import list_images
from daaf.io.formats import count_pages, is_recording
from daaf.io.video import is_video
from daaf.io.video.clips import Clip, ImageSequenceClip, TiffStackClip, VideoClip
from daaf.io.video.recordings import open_recording

_DEFAULT_FRAME_RATE = Fraction(30)
_MIN_FPS, _MAX_FPS = 0.001, 1000


def open_clips(
    inputs: Sequence[tuple[Path, bool]], fps: float | None
) -> tuple[list[Clip], list[str]]:
    """Open the clips of one recording.

    Args:
        inputs: Each clip's path, and whether it is thermal.
        fps: The frame rate of inputs without timestamps. It defaults to the rate of another
            input, or to 30.

    Returns:
        One clip per input, and notes for the user.
    """
    timed_clips = [_open_timed_clip(path, is_thermal) for path, is_thermal in inputs]
    notes = []
    if fps is None:
        frame_rate = next((clip.frame_rate for clip in timed_clips if clip), _DEFAULT_FRAME_RATE)
        if not all(timed_clips):
            notes.append(
                f"the frame rate is assumed to be {float(frame_rate):g}; "
                "the fps option overrides it"
            )
    elif all(timed_clips):
        raise InputError(
            t"{Parameter('fps')} applies only to frame directories and TIFF stacks; "
            t"video files keep their own timing",
            code="fps_not_applicable",
        )
    elif not _MIN_FPS <= fps <= _MAX_FPS:
        raise InputError(
            t"expected {Parameter('fps')} between {_MIN_FPS} and {_MAX_FPS}; got {fps:g}",
            code="out_of_range",
        )
    else:
        frame_rate = Fraction(fps).limit_denominator(1001)
    clips = [
        clip or _open_untimed_clip(path, frame_rate)
        for clip, (path, _) in zip(timed_clips, inputs, strict=True)
    ]
    return clips, notes


def _open_timed_clip(path: Path, is_thermal: bool) -> Clip | None:
    """Return None if `path` has no timing of its own."""
    if is_recording(path):
        return open_recording(path)
    return VideoClip(path, is_thermal) if is_video(path) else None


def _open_untimed_clip(path: Path, frame_rate: Fraction) -> Clip:
    if is_recording(path) and (recording := open_recording(path, frame_rate)):
        return recording
    if path.is_dir():
        if not (frame_paths := list_images(path)):
            raise InputError(t"{path} contains no images", code="no_images")
        return ImageSequenceClip(frame_paths, frame_rate)
    if path.suffix.lower() in (".tif", ".tiff") and (page_count := count_pages(path)) > 1:
        return TiffStackClip(path, page_count, frame_rate)
    if not path.exists():
        raise InputError(t"{path}: no such file or directory", code="input_not_found")
    raise InputError(
        t"expected a video file, a directory of frames or a multi-page TIFF; got {path}",
        code="not_a_video",
    )
