"""`daaf export --whole`, which writes the fusion pipeline as one ONNX graph."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import daaf
from daaf.cli import main

CLIENT_SCRIPT = """
import sys
sys.modules.update(daaf=None, torch=None, cv2=None)
import numpy as np, onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(sys.argv[1], options)
images = list(np.load("in.npz").values())
feeds = ({"infrared": a, "visible": b} for a, b in zip(images[::2], images[1::2]))
np.savez("out.npz", *(session.run(["fused"], feed)[0] for feed in feeds))
"""


# Exports are slow. `fine` runs every operation that `fast` does, and the manual exports `fast`.
@pytest.fixture(scope="module", params=["fine", "paper"])
def exported(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("whole") / "fusion.onnx"
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as exit_request:
        patch.setattr(sys, "argv", ["daaf", "export", request.param, "--whole", "-o", str(path)])
        sys.exit(main())
    assert not exit_request.value.code and list(path.parent.iterdir()) == [path]
    return request.param, path


def test_onnx_runtime_without_daaf_matches_daaf_fuse(exported, pairs, sized_pairs, tmp_path):
    model, path = exported
    pairs = pairs | sized_pairs
    if model == "paper":  # It is slow.
        pairs = {name: pair for name, pair in pairs.items() if name.startswith(("day", "narrow"))}
    np.savez(tmp_path / "in.npz", *(image for pair in pairs.values() for image in pair))
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "1"}
    subprocess.run(
        [sys.executable, "-c", CLIENT_SCRIPT, path], cwd=tmp_path, env=environment, check=True
    )
    fuser = daaf.Fuser(model, threads=1)
    with np.load(tmp_path / "out.npz") as results:
        for (name, pair), fused in zip(pairs.items(), results.values(), strict=True):
            assert (fused.dtype, fused.shape) == (np.uint8, pair[1].shape)
            assert np.abs(fused.astype(int) - fuser(*pair)).mean() < 0.5, name


def test_the_graph_has_the_documented_interface(exported):
    model = onnx.load(exported[1])
    assert [
        onnx.helper.printable_value_info(x) for x in (*model.graph.input, *model.graph.output)
    ] == [
        "%infrared[UINT8, heightxwidth]",
        "%visible[UINT8, heightxwidthx3]",
        "%fused[UINT8, heightxwidthx3]",
    ]
    assert [(opset.domain, opset.version) for opset in model.opset_import] == [("", 18)]
    assert {node.domain for node in model.graph.node} == {""} and not model.functions
    assert {entry.key: entry.value for entry in model.metadata_props} == {"format_version": "1"}
    for local_string in (
        Path(daaf.__file__).parent,
        sys.prefix,
        exported[1].parent,
        ".py:",
        ".py(",
    ):
        assert os.fsencode(local_string) not in exported[1].read_bytes()


@pytest.mark.parametrize("shape", [(40, 47), (39, 48), (48, 40), (1, 48), (40, 1), (1, 1)])
def test_the_graph_rejects_unequal_sizes(exported, shape):
    session = onnxruntime.InferenceSession(exported[1])
    for infrared_shape, visible_shape in ((shape, (40, 48)), ((40, 48), shape)):
        inputs = {
            "infrared": np.zeros(infrared_shape, np.uint8),
            "visible": np.zeros((*visible_shape, 3), np.uint8),
        }
        with pytest.raises(Exception, match="infrared_and_visible_must_have_equal_sizes"):
            session.run(None, inputs)


@pytest.mark.parametrize(
    ("name", "whole", "code"),
    [
        ("old.onnx", True, "output_exists"),
        ("", True, "not_a_file"),
        ("new", True, "invalid_onnx_suffix"),
        ("new.onnx", False, "onnx_suffix_needs_whole"),
        ("old.onnx", False, "not_a_directory"),
    ],
)
def test_an_invalid_output_is_rejected_and_nothing_is_written(name, whole, code, tmp_path):
    (tmp_path / "old.onnx").write_text("old")
    with pytest.raises(daaf.OutputError) as caught:
        daaf.export("fast", tmp_path / name, whole=whole)
    assert caught.value.code == code
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
