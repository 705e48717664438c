"""The metadata in a checkpoint's header, and the migration of earlier formats."""

import json
import re
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from daaf.errors import ModelError
from daaf.models.serialization import read_header
from daaf.training.data import PairCollection
from daaf.training.recipe import Recipe, parse_recipe
from daaf.training.stages import INITIALIZATION_STAGES, TASKS

CHECKPOINT_FILENAME = "checkpoint.safetensors"
UNKNOWN_DIGEST = "unknown"  # Format version 1 did not record the initial weights.

# Attribute of `CheckpointMetadata` -> key in the header.
_HEADER_KEYS = {
    "recipe": "recipe",
    "data_digest": "data",
    "pair_count": "pairs",
    "initial_weights_digest": "start",
    "skipped_stages": "skipped",
    "completed_steps": "done",
    "current_stage": "stage",
    "warmup_start": "warm_from",
}
_REPR_TO_JSON = {"'": '"', "(": "[", ")": "]", "True": "true", "False": "false", "inf": "Infinity"}


@dataclass
class CheckpointMetadata:
    """What is needed, besides tensors, to resume a run.

    Attributes:
        recipe: The recipe of the run.
        data_digest: See `compute_data_digest`.
        pair_count: The number of training pairs; None in earlier formats.
        initial_weights_digest: SHA-256 of the file that the run started from, if any.
        skipped_stages: Stages that are not run, because the initial weights cover them.
        completed_steps: The number of completed steps, by stage name.
        current_stage: The stage that the stored optimizer state belongs to.
        warmup_start: The step at which `current_stage` restarted its warm-up; 0 if it never did.
    """

    recipe: Recipe
    data_digest: int
    pair_count: int | None
    initial_weights_digest: str | None = None
    skipped_stages: tuple[str, ...] = ()
    completed_steps: dict[str, int] = field(default_factory=dict)
    current_stage: str = ""
    warmup_start: int = 0

    def to_header(self) -> dict[str, Any]:
        """Return the JSON-serializable header entries."""
        header = {key: getattr(self, attribute) for attribute, key in _HEADER_KEYS.items()}
        step = self.completed_steps[self.current_stage]
        return header | {"recipe": self.recipe.to_table(), "step": step}


def compute_data_digest(pairs: PairCollection) -> int:
    """Return the CRC-32 of the sorted infrared filenames or scene seeds."""
    keys = (key for dataset in pairs.datasets for key in dataset)
    names = sorted(str(key) if isinstance(key, int) else key[0].name for key in keys)
    return zlib.crc32(ascii(names).encode())


def read_checkpoint_metadata(path: Path) -> CheckpointMetadata | None:
    """Read a checkpoint's metadata, without importing anything that its recipe names.

    Returns:
        None if `path` contains weights only.

    Raises:
        ModelError: The header is malformed.
    """
    header = read_header(path)
    if "stage" not in header:
        return None
    try:
        if "run" in header:
            header = _migrate_header(header)
        values = {attribute: header[key] for attribute, key in _HEADER_KEYS.items()}
        values["recipe"] = parse_recipe(values["recipe"])
        values["skipped_stages"] = tuple(values["skipped_stages"])
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise ModelError(
            t"{path} is not a DAAF checkpoint: its metadata cannot be parsed",
            code="invalid_checkpoint",
        ) from error
    return CheckpointMetadata(**values)


def _migrate_header(header: dict[str, Any]) -> dict[str, Any]:
    """Convert a header whose "run" entry is the recipe's `repr` followed by the data digest."""
    recipe_repr, _, data_digest = header["run"].rpartition(" ")
    recipe_json = re.sub(
        r"['()]|\b(True|False|inf)\b", lambda match: _REPR_TO_JSON[match[0]], recipe_repr
    )
    table = json.loads(recipe_json)
    skipped_stages = header.get("skipped", INITIALIZATION_STAGES if header.get("start") else ())
    current_stage = header["stage"]
    order = list(TASKS[table["network"]])
    earlier_stages = order[: order.index(current_stage)] if current_stage in order else []
    completed_steps = {
        name: stage["steps"]
        for name, stage in table["stages"].items()
        if name in earlier_stages and name not in skipped_stages
    }
    return {
        "recipe": table,
        "data": int(data_digest),
        "pairs": None,
        "start": header.get("start", UNKNOWN_DIGEST),
        "skipped": skipped_stages,
        "done": completed_steps | {current_stage: header["step"]},
        "stage": current_stage,
        "warm_from": 0,
    }
