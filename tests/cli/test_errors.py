import pickle
import re
from pathlib import Path

import pytest
from support import camera_files

import daaf
from daaf.cli import COMMANDS, errors
from daaf.cli.errors import format_error
from daaf.errors import AlignmentError, DaafError, InputError, OutputError, Parameter


@pytest.mark.parametrize(
    ("command_name", "parameter", "expected"),
    [
        ("fuse", "input_unit", "--input-unit"),
        ("fuse", "output", "--output"),
        ("fuse", "visible", "VI"),
        ("fuse", "recipe", "recipe"),  # `daaf fuse` has no such flag.
        ("train", "start", "--from"),
        ("score", "baselines", "--baseline"),
        ("score", "degraded_infrared", "--degraded-ir"),
        ("degrade", "faults", "--fault"),
    ],
)
def test_parameter_is_printed_as_the_flag_of_the_command(command_name, parameter, expected):
    error = InputError(t"invalid {Parameter(parameter)}", code="test")
    assert str(error) == f"invalid {parameter}"
    assert format_error(error, COMMANDS[command_name]) == f"invalid {expected}"


def test_value_equal_to_a_parameter_name_is_unchanged():
    name = "overwrite"
    assert format_error(InputError(t"got {name}", code="test"), COMMANDS["fuse"]) == "got overwrite"


def test_remedy_is_added_only_if_the_command_has_its_flags():
    error = OutputError(t"exists", code="output_exists")
    assert format_error(error, COMMANDS["fuse"]) == "exists; use --overwrite to replace it"
    assert format_error(error, COMMANDS["train"]) == "exists"
    error = AlignmentError(t"weak", code="registration_weak")
    assert "--rig" in format_error(error, COMMANDS["fuse"])
    assert "--rig" not in format_error(error, COMMANDS["align"])


def test_nested_error_from_a_worker_keeps_its_flag_and_remedy():
    cause = InputError(t"{Parameter('rig')} has other sizes", code="rig_size_mismatch")
    error = pickle.loads(pickle.dumps(DaafError(t"frame 3: {cause}", code="frame_failed")))
    assert format_error(error, COMMANDS["fuse"]) == (
        "frame 3: --rig has other sizes; create a rig for these sizes with `daaf align`"
    )


def test_every_remedy_has_a_code_that_the_library_raises():
    remedy_codes = re.findall(r'^    "(\w+)": ', Path(errors.__file__).read_text("utf-8"), re.M)
    paths = set(Path(daaf.__file__).parent.rglob("*.py")) - {Path(errors.__file__)}
    source = "".join(path.read_text("utf-8") for path in paths)
    assert remedy_codes
    assert [code for code in remedy_codes if f'"{code}"' not in source] == []


def test_failure_in_a_directory_job_names_the_flag(invoke_cli, tmp_path):
    directories = camera_files.write_pairs(tmp_path, "a")
    report = daaf.fuse_folders(*directories, tmp_path / "out", unit="C")
    assert "input_unit" in report.failed["a"] and "--" not in report.failed["a"]
    result = invoke_cli("fuse", *directories, "-o", tmp_path / "out", "--unit", "C")
    assert re.search("failed: a: .*--input-unit", result.stderr)


def test_error_is_one_line_on_stderr(run_daaf, pair_paths, tmp_path):
    result = run_daaf("fuse", *pair_paths, "-o", tmp_path / "out.png", "--thermal", "9")
    assert result.returncode == 1
    assert result.stderr == "daaf: expected --thermal between 0 and 2; got 9.0\n"
