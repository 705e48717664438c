"""The public names of `daaf`, and the metadata of the distribution."""

import importlib.metadata
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import daaf
from daaf.errors import require_extra

ROOT = Path(__file__).resolve().parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
STUB = Path(daaf.__file__).with_suffix(".pyi")
PUBLIC_NAMES = re.findall(r" as (\w+)", STUB.read_text())
OPTIONAL_MODULES = ["dask", "starlette", "onnx", "rasterio", "safetensors", "torch", "transformers"]


def run_python(code, blocked_modules=()):
    """Return the stdout of `code`, run in a subprocess that cannot import `blocked_modules`."""
    preamble = f"import sys; sys.modules.update(dict.fromkeys({blocked_modules!r}))\n"
    process = subprocess.run(
        [sys.executable, "-c", preamble + code], capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    return process.stdout


def test_the_command_prints_the_version(run_daaf):
    process = run_daaf("--version")
    assert (process.returncode, process.stdout) == (0, f"daaf {daaf.__version__}\n")
    assert re.fullmatch(r"\d+\.\d+\.\d+", daaf.__version__)


def test_dir_lists_the_public_names_and_each_one_loads():
    assert {"fuse", "Fuser", "DaafError", "train"} < set(PUBLIC_NAMES)
    assert dir(daaf) == sorted([*PUBLIC_NAMES, "__version__"])
    for name in PUBLIC_NAMES:
        assert getattr(daaf, name).__name__.rpartition(".")[2] == name
    assert not hasattr(daaf, "no_such_thing")


def test_mypy_knows_the_public_names_and_no_others(tmp_path):
    (tmp_path / "user.py").write_text(
        "\n".join(["import daaf", "daaf.no_such_thing", *(f"daaf.{name}" for name in dir(daaf))])
    )
    # The stub alone is checked here, since following its imports into PyTorch takes a minute.
    options = ["--config-file=", "--follow-imports=skip", "--no-error-summary"]
    command = [sys.executable, "-m", "mypy", *options, "user.py", STUB]
    process = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    [error] = process.stdout.splitlines()
    assert error.startswith("user.py:2: error") and "no_such_thing" in error


def test_a_star_import_works_without_extras_and_shadows_no_module():
    code = "import io\nfrom daaf import *\nprint(io.__name__, fuse.__name__, InputError.__name__)"
    assert run_python(code, blocked_modules=OPTIONAL_MODULES) == "io fuse InputError\n"


@pytest.mark.parametrize("arguments", ["--help", "--version", "fuse --help"])
def test_help_imports_no_slow_module(arguments):
    code = f"import sys\nfrom daaf.cli import main\nsys.argv = 'daaf {arguments}'.split()\nmain()"
    slow_modules = [*OPTIONAL_MODULES, "av", "cv2", "numpy", "onnxruntime", "PIL", "tifffile"]
    assert "daaf" in run_python(code, blocked_modules=slow_modules)


@pytest.mark.parametrize("extra", sorted(PROJECT["optional-dependencies"].keys() - {"dev"}))
def test_a_missing_extra_names_its_own_requirements(extra):
    with pytest.raises(daaf.MissingExtraError, match="absent_module is not installed") as caught:
        require_extra(extra, "json", "absent_module")
    command = str(caught.value).partition("run: ")[2]
    assert command.startswith("pip install ") and "daaf" not in command
    expected = {line.partition(";")[0].strip() for line in PROJECT["optional-dependencies"][extra]}
    assert set(re.findall(r'"(.*?)"', command)) == expected


def test_a_missing_extra_points_at_the_source_if_daaf_is_not_installed(monkeypatch):
    def raise_not_found(name):
        raise importlib.metadata.PackageNotFoundError(name)

    monkeypatch.setattr(importlib.metadata, "requires", raise_not_found)
    with pytest.raises(daaf.MissingExtraError, match=re.escape('pip install ".[geo]"')):
        require_extra("geo", "absent_module")


def test_the_notice_covers_every_builtin_model_and_declared_license():
    notice = (ROOT / "NOTICE").read_text()
    model_directories = [
        manifest.parent.relative_to(STUB.parents[1]) for manifest in STUB.parent.rglob("model.json")
    ]
    assert model_directories and "NOTICE" in PROJECT["license-files"]
    for term in [
        *PROJECT["license"].split(" AND "),
        *(model.as_posix() for model in model_directories),
    ]:
        assert term in notice


def test_the_development_python_is_the_oldest_supported_one():
    version = (ROOT / ".python-version").read_text().strip()
    assert PROJECT["requires-python"] == f">={version}"
