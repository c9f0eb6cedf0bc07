//! What each provider supports, kept as dated data in `profiles/`, and the remedy for each rule.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use strum::Display;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Provider {
    Openai,
    Azure,
    Anthropic,
    Gemini,
    Bedrock,
}

impl Provider {
    pub fn profile(self) -> Profile {
        let data = match self {
            Self::Openai => include_str!("profiles/openai.toml"),
            Self::Azure => include_str!("profiles/azure.toml"),
            Self::Anthropic => include_str!("profiles/anthropic.toml"),
            Self::Gemini => include_str!("profiles/gemini.toml"),
            Self::Bedrock => include_str!("profiles/bedrock.toml"),
        };
        toml::from_str(data).expect("the tests load every profile")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Severity {
    /// The provider rejects the request.
    Error,
    Warning,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    pub name: String,
    pub dated: String,
    pub(super) rejected_keywords: Vec<String>,
    pub(super) ignored_keywords: Vec<String>,
    pub(super) formats: Vec<String>,
    errors: Vec<Rule>,
    warnings: Vec<Rule>,
    pub(super) limits: BTreeMap<Rule, usize>,
}

impl Profile {
    pub(super) fn severity(&self, rule: Rule) -> Option<Severity> {
        let is_advice = matches!(rule, Rule::EnumWithoutWayOut | Rule::MoneyAsFloat | Rule::NullNotInEnum);
        if self.errors.contains(&rule) {
            Some(Severity::Error)
        } else {
            (is_advice || self.warnings.contains(&rule)).then_some(Severity::Warning)
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Rule {
    InvalidSchema,
    RejectedKeyword,
    IgnoredKeyword,
    RootNotObject,
    RootUnion,
    OptionalProperty,
    OpenObject,
    ExtraProperties,
    EmptyObject,
    CompoundMember,
    BooleanMember,
    UnionWithSiblings,
    OneOfAsAnyOf,
    NestedAllOf,
    RefWithSiblings,
    ExternalRef,
    Recursion,
    RequiredRecursion,
    PatternFeature,
    Format,
    MinItems,
    Name,
    Properties,
    Depth,
    EnumValues,
    Characters,
    LargeEnumCharacters,
    OptionalProperties,
    UnionProperties,
    EnumWithoutWayOut,
    MoneyAsFloat,
    NullNotInEnum,
}

impl Rule {
    #[rustfmt::skip]
    pub(super) fn remedy(self) -> &'static str {
        match self {
            Self::InvalidSchema => "Correct it: driftwatch cannot load it either.",
            Self::RejectedKeyword => "Leave it out of the request and say it in `description`; driftwatch's copy can keep it. For `oneOf`, use `anyOf`.",
            Self::IgnoredKeyword => "Say it in `description` too, and watch extraction_field_violations_total.",
            Self::RootNotObject | Self::RootUnion => "Wrap it in an object with one property.",
            Self::OptionalProperty => "List it in `required`, and allow null where it may have no value.",
            Self::OpenObject | Self::ExtraProperties => "Set `additionalProperties` to false; write a map as a list of key and value.",
            Self::EmptyObject => "List its properties, or ask for a string.",
            Self::CompoundMember | Self::BooleanMember => "Use strings or numbers as members.",
            Self::UnionWithSiblings => "Move `type` and `properties` into each branch.",
            Self::OneOfAsAnyOf => "Give each branch a tag that no other has.",
            Self::NestedAllOf => "Merge the branches into one schema.",
            Self::RefWithSiblings => "Move the other keywords into the definition.",
            Self::ExternalRef => "Copy what it names into `$defs`.",
            Self::Recursion => "Write it out to a fixed depth, or use a flat list with parent ids.",
            Self::RequiredRecursion => "Take the property out of `required`.",
            Self::PatternFeature => "Use a plainer pattern in the request; driftwatch's copy can keep this one.",
            Self::Format => "Describe the format in `description`; driftwatch's copy can keep it.",
            Self::MinItems => "Use 0 or 1 in the request, and say the rest in `description`.",
            Self::Name => "Use at most 64 of A-Z, a-z, 0-9, _ and -.",
            Self::Properties | Self::Characters => "Split the extraction into several smaller schemas.",
            Self::Depth => "Flatten the deepest objects.",
            Self::EnumValues | Self::LargeEnumCharacters => "Ask for a string and check it afterwards, or classify in two steps.",
            Self::OptionalProperties | Self::UnionProperties => "Make more properties required and of one type, or split the schema.",
            Self::EnumWithoutWayOut => "Add a member such as `other` or `unknown`, or allow null: an unsure model must otherwise pick a wrong one.",
            Self::MoneyAsFloat => "Use an integer of minor units, or a decimal string.",
            Self::NullNotInEnum => "Add null to `enum`: other validators reject null here, although driftwatch accepts it.",
        }
    }
}
