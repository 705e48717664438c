"""ASGI middleware that rejects cross-site and oversized requests, and sets security headers."""

import re
from http import HTTPStatus

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
_RESPONSE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",  # A browser must not run the previous release's scripts.
}


def create_error_response(
    message: str, status: HTTPStatus, headers: dict[str, str] | None = None
) -> Response:
    """Create a one-line plain text response in the command line's format."""
    return PlainTextResponse(f"daaf: {message}\n", status, headers)


class SecurityMiddleware:
    """Passes only same-origin and non-browser requests of at most `max_upload_bytes`."""

    def __init__(self, app: ASGIApp, max_upload_bytes: int) -> None:
        self._app, self._max_upload_bytes = app, max_upload_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_RESPONSE_HEADERS)
            await send(message)

        app = self._validate_request(scope) or self._app
        await app(scope, receive, send_with_headers)

    def _validate_request(self, scope: Scope) -> Response | None:
        """Return the response that rejects the request, or None if it is acceptable."""
        headers = Headers(scope=scope)
        host, content_length = headers.get("host", ""), headers.get("content-length", "")
        # A cross-site request shows in Origin, and DNS rebinding shows in Host.
        is_same_origin = headers.get("origin") in (None, f"http://{host}")
        if not (_LOOPBACK_HOST.fullmatch(host) and is_same_origin):
            message = "expected a loopback Host header, and no Origin header of another site"
            return create_error_response(message, HTTPStatus.FORBIDDEN)
        if scope["method"] in ("GET", "HEAD"):
            return None
        if "transfer-encoding" in headers or not content_length.isdigit():
            message = "expected a Content-Length header, and no Transfer-Encoding"
            return create_error_response(message, HTTPStatus.LENGTH_REQUIRED)
        if int(content_length) > self._max_upload_bytes:
            message = f"the upload exceeds the limit of {self._max_upload_bytes >> 20} MB"
            return create_error_response(message, HTTPStatus.CONTENT_TOO_LARGE)
        return None
