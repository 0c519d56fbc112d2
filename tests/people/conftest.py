import pytest

from tests.support.stores import new_store
from tests.support.world import World


@pytest.fixture(params=["sqlite", "dynalite"])
def new_world(request, tmp_path):
    def make(**options):
        store = new_store(request.param, tmp_path)
        return World(store=store, others=["weekly"], settings={"publishes_events": True}, **options)

    return make


@pytest.fixture
def world(new_world):
    return new_world()
