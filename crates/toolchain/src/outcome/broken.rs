//! Distinguishes a check that cannot run from one that fails.
//!
//! An error message counts only if it is about something that the check itself starts, and that the order does not
//! let the worker create or fix.

use counterfoil_model::scope::Scope;
use counterfoil_shell::trace::{Trace, TracedScript};
use counterfoil_syntax::path::{extension, file_name};
use counterfoil_syntax::words::{among, contains_any};

use crate::Tree;

/// Such errors appear at the start or the end of a run, so the middle of a long output is skipped.
const LINES_AT_EACH_END: usize = 200;
const MAX_CAUSE_CHARS: usize = 200;

pub(super) fn cause(
    command: &str,
    exit: i32,
    lines: &[&str],
    scope: &Scope,
    tree: &dyn Tree,
) -> Option<String> {
    let (head, rest) = lines.split_at(lines.len().min(LINES_AT_EACH_END));
    let lines: Vec<&str> = [head, &rest[rest.len().saturating_sub(LINES_AT_EACH_END)..]].concat();
    // `! grpe x file` exits 0, but so does a deliberate `tool || fallback`.
    if exit == 0 && (command.contains("||") || !lines.iter().any(|line| unknown_command(line).is_some())) {
        return None;
    }
    let failed_to_start = matches!(exit, 126 | 127) || lines.iter().any(|line| line.ends_with("] Error 127"));
    let run = Run { command, exit, failed_to_start, trace: Trace::of(command, tree), scope };
    let cause = lines.iter().find_map(|line| run.diagnose(line)).or_else(|| run.by_status_alone(&lines))?;
    Some(cause.chars().take(MAX_CAUSE_CHARS).collect())
}

struct Run<'a> {
    command: &'a str,
    exit: i32,
    /// The run ended with the shell's status for a command that it could not start.
    failed_to_start: bool,
    trace: Trace,
    scope: &'a Scope,
}

impl Run<'_> {
    fn diagnose(&self, line: &str) -> Option<String> {
        if self.exit == 0 {
            return self.missing_command(line);
        }
        self.missing_script(line)
            .or_else(|| self.missing_command(line))
            .or_else(|| self.not_executable(line))
            .or_else(|| self.bad_syntax(line))
            .or_else(|| self.missing_module(line))
            .or_else(|| self.missing_task(line))
            .or_else(|| self.missing_test_path(line))
            .or_else(|| self.missing_tool(line))
    }

    fn runs_the_work(&self) -> bool {
        self.trace.scripts.iter().any(|script| self.scope.contains(&script.path))
    }

    /// Whether this file is in the order's scope. None is the check's own command or a package script.
    fn is_in_scope(&self, caller: Option<&String>) -> bool {
        caller.is_some_and(|path| self.scope.contains(path))
    }

    /// Whether the work could create this file, by writing or building it.
    fn may_be_created(&self, path: &str) -> bool {
        let installed = path.split('/').any(|part| among(part, "node_modules .venv venv vendor"));
        let builds =
            self.trace.programs.keys().any(|it| among(it, "make cargo go cc gcc g++ clang rustc tsc cmake"));
        let is_source = among(extension(path), "sh bash py rb pl") || self.trace.task_files.contains(path);
        let built = path.split('/').any(|part| among(part, "target build dist out")) || builds;
        self.scope.contains(path) || (built && !installed && !is_source)
    }

    fn missing_script(&self, line: &str) -> Option<String> {
        let phrases =
            ["No such file", "not found", "annot open", "an't open", "Cannot find module", "not open input"];
        contains_any(line, &phrases).then_some(())?;
        let mut missing = self.trace.scripts.iter().filter(|script| !script.exists);
        let is_fixable =
            |it: &TracedScript| self.may_be_created(&it.path) || self.is_in_scope(it.caller.as_ref());
        let script = missing.find(|script| mentions(line, &script.path) && !is_fixable(script))?;
        Some(format!("{} does not exist, and is outside Files", script.path))
    }

    fn missing_command(&self, line: &str) -> Option<String> {
        let name = unknown_command(line).filter(|name| !name.contains('/') || name.starts_with('/'))?;
        let is_the_product =
            ["", "bin/"].iter().any(|folder| self.scope.names_exactly(&format!("{folder}{name}")))
                || (self.command.contains("PATH=") && self.scope.contains(&format!("bin/{name}")));
        let broken = match self.trace.programs.get(name) {
            Some(None) => self.exit != 0 || !self.runs_the_work(),
            // A script that loads the work may be calling a function that the work is to define.
            Some(Some(_)) => self.failed_to_start && !self.runs_the_work(),
            // The interpreter on a script's first line.
            None => self.failed_to_start && line.contains("env: ") && !self.runs_the_work(),
        };
        let sources_the_work =
            self.runs_the_work() && [".", "source"].iter().any(|c| self.trace.programs.contains_key(*c));
        (broken && !is_the_product && !sources_the_work).then(|| format!("no such command: {name}"))
    }

    fn not_executable(&self, line: &str) -> Option<String> {
        let phrases = ["Permission denied", "bad interpreter", "cannot execute", "Is a directory"];
        (self.failed_to_start && contains_any(line, &phrases)).then_some(())?;
        let script = self.trace.scripts.iter().find(|script| mentions(line, &script.path))?;
        (!self.may_be_created(&script.path)).then(|| format!("{} cannot be executed: {line}", script.path))
    }

    fn bad_syntax(&self, line: &str) -> Option<String> {
        let phrases = ["syntax error", "Syntax error", "unexpected EOF"];
        let (source, _) =
            phrases.iter().find_map(|phrase| line.split_once(phrase)).filter(|_| self.exit == 2)?;
        let in_a_script = || {
            self.trace.scripts.iter().any(|script| mentions(source, &script.path)) && !self.runs_the_work()
        };
        let in_the_check = source.contains(": -c: line ") && !self.runs_the_work();
        (in_the_check || in_a_script()).then(|| line.to_owned())
    }

    fn missing_module(&self, line: &str) -> Option<String> {
        // An import error quotes the name. The interpreter's own error for `-m` does not.
        let name = match line.split_once("Error while finding module specification for '") {
            Some((_, rest)) => rest.split('\'').next().filter(|_| rest.contains("No module named"))?,
            None => line.split_once(": No module named ")?.1,
        };
        let paths = self.trace.modules.get(name)?;
        // Under a wide Files the worker could write a pytest.py, but that is not what the order means.
        let is_a_tool = among(name, "pytest nose2 tox nox coverage mypy ruff flake8 pylint black");
        (is_a_tool || !paths.iter().any(|path| self.scope.contains(path)))
            .then(|| format!("Python has no module named {name}"))
    }

    fn missing_task(&self, line: &str) -> Option<String> {
        let no_script =
            ["Missing script:", "missing script:", "error Command \"", "Could not read package.json"];
        let no_target = [
            "No rule to make target",
            "no makefile found",
            "ustfile does not contain recipe",
            "No justfile found",
        ];
        let is_target_in_scope =
            || line.split(['\'', '`']).nth(1).is_some_and(|it| self.scope.names_exactly(it));
        let files: Vec<&String> = if contains_any(line, &no_script) {
            self.trace.package_scripts.iter().map(|(path, _)| path).collect()
        } else if contains_any(line, &no_target) && !line.contains("needed by") && !is_target_in_scope() {
            self.trace.task_files.iter().collect()
        } else {
            return None;
        };
        (!files.is_empty() && !files.iter().any(|path| self.scope.contains(path))).then(|| line.to_owned())
    }

    fn missing_test_path(&self, line: &str) -> Option<String> {
        let named = line
            .strip_prefix("ERROR: file or directory not found: ")
            .or_else(|| line.strip_prefix("Could not find '"))?;
        let named = named.trim_end_matches(['\'', '/']).split("::").next()?;
        // The runner may print an absolute path, so the check's own spelling is looked for.
        let mut words = self.command.split([' ', '\'', '"', ';']).filter_map(|word| word.split("::").next());
        let named = format!("/{named}");
        let is_named = |word: &&str| !word.is_empty() && named.ends_with(&format!("/{}", trim_path(word)));
        let path = trim_path(words.find(is_named)?);
        let moved = self.trace.programs.contains_key("cd");
        let may_be_a_folder = !file_name(path).contains('.');
        (!moved && !may_be_a_folder && !self.may_be_created(path))
            .then(|| format!("{path} does not exist, and is outside Files"))
    }

    fn missing_tool(&self, line: &str) -> Option<String> {
        let errors = [
            ("cargo", "error: no such command: "),
            ("uv", "error: Failed to spawn: "),
            ("npx", "npm error could not determine executable to run"),
            ("npx", "npm error npx canceled due to missing packages"),
            ("git", "git: '"),
        ];
        let is_run = |tool: &str| self.trace.programs.contains_key(tool);
        errors.iter().find(|(tool, start)| line.starts_with(start) && is_run(tool))?;
        Some(line.to_owned())
    }

    /// For a check that hides the shell's error message.
    fn by_status_alone(&self, lines: &[&str]) -> Option<String> {
        let runs_a_file =
            self.trace.scripts.iter().any(|script| script.exists || self.may_be_created(&script.path));
        let explained = lines.iter().any(|line| unknown_command(line).is_some());
        match self.exit {
            _ if runs_a_file || explained => None,
            126 => Some("a command cannot be executed (exit status 126)".to_owned()),
            127 => Some("a command was not found (exit status 127)".to_owned()),
            _ => None,
        }
    }
}

fn trim_path(path: &str) -> &str {
    path.trim_start_matches("./").trim_end_matches('/')
}

/// Whether the line mentions this file, under any folder.
fn mentions(line: &str, path: &str) -> bool {
    let name = file_name(path);
    line.match_indices(name).any(|(at, _)| {
        let joins = |c: char| c.is_alphanumeric() || "_-.".contains(c);
        !line[..at].ends_with(joins) && !line[at + name.len()..].starts_with(|c| joins(c) || c == '/')
    })
}

/// The command name in a "not found" error from a shell or a wrapper.
fn unknown_command(line: &str) -> Option<&str> {
    let by_a_wrapper = || {
        let start = line.strip_suffix(": No such file or directory")?;
        let program = file_name(start.split([':', '[']).next()?);
        let is_absolute = program == "bash" && start.contains(": /");
        (among(program, "env timeout make xargs nice nohup") || is_absolute).then_some(start)
    };
    let by_a_shell = line.strip_suffix(": command not found").or_else(|| line.strip_suffix(": not found"));
    let start = by_a_shell.or_else(by_a_wrapper)?;
    Some(start.rsplit(' ').next()?.trim_matches(['\'', '‘', '’']))
}
