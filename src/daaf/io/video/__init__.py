"""Video input and output. Only the submodules import PyAV, which is slow to load."""

import os
from pathlib import Path

from daaf.io import list_images

VIDEO_SUFFIXES = frozenset(
    {
        ".264", ".265", ".3gp", ".asf", ".avi", ".flv", ".h264", ".h265", ".hevc", ".m2ts", ".m4v",
        ".mjpeg", ".mjpg", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".nut", ".ogv",
        ".ts", ".webm", ".wmv", ".y4m", ".csq", ".seq",
    }
)  # fmt: skip


def is_video(path: str | os.PathLike) -> bool:
    """Return whether `path`, which need not exist, has a video suffix and is not a directory."""
    return Path(path).suffix.lower() in VIDEO_SUFFIXES and not Path(path).is_dir()


def contains_only_clips(directory: Path, recursive: bool, output_directory: Path) -> bool:
    """Return whether `directory` has video files and no images, ignoring `output_directory`."""
    clip_paths = list_images(directory, recursive, [output_directory], VIDEO_SUFFIXES)
    return bool(clip_paths) and not list_images(directory, recursive, [output_directory])
