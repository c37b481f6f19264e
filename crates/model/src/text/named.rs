//! Credentials with no distinctive format, which are recognised by the name or scheme in front of them.

use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::token::{
    char_classes, is_base64, is_generated, is_placeholder, is_word, looks_random, prefix_len,
};

/// Suffixes of names whose long random value is a credential, in lower case and without separators.
const NAMES: &[&str] = &[
    "secretaccesskey",
    "apikey",
    "apitoken",
    "accountkey",
    "secret",
    "secretkey",
    "secretkeybase",
    "secrettoken",
    "authtoken",
    "accesstoken",
    "refreshtoken",
    "sessiontoken",
    "privatetoken",
    "githubtoken",
    "bottoken",
    "password",
    "passwd",
    "passphrase",
];

/// The same for a variable's name in capitals. In code and in JSON these are often cursors and test vectors.
const VARIABLES: &[&str] =
    &["TOKEN", "_PASS", "_PWD", "PRIVATE_KEY", "SIGNING_KEY", "ENCRYPTION_KEY", "MASTER_KEY", "ACCESS_KEY"];
const CURSORS: &[&str] = &["PAGE", "NEXT", "CONTINUATION", "IDEMPOTENCY"];

/// The length of the ANSI sequence that `text` starts with, whether raw or escaped.
pub(super) fn colour_code(text: &str) -> Option<usize> {
    let escapes = ["\x1b", r"\u001b", r"\u001B", r"\u{1b}", r"\x1b", r"\x1B", r"\033", r"\e", "^["];
    let code = escapes.iter().find_map(|escape| text.strip_prefix(escape))?.strip_prefix(['[', '('])?;
    let rest = code.trim_start_matches(|c| matches!(c, '0'..='9' | ';' | ':' | '?'));
    Some(text.len() - rest.strip_prefix(|c: char| c.is_ascii_alphabetic())?.len())
}

/// Skips the spaces, quotes and colour codes at `at`, and returns the new position.
pub(super) fn skip_separators(text: &str, mut at: usize) -> usize {
    let blank = |rest: &str| rest.starts_with(['"', '\'', ' ', '\\']).then_some(1);
    while let Some(length) = colour_code(&text[at..]).or_else(|| blank(&text[at..])) {
        at += length;
    }
    at
}

pub(super) fn contains_secret_word(password: &str) -> bool {
    ["pass", "secret", "token"].iter().any(|word| password.to_ascii_lowercase().contains(word))
}

/// `user:password` in base 64. Some services take a key for the user, and no password.
pub(super) fn basic_login(text: &str, start: usize) -> Option<Range<usize>> {
    let value = &text[start..][..prefix_len(&text[start..], is_base64)];
    let login = String::from_utf8(BASE64_STANDARD.decode(value).ok()?).ok()?;
    let (user, password) = login.split_once(':')?;
    // RFC 7617 has "open sesame".
    let is_real = password.len() >= 8 && !contains_secret_word(password) && !password.ends_with("sesame")
        || user.len() >= 20 && is_generated(user);
    (is_real && !is_placeholder(&login)).then(|| start..start + value.len())
}

/// The value in `NAME=value` or `"name": "value"`.
pub(super) fn named_value(name: &str, after: &str) -> Option<Range<usize>> {
    let sign = skip_separators(after, 0);
    after[sign..].strip_prefix(['=', ':'])?;
    let start = skip_separators(after, sign + 1);
    let plain = name.replace(['_', '-', '.'], "").to_ascii_lowercase();
    if plain == "auth" {
        return basic_login(after, start);
    }
    if plain == "authorization" {
        after.get(start..start + 6).filter(|scheme| scheme.eq_ignore_ascii_case("token "))?;
        return random_value(after, start + 6);
    }
    let is_variable = VARIABLES.iter().any(|ending| name.ends_with(ending))
        && !CURSORS.iter().any(|word| name.contains(word));
    if !is_variable && !NAMES.iter().any(|ending| plain.ends_with(ending)) {
        return None;
    }
    let is_quoted = after[..start].ends_with(['"', '\'']);
    let is_literal = is_quoted || start == 1 && !name.contains(char::is_lowercase);
    let found =
        is_literal.then(|| with_symbols(after, start)).flatten().or_else(|| random_value(after, start))?;
    // As in "the commit that removed the password: 9fceb02d…".
    let is_prose = after.starts_with(": ") && !is_quoted && ["password", "secret"].contains(&name);
    let is_commit = found.len() == 40 && after[found.clone()].bytes().all(|byte| byte.is_ascii_hexdigit());
    (!(is_prose && is_commit)).then_some(found)
}

const MIN_VALUE_LEN: usize = 16;

pub(super) fn random_value(text: &str, start: usize) -> Option<Range<usize>> {
    let value = &text[start..][..prefix_len(&text[start..], |c| is_word(c) || is_base64(c))];
    let is_long_and_mixed =
        char_classes(value) == 3 && looks_random(&value.replace(['/', '-', '_'], "+"), 24);
    // A name in code or a path may be full of abbreviations, but has them in short parts.
    let is_unbroken =
        value.split(['_', '-', '.', '/']).any(|part| part.len() >= 12) && !value.starts_with('/');
    let is_random = is_long_and_mixed || value.len() >= MIN_VALUE_LEN && is_unbroken && is_generated(value);
    (is_random && !is_placeholder(value)).then(|| start..start + value.len())
}

/// A generated password that contains punctuation. Templates, paths and password hashes are excluded.
fn with_symbols(text: &str, start: usize) -> Option<Range<usize>> {
    let value =
        &text[start..][..prefix_len(&text[start..], |c| c.is_ascii_graphic() && !"\"'`\\".contains(c))];
    let is_other = value.starts_with(['$', '<', '{', '/'])
        || ["${", "$(", "{{", "://"].iter().any(|mark| value.contains(mark));
    let has_symbols = value.trim_end_matches([',', ';', ')']).contains(|c| !is_word(c) && !is_base64(c));
    let is_random =
        value.len() >= MIN_VALUE_LEN && has_symbols && char_classes(value) >= 2 && is_generated(value);
    (is_random && !is_other && !is_placeholder(value)).then(|| start..start + value.len())
}
