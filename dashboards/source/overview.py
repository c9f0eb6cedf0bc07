"""Which schema needs me now?"""

from grafana import Json, dashboard, table, timeseries
from promql import SCOPE, Movement, Share, View, legend
from signals import (
    BUDGET,
    CHECK_FAILED,
    DEPLOYMENT,
    ENUM_OTHER,
    FACT_FAILED,
    FAILED,
    NO_VALUE,
    REPAIRED,
    RESULTS,
    WINDOW,
    alerts_table,
    headline_columns,
    label_variables,
    movement_table,
    schema_url,
)

TREND = View(DEPLOYMENT)
NOW = TREND.over("$window")
BY_SCHEMA = ["schema"]
TO_SCHEMA = {"schema": schema_url("schema")}


def build() -> Json:
    alerts = alerts_table(
        "Alerts about a schema. Those about the monitor itself are on the health dashboard.",
        ["schema", "field"],
        SCOPE,
        'schema!="", alertname=~".*Rising|(Driftwatch|Enum|Field|OutputTokens|Schema).*"',
        TO_SCHEMA,
    )
    schemas = table(
        "Schemas",
        "Every schema with traffic in the window, the most failing first. Its name opens its dashboard.",
        BY_SCHEMA,
        headline_columns(NOW, BY_SCHEMA),
        "Failed",
        TO_SCHEMA,
    )
    events = timeseries(
        "Events", "Finished extractions a second.", "cps", {legend("schema"): TREND.rate(RESULTS, BY_SCHEMA)}
    )
    budget = timeseries(
        "p99 of the token budget used",
        "Output tokens as a share of max_output_tokens. Near 100%, truncation is next.",
        "percentunit",
        {legend("schema"): TREND.quantile(0.99, BUDGET, BY_SCHEMA)},
    )
    lines: list[str | list[Json]] = [
        [alerts],
        [schemas],
        "What moved",
        [moved("Fields", "Null, missing, empty, zero and placeholder rates", NO_VALUE, ["state"])],
        [
            moved("Enums", "Catch-all, miscased and unlisted values", ENUM_OTHER, ["kind"]),
            moved("Checks", "Checks of meaning that failed or could not be evaluated", CHECK_FAILED, [], "check"),
        ],
        "Trends",
        [
            trend("Failed", "Events that were invalid, malformed, truncated, refused or an error.", FAILED),
            trend("Fact failures", "Events with a failed check, among those with a verdict.", FACT_FAILED),
            trend("Repaired", "Events that took more than one call.", REPAIRED),
        ],
        [events, budget],
    ]
    return dashboard("overview", "Which schema needs me now?", [*label_variables(RESULTS, DEPLOYMENT), WINDOW], lines)


def moved(title: str, what: str, share: Share, kinds: list[str], *within: str) -> Json:
    # An hour and not a day, because these queries read every field of every schema.
    before, fallback = TREND.over("1h", "$__range"), TREND.over("1h", "$window")
    movement = Movement(share, kinds, ["schema", "field", *within], NOW, before, fallback)
    description = f"{what}, in the window against the hour before the time range."
    return movement_table(f"{title} that moved", description, movement, {"field": schema_url("schema", "field")})


def trend(title: str, description: str, share: Share) -> Json:
    return timeseries(title, description, "percentunit", {legend("schema"): TREND.share(share, BY_SCHEMA)})
