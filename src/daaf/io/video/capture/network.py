"""Capture from a network camera with FFmpeg."""

import errno
import threading
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import av
from av.container import InputContainer

from daaf.errors import InputError
from daaf.io.video.capture.certificates import build_tls_options, check_certificate
from daaf.io.video.capture.connection import CaptureError, FrameCallback
from daaf.io.video.clips import MAX_FRAME_PIXELS
from daaf.io.video.conversion import FrameConverter

URL_SCHEMES = "rtsp", "rtsps", "http", "https", "rtmp", "rtmps", "udp", "tcp"
# Without the `file` protocol and the playlist formats, a server cannot reference local files.
_READ_OPTIONS = {
    "protocol_whitelist": ",".join([*URL_SCHEMES, "rtp", "tls", "httpproxy"]),
    "format_whitelist": "asf,flv,h264,hevc,jpeg_pipe,live_flv,matroska,mjpeg,mov,mpegts,mpjpeg,"
    "nut,rtsp",
    "rtsp_flags": "prefer_tcp",  # A lost UDP packet corrupts the image until the next keyframe.
    "analyzeduration": "500000",  # Microseconds.
    "fpsprobesize": "0",
    "max_pixels": str(MAX_FRAME_PIXELS),
}


@dataclass(frozen=True)
class NetworkCaptureConfig:
    timeout: float = 5.0
    """Seconds without data before the connection is closed."""
    max_keyframe_backlog: int = 3
    """Packets that may wait for the decoder when a keyframe arrives. More are dropped."""
    max_backlog: int = 600
    """Packets that may wait for the decoder at any time. More close the connection."""


class NetworkCapture:
    """An RTSP, HTTP, RTMP, UDP or TCP stream. TLS is always verified; see `build_tls_options`."""

    def __init__(
        self,
        url: str,
        is_thermal: bool,
        certificate_path: Path | None = None,
        config: NetworkCaptureConfig | None = None,
    ) -> None:
        self._url, self._is_thermal = url, is_thermal
        self._certificate_path = certificate_path
        self._config = config or NetworkCaptureConfig()
        self._converter: FrameConverter | None = None

    def read_frames(self, on_frame: FrameCallback, stop_event: threading.Event) -> None:
        """Call `on_frame` for each frame until `stop_event` is set, or raise `CaptureError`."""
        timeout = self._config.timeout
        options = _READ_OPTIONS | build_tls_options(self._url, self._certificate_path, timeout)
        self._converter = None  # The camera's color tags may have changed.
        try:
            with av.open(self._url, options=options, timeout=timeout) as container:
                self._read_packets(container, on_frame, stop_event)
        # FFmpeg's exceptions quote the URL, so they are not chained.
        except av.HTTPUnauthorizedError, av.HTTPForbiddenError:
            raise CaptureError("the user name or password is rejected", is_permanent=True) from None
        except av.ExitError:
            raise CaptureError(f"no response for {timeout:g} s") from None
        except av.InvalidDataError, av.ArgumentError:
            raise CaptureError("it is not a supported video stream") from None
        except av.FFmpegError as error:
            if error.errno == errno.EIO and self._converter is None:
                check_certificate(self._url, self._certificate_path, timeout)
            raise CaptureError(str(error.strerror)) from None
        except InputError as error:
            raise CaptureError(str(error), is_permanent=True, code=error.code) from None

    def _read_packets(
        self, container: InputContainer, on_frame: FrameCallback, stop_event: threading.Event
    ) -> None:
        stream = next((s for s in container.streams.video if s.codec_context is not None), None)
        if stream is None:
            raise CaptureError("it has no decodable video stream")
        stream.codec_context.options = {"max_pixels": str(MAX_FRAME_PIXELS)}
        # Decoding has its own thread, so that latency never accumulates in the socket's buffer.
        decoder = ThreadPoolExecutor(1)
        backlog: deque[Future[None]] = deque()
        try:
            for packet in container.demux(stream):
                if stop_event.is_set():
                    return
                if not packet.size:  # It would flush old frames from the decoder.
                    continue
                while backlog and backlog[0].done():
                    backlog.popleft().result()
                if packet.is_keyframe and len(backlog) > self._config.max_keyframe_backlog:
                    backlog = deque(future for future in backlog if not future.cancel())
                if len(backlog) > self._config.max_backlog:
                    raise CaptureError("packets arrive faster than they can be decoded")
                backlog.append(decoder.submit(self._decode_packet, stream, packet, on_frame))
        finally:
            decoder.shutdown(cancel_futures=True)
        raise CaptureError("the stream ended")

    def _decode_packet(
        self, stream: av.VideoStream, packet: av.Packet, on_frame: FrameCallback
    ) -> None:
        with suppress(av.InvalidDataError):  # Normal before the first keyframe and after a loss.
            for frame in stream.decode(packet):
                if not self._converter or self._converter.size != (frame.width, frame.height):
                    self._converter = FrameConverter(frame, "its stream")
                convert = self._converter.to_thermal if self._is_thermal else self._converter.to_rgb
                on_frame(partial(convert, frame))
