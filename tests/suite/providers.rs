//! Each provider's response body.

use serde_json::{Value, json};

use crate::support::{Folder, object};

const GOOD: &str = r#"{"n": 1}"#;

fn folder() -> Folder {
    Folder::with(
        json!({ "name": "extract", "schema": { "properties": { "n": { "type": "integer" } }, "required": ["n"] } }),
    )
}

fn chat(message: Value) -> Value {
    json!({ "response": { "choices": [{ "message": message, "finish_reason": "stop" }] } })
}

#[test]
fn each_shape_gives_its_output_tokens_and_finish_reason() {
    let shapes = |[chat, responses, anthropic, gemini, cohere]: [&str; 5]| {
        [
            json!({ "choices": [{ "message": { "content": GOOD }, "finish_reason": chat }], "usage": { "completion_tokens": 30, "completion_tokens_details": { "reasoning_tokens": 9 } } }),
            json!({ "choices": [{ "message": { "content": GOOD }, "finish_reason": chat }], "usage": { "prompt_tokens": 5, "completion_tokens": 21, "total_tokens": 35 } }),
            json!({ "status": responses, "output": [{ "type": "reasoning" }, { "type": "message", "content": [{ "type": "output_text", "text": GOOD }] }], "usage": { "output_tokens": 30 } }),
            json!({ "content": [{ "type": "thinking", "thinking": "hm" }, { "type": "text", "text": GOOD }], "stop_reason": anthropic, "usage": { "output_tokens": 30 } }),
            json!({ "candidates": [{ "content": { "parts": [{ "text": "hm", "thought": true }, { "text": "{\"n\"" }, { "text": ": 1}" }] }, "finishReason": gemini }], "usageMetadata": { "candidatesTokenCount": 21, "thoughtsTokenCount": 9 } }),
            json!({ "candidates": [{ "content": { "parts": [{ "text": null, "function_call": { "name": "f", "args": { "n": 1 } } }] }, "finish_reason": format!("FinishReason.{gemini}") }], "usage_metadata": { "prompt_token_count": 5, "candidates_token_count": 30, "thoughts_token_count": 9, "total_token_count": 35 } }),
            json!({ "output": { "message": { "content": [{ "toolUse": { "name": "f", "input": { "n": 1 } } }] } }, "stopReason": anthropic, "usage": { "outputTokens": 30 } }),
            json!({ "message": { "content": GOOD }, "done": true, "done_reason": chat, "eval_count": 30 }),
            json!({ "response": GOOD, "done": true, "done_reason": chat, "eval_count": 30 }),
            json!({ "message": { "content": [{ "type": "text", "text": GOOD }] }, "finish_reason": cohere, "usage": { "tokens": { "output_tokens": 30.0 } } }),
        ]
    };
    for (outcome, reasons) in [
        ("valid", ["stop", "completed", "end_turn", "STOP", "COMPLETE"]),
        ("truncated", ["length", "incomplete", "max_tokens", "MAX_TOKENS", "MAX_TOKENS"]),
    ] {
        let events: Vec<Value> = (0..)
            .zip(shapes(reasons))
            .map(|(number, body): (u8, _)| json!({ "segment": number, "response": body }))
            .collect();
        let metrics = folder().scan(&events);
        assert_eq!(metrics.list("results"), format!("{outcome}={}", events.len()));
        assert_eq!(
            metrics.named("output_tokens_sum").map(|sum| sum.value).collect::<Vec<_>>(),
            vec![30.0; events.len()]
        );
    }
}

#[test]
fn the_output_is_the_named_call_else_the_first_else_the_text() {
    let call = |name: &str, arguments: &str| json!({ "function": { "name": name, "arguments": arguments } });
    folder().assert_outcomes(&[
        ("valid", chat(json!({ "tool_calls": [call("search", "{}"), call("s", GOOD)] }))),
        ("valid", chat(json!({ "tool_calls": [call("search", "{}"), call("extract", GOOD)] }))),
        ("invalid schema", chat(json!({ "content": GOOD, "tool_calls": [call("search", "{}"), call("other", GOOD)] }))),
        ("malformed empty", chat(json!({ "content": null, "reasoning_content": GOOD }))),
        ("refused refusal", chat(json!({ "refusal": "No." }))),
        ("refused content_filter", json!({ "response": { "promptFeedback": { "blockReason": "OTHER" } } })),
    ]);
}

#[test]
fn a_key_beside_the_response_wins() {
    let body = json!({ "model": "alias", "choices": [{ "message": { "content": "{" }, "finish_reason": "length" }], "usage": { "completion_tokens": 9 } });
    let beside =
        json!({ "response": body, "model": "exact", "output": GOOD, "finish_reason": "stop", "output_tokens": 4 });
    let metrics = folder().scan(&[beside, json!({ "response": body.to_string() })]);
    assert_eq!(metrics.sum("results", &[("model", "exact"), ("outcome", "valid")]), 1.0);
    assert_eq!(metrics.sum("results", &[("model", "alias"), ("outcome", "truncated")]), 1.0);
    assert_eq!(metrics.sum("output_tokens_sum", &[]), 13.0);
}

#[test]
fn an_unknown_shape_is_counted_as_such_and_is_no_success() {
    let bodies = [
        json!({ "answer": "{}" }),
        json!({ "content": [{ "type": "text", "text": "{}" }], "response_metadata": { "stop_reason": "max_tokens" } }),
        json!({ "output": { "message": "hi" } }),
        json!({ "output": [{ "n": 1 }], "status": "succeeded" }),
        json!({ "object": "chat.completion.chunk", "choices": [{ "delta": { "content": "{}" } }] }),
    ];
    let metrics = Folder::with(object(json!({}))).scan(&bodies.map(|body| json!({ "response": body })));
    assert_eq!(metrics.list("event_anomalies"), "unknown_response_shape=5");
    assert_eq!(metrics.list("failure_causes"), "error unknown_response=5");
}
