//! Masks secrets in output before it is recorded permanently.
//!
//! A secret is known by its issuer's prefix or by the name in front of it, never by looking random:
//! commit ids and digests look random too, and they are evidence.

use std::ops::Range;

use super::credential::{MASK, mask_credentials};
use super::token::{is_word, prefix_len};

const ISSUER_PREFIXES: &[&str] = &[
    "sk-",
    "sk_live_",
    "sk_test_",
    "rk_live_",
    "whsec_",
    "ghp_",
    "gho_",
    "ghu_",
    "ghs_",
    "ghr_",
    "github_pat_",
    "glpat-",
    "xoxa-",
    "xoxb-",
    "xoxp-",
    "xoxr-",
    "xoxs-",
    "xapp-",
    "AKIA",
    "ASIA",
    "AIza",
    "ya29.",
    "npm_",
    "pypi-",
    "hf_",
    "gsk_",
    "xai-",
    "dop_v1_",
    "SG.",
    "AGE-SECRET-KEY-",
    "eyJ",
];

/// Suffixes of the names of secrets, in lower case and without separators.
const SECRET_NAMES: &[&str] = &[
    "password",
    "passwd",
    "passphrase",
    "secret",
    "token",
    "apikey",
    "accesskey",
    "secretkey",
    "privatekey",
    "accountkey",
    "signingkey",
    "credentials",
];

/// Replaces tokens, keys, passwords and private key blocks with `[redacted]`.
pub fn scrub(text: &str) -> String {
    let text = mask_private_keys(text);
    let mut clean = String::with_capacity(text.len());
    let mut rest = text.as_str();
    while let Some(start) = rest.find(is_word) {
        clean.push_str(&rest[..start]);
        rest = &rest[start..];
        let length = prefix_len(rest, is_word);
        let secret = secret(rest, length).unwrap_or(length..length);
        clean.extend([&rest[..secret.start], if secret.is_empty() { "" } else { MASK }]);
        rest = &rest[secret.end..];
    }
    mask_credentials(&(clean + rest))
}

/// The secret that the word at the start of `text` is, or introduces.
fn secret(text: &str, word_length: usize) -> Option<Range<usize>> {
    let (word, after) = text.split_at(word_length);
    if is_issued_token(word) {
        return Some(0..word.trim_end_matches('.').len());
    }
    // A value is looked for nearby only, which keeps the scan linear on one enormous line.
    let near = &after[..after.floor_char_boundary(4096)];
    let found = if near.starts_with("://") {
        url_password(near)
    } else if word == "hooks.slack.com" && near.starts_with("/services/") {
        Some("/services/".len()..prefix_len(near, |c| is_word(c) || c == '/'))
    } else if ["bearer", "basic", "token"].iter().any(|scheme| word.eq_ignore_ascii_case(scheme)) {
        credential(near).or_else(|| named_value(word, near))
    } else {
        named_value(word, near)
    }?;
    (!found.is_empty()).then(|| word_length + found.start..word_length + found.end)
}

fn is_issued_token(word: &str) -> bool {
    word.len() >= 20
        && ISSUER_PREFIXES.iter().filter_map(|prefix| word.strip_prefix(prefix)).any(|body| {
            let unbroken = body.split(['-', '_', '.']).any(|part| part.len() >= 16);
            unbroken || body.len() >= 20 && is_mixed(body) && body.contains(char::is_uppercase)
        })
}

fn is_mixed(value: &str) -> bool {
    value.contains(|c: char| c.is_ascii_digit()) && value.contains(char::is_alphabetic)
}

fn url_password(after_scheme: &str) -> Option<Range<usize>> {
    let rest = &after_scheme[3..];
    let authority = &rest[..prefix_len(rest, |c| !c.is_whitespace() && !"/\"'".contains(c))];
    let end = authority.rfind('@')?;
    let start = authority[..end].find(':').map(|colon| colon + 1).or((end >= 20).then_some(0))?;
    Some(3 + start..3 + end)
}

/// What follows an HTTP authentication scheme, unless it is only the next word of a sentence.
fn credential(after: &str) -> Option<Range<usize>> {
    let rest = after.strip_prefix(' ')?;
    let value = &rest[..prefix_len(rest, |c| is_word(c) || "+/=~".contains(c))];
    let capitals = value.chars().filter(char::is_ascii_uppercase).count();
    let opaque =
        is_mixed(value) || value.ends_with('=') || capitals >= 4 && value.contains(char::is_lowercase);
    (value.len() >= 12 && opaque).then(|| 1..1 + value.len())
}

/// The value in `NAME=value`, `"name": "value"` or `--name value`, when the name is a secret's.
fn named_value(word: &str, after: &str) -> Option<Range<usize>> {
    let is_flag = word.starts_with("--");
    let sign = after.trim_start_matches(['"', '\'', '\\']).trim_start_matches(' ');
    let rest = sign.strip_prefix(['=', ':']).or(after.strip_prefix(' ').filter(|_| is_flag))?;
    let name = word.replace(['_', '-', '.'], "").to_ascii_lowercase();
    let in_capitals = !word.contains(char::is_lowercase);
    let is_secret = SECRET_NAMES.iter().any(|ending| name.ends_with(ending))
        || in_capitals && ["_KEY", "_PASS"].iter().any(|ending| word.ends_with(ending));
    if !is_secret || rest.starts_with(['=', ':']) {
        return None;
    }
    let spaced = rest.trim_start_matches([' ', '\\']);
    let quote = spaced.chars().next().filter(|c| matches!(c, '"' | '\''));
    let start = &spaced[quote.map_or(0, char::len_utf8)..];
    if start.starts_with(['$', '<', '[', '{', '*']) {
        return None;
    }
    let value = match quote {
        Some(quote) => &start[..prefix_len(start, |c| c != quote && c != '\n')],
        None => &start[..prefix_len(start, |c| !c.is_whitespace() && !"&,;\"'()".contains(c))],
    };
    // `token: expected a name` and `password: str` are prose and code; a tight `=` is an assignment.
    let assigned = after.starts_with('=') && !rest.starts_with(' ') && (in_capitals || name != "token");
    let quoted = quote.is_some() && name != "token";
    let placeholder = ["none", "null", "true", "false"].iter().any(|empty| value.eq_ignore_ascii_case(empty));
    let likely =
        (assigned || quoted) && value.len() >= 4 || value.len() >= 7 && is_mixed(value) || value.len() >= 200;
    let at = after.len() - start.len();
    (likely && !placeholder).then(|| at..at + value.len())
}

/// Either marker may be missing, because output is often cut before it is scrubbed.
fn mask_private_keys(text: &str) -> String {
    let is_body = |line: &str| {
        let word = line.split_whitespace().last().unwrap_or_default();
        let alone = line.trim().len() == word.len() || word.len() >= 40;
        alone && word.chars().all(|c| c.is_ascii_alphanumeric() || "+/=…".contains(c))
            || line.contains("Proc-Type:")
            || line.contains("DEK-Info:")
    };
    let mut kept: Vec<String> = Vec::new();
    let mut inside = false;
    for line in text.split_inclusive('\n') {
        let marker = |edge| line.find(edge).filter(|at| line[*at..].contains("PRIVATE KEY"));
        let rest = marker("-----END ").map(|_| line.rsplit("-----").next().unwrap_or_default());
        match (marker("-----BEGIN "), rest) {
            (Some(at), _) => kept.push(format!("{}{MASK}{}", &line[..at], rest.unwrap_or("\n"))),
            (None, Some(_)) if inside => {}
            (None, Some(rest)) => {
                while kept.pop_if(|line| is_body(line)).is_some() {}
                kept.push(format!("{MASK}{rest}"));
            }
            (None, None) if inside && is_body(line) => continue,
            (None, None) => kept.push(line.to_owned()),
        }
        inside = rest.is_none() && marker("-----BEGIN ").is_some();
    }
    kept.concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_masked_in_place() {
        let body = "a1B2".repeat(9);
        for (shape, secret) in [
            ("using @.", format!("ghp_{body}")),
            ("key '@'", format!("sk-ant-api03-{body}")),
            ("id=@", format!("AKIA{}", "A2".repeat(8))),
            ("jwt @ sent", format!("eyJ{body}.{body}.{body}")),
            ("Authorization: Bearer @", body.clone()),
            ("AWS_SECRET_ACCESS_KEY=@ next", format!("{body}/+x")),
            ("DB_PASSWORD=@", "swordfish".into()),
            ("DB_KEY=@", "swordfish".into()),
            ("TOKEN=@", "swordfish".into()),
            ("password=@", "swordfish".into()),
            ("key @", "sk-aB3dEf-gH4jKl-mN5pQr".into()),
            ("Basic @", "abcdefghijk=".into()),
            ("Bearer @", "abcdEFGHijkl".into()),
            ("Bearer @", "abcdefghijk1".into()),
            (r#"{"api_key": "@", "n": 1}"#, "open sesame".into()),
            ("login --password @ -v", "hunter22".into()),
            ("GET /x?access_token=@&page=2", body.clone()),
            ("https://hooks.slack.com/services/@", format!("T0/B0/{body}")),
        ] {
            assert_eq!(scrub(&shape.replace('@', &secret)), shape.replace('@', MASK));
        }
        assert_eq!(scrub("postgres://app:p@ss@db:5432/x"), "postgres://app:[redacted]@db:5432/x");
    }

    #[test]
    fn a_private_key_is_masked_whole_or_cut() {
        let [begin, end] = ["BEGIN", "END"].map(|edge| format!("-----{edge} OPENSSH PRIVATE KEY-----"));
        for key in [
            format!("{begin}\nb3Blbn\nQUJD==\n{end}"),
            format!("{begin}\\nb3Blbn\\n{end}"),
            format!("{begin}\nb3Blbn"),
            format!("{begin}\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES,0A\nb3Blbn\n{end}"),
            format!("b3Blbn\nQUJD==\n{end}"),
        ] {
            assert_eq!(scrub(&format!("it said:\n{key}\n1 failed\n")), "it said:\n[redacted]\n1 failed\n");
        }
    }

    #[test]
    fn ordinary_output_is_left_alone() {
        for text in [
            "commit 9fceb02d0ae598e95dc970b74767f19372d61af8 (HEAD)\n",
            "test auth::token::expires_after_30_days ... ok",
            "SyntaxError: Unexpected token: identifier; token='}'",
            "def login(password: str, token=None): assert secret == other",
            "ssh://git@example.test:22/a.git http://localhost:8080/a@b",
            "sk-learn-compatible-estimators npm_config_user_agent_string",
            "sk-learn-compatible-estimators-v2 sk-Learn-compatible-estimators",
            "https://example.test/services/mail hooks.slack.com/help/articles/1",
            "NAME=value SORT_ORDER=name sort_KEY=name token=name token: 'name' password:missing",
            "PASSWORD= unset",
            "Basic authentication failed; max_tokens=4096; TOKEN=$TOKEN; é",
        ] {
            assert_eq!(scrub(text), text);
        }
    }
}
