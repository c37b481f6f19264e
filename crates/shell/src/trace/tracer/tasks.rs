//! Follows a command into package scripts, Makefiles and justfiles.

use std::collections::BTreeSet;

use serde_json::Value;

use super::patterns::WILDCARDS;
use super::{MAX_DEPTH, Tracer};
use crate::effects::glob;
use crate::launch::Targets;
use crate::trace::recipes::{Dialect, Recipes};
use crate::trace::state::{ROOT, ShellState};
use crate::trace::status::Options;
use crate::trace::{TracedCommand, package_script};

impl Tracer<'_> {
    /// Changes to the folder of the nearest package.json, and returns that file's path and content.
    fn manifest(&mut self, state: &mut ShellState) -> Option<(String, Value)> {
        // Package managers look upwards for the manifest, and run its scripts next to it.
        let mut above = (0..MAX_DEPTH).map(|levels| "../".repeat(levels));
        let folder = above.find(|up| self.exists(&format!("{up}package.json"), state));
        state.enter(&folder.unwrap_or_default());
        let Some(path) = state.resolve("package.json") else {
            self.start_pattern("package.json", false, state);
            return None;
        };
        let text = self.read(&path).unwrap_or_default();
        Some((path, serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default()))
    }

    /// Follows `words`, a package manager's command that runs the script `name`.
    pub(super) fn run_script(&mut self, name: &str, words: &[String], state: &ShellState) {
        let named = words.iter().position(|word| word == name).map_or(&[][..], |at| &words[at..]);
        let rest = named.get(1..).unwrap_or_default();
        let is_npm = words[0].ends_with("npm") && !words[0].ends_with("pnpm");
        let args = match rest.iter().position(|word| word == "--") {
            Some(at) => &rest[at + 1..],
            None if is_npm => &[],
            None => rest,
        };
        // Without such a script, the other package managers start the program of that name.
        if !self.package(name, args, state) && !is_npm && name != "test" {
            let outer = self.trace.commands.last().filter(|_| !named.is_empty()).cloned();
            let inner = outer.map(|it| TracedCommand { words: named.to_vec(), parent: self.parent, ..it });
            self.trace.commands.extend(inner);
        }
    }

    /// Follows a script with its hooks. Returns whether the package has such a script.
    pub(super) fn package(&mut self, name: &str, args: &[String], state: &ShellState) -> bool {
        let mut state = ShellState { options: Options::default(), ..state.clone() };
        let Some((path, manifest)) = self.manifest(&mut state) else { return false };
        state.file = Some(path.clone());
        let args: String =
            args.iter().flat_map(|arg| [" '".into(), arg.replace('\'', r"'\''"), "'".into()]).collect();
        let scripts = [(format!("pre{name}"), ""), (name.to_owned(), &args), (format!("post{name}"), "")];
        for (name, args) in scripts {
            let text = package_script(&manifest, &name);
            if let (true, Some(text)) = (self.trace.package_scripts.insert((path.clone(), name)), text) {
                self.text(&format!("{text}{args}"), &mut state.clone());
            }
        }
        package_script(&manifest, name).is_some()
    }

    /// Follows every script whose name matches one of the patterns.
    pub(super) fn packages(&mut self, patterns: &[&str], state: &ShellState) {
        let Some((_, manifest)) = self.manifest(&mut state.clone()) else { return };
        let names = || manifest["scripts"].as_object().into_iter().flat_map(|scripts| scripts.keys());
        for pattern in patterns {
            for name in names().filter(|name| glob(pattern, name)) {
                self.package(name, &[], state);
            }
        }
    }

    pub(super) fn tasks(&mut self, targets: &Targets, dialect: Dialect, state: &ShellState) {
        let usual = match dialect {
            Dialect::Make => ["GNUmakefile", "makefile", "Makefile"],
            Dialect::Just => [".justfile", "Justfile", "justfile"],
        };
        let found = targets.file.or_else(|| usual.into_iter().find(|file| self.exists(file, state)));
        let file = found.unwrap_or(usual[2]);
        let Some(path) = state.resolve(file) else { return self.start_pattern(file, false, state) };
        self.trace.task_files.insert(path.clone());
        self.record_script(file, state);
        let own = self.read(&path).unwrap_or_default();
        let mut text = own.to_string();
        let (unresolved, mut seen, mut unread) = (self.pending.unresolved, BTreeSet::new(), vec![own]);
        while let Some(including) = unread.pop() {
            for name in Recipes::parse(&including, dialect).includes {
                let files = self.included(name, state);
                for file in files.into_iter().filter(|file| seen.insert(file.clone())) {
                    if let Some((path, more)) = self.record_script(&file, state) {
                        self.trace.task_files.insert(path);
                        text.extend(["\n", &more]);
                        unread.push(more);
                    }
                }
            }
        }
        self.text_bytes += text.len();
        let joined = text.replace("\\\n", " ");
        let recipes = Recipes::parse(&joined, dialect);
        let mut inner = ShellState { options: Options::default(), ..state.inside(&path) };
        for assignment in recipes.exports() {
            inner.assign(&assignment);
        }
        let plan = recipes.plan(&targets.names);
        self.trace.task_settings.extend(plan.settings);
        for (line, affects_status) in plan.lines {
            let affects_status = affects_status && inner.affects_status && !targets.ignores_failure;
            self.text(&line, &mut ShellState { affects_status, ..inner.clone() });
        }
        // The name may come from a prerequisite or a function, which no recipe line shows.
        if self.pending.unresolved > unresolved {
            self.record_mention(&text.replace(',', " ").replace('%', "*"), state);
        }
    }

    /// The files that one word of an `include` line names.
    fn included(&mut self, name: &str, state: &ShellState) -> Vec<String> {
        self.pending.unresolved += usize::from(name.contains('$'));
        // The parenthesis ends `$(wildcard …)`.
        let name = name.trim_end_matches(')');
        match state.glob(name).filter(|_| name.contains(WILDCARDS)) {
            Some(glob) => self.matches(&glob, false).iter().map(|path| format!("{ROOT}/{path}")).collect(),
            None => vec![name.to_owned()],
        }
    }
}
