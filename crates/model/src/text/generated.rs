//! Tells a generated password or key from a name in code, a path or a phrase.

/// For a value whose place already marks it as a secret. Elsewhere a hash would pass for one.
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
    let spoken: usize = words.into_iter().filter(|word| can_be_spoken(word)).map(<[u8]>::len).sum();
    plain.iter().any(u8::is_ascii_alphabetic) && counting * 2 < plain.len() && spoken * 4 < plain.len() * 3
}

fn can_be_spoken(word: &[u8]) -> bool {
    let consonants = || word.split(|letter| b"aeiouy".contains(&letter.to_ascii_lowercase()));
    let rare = word.iter().filter(|letter| b"jqxz".contains(&letter.to_ascii_lowercase())).count();
    word.len() >= 3 && rare < 2 && consonants().count() > 1 && consonants().all(|run| run.len() < 5)
}
