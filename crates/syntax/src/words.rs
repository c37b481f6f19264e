//! Matching text against lists of words.

/// Whether `word` is in a list that is written with spaces between its words.
pub fn among(word: &str, list: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == word)
}

/// Whether `text` contains a word of the space-separated, lower-case `list`, ignoring case.
pub fn has_word(text: &str, list: &str) -> bool {
    text.split(|c: char| !c.is_ascii_alphanumeric()).any(|word| among(&word.to_ascii_lowercase(), list))
}
