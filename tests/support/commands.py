"""Command lines that start `daaf` in a subprocess."""

import sys

# A test run in the background ignores SIGINT, and the child would inherit that.
RESTORE_SIGINT = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"


def build_command(*arguments, setup=None):
    """Return the command line of `daaf`, which first runs the Python statements in `setup`.

    `setup` replaces `preexec_fn`, which can deadlock while this process has other threads.
    """
    launcher = ["-c", f"{setup}; import daaf.__main__"] if setup else ["-m", "daaf"]
    return [sys.executable, *launcher, *map(str, arguments)]


def build_file_size_limit(byte_count):
    """Return a `setup` under which a write past `byte_count` fails, as on a full disk."""
    return f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({byte_count},) * 2)"
