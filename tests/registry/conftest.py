import pytest
from making import graph_of

from edgewise.registry.store import connect
from edgewise.training.pipeline import train_release


@pytest.fixture
def client(champion):
    with connect() as client:
        yield client


@pytest.fixture(scope="session")
def tiny():
    return train_release(graph_of("a r b", "b r c"), "cp")
