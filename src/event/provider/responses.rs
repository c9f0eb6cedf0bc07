//! OpenAI Responses.

use super::{chat, count_at, items_of};
use crate::event::Reply;
use crate::json::Json;

pub(super) fn read<'a>(body: Json<'a>, reply: &mut Reply<'a>) {
    let why_incomplete = body.get("incomplete_details").and_then(|details| details.get("reason"));
    reply.set_finish(why_incomplete.filter(|reason| reason.str() != Some("")).or(body.get("status")));
    if let Some(usage) = body.get("usage") {
        reply.output_tokens = count_at(usage, &["output_tokens"]);
        reply.reasoning_tokens = count_at(usage, &["output_tokens_details", "reasoning_tokens"]);
    }
    for item in items_of(body, "output") {
        match item.get_str("type") {
            Some("message") => {
                reply.message = None;
                items_of(item, "content").for_each(|part| chat::read_part(part, reply));
            }
            Some("function_call") => reply.push_call(item, "arguments"),
            Some("custom_tool_call") => reply.push_call(item, "input"),
            _ => {}
        }
    }
}
