import pytest

from daaf.fuser import Fuser


@pytest.fixture(scope="session")
def fuser():
    return Fuser(threads=1)
