//! What an ecosystem says about its tools: where each is configured, and what its options mean.

use counterfoil_shell::effects::glob;
use counterfoil_syntax::path::relative;
use counterfoil_syntax::words::among;

use crate::Tree;
use crate::documents::Entry;

pub(crate) struct Steering {
    pub name: String,
    /// Its code, less layout and comments.
    pub tokens: String,
}

/// What an option means.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    /// A flag that keeps tests from running or from failing.
    Off,
    /// A flag that makes more tests run or fail.
    On,
    /// Any new value can make fewer tests run or fail.
    Filter,
    /// As `Filter`, in the form `not a and not b`.
    Expression,
    /// A number that must not fall.
    Floor,
    /// Tests are taken from these files, folders or globs only.
    Roots,
    /// Only files that fit these globs are tests.
    Names,
    /// Only files that fit these regular expressions are tests.
    Matching,
    /// Files, folders or globs that are left out.
    Skips,
    SkipsMatching,
    /// Without this flag, tests are not looked for below the `Roots`.
    Recursive,
    /// Code that is run with the tests.
    Loads,
    /// Folders in which modules are looked for first.
    Searches,
    /// A file with further settings.
    File,
    /// Further arguments.
    Arguments,
    /// Another option, as `NAME=value`.
    Override,
    /// Shell text that the tool runs.
    Commands,
    /// It takes a value, and is of no consequence.
    Other,
}

/// Lists are written with spaces between their items.
pub(crate) struct Tool {
    pub name: &'static str,
    /// Programs and modules that start it. In `go:test`, the second word must be among the arguments.
    pub programs: &'static str,
    /// Words among its operands that are no operands.
    pub verbs: &'static str,
    /// Where it is configured, from its folder. A section may follow `#`, and `*` stands for any ending.
    pub files: &'static str,
    /// Sections whose settings count like those outside them.
    pub groups: &'static str,
    /// Variables that hold arguments.
    pub variables: &'static str,
    /// Case, `-` and `_` make no difference to a name, `*` stands for anything, and `=` asks for one value.
    pub options: &'static [(Kind, &'static str)],
    pub operands: Kind,
    /// What holds where there is no setting of that kind. A tool with none selects no files.
    pub defaults: &'static [(Kind, &'static str)],
    /// Other tools whose configuration is read when it runs.
    pub starts: &'static str,
    /// Projects that have it also run their tests without it.
    pub is_optional: bool,
    /// Reads one of its files, where the usual form of such a file is not enough. The tree is the base.
    pub read: Option<Reader>,
}

pub(crate) type Reader = fn(path: &str, text: &str, base: &dyn Tree) -> Option<Vec<Entry>>;

impl Tool {
    pub const PLAIN: Self = Self {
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

    /// Each file's name, and the section that is the tool's.
    pub fn sources(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        self.files.split_whitespace().map(|file| file.split_once('#').unwrap_or((file, "")))
    }

    /// The folder for which a file configures this tool.
    pub fn folder_of<'p>(&self, path: &'p str) -> Option<&'p str> {
        let mut folders = path.match_indices('/').map(|(at, _)| &path[..at]).chain([""]);
        folders.find(|folder| {
            let rest = relative(path, folder).unwrap_or_default();
            let fits =
                |name: &str| glob(name, rest) && name.matches('/').count() == rest.matches('/').count();
            self.sources().any(|(name, _)| fits(name))
        })
    }

    /// The name by which a key is compared.
    pub fn canonical(&self, key: &str) -> String {
        let parts = key.split('.').map(plain).filter(|part| !among(part, self.groups));
        parts.collect::<Vec<_>>().join(".")
    }

    pub fn kind_of(&self, name: &str, value: &str) -> Option<Kind> {
        let fits = |(option, wanted): (String, Option<&str>)| {
            glob(&option, name) && wanted.is_none_or(|wanted| glob(wanted, value))
        };
        self.options.iter().find(|(_, list)| options(list).any(fits)).map(|(kind, _)| *kind)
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
        Some((name, value)) => (plain(name), Some(value)),
        None => (plain(option), None),
    })
}

/// One spelling for `--test-match`, `test_match` and `testMatch`. The case of a single letter counts.
fn plain(name: &str) -> String {
    let name = name.replace(['-', '_'], "");
    if name.len() > 1 { name.to_lowercase() } else { name }
}
