"""The `daaf` command.

Each subcommand is a module that parses arguments, calls the library and prints. It imports the
library inside its callback, so that `daaf --help` loads neither NumPy nor OpenCV.
"""

import atexit
import gc
import io
import os
import signal
import sys
from importlib import import_module
from typing import Any, override

import click

from daaf import __version__
from daaf.cli.errors import format_error, report_warnings_once
from daaf.cli.terminal import print_line
from daaf.errors import DaafError

COMMAND_NAMES = (
    "demo", "fuse", "live", "align", "info", "measure", "report", "layers", "restore",
    "score", "degrade", "detect", "train", "export", "app",
)  # fmt: skip
COMMANDS = {name: import_module(f"daaf.cli.{name}").command for name in COMMAND_NAMES}


class _MainGroup(click.Group):
    """Lists subcommands in declaration order, and words their errors for the command line."""

    @override
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    @override
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except DaafError as error:
            command = self.commands.get(ctx.invoked_subcommand or "", self)
            error.args = (format_error(error, command),)
            raise


@click.group(cls=_MainGroup, commands=COMMANDS, context_settings={"show_default": True})
@click.version_option(__version__, message="daaf %(version)s")
@click.pass_context
def cli(context: click.Context) -> None:
    """Fuse a thermal and a visible image into one clean color image."""
    context.with_resource(report_warnings_once(COMMANDS[str(context.invoked_subcommand)]))


def main() -> None:
    """Run the command line. A `DaafError` or `OSError` prints one line and exits with status 1."""
    # Idle BLAS threads would otherwise spin on the cores that the worker threads need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    gc.set_threshold(50_000)  # Imports allocate many objects and leave no garbage.
    atexit.register(_skip_final_collection)
    _install_termination_handlers()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        cli(prog_name="daaf")
    except (DaafError, OSError) as error:
        print_line(f"daaf: {error}", to_stderr=True)
        sys.exit(1)


def _skip_final_collection() -> None:
    """It would take a tenth of a short run. Without it, PyTorch's Triton prints a leak report."""
    if "torch" not in sys.modules:
        gc.freeze()


def _install_termination_handlers() -> None:
    """Handle SIGTERM and SIGHUP, unless the parent process ignores them, as nohup does."""
    for name in ("SIGTERM", "SIGHUP"):
        signal_number = getattr(signal, name, None)
        if signal_number and signal.getsignal(signal_number) == signal.SIG_DFL:
            signal.signal(signal_number, _exit_on_signal)


def _exit_on_signal(signal_number: int, _frame: object) -> None:
    """Raise `SystemExit`, so that partial files are removed while the stack unwinds."""
    # Supervisors often signal a process and then its group: ignore the second signal.
    signal.signal(signal_number, lambda *_: None)
    sys.exit(128 + signal_number)
