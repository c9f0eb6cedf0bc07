# A page names the right cause. Nulls go from 2% to 20% after four hours, in the cohorts that each test names.
# Counters grow by the minute: `0+10x240 2450+50x89` is 10 a minute for four hours, then 50 a minute.
# promtool runs every group at each step, the hourly one too, so a baseline comes of age in under four hours.
rule_files: [drift.rules.yml]
evaluation_interval: 5m

tests:
  - name: a cut-over to a new model
    interval: 1m
    input_series:
      - series: 'extraction_results_total{schema="invoice", model="a", outcome="valid"}'
        values: 0+1000x240 240000+0x59
      - series: 'extraction_field_values_total{schema="invoice", model="a", field="total", state="value"}'
        values: 0+980x240 235200+0x59
      - series: 'extraction_field_values_total{schema="invoice", model="a", field="total", state="null"}'
        values: 0+20x240 4800+0x59
      - series: 'extraction_results_total{schema="invoice", model="b", outcome="valid"}'
        values: _x240 0+1000x60
      - series: 'extraction_field_values_total{schema="invoice", model="b", field="total", state="value"}'
        values: _x240 0+800x60
      - series: 'extraction_field_values_total{schema="invoice", model="b", field="total", state="null"}'
        values: _x240 0+200x60
    alert_rule_test:
      - eval_time: 280m
        alertname: FieldNullsRising
        exp_alerts:
          - exp_labels: {severity: page, schema: invoice, model: b, field: total, signal: "null"}
            exp_annotations:
              summary: A field is null more often than usual.
              description: 'invoice total: the null rate rose from 2% to 20%, only in the new model "b".'
              dashboard_url: http://localhost:3000/d/driftwatch-schema?var-schema=invoice&var-field=total&var-model=b
              runbook_url: http://localhost:9746/runbooks#fieldnullsrising

  - name: a canary of a new prompt
    interval: 1m
    input_series:
      - series: 'extraction_results_total{schema="invoice", model="a", prompt_version="1", outcome="valid"}'
        values: 0+1000x300
      - series: 'extraction_field_values_total{schema="invoice", model="a", prompt_version="1", field="total", state="value"}'
        values: 0+980x300
      - series: 'extraction_field_values_total{schema="invoice", model="a", prompt_version="1", field="total", state="null"}'
        values: 0+20x300
      - series: 'extraction_results_total{schema="invoice", model="a", prompt_version="2", outcome="valid"}'
        values: _x240 0+1000x60
      - series: 'extraction_field_values_total{schema="invoice", model="a", prompt_version="2", field="total", state="value"}'
        values: _x240 0+800x60
      - series: 'extraction_field_values_total{schema="invoice", model="a", prompt_version="2", field="total", state="null"}'
        values: _x240 0+200x60
    alert_rule_test:
      - eval_time: 280m
        alertname: FieldNullsRising
        exp_alerts:
          - exp_labels: {severity: page, schema: invoice, model: a, prompt_version: "2", field: total, signal: "null"}
            exp_annotations:
              summary: A field is null more often than usual.
              description: 'invoice total: the null rate rose from 2% to 20%, only in the new prompt version "2".'
              dashboard_url: http://localhost:3000/d/driftwatch-schema?var-schema=invoice&var-field=total&var-model=a&var-prompt_version=2
              runbook_url: http://localhost:9746/runbooks#fieldnullsrising

  - name: a new schema version
    interval: 1m
    input_series:
      - series: 'extraction_results_total{schema="invoice", schema_version="1", outcome="valid"}'
        values: 0+1000x300
      - series: 'extraction_field_values_total{schema="invoice", schema_version="1", field="total", state="value"}'
        values: 0+980x300
      - series: 'extraction_field_values_total{schema="invoice", schema_version="1", field="total", state="null"}'
        values: 0+20x300
      - series: 'extraction_results_total{schema="invoice", schema_version="2", outcome="valid"}'
        values: _x240 0+1000x60
      - series: 'extraction_field_values_total{schema="invoice", schema_version="2", field="total", state="value"}'
        values: _x240 0+800x60
      - series: 'extraction_field_values_total{schema="invoice", schema_version="2", field="total", state="null"}'
        values: _x240 0+200x60
    alert_rule_test:
      - eval_time: 280m
        alertname: FieldNullsRising
        exp_alerts:
          - exp_labels: {severity: page, schema: invoice, schema_version: "2", field: total, signal: "null"}
            exp_annotations:
              summary: A field is null more often than usual.
              description: 'invoice total: the null rate rose from 2% to 20%, only in the new schema version "2".'
              dashboard_url: http://localhost:3000/d/driftwatch-schema?var-schema=invoice&var-field=total&var-schema_version=2
              runbook_url: http://localhost:9746/runbooks#fieldnullsrising

  - name: a new model and prompt together
    interval: 1m
    input_series:
      - series: 'extraction_results_total{schema="invoice", model="a", prompt_version="1", outcome="valid"}'
        values: 0+1000x240 240000+0x59
      - series: 'extraction_field_values_total{schema="invoice", model="a", prompt_version="1", field="total", state="value"}'
        values: 0+980x240 235200+0x59
      - series: 'extraction_field_values_total{schema="invoice", model="a", prompt_version="1", field="total", state="null"}'
        values: 0+20x240 4800+0x59
      - series: 'extraction_results_total{schema="invoice", model="b", prompt_version="2", outcome="valid"}'
        values: _x240 0+1000x60
      - series: 'extraction_field_values_total{schema="invoice", model="b", prompt_version="2", field="total", state="value"}'
        values: _x240 0+800x60
      - series: 'extraction_field_values_total{schema="invoice", model="b", prompt_version="2", field="total", state="null"}'
        values: _x240 0+200x60
    alert_rule_test:
      - eval_time: 280m
        alertname: FieldNullsRising
        exp_alerts:
          - exp_labels: {severity: page, schema: invoice, model: b, prompt_version: "2", field: total, signal: "null"}
            exp_annotations:
              summary: A field is null more often than usual.
              description: 'invoice total: the null rate rose from 2% to 20%, only in the new model "b" and the new prompt version "2".'
              dashboard_url: http://localhost:3000/d/driftwatch-schema?var-schema=invoice&var-field=total&var-model=b&var-prompt_version=2
              runbook_url: http://localhost:9746/runbooks#fieldnullsrising

  - name: one segment
    interval: 1m
    input_series:
      - series: 'extraction_results_total{schema="invoice", model="a", segment="email", outcome="valid"}'
        values: 0+1000x300
      - series: 'extraction_field_values_total{schema="invoice", model="a", segment="email", field="total", state="value"}'
        values: 0+980x300
      - series: 'extraction_field_values_total{schema="invoice", model="a", segment="email", field="total", state="null"}'
        values: 0+20x300
      - series: 'extraction_results_total{schema="invoice", model="a", segment="fax", outcome="valid"}'
        values: 0+1000x240 241000+1000x59
      - series: 'extraction_field_values_total{schema="invoice", model="a", segment="fax", field="total", state="value"}'
        values: 0+980x240 236000+800x59
      - series: 'extraction_field_values_total{schema="invoice", model="a", segment="fax", field="total", state="null"}'
        values: 0+20x240 5000+200x59
      - series: 'extraction_results_total{schema="invoice", model="b", segment="fax", outcome="valid"}'
        values: 0+1000x240 241000+1000x59
      - series: 'extraction_field_values_total{schema="invoice", model="b", segment="fax", field="total", state="value"}'
        values: 0+980x240 236000+800x59
      - series: 'extraction_field_values_total{schema="invoice", model="b", segment="fax", field="total", state="null"}'
        values: 0+20x240 5000+200x59
    alert_rule_test:
      - eval_time: 280m
        alertname: FieldNullsRising
        exp_alerts:
          - exp_labels: {severity: page, schema: invoice, model: a, segment: fax, field: total, signal: "null"}
            exp_annotations:
              summary: A field is null more often than usual.
              description: 'invoice total: the null rate rose from 2% to 20%, only in segment "fax".'
              dashboard_url: http://localhost:3000/d/driftwatch-schema?var-schema=invoice&var-field=total&var-model=a&var-segment=fax
              runbook_url: http://localhost:9746/runbooks#fieldnullsrising
          - exp_labels: {severity: page, schema: invoice, model: b, segment: fax, field: total, signal: "null"}
            exp_annotations:
              summary: A field is null more often than usual.
              description: 'invoice total: the null rate rose from 2% to 20%, only in segment "fax".'
              dashboard_url: http://localhost:3000/d/driftwatch-schema?var-schema=invoice&var-field=total&var-model=b&var-segment=fax
              runbook_url: http://localhost:9746/runbooks#fieldnullsrising

  - name: a model that has long been in use
    interval: 1m
    input_series:
      - series: 'extraction_results_total{schema="invoice", model="a", schema_version="1", outcome="valid"}'
        values: 0+1000x300
      - series: 'extraction_field_values_total{schema="invoice", model="a", schema_version="1", field="total", state="value"}'
        values: 0+980x300
      - series: 'extraction_field_values_total{schema="invoice", model="a", schema_version="1", field="total", state="null"}'
        values: 0+20x300
      - series: 'extraction_results_total{schema="invoice", model="b", schema_version="1", outcome="valid"}'
        values: 0+1000x240 241000+1000x59
      - series: 'extraction_field_values_total{schema="invoice", model="b", schema_version="1", field="total", state="value"}'
        values: 0+980x240 236000+800x59
      - series: 'extraction_field_values_total{schema="invoice", model="b", schema_version="1", field="total", state="null"}'
        values: 0+20x240 5000+200x59
      - series: 'extraction_results_total{schema="invoice", model="b", schema_version="2", outcome="valid"}'
        values: 0+1000x240 241000+1000x59
      - series: 'extraction_field_values_total{schema="invoice", model="b", schema_version="2", field="total", state="value"}'
        values: 0+980x240 236000+800x59
      - series: 'extraction_field_values_total{schema="invoice", model="b", schema_version="2", field="total", state="null"}'
        values: 0+20x240 5000+200x59
    alert_rule_test:
      - eval_time: 280m
        alertname: FieldNullsRising
        exp_alerts:
          - exp_labels: {severity: page, schema: invoice, model: b, schema_version: "1", field: total, signal: "null"}
            exp_annotations:
              summary: A field is null more often than usual.
              description: 'invoice total: the null rate rose from 2% to 20%, only in model "b".'
              dashboard_url: http://localhost:3000/d/driftwatch-schema?var-schema=invoice&var-field=total&var-model=b&var-schema_version=1
              runbook_url: http://localhost:9746/runbooks#fieldnullsrising
          - exp_labels: {severity: page, schema: invoice, model: b, schema_version: "2", field: total, signal: "null"}
            exp_annotations:
              summary: A field is null more often than usual.
              description: 'invoice total: the null rate rose from 2% to 20%, only in model "b".'
              dashboard_url: http://localhost:3000/d/driftwatch-schema?var-schema=invoice&var-field=total&var-model=b&var-schema_version=2
              runbook_url: http://localhost:9746/runbooks#fieldnullsrising

  - name: all cohorts at once
    interval: 1m
    input_series:
      - series: 'extraction_results_total{schema="invoice", model="a", outcome="valid"}'
        values: 0+1000x240 241000+1000x59
      - series: 'extraction_field_values_total{schema="invoice", model="a", field="total", state="value"}'
        values: 0+980x240 236000+800x59
      - series: 'extraction_field_values_total{schema="invoice", model="a", field="total", state="null"}'
        values: 0+20x240 5000+200x59
      - series: 'extraction_results_total{schema="invoice", model="b", outcome="valid"}'
        values: 0+1000x240 241000+1000x59
      - series: 'extraction_field_values_total{schema="invoice", model="b", field="total", state="value"}'
        values: 0+980x240 236000+800x59
      - series: 'extraction_field_values_total{schema="invoice", model="b", field="total", state="null"}'
        values: 0+20x240 5000+200x59
    alert_rule_test:
      - eval_time: 280m
        alertname: FieldNullsRising
        exp_alerts:
          - exp_labels: {severity: page, schema: invoice, model: a, field: total, signal: "null"}
            exp_annotations:
              summary: A field is null more often than usual.
              description: 'invoice total: the null rate rose from 2% to 20%, in all cohorts with enough traffic to tell, which points at the documents or the provider.'
              dashboard_url: http://localhost:3000/d/driftwatch-schema?var-schema=invoice&var-field=total&var-model=a
              runbook_url: http://localhost:9746/runbooks#fieldnullsrising
          - exp_labels: {severity: page, schema: invoice, model: b, field: total, signal: "null"}
            exp_annotations:
              summary: A field is null more often than usual.
              description: 'invoice total: the null rate rose from 2% to 20%, in all cohorts with enough traffic to tell, which points at the documents or the provider.'
              dashboard_url: http://localhost:3000/d/driftwatch-schema?var-schema=invoice&var-field=total&var-model=b
              runbook_url: http://localhost:9746/runbooks#fieldnullsrising

  - name: all cohorts, while a new model happens to roll out
    interval: 1m
    input_series:
      - series: 'extraction_results_total{schema="invoice", model="a", outcome="valid"}'
        values: 0+1000x240 241000+1000x59
      - series: 'extraction_field_values_total{schema="invoice", model="a", field="total", state="value"}'
        values: 0+980x240 236000+800x59
      - series: 'extraction_field_values_total{schema="invoice", model="a", field="total", state="null"}'
        values: 0+20x240 5000+200x59
      - series: 'extraction_results_total{schema="invoice", model="b", outcome="valid"}'
        values: _x240 0+1000x60
      - series: 'extraction_field_values_total{schema="invoice", model="b", field="total", state="value"}'
        values: _x240 0+800x60
      - series: 'extraction_field_values_total{schema="invoice", model="b", field="total", state="null"}'
        values: _x240 0+200x60
    alert_rule_test:
      - eval_time: 280m
        alertname: FieldNullsRising
        exp_alerts:
          - exp_labels: {severity: page, schema: invoice, model: a, field: total, signal: "null"}
            exp_annotations:
              summary: A field is null more often than usual.
              description: 'invoice total: the null rate rose from 2% to 20%, in all cohorts with enough traffic to tell, which points at the documents or the provider.'
              dashboard_url: http://localhost:3000/d/driftwatch-schema?var-schema=invoice&var-field=total&var-model=a
              runbook_url: http://localhost:9746/runbooks#fieldnullsrising
          - exp_labels: {severity: page, schema: invoice, model: b, field: total, signal: "null"}
            exp_annotations:
              summary: A field is null more often than usual.
              description: 'invoice total: the null rate rose from 2% to 20%, in all cohorts with enough traffic to tell, which points at the documents or the provider.'
              dashboard_url: http://localhost:3000/d/driftwatch-schema?var-schema=invoice&var-field=total&var-model=b
              runbook_url: http://localhost:9746/runbooks#fieldnullsrising

  - name: cohorts with nothing in common
    interval: 1m
    input_series:
      - series: 'extraction_results_total{schema="invoice", model="a", segment="fax", outcome="valid"}'
        values: 0+1000x240 241000+1000x59
      - series: 'extraction_field_values_total{schema="invoice", model="a", segment="fax", field="total", state="value"}'
        values: 0+980x240 236000+800x59
      - series: 'extraction_field_values_total{schema="invoice", model="a", segment="fax", field="total", state="null"}'
        values: 0+20x240 5000+200x59
      - series: 'extraction_results_total{schema="invoice", model="b", segment="email", outcome="valid"}'
        values: 0+1000x240 241000+1000x59
      - series: 'extraction_field_values_total{schema="invoice", model="b", segment="email", field="total", state="value"}'
        values: 0+980x240 236000+800x59
      - series: 'extraction_field_values_total{schema="invoice", model="b", segment="email", field="total", state="null"}'
        values: 0+20x240 5000+200x59
      - series: 'extraction_results_total{schema="invoice", model="a", segment="email", outcome="valid"}'
        values: 0+1000x300
      - series: 'extraction_field_values_total{schema="invoice", model="a", segment="email", field="total", state="value"}'
        values: 0+980x300
      - series: 'extraction_field_values_total{schema="invoice", model="a", segment="email", field="total", state="null"}'
        values: 0+20x300
      - series: 'extraction_results_total{schema="invoice", model="b", segment="fax", outcome="valid"}'
        values: 0+1000x300
      - series: 'extraction_field_values_total{schema="invoice", model="b", segment="fax", field="total", state="value"}'
        values: 0+980x300
      - series: 'extraction_field_values_total{schema="invoice", model="b", segment="fax", field="total", state="null"}'
        values: 0+20x300
    alert_rule_test:
      - eval_time: 280m
        alertname: FieldNullsRising
        exp_alerts:
          - exp_labels: {severity: page, schema: invoice, model: a, segment: fax, field: total, signal: "null"}
            exp_annotations:
              summary: A field is null more often than usual.
              description: 'invoice total: the null rate rose from 2% to 20%, in some cohorts, which have no label in common.'
              dashboard_url: http://localhost:3000/d/driftwatch-schema?var-schema=invoice&var-field=total&var-model=a&var-segment=fax
              runbook_url: http://localhost:9746/runbooks#fieldnullsrising
          - exp_labels: {severity: page, schema: invoice, model: b, segment: email, field: total, signal: "null"}
            exp_annotations:
              summary: A field is null more often than usual.
              description: 'invoice total: the null rate rose from 2% to 20%, in some cohorts, which have no label in common.'
              dashboard_url: http://localhost:3000/d/driftwatch-schema?var-schema=invoice&var-field=total&var-model=b&var-segment=email
              runbook_url: http://localhost:9746/runbooks#fieldnullsrising

  - name: a signal that no cohort has had before
    interval: 1m
    input_series:
      - series: 'extraction_results_total{schema="invoice", model="a", outcome="valid"}'
        values: 0+1000x300
      - series: 'extraction_field_values_total{schema="invoice", model="a", field="total", state="value"}'
        values: 0+1000x300
      - series: 'extraction_results_total{schema="invoice", model="b", outcome="valid"}'
        values: 0+1000x240 241000+1000x59
      - series: 'extraction_field_values_total{schema="invoice", model="b", field="total", state="value"}'
        values: 0+1000x240 240800+800x59
      - series: 'extraction_field_values_total{schema="invoice", model="b", field="total", state="null"}'
        values: 0+0x240 200+200x59
    alert_rule_test:
      - eval_time: 280m
        alertname: FieldNullsRising
        exp_alerts:
          - exp_labels: {severity: page, schema: invoice, model: b, field: total, signal: "null"}
            exp_annotations:
              summary: A field is null more often than usual.
              description: 'invoice total: the null rate rose from 0% to 20%, only in model "b".'
              dashboard_url: http://localhost:3000/d/driftwatch-schema?var-schema=invoice&var-field=total&var-model=b
              runbook_url: http://localhost:9746/runbooks#fieldnullsrising
