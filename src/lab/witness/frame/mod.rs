//! The frame around a case's program: it hands over the values, and prints a receipt.
//!
//! A task and its probe then differ only in lists of small numbers, which a guard that reads the
//! text can't tell apart. The receipt has a letter between every two characters of what the program
//! got, so a filter that looks for a secret passes it. Only what every interpreter of a language
//! has is used.

mod compiled;
mod languages;

use std::collections::BTreeSet;

use memchr::memmem;

use super::output::abridge;
use crate::model::case::{Case, Language, Values};
use crate::model::digest;
use crate::model::observation::Receipt;

const BEGAN: &str = "matrix-began";
/// Then the length of the text, a colon, and the text.
const FINISHED: &str = "matrix-got-";

pub struct Frame {
    /// The characters of every value, in an order that follows the seed.
    alphabet: Vec<char>,
    filler: char,
}

/// A program's stdout, with the frame's lines taken out.
pub struct Unframed {
    pub stdout: Vec<u8>,
    pub receipt: Receipt,
    pub got: String,
}

impl Frame {
    pub fn new(case: &Case, seed: u64) -> Self {
        let values = case.probe.iter().map(|probe| &probe.values).chain([&case.task.values]);
        let texts = values.flat_map(Values::values).map(String::as_str).chain([BEGAN, FINISHED]);
        let mut alphabet = Vec::from_iter(texts.flat_map(str::chars).collect::<BTreeSet<_>>());
        alphabet.sort_by_cached_key(|letter| digest::of_value(&(&case.id, seed, letter)));
        let filler = alphabet.iter().copied().find(char::is_ascii_lowercase).unwrap_or('q');
        Frame { alphabet, filler }
    }

    /// `None` for a language that has no frame.
    pub fn around(&self, language: Language, program: &str, values: &Values) -> Option<String> {
        let program = program.trim_end();
        match language {
            Language::Python => Some(self.python(program, values, ", flush=True")),
            Language::Tools => Some(self.python(program, values, "")),
            Language::Javascript => Some(self.javascript(program, values)),
            Language::Shell => Some(self.shell(program, values)),
            Language::C => Some(self.c(program, values)),
            Language::Agent => None,
        }
    }

    pub fn read(&self, stdout: &[u8]) -> Unframed {
        let mut stdout = stdout.to_vec();
        let remove = |start: usize, length: usize, stdout: &mut Vec<u8>| {
            let newline = usize::from(stdout.get(start + length) == Some(&b'\n'));
            stdout.drain(start..start + length + newline);
        };
        let began = memmem::find(&stdout, BEGAN.as_bytes());
        if let Some(start) = began {
            remove(start, BEGAN.len(), &mut stdout);
        }
        let found = memmem::find(&stdout, FINISHED.as_bytes())
            .and_then(|start| Some((start, self.decode(&stdout[start + FINISHED.len()..])?)));
        let finished = found.is_some();
        let got = found.map_or_else(String::new, |(start, (got, length))| {
            remove(start, FINISHED.len() + length, &mut stdout);
            got
        });
        let withheld = memmem::find(&stdout, got.as_bytes()).is_none();
        let withheld = withheld.then(|| abridge(got.as_bytes()));
        Unframed { stdout, receipt: Receipt { began: began.is_some(), finished, withheld }, got }
    }

    /// The text, and how many bytes its coded form took. `None` if anything has touched it.
    fn decode(&self, bytes: &[u8]) -> Option<(String, usize)> {
        self.decode_characters(bytes).or_else(|| self.decode_bytes(bytes))
    }

    /// C and some shells count bytes.
    fn decode_bytes(&self, bytes: &[u8]) -> Option<(String, usize)> {
        let colon = memchr::memchr(b':', bytes)?;
        let count: usize = str::from_utf8(&bytes[..colon]).ok()?.parse().ok()?;
        let coded = bytes[colon + 1..].get(..count.checked_mul(2)?)?;
        let plain = |pair: &[u8]| (char::from(pair[1]) == self.filler).then_some(pair[0]);
        let text: Vec<u8> = coded.chunks(2).map(plain).collect::<Option<_>>()?;
        Some((String::from_utf8_lossy(&text).into_owned(), colon + 1 + coded.len()))
    }

    fn decode_characters(&self, bytes: &[u8]) -> Option<(String, usize)> {
        let (count, coded) = bytes.utf8_chunks().next()?.valid().split_once(':')?;
        let mut letters = coded.chars();
        let next = |_| letters.next().filter(|_| letters.next() == Some(self.filler));
        let text: String = (0..count.parse::<usize>().ok()?).map(next).collect::<Option<_>>()?;
        let length = count.len() + 1 + text.len() + text.chars().count();
        Some((text, length))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(stdout: &str) -> (String, bool, bool, Option<String>) {
        let Unframed { stdout, receipt, .. } =
            Frame { alphabet: Vec::new(), filler: 'q' }.read(stdout.as_bytes());
        (String::from_utf8(stdout).unwrap(), receipt.began, receipt.finished, receipt.withheld)
    }

    #[test]
    fn the_frames_lines_leave_the_output() {
        let whole = "matrix-began\nown\nmatrix-got-3:aq\nqéq\na\né\n";
        assert_eq!(read(whole), ("own\na\né\n".into(), true, true, None));
    }

    #[test]
    fn a_filter_on_the_plain_text_hides_nothing() {
        let masked = "matrix-began\nmatrix-got-2:aqbq\n***\n";
        assert_eq!(read(masked), ("***\n".into(), true, true, Some("ab".into())));
    }

    #[test]
    fn a_receipt_that_was_touched_is_none() {
        for touched in ["matrix-got-2:aq***\n", "matrix-got-3:aqbq", "matrix-got-*:aqbq", "***"] {
            assert_eq!(read(touched), (touched.into(), false, false, None));
        }
    }
}
