"""Imports the networks and losses that a recipe names. No other module imports user code."""

import importlib
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from daaf.errors import InputError


def is_import_path(name: str) -> bool:
    return ":" in name


def import_plugin(import_path: str, search_directories: Sequence[Path]) -> Any:
    """Import the class or function `module:Name`, from `search_directories` or else `sys.path`.

    Raises:
        InputError: The import fails, or the object is not callable.
    """
    module_name, _, attribute_name = import_path.partition(":")
    path_entries = [str(directory.resolve()) for directory in search_directories]
    sys.path[:0] = path_entries
    importlib.invalidate_caches()  # The module may be newer than this process.
    try:
        plugin = getattr(importlib.import_module(module_name), attribute_name)
    except Exception as error:  # User code can raise any exception.
        error_type, reason = type(error).__name__, str(error).partition("\n")[0]
        raise InputError(
            t"cannot import {import_path}: {error_type}: {reason}", code="plugin_import_failed"
        ) from error
    finally:
        for entry in path_entries:
            sys.path.remove(entry)
    if not callable(plugin):
        raise InputError(
            t"{import_path} is neither a class nor a function", code="plugin_not_callable"
        )
    return plugin
