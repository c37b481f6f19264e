//! Ruby.

mod config;
mod project;

use counterfoil_syntax::Language;

use super::{Caching, Ecosystem};
use crate::recording::Recording;

pub(super) static ECOSYSTEM: Ecosystem = Ecosystem {
    name: "Ruby",
    languages: &[Language::Ruby],
    looks_for: "spec/**/*_spec.rb, or Ruby tests in test/",
    find_projects: project::find,
    tools: config::TOOLS,
    lockfiles: config::LOCKFILES,
    find_interference: |_, _| Vec::new(),
    recording: Recording::NONE,
    caching: Caching {
        manifests: "Gemfile Gemfile.lock *.gemspec .ruby-version",
        runners: &["bundle exec rspec"],
        options: "-e",
        compilers: "",
        installers: "bundle gem",
        logins: "~/.bundle/config BUNDLE_*__*",
    },
};
