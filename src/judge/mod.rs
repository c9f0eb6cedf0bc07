//! An event and a plan into a [`Verdict`]. No I/O, no clock, no metrics: bad model output is a verdict, not an error.

mod decision;
mod diff;
mod evidence;
mod oracle;
mod outcome;
mod producer;
mod repair;
mod verdict;
mod violations;
mod walk;

use crate::event::Event;
use crate::json::{Json, Parser};
use crate::schema::{Discovery, Fields, Plan, RuleScope};

pub use outcome::chosen_answer;
pub use verdict::{Change, CheckResult, Checked, Decision, Facts, Outcome, RejectedBy, Verdict, Violation};

use outcome::Answered;
use walk::{Quote, Walk};

/// What an output is held against.
pub enum Basis<'a> {
    Schema(&'a Plan),
    Discovered(&'a mut Discovery),
}

impl Basis<'_> {
    pub fn plan(&self) -> Option<&Plan> {
        if let Self::Schema(plan) = self { Some(plan) } else { None }
    }

    /// With no schema on file, makes a field of each key of the value.
    fn learn(&mut self, value: Json<'_>) {
        if let Self::Discovered(discovery) = self {
            discovery.learn(value);
        }
    }

    pub fn fields(&self) -> &Fields {
        match self {
            Self::Schema(plan) => &plan.fields,
            Self::Discovered(discovery) => &discovery.fields,
        }
    }
}

/// Holds buffers only: the same event always gets the same verdict.
#[derive(Default)]
pub struct Judge {
    output: Parser,
    inspector: Inspector,
}

#[derive(Default)]
struct Inspector {
    verdict: Verdict,
    first_output: Parser,
    evidence: evidence::Scratch,
}

impl Judge {
    pub fn judge(&mut self, event: &Event<'_>, basis: &mut Basis<'_>) -> &Verdict {
        let inspector = &mut self.inspector;
        inspector.verdict.clear();
        match outcome::answered(event, basis.plan(), &mut self.output) {
            Answered::Failed(outcome, cause) => inspector.verdict.fail(outcome, cause),
            Answered::Withheld => inspector.conclude(event, basis, None),
            Answered::Output(output) => inspector.inspect(event, basis, output.root()),
        }
        inspector.verdict.facts = decision::facts(&inspector.verdict);
        inspector.verdict.decision = decision::decide(&inspector.verdict, basis.fields());
        &inspector.verdict
    }
}

impl Inspector {
    fn inspect(&mut self, event: &Event<'_>, basis: &mut Basis<'_>, output: Json<'_>) {
        basis.learn(output);
        if let Some(quotes) = Walk::observe(basis.fields(), output, &mut self.verdict) {
            return self.check(event, basis, output, &quotes);
        }
        // A key is repeated. The producer's parser keeps the last, so that is what is judged.
        self.verdict.clear();
        let mut parser = Parser::default();
        let document = parser.parse(output.to_value().to_string().as_bytes()).expect("JSON that was just written");
        basis.learn(document.root());
        let quotes = Walk::observe(basis.fields(), document.root(), &mut self.verdict).unwrap_or_default();
        self.check(event, basis, document.root(), &quotes);
    }

    fn check(&mut self, event: &Event<'_>, basis: &mut Basis<'_>, output: Json<'_>, quotes: &[Quote<'_>]) {
        match basis {
            Basis::Schema(plan) => self.verdict.violations = violations::find(plan, output),
            Basis::Discovered(discovery) => discovery.mark_observed(),
        }
        self.conclude(event, basis, Some(output));
        let verdict = &mut self.verdict;
        evidence::check(basis.fields(), quotes, event.source_text, &mut self.evidence, verdict);
        if let Some(expected) = event.expected {
            oracle::check(basis, output, expected, verdict);
        }
        if let Some(plan) = basis.plan() {
            evidence::check_coverage(plan, quotes, event.context, verdict);
            check_rules(plan, output, event.context, verdict);
        }
        if let Some(first) = event.repair.first_output.as_ref().filter(|_| event.repair.retries > 0) {
            repair::compare(basis, first, output, &mut self.first_output, verdict);
        }
    }

    /// The outcome of a result that parses, or whose content was withheld.
    fn conclude(&mut self, event: &Event<'_>, basis: &mut Basis<'_>, output: Option<Json<'_>>) {
        let verdict = &mut self.verdict;
        let validated = basis.plan().and(output).map(|_| verdict.violations.is_empty());
        verdict.rejected_only_by = match (validated, event.valid) {
            (Some(true), Some(false)) => Some(RejectedBy::Producer),
            (Some(false), Some(true)) => Some(RejectedBy::Schema),
            _ => None,
        };
        match (validated, event.valid) {
            (Some(false), _) => verdict.fail(Outcome::Invalid, "schema"),
            (_, Some(false)) => verdict.fail(Outcome::Invalid, "producer"),
            (None, None) => verdict.outcome = Outcome::Unvalidated,
            _ => verdict.outcome = Outcome::Valid,
        }
        if !event.errors.is_empty() {
            producer::add_violations(&event.errors, basis, output, &mut verdict.violations);
        }
    }
}

fn check_rules(plan: &Plan, output: Json<'_>, context: Option<Json<'_>>, verdict: &mut Verdict) {
    if plan.rules.is_empty() {
        return;
    }
    let scope = RuleScope::new(&plan.rules, output, context);
    for rule in &plan.rules {
        let result = match rule.reads_context && context.is_none() {
            true => CheckResult::Skipped,
            false => scope.holds(rule).map_or(CheckResult::Error, CheckResult::from),
        };
        verdict.check(rule.check.clone(), rule.field, result);
    }
}
