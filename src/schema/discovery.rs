//! Fields learned from the outputs of a cohort that has no schema on file.
//!
//! Keys can be personal data. One that does not look like a field name is a map's key, `*`. One that does is a
//! candidate, and is admitted, which lets it be a label, once it has recurred across many events.

use super::OVERFLOW;
use super::fields::{Array, FieldId, Fields, Object, Properties, ROOT, Shape, State, child_path, item_path};
use super::vocabulary::Placeholders;
use crate::json::{Json, same_text};

const EVENTS_TO_ADMIT: u32 = 30;
/// A full tree drops its candidates, but not before they have had the time to recur.
const EVENTS_BETWEEN_SWEEPS: u64 = 4 * EVENTS_TO_ADMIT as u64;
/// Takes the keys for which there is no room.
const NO_ROOM: FieldId = 1;

#[derive(Clone, Copy, Default)]
struct Sightings {
    events: u32,
    last_event: u64,
    /// How often it was an object, which is how often a key that is new there was missing.
    objects: u64,
}

pub struct Discovery {
    pub fields: Fields,
    /// The most fields that it may hold.
    pub capacity: usize,
    /// Slots of new fields that earlier events would have counted, and how often.
    pub missed: Vec<(u32, u64)>,
    /// Whether a field has been admitted or dropped since this was last cleared.
    pub changed: bool,
    sightings: Vec<Sightings>,
    /// The objects of the value that was last learned.
    objects_met: Vec<FieldId>,
    event: u64,
    last_sweep: u64,
    crowded: bool,
}

impl Default for Discovery {
    fn default() -> Self {
        let mut fields = Fields::new(Placeholders::new(None));
        fields.field(ROOT, OVERFLOW);
        let admitted = Sightings { events: EVENTS_TO_ADMIT, ..Sightings::default() };
        let sightings = vec![admitted; 2];
        Self {
            fields,
            capacity: 0,
            missed: Vec::new(),
            changed: false,
            sightings,
            objects_met: Vec::new(),
            event: 0,
            last_sweep: 0,
            crowded: false,
        }
    }
}

impl Discovery {
    /// How many fields it holds.
    pub fn size(&self) -> usize {
        self.sightings.len() - 2
    }

    pub fn is_admitted(&self, field: FieldId) -> bool {
        self.sightings[field as usize].events >= EVENTS_TO_ADMIT
    }

    pub fn admit_all(&mut self) {
        self.sightings.iter_mut().for_each(|sightings| sightings.events = EVENTS_TO_ADMIT);
        self.changed = true;
    }

    /// Call before each event. True if candidates were dropped, which renumbers fields and slots.
    pub fn begin_event(&mut self) -> bool {
        self.event += 1;
        let sweep = self.crowded && self.event - self.last_sweep >= EVENTS_BETWEEN_SWEEPS;
        if sweep {
            self.drop_candidates();
        }
        sweep
    }

    pub fn drop_candidates(&mut self) {
        let mut kept = Self { capacity: self.capacity, event: self.event, last_sweep: self.event, ..Self::default() };
        for (id, field) in self.fields.iter().filter(|(id, _)| self.is_admitted(*id)) {
            let parent = kept.fields.id(&self.fields[field.parent].path).unwrap_or(ROOT);
            let new = kept.fields.field(parent, &field.path) as usize;
            kept.sightings.resize(kept.sightings.len().max(new + 1), Sightings::default());
            kept.sightings[new] = self.sightings[id as usize];
        }
        kept.fields.root = kept.copy(self, &self.fields.root).expect("the root is admitted");
        kept.changed = true;
        *self = kept;
    }

    fn copy(&mut self, old: &Self, shape: &Shape) -> Option<Shape> {
        let mut copy = self.fields.leaf(self.fields.id(&old.fields[shape.field].path)?);
        if let Some(Object::Plain(properties)) = old.fields.object(shape) {
            let mut kept = Properties::default();
            for (key, child) in &properties.list {
                if let Some(child) = self.copy(old, child) {
                    kept.push(key, child);
                }
            }
            kept.rest =
                properties.rest.as_ref().filter(|rest| rest.field != NO_ROOM).and_then(|rest| self.copy(old, rest));
            copy.object = Some(self.fields.objects.len() as u32);
            self.fields.objects.push(Object::Plain(kept));
        }
        if let Some(rest) = old.fields.array(shape).and_then(|array| self.copy(old, &array.rest)) {
            copy.array = Some(self.fields.arrays.len() as u32);
            self.fields.arrays.push(Array { prefix: Vec::new(), rest });
        }
        Some(copy)
    }

    /// Adds what is new in an output, so that the ordinary walk can observe it.
    pub fn learn(&mut self, output: Json<'_>) {
        self.objects_met.clear();
        self.fields.root = self.learn_value(self.fields.root.clone(), output);
    }

    /// The output that was last learned has been walked, so a key that is learned later was missing from it.
    pub fn mark_observed(&mut self) {
        self.objects_met.drain(..).for_each(|field| self.sightings[field as usize].objects += 1);
    }

    /// The field at a path that the producer named, where None is an index.
    pub fn mention<'a>(&mut self, steps: impl Iterator<Item = Option<&'a str>>) -> FieldId {
        steps.fold(ROOT, |parent, key| {
            let path = &self.fields[parent].path;
            let path =
                key.map_or_else(|| item_path(path), |key| child_path(path, Some(key).filter(|key| is_name(key))));
            let field = if parent == NO_ROOM { NO_ROOM } else { self.add(parent, &path).field };
            self.sight(field);
            field
        })
    }

    fn sight(&mut self, field: FieldId) {
        let sightings = &mut self.sightings[field as usize];
        if sightings.events < EVENTS_TO_ADMIT && sightings.last_event != self.event {
            sightings.last_event = self.event;
            sightings.events += 1;
            self.changed |= sightings.events == EVENTS_TO_ADMIT;
        }
    }

    fn add(&mut self, parent: FieldId, path: &str) -> Shape {
        if self.fields.id(path).is_none() && self.size() >= self.capacity {
            self.crowded = true;
            return self.fields.leaf(NO_ROOM);
        }
        let field = self.fields.field(parent, path);
        self.sightings.resize(self.fields.list.len(), Sightings::default());
        self.fields.leaf(field)
    }

    fn learn_value(&mut self, mut shape: Shape, value: Json<'_>) -> Shape {
        self.sight(shape.field);
        if shape.field == NO_ROOM {
            return shape;
        }
        if value.is_object() {
            let index = *shape.object.get_or_insert_with(|| {
                self.fields.objects.push(Object::Plain(Properties::default()));
                self.fields.objects.len() as u32 - 1
            });
            self.learn_members(shape.field, index as usize, value);
        } else if value.items().len() > 0 {
            let known = shape.array.map(|index| self.fields.arrays[index as usize].rest.clone());
            let first = known.unwrap_or_else(|| self.add(shape.field, &item_path(&self.fields[shape.field].path)));
            let rest = value.items().fold(first, |item, value| self.learn_value(item, value));
            let array = Array { prefix: Vec::new(), rest };
            match shape.array {
                Some(index) => self.fields.arrays[index as usize] = array,
                None => {
                    shape.array = Some(self.fields.arrays.len() as u32);
                    self.fields.arrays.push(array);
                }
            }
        }
        shape
    }

    fn learn_members(&mut self, parent: FieldId, object: usize, value: Json<'_>) {
        for (expected, (key, member)) in value.members().enumerate() {
            let properties = self.properties(object);
            let in_order = properties.list.get(expected).is_some_and(|(known, _)| same_text(known, key));
            let position = if in_order { Some(expected) } else { properties.position(key) };
            match position.or_else(|| self.add_property(parent, object, key)) {
                Some(position) if member.is_object() || member.is_array() => {
                    let shape = self.properties(object).list[position].1.clone();
                    let learned = self.learn_value(shape, member);
                    self.properties(object).list[position].1 = learned;
                }
                Some(position) => {
                    let field = self.properties(object).list[position].1.field;
                    self.sight(field);
                }
                None => {
                    let rest = self.properties(object).rest.take().unwrap_or_else(|| match is_name(key) {
                        true => self.fields.leaf(NO_ROOM),
                        false => self.add(parent, &child_path(&self.fields[parent].path, None)),
                    });
                    let learned = self.learn_value(rest, member);
                    self.properties(object).rest = Some(learned);
                }
            }
        }
        self.objects_met.push(parent);
    }

    fn add_property(&mut self, parent: FieldId, object: usize, key: &str) -> Option<usize> {
        let shape = is_name(key).then(|| self.add(parent, &child_path(&self.fields[parent].path, Some(key))));
        let shape = shape.filter(|shape| shape.field != NO_ROOM)?;
        // Once keys have gone to the overflow, one that is new here may have been there before.
        let missed = if self.crowded || self.last_sweep > 0 { 0 } else { self.sightings[parent as usize].objects };
        self.missed.extend((missed > 0).then_some((shape.slot(State::Missing), missed)));
        let properties = self.properties(object);
        properties.push(key, shape);
        Some(properties.list.len() - 1)
    }

    fn properties(&mut self, object: usize) -> &mut Properties {
        match &mut self.fields.objects[object] {
            Object::Plain(properties) => properties,
            Object::Union(_) => unreachable!("discovery makes no unions"),
        }
    }
}

/// Not an address, a person's full name, a date or an id.
fn is_name(key: &str) -> bool {
    key.len() <= 64
        && key != OVERFLOW
        && key.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && key.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-')
        && key.chars().filter(|c| c.is_numeric()).count() <= 4
}
