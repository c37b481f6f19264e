//! The registry of ecosystems. Each one is a module that fills in an [`Ecosystem`], and is listed in [`ALL`].

mod go;
mod javascript;
mod jvm;
mod python;
mod ruby;
mod rust;

use counterfoil_syntax::{Language, Source};

use crate::Tree;
use crate::lockfile::Lockfile;
use crate::recording::Recording;
use crate::repository::{Project, Repository};
use crate::tool::{Interference, Kind, Tool};

pub(crate) static ALL: &[&Ecosystem] = &[
    &python::ECOSYSTEM,
    &javascript::ECOSYSTEM,
    &go::ECOSYSTEM,
    &rust::ECOSYSTEM,
    &jvm::ECOSYSTEM,
    &ruby::ECOSYSTEM,
];

pub(crate) struct Ecosystem {
    pub name: &'static str,
    pub languages: &'static [Language],
    /// What `find_projects` looks for, in words for the user.
    pub looks_for: &'static str,
    pub find_projects: fn(&Repository) -> Vec<Project>,
    pub tools: &'static [Tool],
    pub lockfiles: &'static [Lockfile],
    /// Finds code in a plugin, a setup file or a configuration file that affects test collection or results.
    pub find_interference: fn(&Source, base: &dyn Tree) -> Vec<Interference>,
    pub recording: Recording,
    pub caching: Caching,
}

/// Lists are space-separated, except for `runners`.
pub(crate) struct Caching {
    /// Files that list dependencies. `*` is a wildcard.
    pub manifests: &'static str,
    /// Comma-separated commands that only build and test the project, whichever tests they select.
    pub runners: &'static str,
    /// Their options that run and write nothing else. `*` matches a plain value.
    pub options: &'static str,
    /// Compilers, for which a cache is always worthwhile.
    pub compilers: &'static str,
    /// Programs that download packages.
    pub installers: &'static str,
    /// Where those look for registry credentials: files under `~/`, and variables.
    pub logins: &'static str,
}

/// Tools of languages that have no ecosystem here.
const OTHERS: &[Tool] = &[Tool {
    name: "phpunit",
    programs: "phpunit pest",
    files: "phpunit.xml phpunit.xml.dist phpunit.dist.xml",
    options: &[
        (Kind::Filter, "filter group exclude-group *.testsuite.exclude phpunit.groups.*"),
        (Kind::Roots, "*.testsuite.directory *.testsuite.file"),
        (Kind::Loads, "bootstrap phpunit.bootstrap"),
    ],
    defaults: &[(Kind::Names, "*Test.php")],
    operands: Kind::Roots,
    ..Tool::DEFAULT
}];

pub(crate) fn tools() -> impl Iterator<Item = &'static Tool> {
    ALL.iter().flat_map(|ecosystem| ecosystem.tools).chain(OTHERS)
}

pub(crate) fn recordings() -> impl Iterator<Item = &'static Recording> {
    ALL.iter().map(|ecosystem| &ecosystem.recording)
}
