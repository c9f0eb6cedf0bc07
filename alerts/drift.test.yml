# Each alert of drift.rules.yml, firing and just not firing.
# Counters grow by the minute: `0+10x240 2450+50x89` is 10 a minute for four hours, then 50 a minute.
# promtool runs every group at each step, the hourly one too, so a baseline comes of age in under four hours.
rule_files: [drift.rules.yml]
evaluation_interval: 5m

tests:
  # Each rate goes from 1% to 5% in `invoice`, and to 1.4% in `nearly`, which is just too little.
  - name: rates of whole results
    interval: 1m
    input_series:
      - series: 'extraction_results_total{schema="invoice", outcome="valid"}'
        values: 0+950x240 228750+750x89
      - series: 'extraction_results_total{schema="invoice", outcome="invalid"}'
        values: 0+10x240 2450+50x89
      - series: 'extraction_results_total{schema="invoice", outcome="malformed"}'
        values: 0+10x240 2450+50x89
      - series: 'extraction_results_total{schema="invoice", outcome="truncated"}'
        values: 0+10x240 2450+50x89
      - series: 'extraction_results_total{schema="invoice", outcome="refused"}'
        values: 0+10x240 2450+50x89
      - series: 'extraction_results_total{schema="invoice", outcome="error"}'
        values: 0+10x240 2450+50x89
      - series: 'extraction_repairs_total{schema="invoice", result="succeeded"}'
        values: 0+10x240 2450+50x89
      - series: 'extraction_fact_verdicts_total{schema="invoice", verdict="pass"}'
        values: 0+990x240 238550+950x89
      - series: 'extraction_fact_verdicts_total{schema="invoice", verdict="fail"}'
        values: 0+10x240 2450+50x89
      - series: 'extraction_results_total{schema="nearly", outcome="valid"}'
        values: 0+950x240 228930+930x89
      - series: 'extraction_results_total{schema="nearly", outcome="invalid"}'
        values: 0+10x240 2414+14x89
      - series: 'extraction_results_total{schema="nearly", outcome="malformed"}'
        values: 0+10x240 2414+14x89
      - series: 'extraction_results_total{schema="nearly", outcome="truncated"}'
        values: 0+10x240 2414+14x89
      - series: 'extraction_results_total{schema="nearly", outcome="refused"}'
        values: 0+10x240 2414+14x89
      - series: 'extraction_results_total{schema="nearly", outcome="error"}'
        values: 0+10x240 2414+14x89
      - series: 'extraction_repairs_total{schema="nearly", result="succeeded"}'
        values: 0+10x240 2414+14x89
      - series: 'extraction_fact_verdicts_total{schema="nearly", verdict="pass"}'
        values: 0+990x240 238586+986x89
      - series: 'extraction_fact_verdicts_total{schema="nearly", verdict="fail"}'
        values: 0+10x240 2414+14x89
    alert_rule_test:
      - {eval_time: 250m, alertname: ValidationFailuresRising, exp_alerts: []}
      - eval_time: 330m
        alertname: ValidationFailuresRising
        exp_alerts:
          - exp_labels: {severity: page, schema: invoice, signal: invalid}
            exp_annotations:
              summary: More outputs than usual break their schema or are not JSON.
              description: 'invoice: the invalid rate rose from 1% to 5%, in all cohorts with enough traffic to tell, which points at the documents or the provider.'
              dashboard_url: http://localhost:3000/d/driftwatch-schema?var-schema=invoice
              runbook_url: http://localhost:9746/runbooks#validationfailuresrising
          - exp_labels: {severity: page, schema: invoice, signal: malformed}
            exp_annotations:
              summary: More outputs than usual break their schema or are not JSON.
              description: 'invoice: the malformed rate rose from 1% to 5%, in all cohorts with enough traffic to tell, which points at the documents or the provider.'
              dashboard_url: http://localhost:3000/d/driftwatch-schema?var-schema=invoice
              runbook_url: http://localhost:9746/runbooks#validationfailuresrising
      - {eval_time: 250m, alertname: TruncationRising, exp_alerts: []}
      - eval_time: 330m
        alertname: TruncationRising
        exp_alerts:
          - exp_labels: {severity: page, schema: invoice, signal: truncated}
            exp_annotations:
              summary: More outputs than usual are cut off at the token limit.
              description: 'invoice: the truncated rate rose from 1% to 5%, in all cohorts with enough traffic to tell, which points at the documents or the provider.'
              dashboard_url: http://localhost:3000/d/driftwatch-schema?var-schema=invoice
              runbook_url: http://localhost:9746/runbooks#truncationrising
      - {eval_time: 250m, alertname: RefusalsRising, exp_alerts: []}
      - eval_time: 330m
        alertname: RefusalsRising
        exp_alerts:
          - exp_labels: {severity: page, schema: invoice, signal: refused}
            exp_annotations:
              summary: The model refuses more documents than usual.
              description: 'invoice: the refused rate rose from 1% to 5%, in all cohorts with enough traffic to tell, which points at the documents or the provider.'
              dashboard_url: http://localhost:3000/d/driftwatch-schema?var-schema=invoice
              runbook_url: http://localhost:9746/runbooks#refusalsrising
      - {eval_time: 250m, alertname: FailedCallsRising, exp_alerts: []}
      - eval_time: 330m
        alertname: FailedCallsRising
        exp_alerts:
          - exp_labels: {severity: page, schema: invoice, signal: error}
            exp_annotations:
              summary: More calls to the model fail than usual.
              description: 'invoice: the error rate rose from 1% to 5%, in all cohorts with enough traffic to tell, which points at the documents or the provider.'
              dashboard_url: http://localhost:3000/d/driftwatch-schema?var-schema=invoice
              runbook_url: http://localhost:9746/runbooks#failedcallsrising
      - {eval_time: 250m, alertname: RepairsRising, exp_alerts: []}
      - eval_time: 330m
        alertname: RepairsRising
        exp_alerts:
          - exp_labels: {severity: page, schema: invoice, signal: repaired}
            exp_annotations:
              summary: More extractions than usual need a repair.
              description: 'invoice: the repaired rate rose from 1% to 5%, in all cohorts with enough traffic to tell, which points at the documents or the provider.'
              dashboard_url: http://localhost:3000/d/driftwatch-schema?var-schema=invoice
              runbook_url: http://localhost:9746/runbooks#repairsrising
      - {eval_time: 250m, alertname: FactFailuresRising, exp_alerts: []}
      - eval_time: 330m
        alertname: FactFailuresRising
        exp_alerts:
          - exp_labels: {severity: page, schema: invoice, signal: fact_fail}
            exp_annotations:
              summary: More outputs than usual fail a check of their facts.
              description: 'invoice: the fact_fail rate rose from 1% to 5%, in all cohorts with enough traffic to tell, which points at the documents or the provider.'
              dashboard_url: http://localhost:3000/d/driftwatch-schema?var-schema=invoice
              runbook_url: http://localhost:9746/runbooks#factfailuresrising
    promql_expr_test:
      - expr: 'count(count_over_time(ALERTS{alertstate="firing"}[1d]))'
        eval_time: 255m
        exp_samples: [{labels: '{}', value: 7}]
      - expr: 'count(count_over_time(ALERTS{alertstate="firing"}[1d]))'
        eval_time: 330m
        exp_samples: [{labels: '{}', value: 7}]

  # The same rises. Skipped evidence checks are neither passes nor failures.
  - name: rates of fields
    interval: 1m
    input_series:
      - series: 'extraction_results_total{schema="invoice", outcome="valid"}'
        values: 0+1000x330
      - series: 'extraction_field_values_total{schema="invoice", field="line_items[].sku", state="value"}'
        values: 0+990x240 238550+950x89
      - series: 'extraction_field_values_total{schema="invoice", field="line_items[].sku", state="null"}'
        values: 0+10x240 2450+50x89
      - series: 'extraction_field_values_total{schema="invoice", field="due_date", state="value"}'
        values: 0+990x240 238550+950x89
      - series: 'extraction_field_values_total{schema="invoice", field="due_date", state="missing"}'
        values: 0+10x240 2450+50x89
      - series: 'extraction_field_values_total{schema="invoice", field="notes", state="value"}'
        values: 0+990x240 238550+950x89
      - series: 'extraction_field_values_total{schema="invoice", field="notes", state="empty"}'
        values: 0+10x240 2450+50x89
      - series: 'extraction_field_values_total{schema="invoice", field="tax", state="value"}'
        values: 0+990x240 238550+950x89
      - series: 'extraction_field_values_total{schema="invoice", field="tax", state="zero"}'
        values: 0+10x240 2450+50x89
      - series: 'extraction_field_values_total{schema="invoice", field="vendor", state="value"}'
        values: 0+990x240 238550+950x89
      - series: 'extraction_field_values_total{schema="invoice", field="vendor", state="placeholder"}'
        values: 0+10x240 2450+50x89
      - series: 'extraction_field_values_total{schema="invoice", field="queue", state="value"}'
        values: 0+1000x330
      - series: 'extraction_enum_other_total{schema="invoice", field="queue", kind="unlisted"}'
        values: 0+10x240 2450+50x89
      - series: 'extraction_abstentions_total{schema="invoice", field="queue", kind="absent"}'
        values: 0+10x240 2450+50x89
      - series: 'extraction_checks_total{schema="invoice", check="evidence", field="quote", result="pass"}'
        values: 0+990x240 238550+950x89
      - series: 'extraction_checks_total{schema="invoice", check="evidence", field="quote", result="fail"}'
        values: 0+10x240 2450+50x89
      - series: 'extraction_checks_total{schema="invoice", check="evidence", field="quote", result="skipped"}'
        values: 0+10x240 2900+500x89
      - series: 'extraction_results_total{schema="nearly", outcome="valid"}'
        values: 0+1000x330
      - series: 'extraction_field_values_total{schema="nearly", field="line_items[].sku", state="value"}'
        values: 0+990x240 238586+986x89
      - series: 'extraction_field_values_total{schema="nearly", field="line_items[].sku", state="null"}'
        values: 0+10x240 2414+14x89
      - series: 'extraction_field_values_total{schema="nearly", field="due_date", state="value"}'
        values: 0+990x240 238586+986x89
      - series: 'extraction_field_values_total{schema="nearly", field="due_date", state="missing"}'
        values: 0+10x240 2414+14x89
      - series: 'extraction_field_values_total{schema="nearly", field="notes", state="value"}'
        values: 0+990x240 238586+986x89
      - series: 'extraction_field_values_total{schema="nearly", field="notes", state="empty"}'
        values: 0+10x240 2414+14x89
      - series: 'extraction_field_values_total{schema="nearly", field="tax", state="value"}'
        values: 0+990x240 238586+986x89
      - series: 'extraction_field_values_total{schema="nearly", field="tax", state="zero"}'
        values: 0+10x240 2414+14x89
      - series: 'extraction_field_values_total{schema="nearly", field="vendor", state="value"}'
        values: 0+990x240 238586+986x89
      - series: 'extraction_field_values_total{schema="nearly", field="vendor", state="placeholder"}'
        values: 0+10x240 2414+14x89
      - series: 'extraction_field_values_total{schema="nearly", field="queue", state="value"}'
        values: 0+1000x330
      - series: 'extraction_enum_other_total{schema="nearly", field="queue", kind="unlisted"}'
        values: 0+10x240 2414+14x89
      - series: 'extraction_abstentions_total{schema="nearly", field="queue", kind="absent"}'
        values: 0+10x240 2414+14x89
      - series: 'extraction_checks_total{schema="nearly", check="evidence", field="quote", result="pass"}'
        values: 0+990x240 238586+986x89
      - series: 'extraction_checks_total{schema="nearly", check="evidence", field="quote", result="fail"}'
        values: 0+10x240 2414+14x89
      - series: 'extraction_checks_total{schema="nearly", check="evidence", field="quote", result="skipped"}'
        values: 0+10x240 2900+500x89
    alert_rule_test:
      - {eval_time: 250m, alertname: FieldNullsRising, exp_alerts: []}
      - eval_time: 330m
        alertname: FieldNullsRising
        exp_alerts:
          - exp_labels: {severity: page, schema: invoice, field: "line_items[].sku", signal: "null"}
            exp_annotations:
              summary: A field is null more often than usual.
              description: 'invoice line_items[].sku: the null rate rose from 1% to 5%, in all cohorts with enough traffic to tell, which points at the documents or the provider.'
              dashboard_url: http://localhost:3000/d/driftwatch-schema?var-schema=invoice&var-field=line_items%5B%5D.sku
              runbook_url: http://localhost:9746/runbooks#fieldnullsrising
      - {eval_time: 250m, alertname: FieldMissingRising, exp_alerts: []}
      - eval_time: 330m
        alertname: FieldMissingRising
        exp_alerts:
          - exp_labels: {severity: page, schema: invoice, field: due_date, signal: missing}
            exp_annotations:
              summary: A field is left out more often than usual.
              description: 'invoice due_date: the missing rate rose from 1% to 5%, in all cohorts with enough traffic to tell, which points at the documents or the provider.'
              dashboard_url: http://localhost:3000/d/driftwatch-schema?var-schema=invoice&var-field=due_date
              runbook_url: http://localhost:9746/runbooks#fieldmissingrising
      - {eval_time: 250m, alertname: FieldEmptyRising, exp_alerts: []}
      - eval_time: 330m
        alertname: FieldEmptyRising
        exp_alerts:
          - exp_labels: {severity: page, schema: invoice, field: notes, signal: empty}
            exp_annotations:
              summary: A field is empty more often than usual.
              description: 'invoice notes: the empty rate rose from 1% to 5%, in all cohorts with enough traffic to tell, which points at the documents or the provider.'
              dashboard_url: http://localhost:3000/d/driftwatch-schema?var-schema=invoice&var-field=notes
              runbook_url: http://localhost:9746/runbooks#fieldemptyrising
      - {eval_time: 250m, alertname: FieldZerosRising, exp_alerts: []}
      - eval_time: 330m
        alertname: FieldZerosRising
        exp_alerts:
          - exp_labels: {severity: page, schema: invoice, field: tax, signal: zero}
            exp_annotations:
              summary: A field is zero more often than usual.
              description: 'invoice tax: the zero rate rose from 1% to 5%, in all cohorts with enough traffic to tell, which points at the documents or the provider.'
              dashboard_url: http://localhost:3000/d/driftwatch-schema?var-schema=invoice&var-field=tax
              runbook_url: http://localhost:9746/runbooks#fieldzerosrising
      - {eval_time: 250m, alertname: FieldPlaceholdersRising, exp_alerts: []}
      - eval_time: 330m
        alertname: FieldPlaceholdersRising
        exp_alerts:
          - exp_labels: {severity: page, schema: invoice, field: vendor, signal: placeholder}
            exp_annotations:
              summary: A field holds a placeholder more often than usual.
              description: 'invoice vendor: the placeholder rate rose from 1% to 5%, in all cohorts with enough traffic to tell, which points at the documents or the provider.'
              dashboard_url: http://localhost:3000/d/driftwatch-schema?var-schema=invoice&var-field=vendor
              runbook_url: http://localhost:9746/runbooks#fieldplaceholdersrising
      - {eval_time: 250m, alertname: EnumOtherRising, exp_alerts: []}
      - eval_time: 330m
        alertname: EnumOtherRising
        exp_alerts:
          - exp_labels: {severity: page, schema: invoice, field: queue, signal: other_unlisted}
            exp_annotations:
              summary: An enum gets its catch-all, or a value outside it, more often than usual.
              description: 'invoice queue: the other_unlisted rate rose from 1% to 5%, in all cohorts with enough traffic to tell, which points at the documents or the provider.'
              dashboard_url: http://localhost:3000/d/driftwatch-schema?var-schema=invoice&var-field=queue
              runbook_url: http://localhost:9746/runbooks#enumotherrising
      - {eval_time: 250m, alertname: AbstentionsRising, exp_alerts: []}
      - eval_time: 330m
        alertname: AbstentionsRising
        exp_alerts:
          - exp_labels: {severity: page, schema: invoice, field: queue, signal: abstained}
            exp_annotations:
              summary: The model declines to answer a field more often than usual.
              description: 'invoice queue: the abstained rate rose from 1% to 5%, in all cohorts with enough traffic to tell, which points at the documents or the provider.'
              dashboard_url: http://localhost:3000/d/driftwatch-schema?var-schema=invoice&var-field=queue
              runbook_url: http://localhost:9746/runbooks#abstentionsrising
      - {eval_time: 250m, alertname: EvidenceFailuresRising, exp_alerts: []}
      - eval_time: 330m
        alertname: EvidenceFailuresRising
        exp_alerts:
          - exp_labels: {severity: page, schema: invoice, field: quote, signal: evidence_fail}
            exp_annotations:
              summary: More quotes than usual are not in their source.
              description: 'invoice quote: the evidence_fail rate rose from 1% to 5%, in all cohorts with enough traffic to tell, which points at the documents or the provider.'
              dashboard_url: http://localhost:3000/d/driftwatch-schema?var-schema=invoice&var-field=quote
              runbook_url: http://localhost:9746/runbooks#evidencefailuresrising
    promql_expr_test:
      - expr: 'count(count_over_time(ALERTS{alertstate="firing"}[1d]))'
        eval_time: 255m
        exp_samples: [{labels: '{}', value: 8}]
      - expr: 'count(count_over_time(ALERTS{alertstate="firing"}[1d]))'
        eval_time: 330m
        exp_samples: [{labels: '{}', value: 8}]

  - name: a fall in nulls
    interval: 1m
    input_series:
      - series: 'extraction_results_total{schema="invoice", outcome="valid"}'
        values: 0+1000x330
      - series: 'extraction_field_values_total{schema="invoice", field="vat", state="value"}'
        values: 0+600x240 144950+950x89
      - series: 'extraction_field_values_total{schema="invoice", field="vat", state="null"}'
        values: 0+400x240 96050+50x89
      - series: 'extraction_field_values_total{schema="invoice", field="slight", state="value"}'
        values: 0+600x240 144670+670x89
      - series: 'extraction_field_values_total{schema="invoice", field="slight", state="null"}'
        values: 0+400x240 96330+330x89
      - series: 'extraction_field_values_total{schema="invoice", field="seldom_null", state="value"}'
        values: 0+930x240 224200+1000x89
      - series: 'extraction_field_values_total{schema="invoice", field="seldom_null", state="null"}'
        values: 0+70x240 16800+0x89
    alert_rule_test:
      - {eval_time: 250m, alertname: FieldNullsFalling, exp_alerts: []}
      - eval_time: 330m
        alertname: FieldNullsFalling
        exp_alerts:
          - exp_labels: {severity: page, schema: invoice, field: vat, signal: not_null}
            exp_annotations:
              summary: A field is null less often than usual, so the model may be guessing.
              description: 'invoice vat: the null rate fell from 40% to 5%, in all cohorts with enough traffic to tell, which points at the documents or the provider.'
              dashboard_url: http://localhost:3000/d/driftwatch-schema?var-schema=invoice&var-field=vat
              runbook_url: http://localhost:9746/runbooks#fieldnullsfalling
    promql_expr_test:
      - expr: 'count(count_over_time(ALERTS{alertstate="firing"}[1d]))'
        eval_time: 330m
        exp_samples: [{labels: '{}', value: 1}]

  - name: one member swallows the rest
    interval: 1m
    input_series:
      - series: 'extraction_results_total{schema="invoice", outcome="valid"}'
        values: 0+1000x330
      - series: 'extraction_enum_values_total{schema="invoice", field="queue", value="billing"}'
        values: 0+200x240 48650+650x89
      - series: 'extraction_enum_values_total{schema="invoice", field="queue", value="legal"}'
        values: 0+800x240 192350+350x89
      - series: 'extraction_enum_values_total{schema="invoice", field="short_of_dominant", value="billing"}'
        values: 0+100x240 24550+550x89
      - series: 'extraction_enum_values_total{schema="invoice", field="short_of_dominant", value="legal"}'
        values: 0+900x240 216450+450x89
      - series: 'extraction_enum_values_total{schema="invoice", field="always_dominant", value="billing"}'
        values: 0+800x330
      - series: 'extraction_enum_values_total{schema="invoice", field="always_dominant", value="legal"}'
        values: 0+200x330
    alert_rule_test:
      - {eval_time: 250m, alertname: EnumMemberDominating, exp_alerts: []}
      - eval_time: 330m
        alertname: EnumMemberDominating
        exp_alerts:
          - exp_labels: {severity: ticket, schema: invoice, field: queue, signal: "member:billing"}
            exp_annotations:
              summary: One enum member is swallowing the rest.
              description: 'invoice queue: the member:billing rate rose from 20% to 65%, in all cohorts with enough traffic to tell, which points at the documents or the provider.'
              dashboard_url: http://localhost:3000/d/driftwatch-schema?var-schema=invoice&var-field=queue
              runbook_url: http://localhost:9746/runbooks#enummemberdominating
    promql_expr_test:
      - expr: 'count(count_over_time(ALERTS{alertstate="firing"}[1d]))'
        eval_time: 330m
        exp_samples: [{labels: '{}', value: 1}]

  - name: gross failure from the first minute
    interval: 1m
    input_series:
      - series: 'extraction_results_total{schema="invoice", schema_version="1", model="m", prompt_version="2", outcome="valid"}'
        values: 0+69x60
      - series: 'extraction_results_total{schema="invoice", schema_version="1", model="m", prompt_version="2", outcome="invalid"}'
        values: 0+31x60
      - series: 'extraction_results_total{schema="nearly", outcome="valid"}'
        values: 0+71x60
      - series: 'extraction_results_total{schema="nearly", outcome="invalid"}'
        values: 0+29x60
      - series: 'extraction_results_total{schema="invoice", schema_version="1", model="m", prompt_version="2", environment="staging", outcome="valid"}'
        values: 0+69x60
      - series: 'extraction_results_total{schema="invoice", schema_version="1", model="m", prompt_version="2", environment="staging", outcome="invalid"}'
        values: 0+31x60
      - series: 'extraction_results_total{schema="thin", outcome="error"}'
        values: 0+0.15x60
    alert_rule_test:
      - {eval_time: 20m, alertname: SchemaFailingGrossly, exp_alerts: []}
      - eval_time: 25m
        alertname: SchemaFailingGrossly
        exp_alerts:
          - exp_labels: {severity: page, schema: invoice, schema_version: "1", model: m, prompt_version: "2"}
            exp_annotations:
              summary: A large share of a schema's extractions fail.
              description: 'invoice: 31% of extractions fail with model "m", prompt version "2" and schema version "1".'
              dashboard_url: http://localhost:3000/d/driftwatch-schema?var-schema=invoice&var-model=m&var-prompt_version=2&var-schema_version=1
              runbook_url: http://localhost:9746/runbooks#schemafailinggrossly
          - exp_labels: {severity: ticket, schema: invoice, schema_version: "1", model: m, prompt_version: "2", environment: staging}
            exp_annotations:
              summary: A large share of a schema's extractions fail.
              description: 'invoice: 31% of extractions fail with model "m", prompt version "2" and schema version "1".'
              dashboard_url: http://localhost:3000/d/driftwatch-schema?var-schema=invoice&var-environment=staging&var-model=m&var-prompt_version=2&var-schema_version=1
              runbook_url: http://localhost:9746/runbooks#schemafailinggrossly
    promql_expr_test:
      - expr: 'count(count_over_time(ALERTS{alertstate="firing"}[1d]))'
        eval_time: 60m
        exp_samples: [{labels: '{}', value: 2}]

  - name: p99 output tokens
    interval: 1m
    input_series:
      - series: 'extraction_output_tokens_bucket{schema="invoice", schema_version="1", model="m", prompt_version="2", le="1000"}'
        values: 0+100x240 24000+0x149
      - series: 'extraction_output_tokens_bucket{schema="invoice", schema_version="1", model="m", prompt_version="2", le="1500"}'
        values: 0+100x390
      - series: 'extraction_output_tokens_bucket{schema="invoice", schema_version="1", model="m", prompt_version="2", le="+Inf"}'
        values: 0+100x390
      - series: 'extraction_output_tokens_bucket{schema="nearly", le="1000"}'
        values: 0+100x240 24000+0x149
      - series: 'extraction_output_tokens_bucket{schema="nearly", le="1480"}'
        values: 0+100x390
      - series: 'extraction_output_tokens_bucket{schema="nearly", le="+Inf"}'
        values: 0+100x390
      - series: 'extraction_output_tokens_bucket{schema="thin", le="1000"}'
        values: 0+3x240 720+0x149
      - series: 'extraction_output_tokens_bucket{schema="thin", le="5000"}'
        values: 0+3x390
      - series: 'extraction_output_tokens_bucket{schema="thin", le="+Inf"}'
        values: 0+3x390
    alert_rule_test:
      - {eval_time: 330m, alertname: OutputTokensRising, exp_alerts: []}
      - eval_time: 390m
        alertname: OutputTokensRising
        exp_alerts:
          - exp_labels: {severity: ticket, schema: invoice, schema_version: "1", model: m, prompt_version: "2"}
            exp_annotations:
              summary: The longest outputs are much longer than usual.
              description: 'invoice: p99 output tokens rose from 990 to 1495 with model "m", prompt version "2" and schema version "1".'
              dashboard_url: http://localhost:3000/d/driftwatch-schema?var-schema=invoice&var-model=m&var-prompt_version=2&var-schema_version=1
              runbook_url: http://localhost:9746/runbooks#outputtokensrising
    promql_expr_test:
      - expr: 'count(count_over_time(ALERTS{alertstate="firing"}[1d]))'
        eval_time: 390m
        exp_samples: [{labels: '{}', value: 1}]

  - name: p99 output tokens of a new model
    interval: 1m
    input_series:
      - series: 'extraction_output_tokens_bucket{schema="invoice", schema_version="1", model="old", prompt_version="2", le="1000"}'
        values: 0+100x240 24000+0x149
      - series: 'extraction_output_tokens_bucket{schema="invoice", schema_version="1", model="old", prompt_version="2", le="1001"}'
        values: 0+100x390
      - series: 'extraction_output_tokens_bucket{schema="invoice", schema_version="1", model="old", prompt_version="2", le="+Inf"}'
        values: 0+100x390
      - series: 'extraction_output_tokens_bucket{schema="invoice", schema_version="1", model="m", prompt_version="2", le="1000"}'
        values: _x240 0+0x150
      - series: 'extraction_output_tokens_bucket{schema="invoice", schema_version="1", model="m", prompt_version="2", le="1500"}'
        values: _x240 0+100x150
      - series: 'extraction_output_tokens_bucket{schema="invoice", schema_version="1", model="m", prompt_version="2", le="+Inf"}'
        values: _x240 0+100x150
    alert_rule_test:
      - {eval_time: 330m, alertname: OutputTokensRising, exp_alerts: []}
      - eval_time: 390m
        alertname: OutputTokensRising
        exp_alerts:
          - exp_labels: {severity: ticket, schema: invoice, schema_version: "1", model: m, prompt_version: "2"}
            exp_annotations:
              summary: The longest outputs are much longer than usual.
              description: 'invoice: p99 output tokens rose from 990 to 1495 with model "m", prompt version "2" and schema version "1".'
              dashboard_url: http://localhost:3000/d/driftwatch-schema?var-schema=invoice&var-model=m&var-prompt_version=2&var-schema_version=1
              runbook_url: http://localhost:9746/runbooks#outputtokensrising

  - name: outputs near their budget
    interval: 1m
    input_series:
      - series: 'extraction_output_budget_ratio_bucket{schema="invoice", schema_version="1", model="m", prompt_version="2", le="0.9"}'
        values: 0+989x120
      - series: 'extraction_output_budget_ratio_bucket{schema="invoice", schema_version="1", model="m", prompt_version="2", le="+Inf"}'
        values: 0+1000x120
      - series: 'extraction_output_budget_ratio_bucket{schema="nearly", le="0.9"}'
        values: 0+991x120
      - series: 'extraction_output_budget_ratio_bucket{schema="nearly", le="+Inf"}'
        values: 0+1000x120
      - series: 'extraction_output_budget_ratio_bucket{schema="thin", le="0.9"}'
        values: 0+0.95x120
      - series: 'extraction_output_budget_ratio_bucket{schema="thin", le="+Inf"}'
        values: 0+1x120
    alert_rule_test:
      - {eval_time: 90m, alertname: OutputTokensNearBudget, exp_alerts: []}
      - eval_time: 95m
        alertname: OutputTokensNearBudget
        exp_alerts:
          - exp_labels: {severity: ticket, schema: invoice, schema_version: "1", model: m, prompt_version: "2"}
            exp_annotations:
              summary: Outputs are close to their token budget.
              description: 'invoice: 1.1% of outputs use over 90% of their token budget with model "m", prompt version "2" and schema version "1".'
              dashboard_url: http://localhost:3000/d/driftwatch-schema?var-schema=invoice&var-model=m&var-prompt_version=2&var-schema_version=1
              runbook_url: http://localhost:9746/runbooks#outputtokensnearbudget
    promql_expr_test:
      - expr: 'count(count_over_time(ALERTS{alertstate="firing"}[1d]))'
        eval_time: 120m
        exp_samples: [{labels: '{}', value: 1}]
