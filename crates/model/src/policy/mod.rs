//! The team's settings. The ledger stores only those that the operator set, as text.
//!
//! To add a setting, add a row to the `settings!` table.

mod shape;
#[cfg(test)]
mod tests;
mod value;

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use self::shape::Shape;
pub use self::shape::Size;
use self::value::FromText;
pub use self::value::{LandMode, join, show_bytes};
use crate::error::{ErrorCode, Refusal};
use crate::text;

/// Lockfiles, and changelogs with the folders of their fragments.
const LOCKFILES_AND_CHANGELOGS: &[&str] = &[
    // A bare name covers a folder too, so `History` or `changelog` at any depth would cover source.
    "**/{CHANGELOG,CHANGES,HISTORY,NEWS,ChangeLog}",
    "**/{CHANGELOG,CHANGES,HISTORY,NEWS,ChangeLog,Changelog,changelog}.{md,rst,txt,adoc}",
    "{Changes,History,RELEASES,RELEASE_NOTES,RELEASE-NOTES,release-notes}.{md,rst,txt}",
    "{doc,docs}/{changes,history,news,releases,release-notes,release_notes}.{md,rst}",
    "debian/changelog",
    "{.changeset,changelog,changes}/*.{md,rst}",
    "**/{changelog.d,newsfragments}/*",
    "news/*.*.rst",
    "{.changes/unreleased,changelogs/fragments,changelogs/unreleased,releasenotes/notes}/*.{md,yaml,yml}",
    "**/Cargo.lock",
    "**/package-lock.json",
    "**/npm-shrinkwrap.json",
    "**/yarn.lock",
    "**/pnpm-lock.yaml",
    "**/bun.lock",
    "**/bun.lockb",
    "**/uv.lock",
    "**/poetry.lock",
    "**/pdm.lock",
    "**/Pipfile.lock",
    "**/go.sum",
    "**/Gemfile.lock",
    "**/composer.lock",
    "**/mix.lock",
    "**/flake.lock",
];
const MAX_VALUE: usize = 16 * 1024;

/// Each row declares a [`Setting`] constant and a typed accessor on [`Policy`]:
/// `CONSTANT, accessor() -> Type: key, shape, default, description;`
macro_rules! settings {
    ($($name:ident, $accessor:ident() -> $type:ty: $key:literal, $shape:ident $(($of:expr))?, $default:literal, $about:literal;)*) => {
        $(pub const $name: Setting =
            Setting { key: $key, shape: Shape::$shape $(($of))?, default: $default, about: $about };)*

        pub const SETTINGS: &[Setting] = &[$($name),*];

        impl Policy {
            $(#[doc = $about]
            pub fn $accessor(&self) -> $type {
                self.value(&$name)
            })*
        }
    };
}

settings! {
    TARGET, target() -> &str:
        "target", Branch, "main", "the branch that work lands on";
    LAND, land() -> LandMode:
        "land", Choice(&["merge", "pr"]), "merge", "foil land merges, or pull requests do";
    STALE_AFTER, stale_after() -> Duration:
        "stale-after", Duration, "30m", "how long work may go without progress";
    UNREAD_AFTER, unread_after() -> Duration:
        "unread-after", Duration, "30m", "how long mail may stay unread";
    ANSWER_AFTER, answer_after() -> Duration:
        "answer-after", Duration, "4h", "how long mail may stay open once read";
    REMIND_AFTER, remind_after() -> Duration:
        "remind-after", Duration, "15m", "the first pause before foil watch repeats an alarm";
    CHECK_TIMEOUT, check_timeout() -> Duration:
        "check-timeout", Duration, "30m", "the time limit of one check";
    MAX_ATTEMPTS, max_attempts() -> u32:
        "max-attempts", Count, "3", "how often foil run tries one order";
    MAX_TIME, max_time() -> Duration:
        "max-time", Duration, "4h", "how long engines may work on one order";
    MAX_MEMORY, max_memory() -> Size:
        "max-memory", Size, "75%", "how much memory one check or engine may use";
    MAX_PROCESSES, max_processes() -> u32:
        "max-processes", Count, "2048", "how many processes one check or engine may have";
    SETUP, setup() -> Option<&str>:
        "setup", Command, "", "run in a clean checkout before its checks";
    SETUP_ENV, setup_env() -> Vec<String>:
        "setup-env", Logins, "", "variables and files under ~/ that only setup gets, such as a registry's login";
    SERVICES, services() -> Option<&str>:
        "services", Command, "", "starts servers that run until a check ends";
    REQUIRED, required() -> Vec<String>:
        "required", Command, "", "checks that every order must keep green, one to a line";
    MUTANTS, mutants() -> bool:
        "mutants", Switch, "false", "note changed lines that no test pins";
    MUTANTS_TIME, mutants_time() -> Duration:
        "mutants-time", Duration, "2m", "how long one verdict may spend on mutants";
    CACHE, cache() -> Vec<String>:
        "cache", Paths(&["target", "node_modules", ".venv"]), "default", "folders that a slot keeps between runs";
    ENV, env() -> Vec<String>:
        "env", Variables, "", "variables that checks get, as NAME or NAME=value";
    READABLE, readable() -> Vec<String>:
        "readable", MachinePaths, "", "further paths that checks and engines may read";
    // Here `default` is not expanded: the gate reads it as "whatever configures a check".
    PROTECT, protect() -> Vec<String>:
        "protect", Paths(&["default"]), "default", "paths that configure the checks";
    ALWAYS_IN_SCOPE, always_in_scope() -> Vec<String>:
        "always-in-scope", Paths(LOCKFILES_AND_CHANGELOGS), "default", "paths that any order may change";
    NEEDS_APPROVAL, needs_approval() -> Vec<String>:
        "needs-approval", Commands, "", "commands that hooks deny without an approval";
    REQUIRE_SANDBOX, require_sandbox() -> bool:
        "require-sandbox", Switch, "true", "run nothing where no sandbox works";
    ANY_SOCKET, any_socket() -> bool:
        "any-socket", Switch, "false", "allow all Unix sockets where the sandbox cannot choose";
    SELF_ORDER, self_order() -> bool:
        "self-order", Switch, "true", "agents may work on orders that they wrote";
    AUTO_ENROL, auto_enrol() -> bool:
        "auto-enrol", Switch, "false", "agents may be added without the operator";
}

/// One setting: its key, the values it takes, and what it does.
#[derive(Debug, PartialEq, Eq)]
pub struct Setting {
    pub key: &'static str,
    shape: Shape,
    default: &'static str,
    pub about: &'static str,
}

impl Setting {
    /// Finds a setting by its key as a user typed it.
    pub fn find(typed: &str) -> Result<&'static Self, Refusal> {
        Self::find_or(typed, "foil policy show lists the settings")
    }

    /// `hint` is for a name that resembles no setting.
    pub fn find_or(typed: &str, hint: &str) -> Result<&'static Self, Refusal> {
        let key = typed.trim().to_lowercase().replace('_', "-");
        SETTINGS.iter().find(|setting| setting.key == key).ok_or_else(|| {
            let hint = text::nearest(&key, SETTINGS.iter().map(|setting| setting.key))
                .map_or(hint.into(), |near| format!("did you mean {near}?"));
            let message = format!("there is no policy \"{}\"", text::one_line(&key, 60));
            Refusal::new(ErrorCode::UnknownPolicy, message, hint)
        })
    }

    /// Validates a value as a user typed it, and returns the text to store.
    pub fn normalize(&self, value: &str) -> Result<String, Refusal> {
        // A value is often a file's content, as in "$(cat setup.sh)".
        let value = &text::decode_lossy(value.as_bytes());
        match value.trim() {
            long if long.len() > MAX_VALUE => Err(format!("at most {MAX_VALUE} bytes")),
            "default" => Ok(self.default.to_owned()),
            word if word.eq_ignore_ascii_case("default") && self.shape != Shape::Branch => {
                Ok(self.default.to_owned())
            }
            typed => self.shape.normalize(typed),
        }
        .map_err(|expected| {
            let message = format!("invalid value \"{}\" for {}", text::one_line(value, 60), self.key);
            Refusal::new(ErrorCode::BadPolicy, message, format!("{} takes {expected}", self.key))
        })
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Policy(BTreeMap<String, String>);

impl Policy {
    /// The text that the operator gave a setting, if any.
    pub fn explicit(&self, setting: &Setting) -> Option<&str> {
        self.0.get(setting.key).map(String::as_str)
    }

    /// A setting's text: the operator's, or the default.
    pub fn text(&self, setting: &Setting) -> &str {
        self.explicit(setting).unwrap_or(setting.default)
    }

    fn value<'a, T: FromText<'a>>(&'a self, setting: &Setting) -> T {
        T::from_text(self.text(setting), setting.shape, setting.default)
    }

    pub fn lands_by_pull_request(&self) -> bool {
        self.land() == LandMode::PullRequest
    }

    /// The keys and values that a later version has set, and that have no effect in this one.
    pub fn unknown(&self) -> impl Iterator<Item = (&String, &String)> {
        self.0.iter().filter(|(key, _)| SETTINGS.iter().all(|known| known.key != *key))
    }

    /// Validates and stores a value as a user typed it.
    pub fn set(&mut self, setting: &Setting, typed: &str) -> Result<(), Refusal> {
        self.insert(setting.key.into(), setting.normalize(typed)?);
        Ok(())
    }

    /// Stores a key and value without validating either.
    pub fn insert(&mut self, key: String, value: String) {
        self.0.insert(key, value);
    }
}
