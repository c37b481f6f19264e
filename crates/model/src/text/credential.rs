//! Finds credentials by their format, with enough certainty to refuse text that contains one.
//!
//! `scrub` also masks what only might be a secret, since a false positive there blocks nobody.

use std::ops::Range;

use super::named::{
    basic_login, colour_code, contains_secret_word, named_value, random_value, skip_separators,
};
use super::token::{
    char_classes, is_base64, is_generated, is_placeholder, is_word, looks_like_words, looks_random,
    prefix_len,
};

pub(super) const MASK: &str = "[redacted]";

/// A credential in some text.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Credential {
    /// Such as "a GitHub token".
    pub kind: &'static str,
    pub range: Range<usize>,
}

/// For each issuer: a description, its token prefixes, and the minimum length after the prefix.
#[rustfmt::skip]
const ISSUED: &[(&str, &[&str], usize)] = &[
    ("a GitHub token", &["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"], 30),
    ("a GitLab token", &["glpat-", "gldt-", "glrt-", "glptt-"], 20),
    ("an Anthropic key", &["sk-ant-"], 32),
    ("an OpenAI or similar API key", &["sk-"], 32),
    ("a Stripe key", &["sk_live_", "rk_live_", "sk_test_", "rk_test_", "whsec_"], 24),
    ("a Slack token", &["xoxa-", "xoxb-", "xoxe-", "xoxp-", "xoxr-", "xoxs-", "xapp-"], 24),
    ("a Google key", &["AIza"], 35),
    ("a Google token", &["ya29.", "GOCSPX-"], 28),
    ("an npm token", &["npm_"], 36),
    ("a PyPI token", &["pypi-Ag"], 50),
    ("a RubyGems key", &["rubygems_"], 48),
    ("a Docker token", &["dckr_pat_"], 27),
    ("a Hugging Face token", &["hf_"], 34),
    ("a Groq key", &["gsk_"], 48),
    ("an xAI key", &["xai-"], 60),
    ("a DigitalOcean token", &["dop_v1_", "doo_v1_", "dor_v1_"], 64),
    ("a Shopify token", &["shpat_", "shpss_", "shpca_"], 32),
    ("a SendGrid key", &["SG."], 60),
    ("a Vault token", &["hvs.", "hvb."], 24),
    ("a Tailscale key", &["tskey-"], 30),
    ("an age key", &["AGE-SECRET-KEY-1"], 58),
];

/// Limits the search after each word, which keeps the scan linear on one enormous line.
const MAX_LOOKAHEAD: usize = 16 << 10;

/// Every credential in `text`, in order.
pub fn credentials(text: &str) -> impl Iterator<Item = Credential> {
    let mut at = 0;
    std::iter::from_fn(move || {
        loop {
            at += text[at..].find(|c| is_word(c) || matches!(c, '\x1b' | '\\' | '^'))?;
            if !text[at..].starts_with(is_word) {
                at += colour_code(&text[at..]).unwrap_or(1);
                continue;
            }
            // In JSON and in a URL, a word may touch the escape before it.
            let escape = match text.as_bytes()[at.saturating_sub(1)..] {
                [b'\\', b'n' | b'r' | b't', ..] => 1,
                [b'%', b'0'..=b'7', low, ..] if low.is_ascii_hexdigit() => 2,
                _ => 0,
            };
            let start = at + escape;
            let (rest, length) = (&text[start..], prefix_len(&text[start..], is_word));
            at = start + length;
            if let Some((kind, range)) = at_word(rest, length) {
                at = start + range.end;
                return Some(Credential { kind, range: start + range.start..at });
            }
        }
    })
}

pub(super) fn mask_credentials(text: &str) -> String {
    mask_ranges(text, credentials(text).map(|found| found.range))
}

pub(super) fn mask_ranges(text: &str, ranges: impl IntoIterator<Item = Range<usize>>) -> String {
    let (mut masked, mut kept) = (String::with_capacity(text.len()), 0);
    for range in ranges {
        masked.extend([&text[kept..range.start], MASK]);
        kept = range.end;
    }
    masked + &text[kept..]
}

/// The credential that the word at the start of `text` contains or introduces.
fn at_word(text: &str, length: usize) -> Option<(&'static str, Range<usize>)> {
    let (word, after) = text.split_at(length);
    if let Some(found) = issued(word.trim_end_matches('.')) {
        return Some(found);
    }
    let near = &after[..after.floor_char_boundary(MAX_LOOKAHEAD)];
    let (kind, range) = match word {
        _ if word.ends_with("-----BEGIN") => {
            return private_key(near).map(|end| ("a private key", length - "-----BEGIN".len()..length + end));
        }
        "hooks.slack.com" | "discord.com" => ("a webhook's secret address", webhook(near)?),
        "Bearer" | "bearer" => ("a bearer token", random_value(near, skip_separators(near, 0))?),
        "Basic" | "basic" => ("a login for HTTP", basic_login(near, skip_separators(near, 0))?),
        _ if near.starts_with("://") => ("a password in a URL", url_password(near)?),
        _ => ("a secret key or password", named_value(word, near)?),
    };
    Some((kind, length + range.start..length + range.end))
}

/// A token may follow a dash, a dot or an underscore, as in a line of a diff or a file's name.
fn issued(word: &str) -> Option<(&'static str, Range<usize>)> {
    const MAX_PARTS: usize = 8;
    let starts = [0].into_iter().chain(word.match_indices(['-', '_', '.']).map(|(at, _)| at + 1));
    starts.take(MAX_PARTS).take_while(|start| word.len() - start >= 20).find_map(|start| {
        let token = &word[start..];
        Some((issuer(token).filter(|_| !is_placeholder(token))?, start..word.len()))
    })
}

fn issuer(token: &str) -> Option<&'static str> {
    let is_key_id =
        |id: &str| id.len() == 16 && !id.contains(|c: char| !c.is_ascii_uppercase() && !c.is_ascii_digit());
    if ["AKIA", "ASIA"].iter().filter_map(|prefix| token.strip_prefix(prefix)).any(is_key_id) {
        return Some("an AWS access key");
    }
    if token.starts_with("eyJ") {
        let parts: Vec<&str> = token.splitn(4, '.').collect();
        let is_signed = matches!(parts[..], [_, claims, mac] if claims.starts_with("eyJ") && mac.len() >= 32);
        return is_signed.then_some("a JSON web token");
    }
    let is_issued = |body: &str, min_len: usize| {
        // Words that are joined by dashes are a name, as in sk-learn-compatible-estimators-for-python3.
        let is_opaque = |part: &str| part.len() >= 24 || char_classes(part) == 3;
        let parts = || body.split(['-', '_', '.']);
        body.len() >= min_len && (parts().any(is_opaque) || !looks_like_words(&parts().collect::<String>()))
    };
    let fits = |prefixes: &[&str], min_len| {
        prefixes.iter().filter_map(|prefix| token.strip_prefix(prefix)).any(|body| is_issued(body, min_len))
    };
    ISSUED.iter().find(|(_, prefixes, min_len)| fits(prefixes, *min_len)).map(|(kind, ..)| *kind)
}

/// Where the block ends. A marker with no key after it is prose or code.
fn private_key(after_begin: &str) -> Option<usize> {
    let label =
        &after_begin[..prefix_len(after_begin, |c| c == ' ' || c.is_ascii_uppercase() || c.is_ascii_digit())];
    let body = after_begin[label.len()..].strip_prefix("-----").filter(|_| label.contains("PRIVATE KEY"))?;
    let end = body.find("-----END");
    let block = &body[..end.unwrap_or(body.len())];
    // Headers may come first, as in an encrypted key.
    let opening = &block[..block.floor_char_boundary(300)];
    let key = opening.split(|c| !is_base64(c)).find(|line| line.len() >= 40 && char_classes(line) == 3)?;
    if key.contains("EXAMPLE") {
        return None;
    }
    let length = end.or_else(|| Some(body.find(key)? + key.len()))?;
    Some(after_begin.len() - body.len() + length)
}

fn webhook(path: &str) -> Option<Range<usize>> {
    let rest = ["/services/", "/api/webhooks/"].iter().find_map(|start| path.strip_prefix(start))?;
    let secret = &rest[..prefix_len(rest, |c| is_word(c) || c == '/')];
    let start = path.len() - rest.len();
    (looks_random(secret, 20) && !is_placeholder(secret)).then(|| start..start + secret.len())
}

fn url_password(after_scheme: &str) -> Option<Range<usize>> {
    let rest = &after_scheme[3..];
    let authority = &rest[..prefix_len(rest, |c| c.is_ascii_graphic() && !"/\"'`?#<>,".contains(c))];
    let (login, host) = authority.rsplit_once('@')?;
    let (user, password) = login.split_once(':')?;
    let is_made_up = is_placeholder(authority)
        || password.starts_with('%') && password.split('%').all(|escape| escape.len() <= 2)
        || password.contains(['$', '{', '[', '(', '*', '\\'])
        || contains_secret_word(password);
    let host = host.split(':').next().unwrap_or(host);
    let is_local = ["localhost", "127.0.0.1"].contains(&host);
    let is_mixed = password.contains(|c: char| c.is_ascii_digit()) && char_classes(password) >= 2;
    let is_real = password.len() >= 8 && is_mixed
        || password.len() >= 10 && (is_generated(password) || looks_random(password, 10));
    (is_real && !is_made_up && !is_local).then(|| 4 + user.len()..3 + login.len())
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, Engine};

    use super::*;

    const HASH: &str = "9fceb02d0ae598e95dc970b74767f19372d61af8";

    fn random(length: usize) -> String {
        "q7ZkT2mWx9Lc4RbN8vHd".chars().cycle().take(length).collect()
    }

    fn found(text: &str) -> Vec<&str> {
        credentials(text).map(|found| &text[found.range]).collect()
    }

    #[test]
    fn every_issuers_token_is_found_in_any_context() {
        let issued = ISSUED.iter().flat_map(|(_, prefixes, min_len)| {
            prefixes.iter().map(|prefix| format!("{prefix}{}", random(*min_len)))
        });
        let others = [format!("AKIA{}", random(16).to_uppercase()), format!("eyJ{0}.eyJ{0}.{0}", random(43))];
        for token in issued.chain(others) {
            for place in ["@", "use @.", "-@", r#"{"a":"b\n@"}"#, "x?y%3D@&z", "é`@`", "KEY_@"] {
                assert_eq!(found(&place.replace('@', &token)), [&token], "{place}");
            }
            for colour in ["\x1b[31m", "\x1b[01;31m\x1b[K", "\x1b(B", r"\u001b[0m", r"\033[1m", "^[[m"] {
                assert_eq!(found(&format!("a{colour}{token}{colour}")), [&token], "{colour}");
            }
        }
    }

    #[test]
    fn a_secret_is_found_by_what_introduces_it() {
        for (place, secret) in [
            ("aws_secret_access_key = ~", format!("{}/{}", random(19), random(20))),
            (r#"{"apiKey": "~"}"#, random(32)),
            ("Authorization: Bearer ~", random(40)),
            ("Authorization: token ~", HASH.into()),
            ("Authorization: Basic ~", BASE64_STANDARD.encode("bob:swordfish")),
            (r#"{"auth": "~"}"#, BASE64_STANDARD.encode(format!("{}:", random(24)))),
            ("api_key=~", HASH[..32].into()),
            ("SECRET_KEY=~", HASH.repeat(2)[..64].into()),
            ("GITHUB_TOKEN=~", HASH.into()),
            ("JWT_SECRET: ~", random(40)),
            ("DB_PASSWORD=~", random(20)),
            ("DB_PASSWORD='~'", format!("k#9{}!(Z", random(14))),
            ("password\x1b[2m=\x1b[0m~", random(20)),
            ("postgres://app:~@db.acme.io/x", "qzhvTkwmrpXbdn".into()),
            ("postgres://app:~@db.acme.io:5432/x", random(12)),
            ("https://hooks.slack.com/services/~", format!("T01/B02/{}", random(24))),
        ] {
            assert_eq!(found(&place.replace('~', &secret)), [&secret], "{place}");
        }
        for (label, line_end) in
            [("RSA PRIVATE KEY", "\n"), ("PRIVATE KEY", r"\n"), ("PGP PRIVATE KEY BLOCK", "\r\n\r\n")]
        {
            let key = format!("-----BEGIN {label}-----{line_end}{}", random(64));
            assert_eq!(found(&format!("a {key}")), [&key]);
        }
    }

    #[test]
    fn honest_look_alikes_pass() {
        for text in [
            format!("ghp_{} ghp_{} ghp_<token> ghp_abc123", "x".repeat(36), "0".repeat(36)),
            format!("AKIA{}EXAMPLE sk-ant-api03-YOUR_KEY_GOES_HERE_{}", "IOSFODNN7", random(20)),
            format!("aws_secret_access_key = wJalrXUtnFEMI/K7MDENG/bPxRfiCY{}KEY", "EXAMPLE"),
            format!("commit {HASH} removed the password: {HASH} CACHE_KEY={HASH} api_key_sha1={HASH}"),
            format!("next_page_token={0} NEXT_TOKEN={0} PASSWORD='$2b$12${0}'", random(40)),
            format!("Basic {} Basic authentication", BASE64_STANDARD.encode("Aladdin:open sesame")),
            "API_KEY=0123456789abcdef0123456789abcdef DB_PASSWORD=${PG_PW_2024:-x} MAX_TOKEN=1000000020000003".into(),
            "secret = cfg.tls_psk_v13_hkdf JWT_SECRET=/run/secrets/jwt amqp://app:correcthorse@mq".into(),
            format!("integrity sha512-{}== ssh-ed25519 AAAA{}", random(86), random(64)),
            format!("-----BEGIN PUBLIC KEY-----\n{}", random(64)),
            format!("foil1.eyJ{}.{}", random(80), random(43)),
            "a key starts with -----BEGIN RSA PRIVATE KEY----- and is never shared".into(),
            "sk-learn-compatible-estimators-for-python3 task-0123456789abcdef0123456789abcdef".into(),
            "npm_package_dependencies_typescript_eslint_parser o-7f3k2a9x4d8n1q6v".into(),
            "Reset the password: it leaked. password=hunter2 api_key = settings.OAuth2ProviderApiKeyName"
                .into(),
            "postgres://user:password1@db/x redis://:$PW_2024@db https://a:q7ZkT2mW@localhost".into(),
        ] {
            assert_eq!(found(&text), [""; 0]);
        }
    }

    proptest::proptest! {
        #[test]
        fn any_text_can_be_searched(text in r"(é|%3|%|\\n|://|a:|@|-----BEGIN| PRIVATE KEY-----|password=|Bearer |\PC){0,30}") {
            assert!(found(&text).iter().all(|secret| !secret.is_empty()));
        }
    }
}
