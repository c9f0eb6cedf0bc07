"""From a fault in the traffic to a notification, on the shipped rules and Alertmanager configuration."""

import json
import re
import shutil
import threading
import urllib.request
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

import pytest
import yaml

from harness import alertmanager, net, paths, wait
from harness.process import Process

ALERTS = paths.ROOT / "alerts"
# A five-minute step takes 2.5 seconds. Any faster would need scrapes that a busy machine cannot answer in time.
SPEED_UP = 120
SECONDS = {"m": 60, "h": 3600, "d": 86400}


class Webhook(HTTPServer):
    """Keeps the notifications that it is sent."""

    def __init__(self) -> None:
        self.notifications: list[dict[str, Any]] = []
        keep = self.notifications.append

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                keep(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
                self.send_response(200)
                self.end_headers()

        super().__init__((net.HOST, 0), Handler)

    def pages(self, schema: str) -> list[dict[str, Any]]:
        paged = (each for each in self.notifications if each["receiver"] == "pager")
        return [each for each in paged if each["groupLabels"].get("schema") == schema]

    def alertmanager_config(self, directory: Path, **route: str) -> Path:
        """The shipped configuration, with its receivers filled in."""
        config = yaml.safe_load(alertmanager.CONFIG.read_text())
        config["route"].update(route)
        for receiver in config["receivers"]:
            receiver["webhook_configs"] = [{"url": f"http://{net.HOST}:{self.server_port}/"}]
        path = directory / "alertmanager.yml"
        path.write_text(yaml.safe_dump(config))
        return path


@pytest.fixture
def webhook() -> Iterator[Webhook]:
    with Webhook() as server:
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def sped_up_rules(directory: Path) -> Path:
    """The shipped rules, with every duration of the drift rules shortened alike."""

    def shorten(duration: re.Match[str]) -> str:
        seconds = sum(int(count) * SECONDS[unit] for count, unit in re.findall(r"(\d+)([mhd])", duration[2]))
        return f"{duration[1]}{seconds * 1000 // SPEED_UP}ms"

    rules = Path(shutil.copytree(ALERTS, directory / "rules"))
    drift = rules / "drift.rules.yml"
    # Learning at every step, not every hour, halves the wait for a first baseline.
    text = drift.read_text().replace("interval: 1h", "interval: 5m")
    drift.write_text(re.sub(r"(\[|offset |interval: |for: )((?:\d+[mhd])+)", shorten, text))
    return rules


def test_a_planted_fault_is_one_page_that_names_schema_field_and_model(kafka, stack, webhook, tmp_path):
    topic = kafka.topic(partitions=3)
    daemon = stack.daemon(topic, "--schemas", paths.ROOT / "examples/schemas")
    manager = stack.alertmanager(webhook.alertmanager_config(tmp_path, group_wait="15s"))
    rules = sped_up_rules(tmp_path)
    prometheus = stack.prometheus([daemon.address], rules=rules, alertmanager=manager.address)

    def traffic(*flags: str) -> Process:
        command = [paths.BINARY, "traffic", "--brokers", topic.brokers, "--topic", topic.name, "--rate", "300"]
        return stack.start(Process(stack.place("traffic"), [*command, *flags]))

    healthy = traffic("--drift-after", "1h", "--seed", "1")
    watched = 'test:extraction_drift:score{field="vendor.tax_id", signal="null", model="small-2026-11"}'
    wait.until(lambda: prometheus.query(watched), "a baseline", timeout=2 * wait.PATIENCE)
    assert not prometheus.query('ALERTS{severity="page", alertstate="firing"}')

    healthy.kill()
    traffic("--drift-after", "0s", "--seed", "2")
    [page] = wait.until(lambda: webhook.pages("invoice"), "a notification")

    assert page["commonLabels"]["model"] == "small-2026-11"
    nulls = [each for each in page["alerts"] if each["labels"]["alertname"] == "FieldNullsRising"]
    assert {each["labels"]["field"] for each in nulls} == {"vendor.tax_id"}
    text = nulls[0]["annotations"]["description"]
    told = re.fullmatch(r"invoice vendor\.tax_id: the null rate rose from ([\d.]+)% to ([\d.]+)%, (.*)", text)
    assert told, text
    assert float(told[1]) < 6
    assert 20 < float(told[2]) < 60
    assert re.fullmatch(r'only in (the new )?model "small-2026-11".*', told[3])

    # The same fault breaks quotes too, and that is no second page.
    wait.until(lambda: any(each["labels"].get("field") == "total.evidence" for each in manager.alerts()), "quotes")
    assert webhook.pages("invoice") == [page]
    assert "Evaluating rule failed" not in prometheus.log()


def test_thirty_fields_are_one_notification_and_symptoms_are_hidden(stack, webhook, tmp_path):
    manager = stack.alertmanager(webhook.alertmanager_config(tmp_path, group_wait="3s"))
    rollout = {"schema": "invoice", "environment": "production"}
    pages = [
        {"alertname": name, "severity": "page", "field": f"field_{number}", "model": model, **rollout}
        for number in range(15)
        for name, model in (("FieldNullsRising", "a"), ("FieldZerosRising", "b"))
    ]
    others = [
        {"alertname": "RepairsRising", "severity": "ticket", **rollout},
        {"alertname": "RepairsRising", "severity": "ticket", **rollout, "environment": "staging"},
        {"alertname": "RepairsRising", "severity": "ticket", **rollout, "schema": "triage"},
        {"alertname": "DriftwatchReviewBlocked", "severity": "page", "namespace": "a"},
        {"alertname": "DriftwatchStalled", "severity": "page", "namespace": "a"},
        {"alertname": "DriftwatchDown", "severity": "page", "namespace": "a"},
        {"alertname": "DriftwatchSilent", "severity": "ticket", "namespace": "a"},
        {"alertname": "DriftwatchSilent", "severity": "ticket", "namespace": "b"},
    ]
    body = json.dumps([{"labels": labels} for labels in pages + others]).encode()
    request = urllib.request.Request(f"{manager.url}/api/v2/alerts", body, {"Content-Type": "application/json"})
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).close()

    def delivered() -> list[tuple[str, list[str], int]]:
        return sorted(
            (each["receiver"], sorted(each["groupLabels"].values()), len(each["alerts"]))
            for each in webhook.notifications
        )

    expected = [
        ("pager", ["DriftwatchDown", "a"], 1),
        ("pager", ["DriftwatchReviewBlocked", "a"], 1),
        ("pager", ["invoice", "production"], 30),
        ("tickets", ["b"], 1),
        ("tickets", ["invoice", "staging"], 1),
        ("tickets", ["production", "triage"], 1),
    ]
    wait.until_equal(delivered, expected, "the notifications")
    hidden = [each["labels"]["alertname"] for each in manager.alerts() if each["status"]["inhibitedBy"]]
    assert sorted(hidden) == ["DriftwatchSilent", "DriftwatchStalled", "RepairsRising"]
