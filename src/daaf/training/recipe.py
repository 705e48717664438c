"""Recipes: TOML files that define a network and its training stages."""

import json
import tomllib
from dataclasses import MISSING, asdict, dataclass, field, fields, replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from daaf.errors import InputError
from daaf.models.architectures.custom import CustomNetwork, CustomNetworkConfig
from daaf.training.plugins import import_plugin, is_import_path

BUILTIN_RECIPE_DIRECTORY = Path(__file__).with_name("recipes")
CROP_MULTIPLE = 16
_VERSION_1_STAGES = ("fusion", "polish")  # Of the network "fast".


@dataclass(frozen=True)
class Stage:
    """A `[stages.NAME]` table. The field names are its keys."""

    steps: int  # 0 disables the stage.
    batch: int  # Samples per step and process.
    crop: int  # The side of a sample, in pixels.
    learning_rate: float
    losses: dict[str, float]  # Weights, by the name or import path of the loss.
    decay: bool = False  # Warm up, then decay linearly to zero, instead of a constant rate.
    muon: bool = False  # Use Muon for weight matrices, instead of Adam for everything.
    betas: tuple[float, float] = (0.9, 0.999)  # Adam's decay rates.
    clip: float = float("inf")  # The maximum gradient norm.
    compile: bool = False  # Use `torch.compile` on a GPU, if Triton is installed.

    def __post_init__(self) -> None:
        steps, batch, crop, losses = self.steps, self.batch, self.crop, self.losses
        if steps < 0 or batch < 1 or crop < CROP_MULTIPLE or crop % CROP_MULTIPLE:
            raise ValueError(
                f"expected steps >= 0, batch >= 1 and crop a positive multiple of {CROP_MULTIPLE}; "
                f"got {steps=}, {batch=}, {crop=}"
            )
        if not isinstance(losses, dict) or (steps and not losses):
            raise ValueError(f"expected losses to be a table of names and weights; got {losses!r}")


@dataclass(frozen=True)
class Recipe:
    """A recipe file, merged with its `base`. The field names, except `plugins`, are its keys."""

    network: str  # An architecture id, or the import path of a custom network.
    stages: dict[str, Stage]
    config: dict[str, Any] = field(default_factory=dict)  # The network's arguments.
    seed: int = 0
    # The components that are copied from the initial weights; empty copies all of them.
    keep: list[str] = field(default_factory=list)
    # Imported objects by import path. Only `load_recipe` sets it, so a checkpoint runs no code.
    plugins: dict[str, Any] = field(default_factory=dict, compare=False)

    def __post_init__(self) -> None:
        if not isinstance(self.keep, list) or not all(isinstance(name, str) for name in self.keep):
            raise ValueError(f"expected keep to be a list of component names; got {self.keep!r}")
        json.dumps(self.config)  # Raises now, instead of at the first checkpoint.

    def to_table(self) -> dict[str, Any]:
        """Return the inverse of `parse_recipe`."""
        table = asdict(replace(self, plugins={}))
        del table["plugins"]
        return table

    def list_import_paths(self) -> list[str]:
        loss_names = (name for stage in self.stages.values() for name in stage.losses)
        return [name for name in dict.fromkeys([self.network, *loss_names]) if is_import_path(name)]

    def build_custom_network(self) -> CustomNetwork | None:
        """Return a new instance of the custom network, or None if the network is built in."""
        if self.network not in self.plugins:
            return None
        config = CustomNetworkConfig(self.network, self.config)
        return CustomNetwork(config, self.plugins[self.network])

    def override_stages(self, **overrides: Any) -> Recipe:
        """Return a copy in which `overrides` replace the fields of every enabled stage."""
        stages = {
            name: replace(stage, **overrides) if stage.steps else stage
            for name, stage in self.stages.items()
        }
        return replace(self, stages=stages)


def load_recipe(name: str | PathLike[str]) -> Recipe:
    """Load a built-in recipe or a TOML file, and import the code that it names.

    Raises:
        InputError: The recipe does not exist or is invalid, or an import fails.
    """
    try:
        table, search_directories = _read_table(fspath(name), Path())
        _reject_version_1_stages(table)
        recipe = parse_recipe(table)
        plugins = {
            import_path: import_plugin(import_path, search_directories)
            for import_path in recipe.list_import_paths()
        }
        return replace(recipe, plugins=plugins)
    except InputError:
        raise
    except (TypeError, ValueError, AttributeError, RecursionError) as error:
        raise InputError(t"invalid recipe {name}: {error}", code="invalid_recipe") from error


def parse_recipe(table: dict[str, Any]) -> Recipe:
    """Convert a merged TOML table to a `Recipe`, without importing anything."""
    stages = {name: _parse_stage(name, stage) for name, stage in table.get("stages", {}).items()}
    settings = {key: value for key, value in table.items() if key != "stages"}
    return Recipe(stages=stages, plugins={}, **settings)


def _parse_stage(name: str, table: dict[str, Any]) -> Stage:
    defaults = {entry.name: entry.default for entry in fields(Stage)}
    if unknown_keys := table.keys() - defaults.keys():
        choices = ", ".join(defaults)
        raise ValueError(f"unknown key stages.{name}.{min(unknown_keys)}; expected: {choices}")
    if missing_keys := [key for key in defaults if defaults[key] is MISSING and key not in table]:
        raise ValueError(f"stages.{name} is missing the keys: {', '.join(missing_keys)}")
    try:
        return Stage(**table)
    except (TypeError, ValueError) as error:
        raise ValueError(f"stages.{name}: {error}") from error


def _reject_version_1_stages(table: dict[str, Any]) -> None:
    for name in _VERSION_1_STAGES:
        if table.get("network") == "fast" and name in table.get("stages", {}):
            raise ValueError(
                f"stages.{name} of release 0.1.0 was replaced by stages.thermal and stages.photo, "
                "whose network sizes are config.thermal and config.photo"
            )


def _read_table(name: str, directory: Path) -> tuple[dict[str, Any], list[Path]]:
    """Return the table merged with its bases, and the directories of the user's recipe files."""
    builtin_paths = {path.stem: path for path in sorted(BUILTIN_RECIPE_DIRECTORY.glob("*.toml"))}
    path = builtin_paths.get(name, directory / name)
    if not path.is_file():
        choices = ", ".join(builtin_paths)
        raise InputError(
            t"unknown recipe {name}; expected a TOML file or one of: {choices}",
            code="unknown_recipe",
        )
    table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    directories = [] if name in builtin_paths else [path.parent]
    if "base" not in table:
        return table, directories
    base_table, base_directories = _read_table(table.pop("base"), path.parent)
    return _merge_tables(base_table, table), directories + base_directories


def _merge_tables(base: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    return base | {
        key: _merge_tables(base.get(key, {}), value) if isinstance(value, dict) else value
        for key, value in overrides.items()
    }
