//! The words by which a model declines to answer.

use std::collections::BTreeMap;

#[rustfmt::skip]
const PLACEHOLDERS: [&str; 10] =
    ["n/a", "null", "none", "unknown", "<unknown>", "not found", "not available", "not provided", "not specified", "-"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Abstention {
    Absent,
    Unreadable,
    Unknown,
}

/// What enum members and union branches mean.
pub(super) struct MemberWords {
    catch_all: Vec<String>,
    abstentions: BTreeMap<Abstention, Vec<String>>,
}

impl MemberWords {
    pub fn new(catch_all: Option<&Vec<String>>, declared: &BTreeMap<Abstention, Vec<String>>) -> Self {
        let words = |words: &[&str]| words.iter().map(|word| (*word).to_owned()).collect();
        let mut abstentions = BTreeMap::from([
            (Abstention::Absent, words(&["not_found", "not_in_document"])),
            (Abstention::Unreadable, words(&["illegible", "unreadable"])),
            (Abstention::Unknown, words(&["unknown"])),
        ]);
        // A word that is declared under one kind leaves the defaults of the others.
        for defaults in abstentions.values_mut() {
            Vec::retain(defaults, |word: &String| !declared.values().any(|declared| among(declared, word)));
        }
        abstentions.extend(declared.clone());
        Self { catch_all: catch_all.cloned().unwrap_or_else(|| words(&["other"])), abstentions }
    }

    pub fn is_catch_all(&self, member: &str) -> bool {
        among(&self.catch_all, member)
    }

    pub fn abstention(&self, member: &str) -> Option<Abstention> {
        self.abstentions.iter().find(|(_, words)| among(words, member)).map(|(kind, _)| *kind)
    }
}

/// Whether a member is a catch-all or an abstention, in a schema that declares no words of its own.
pub fn declines_to_answer(member: &str) -> bool {
    let words = MemberWords::new(None, &BTreeMap::new());
    words.is_catch_all(member) || words.abstention(member).is_some()
}

/// In any case, snake, kebab and camel included.
fn among(words: &[String], member: &str) -> bool {
    let letters = |word: &str| word.to_lowercase().replace(['_', '-', ' '], "");
    words.iter().any(|word| letters(word) == letters(member))
}

#[derive(Clone)]
pub struct Placeholders {
    words: Vec<String>,
    longest: usize,
    /// Whether text that starts with a byte can be blank or a placeholder. Most text is ruled out by it.
    may_start: [bool; 256],
}

impl Placeholders {
    pub(super) fn new(declared: Option<&Vec<String>>) -> Self {
        let words: Vec<String> = match declared {
            Some(words) => words.iter().map(|word| word.trim().to_lowercase()).collect(),
            None => PLACEHOLDERS.map(str::to_owned).into(),
        };
        let may_start = std::array::from_fn(|byte| {
            let first = char::from(byte as u8).to_ascii_lowercase();
            !first.is_ascii() || first.is_whitespace() || words.iter().any(|word| word.starts_with(first))
        });
        Self { longest: words.iter().map(String::len).max().unwrap_or(0), words, may_start }
    }

    #[inline]
    pub fn rules_out(&self, text: &str) -> bool {
        text.as_bytes().first().is_some_and(|first| !self.may_start[usize::from(*first)])
    }

    pub fn contains(&self, trimmed: &str) -> bool {
        if trimmed.len() > self.longest {
            false
        } else if trimmed.is_ascii() {
            self.words.iter().any(|word| word.eq_ignore_ascii_case(trimmed))
        } else {
            self.words.contains(&trimmed.to_lowercase())
        }
    }
}
