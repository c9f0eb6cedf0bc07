# How a drift alert starts, lasts and ends, and what must not start one.
# Counters grow by the minute: `0+10x240 2450+50x89` is 10 a minute for four hours, then 50 a minute.
# promtool runs every group at each step, the hourly one too, so a baseline comes of age in under four hours.
rule_files: [drift.rules.yml]
evaluation_interval: 5m

tests:
  - name: a replaced pod keeps the baseline
    interval: 1m
    input_series:
      - series: 'extraction_results_total{schema="invoice", instance="a", pod="a", outcome="valid"}'
        values: 0+1000x239 stale
      - series: 'extraction_field_values_total{schema="invoice", instance="a", pod="a", field="total", state="value"}'
        values: 0+980x239 stale
      - series: 'extraction_field_values_total{schema="invoice", instance="a", pod="a", field="total", state="null"}'
        values: 0+20x239 stale
      - series: 'extraction_results_total{schema="invoice", instance="b", pod="b", outcome="valid"}'
        values: _x240 0+1000x60
      - series: 'extraction_field_values_total{schema="invoice", instance="b", pod="b", field="total", state="value"}'
        values: _x240 0+800x60
      - series: 'extraction_field_values_total{schema="invoice", instance="b", pod="b", field="total", state="null"}'
        values: _x240 0+200x60
    alert_rule_test:
      - eval_time: 280m
        alertname: FieldNullsRising
        exp_alerts:
          - exp_labels: {severity: page, schema: invoice, field: total, signal: "null"}
            exp_annotations:
              summary: A field is null more often than usual.
              description: 'invoice total: the null rate rose from 2% to 20%, in all cohorts with enough traffic to tell, which points at the documents or the provider.'
              dashboard_url: http://localhost:3000/d/driftwatch-schema?var-schema=invoice&var-field=total
              runbook_url: http://localhost:9746/runbooks#fieldnullsrising
    promql_expr_test:
      - expr: 'count(ALERTS{alertstate="firing"})'
        eval_time: 255m
        exp_samples: [{labels: '{}', value: 1}]

  - name: a restart is no drift
    interval: 1m
    input_series:
      - series: 'extraction_results_total{schema="invoice", outcome="valid"}'
        values: 0+1000x250 0+1000x60
      - series: 'extraction_field_values_total{schema="invoice", field="total", state="value"}'
        values: 0+600x250 0+600x60
      - series: 'extraction_field_values_total{schema="invoice", field="total", state="null"}'
        values: 0+400x250 0+400x60
    promql_expr_test:
      - expr: 'count(test:extraction_drift:score)'
        eval_time: 310m
        exp_samples: [{labels: '{}', value: 4}]
      - expr: 'count(count_over_time(ALERTS{alertstate="firing"}[1d]))'
        eval_time: 310m
        exp_samples: []

  - name: five replicas give what one gives
    interval: 1m
    input_series:
      - series: 'extraction_results_total{schema="invoice", instance="a", outcome="valid"}'
        values: 0+200x240 48200+200x59
      - series: 'extraction_field_values_total{schema="invoice", instance="a", field="total", state="value"}'
        values: 0+196x240 47200+160x59
      - series: 'extraction_field_values_total{schema="invoice", instance="a", field="total", state="null"}'
        values: 0+4x240 1000+40x59
      - series: 'extraction_results_total{schema="invoice", instance="b", outcome="valid"}'
        values: 0+200x240 48200+200x59
      - series: 'extraction_field_values_total{schema="invoice", instance="b", field="total", state="value"}'
        values: 0+196x240 47200+160x59
      - series: 'extraction_field_values_total{schema="invoice", instance="b", field="total", state="null"}'
        values: 0+4x240 1000+40x59
      - series: 'extraction_results_total{schema="invoice", instance="c", outcome="valid"}'
        values: 0+200x240 48200+200x59
      - series: 'extraction_field_values_total{schema="invoice", instance="c", field="total", state="value"}'
        values: 0+196x240 47200+160x59
      - series: 'extraction_field_values_total{schema="invoice", instance="c", field="total", state="null"}'
        values: 0+4x240 1000+40x59
      - series: 'extraction_results_total{schema="invoice", instance="d", outcome="valid"}'
        values: 0+200x240 48200+200x59
      - series: 'extraction_field_values_total{schema="invoice", instance="d", field="total", state="value"}'
        values: 0+196x240 47200+160x59
      - series: 'extraction_field_values_total{schema="invoice", instance="d", field="total", state="null"}'
        values: 0+4x240 1000+40x59
      - series: 'extraction_results_total{schema="invoice", instance="e", outcome="valid"}'
        values: 0+200x240 48200+200x59
      - series: 'extraction_field_values_total{schema="invoice", instance="e", field="total", state="value"}'
        values: 0+196x240 47200+160x59
      - series: 'extraction_field_values_total{schema="invoice", instance="e", field="total", state="null"}'
        values: 0+4x240 1000+40x59
    alert_rule_test:
      - {eval_time: 250m, alertname: FieldNullsRising, exp_alerts: []}
      - eval_time: 280m
        alertname: FieldNullsRising
        exp_alerts:
          - exp_labels: {severity: page, schema: invoice, field: total, signal: "null"}
            exp_annotations:
              summary: A field is null more often than usual.
              description: 'invoice total: the null rate rose from 2% to 20%, in all cohorts with enough traffic to tell, which points at the documents or the provider.'
              dashboard_url: http://localhost:3000/d/driftwatch-schema?var-schema=invoice&var-field=total
              runbook_url: http://localhost:9746/runbooks#fieldnullsrising
    promql_expr_test:
      - expr: 'count(ALERTS{alertstate="firing"})'
        eval_time: 255m
        exp_samples: [{labels: '{}', value: 1}]

  - name: staging neither pages nor moves production
    interval: 1m
    input_series:
      - series: 'extraction_results_total{schema="invoice", environment="production", outcome="valid"}'
        values: 0+1000x300
      - series: 'extraction_field_values_total{schema="invoice", environment="production", field="total", state="value"}'
        values: 0+980x300
      - series: 'extraction_field_values_total{schema="invoice", environment="production", field="total", state="null"}'
        values: 0+20x300
      - series: 'extraction_results_total{schema="invoice", environment="staging", outcome="valid"}'
        values: 0+1000x240 241000+1000x59
      - series: 'extraction_field_values_total{schema="invoice", environment="staging", field="total", state="value"}'
        values: 0+980x240 236000+800x59
      - series: 'extraction_field_values_total{schema="invoice", environment="staging", field="total", state="null"}'
        values: 0+20x240 5000+200x59
    alert_rule_test:
      - eval_time: 280m
        alertname: FieldNullsRising
        exp_alerts:
          - exp_labels: {severity: ticket, schema: invoice, environment: staging, field: total, signal: "null"}
            exp_annotations:
              summary: A field is null more often than usual.
              description: 'invoice total: the null rate rose from 2% to 20%, in all cohorts with enough traffic to tell, which points at the documents or the provider.'
              dashboard_url: http://localhost:3000/d/driftwatch-schema?var-schema=invoice&var-environment=staging&var-field=total
              runbook_url: http://localhost:9746/runbooks#fieldnullsrising
    promql_expr_test:
      - expr: 'count(count_over_time(ALERTS{alertstate="firing"}[1d]))'
        eval_time: 300m
        exp_samples: [{labels: '{}', value: 1}]

  - name: staging's usual rate is not production's
    interval: 1m
    input_series:
      - series: 'extraction_results_total{schema="invoice", environment="production", model="a", outcome="valid"}'
        values: 0+1000x300
      - series: 'extraction_field_values_total{schema="invoice", environment="production", model="a", field="total", state="value"}'
        values: 0+980x300
      - series: 'extraction_field_values_total{schema="invoice", environment="production", model="a", field="total", state="null"}'
        values: 0+20x300
      - series: 'extraction_results_total{schema="invoice", environment="production", model="b", outcome="valid"}'
        values: _x240 0+1000x60
      - series: 'extraction_field_values_total{schema="invoice", environment="production", model="b", field="total", state="value"}'
        values: _x240 0+800x60
      - series: 'extraction_field_values_total{schema="invoice", environment="production", model="b", field="total", state="null"}'
        values: _x240 0+200x60
      - series: 'extraction_results_total{schema="invoice", environment="staging", model="b", outcome="valid"}'
        values: 0+1000x300
      - series: 'extraction_field_values_total{schema="invoice", environment="staging", model="b", field="total", state="value"}'
        values: 0+500x300
      - series: 'extraction_field_values_total{schema="invoice", environment="staging", model="b", field="total", state="null"}'
        values: 0+500x300
    alert_rule_test:
      - eval_time: 280m
        alertname: FieldNullsRising
        exp_alerts:
          - exp_labels: {severity: page, schema: invoice, environment: production, model: b, field: total, signal: "null"}
            exp_annotations:
              summary: A field is null more often than usual.
              description: 'invoice total: the null rate rose from 2% to 20%, only in the new model "b".'
              dashboard_url: http://localhost:3000/d/driftwatch-schema?var-schema=invoice&var-environment=production&var-field=total&var-model=b
              runbook_url: http://localhost:9746/runbooks#fieldnullsrising

  - name: clusters and namespaces are never pooled
    interval: 1m
    input_series:
      - series: 'extraction_results_total{schema="invoice", cluster="eu", namespace="x", outcome="valid"}'
        values: 0+1000x240 241000+1000x59
      - series: 'extraction_field_values_total{schema="invoice", cluster="eu", namespace="x", field="total", state="value"}'
        values: 0+980x240 236000+800x59
      - series: 'extraction_field_values_total{schema="invoice", cluster="eu", namespace="x", field="total", state="null"}'
        values: 0+20x240 5000+200x59
      - series: 'extraction_results_total{schema="invoice", cluster="eu", namespace="y", outcome="valid"}'
        values: 0+1000x300
      - series: 'extraction_field_values_total{schema="invoice", cluster="eu", namespace="y", field="total", state="value"}'
        values: 0+500x300
      - series: 'extraction_field_values_total{schema="invoice", cluster="eu", namespace="y", field="total", state="null"}'
        values: 0+500x300
      - series: 'extraction_results_total{schema="invoice", cluster="us", namespace="x", outcome="valid"}'
        values: 0+1000x300
      - series: 'extraction_field_values_total{schema="invoice", cluster="us", namespace="x", field="total", state="value"}'
        values: 0+500x300
      - series: 'extraction_field_values_total{schema="invoice", cluster="us", namespace="x", field="total", state="null"}'
        values: 0+500x300
    alert_rule_test:
      - eval_time: 280m
        alertname: FieldNullsRising
        exp_alerts:
          - exp_labels: {severity: page, schema: invoice, cluster: eu, namespace: x, field: total, signal: "null"}
            exp_annotations:
              summary: A field is null more often than usual.
              description: 'invoice total: the null rate rose from 2% to 20%, in all cohorts with enough traffic to tell, which points at the documents or the provider.'
              dashboard_url: http://localhost:3000/d/driftwatch-schema?var-schema=invoice&var-cluster=eu&var-field=total&var-namespace=x
              runbook_url: http://localhost:9746/runbooks#fieldnullsrising
    promql_expr_test:
      - expr: 'count(count_over_time(ALERTS{alertstate="firing"}[1d]))'
        eval_time: 300m
        exp_samples: [{labels: '{}', value: 1}]

  - name: a small change is a ticket
    interval: 1m
    input_series:
      - series: 'extraction_results_total{schema="invoice", outcome="valid"}'
        values: 0+1000x240 241000+1000x59
      - series: 'extraction_field_values_total{schema="invoice", field="total", state="value"}'
        values: 0+980x240 236150+950x59
      - series: 'extraction_field_values_total{schema="invoice", field="total", state="null"}'
        values: 0+20x240 4850+50x59
    alert_rule_test:
      - {eval_time: 275m, alertname: FieldNullsRising, exp_alerts: []}
      - eval_time: 300m
        alertname: FieldNullsRising
        exp_alerts:
          - exp_labels: {severity: ticket, schema: invoice, field: total, signal: "null"}
            exp_annotations:
              summary: A field is null more often than usual.
              description: 'invoice total: the null rate rose from 2% to 5%, in all cohorts with enough traffic to tell, which points at the documents or the provider.'
              dashboard_url: http://localhost:3000/d/driftwatch-schema?var-schema=invoice&var-field=total
              runbook_url: http://localhost:9746/runbooks#fieldnullsrising
    promql_expr_test:
      - expr: 'count(count_over_time(ALERTS{alertstate="firing"}[1d]))'
        eval_time: 300m
        exp_samples: [{labels: '{}', value: 1}]

  - name: a long drift is not learned as usual
    interval: 1m
    input_series:
      - series: 'extraction_results_total{schema="invoice", outcome="valid"}'
        values: 0+1000x240 241000+1000x359
      - series: 'extraction_field_values_total{schema="invoice", field="total", state="value"}'
        values: 0+980x240 236000+800x359
      - series: 'extraction_field_values_total{schema="invoice", field="total", state="null"}'
        values: 0+20x240 5000+200x359
    alert_rule_test:
      - eval_time: 600m
        alertname: FieldNullsRising
        exp_alerts:
          - exp_labels: {severity: page, schema: invoice, field: total, signal: "null"}
            exp_annotations:
              summary: A field is null more often than usual.
              description: 'invoice total: the null rate rose from 2% to 20%, in all cohorts with enough traffic to tell, which points at the documents or the provider.'
              dashboard_url: http://localhost:3000/d/driftwatch-schema?var-schema=invoice&var-field=total
              runbook_url: http://localhost:9746/runbooks#fieldnullsrising

  - name: a page clears after a fix and leaves no ticket
    interval: 1m
    input_series:
      - series: 'extraction_results_total{schema="invoice", outcome="valid"}'
        values: 0+1000x240 241000+1000x119 361000+1000x119
      - series: 'extraction_field_values_total{schema="invoice", field="total", state="value"}'
        values: 0+980x240 236000+800x119 332180+980x119
      - series: 'extraction_field_values_total{schema="invoice", field="total", state="null"}'
        values: 0+20x240 5000+200x119 28820+20x119
    promql_expr_test:
      - expr: 'count(ALERTS{alertstate="firing"})'
        eval_time: 360m
        exp_samples: [{labels: '{}', value: 1}]
      - expr: 'count(ALERTS{alertstate="firing"})'
        eval_time: 410m
        exp_samples: []
      - expr: 'count(count_over_time(ALERTS{alertstate="firing"}[1d]))'
        eval_time: 480m
        exp_samples: [{labels: '{}', value: 1}]

  - name: a page clears after a rollback
    interval: 1m
    input_series:
      - series: 'extraction_results_total{schema="invoice", model="a", outcome="valid"}'
        values: 0+1000x400
      - series: 'extraction_field_values_total{schema="invoice", model="a", field="total", state="value"}'
        values: 0+980x400
      - series: 'extraction_field_values_total{schema="invoice", model="a", field="total", state="null"}'
        values: 0+20x400
      - series: 'extraction_results_total{schema="invoice", model="b", outcome="valid"}'
        values: _x240 0+1000x60 60000+0x99
      - series: 'extraction_field_values_total{schema="invoice", model="b", field="total", state="value"}'
        values: _x240 0+800x60 48000+0x99
      - series: 'extraction_field_values_total{schema="invoice", model="b", field="total", state="null"}'
        values: _x240 0+200x60 12000+0x99
    promql_expr_test:
      - expr: 'count(ALERTS{alertstate="firing"})'
        eval_time: 300m
        exp_samples: [{labels: '{}', value: 1}]
      - expr: 'count(ALERTS{alertstate="firing"})'
        eval_time: 355m
        exp_samples: []
      - expr: 'count(count_over_time(ALERTS{alertstate="firing"}[1d]))'
        eval_time: 400m
        exp_samples: [{labels: '{}', value: 1}]

  - name: a page outlasts a pause in traffic
    interval: 1m
    input_series:
      - series: 'extraction_results_total{schema="invoice", outcome="valid"}'
        values: 0+1000x240 241000+1000x59 300000+0x119
      - series: 'extraction_field_values_total{schema="invoice", field="total", state="value"}'
        values: 0+980x240 236000+800x59 283200+0x119
      - series: 'extraction_field_values_total{schema="invoice", field="total", state="null"}'
        values: 0+20x240 5000+200x59 16800+0x119
    promql_expr_test:
      - expr: 'count(ALERTS{alertstate="firing"})'
        eval_time: 420m
        exp_samples: [{labels: '{}', value: 1}]
      - expr: 'count(count_over_time(ALERTS{alertstate="firing", severity="page"}[1d]))'
        eval_time: 420m
        exp_samples: [{labels: '{}', value: 1}]
      - expr: 'count(count_over_time(ALERTS{alertstate="firing"}[1d]))'
        eval_time: 420m
        exp_samples: [{labels: '{}', value: 1}]

  - name: one customer's batch is no drift
    interval: 1m
    input_series:
      - series: 'extraction_results_total{schema="invoice", outcome="valid"}'
        values: 0+1000x240 243000+3000x14 286000+1000x59
      - series: 'extraction_field_values_total{schema="invoice", field="total", state="value"}'
        values: 0+980x315
      - series: 'extraction_field_values_total{schema="invoice", field="total", state="null"}'
        values: 0+20x240 6820+2020x14 35120+20x59
    promql_expr_test:
      - expr: 'count(test:extraction_drift:score{test="large"} > 0.25)'
        eval_time: 255m
        exp_samples: [{labels: '{}', value: 1}]
      - expr: 'count(count_over_time(ALERTS{alertstate="firing"}[1d]))'
        eval_time: 315m
        exp_samples: []

  - name: three nulls in thin traffic are no drift
    interval: 1m
    input_series:
      - series: 'extraction_results_total{schema="invoice", outcome="valid"}'
        values: 0+1x300
      - series: 'extraction_field_values_total{schema="invoice", field="total", state="value"}'
        values: 0+1x240 240x2 241+1x56
      - series: 'extraction_field_values_total{schema="invoice", field="total", state="null"}'
        values: 0x240 1 2 3x57
    promql_expr_test:
      - expr: 'count(test:extraction_drift:score{test="large"} > 0.25)'
        eval_time: 250m
        exp_samples: [{labels: '{}', value: 1}]
      - expr: 'count(count_over_time(ALERTS{alertstate="firing"}[1d]))'
        eval_time: 300m
        exp_samples: []

  - name: a field that is always null is no drift
    interval: 1m
    input_series:
      - series: 'extraction_results_total{schema="invoice", outcome="valid"}'
        values: 0+100000x330
      - series: 'extraction_field_values_total{schema="invoice", field="total", state="null"}'
        values: 0+100000x330
    promql_expr_test:
      - expr: 'sum(signal:extraction_share:usual)'
        eval_time: 330m
        exp_samples: [{labels: '{}', value: 1}]
      - expr: 'count(count_over_time(ALERTS{alertstate="firing"}[1d]))'
        eval_time: 330m
        exp_samples: []

  - name: a new prompt is held to the past of its own model
    interval: 1m
    input_series:
      - series: 'extraction_results_total{schema="invoice", model="a", prompt_version="1", outcome="valid"}'
        values: 0+1000x300
      - series: 'extraction_field_values_total{schema="invoice", model="a", prompt_version="1", field="total", state="value"}'
        values: 0+980x300
      - series: 'extraction_field_values_total{schema="invoice", model="a", prompt_version="1", field="total", state="null"}'
        values: 0+20x300
      - series: 'extraction_results_total{schema="invoice", model="b", prompt_version="1", outcome="valid"}'
        values: 0+200x240 48000+0x59
      - series: 'extraction_field_values_total{schema="invoice", model="b", prompt_version="1", field="total", state="value"}'
        values: 0+140x240 33600+0x59
      - series: 'extraction_field_values_total{schema="invoice", model="b", prompt_version="1", field="total", state="null"}'
        values: 0+60x240 14400+0x59
      - series: 'extraction_results_total{schema="invoice", model="b", prompt_version="2", outcome="valid"}'
        values: _x240 0+200x60
      - series: 'extraction_field_values_total{schema="invoice", model="b", prompt_version="2", field="total", state="value"}'
        values: _x240 0+140x60
      - series: 'extraction_field_values_total{schema="invoice", model="b", prompt_version="2", field="total", state="null"}'
        values: _x240 0+60x60
    promql_expr_test:
      - expr: 'round(100 * sum(signal:extraction_share:usual{prompt_version="2", signal="null"}))'
        eval_time: 300m
        exp_samples: [{labels: '{}', value: 30}]
      - expr: 'count(count_over_time(ALERTS{alertstate="firing"}[1d]))'
        eval_time: 300m
        exp_samples: []

  - name: an accepted change becomes the baseline
    interval: 1m
    input_series:
      - series: 'extraction_results_total{schema="invoice", environment="production", outcome="valid"}'
        values: 0+1000x240 241000+1000x359 601000+1000x59
      - series: 'extraction_field_values_total{schema="invoice", environment="production", field="total", state="value"}'
        values: 0+980x240 236000+800x359 523400+200x59
      - series: 'extraction_field_values_total{schema="invoice", environment="production", field="total", state="null"}'
        values: 0+20x240 5000+200x359 77600+800x59
      - series: 'schema:driftwatch_accepted:date{schema="invoice", environment="production"}'
        values: _x300 20270103x360
    alert_rule_test:
      - eval_time: 295m
        alertname: FieldNullsRising
        exp_alerts:
          - exp_labels: {severity: page, schema: invoice, environment: production, field: total, signal: "null"}
            exp_annotations:
              summary: A field is null more often than usual.
              description: 'invoice total: the null rate rose from 2% to 20%, in all cohorts with enough traffic to tell, which points at the documents or the provider.'
              dashboard_url: http://localhost:3000/d/driftwatch-schema?var-schema=invoice&var-environment=production&var-field=total
              runbook_url: http://localhost:9746/runbooks#fieldnullsrising
      - {eval_time: 320m, alertname: FieldNullsRising, exp_alerts: []}
      - {eval_time: 595m, alertname: FieldNullsRising, exp_alerts: []}
      - eval_time: 660m
        alertname: FieldNullsRising
        exp_alerts:
          - exp_labels: {severity: page, schema: invoice, environment: production, field: total, signal: "null"}
            exp_annotations:
              summary: A field is null more often than usual.
              description: 'invoice total: the null rate rose from 20% to 80%, in all cohorts with enough traffic to tell, which points at the documents or the provider.'
              dashboard_url: http://localhost:3000/d/driftwatch-schema?var-schema=invoice&var-environment=production&var-field=total
              runbook_url: http://localhost:9746/runbooks#fieldnullsrising
