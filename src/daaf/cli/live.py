"""The `daaf live` command."""

import os
import re
import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any, override

import click
from click import argument

from daaf.cli.options import PATH_TYPE, GroupedCommand, add_flag, add_option, add_settings_options
from daaf.cli.terminal import print_line
from daaf.errors import InputError, OutputError

if TYPE_CHECKING:
    from daaf.jobs.live import LiveFrame

type _FrameSink = Callable[[LiveFrame], None]

_STATUS_INTERVAL = 5.0  # Seconds between reports of the frame rate and latency.
_URL_PATTERN = re.compile(r"\w*://.*", re.DOTALL)
_URLS_KEY = "daaf.urls"  # In `click.Context.meta`: each URL by its placeholder.


class _UrlRedactingCommand(GroupedCommand):
    """Replaces URLs by placeholders before parsing, so that no usage error prints a password."""

    @override
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        urls = ctx.meta.setdefault(_URLS_KEY, {})

        def redact_url(match: re.Match[str]) -> str:
            placeholder = f"<URL {len(urls) + 1}>"
            urls[placeholder] = match[0]
            return placeholder

        return super().parse_args(ctx, [_URL_PATTERN.sub(redact_url, arg) for arg in args])


@click.command(cls=_UrlRedactingCommand)
@argument("infrared", metavar="IR", help="Thermal camera: a number, a device or a URL.")
@argument("visible", required=False, metavar="[VI]", help="Visible camera.")
@add_option(
    "--output",
    "-o",
    type=PATH_TYPE,
    metavar="OUT",
    help="Video to record, or - for raw RGB frames.",
    group="Output",
)
@add_flag("--show", "Serve the frames to a browser; the default without -o.", group="Output")
@add_option(
    "--port", type=click.IntRange(1, 65535), metavar="N", help="Port for --show.", group="Output"
)
@add_flag("--overwrite", "Replace an existing file.", group="Output")
@add_settings_options()
@add_option(
    "--split",
    metavar="SIDE",
    help="IR sends both images; thermal at left, right, top or bottom.",
    group="Video",
)
@add_option(
    "--size", metavar="WxH", help="Size to request from VI, or the only device.", group="Video"
)
@add_option(
    "--certificate",
    type=PATH_TYPE,
    metavar="FILE.pem",
    help="Trust a camera's own TLS certificate.",
    group="Video",
)
@add_option("--fps", type=float, metavar="RATE", help="Maximum frame rate.", group="Video")
@add_option("--seconds", type=float, metavar="N", help="Stop after this duration.", group="Video")
@add_option(
    "--wait",
    type=float,
    default=10.0,
    metavar="SECONDS",
    help="Timeout for the cameras to start.",
    group="Video",
)
@add_option(
    "--model", default="fast", metavar="NAME", help="A built-in model, or a path.", group="Model"
)
@add_option("--device", default="auto", metavar="NAME", help="auto, cpu or cuda.", group="Model")
@click.pass_context
def command(
    context: click.Context,
    infrared: str,
    visible: str | None,
    output: Path | None,
    show: bool,
    port: int | None,
    split: str | None,
    size: str | None,
    certificate: Path | None,
    fps: float | None,
    seconds: float | None,
    wait: float,
    model: str,
    device: str,
    overwrite: bool,
    **settings: Any,
) -> None:
    """Fuse two live cameras into a file, a browser or a pipe. Ctrl-C stops it."""
    # OpenCV would print a warning for each attempt to reopen a disconnected device.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    from daaf.fuser import Fuser
    from daaf.jobs.live import fuse_live
    from daaf.jobs.live.recorder import open_recorder
    from daaf.jobs.live.viewer import run_viewer

    urls = context.meta[_URLS_KEY]
    writes_stdout = output == Path("-")
    recording_path = None if writes_stdout else output
    if writes_stdout and sys.stdout.isatty():
        raise OutputError(t"-o - writes raw frames; pipe them to a program", code="stdout_is_tty")
    if str(output) in urls:
        raise OutputError(t"-o takes a file, or - for raw frames; got a URL", code="output_is_url")
    if recording_path:
        _check_recording_path(recording_path, [settings["rig"], certificate], overwrite)

    frames = fuse_live(
        Fuser(model, device, **settings),
        urls.get(infrared, infrared),
        urls.get(visible, visible),
        split=split,
        size=None if size is None else _parse_size(size),
        certificate=certificate,
        fps=fps,
        seconds=seconds,
        wait=wait,
        note=_print_status,
    )
    with closing(frames), ExitStack() as stack:
        sinks: list[_FrameSink] = []
        if show or port or not output:
            viewer = stack.enter_context(run_viewer(port or 0))
            sinks.append(lambda frame: viewer.publish_frame(frame.rgb))
            _print_status(f"showing at {viewer.url}")
        if writes_stdout:
            sinks.append(_write_to_stdout)
        if recording_path:
            sinks.append(stack.enter_context(open_recorder(recording_path)))
        frame_count = _dispatch_frames(frames, sinks)
    outcome = f"written to {recording_path}" if recording_path and frame_count else "fused"
    _print_status(f"{frame_count} frames {outcome}")


def _check_recording_path(path: Path, input_paths: list[Path | None], overwrite: bool) -> None:
    from daaf.io import check_output
    from daaf.io.video.writer import get_container_format

    get_container_format(path)
    check_output(path, input_paths, overwrite)


def _parse_size(size: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"([1-9]\d{0,4})[xX]([1-9]\d{0,4})", size)):
        raise InputError(
            t"expected --size as WIDTHxHEIGHT, such as 1920x1080; got {size!r}", code="invalid_size"
        )
    return int(match[1]), int(match[2])


def _print_status(line: str) -> None:
    print_line(line, to_stderr=True)


def _write_to_stdout(frame: LiveFrame) -> None:
    # Unbuffered: Python would fail to flush its buffer at exit once the reader has closed the pipe.
    remaining = memoryview(frame.rgb.tobytes())
    while remaining:
        remaining = remaining[os.write(sys.stdout.fileno(), remaining) :]


def _dispatch_frames(frames: Iterable[LiveFrame], sinks: list[_FrameSink]) -> int:
    """Send each frame to every sink, and return the count. Ctrl-C or a closed pipe ends it."""
    frame_count, last_status_time = 0, 0.0
    delays: list[float] = []  # Of the frames since the last status line.
    with suppress(KeyboardInterrupt, BrokenPipeError):
        for frame in frames:
            if frame_count == 0:
                _print_status(f"fusing at {frame.rgb.shape[1]}x{frame.rgb.shape[0]}; Ctrl-C stops")
            for sink in sinks:
                sink(frame)
            frame_count += 1
            if (elapsed := frame.time - last_status_time) >= _STATUS_INTERVAL:
                frame_rate, latency_ms = len(delays) / elapsed, 1000 * fmean(delays)
                _print_status(f"{frame_rate:.1f} frames per second, {latency_ms:.0f} ms latency")
                last_status_time, delays = frame.time, []
            delays.append(frame.delay)
    return frame_count
