//! What a repair did: the keywords that it fixed, and apart from that the facts that it filled in or changed.

use std::sync::LazyLock;

use regex::Regex;

use super::diff::{Pair, leaves, same};
use super::verdict::{Change, Verdict, Violation};
use super::{Basis, outcome, violations, walk};
use crate::event::Answer;
use crate::json::{Json, Kind, Parser};
use crate::schema::{Forgiven, ROOT, State};

/// From the year to the minutes of its offset.
const NUMBERS_OF_A_TIME: usize = 9;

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
            (Some(before), Some(after)) => {
                if same_fact(before, after, shape.decimal, |rule| broken.contains(&(shape.field, rule))) {
                    return;
                }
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
fn same_fact(before: Json<'_>, after: Json<'_>, is_decimal: bool, broke: impl Fn(&'static str) -> bool) -> bool {
    match (before.kind(), after.kind()) {
        _ if same(Some(before), Some(after)) => true,
        (Kind::String(text), Kind::Number(number)) | (Kind::Number(number), Kind::String(text)) => {
            amounts(text).any(|amount| Some(amount) == number.as_f64())
        }
        (Kind::String(old), Kind::String(new)) if is_decimal && let Ok(new) = new.parse::<f64>() => {
            amounts(old).any(|amount| amount == new)
        }
        // A date may change its order, spell its month out, gain its century and lose its time.
        (Kind::String(old), Kind::String(new)) if broke("format") && old.contains(char::is_numeric) => {
            let mut kept: Vec<u64> = numbers(new).take(NUMBERS_OF_A_TIME).collect();
            numbers(old).take(kept.len().max(3)).all(|number| {
                let exact = kept.iter().position(|own| *own == number);
                exact.or_else(|| kept.iter().position(|own| own % 100 == number)).map(|at| kept.remove(at)).is_some()
            })
        }
        (Kind::String(old), Kind::String(new)) if broke("pattern") || broke("format") || broke("enum") => {
            words(old) == words(new)
        }
        (Kind::String(old), Kind::String(new)) => {
            old.to_lowercase().split_whitespace().eq(new.to_lowercase().split_whitespace())
        }
        // An object, a list or a boolean that was sent as text.
        (Kind::String(text), _) => serde_json::from_str(text).is_ok_and(|meant| after.equals(&meant)),
        _ => false,
    }
}

/// Its runs of digits, and the months that it names in English.
fn numbers(text: &str) -> impl Iterator<Item = u64> {
    const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
    static NUMBER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!(r"[0-9]{{1,18}}|\b(?i:{})", MONTHS.join("|"))).expect("a valid pattern"));
    let month = |word: &str| (1..).zip(MONTHS).find(|(_, name)| name.eq_ignore_ascii_case(word)).map(|(nth, _)| nth);
    NUMBER.find_iter(text).filter_map(move |found| found.as_str().parse().ok().or_else(|| month(found.as_str())))
}

/// Without case or leading zeros.
fn words(text: &str) -> Vec<String> {
    static WORD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\p{L}+|(?:^-)?\d+(?:\.\d+)?").expect("a valid pattern"));
    WORD.find_iter(text).map(|word| word.as_str().trim_start_matches('0').to_lowercase()).collect()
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
