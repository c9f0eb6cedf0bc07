//! The outcomes that are settled before any field is looked at: error, refused, truncated, malformed.

use super::verdict::Outcome;
use crate::event::{Answer, Ending, Event};
use crate::json::{Document, Json, ParseError, Parser};
use crate::schema::{Forgiven, Plan};

const THINK_ENDS: [&str; 2] = ["</think>", "</thinking>"];

pub(super) enum Answered<'a> {
    Failed(Outcome, &'static str),
    Withheld,
    Output(Output<'a>),
}

pub(super) enum Output<'a> {
    Given(Json<'a>),
    Parsed(Document<'a>),
}

impl Output<'_> {
    pub fn root(&self) -> Json<'_> {
        match self {
            Self::Given(json) => *json,
            Self::Parsed(document) => document.root(),
        }
    }
}

/// The call of the tool named like the schema or its wrapper, else the first call, else the message.
pub fn chosen_answer<'e, 'a>(event: &'e Event<'a>, plan: Option<&Plan>) -> Option<&'e Answer<'a>> {
    let calls = &event.reply.tool_calls;
    let wrapper = plan.and_then(|plan| plan.tool_name.as_deref());
    let named = calls.iter().find(|call| call.name == event.cohort[0] || Some(call.name) == wrapper);
    named.or(calls.first()).map(|call| &call.arguments).or(event.reply.message.as_ref())
}

pub(super) fn answered<'a>(event: &'a Event<'_>, plan: Option<&Plan>, parser: &'a mut Parser) -> Answered<'a> {
    let reply = &event.reply;
    let answer = chosen_answer(event, plan);
    let text = if let Some(Answer::Text(text)) = answer { Some(&**text) } else { None };
    let reported = |ending| reply.error == Some(ending) || reply.finish == ending;

    // With the producer's failing verdict beside it, an error says only that retries ran out on a bad answer.
    if let Ending::Failed(cause) = reply.error.unwrap_or(reply.finish)
        && event.valid != Some(false)
    {
        return Answered::Failed(Outcome::Error, cause);
    }
    if reply.refused || reported(Ending::Filtered) {
        return Answered::Failed(Outcome::Refused, if reply.refused { "refusal" } else { "content_filter" });
    }
    if reported(Ending::TokenLimit) {
        return Answered::Failed(Outcome::Truncated, truncation_cause(event, text));
    }
    let forgiven = plan.map_or(&[][..], |plan| &plan.forgiven);
    let parsed = answer.map(|answer| parse(answer, forgiven, parser));
    let budget_used = event.budget.zip(reply.output_tokens).is_some_and(|(budget, tokens)| tokens >= budget);
    match parsed {
        Some(Err(_)) if budget_used => Answered::Failed(Outcome::Truncated, truncation_cause(event, text)),
        _ if reported(Ending::Malformed) => Answered::Failed(Outcome::Malformed, "provider"),
        Some(Err(cause)) => Answered::Failed(Outcome::Malformed, cause),
        Some(Ok(output)) => Answered::Output(output),
        None if event.errors.iter().any(|error| error.rule == "json") => Answered::Failed(Outcome::Malformed, "syntax"),
        None => Answered::Withheld,
    }
}

/// The error is the cause of its being malformed.
pub(super) fn parse<'a>(
    answer: &Answer<'a>,
    forgiven: &[Forgiven],
    parser: &'a mut Parser,
) -> Result<Output<'a>, &'static str> {
    let mut text: &str = match answer {
        Answer::Value(json) => return Ok(Output::Given(*json)),
        Answer::Text(text) => text,
    };
    if forgiven.contains(&Forgiven::Think) {
        text = after_thinking(text).unwrap_or(text);
    }
    if forgiven.contains(&Forgiven::Fence) {
        text = inside_fence(text).unwrap_or(text);
    }
    parser.parse(text.as_bytes()).map(Output::Parsed).map_err(|error| malformed_cause(text.trim(), error))
}

/// Some chat templates open the block themselves, so that only its end is in the text.
fn after_thinking(text: &str) -> Option<&str> {
    let is_json = text.trim_start().starts_with(['{', '[']);
    THINK_ENDS.iter().filter(|_| !is_json).find_map(|end| Some(text.split_once(end)?.1))
}

fn inside_fence(text: &str) -> Option<&str> {
    let inside = text.trim().strip_prefix("```")?.strip_suffix("```")?;
    Some(inside.trim_start_matches(|c: char| c.is_ascii_alphabetic()))
}

fn malformed_cause(text: &str, error: ParseError) -> &'static str {
    match text.as_bytes().first() {
        _ if error == ParseError::TooDeep => "too_deep",
        None => "empty",
        Some(b'{' | b'[') if text.ends_with(['}', ']']) || !text.ends_with(['.', '!', '?']) => "syntax",
        _ if text.starts_with("```") => "fenced",
        _ if text.starts_with("<think") || after_thinking(text).is_some() => "inline_reasoning",
        _ => "prose",
    }
}

fn truncation_cause(event: &Event<'_>, text: Option<&str>) -> &'static str {
    const LOOP_CHARACTERS: usize = 64;
    let reply = &event.reply;
    let mostly_reasoning = reply.reasoning_tokens.zip(reply.output_tokens).is_some_and(|(part, all)| 2 * part > all);
    match text {
        Some(text) if text.len() - text.trim_end().len() >= LOOP_CHARACTERS => "whitespace_loop",
        Some(text) if text.trim().is_empty() && reply.error.is_none() => "reasoning",
        Some(text) if text.trim_start().starts_with("<think") && after_thinking(text).is_none() => "reasoning",
        _ if mostly_reasoning => "reasoning",
        _ => "long_output",
    }
}
