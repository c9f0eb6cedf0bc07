"""What changed in this schema, and where?"""

from collections.abc import Mapping, Sequence

from grafana import Column, Json, annotation, dashboard, duration_variable, label_variable, stat, table, timeseries
from promql import SCOPE, Movement, Share, View, keys, legend
from signals import (
    BUDGET,
    CHECK_FAILED,
    DEPLOYMENT,
    ENUM_OTHER,
    EVIDENCE_FAILED,
    FACT_FAILED,
    FAILED,
    FIELDS,
    NO_VALUE,
    OUTCOME_COLOURS,
    REPAIRED,
    RESULTS,
    TOKENS,
    WINDOW,
    headline_columns,
    label_variables,
    movement_table,
    schema_url,
)

RELEASE = ("schema_version", "model", "prompt_version")
COHORT = (*RELEASE, "segment")
WHOLE_SCHEMA = View((*DEPLOYMENT, "schema"))
TREND = WHOLE_SCHEMA.narrowed(*COHORT)
NOW = TREND.over("$window")
FIELD_TREND = TREND.narrowed("field")
FIELD_NOW = NOW.narrowed("field")

ENUM_MEMBERS = Share("extraction_enum_values_total", total=FIELDS)
VERDICT_COLOURS = {"pass": "green", "fail": "red", "inconclusive": "text"}


def build() -> Json:
    variables = [
        *label_variables(RESULTS, TREND.variables),
        label_variable("field", WHOLE_SCHEMA.select(FIELDS)),
        WINDOW,
        duration_variable("baseline", "How much time the baseline covers", ["1h", "6h", "1d", "7d"], "1d"),
    ]
    lines: list[str | list[Json]] = [
        headline(),
        "What moved",
        *rankings(),
        "Where",
        *cohorts(),
        "Selected fields",
        *fields(),
        "Outcomes and repairs",
        *outcomes(),
        "Facts",
        facts(),
        "Tokens and latency",
        tokens(),
    ]
    return dashboard("schema", "What changed in this schema, and where?", variables, lines, [rollouts()])


def headline() -> list[Json]:
    descriptions = {
        "Events": "Finished extractions in the window.",
        "Failed": "Events in the window that were invalid, malformed, truncated, refused or an error.",
        "Repaired": "Events in the window that took more than one call.",
        "Fact failures": "Events in the window with a failed check, among those with a verdict.",
        "Evidence failures": "Quotes in the window that are not in their source, among those checked.",
        "p99 tokens": "The 99th percentile of output tokens in the window, over all replicas.",
    }
    return [
        stat(each.name, descriptions[each.name], each.unit, legend(), each.expr) for each in headline_columns(NOW, [])
    ]


def rankings() -> list[list[Json]]:
    def moved(title: str, what: str, share: Share, kinds: list[str], *within: str) -> Json:
        # A new model, prompt or version has no past of its own, so it is held against the whole schema's.
        before, fallback = TREND.over("$baseline", "$__range"), WHOLE_SCHEMA.over("$baseline", "$window")
        description = f"{what}, in the window against the baseline before the time range. A field's name selects it."
        selection = "".join(f"&${{{variable}:queryparam}}" for variable in ("schema", *COHORT, "baseline"))
        movement = Movement(share, kinds, ["field", *within], NOW, before, fallback)
        return movement_table(f"{title} that moved", description, movement, {"field": schema_url("field") + selection})

    return [
        [
            moved("Fields", "Null, missing, empty, zero and placeholder rates", NO_VALUE, ["state"]),
            moved("Checks", "Checks of meaning that failed or could not be evaluated", CHECK_FAILED, [], "check"),
        ],
        [
            moved("Enums", "Catch-all, miscased and unlisted values", ENUM_OTHER, ["kind"]),
            moved("Enum members", "Each declared member's share of its field", ENUM_MEMBERS, ["value"]),
        ],
    ]


def cohorts() -> list[list[Json]]:
    side_by_side = table(
        "Versions, models and prompts",
        "Each combination with traffic in the window. The last two columns are about the selected fields.",
        RELEASE,
        [
            *headline_columns(NOW, RELEASE),
            Column("No value", FIELD_NOW.share(NO_VALUE, RELEASE)),
            Column("Enum other", FIELD_NOW.share(ENUM_OTHER, RELEASE)),
        ],
        "Events",
    )

    def split(title: str, what: str, view: View, share: Share, by: Sequence[str]) -> Json:
        description = f"{what} One line that leaves the others is the cause; if all move, look at the documents."
        return timeseries(title, description, "percentunit", {legend(*by): view.share(share, by)})

    no_value = "Observations of the selected fields that were null, missing, empty, zero or a placeholder."
    return [
        [side_by_side],
        [
            split("No value, by version, model and prompt", no_value, FIELD_TREND, NO_VALUE, RELEASE),
            split("No value, by segment", no_value, FIELD_TREND, NO_VALUE, ["segment"]),
        ],
        [
            split("Failed, by version, model and prompt", "Events with no usable result.", TREND, FAILED, RELEASE),
            split(
                "Evidence failures, by version, model and prompt",
                "Quotes that are not in their source.",
                TREND,
                EVIDENCE_FAILED,
                RELEASE,
            ),
        ],
    ]


def fields() -> list[list[Json]]:
    def per_field(title: str, description: str, share: Share, kind: str) -> Json:
        lines = {legend("field", kind): FIELD_TREND.shares(share, [kind], ["field"])}
        return timeseries(title, description, "percentunit", lines)

    abstentions = Share("extraction_abstentions_total", total=FIELDS)
    return [
        [
            per_field("Field states", "Each state but 'value', as a share of the observations.", NO_VALUE, "state"),
            per_field("Enum members", "One member that swallows the rest is an unsure model.", ENUM_MEMBERS, "value"),
        ],
        [
            per_field("Enum other", "The status page lists the recurring unlisted values.", ENUM_OTHER, "kind"),
            per_field("Abstentions", "Members and union branches that decline to answer.", abstentions, "kind"),
            timeseries(
                "Broken keywords",
                "Schema keywords that a field broke, for each 100 events.",
                "percentunit",
                {legend("field", "rule"): per_event("extraction_field_violations_total", ["field", "rule"])},
            ),
        ],
    ]


def per_event(metric: str, by: Sequence[str]) -> str:
    """For a counter with a `field` label, which the count of events lacks."""
    return f"{FIELD_TREND.count(metric, by)} / on {keys()} group_left () {TREND.total(FAILED, [])}"


def of_events(
    title: str, description: str, share: Share, kinds: Sequence[str], colours: Mapping[str, str] | None = None
) -> Json:
    return timeseries(title, description, "percentunit", {legend(*kinds): TREND.shares(share, kinds)}, colours)


def outcomes() -> list[list[Json]]:
    causes = Share("extraction_failure_causes_total", total=RESULTS)
    traffic = {legend(*RELEASE): TREND.rate(RESULTS, RELEASE)}
    wasted = {legend(name="wasted"): TREND.rate("extraction_repair_wasted_tokens_total")}
    changes = {legend("field", "change"): per_event("extraction_repair_fields_total", ["field", "change"])}
    return [
        [
            timeseries("Traffic", "Events a second, by version, model and prompt.", "cps", traffic),
            of_events(
                "Failed outcomes", "Each failed outcome's share of events.", FAILED, ["outcome"], OUTCOME_COLOURS
            ),
            of_events("Causes", "Why events failed, as a share of all events.", causes, ["outcome", "cause"]),
        ],
        [
            of_events(
                "Repairs",
                "Events that took more than one call, by how they ended.",
                REPAIRED,
                ["result"],
                {"succeeded": "green", "failed": "red"},
            ),
            timeseries(
                "What repairs changed",
                "For each 100 events. 'fixed' mends the format; 'filled' and 'changed' alter a fact.",
                "percentunit",
                changes,
            ),
            timeseries("Tokens wasted on repairs", "Output tokens a second in discarded answers.", "cps", wasted),
        ],
    ]


def facts() -> list[Json]:
    failures = {legend("field", "check"): FIELD_TREND.share(CHECK_FAILED, ["field", "check"])}
    decisions = Share("extraction_decisions_total", 'decision!="accept"')
    return [
        of_events(
            "Fact verdicts",
            "Each verdict's share of events. Inconclusive means that nothing could be checked.",
            Share(FACT_FAILED.hits),
            ["verdict"],
            VERDICT_COLOURS,
        ),
        timeseries("Failed checks", "Checks that did not pass, among those that ran.", "percentunit", failures),
        of_events("Next decisions", "Events that policy does not accept as they are.", decisions, ["decision"]),
    ]


def tokens() -> list[Json]:
    def percentiles(histogram: str, *by: str) -> dict[str, str]:
        return {legend(*by, name=f"p{rank}"): TREND.quantile(rank / 100, histogram, by) for rank in (50, 99)}

    return [
        timeseries(
            "Output tokens", "Percentiles over all replicas, within 10%.", "short", percentiles(TOKENS, "model")
        ),
        timeseries(
            "Token budget used",
            "Output tokens as a share of max_output_tokens. Near 100%, truncation is next.",
            "percentunit",
            percentiles(BUDGET, "model"),
        ),
        timeseries(
            "Latency",
            "The time an extraction took, with (true) and without (false) a repair.",
            "s",
            percentiles("extraction_latency_seconds", "repaired"),
        ),
    ]


def rollouts() -> Json:
    """A combination's first traffic in a day, in a schema that already had some."""
    recent, earlier = WHOLE_SCHEMA.over("5m"), WHOLE_SCHEMA.over("1d", "5m")
    new = f"{recent.count(RESULTS, RELEASE)} > 0 unless {earlier.count(RESULTS, RELEASE)} > 0"
    text = "version {{schema_version}}, model {{model}}, prompt {{prompt_version}}"
    return annotation("Rollout", f"({new}) and on {keys()} {earlier.count(RESULTS)} > 0", text, SCOPE)
