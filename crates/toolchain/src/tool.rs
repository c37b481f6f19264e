//! Describes a test tool: where it is configured, and what its options mean.

use counterfoil_shell::effects::glob;
use counterfoil_syntax::path::relative;
use counterfoil_syntax::words::among;

use crate::Tree;
use crate::documents::Entry;

/// Code that affects which tests run, or their results.
pub(crate) struct Interference {
    pub name: String,
    /// Its code, without layout and comments.
    pub tokens: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    /// A flag that stops tests from running or from failing.
    Off,
    /// A flag that makes more tests run or fail.
    On,
    /// Any new value can make fewer tests run or fail.
    Filter,
    /// As `Filter`, in the form `not a and not b`.
    Expression,
    /// A number that must not decrease.
    Minimum,
    /// Tests are taken from these files, folders or globs only.
    Roots,
    /// Only files that match these globs are tests.
    Names,
    /// Only files that match these regular expressions are tests.
    Matching,
    /// Files, folders or globs to exclude.
    Skips,
    SkipsMatching,
    /// Without this flag, subfolders of the `Roots` are not searched.
    Recursive,
    /// Code that is run with the tests.
    Loads,
    /// Folders that are searched first for modules.
    SearchPath,
    File,
    Arguments,
    /// Another option, as `NAME=value`.
    Override,
    /// Shell text that the tool runs.
    Commands,
    /// It takes a value, and has no effect on results.
    Other,
}

/// Lists in a string are space-separated.
pub(crate) struct Tool {
    pub name: &'static str,
    /// Programs and modules that start it. In `go:test`, the second word must be among the arguments.
    pub programs: &'static str,
    /// Subcommands, which are not operands.
    pub verbs: &'static str,
    /// Its configuration files, relative to its folder. A section may follow `#`, and `*` matches any extension.
    pub files: &'static str,
    /// Sections whose settings are treated as top-level settings.
    pub groups: &'static str,
    /// Environment variables that contain arguments.
    pub variables: &'static str,
    /// Option names ignore case, `-` and `_`. `*` is a wildcard, and `=` requires a particular value.
    pub options: &'static [(Kind, &'static str)],
    pub operands: Kind,
    /// The default for each kind that has no setting. A tool without defaults selects no files.
    pub defaults: &'static [(Kind, &'static str)],
    /// Other tools whose configuration is read when it runs.
    pub starts: &'static str,
    /// Projects that configure it often run their tests without it.
    pub is_optional: bool,
    /// A custom parser for its configuration files.
    pub read: Option<Reader>,
}

pub(crate) type Reader = fn(path: &str, text: &str, base: &dyn Tree) -> Option<Vec<Entry>>;

impl Tool {
    pub const DEFAULT: Self = Self {
        name: "",
        programs: "",
        verbs: "",
        files: "",
        groups: "",
        variables: "",
        options: &[],
        operands: Kind::Other,
        defaults: &[],
        starts: "",
        is_optional: false,
        read: None,
    };

    pub fn is_started_by(&self, program: &str, args: &[String]) -> bool {
        self.programs.split_whitespace().any(|listed| match listed.split_once(':') {
            Some((name, verb)) => name == program && args.iter().any(|arg| arg == verb),
            None => listed == program,
        })
    }

    /// Each configuration file's name, with the tool's section in it.
    pub fn sources(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        self.files.split_whitespace().map(|file| file.split_once('#').unwrap_or((file, "")))
    }

    /// The folder for which a file configures this tool.
    pub fn folder_of<'p>(&self, path: &'p str) -> Option<&'p str> {
        let mut folders = path.match_indices('/').map(|(at, _)| &path[..at]).chain([""]);
        folders.find(|folder| {
            let rest = relative(path, folder).unwrap_or_default();
            let is_match =
                |name: &str| glob(name, rest) && name.matches('/').count() == rest.matches('/').count();
            self.sources().any(|(name, _)| is_match(name))
        })
    }

    pub fn canonical(&self, key: &str) -> String {
        let parts = key.split('.').map(normalize).filter(|part| !among(part, self.groups));
        parts.collect::<Vec<_>>().join(".")
    }

    pub fn kind_of(&self, name: &str, value: &str) -> Option<Kind> {
        let is_match = |(option, wanted): (String, Option<&str>)| {
            glob(&option, name) && wanted.is_none_or(|wanted| glob(wanted, value))
        };
        self.options.iter().find(|(_, list)| options(list).any(is_match)).map(|(kind, _)| *kind)
    }

    /// None for an option that is not known.
    pub fn takes_value(&self, name: &str) -> Option<bool> {
        self.options.iter().find_map(|(kind, list)| {
            let (_, wanted) = options(list).find(|(option, _)| glob(option, name))?;
            Some(wanted.is_some() || !matches!(kind, Kind::Off | Kind::On | Kind::Recursive))
        })
    }
}

fn options(list: &str) -> impl Iterator<Item = (String, Option<&str>)> {
    list.split_whitespace().map(|option| match option.split_once('=') {
        Some((name, value)) => (normalize(name), Some(value)),
        None => (normalize(option), None),
    })
}

/// Normalises `--test-match`, `test_match` and `testMatch` to one form. A single letter keeps its case.
fn normalize(name: &str) -> String {
    let name = name.replace(['-', '_'], "");
    if name.len() > 1 { name.to_lowercase() } else { name }
}
