"""Runs Java and Maven, and installs them on first use."""

import os
import ssl
import warnings
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.serialization import BestAvailableEncryption, pkcs12

from cashout_local.stack.process import Command, run
from cashout_local.stack.provision import conda_prefix

_JAVA_SPECS = ("openjdk 21.*", "maven 3.9.*")
# The truststore holds only public certificates, but Java requires it to have a password.
_TRUSTSTORE_PASSWORD = "changeit"


def java_program() -> Path:
    return conda_prefix(_JAVA_SPECS) / "lib/jvm/bin/java"


def run_maven(purpose: str, work: Path, repository: Path, *arguments: str) -> None:
    """Run Maven in `work`, where it also leaves a truststore."""
    prefix = conda_prefix(_JAVA_SPECS)
    options = [*_trust_options(work), os.environ.get("MAVEN_OPTS", "")]
    command: Command = [
        *(prefix / "bin/mvn", "--batch-mode", "--quiet", "--strict-checksums"),
        *(f"-Dmaven.repo.local={repository}", *arguments),
    ]
    java = {"JAVA_HOME": f"{prefix}/lib/jvm", "MAVEN_OPTS": " ".join(options)}
    run(purpose, command, cwd=work, env=os.environ | java)


def _trust_options(work: Path) -> list[str]:
    """Return options that make Java trust this machine's authorities, such as a proxy's."""
    authorities = ssl.create_default_context().get_ca_certs(binary_form=True)
    if not authorities:
        return []
    # Some roots in common bundles are older than today's rules for serial numbers.
    with warnings.catch_warnings(action="ignore"):
        certificates = [
            pkcs12.PKCS12Certificate(x509.load_der_x509_certificate(der), b"%d" % number)
            for number, der in enumerate(authorities)
        ]
    encryption = BestAvailableEncryption(_TRUSTSTORE_PASSWORD.encode())
    (work / "trust.p12").write_bytes(pkcs12.serialize_java_truststore(certificates, encryption))
    return [
        "-Djavax.net.ssl.trustStore=trust.p12",
        f"-Djavax.net.ssl.trustStorePassword={_TRUSTSTORE_PASSWORD}",
    ]
