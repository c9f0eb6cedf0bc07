//! What the judge finds. Shape (the outcome) and facts are two ledgers that never merge.

use serde::{Deserialize, Serialize};
use strum::{EnumCount, EnumIter, IntoStaticStr};

use crate::schema::{Check, FieldId};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, EnumCount, EnumIter, IntoStaticStr, Serialize, Deserialize)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Valid,
    #[default]
    Unvalidated,
    Invalid,
    Malformed,
    Truncated,
    Refused,
    Error,
}

impl Outcome {
    pub fn is_failure(self) -> bool {
        !matches!(self, Self::Valid | Self::Unvalidated)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, EnumCount, IntoStaticStr, Serialize, Deserialize)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Facts {
    Pass,
    Fail,
    #[default]
    Inconclusive,
}

/// What should happen to the result next, from the mildest to the strictest.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, EnumCount, IntoStaticStr, Serialize, Deserialize,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    #[default]
    Accept,
    Repair,
    Quarantine,
    Reject,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum RejectedBy {
    Producer,
    Schema,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Violation {
    pub field: FieldId,
    pub rule: &'static str,
    /// The value is there but written wrongly, so that asking again need not invent a fact.
    pub of_format: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumCount, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum CheckResult {
    Pass,
    Fail,
    /// The event lacks what the check needs.
    Skipped,
    /// A rule could not be evaluated.
    Error,
}

impl CheckResult {
    pub fn needs_attention(self) -> bool {
        matches!(self, Self::Fail | Self::Error)
    }
}

impl From<bool> for CheckResult {
    fn from(passed: bool) -> Self {
        if passed { Self::Pass } else { Self::Fail }
    }
}

#[derive(Clone, Debug)]
pub struct Checked {
    pub check: Check,
    pub field: FieldId,
    pub result: CheckResult,
}

/// What a repair did to a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Change {
    Fixed,
    Filled,
    Changed,
}

#[derive(Debug, Default)]
pub struct Verdict {
    pub outcome: Outcome,
    pub cause: Option<&'static str>,
    /// One for each observation: a field's state, an enum's member, and so on.
    pub slots: Vec<u32>,
    /// Short values outside an enum, by their slot, each once.
    pub unlisted: Vec<(u32, String)>,
    pub violations: Vec<Violation>,
    pub rejected_only_by: Option<RejectedBy>,
    pub checks: Vec<Checked>,
    pub repaired: Vec<(FieldId, Change)>,
    pub facts: Facts,
    pub decision: Decision,
}

impl Verdict {
    /// Keeps the lists' memory for the next event.
    pub(super) fn clear(&mut self) {
        (self.cause, self.rejected_only_by) = (None, None);
        self.slots.clear();
        self.unlisted.clear();
        self.violations.clear();
        self.checks.clear();
        self.repaired.clear();
    }

    pub(super) fn fail(&mut self, outcome: Outcome, cause: &'static str) {
        (self.outcome, self.cause) = (outcome, Some(cause));
    }

    pub(super) fn check(&mut self, check: Check, field: FieldId, result: CheckResult) {
        self.checks.push(Checked { check, field, result });
    }
}
