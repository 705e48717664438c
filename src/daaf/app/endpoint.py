"""`POST /fuse`, the public HTTP API: a multipart form in, the fused file out."""

import tempfile
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import quote

from starlette.datastructures import FormData, UploadFile
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.types import Receive, Scope, Send

from daaf.app.cancellation import JobHandle, run_until_disconnect
from daaf.app.form import FIELD_PARSERS, parse_field
from daaf.app.messages import ErrorFormatter
from daaf.app.middleware import create_error_response
from daaf.app.options import FILE_FIELDS, FusionOptions
from daaf.app.service import FusionService
from daaf.app.storage import FileStore, StoredFile, save_upload
from daaf.errors import DaafError, InputError, Parameter


def create_fuse_endpoint(service: FusionService) -> Callable[[Request], Awaitable[Response]]:
    """Create the request handler, with its own thread pool and a bounded queue."""
    executor, pending_count = ThreadPoolExecutor(service.config.worker_count), 0

    async def handle_request(request: Request) -> Response:
        nonlocal pending_count
        if pending_count >= service.config.max_pending_requests:
            message = f"{pending_count} requests are pending; try again shortly"
            headers = {"Retry-After": "5"}
            return create_error_response(message, HTTPStatus.SERVICE_UNAVAILABLE, headers)
        pending_count += 1
        files: dict[str, StoredFile] = {}
        try:
            max_files, max_fields = len(FILE_FIELDS), len(FIELD_PARSERS)
            async with request.form(max_files=max_files, max_fields=max_fields) as form:
                fuse_form = partial(_fuse_form, service, form, files)
                return await run_until_disconnect(request, executor, fuse_form)
        except (DaafError, OSError) as error:
            message = ErrorFormatter(service.store, files).format_for_api(error)
            return create_error_response(message, HTTPStatus.BAD_REQUEST)
        finally:
            pending_count -= 1

    return handle_request


class _ResultResponse(FileResponse):
    """Registers its file only after sending it, so that later results cannot evict it first."""

    def __init__(self, store: FileStore, path: Path, notes: list[str]) -> None:
        headers = {"DAAF-Notes": quote("; ".join(notes), safe=" ,:;")} if notes else {}
        super().__init__(path, filename=path.name, headers=headers)
        self._register_result = partial(store.register_result, path)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            self._register_result()


def _fuse_form(
    service: FusionService, form: FormData, files: dict[str, StoredFile], job: JobHandle
) -> Response:
    """Fuse the uploads of `form`, then delete them. Each is added to `files`, for messages."""
    fields: dict[str, Any] = {}
    with ExitStack() as cleanup:
        for name, value in form.items():
            if name not in FILE_FIELDS:
                fields[name] = parse_field(name, value)
                continue
            if not isinstance(value, UploadFile):
                raise _create_upload_error(name)
            directory = tempfile.TemporaryDirectory(dir=service.store.directory)
            files[name] = save_upload(value, Path(cleanup.enter_context(directory)))
            fields[name] = files[name].path
        if "infrared" not in fields:
            raise _create_upload_error("infrared")
        path, notes = service.write_result(FusionOptions.from_form(fields), job, use_cache=False)
        return _ResultResponse(service.store, path, notes)


def _create_upload_error(name: str) -> InputError:
    return InputError(
        t"expected {Parameter(name)} to be an uploaded file, as with curl -F {name}=@FILE",
        code="upload_required",
    )
