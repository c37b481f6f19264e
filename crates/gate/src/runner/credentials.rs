//! Policy `setup-env`: the variables and credential files that only `setup` gets, and only on landed code.
//!
//! On other versions `setup` runs the work's own install scripts, which could send a credential anywhere.

use std::env;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Component, Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use counterfoil_model::policy;
use counterfoil_model::text::{Secrets, shell_word};
use counterfoil_toolchain::caching;

use super::Variables;
use crate::disk::{is_real_folder, remove};
use crate::error::At;
use crate::{Result, Rules};

/// Lower-case suffixes of the names of settings that contain a credential.
const SECRET_SUFFIXES: [&str; 5] = ["_auth", "authident", "passphrase", "password", "token"];

#[derive(Default)]
pub(super) struct Credentials {
    pub(super) variables: Variables,
    /// Each with its path from the home folder.
    files: Vec<(PathBuf, Vec<u8>)>,
    pub(super) secrets: Secrets,
    /// Whether `setup` gets anything that is not written in the policy.
    pub(super) has_secrets: bool,
    /// The entries that `setup` does not get, because the version has not landed.
    withheld: Vec<String>,
    /// The entries that have no value on this machine.
    missing: Vec<String>,
}

impl Credentials {
    pub(super) fn of(rules: &Rules, is_trusted: bool) -> Self {
        let (mut credentials, mut values) = (Self::default(), Vec::new());
        for entry in &rules.setup_env {
            if let Some((name, value)) = entry.split_once('=') {
                credentials.variables.push((name.into(), value.into()));
                continue;
            }
            let Some(value) = look_up(entry) else {
                credentials.missing.push(entry.clone());
                continue;
            };
            if !is_trusted {
                credentials.withheld.push(entry.clone());
                continue;
            }
            credentials.has_secrets = true;
            let text = String::from_utf8_lossy(&value).into_owned();
            values.extend(passwords(&text).into_iter().map(|password| ("PASSWORD".to_owned(), password)));
            match entry.strip_prefix("~/") {
                Some(path) => credentials.files.push((path.into(), value)),
                None => {
                    credentials.variables.extend(env::var_os(entry).map(|value| (entry.into(), value)));
                    values.push((entry.clone(), text));
                }
            }
        }
        Self { secrets: Secrets::passed(values), ..credentials }
    }

    /// Writes the files, replacing the copies without credentials that every job gets.
    pub(super) fn install(&self, home: &Path) -> Result<()> {
        for (path, content) in &self.files {
            let file = home.join(path);
            // A link that policy `readable` made leads to the user's own file.
            let nearest = file.ancestors().skip(1).find(|above| above.symlink_metadata().is_ok());
            if let Some(folder) = file.parent().filter(|_| nearest.is_some_and(is_real_folder)) {
                remove(&file)?;
                fs::create_dir_all(folder).at(&file)?;
                File::create_new(&file).and_then(|mut new| new.write_all(content)).at(&file)?;
            }
        }
        Ok(())
    }

    /// Removes the files, and the credentials from whichever of the `written` files an installer copied them to.
    pub(super) fn remove_from(&self, home: &Path, written: &[PathBuf]) -> Result<()> {
        for file in written {
            let content = fs::read(file).at(file)?;
            if self.files.iter().any(|(path, _)| home.join(path) == *file) {
                remove(file)?;
            } else if self.secrets.find(&String::from_utf8_lossy(&content)).is_some() {
                let permissions = fs::metadata(file).at(file)?.permissions();
                remove(file)?;
                // A missing download is fetched again, but a missing installed file is not.
                if !file.starts_with(home) {
                    let masked = self.secrets.mask_added(&content, b"");
                    fs::write(file, masked).and_then(|()| fs::set_permissions(file, permissions)).at(file)?;
                }
            }
        }
        Ok(())
    }

    /// What to do if `setup` may have failed because it had no credentials.
    pub(super) fn advice(&self, rules: &Rules, command: &str, output: &str) -> Option<String> {
        if !self.withheld.is_empty() {
            return Some(format!(
                "the work changes what `setup` reads, so `setup` runs unlanded code and gets no login ({}). If it \
                 needs a new package from that registry, the operator lands the change to the manifest first",
                self.withheld.join(", ")
            ));
        }
        if !self.missing.is_empty() {
            let missing = self.missing.join(", ");
            return Some(format!("policy `setup-env` lists entries that this machine lacks: {missing}"));
        }
        let text = format!("{command}\n{output}");
        let files = caching::login_files(&text).into_iter().map(str::to_owned);
        let variables = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        let mut removed: Vec<String> =
            files.chain(variables.filter(|name| caching::is_login_variable(&text, name))).collect();
        removed.retain(|entry| {
            let is_passed = rules.setup_env.iter().chain(&rules.env).any(|passed| passed == entry);
            let value = String::from_utf8_lossy(&look_up(entry).unwrap_or_default()).into_owned();
            let is_marked = || Secrets::marked([(entry, &value)]).find(&value).is_some();
            !is_passed && (!passwords(&value).is_empty() || is_marked())
        });
        removed.sort();
        removed.dedup();
        (!removed.is_empty()).then(|| {
            let value = shell_word(&policy::join(rules.setup_env.iter().chain(&removed)));
            let (names, command) = (removed.join(" and "), rules.confinement.how_to_set("setup-env", &value));
            format!("the gate removed the registry's login in {names}. It can be passed to `setup` alone: {command}")
        })
    }
}

/// The content of a file under `~/`, or the value of a variable.
fn look_up(entry: &str) -> Option<Vec<u8>> {
    let Some(path) = entry.strip_prefix("~/").map(Path::new) else {
        return env::var_os(entry).map(|value| value.into_encoded_bytes());
    };
    let is_inside = path.components().all(|part| matches!(part, Component::Normal(_)));
    fs::read(env::home_dir().filter(|_| is_inside)?.join(path)).ok()
}

/// The passwords and tokens in a settings file or a URL, each also encoded for HTTP basic authentication.
fn passwords(text: &str) -> Vec<String> {
    let words = text.split(|c: char| c.is_whitespace() || "\"'<>".contains(c));
    let words: Vec<&str> = words.filter(|word| !matches!(*word, "" | "=")).collect();
    let (mut found, mut user) = (Vec::new(), "");
    for (at, word) in words.iter().enumerate() {
        let address = word.split_once("://").and_then(|(_, rest)| rest.split('/').next()?.rsplit_once('@'));
        let (name, value) = match (address, word.split_once('=')) {
            (Some((login, _)), _) => {
                let password;
                (user, password) = login.split_once(':').unwrap_or(("", login));
                // Alone, a short word before the host is a user's name, such as `git`.
                (if user.is_empty() && login.len() < 16 { "" } else { "password" }, password)
            }
            (None, Some((name, value))) if !value.is_empty() => (name, value),
            _ => (word.trim_end_matches([':', '=']), words.get(at + 1).copied().unwrap_or_default()),
        };
        let name = name.to_ascii_lowercase();
        if ["login", "username"].contains(&&*name) {
            user = value;
        }
        // In XML a closing tag follows the value, and `${NAME}` only refers to a variable.
        let is_value = !value.is_empty() && !value.starts_with("${") && !name.starts_with("/p");
        if is_value && SECRET_SUFFIXES.iter().any(|suffix| name.ends_with(suffix)) {
            found.extend([value.to_owned(), BASE64_STANDARD.encode(format!("{user}:{value}"))]);
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_is_found_in_each_kind_of_settings_file() {
        for text in [
            "[global]\nindex-url = https://me:made-up@host/simple\n",
            "registry=https://host/\n//host/:_authToken=made-up\n",
            "machine host login me password made-up\n",
            "[registries.ours]\ntoken = \"made-up\"\n",
            "npmAuthToken: \"made-up\"\n",
            "<server><username>me</username><password>made-up</password></server>",
        ] {
            let found = passwords(text);
            assert_eq!((&*found[0], found.len()), ("made-up", 2), "{text}");
        }
        assert_eq!(passwords("login me password made-up")[1], BASE64_STANDARD.encode("me:made-up"));
        let no_logins = "ssh://git@host/a\n//host/:_authToken=${NPM_TOKEN}\nindex-url = https://host/";
        assert_eq!(passwords(no_logins), [""; 0]);
    }
}
