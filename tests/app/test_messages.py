"""Errors are formatted from their template and code, and show no server path or Python syntax."""

from pathlib import Path

import pytest

pytest.importorskip("starlette")

from daaf.app.messages import ErrorFormatter
from daaf.app.storage import FileStore, StoredFile
from daaf.errors import AlignmentError, InputError, Parameter

PATH = Path("/srv/daaf-app-1/0123abcd/sanitized.png")
FILENAME = "--rig; the infrared image: `1`.png"


@pytest.fixture
def formatter():
    store = FileStore(PATH.parents[1], max_result_count=1)
    return ErrorFormatter(store, {"infrared": StoredFile(PATH, FILENAME)})


@pytest.mark.parametrize("source", [PATH, str(PATH)])
def test_a_file_has_the_name_that_the_user_gave_it(formatter, source):
    error = InputError(t"{source} is truncated", code="corrupt_file")
    assert formatter.format_for_ui(error) == f"The thermal image “{FILENAME}” is truncated."
    assert formatter.format_for_api(error) == f"{FILENAME} is truncated"


def test_a_parameter_is_a_label_in_the_ui_and_a_field_in_the_api(formatter):
    value = "--input-unit"
    error = InputError(t"invalid {Parameter('input_unit')}: {value}", code="invalid_input_unit")
    assert formatter.format_for_ui(error) == "Invalid “Input unit”: --input-unit."
    assert formatter.format_for_api(error) == "invalid input_unit: --input-unit"


def test_tuples_are_not_shown_as_python(formatter):
    size, limits = (640, 480), (20.5, "60C")
    error = InputError(t"got {size:size}, {size} and {limits!r}", code="invalid_range")
    assert formatter.format_for_ui(error) == "Got 640x480, 640x480 and 20.5, 60C."


def test_other_libraries_errors_show_no_server_path(formatter):
    cause = ValueError(f"cannot open '{PATH}'")
    error = InputError(t"decoding failed: {cause}", code="corrupt_file")
    assert formatter.format_for_api(error) == "decoding failed: cannot open 'sanitized.png'"
    error = OSError(28, "No space left on device", str(PATH))
    assert formatter.format_for_ui(error) == "File system error: No space left on device."


def test_a_wrapped_error_keeps_its_remedy(formatter):
    error = InputError(t"the rig has other sizes", code="rig_size_mismatch")
    wrapper = InputError(t"frame 3: {error}", code="frame_failed")
    assert formatter.format_for_ui(wrapper) == "Frame 3: the rig has other sizes. Remove the rig."
    assert formatter.format_for_api(wrapper) == "frame 3: the rig has other sizes"


def test_a_failed_registration_suggests_manual_alignment(formatter):
    error = AlignmentError(t"too few edges in common", code="registration_weak")
    assert formatter.format_for_ui(error).endswith("align them by hand.")
