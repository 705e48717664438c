"""The exports of `edge`: its model directory, and its static graph in two runtimes."""

import subprocess
import sys

import numpy as np
import onnx
import pytest
import torch

import daaf
from daaf.align import Rig
from daaf.nn import FrameFusion
from daaf.synthetic.dead_leaves import generate_pair

RIG = Rig(np.array([[1.6, 0.03, 40], [-0.03, 1.6, 30], [1e-5, 0, 1]]), (160, 120), (324, 243))
# Convolutions, pooling, resizing, constant indexing and element-wise arithmetic.
PORTABLE_OPERATORS = {
    "Abs", "Add", "AveragePool", "Cast", "Clip", "Concat", "Conv", "DepthToSpace", "Div",
    "GridSample", "Log", "MatMul", "Max", "Min", "Mul", "Pad", "Reciprocal", "ReduceMean",
    "ReduceSum", "Relu", "Reshape", "Resize", "Round", "Sigmoid", "Slice", "Softmax", "Split",
    "Squeeze", "Sub", "Transpose", "Unsqueeze",
}  # fmt: skip
RUNTIME_SCRIPT = """
import sys, cv2, numpy as np, onnxruntime
inputs = dict(np.load("inputs.npz"))
[first] = onnxruntime.InferenceSession("edge.onnx").run(None, inputs)
network = cv2.dnn.readNetFromONNX("edge.onnx")
for name, array in inputs.items():
    network.setInput(cv2.Mat(array, wrap_channels=False), name)
np.savez("outputs.npz", first, network.forward())
assert "daaf" not in sys.modules
"""


@pytest.mark.parametrize("options", [{"size": (324, 243)}, {"rig": RIG, "range": (7000, 9550)}])
def test_both_runtimes_give_the_image_of_the_module(edge_weights, tmp_path, options):
    infrared, visible = (image[:243, :324] for image in generate_pair(1))
    visible = visible // 2
    if "rig" in options:
        infrared = 7000 + 10 * infrared[:120, :160].astype(np.uint16)
    path = daaf.export(edge_weights, tmp_path / "edge.onnx", whole=True, **options)
    graph = onnx.load(path).graph
    constants = {tensor.name for tensor in graph.initializer}
    for node in graph.node:
        is_constant_index = node.op_type == "Gather" and node.input[1] in constants
        assert node.op_type in PORTABLE_OPERATORS or is_constant_index

    np.savez(tmp_path / "inputs.npz", infrared=infrared, visible=visible)
    subprocess.run([sys.executable, "-c", RUNTIME_SCRIPT], cwd=tmp_path, check=True)
    first, second = (x.astype(int) for x in np.load(tmp_path / "outputs.npz").values())
    keywords = {name: value for name, value in options.items() if name != "size"}
    fusion = FrameFusion(edge_weights, mend=False, **keywords)
    expected = fusion(torch.tensor(infrared[None]), torch.tensor(visible[None]))[0].numpy()
    assert first.shape == second.shape == visible.shape
    assert np.abs(first - second).max() <= 1
    assert np.abs(first - expected).max() <= 1


def test_the_model_directory_gives_the_image_of_the_weights(edge_weights, tmp_path):
    directory = daaf.export(edge_weights, tmp_path / "edge")
    fusers = [daaf.Fuser(model, "cpu", align=False) for model in (directory, edge_weights)]
    for height, width in ((1, 1), (37, 50), (384, 512)):
        pair = [image[:height, :width] for image in generate_pair(1)]
        assert np.abs(fusers[0](*pair).astype(int) - fusers[1](*pair)).max() <= 2


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({}, "size_required"),
        ({"size": (0, 480)}, "out_of_range"),
        ({"size": (90000, 480)}, "out_of_range"),
        ({"size": (64, 48), "range": (0, 70000)}, "out_of_range"),
        ({"size": (64, 48), "range": ("20C", "60C")}, "range_needs_raw_values"),
        ({"size": (64, 48), "whole": False}, "conflicting_settings"),
    ],
)
def test_invalid_options_write_nothing(edge_weights, tmp_path, options, code):
    with pytest.raises(daaf.InputError) as caught:
        daaf.export(edge_weights, tmp_path / "edge.onnx", **{"whole": True} | options)
    assert caught.value.code == code
    assert not any(tmp_path.iterdir())


def test_the_other_models_take_no_size(tmp_path):
    with pytest.raises(daaf.InputError, match="only to the edge architecture"):
        daaf.export("fast", tmp_path / "fast.onnx", whole=True, size=(64, 48))
