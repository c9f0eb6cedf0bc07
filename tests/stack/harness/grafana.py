"""A dashboard's queries, sent to Prometheus as Grafana would send them."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from harness import paths, series
from harness.prometheus import Prometheus

Json = dict[str, Any]
DIRECTORY = paths.ROOT / "dashboards"
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)(:regex)?\}")
_STEP = 60


def load(name: str) -> Json:
    return dict(json.loads((DIRECTORY / f"driftwatch-{name}.json").read_text()))


def panels(dashboard: Json) -> list[Json]:
    return [panel for panel in dashboard["panels"] if panel["type"] != "row"]


def targets(dashboard: Json) -> Iterator[tuple[str, Json]]:
    """Every query of a panel or an annotation, with a name for it."""
    for panel in panels(dashboard):
        for target in panel["targets"]:
            yield f"{panel['type']} {panel['title']}: {target['refId']}", target
    for annotation in dashboard["annotations"]["list"]:
        yield annotation["name"], annotation


@dataclass
class Viewer:
    """A dashboard open on the `seconds` before `end`. Variables that are not `chosen` have their defaults."""

    dashboard: Json
    prometheus: Prometheus
    end: float
    seconds: int
    chosen: Mapping[str, str | list[str]] = field(default_factory=dict)

    def options(self, name: str) -> list[str]:
        """What a query variable offers."""
        selector, label = self.interpolate(self._variable(name)["query"]).removeprefix("label_values(").rsplit(", ", 1)
        span = {"match[]": selector, "start": self.end - self.seconds, "end": self.end}
        return sorted(self.prometheus.api(f"label/{label.removesuffix(')')}/values", **span))

    def run(self, target: Json) -> series.Values:
        """The last value of each series."""
        query = self.interpolate(target["expr"])
        if target.get("instant"):
            return self.prometheus.query(query, self.end)
        found = self.prometheus.api("query_range", query=query, start=self.end - self.seconds, end=self.end, step=_STEP)
        return {series.labels(each["metric"]): float(each["values"][-1][1]) for each in found["result"]}

    def rows(self, title: str) -> list[Json]:
        """A table's rows, in the order shown: its labels, and a value for each query that has one."""
        [table] = [panel for panel in panels(self.dashboard) if (panel["type"], panel["title"]) == ("table", title)]
        merged: dict[series.Labels, Json] = {}
        for target in table["targets"]:
            for labels, value in self.run(target).items():
                merged.setdefault(labels, dict(labels))[target["refId"]] = value
        [order] = table["options"]["sortBy"]
        return sorted(merged.values(), key=lambda row: row.get(order["displayName"], -1), reverse=order["desc"])

    def stat(self, title: str) -> float | None:
        [value] = self.run(dict(targets(self.dashboard))[f"stat {title}: A"]).values() or [None]
        return value

    def interpolate(self, text: str) -> str:
        return _VARIABLE.sub(lambda found: self._format(found[1] or found[2], as_regex=bool(found[3])), text)

    def _variable(self, name: str) -> Json:
        [variable] = [each for each in self.dashboard["templating"]["list"] if each["name"] == name]
        return dict(variable)

    def _format(self, name: str, as_regex: bool) -> str:
        if built_in := {"__range": f"{self.seconds}s", "__rate_interval": f"{4 * _STEP}s"}.get(name):
            return built_in
        variable = self._variable(name)
        value = self.chosen.get(name) or variable.get("current", {}).get("value") or self.options(name)[0]
        if value == "$__all":
            return str(variable["allValue"])
        if not variable.get("multi"):
            return str(value)
        # The data source doubles each backslash, for a quoted string; `:regex` does not. Neither escapes quotes.
        backslash = r"\\" if as_regex else r"\\\\"
        values = [value] if isinstance(value, str) else value
        escaped = [re.sub(r"[$^*{}\[\]+?.()|]", backslash + r"\g<0>", each) for each in values]
        return escaped[0] if len(escaped) == 1 else f"({'|'.join(escaped)})"
