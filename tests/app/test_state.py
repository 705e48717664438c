"""Runs the tests of the client's state transitions, which need no browser."""

import subprocess
from pathlib import Path

import pytest

playwright = pytest.importorskip("playwright")


def test_state_transitions():
    node = next((Path(playwright.__file__).parent / "driver").glob("node*"))  # Playwright's own.
    script = Path(__file__).with_name("state.test.mjs")
    result = subprocess.run([node, script], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
