//! A schema version's fields, laid out so that judging an output needs no lookup by path.
//!
//! A [`Field`] is a path. A [`Shape`] is what may stand at one place; the branches of a union can give one field several.
//! A [`Slot`] is one thing that can be counted about a field, and its number indexes a cohort's counters.

use std::ops::Index;
use std::sync::Arc;

use compact_str::CompactString;
use foldhash::HashMap;
use jsonschema::JsonTypeSet;
use serde_json::Value;
use strum::{EnumIter, IntoEnumIterator, IntoStaticStr};

use super::checks::FieldChecks;
use super::vocabulary::{Abstention, Placeholders};
use crate::json::{Json, Validator, same_text};

pub type FieldId = u32;

/// The output as a whole.
pub const ROOT: FieldId = 0;
pub const ROOT_PATH: &str = "$";
/// A string field of one of these names holds a quote from the source.
const EVIDENCE_KEYS: [&str; 3] = ["evidence", "quote", "source_text"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum State {
    Value,
    Null,
    Missing,
    Empty,
    Zero,
    Placeholder,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum OtherKind {
    Declared,
    Miscased,
    Unlisted,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum SlotKind {
    State(State),
    Member(Arc<str>),
    Other(OtherKind),
    Abstention(Abstention),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Slot {
    pub field: FieldId,
    pub kind: SlotKind,
}

pub struct Field {
    pub path: Arc<str>,
    pub parent: FieldId,
    pub checks: FieldChecks,
    /// The types that its schemas name.
    pub types: JsonTypeSet,
    /// The slot of its first state; the other states follow.
    states: u32,
}

#[derive(Clone)]
pub struct Shape {
    pub field: FieldId,
    states: u32,
    /// Indexes into [`Fields::objects`] and [`Fields::arrays`], which is how a recursive schema folds.
    pub object: Option<u32>,
    pub array: Option<u32>,
    pub enumeration: Option<Box<Enumeration>>,
    /// The schema names both number and string, as for a decimal.
    pub decimal: bool,
}

impl Shape {
    #[inline]
    pub fn slot(&self, state: State) -> u32 {
        self.states + state as u32
    }
}

#[derive(Clone)]
pub struct Member {
    pub value: Value,
    /// Its own, then that of the catch-all or an abstention if it is one.
    pub slots: Vec<u32>,
}

#[derive(Clone)]
pub struct Enumeration {
    pub members: Vec<Member>,
    pub(super) by_text: HashMap<Box<str>, usize>,
    pub(super) lowercase: foldhash::HashSet<String>,
    /// Types that the schema allows beside the members; a value of one is not outside the enum.
    pub open_to: JsonTypeSet,
    pub miscased: u32,
    pub unlisted: u32,
}

impl Enumeration {
    #[inline]
    pub fn member(&self, value: Json<'_>) -> Option<&Member> {
        const FEW: usize = 8;
        match value.str() {
            Some(text) if self.members.len() > FEW => self.by_text.get(text).map(|index| &self.members[*index]),
            Some(text) => {
                self.members.iter().find(|member| member.value.as_str().is_some_and(|own| same_text(own, text)))
            }
            None => self.members.iter().find(|member| value.equals(&member.value)),
        }
    }

    pub fn has_in_another_case(&self, text: &str) -> bool {
        self.lowercase.contains(&text.to_lowercase())
    }
}

#[derive(Default)]
pub struct Properties {
    /// The keys lie in the list itself, so that a schema that is not in the cache is read in one run.
    pub list: Vec<(CompactString, Shape)>,
    index: HashMap<Box<str>, usize>,
    /// What any other key holds: the values of a map.
    pub rest: Option<Shape>,
}

impl Properties {
    pub(super) fn push(&mut self, key: &str, shape: Shape) {
        self.index.insert(key.into(), self.list.len());
        self.list.push((key.into(), shape));
    }

    #[inline]
    pub fn position(&self, key: &str) -> Option<usize> {
        self.index.get(key).copied()
    }

    pub fn declared(&self, key: &str) -> Option<&Shape> {
        self.position(key).map(|position| &self.list[position].1)
    }

    pub fn shape(&self, key: &str) -> Option<&Shape> {
        self.declared(key).or(self.rest.as_ref())
    }
}

pub struct Branch {
    pub properties: Properties,
    /// The discriminant's values that pick it.
    pub(super) tags: Vec<Value>,
    pub(super) required: Vec<String>,
    /// The pointers of the `anyOf` and `oneOf` branches that lead to it.
    pub chosen: Vec<String>,
    /// Where there is no discriminant, the first branch that the value passes is taken.
    pub(super) validator: Option<Validator>,
    /// Set if its title says that it declines to answer.
    pub abstention: Option<u32>,
}

pub struct Union {
    pub branches: Vec<Branch>,
    pub(super) discriminant: Option<Box<str>>,
    /// What is observed when no branch is taken: the discriminant, if there is one.
    pub untaken: Properties,
}

impl Union {
    pub fn branch(&self, value: Json<'_>) -> Option<&Branch> {
        let mut branches = self.branches.iter();
        if let Some(tag) = self.discriminant.as_ref().and_then(|key| value.member(key)) {
            return branches.find(|branch| branch.tags.iter().any(|known| tag.equals(known)));
        }
        // Branches that allow extra keys often all pass, so the closest fit is tried first.
        let misfit = |branch: &Branch| {
            let undeclared = value.members().filter(|(key, _)| branch.properties.shape(key).is_none()).count();
            undeclared + branch.required.iter().filter(|key| value.member(key).is_none()).count()
        };
        let mut ranked: Vec<(usize, &Branch)> = branches.map(|branch| (misfit(branch), branch)).collect();
        ranked.sort_by_key(|(misfit, _)| *misfit);
        let passes = |branch: &Branch| branch.validator.as_ref().is_some_and(|validator| validator.is_valid(value));
        let (closest, next) = (ranked[0], ranked[1]);
        let guess = (self.discriminant.is_none() || closest.0 < next.0).then_some(closest.1);
        ranked.into_iter().map(|(_, branch)| branch).find(|branch| passes(branch)).or(guess)
    }
}

pub enum Object {
    Plain(Properties),
    Union(Union),
}

impl Object {
    /// The properties of the branch that the value takes.
    #[inline]
    pub fn properties(&self, value: Json<'_>) -> &Properties {
        match self {
            Self::Plain(properties) => properties,
            Self::Union(union) => union.branch(value).map_or(&union.untaken, |branch| &branch.properties),
        }
    }

    /// The properties of every branch.
    pub fn all_properties(&self) -> Vec<&Properties> {
        match self {
            Self::Plain(properties) => vec![properties],
            Self::Union(union) => union.branches.iter().map(|branch| &branch.properties).collect(),
        }
    }
}

pub struct Array {
    /// A tuple's positions. They all share the field `[]`.
    pub prefix: Vec<Shape>,
    pub rest: Shape,
}

impl Array {
    #[inline]
    pub fn shape(&self, index: usize) -> &Shape {
        self.prefix.get(index).unwrap_or(&self.rest)
    }
}

pub struct Fields {
    pub root: Shape,
    pub objects: Vec<Object>,
    pub arrays: Vec<Array>,
    pub placeholders: Placeholders,
    pub slots: Vec<Slot>,

    pub(super) list: Vec<Field>,
    /// By field, and apart from the rest of it, which the walk then need not load.
    reads_text: Vec<bool>,
    by_path: HashMap<Arc<str>, FieldId>,
    slot_numbers: HashMap<Slot, u32>,
}

impl Index<FieldId> for Fields {
    type Output = Field;

    #[inline]
    fn index(&self, id: FieldId) -> &Field {
        &self.list[id as usize]
    }
}

impl Fields {
    pub(super) fn new(placeholders: Placeholders) -> Self {
        let root = Shape { field: ROOT, states: 0, object: None, array: None, enumeration: None, decimal: false };
        let mut fields = Self {
            root,
            objects: Vec::new(),
            arrays: Vec::new(),
            placeholders,
            slots: Vec::new(),

            list: Vec::new(),
            reads_text: Vec::new(),
            by_path: HashMap::default(),
            slot_numbers: HashMap::default(),
        };
        fields.field(ROOT, ROOT_PATH);
        fields
    }

    /// The root, then every field, each after its parent.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (FieldId, &Field)> {
        self.list.iter().enumerate().map(|(id, field)| (id as FieldId, field))
    }

    pub fn id(&self, path: &str) -> Option<FieldId> {
        self.by_path.get(path).copied()
    }

    /// A field, then each of its ancestors up to the root.
    pub fn lineage(&self, id: FieldId) -> impl Iterator<Item = FieldId> {
        std::iter::successors(Some(id), |id| (*id != ROOT).then(|| self[*id].parent))
    }

    pub fn object(&self, shape: &Shape) -> Option<&Object> {
        shape.object.map(|index| &self.objects[index as usize])
    }

    pub fn array(&self, shape: &Shape) -> Option<&Array> {
        shape.array.map(|index| &self.arrays[index as usize])
    }

    /// False if one of the keys is unknown to an object that lists its own.
    pub(super) fn may_hold(&self, shape: &Shape, keys: &[String]) -> bool {
        let (Some((key, below)), Some(object)) = (keys.split_first(), self.object(shape)) else { return true };
        let mut branches = object.all_properties().into_iter();
        branches.any(|branch| branch.shape(key).is_some_and(|child| self.may_hold(child, below)))
    }

    /// The field of that path, added if it is new.
    pub(super) fn field(&mut self, parent: FieldId, path: &str) -> FieldId {
        if let Some(id) = self.id(path) {
            return id;
        }
        let (field, path) = (self.list.len() as FieldId, Arc::<str>::from(path));
        let key = path.trim_end_matches("[]").rsplit('.').next().unwrap_or_default();
        let checks = FieldChecks { evidence: EVIDENCE_KEYS.contains(&key).then_some(true), ..FieldChecks::default() };
        self.reads_text.push(checks.reads_text());
        self.list.push(Field {
            path: path.clone(),
            parent,
            checks,
            types: JsonTypeSet::empty(),
            states: self.slots.len() as u32,
        });
        self.slots.extend(State::iter().map(|state| Slot { field, kind: SlotKind::State(state) }));
        self.by_path.insert(path, field);
        field
    }

    /// Whether a check of the source reads its values.
    #[inline]
    pub fn reads_text(&self, field: FieldId) -> bool {
        self.reads_text[field as usize]
    }

    pub(super) fn declare(&mut self, field: FieldId, checks: &FieldChecks) {
        let own = &mut self.list[field as usize].checks;
        own.overlay(checks);
        self.reads_text[field as usize] = own.reads_text();
    }

    /// A shape that says nothing of its value.
    pub(super) fn leaf(&self, field: FieldId) -> Shape {
        let states = self[field].states;
        Shape { field, states, object: None, array: None, enumeration: None, decimal: false }
    }

    pub(super) fn slot(&mut self, field: FieldId, kind: SlotKind) -> u32 {
        *self.slot_numbers.entry(Slot { field, kind }).or_insert_with_key(|slot| {
            self.slots.push(slot.clone());
            self.slots.len() as u32 - 1
        })
    }
}

/// The path of a key, or with none that of a map's values.
pub fn child_path(parent: &str, key: Option<&str>) -> String {
    let step = match key {
        None => "*".into(),
        Some(key) if key.is_empty() || key == ROOT_PATH || key.contains(['.', '[', '*', '"']) => {
            Value::from(key).to_string()
        }
        Some(key) => key.into(),
    };
    if parent == ROOT_PATH { step } else { format!("{parent}.{step}") }
}

pub fn item_path(parent: &str) -> String {
    format!("{}[]", if parent == ROOT_PATH { "" } else { parent })
}
