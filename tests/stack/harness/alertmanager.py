"""An Alertmanager that is alone in its cluster."""

import json
from pathlib import Path
from typing import Any

from harness import net, paths
from harness.process import Process

CONFIG = paths.ROOT / "alerts/alertmanager.yml"


class Alertmanager(Process):
    def __init__(self, directory: Path, config: Path = CONFIG) -> None:
        self.address = net.free_address()
        self.url = f"http://{self.address}"
        flags = [f"--config.file={config}", f"--web.listen-address={self.address}", "--storage.path=data"]
        super().__init__(directory, ["prometheus-alertmanager", *flags, "--cluster.listen-address="])

    def start(self) -> None:
        super().start()
        self.wait_until(lambda: net.status(f"{self.url}/-/ready") == 200, "to be ready")

    def alerts(self) -> list[dict[str, Any]]:
        """The alerts that it holds, with their `labels`, `status` and `receivers`."""
        return list(json.loads(net.get(f"{self.url}/api/v2/alerts")))
