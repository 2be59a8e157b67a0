"""Downloads the Kafka broker that Apache publishes on Maven Central."""

import tempfile
from pathlib import Path

from cashout_local.stack.java import java_program, run_maven
from cashout_local.stack.process import Command
from cashout_local.stack.provision import cache_dir, cached

KAFKA_VERSION = "4.2.2"
_LOG4J_VERSION = "2.25.5"
_COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
_LOGGING = (
    ("org.apache.logging.log4j", "log4j-slf4j-impl", _LOG4J_VERSION),
    ("org.apache.logging.log4j", "log4j-core", _LOG4J_VERSION),
)


def java_command(artifact: str = "kafka_2.13") -> Command:
    """Return a `java` command with the artifact on its class path. Add a main class to run it."""
    java = java_program()
    name = artifact.partition("_")[0]
    jars = cached(
        cache_dir() / f"{name}-{KAFKA_VERSION}-log4j-{_LOG4J_VERSION}",
        f"Apache Kafka {KAFKA_VERSION}",
        lambda target: _download(artifact, target),
    )
    return [java, "-cp", jars / "*"]


def _download(artifact: str, target: Path) -> None:
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        work = Path(scratch)
        (work / "pom.xml").write_text(
            _pom(("org.apache.kafka", artifact, KAFKA_VERSION), *_LOGGING)
        )
        copy_jars = ("-DincludeScope=runtime", "-DoutputDirectory=jars", _COPY_JARS)
        run_maven("downloading Kafka from Maven Central", work, Path("repository"), *copy_jars)
        (work / "jars").rename(target)


def _pom(*artifacts: tuple[str, str, str]) -> str:
    def coordinates(group: str, artifact: str, version: str) -> str:
        return (
            f"<groupId>{group}</groupId><artifactId>{artifact}</artifactId>"
            f"<version>{version}</version>"
        )

    needs = "".join(f"<dependency>{coordinates(*each)}</dependency>" for each in artifacts)
    return (
        f"<project><modelVersion>4.0.0</modelVersion>{coordinates('cashout', 'broker', '0')}"
        f"<dependencies>{needs}</dependencies></project>"
    )
