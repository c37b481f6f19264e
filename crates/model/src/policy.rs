//! The team's settings. The ledger holds only those that the operator set, as text.

use std::collections::BTreeMap;
use std::time::Duration;

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

use crate::error::{ErrorCode, Refusal};
use crate::scope::Scope;
use crate::{duration, text};

/// Lockfiles, and changelogs with the folders of their fragments.
const ALWAYS_IN_SCOPE: &[&str] = &[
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
const MIN_SIZE: u64 = 16 << 20;
const MAX_VALUE: usize = 16 * 1024;

/// One setting: its name, the values it takes, and what it does.
pub struct Setting {
    pub key: &'static str,
    shape: Shape,
    default: &'static str,
    pub about: &'static str,
}

#[derive(Clone, Copy)]
enum Shape {
    Branch,
    Command,
    /// Separated by commas or lines.
    Commands,
    Count,
    Duration,
    Choice(&'static [&'static str]),
    Switch,
    /// The word `default` in the list stands for these.
    Paths(&'static [&'static str]),
    /// Paths outside the repository, from the root or from `~`.
    MachinePaths,
    /// Bytes, or a share of what the machine has.
    Size,
    Variables,
    /// Variables, and files under `~/`.
    Logins,
}

const fn setting(key: &'static str, shape: Shape, default: &'static str, about: &'static str) -> Setting {
    Setting { key, shape, default, about }
}

pub const SETTINGS: &[Setting] = &[
    setting("target", Shape::Branch, "main", "the branch that work lands on"),
    setting("land", Shape::Choice(&["merge", "pr"]), "merge", "foil land merges, or pull requests do"),
    setting("stale-after", Shape::Duration, "30m", "how long work may stand still"),
    setting("unread-after", Shape::Duration, "30m", "how long mail may lie unread"),
    setting("answer-after", Shape::Duration, "4h", "how long mail may stay open once read"),
    setting("remind-after", Shape::Duration, "15m", "the first pause before foil watch repeats an alarm"),
    setting("check-timeout", Shape::Duration, "30m", "the time limit of one check"),
    setting("max-attempts", Shape::Count, "3", "how often foil run tries one order"),
    setting("max-time", Shape::Duration, "4h", "how long engines may work on one order"),
    setting("max-memory", Shape::Size, "75%", "how much memory one check or engine may use"),
    setting("max-processes", Shape::Count, "2048", "how many processes one check or engine may have"),
    setting("setup", Shape::Command, "", "run in a clean checkout before its checks"),
    setting(
        "setup-env",
        Shape::Logins,
        "",
        "variables and files under ~/ that only setup gets, such as a registry's login",
    ),
    setting("services", Shape::Command, "", "starts servers that run until a check ends"),
    setting("required", Shape::Command, "", "checks that every order must keep green, one to a line"),
    setting("mutants", Shape::Switch, "false", "note changed lines that no test pins"),
    setting("mutants-time", Shape::Duration, "2m", "how long one verdict may spend on mutants"),
    setting(
        "cache",
        Shape::Paths(&["target", "node_modules", ".venv"]),
        "default",
        "folders that a slot keeps between runs",
    ),
    setting("env", Shape::Variables, "", "variables that checks get, as NAME or NAME=value"),
    setting("readable", Shape::MachinePaths, "", "further paths that checks and engines may read"),
    // Here `default` stands for no list of paths, but for whatever configures a check. The gate reads the word.
    setting("protect", Shape::Paths(&["default"]), "default", "paths that steer the checks"),
    setting("always-in-scope", Shape::Paths(ALWAYS_IN_SCOPE), "default", "paths that any order may change"),
    setting("needs-approval", Shape::Commands, "", "commands that hooks deny without an approval"),
    setting("require-sandbox", Shape::Switch, "true", "run nothing where no sandbox works"),
    setting("any-socket", Shape::Switch, "false", "allow all Unix sockets where the sandbox cannot choose"),
    setting("self-order", Shape::Switch, "true", "agents may work on orders that they wrote"),
    setting("auto-enrol", Shape::Switch, "false", "agents may be added without the operator"),
];

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Policy(pub BTreeMap<String, String>);

impl Policy {
    /// A setting's text: the operator's, or the default.
    pub fn get(&self, key: &str) -> &str {
        self.0.get(key).map(String::as_str).or(find(key).map(|setting| setting.default)).unwrap_or("")
    }

    pub fn target(&self) -> &str {
        self.get("target")
    }

    pub fn lands_by_pull_request(&self) -> bool {
        self.get("land") == "pr"
    }

    pub fn is_on(&self, key: &str) -> bool {
        self.get(key) == "true"
    }

    pub fn count(&self, key: &str) -> u32 {
        self.get(key).parse().unwrap_or(1)
    }

    pub fn duration(&self, key: &str) -> Duration {
        let default = || find(key).and_then(|setting| duration::parse(setting.default).ok());
        duration::parse(self.get(key)).ok().or_else(default).unwrap_or_default()
    }

    /// A size, of which `100%` is `whole`.
    pub fn bytes(&self, key: &str, whole: u64) -> u64 {
        size(self.get(key), whole).or_else(|| size(find(key)?.default, whole)).unwrap_or(whole)
    }

    /// The commands of a setting that has one to a line.
    pub fn lines(&self, key: &str) -> Vec<String> {
        self.get(key).lines().map(str::trim).filter(|line| !line.is_empty()).map(Into::into).collect()
    }

    pub fn list(&self, key: &str) -> Vec<String> {
        if let Some(Shape::Commands) = find(key).map(|setting| setting.shape) {
            let commands =
                self.get(key).split([',', '\n']).map(|command| command.trim().trim_matches(['"', '\'', '`']));
            return commands.filter(|command| !command.is_empty()).map(Into::into).collect();
        }
        let words = split(self.get(key)).unwrap_or_default();
        let Some(Shape::Paths(defaults)) = find(key).map(|setting| setting.shape) else { return words };
        let expand = |word: String| match &*word.to_lowercase() {
            "default" => defaults.iter().map(|path| (*path).to_owned()).collect(),
            "none" => Vec::new(),
            _ => vec![word],
        };
        words.into_iter().flat_map(expand).collect()
    }
}

fn size(typed: &str, whole: u64) -> Option<u64> {
    match typed.strip_suffix('%') {
        Some(share) => share
            .trim()
            .parse()
            .ok()
            .filter(|share| (1..=100).contains(share))
            .map(|share: u64| whole / 100 * share),
        // A bare number is far more often a slip than a wish for so many bytes.
        None => typed.parse().ok().map(|size: ByteSize| size.0).filter(|bytes| *bytes >= MIN_SIZE),
    }
}

pub fn show_bytes(bytes: u64) -> String {
    ByteSize(bytes).display().iec().to_string()
}

/// Words as a list that reads back as the same words.
pub fn join<'a>(words: impl IntoIterator<Item = &'a String>) -> String {
    let quoted = |word: &String| match split(word) {
        Some(read) if read == [word.as_str()] => word.clone(),
        _ => format!("\"{}\"", word.replace('"', r#""'"'""#)),
    };
    words.into_iter().map(quoted).collect::<Vec<_>>().join(", ")
}

fn find(key: &str) -> Option<&'static Setting> {
    SETTINGS.iter().find(|setting| setting.key == key)
}

/// Checks a setting as typed, and returns its key and value as they are stored.
pub fn normalize(key: &str, value: &str) -> Result<(String, String), Refusal> {
    let key = key.trim().to_lowercase().replace('_', "-");
    let setting = find(&key).ok_or_else(|| {
        let hint = text::nearest(&key, SETTINGS.iter().map(|setting| setting.key))
            .map_or("foil policy show lists the settings".into(), |near| format!("did you mean {near}?"));
        Refusal::new(
            ErrorCode::UnknownPolicy,
            format!("there is no policy \"{}\"", text::one_line(&key, 60)),
            hint,
        )
    })?;
    // A value is often a file's content, as in "$(cat setup.sh)".
    let value = &text::decode_lossy(value.as_bytes());
    let value = match value.trim() {
        long if long.len() > MAX_VALUE => Err(format!("at most {MAX_VALUE} bytes")),
        "default" => Ok(setting.default.to_owned()),
        word if word.eq_ignore_ascii_case("default") && !matches!(setting.shape, Shape::Branch) => {
            Ok(setting.default.to_owned())
        }
        typed => setting.shape.read(typed),
    }
    .map_err(|wanted| {
        let message = format!("\"{}\" is no value for {key}", text::one_line(value, 60));
        Refusal::new(ErrorCode::BadPolicy, message, format!("{key} takes {wanted}"))
    })?;
    Ok((key, value))
}

impl Shape {
    /// The value to store, or what was wanted.
    fn read(self, value: &str) -> Result<String, String> {
        let keep_if = |good: bool, wanted: &str| if good { Ok(value.into()) } else { Err(wanted.to_owned()) };
        match self {
            Self::Command | Self::Commands => {
                Ok(if value.eq_ignore_ascii_case("none") { String::new() } else { value.into() })
            }
            Self::Branch => keep_if(is_branch_name(value), "a branch name, such as main"),
            Self::Count => {
                keep_if(value.parse::<u32>().is_ok_and(|count| count > 0), "a whole number above zero")
            }
            Self::Duration => match duration::parse(value) {
                Ok(length) if !length.is_zero() => Ok(duration::show(length)),
                _ => Err("a duration above zero, such as 2s, 30m or 1h".into()),
            },
            Self::Choice(words) => {
                let word = value.to_lowercase();
                if words.contains(&&*word) { Ok(word) } else { Err(words.join(" or ")) }
            }
            Self::Switch => match &*value.to_lowercase() {
                "true" | "yes" | "on" | "1" => Ok("true".into()),
                "false" | "no" | "off" | "0" => Ok("false".into()),
                _ => Err("true or false".into()),
            },
            // An empty list is more often a variable that was not set than a wish to protect nothing.
            Self::Paths(_) => keep_if(
                split(value).is_some_and(|paths| !paths.is_empty() && Scope::new(&paths).is_ok()),
                "paths or globs inside the repository, such as \"default, docs/**\", or none",
            ),
            Self::MachinePaths if value.eq_ignore_ascii_case("none") => Ok(String::new()),
            Self::MachinePaths => keep_if(
                split(value).is_some_and(|paths| {
                    paths.iter().all(|path| path == "~" || path.starts_with("~/") || path.starts_with('/'))
                }),
                "paths that start with / or ~/, such as \"~/datasets, /srv/fixtures\", or none",
            ),
            Self::Size => keep_if(
                size(value, 0).is_some(),
                "a size from 16MiB on, such as 8GiB, or a share such as 50%",
            ),
            Self::Logins => keep_if(
                split(value)
                    .is_some_and(|words| words.iter().all(|word| is_variable(word) || is_in_home(word))),
                "a list such as \"NPM_TOKEN, ~/.npmrc\"",
            ),
            Self::Variables => keep_if(
                split(value).is_some_and(|words| words.iter().all(|word| is_variable(word))),
                "a list such as \"DATABASE_URL, MODE=test\"",
            ),
        }
    }
}

fn is_in_home(word: &str) -> bool {
    let is_plain = |part: &str| !matches!(part, "" | "." | "..") && !part.contains('=');
    word.strip_prefix("~/").is_some_and(|place| place.split('/').all(is_plain))
}

fn is_variable(word: &str) -> bool {
    let name = word.split('=').next().unwrap_or("");
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn is_branch_name(name: &str) -> bool {
    let part_is_good = |part: &str| !part.is_empty() && !part.starts_with('.') && !part.ends_with(".lock");
    name.split('/').all(part_is_good)
        && !name.starts_with('-')
        && !name.ends_with('.')
        && !["..", "@{"].iter().any(|run| name.contains(run))
        && !name.contains(|c: char| c.is_control() || " ~^:?*[\\".contains(c))
}

/// Splits at commas and spaces outside quotes and braces. None if one of those is left open.
fn split(list: &str) -> Option<Vec<String>> {
    let mut words = vec![String::new()];
    let (mut quote, mut depth) = (None, 0i32);
    for c in list.chars() {
        match c {
            '"' | '\'' if quote.is_none() => quote = Some(c),
            _ if quote == Some(c) => quote = None,
            _ if quote.is_none() && depth == 0 && (c == ',' || c.is_whitespace()) => {
                words.push(String::new())
            }
            _ => {
                depth += i32::from(quote.is_none()) * (i32::from(c == '{') - i32::from(c == '}'));
                words.last_mut()?.push(c);
            }
        }
    }
    words.retain(|word| !word.is_empty());
    (quote.is_none() && depth == 0).then_some(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(key: &str, value: &str) -> Policy {
        Policy([normalize(key, value).unwrap()].into())
    }

    #[test]
    fn every_default_is_a_value_that_its_setting_takes() {
        for setting in SETTINGS {
            assert_eq!(setting.shape.read(setting.default).as_deref(), Ok(setting.default));
        }
    }

    #[test]
    fn changelogs_are_always_in_scope_and_source_with_a_like_name_is_not() {
        let always = Scope::new(&Policy::default().list("always-in-scope")).unwrap();
        let changelogs = "CHANGELOG.md packages/a/CHANGELOG.md CHANGES.rst History.md NEWS docs/changes.rst \
            docs/changelog.md RELEASES.md debian/changelog .changeset/red-fox.md changelog.d/12.change.md \
            changelog.d/12.misc src/a/newsfragments/12.bugfix changelog/12.bugfix.rst CHANGES/12.feature.rst \
            news/12.bugfix.rst releasenotes/notes/a-1f.yaml .changes/unreleased/Fixed-1.yaml";
        for path in changelogs.split(' ') {
            assert!(always.contains(path), "{path}");
        }
        let others = "src/History/index.tsx src/changelog/mod.rs changelog/parse.go src/Changes/List.vue \
            pages/windows/history.md news/launch.md .changeset/config.json src/changelog.py";
        for path in others.split(' ') {
            assert!(!always.contains(path), "{path}");
        }
    }

    #[test]
    fn lists_split_at_commas_and_spaces_but_not_inside_braces_or_quotes() {
        assert_eq!(with("cache", "a,b {c,d}/e, 'f g'").list("cache"), ["a", "b", "{c,d}/e", "f g"]);
        assert_eq!(with("cache", "default out").list("cache"), ["target", "node_modules", ".venv", "out"]);
        assert_eq!(with("cache", "none").list("cache"), [""; 0]);
        assert_eq!(with("env", "A, B='x, y'").list("env"), ["A", "B=x, y"]);
    }

    #[test]
    fn a_value_is_read_as_its_setting_needs() {
        assert_eq!(
            with("needs-approval", "`git push`,\n'rm -r'").list("needs-approval"),
            ["git push", "rm -r"]
        );
        assert_eq!(with("env", "A_1='{', B").list("env"), ["A_1={", "B"]);
        assert_eq!(with("setup", &"x".repeat(16_384)).get("setup").len(), 16_384);
        assert_eq!(with("max-attempts", "Default").count("max-attempts"), 3);
        assert_eq!(with("max-time", "90 minutes").duration("max-time"), Duration::from_secs(5400));
        assert_eq!(
            ["default", "Default"].map(|name| with("target", name).target().to_owned()),
            ["main", "Default"]
        );
    }

    #[test]
    fn a_size_is_bytes_or_a_share_of_the_whole() {
        let bytes = |typed| with("max-memory", typed).bytes("max-memory", 1000);
        assert_eq!(["8GiB", "1.5 gb", "50 %", "default"].map(bytes), [8 << 30, 1_500_000_000, 500, 750]);
    }

    #[test]
    fn a_joined_list_reads_back_as_it_was() {
        let words = ["~/a", "/my data", "/a,b", "/it's", "/say \"x\"", "/{"].map(String::from);
        assert_eq!(with("readable", &join(&words)).list("readable"), words);
    }

    #[test]
    fn the_target_is_a_name_that_git_takes() {
        assert_eq!(with("target", "release/v1.2").target(), "release/v1.2");
        for name in ["a//b", "a/.b", "a.lock", "-a", "a.", "a..b", "a@{1}", "a b", "a\u{7}"] {
            assert!(normalize("target", name).is_err(), "{name}");
        }
    }

    #[test]
    fn bad_values_are_refused_with_what_was_wanted() {
        for (key, value, hint) in [
            ("stale-after", "soon", "a duration"),
            ("stale-after", "0s", "above zero"),
            ("stale-afer", "1h", "did you mean stale-after"),
            ("land", "push", "merge or pr"),
            ("target", "--upload-pack=x", "branch name"),
            ("setup-env", "~/../other/.npmrc", "~/.npmrc"),
            ("cache", "../up", "inside the repository"),
            ("protect", " ", "or none"),
            ("protect", "'a", "paths or globs"),
            ("protect", "{a", "paths or globs"),
            ("max-attempts", "0", "above zero"),
            ("setup", &"x".repeat(16_385), "at most 16384 bytes"),
            ("max-memory", "8", "such as 8GiB"),
            ("max-memory", "150%", "such as 50%"),
            ("readable", "data", "start with / or ~/"),
            ("env", "9LIVES", "a list"),
            ("env", "A-B", "a list"),
            ("self-order", "maybe", "true or false"),
        ] {
            assert!(normalize(key, value).unwrap_err().hint.contains(hint), "{key} {value}");
        }
        assert_eq!(normalize("Self_Order", "No"), Ok(("self-order".into(), "false".into())));
    }
}
