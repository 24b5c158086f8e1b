import pytest

from benchmarks.venues import real_shots


@pytest.fixture(scope="session")
def real(data):
    return real_shots()
