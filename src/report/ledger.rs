//! One row for one event: what was found, and what should happen next. The same event always gives the same row.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;

use crate::event::Answer;
use crate::judge::{Decision, Facts, Outcome, chosen_answer};
use crate::pipeline::Judged;
use crate::tally::Origin;

/// A test holds the second number to Cargo.lock.
pub const VALIDATOR: &str = concat!("driftwatch ", env!("CARGO_PKG_VERSION"), ", jsonschema 0.68");

// A row must fit a Kafka message of the default size, or one event would block the review topic.
const TEXT_BYTES: usize = 512;
const FINDINGS: usize = 200;
const CONTENT_BYTES: usize = 512 << 10;

#[derive(Serialize)]
pub struct Row<'a> {
    pub id: Option<&'a str>,
    kafka: Option<Origin<'a>>,
    schema: &'a str,
    schema_version: &'a str,
    model: &'a str,
    prompt_version: &'a str,
    environment: &'a str,
    segment: &'a str,
    schema_hash: Option<&'a str>,
    validator: &'static str,
    pub outcome: Outcome,
    pub cause: Option<&'static str>,
    pub violations: Vec<Broken<'a>>,
    pub failed_checks: Vec<Failed<'a>>,
    pub facts: Facts,
    pub decision: Decision,
    #[serde(skip_serializing_if = "Option::is_none")]
    output: Option<Value>,
}

#[derive(Serialize, PartialEq, Eq, PartialOrd, Ord)]
pub struct Broken<'a> {
    pub field: &'a str,
    pub rule: &'a str,
}

#[derive(Serialize, PartialEq, Eq, PartialOrd, Ord)]
pub struct Failed<'a> {
    pub field: &'a str,
    pub check: &'a str,
    pub result: &'a str,
}

impl<'a> Row<'a> {
    pub fn new(judged: &Judged<'a>, with_content: bool) -> Self {
        let Judged { event, verdict, .. } = *judged;
        let (fields, plan) = judged.tally.fields(judged.cohort);
        let [schema, schema_version, model, prompt_version, environment, segment] = event.labels().map(short);
        let violations = verdict
            .violations
            .iter()
            .map(|broken| Broken { field: short(&fields[broken.field].path), rule: broken.rule });
        let failed = verdict.checks.iter().filter(|checked| checked.result.needs_attention()).map(|checked| Failed {
            field: short(&fields[checked.field].path),
            check: checked.check.name(),
            result: checked.result.into(),
        });
        let output = chosen_answer(event, plan).filter(|_| with_content).map(|answer| match answer {
            Answer::Text(text) => Value::from(&**text),
            Answer::Value(json) => json.to_value(),
        });
        Self {
            id: event.id.as_deref().map(short),
            kafka: judged.origin,
            schema,
            schema_version,
            model,
            prompt_version,
            environment,
            segment,
            schema_hash: plan.map(|plan| plan.hash.as_str()),
            validator: VALIDATOR,
            outcome: verdict.outcome,
            cause: verdict.cause,
            violations: distinct(violations),
            failed_checks: distinct(failed),
            facts: verdict.facts,
            decision: verdict.decision,
            output: output.filter(|output| output.to_string().len() <= CONTENT_BYTES),
        }
    }

    pub fn to_json(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("a row has only text and numbers")
    }
}

fn short(text: &str) -> &str {
    &text[..text.floor_char_boundary(TEXT_BYTES)]
}

fn distinct<T: Ord>(findings: impl Iterator<Item = T>) -> Vec<T> {
    findings.collect::<BTreeSet<T>>().into_iter().take(FINDINGS).collect()
}
