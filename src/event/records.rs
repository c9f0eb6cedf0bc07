//! Splits a file into messages: JSON Lines, a JSON array, or pretty-printed events, in any mix.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use serde::de::IgnoredAny;
use serde_json::Deserializer;

const READ_BYTES: usize = 128 << 10;

pub struct Records<'a> {
    input: Box<dyn Read + 'a>,
    /// Unread bytes are `window[start..end]`.
    window: Vec<u8>,
    start: usize,
    end: usize,
    line: u64,
    indent: usize,
    in_array: bool,
    /// How the array's first record starts, up to the end of its first key.
    opening: Option<Vec<u8>>,
    /// The last record was too large, and the rest of it is still to be passed.
    overlong: bool,
    max_bytes: usize,
}

impl<'a> Records<'a> {
    pub fn new(input: impl Read + 'a, max_bytes: usize) -> io::Result<Self> {
        let mut input = BufReader::new(input);
        let gzip = input.fill_buf()?.starts_with(&[0x1f, 0x8b]);
        let input: Box<dyn Read> = if gzip { Box::new(MultiGzDecoder::new(input)) } else { Box::new(input) };
        let input = Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input));
        let window = vec![0; READ_BYTES];
        Ok(Self {
            input,
            window,
            start: 0,
            end: 0,
            line: 1,
            indent: 0,
            in_array: false,
            opening: None,
            overlong: false,
            max_bytes,
        })
    }

    /// The next record and the line on which it starts. One that is too large is cut just past the limit.
    pub fn next_record(&mut self) -> io::Result<Option<(u64, &[u8])>> {
        while self.overlong {
            let length = self.broken_length()?;
            self.overlong = length > self.max_bytes;
            self.pass(length);
        }
        let Some(first) = self.pass_separators()? else { return Ok(None) };
        let (line, start_of_line) = (self.line, !self.in_array);
        if self.in_array && self.opening.is_none() {
            let first_key_end = memchr::memchr_iter(b'"', self.unread()).nth(1);
            self.opening = first_key_end.map(|end| self.unread()[..=end].to_vec());
        }
        let line_length = if start_of_line { self.line_length()? } else { 0 };
        let whole_line = first != b'{' || self.unread()[..line_length].trim_ascii_end().ends_with(b"}");
        let (length, is_complete) = if start_of_line && whole_line {
            self.start += line_length;
            (line_length, false)
        } else {
            let complete = self.value_length()?;
            let length = complete.map_or_else(|| self.broken_length(), Ok)?;
            self.pass(length);
            (length, complete.is_some())
        };
        self.overlong = length > self.max_bytes && !is_complete;
        Ok(Some((line, &self.window[self.start - length..self.start])))
    }

    fn unread(&self) -> &[u8] {
        &self.window[self.start..self.end]
    }

    fn pass(&mut self, length: usize) {
        self.line += memchr::memchr_iter(b'\n', &self.unread()[..length]).count() as u64;
        self.start += length;
    }

    /// False at the end of the input, or when the unread bytes are already past the limit.
    fn read_more(&mut self) -> io::Result<bool> {
        let held = self.end - self.start;
        if held > self.max_bytes.max(READ_BYTES) {
            return Ok(false);
        }
        self.window.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, held);
        if self.window.len() < 2 * held {
            self.window.resize(2 * held, 0);
        }
        // A long record is searched again after each call, so it must grow by a share, not by one read.
        loop {
            let read = self.input.read(&mut self.window[self.end..])?;
            self.end += read;
            if read == 0 || held < READ_BYTES / 2 || self.end == self.window.len() {
                return Ok(self.end > held);
            }
        }
    }

    /// Passes what stands between records, and gives the first byte of the next.
    fn pass_separators(&mut self) -> io::Result<Option<u8>> {
        loop {
            if self.unread().is_empty() && !self.read_more()? {
                return Ok(None);
            }
            let first = self.window[self.start];
            match first {
                b'\n' => (self.line, self.indent) = (self.line + 1, 0),
                b' ' | b'\t' => self.indent += 1,
                b'\r' | b',' => {}
                b']' if self.in_array && self.closes_array()? => (self.in_array, self.opening) = (false, None),
                b'[' if !self.in_array && self.opens_array()? => self.in_array = true,
                // Files that were joined keep their byte-order marks.
                0xEF if self.unread().starts_with("\u{feff}".as_bytes()) => self.start += 2,
                _ => return Ok(Some(first)),
            }
            self.start += 1;
        }
    }

    fn opens_array(&mut self) -> io::Result<bool> {
        let next = self.search(|unread| unread[1..].trim_ascii_start().first().copied())?;
        Ok(matches!(next, Some(b'{' | b']')))
    }

    /// The bracket may instead be one of a broken record's own, and then more of that follows on its line.
    fn closes_array(&mut self) -> io::Result<bool> {
        let next = self.search(|unread| unread[1..].iter().find(|byte| !b" ,".contains(byte)).copied())?;
        Ok(!matches!(next, Some(b'"' | b'}' | b']')))
    }

    fn search<T>(&mut self, find: impl Fn(&[u8]) -> Option<T>) -> io::Result<Option<T>> {
        loop {
            let found = find(self.unread());
            if found.is_some() || !self.read_more()? {
                return Ok(found);
            }
        }
    }

    fn line_length(&mut self) -> io::Result<usize> {
        Ok(self.search(|unread| memchr::memchr2(b'\n', b'\r', unread))?.unwrap_or(self.unread().len()))
    }

    fn value_length(&mut self) -> io::Result<Option<usize>> {
        if let Some(length) = self.search(|unread| first_value(Deserializer::from_slice(unread)))?.flatten() {
            return Ok(Some(length));
        }
        Ok(self.search(|unread| first_value(Deserializer::from_reader(Outline { unread, escaped: false })))?.flatten())
    }

    /// A broken record ends where a line that is indented no further starts a value. In an array, which may be all on
    /// one line, it also ends where an object opens as the array's first did.
    fn broken_length(&mut self) -> io::Result<usize> {
        let indent = self.indent;
        let opening = self.opening.clone();
        let next_record = self.search(|unread| {
            let alike = opening.as_ref().and_then(|opening| Some(1 + memchr::memmem::find(unread.get(1..)?, opening)?));
            let starts_a_value = |end: &usize| {
                let first = unread[end + 1..].iter().take(indent + 1).find(|byte| !matches!(byte, b' ' | b'\t'));
                first.is_some_and(|first| !matches!(first, b'}' | b']' | b'"' | b'\r' | b'\n'))
            };
            memchr::memchr_iter(b'\n', &unread[..alike.unwrap_or(unread.len())]).find(starts_a_value).or(alike)
        })?;
        Ok(next_record.unwrap_or(self.unread().len()))
    }
}

/// The length of the first value; `Some(None)` if it is broken, and None if it is not all there yet.
fn first_value<'a>(parser: Deserializer<impl serde_json::de::Read<'a>>) -> Option<Option<usize>> {
    let mut values = parser.into_iter::<IgnoredAny>();
    match values.next()? {
        Ok(_) => Some(Some(values.byte_offset())),
        Err(error) if error.is_eof() => None,
        Err(_) => Some(None),
    }
}

/// JSON with all but its structure turned to ones, so that a record that holds `NaN` or `None` still has an end.
struct Outline<'a> {
    unread: &'a [u8],
    escaped: bool,
}

impl Read for Outline<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let length = self.unread.read(out)?;
        for byte in &mut out[..length] {
            let is_kept = self.escaped || byte.is_ascii_whitespace() || b"{}[],:\"\\".contains(byte);
            self.escaped = !self.escaped && *byte == b'\\';
            *byte = if is_kept { *byte } else { b'1' };
        }
        Ok(length)
    }
}
