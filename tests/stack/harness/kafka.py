"""One Apache Kafka node, broker and KRaft controller in one."""

import subprocess
import uuid
from collections.abc import Mapping
from pathlib import Path

from harness import net, paths
from harness.process import Process
from harness.topic import Topic

_CLUSTER_ID = "ZHJpZnR3YXRjaC10ZXN0cw"
_JAVA = [
    "java",
    "-Xmx768m",
    # A short-lived broker starts sooner, and leaves the cores to others, with the simplest compiler and collector.
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
    "-cp",
    f"{paths.CACHE}/kafka/*",
]
_PROPERTIES = {
    "process.roles": "broker,controller",
    "node.id": "1",
    "controller.listener.names": "CONTROLLER",
    "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL",
    "inter.broker.listener.name": "PLAINTEXT",
    "log.dirs": "data",
    "auto.create.topics.enable": "false",
    "log.cleaner.enable": "false",
    "log.initial.task.delay.ms": "1000",
    "log.retention.check.interval.ms": "5000",
    "offsets.topic.num.partitions": "1",
    "offsets.topic.replication.factor": "1",
    "transaction.state.log.num.partitions": "1",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.min.isr": "1",
    # Quick rebalances, under the classic and the consumer protocol.
    "group.initial.rebalance.delay.ms": "0",
    "group.min.session.timeout.ms": "1000",
    "group.consumer.min.heartbeat.interval.ms": "500",
    "group.consumer.heartbeat.interval.ms": "500",
    "group.consumer.min.session.timeout.ms": "6000",
    "group.consumer.session.timeout.ms": "6000",
}


class Kafka(Process):
    """`with Kafka(directory) as kafka:` gives a broker that serves `kafka.brokers`.

    `protocols` names more listeners, `SSL` or `SASL_SSL`; their addresses are in `addresses`.
    """

    def __init__(
        self, directory: Path, protocols: tuple[str, ...] = (), properties: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(directory, [*_JAVA, "kafka.Kafka", "server.properties"])
        self.addresses = {name: net.free_address() for name in ("PLAINTEXT", *protocols)}
        self.brokers = self.addresses["PLAINTEXT"]
        controller = net.free_address()
        listeners = ",".join(f"{name}://{address}" for name, address in self.addresses.items())
        settings = {
            **_PROPERTIES,
            "controller.quorum.voters": f"1@{controller}",
            "listeners": f"{listeners},CONTROLLER://{controller}",
            "advertised.listeners": listeners,
            **(properties or {}),
        }
        (directory / "server.properties").write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        storage_tool = [*_JAVA, "kafka.tools.StorageTool", "format", "-t", _CLUSTER_ID, "-c", "server.properties"]
        formatted = subprocess.run(storage_tool, cwd=directory, capture_output=True, text=True, check=False)
        if formatted.returncode:
            raise RuntimeError(f"Kafka's storage tool failed; has install.sh run?\n{formatted.stderr[-2000:]}")

    def start(self) -> None:
        earlier = self._starts()
        super().start()
        self.wait_until(lambda: self._starts() > earlier, "to start")

    def topic(self, partitions: int = 3, config: Mapping[str, str] | None = None) -> Topic:
        """Create a topic with a name of its own."""
        topic = self.absent_topic()
        topic.create(partitions, config)
        return topic

    def absent_topic(self) -> Topic:
        return Topic(self.brokers, f"topic-{uuid.uuid4().hex[:8]}")

    def _starts(self) -> int:
        return self.log().count("Kafka Server started")
