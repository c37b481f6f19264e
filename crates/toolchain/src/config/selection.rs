//! Works out which files a run takes its tests from.

use std::collections::BTreeMap;

use counterfoil_shell::trace::UNKNOWN;
use counterfoil_syntax::path::relative;
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use regex::Regex;

use super::settings::{Origin, Run, Setting};
use crate::tool::Kind;

pub(super) struct Selection<'a> {
    /// A file must match one pattern in each group.
    required: Vec<Vec<Pattern<'a>>>,
    exclusions: Vec<Pattern<'a>>,
}

pub(super) struct Pattern<'a> {
    /// None for a default.
    setting: Option<&'a Setting>,
    folder: &'a str,
    matcher: Matcher,
}

enum Matcher {
    Glob(GlobSet),
    Regex(Regex),
}

impl<'a> Selection<'a> {
    /// None for a tool that selects no files. `tests` decides whether an ambiguous operand is a path.
    pub fn of(run: &'a Run, tests: &[String]) -> Option<Self> {
        run.tool.defaults.first()?;
        let is_shallow = run.tool.options.iter().any(|(kind, _)| *kind == Kind::Recursive)
            && !run.of_kind(Kind::Recursive).any(|setting| setting.value != "false");
        let (mut groups, mut exclusions) =
            (BTreeMap::<(Kind, Option<&Origin>), Vec<Pattern>>::new(), Vec::new());
        for setting in &run.settings {
            let Some(matcher) = matcher(setting.kind, &setting.value, is_shallow) else { continue };
            let pattern = Pattern { setting: Some(setting), folder: &setting.origin.folder, matcher };
            match setting.kind {
                _ if setting.is_ambiguous && !tests.iter().any(|test| pattern.is_match(test)) => {}
                Kind::Skips | Kind::SkipsMatching => exclusions.push(pattern),
                kind => groups.entry((kind, Some(&setting.origin))).or_default().push(pattern),
            }
        }
        for &(kind, globs) in run.tool.defaults {
            // `testRegex` replaces the default names.
            let has_regex =
                kind == Kind::Names && run.of_kind(Kind::Matching).any(|it| it.name == "testregex");
            if !has_regex && !groups.keys().any(|(given, _)| *given == kind) {
                let matchers = globs.split_whitespace().filter_map(|glob| matcher(kind, glob, is_shallow));
                let patterns =
                    matchers.map(|matcher| Pattern { setting: None, folder: &run.folder, matcher });
                groups.insert((kind, None), patterns.collect());
            }
        }
        Some(Self { required: groups.into_values().collect(), exclusions })
    }

    /// On error, returns the setting that excludes the file, or None if a default does.
    pub fn includes(&self, path: &str) -> Result<(), Option<&'a Setting>> {
        let unmet = self.required.iter().find(|group| !group.iter().any(|pattern| pattern.is_match(path)));
        let excluded = self.exclusions.iter().find(|pattern| pattern.is_match(path));
        let cause = excluded.or(unmet.and_then(|group| group.first()));
        cause.map_or(Ok(()), |pattern| Err(pattern.setting))
    }
}

impl Pattern<'_> {
    fn is_match(&self, path: &str) -> bool {
        relative(path, self.folder).is_some_and(|path| match &self.matcher {
            Matcher::Glob(glob) => glob.is_match(path),
            Matcher::Regex(regex) => regex.is_match(&format!("/{path}")),
        })
    }
}

/// Whether a setting selects files in a way that cannot be evaluated statically.
pub(super) fn is_opaque(setting: &Setting) -> bool {
    use Kind::{Matching, Names, Roots, Skips, SkipsMatching};
    matches!(setting.kind, Roots | Names | Matching | Skips | SkipsMatching)
        && matcher(setting.kind, &setting.value, false).is_none()
}

fn matcher(kind: Kind, value: &str, is_shallow: bool) -> Option<Matcher> {
    if value.starts_with(UNKNOWN) {
        return None;
    }
    if matches!(kind, Kind::Matching | Kind::SkipsMatching) {
        return Regex::new(&value.replace("<rootDir>", "^")).ok().map(Matcher::Regex);
    }
    // Go writes `./...` for all packages.
    let glob = value.trim_start_matches("<rootDir>").replace("...", "**");
    let glob = without_groups(glob.trim_start_matches('/').trim_start_matches("./").trim_end_matches('/'))?;
    let below = if is_shallow { "*" } else { "**" };
    let choices = match kind {
        Kind::Roots if glob.is_empty() || glob == "." => vec![below.to_owned()],
        // An operand may omit the file's extension.
        Kind::Roots => vec![format!("{glob}/{below}"), format!("{glob}.*"), glob],
        Kind::Names if glob.contains('/') => vec![glob],
        Kind::Names => vec![format!("**/{glob}")],
        Kind::Skips => vec![format!("**/{glob}"), format!("**/{glob}/**")],
        _ => return None,
    };
    let mut globs = GlobSetBuilder::new();
    for choice in choices {
        let mut glob = GlobBuilder::new(&choice);
        globs.add(glob.literal_separator(kind != Kind::Skips).empty_alternates(true).build().ok()?);
    }
    globs.build().ok().map(Matcher::Glob)
}

/// Rewrites extended globs such as `?(a|b)` with braces. None for `!(…)`, which braces cannot express.
fn without_groups(glob: &str) -> Option<String> {
    let (mut plain, mut ends) = (String::new(), Vec::new());
    for c in glob.chars() {
        match c {
            '(' if plain.ends_with('!') => return None,
            '(' => {
                ends.push(if plain.ends_with(['?', '*']) { ",}" } else { "}" });
                plain.truncate(plain.len() - usize::from(plain.ends_with(['?', '*', '+', '@'])));
                plain.push('{');
            }
            '|' if !ends.is_empty() => plain.push(','),
            ')' => plain += ends.pop()?,
            _ => plain.push(c),
        }
    }
    Some(plain)
}
