"""Runs Apache Kafka in KRaft mode: one node, or three that replicate."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self

from cashout_local.stack.kafka_jars import java_command
from cashout_local.stack.ports import HOST, port_for
from cashout_local.stack.process import Command, Server, run, start_together
from cashout_local.stack.state import get_or_create

_JVM_OPTIONS = (
    "-Xms128m",
    "-Xmx768m",
    # The quick compiler and collector start sooner, and leave the cores to the services.
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "-XX:-UsePerfData",
    "-XX:+ExitOnOutOfMemoryError",
    f"-Dlog4j2.configurationFile={Path(__file__).with_name('log4j2.properties').as_uri()}",
)


class KafkaNode(Server):
    """One process that is both a broker and a controller."""

    def __init__(self, directory: Path, node_id: int) -> None:
        super().__init__(directory, f"kafka-{node_id}")
        self.node_id = node_id
        self.port = port_for(self.directory, self.name)
        self.controller_port = port_for(self.directory, f"{self.name}-controller")
        self.properties: dict[str, str] = {}
        self.format_args: list[str] = []

    def launch(self) -> None:
        home = self.directory / self.name
        home.mkdir(parents=True, exist_ok=True)
        lines = (f"{name}={value}\n" for name, value in self.properties.items())
        (home / "server.properties").write_text("".join(lines))
        java: Command = [*java_command(), *_JVM_OPTIONS]
        if not (home / "data/meta.properties").exists():
            formatter = ["kafka.tools.StorageTool", "format", "--config", "server.properties"]
            run(f"formatting {self.name}", [*java, *formatter, *self.format_args], cwd=home)
        self._launch([*java, "kafka.Kafka", "server.properties"], cwd=home)

    def is_ready(self) -> bool:
        # Reading the log works even when the listeners need TLS or SASL. The line is written once
        # the controller lets the broker serve clients.
        return "Kafka Server started" in self.output()


class Kafka:
    """A cluster whose data is kept in `directory`. To stop one member, use `nodes`.

    `properties` override the broker's settings. Pass a function if they depend on a node's ports.
    `format_args` go to `kafka-storage format`, for example `--add-scram`.
    """

    def __init__(
        self,
        directory: Path,
        nodes: int = 1,
        *,
        properties: Mapping[str, str] | Callable[[KafkaNode], Mapping[str, str]] | None = None,
        format_args: Sequence[str] = (),
    ) -> None:
        self.nodes = [KafkaNode(directory, node_id) for node_id in range(1, nodes + 1)]
        cluster_id = get_or_create(directory, "kafka-cluster-id", lambda: secrets.token_urlsafe(16))
        for node in self.nodes:
            extra = properties(node) if callable(properties) else properties or {}
            node.properties = {**self._defaults(node), **extra}
            node.format_args = [f"--cluster-id={cluster_id}", *format_args]

    @property
    def bootstrap(self) -> str:
        return ",".join(f"{HOST}:{node.port}" for node in self.nodes)

    def start(self) -> None:
        """Start every node that is down. None is ready before a majority runs."""
        down = [node for node in self.nodes if not node.running]
        try:
            start_together(down)
        except BaseException:
            for node in down:
                node.kill()
            raise

    def stop(self) -> None:
        for node in self.nodes:
            node.stop()

    def kill(self) -> None:
        for node in self.nodes:
            node.kill()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _defaults(self, node: KafkaNode) -> dict[str, str]:
        replicas = min(len(self.nodes), 3)
        in_sync = replicas // 2 + 1
        voters = (f"{each.node_id}@{HOST}:{each.controller_port}" for each in self.nodes)
        listener = f"CLIENT://{HOST}:{node.port}"
        return {
            "process.roles": "broker,controller",
            "node.id": str(node.node_id),
            "log.dirs": "data",
            "controller.quorum.voters": ",".join(voters),
            "listeners": f"{listener},CONTROLLER://{HOST}:{node.controller_port}",
            "advertised.listeners": listener,
            "listener.security.protocol.map": "CLIENT:PLAINTEXT,CONTROLLER:PLAINTEXT",
            "inter.broker.listener.name": "CLIENT",
            "controller.listener.names": "CONTROLLER",
            "auto.create.topics.enable": "false",
            "default.replication.factor": str(replicas),
            "min.insync.replicas": str(in_sync),
            "offsets.topic.num.partitions": "4",
            "offsets.topic.replication.factor": str(replicas),
            "transaction.state.log.num.partitions": "4",
            "transaction.state.log.replication.factor": str(replicas),
            "transaction.state.log.min.isr": str(in_sync),
            "group.initial.rebalance.delay.ms": "0",
            "group.min.session.timeout.ms": "1000",
            "broker.heartbeat.interval.ms": "500",
            "log.cleaner.dedupe.buffer.size": str(16 * 2**20),
            # A controlled shutdown needs a quorum, so the last of several nodes would hang in it.
            "controlled.shutdown.enable": str(len(self.nodes) == 1).lower(),
        }
