//! A schema as a list of alternatives, with its `$ref`s, `allOf`s and unions multiplied out.

use anyhow::{Result, ensure};
use jsonschema::{JsonType, JsonTypeSet};
use serde_json::{Map, Value};

use super::dialect::written_types;
use super::link::target;
use crate::json::pointer_step;

const MAX_ALTERNATIVES: usize = 2_000;

/// A subschema, and where it stands in the linked document.
#[derive(Clone)]
pub(super) struct Part<'a> {
    pub schema: &'a Value,
    pub pointer: String,
}

impl Part<'_> {
    fn join(&self, step: &str) -> Option<Self> {
        let schema = match self.schema {
            Value::Array(list) => list.get(step.parse::<usize>().ok()?),
            other => other.get(step),
        };
        Some(Self { schema: schema?, pointer: format!("{}/{}", self.pointer, pointer_step(step)) })
    }

    fn list(&self, keyword: &str) -> Vec<Self> {
        let Some(list) = self.join(keyword) else { return Vec::new() };
        (0..).map_while(|index: usize| list.join(&index.to_string())).collect()
    }

    fn named(&self, keyword: &str) -> Vec<Self> {
        let Some(named) = self.join(keyword) else { return Vec::new() };
        named.schema.as_object().into_iter().flatten().filter_map(|(name, _)| named.join(name)).collect()
    }
}

/// Subschemas that all hold of one value. With none, any value will do.
#[derive(Clone, Default)]
pub(super) struct Alternative<'a> {
    pub parts: Vec<Part<'a>>,
    /// The branches of unions that were chosen on the way to it.
    pub chosen: Vec<String>,
}

/// The alternatives of a value that must pass all of `parts`.
pub(super) fn expand<'a>(root: &'a Value, parts: Vec<Part<'a>>) -> Result<Vec<Alternative<'a>>> {
    parts.into_iter().try_fold(vec![Alternative::default()], |all, part| both(all, &of(root, part, &mut Vec::new())?))
}

fn of<'a>(root: &'a Value, part: Part<'a>, following: &mut Vec<&'a str>) -> Result<Vec<Alternative<'a>>> {
    // Zod writes `undefined` as the negation of everything.
    if part.schema == false || part.schema["not"].as_object().is_some_and(Map::is_empty) {
        return Ok(Vec::new());
    }
    let mut all = vec![Alternative { parts: vec![part.clone()], chosen: Vec::new() }];
    if let (Some(reference), Some(schema)) = (part.schema["$ref"].as_str(), target(root, part.schema)) {
        ensure!(!following.contains(&reference), "a `$ref` leads back to itself with no object or array in between");
        following.push(reference);
        all = both(all, &of(root, Part { schema, pointer: reference[1..].into() }, following)?)?;
        following.pop();
    }
    for also in part.list("allOf") {
        all = both(all, &of(root, also, following)?)?;
    }
    for branches in [part.list("anyOf"), part.list("oneOf")] {
        // A union that only says which keys are required has the same fields in every branch.
        let only_requires = |branch: &Part| branch.schema.as_object().is_some_and(|keys| keys.keys().eq(["required"]));
        if branches.iter().all(only_requires) {
            continue;
        }
        let mut either = Vec::new();
        for branch in branches {
            for mut alternative in of(root, branch.clone(), following)? {
                alternative.chosen.push(branch.pointer.clone());
                either.push(alternative);
            }
        }
        all = both(all, &either)?;
    }
    Ok(all)
}

fn both<'a>(left: Vec<Alternative<'a>>, right: &[Alternative<'a>]) -> Result<Vec<Alternative<'a>>> {
    ensure!(left.len() * right.len() <= MAX_ALTERNATIVES, "its unions combine in more than {MAX_ALTERNATIVES} ways");
    let join = |left: &Alternative<'a>, right: &Alternative<'a>| {
        let mut joined = left.clone();
        let new = |part: &&Part| !left.parts.iter().any(|known| std::ptr::eq(known.schema, part.schema));
        joined.parts.extend(right.parts.iter().filter(new).cloned());
        joined.chosen.extend(right.chosen.iter().cloned());
        joined
    };
    Ok(left.iter().flat_map(|left| right.iter().map(move |right| join(left, right))).collect())
}

impl<'a> Alternative<'a> {
    fn values<'s>(&'s self, keyword: &'s str) -> impl Iterator<Item = &'a Value> + 's {
        self.parts.iter().filter_map(move |part| part.schema.get(keyword))
    }

    /// The types that it names; None if it names none.
    pub fn types(&self) -> Option<JsonTypeSet> {
        let set = |names: &[Value]| {
            names.iter().filter_map(|name| name.as_str()?.parse().ok()).fold(JsonTypeSet::empty(), JsonTypeSet::insert)
        };
        let named = self.parts.iter().map(|part| written_types(part.schema)).filter(|names| !names.is_empty());
        named.map(set).reduce(|left, right| {
            let number = |set: JsonTypeSet| set.contains(JsonType::Number);
            let allows = |set: JsonTypeSet, kind| set.contains(kind) || (kind == JsonType::Integer && number(set));
            let shared = left.iter().chain(right.iter()).filter(|kind| allows(left, *kind) && allows(right, *kind));
            shared.fold(JsonTypeSet::empty(), JsonTypeSet::insert)
        })
    }

    /// The parts that describe a container's content, if it may be such a container.
    pub fn describing(&self, container: JsonType) -> Option<Vec<&Part<'a>>> {
        let keywords: &[&str] = match container {
            JsonType::Object => &["properties", "additionalProperties", "patternProperties"],
            _ => &["items", "prefixItems"],
        };
        let describes = |part: &&Part| keywords.iter().any(|keyword| part.schema.get(keyword).is_some());
        let parts: Vec<&Part> = self.parts.iter().filter(describes).collect();
        self.types().map_or(!parts.is_empty(), |types| types.contains(container)).then_some(parts)
    }

    /// The values that it is limited to, if it is.
    pub fn members(&self) -> Option<Vec<&'a Value>> {
        let listed = self.values("enum").filter_map(Value::as_array).map(|members| members.iter().collect());
        listed.chain(self.values("const").map(|only| vec![only])).reduce(|mut left: Vec<&Value>, right| {
            left.retain(|member| right.contains(member));
            left
        })
    }

    pub fn titles(&self) -> impl Iterator<Item = &'a str> {
        self.values("title").filter_map(Value::as_str)
    }

    pub fn required(&self) -> Vec<String> {
        let keys = self.values("required").filter_map(Value::as_array).flatten();
        keys.filter_map(Value::as_str).map(str::to_owned).collect()
    }

    /// Its declared keys, in the schema's order.
    pub fn keys(&self) -> Vec<&'a str> {
        let mut seen = foldhash::HashSet::default();
        let declared = self.values("properties").filter_map(Value::as_object).flat_map(|named| named.keys());
        declared.map(String::as_str).filter(|key| seen.insert(*key)).collect()
    }

    pub fn property(&self, key: &str) -> Vec<Part<'a>> {
        self.parts.iter().filter_map(|part| part.join("properties")?.join(key)).collect()
    }

    /// What undeclared keys may hold, each way as the parts that must hold. Empty if it is no map.
    pub fn map_values(&self) -> Vec<Vec<Part<'a>>> {
        let mut ways: Vec<Vec<Part>> =
            self.parts.iter().flat_map(|part| part.named("patternProperties")).map(|part| vec![part]).collect();
        let rest: Vec<Part> = self.parts.iter().filter_map(|part| part.join("additionalProperties")).collect();
        let closed = rest.iter().any(|part| part.schema == &Value::Bool(false));
        let described = rest.iter().any(|part| part.schema.as_object().is_some_and(|keys| !keys.is_empty()));
        if !closed && (described || (ways.is_empty() && self.keys().is_empty())) {
            ways.push(rest);
        }
        ways
    }

    pub fn tuple_length(&self) -> usize {
        self.values("prefixItems").filter_map(Value::as_array).map(Vec::len).max().unwrap_or(0)
    }

    pub fn item(&self, index: usize) -> Vec<Part<'a>> {
        let positioned = |part: &Part<'a>| part.join("prefixItems")?.join(&index.to_string());
        self.parts.iter().filter_map(|part| positioned(part).or_else(|| part.join("items"))).collect()
    }
}
