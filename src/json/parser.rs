//! Bytes into a [`Document`], with buffers that are reused from one message to the next.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use simd_json::{Buffers, ErrorType, INPUT_PADDING, Tape};

use super::Json;

pub const MAX_DEPTH: usize = 128;
/// Buffers that one large message grew past this are given back.
const KEPT_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParseError {
    TooDeep,
    Syntax,
}

pub struct Parser {
    text: Vec<u8>,
    /// Used only for a text that had to be mended.
    mended: Vec<u8>,
    buffers: Buffers,
    tape: Tape<'static>,
}

pub struct Document<'a> {
    tape: Tape<'a>,
    home: &'a mut Tape<'static>,
}

impl Document<'_> {
    pub fn root(&self) -> Json<'_> {
        Json(&self.tape.0)
    }
}

impl Drop for Document<'_> {
    fn drop(&mut self) {
        *self.home = std::mem::replace(&mut self.tape, Tape(Vec::new())).reset();
    }
}

impl Default for Parser {
    fn default() -> Self {
        let buffers = Buffers::with_max_depth(0, MAX_DEPTH);
        Self { text: Vec::new(), mended: Vec::new(), buffers, tape: Tape(Vec::new()) }
    }
}

impl Parser {
    pub fn parse(&mut self, bytes: &[u8]) -> Result<Document<'_>, ParseError> {
        if self.text.capacity() > KEPT_BYTES && bytes.len() < KEPT_BYTES / 2 {
            *self = Self::default();
        }
        let tape = std::mem::replace(&mut self.tape, Tape(Vec::new())).reset();
        let mut document = Document { tape, home: &mut self.tape };
        let mut parsed = fill(bytes, &mut self.text, &mut self.buffers, &mut document.tape);
        if parsed.as_ref().is_err_and(may_be_mended) {
            parsed = fill(mend(bytes).as_bytes(), &mut self.mended, &mut self.buffers, &mut document.tape);
        }
        match parsed {
            Ok(()) => Ok(document),
            Err(error) if *error.error() == ErrorType::DepthLimitExceeded => Err(ParseError::TooDeep),
            Err(_) => Err(ParseError::Syntax),
        }
    }
}

fn fill<'a>(bytes: &[u8], text: &'a mut Vec<u8>, buffers: &mut Buffers, tape: &mut Tape<'a>) -> simd_json::Result<()> {
    text.clear();
    text.reserve(bytes.len() + INPUT_PADDING);
    text.extend_from_slice(bytes);
    text.extend_from_slice(&[b' '; INPUT_PADDING]);
    simd_json::fill_tape_padded(text, bytes.len(), buffers, tape)
}

fn may_be_mended(error: &simd_json::Error) -> bool {
    use ErrorType::{
        InvalidExponent, InvalidNumber, InvalidUnicodeCodepoint, InvalidUnicodeEscape, InvalidUtf8, Overflow,
    };
    matches!(
        error.error(),
        InvalidUtf8 | InvalidUnicodeCodepoint | InvalidUnicodeEscape | InvalidNumber | InvalidExponent | Overflow
    )
}

/// Output that was cut in the middle of an emoji, or a number past a float's range, must not cost the whole event.
/// Half a character becomes U+FFFD, and such a number the largest float.
fn mend(bytes: &[u8]) -> String {
    static TOKEN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"|[0-9][0-9.]*(?:[eE][+-]?[0-9]+)?"#).expect("a valid pattern"));
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|\\ud[89a-f][0-9a-f]{2}|\\\\")
            .expect("a valid pattern")
    });
    let whole_characters = |escape: &Captures| if escape[0].len() == 6 { "\u{fffd}" } else { &escape[0] }.to_owned();
    let text = String::from_utf8_lossy(bytes);
    let mended = TOKEN.replace_all(&text, |token: &Captures| match token[0].parse::<f64>() {
        Ok(number) if number.is_infinite() => format!("{:e}", f64::MAX),
        _ => ESCAPE.replace_all(&token[0], whole_characters).into_owned(),
    });
    mended.into_owned()
}
