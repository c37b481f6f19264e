//! Decides which variables, and which lines of a settings file, a check may see.

use std::ffi::OsString;
use std::path::Path;

use counterfoil_model::text::credentials;

use crate::user_env::{UserEnv, Variables};

/// Compared in upper case. A trailing `*` matches any suffix.
#[rustfmt::skip]
const PASSED: &[&str] = &[
    // User and locale.
    "LANG", "LANGUAGE", "LC_*", "LOGNAME", "SHELL", "TZ", "USER",
    // Certificates and proxies.
    "ALL_PROXY", "AWS_CA_BUNDLE", "CURL_CA_BUNDLE", "DENO_CERT", "GIT_SSL_CAINFO", "GIT_SSL_CAPATH", "HTTPS_PROXY",
    "HTTP_PROXY", "NIX_SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "NO_PROXY", "REQUESTS_CA_BUNDLE", "SSL_CERT_*",
    // Registries.
    "CARGO_HTTP_*", "CARGO_NET_*", "CARGO_REGISTRIES_*", "COREPACK_NPM_REGISTRY", "GOFLAGS", "GOINSECURE",
    "GONOPROXY", "GONOSUMDB", "GOPRIVATE", "GOPROXY", "GOSUMDB", "NPM_CONFIG_CAFILE", "NPM_CONFIG_HTTPS_PROXY",
    "NPM_CONFIG_PROXY", "NPM_CONFIG_REGISTRY", "PIP_CERT", "PIP_DEFAULT_TIMEOUT", "PIP_DISABLE_PIP_VERSION_CHECK",
    "PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS", "PIP_INDEX_URL", "PIP_NO_INDEX", "PIP_PROXY", "PIP_TRUSTED_HOST",
    "UV_DEFAULT_INDEX", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS", "UV_INDEX", "UV_INDEX_URL", "UV_NATIVE_TLS",
    "YARN_NPM_REGISTRY_SERVER", "YARN_REGISTRY",
    // Which toolchain, and where it is.
    "ANDROID_HOME", "ASDF_DIR", "CARGO_BUILD_JOBS", "CC", "CXX", "DEVELOPER_DIR", "DOTNET_ROOT", "GOROOT",
    "GOTOOLCHAIN", "JAVA_HOME", "LD_LIBRARY_PATH", "LIBCLANG_PATH", "LOCALE_ARCHIVE", "NIX_CFLAGS_COMPILE",
    "NIX_LDFLAGS", "PKG_CONFIG_PATH", "PYENV_VERSION", "RBENV_VERSION", "RUSTUP_AUTO_INSTALL", "RUSTUP_TOOLCHAIN",
    "SDKROOT",
];

const SECRET_SUFFIXES: &[&str] = &[
    "_AUTH",
    "AUTHIDENT",
    "CREDENTIAL",
    "DSN",
    "KEY",
    "PASSPHRASE",
    "PASSWD",
    "PASSWORD",
    "SECRET",
    "TOKEN",
];

/// Settings that would send a tool's output to the user's folders, or share it between checkouts.
#[rustfmt::skip]
const OUTPUT_SETTINGS: &[&str] = &[
    "build-dir", "cache", "cache-dir", "cache-folder", "cacheFolder", "globalFolder", "GOBIN", "GOCACHE", "GOMODCACHE",
    "GOPATH", "prefix", "store-dir", "target-dir",
];

pub(super) fn variables(user: &UserEnv) -> Variables {
    let passes = |name: &str| {
        let upper = name.to_ascii_uppercase();
        let listed =
            |entry: &&str| entry.strip_suffix('*').map_or(upper == *entry, |start| upper.starts_with(start));
        PASSED.iter().any(listed) && !is_secret(name)
    };
    let passed = user.0.iter().filter(|(name, _)| name.to_str().is_some_and(passes));
    let clean = |value: &OsString| value.to_str().map_or(value.clone(), |text| without_userinfo(text).into());
    let passed = passed.map(|(name, value)| (name.clone(), clean(value)));
    passed.filter(|(_, value)| !has_token(&value.to_string_lossy())).collect()
}

/// A file of `name = value`, `name: value` or `name value` lines, without credentials and output folders.
pub(super) fn settings(text: &str) -> String {
    let kept = text.lines().filter(|line| !names(line).any(is_secret) && !moves_output(line));
    kept.map(|line| without_userinfo(line) + "\n").filter(|line| !has_token(line)).collect()
}

/// False also for a file that cannot be read.
pub(crate) fn is_free_of_credentials(file: &Path) -> bool {
    let is_clean = |line: &str| !names(line).any(is_secret) && without_userinfo(line) == line;
    file.is_file()
        && std::fs::read_to_string(file).is_ok_and(|text| text.lines().all(is_clean) && !has_token(&text))
}

fn has_token(text: &str) -> bool {
    credentials(text).next().is_some()
}

/// A TOML file without `[env]`, in which people keep variables of any name, secret ones included.
pub(super) fn without_env_table(text: &str) -> String {
    let mut is_inside = false;
    let is_env =
        |line: &str| line.trim_start_matches(['[', ' ']).split([']', '.', ' ', '=']).next() == Some("env");
    let kept = text.lines().filter(|line| {
        is_inside = if line.trim_start().starts_with('[') { is_env(line) } else { is_inside || is_env(line) };
        !is_inside
    });
    kept.map(|line| format!("{line}\n")).collect()
}

pub(super) fn moves_output(line: &str) -> bool {
    names(line).next().is_some_and(|name| OUTPUT_SETTINGS.contains(&name))
}

/// The last part of each name that a line sets: `_authToken` in `//host/:_authToken=…`.
fn names(line: &str) -> impl Iterator<Item = &str> {
    let line = line.trim();
    let assigned = line.match_indices('=').map(|(at, _)| &line[..at]);
    let first_word =
        line.split_whitespace().next().filter(|word| !word.starts_with('[') && !line.contains('='));
    assigned.chain(first_word).filter_map(|before| {
        let name = before.trim_end_matches([' ', '\t', '"', ':']);
        name.rsplit(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter)).next()
    })
}

fn is_secret(name: &str) -> bool {
    let upper = name.to_ascii_uppercase();
    SECRET_SUFFIXES.iter().any(|word| upper.ends_with(word) || upper.ends_with(&format!("{word}S")))
}

/// Removes `user:password@` from every URL, and from a bare `user:password@host:port`.
pub(super) fn without_userinfo(text: &str) -> String {
    let mut pieces = text.split("://");
    let mut clean = pieces.next().unwrap_or_default().to_owned();
    if let Some((login, address)) = text.rsplit_once('@')
        && login.contains(':')
        && !text.contains(['/', ' ', '='])
    {
        return address.to_owned();
    }
    for piece in pieces {
        let authority = piece.split(['/', ' ', '"', '\'']).next().unwrap_or_default();
        clean += "://";
        clean += &piece[authority.rfind('@').map_or(0, |at| at + 1)..];
    }
    clean
}
