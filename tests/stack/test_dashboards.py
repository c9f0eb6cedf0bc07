"""The dashboards' files against Grafana's schemas, and their queries against a real Prometheus."""

import json
import math
import random
import re
import shutil
import subprocess
import sys
import time
from itertools import combinations

import jsonschema
import pytest
import yaml

from harness import grafana, net, paths, wait
from harness.daemon import driftwatch
from harness.grafana import Viewer
from harness.stack import Stack

NAMES = ["overview", "schema", "health"]
SCHEMAS = paths.ROOT / "examples/schemas"
SCOPE = {"environment", "namespace", "cluster"}
LARGE, SMALL = "large-2026-06", "small-2026-11"
HOUR = 3600
each_dashboard = pytest.mark.parametrize("dashboard", [grafana.load(name) for name in NAMES], ids=NAMES)


def grafana_schema(name):
    return json.loads((paths.SHARED / f"grafana-schemas/{name}.jsonschema.json").read_text())


def validate(instance, file, definition, *steps):
    """Check against one of Grafana's definitions, or a part of it."""
    definitions = grafana_schema(file)["definitions"]
    # Two faults of the export reject what Grafana itself saves: "any value" became "any object",
    # and the kinds of table cell lost the constants that tell them apart.
    if file == "dashboard":
        definitions["MatcherConfig"]["properties"]["options"] = {}
        definitions["DynamicConfigValue"]["properties"]["value"] = {}
    if file == "table":
        definitions["TableCellOptions"] = {"anyOf": definitions["TableCellOptions"]["oneOf"]}
    reference = "/".join(["#/definitions", definition, *steps])
    jsonschema.Draft7Validator({"definitions": definitions, "$ref": reference}).validate(instance)


def test_the_files_are_what_the_source_builds(tmp_path):
    subprocess.run([sys.executable, grafana.DIRECTORY / "source/build.py", tmp_path], check=True)
    built = {file.name: file.read_text() for file in tmp_path.iterdir()}
    assert built == {file.name: file.read_text() for file in grafana.DIRECTORY.glob("*.json")}
    assert sorted(json.loads(text)["uid"] for text in built.values()) == sorted(f"driftwatch-{name}" for name in NAMES)


@each_dashboard
def test_the_file_fits_grafanas_schemas(dashboard):
    units = {unit["const"] for unit in grafana_schema("units")["definitions"].values()}
    validate(dashboard, "dashboard", "Dashboard")
    for panel in grafana.panels(dashboard):
        kind, defaults = panel["type"], panel["fieldConfig"]["defaults"]
        validate(panel["options"], kind, "Options")
        assert defaults["unit"] in units
        if "custom" in defaults:
            validate(defaults["custom"], kind, "FieldConfig")
        for target in panel["targets"]:
            validate(target, "prometheus", "Dataquery")
        for setting in (each for override in panel["fieldConfig"]["overrides"] for each in override["properties"]):
            name, value = setting["id"], setting["value"]
            if name.startswith("custom."):
                validate(defaults["custom"] | {name.removeprefix("custom."): value}, kind, "FieldConfig")
            else:
                validate({name: value}, "dashboard", "FieldConfig")
            assert name != "unit" or value in units


@each_dashboard
def test_no_panels_overlap(dashboard):
    def cells(panel):
        x, y, w, h = (panel["gridPos"][key] for key in "xywh")
        assert x + w <= 24
        return {(column, row) for column in range(x, x + w) for row in range(y, y + h)}

    for one, other in combinations(dashboard["panels"], 2):
        assert one["id"] != other["id"]
        assert not cells(one) & cells(other), (one["title"], other["title"])


@each_dashboard
def test_the_file_imports_and_provisions_as_it_is(dashboard):
    """No database id and no `__inputs`: the data source is a variable, and so is everything else that is used."""
    assert not {"id", "__inputs"} & dashboard.keys()
    assert dashboard["editable"] is False
    for panel in grafana.panels(dashboard):
        assert panel["title"]
        assert panel["description"]
        assert panel["datasource"]["uid"] == "${datasource}"
    declared = {variable["name"] for variable in dashboard["templating"]["list"]}
    assert set(re.findall(r"\$\{?([a-z]\w*)", json.dumps(dashboard))) == declared


@each_dashboard
def test_queries_keep_the_conventions(dashboard):
    documented = set(re.findall(r"`(\w+)`", (paths.ROOT / "docs/metrics.md").read_text()))
    for name, target in grafana.targets(dashboard):
        query = target["expr"]
        for metric in re.findall(r"\b((?:extraction|driftwatch)_\w+)\{", query):
            assert metric.removesuffix("_bucket") in documented, name
        selectors = len(re.findall(r"(?<!\$)\{", query)) - query.count("ALERTS{")
        assert query.count('job=~"$job"') == query.count('instance=~"$instance"') == selectors, name
        groupings = re.findall(r"\b(?:sum|max|min|avg|count|group|topk)\b(?: by \((.*?)\))?", query)
        assert groupings, name
        assert all(set(labels.split(", ")) >= SCOPE for labels in groupings), name


def test_links_name_dashboards_and_variables_that_exist():
    """Those between dashboards, and those of alerts."""
    files = [*grafana.DIRECTORY.glob("*.json"), *(paths.ROOT / "alerts").glob("*.rules.yml")]
    links = [link for file in files for link in re.findall(r"/d/driftwatch-(\w+)(.*)", file.read_text())]
    assert links
    for name, rest in links:
        declared = {variable["name"] for variable in grafana.load(name)["templating"]["list"]}
        assert set(re.findall(r"var-(\w+)=", rest)) <= declared


def output(*arguments, stdin=""):
    done = driftwatch(*arguments, stdin=stdin)
    assert done.returncode == 0, done.stderr
    return done.stdout


def demo_history(directory, minutes, drifting, rate):
    """The demo's events, with a new invoice prompt from when the drift starts, and a field that needs quotes."""
    span = ["--history", f"{minutes}m", "--drift-after", f"{minutes - drifting}m"]
    events = [json.loads(line) for line in output("traffic", *span, "--rate", str(rate), "--seed", "1").splitlines()]
    rollout = len(events) * (minutes - drifting) // minutes
    history, odd = [], {"a.b": None, "a-b": None}
    for index, event in enumerate(events):
        if event["schema"] == "invoice" and event["model"] == LARGE and index >= rollout:
            event["prompt_version"] = "rolled-out"
        history.append(event)
        if index % 50 == 0:
            history.append({"schema": "odd", "schema_version": 1, "timestamp": event["timestamp"], "output": odd})
    stdin = "".join(f"{json.dumps(event)}\n" for event in history)
    schemas = shutil.copytree(SCHEMAS, directory / "schemas")
    (schemas / "odd").mkdir()
    (schemas / "odd/1.json").write_text(
        json.dumps({"type": "object", "properties": {key: {"type": "null"} for key in odd}})
    )
    return output("scan", "-", "--schemas", schemas, "--format", "openmetrics", stdin=stdin)


def backfilled(stack, openmetrics):
    """A Prometheus that holds these samples, and the time of the last."""
    file, data = stack.directory / "history.om", stack.directory / "history"
    file.write_text(openmetrics)
    command = ["promtool", "tsdb", "create-blocks-from", "--quiet", "--max-block-duration=54h", "openmetrics"]
    subprocess.run([*command, file, data], check=True)
    end = max(float(line.rsplit(" ", 1)[1]) for line in openmetrics.splitlines() if not line.startswith("#"))
    return stack.prometheus(data=data), end


@pytest.fixture(scope="module")
def view(tmp_path_factory):
    """Open a dashboard, on its default three hours, over four hours of demo traffic whose last has drifted."""
    with Stack(tmp_path_factory.mktemp("history")) as stack:
        prometheus, end = backfilled(stack, demo_history(stack.directory, minutes=240, drifting=60, rate=3))
        yield lambda name, **chosen: Viewer(grafana.load(name), prometheus, end, 3 * HOUR, chosen)


def without_data(viewer, wanted=lambda target: True):
    """The names of the variables and queries that return no number."""
    variables = [each["name"] for each in viewer.dashboard["templating"]["list"] if each["type"] == "query"]
    # Like most installations, this one has no such target labels, and Grafana then offers only All.
    empty = {name for name in variables if name not in ("cluster", "namespace") and not viewer.options(name)}
    for name, target in grafana.targets(viewer.dashboard):
        if wanted(target) and not any(map(math.isfinite, viewer.run(target).values())):
            empty.add(name)
    return empty


def is_about_alerts(target):
    return "ALERTS" in target["expr"]


def test_every_extraction_query_returns_data(view):
    def empty(name, **chosen):
        return without_data(view(name, **chosen), lambda target: not is_about_alerts(target))

    assert empty("overview") == set()
    assert empty("schema", schema="invoice") & empty("schema", schema="triage") == set()


def assert_moved(row, labels, baseline, now):
    """The tolerances are three to four standard errors of the simulated traffic."""
    assert labels.items() <= row.items()
    assert row.get("Baseline", 0) == pytest.approx(baseline, abs=0.02)
    assert row["Now"] == pytest.approx(now, abs=0.13 * math.sqrt(now * (1 - now)))
    assert row["Moved"] == pytest.approx(abs(row["Now"] - row.get("Baseline", 0)))


def test_the_overview_ranks_the_planted_drift_first(view):
    overview = view("overview")
    # The small model has 30% of the traffic.
    null = {"schema": "invoice", "field": "vendor.tax_id", "state": "null"}
    assert_moved(overview.rows("Fields that moved")[0], null, 0.02, 0.3 * 0.40 + 0.7 * 0.02)
    evidence = {"schema": "invoice", "field": "total.evidence", "check": "evidence"}
    assert_moved(overview.rows("Checks that moved")[0], evidence, 0.01, 0.3 * 0.15 + 0.7 * 0.01)
    assert_moved(
        overview.rows("Enums that moved")[0], {"schema": "triage", "field": "queue", "kind": "unlisted"}, 0, 0.12
    )

    schemas = overview.rows("Schemas")
    assert schemas[0]["schema"] == "triage"
    assert sum(row["Events"] for row in schemas if row["schema"] != "odd") == pytest.approx(3 * 1800, rel=0.05)


def test_the_schema_dashboard_shows_the_planted_drift_and_its_model(view):
    small = view("schema", schema="invoice", model=SMALL)
    assert_moved(small.rows("Fields that moved")[0], {"field": "vendor.tax_id", "state": "null"}, 0.02, 0.40)
    assert_moved(small.rows("Checks that moved")[0], {"field": "total.evidence", "check": "evidence"}, 0.01, 0.15)
    large = view("schema", schema="invoice", model=LARGE)
    assert large.rows("Fields that moved")[0]["Moved"] < 0.08
    assert small.stat("Fact failures") - large.stat("Fact failures") == pytest.approx(0.14, abs=0.05)
    assert view("schema", schema="triage").stat("Failed") - large.stat("Failed") == pytest.approx(0.12, abs=0.05)

    side_by_side = view("schema", schema="invoice", field="vendor.tax_id").rows("Versions, models and prompts")
    assert {(row["model"], row["No value"] > 0.2) for row in side_by_side} == {(SMALL, True), (LARGE, False)}


def test_a_rollout_is_annotated_and_held_against_its_schema(view):
    viewer = view("schema", schema="invoice", prompt_version="rolled-out")
    [rollouts] = viewer.dashboard["annotations"]["list"]
    marked = {(dict(labels)["model"], dict(labels)["prompt_version"]) for labels in viewer.run(rollouts)}
    assert marked == {(LARGE, "rolled-out")}
    [row] = [
        row for row in viewer.rows("Fields that moved") if (row["field"], row["state"]) == ("vendor.tax_id", "null")
    ]
    assert row["Moved"] == pytest.approx(abs(row["Now"] - row["Baseline"]))


@pytest.mark.parametrize(
    ("schema", "fields"),
    [("invoice", ["line_items[].sku"]), ("invoice", ["line_items[].sku", "vendor.tax_id"]), ("odd", ['"a.b"'])],
)
def test_the_field_variable_selects_exactly_its_fields(view, schema, fields):
    viewer = view("schema", schema=schema, field=fields)
    assert set(fields) <= set(viewer.options("field"))
    states = viewer.run(dict(grafana.targets(viewer.dashboard))["timeseries Field states: A"])
    assert {dict(labels)["field"] for labels in states} == set(fields)


def copies(openmetrics):
    """Each series as it is, under the job `one`; and under `many`, split unevenly over five replicas,
    beside three neighbours with other counts, each of which differs in one label of the scope."""
    lines, weights = [], {}
    for line in openmetrics.splitlines():
        if not line.startswith("extraction_") or 'schema="invoice"' not in line or 'schema_version="2"' not in line:
            continue
        series, value, at = line.rsplit(" ", 2)
        weights.setdefault(series, []).append((float(value), at))
    for series, samples in weights.items():
        # A histogram's buckets are scaled together.
        chance = random.Random(re.sub(r'le="[^"]*"', "", series))
        parts = [chance.randrange(1, 4) for _ in range(4)]
        replicas = [("many", f"pod-{index}", {}, part / 16) for index, part in enumerate([*parts, 16 - sum(parts)])]
        neighbours = [("many", "pod-0", {label: "other"}, chance.randrange(2, 9)) for label in SCOPE]
        for job, instance, changed, weight in [("one", "pod-0", {}, 1), *replicas, *neighbours]:
            labels = {"job": job, "instance": instance, **dict.fromkeys(SCOPE, "home"), **changed}
            rest = re.sub(r'\b(job|instance|environment)="[^"]*",?', "", series)
            named = rest.replace("{", "{" + "".join(f'{name}="{text}",' for name, text in labels.items()), 1)
            lines += [f"{named.replace(',}', '}')} {value * weight} {at}\n" for value, at in samples]
    return "".join(lines) + "# EOF\n"


def test_replicas_add_up_and_neighbours_stay_apart(stack):
    prometheus, end = backfilled(stack, copies(demo_history(stack.directory, minutes=20, drifting=8, rate=10)))
    compared = 0
    for dashboard in map(grafana.load, ["overview", "schema"]):
        one, many = (Viewer(dashboard, prometheus, end, 600, {"job": job, "window": "5m"}) for job in ("one", "many"))
        assert many.options("cluster") == many.options("namespace") == many.options("environment") == ["home", "other"]
        for name, target in grafana.targets(dashboard):
            expected, found = one.run(target), many.run(target)
            at_home = {
                labels: value for labels, value in found.items() if all(dict(labels)[key] == "home" for key in SCOPE)
            }
            assert at_home == pytest.approx(expected), name
            compared += len(expected)
    assert compared > 100


def impatient_rules(directory):
    """The shipped rules, evaluated every second and firing at once."""
    directory.mkdir()
    for file in (paths.ROOT / "alerts").glob("*.rules.yml"):
        rules = yaml.safe_load(file.read_text())
        for group in rules["groups"]:
            group.pop("interval", None)
            for rule in group["rules"]:
                rule.pop("for", None)
        (directory / file.name).write_text(yaml.safe_dump(rules))
    return directory


def test_health_and_alert_queries_return_data_from_live_replicas(kafka, stack, tmp_path):
    topic, address, stopped = kafka.topic(), net.free_address(), net.free_address()
    prometheus = stack.prometheus([address, stopped], interval=2, rules=impatient_rules(tmp_path / "rules"))
    stack.daemon(topic, "--schemas", SCHEMAS, address=address, env={"DRIFTWATCH_REVIEW_TOPIC": kafka.topic().name})
    events = [json.loads(line) for line in output("traffic", "--history", "1m", "--rate", "2").splitlines()]
    unfiled = {"schema": "invoice", "schema_version": "unfiled", "environment": "production", "output": {}}
    produced = topic.produce([*events, *[unfiled] * 200, b"no event", b"nor this"])
    wait.until_equal(lambda: prometheus.counted("driftwatch_messages_total"), produced, "the messages stored")

    def viewer(name):
        return Viewer(grafana.load(name), prometheus, time.time(), 600)

    wait.until_equal(lambda: without_data(viewer("health")), set(), "the health queries without data")
    wait.until_equal(lambda: without_data(viewer("overview"), is_about_alerts), set(), "the alert queries without data")

    def headline():
        health = viewer("health")
        stats = [health.stat(title) for title in ("Replicas up", "Replicas down", "Lag", "Overflowed")]
        return stats, [
            (row["instance"], row.get("Partitions"), row.get("Schema versions")) for row in health.rows("Replicas")
        ]

    wait.until_equal(headline, ([1, 1, 0, 0], [(address, 3, 3)]), "the headline")
    assert viewer("health").stat("Rejected") >= 2

    def firing(name):
        return {(row["alertname"], row.get("schema")) for row in viewer(name).rows("Firing alerts")}

    wait.until(lambda: ("DriftwatchDown", None) in firing("health"), "the stopped replica's alert")
    wait.until(lambda: ("SchemaFileMissing", "invoice") in firing("overview"), "the unfiled version's alert")


def test_the_alert_tables_cover_every_alert():
    files = (paths.ROOT / "alerts").glob("*.rules.yml")
    alerts = {name for file in files for name in re.findall(r"- alert: (\w+)", file.read_text())}
    assert alerts
    queries = [target["expr"] for name in NAMES for _, target in grafana.targets(grafana.load(name))]
    shown = "|".join(re.findall(r'alertname=~"(.*?)"', "".join(queries)))
    assert {alert for alert in alerts if not re.fullmatch(shown, alert)} == set()
