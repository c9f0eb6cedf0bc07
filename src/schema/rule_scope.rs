//! An event's JSON as the values that a rule reads.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use cel::common::traits::{Container, Indexer, Iterable, Sizer};
use cel::common::types::{CelBool, CelDouble, CelInt, CelList, CelMap, CelNull, CelString, Type};
use cel::common::value::{CowVal, Val};
use cel::{Context, ExecutionError, Value};

use super::rules::{ENVIRONMENT, Rule};
use crate::json::{Json, Kind};

/// A rule may read an object once for each item of a list. Past this many values, its members are converted only once.
const SMALL_OBJECT: usize = 256;

/// One event's variables.
pub struct RuleScope<'a>(Context<'a, 'a>);

impl<'a> RuleScope<'a> {
    pub fn new(rules: &[Rule], output: Json<'a>, context: Option<Json<'a>>) -> Self {
        // A map that a rule writes out equals only another of CEL's own.
        let value = if rules.iter().any(|rule| rule.has_map) { whole_value } else { value };
        let mut scope = Context::with_env(Arc::clone(&ENVIRONMENT));
        scope.add_variable_as_val("output", value(output));
        if let Some(context) = context {
            scope.add_variable_as_val("context", value(context));
        }
        Self(scope)
    }

    /// None if the rule cannot be evaluated, or gives anything but true or false.
    pub fn holds(&self, rule: &Rule) -> Option<bool> {
        match self.0.resolve(&rule.expression) {
            Ok(Value::Bool(holds)) => Some(holds),
            _ => None,
        }
    }
}

fn value<'a>(json: Json<'a>) -> Box<dyn Val + 'a> {
    match json.kind() {
        Kind::Null => Box::new(CelNull),
        Kind::Bool(value) => Box::new(CelBool::from(value)),
        Kind::Number(number) => match number.as_i64() {
            Some(whole) => Box::new(CelInt::from(whole)),
            None => Box::new(CelDouble::from(number.as_f64().unwrap_or(f64::NAN))),
        },
        Kind::String(text) => Box::new(CelString::from(text)),
        Kind::Array(items) => Box::new(CelList::from(items.map(value).collect::<Vec<_>>())),
        Kind::Object(_) => Box::new(LazyObject { json, whole: OnceLock::new() }),
    }
}

fn whole_value<'a>(json: Json<'a>) -> Box<dyn Val + 'a> {
    match json.kind() {
        Kind::Array(items) => Box::new(CelList::from(items.map(whole_value).collect::<Vec<_>>())),
        Kind::Object(_) => Box::new(map(json, whole_value)),
        _ => value(json),
    }
}

fn map<'a>(object: Json<'a>, value: fn(Json<'a>) -> Box<dyn Val + 'a>) -> CelMap<'a> {
    CelMap::from(object.members().map(|(key, member)| (key.into(), value(member))).collect::<HashMap<_, _>>())
}

/// An object whose members become CEL values only when a rule reads them.
#[derive(Debug)]
struct LazyObject<'a> {
    json: Json<'a>,
    whole: OnceLock<CelMap<'a>>,
}

impl<'a> LazyObject<'a> {
    fn whole(&self) -> &CelMap<'a> {
        self.whole.get_or_init(|| map(self.json, value))
    }

    fn is_large(&self) -> bool {
        self.json.descendants().len() > SMALL_OBJECT
    }

    fn member(&self, key: &dyn Val) -> Result<Json<'a>, ExecutionError> {
        let key = key.downcast_ref::<CelString>().map(CelString::inner);
        key.and_then(|key| self.json.member(key)).ok_or_else(|| ExecutionError::no_such_key(key.unwrap_or_default()))
    }
}

impl Val for LazyObject<'_> {
    fn get_type(&self) -> &Type {
        Self::cel_type()
    }

    fn cel_type() -> &'static Type {
        <CelMap<'static> as Val>::cel_type()
    }

    fn as_container(&self) -> Option<&dyn Container> {
        if self.is_large() { self.whole().as_container() } else { Some(self) }
    }

    fn as_indexer<'b, 'v>(&'b self) -> Option<&'b (dyn Indexer + 'v)>
    where
        Self: 'v,
    {
        if self.is_large() { self.whole().as_indexer() } else { Some(self) }
    }

    fn into_indexer<'v>(self: Box<Self>) -> Option<Box<dyn Indexer + 'v>>
    where
        Self: 'v,
    {
        Some(self)
    }

    fn as_iterable<'b, 'v>(&'b self) -> Option<&'b (dyn Iterable + 'v)>
    where
        Self: 'v,
    {
        self.whole().as_iterable()
    }

    fn as_sizer(&self) -> Option<&dyn Sizer> {
        self.whole().as_sizer()
    }

    fn equals(&self, other: &dyn Val) -> bool {
        let Some(members) = other.as_indexer().filter(|_| other.get_type() == self.get_type()) else { return false };
        let same = |(key, own)| members.get(&CelString::from(key)).is_ok_and(|theirs| value(own).equals(&*theirs));
        let size = other.as_sizer().map(|sizer| *sizer.size().inner());
        size == Some(self.json.members().len() as i64) && self.json.members().all(same)
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v>
    where
        Self: 'v,
    {
        value(self.json)
    }
}

impl Container for LazyObject<'_> {
    fn contains(&self, key: &dyn Val) -> Result<bool, ExecutionError> {
        Ok(self.member(key).is_ok())
    }
}

impl Indexer for LazyObject<'_> {
    fn get<'b, 'v>(&'b self, key: &dyn Val) -> Result<CowVal<'b, 'v>, ExecutionError>
    where
        Self: 'v,
    {
        Ok(CowVal::Owned(value(self.member(key)?)))
    }

    fn steal<'v>(self: Box<Self>, key: &dyn Val) -> Result<Box<dyn Val + 'v>, ExecutionError>
    where
        Self: 'v,
    {
        Ok(value(self.member(key)?))
    }
}
