"""A Prometheus server on the Compose stack's configuration."""

import json
import time
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import yaml

from harness import net, paths, series, wait
from harness.process import Process

CONFIG = paths.ROOT / "deploy/compose/prometheus.yml"
_TARGET_LABELS = ("job", "instance")


class Prometheus(Process):
    """Scrapes `targets` as the job `driftwatch` every `interval` seconds, and evaluates rules as often.

    With `interval=None` the configuration is the deployed file itself. `rules` is a directory of `*.rules.yml`.
    `data` is an existing database, such as a backfilled one. Prometheus takes seconds to notice a new target,
    so name every address at the start, before anything listens there.
    """

    def __init__(
        self,
        directory: Path,
        targets: Sequence[str] = (),
        *,
        interval: float | None = 1.0,
        rules: Path | None = None,
        alertmanager: str | None = None,
        data: Path | None = None,
    ) -> None:
        self._targets = targets
        self.address = net.free_address()
        self.url = f"http://{self.address}"
        flags = [f"--web.listen-address={self.address}", f"--storage.tsdb.path={data or 'data'}"]
        keep_backfills = "--storage.tsdb.retention.time=10y"
        super().__init__(directory, ["prometheus", "--config.file=prometheus.yml", keep_backfills, *flags])

        # The directory mirrors /etc/prometheus in the container.
        (directory / "targets").mkdir()
        for name, addresses in {"driftwatch": targets, "alertmanager": [alertmanager] if alertmanager else []}.items():
            (directory / f"targets/{name}.yml").write_text(json.dumps([{"targets": list(addresses)}]))
        if rules:
            (directory / "alerts").symlink_to(rules)
        if interval is None:
            (directory / "prometheus.yml").symlink_to(CONFIG)
        else:
            config = yaml.safe_load(CONFIG.read_text())
            period = f"{round(interval * 1000)}ms"
            config["global"].update(scrape_interval=period, scrape_timeout=period, evaluation_interval=period)
            (directory / "prometheus.yml").write_text(yaml.safe_dump(config))

    def start(self) -> None:
        super().start()
        self.wait_until(lambda: net.status(f"{self.url}/-/ready") == 200, "to be ready")

    def api(self, path: str, **parameters: object) -> Any:
        """The `data` of an answer from /api/v1/."""
        return json.loads(net.get(f"{self.url}/api/v1/{path}?{urlencode(parameters)}"))["data"]

    def query(self, expression: str, at: float | None = None) -> series.Values:
        found = self.api("query", query=expression, time=at or time.time())["result"]
        return {series.labels(each["metric"]): float(each["value"][1]) for each in found}

    def value(self, expression: str, at: float | None = None) -> float | None:
        """The value of an expression that gives one series, or None when it gives none."""
        [value] = self.query(expression, at).values() or [None]
        return value

    def samples(self, selector: str) -> dict[series.Labels, list[tuple[float, float]]]:
        """The raw (time, value) samples of the last day."""
        found = self.api("query", query=f"{selector}[1d]")["result"]
        return {series.labels(each["metric"]): [(at, float(value)) for at, value in each["values"]] for each in found}

    def increases(self, selector: str) -> series.Values:
        """What `increase()` sees, without its extrapolation, summed over replicas. Series that never grew are left out.

        As there, whatever a series holds at its first sample is not counted, and a drop is a reset.
        """
        grown: series.Values = defaultdict(float)
        for labels, samples in self.samples(selector).items():
            key = frozenset(pair for pair in labels if pair[0] not in _TARGET_LABELS)
            grown[key] += sum(new - old if new >= old else new for (_, old), (_, new) in pairwise(samples))
        return {key: value for key, value in grown.items() if value}

    def counted(self, selector: str = "extraction_results_total") -> float:
        return sum(self.increases(selector).values())

    def wait_discovered(self) -> None:
        """Wait until every target has been tried, whether or not it answers."""
        wait.until_equal(lambda: len(self.query("up")), len(self._targets), "the number of targets tried")

    def wait_scraped(self, address: str, times: int = 1) -> None:
        """Wait for successful scrapes of a target that begin after this call."""
        since = time.time()

        def scrapes() -> int:
            found = self.samples(f'up{{instance="{address}"}}').values()
            return sum(at > since and up == 1 for samples in found for at, up in samples)

        wait.until(lambda: scrapes() >= times, f"{times} scrapes of {address}")
