//! Lists of words and phrases that cost nothing at start-up: each is indexed at compile time.

use super::word::{Word, hash};

const SLOTS: usize = 512;

/// Entries are lower case and separated by spaces; `+` joins the words of a phrase.
pub(crate) struct Lexicon {
    text: &'static str,
    entries: &'static [Entry],
    /// For each slot, one more than the index of an entry whose first word falls in it.
    slots: [u8; SLOTS],
}

#[derive(Clone, Copy)]
pub(crate) struct Entry {
    start: u16,
    first_word: u8,
    length: u8,
    hash: u16,
    /// One more than the index of the next entry in the same slot.
    next: u8,
}

const fn slot(hash: u16) -> usize {
    (hash >> 7) as usize
}

impl Lexicon {
    pub const fn count(text: &str) -> usize {
        let (mut count, mut at) = (1, 0);
        while at < text.len() {
            count += (text.as_bytes()[at] == b' ') as usize;
            at += 1;
        }
        count
    }

    pub const fn index<const N: usize>(text: &str) -> ([Entry; N], [u8; SLOTS]) {
        assert!(N < 256, "a lexicon holds at most 255 entries");
        let mut entries = [Entry { start: 0, first_word: 0, length: 0, hash: 0, next: 0 }; N];
        let (mut slots, mut rest, mut index) = ([0; SLOTS], text.as_bytes(), 0);
        while index < N {
            let (mut first_word, mut length) = (0, 0);
            while length < rest.len() && rest[length] != b' ' {
                first_word += (first_word == length && rest[length] != b'+') as usize;
                length += 1;
            }
            let hash = hash(rest.split_at(first_word).0);
            entries[index] = Entry {
                start: (text.len() - rest.len()) as u16,
                first_word: first_word as u8,
                length: length as u8,
                hash,
                next: slots[slot(hash)],
            };
            index += 1;
            slots[slot(hash)] = index as u8;
            rest = rest.split_at(length + (index < N) as usize).1;
        }
        (entries, slots)
    }

    pub const fn new(text: &'static str, entries: &'static [Entry], slots: [u8; SLOTS]) -> Self {
        Self { text, entries, slots }
    }

    /// The length in words of the longest entry that is `first`, then the start of `rest`.
    fn longest(&self, first: &str, hash: u16, rest: &[Word]) -> Option<usize> {
        let (mut next, mut longest) = (self.slots[slot(hash)], None);
        while let Some(entry) = self.entries.get(usize::from(next).wrapping_sub(1)) {
            next = entry.next;
            if entry.hash != hash {
                continue;
            }
            let text = &self.text.as_bytes()[usize::from(entry.start)..][..usize::from(entry.length)];
            let (word, more) = text.split_at(usize::from(entry.first_word));
            if word == first.as_bytes() {
                longest =
                    longest.max(more.split(|byte| *byte == b'+').skip(1).try_fold(1, |length, part| {
                        (rest.get(length - 1)?.text.as_bytes() == part).then_some(length + 1)
                    }));
            }
        }
        longest
    }

    /// Whether the single word is an entry.
    #[inline]
    pub fn has(&self, word: &str) -> bool {
        let hash = hash(word.as_bytes());
        self.slots[slot(hash)] != 0 && self.longest(word, hash, &[]).is_some()
    }

    /// The length in words of the longest entry that `words` starts with.
    #[inline]
    pub fn match_prefix(&self, words: &[Word]) -> Option<usize> {
        let (first, rest) = words.split_first()?;
        if self.slots[slot(first.hash)] == 0 { None } else { self.longest(first.text, first.hash, rest) }
    }

    /// Where each entry found in `words` starts.
    pub fn positions<'a>(&'a self, words: &'a [Word]) -> impl DoubleEndedIterator<Item = usize> + 'a {
        (0..words.len()).filter(move |at| self.match_prefix(&words[*at..]).is_some())
    }

    pub fn occurs_in(&self, words: &[Word]) -> bool {
        self.positions(words).next().is_some()
    }

    /// Whether an entry occurs in text that has not been split into words.
    pub fn occurs_in_text(&self, text: &str) -> bool {
        let text = super::normalise(text);
        let lower = text.to_ascii_lowercase();
        self.occurs_in(&super::words(&text, &lower))
    }
}

/// Declares statics of type [`Lexicon`].
macro_rules! lexicons {
    ($($(#[$doc:meta])* $visibility:vis $name:ident = $text:literal;)*) => {
        $($(#[$doc])* $visibility static $name: $crate::prose::Lexicon = {
            use $crate::prose::Lexicon;
            const COUNT: usize = Lexicon::count($text);
            Lexicon::new($text, &const { Lexicon::index::<COUNT>($text).0 }, Lexicon::index::<COUNT>($text).1)
        };)*
    };
}
pub(crate) use lexicons;
