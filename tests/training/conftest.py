import pytest
from support.training_runs import write_pairs


@pytest.fixture(scope="session")
def data_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("data")
    write_pairs(directory / "ir", directory / "vi")
    return directory
