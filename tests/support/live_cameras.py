"""Password-protected loopback cameras: Motion JPEG over HTTP, and H.264 over RTSP, and TLS."""

import base64
import select
import socket
import ssl
import struct
import subprocess
import threading
import time
from contextlib import suppress
from fractions import Fraction
from types import SimpleNamespace

import av
import cv2

USER, PASSWORD = "admin", "s3cret-word"
_CREDENTIALS = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
_UNAUTHORIZED = '401 Unauthorized\r\nWWW-Authenticate: Basic realm="camera"'


def create_certificate(path, alternative_name=None, issuer_path=None, is_authority=False):
    """Write a certificate to `path`, and its key beside it. It is self-signed by default."""
    command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    command += ["-nodes", "-subj", f"/CN={path.stem}", "-out", path]
    command += ["-keyout", path.with_suffix(".key")]
    command += ["-addext", f"basicConstraints=critical,CA:{str(is_authority).upper()}"]
    if alternative_name:
        command += ["-addext", f"subjectAltName={alternative_name}"]
    if issuer_path:
        command += ["-CA", issuer_path, "-CAkey", issuer_path.with_suffix(".key")]
    subprocess.run(command, check=True, capture_output=True)
    return path


class _CameraServer:
    """Serves the gray or RGB result of `get_frame()`. It restarts on the same port.

    Attributes:
        is_sending: Clear this event to make the camera hang with its connections open.
        rejected_login_count: The number of requests with a wrong password.
        request_count: The number of requests, each of which may contain the password.
    """

    def __init__(self, get_frame, frame_rate=20, certificate_path=None):
        self._tls_context = None
        if certificate_path:
            self.scheme += "s"
            self._tls_context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self._tls_context.load_cert_chain(
                certificate_path, certificate_path.with_suffix(".key")
            )
        self.get_frame, self.frame_rate = get_frame, frame_rate
        self.is_sending = threading.Event()
        self.rejected_login_count = self.request_count = 0
        self.port = 0

    def get_url(self, password=PASSWORD):
        return f"{self.scheme}://{USER}:{password}@127.0.0.1:{self.port}/video?key={password}"

    def start(self):
        listener = socket.create_server(("127.0.0.1", self.port))
        self.port, self._stop_event = listener.getsockname()[1], threading.Event()
        self.is_sending.set()
        self._thread = threading.Thread(target=self._accept_clients, args=(listener,), daemon=True)
        self._thread.start()
        return self

    def stop(self):
        self._stop_event.set()
        self._thread.join()

    __enter__ = start

    def __exit__(self, *_):
        self.stop()

    def _accept_clients(self, listener):
        with listener:
            while not self._stop_event.is_set():
                if select.select([listener], [], [], 0.02)[0]:
                    args = listener.accept()[0], self._stop_event
                    threading.Thread(target=self._handle_client, args=args, daemon=True).start()

    def _handle_client(self, connection, stop_event):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError, av.FFmpegError):
            if self._tls_context:
                connection = self._tls_context.wrap_socket(connection, server_side=True)
            with connection, connection.makefile("rb") as reader:
                self._serve_frames(connection, reader, self._iter_frames(stop_event))

    def _iter_frames(self, stop_event):
        next_frame_time = time.monotonic()
        while not stop_event.wait(next_frame_time - time.monotonic()):
            next_frame_time = max(next_frame_time + 1 / self.frame_rate, time.monotonic())
            if self.is_sending.is_set():
                yield self.get_frame()

    def _read_request(self, reader):
        """Return the method, the headers, and whether the credentials are correct."""
        method, headers = reader.readline().decode().partition(" ")[0], {}
        while line := reader.readline().decode().strip():
            name, _, value = line.partition(":")
            headers[name.lower()] = value.strip()
        is_authorized = headers.get("authorization") == f"Basic {_CREDENTIALS}"
        self.rejected_login_count += "authorization" in headers and not is_authorized
        self.request_count += bool(method)
        return method, headers, is_authorized


class HttpCamera(_CameraServer):
    scheme = "http"

    def _serve_frames(self, connection, reader, frames):
        _, _, is_authorized = self._read_request(reader)
        if not is_authorized:
            connection.sendall(f"HTTP/1.0 {_UNAUTHORIZED}\r\nConnection: close\r\n\r\n".encode())
            return
        connection.sendall(
            b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=part\r\n\r\n"
        )
        for pixels in frames:
            jpeg = cv2.imencode(".jpg", pixels[..., ::-1] if pixels.ndim == 3 else pixels)[1]
            header = b"--part\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % jpeg.size
            connection.sendall(header + jpeg.tobytes() + b"\r\n")


class RtspCamera(_CameraServer):
    """RFC 2326, with RTP interleaved on the TCP connection. FFmpeg creates the RTP packets."""

    scheme = "rtsp"
    _SDP = (
        "v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=camera\r\nc=IN IP4 127.0.0.1\r\nt=0 0\r\n"
        "m=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=fmtp:96 packetization-mode=1\r\n"
        "a=control:track\r\n"
    )
    _SESSION_HEADERS = "Session: 1;timeout=3600\r\nTransport: RTP/AVP/TCP;unicast;interleaved=0-1"

    def _serve_frames(self, connection, reader, frames):
        while (request := self._read_request(reader))[0]:
            method, headers, is_authorized = request
            status = f"200 OK\r\n{self._SESSION_HEADERS}" if is_authorized else _UNAUTHORIZED
            body = self._SDP if is_authorized and method == "DESCRIBE" else ""
            header = f"RTSP/1.0 {status}\r\nCSeq: {headers['cseq']}\r\nContent-Length: {len(body)}"
            connection.sendall(f"{header}\r\n\r\n{body}".encode())
            if is_authorized and method == "PLAY":
                return self._send_rtp(connection, frames)

    def _send_rtp(self, connection, frames):
        packets = []
        sink = SimpleNamespace(write=lambda data: packets.append(bytes(data)) or len(data))
        rtp_options = {"packetsize": "1400", "rtpflags": "skip_rtcp", "payload_type": "96"}
        x264_options = {
            "preset": "ultrafast",
            "tune": "zerolatency",
            "g": str(self.frame_rate),
            "crf": "15",
        }
        with av.open(sink, "w", "rtp", container_options=rtp_options) as output:
            stream = output.add_stream("libx264", self.frame_rate, x264_options)
            for index, pixels in enumerate(frames):
                if index == 0:
                    stream.codec_context.height, stream.codec_context.width = pixels.shape[:2]
                frame = av.VideoFrame.from_ndarray(pixels, "rgb24" if pixels.ndim == 3 else "gray")
                frame.pts, frame.time_base = index, Fraction(1, self.frame_rate)
                output.mux(stream.encode(frame))
                interleaved = (struct.pack(">2sH", b"$\0", len(data)) + data for data in packets)
                connection.sendall(b"".join(interleaved))
                packets.clear()
