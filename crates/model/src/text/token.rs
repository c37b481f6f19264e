//! Heuristics that distinguish a generated password or key from an identifier, a path or a placeholder.

/// In lower case. A real token is unlikely to contain one.
const PLACEHOLDERS: &[&str] = &[
    "example",
    "placeholder",
    "redacted",
    "changeme",
    "your_",
    "your-",
    "yourtoken",
    "yourkey",
    "_here",
    "-here",
];

/// Parts of the keys that GitHub, Stripe, jwt.io and RFCs 5849, 6749 and 7519 print in their documentation.
const DOCUMENTED: &[&str] = &[
    "16C7e42F292c6912",
    "4eC39HqLyjWDarjt",
    ".eyJzdWIiOiIxMjM0NTY3ODkw",
    ".eyJpc3MiOiJqb2Ui",
    "ad180jjd733k",
    "2YotnFZFEjr1",
    "gX1fBat3bV",
];

pub(super) fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '.')
}

pub(super) fn is_base64(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '+' | '/' | '=')
}

pub(super) fn prefix_len(text: &str, within: impl Fn(char) -> bool) -> usize {
    text.find(|c| !within(c)).unwrap_or(text.len())
}

/// How many of the three classes occur: lower case, upper case and digits.
pub(super) fn char_classes(text: &str) -> usize {
    [u8::is_ascii_lowercase, u8::is_ascii_uppercase, u8::is_ascii_digit]
        .into_iter()
        .filter(|class| text.as_bytes().iter().any(class))
        .count()
}

/// Random text changes between cases and digits at about every other character, and `CamelCase2` seldom.
pub(super) fn looks_like_words(text: &str) -> bool {
    let class = |byte: u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let is_change = |pair: &&[u8]| {
        class(pair[0]) != class(pair[1]) && !(pair[0].is_ascii_uppercase() && pair[1].is_ascii_lowercase())
    };
    text.as_bytes().windows(2).filter(is_change).count() * 4 < text.len()
}

/// Whether it contains a substring of at least `min_len` that no person would have typed.
pub(super) fn looks_random(text: &str, min_len: usize) -> bool {
    let is_random = |part: &str| part.len() >= min_len && char_classes(part) >= 2 && !looks_like_words(part);
    text.split(|c: char| !is_base64(c) || c == '/').any(is_random)
}

pub(super) fn is_placeholder(value: &str) -> bool {
    let lower = value.to_ascii_lowercase();
    let is_filler =
        |stretch: &[u8]| stretch.len() >= 8 && (stretch[0] == b'x' || stretch.len() * 2 >= value.len());
    value.contains("...")
        || PLACEHOLDERS.iter().any(|word| lower.contains(word))
        || DOCUMENTED.iter().any(|part| value.contains(part))
        || lower.as_bytes().chunk_by(|a, b| a == b).any(is_filler)
}

/// Only for a value whose context marks it as a secret, since a hash also matches.
pub(super) fn is_generated(value: &str) -> bool {
    let plain: Vec<u8> = value.bytes().filter(u8::is_ascii_alphanumeric).collect();
    let counting = plain.windows(2).filter(|pair| pair[1] == pair[0] + 1).count();
    // As in `snake_case`, `CamelCase` and `HTTPServer2`.
    let mut words: Vec<&[u8]> = Vec::new();
    for part in value.as_bytes().split(|byte| !byte.is_ascii_alphabetic()) {
        for hump in part.chunk_by(|a, b| a.is_ascii_uppercase() || b.is_ascii_lowercase()) {
            let first_small = hump.iter().position(u8::is_ascii_lowercase);
            let (capitals, rest) = hump.split_at(first_small.unwrap_or(0).saturating_sub(1));
            words.extend([capitals, rest]);
        }
    }
    let pronounceable: usize = words.into_iter().filter(|word| is_pronounceable(word)).map(<[u8]>::len).sum();
    plain.iter().any(u8::is_ascii_alphabetic)
        && counting * 2 < plain.len()
        && pronounceable * 4 < plain.len() * 3
}

fn is_pronounceable(word: &[u8]) -> bool {
    let consonants = || word.split(|letter| b"aeiouy".contains(&letter.to_ascii_lowercase()));
    let rare = word.iter().filter(|letter| b"jqxz".contains(&letter.to_ascii_lowercase())).count();
    word.len() >= 3 && rare < 2 && consonants().count() > 1 && consonants().all(|run| run.len() < 5)
}
