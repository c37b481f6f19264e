//! Lists of words and phrases that cost nothing at start-up: each is indexed at compile time.

use super::Word;

/// Entries are lower case and separated by spaces; `+` joins the words of a phrase.
pub(crate) struct Lexicon {
    entries: &'static str,
    /// One bit for each entry's first word, which turns most words away without a search.
    filter: [u64; 16],
}

const fn slot(word: &[u8], start: usize, end: usize) -> usize {
    let (first, middle, last) = (word[start], word[(start + end) / 2], word[end - 1]);
    (first as usize * 131 + middle as usize * 523 + last as usize * 37 + (end - start) * 211) % 1024
}

impl Lexicon {
    pub const fn new(entries: &'static str) -> Self {
        let bytes = entries.as_bytes();
        let mut filter = [0; 16];
        let (mut start, mut at) = (0, 0);
        while at <= bytes.len() {
            if at == bytes.len() || bytes[at] == b' ' || bytes[at] == b'+' {
                if at > start && (start == 0 || bytes[start - 1] == b' ') {
                    let slot = slot(bytes, start, at);
                    filter[slot / 64] |= 1 << (slot % 64);
                }
                start = at + 1;
            }
            at += 1;
        }
        Self { entries, filter }
    }

    /// What follows `word` in each entry that starts with it.
    fn continuations<'a>(&self, word: &'a str) -> impl Iterator<Item = &'static str> + use<'a> {
        let admitted = !word.is_empty() && {
            let slot = slot(word.as_bytes(), 0, word.len());
            self.filter[slot / 64] & (1 << (slot % 64)) != 0
        };
        let entries = if admitted { self.entries } else { "" };
        entries.split_ascii_whitespace().filter_map(move |entry| entry.strip_prefix(word))
    }

    /// Whether the single word is an entry.
    pub fn has(&self, word: &str) -> bool {
        self.continuations(word).any(str::is_empty)
    }

    /// The length in words of an entry that `words` starts with.
    pub fn opens(&self, words: &[Word]) -> Option<usize> {
        let (first, rest) = words.split_first()?;
        self.continuations(first.text).find_map(|more| {
            if more.is_empty() {
                return Some(1);
            }
            let mut length = 1;
            for part in more.strip_prefix('+')?.split('+') {
                rest.get(length - 1).filter(|word| word.text == part)?;
                length += 1;
            }
            Some(length)
        })
    }

    /// Where each entry found in `words` starts.
    pub fn each<'a>(&'a self, words: &'a [Word]) -> impl DoubleEndedIterator<Item = usize> + 'a {
        (0..words.len()).filter(move |at| self.opens(&words[*at..]).is_some())
    }

    pub fn within(&self, words: &[Word]) -> bool {
        self.each(words).next().is_some()
    }

    /// Whether an entry occurs in text that has not been split into words.
    pub fn mentioned(&self, text: &str) -> bool {
        let text = super::normalise(text);
        let lower = text.to_ascii_lowercase();
        self.within(&super::words(&text, &lower))
    }
}

/// Declares constants of type [`Lexicon`].
macro_rules! lexicons {
    ($($(#[$doc:meta])* $visibility:vis $name:ident = $entries:literal;)*) => {
        $($(#[$doc])* $visibility static $name: $crate::prose::Lexicon = $crate::prose::Lexicon::new($entries);)*
    };
}
pub(crate) use lexicons;
