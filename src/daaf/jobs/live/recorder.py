"""Recording of live frames to a video file."""

from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

from daaf.io.video.writer import LIVE_FRAME_RATE, record_video
from daaf.jobs.live import LiveFrame


@contextmanager
def open_recorder(path: Path) -> Generator[Callable[[LiveFrame], None]]:
    """Yield a function that records a frame at its `time`. The first frame replaces `path`."""
    # On its own thread, encoding overlaps fusion, and no KeyboardInterrupt aborts a write.
    with record_video(path) as writer, ThreadPoolExecutor(1) as encoder:
        pending_write: Future[None] | None = None

        def record_frame(frame: LiveFrame) -> None:
            nonlocal pending_write
            if pending_write:
                pending_write.result()
            time, duration = Fraction(frame.time), 1 / LIVE_FRAME_RATE
            pending_write = encoder.submit(
                writer.write_frame, frame.rgb, time, duration, writer.frame_count
            )

        yield record_frame
        if pending_write:
            pending_write.result()
