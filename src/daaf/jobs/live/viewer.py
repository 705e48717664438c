"""A loopback Motion JPEG server for live frames. OpenCV's headless build cannot open a window."""

import re
import socket
import threading
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import override

import cv2
import numpy as np

from daaf.errors import OutputError

_LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
_INDEX_HTML = b"""<!doctype html><html lang="en"><meta charset="utf-8"><title>DAAF live</title>
<body style="margin:0;background:#000;color:#fff"><img src="/stream" alt="The fused image"
style="display:block;width:100vw;height:100vh;object-fit:contain"></body></html>"""
_MULTIPART_FRAME = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n"
_JPEG_QUALITY = 90
_SEND_BUFFER_SIZE = 1 << 16  # Small, so that a slow client skips frames and does not lag.
_SHUTDOWN_POLL_INTERVAL = 0.1  # Seconds.


class ViewerServer(ThreadingTCPServer):
    """Serves the latest frame to any number of clients on 127.0.0.1, at `url`."""

    daemon_threads = allow_reuse_address = True

    def __init__(self, port: int) -> None:
        self._state_changed = threading.Condition()
        self._latest_rgb: np.ndarray | None = None
        self._is_closed = False
        super().__init__(("127.0.0.1", port), _RequestHandler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}/"

    def publish_frame(self, rgb: np.ndarray) -> None:
        with self._state_changed:
            self._latest_rgb = rgb
            self._state_changed.notify_all()

    def iter_frames(self) -> Iterator[np.ndarray]:
        """Yield the latest frame whenever it changes, until the server is closed."""
        rgb = None
        while True:
            with self._state_changed:
                while self._latest_rgb is rgb and not self._is_closed:
                    self._state_changed.wait()
                rgb = self._latest_rgb
            if self._is_closed or rgb is None:
                return
            yield rgb

    @override
    def server_close(self) -> None:
        with self._state_changed:
            self._is_closed = True
            self._state_changed.notify_all()
        super().server_close()


@contextmanager
def run_viewer(port: int = 0) -> Generator[ViewerServer]:
    """Run a `ViewerServer` on a background thread. Port 0 selects any free port."""
    try:
        server = ViewerServer(port)
    except OSError as error:
        reason = error.strerror
        raise OutputError(
            t"cannot listen on port {port}: {reason}", code="port_unavailable"
        ) from error
    with server:
        threading.Thread(
            target=server.serve_forever, args=(_SHUTDOWN_POLL_INTERVAL,), daemon=True
        ).start()
        try:
            yield server
        finally:
            server.shutdown()


class _RequestHandler(BaseHTTPRequestHandler):
    server: ViewerServer
    timeout = 30

    @override
    def handle(self) -> None:
        with suppress(OSError):  # The client disconnected.
            super().handle()

    def do_GET(self) -> None:
        # The Host header reveals DNS rebinding by another site.
        if not _LOOPBACK_HOST.fullmatch(self.headers.get("Host", "")):
            self.send_error(HTTPStatus.FORBIDDEN)
        elif self.path == "/":
            self._send_headers("text/html")
            self.wfile.write(_INDEX_HTML)
        elif self.path == "/stream":
            self._send_stream()
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    @override
    def log_message(self, format: str, *args: object) -> None:
        """Disable the request log, which would be mixed into the command's messages."""

    def _send_stream(self) -> None:
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER_SIZE)
        self._send_headers("multipart/x-mixed-replace; boundary=frame")
        for rgb in self.server.iter_frames():
            bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
            jpeg = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1].tobytes()
            self.wfile.write(_MULTIPART_FRAME % (len(jpeg), jpeg))

    def _send_headers(self, content_type: str) -> None:
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", content_type)
        self.send_header("Cache-Control", "no-store")
        # These two prevent other sites from embedding the stream.
        self.send_header("Cross-Origin-Resource-Policy", "same-origin")
        self.send_header("X-Frame-Options", "DENY")
        self.end_headers()
