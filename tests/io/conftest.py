import pytest
from click.testing import CliRunner

from daaf.cli import cli


@pytest.fixture
def save_bytes(tmp_path):
    """Write bytes to a file. The default name is not ASCII, and does not reveal the format."""

    def write_file(data, name="тепло 热.dat"):
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return write_file


@pytest.fixture
def invoke_cli():
    """Run a command in this process. A `DaafError` propagates to the test."""
    return lambda *args: CliRunner().invoke(cli, list(map(str, args)), catch_exceptions=False)
