"""One database and one set of topics, on which any version's services can run.

A version is driven only through its `cashout` command.
"""

import os
from contextlib import ExitStack, contextmanager

import httpx

from cashout_local.scratch import scratch_settings
from cashout_local.stack.process import stop_together
from tests.support.client import Client
from tests.support.database import query
from tests.support.engine import Replica, as_environment
from tests.support.releases import run
from tests.support.wallet import FakeWallet
from tests.support.webhooks import WebhookReceiver

_CASHOUT = ("-P", "-m", "cashout_tools")


def cashout(version, environment, *arguments, **options):
    """Run a `cashout` command that must succeed, and return its output."""
    return run(version.python, *_CASHOUT, *arguments, env=environment, **options)


class VersionReplica(Replica):
    def __init__(self, directory, version, service, settings, label=None):
        super().__init__(directory, service, settings, label=label or f"{service}-{version.name}")
        self._serve = [version.python, *_CASHOUT, "serve", service]

    def launch(self):
        self._launch([*self._serve, "--port", str(self.port)], env=os.environ | self.settings)


class Deployment:
    def __init__(self, directory, settings, wallet, webhooks):
        self.directory = directory
        self.environment = os.environ | settings
        self.wallet = wallet
        self.webhooks = webhooks
        self.client = None
        self.running = {}
        """The replica of each service that is running."""

    def cashout(self, version, *arguments):
        return cashout(version, self.environment, *arguments)

    def start(self, version, *services, **settings):
        environment = self.environment | as_environment(settings)
        for service in services:
            assert service not in self.running
            self.running[service] = VersionReplica(self.directory, version, service, environment)
            self.running[service].launch()
        for service in services:
            self.running[service].wait_ready()

    def stop(self, *services):
        """Stop these services, or all of them."""
        stop_together([self.running.pop(service) for service in services or list(self.running)])

    def query(self, statement, *arguments):
        return query(self.environment["CASHOUT_DATABASE_URL"], statement, *arguments)

    def get(self, path, token):
        """The JSON that the gateway answers."""
        url = self.running["gateway"].url + path
        headers = {"Authorization": f"Bearer {token}"}
        return (
            httpx.get(url, headers=headers, timeout=30, trust_env=False).raise_for_status().json()
        )


@contextmanager
def deployed(servers, directory, version):
    """A deployment that `version` has migrated, with no service running."""
    with ExitStack() as cleanup:
        wallet = cleanup.enter_context(FakeWallet())
        webhooks = cleanup.enter_context(WebhookReceiver())
        own = cleanup.enter_context(scratch_settings(servers))
        settings = {
            # Offers, pending cashouts and failing webhooks must outlast a slow restart.
            "quote_ttl_seconds": 600,
            "max_price_age_seconds": 600,
            "max_live_price_age_seconds": 600,
            "max_source_silence_seconds": 600,
            "webhook_retry_seconds": ",".join(["2"] * 100),
            **wallet.settings,
            **webhooks.settings,
        }
        deployment = Deployment(directory, own | as_environment(settings), wallet, webhooks)
        deployment.cashout(version, "migrate")
        prefix, partitions = own["CASHOUT_TOPIC_PREFIX"], int(own["CASHOUT_TOPIC_PARTITIONS"])
        deployment.client = Client(servers.kafka_bootstrap, prefix, partitions)
        cleanup.callback(deployment.client.close)
        cleanup.callback(deployment.stop)
        yield deployment
