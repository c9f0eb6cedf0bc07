//! One pass over an output that observes every field.

use jsonschema::json::Node;
use jsonschema::{JsonType, JsonTypeSet};
use serde_json::Number;
use smallvec::SmallVec;

use super::verdict::{CheckResult, Verdict};
use crate::json::{Json, Kind, Members, same_text};
use crate::schema::{Check, Enumeration, FieldId, Fields, Object, Properties, Shape, State};

/// The longest value outside an enum that is kept for the status page, and how many of them for one event.
const UNLISTED_BYTES: usize = 40;
const UNLISTED_VALUES: usize = 8;
/// Past this, a reader in JavaScript or with floats changes an integer's digits.
const LARGEST_SAFE: u64 = 1 << 53;

/// A value that a check of the source reads.
pub(super) struct Quote<'a> {
    pub field: FieldId,
    pub value: Json<'a>,
    /// The nearest object around it, whose `source` says where it is from.
    pub parent: Json<'a>,
}

type Quotes<'a> = SmallVec<[Quote<'a>; 2]>;

pub(super) struct Walk<'w, 'a> {
    fields: &'w Fields,
    verdict: &'w mut Verdict,
    quotes: Quotes<'a>,
    repeated_key: bool,
}

impl<'w, 'a> Walk<'w, 'a> {
    /// None if an object repeats a key, which spoils the observations.
    pub fn observe(fields: &'w Fields, output: Json<'a>, verdict: &'w mut Verdict) -> Option<Quotes<'a>> {
        let mut walk = Self { fields, verdict, quotes: Quotes::new(), repeated_key: false };
        // The root is no field: only what is below it is observed.
        walk.descend(&fields.root, output, output);
        (!walk.repeated_key).then_some(walk.quotes)
    }

    #[inline(always)]
    fn visit(&mut self, shape: &Shape, value: Json<'a>, parent: Json<'a>) {
        let state = state(self.fields, shape, value);
        self.verdict.slots.push(shape.slot(state));
        if state == State::Null {
            return;
        }
        let is_free_text = shape.enumeration.as_ref().is_none_or(|enumeration| self.count_member(enumeration, value));
        if value.is_object() || value.is_array() {
            return self.descend(shape, value, parent);
        }
        if self.fields.reads_text(shape.field) && (is_free_text || self.must_be_in_source(shape, value)) {
            self.quotes.push(Quote { field: shape.field, value, parent });
        }
        self.check_number(shape, value);
    }

    /// An enum's member is no quote, but may be declared to come from the source, unless it declines to answer.
    fn must_be_in_source(&self, shape: &Shape, value: Json<'_>) -> bool {
        let member = shape.enumeration.as_ref().and_then(|enumeration| enumeration.member(value));
        self.fields[shape.field].checks.in_source == Some(true) && member.is_none_or(|member| member.slots.len() == 1)
    }

    #[inline(never)]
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

    #[inline(never)]
    fn other_members(
        &mut self,
        shape: &Shape,
        properties: &Properties,
        done: usize,
        members: Members<'a>,
        object: Json<'a>,
    ) {
        let mut seen = SmallVec::<[bool; 64]>::from_elem(false, properties.list.len());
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

    /// True if the value is none of the enum's business: of another type that the schema allows.
    fn count_member(&mut self, enumeration: &Enumeration, value: Json<'a>) -> bool {
        if let Some(member) = enumeration.member(value) {
            member.slots.iter().for_each(|slot| self.verdict.slots.push(*slot));
            return false;
        }
        let (kind, open) = (value.json_type(), enumeration.open_to);
        let is_allowed = open.contains(kind) || (kind == JsonType::Number && open.contains(JsonType::Integer));
        if !is_allowed {
            self.count_outsider(enumeration, value);
        }
        is_allowed
    }

    #[cold]
    fn count_outsider(&mut self, enumeration: &Enumeration, value: Json<'a>) {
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

    #[inline(always)]
    fn check_number(&mut self, shape: &Shape, value: Json<'_>) {
        if let Kind::Number(number) = value.kind()
            && number.as_f64().is_some_and(|size| size.abs() >= LARGEST_SAFE as f64)
            && is_unsafe_integer(&number, self.fields[shape.field].types)
        {
            self.verdict.check(Check::SafeInteger, shape.field, CheckResult::Fail);
        }
    }

    /// What the schema does not describe is charged to the nearest field.
    fn check_unobserved(&mut self, shape: &Shape, value: Json<'_>) {
        value.descendants().for_each(|inner| self.check_number(shape, inner));
    }
}

/// Past 64 bits the parser has made it a float, and only the schema or its many digits tell it from `6.02e23`.
#[cold]
fn is_unsafe_integer(huge: &Number, types: JsonTypeSet) -> bool {
    const DIGITS_OF_A_FLOAT: usize = 15;
    let many_digits = |float: f64| format!("{:e}", float.abs()).find('e') > Some(DIGITS_OF_A_FLOAT);
    match huge.as_i64() {
        Some(whole) => whole.unsigned_abs() > LARGEST_SAFE,
        None if huge.is_u64() => true,
        None => {
            !types.contains(JsonType::Number)
                && (types.contains(JsonType::Integer) || huge.as_f64().is_some_and(many_digits))
        }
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

#[inline(never)]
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
