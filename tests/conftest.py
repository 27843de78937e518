import pytest
from hypothesis import settings

from core.kernels import pool
from tests.support import running_server

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def api(tmp_path_factory):
    with running_server(tmp_path_factory.mktemp("data")) as server:
        yield server.client


@pytest.fixture
def threads():
    before = pool.thread_count()
    yield pool.set_thread_count
    pool.set_thread_count(before)
