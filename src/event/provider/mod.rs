//! Providers' response bodies, verbatim or as an SDK dumps them. One file for each API.

mod anthropic;
mod bedrock;
mod chat;
mod cohere;
mod gemini;
mod ollama;
mod responses;

use std::borrow::Cow;

use super::{Answer, Ending, Reply, ToolCall, count};
use crate::json::Json;

/// Fills `reply` from the body. False if its shape is not known.
pub(super) fn read<'a>(body: Json<'a>, reply: &mut Reply<'a>) -> bool {
    // Gemini's streaming endpoint and its errors come in a list of one; Cloudflare wraps a `result`.
    let body = if body.items().len() == 1 { body.items().next().unwrap_or(body) } else { body };
    let mut read_api: Option<fn(Json<'a>, &mut Reply<'a>)> = None;
    let mut bare_error = None;
    for (key, value) in body.members().filter(|(_, value)| !value.is_null()) {
        match key {
            "model" | "modelVersion" | "model_version" => reply.model = value.str().unwrap_or(reply.model),
            "error" | "Error" => reply.error = Ending::from_error(value),
            "choices" if value.is_array() => read_api = Some(chat::read),
            // Frameworks use these two names as well, for bodies whose finish reason is elsewhere.
            "output" if value.is_array() && value.items().all(chat::is_part) => read_api = Some(responses::read),
            "output"
                if value.is_object()
                    && (value.get("message").is_some_and(Json::is_object) || body.get("stopReason").is_some()) =>
            {
                read_api = Some(bedrock::read);
            }
            "content" if value.is_array() && body.member("stop_reason").is_some() => read_api = Some(anthropic::read),
            "object" if value.str() == Some("chat.completion.chunk") && !chat::has_message(body) => return false,
            "candidates" | "promptFeedback" | "prompt_feedback" | "usageMetadata" => read_api = Some(gemini::read),
            "done" | "done_reason" => read_api = Some(ollama::read),
            "finish_reason" => read_api = read_api.or(Some(cohere::read)),
            "message" | "Message" if value.str().is_some() => bare_error = Some(body),
            "detail" => bare_error = Some(value),
            "result" if value.get("choices").is_some() => return read(value, reply),
            _ => {}
        }
    }
    match read_api {
        Some(read_api) => read_api(body, reply),
        None => reply.error = reply.error.or_else(|| bare_error.and_then(Ending::from_error)),
    }
    let known = read_api.is_some() || reply.error.is_some();
    if known {
        // A response with nothing in it is an empty answer, not a withheld one.
        reply.message.get_or_insert(Answer::Text(Cow::Borrowed("")));
    }
    known
}

impl<'a> Reply<'a> {
    fn push_text(&mut self, text: Option<&'a str>) {
        match (&mut self.message, text) {
            (Some(Answer::Text(earlier)), Some(text)) => earlier.to_mut().push_str(text),
            (message, Some(text)) => *message = Some(Answer::Text(text.into())),
            (_, None) => {}
        }
    }

    /// A call is `{name, <arguments_key>}`. Some gateways send an empty stub where there was none.
    fn push_call(&mut self, call: Json<'a>, arguments_key: &str) {
        if let Some(name) = call.get_str("name").filter(|name| !name.is_empty()) {
            let arguments = call.get(arguments_key).map_or(Answer::Text("{}".into()), Answer::from);
            self.tool_calls.push(ToolCall { name, arguments });
        }
    }

    fn set_finish(&mut self, reason: Option<Json<'a>>) {
        self.finish = reason.map_or(Ending::Complete, Ending::from_reason);
    }
}

/// A member under its name on the wire, or the one that an SDK gives it.
fn either<'a>(parent: Json<'a>, wire: &str, sdk: &str) -> Option<Json<'a>> {
    parent.get(wire).or_else(|| parent.get(sdk))
}

fn count_at(parent: Json<'_>, path: &[&str]) -> Option<u64> {
    path.iter().try_fold(parent, |parent, key| parent.get(key)).and_then(count)
}

fn items_of<'a>(parent: Json<'a>, key: &str) -> impl Iterator<Item = Json<'a>> + use<'a> {
    parent.get(key).into_iter().flat_map(Json::items)
}
