//! What a repair did: the keywords that it fixed, and apart from that the facts that it filled in or changed.

use super::diff::{Pair, leaves, same};
use super::verdict::{Change, Verdict, Violation};
use super::{Basis, outcome, violations, walk};
use crate::event::Answer;
use crate::json::{Json, Parser};
use crate::schema::{Forgiven, ROOT, State};

pub(super) fn compare(
    basis: &mut Basis<'_>,
    first: &Answer<'_>,
    output: Json<'_>,
    parser: &mut Parser,
    verdict: &mut Verdict,
) {
    let forgiven = basis.plan().map_or(&[][..], |plan| &plan.forgiven);
    if outcome::parse(first, forgiven, parser).is_err() {
        verdict.repaired.push((ROOT, Change::Fixed));
    }
    // The facts of a fenced answer can still be compared.
    let Ok(first) = outcome::parse(first, &[Forgiven::Think, Forgiven::Fence], parser) else { return };
    let broken: Vec<Violation> = basis.plan().map(|plan| violations::find(plan, first.root())).unwrap_or_default();
    let key = |violation: &Violation| (violation.field, violation.rule);
    let (broken, still): (foldhash::HashSet<_>, foldhash::HashSet<_>) =
        (broken.iter().map(key).collect(), verdict.violations.iter().map(key).collect());
    verdict.repaired.extend(broken.difference(&still).map(|(field, _)| (*field, Change::Fixed)));

    basis.learn(first.root());
    let fields = basis.fields();
    let pair = Pair { shape: &fields.root, left: Some(first.root()), right: Some(output) };
    leaves(fields, pair, &[], &mut |Pair { shape, left: before, right: after }| {
        let is_fact = |value: &Json| matches!(walk::state(fields, shape, *value), State::Value | State::Zero);
        let change = match (before.filter(is_fact), after.filter(is_fact)) {
            (None, Some(_)) => Change::Filled,
            (Some(_), None) if after.is_none() && broken.contains(&(shape.field, "additionalProperties")) => return,
            (Some(_), None) => Change::Changed,
            (Some(before), Some(after)) if !same_fact(before, after, broken.contains(&(shape.field, "format"))) => {
                Change::Changed
            }
            _ => return,
        };
        verdict.repaired.push((shape.field, change));
    });
    verdict.repaired.sort_unstable();
    verdict.repaired.dedup();
}

/// Whether the two say the same, written differently: `"1,200.50"` and `1200.5`, or `03/04/2026` and `2026-04-03`.
fn same_fact(before: Json<'_>, after: Json<'_>, broke_format: bool) -> bool {
    if same(Some(before), Some(after)) {
        return true;
    }
    let (Some(old), Some(new)) = (before.scalar_text(), after.scalar_text()) else {
        // An object or a list that was sent as text.
        return before.str().and_then(|text| serde_json::from_str(text).ok()).is_some_and(|meant| after.equals(&meant));
    };
    if let (Some(old), Some(new)) = (amount(&old), amount(&new)) {
        return old == new;
    }
    let (old, new) = (words(&old), words(&new));
    // A date may spell its month out, so there its numbers must survive, and nothing more.
    let is_number = |word: &&String| word.starts_with(|c: char| c.is_ascii_digit());
    let numbers_survive =
        || old.iter().any(|word| is_number(&word)) && old.iter().filter(is_number).all(|word| new.contains(word));
    old == new || (broke_format && numbers_survive())
}

fn amount(text: &str) -> Option<f64> {
    text.trim_matches(|c: char| c.is_whitespace() || "$€£¥".contains(c)).replace(',', "").parse().ok()
}

/// Runs of letters or of digits, sorted, without case or leading zeros.
fn words(text: &str) -> Vec<String> {
    let characters: Vec<char> = text.to_lowercase().chars().collect();
    let kind = |c: &char| (c.is_alphabetic(), c.is_numeric());
    let runs = characters.chunk_by(|left, right| kind(left) == kind(right)).filter(|run| run[0].is_alphanumeric());
    let mut words: Vec<String> = runs.map(|run| run.iter().skip_while(|c| **c == '0').collect()).collect();
    words.sort_unstable();
    words
}
