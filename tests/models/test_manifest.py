"""The architecture id and the format version in `model.json`."""

import json
import shutil

import pytest

import daaf
from daaf.models.model import MODEL_CLASSES, FastModel
from daaf.models.registry import BUILTIN_MODELS, resolve_model_path, resolve_weights_path
from daaf.models.serialization import ARCHITECTURES, load_network


def copy_model(directory, **changes):
    shutil.copytree(resolve_model_path("fast"), directory, dirs_exist_ok=True)
    path = directory / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    return directory


@pytest.mark.parametrize("model", BUILTIN_MODELS)
def test_a_builtin_manifest_matches_its_network(model, tmp_path):
    load_network(resolve_weights_path(model)).create_manifest().save(tmp_path / "model.json")
    expected = (resolve_model_path(model) / "model.json").read_text()
    assert (tmp_path / "model.json").read_text() == expected


def test_every_architecture_has_a_model_class():
    assert MODEL_CLASSES.keys() == {*ARCHITECTURES, "own"}


def test_without_an_id_the_graph_names_identify_the_architecture(tmp_path):
    assert type(daaf.Fuser(copy_model(tmp_path, architecture=None)).model) is FastModel


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({"architecture": "paper"}, "unknown_architecture"),
        ({"architecture": "future"}, "unknown_architecture"),
        ({"format_version": 99}, "unsupported_model_version"),
        ({"tile": "large"}, "invalid_model_manifest"),
        ({"graphs": {"absent": []}}, "model_file_missing"),
    ],
)
def test_an_invalid_manifest_is_rejected(changes, code, tmp_path):
    with pytest.raises(daaf.ModelError) as caught:
        daaf.Fuser(copy_model(tmp_path, **changes))
    assert caught.value.code == code
