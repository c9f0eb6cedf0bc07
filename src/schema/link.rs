//! A schema and the files that it refers to, as one document in which every `$ref` is `#` or `#/$defs/N`.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};

use super::dialect::{self, Holds, WAS_NULLABLE, constrains, subschemas};
use super::source::Source;
use crate::json::pointer_step;

/// Subschemas, with every `$ref` written out. It bounds the work of validating one value.
const MAX_EXPANDED: u64 = 1_000_000;
const MAX_NESTING: usize = 200;
const FIRST_BRANCH: &str = "/anyOf/0";
/// Where definitions live and how they are addressed no longer matters once they are linked.
const DROPPED: [&str; 9] =
    ["$defs", "definitions", "defs", "$schema", "$id", "id", "$anchor", "$dynamicAnchor", "$recursiveAnchor"];

pub(super) struct Linked {
    pub schema: Value,
    /// The place of the root, then of each definition.
    origins: Vec<String>,
}

impl Linked {
    /// The file and pointer that a pointer into the linked schema came from.
    pub fn origin(&self, pointer: &str) -> String {
        let was_nullable = |at: &usize| self.schema.pointer(&format!("{}/{WAS_NULLABLE}", &pointer[..*at])).is_some();
        let added = pointer.rmatch_indices(FIRST_BRANCH).map(|(at, _)| at).filter(was_nullable);
        let pointer =
            &added.fold(pointer.to_owned(), |rest, at| [&rest[..at], &rest[at + FIRST_BRANCH.len()..]].concat());
        let defined = pointer.strip_prefix("/$defs/").and_then(|rest| {
            let (number, rest) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
            Some((number.parse().ok()?, rest))
        });
        let (number, rest): (usize, &str) = defined.unwrap_or((0, pointer));
        format!("{}{rest}", self.origins[number])
    }
}

/// What a `$ref` of a linked schema names.
pub(super) fn target<'a>(root: &'a Value, schema: &Value) -> Option<&'a Value> {
    root.pointer(schema.get("$ref")?.as_str()?.strip_prefix('#')?)
}

pub(super) fn link(source: &Source) -> Result<Linked> {
    if !constrains(&source.schema) {
        let cause =
            "it would accept everything: it has no `type`, `properties` or the like, and is in no known wrapper";
        return Err(source.refusal(&cause));
    }
    let root = Address { file: 0, pointer: String::new() };
    let mut linker =
        Linker { first: source, others: Vec::new(), numbers: HashMap::from([(root.clone(), 0)]), queue: vec![root] };
    let (mut bodies, mut origins) = (Vec::new(), Vec::new());
    while let Some(address) = linker.queue.get(bodies.len()).cloned() {
        let file = linker.file(address.file);
        origins.push(file.place(&address.pointer));
        let body = file.schema.pointer(&address.pointer).cloned().unwrap_or_default();
        bodies.push(linker.rewrite(body, &address)?);
    }
    let mut schema = bodies.remove(0);
    if !bodies.is_empty() {
        schema["$defs"] = (1..).map(|number: usize| number.to_string()).zip(bodies).collect();
    }
    Expansion { root: &schema, sizes: HashMap::new() }.size(&schema, 0).map_err(|error| source.refusal(&error))?;
    Ok(Linked { schema, origins })
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Address {
    file: usize,
    pointer: String,
}

impl Address {
    fn join(&self, step: &str) -> Self {
        Self { file: self.file, pointer: format!("{}/{}", self.pointer, pointer_step(step)) }
    }
}

struct Linker<'a> {
    first: &'a Source,
    others: Vec<Source>,
    numbers: HashMap<Address, usize>,
    queue: Vec<Address>,
}

impl Linker<'_> {
    fn file(&self, number: usize) -> &Source {
        number.checked_sub(1).map_or(self.first, |other| &self.others[other])
    }

    fn rewrite(&mut self, schema: Value, at: &Address) -> Result<Value> {
        let Value::Object(mut schema) = schema else { return Ok(schema) };
        schema.retain(|keyword, _| !DROPPED.contains(&keyword.as_str()));
        dialect::respell(&mut schema);
        for (keyword, value) in &mut schema {
            let at = at.join(keyword);
            *value = match (Holds::of(keyword, value), value.take()) {
                (None, Value::String(reference)) if keyword == "$ref" => {
                    let place = self.file(at.file).place(&at.pointer);
                    self.refer(&reference, at.file).context(place)?.into()
                }
                (Some(Holds::One), child) => self.rewrite(child, &at)?,
                (Some(Holds::List), Value::Array(list)) => (list.into_iter().enumerate())
                    .map(|(index, child)| self.rewrite(child, &at.join(&index.to_string())))
                    .collect::<Result<_>>()?,
                (Some(Holds::Named), Value::Object(named)) => (named.into_iter())
                    .map(|(name, child)| self.rewrite(child, &at.join(&name)).map(|child| (name, child)))
                    .collect::<Result<Map<_, _>>>()?
                    .into(),
                (_, other) => other,
            };
        }
        Ok(dialect::restructure(schema))
    }

    fn refer(&mut self, reference: &str, from: usize) -> Result<String> {
        let address = self.resolve(reference, from)?;
        let number = *self.numbers.entry(address.clone()).or_insert(self.queue.len());
        if number == self.queue.len() {
            self.queue.push(address);
        }
        Ok(if number == 0 { "#".into() } else { format!("#/$defs/{number}") })
    }

    fn resolve(&mut self, reference: &str, from: usize) -> Result<Address> {
        let (name, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let fragment = percent_decode_str(fragment).decode_utf8_lossy();
        let identified = |schema: &Value| schema.get("$id").and_then(Value::as_str) == Some(name);
        let embedded = if name.is_empty() { Some(String::new()) } else { find(&self.file(from).schema, &identified) };
        let (file, base) = match embedded {
            Some(pointer) => (from, pointer),
            None => (self.open(name, from)?, String::new()),
        };
        let schema = &self.file(file).schema;
        let pointer = if fragment.is_empty() || fragment.starts_with('/') {
            Some(format!("{base}{fragment}")).filter(|pointer| schema.pointer(pointer).is_some())
        } else {
            let anchors = ["$anchor", "$dynamicAnchor", "$id"];
            let names =
                |anchor: &Value| anchor.as_str().is_some_and(|anchor| anchor.trim_start_matches('#') == fragment);
            find(schema, &|schema| anchors.iter().filter_map(|key| schema.get(key)).any(names))
        };
        Ok(Address { file, pointer: pointer.ok_or_else(|| anyhow!("`{reference}` names nothing"))? })
    }

    fn open(&mut self, name: &str, from: usize) -> Result<usize> {
        let directory = &self.first.directory;
        let outside =
            || anyhow!("`{name}` is no file under {}, and a `$ref` may name nothing else", directory.display());
        let path: PathBuf = self.file(from).path.with_file_name(&*percent_decode_str(name).decode_utf8_lossy());
        let real = path.canonicalize().map_err(|_| outside())?;
        if !real.starts_with(directory.canonicalize()?) {
            return Err(outside());
        }
        let same = |number: &usize| self.file(*number).path.canonicalize().is_ok_and(|known| known == real);
        if let Some(number) = (0..=self.others.len()).find(same) {
            return Ok(number);
        }
        self.others.push(Source::read(&path, directory)?);
        Ok(self.others.len())
    }
}

fn find(schema: &Value, wanted: &dyn Fn(&Value) -> bool) -> Option<String> {
    if wanted(schema) {
        return Some(String::new());
    }
    subschemas(schema).into_iter().find_map(|(_, step, child)| Some(step + &find(child, wanted)?))
}

struct Expansion<'a> {
    root: &'a Value,
    /// By `$ref`. One that is still being measured is a recursion, and counts once.
    sizes: HashMap<&'a str, u64>,
}

impl<'a> Expansion<'a> {
    fn size(&mut self, schema: &'a Value, depth: usize) -> Result<u64> {
        ensure!(depth <= MAX_NESTING, "its subschemas and `$ref`s nest more than {MAX_NESTING} deep");
        let mut size = 1;
        if let (Some(reference), Some(target)) = (schema["$ref"].as_str(), target(self.root, schema)) {
            if !self.sizes.contains_key(reference) {
                self.sizes.insert(reference, 1);
                let measured = self.size(target, depth + 1)?;
                self.sizes.insert(reference, measured);
            }
            size += self.sizes[reference];
        }
        for (_, _, child) in subschemas(schema).into_iter().filter(|(keyword, ..)| *keyword != "$defs") {
            size += self.size(child, depth + 1)?;
        }
        if size > MAX_EXPANDED {
            bail!("its `$ref`s expand to more than {MAX_EXPANDED} subschemas");
        }
        Ok(size)
    }
}
