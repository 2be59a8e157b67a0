"""`make test-containers` adds some integration tests to this run. They share its `servers`."""

from contextlib import closing
from urllib.parse import urlsplit

from testcontainers.core.docker_client import DockerClient

from tests.support.servers import compose_services


def test_the_servers_of_this_run_are_containers(servers):
    with closing(DockerClient().client) as docker:
        image_on_port = {
            port.get("PublicPort"): container["Image"]
            for container in docker.api.containers()
            for port in container["Ports"]
        }

    urls = {"kafka": f"//{servers.kafka_bootstrap}", "postgres": servers.database_url}
    for name, url in urls.items():
        assert image_on_port[urlsplit(url).port].endswith(compose_services()[name]["image"])
