"""The web UI's private routes. Each request carries the whole form, so there are no sessions."""

from collections.abc import Awaitable, Callable, Generator, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from http import HTTPStatus
from itertools import chain, count
from pathlib import Path
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Route

from daaf.app.cancellation import JobHandle, run_until_disconnect
from daaf.app.exports import EXPORTERS, AnnotatedShot, Inspection
from daaf.app.form import FIELD_PARSERS, describe_controls, parse_field
from daaf.app.messages import ErrorFormatter, to_sentence
from daaf.app.middleware import create_error_response
from daaf.app.options import FILE_FIELDS, FusionOptions
from daaf.app.pairing import pair_uploads
from daaf.app.preview import PreviewRenderer
from daaf.app.readings import describe_measurements, format_reading
from daaf.app.service import FusionService
from daaf.app.storage import StoredFile, save_upload
from daaf.app.uploads import Upload, inspect_upload
from daaf.errors import AlignmentError, DaafError, InputError

# Runs in a worker thread, and returns the JSON body of the response.
type _JobFunction = Callable[[FusionOptions, Request, JobHandle], Any]

_RIG_NOTE = (
    "the rig omits this scene's displacement field, so its result can differ slightly from this one"
)


class UiRoutes:
    """Request handlers, with the uploads and the running downloads that they share."""

    def __init__(self, service: FusionService) -> None:
        self._service, self._store = service, service.store
        self._preview_renderer = PreviewRenderer(service)
        self._uploads: dict[str, Upload] = {}
        self._running_jobs: dict[str, JobHandle] = {}
        # Downloads have their own pool, so that long clips cannot block previews.
        self._download_pool = ThreadPoolExecutor(service.config.worker_count)

    def create_routes(self) -> list[Route]:
        preview_pool = ThreadPoolExecutor(self._service.config.worker_count)
        job_routes: list[tuple[str, _JobFunction, Executor]] = [
            ("/preview/{mode}", self._render_preview, preview_pool),
            ("/reading/{x:int}/{y:int}", self._read_value, preview_pool),
            ("/measurements", self._measure_regions, preview_pool),
            ("/create/rig/{job_id}", self._create_rig, preview_pool),
            ("/create/result/{job_id}", self._create_result, self._download_pool),
        ]
        return [
            Route("/controls", lambda _: JSONResponse(describe_controls())),
            Route("/uploads", self._handle_upload, methods=["POST"]),
            Route("/pairing", self._handle_pairing, methods=["POST"]),
            *(
                Route(
                    f"/export/{kind}/{{job_id}}",
                    partial(self._handle_export, kind),
                    methods=["POST"],
                )
                for kind in EXPORTERS
            ),
            Route("/progress/{job_id}", self._get_progress),
            Route("/results/{key}", self._send_result),
            *(
                Route(path, self._create_job_handler(function, executor), methods=["POST"])
                for path, function, executor in job_routes
            ),
        ]

    async def _handle_upload(self, request: Request) -> Response:
        files: dict[str, StoredFile] = {}
        async with request.form(max_files=1, max_fields=0) as form:
            try:
                if not isinstance(file := form.get("file"), UploadFile):
                    raise InputError(t"the upload contains no file", code="upload_required")
                with self._store.create_subdirectory() as directory:
                    stored = files["file"] = await run_in_threadpool(save_upload, file, directory)
                    upload = await run_in_threadpool(inspect_upload, stored, self._service.config)
            except (DaafError, OSError) as error:
                return self._create_error_response(error, files)
        self._uploads[upload.key] = upload
        return JSONResponse(upload.to_json())

    async def _handle_pairing(self, request: Request) -> Response:
        """Map {upload key: client directory} to a list of [infrared key, visible key or null]."""
        directories_by_key = await request.json()
        try:
            directories = {self._get_upload(key): name for key, name in directories_by_key.items()}
            pairs = await run_in_threadpool(pair_uploads, directories, self._store.directory)
        except (DaafError, OSError) as error:
            return self._create_error_response(error, {})
        return JSONResponse([[upload and upload.key for upload in pair] for pair in pairs])

    async def _handle_export(self, kind: str, request: Request) -> Response:
        """Write one file. The JSON body has "title" and "shots", each with "fields" and "note"."""
        body = await request.json()
        filename, write_export = EXPORTERS[kind]

        def run_export(job: JobHandle) -> dict[str, Any]:
            inspection = self._parse_inspection(body)
            with self._track_progress(request, job), self._store.create_subdirectory() as directory:
                errors = write_export(self._service, inspection, directory / filename, job)
            format_error = ErrorFormatter(self._store).format_for_ui
            notes = [
                f"“{name}” was omitted. {format_error(error)}" for name, error in errors.items()
            ]
            return self._publish_result(directory / filename, []) | {"notes": notes}

        try:
            return JSONResponse(
                await run_until_disconnect(request, self._download_pool, run_export)
            )
        except (DaafError, OSError) as error:
            return self._create_error_response(error, {})

    def _parse_inspection(self, body: dict[str, Any]) -> Inspection:
        shots: dict[str, AnnotatedShot] = {}
        for shot in body["shots"]:
            uploads = self._get_form_uploads(shot["fields"])
            filename = uploads["infrared"].file.filename
            names = chain([filename], (f"{filename} ({number})" for number in count(2)))
            name = next(name for name in names if name not in shots)
            try:
                shots[name] = AnnotatedShot(_parse_options(shot["fields"], uploads), shot["note"])
            except DaafError as error:
                raise InputError(t"in “{name}”: {error}", code=error.code) from None
        return Inspection(body["title"], shots)

    @contextmanager
    def _track_progress(self, request: Request, job: JobHandle) -> Generator[None]:
        job_id = request.path_params["job_id"]
        self._running_jobs[job_id] = job
        try:
            yield
        finally:
            self._running_jobs.pop(job_id, None)

    def _create_job_handler(
        self, function: _JobFunction, executor: Executor
    ) -> Callable[[Request], Awaitable[Response]]:
        async def handle_request(request: Request) -> Response:
            form = await request.form(max_files=0, max_fields=len(FIELD_PARSERS) + len(FILE_FIELDS))
            files: dict[str, StoredFile] = {}
            try:
                uploads = self._get_form_uploads(form)
                files = {name: upload.file for name, upload in uploads.items()}
                run_job = partial(function, _parse_options(form, uploads), request)
                return JSONResponse(await run_until_disconnect(request, executor, run_job))
            except (DaafError, OSError) as error:
                return self._create_error_response(error, files)

        return handle_request

    def _get_form_uploads(self, form: Mapping[str, Any]) -> dict[str, Upload]:
        return {name: self._get_upload(form[name]) for name in FILE_FIELDS if name in form}

    def _get_upload(self, key: object) -> Upload:
        if upload := self._uploads.get(str(key)):
            return upload
        raise InputError(
            t"the server no longer has these files; drop them in again", code="unknown_upload"
        )

    def _create_error_response(
        self, error: DaafError | OSError, files: dict[str, StoredFile]
    ) -> Response:
        body = {
            "error": ErrorFormatter(self._store, files).format_for_ui(error),
            "isAlignmentError": isinstance(error, AlignmentError),
        }
        return JSONResponse(body, HTTPStatus.BAD_REQUEST)

    def _render_preview(
        self, options: FusionOptions, request: Request, job: JobHandle
    ) -> dict[str, Any]:
        return self._preview_renderer.render_preview(options, request.path_params["mode"], job)

    def _read_value(self, options: FusionOptions, request: Request, _job: JobHandle) -> str:
        loaded = self._service.load_pair(options.inputs)
        return format_reading(loaded, options, **request.path_params)

    def _measure_regions(
        self, options: FusionOptions, _request: Request, _job: JobHandle
    ) -> dict[str, Any]:
        return describe_measurements(self._service.load_pair(options.inputs).pair, options.settings)

    def _create_rig(
        self, options: FusionOptions, _request: Request, _job: JobHandle
    ) -> dict[str, Any]:
        return self._publish_result(self._service.write_rig(options), [_RIG_NOTE])

    def _create_result(
        self, options: FusionOptions, request: Request, job: JobHandle
    ) -> dict[str, Any]:
        with self._track_progress(request, job):
            return self._publish_result(*self._service.write_result(options, job))

    def _publish_result(self, path: Path, notes: list[str]) -> dict[str, Any]:
        return {
            "url": f"/results/{self._store.register_result(path)}",
            "filename": path.name,
            "notes": [to_sentence(note) for note in notes],
        }

    async def _get_progress(self, request: Request) -> Response:
        if job := self._running_jobs.get(request.path_params["job_id"]):
            return JSONResponse({"completed": job.completed_count, "total": job.total_count})
        return JSONResponse(None)

    async def _send_result(self, request: Request) -> Response:
        if path := self._store.get_result(request.path_params["key"]):
            return FileResponse(path, filename=path.name)
        return create_error_response("the result is unknown or has expired", HTTPStatus.NOT_FOUND)


def _parse_options(form: Mapping[str, Any], uploads: dict[str, Upload]) -> FusionOptions:
    fields = {name: parse_field(name, form[name]) for name in form.keys() - FILE_FIELDS}
    paths = {name: upload.file.path for name, upload in uploads.items()}
    options = FusionOptions.from_form(fields | paths)
    if "infrared" in uploads and uploads["infrared"].embedded_visible_thumbnail:
        # The pair is the same in every style, so one cache key avoids a second registration.
        return replace(options, inputs=replace(options.inputs, is_thermal_only=False))
    return options
