import pytest

from planted import planted_study


@pytest.fixture(scope="session")
def planted(tmp_path_factory):
    return planted_study(tmp_path_factory.mktemp("planted"))
