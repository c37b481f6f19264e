//! The state of a simulated shell: its folder and variables, as far as the text alone determines them.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::UNKNOWN;
use super::status::Options;

/// Represents the absolute path of the checkout.
pub(super) const ROOT: &str = "/\u{1}";
/// Every subshell that assigns copies them all.
const MAX_VARIABLES: usize = 256;

#[derive(Clone)]
pub(super) struct ShellState {
    /// From the repository's root. None once the shell is somewhere else, or somewhere unknown.
    pub folder: Option<String>,
    /// The last `cd` was to a folder that is known not to be the repository's.
    pub is_outside_repo: bool,
    /// The file whose text is being followed.
    pub caller: Option<String>,
    /// That file, and those that led to it.
    pub callers: Vec<String>,
    /// As `caller`, or the package.json whose script is being followed.
    pub file: Option<String>,
    pub variables: Rc<BTreeMap<String, String>>,
    pub options: Options,
    /// A failure here fails the traced command.
    pub affects_status: bool,
    /// The traced command cannot succeed without coming here.
    pub is_certain: bool,
}

impl Default for ShellState {
    fn default() -> Self {
        Self {
            folder: Some(String::new()),
            is_outside_repo: false,
            caller: None,
            callers: Vec::new(),
            file: None,
            variables: Rc::default(),
            // As checks are run.
            options: Options { errexit: false, pipefail: true },
            affects_status: true,
            is_certain: true,
        }
    }
}

impl ShellState {
    /// The path from the repository's root, unless `file` is unknown or outside it.
    pub fn resolve(&self, file: &str) -> Option<String> {
        resolve(self.folder.as_deref(), file)
    }

    /// Whether `file` is known to be outside the repository.
    pub fn is_outside(&self, file: &str) -> bool {
        let is_elsewhere = self.folder.is_none() && self.is_outside_repo && !file.starts_with(UNKNOWN);
        !file.starts_with(ROOT) && (file.starts_with(['/', '~']) || is_elsewhere)
    }

    /// A glob from the repository's root for everything that `word` could name. None if it could be anything.
    pub fn glob(&self, word: &str) -> Option<String> {
        let (start, word) = match word.strip_prefix(ROOT) {
            Some(rest) => ("", rest),
            None if self.is_outside(word) => return None,
            None if word.starts_with(UNKNOWN) => (UNKNOWN, word),
            None => (self.folder.as_deref().unwrap_or(UNKNOWN), word),
        };
        let mut parts: Vec<String> = Vec::new();
        for part in start.split('/').chain(word.split('/')) {
            match part {
                "" | "." => {}
                ".." | UNKNOWN if parts.last().is_some_and(|last| last == "**") => {}
                ".." => drop(parts.pop()?),
                UNKNOWN => parts.push("**".into()),
                _ => parts.push(part.replace(UNKNOWN, "*")),
            }
        }
        let glob = parts.join("/");
        let is_specific = glob.contains(char::is_alphanumeric) || start != UNKNOWN && word.contains('*');
        is_specific.then_some(glob)
    }

    pub fn enter(&mut self, folder: &str) {
        self.is_outside_repo = folder != "-" && self.is_outside(folder);
        self.folder = self.resolve(folder).filter(|_| folder != "-");
    }

    /// This state, inside the script at `path`.
    pub fn inside(&self, path: &str) -> Self {
        let mut inner = self.clone();
        inner.caller = Some(path.to_owned());
        inner.file = Some(path.to_owned());
        inner.callers.push(path.to_owned());
        inner
    }

    /// Keeps what a sourced file changed.
    pub fn keep_changes_of(&mut self, sourced: Self) {
        (self.folder, self.is_outside_repo, self.variables) =
            (sourced.folder, sourced.is_outside_repo, sourced.variables);
    }

    pub fn set_arguments(&mut self, script: &str, args: &[String]) {
        let values = std::iter::once(script).chain(args.iter().map(String::as_str));
        let numbered = (0..10).zip(values.chain(std::iter::repeat(UNKNOWN)));
        Rc::make_mut(&mut self.variables)
            .extend(numbered.map(|(at, value)| (at.to_string(), value.to_owned())));
    }

    /// Applies `NAME=value`, and returns whether the word was an assignment.
    pub fn assign(&mut self, word: &str) -> bool {
        let Some((name, value)) = word.split_once('=').filter(|(name, _)| name.chars().all(is_name_char))
        else {
            return false;
        };
        if self.variables.len() < MAX_VARIABLES {
            Rc::make_mut(&mut self.variables).insert(name.to_owned(), value.to_owned());
        }
        true
    }

    pub fn variable(&self, expression: &str) -> Option<String> {
        let (name, modifier) =
            expression.split_at(expression.find(|c| !is_name_char(c)).unwrap_or(expression.len()));
        let value = match name {
            "PWD" => self.absolute("."),
            "HOME" if !self.variables.contains_key(name) => Some("/home/user".to_owned()),
            "BASH_SOURCE" => self.caller.as_ref().map(|path| format!("{ROOT}/{path}")),
            _ => self.variables.get(name).cloned(),
        };
        match modifier.trim_start_matches("[0]") {
            "" => value,
            "%/*" => value.map(|path| parent(&path)),
            other => other.strip_prefix(":-").map(|default| value.unwrap_or_else(|| default.to_owned())),
        }
    }

    /// The output of the commands with which scripts find their own folder.
    pub fn printed_by(&self, words: &[String]) -> Option<String> {
        let last = words.last()?;
        match words.first()?.as_str() {
            "pwd" => self.absolute("."),
            "dirname" => Some(parent(last)),
            "realpath" | "readlink" => self.absolute(last),
            "git" if last == "--show-toplevel" => Some(ROOT.to_owned()),
            _ => None,
        }
    }

    fn absolute(&self, file: &str) -> Option<String> {
        self.resolve(file).map(|path| format!("{ROOT}/{path}"))
    }
}

pub(super) fn resolve(folder: Option<&str>, file: &str) -> Option<String> {
    let (start, file) = match file.strip_prefix(ROOT) {
        Some(rest) => ("", rest),
        None if file.starts_with(['/', '~']) => return None,
        None => (folder?, file),
    };
    let mut parts = Vec::new();
    for part in start.split('/').chain(file.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            _ if part.contains(UNKNOWN) || part.contains(['*', '\n']) => return None,
            _ => parts.push(part),
        }
    }
    Some(parts.join("/"))
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

fn parent(path: &str) -> String {
    match path.trim_end_matches('/').rsplit_once('/') {
        Some((parent, _)) => parent.to_owned(),
        None if path.contains(UNKNOWN) => UNKNOWN.to_owned(),
        None => ".".to_owned(),
    }
}
