"""What the dashboards have in common: the shares that they show, their variables and their colours."""

from collections.abc import Sequence

from grafana import Column, Json, duration_variable, label_variable, table
from promql import SCOPE, Movement, Share, View, keys, selector

RESULTS = "extraction_results_total"
FIELDS = "extraction_field_values_total"
TOKENS = "extraction_output_tokens"
BUDGET = "extraction_output_budget_ratio"

FAILED = Share(RESULTS, 'outcome!~"valid|unvalidated"')
REPAIRED = Share("extraction_repairs_total", total=RESULTS)
# An inconclusive verdict or a skipped check is no pass, so neither dilutes a failure rate.
FACT_FAILED = Share("extraction_fact_verdicts_total", 'verdict="fail"', among='verdict!="inconclusive"')
CHECK_FAILED = Share("extraction_checks_total", 'result=~"fail|error"', among='result!="skipped"')
EVIDENCE_FAILED = Share(
    CHECK_FAILED.hits, f'check="evidence", {CHECK_FAILED.condition}', among=f'check="evidence", {CHECK_FAILED.among}'
)
NO_VALUE = Share(FIELDS, 'state!="value"')
ENUM_OTHER = Share("extraction_enum_other_total", total=FIELDS)

TARGET = ("job", "instance")
DEPLOYMENT = (*TARGET, *reversed(SCOPE))
WINDOW = duration_variable("window", "How far back 'now' reaches", ["5m", "15m", "30m", "1h", "6h", "1d"], "30m")

# Red is a wrong answer, orange one that cannot be read, purple and blue no answer.
OUTCOME_COLOURS = {
    "invalid": "red",
    "malformed": "orange",
    "truncated": "yellow",
    "refused": "purple",
    "error": "blue",
}


def label_variables(metric: str, labels: Sequence[str]) -> list[Json]:
    """Each variable offers the values that the earlier ones leave. `.*` also matches a series without the label."""
    everything = {"job": ".+", "instance": ".+", "schema": None}
    return [
        label_variable(label, selector(metric, labels[:index]), everything.get(label, ".*"))
        for index, label in enumerate(labels)
    ]


def schema_url(*from_row: str) -> str:
    """The schema dashboard, with these labels from the clicked row and the rest of the selection kept."""
    row = [f"var-{label}=${{__data.fields.{label}:percentencode}}" for label in from_row]
    kept = [f"${{{variable}:queryparam}}" for variable in ("datasource", *DEPLOYMENT, "window")]
    return f"/d/driftwatch-schema?{'&'.join([*row, *kept])}&${{__url_time_range}}"


def headline_columns(now: View, by: Sequence[str]) -> list[Column]:
    return [
        Column("Events", f"{now.count(RESULTS, by)} > 0", "short"),
        Column("Failed", now.share(FAILED, by)),
        Column("Repaired", now.share(REPAIRED, by)),
        Column("Fact failures", now.share(FACT_FAILED, by)),
        Column("Evidence failures", now.share(EVIDENCE_FAILED, by)),
        Column("p99 tokens", now.quantile(0.99, TOKENS, by), "short"),
    ]


def movement_table(title: str, description: str, movement: Movement, links: dict[str, str] | None = None) -> Json:
    columns = [
        Column("Baseline", movement.baseline()),
        Column("Now", movement.current()),
        Column("Moved", movement.distance(), alarm_from=0.05),
    ]
    return table(title, description, [*movement.by, *movement.kinds], columns, "Moved", links)


def alerts_table(
    description: str, labels: Sequence[str], variables: Sequence[str], condition: str, links: dict[str, str]
) -> Json:
    labels = ["severity", "alertname", *labels]
    firing = selector("ALERTS", variables, 'alertstate="firing"', condition)
    column = Column("Firing", f"count by {keys(*labels)} ({firing})", "short", alarm_from=1)
    return table("Firing alerts", description, labels, [column], column.name, links)
