import pytest
from click.testing import CliRunner
from support import camera_files

from daaf.cli import cli


@pytest.fixture
def invoke_cli():
    """Run a command in this process. A `DaafError` propagates, with its command-line wording."""
    return lambda *args: CliRunner().invoke(cli, list(map(str, args)), catch_exceptions=False)


@pytest.fixture
def pair_paths(tmp_path):
    """The paths of a registered pair, ir/a.png and vi/a.png."""
    return [directory / "a.png" for directory in camera_files.write_pairs(tmp_path, ["a"])]
