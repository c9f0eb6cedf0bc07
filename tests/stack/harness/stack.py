"""The processes of one test, ended together."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar

from harness.alertmanager import CONFIG as ALERTMANAGER_CONFIG
from harness.alertmanager import Alertmanager
from harness.daemon import Daemon
from harness.process import Argument, Process
from harness.prometheus import Prometheus
from harness.topic import Topic

P = TypeVar("P", bound=Process)


class Stack(ExitStack):
    def __init__(self, directory: Path) -> None:
        super().__init__()
        self.directory = directory
        self.processes: list[Process] = []

    def place(self, name: str) -> Path:
        """A directory for the next process."""
        return self.directory / f"{name}-{len(self.processes)}"

    def start(self, process: P) -> P:
        self.processes.append(process)
        self.enter_context(process)
        return process

    def daemon(
        self, topic: Topic, *flags: Argument, address: str | None = None, env: Mapping[str, str] | None = None
    ) -> Daemon:
        """`driftwatch run` on the topic, in the topic's group."""
        arguments = ["run", "--brokers", topic.brokers, "--topic", topic.name, "--group", topic.group, *flags]
        return self.start(Daemon(self.place("driftwatch"), arguments, address, env))

    def demo(self, *flags: Argument, address: str | None = None) -> Daemon:
        return self.start(Daemon(self.place("demo"), ["demo", *flags], address))

    def prometheus(self, targets: Sequence[str] = (), **options: Any) -> Prometheus:
        return self.start(Prometheus(self.place("prometheus"), targets, **options))

    def alertmanager(self, config: Path = ALERTMANAGER_CONFIG) -> Alertmanager:
        return self.start(Alertmanager(self.place("alertmanager"), config))
