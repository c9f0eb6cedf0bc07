//! One message into one event.

use std::borrow::Cow;

use strum::EnumCount;

use super::ending::is_blank;
use super::mapping::Source;
use super::{Anomaly, Answer, Ending, Event, Key, Mapping, Rejection, Repair, Reply, count, producer_errors, provider};
use crate::json::{Json, ParseError, Parser, Text};

/// An earlier timestamp is a language's zero, or no time at all.
const YEAR_2000_MS: i64 = 946_684_800_000;

/// Finds a message's header by name.
pub type Headers<'a> = &'a dyn Fn(&str) -> Option<&'a str>;

pub struct Reader {
    mapping: Mapping,
    environment: String,
    max_bytes: usize,
    envelope: Parser,
    response: Parser,
    errors: Parser,
}

impl Reader {
    pub fn new(mapping: Mapping, environment: String, max_bytes: usize) -> Self {
        Self {
            mapping,
            environment,
            max_bytes,
            envelope: Parser::default(),
            response: Parser::default(),
            errors: Parser::default(),
        }
    }

    /// The event borrows the reader's buffers, so it is lent to `take`.
    pub fn read<T>(&mut self, bytes: &[u8], headers: Headers, take: impl FnOnce(&Event) -> T) -> Result<T, Rejection> {
        if bytes.len() > self.max_bytes {
            return Err(Rejection::TooLarge);
        }
        let (text, framed) = match bytes {
            // Confluent's framing: a zero and a schema id.
            [0, _, _, _, _, text @ ..] => (text, true),
            [0xEF, 0xBB, 0xBF, text @ ..] | text => (text, false),
        };
        let document = self.envelope.parse(text).map_err(|error| unreadable(text, framed, error))?;
        let root = document.root();
        if !root.is_object() {
            return Err(if framed { Rejection::AvroOrProtobuf } else { Rejection::NotAnObject });
        }

        let mut keys = Keys([None; Key::COUNT]);
        for (name, value) in root.members() {
            if let Ok(key) = name.parse::<Key>() {
                keys.set(key, Some(value));
            }
        }
        let outside: Vec<Option<Text>> =
            self.mapping.0.iter().map(|(_, source)| source.text(headers).map(Text::new)).collect();
        for ((key, source), outside) in self.mapping.0.iter().zip(&outside) {
            let value = match source {
                Source::Pointer(steps) => steps.iter().try_fold(root, |parent, step| parent.child(step)),
                Source::Header(_) | Source::Constant(_) => outside.as_ref().map(Text::json),
            };
            keys.set(*key, value);
        }

        // These two are often stored as text, not as JSON.
        let parse = |key, parser| Parser::parse(parser, keys.get(key)?.str()?.as_bytes()).ok();
        let stored = [
            (Key::Response, parse(Key::Response, &mut self.response)),
            (Key::Errors, parse(Key::Errors, &mut self.errors)),
        ];
        for (key, document) in &stored {
            if let Some(document) = document {
                keys.set(*key, Some(document.root()));
            }
        }
        let mut event = Event::default();
        keys.fill(&mut event, &self.environment);
        if event.cohort[0].is_empty() { Err(Rejection::NoSchema) } else { Ok(take(&event)) }
    }
}

fn unreadable(text: &[u8], framed: bool, error: ParseError) -> Rejection {
    let start = &text[..text.len().min(64)];
    match (error, text.trim_ascii_start().first()) {
        (ParseError::TooDeep, _) => Rejection::TooDeep,
        (_, Some(b'{')) => Rejection::NotJson,
        _ if framed || text.starts_with(b"Obj\x01") || text.starts_with(b"\xC3\x01") => Rejection::AvroOrProtobuf,
        (_, None) => Rejection::Empty,
        _ if start.iter().any(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace()) => Rejection::Binary,
        _ if str::from_utf8(start).is_err_and(|error| error.error_len().is_some()) => Rejection::Binary,
        _ => Rejection::NotJson,
    }
}

struct Keys<'a>([Option<Json<'a>>; Key::COUNT]);

impl<'a> Keys<'a> {
    fn set(&mut self, key: Key, value: Option<Json<'a>>) {
        self.0[key as usize] = value.filter(|value| !value.is_null());
    }

    fn get(&self, key: Key) -> Option<Json<'a>> {
        self.0[key as usize]
    }

    fn said(&self, key: Key) -> Option<Json<'a>> {
        self.get(key).filter(|value| !is_blank(*value))
    }

    fn fill(&self, event: &mut Event<'a>, environment: &'a str) {
        let mut reading = Reading { unreadable: false };
        self.fill_reply(event, &mut reading);

        let mut label = |key: Key, default: &'a str| {
            let text = reading.of(self.get(key), Json::scalar_text);
            text.filter(|text| !text.is_empty()).unwrap_or(Cow::Borrowed(default))
        };
        event.cohort = [
            label(Key::Schema, ""),
            label(Key::SchemaVersion, "unversioned"),
            label(Key::Model, event.reply.model),
            label(Key::PromptVersion, ""),
            label(Key::Environment, environment),
            label(Key::Segment, ""),
        ];
        event.id = reading.of(self.get(Key::Id), Json::scalar_text);
        event.timestamp_ms =
            reading.of(self.get(Key::Timestamp), |time| timestamp_ms(time).filter(|ms| *ms >= YEAR_2000_MS));
        event.latency_ms =
            reading.of(self.get(Key::LatencyMs), |ms| ms.numeric().filter(|ms| (0.0..1e10).contains(ms)));
        event.repair = reading.of(self.get(Key::Repair), repair).unwrap_or_default();
        // Instructor sums `usage` over its retries.
        let summed = event.repair.retries > 0 && self.get(Key::OutputTokens).is_none();
        event.budget = reading.of(self.get(Key::MaxOutputTokens), count).filter(|budget| *budget > 0 && !summed);

        event.valid = reading.of(self.get(Key::Valid), |valid| valid.bool().or_else(|| boolean(valid.str()?)));
        event.errors = reading.of(self.said(Key::Errors), producer_errors::read).unwrap_or_default();
        if !event.errors.is_empty() {
            event.valid = Some(false);
        }
        let is_container = |value: Json<'a>| value.is_object() || value.is_array();
        let has_text = |sources: Json<'a>| {
            sources.str().is_some() || (is_container(sources) && !sources.children().any(is_container))
        };
        event.source_text = reading.of(self.get(Key::SourceText), |sources| has_text(sources).then_some(sources));
        event.context = self.get(Key::Context);
        event.expected = self.get(Key::Expected);
        if reading.unreadable {
            event.anomalies.push(Anomaly::UnreadableKey);
        }
    }

    /// The response fills what the flat keys leave out.
    fn fill_reply(&self, event: &mut Event<'a>, reading: &mut Reading) {
        let reply: &mut Reply<'a> = &mut event.reply;
        if let Some(body) = self.get(Key::Response)
            && !provider::read(body, reply)
        {
            event.anomalies.push(Anomaly::UnknownResponseShape);
            if [Key::Output, Key::FinishReason, Key::Refusal, Key::Valid, Key::Errors]
                .map(|key| self.get(key).is_none())
                == [true; 5]
            {
                reply.finish = Ending::Failed("unknown_response");
            }
        }
        if let Some(output) = self.get(Key::Output) {
            reply.message = Some(output.into());
            reply.tool_calls.clear();
        }
        if let Some(reason) = self.said(Key::FinishReason) {
            reply.finish = Ending::from_reason(reason);
        }
        reply.refused |= self.said(Key::Refusal).is_some();
        reply.error = self.get(Key::Error).and_then(Ending::from_error).or(reply.error);
        reply.output_tokens = reading.of(self.get(Key::OutputTokens), count).or(reply.output_tokens);
        if reply.finish == Ending::Unknown {
            event.anomalies.push(Anomaly::UnknownFinishReason);
        }
    }
}

/// Remembers whether any key that was there could not be read.
struct Reading {
    unreadable: bool,
}

impl Reading {
    #[inline]
    fn of<'a, T>(&mut self, value: Option<Json<'a>>, read: impl FnOnce(Json<'a>) -> Option<T>) -> Option<T> {
        let read = read(value?);
        self.unreadable |= read.is_none();
        read
    }
}

fn boolean(text: &str) -> Option<bool> {
    text.to_ascii_lowercase().parse().ok()
}

/// The object, or just its `retries`, which is what a mapping can point at.
fn repair(repair: Json<'_>) -> Option<Repair<'_>> {
    if !repair.is_object() {
        return Some(Repair { retries: count(repair)?, ..Repair::default() });
    }
    Some(Repair {
        retries: repair.get("retries").map_or(Some(0), count)?,
        first_output: repair.get("first_output").map(Answer::from),
        wasted_tokens: repair.get("output_tokens").and_then(count).unwrap_or(0),
    })
}

fn timestamp_ms(timestamp: Json<'_>) -> Option<i64> {
    // As seconds this is the year 5138, and as milliseconds 1973.
    const SECONDS_END: f64 = 1e11;
    if let Some(number) = timestamp.numeric() {
        let ms = if number < SECONDS_END { number * 1e3 } else { number };
        return (0.0..SECONDS_END * 1e3).contains(&ms).then_some(ms as i64);
    }
    let text = timestamp.str()?;
    let without_zone = || jiff::tz::Offset::UTC.to_timestamp(text.parse().ok()?).ok();
    text.parse::<jiff::Timestamp>().ok().or_else(without_zone).map(|time| time.as_millisecond())
}
