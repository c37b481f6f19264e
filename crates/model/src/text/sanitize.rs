//! Sanitises text, so that it cannot control a terminal, hide words from a reader or become Markdown.

/// Characters that act on a display, or that a model reads and a person does not see. The zero-width
/// joiners are not among them, because emoji and several scripts need them.
fn is_unsafe_char(c: char) -> bool {
    c.is_control()
        || matches!(c,
            '\u{ad}' | '\u{61c}' | '\u{180e}' | '\u{200b}' | '\u{200e}' | '\u{200f}'
            | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{feff}' | '\u{fff9}'..='\u{fffb}'
            | '\u{e0000}'..='\u{e0fff}')
}

/// One plain line of at most `max_chars` characters, ending in `…` if it was cut.
pub fn one_line(text: &str, max_chars: usize) -> String {
    let plain = strip_ansi(text);
    let words = plain
        .split_whitespace()
        .filter(|word| !word.chars().all(is_unsafe_char))
        .flat_map(|word| std::iter::once(' ').chain(word.chars().filter(|c| !is_unsafe_char(*c))));
    let mut chars = words.skip(1);
    let mut line: String = chars.by_ref().take(max_chars).collect();
    if chars.next().is_some() && line.pop().is_some() {
        line.truncate(line.trim_end().len());
        line.push('…');
    }
    line
}

/// Many lines, safe to print. Each neutralised character is spelt out, as in `\x1b` or `\u{202e}`.
pub fn terminal(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '\r' if chars.peek() == Some(&'\n') => {}
            '\r' => shown.push_str("\\r"),
            _ if c == '\n' || c == '\t' || !is_unsafe_char(c) => shown.push(c),
            _ if c.is_ascii() => shown.push_str(&format!("\\x{:02x}", u32::from(c))),
            _ => shown.extend(c.escape_unicode()),
        }
    }
    shown
}

/// Removes terminal escape sequences. One that is never closed takes no more than its introducer.
pub fn strip_ansi(text: &str) -> String {
    let mut pieces = text.split('\x1b').peekable();
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    let is_final = |c: char| ('0'..='~').contains(&c);
    while let Some(piece) = pieces.next() {
        plain.push_str(if let Some(rest) = piece.strip_prefix('[') {
            let rest = rest.trim_start_matches(|c| (' '..='?').contains(&c));
            rest.strip_prefix(is_final).unwrap_or(rest)
        } else if let Some(rest) = piece.strip_prefix([']', 'P', 'X', '^', '_']) {
            match rest.find(['\x07', '\n']) {
                Some(end) if rest[end..].starts_with('\x07') => &rest[end + 1..],
                None if pieces.peek().is_some_and(|next| next.starts_with('\\')) => "",
                _ => rest,
            }
        } else {
            let rest = piece.trim_start_matches(|c| (' '..='/').contains(&c));
            rest.strip_prefix(is_final).unwrap_or(rest)
        });
    }
    plain
}

/// One line that renders as its own words anywhere in a Markdown page, a table cell included.
/// `max_chars` counts the words, before any escapes are added.
pub fn markdown(text: &str, max_chars: usize) -> String {
    let line = one_line(text, max_chars);
    let mut escaped = String::with_capacity(line.len());
    for (at, c) in line.char_indices() {
        let (before, after) = (&line[..at], &line[at + c.len_utf8()..]);
        if c == '<' && !after.starts_with(' ') && !after.starts_with("= ") {
            // Not every renderer honours a backslash here, and HTML is what must never get through.
            escaped.push_str("&lt;");
            continue;
        }
        if opens_block(before, c, after) || is_inline_markup(before, c, after) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

fn opens_block(before: &str, c: char, after: &str) -> bool {
    let ends_word = |rest: &str| rest.is_empty() || rest.starts_with(' ');
    match c {
        '>' => before.is_empty(),
        '#' | '-' | '+' | '=' => before.is_empty() && ends_word(after.trim_start_matches(c)),
        '[' => before.is_empty() && (after.contains("]:") || after.get(1..2) == Some("]")),
        '.' | ')' => !before.is_empty() && before.bytes().all(|b| b.is_ascii_digit()) && ends_word(after),
        _ => false,
    }
}

fn is_inline_markup(before: &str, c: char, after: &str) -> bool {
    let spaced = before.ends_with(' ') && after.starts_with(' ');
    match c {
        '`' | '|' => true,
        '*' => !spaced,
        '_' => {
            let inside_word =
                before.ends_with(char::is_alphanumeric) && after.starts_with(char::is_alphanumeric);
            !spaced && !inside_word
        }
        // Struck-through text needs a closing tilde, which cannot follow a space.
        '~' => !before.ends_with(' '),
        '\\' => after.is_empty() || after.starts_with(|next: char| next.is_ascii_punctuation()),
        '(' => before.ends_with(']'),
        ':' => after.starts_with("//"),
        '.' => before.ends_with("www"),
        '&' => after.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '#').starts_with(';'),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use pulldown_cmark::{Event, Options, Parser, Tag};

    use super::*;

    #[test]
    fn one_line_drops_what_a_reader_cannot_see() {
        assert_eq!(one_line(" a\x1b[2J\r\nb\u{202e}\u{2028}c\u{e0041}\x08 \x07 d\u{9b}", 80), "a b c d");
        assert_eq!(one_line("👩‍💻 naïve 日本語", 80), "👩‍💻 naïve 日本語");
        assert_eq!([0, 1, 4, 5].map(|max| one_line("ab cd", max)), ["", "…", "ab…", "ab cd"]);
    }

    #[test]
    fn terminal_shows_what_it_neutralises() {
        assert_eq!(terminal("a\x1b[2J\tb\r\nc\rd\u{202e}"), "a\\x1b[2J\tb\nc\\rd\\u{202e}");
    }

    #[test]
    fn escape_sequences_go_and_their_text_stays() {
        assert_eq!(strip_ansi("\x1b[1;31mred\x1b(B\x1b[m \x1b]0;title\x07ok"), "red ok");
        assert_eq!(strip_ansi("\x1b]8;;http://x\x1b\\link\x1b]8;;\x1b\\"), "link");
        assert_eq!(strip_ansi("a\x1b]never closed\nFAILED\x07"), "anever closed\nFAILED\x07");
        assert_eq!(strip_ansi("a\x1b]FAILED\x1b[0m"), "aFAILED");
    }

    #[test]
    fn ordinary_words_are_not_escaped() {
        for text in
            ["fix snake_case in src/a.rs (#12)", "[wip] a < b && c > d", "2 * 3, ~5 min", "--force", r"C:\x"]
        {
            assert_eq!(markdown(text, 80), text);
        }
        assert_eq!(markdown("see https://x.test", 80), r"see https\://x.test");
    }

    #[test]
    fn what_would_become_markup_is_escaped() {
        let escaped = [
            r"\> a",
            r"\# a",
            r"\---",
            r"\[a]: b",
            r"\[x] a",
            r"1\. a",
            r"a \*b\* c",
            r"a \_b\_ c",
            r"\~a\~",
            r"a\\",
            r"a\\, b",
            r"a [b]\(c)",
            r"www\.a.test",
            r"\&amp; \&#38;",
        ];
        for text in escaped {
            assert_eq!(markdown(&text.replace(r"\\", "@").replace('\\', "").replace('@', r"\"), 80), text);
        }
    }

    proptest! {
        #![proptest_config(Config {
            cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default()
        })]

        #[test]
        fn markdown_renders_as_its_own_words(text in r"([-+=#>*_~`|\\<!&;:.()\[\] a1\n]|<b>|&lt;|\]\(){1,12}") {
            let page = markdown(&text, 200);
            let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
            let mut words = String::new();
            for event in Parser::new_ext(&page, options) {
                match event {
                    Event::Text(text) => words.push_str(&text),
                    Event::Start(Tag::Paragraph) | Event::End(_) => {}
                    other => prop_assert!(false, "{page:?} made {other:?}"),
                }
            }
            prop_assert_eq!(words, one_line(&text, 200));
        }
    }
}
