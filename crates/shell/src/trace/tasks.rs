//! Follows a command into package scripts, Makefiles and justfiles.

use std::collections::BTreeSet;

use serde_json::Value;

use super::package_script;
use super::patterns::WILDCARDS;
use super::place::{Place, ROOT};
use super::recipes::{Dialect, Recipes};
use super::status::Options;
use super::walk::{MAX_DEPTH, Walk};
use crate::effects::glob;
use crate::launch::Targets;

impl Walk<'_> {
    /// Goes to the nearest package.json, and gives its path and content.
    fn manifest(&mut self, place: &mut Place) -> Option<(String, Value)> {
        // Package managers look upwards for the manifest, and run its scripts beside it.
        let mut above = (0..MAX_DEPTH).map(|levels| "../".repeat(levels));
        let folder = above.find(|up| self.exists(&format!("{up}package.json"), place));
        place.enter(&folder.unwrap_or_default());
        let Some(path) = place.resolve("package.json") else {
            self.start_pattern("package.json", false, place);
            return None;
        };
        let text = self.read(&path).unwrap_or_default();
        Some((path, serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default()))
    }

    /// Follows a script with its hooks. Says whether the package has such a script.
    pub(super) fn package(&mut self, name: &str, args: &[String], place: &Place) -> bool {
        let mut place = Place { options: Options::default(), ..place.clone() };
        let Some((path, manifest)) = self.manifest(&mut place) else { return false };
        place.file = Some(path.clone());
        let args: String =
            args.iter().flat_map(|arg| [" '".into(), arg.replace('\'', r"'\''"), "'".into()]).collect();
        for (name, args) in
            [(format!("pre{name}"), ""), (name.to_owned(), &args), (format!("post{name}"), "")]
        {
            let text = package_script(&manifest, &name);
            if let (true, Some(text)) = (self.trace.package_scripts.insert((path.clone(), name)), text) {
                self.text(&format!("{text}{args}"), &mut place.clone());
            }
        }
        package_script(&manifest, name).is_some()
    }

    /// Follows every script whose name fits one of the patterns.
    pub(super) fn packages(&mut self, patterns: &[&str], place: &Place) {
        let Some((_, manifest)) = self.manifest(&mut place.clone()) else { return };
        let names = || manifest["scripts"].as_object().into_iter().flat_map(|scripts| scripts.keys());
        for pattern in patterns {
            for name in names().filter(|name| glob(pattern, name)) {
                self.package(name, &[], place);
            }
        }
    }

    pub(super) fn tasks(&mut self, targets: &Targets, dialect: Dialect, place: &Place) {
        let usual = match dialect {
            Dialect::Make => ["GNUmakefile", "makefile", "Makefile"],
            Dialect::Just => [".justfile", "Justfile", "justfile"],
        };
        let found = targets.file.or_else(|| usual.into_iter().find(|file| self.exists(file, place)));
        let file = found.unwrap_or(usual[2]);
        let Some(path) = place.resolve(file) else { return self.start_pattern(file, false, place) };
        self.trace.task_files.insert(path.clone());
        self.note(file, place);
        let own = self.read(&path).unwrap_or_default();
        let mut text = own.to_string();
        let (unresolved, mut seen, mut unread) = (self.pending.unresolved, BTreeSet::new(), vec![own]);
        while let Some(including) = unread.pop() {
            for name in Recipes::parse(&including, dialect).includes {
                let files = self.included(name, place);
                for file in files.into_iter().filter(|file| seen.insert(file.clone())) {
                    if let Some((path, more)) = self.note(&file, place) {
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
        let mut inner = Place { options: Options::default(), ..place.inside(&path) };
        for assignment in recipes.exports() {
            inner.assign(&assignment);
        }
        let plan = recipes.plan(&targets.names);
        self.trace.task_settings.extend(plan.settings);
        for (line, is_heeded) in plan.lines {
            let is_heeded = is_heeded && inner.is_heeded && !targets.ignores_failure;
            self.text(&line, &mut Place { is_heeded, ..inner.clone() });
        }
        // The name may come from a prerequisite or a function, which no recipe line shows.
        if self.pending.unresolved > unresolved {
            self.mention(&text.replace(',', " ").replace('%', "*"), place);
        }
    }

    /// The files that one word of an `include` line stands for.
    fn included(&mut self, name: &str, place: &Place) -> Vec<String> {
        self.pending.unresolved += usize::from(name.contains('$'));
        // The parenthesis ends `$(wildcard …)`.
        let name = name.trim_end_matches(')');
        match place.glob(name).filter(|_| name.contains(WILDCARDS)) {
            Some(glob) => self.matches(&glob, false).iter().map(|path| format!("{ROOT}/{path}")).collect(),
            None => vec![name.to_owned()],
        }
    }
}
