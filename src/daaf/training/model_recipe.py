"""Selects the recipe for fine-tuning a model when the caller names none."""

from dataclasses import replace
from pathlib import Path

from daaf.errors import InputError, Parameter
from daaf.models.architectures.base import Network
from daaf.models.architectures.edge import EdgeNet
from daaf.models.architectures.paper.config import PaperConfig
from daaf.models.architectures.paper.model import PaperNet
from daaf.models.registry import WEIGHTS_FILENAME
from daaf.models.serialization import load_network
from daaf.training.checkpoint import CHECKPOINT_FILENAME, read_checkpoint_metadata
from daaf.training.initialization import reject_version_1_network
from daaf.training.recipe import Recipe, load_recipe


def infer_recipe(path: Path) -> tuple[str, Recipe]:
    """Return the name of the closest built-in recipe, and the recipe to fine-tune `path` with.

    The latter comes from the run's checkpoint if there is one, and is otherwise the built-in
    recipe with the model's `config`.

    Raises:
        InputError: The checkpoint's recipe names user code, which a model file may not import.
    """
    reject_version_1_network(path)
    network = load_network(path)
    name = _select_builtin_recipe(network)
    checkpoint_path = path.with_name(CHECKPOINT_FILENAME)
    has_checkpoint = path.name == WEIGHTS_FILENAME and checkpoint_path.is_file()
    metadata = read_checkpoint_metadata(checkpoint_path if has_checkpoint else path)
    if metadata and (import_paths := metadata.recipe.list_import_paths()):
        import_path = import_paths[0]
        raise InputError(
            t"{path} was trained with {import_path!r}, which only a recipe can import; "
            t"set {Parameter('recipe')} to that recipe",
            code="recipe_required",
        )
    recipe = metadata.recipe if metadata else load_recipe(name)
    config = vars(network.config).copy()
    stages = dict(recipe.stages)
    if isinstance(network, PaperNet) and not network.config.adon:
        stages.pop("adon", None)
    return name, replace(recipe, config=config, stages=stages, keep=[])


def _select_builtin_recipe(network: Network) -> str:
    if isinstance(network, PaperNet):
        # The shipped weights are fine-tuned with the small batches that a CPU can process.
        return "paper" if network.config.statistics == PaperConfig.statistics else "paper-cpu"
    if isinstance(network, EdgeNet):
        return "edge"
    return "fine" if network.full_resolution_gradients else "fast"
