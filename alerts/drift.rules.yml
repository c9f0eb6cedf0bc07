# Drift in every rate that driftwatch counts, with no threshold for any one field. docs/alerts.md has the method.
#
# Prometheus runs each group at an offset of its own. So all that must agree on one instant is in one
# group, and each group reads the other only through ranges. Ranges end a minute short (29m for six
# steps) so that they hold the same samples in Prometheus 2 and 3.
groups:
  - name: driftwatch-drift
    interval: 5m
    rules:
      # ---- Settings

      # The change that each test looks for, as a multiple of the odds at the top of the usual range.
      # A test starts to gather evidence about half way there.
      - record: test:driftwatch_odds_ratio:setting
        labels: {test: large}
        expr: vector(8)
      - record: test:driftwatch_odds_ratio:setting
        labels: {test: small}
        expr: vector(2)
      # The evidence, as a log-likelihood ratio, that raises an alert. Higher is slower and surer.
      - record: test:driftwatch_evidence_needed:setting
        labels: {test: large}
        expr: vector(14)
      - record: test:driftwatch_evidence_needed:setting
        labels: {test: small}
        expr: vector(12)
      # The fewest steps in which that evidence can be gathered, so that a short burst does not suffice.
      # 2.9 is three steps at the usual volume, and four or more in a surge.
      - record: test:driftwatch_steps_needed:setting
        labels: {test: large}
        expr: vector(2.9)
      - record: test:driftwatch_steps_needed:setting
        labels: {test: small}
        expr: vector(8)
      # Rates under this count as this, so that a handful of events in a million is no drift.
      - record: driftwatch:least_share:setting
        expr: vector(0.003)
      # Nulls can only be said to fall from a rate above this.
      - record: driftwatch:least_falling_share:setting
        expr: vector(0.08)
      # The share at which an enum member that has grown is swallowing the rest.
      - record: driftwatch:dominant_share:setting
        expr: vector(0.6)
      # The share of failed extractions that alerts whatever the baseline.
      - record: driftwatch:gross_share:setting
        expr: vector(0.3)
      # The environments that never page. Any other name pages, and so does none.
      - record: environment:driftwatch_tickets_only:setting
        expr: group by (environment) (extraction_results_total{environment=~"(?i)(stag|dev|test|qa|sandbox|preview).*"})

      # ---- 1. Count each signal within its population, over all replicas

      # Six minutes hold five minutes' growth even at one scrape a minute. Naming the labels to keep
      # drops whatever labels tell replicas apart, so history outlives a pod.
      - record: signal:extraction_counts:increase6m
        labels: {population: results}
        expr: |
          sum by (cluster, namespace, environment, schema, schema_version, model, prompt_version, segment, signal) (
              label_replace(increase(extraction_results_total[6m]), "signal", "$1", "outcome", "(.*)")
            or label_replace(increase(extraction_repairs_total[6m]), "signal", "repaired", "", "")
          ) > 0
      - record: signal:extraction_counts:increase6m
        labels: {population: fields}
        expr: |
          sum by (cluster, namespace, environment, schema, schema_version, model, prompt_version, segment, field, signal) (
              label_replace(increase(extraction_field_values_total[6m]), "signal", "$1", "state", "(.*)")
            or label_replace(increase(extraction_enum_other_total[6m]), "signal", "other_$1", "kind", "(.*)")
            or label_replace(increase(extraction_abstentions_total[6m]), "signal", "abstained", "", "")
          ) > 0
      - record: signal:extraction_counts:increase6m
        labels: {population: members}
        expr: |
          sum by (cluster, namespace, environment, schema, schema_version, model, prompt_version, segment, field, signal) (
            label_replace(increase(extraction_enum_values_total[6m]), "signal", "member:$1", "value", "(.*)")
          ) > 0
      - record: signal:extraction_counts:increase6m
        labels: {population: verdicts}
        expr: |
          sum by (cluster, namespace, environment, schema, schema_version, model, prompt_version, segment, signal) (
            label_replace(increase(extraction_fact_verdicts_total{verdict=~"pass|fail"}[6m]), "signal", "fact_$1", "verdict", "(.*)")
          ) > 0
      - record: signal:extraction_counts:increase6m
        labels: {population: quotes}
        expr: |
          sum by (cluster, namespace, environment, schema, schema_version, model, prompt_version, segment, field, signal) (
            label_replace(increase(extraction_checks_total{check="evidence", result=~"pass|fail"}[6m]), "signal", "evidence_$1", "result", "(.*)")
          ) > 0

      # Accepting a change gives the schema's series a new `accepted` label, which no history has.
      - record: schema:driftwatch_accepted:info
        expr: count_values by (environment, schema) ("accepted", max by (environment, schema) (max_over_time(schema:driftwatch_accepted:date[1h])))
      - record: signal:extraction_counts:increase5m
        expr: |
          5 / 6 * (
              signal:extraction_counts:increase6m * on (environment, schema) group_left (accepted) schema:driftwatch_accepted:info
            or signal:extraction_counts:increase6m unless on (environment, schema) schema:driftwatch_accepted:info
          )

      # A population's size. The signals left out are subsets of others.
      - record: population:extraction_counts:increase5m
        expr: sum without (signal) (signal:extraction_counts:increase5m{signal!~"repaired|other_.*|abstained"})
      - record: cohort:extraction_results:increase5m
        expr: sum without (population) (population:extraction_counts:increase5m{population="results"})
      - record: schema:extraction_results:increase5m
        expr: sum without (schema_version, model, prompt_version, segment) (cohort:extraction_results:increase5m)

      # The items of one array tend to be alike, and a few long arrays hold many of them. With lengths spread
      # geometrically around a mean of m, a document is worth m / (2m - 1) trials: one at most, a half at least.
      - record: population:extraction_trials:increase5m
        expr: |
          population:extraction_counts:increase5m / (
            2 * clamp_min(population:extraction_counts:increase5m / ignoring (field, population) group_left () cohort:extraction_results:increase5m, 1) - 1
          )

      # The signals worth watching. A fall in nulls is a rise in `not_null`, so one test serves for both.
      - record: signal:extraction_share:ratio5m
        expr: |
          (
              signal:extraction_counts:increase5m{signal!~"valid|unvalidated|value|fact_pass|evidence_pass"}
            or label_replace(
                sum without (signal) (signal:extraction_counts:increase5m{signal=~"value|missing|empty|zero|placeholder"}),
                "signal", "not_null", "", ""
              )
          ) / ignoring (signal) group_left () population:extraction_counts:increase5m
      # A step without a hit is evidence too, but most signals never occur: follow each for six hours.
      - record: signal:extraction_hits:increase5m
        expr: |
          (clamp_max(signal:extraction_share:ratio5m, 1) or 0 * count_over_time(signal:extraction_share:ratio5m[6h]))
          * ignoring (signal) group_left () population:extraction_trials:increase5m

      # A surge over the last hour's median, which is 0 if the hour was mostly silent, is probably one
      # customer's batch of like documents. It counts for less, both as evidence and as history.
      - record: schema:extraction_results:weight5m
        expr: |
          clamp(
            (
              (
                2 + 1.2 * quantile_over_time(0.5, schema:extraction_results:increase5m[64m])
                  * (count_over_time(schema:extraction_results:increase5m[64m]) > bool 6)
              ) / schema:extraction_results:increase5m
            ) ^ 2,
            0.3, 1
          )
      - record: population:extraction_trials:weighted5m
        expr: |
          population:extraction_trials:increase5m
          * ignoring (schema_version, model, prompt_version, segment, field, population) group_left () schema:extraction_results:weight5m
      - record: signal:extraction_hits:weighted5m
        expr: |
          signal:extraction_hits:increase5m
          * ignoring (schema_version, model, prompt_version, segment, field, population, signal) group_left () schema:extraction_results:weight5m

      # ---- 2. Choose each signal's baseline

      # A settled cohort is held to its own past. A newer one is held to the same model's, or failing that
      # to its segment's. The ranges outlast one missed hourly evaluation.
      - record: signal:extraction_hits:unsettled
        expr: signal:extraction_hits:increase5m unless ignoring (signal) last_over_time(population:extraction_settled:hours[125m])
      - record: signal:extraction_share:usual
        expr: |
          (last_over_time(signal:extraction_share:mean7d[125m]) and signal:extraction_hits:increase5m unless signal:extraction_hits:unsettled)
          or 0 * signal:extraction_hits:unsettled + ignoring (schema_version, prompt_version) group_left ()
              last_over_time(model_signal:extraction_share:mean7d[125m])
          or 0 * signal:extraction_hits:unsettled + ignoring (schema_version, prompt_version, model) group_left ()
              last_over_time(segment_signal:extraction_share:mean7d[125m])
          or 0 * signal:extraction_hits:increase5m * ignoring (schema_version, prompt_version, model, signal) group_left ()
              last_over_time(segment:extraction_history:hours[125m])
      # The last choice is for a signal that has never occurred.
      - record: signal:extraction_share:high
        expr: |
          clamp(
              (last_over_time(signal:extraction_share:high7d[125m]) and signal:extraction_hits:increase5m unless signal:extraction_hits:unsettled)
            or 0 * signal:extraction_hits:unsettled + ignoring (schema_version, prompt_version) group_left ()
                last_over_time(model_signal:extraction_share:high7d[125m])
            or 0 * signal:extraction_hits:unsettled + ignoring (schema_version, prompt_version, model) group_left ()
                last_over_time(segment_signal:extraction_share:high7d[125m])
            or 0 * signal:extraction_hits:increase5m + ignoring (schema_version, prompt_version, model, signal) group_left ()
                last_over_time(segment:extraction_share:unseen7d[125m]),
            scalar(driftwatch:least_share:setting), 1
          )
      # A signal is tested only if it has room to rise.
      - record: signal:extraction_odds:high
        expr: |
          signal:extraction_share:high / (1 - signal:extraction_share:high > scalar(driftwatch:least_share:setting))
          unless 1 - signal:extraction_share:high{signal="not_null"} < scalar(driftwatch:least_falling_share:setting)
      # A baseline under a day old has not seen both day and night. Until it has, its odds are widened
      # by 1.4 and small changes are not looked for.
      - record: test:extraction_odds:limit
        labels: {test: large}
        expr: |
          signal:extraction_odds:high * ignoring (schema_version, prompt_version, model, signal) group_left ()
            (1 + 0.4 * (last_over_time(segment:extraction_history:hours[125m]) < bool 24))
      - record: test:extraction_odds:limit
        labels: {test: small}
        expr: |
          signal:extraction_odds:high{population!="members"}
          and ignoring (schema_version, prompt_version, model, signal) last_over_time(segment:extraction_history:hours[125m]) >= 24

      # ---- 3. Weigh each step's evidence and add it up

      # For k hits in n trials, the log-likelihood ratio of odds R times the limit against odds at the limit
      # is k ln R - n ln((1 + R odds) / (1 + odds)). It is recorded as a share of the evidence needed.
      - record: test:extraction_evidence:ratio5m
        expr: |
          (
            (0 * test:extraction_odds:limit + on (test) group_left () ln(test:driftwatch_odds_ratio:setting))
              * ignoring (test) group_left () signal:extraction_hits:increase5m
            - ln((1 + test:extraction_odds:limit * on (test) group_left () test:driftwatch_odds_ratio:setting) / (1 + test:extraction_odds:limit))
              * ignoring (test, signal) group_left () population:extraction_trials:increase5m
          ) / on (test) group_left () test:driftwatch_evidence_needed:setting
      # One step can add only its part of the whole, and take away three times that.
      - record: test:extraction_evidence:clamped5m
        expr: |
          clamp(test:extraction_evidence:ratio5m * on (test) group_left () test:driftwatch_steps_needed:setting, -3, 1)
          / on (test) group_left () test:driftwatch_steps_needed:setting
          * ignoring (schema_version, model, prompt_version, segment, field, population, signal, test) group_left ()
            schema:extraction_results:weight5m
      # A cumulative sum (CUSUM): the last score plus this step's evidence. 1 is drift. The cap lets it
      # fall soon after a fix, and the leak ends it when no more events come.
      - record: test:extraction_drift:score
        expr: |
          clamp(
            (
                last_over_time(test:extraction_drift:score[29m]) + test:extraction_evidence:clamped5m
              or test:extraction_evidence:clamped5m
              or last_over_time(test:extraction_drift:score[29m]) > 0
            ) - 0.005,
            0, 1.75
          )

      # ---- 4. Decide

      # A test holds from a score of 1 until the score is nearly 0 again, so that thin traffic does not flap.
      - record: test:extraction_drift:held
        expr: |
          test:extraction_drift:score >= 1
          or test:extraction_drift:score > 0.1 and present_over_time(test:extraction_drift:held[14m])
      # A drift also ends when its cohort has had no events for half an hour while the schema had many, as
      # after a rollback, and when the change is accepted. An enum member counts only while it dominates.
      - record: signal:extraction_drift:active
        expr: |
          group without (test) (test:extraction_drift:held)
          unless ignoring (field, population, signal) (
            count_over_time(cohort:extraction_results:increase5m[179m])
            unless count_over_time(cohort:extraction_results:increase5m[29m])
            and ignoring (schema_version, model, prompt_version, segment) sum_over_time(schema:extraction_results:increase5m[29m]) >= 20
          )
          unless ignoring (test) (
            test:extraction_drift:held and on (environment, schema) schema:driftwatch_accepted:info
            unless on (environment, schema, accepted) schema:driftwatch_accepted:info
          )
          unless
            sum_over_time(signal:extraction_hits:increase5m{population="members"}[29m])
            / ignoring (signal) group_left () sum_over_time(population:extraction_trials:increase5m{population="members"}[29m])
            < scalar(driftwatch:dominant_share:setting)
      # A drifting signal's rate, over the shortest range with enough trials. A pause in traffic says
      # nothing about a fix, so a drift outlasts one of up to three hours.
      - record: signal:extraction_drift:share
        expr: |
          (
              sum_over_time(signal:extraction_hits:increase5m[14m])
              / ignoring (signal) group_left () (sum_over_time(population:extraction_trials:increase5m[14m]) >= 20)
            or sum_over_time(signal:extraction_hits:increase5m[59m])
              / ignoring (signal) group_left () (sum_over_time(population:extraction_trials:increase5m[59m]) >= 20)
            or sum_over_time(signal:extraction_hits:increase5m[179m])
              / ignoring (signal) group_left () sum_over_time(population:extraction_trials:increase5m[179m])
          )
          and signal:extraction_drift:active
      # What the alerts select from: a large change pages, a small one is a ticket. The range keeps a page
      # that is ending from turning into a new ticket.
      - record: severity:extraction_drift:share
        expr: |
          max without (population, accepted) (
            label_replace(
              signal:extraction_drift:share{population!="members"}
              and ignoring (test) present_over_time(test:extraction_drift:held{test="large"}[179m])
              unless on (environment) last_over_time(environment:driftwatch_tickets_only:setting[4h]),
              "severity", "page", "", ""
            )
            or ignoring (severity) label_replace(signal:extraction_drift:share, "severity", "ticket", "", "")
          )

      # ---- 5. Say where. These series exist only during a drift.

      # The cohorts that alert, and those that are half way there.
      - record: signal:extraction_drift:moved
        expr: |
          group without (test) (signal:extraction_drift:share or test:extraction_drift:score > 0.5)
          and ignoring (schema_version, model, prompt_version, segment) signal:extraction_drift:share
      # Four measures of every cohort that has the field. Excess is hits beyond the usual range.
      - record: cohort:extraction_drift:measure30m
        labels: {measure: moved}
        expr: signal:extraction_drift:moved
      - record: cohort:extraction_drift:measure30m
        labels: {measure: settled}
        expr: |
          last_over_time(population:extraction_settled:hours[125m])
          and ignoring (schema_version, model, prompt_version, segment, signal) signal:extraction_drift:moved
      - record: cohort:extraction_drift:measure30m
        labels: {measure: trials}
        expr: |
          sum_over_time(population:extraction_trials:increase5m[29m])
          and ignoring (schema_version, model, prompt_version, segment, signal) signal:extraction_drift:moved
      - record: cohort:extraction_drift:measure30m
        labels: {measure: excess}
        expr: |
          sum_over_time(signal:extraction_hits:increase5m[29m])
          - signal:extraction_share:high * ignoring (signal, measure) group_left () cohort:extraction_drift:measure30m{measure="trials"}
          and ignoring (schema_version, model, prompt_version, segment) signal:extraction_drift:moved
      # The same for each value of each cohort label.
      - record: dimension:extraction_drift:measure30m
        expr: |
          sum without (schema_version, model, prompt_version, segment) (
              label_replace(label_join(cohort:extraction_drift:measure30m, "value", "", "model"), "dimension", "model", "", "")
            or label_replace(label_join(cohort:extraction_drift:measure30m, "value", "", "prompt_version"), "dimension", "prompt_version", "", "")
            or label_replace(label_join(cohort:extraction_drift:measure30m, "value", "", "schema_version"), "dimension", "schema_version", "", "")
            or label_replace(label_join(cohort:extraction_drift:measure30m, "value", "", "segment"), "dimension", "segment", "", "")
          )
      # A suspect is a label value that all the moved cohorts share.
      - record: dimension:extraction_drift:suspect
        expr: |
          group without (measure) (dimension:extraction_drift:measure30m{measure="moved"})
          and ignoring (value) count without (measure, value) (dimension:extraction_drift:measure30m{measure="moved"}) == 1
      - record: schema_signal:extraction_moved_trials:increase30m
        expr: |
          sum without (schema_version, model, prompt_version, segment) (
            signal:extraction_drift:moved * ignoring (signal, measure) group_left () cohort:extraction_drift:measure30m{measure="trials"}
          )
      - record: schema_signal:extraction_moved_excess:ratio30m
        expr: |
          sum without (schema_version, model, prompt_version, segment, measure) (
            cohort:extraction_drift:measure30m{measure="excess"} and ignoring (measure) signal:extraction_drift:moved
          ) / schema_signal:extraction_moved_trials:increase30m > 0
      # The rest is the traffic outside a suspect or, for the dimension `cohort`, outside the moved cohorts.
      # This is the excess that it would have if it had moved too. Under 5 is too little to tell.
      - record: dimension:extraction_rest_excess:expected30m
        expr: |
          (
            sum without (value) (
              dimension:extraction_drift:suspect * ignoring (signal, value) group_left ()
                sum without (measure, value) (dimension:extraction_drift:measure30m{measure="trials"})
              - dimension:extraction_drift:suspect * ignoring (signal, measure) group_left ()
                dimension:extraction_drift:measure30m{measure="trials"}
            )
            or label_replace(
              -schema_signal:extraction_moved_trials:increase30m + ignoring (signal) group_left ()
                sum without (schema_version, model, prompt_version, segment, measure) (cohort:extraction_drift:measure30m{measure="trials"}),
              "dimension", "cohort", "", ""
            )
          ) * ignoring (dimension) group_left () schema_signal:extraction_moved_excess:ratio30m >= 5
      - record: dimension:extraction_rest_excess:increase30m
        expr: |
          sum without (schema_version, model, prompt_version, segment, measure, value) (
              (dimension:extraction_drift:measure30m{measure="excess"} unless ignoring (measure) dimension:extraction_drift:suspect)
            or label_replace(
                cohort:extraction_drift:measure30m{measure="excess"} unless ignoring (measure) signal:extraction_drift:moved,
                "dimension", "cohort", "", ""
              )
          )
      # 2: only in a suspect that no settled cohort has, so a new one. 1: only in a suspect, since the rest
      # shows under a quarter of what it would. 0: this dimension does not explain it.
      - record: dimension:extraction_drift:confined
        expr: |
          (
            (
                2 * group without (value) (
                  dimension:extraction_drift:suspect unless ignoring (signal, measure) dimension:extraction_drift:measure30m{measure="settled"}
                )
              or dimension:extraction_rest_excess:expected30m ^ 0
            )
            unless dimension:extraction_rest_excess:increase30m > dimension:extraction_rest_excess:expected30m / 4
            or 0 * group without (measure, value) (dimension:extraction_drift:measure30m{measure="moved"})
            or 0 * label_replace(schema_signal:extraction_moved_trials:increase30m, "dimension", "cohort", "", "")
          )
          and ignoring (dimension) schema_signal:extraction_moved_excess:ratio30m

      # ---- 6. Alert

      # The scores have already waited, so these need no `for`. All share the first one's text.
      - alert: ValidationFailuresRising
        expr: severity:extraction_drift:share{signal=~"invalid|malformed"}
        keep_firing_for: 15m
        labels: &severity {severity: "{{ $labels.severity }}"}
        annotations:
          summary: More outputs than usual break their schema or are not JSON.
          description: &change |-
            {{- $drift := printf "cluster=%q, namespace=%q, environment=%q, schema=%q, field=%q, signal=%q"
                  $labels.cluster $labels.namespace $labels.environment $labels.schema $labels.field $labels.signal -}}
            {{- $cohort := printf "schema_version=%q, model=%q, prompt_version=%q, segment=%q"
                  $labels.schema_version $labels.model $labels.prompt_version $labels.segment -}}
            {{- $usual := printf "max(last_over_time(signal:extraction_share:usual{%s, %s}[3h]))" $drift $cohort -}}
            {{- $confined := "max by (dimension) (last_over_time(dimension:extraction_drift:confined{%s, dimension%s}[3h])) > 0" -}}
            {{ $labels.schema }}{{ with $labels.field }} {{ . }}{{ end }}: the
            {{- if eq $labels.signal "not_null" }} null rate fell{{ $usual = print "1 - " $usual }}{{ else }} {{ $labels.signal }} rate rose{{ end }}
            {{- with query $usual }} from {{ . | first | value | humanizePercentage }}{{ end }} to {{ $value | humanizePercentage }},
            {{- with printf $confined $drift `!="cohort"` | query | sortByLabel "dimension" }} only in
              {{- range $i, $it := . }}{{ if $i }} and{{ end }}{{ if eq $it.Value 2.0 }} the new{{ end }}
                {{- printf " %s %q" (reReplaceAll "_" " " $it.Labels.dimension) (index $labels $it.Labels.dimension) }}
              {{- end }}.
            {{- else }}{{ if printf $confined $drift `="cohort"` | query }} in some cohorts, which have no label in common.
            {{- else }} in all cohorts with enough traffic to tell, which points at the documents or the provider.
            {{- end }}{{ end }}
          dashboard_url: &dashboard |-
            http://localhost:3000/d/driftwatch-schema?var-schema={{ urlquery $labels.schema }}
            {{- range $name, $it := $labels }}
              {{- if match "^(cluster|namespace|environment|schema_version|model|prompt_version|segment|field)$" $name }}&var-{{ $name }}={{ urlquery $it }}{{ end }}
            {{- end }}
          runbook_url: http://localhost:9746/runbooks#validationfailuresrising

      - alert: RepairsRising
        expr: severity:extraction_drift:share{signal="repaired"}
        keep_firing_for: 15m
        labels: *severity
        annotations:
          summary: More extractions than usual need a repair.
          description: *change
          dashboard_url: *dashboard
          runbook_url: http://localhost:9746/runbooks#repairsrising

      - alert: TruncationRising
        expr: severity:extraction_drift:share{signal="truncated"}
        keep_firing_for: 15m
        labels: *severity
        annotations:
          summary: More outputs than usual are cut off at the token limit.
          description: *change
          dashboard_url: *dashboard
          runbook_url: http://localhost:9746/runbooks#truncationrising

      - alert: RefusalsRising
        expr: severity:extraction_drift:share{signal="refused"}
        keep_firing_for: 15m
        labels: *severity
        annotations:
          summary: The model refuses more documents than usual.
          description: *change
          dashboard_url: *dashboard
          runbook_url: http://localhost:9746/runbooks#refusalsrising

      - alert: FailedCallsRising
        expr: severity:extraction_drift:share{signal="error"}
        keep_firing_for: 15m
        labels: *severity
        annotations:
          summary: More calls to the model fail than usual.
          description: *change
          dashboard_url: *dashboard
          runbook_url: http://localhost:9746/runbooks#failedcallsrising

      - alert: FactFailuresRising
        expr: severity:extraction_drift:share{signal="fact_fail"}
        keep_firing_for: 15m
        labels: *severity
        annotations:
          summary: More outputs than usual fail a check of their facts.
          description: *change
          dashboard_url: *dashboard
          runbook_url: http://localhost:9746/runbooks#factfailuresrising

      - alert: EvidenceFailuresRising
        expr: severity:extraction_drift:share{signal="evidence_fail"}
        keep_firing_for: 15m
        labels: *severity
        annotations:
          summary: More quotes than usual are not in their source.
          description: *change
          dashboard_url: *dashboard
          runbook_url: http://localhost:9746/runbooks#evidencefailuresrising

      - alert: FieldNullsRising
        expr: severity:extraction_drift:share{signal="null"}
        keep_firing_for: 15m
        labels: *severity
        annotations:
          summary: A field is null more often than usual.
          description: *change
          dashboard_url: *dashboard
          runbook_url: http://localhost:9746/runbooks#fieldnullsrising

      - alert: FieldNullsFalling
        expr: 1 - severity:extraction_drift:share{signal="not_null"}
        keep_firing_for: 15m
        labels: *severity
        annotations:
          summary: A field is null less often than usual, so the model may be guessing.
          description: *change
          dashboard_url: *dashboard
          runbook_url: http://localhost:9746/runbooks#fieldnullsfalling

      - alert: FieldMissingRising
        expr: severity:extraction_drift:share{signal="missing"}
        keep_firing_for: 15m
        labels: *severity
        annotations:
          summary: A field is left out more often than usual.
          description: *change
          dashboard_url: *dashboard
          runbook_url: http://localhost:9746/runbooks#fieldmissingrising

      - alert: FieldEmptyRising
        expr: severity:extraction_drift:share{signal="empty"}
        keep_firing_for: 15m
        labels: *severity
        annotations:
          summary: A field is empty more often than usual.
          description: *change
          dashboard_url: *dashboard
          runbook_url: http://localhost:9746/runbooks#fieldemptyrising

      - alert: FieldZerosRising
        expr: severity:extraction_drift:share{signal="zero"}
        keep_firing_for: 15m
        labels: *severity
        annotations:
          summary: A field is zero more often than usual.
          description: *change
          dashboard_url: *dashboard
          runbook_url: http://localhost:9746/runbooks#fieldzerosrising

      - alert: FieldPlaceholdersRising
        expr: severity:extraction_drift:share{signal="placeholder"}
        keep_firing_for: 15m
        labels: *severity
        annotations:
          summary: A field holds a placeholder more often than usual.
          description: *change
          dashboard_url: *dashboard
          runbook_url: http://localhost:9746/runbooks#fieldplaceholdersrising

      - alert: EnumOtherRising
        expr: severity:extraction_drift:share{signal=~"other_.*"}
        keep_firing_for: 15m
        labels: *severity
        annotations:
          summary: An enum gets its catch-all, or a value outside it, more often than usual.
          description: *change
          dashboard_url: *dashboard
          runbook_url: http://localhost:9746/runbooks#enumotherrising

      - alert: AbstentionsRising
        expr: severity:extraction_drift:share{signal="abstained"}
        keep_firing_for: 15m
        labels: *severity
        annotations:
          summary: The model declines to answer a field more often than usual.
          description: *change
          dashboard_url: *dashboard
          runbook_url: http://localhost:9746/runbooks#abstentionsrising

      - alert: EnumMemberDominating
        expr: severity:extraction_drift:share{signal=~"member:.*"}
        keep_firing_for: 15m
        labels: *severity
        annotations:
          summary: One enum member is swallowing the rest.
          description: *change
          dashboard_url: *dashboard
          runbook_url: http://localhost:9746/runbooks#enummemberdominating

      # The backstop needs no baseline, so it covers a schema's first hours and a failure learned as usual.
      - record: cohort:extraction_gross_failures:ratio15m
        expr: |
          max without (accepted) (
            sum without (population, signal) (sum_over_time(signal:extraction_counts:increase5m{signal=~"invalid|malformed|truncated|refused|error"}[14m]))
            / sum_over_time(cohort:extraction_results:increase5m[14m]) > scalar(driftwatch:gross_share:setting)
            and sum without (population, signal) (sum_over_time(signal:extraction_counts:increase5m{signal=~"invalid|malformed|truncated|refused|error"}[59m])) >= 10
          )
      - alert: SchemaFailingGrossly
        expr: |
          label_replace(
            cohort:extraction_gross_failures:ratio15m unless on (environment) last_over_time(environment:driftwatch_tickets_only:setting[4h]),
            "severity", "page", "", ""
          )
          or ignoring (severity) label_replace(cohort:extraction_gross_failures:ratio15m, "severity", "ticket", "", "")
        for: 20m
        keep_firing_for: 30m
        labels: *severity
        annotations:
          summary: A large share of a schema's extractions fail.
          description: >-
            {{ $labels.schema }}: {{ $value | humanizePercentage }} of extractions fail
            with model "{{ $labels.model }}", prompt version "{{ $labels.prompt_version }}" and schema version "{{ $labels.schema_version }}".
          dashboard_url: *dashboard
          runbook_url: http://localhost:9746/runbooks#schemafailinggrossly

  # The usual range of each rate, from the last seven days. Only this group reads long ranges.
  - name: driftwatch-baseline
    interval: 1h
    rules:
      # History is the hour before last, unless its field has since drifted or come half way to a large change.
      # So a drift that takes a while to show is still not learned as usual.
      - record: population:extraction_trials:increase1h
        expr: |
          sum_over_time(population:extraction_trials:weighted5m[59m] offset 1h)
          unless ignoring (signal) present_over_time(signal:extraction_drift:share[119m])
          unless ignoring (signal, test) max_over_time(test:extraction_drift:score{test="large", population!="members"}[119m]) > 0.5
      - record: signal:extraction_hits:increase1h
        expr: sum_over_time(signal:extraction_hits:weighted5m[59m] offset 1h) and ignoring (signal) population:extraction_trials:increase1h
      # An hour's share less its standard error: what it was at least, luck aside.
      - record: signal:extraction_share:least1h
        expr: |
          (
            signal:extraction_hits:increase1h
            - sqrt(abs(signal:extraction_hits:increase1h * (1 - signal:extraction_hits:increase1h / ignoring (signal) group_left () population:extraction_trials:increase1h)))
          ) / ignoring (signal) group_left () (population:extraction_trials:increase1h > 10)
      # Only hours with traffic in five steps count as age, or one night's batch would become the baseline.
      - record: population:extraction_trials:steady1h
        expr: population:extraction_trials:increase1h and count_over_time(population:extraction_trials:increase5m[59m] offset 1h) >= 5
      - record: population:extraction_history:hours
        expr: count_over_time(population:extraction_trials:steady1h[167h59m])
      - record: segment:extraction_history:hours
        expr: max without (schema_version, model, prompt_version) (population:extraction_history:hours) >= 2

      - record: population:extraction_trials:increase7d
        expr: |
          sum_over_time(population:extraction_trials:increase1h[167h59m])
          and ignoring (schema_version, model, prompt_version) segment:extraction_history:hours
      - record: signal:extraction_share:mean7d
        expr: sum_over_time(signal:extraction_hits:increase1h[167h59m]) / ignoring (signal) group_left () population:extraction_trials:increase7d
      # The mean plus its standard error, plus two hits in case there have been too few to tell.
      - record: signal:extraction_share:most7d
        expr: |
          signal:extraction_share:mean7d
          + sqrt(abs(signal:extraction_share:mean7d * (1 - signal:extraction_share:mean7d)) / ignoring (signal) group_left () population:extraction_trials:increase7d)
          + ignoring (signal) group_left () 2 / (population:extraction_trials:increase7d + 2)
      # The top of the usual range: that or, if higher, the 90th percentile of the hours, which takes in day and
      # night. Of fewer than 12 hours, the percentile would be one odd hour.
      - record: signal:extraction_share:high7d
        expr: |
          quantile_over_time(0.9, signal:extraction_share:least1h[167h59m]) > signal:extraction_share:most7d
            and count_over_time(signal:extraction_share:least1h[167h59m]) >= 12
          or signal:extraction_share:most7d
      # A cohort is settled after a day, or when it is about as old as the oldest.
      - record: population:extraction_settled:hours
        expr: |
          population:extraction_history:hours
          >= ignoring (schema_version, model, prompt_version) group_left () clamp_max(0.8 * segment:extraction_history:hours, 24)

      # Cohorts pooled by volume, for those that are not settled. Segments hold unlike documents and are never pooled.
      - record: model_signal:extraction_share:mean7d
        expr: |
          sum without (schema_version, prompt_version) (signal:extraction_share:mean7d * ignoring (signal) group_left () population:extraction_trials:increase7d)
          / ignoring (signal) group_left () sum without (schema_version, prompt_version) (population:extraction_trials:increase7d)
          and ignoring (schema_version, prompt_version, signal) population:extraction_settled:hours
      - record: model_signal:extraction_share:high7d
        expr: |
          sum without (schema_version, prompt_version) (signal:extraction_share:high7d * ignoring (signal) group_left () population:extraction_trials:increase7d)
          / ignoring (signal) group_left () sum without (schema_version, prompt_version) (population:extraction_trials:increase7d)
          and ignoring (schema_version, prompt_version, signal) population:extraction_settled:hours
      - record: segment_signal:extraction_share:mean7d
        expr: |
          sum without (schema_version, prompt_version, model) (signal:extraction_share:mean7d * ignoring (signal) group_left () population:extraction_trials:increase7d)
          / ignoring (signal) group_left () sum without (schema_version, prompt_version, model) (population:extraction_trials:increase7d)
      - record: segment_signal:extraction_share:high7d
        expr: |
          sum without (schema_version, prompt_version, model) (signal:extraction_share:high7d * ignoring (signal) group_left () population:extraction_trials:increase7d)
          / ignoring (signal) group_left () sum without (schema_version, prompt_version, model) (population:extraction_trials:increase7d)
      # The rate that a signal could have and yet never have occurred. It comes last because it switches
      # the tests on, and the other group may run while this one is half done.
      - record: segment:extraction_share:unseen7d
        expr: 2 / (sum without (schema_version, prompt_version, model) (population:extraction_trials:increase7d) + 2)

  - name: driftwatch-tokens
    interval: 5m
    rules:
      - record: cohort_le:extraction_output_tokens_bucket:rate6m
        expr: sum by (cluster, namespace, environment, schema, schema_version, model, prompt_version, segment, le) (rate(extraction_output_tokens_bucket[6m]))
      # A p99 of fewer than 200 outputs is mostly luck. Each step stands for 300 seconds.
      - record: cohort:extraction_output_tokens:p99_1h
        expr: |
          histogram_quantile(0.99, sum_over_time(cohort_le:extraction_output_tokens_bucket:rate6m[59m]))
          and ignoring (le) 300 * sum_over_time(cohort_le:extraction_output_tokens_bucket:rate6m{le="+Inf"}[59m]) >= 200
      # The upper quartile of the week, once there are two hours of it. A rise that lasts two days becomes usual.
      - record: cohort:extraction_output_tokens:p99_high7d
        expr: |
          quantile_over_time(0.75, cohort:extraction_output_tokens:p99_1h[7d] offset 3h)
          and count_over_time(cohort:extraction_output_tokens:p99_1h[7d] offset 3h) >= 24
      # A cohort with no past is held to the highest of its segment.
      - record: cohort:extraction_output_tokens:p99_usual
        expr: |
          cohort:extraction_output_tokens:p99_high7d
          or 0 * cohort:extraction_output_tokens:p99_1h + ignoring (schema_version, model, prompt_version) group_left ()
            max without (schema_version, model, prompt_version) (cohort:extraction_output_tokens:p99_high7d)
      # One batch of long documents stays in the range for over an hour, so both alerts wait longer.
      - alert: OutputTokensRising
        expr: cohort:extraction_output_tokens:p99_1h > 1.5 * cohort:extraction_output_tokens:p99_usual
        for: 90m
        keep_firing_for: 30m
        labels: {severity: ticket}
        annotations:
          summary: The longest outputs are much longer than usual.
          description: |-
            {{- $usual := printf "cohort:extraction_output_tokens:p99_usual{cluster=%q, namespace=%q, environment=%q, schema=%q, schema_version=%q, model=%q, prompt_version=%q, segment=%q}"
                  $labels.cluster $labels.namespace $labels.environment $labels.schema $labels.schema_version $labels.model $labels.prompt_version $labels.segment -}}
            {{ $labels.schema }}: p99 output tokens rose{{ with query $usual }} from {{ . | first | value | printf "%.0f" }}{{ end }} to {{ printf "%.0f" $value }}
            {{- "" }} with model "{{ $labels.model }}", prompt version "{{ $labels.prompt_version }}" and schema version "{{ $labels.schema_version }}".
          dashboard_url: *dashboard
          runbook_url: http://localhost:9746/runbooks#outputtokensrising

      - record: cohort_le:extraction_output_budget_ratio_bucket:increase1h
        expr: |
          sum by (cluster, namespace, environment, schema, schema_version, model, prompt_version, segment, le) (
            increase(extraction_output_budget_ratio_bucket{le=~"0\\.9|\\+Inf"}[1h])
          )
      # The p99 is above 90% of the budget exactly when more than 1% of outputs are. Five is more than bad luck.
      - alert: OutputTokensNearBudget
        expr: |
          (
            cohort_le:extraction_output_budget_ratio_bucket:increase1h{le="+Inf"}
            - ignoring (le) cohort_le:extraction_output_budget_ratio_bucket:increase1h{le="0.9"} >= 5
          ) / ignoring (le) cohort_le:extraction_output_budget_ratio_bucket:increase1h{le="+Inf"} > 0.01
        for: 90m
        keep_firing_for: 30m
        labels: {severity: ticket}
        annotations:
          summary: Outputs are close to their token budget.
          description: >-
            {{ $labels.schema }}: {{ $value | humanizePercentage }} of outputs use over 90% of their token budget
            with model "{{ $labels.model }}", prompt version "{{ $labels.prompt_version }}" and schema version "{{ $labels.schema_version }}".
          dashboard_url: *dashboard
          runbook_url: http://localhost:9746/runbooks#outputtokensnearbudget
