//! Every provider's finish reasons and errors, in one vocabulary.

use std::sync::LazyLock;

use regex::Regex;

use crate::json::{Json, Kind};

/// How a call ended. The text is the `cause` label.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ending {
    /// Complete, or not said: the content decides.
    #[default]
    Complete,
    /// A reason that is not in the table: counted as such, and the content decides.
    Unknown,
    TokenLimit,
    Filtered,
    /// The provider reports output that it could not form.
    Malformed,
    Failed(&'static str),
}

impl Ending {
    pub(super) fn from_reason(reason: Json<'_>) -> Self {
        match reason.kind() {
            Kind::String(reason) => Self::from_word(reason),
            // Older Gemini clients give the enum's number.
            Kind::Number(number) => match number.as_u64() {
                Some(0 | 1) => Self::Complete,
                Some(2) => Self::TokenLimit,
                Some(3 | 4 | 6..=8) => Self::Filtered,
                _ => Self::Unknown,
            },
            // OpenTelemetry lists one reason for each choice.
            Kind::Array(mut reasons) => reasons.next().map_or(Self::Complete, Self::from_reason),
            Kind::Null => Self::Complete,
            _ => Self::Unknown,
        }
    }

    fn from_word(word: &str) -> Self {
        Self::look_up(word).unwrap_or_else(|| {
            // Also `FinishReason.MAX_TOKENS`, as Python prints an enum, and `content-filter`.
            let name = word.rsplit('.').next().unwrap_or(word);
            Self::look_up(&name.trim().to_ascii_lowercase().replace('-', "_")).unwrap_or(Self::Unknown)
        })
    }

    #[rustfmt::skip]
    fn look_up(word: &str) -> Option<Self> {
        Some(match word {
            "" | "stop" | "end_turn" | "tool_calls" | "tool_call" | "tool_use" | "function_call" | "stop_sequence"
            | "complete" | "completed" | "eos" | "eos_token" | "requires_action"
            | "finish_reason_unspecified" => Self::Complete,

            "length" | "max_tokens" | "max_output_tokens" | "model_length" | "model_context_window_exceeded"
            | "continuation" | "error_limit" | "incomplete" | "budget_exceeded"
            | "requires_continuation" => Self::TokenLimit,

            "content_filter" | "content_filtered" | "refusal" | "safety" | "recitation" | "language" | "blocklist"
            | "prohibited_content" | "spii" | "model_armor" | "escalation" | "pup_limited_disabled" | "image_safety"
            | "image_prohibited_content" | "image_recitation" | "jailbreak" | "guardrail_intervened" | "error_toxic"
            | "sensitive" => Self::Filtered,

            "malformed_function_call" | "malformed_response" | "unexpected_tool_call" | "too_many_tool_calls"
            | "malformed_model_output" | "malformed_tool_use" | "schema_enforcement_failed"
            | "repetition" => Self::Malformed,

            "error" | "failed" | "network_error" | "missing_thought_signature" | "no_image" | "other"
            | "image_other" => Self::Failed("provider"),
            "timeout" | "server_timeout" | "reasoning_deadline_exceeded" => Self::Failed("timeout"),
            "abort" | "cancelled" | "user_cancel" | "steered" => Self::Failed("aborted"),
            "queued" | "in_progress" | "idle" | "pause_turn" | "compaction" | "max_messages" | "load"
            | "unload" => Self::Failed("unfinished"),
            _ => return None,
        })
    }

    /// What an error reports, from its code, its type or the name of an SDK's exception. None if it is empty.
    pub(super) fn from_error(error: Json<'_>) -> Option<Self> {
        #[rustfmt::skip]
        const SIGNS: &[(Ending, &[&str])] = &[
            (Ending::Filtered, &["content_filter", "contentfilter", "content filter", "content_policy", "contentpolicy",
                                 "content management policy"]),
            (Ending::TokenLimit, &["lengthfinishreason", "incompleteoutput", "length limit was reached",
                                   "max_tokens length limit"]),
            (Ending::Malformed, &["tool_use_failed", "json_validate_failed", "output_parse_failed"]),
            (Ending::Failed("rate_limit"), &["rate_limit", "ratelimit", "rate limit", "quota", "resource_exhausted",
                                             "throttl", "too many requests"]),
            (Ending::Failed("timeout"), &["timeout", "timed out", "deadline"]),
            (Ending::Failed("input_too_long"), &["context_length", "context length", "context window", "too long",
                                                 "input token count"]),
            (Ending::Failed("authentication"), &["authenticat", "api_key", "api key", "unauthorized", "permission"]),
            (Ending::Failed("provider"), &["overloaded", "unavailable", "server_error", "internal"]),
        ];
        if is_blank(error) {
            return None;
        }
        let error = in_any_case(error, "error").filter(|inner| inner.is_object()).unwrap_or(error);
        // Only these keys: others, such as `failed_generation`, hold the model's own words.
        let keys = ["code", "type", "status", "status_code", "name", "message"];
        let mut parts = [error].into_iter().chain(keys.into_iter().filter_map(|key| in_any_case(error, key)));
        let said = parts.clone().filter_map(Json::str).find_map(|part| {
            let part = start_of(part).to_ascii_lowercase();
            let signed = || SIGNS.iter().find(|(_, signs)| signs.iter().any(|sign| part.contains(sign)));
            let reason = Self::look_up(&part).filter(|ending| !matches!(ending, Self::Complete | Self::Failed(_)));
            reason.or_else(|| signed().map(|(ending, _)| *ending))
        });
        Some(said.unwrap_or(Self::Failed(match parts.find_map(http_status) {
            Some(429) => "rate_limit",
            Some(401 | 403) => "authentication",
            Some(408 | 504) => "timeout",
            Some(500..600) => "provider",
            _ => "other",
        })))
    }
}

/// AWS writes `Error`, `Code` and `Message`.
fn in_any_case<'a>(object: Json<'a>, key: &str) -> Option<Json<'a>> {
    object.members().find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, value)| value)
}

/// A number, or one that a message starts with or names: `429 Too many`, `Error code: 503`, `HTTP 502`.
fn http_status(part: Json<'_>) -> Option<u16> {
    static STATUS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i-u)(?:^|(?:code|status|http)[ :=]{1,2})([45][0-9]{2})\b").expect("a valid pattern")
    });
    STATUS.captures(start_of(&part.scalar_text()?))?[1].parse().ok()
}

/// What follows may quote the document.
fn start_of(message: &str) -> &str {
    &message[..message.floor_char_boundary(200)]
}

/// An empty `refusal` or `error` is an absent one. Go writes an absent object with each member at its zero.
pub(super) fn is_blank(value: Json<'_>) -> bool {
    match value.kind() {
        Kind::Null | Kind::Bool(false) => true,
        Kind::String(text) => text.trim().is_empty(),
        Kind::Array(items) => items.len() == 0,
        Kind::Object(mut members) => members.all(|(_, member)| is_blank(member) || member.numeric() == Some(0.0)),
        Kind::Bool(true) | Kind::Number(_) => false,
    }
}
