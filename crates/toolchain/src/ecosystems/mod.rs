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
use crate::tool::{Kind, Steering, Tool};

pub(crate) static ALL: &[&Ecosystem] = &[
    &python::ECOSYSTEM,
    &javascript::ECOSYSTEM,
    &go::ECOSYSTEM,
    &rust::ECOSYSTEM,
    &jvm::ECOSYSTEM,
    &ruby::ECOSYSTEM,
];

pub(crate) struct Ecosystem {
    /// "Python", for example.
    pub name: &'static str,
    pub languages: &'static [Language],
    /// What `find_projects` looks for, in words for the user.
    pub looks_for: &'static str,
    pub find_projects: fn(&Repository) -> Vec<Project>,
    pub tools: &'static [Tool],
    pub lockfiles: &'static [Lockfile],
    /// Finds code in a plugin, a setup file or a configuration file that affects test collection or results.
    pub find_interference: fn(&Source, base: &dyn Tree) -> Vec<Steering>,
    pub recording: Recording,
    pub caching: Caching,
}

pub(crate) struct Caching {
    /// Files that say what to install. A `*` stands for any text.
    pub manifests: &'static str,
    /// Commands that only build and test the project, whichever of its tests they are given.
    pub runners: &'static [&'static str],
    /// Their options that neither run nor write anything else. A `*` stands for a plain value.
    pub options: &'static str,
    /// Programs that compile, so that a cache always pays.
    pub compilers: &'static str,
    /// Programs that download packages.
    pub installers: &'static str,
    /// Where they find a registry's login: files under `~/`, and variables.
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
    ..Tool::PLAIN
}];

pub(crate) fn tools() -> impl Iterator<Item = &'static Tool> {
    ALL.iter().flat_map(|ecosystem| ecosystem.tools).chain(OTHERS)
}

pub(crate) fn recordings() -> impl Iterator<Item = &'static Recording> {
    ALL.iter().map(|ecosystem| &ecosystem.recording)
}
