"""The one call to PyTorch's ONNX exporter."""

import io
import logging
import sys
import warnings
from collections.abc import Sequence
from contextlib import redirect_stderr
from typing import Any

import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from torch import nn

from daaf.errors import ModelError

# Every export logs the operators of torchvision, which DAAF does not use, as missing.
logging.getLogger("torch.onnx._internal.exporter._registration").addFilter(
    lambda record: not record.getMessage().startswith("torchvision is not installed")
)


def convert_to_onnx(
    module: nn.Module, example_inputs: Sequence[Any], **options: Any
) -> torch.onnx.ONNXProgram:
    """Export `module` in evaluation mode, without debugging metadata.

    Args:
        module: The module to export.
        example_inputs: The positional arguments to trace it with.
        **options: Keywords of `torch.onnx.export`.

    Raises:
        ModelError: If the exporter fails.
    """
    # On failure, PyTorch prints the whole graph. Its output is therefore shown only on success.
    exporter_output = io.StringIO()
    try:
        with redirect_stderr(exporter_output), warnings.catch_warnings():
            # Emitted whenever two inputs have a dimension in common, although its name is kept.
            warnings.filterwarnings("ignore", r"# The axis name: .* will not be used", UserWarning)
            program = torch.onnx.export(
                module.eval(), tuple(example_inputs), verbose=False, **options
            )
    except torch.onnx.OnnxExporterError as error:
        reason = str(error.__cause__ or error).strip().partition("\n")[0]
        raise ModelError(
            t"PyTorch cannot export this network to ONNX: {reason}", code="onnx_export_failed"
        ) from error
    sys.stderr.write(exporter_output.getvalue())
    assert program is not None
    # The exporter records each node's stack trace, which contains local paths.
    ClearMetadataAndDocStringPass()(program.model)
    return program
