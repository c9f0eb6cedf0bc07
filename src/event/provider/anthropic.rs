//! Anthropic Messages.

use super::{count_at, items_of};
use crate::event::Reply;
use crate::json::Json;

pub(super) fn read<'a>(body: Json<'a>, reply: &mut Reply<'a>) {
    reply.set_finish(body.get("stop_reason"));
    if let Some(usage) = body.get("usage") {
        reply.output_tokens = count_at(usage, &["output_tokens"]);
        reply.reasoning_tokens = count_at(usage, &["output_tokens_details", "thinking_tokens"]);
    }
    for block in items_of(body, "content") {
        match block.get_str("type") {
            Some("text") => reply.push_text(block.get_str("text")),
            Some("tool_use") => reply.push_call(block, "input"),
            // Text before a server tool's turn is commentary on the way to the answer.
            Some(kind) if kind.ends_with("tool_result") => reply.message = None,
            _ => {}
        }
    }
}
