//! Checks against the source: a quote must be in it, after white space and Unicode are normalised and nothing looser.

use std::borrow::Cow;

use aho_corasick::AhoCorasick;
use memchr::memmem;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::{decompose_compatible, is_combining_mark};

use super::verdict::{CheckResult, Verdict};
use super::walk::Quote;
use crate::json::Json;
use crate::schema::{Check, Fields, Plan};

/// Up to this many quotes are looked for one at a time. More share one pass, which keeps the work linear.
const FEW_QUOTES: usize = 8;

#[derive(Default)]
pub(super) struct Scratch {
    source: String,
}

/// A text to find, and the entry of the verdict that says whether it was.
struct Sought<'a> {
    text: Cow<'a, str>,
    source_id: Option<Cow<'a, str>>,
    entry: usize,
}

pub(super) fn check(
    fields: &Fields,
    quotes: &[Quote<'_>],
    sources: Option<Json<'_>>,
    scratch: &mut Scratch,
    verdict: &mut Verdict,
) {
    let mut sought = Vec::new();
    for quote in quotes {
        let checks = &fields[quote.field].checks;
        let (check, text) = if checks.evidence == Some(true) {
            (Check::Evidence, quote.value.str().map(Cow::Borrowed))
        } else {
            // An empty value or a placeholder claims nothing.
            let claims = |text: &Cow<str>| !text.trim().is_empty() && !fields.placeholders.contains(text.trim());
            (Check::InSource, quote.value.scalar_text().filter(claims).filter(|_| checks.in_source == Some(true)))
        };
        let Some(text) = text else { continue };
        if sources.is_some() && !text.trim().is_empty() {
            let has_ids = check == Check::Evidence && sources.is_some_and(Json::is_object);
            let source_id = has_ids.then(|| quote.parent.get("source")?.scalar_text()).flatten();
            sought.push(Sought { text, source_id, entry: verdict.checks.len() });
        }
        verdict.check(check, quote.field, if sources.is_some() { CheckResult::Fail } else { CheckResult::Skipped });
    }
    let Some(sources) = sources.filter(|_| !sought.is_empty()) else { return };

    sought.sort_by(|left, right| left.source_id.cmp(&right.source_id));
    for group in sought.chunk_by(|left, right| left.source_id == right.source_id) {
        let source = match (&group[0].source_id, sources.str()) {
            (Some(id), _) => Cow::Borrowed(sources.get_str(id).unwrap_or_default()),
            (None, Some(only)) => Cow::Borrowed(only),
            (None, None) => Cow::Owned(joined(sources.children().filter_map(Json::str))),
        };
        let texts: Vec<&str> = group.iter().map(|one| &*one.text).collect();
        for (one, found) in group.iter().zip(occur(&texts, &source, &mut scratch.source)) {
            verdict.checks[one.entry].result = found.into();
        }
    }
}

/// Nothing that is looked for runs across a NUL, from one text into the next.
fn joined<'a>(texts: impl Iterator<Item = &'a str>) -> String {
    texts.collect::<Vec<_>>().join("\0")
}

/// Each span that the event's context lists must be inside one of the field's quotes.
pub(super) fn check_coverage(plan: &Plan, quotes: &[Quote<'_>], context: Option<Json<'_>>, verdict: &mut Verdict) {
    for (field, key) in &plan.covering {
        let listed = context.and_then(|context| context.get(key));
        let spans: Vec<&str> = listed
            .iter()
            .flat_map(|spans| spans.str().into_iter().chain(spans.items().filter_map(Json::str)))
            .collect();
        let own = quotes.iter().filter(|quote| quote.field == *field).filter_map(|quote| quote.value.str());
        let result = match spans.is_empty() {
            true => CheckResult::Skipped,
            false => occur(&spans, &joined(own), &mut String::new()).into_iter().all(|found| found).into(),
        };
        verdict.check(Check::Coverage, *field, result);
    }
}

fn occur(texts: &[&str], source: &str, normal_source: &mut String) -> Vec<bool> {
    let few = texts.len() <= FEW_QUOTES;
    let mut found: Vec<bool> = texts.iter().map(|text| few && occurs_as_it_stands(text, source)).collect();
    if !found.contains(&false) {
        return found;
    }
    let normal: Vec<String> = texts.iter().map(|text| normalized(text)).collect();
    if few {
        let open = normal.iter().zip(&mut found).filter(|(text, found)| !**found && may_occur(text, source));
        for (nth, (text, found)) in open.enumerate() {
            if nth == 0 {
                normalize(source, normal_source);
            }
            *found = memmem::find(normal_source.as_bytes(), text.as_bytes()).is_some();
        }
        return found;
    }
    normalize(source, normal_source);
    let absent = absent(normal.iter().map(String::as_str).collect(), normal_source);
    normal.iter().map(|text| absent.binary_search(&text.as_str()).is_err()).collect()
}

/// The texts that are not in the source, in order.
fn absent<'a>(mut texts: Vec<&'a str>, source: &str) -> Vec<&'a str> {
    texts.sort_unstable();
    texts.dedup();
    while let Ok(searcher) = AhoCorasick::new(&texts) {
        // Texts that overlap can each match at every byte. Then the search starts again, without those it has found.
        let mut hits = searcher.find_overlapping_iter(source);
        let mut matched = vec![false; texts.len()];
        hits.by_ref().take(source.len() + texts.len()).for_each(|hit| matched[hit.pattern()] = true);
        texts = texts.into_iter().zip(matched).filter(|(_, matched)| !matched).map(|(text, _)| text).collect();
        if hits.next().is_none() {
            break;
        }
    }
    texts
}

/// Most quotes are copied exactly, and then nothing needs normalising. An accent may follow that changes the last letter.
fn occurs_as_it_stands(text: &str, source: &str) -> bool {
    let at = memmem::find(source.as_bytes(), text.as_bytes());
    at.is_some_and(|at| !source[at + text.len()..].starts_with(is_combining_mark))
}

/// In a plain ASCII source normalising touches only white space, so each word of a quote is there as it stands.
fn may_occur(normal_text: &str, source: &str) -> bool {
    !source.is_ascii() || normal_text.split(' ').all(|word| memmem::find(source.as_bytes(), word.as_bytes()).is_some())
}

fn normalized(text: &str) -> String {
    let mut normal = String::new();
    normalize(text, &mut normal);
    normal
}

/// NFKC, with each run of white space as one space and none at the ends.
fn normalize(text: &str, normal: &mut String) {
    normal.clear();
    let mut rest = text;
    while !rest.is_empty() {
        // Words of ASCII with single spaces between are copied in one piece.
        let bytes = rest.as_bytes();
        let is_unusual = |(at, byte): (usize, &u8)| {
            !(b'!'..=b'~').contains(byte) && (*byte != b' ' || at == 0 || bytes[at - 1] == b' ')
        };
        let unusual = bytes.iter().enumerate().position(is_unusual).unwrap_or(rest.len());
        // A mark combines with the letter before it.
        let plain = if rest[unusual..].starts_with(is_combining_mark) { unusual.saturating_sub(1) } else { unusual };
        let end = bytes[unusual..].iter().position(u8::is_ascii_graphic).map_or(rest.len(), |length| unusual + length);
        normal.push_str(&rest[..plain]);
        push_normal(&rest[plain..end], normal);
        rest = &rest[end..];
    }
    normal.truncate(normal.trim_end().len());
}

fn push_normal(text: &str, normal: &mut String) {
    let mut push = |c: char| match c.is_whitespace() {
        true if normal.is_empty() || normal.ends_with(' ') => {}
        true => normal.push(' '),
        false => normal.push(c),
    };
    if unicode_normalization::is_nfkc_quick(text.chars()) == unicode_normalization::IsNormalized::Yes {
        return text.chars().for_each(push);
    }
    let mut decomposed = String::new();
    for c in text.chars() {
        // NFKC would read 10² as 102 and 1½ as 11⁄2.
        if c.is_numeric() && !('０'..='９').contains(&c) {
            decomposed.push(c);
        } else {
            decompose_compatible(c, |part| decomposed.push(part));
        }
    }
    decomposed.nfc().for_each(&mut push);
}
