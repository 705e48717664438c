"""`daaf.export`: converts weights to ONNX, which runs without PyTorch."""

from os import PathLike
from pathlib import Path

from daaf.align import Rig
from daaf.core.geometry import Size
from daaf.errors import InputError, Parameter
from daaf.exporting.directory import export_directory
from daaf.exporting.end_to_end import export_end_to_end, reject_static_options
from daaf.models.registry import resolve_weights_path
from daaf.training.recipe import load_recipe


def export(
    model: str | PathLike[str],
    out: str | PathLike[str],
    overwrite: bool = False,
    *,
    whole: bool = False,
    recipe: str | PathLike[str] | None = None,
    size: Size | None = None,
    rig: Rig | str | PathLike[str] | None = None,
    range: tuple[float, float] | None = None,
) -> Path:
    """Export a model to ONNX.

    Args:
        model: A built-in name, a training run's directory or a safetensors file.
        out: The model directory to write, or with `whole` the .onnx file.
        overwrite: Whether to replace an earlier export.
        whole: Write one graph from a registered pair to the fused image, which needs no DAAF.
        recipe: The TOML file that imports the network, if it is a custom one.
        size: For `edge` with `whole`: the visible image's fixed width and height.
        rig: For the same: a rig or its file, so that each input has its camera's size.
        range: For the same: the coldest and hottest counts of a uint16 infrared input.

    Returns:
        The path of `out`.

    Raises:
        InputError: If `whole` is set for a custom network, or an option is invalid.
        OutputError: If `out` cannot, or must not, be written.
        ModelError: If the model is invalid, or cannot be exported.
    """
    weights_path, output_path = resolve_weights_path(model), Path(out)
    custom_network = None if recipe is None else load_recipe(recipe).build_custom_network()
    if not whole:
        reject_static_options(size, rig, range)
        export_directory(weights_path, output_path, overwrite, custom_network)
    elif custom_network is None:
        export_end_to_end(
            weights_path, output_path, overwrite, size=size, rig=rig, value_range=range
        )
    else:
        raise InputError(
            t"{Parameter('whole')} supports only the built-in networks, not a custom one",
            code="custom_network_not_end_to_end",
        )
    return output_path
