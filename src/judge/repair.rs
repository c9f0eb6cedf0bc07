//! What a repair did: the keywords that it fixed, and apart from that the facts that it filled in or changed.

use std::sync::LazyLock;

use regex::Regex;

use super::diff::{Pair, leaves, same};
use super::verdict::{Change, Verdict, Violation};
use super::{Basis, outcome, violations, walk};
use crate::event::Answer;
use crate::json::{Json, Kind, Parser};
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
            (Some(before), Some(after)) if !same_fact(before, after, |rule| broken.contains(&(shape.field, rule))) => {
                Change::Changed
            }
            _ => return,
        };
        verdict.repaired.push((shape.field, change));
    });
    verdict.repaired.sort_unstable();
    verdict.repaired.dedup();
}

/// Whether the two say the same, written differently. `broke` tells whether the first broke a keyword at this field.
fn same_fact(before: Json<'_>, after: Json<'_>, broke: impl Fn(&'static str) -> bool) -> bool {
    match (before.kind(), after.kind()) {
        _ if same(Some(before), Some(after)) => true,
        (Kind::String(text), Kind::Number(number)) | (Kind::Number(number), Kind::String(text)) => {
            amounts(text).any(|amount| Some(amount) == number.as_f64())
        }
        // A date may change its order and spell its month out, but its numbers must survive.
        (Kind::String(old), Kind::String(new)) if broke("format") && old.contains(char::is_numeric) => {
            let kept = words(new, &DIGITS);
            words(old, &DIGITS).iter().all(|number| kept.contains(number))
        }
        (Kind::String(old), Kind::String(new)) if broke("pattern") || broke("format") || broke("enum") => {
            words(old, &WORD) == words(new, &WORD)
        }
        (Kind::String(old), Kind::String(new)) => {
            old.to_lowercase().split_whitespace().eq(new.to_lowercase().split_whitespace())
        }
        // An object, a list or a boolean that was sent as text.
        (Kind::String(text), _) => serde_json::from_str(text).is_ok_and(|meant| after.equals(&meant)),
        _ => false,
    }
}

static DIGITS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\d+").expect("a valid pattern"));
static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\p{L}+|(?:^-)?\d+(?:\.\d+)?").expect("a valid pattern"));

/// Without case or leading zeros.
fn words(text: &str, word: &Regex) -> Vec<String> {
    word.find_iter(text).map(|word| word.as_str().trim_start_matches('0').to_lowercase()).collect()
}

/// What the text may mean, with a decimal point or a decimal comma.
fn amounts(text: &str) -> impl Iterator<Item = f64> {
    let text = text.trim_matches(|c: char| c.is_whitespace() || "$€£¥".contains(c));
    [(',', '.'), ('.', ',')].into_iter().filter_map(move |(thousands, point)| {
        let (whole, fraction) = text.split_once(point).unwrap_or((text, "0"));
        let is_grouped_well = whole.split(thousands).skip(1).all(|group| group.len() == 3);
        format!("{}.{fraction}", whole.replace(thousands, "")).parse().ok().filter(|_| is_grouped_well)
    })
}
