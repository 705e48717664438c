"""Training and fine-tuning. Requires the `train` extra."""

import os

from daaf.errors import require_extra

require_extra("train", "torch", "safetensors", "tensorboard", "onnxscript")
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
