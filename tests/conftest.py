import os
import subprocess
from pathlib import Path

import pytest
from hypothesis import settings
from support.commands import build_command

# ONNX Runtime reads this on import, and some tests import it before DAAF does.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """Return the directory of real sample files beside the checkout, or skip the test."""
    directory = Path(__file__).resolve().parents[2] / "shared"
    if not directory.is_dir():
        pytest.skip("real sample files are not present")
    return directory


@pytest.fixture(scope="session")
def run_daaf():
    """Return a function that runs the CLI in a subprocess, and captures its output."""

    def run(*arguments, setup=None, **options):
        command = build_command(*arguments, setup=setup)
        return subprocess.run(command, capture_output=True, text=True, check=False, **options)

    return run


@pytest.fixture(scope="session")
def edge_weights(tmp_path_factory):
    """Return a file of random `edge` weights, for properties that hold for any weights."""
    import torch

    from daaf.models.serialization import build_network, save_network

    torch.manual_seed(0)
    network = build_network("edge", {})
    for head in (network.fusion.thermal_gain, network.fusion.luma_gain, network.fusion.offset):
        head.weight.data *= 5  # So that every input changes the image by several levels.
    path = tmp_path_factory.mktemp("edge") / "edge.safetensors"
    save_network(path, network)
    return path
