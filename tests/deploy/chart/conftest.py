import pytest

from tests.deploy.chart.cluster import Helm, api_server


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    with api_server(tmp_path_factory.mktemp("cluster")) as server:
        yield server


@pytest.fixture(scope="session")
def helm(cluster, tmp_path_factory):
    return Helm(cluster, tmp_path_factory.mktemp("helm"))
