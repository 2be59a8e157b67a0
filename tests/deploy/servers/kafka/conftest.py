"""One broker with ACLs. Its second listener takes SCRAM and OAuth, over TLS."""

import pytest

from cashout_kafka.rights import ROLES
from cashout_local.scratch import Servers
from cashout_local.stack import Kafka, Postgres
from cashout_local.stack.ports import HOST, port_for
from tests.deploy.servers.kafka import issuer
from tests.support.authority import Authority

_PASSWORD = "correct-horse-battery"
_SECURITY = "org.apache.kafka.common.security"


@pytest.fixture(scope="package")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("kafka")


@pytest.fixture(scope="package")
def authority(directory):
    return Authority(directory)


@pytest.fixture(scope="package")
def secure_address(directory):
    return f"{HOST}:{port_for(directory, 'kafka-secure')}"


@pytest.fixture(scope="package")
def kafka(directory, authority, secure_address):
    """The plain listener's user may do anything, and so may the issuer's client."""
    keys = directory / "jwks.json"
    keys.write_text(issuer.key_set())
    scram, oauth = "listener.name.secure.scram-sha-512", "listener.name.secure.oauthbearer"
    users = [f"SCRAM-SHA-512=[name=cashout-{r},password={_PASSWORD}]" for r in (*ROLES, "nobody")]
    cluster = Kafka(
        directory,
        properties={
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": f"User:ANONYMOUS;User:{issuer.CLIENT_ID}",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": str(authority.server_file),
            "sasl.enabled.mechanisms": "SCRAM-SHA-512,OAUTHBEARER",
            f"{scram}.sasl.jaas.config": f"{_SECURITY}.scram.ScramLoginModule required;",
            f"{oauth}.sasl.jaas.config": (
                f"{_SECURITY}.oauthbearer.OAuthBearerLoginModule required;"
            ),
            f"{oauth}.sasl.server.callback.handler.class": (
                f"{_SECURITY}.oauthbearer.OAuthBearerValidatorCallbackHandler"
            ),
            # With any such limit, a session also ends when its token expires.
            f"{oauth}.connections.max.reauth.ms": "3600000",
            "sasl.oauthbearer.jwks.endpoint.url": keys.as_uri(),
            "sasl.oauthbearer.expected.issuer": "issuer",
            "sasl.oauthbearer.expected.audience": "kafka",
            "sasl.oauthbearer.clock.skew.seconds": "0",
        },
        format_args=[f"--add-scram={user}" for user in users],
    )
    properties = cluster.nodes[0].properties
    for name in ("listeners", "advertised.listeners"):
        properties[name] += f",SECURE://{secure_address}"
    properties["listener.security.protocol.map"] += ",SECURE:SASL_SSL"
    with pytest.MonkeyPatch.context() as patch:
        allowed = f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={keys.as_uri()}"
        patch.setenv("JAVA_TOOL_OPTIONS", f"{allowed} -Dauthorizer.log.level=DEBUG", prepend=" ")
        cluster.start()
    yield cluster
    cluster.kill()


@pytest.fixture(scope="package")
def servers(kafka, directory):
    with Postgres(directory) as postgres:
        yield Servers(kafka.bootstrap, postgres.url)


@pytest.fixture(scope="package")
def user(kafka, authority, secure_address):
    """Gives the settings that sign in as a role's user."""
    return lambda role: {
        "kafka_bootstrap": secure_address,
        "kafka_security_protocol": "SASL_SSL",
        "kafka_sasl_username": f"cashout-{role}",
        "kafka_sasl_password": _PASSWORD,
        "kafka_ssl_ca_file": authority.ca_file,
        "tls_strict": False,
    }
