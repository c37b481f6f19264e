//! Collects the settings that a tool would run with, from its arguments, environment variables and files.

use std::collections::BTreeSet;
use std::iter::successors;

use counterfoil_model::text::shell_word;
use counterfoil_shell::launch::{self, Launch};
use counterfoil_shell::parse::{self, Word};
use counterfoil_shell::trace::{Trace, TracedCommand, UNKNOWN};
use counterfoil_syntax::path::{extension, file_name, folder_of, join};
use counterfoil_syntax::words::{among, before};

use crate::documents::{self, ARGUMENTS, Entry};
use crate::tool::{Kind, Tool};
use crate::{Tree, ecosystems, read_text};

/// How deeply settings are followed through files and argument lists.
const MAX_DEPTH: usize = 4;
/// The extensions that `*` matches in a configuration file's name.
const EXTENSIONS: &str = "js cjs mjs ts cts mts json jsonc yml yaml";

#[derive(Debug, Clone)]
pub(super) struct Setting {
    pub kind: Kind,
    pub name: String,
    pub value: String,
    /// The option as it was written.
    pub shown: String,
    pub origin: Origin,
    /// It follows an unknown option, so it may be that option's value.
    pub is_ambiguous: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Origin {
    /// Empty for the check's own command line.
    pub path: String,
    /// The folder that its relative paths are resolved against.
    pub folder: String,
    pub is_argument: bool,
}

/// One invocation of a tool.
pub(super) struct Run {
    pub tool: &'static Tool,
    pub folder: String,
    pub args: Vec<String>,
    /// The file that contains the command.
    pub path: String,
    /// Its failure is sure to fail the check.
    pub can_fail_check: bool,
    pub settings: Vec<Setting>,
    /// The configuration files that exist.
    pub files: BTreeSet<String>,
}

/// The tree to read, and the base, which some parsers need to recognise harmless settings.
#[derive(Clone, Copy)]
struct Trees<'a> {
    tree: &'a dyn Tree,
    base: &'a dyn Tree,
}

impl Run {
    /// The tools that a traced command starts, and those that their configuration starts in turn.
    pub fn all(trace: &Trace, tree: &dyn Tree, base: &dyn Tree) -> Vec<Self> {
        let trees = Trees { tree, base };
        let mut runs: Vec<Self> =
            trace.commands.iter().flat_map(|command| Self::of(command, trees)).collect();
        let mut inner = Vec::new();
        for run in &runs {
            for setting in run.settings.iter().filter(|setting| setting.kind == Kind::Commands) {
                let folder = shell_word(&format!("./{}", setting.origin.folder));
                for mut command in Trace::of(&format!("cd {folder}\n{}", setting.value), tree).commands {
                    command.file.get_or_insert_with(|| setting.origin.path.clone());
                    inner.extend(Self::of(&command, trees));
                }
            }
        }
        runs.extend(inner);
        runs
    }

    /// The tool as it would run in a folder with no arguments.
    pub fn implied(tool: &'static Tool, folder: &str, tree: &dyn Tree, base: &dyn Tree) -> Self {
        let (args, path, settings, files) = Default::default();
        let mut run =
            Self { tool, folder: folder.to_owned(), args, path, can_fail_check: true, settings, files };
        run.read_files(Trees { tree, base });
        run
    }

    fn of(command: &TracedCommand, trees: Trees) -> Vec<Self> {
        let Some(folder) = &command.folder else { return Vec::new() };
        let mut runs = Vec::new();
        for (program, args) in programs(&command.words) {
            for tool in ecosystems::tools().filter(|tool| tool.is_started_by(program, args)) {
                let mut run = Self::implied(tool, folder, trees.tree, trees.base);
                run.args = args.to_vec();
                run.path = command.file.clone().unwrap_or_default();
                run.can_fail_check = command.affects_status && command.is_certain;
                let origin = Origin { path: run.path.clone(), folder: folder.clone(), is_argument: true };
                for text in tool.variables.split_whitespace().filter_map(|name| command.variables.get(name)) {
                    run.arguments(&split(text), &origin, trees, 0);
                }
                run.arguments(args, &origin, trees, 0);
                runs.push(run);
            }
        }
        runs
    }

    /// Each file is read from the nearest folder that has it.
    fn read_files(&mut self, trees: Trees) {
        let start = self.folder.clone();
        for (pattern, section) in self.tool.sources() {
            let endings = if pattern.contains('*') { EXTENSIONS } else { "-" };
            let mut folders = successors(Some(&*start), |it| (!it.is_empty()).then(|| folder_of(it)));
            let found = folders.find(|folder| {
                let paths = endings.split(' ').map(|ending| join(folder, &pattern.replace('*', ending)));
                paths.filter(|path| self.file(path, section, folder, trees, 0)).count() > 0
            });
            self.files.extend(found.filter(|_| !pattern.contains('*')).map(|folder| join(folder, pattern)));
        }
    }

    /// Returns whether the file exists.
    fn file(&mut self, path: &str, section: &str, folder: &str, trees: Trees, depth: usize) -> bool {
        let Some(text) = read_text(trees.tree, path) else { return false };
        let text = text.trim_start_matches('\u{feff}');
        self.files.insert(path.to_owned());
        let origin = Origin { path: path.to_owned(), folder: folder.to_owned(), is_argument: false };
        let entries = match self.tool.read {
            Some(read) => read(path, text, trees.base),
            None => documents::entries(path, text),
        };
        let Some(entries) = entries else {
            self.push(Kind::Filter, "", UNKNOWN, "text that cannot be parsed".into(), &origin);
            return true;
        };
        let mut arguments: Vec<String> = Vec::new();
        for Entry { key, value } in &entries {
            let inside = key.strip_prefix(section).and_then(|rest| rest.strip_prefix('.'));
            let Some(key) = inside.or(section.is_empty().then_some(key)) else { continue };
            if key == ARGUMENTS
                || self.tool.kind_of(&self.tool.canonical(key), value) == Some(Kind::Arguments)
            {
                // In a list, the value of an option is one word whatever it contains.
                let is_in_list = extension(path) == "toml" && !arguments.is_empty();
                let is_value = is_in_list && !value.starts_with(['-', '"', '\'']);
                arguments.extend(if is_value { vec![value.clone()] } else { split(value) });
            } else {
                self.option(key, value, &origin, trees, depth);
            }
        }
        self.arguments(&arguments, &origin, trees, depth + 1);
        true
    }

    fn arguments(&mut self, args: &[String], origin: &Origin, trees: Trees, depth: usize) {
        let (mut words, mut is_ambiguous) = (args.iter().map(String::as_str), false);
        while let Some(word) = words.next() {
            let takes_value = |name: &str| self.tool.takes_value(&self.tool.canonical(name));
            let (name, attached) = (before(word, '='), word.split_once('=').map(|(_, value)| value));
            let short = word.split_at_checked(2).filter(|(short, _)| takes_value(short) == Some(true));
            let (name, value) = match (takes_value(name), attached, short) {
                _ if word == "--" || among(word, self.tool.verbs) || word.contains(UNKNOWN) => {
                    is_ambiguous = false;
                    continue;
                }
                _ if !word.starts_with('-') => {
                    // `file::test` names one test.
                    let kind = if word.contains("::") { Kind::Filter } else { self.tool.operands };
                    self.push(kind, "", word, word.to_owned(), origin).is_ambiguous = is_ambiguous;
                    is_ambiguous = false;
                    continue;
                }
                (None, _, Some(pair)) => pair,
                (_, Some(value), _) => (name, value),
                (Some(true), None, _) => (name, words.next().unwrap_or_default()),
                _ => (name, "true"),
            };
            is_ambiguous = attached.is_none() && takes_value(name).is_none();
            self.option(name, value, origin, trees, depth);
        }
    }

    fn option(&mut self, key: &str, value: &str, origin: &Origin, trees: Trees, depth: usize) {
        let name = self.tool.canonical(key);
        let Some(kind) = self.tool.kind_of(&name, value).filter(|_| depth < MAX_DEPTH) else { return };
        let parts: Vec<&str> = key.split('.').filter(|part| !self.tool.canonical(part).is_empty()).collect();
        let key = &parts.join(".");
        let shown =
            if value == "true" { key.to_owned() } else { format!("{key} {}", value.replace(UNKNOWN, "")) };
        match kind {
            Kind::Arguments => self.arguments(&split(value), origin, trees, depth + 1),
            Kind::Override => {
                let (key, value) = value.split_once('=').unwrap_or((value, "true"));
                self.option(key, value, origin, trees, depth + 1);
            }
            Kind::File => {
                let path = join(&origin.folder, value);
                let is_match =
                    |(name, _): &(&str, &str)| name.ends_with('*') || extension(name) == extension(&path);
                let sections: BTreeSet<&str> =
                    self.tool.sources().filter(is_match).map(|(_, section)| section).collect();
                for section in sections {
                    self.file(&path, section, folder_of(&path), trees, depth + 1);
                }
            }
            Kind::Off | Kind::On if self.tool.takes_value(&name) == Some(false) => {
                if among(&value.to_lowercase(), "true 1 yes on") {
                    self.push(kind, &name, "true", key.to_owned(), origin);
                }
            }
            Kind::Roots | Kind::Names | Kind::Skips if !value.starts_with(UNKNOWN) => {
                for pattern in value.split_whitespace() {
                    let negated = pattern.strip_prefix('!').filter(|rest| !rest.starts_with('('));
                    let (kind, pattern) = match negated {
                        Some(_) if kind == Kind::Skips => continue,
                        Some(rest) => (Kind::Skips, rest),
                        None => (kind, pattern),
                    };
                    self.push(kind, &name, pattern, format!("{key} {pattern}"), origin);
                }
            }
            _ => _ = self.push(kind, &name, value, shown, origin),
        }
    }

    fn push(&mut self, kind: Kind, name: &str, value: &str, shown: String, origin: &Origin) -> &mut Setting {
        let (name, value, origin) = (name.to_owned(), value.to_owned(), origin.clone());
        self.settings.push_mut(Setting { kind, name, value, shown, origin, is_ambiguous: false })
    }

    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Setting> {
        self.settings.iter().filter(move |setting| setting.kind == kind)
    }
}

/// Whether an ecosystem describes this command's options.
pub(super) fn is_described(words: &[String]) -> bool {
    programs(words).iter().any(|(name, args)| ecosystems::tools().any(|it| it.is_started_by(name, args)))
}

/// The programs that a command starts, each with its arguments.
fn programs(words: &[String]) -> Vec<(&str, &[String])> {
    let Some((program, args)) = words.split_first() else { return Vec::new() };
    let after = |name: &str| args.iter().position(|arg| arg == name).map_or(&[][..], |at| &args[at + 1..]);
    match launch::of(program, args).0 {
        Launch::PythonModule("coverage") => {
            let module = launch::value(after("coverage"), "-m");
            [("coverage", &[][..])].into_iter().chain(module.map(|module| (module, after(module)))).collect()
        }
        Launch::PythonModule(module) => vec![(module, after(module))],
        Launch::Script(file) if file.contains("node_modules/") => {
            vec![(file_name(file).trim_end_matches(".js"), after(file))]
        }
        // The arguments of a wrapper end where its command starts.
        Launch::Command(inner) => vec![(file_name(program), &args[..args.len() - inner.len()])],
        _ => vec![(file_name(program), args)],
    }
}

fn split(text: &str) -> Vec<String> {
    let line = format!("arguments {}", text.replace('\n', " "));
    parse::commands(&line).flat_map(|it| it.words).skip(1).map(|word| Word::literal(&word)).collect()
}
