"""Load and run a Hugging Face object detector, without executing code from its repository."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from daaf.errors import ModelError, Parameter, require_extra
from daaf.evaluation.detection.boxes import Box, normalize_class_name
from daaf.models.loading import DEVICES

DEFAULT_DETECTOR = "facebook/detr-resnet-50"

# Older DETR checkpoints use timm's tensor names for their ResNet. Transformers implements the same
# network, so renaming the tensors avoids depending on timm and torchvision.
RESNET_DEPTHS = {"resnet50": [3, 4, 6, 3], "resnet101": [3, 4, 23, 3]}
TIMM_KEY_MAPPING = {
    r"\.model\.conv1\.": ".model.embedder.embedder.convolution.",
    r"\.model\.bn1\.": ".model.embedder.embedder.normalization.",
    **{rf"\.model\.layer{n + 1}\.": f".model.encoder.stages.{n}.layers." for n in range(4)},
    **{rf"\.conv{n + 1}\.": f".layer.{n}.convolution." for n in range(3)},
    **{rf"\.bn{n + 1}\.": f".layer.{n}.normalization." for n in range(3)},
    r"\.downsample\.0\.": ".shortcut.convolution.",
    r"\.downsample\.1\.": ".shortcut.normalization.",
}


class Detector:
    """A loaded object detector.

    Args:
        model: A repository name on the Hugging Face Hub, or a local directory.
        device: "auto", "cpu" or "cuda".

    Raises:
        ModelError: The model cannot be loaded, lacks safetensors weights or needs custom code.
    """

    def __init__(self, model: str | os.PathLike[str] = DEFAULT_DETECTOR, device: str = "auto"):
        require_extra("detect", "torch", "transformers", "pycocotools")
        os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
        os.environ["USE_HUB_KERNELS"] = "NO"  # Hub kernels are downloaded code.
        from daaf.models.backends.pytorch import select_device

        if device not in DEVICES:
            choices = ", ".join(DEVICES)
            raise ModelError(
                t"expected {Parameter('device')} to be one of {choices}; got {device!r}",
                code="invalid_choice",
            )
        self._device = select_device(device)
        try:
            self._processor, network = _load_pretrained(_fetch_model_directory(os.fspath(model)))
        except Exception as error:  # The Hub client and each architecture raise their own types.
            cause = next(iter(str(error).strip().splitlines()), type(error).__name__)
            raise ModelError(
                t"cannot load the detector {model}: {cause}", code="detector_load_failed"
            ) from error
        self._network = network.to(self._device).eval()
        self._class_names = {
            class_id: normalize_class_name(name)
            for class_id, name in network.config.id2label.items()
        }

    @property
    def class_names(self) -> set[str]:
        return set(self._class_names.values())

    def __call__(self, rgb: np.ndarray) -> list[Box]:
        """Return all boxes for an (H, W, 3) uint8 image, with no confidence threshold."""
        import torch
        from PIL import Image

        inputs = self._processor(images=Image.fromarray(rgb), return_tensors="pt")
        with torch.inference_mode():
            outputs = self._network(**inputs.to(self._device))
        (predictions,) = self._processor.post_process_object_detection(
            outputs, threshold=0.0, target_sizes=[rgb.shape[:2]]
        )
        columns = (predictions[key].tolist() for key in ("labels", "boxes", "scores"))
        return [
            Box(self._class_names[class_id], left, top, right, bottom, confidence)
            for class_id, (left, top, right, bottom), confidence in zip(*columns, strict=True)
        ]


def _fetch_model_directory(model: str) -> Path:
    """Return a local directory. Only JSON and safetensors are downloaded, never pickles or code."""
    from huggingface_hub import constants, snapshot_download

    constants.HF_HUB_DISABLE_TELEMETRY = True  # The environment is read only on the first import.
    if Path(model).is_dir():
        return Path(model)
    return Path(snapshot_download(model, allow_patterns=["*.json", "*.safetensors"]))


def _load_pretrained(directory: Path) -> tuple[Any, Any]:
    """Return the image processor and the network."""
    import transformers

    if not any(directory.glob("*.safetensors")):
        raise ValueError("it has no safetensors weights, and pickled weights can execute code")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    safe_options: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}
    config = transformers.AutoConfig.from_pretrained(directory, **safe_options)
    key_mapping = _replace_timm_resnet(config)
    network, loading_info = transformers.AutoModelForObjectDetection.from_pretrained(
        directory,
        config=config,
        key_mapping=key_mapping,
        use_safetensors=True,
        output_loading_info=True,
        **safe_options,
    )
    if missing := [key for key in loading_info["missing_keys"] if "num_batches_tracked" not in key]:
        raise ValueError(f"its weights lack {len(missing)} tensors, such as {min(missing)}")
    return transformers.AutoImageProcessor.from_pretrained(directory, **safe_options), network


def _replace_timm_resnet(config: Any) -> dict[str, str] | None:
    """Replace an undilated timm ResNet backbone in `config` with that of Transformers.

    Returns:
        The mapping of tensor names, or None if `config` has another backbone and is unchanged.
    """
    from transformers import ResNetConfig

    backbone: Any = getattr(config, "backbone_config", None)
    if getattr(backbone, "model_type", None) != "timm_backbone":
        return None
    depths = RESNET_DEPTHS.get(backbone.backbone)
    if depths is None or getattr(config, "dilation", False):
        return None
    options: dict[str, Any] = {"depths": depths, "out_indices": list(backbone.out_indices)}
    config.backbone_config = ResNetConfig(**options)
    return TIMM_KEY_MAPPING
