"""Reads and writes networks as safetensors files, with their config in a JSON header."""

import json
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from daaf.errors import ModelError, Parameter
from daaf.io import atomic_write
from daaf.models.architectures.base import Network
from daaf.models.architectures.custom import CustomNetwork, CustomNetworkConfig
from daaf.models.architectures.edge import EdgeConfig, EdgeNet
from daaf.models.architectures.fast import FastConfig, FastNet
from daaf.models.architectures.joint import JointNet
from daaf.models.architectures.layers import UNetConfig
from daaf.models.architectures.paper.config import PaperConfig
from daaf.models.architectures.paper.model import PaperNet
from daaf.models.manifest import check_format_version

FORMAT_VERSION = 2
# The network class and the config class of each architecture that a file may instantiate.
ARCHITECTURES = {
    FastNet.architecture_id: (FastNet, FastConfig),
    EdgeNet.architecture_id: (EdgeNet, EdgeConfig),
    PaperNet.architecture_id: (PaperNet, PaperConfig),
    JointNet.architecture_id: (JointNet, UNetConfig),
}
_TRAINING_PREFIX = "training."


def build_network(architecture_id: str, config: dict[str, Any]) -> Network:
    """Create a randomly initialized network; raise `ModelError` if an argument is invalid."""
    if architecture_id not in ARCHITECTURES:
        choices = ", ".join(ARCHITECTURES)
        raise ModelError(
            t"no network {architecture_id!r}; expected one of: {choices}, module:Name",
            code="unknown_architecture",
        )
    network_class, config_class = ARCHITECTURES[architecture_id]
    try:
        return network_class(config_class(**config))
    except (TypeError, ValueError, RuntimeError) as error:
        raise ModelError(
            t"cannot build a {architecture_id} network from {config}: {error}",
            code="invalid_network_config",
        ) from error


def fill_config_defaults(architecture_id: str, config: dict[str, Any]) -> dict[str, Any]:
    """Return `config` with the default of each field that it omits."""
    if architecture_id not in ARCHITECTURES:
        return dict(config)
    _, config_class = ARCHITECTURES[architecture_id]
    return asdict(config_class()) | config


def save_network(
    path: Path, network: Network, training: dict[str, Tensor] | None = None, **metadata: Any
) -> None:
    """Write weights, or a checkpoint, atomically.

    Args:
        path: The safetensors file.
        network: Supplies the tensors, the architecture id and the config.
        training: A checkpoint's optimizer state.
        **metadata: A checkpoint's JSON-serializable header fields.
    """
    tensors = network.state_dict()
    tensors |= {_TRAINING_PREFIX + name: tensor for name, tensor in (training or {}).items()}
    header = {
        "format_version": FORMAT_VERSION,
        "network": network.architecture_id,
        **metadata,
        "config": asdict(network.config),
    }
    # safetensors rejects tensors that alias each other, as tied weights do.
    copies = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    with atomic_write(path) as temporary_path:
        temporary_path.write_bytes(save(copies, {"daaf": json.dumps(header)}))


@contextmanager
def _translate_parse_errors(path: Path) -> Generator[None]:
    try:
        yield
    except (SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise ModelError(
            t"{path} is not a DAAF safetensors file", code="invalid_weights_file"
        ) from error


def read_header(path: Path) -> dict[str, Any]:
    """Return the JSON header, with a version 1 file's "fast" network migrated to "joint"."""
    with _translate_parse_errors(path), safe_open(path, "pt") as file:
        header = json.loads(file.metadata()["daaf"])
        check_format_version(path, header["format_version"], FORMAT_VERSION)
        if (header["format_version"], header["network"]) == (1, "fast"):
            header["network"] = JointNet.architecture_id
    return header


def _read_tensors(path: Path, *, is_training_state: bool) -> dict[str, Tensor]:
    with _translate_parse_errors(path), safe_open(path, "pt") as file:
        names = file.keys()
        return {
            name.removeprefix(_TRAINING_PREFIX): file.get_tensor(name)
            for name in names
            if name.startswith(_TRAINING_PREFIX) == is_training_state
        }


def read_weights(path: Path) -> dict[str, Tensor]:
    """Return the network's state dict, without building the network."""
    read_header(path)
    return _read_tensors(path, is_training_state=False)


def _load_custom_weights(
    path: Path, stored_config: CustomNetworkConfig, network: CustomNetwork | None
) -> CustomNetwork:
    if network is None:
        network_name = stored_config.name
        raise ModelError(
            t"{path} contains the custom network {network_name!r}, which only a recipe can import; "
            t"pass its {Parameter('recipe')} to train or export it, and fuse with the exported "
            t"model on the CPU",
            code="custom_network_needs_recipe",
        )
    stored_arguments, arguments = stored_config.arguments, network.config.arguments
    if stored_arguments != arguments:
        raise ModelError(
            t"{path} was trained with the config {stored_arguments}, not {arguments}",
            code="network_config_mismatch",
        )
    try:
        network.load_state_dict(read_weights(path))
    except RuntimeError as error:
        network_name = network.config.name
        raise ModelError(
            t"{path} does not fit the current code of {network_name}: the tensors differ",
            code="network_weights_mismatch",
        ) from error
    return network


def read_checkpoint(
    path: Path, custom_network: CustomNetwork | None = None
) -> tuple[Network, dict[str, Tensor], dict[str, Any]]:
    """Read a checkpoint, or a file of weights only.

    Args:
        path: The safetensors file.
        custom_network: Receives the weights of a custom network. It must come from a recipe,
            because a weights file is never allowed to import code.

    Returns:
        The network, the optimizer state (empty if there is none) and the header.

    Raises:
        ModelError: If the file is invalid or too new, or does not match `custom_network`.
    """
    header = read_header(path)
    network: Network
    with _translate_parse_errors(path):
        architecture_id = header["network"]
        if architecture_id == CustomNetwork.architecture_id:
            stored_config = CustomNetworkConfig(**header["config"])
            network = _load_custom_weights(path, stored_config, custom_network)
        elif custom_network is None:
            network = build_network(architecture_id, header["config"])
            network.load_state_dict(read_weights(path))
        else:
            network_name = custom_network.config.name
            raise ModelError(
                t"{path} contains the built-in network {architecture_id!r}, not {network_name}",
                code="architecture_mismatch",
            )
    return network, _read_tensors(path, is_training_state=True), header


def load_network(path: Path, custom_network: CustomNetwork | None = None) -> Network:
    """Return the network of `read_checkpoint`, in evaluation mode."""
    return read_checkpoint(path, custom_network)[0].eval()
