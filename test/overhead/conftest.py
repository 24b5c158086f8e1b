import pytest

from robocal_ros.sim.scenarios.venues import real_shots


@pytest.fixture(scope="session")
def real(data):
    return real_shots(data)
