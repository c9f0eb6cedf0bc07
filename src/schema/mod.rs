//! Schema files into compiled plans: a validator, fields and checks.

mod alternatives;
mod arithmetic;
mod catalog;
mod checks;
mod compile;
mod dialect;
mod discovery;
mod fields;
mod link;
mod rule_scope;
mod rules;
mod source;
mod vocabulary;

use std::sync::{Arc, LazyLock};

use anyhow::{Result, anyhow};
use jsonschema::error::ValidationErrorKind;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::json::{Tape, Validator};

pub use catalog::{Catalog, Directory, json_files};
pub use checks::{Check, Checks, Comparison, FieldChecks, Forgiven, Policy};
pub use dialect::{subschemas, type_name, unknown_type, written_types};
pub use discovery::Discovery;
pub use fields::{
    Branch, Enumeration, Field, FieldId, Fields, Object, OtherKind, Properties, ROOT, ROOT_PATH, Shape, Slot, SlotKind,
    State, Union, child_path, item_path,
};
pub use rule_scope::RuleScope;
pub use rules::Rule;
pub use source::Source;
pub use vocabulary::declines_to_answer;

/// The label value that takes what is past a limit.
pub const OVERFLOW: &str = "__overflow__";

/// All that is known of one schema version.
pub struct Plan {
    /// The name in the file's wrapper, by which a tool call may know the schema.
    pub tool_name: Option<String>,
    /// Of the schema's meaning: white space and wrappers do not change it.
    pub hash: String,
    pub validator: Validator,
    pub fields: Fields,
    pub rules: Vec<Rule>,
    /// Fields whose quotes must cover spans, with the key of `context` that lists those.
    pub covering: Vec<(FieldId, String)>,
    pub forgiven: Vec<Forgiven>,
}

impl Plan {
    pub fn compile(source: &Source, checks: &Checks) -> Result<Self> {
        let linked = link::link(source)?;
        let options = validator_options(checks.assert_formats.unwrap_or(true));
        let validator = options.build(&linked.schema).map_err(|error| {
            let place = linked.origin(error.instance_path().as_str());
            match error.kind() {
                ValidationErrorKind::AnyOf { .. } if place.ends_with("/type") => {
                    anyhow!("{place}: {}", unknown_type())
                }
                ValidationErrorKind::Format { format } if format == "regex" => {
                    anyhow!("{place}: it is no regular expression that JavaScript reads with the `u` flag")
                }
                _ => anyhow!("{place}: {}", error.masked_with("this value")),
            }
        })?;
        let mut fields = compile::fields(&linked.schema, checks, &options).map_err(|error| source.refusal(&error))?;
        let rules = checks.apply(&mut fields)?;
        Ok(Self {
            tool_name: source.name.clone(),
            hash: hash(&linked.schema),
            validator,
            covering: fields.iter().filter_map(|(id, field)| Some((id, field.checks.covers.clone()?))).collect(),
            fields,
            rules,
            forgiven: checks.forgive.clone(),
        })
    }
}

type ValidatorOptions<'a> = jsonschema::ValidationOptions<'a, Arc<dyn jsonschema::Retrieve>, Tape>;

fn validator_options<'a>(assert_formats: bool) -> ValidatorOptions<'a> {
    // Versions of a schema repeat most of their patterns.
    static PATTERNS: LazyLock<jsonschema::PatternCache> = LazyLock::new(jsonschema::PatternCache::new);
    jsonschema::options_for::<Tape>()
        .with_draft(jsonschema::Draft::Draft202012)
        .should_validate_formats(assert_formats)
        .with_pattern_cache(PATTERNS.clone())
        .offline()
}

fn hash(schema: &Value) -> String {
    let mut sorted = schema.clone();
    sorted.sort_all_objects();
    Sha256::digest(sorted.to_string()).iter().take(8).map(|byte| format!("{byte:02x}")).collect()
}
