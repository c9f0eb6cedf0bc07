//! Where each key of an event is found in a topic that already exists.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use strum::{EnumCount, EnumString, VariantNames};

use super::Headers;
use crate::json::pointer_steps;

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumCount, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Key {
    Schema,
    SchemaVersion,
    Model,
    PromptVersion,
    Environment,
    Segment,
    Id,
    Timestamp,
    Output,
    FinishReason,
    Refusal,
    Error,
    OutputTokens,
    Response,
    MaxOutputTokens,
    LatencyMs,
    Repair,
    Valid,
    Errors,
    SourceText,
    Context,
    Expected,
}

#[derive(Clone, Debug)]
pub(super) enum Source {
    Pointer(Vec<String>),
    Header(String),
    Constant(String),
}

impl Source {
    /// Its value, if that comes from outside the message's JSON.
    pub fn text<'a, 'h: 'a>(&'a self, headers: Headers<'h>) -> Option<&'a str> {
        match self {
            Self::Pointer(_) => None,
            Self::Header(name) => headers(name),
            Self::Constant(value) => Some(value),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Mapping(pub(super) Vec<(Key, Source)>);

impl Mapping {
    pub fn new(sources: &BTreeMap<String, String>) -> Result<Self> {
        let entry = |(key, source): (&String, &String)| {
            let known = || format!("mapping.{key} is no event key; they are {}", Key::VARIANTS.join(", "));
            let source = match source.split_once(':') {
                _ if source == "message" => Source::Pointer(Vec::new()),
                _ if source.starts_with('/') => Source::Pointer(pointer_steps(source).map(Into::into).collect()),
                Some(("header", name)) => Source::Header(name.into()),
                Some(("const", value)) => Source::Constant(value.into()),
                _ => bail!("mapping.{key} must be /a/json/pointer, header:NAME, const:VALUE or message"),
            };
            Ok((key.parse().ok().with_context(known)?, source))
        };
        sources.iter().map(entry).collect::<Result<_>>().map(Self)
    }
}
