"""Concurrent decoding, fusion and encoding of a video's frames."""

import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import numpy as np

from daaf.errors import InputError
from daaf.io import Photo, Thermal
from daaf.io.video.clips import Frame
from daaf.io.video.writer import VideoWriter

_QUEUE_LENGTH = 3  # Frames in the decoding queue, and in the encoding queue.


class DecodedPair(NamedTuple):
    thermal: np.ndarray | Thermal | None
    visible: Photo | None
    reference_frame: Frame
    """Provides the output frame's timing."""


def run_pipeline(
    decoded_pairs: Iterator[DecodedPair],
    fuse_frame: Callable[[np.ndarray | Thermal | None, Photo | None], np.ndarray],
    writer: VideoWriter,
) -> Generator[int]:
    """Fuse on the calling thread, while one thread advances `decoded_pairs` and another encodes.

    Yields:
        The number of frames fused so far. Closing the generator waits until all are written.
    """
    with ThreadPoolExecutor(1) as decoder, ThreadPoolExecutor(1) as encoder:
        reads = deque(decoder.submit(next, decoded_pairs, None) for _ in range(_QUEUE_LENGTH))
        writes: deque[Future[None]] = deque()
        frame_number = 0
        try:
            while pair := reads.popleft().result():
                reads.append(decoder.submit(next, decoded_pairs, None))
                frame_number += 1
                try:
                    rgb = fuse_frame(pair.thermal, pair.visible)
                except InputError as error:
                    raise InputError(
                        t"frame {frame_number}: {error}", code="frame_failed"
                    ) from error
                frame = pair.reference_frame
                writes.append(
                    encoder.submit(writer.write_frame, rgb, frame.time, frame.duration, frame.index)
                )
                if len(writes) > _QUEUE_LENGTH:
                    writes.popleft().result()
                yield frame_number
        finally:
            for write in writes:
                write.result()


@contextmanager
def defer_interrupt() -> Generator[threading.Event]:
    """Make SIGINT set the yielded event, so that no `KeyboardInterrupt` aborts a write.

    This has no effect outside the main thread, or if the program has its own SIGINT handler.
    """
    interrupt = threading.Event()
    is_main_thread = threading.current_thread() is threading.main_thread()
    with ExitStack() as stack:
        if is_main_thread and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            stack.callback(signal.signal, signal.SIGINT, signal.default_int_handler)
            signal.signal(signal.SIGINT, lambda *_: interrupt.set())
        yield interrupt
