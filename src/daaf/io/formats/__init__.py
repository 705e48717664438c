"""Decoding of image files, with one module per format. `registry` explains how to add one.

The functions here raise only `InputError` for a bad file, with its path in the message.
"""

import logging
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

from daaf.core.geometry import Size
from daaf.errors import InputError
from daaf.io.formats import recording
from daaf.io.formats.registry import select_reader
from daaf.io.formats.timeline import Timeline, estimate_frame_rate, iter_timed_frames
from daaf.io.geo.sidecars import find_mask_path, read_sidecar_text
from daaf.io.images import DecodedImage
from daaf.io.masks import find_nonzero_pixels, intersect_masks

_MAX_REASON_LENGTH = 160

# Without a handler, these libraries' warnings about malformed files would reach standard error.
for _library_name in ("tifffile", "imagecodecs"):
    logging.getLogger(_library_name).addHandler(logging.NullHandler())


def decode_file(path: Path) -> DecodedImage:
    """Decode the first image of a file, with the nodata value and mask of its sidecars."""
    with translate_errors(path):
        return _apply_sidecars(select_reader(path).module.decode_file(path), path)


def read_image_size(path: Path) -> Size:
    """Read the stored (width, height) from a file's header."""
    with translate_errors(path):
        return select_reader(path).module.read_size(path)


def decode_pillow(image: Any) -> DecodedImage:
    """Decode a Pillow image, which may not have loaded its file yet."""
    from daaf.io.formats import pillow

    with translate_errors(getattr(image, "filename", "") or "the Pillow image"):
        return pillow.decode_image(image)


def is_tiff(path: Path) -> bool:
    """Return whether the content of `path` is TIFF."""
    with translate_errors(path):
        return select_reader(path).module_name == "tiff"


def count_pages(path: Path) -> int:
    """Return the number of images in a TIFF stack, or 1 for any other format."""
    if not is_tiff(path):
        return 1
    from daaf.io.formats import tiff

    with translate_errors(path):
        return tiff.count_pages(path)


def decode_pages(path: Path) -> Iterator[DecodedImage]:
    """Decode the images of a TIFF stack lazily."""
    from daaf.io.formats import tiff

    with translate_errors(path):
        yield from tiff.decode_pages(path)


def is_recording(path: Path) -> bool:
    """Return whether `path` is a readable FLIR .fff, .seq or .csq file, whatever its suffix."""
    try:
        return select_reader(path).module_name == "recording"
    except InputError, OSError:
        return False


def iter_recording_frames(path: Path) -> Iterator[recording.RecordingFrame]:
    """Yield the frames of a FLIR recording without decoding their pixels."""
    with translate_errors(path):
        yield from recording.iter_frames(path)


def decode_frame(frame: recording.RecordingFrame) -> DecodedImage:
    """Decode one frame of a FLIR recording."""
    with translate_errors(frame.label):
        return recording.decode_frame(frame)


def read_timeline(path: Path) -> Timeline:
    """Measure a FLIR recording from the headers of all its frames."""
    frame_rate = estimate_frame_rate(iter_recording_frames(path))
    timed_frames = iter_timed_frames(iter_recording_frames(path), frame_rate or Fraction(1))
    [(last_frame, _, end_time)] = deque(timed_frames, maxlen=1)
    return Timeline(last_frame.index + 1, frame_rate, end_time if frame_rate else None)


@contextmanager
def translate_errors(source: object) -> Generator[None]:
    """Convert a decoder's exceptions to an `InputError` whose message starts with `source`."""
    try:
        yield
    except InputError as error:
        raise InputError(t"{source}: " + error.template, code=error.code) from None
    except MemoryError as error:
        raise InputError(t"{source}: not enough memory to read it", code="out_of_memory") from error
    except ImportError:
        raise
    except Exception as error:  # Decoders raise almost any exception type on corrupt data.
        if isinstance(error, OSError) and error.filename:
            reason = error.strerror
            raise InputError(t"{source}: {reason}", code="unreadable_file") from error
        reason = " ".join(str(error).split())[:_MAX_REASON_LENGTH] or type(error).__name__
        raise InputError(
            t"{source}: damaged or cut short ({reason})", code="corrupt_file"
        ) from error


def _apply_sidecars(image: DecodedImage, path: Path) -> DecodedImage:
    if nodata := read_sidecar_text(path, "PAMRasterBand/NoDataValue"):
        image = replace(image, nodata=float(nodata))
    if mask_path := find_mask_path(path):
        with translate_errors(mask_name := mask_path.name):
            mask = select_reader(mask_path).module.decode_file(mask_path).pixels
        mask_size, size = mask.shape[1::-1], image.pixels.shape[1::-1]
        if mask_size != size:
            raise InputError(
                t"its mask, {mask_name}, is {mask_size:size}; expected {size:size}",
                code="mask_size_mismatch",
            )
        image = replace(image, mask=intersect_masks(image.mask, find_nonzero_pixels(mask)))
    return image
