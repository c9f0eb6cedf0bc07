//! Amazon Bedrock Converse.

use super::{count_at, either, items_of};
use crate::event::Reply;
use crate::json::Json;

pub(super) fn read<'a>(body: Json<'a>, reply: &mut Reply<'a>) {
    reply.set_finish(either(body, "stopReason", "stop_reason"));
    reply.output_tokens = count_at(body, &["usage", "outputTokens"]);
    let Some(message) = body.get("output").and_then(|output| output.get("message")) else { return };
    for block in items_of(message, "content") {
        reply.push_text(block.get_str("text"));
        if let Some(call) = block.get("toolUse").filter(|call| call.get_str("type") != Some("server_tool_use")) {
            reply.push_call(call, "input");
        }
    }
}
