import pytest
from covey_client import Client

from tests.support import CUSTOMERS


@pytest.fixture(scope="package")
def url(api):
    return str(api.base_url)


@pytest.fixture(scope="package")
def client(url):
    with Client(url) as client:
        yield client


@pytest.fixture(scope="package")
def model(client):
    return client.fit(CUSTOMERS, k=4)
