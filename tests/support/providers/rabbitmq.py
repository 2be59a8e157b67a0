"""RabbitMQ from conda-forge, set up as Sportradar's is: TLS, a vhost and a topic exchange."""

import json
import os
import socket
from contextlib import contextmanager

from cashout_local.stack import conda_prefix
from cashout_local.stack.ports import HOST, free_port
from cashout_local.stack.process import Server

RABBITMQ_VERSION = "4.2"
EXCHANGE = "unifiedfeed"


class _Listener(Server):
    def __init__(self, directory, name, command, port, environment):
        super().__init__(directory, name)
        self.port, self._command, self._environment = port, command, environment

    def launch(self):
        self._launch(self._command, env=self._environment, cwd=self.directory)

    def is_ready(self):
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0


@contextmanager
def running_rabbitmq(directory, vhost, auth_url, authority):
    """Yields the TLS port. `auth_url` decides logins: RabbitMQ's own users need a password."""
    prefix = conda_prefix([f"rabbitmq-server {RABBITMQ_VERSION}.*"])
    port, epmd_port, node_port = free_port(), free_port(), free_port()
    exchange = {"name": EXCHANGE, "vhost": vhost, "type": "topic", "durable": True}
    exchange |= {"auto_delete": False, "internal": False, "arguments": {}}
    definitions = {"vhosts": [{"name": vhost}], "exchanges": [exchange]}
    settings = {
        "listeners.tcp": "none",
        "listeners.ssl.1": f"{HOST}:{port}",
        "ssl_options.certfile": authority.server_file,
        "ssl_options.keyfile": authority.server_file,
        "distribution.listener.interface": HOST,
        "definitions.local.path": directory / "definitions.json",
        "definitions.import_backend": "local_filesystem",
        "auth_backends.1": "http",
        "auth_http.http_method": "post",
        **{
            f"auth_http.{k}_path": f"{auth_url}/{k}" for k in ("user", "vhost", "resource", "topic")
        },
    }
    (directory / "definitions.json").write_text(json.dumps(definitions))
    (directory / "rabbitmq.conf").write_text("".join(f"{k} = {v}\n" for k, v in settings.items()))
    (directory / "plugins").write_text("[rabbitmq_auth_backend_http].")
    environment = {
        "PATH": f"{prefix / 'bin'}:{os.defpath}",
        "HOME": str(directory),
        "LC_ALL": "C.UTF-8",
        "ERL_EPMD_PORT": str(epmd_port),
        "ERL_EPMD_ADDRESS": HOST,
        "RABBITMQ_NODENAME": "rabbit@localhost",
        "RABBITMQ_DIST_PORT": str(node_port),
        "RABBITMQ_CONFIG_FILE": str(directory / "rabbitmq.conf"),
        "RABBITMQ_ENABLED_PLUGINS_FILE": str(directory / "plugins"),
        "RABBITMQ_MNESIA_BASE": str(directory / "data"),
        "RABBITMQ_LOG_BASE": str(directory / "logs"),
        "RABBITMQ_LOGS": "-",
    }
    server = [prefix / "lib/rabbitmq/sbin/rabbitmq-server"]
    # Erlang would start its port mapper as a daemon, which would outlive the tests.
    with _Listener(directory, "epmd", [prefix / "bin/epmd"], epmd_port, environment):
        rabbitmq = _Listener(directory, "rabbitmq", server, port, environment)
        rabbitmq.start()
        try:
            yield port
        finally:
            rabbitmq.kill()
