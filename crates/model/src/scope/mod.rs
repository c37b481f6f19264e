//! A scope is a set of paths in a repository, given as files, folders and globs.
//!
//! Patterns are anchored at the root. `*` stays within a folder and `**` crosses folders. A pattern
//! that ends in a plain name covers whatever is under that name. Nothing here looks at a disk.

mod overlap;
mod pattern;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
pub use overlap::overlap;
pub use pattern::{BadPattern, MAX_PATTERN_BYTES, normalize};

/// Compiled patterns. With no patterns it contains nothing.
#[derive(Debug, Clone)]
pub struct Scope {
    /// Every pattern with its braces expanded, treated as a plain name. Sorted.
    names: Vec<String>,
    globs: GlobSet,
}

impl Scope {
    pub fn new(patterns: &[String]) -> Result<Self, BadPattern> {
        let patterns = patterns.iter().map(|typed| normalize(typed)).collect::<Result<Vec<_>, _>>()?;
        let mut names = patterns.clone();
        let mut globs = GlobSetBuilder::new();
        for pattern in &patterns {
            for alternative in pattern::alternatives(pattern)? {
                if alternative.contains(['*', '?', '[']) {
                    add_globs(&mut globs, &alternative);
                }
                names.push(alternative);
            }
        }
        names.sort_unstable();
        let globs = globs.build().map_err(|_| BadPattern::new(&patterns.join(", "), "is too complex"))?;
        Ok(Self { names, globs })
    }

    /// Whether `path`, in git's form, is in the scope.
    pub fn contains(&self, path: &str) -> bool {
        let mut folders = path.match_indices('/').map(|(at, _)| &path[..at]);
        self.names_exactly(path)
            || self.names_exactly(".")
            || folders.any(|folder| self.names_exactly(folder))
            || self.globs.is_match(path)
    }

    /// Every pattern, with its braces expanded.
    pub fn patterns(&self) -> &[String] {
        &self.names
    }

    /// Whether `path` is listed by its own name, rather than through a folder or a wildcard.
    pub fn names_exactly(&self, path: &str) -> bool {
        self.names.binary_search_by(|name| name.as_str().cmp(path)).is_ok()
    }
}

fn add_globs(globs: &mut GlobSetBuilder, alternative: &str) {
    for interpretation in pattern::interpretations(alternative) {
        let interpretation = interpretation.replace('{', "\\{").replace('}', "\\}");
        let under = pattern::ends_in_name(alternative).then(|| format!("{interpretation}/**"));
        for glob in under.iter().chain([&interpretation]) {
            // `[user-id]` is no valid class, which leaves the interpretation in which it is a name.
            if let Ok(glob) = GlobBuilder::new(glob).literal_separator(true).backslash_escape(true).build() {
                globs.add(glob);
            }
        }
    }
}

#[cfg(test)]
mod tests;
