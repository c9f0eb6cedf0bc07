//! A linked schema into its [`Fields`].

use std::cell::OnceCell;

use anyhow::{Result, anyhow, ensure};
use compact_str::CompactString;
use jsonschema::{JsonType, JsonTypeSet, Registry};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::ValidatorOptions;
use super::alternatives::{Alternative, Part, expand};
use super::checks::Checks;
use super::fields::{
    Array, Branch, Enumeration, FieldId, Fields, Member, Object, OtherKind, Properties, ROOT, Shape, SlotKind, Union,
    child_path, item_path,
};
use super::vocabulary::{MemberWords, Placeholders};
use crate::json::{MAX_DEPTH, Validator};

/// Fields, with one that several branches declare counted in each.
const MAX_SHAPES: usize = 50_000;
const BASE_URI: &str = "urn:driftwatch:schema";

pub(super) fn fields(root: &Value, checks: &Checks, options: &ValidatorOptions) -> Result<Fields> {
    let mut compiler = Compiler {
        root,
        options,
        registry: OnceCell::new(),
        words: MemberWords::new(checks.catch_all.as_ref(), &checks.abstentions),
        fields: Fields::new(Placeholders::new(checks.placeholders.as_ref())),
        open: Vec::new(),
        shapes: 0,
    };
    let alternatives = expand(root, vec![Part { schema: root, pointer: String::new() }])?;
    let says_nothing = |one: &Alternative| {
        one.types().is_none() && one.members().is_none() && one.keys().is_empty() && one.item(0).is_empty()
    };
    ensure!(!alternatives.iter().any(says_nothing), "it would accept everything: it names no type, property or enum");
    compiler.fields.root = compiler.shape(ROOT, &alternatives)?;
    Ok(compiler.fields)
}

/// A container's type, and the subschemas that describe it in each alternative.
type Identity = (JsonType, Vec<Vec<*const Value>>);

struct Compiler<'a> {
    root: &'a Value,
    options: &'a ValidatorOptions<'a>,
    registry: OnceCell<Registry<'a>>,
    words: MemberWords,
    fields: Fields,
    /// The containers that the current field is inside. Meeting one again is a recursion, which folds onto it.
    open: Vec<(Identity, u32)>,
    shapes: usize,
}

impl<'a> Compiler<'a> {
    fn shape(&mut self, field: FieldId, alternatives: &[Alternative<'a>]) -> Result<Shape> {
        self.shapes += 1;
        ensure!(self.shapes <= MAX_SHAPES, "it has more than {MAX_SHAPES} fields once its `$ref`s are written out");
        ensure!(self.open.len() <= MAX_DEPTH, "its fields nest more than {MAX_DEPTH} deep");
        let named = || alternatives.iter().filter_map(Alternative::types).flat_map(|types| types.iter());
        let names = |kind| named().any(|named| named == kind);
        let types = &mut self.fields.list[field as usize].types;
        *types = named().fold(*types, JsonTypeSet::insert);
        let mut shape = self.fields.leaf(field);

        shape.decimal = names(JsonType::String) && (names(JsonType::Number) || names(JsonType::Integer));
        shape.enumeration = self.enumeration(field, alternatives).map(Box::new);
        shape.object = self.container(JsonType::Object, field, alternatives)?;
        shape.array = self.container(JsonType::Array, field, alternatives)?;
        Ok(shape)
    }

    /// The shape of a value that passes all the parts of any one of `ways`.
    fn child(&mut self, parent: FieldId, path: &str, ways: Vec<Vec<Part<'a>>>) -> Result<Shape> {
        let mut alternatives = Vec::new();
        for parts in ways {
            alternatives.extend(expand(self.root, parts)?);
        }
        let field = self.fields.field(parent, path);
        self.shape(field, &alternatives)
    }

    fn container(&mut self, kind: JsonType, field: FieldId, alternatives: &[Alternative<'a>]) -> Result<Option<u32>> {
        let (mut containers, mut described) = (Vec::new(), Vec::new());
        for alternative in alternatives {
            let Some(parts) = alternative.describing(kind) else { continue };
            let parts: Vec<*const Value> = parts.iter().map(|part| std::ptr::from_ref(part.schema)).collect();
            if !described.contains(&parts) {
                containers.push(alternative);
                described.push(parts);
            }
        }
        if containers.is_empty() {
            return Ok(None);
        }
        let identity = (kind, described);
        if let Some((_, index)) = self.open.iter().find(|(open, _)| *open == identity) {
            return Ok(Some(*index));
        }
        // The place is taken first, so that a recursion can name it.
        let index = if kind == JsonType::Object {
            self.fields.objects.push(Object::Plain(Properties::default()));
            self.fields.objects.len() - 1
        } else {
            self.fields.arrays.push(Array { prefix: Vec::new(), rest: self.fields.leaf(field) });
            self.fields.arrays.len() - 1
        };
        self.open.push((identity, index as u32));
        match (kind, containers.as_slice()) {
            (JsonType::Object, [only]) => {
                self.fields.objects[index] = Object::Plain(self.properties(field, only, None)?)
            }
            (JsonType::Object, branches) => self.fields.objects[index] = Object::Union(self.union(field, branches)?),
            (_, arrays) => self.fields.arrays[index] = self.array(field, arrays)?,
        }
        self.open.pop();
        Ok(Some(index as u32))
    }

    fn array(&mut self, field: FieldId, arrays: &[&Alternative<'a>]) -> Result<Array> {
        let path = item_path(&self.fields[field].path);
        let length = arrays.iter().map(|array| array.tuple_length()).max().unwrap_or(0);
        let mut at = |index| self.child(field, &path, arrays.iter().map(|array| array.item(index)).collect());
        Ok(Array { prefix: (0..length).map(&mut at).collect::<Result<_>>()?, rest: at(length)? })
    }

    fn properties(
        &mut self,
        field: FieldId,
        object: &Alternative<'a>,
        tag: Option<&(CompactString, Shape)>,
    ) -> Result<Properties> {
        let parent = self.fields[field].path.clone();
        let mut properties = Properties::default();
        for key in object.keys() {
            let shape = match tag {
                Some((discriminant, shape)) if **discriminant == *key => shape.clone(),
                _ => self.child(field, &child_path(&parent, Some(key)), vec![object.property(key)])?,
            };
            properties.push(key, shape);
        }
        let map_values = object.map_values();
        if !map_values.is_empty() {
            properties.rest = Some(self.child(field, &child_path(&parent, None), map_values)?);
        }
        Ok(properties)
    }

    fn union(&mut self, field: FieldId, objects: &[&Alternative<'a>]) -> Result<Union> {
        let mut union = Union { branches: Vec::new(), discriminant: None, untaken: Properties::default() };
        let mut tags = vec![Vec::new(); objects.len()];
        if let Some((key, found)) = objects[0].keys().into_iter().find_map(|key| Some((key, self.tags(objects, key)?)))
        {
            let path = child_path(&self.fields[field].path, Some(key));
            let shape = self.child(field, &path, objects.iter().map(|object| object.property(key)).collect())?;
            union.untaken.push(key, shape);
            (union.discriminant, tags) = (Some(key.into()), found);
        }
        for (object, tags) in objects.iter().zip(tags) {
            let untagged = union.discriminant.is_none();
            let declines = object.titles().find_map(|title| self.words.abstention(title)).filter(|_| untagged);
            union.branches.push(Branch {
                properties: self.properties(field, object, union.untaken.list.first())?,
                tags,
                required: object.required(),
                chosen: object.chosen.clone(),
                validator: untagged.then(|| self.validator(object)).transpose()?,
                abstention: declines.map(|kind| self.fields.slot(field, SlotKind::Abstention(kind))),
            });
        }
        Ok(union)
    }

    /// Each branch's values of a key, if they tell the branches apart.
    fn tags(&self, objects: &[&Alternative<'a>], key: &str) -> Option<Vec<Vec<Value>>> {
        let mut tags: Vec<Vec<Value>> = Vec::new();
        for object in objects {
            let mut own = Vec::new();
            for alternative in expand(self.root, object.property(key)).ok()? {
                own.extend(alternative.members()?.into_iter().cloned());
            }
            if tags.iter().flatten().any(|taken| own.contains(taken)) {
                return None;
            }
            tags.push(own);
        }
        Some(tags)
    }

    fn validator(&self, branch: &Alternative<'a>) -> Result<Validator> {
        if self.registry.get().is_none() {
            _ = self.registry.set(Registry::new().add(BASE_URI, self.root)?.prepare()?);
        }
        let escaped = |step: &str| utf8_percent_encode(step, NON_ALPHANUMERIC).to_string();
        let reference = |pointer: &str| {
            let steps: Vec<String> = pointer.split('/').map(escaped).collect();
            json!({ "$ref": format!("{BASE_URI}#{}", steps.join("/")) })
        };
        let first = branch.parts.first().map(|part| &part.pointer).filter(|_| branch.chosen.is_empty());
        let all: Vec<Value> = branch.chosen.iter().chain(first).map(|pointer| reference(pointer)).collect();
        let options = self.options.clone().with_registry(self.registry.get().expect("set above"));
        options.build(&json!({ "allOf": all })).map_err(|error| anyhow!("{error}"))
    }

    fn enumeration(&mut self, field: FieldId, alternatives: &[Alternative<'a>]) -> Option<Enumeration> {
        let (mut values, mut open_to) = (Vec::new(), JsonTypeSet::empty());
        for alternative in alternatives {
            match alternative.members() {
                Some(members) => values.extend(members.into_iter().filter(|member| !member.is_null())),
                None => {
                    open_to =
                        alternative.types().unwrap_or(JsonTypeSet::all()).iter().fold(open_to, JsonTypeSet::insert)
                }
            }
        }
        if values.is_empty() {
            return None;
        }
        let mut slot = |kind| self.fields.slot(field, kind);
        let mut enumeration = Enumeration {
            members: Vec::new(),
            by_text: Default::default(),
            lowercase: Default::default(),
            open_to,
            miscased: slot(SlotKind::Other(OtherKind::Miscased)),
            unlisted: slot(SlotKind::Other(OtherKind::Unlisted)),
        };
        for value in values {
            let label = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            let mut slots = vec![slot(SlotKind::Member(label.as_str().into()))];
            slots.extend(self.words.is_catch_all(&label).then(|| slot(SlotKind::Other(OtherKind::Declared))));
            slots.extend(self.words.abstention(&label).map(|kind| slot(SlotKind::Abstention(kind))));
            if value.is_string() {
                enumeration.lowercase.insert(label.to_lowercase());
                enumeration.by_text.insert(label.into(), enumeration.members.len());
            }
            enumeration.members.push(Member { value: value.clone(), slots });
        }
        Some(enumeration)
    }
}
