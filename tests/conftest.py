import pytest
from hypothesis import settings

from core.kernels import pool
from tests.servers import running_postgres, running_s3, shared_storage
from tests.support import running_server

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def api(tmp_path_factory):
    with running_server(tmp_path_factory.mktemp("data")) as server:
        yield server.client


@pytest.fixture(scope="session")
def postgres():
    with running_postgres() as server:
        yield server


@pytest.fixture(scope="session")
def s3():
    with running_s3() as server:
        yield server


@pytest.fixture(scope="module", params=["embedded", "shared"])
def storage(request):
    """The variables that choose a back end."""
    if request.param == "embedded":
        return {}
    return shared_storage(request.getfixturevalue("postgres"), request.getfixturevalue("s3"))


@pytest.fixture
def threads():
    before = pool.thread_count()
    yield pool.set_thread_count
    pool.set_thread_count(before)
