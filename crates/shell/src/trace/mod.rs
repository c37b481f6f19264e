//! Follows a command through a commit's scripts without running it, and records everything that it would start.
//!
//! Shell text, package scripts, Makefiles and justfiles are followed. Imports inside other languages are not,
//! nor are paths that only a run would reveal, such as those that a program prints.

mod inputs;
mod recipes;
mod state;
mod status;
mod tracer;

use std::collections::{BTreeMap, BTreeSet};
use std::iter::successors;
use std::rc::Rc;

pub use self::inputs::CommandInputs;
pub use self::tracer::Reach;
use crate::Tree;

/// Replaces the part of a word that only a run would reveal. No path can contain it.
pub const UNKNOWN: &str = "\0";
/// Variables that refer to each other can double in size at every step.
const MAX_WORD_BYTES: usize = 16_384;

/// A file that something would execute, whether or not the commit has it.
pub struct TracedScript {
    pub path: String,
    pub exists: bool,
    /// The script or Makefile that names it. None when the check or a package script does.
    pub caller: Option<String>,
}

/// One simple command that would run.
#[derive(Clone)]
pub struct TracedCommand {
    /// Never empty. A bare redirection is `:`.
    pub words: Vec<String>,
    /// Files that its output is sent to.
    pub outputs: Vec<String>,
    /// The variables that were set on the way to it.
    pub variables: Rc<BTreeMap<String, String>>,
    /// From the repository's root. None if it is elsewhere, or unknown.
    pub folder: Option<String>,
    /// The script, Makefile or package.json that contains it. None for the traced command itself.
    pub file: Option<String>,
    /// The position of the wrapper, script or task that starts it.
    pub parent: Option<usize>,
    /// The traced command fails if this one does.
    pub affects_status: bool,
    /// The traced command cannot succeed without reaching it.
    pub is_certain: bool,
}

impl TracedCommand {
    /// The path from the repository's root that one of its words names.
    pub fn resolve(&self, word: &str) -> Option<String> {
        state::resolve(self.folder.as_deref(), word)
    }
}

#[derive(Default)]
pub struct Trace {
    /// In the order in which they would start. Those that a glob starts come last.
    pub commands: Vec<TracedCommand>,
    pub scripts: Vec<TracedScript>,
    /// Every program name, with the script that it first appears in.
    pub programs: BTreeMap<String, Option<String>>,
    /// Each `python -m` module, with the paths at which the repository could have it.
    pub modules: BTreeMap<String, Vec<String>>,
    /// Each package.json, with the name of a script that is looked up in it.
    pub package_scripts: BTreeSet<(String, String)>,
    /// Each Makefile and justfile that is looked for.
    pub task_files: BTreeSet<String>,
    /// The lines of those files that the targets may depend on, and that the commands do not show.
    pub task_settings: BTreeSet<String>,
}

impl Trace {
    pub fn of(command: &str, tree: &dyn Tree) -> Self {
        Self::reaching(Reach::Started, command, tree)
    }

    pub fn reaching(reach: Reach, command: &str, tree: &dyn Tree) -> Self {
        tracer::Tracer::follow(reach, command, tree)
    }

    /// The position of a command, and of each that led to it.
    pub fn lineage(&self, at: usize) -> impl Iterator<Item = usize> {
        successors(Some(at), |&at| self.commands[at].parent)
    }
}

/// The text of a script in a package.json.
fn package_script<'a>(manifest: &'a serde_json::Value, name: &str) -> Option<&'a str> {
    manifest.get("scripts")?.get(name)?.as_str()
}
