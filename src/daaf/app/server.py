"""The HTTP server. It listens on loopback, and deletes its temporary directory on exit."""

import contextlib
import mimetypes
import os
import signal
import socket
import tempfile
import traceback
import warnings
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING

from daaf.errors import DaafError, DaafWarning, Parameter, require_extra

if TYPE_CHECKING:
    from starlette.types import ASGIApp

HOST = "127.0.0.1"
_CLIENT_CLOSED_REQUEST = 499  # nginx's status code; the client never receives it.


def serve(port: int, upload_megabytes: int, ready: Callable[[str], None]) -> None:
    """Run the server until it is interrupted.

    Args:
        port: 0 selects a free port.
        upload_megabytes: The largest request body.
        ready: Called with the server's URL once it accepts connections.

    Raises:
        DaafError: If the port is unavailable, or the [app] extra is not installed.
    """
    require_extra("app", "starlette", "uvicorn", "python_multipart")
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise DaafError(
            t"cannot listen on port {port}: {reason}; choose another {Parameter('port')}",
            code="port_unavailable",
        ) from None
    # With Nagle's algorithm, the second segment of a response waits 40 ms for a delayed ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # SIGTERM and SIGHUP unwind the stack like Ctrl-C, so that the temporary directory is deleted.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if hasattr(signal, "SIGHUP"):  # Uvicorn handles SIGTERM, but would swallow an interrupt here.
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
    directory = tempfile.TemporaryDirectory(prefix="daaf-app-", ignore_cleanup_errors=True)
    with listener, directory, contextlib.suppress(KeyboardInterrupt):
        app = _create_app(Path(directory.name).resolve(), upload_megabytes << 20)
        import uvicorn

        # A clip can take minutes, so shutdown does not wait for running jobs.
        config = uvicorn.Config(app, log_level="critical", ws="none", timeout_graceful_shutdown=1)
        ready(f"http://{HOST}:{listener.getsockname()[1]}")
        uvicorn.Server(config).run([listener])


def _create_app(directory: Path, max_upload_bytes: int) -> ASGIApp:
    # These imports need the [app] extra, which `serve` checks first.
    from starlette.applications import Starlette
    from starlette.requests import ClientDisconnect
    from starlette.responses import Response
    from starlette.routing import Mount, Route
    from starlette.staticfiles import StaticFiles

    from daaf.app.endpoint import create_fuse_endpoint
    from daaf.app.middleware import SecurityMiddleware, create_error_response
    from daaf.app.routes import UiRoutes
    from daaf.app.service import FusionService

    def handle_unexpected_error(_request: object, error: Exception) -> Response:
        traceback.print_exception(error)
        message = "internal server error; the traceback is in the server's terminal"
        return create_error_response(message, HTTPStatus.INTERNAL_SERVER_ERROR)

    # The Windows registry may map .js to text/plain, which browsers do not execute.
    mimetypes.add_type("text/javascript", ".js")
    # The web UI labels raw values itself.
    warnings.simplefilter("ignore", DaafWarning)
    service = FusionService(directory)
    routes = [
        Route("/fuse", create_fuse_endpoint(service), methods=["POST"]),
        *UiRoutes(service).create_routes(),
        Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True)),
    ]
    exception_handlers = {
        ClientDisconnect: lambda *_: Response(status_code=_CLIENT_CLOSED_REQUEST),
        Exception: handle_unexpected_error,
    }
    app = Starlette(routes=routes, exception_handlers=exception_handlers)
    return SecurityMiddleware(app, max_upload_bytes)
