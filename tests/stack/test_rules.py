"""The files in alerts/: their own tools accept them, and every alert is tested and documented.

PROMTOOL names another promtool, such as Prometheus 3's.
"""

import os
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from harness import alertmanager, paths

PROMTOOL = os.environ.get("PROMTOOL", "promtool")
RULE_FILES = sorted((paths.ROOT / "alerts").glob("*.rules.yml"))
TEST_FILES = sorted((paths.ROOT / "alerts").glob("*.test.yml"))
GROUPS = [group for path in RULE_FILES for group in yaml.safe_load(path.read_text())["groups"]]
RULES = [rule for group in GROUPS for rule in group["rules"]]
ALERTS = {rule["alert"]: rule for rule in RULES if "alert" in rule}


def run(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def doc(name: str) -> str:
    return (paths.ROOT / "docs" / name).read_text()


def test_promtool_accepts_the_rules():
    assert run(PROMTOOL, "check", "rules", "--lint-fatal", *RULE_FILES).count("SUCCESS") == len(RULE_FILES)


@pytest.mark.parametrize("path", TEST_FILES, ids=lambda path: path.name)
def test_the_unit_tests_pass(path):
    run(PROMTOOL, "test", "rules", path)


def test_every_alert_is_unit_tested_firing_and_not():
    tests = [test for path in TEST_FILES for test in yaml.safe_load(path.read_text())["tests"]]
    cases = [case for test in tests for case in test.get("alert_rule_test", [])]
    assert {case["alertname"] for case in cases if case["exp_alerts"]} == set(ALERTS)
    assert {case["alertname"] for case in cases if not case["exp_alerts"]} == set(ALERTS)


def test_every_alert_links_to_its_runbook_and_a_dashboard():
    assert sorted(re.findall(r"^## (\w+)$", doc("runbooks.md"), re.MULTILINE)) == sorted(ALERTS)
    for name, rule in ALERTS.items():
        annotations = rule["annotations"]
        assert set(annotations) == {"summary", "description", "dashboard_url", "runbook_url"}
        assert annotations["runbook_url"].endswith(f"/runbooks#{name.lower()}")
        [uid] = re.findall(r"/d/([\w-]+)", annotations["dashboard_url"])
        assert (paths.ROOT / f"dashboards/{uid}.json").is_file()
        assert f"`{name}`" in doc("alerts.md")


def test_rules_read_only_series_that_exist():
    documented = re.findall(r"^\| `(\w+)` \|", doc("metrics.md"), re.MULTILINE)
    known = {*documented, *(f"{name}_bucket" for name in documented), *(rule.get("record") for rule in RULES)}
    known.add("schema:driftwatch_accepted:date")  # Users record this one.
    text = "\n".join(f"{rule['expr']} {rule.get('annotations')}" for rule in RULES)
    assert set(re.findall(r"[\w:]*(?:extraction|driftwatch)_[\w:]+", text)) - known == set()


@pytest.mark.parametrize("group", GROUPS, ids=lambda group: group["name"])
def test_a_group_reads_other_groups_and_its_own_past_only_through_ranges(group):
    """An instant selector would depend on when Prometheus happens to run each group. promtool cannot show that."""
    recorded = set()
    for rule in group["rules"]:
        for name, window in re.findall(r"(\w+:\w+:\w+)(?:\{[^}]*\})?(\[?)", rule["expr"]):
            assert window or name in recorded, f"{rule.get('record') or rule['alert']} reads {name}"
        recorded.add(rule.get("record"))


def test_amtool_accepts_the_routing():
    run("amtool", "check-config", alertmanager.CONFIG)


@pytest.mark.parametrize(
    ("labels", "receiver"),
    [
        ("severity=page", "pager"),
        ("severity=page environment=production", "pager"),
        ("severity=page environment=staging", "tickets"),
        ("severity=ticket environment=production", "tickets"),
    ],
)
def test_routes(labels, receiver):
    routed = run("amtool", "config", "routes", "test", f"--config.file={alertmanager.CONFIG}", *labels.split())
    assert routed.strip() == receiver
