//! Schemas against a provider's subset of JSON Schema, and advice on their design.

mod keywords;
mod profile;
mod size;

use serde::Serialize;
use serde_json::Value;

use crate::schema::{Checks, Plan, Source, subschemas, type_name, written_types};

pub use profile::{Profile, Provider, Severity};

use profile::Rule;

#[derive(Debug, Serialize)]
pub struct Problem {
    pub file: String,
    pub pointer: String,
    pub severity: Severity,
    pub rule: Rule,
    pub message: String,
    pub remedy: &'static str,
}

/// Every problem at once, in the order of the file.
pub fn lint(source: &Source, profile: &Profile) -> Vec<Problem> {
    let mut linter = Linter { source, profile, problems: Vec::new() };
    let mut nodes = Vec::new();
    collect(Node { schema: &source.schema, pointer: String::new(), property: None }, &mut nodes);
    keywords::check(&mut linter, &nodes);
    size::check(&mut linter, &nodes);
    if let Err(error) = Plan::compile(source, &Checks::default()) {
        let said = format!("{error:#}");
        let here = said.strip_prefix(&source.place("")).and_then(|rest| rest.split_once(": "));
        let (pointer, cause) = here.unwrap_or(("", &said));
        let is_said = |problem: &Problem| problem.rule == Rule::InvalidSchema && problem.message == cause;
        if !linter.problems.iter().any(is_said) {
            linter.report(Severity::Error, Rule::InvalidSchema, pointer, cause.into());
        }
    }
    linter.problems
}

/// A subschema as it is written, which is what the provider is sent.
struct Node<'a> {
    schema: &'a Value,
    pointer: String,
    /// The name of the nearest property that it describes.
    property: Option<String>,
}

impl Node<'_> {
    fn has_type(&self, name: &str) -> bool {
        written_types(self.schema).iter().any(|written| type_name(written) == Some(name))
    }

    fn is_branch(&self) -> bool {
        self.pointer.rsplit('/').nth(1) == Some("anyOf")
    }

    /// The pointer that its `$ref` names, if that is in the same file.
    fn target(&self) -> Option<&str> {
        self.schema["$ref"].as_str()?.strip_prefix('#')
    }

    fn properties(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.schema["properties"].as_object().into_iter().flatten()
    }

    fn requires(&self, key: &str) -> bool {
        self.list("required").iter().any(|required| required == key)
    }

    fn list(&self, keyword: &str) -> &[Value] {
        self.schema[keyword].as_array().map_or(&[], Vec::as_slice)
    }
}

fn collect<'a>(node: Node<'a>, nodes: &mut Vec<Node<'a>>) {
    let (schema, pointer, property) = (node.schema, node.pointer.clone(), node.property.clone());
    nodes.push(node);
    for (keyword, step, child) in subschemas(schema).into_iter().filter(|(_, _, child)| child.is_object()) {
        let property =
            if keyword == "properties" { step.rsplit('/').next().map(str::to_owned) } else { property.clone() };
        collect(Node { schema: child, pointer: format!("{pointer}{step}"), property }, nodes);
    }
}

struct Linter<'a> {
    source: &'a Source,
    profile: &'a Profile,
    problems: Vec<Problem>,
}

impl Linter<'_> {
    /// Reports it if this provider minds.
    fn flag(&mut self, rule: Rule, pointer: &str, message: String) {
        if let Some(severity) = self.profile.severity(rule) {
            self.report(severity, rule, pointer, message);
        }
    }

    fn report(&mut self, severity: Severity, rule: Rule, pointer: &str, message: String) {
        let (file, pointer) = (self.source.path.display().to_string(), format!("{}{pointer}", self.source.pointer));
        self.problems.push(Problem { file, pointer, severity, rule, message, remedy: rule.remedy() });
    }
}
