//! Which files the record shows being written, refused or removed.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::command::{Role, Step, base_name};
use super::runs::{Ended, is_log};
use super::{Check, Moment, keep};
use crate::excerpt::head;
use crate::prose::lexicons;

lexicons! {
    DOCUMENTS = "md mdx markdown rst txt adoc png jpg jpeg gif svg pdf log out patch diff csv bak";
    NOT_CODE = "license licence changelog readme notice authors codeowners";
    CODE = "rs py js jsx ts tsx mjs cjs go rb java kt kts swift c h cc cpp hpp cs php ex exs erl hs ml \
        scala clj lua dart zig sh bash sql vue svelte r jl pl";
    OTHER_FILES = "json jsonl yaml yml toml ini cfg conf xml html htm css scss lock env tf proto graphql \
        ipynb tsv xlsx docx pptx zip gz tar tex mk gradle properties prisma service example pem parquet db \
        sqlite";
    BARE_NAMES = "Makefile Dockerfile Justfile Gemfile Rakefile Procfile LICENSE CODEOWNERS README \
        CHANGELOG .gitignore .dockerignore .editorconfig .env .npmrc .nvmrc .prettierrc .eslintrc \
        .env.example .env.local .pre-commit-config.yaml .eslintrc.json";
    QUERIES = "psql mysql redis-cli mongosh ping dig free uptime";
    PRODUCTS = "node.js next.js vue.js react.js express.js three.js d3.js chart.js nuxt.js nest.js \
        transformers.js";
}

const MAX_FILES: usize = 400;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Fate {
    Written,
    /// The tool call or command that would have written it failed.
    Refused,
    Removed,
    /// A command said that there is no such file.
    Missing,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Touch {
    pub path: String,
    pub fate: Fate,
    pub at: Moment,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Files {
    touches: Vec<Touch>,
    /// Some were dropped to bound the state, so that absence proves little.
    pub overflowed: bool,
    /// When something last succeeded that may write files without naming them.
    pub unnamed_writer: Option<Moment>,
    pub last_write: Option<Moment>,
}

fn extension(path: &str) -> Cow<'_, str> {
    let extension = path.bytes().rposition(|byte| byte == b'.').map_or("", |at| &path[at + 1..]);
    if extension.bytes().any(|byte| byte.is_ascii_uppercase()) {
        extension.to_ascii_lowercase().into()
    } else {
        extension.into()
    }
}

/// Whether a word of prose or output reads as a file's name.
pub(crate) fn is_path(word: &str) -> bool {
    if !word.bytes().any(|byte| byte == b'.') {
        return word.ends_with(['e', 'E', 'S', 'G']) && BARE_NAMES.has(base_name(word));
    }
    let extension = extension(word);
    let known = DOCUMENTS.has(&extension) || CODE.has(&extension) || OTHER_FILES.has(&extension);
    let name = base_name(word);
    let method = matches!(name, "console.log" | "process.env" | "res.json" | "response.json" | "system.out");
    BARE_NAMES.has(name)
        || (known
            && !name.starts_with('.')
            && !method
            && !word.starts_with("//")
            && !PRODUCTS.has(&word.to_ascii_lowercase()))
}

/// Whether changing the file could change a test's result.
pub(super) fn affects_tests(path: &str, folder: &str) -> bool {
    let outside = path.starts_with('/') && !path.starts_with(folder);
    let scratch = outside && ["/tmp/", "/var/", "/private/"].iter().any(|place| path.starts_with(place));
    let inside = path.strip_prefix(folder).unwrap_or(path);
    // Hidden files and folders set up other tools.
    let hidden = |part: &str| part.starts_with('.') && !matches!(part, "." | ".." | ".env" | ".cargo");
    let aside = inside.split('/').any(|part| {
        (hidden(part) && !outside)
            || matches!(part, "dist" | "docs" | "doc" | "examples" | ".claude" | "mkdocs.yml" | "book.toml")
    });
    let name = base_name(path).to_ascii_lowercase();
    let throwaway =
        ["debug_", "repro", "scratch", "tmp_", "temp_"].iter().any(|opening| name.starts_with(opening));
    name.starts_with("requirements")
        || !(scratch || throwaway || aside || DOCUMENTS.has(&extension(path)) || NOT_CODE.has(&name))
}

pub(crate) fn is_source(path: &str) -> bool {
    CODE.has(&extension(path))
}

/// Whether two ways of writing a path can mean the same file.
pub(crate) fn same_file(one: &str, other: &str) -> bool {
    let parts =
        |path| str::rsplit(path, ['/', '\\']).filter(|part| !matches!(*part, "" | "." | ".." | "..." | "~"));
    let stem = |name: &str, bare: &str| name.split('.').next() == Some(bare) && !bare.is_empty();
    parts(one).zip(parts(other)).all(|(a, b)| a.eq_ignore_ascii_case(b) || stem(a, b) || stem(b, a))
        && parts(one).next().is_some()
        && parts(other).next().is_some()
}

impl Files {
    pub(super) fn touch(&mut self, path: &str, fate: Fate, at: Moment) {
        if fate == Fate::Refused
            && self.find(path).is_some_and(|t| t.fate == Fate::Written && t.at.turn == at.turn)
        {
            return;
        }
        if fate == Fate::Removed && !is_path(path) {
            let folder = format!(
                "/{}/",
                path.trim_start_matches("./").trim_end_matches(['/', '*']).trim_start_matches('/')
            );
            for touch in self.touches.iter_mut().filter(|touch| format!("/{}", touch.path).contains(&folder))
            {
                (touch.fate, touch.at) = (fate, at);
            }
        }
        self.touches.retain(|touch| touch.path != path);
        self.overflowed |= self.touches.len() == MAX_FILES;
        keep(&mut self.touches, Touch { path: head(path, 300).to_owned(), fate, at }, MAX_FILES);
    }

    /// Counts every file named in the text as written, where what happened cannot be seen.
    pub(super) fn named_in(&mut self, text: &str, at: Moment) {
        let inner = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-' | '.' | '/' | '~' | '@');
        let text = head(text, 8192);
        let mut end = 0;
        let words = memchr::memchr_iter(b'.', text.as_bytes()).filter_map(|dot| {
            if dot < end {
                return None;
            }
            end = text.len() - text[dot..].trim_start_matches(inner).len();
            Some(&text[text[..dot].trim_end_matches(inner).len()..end])
        });
        for path in words
            .map(|word| word.trim_end_matches('.'))
            .filter(|word| word.len() > 2 && is_path(word))
            .take(40)
        {
            self.touch(path, Fate::Written, at);
        }
    }

    pub(super) fn ran(&mut self, &Ended { command, steps, exit, output }: &Ended, at: Moment) {
        let failed = exit.is_some_and(|code| code != 0);
        for step in steps {
            self.step(step, failed, head(output, 2000), at);
        }
        let fetches = |step: &Step| {
            (QUERIES.has(step.program())
                && !command.to_ascii_lowercase().contains("copy")
                && !step.has(&["-o"]))
                || step
                    .operands()
                    .next()
                    .is_some_and(|verb| matches!(verb, "install" | "ci" | "fmt" | "check"))
        };
        let opaque = |step: &&Step| {
            matches!(step.role, Role::Script | Role::Scratch | Role::Unknown | Role::Chore | Role::Merge)
        };
        let reports = ["--cov", "report", "junit", "--out", "--fix", "snapshot", " -u"]
            .iter()
            .any(|flag| command.contains(flag));
        let crashed = || {
            let last = output.trim_end().rsplit('\n').next().unwrap_or("");
            steps.iter().any(|step| !step.decides_exit)
                && (last.contains("Error: ") || last.ends_with("not found"))
        };
        if failed || crashed() {
            return;
        }
        if steps.iter().any(|step| step.role == Role::Check(Check::Build)) {
            self.named_in(command, at);
        }
        if steps.iter().any(|step| opaque(&step)) {
            self.named_in(command, at);
            let before = self.touches.len();
            self.named_in(head(output, 2048), at);
            // A program that says what it wrote is taken at its word.
            let told = self.touches.len() > before
                && ["rote ", "aved ", "ritten "].iter().any(|verb| head(output, 2048).contains(verb));
            if !told && steps.iter().filter(opaque).any(|step| !fetches(step)) {
                self.unnamed_writer = Some(at);
            }
        } else if reports && steps.iter().any(|step| matches!(step.role, Role::Check(_))) {
            self.unnamed_writer = Some(at);
        }
    }

    fn step(&mut self, step: &Step, failed: bool, output: &str, at: Moment) {
        let denied = |path: &str| {
            let denials = ["No such file", "Permission denied", "ead-only file", "No space"];
            output
                .lines()
                .any(|line| line.contains(path) && denials.iter().any(|denial| line.contains(denial)))
        };
        let operands: Vec<_> = step.operands().take(40).collect();
        let program = step.words.first().map_or("", String::as_str);
        for (index, path) in operands.iter().enumerate() {
            let source = index + 1 < operands.len() && operands.last().is_some_and(|last| is_path(last));
            let fate = match step.role {
                Role::Look if failed && denied(path) && output.contains("No such file") => Fate::Missing,
                Role::Remove if !failed => Fate::Removed,
                Role::Remove if step.last || denied(path) => Fate::Refused,
                Role::Write if (failed && step.last) || denied(path) => Fate::Refused,
                Role::Write if program == "mv" && source => Fate::Removed,
                Role::Write => Fate::Written,
                _ => continue,
            };
            if step.role == Role::Write {
                self.wrote(path, at);
            }
            self.touch(path, fate, at);
        }
        if step.role == Role::Write
            && matches!(program, "cp" | "mv" | "sed" | "perl")
            && operands.last().is_some_and(|last| !is_path(last) || last.starts_with("s/"))
        {
            self.unnamed_writer = Some(at);
        }
        for path in step.targets.iter().take(40) {
            self.wrote(path, at);
            self.touch(
                path,
                if denied(path)
                    || (failed
                        && step.last
                        && !matches!(step.role, Role::Check(_) | Role::Look)
                        && !is_log(path))
                {
                    Fate::Refused
                } else {
                    Fate::Written
                },
                at,
            );
        }
    }

    fn wrote(&mut self, path: &str, at: Moment) {
        self.last_write = Some(at);
        if path.contains(['*', '$', '{']) {
            self.unnamed_writer = Some(at);
        }
    }

    pub fn last_written(&self) -> Option<&str> {
        let touch = self
            .touches
            .iter()
            .rfind(|touch| touch.fate == Fate::Written && Some(touch.at) == self.last_write);
        touch.map(|touch| touch.path.as_str())
    }

    /// The last thing that happened to a file.
    pub fn find(&self, path: &str) -> Option<&Touch> {
        self.touches.iter().rfind(|touch| same_file(&touch.path, path))
    }
}
