"""Resource limits of the server."""

from dataclasses import dataclass


@dataclass(frozen=True)
class AppConfig:
    """Resource limits of the server.

    Attributes:
        worker_count: Threads in each of three pools: previews, downloads and `POST /fuse`. A
            canceled job runs to the end of its tile, so one thread would delay the next job.
        max_pending_requests: Running and queued `POST /fuse` requests. Each holds up to four open
            files.
        max_stored_results: Older results are deleted.
        preview_side: Longer side of a preview, in pixels.
        thumbnail_side: Longer side of an upload's thumbnail, in pixels.
        max_leading_blank_frames: Frames of a clip that are searched for one that is not blank.
    """

    worker_count: int = 4
    max_pending_requests: int = 128
    max_stored_results: int = 16
    preview_side: int = 1280
    thumbnail_side: int = 240
    max_leading_blank_frames: int = 90


DEFAULT_CONFIG = AppConfig()
