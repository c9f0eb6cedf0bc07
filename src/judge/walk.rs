//! One pass over an output that observes every field.

use jsonschema::JsonType;
use jsonschema::json::Node;
use serde_json::Number;

use super::verdict::{Check, CheckResult, Verdict};
use crate::json::{Json, Kind, Members, same_text};
use crate::schema::{Enumeration, FieldId, Fields, Object, Properties, Shape, State};

/// The longest value outside an enum that is kept for the status page, and how many of them for one event.
const UNLISTED_BYTES: usize = 40;
const UNLISTED_VALUES: usize = 8;

/// A value that a check of the source reads.
pub(super) struct Quote<'a> {
    pub field: FieldId,
    pub value: Json<'a>,
    /// The nearest object around it, whose `source` says where it is from.
    pub parent: Json<'a>,
}

pub(super) struct Walk<'w, 'a> {
    fields: &'w Fields,
    verdict: &'w mut Verdict,
    quotes: Vec<Quote<'a>>,
    repeated_key: bool,
}

impl<'w, 'a> Walk<'w, 'a> {
    /// None if an object repeats a key, which spoils the observations.
    pub fn observe(fields: &'w Fields, output: Json<'a>, verdict: &'w mut Verdict) -> Option<Vec<Quote<'a>>> {
        let mut walk = Self { fields, verdict, quotes: Vec::new(), repeated_key: false };
        // The root is no field: only what is below it is observed.
        walk.descend(&fields.root, output, output);
        (!walk.repeated_key).then_some(walk.quotes)
    }

    #[inline]
    fn visit(&mut self, shape: &Shape, value: Json<'a>, parent: Json<'a>) {
        let state = state(self.fields, shape, value);
        self.verdict.slots.push(shape.slot(state));
        match &shape.enumeration {
            _ if state == State::Null => {}
            Some(enumeration) => {
                self.count_member(enumeration, value);
                self.descend(shape, value, parent);
            }
            None if value.is_object() || value.is_array() => self.descend(shape, value, parent),
            None => {
                if self.fields[shape.field].checks.reads_text() {
                    self.quotes.push(Quote { field: shape.field, value, parent });
                }
                self.check_number(shape, value);
            }
        }
    }

    fn descend(&mut self, shape: &Shape, value: Json<'a>, parent: Json<'a>) {
        let fields = self.fields;
        match (value.kind(), fields.object(shape), fields.array(shape)) {
            (Kind::Object(_), Some(Object::Plain(properties)), _) => self.members(shape, properties, value),
            (Kind::Object(_), Some(Object::Union(union)), _) => {
                let branch = union.branch(value);
                self.verdict.slots.extend(branch.and_then(|branch| branch.abstention));
                self.members(shape, branch.map_or(&union.untaken, |branch| &branch.properties), value);
            }
            (Kind::Array(items), _, Some(array)) => {
                items.enumerate().for_each(|(index, item)| self.visit(array.shape(index), item, parent));
            }
            _ => self.check_unobserved(shape, value),
        }
    }

    /// Constrained decoding writes keys in the schema's order, and then nothing is looked up.
    fn members(&mut self, shape: &Shape, properties: &Properties, object: Json<'a>) {
        let mut members = object.members();
        for (position, (declared, child)) in properties.list.iter().enumerate() {
            let unread = members.clone();
            match members.next() {
                Some((key, value)) if same_text(key, declared) => self.visit(child, value, object),
                _ => return self.other_members(shape, properties, position, unread, object),
            }
        }
        if members.len() > 0 {
            self.other_members(shape, properties, properties.list.len(), members, object);
        }
    }

    fn other_members(
        &mut self,
        shape: &Shape,
        properties: &Properties,
        done: usize,
        members: Members<'a>,
        object: Json<'a>,
    ) {
        let mut seen = smallvec::SmallVec::<[bool; 64]>::from_elem(false, properties.list.len());
        seen[..done].fill(true);
        let mut map_keys = foldhash::HashSet::default();
        for (key, value) in members {
            match (properties.position(key), &properties.rest) {
                (Some(position), _) => {
                    self.repeated_key |= std::mem::replace(&mut seen[position], true);
                    self.visit(&properties.list[position].1, value, object);
                }
                (None, Some(rest)) => {
                    self.repeated_key |= !map_keys.insert(key);
                    self.visit(rest, value, object);
                }
                (None, None) => self.check_unobserved(shape, value),
            }
        }
        let missing = properties.list.iter().zip(seen).filter(|(_, seen)| !seen);
        self.verdict.slots.extend(missing.map(|((_, child), _)| child.slot(State::Missing)));
    }

    fn count_member(&mut self, enumeration: &Enumeration, value: Json<'a>) {
        if let Some(member) = enumeration.member(value) {
            return self.verdict.slots.extend(&member.slots);
        }
        let kind = value.json_type();
        let open = enumeration.open_to;
        if open.contains(kind) || (kind == JsonType::Number && open.contains(JsonType::Integer)) {
            return;
        }
        if value.str().is_some_and(|text| enumeration.has_in_another_case(text)) {
            return self.verdict.slots.push(enumeration.miscased);
        }
        self.verdict.slots.push(enumeration.unlisted);
        let kept = &mut self.verdict.unlisted;
        if let Some(text) = value.scalar_text().filter(|text| text.len() <= UNLISTED_BYTES)
            && kept.len() < UNLISTED_VALUES
            && !kept.iter().any(|(slot, known)| *slot == enumeration.unlisted && *known == text)
        {
            kept.push((enumeration.unlisted, text.into_owned()));
        }
    }

    #[inline]
    fn check_number(&mut self, shape: &Shape, value: Json<'_>) {
        if let Kind::Number(number) = value.kind()
            && is_unsafe_integer(&number, shape.fractional)
        {
            self.verdict.check(Check::SafeInteger, shape.field, CheckResult::Fail);
        }
    }

    /// What the schema does not describe is charged to the nearest field.
    fn check_unobserved(&mut self, shape: &Shape, value: Json<'_>) {
        value.descendants().for_each(|inner| self.check_number(shape, inner));
    }
}

/// Past 2^53 a JavaScript or a float reader changes the digits. Past 64 bits the parser has made it a float.
#[inline]
fn is_unsafe_integer(number: &Number, fractional: bool) -> bool {
    const LARGEST: u64 = 1 << 53;
    number.as_f64().is_some_and(|size| size.abs() >= LARGEST as f64)
        && match number.as_i64() {
            Some(whole) => whole.unsigned_abs() > LARGEST,
            None => number.is_u64() || !fractional,
        }
}

#[inline(always)]
pub(super) fn state(fields: &Fields, shape: &Shape, value: Json<'_>) -> State {
    let unusual = match value.kind() {
        Kind::Null => return State::Null,
        Kind::String(text) if !shape.decimal && fields.placeholders.rules_out(text) => return State::Value,
        Kind::String(text) => text_state(fields, shape, text),
        Kind::Number(number) if number.as_f64() == Some(0.0) => State::Zero,
        Kind::Array(items) if items.len() == 0 => State::Empty,
        Kind::Object(members) if members.len() == 0 => State::Empty,
        _ => return State::Value,
    };
    let is_member = || shape.enumeration.as_ref().is_some_and(|enumeration| enumeration.member(value).is_some());
    if unusual == State::Value || is_member() { State::Value } else { unusual }
}

fn text_state(fields: &Fields, shape: &Shape, text: &str) -> State {
    let text = text.trim();
    if text.is_empty() {
        State::Empty
    } else if shape.decimal && text.parse() == Ok(0.0) {
        State::Zero
    } else if shape.enumeration.is_none() && fields.placeholders.contains(text) {
        State::Placeholder
    } else {
        State::Value
    }
}
