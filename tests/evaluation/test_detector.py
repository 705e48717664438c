"""Loading a Hugging Face detector, with a tiny untrained DETR."""

import json
import re
import shutil

import numpy as np
import pytest

from daaf.errors import ModelError
from daaf.evaluation.detection import Detector
from daaf.evaluation.detection.detector import TIMM_KEY_MAPPING

pytest.importorskip("pycocotools")


@pytest.fixture(scope="module")
def model_directory(tmp_path_factory):
    transformers = pytest.importorskip("transformers")
    directory = tmp_path_factory.mktemp("detector")
    backbone = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[16] * 4, depths=[1] * 4)
    config = transformers.DetrConfig(
        backbone_config=backbone, d_model=32, encoder_layers=1, decoder_layers=1,
        encoder_ffn_dim=8, decoder_ffn_dim=8, num_queries=5, id2label={0: "Person", 1: "car"},
    )  # fmt: skip
    transformers.DetrForObjectDetection(config).save_pretrained(directory)
    processor_config = {
        "image_processor_type": "DetrImageProcessor",
        "size": {"shortest_edge": 64, "longest_edge": 96},
    }
    (directory / "preprocessor_config.json").write_text(json.dumps(processor_config))
    return directory


def test_local_detector_returns_boxes_in_image_coordinates(model_directory):
    detector = Detector(model_directory, "cpu")
    boxes = detector(np.zeros((30, 3000, 3), np.uint8))
    assert len(boxes) == 5 and detector.class_names == {"person", "car"}
    for box in boxes:
        assert box.kind in ("person", "car")
        assert 0 < (box.top + box.bottom) / 2 < 30 < (box.left + box.right) / 2 < 3000


def test_pickled_or_incomplete_weights_are_rejected(model_directory, tmp_path):
    from safetensors.numpy import load_file, save_file

    directory = shutil.copytree(model_directory, tmp_path / "model")
    weights = load_file(directory / "model.safetensors")
    del weights["class_labels_classifier.weight"]
    save_file(weights, directory / "model.safetensors")
    with pytest.raises(ModelError, match="class_labels_classifier"):
        Detector(directory)
    (directory / "model.safetensors").rename(directory / "pytorch_model.bin")
    with pytest.raises(ModelError, match="no safetensors"):
        Detector(directory)


def test_custom_model_code_is_not_executed(model_directory, tmp_path):
    directory = shutil.copytree(model_directory, tmp_path / "model")
    marker_path = tmp_path / "executed"
    config = {"model_type": "custom", "auto_map": {"AutoConfig": "custom.Config"}}
    (directory / "config.json").write_text(json.dumps(config))
    (directory / "custom.py").write_text(f"open({str(marker_path)!r}, 'w')")
    with pytest.raises(ModelError, match="custom code"):
        Detector(directory)
    assert not marker_path.exists()


def test_timm_tensor_names_map_to_transformers_names(model_directory):
    from transformers import DetrForObjectDetection

    state_dict = DetrForObjectDetection.from_pretrained(model_directory).state_dict()
    for layer in ("conv1", "bn1", "layer4.0.conv3", "layer2.0.bn1", "layer1.0.downsample.1"):
        key = f"model.backbone.model.{layer}.weight"
        for pattern, replacement in TIMM_KEY_MAPPING.items():
            key = re.sub(pattern, replacement, key)
        assert key in state_dict
