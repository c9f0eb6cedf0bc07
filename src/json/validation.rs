//! Lets the `jsonschema` crate validate a [`Json`] where it lies.

use std::borrow::Cow;

use jsonschema::JsonType;
use jsonschema::json::{self as validated, NodeIdentity};
use jsonschema_value::LazyInstance;
use serde_json::{Number, Value};

use super::{Items, Json, Kind, Members, Text, same_text};

pub struct Tape;

pub type Validator = jsonschema::Validator<Tape>;

impl validated::Json for Tape {
    type Node<'a> = Json<'a>;
    type PreparedKey = Box<str>;
    type StringBuffer = ();

    // A lookup is a pass over the members, so one pass for all properties always wins.
    const KEYS_PER_LOOKUP: usize = 1 << 16;
    const MEMBERS_PER_PROPERTY: usize = 1 << 16;
    const ACYCLIC: bool = true;

    fn prepare_key(key: &str) -> Box<str> {
        key.into()
    }

    fn with_string_node<T>((): &mut (), string: &str, read: impl FnOnce(Json<'_>) -> T) -> T {
        read(Text::new(string).json())
    }
}

impl<'a> validated::Node<'a, Tape> for Json<'a> {
    type Object = Self;
    type Array = Self;
    type Number = Number;

    #[inline]
    fn as_object(&self) -> Option<Self> {
        self.is_object().then_some(*self)
    }

    #[inline]
    fn as_array(&self) -> Option<Self> {
        self.is_array().then_some(*self)
    }

    #[inline]
    fn as_string(&self) -> Option<Cow<'a, str>> {
        self.str().map(Cow::Borrowed)
    }

    #[inline]
    fn as_number(&self) -> Option<Number> {
        if let Kind::Number(number) = self.kind() { Some(number) } else { None }
    }

    #[inline]
    fn as_boolean(&self) -> Option<bool> {
        self.bool()
    }

    #[inline]
    fn is_null(&self) -> bool {
        Json::is_null(*self)
    }

    #[inline]
    fn json_type(&self) -> JsonType {
        match self.kind() {
            Kind::Null => JsonType::Null,
            Kind::Bool(_) => JsonType::Boolean,
            Kind::Number(_) => JsonType::Number,
            Kind::String(_) => JsonType::String,
            Kind::Array(_) => JsonType::Array,
            Kind::Object(_) => JsonType::Object,
        }
    }

    #[inline]
    fn equals_value(&self, expected: &Value) -> bool {
        self.equals(expected)
    }

    fn to_value(&self) -> Cow<'a, Value> {
        Cow::Owned(Json::to_value(*self))
    }

    /// An error keeps only whether its value was null: a copy would be slow, and is document content.
    fn lazy_value(&self) -> LazyInstance<'a> {
        LazyInstance::Ready(Cow::Owned(if Json::is_null(*self) { Value::Null } else { Value::Bool(true) }))
    }

    fn identity(&self) -> Option<NodeIdentity> {
        Some(NodeIdentity::new(self.0.as_ptr().addr()))
    }
}

impl<'a> validated::Object<'a, Tape> for Json<'a> {
    type Node = Self;
    type MemberName = &'a str;
    type MembersIter = Members<'a>;

    #[inline]
    fn len(&self) -> usize {
        Json::members(*self).len()
    }

    /// The first of a repeated key will do: the judge removes repeats before it validates.
    #[inline]
    fn get(&self, key: &Box<str>) -> Option<Self> {
        Json::members(*self).find(|(name, _)| same_text(name, key)).map(|(_, value)| value)
    }

    #[inline]
    fn members(&self) -> Members<'a> {
        Json::members(*self)
    }
}

impl<'a> validated::Array<'a, Tape> for Json<'a> {
    type Node = Self;
    type ElementsIter = Items<'a>;

    #[inline]
    fn len(&self) -> usize {
        self.items().len()
    }

    #[inline]
    fn elements(&self) -> Items<'a> {
        self.items()
    }
}
