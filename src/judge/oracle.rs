//! Holds an output against the event's `expected`, field by field.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Basis;
use super::diff::{Pair, leaves, same};
use super::verdict::{CheckResult, Verdict};
use crate::json::{Json, Parser};
use crate::schema::{Check, Comparison};

pub(super) fn check(basis: &mut Basis<'_>, output: Json<'_>, expected: Json<'_>, verdict: &mut Verdict) {
    // Like `output`, it may be given as text.
    let mut parser = Parser::default();
    let parsed = expected.str().and_then(|text| parser.parse(text.as_bytes()).ok());
    let expected = parsed.as_ref().map_or(expected, |document| document.root());

    basis.learn(expected);
    let fields = basis.fields();
    let pair = Pair { shape: &fields.root, left: Some(output), right: Some(expected) };
    leaves(fields, pair, &[Comparison::Set, Comparison::Ignore], &mut |Pair { shape, left, right }| {
        let result = match (fields[shape.field].checks.compare, left, right) {
            (Some(Comparison::Ignore), ..) => CheckResult::Skipped,
            (Some(Comparison::Set), Some(left), Some(right)) if left.is_array() && right.is_array() => {
                (set(left) == set(right)).into()
            }
            _ => same(left, right).into(),
        };
        verdict.check(Check::Expected, shape.field, result);
    });
}

fn set(list: Json<'_>) -> BTreeSet<String> {
    list.items().map(|item| canonical(item.to_value()).to_string()).collect()
}

/// Equal values get the same text: keys in order, and `1.0` as `1`.
fn canonical(value: Value) -> Value {
    match value {
        Value::Number(number) => match number.as_f64() {
            Some(float) if number.is_f64() && float == (float as i64) as f64 => (float as i64).into(),
            _ => number.into(),
        },
        Value::Array(items) => items.into_iter().map(canonical).collect(),
        Value::Object(mut members) => {
            members.sort_keys();
            members.into_iter().map(|(key, value)| (key, canonical(value))).collect()
        }
        other => other,
    }
}
