//! A snapshot as one JSON document, for scripts.

use serde_json::{Map, Value, json};

use super::exposition::count_and_sum;
use crate::event::COHORT_LABELS;
use crate::tally::{Metric, Recent, Sheet, Snapshot};

pub fn document(snapshot: &Snapshot) -> Value {
    let mut cohorts: Vec<_> = snapshot.cohorts().collect();
    cohorts.sort_by_key(|(labels, _)| *labels);
    let cohorts = cohorts.into_iter().map(|(labels, sheet)| {
        let mut cohort: Value = COHORT_LABELS.into_iter().zip(labels.iter().map(|label| &**label)).collect();
        for (name, counts) in counts(sheet) {
            cohort[name] = counts;
        }
        if let Some([p50, p90, p99]) = Recent::quantiles([&sheet.recent].into_iter(), [0.5, 0.9, 0.99]) {
            for (name, tokens) in [("p50", p50), ("p90", p90), ("p99", p99)] {
                cohort["output_tokens"][name] = tokens.into();
            }
        }
        cohort
    });
    let mut document = snapshot.sheets.first().map(counts).unwrap_or_default();
    document.insert("cohorts".into(), cohorts.collect());
    document.into()
}

/// Each metric under its name less the prefix and `_total`, nested by its labels.
fn counts(sheet: &Sheet) -> Map<String, Value> {
    let mut series: Vec<_> = sheet.series.iter().collect();
    series.sort_by_key(|series| (series.metric, &series.labels));
    let mut all = Map::new();
    for series in series {
        let metric = all.entry(short_name(series.metric)).or_insert(Value::Null);
        let numbers = sheet.numbers(series);
        *series.labels.iter().fold(metric, |parent, label| &mut parent[&**label]) = match series.metric.buckets() {
            Some(buckets) => {
                let (count, sum) = count_and_sum(numbers);
                json!({ "count": count, "sum": sum as f64 / buckets.per_unit })
            }
            None => numbers[0].into(),
        };
    }
    all
}

fn short_name(metric: Metric) -> &'static str {
    metric.definition().name.split_once('_').map_or("", |(_, name)| name).trim_end_matches("_total")
}
