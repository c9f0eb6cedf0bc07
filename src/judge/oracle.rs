//! Holds an output against the event's `expected`, field by field.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Basis;
use super::diff::{Pair, leaves, same};
use super::verdict::{CheckResult, Verdict};
use crate::json::{Json, Kind, Parser};
use crate::schema::{Check, Comparison, Fields, Shape};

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
                (canonical(fields, Some(shape), left) == canonical(fields, Some(shape), right)).into()
            }
            _ => same(left, right).into(),
        };
        verdict.check(Check::Expected, shape.field, result);
    });
}

/// Values that compare as equal get the same form: keys and sets in order, `1.0` as `1`, and nothing that is ignored.
fn canonical(fields: &Fields, shape: Option<&Shape>, value: Json<'_>) -> Option<Value> {
    let comparison = shape.and_then(|shape| fields[shape.field].checks.compare);
    Some(match value.kind() {
        _ if comparison == Some(Comparison::Ignore) => return None,
        Kind::Number(number) => match number.as_f64() {
            Some(float) if number.is_f64() && float == (float as i64) as f64 => (float as i64).into(),
            _ => number.into(),
        },
        Kind::Array(items) => {
            let array = shape.and_then(|shape| fields.array(shape));
            let item = |(index, item)| canonical(fields, array.map(|array| array.shape(index)), item);
            let mut items: Vec<Value> = items.enumerate().filter_map(item).collect();
            if comparison == Some(Comparison::Set) {
                items.sort_by_cached_key(Value::to_string);
                items.dedup();
            }
            items.into()
        }
        Kind::Object(members) => {
            let properties = shape.and_then(|shape| fields.object(shape)).map(|object| object.properties(value));
            let member =
                |(key, member)| Some((key, canonical(fields, properties.and_then(|all| all.shape(key)), member)?));
            members.filter_map(member).collect::<BTreeMap<_, _>>().into_iter().collect()
        }
        _ => value.to_value(),
    })
}
