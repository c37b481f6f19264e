//! The files that decide what a command does, for one that runs with the operator's credentials.
//!
//! Unlike a check, such a command has no program under test, and a file that is added counts too.

use std::collections::BTreeSet;

use super::{Reach, Trace, package_script};
use crate::{Tree, among, file_name};

/// A tool uses the first of these names that it finds, so a new file can displace the old one.
const ALTERNATIVES: [&str; 2] = ["GNUmakefile makefile Makefile", "justfile Justfile .justfile"];
/// These can name the shell, or a program, that runs a package's scripts.
const PACKAGE_SETTINGS: &str = ".npmrc .yarnrc .yarnrc.yml .pnpmfile.cjs bunfig.toml";

/// The files that some commands depend on. A path need not exist in the commit.
#[derive(Debug, Default)]
pub struct CommandInputs {
    /// Files in which any change matters.
    pub files: BTreeSet<String>,
    /// Each package.json, with the name of a script in it.
    package_scripts: BTreeSet<(String, String)>,
}

impl CommandInputs {
    /// Adds what `command` would start on `tree`. `search` lists the tree's folders that are on `PATH`.
    pub fn follow(&mut self, command: &str, search: &[String], reach: Reach, tree: &dyn Tree) {
        let trace = Trace::reaching(reach, command, tree);
        self.files.extend(trace.scripts.into_iter().map(|script| script.path));
        self.files.extend(trace.modules.into_values().flatten());
        for path in &trace.task_files {
            let names = ALTERNATIVES.into_iter().find(|names| among(file_name(path), names));
            self.files.extend(siblings(path, names.unwrap_or_default()));
        }
        for (path, _) in &trace.package_scripts {
            self.files.extend(siblings(path, PACKAGE_SETTINGS));
        }
        self.package_scripts.extend(trace.package_scripts);
        for program in trace.programs.keys().filter(|program| !program.contains('/')) {
            let paths = search.iter().map(|folder| format!("{folder}/{program}"));
            self.files.extend(paths.map(|path| path.trim_start_matches('/').into()));
            if program == "cargo" {
                self.files.extend([".cargo/config".into(), ".cargo/config.toml".into()]);
            }
        }
    }

    /// The package.json files in which one of the scripts differs between two commits.
    pub fn redefined(&self, before: &dyn Tree, after: &dyn Tree) -> BTreeSet<String> {
        let script = |tree: &dyn Tree, path: &str, name: &str| {
            let text = tree.read(path)?;
            let manifest =
                serde_json::from_slice(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text)).ok()?;
            package_script(&manifest, name).map(str::to_owned)
        };
        let differs =
            |(path, name): &&(String, String)| script(before, path, name) != script(after, path, name);
        self.package_scripts.iter().filter(differs).map(|(path, _)| path.clone()).collect()
    }
}

fn siblings<'a>(path: &'a str, names: &'a str) -> impl Iterator<Item = String> + 'a {
    let folder = &path[..path.len() - file_name(path).len()];
    names.split_whitespace().map(move |name| format!("{folder}{name}"))
}
