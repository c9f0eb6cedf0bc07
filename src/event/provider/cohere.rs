//! Cohere Chat, versions 2 and 1.

use super::{chat, count_at, either, items_of};
use crate::event::Reply;
use crate::json::Json;

pub(super) fn read<'a>(body: Json<'a>, reply: &mut Reply<'a>) {
    reply.set_finish(body.get("finish_reason"));
    reply.output_tokens = either(body, "usage", "meta").and_then(|usage| count_at(usage, &["tokens", "output_tokens"]));
    match body.get("message") {
        Some(message) => chat::read_message(message, reply),
        None => {
            reply.push_text(body.get_str("text"));
            items_of(body, "tool_calls").for_each(|call| reply.push_call(call, "parameters"));
        }
    }
}
