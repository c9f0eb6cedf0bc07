//! Bytes into an [`Event`]. The only module that knows a wire shape.

mod ending;
mod mapping;
mod producer_errors;
mod provider;
mod reader;
mod records;

use std::borrow::Cow;

use strum::{EnumIter, IntoStaticStr};

use crate::json::Json;

pub use ending::Ending;
pub use mapping::{Key, Mapping};
pub use producer_errors::{Dialect, ProducerError, Step, keyword};
pub use reader::{Headers, Reader};
pub use records::Records;

pub const COHORT_LABELS: [&str; 6] = ["schema", "schema_version", "model", "prompt_version", "environment", "segment"];

/// Why a message is no event. The text is shown to users, so it never quotes the message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumIter, IntoStaticStr, thiserror::Error)]
#[strum(serialize_all = "snake_case")]
pub enum Rejection {
    #[error("it has no content (a tombstone)")]
    Empty,
    #[error("it is larger than limits.message_bytes")]
    TooLarge,
    #[error("it is nested more than {} levels deep", crate::json::MAX_DEPTH)]
    TooDeep,
    #[error("it is Avro or Protobuf; only JSON is read, plain or with Confluent's framing")]
    AvroOrProtobuf,
    #[error("it is binary, not JSON")]
    Binary,
    #[error("it is not valid JSON (cut off, or with NaN, single quotes or a stray comma?)")]
    NotJson,
    #[error("it is JSON, but not an object")]
    NotAnObject,
    #[error("it has no `schema` key; if the name is elsewhere, use --map schema=SOURCE")]
    NoSchema,
}

/// A part of an event that could not be read. The event still counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Anomaly {
    UnknownFinishReason,
    UnknownResponseShape,
    UnreadableKey,
}

/// What the model said: raw text, or that text's JSON value.
#[derive(Clone, Debug)]
pub enum Answer<'a> {
    Text(Cow<'a, str>),
    Value(Json<'a>),
}

impl<'a> From<Json<'a>> for Answer<'a> {
    fn from(json: Json<'a>) -> Self {
        json.str().map_or(Self::Value(json), |text| Self::Text(text.into()))
    }
}

#[derive(Debug)]
pub struct ToolCall<'a> {
    pub name: &'a str,
    pub arguments: Answer<'a>,
}

/// How the last call went, from the flat keys or a provider's response.
#[derive(Debug, Default)]
pub struct Reply<'a> {
    /// The message's text. With no tool calls either, the content was withheld.
    pub message: Option<Answer<'a>>,
    pub tool_calls: Vec<ToolCall<'a>>,
    pub model: &'a str,
    pub finish: Ending,
    pub refused: bool,
    /// What an error, if there was one, reports.
    pub error: Option<Ending>,
    pub output_tokens: Option<u64>,
    pub reasoning_tokens: Option<u64>,
}

#[derive(Debug, Default)]
pub struct Repair<'a> {
    pub retries: u64,
    pub first_output: Option<Answer<'a>>,
    pub wasted_tokens: u64,
}

#[derive(Debug, Default)]
pub struct Event<'a> {
    /// In the order of [`COHORT_LABELS`].
    pub cohort: [Cow<'a, str>; 6],
    pub id: Option<Cow<'a, str>>,
    pub timestamp_ms: Option<i64>,
    pub reply: Reply<'a>,
    /// `max_output_tokens`, unless the token count may cover several calls and so cannot be held against it.
    pub budget: Option<u64>,
    pub latency_ms: Option<f64>,
    pub repair: Repair<'a>,
    /// The producer's verdict; a list of errors is a failing one.
    pub valid: Option<bool>,
    pub errors: Vec<ProducerError<'a>>,
    pub source_text: Option<Json<'a>>,
    pub context: Option<Json<'a>>,
    pub expected: Option<Json<'a>>,
    pub anomalies: Vec<Anomaly>,
}

impl Event<'_> {
    pub fn labels(&self) -> [&str; 6] {
        self.cohort.each_ref().map(|label| &**label)
    }
}

/// A count of tokens or retries. Some providers type them as floats.
#[inline]
fn count(json: Json<'_>) -> Option<u64> {
    const LARGEST: f64 = 1e9;
    json.numeric().filter(|number| (0.0..=LARGEST).contains(number)).map(|number| (number + 0.5) as u64)
}
