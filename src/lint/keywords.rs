//! The problems that one subschema shows by itself.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::profile::{Rule, Severity};
use super::{Linter, Node};
use crate::json::pointer_step;
use crate::schema::{declines_to_answer, type_name, unknown_type, written_types};

/// Backreferences, look-around and word boundaries, unless their backslash is itself escaped.
static PATTERN_FEATURE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?:^|[^\\])(?:\\\\)*(?:\\[1-9bBk]|\(\?<?[=!])").expect("a valid pattern"));
static MONEY: LazyLock<Regex> = LazyLock::new(|| {
    let words = "amount|price|total|subtotal|cost|fee|fees|balance|salary|revenue|tax|payment";
    Regex::new(&format!(
        r"(?:^|[_ -])(?i:{words})$|[a-z](?:Amount|Price|Total|Cost|Fee|Tax)$|^(?i:{words})_(?i:due|paid|usd|eur|gbp)$"
    ))
    .expect("a valid pattern")
});

pub(super) fn check(linter: &mut Linter<'_>, nodes: &[Node<'_>]) {
    // Pydantic writes an optional enum as a union of null and a `$ref`.
    let mut only_in_unions: HashMap<&str, bool> = HashMap::new();
    for (target, node) in nodes.iter().filter_map(|node| Some((node.target()?, node))) {
        *only_in_unions.entry(target).or_insert(true) &= node.is_branch();
    }
    for node in nodes {
        let is_root = node.pointer.is_empty() || nodes[0].target() == Some(&node.pointer);
        let is_branch = node.is_branch() || only_in_unions.get(&*node.pointer) == Some(&true);
        check_one(linter, node, Standing { is_root, is_branch });
    }
}

/// Where a subschema stands once `$ref`s are followed.
#[derive(Clone, Copy)]
struct Standing {
    is_root: bool,
    is_branch: bool,
}

fn check_one(linter: &mut Linter<'_>, node: &Node<'_>, standing: Standing) {
    let (profile, provider) = (linter.profile, &linter.profile.name);
    let at = |keyword: &str| format!("{}/{}", node.pointer, pointer_step(keyword));
    if written_types(node.schema).iter().any(|written| type_name(written).is_none()) {
        linter.report(Severity::Error, Rule::InvalidSchema, &at("type"), unknown_type());
    }
    for keyword in node.schema.as_object().into_iter().flat_map(|keywords| keywords.keys()) {
        if profile.rejected_keywords.contains(keyword) {
            linter.report(
                Severity::Error,
                Rule::RejectedKeyword,
                &at(keyword),
                format!("{provider} rejects `{keyword}`"),
            );
        } else if profile.ignored_keywords.contains(keyword) {
            let message = format!("{provider} does not enforce `{keyword}`");
            linter.report(Severity::Warning, Rule::IgnoredKeyword, &at(keyword), message);
        }
    }
    for (key, _) in node.properties().filter(|(key, _)| !node.requires(key)) {
        let message = format!("{provider} needs every property to be required, and `{key}` is not");
        linter.flag(Rule::OptionalProperty, &format!("{}/{}", at("properties"), pointer_step(key)), message);
    }
    for (found, rule, keyword, message) in findings(node, standing, &profile.formats) {
        if found {
            let pointer = if node.schema.get(keyword).is_some() { at(keyword) } else { node.pointer.clone() };
            linter.flag(rule, &pointer, message.replace("PROVIDER", provider));
        }
    }
}

/// Each rule: whether it is broken here, the keyword to point at, and what to say.
#[rustfmt::skip]
fn findings(node: &Node<'_>, Standing { is_root, is_branch }: Standing, formats: &[String]) -> [(bool, Rule, &'static str, &'static str); 19] {
    let schema = node.schema;
    let has = |keyword: &str| schema.get(keyword).is_some();
    let is_object = node.has_type("object") || has("properties");
    let is_closed = schema["additionalProperties"] == false;
    let is_compound = |value: &Value| value.is_array() || value.is_object();
    let members = node.list("enum");
    let nests = |branch: &Value| ["$ref", "anyOf", "allOf"].iter().any(|keyword| branch.get(keyword).is_some());
    let reference = schema["$ref"].as_str();
    let has_plain_keyword = schema.as_object().is_some_and(|keywords| keywords.keys().any(|keyword| !keyword.starts_with('$')));
    let may_be_null = node.has_type("null") || schema["nullable"] == true || members.contains(&Value::Null) || is_branch;
    let has_way_out = may_be_null || members.iter().any(|member| member.as_str().is_none_or(declines_to_answer));
    [
        (is_root && !is_object && !has("anyOf") && !has("$ref"), Rule::RootNotObject, "type", "PROVIDER needs the root to be an object"),
        (is_root && has("anyOf"), Rule::RootUnion, "anyOf", "PROVIDER takes no `anyOf` at the root"),
        (is_object && !is_closed, Rule::OpenObject, "additionalProperties", "PROVIDER needs `additionalProperties: false` on every object"),
        (has("additionalProperties") && !is_closed, Rule::ExtraProperties, "additionalProperties", "PROVIDER takes `additionalProperties` only as false"),
        (is_object && node.properties().count() == 0, Rule::EmptyObject, "properties", "with no properties listed, PROVIDER can only answer {}"),
        (members.iter().any(is_compound), Rule::CompoundMember, "enum", "PROVIDER takes no list or object as an enum member"),
        (is_compound(&schema["const"]), Rule::CompoundMember, "const", "PROVIDER takes no list or object as a constant"),
        (members.iter().any(Value::is_boolean), Rule::BooleanMember, "enum", "PROVIDER enforces enums of strings and numbers only"),
        (has("anyOf") && (has("type") || has("properties")), Rule::UnionWithSiblings, "anyOf", "PROVIDER takes no `anyOf` beside `type` or `properties`"),
        (has("oneOf"), Rule::OneOfAsAnyOf, "oneOf", "PROVIDER reads `oneOf` as `anyOf`"),
        (node.list("allOf").len() > 1 && node.list("allOf").iter().any(nests), Rule::NestedAllOf, "allOf", "PROVIDER cannot merge `allOf` branches that hold `$ref`, `anyOf` or `allOf`"),
        (reference.is_some() && has_plain_keyword, Rule::RefWithSiblings, "$ref", "PROVIDER takes only `$` keywords beside `$ref`"),
        (reference.is_some_and(|name| !name.starts_with('#')), Rule::ExternalRef, "$ref", "PROVIDER follows no `$ref` out of the schema"),
        (schema["pattern"].as_str().is_some_and(|pattern| PATTERN_FEATURE.is_match(pattern)), Rule::PatternFeature, "pattern", "PROVIDER takes no backreference, look-around or word boundary"),
        (schema["format"].as_str().is_some_and(|format| !formats.iter().any(|known| known == format)), Rule::Format, "format", "PROVIDER does not support this format"),
        (schema["minItems"].as_u64().is_some_and(|least| least > 1), Rule::MinItems, "minItems", "PROVIDER takes `minItems` only as 0 or 1"),
        (members.len() > 1 && !has_way_out, Rule::EnumWithoutWayOut, "enum", "this enum has no way out"),
        (node.has_type("number") && node.property.as_ref().is_some_and(|name| MONEY.is_match(name)), Rule::MoneyAsFloat, "type", "this looks like money as a float"),
        (node.has_type("null") && has("enum") && !members.contains(&Value::Null), Rule::NullNotInEnum, "enum", "`type` allows null but `enum` does not"),
    ]
}
