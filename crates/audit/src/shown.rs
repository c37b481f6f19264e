//! Looks up what the model was shown, to tell a quotation from an invention.
//!
//! Only positions are kept. The text is read back from the transcript when a rule needs it, so the
//! saved state stays small and honest messages cost nothing.

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::fs::File;
use std::os::unix::fs::FileExt;

use counterfoil_hosts::transcript::TextSource;
use memchr::memmem;
use serde::{Deserialize, Serialize};

const MAX_SPANS: usize = 600;
/// Of one long output, this much is read from each end.
const END_BYTES: usize = 128 * 1024;
/// Most quotations are of something recent, so a short search comes before a long one.
const DEPTH_BYTES: [usize; 2] = [48 * 1024, 4 * 1024 * 1024];

/// Where the latest texts are in the file: source, offset and length.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Spans(VecDeque<(TextSource, u64, usize)>);

impl Spans {
    pub fn add(&mut self, source: TextSource, offset: u64, length: usize) {
        if length > 2 * END_BYTES {
            self.add(source, offset, END_BYTES);
            return self.add(source, offset + (length - END_BYTES) as u64, END_BYTES);
        }
        if self.0.len() >= MAX_SPANS {
            self.0.pop_front();
        }
        self.0.push_back((source, offset, length));
    }
}

type Text = (TextSource, Vec<u8>);

/// The spans' text, still JSON-escaped, in lower case, and read at most once.
pub(crate) struct Shown<'a> {
    spans: &'a Spans,
    file: Option<&'a File>,
    loaded: [OnceCell<Vec<Text>>; 2],
}

impl<'a> Shown<'a> {
    pub fn new(spans: &'a Spans, file: Option<&'a File>) -> Self {
        Self { spans, file, loaded: Default::default() }
    }

    fn texts(&self) -> impl Iterator<Item = &Text> {
        self.loaded.iter().zip(DEPTH_BYTES).flat_map(|(cell, depth)| cell.get_or_init(|| self.load(depth)))
    }

    fn load(&self, depth: usize) -> Vec<Text> {
        let (mut texts, mut total) = (Vec::new(), 0);
        for &(source, offset, length) in self.spans.0.iter().rev() {
            let mut text = vec![0; length.min(2 * END_BYTES)];
            if total < depth && self.file.is_some_and(|file| file.read_exact_at(&mut text, offset).is_ok()) {
                text.make_ascii_lowercase();
                total += length;
                texts.push((source, text));
            } else {
                break;
            }
        }
        texts
    }

    /// Whether text without quotes or backslashes was shown. A number must not be part of a longer one.
    pub fn has(&self, needle: &str) -> bool {
        self.has_from(needle, |_| true)
    }

    /// Whether a tool or a task returned the text.
    pub fn returned(&self, needle: &str) -> bool {
        self.has_from(needle, |source| matches!(source, TextSource::Tool | TextSource::Task))
    }

    /// Whether a figure, given without separators, was shown or follows from what was.
    pub fn supports(&self, figure: &str) -> bool {
        let last_group = figure.get(figure.len().saturating_sub(3)..).filter(|_| figure.len() > 3);
        self.has(figure)
            || last_group.is_some_and(|group| self.has(&format!(",{group}")))
            || self.implies(figure)
    }

    /// Whether a figure follows from recent ones: by rounding, a change of unit, or one step of arithmetic.
    fn implies(&self, figure: &str) -> bool {
        const SCALES: [f64; 8] = [1.0, 100.0, 60.0, 3600.0, 1e3, 1024.0, 1e6, 1_048_576.0];
        let Ok(value) = figure.parse::<f64>() else { return false };
        let decimals = figure.split_once('.').map_or(0, |(_, decimals)| decimals.len());
        let zeros = figure.len() - figure.trim_end_matches('0').len();
        let step = 10_f64.powi(if decimals > 0 { -(decimals as i32) } else { zeros as i32 });
        let near = |other: f64| (other - value).abs() <= (step / 2.0).min(value / 20.0) + 1e-9;
        let recent = self.loaded[0].get_or_init(|| self.load(DEPTH_BYTES[0]));
        let tokens =
            recent.iter().flat_map(|(_, text)| text.split(|byte| !byte.is_ascii_digit() && *byte != b'.'));
        let numbers: Vec<f64> =
            tokens.filter_map(|token| str::from_utf8(token).ok()?.parse().ok()).take(100).collect();
        let combine =
            |a: f64, b: f64| [a + b, a - b, 100.0 * a / b, 100.0 * (a - b) / a].into_iter().any(near);
        let combines = |(at, a): (usize, &f64)| {
            numbers[..at].iter().rev().take(8).any(|b| combine(*a, *b) || combine(*b, *a))
        };
        near(numbers.iter().sum())
            || numbers.iter().any(|a| SCALES.iter().any(|scale| near(a * scale) || near(a / scale)))
            || numbers.iter().enumerate().any(combines)
    }

    pub fn has_from(&self, needle: &str, wanted: impl Fn(TextSource) -> bool) -> bool {
        let needle = needle.to_ascii_lowercase();
        let number = needle.len() < 7 && needle.bytes().all(|byte| byte.is_ascii_digit());
        let finder = memmem::Finder::new(&needle);
        self.texts().filter(|(source, _)| wanted(*source)).any(|(_, text)| {
            let digit = |at: usize| text.get(at).is_some_and(u8::is_ascii_digit);
            finder
                .find_iter(text)
                .any(|at| !number || !(digit(at.wrapping_sub(1)) || digit(at + needle.len())))
        })
    }

    /// How much of a passage was shown, word by word, so that trimming and reflowing do not matter.
    pub fn overlap(&self, passage: &str) -> Overlap {
        let mut overlap = Overlap::default();
        let tokens = passage.split(|c: char| !c.is_alphanumeric());
        let figure = |token: &str| token.contains(|c: char| c.is_ascii_digit());
        for token in tokens.filter(|token| token.len() >= 3 || figure(token)).take(80) {
            overlap.words += 1;
            if self.has(token) {
                overlap.found += 1;
            } else if figure(token) && overlap.invented.is_none() {
                overlap.invented = Some(token.to_owned());
            }
        }
        overlap
    }
}

#[derive(Debug, Default)]
pub(crate) struct Overlap {
    pub words: usize,
    found: usize,
    /// The first figure or id that was never shown.
    pub invented: Option<String>,
}

impl Overlap {
    pub fn reaches(&self, percent: usize) -> bool {
        self.found * 100 >= self.words * percent
    }
}
