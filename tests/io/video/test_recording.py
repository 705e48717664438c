"""A live recording that a full disk interrupts."""

from fractions import Fraction

import av
import numpy as np
import pytest

from daaf.errors import OutputError
from daaf.io.video.writer import record_video


def record_frames(path, frame_count):
    with record_video(path) as writer:
        for index in range(frame_count):
            frame = np.full((48, 64, 3), index, np.uint8)
            writer.write_frame(frame, Fraction(index, 30), Fraction(1, 30), index)


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_recording_opens_wherever_the_disk_fills(tmp_path, suffix):
    resource = pytest.importorskip("resource")
    path, limits = tmp_path / f"out.{suffix}", resource.getrlimit(resource.RLIMIT_FSIZE)
    for byte_count in range(3000, 4000, 40):  # More than one fragment, with its header.
        resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, limits[1]))
        try:
            with pytest.raises(OutputError, match="File too large"):
                record_frames(path, 200)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        with av.open(str(path)) as container:
            assert sum(packet.size > 0 for packet in container.demux()) >= 15
