//! Text that someone else wrote: decoding it, masking its secrets and displaying it safely.
//!
//! Nothing here knows what the text is about, or where it will be printed.

mod credential;
mod decode;
mod escaped;
mod named;
mod sanitize;
mod scrub;
mod secrets;
mod token;

pub use credential::{Credential, credentials};
pub use decode::{DecodeError, decode, decode_lossy};
pub use sanitize::{markdown, one_line, strip_ansi, terminal};
pub use scrub::scrub;
pub use secrets::Secrets;

/// The end of `text`, within both limits. A line cut short starts with `…`, if there is room for it.
pub fn tail(text: &str, max_lines: usize, max_bytes: usize) -> String {
    let text = text.trim_end();
    let Some(breaks) = max_lines.checked_sub(1) else { return String::new() };
    let lines = text.rmatch_indices('\n').nth(breaks).map_or(text, |(at, _)| &text[at + 1..]);
    if lines.len() <= max_bytes {
        return lines.to_owned();
    }
    let mark = if max_bytes > '…'.len_utf8() { "…" } else { "" };
    let start = lines.ceil_char_boundary(lines.len() - max_bytes + mark.len());
    format!("{mark}{}", &lines[start..])
}

/// The name that `typed` is most likely a typo for, if any is close.
pub fn nearest<'a>(typed: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let length = typed.chars().count();
    let allowed = (length / 3).clamp(1, 3);
    let distance = |name: &str| {
        let name = name.to_lowercase();
        if name.chars().count().abs_diff(length) <= allowed {
            let edits = strsim::osa_distance(&typed, &name);
            if edits <= allowed && edits < length {
                return Some(edits);
            }
        }
        (length >= 3 && name.starts_with(&typed)).then_some(allowed + 1)
    };
    names.into_iter().filter_map(|name| Some((distance(name)?, name))).min().map(|(_, name)| name)
}

/// `word` as one argument of a command in a hint, quoted only if a shell would need it.
pub fn shell_word(word: &str) -> String {
    let plain = |c: char| c.is_alphanumeric() || "-_./:,+@%=".contains(c);
    if !word.is_empty() && !word.starts_with('=') && word.chars().all(plain) {
        return word.to_owned();
    }
    format!("'{}'", terminal(word).replace('\n', "\\n").replace('\'', r"'\''"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tail_keeps_the_end_within_both_limits() {
        assert_eq!(tail("a\nb\nc\n", 2, 100), "b\nc");
        assert_eq!(tail("a\nb", 5, 100), "a\nb");
        assert_eq!(tail("a\nb", 0, 100), "");
        assert_eq!(tail("0123456789", 5, 6), "…789");
        assert_eq!(tail("0123456789", 5, 3), "789");
        for limit in 0..12 {
            assert!(tail("ééééé\néé", 9, limit).len() <= limit);
        }
    }

    #[test]
    fn nearest_suggests_corrections_only_for_typos() {
        let names = ["winnie", "rex", "stale-after"];
        for (typed, meant) in [("winie", "winnie"), ("Rex", "rex"), ("rxe", "rex"), ("stale", "stale-after")]
        {
            assert_eq!(nearest(typed, names), Some(meant));
        }
        for typed in ["bob", "", "x"] {
            assert_eq!(nearest(typed, names), None);
        }
    }

    #[test]
    fn a_longer_name_may_have_more_typos_and_a_typo_beats_a_prefix() {
        let rows = [
            (("wimmie", ["winnie", ""]), Some("winnie")),
            (("wxnxy", ["winny", ""]), None),
            (("x", ["y", ""]), None),
            (("sam", ["sum", "sample"]), Some("sum")),
        ];
        counterfoil_testing::table(&rows, |(typed, names)| nearest(typed, names));
    }

    #[test]
    fn a_shell_reads_a_quoted_word_back() {
        assert_eq!(shell_word("src/a-b.rs"), "src/a-b.rs");
        for word in ["", "a b", "it's", "$(x)", "src/**", "~", "a;b"] {
            assert!(shell_word(word).starts_with('\''));
            assert_eq!(shlex::split(&shell_word(word)), Some(vec![word.to_owned()]));
        }
    }
}
