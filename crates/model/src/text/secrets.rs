//! The values of variables that a check or an engine was given, to keep them out of what is recorded.

use std::cmp::Reverse;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::ops::Range;

use serde_json::Value as Json;

use super::credential::{mask_credentials, mask_ranges};
use super::escaped::occurrences;
use super::token::looks_random;

/// A part of a name, between underscores, that says that the value is a secret.
const SECRET_WORDS: &[&str] =
    &["KEY", "PASS", "PW", "PAT", "AUTH", "COOKIE", "DSN", "CREDENTIAL", "CREDENTIALS"];
const SECRET_ENDINGS: &[&str] = &["TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "APIKEY"];
/// A name that ends in one of these describes a secret without containing it.
const METADATA_WORDS: &[&str] =
    &["FILE", "PATH", "DIR", "NAME", "TYPE", "MODE", "METHOD", "USER", "URL", "URI"];
/// Common passwords of test databases. Output is full of these words.
const COMMON_VALUES: &[&str] =
    &["postgres", "password", "secret", "testing", "example", "default", "changeme", "enabled", "disabled"];

const MIN_SECRET_LEN: usize = 6;
/// A shorter value that nothing marks as a secret is likely to turn up by chance.
const MIN_OTHER_LEN: usize = 12;

/// The values to look for.
#[derive(Clone, Default)]
pub struct Secrets {
    /// The longest first, so that one which contains another is masked whole.
    values: Vec<Value>,
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.values.iter().map(|value| &value.name)).finish()
    }
}

#[derive(Clone)]
struct Value {
    name: String,
    text: String,
    /// Its name or its form shows it to be a secret. The others are only masked.
    is_certain: bool,
}

impl Secrets {
    /// From variables that the user chose to pass on. Short values, plain words and paths are left out.
    pub fn passed(variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>) -> Self {
        Self::of(variables, true)
    }

    /// From a whole environment: only values whose name or format marks them as secrets.
    pub fn marked(variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>) -> Self {
        Self::of(variables, false)
    }

    /// From a process's environment. `chosen` lists those that were passed on, as `NAME` or `NAME=value`.
    pub fn of_job(variables: &[(OsString, OsString)], chosen: &[String]) -> Self {
        let is_chosen = |name: &OsStr| chosen.iter().any(|entry| entry.split('=').next() == name.to_str());
        let (passed, rest): (Vec<_>, Vec<_>) =
            variables.iter().cloned().partition(|(name, _)| is_chosen(name));
        Self::passed(passed).and(Self::marked(rest))
    }

    fn of(
        variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
        were_chosen: bool,
    ) -> Self {
        let mut values = Vec::new();
        for (name, value) in variables {
            let (name, value) = (name.as_ref().to_string_lossy(), value.as_ref().to_string_lossy());
            // Ids and commits, which are evidence.
            if ["FOIL_ORDER", "FOIL_COMMIT"].contains(&&*name) {
                continue;
            }
            let mut add = |text: &str, is_certain| {
                values.push(Value { name: name.to_string(), text: text.into(), is_certain })
            };
            if let Some(password) = url_password(&value).filter(|password| could_be_secret(password)) {
                add(password, true);
            }
            // Output may be cut between the lines of a key, or have other line ends.
            let is_one_line = !value.trim().contains('\n');
            let is_private = were_chosen || is_secret_name(&name);
            if is_private && !is_one_line && could_be_secret(value.trim()) {
                add(value.trim(), is_secret_name(&name));
            }
            for line in value.lines().map(str::trim).filter(|line| could_be_secret(line)) {
                let is_random = looks_random(line, MIN_OTHER_LEN);
                if is_secret_name(&name) && (is_one_line || is_random) {
                    add(line, true);
                } else if is_random || is_private && !is_setting(line) {
                    // A hash is random too, and may well belong in a commit.
                    add(line, were_chosen && is_random && !line.bytes().all(|byte| byte.is_ascii_hexdigit()));
                }
            }
            // A program that reads JSON prints single fields, or all of them in a layout of its own.
            if is_private && let Ok(json) = serde_json::from_str(&value) {
                add_fields("", &json, &mut add);
            }
        }
        Self::default().and(Self { values })
    }

    #[must_use]
    pub fn and(mut self, other: Self) -> Self {
        self.values.extend(other.values);
        self.values.sort_by_key(|value| Reverse(value.text.len()));
        self
    }

    /// The name of a variable whose secret value occurs in `text`, and where.
    pub fn find(&self, text: &str) -> Option<(&str, Range<usize>)> {
        let mut certain = self.values.iter().filter(|value| value.is_certain);
        certain.find_map(|value| Some((&*value.name, occurrences(text, &value.text).next()?)))
    }

    /// Masks these values, and every known shape of credential.
    pub fn mask(&self, text: &str) -> String {
        mask_credentials(&self.mask_values(text))
    }

    fn mask_values(&self, text: &str) -> String {
        self.values.iter().fold(text.to_owned(), |text, value| {
            let found: Vec<_> = occurrences(&text, &value.text).collect();
            if found.is_empty() { text } else { mask_ranges(&text, found) }
        })
    }

    /// For a source file, which may contain a test key: masks only certain secrets that `before` does not contain.
    pub fn mask_added(&self, content: &[u8], before: &[u8]) -> Vec<u8> {
        let before = String::from_utf8_lossy(before);
        let mut added = self.clone();
        added.values.retain(|value| value.is_certain && occurrences(&before, &value.text).next().is_none());
        map_text(content, |text| added.mask_values(text))
    }

    /// As [`Self::mask`]. What is not UTF-8 stays as it is.
    pub fn mask_bytes(&self, bytes: &[u8]) -> Vec<u8> {
        map_text(bytes, |text| self.mask(text))
    }
}

fn map_text(bytes: &[u8], change: impl Fn(&str) -> String) -> Vec<u8> {
    let mut changed = Vec::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        changed.extend(change(chunk.valid()).as_bytes());
        changed.extend(chunk.invalid());
    }
    changed
}

/// The strings in `json` that their field's name or their form marks as secrets.
fn add_fields(field: &str, json: &Json, add: &mut impl FnMut(&str, bool)) {
    match json {
        Json::Object(fields) => fields.iter().for_each(|(field, json)| add_fields(field, json, add)),
        Json::Array(list) => list.iter().for_each(|json| add_fields(field, json, add)),
        Json::String(text) => {
            let is_named = is_secret_name(&field.replace('-', "_"));
            for line in text.lines().map(str::trim).filter(|line| could_be_secret(line)) {
                if let Some(password) = url_password(line).filter(|password| could_be_secret(password)) {
                    add(password, true);
                }
                if is_named || looks_random(line, MIN_OTHER_LEN) {
                    add(line, is_named && looks_random(line, MIN_SECRET_LEN));
                }
            }
        }
        _ => {}
    }
}

fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let is_secret =
        |part: &str| SECRET_WORDS.contains(&part) || SECRET_ENDINGS.iter().any(|end| part.ends_with(end));
    // Git names its settings in GIT_CONFIG_KEY_0 and so on.
    name.split('_').any(is_secret)
        && !name.starts_with("GIT_CONFIG_KEY_")
        && !name.rsplit('_').next().is_some_and(|last| METADATA_WORDS.contains(&last))
}

fn could_be_secret(value: &str) -> bool {
    // A key in base 64 may start with a slash too, and has no dot, dash or short lower-case folder after it.
    let is_path = ["/", "./", "~/"].iter().any(|start| value.starts_with(start))
        && !value.split('/').find(|part| !part.is_empty()).is_some_and(|first| looks_random(first, 8));
    value.len() >= MIN_SECRET_LEN
        && !is_path
        && !value.starts_with("-----")
        && !COMMON_VALUES.contains(&&*value.to_ascii_lowercase())
}

/// A word, a number, some flags or an address with no login.
fn is_setting(value: &str) -> bool {
    value.len() < MIN_OTHER_LEN
        || value.starts_with('-')
        || (value.len() < 16 && value.bytes().all(|byte| byte.is_ascii_alphabetic()))
        || !value.contains(char::is_alphabetic)
        || (value.contains("://") && !value.contains(['@', '?', '"']))
}

fn url_password(value: &str) -> Option<&str> {
    let authority = value.split_once("://")?.1.split('/').next()?;
    Some(authority.rsplit_once('@')?.0.split_once(':')?.1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_passed_value_is_masked_and_only_a_sure_secret_is_found() {
        for (name, value, is_certain) in [
            ("DB_PASSWORD", "swordfish", true),
            ("PGPASSWORD", "open sesame", true),
            ("LICENCE", "q7ZkT2mWx9Lc4RbN", true),
            ("DATABASE_URL", "postgres://app:swordfish@db/x", true),
            ("CUSTOMER", "acme-holdings-ltd", false),
            ("BUILD", "9fceb02d0ae598e95dc970b74767f19372d61af8", false),
        ] {
            let (secrets, text) = (Secrets::passed([(name, value)]), format!("got {value}!"));
            assert_eq!(secrets.mask(&text), "got [redacted]!");
            assert_eq!(secrets.find(&text).map(|(name, _)| name), is_certain.then_some(name));
        }
    }

    #[test]
    fn a_part_of_a_value_is_masked_where_it_is_the_secret() {
        let secrets = Secrets::marked([("URL", "redis://:swordfish@db"), ("KEY", "{\n q7ZkT2mWx9Lc4RbN\n}")]);
        assert_eq!(secrets.mask_bytes(b"\xffswordfish {q7ZkT2mWx9Lc4RbN}"), b"\xff[redacted] {[redacted]}");
    }

    #[test]
    fn the_lines_and_the_secret_fields_of_a_value_are_masked() {
        let login = r#"{"user":"robert","db":[{"pw":"Zq8wXy77Lm"}],"token_uri":"https://a.io/token"}"#;
        let secrets = Secrets::passed([("LOGIN", login), ("LINES", "one\nthe-second-line")]);
        for (text, masked) in [
            (&*serde_json::to_string(login).unwrap(), r#""[redacted]""#),
            ("robert Zq8wXy77Lm https://a.io/token", "robert [redacted] https://a.io/token"),
            (r"one\nthe-second-line, one, the-second-line", "[redacted], one, [redacted]"),
        ] {
            assert_eq!(secrets.mask(text), masked);
        }
    }

    #[test]
    fn short_and_harmless_values_wreck_no_output() {
        let variables = [
            ("CI", "1"),
            ("API_KEY", "test"),
            ("NODE_ENV", "development"),
            ("DB_PASSWORD", "postgres"),
            ("JAVA_HOME", "/usr/lib/jvm/java-21"),
            ("SSH_AUTH_SOCK", "/tmp/ssh-q7ZkT2mWx9Lc/agent.1"),
            ("RUSTFLAGS", "-D warnings -C opt-level=1"),
            ("API_URL", "http://localhost:8080/v1"),
            ("AUTH_MODE", "anonymous"),
        ];
        let output = variables.map(|(_, value)| value).join(" ");
        assert_eq!(Secrets::passed(variables).mask(&output), output);
        assert_eq!(
            Secrets::marked([("GIT_AUTHOR_NAME", "Ada Lovelace")]).mask("Ada Lovelace"),
            "Ada Lovelace"
        );
    }
}
