"""A whole engine for a test: its own database and topics, and real `cashout serve` processes.

Settings are keyword arguments: `quote_ttl_seconds=1` sets CASHOUT_QUOTE_TTL_SECONDS.
With CASHOUT_TEST_ROLES=1, every engine's processes run under the roles of deploy/grants.sql.
"""

import json
import os
import secrets
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection

from cashout_local.scratch import scratch_database
from cashout_local.stack import Service, migrate
from cashout_local.stack.ports import HOST
from cashout_local.stack.process import start_together
from tests.support.client import Client
from tests.support.database import query
from tests.support.roles import database_with_roles, grant_roles, role_of_command


class Replica(Service):
    """Has `start`, `stop`, `kill`, `send_signal` and `output`, and can be started again."""

    def get(self, path):
        """The status and the text of one of its HTTP routes."""
        with closing(HTTPConnection(HOST, self.port, timeout=5)) as connection:
            connection.request("GET", path)
            with connection.getresponse() as response:
                return response.status, response.read().decode()

    def problems(self):
        """The checks of /readyz that are not "ok", by name."""
        checks = json.loads(self.get("/readyz")[1])["checks"]
        return {name: state for name, state in checks.items() if state != "ok"}


class Engine:
    def __init__(self, directory, settings, client, role_urls):
        self.directory = directory
        self.settings = settings
        self.client = client
        self.database_url = settings["CASHOUT_DATABASE_URL"]
        self.role_urls = role_urls
        """By role, the URL that its processes get. Without one they are the superuser."""
        self.replicas = {}
        """By service, in the order added."""

    def settings_as(self, role):
        return self.settings | {"CASHOUT_DATABASE_URL": self.role_urls.get(role, self.database_url)}

    def add(self, service, **settings):
        """One more replica, not yet started, with these settings on top of the engine's."""
        siblings = self.replicas.setdefault(service, [])
        label = f"{service}-{len(siblings) + 1}"
        environment = self.settings_as(service) | as_environment(settings)
        siblings.append(self.new_replica(service, environment, label))
        return siblings[-1]

    def new_replica(self, service, settings, label):
        return Replica(self.directory, service, settings, label=label)

    def start(self, *services, **settings):
        """Start a replica for each name, all at once, and return them when they are ready."""
        started = [self.add(service, **settings) for service in services]
        start_together(started)
        return started

    def replica(self, service):
        """The service's first replica."""
        return self.replicas[service][0]

    def all_replicas(self):
        return [replica for siblings in self.replicas.values() for replica in siblings]

    def query(self, statement, *arguments):
        return query(self.database_url, statement, *arguments)

    @contextmanager
    def intake_counted_as_fresh(self):
        """For a test of another rule, which holds quote up for longer than the intake limit."""
        self.query("UPDATE quote_offsets SET caught_up_at = now() + interval '1 day'")
        try:
            yield
        finally:
            self.query("UPDATE quote_offsets SET caught_up_at = now()")

    def run(self, *arguments, **settings):
        """Run a `cashout` command to its end. A setting given as None is left unset."""
        own = self.settings_as(role_of_command(*arguments))
        environment = {**os.environ, **own, **as_environment(settings)}
        return subprocess.run(
            [sys.executable, "-P", "-m", "cashout_tools", *arguments],
            env={name: value for name, value in environment.items() if value is not None},
            capture_output=True,
            text=True,
            timeout=90,
        )

    def stop(self):
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda replica: replica.stop(10), self.all_replicas()))


def as_environment(settings):
    return {
        f"CASHOUT_{name.upper()}": None if value is None else str(value)
        for name, value in settings.items()
    }


@contextmanager
def running_engine(servers, directory, services=("quote", "commit"), *, roles=False, **settings):
    """A migrated engine. Name a service twice for two replicas. Logs stay in `directory`/logs."""
    name = f"test{secrets.token_hex(6)}"
    with ExitStack() as cleanup:
        if roles or os.environ.get("CASHOUT_TEST_ROLES"):
            url, role_urls = cleanup.enter_context(database_with_roles(servers.database_url, name))
        else:
            url, role_urls = cleanup.enter_context(scratch_database(servers.database_url, name)), {}
        settings = {
            "kafka_bootstrap": servers.kafka_bootstrap,
            "database_url": url,
            "topic_prefix": name,
            "topic_partitions": 2,
            "topic_replication": 1,
            "kafka_session_timeout_seconds": 6,
            "offer_keys": secrets.token_hex(32),
            "jwt_key": secrets.token_hex(32),
            **settings,
        }
        environment = as_environment(settings)
        if role_urls:
            migrate(environment | {"CASHOUT_DATABASE_URL": role_urls["owner"]})
            grant_roles(url, role_urls)
        else:
            migrate(environment)
        client = Client(
            settings["kafka_bootstrap"], settings["topic_prefix"], int(settings["topic_partitions"])
        )
        cleanup.callback(delete_topics, client)
        cleanup.callback(client.close)
        engine = Engine(directory, environment, client, role_urls)
        cleanup.callback(engine.stop)
        engine.start(*services)
        yield engine


def delete_topics(client):
    topics = client.admin.list_topics(timeout=10).topics
    ours = [topic for topic in topics if topic.startswith(client.named(""))]
    for deletion in client.admin.delete_topics(ours).values():
        deletion.result()


@contextmanager
def frozen(replica):
    replica.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        replica.send_signal(signal.SIGCONT)
