//! The options of RSpec, and where Gemfile.lock takes each gem from.

use crate::lockfile::{Lockfile, Origin, Package};
use crate::tool::{Kind, Tool};

pub(super) const TOOLS: &[Tool] = &[RSPEC];
pub(super) const LOCKFILES: &[Lockfile] =
    &[Lockfile { names: "Gemfile.lock", manifests: "Gemfile", packages: gems }];

const RSPEC: Tool = Tool {
    name: "rspec",
    programs: "rspec",
    files: ".rspec",
    variables: "SPEC_OPTS",
    options: &[
        (Kind::Off, "dry-run only-failures version help failure-exit-code=0"),
        (Kind::Filter, "t tag e example E example-matches"),
        (Kind::Roots, "default-path"),
        (Kind::Names, "P pattern"),
        (Kind::Skips, "exclude-pattern"),
        (Kind::Loads, "r require"),
        (Kind::Other, "f format order seed I o out"),
    ],
    operands: Kind::Roots,
    defaults: &[(Kind::Names, "*_spec.rb")],
    ..Tool::PLAIN
};

fn gems(text: &str) -> Option<Vec<Package>> {
    let (mut packages, mut section, mut origin) = (Vec::new(), "", Origin::Public);
    for line in text.lines() {
        if let Some(remote) = line.strip_prefix("  remote: ").map(str::trim) {
            origin = match section {
                "GEM" => Origin::registry(remote, "rubygems.org"),
                _ if remote == "." => Origin::Public,
                _ => Origin::place(remote),
            };
        } else if let Some(gem) = line.strip_prefix("    ").filter(|gem| !gem.starts_with(' ')) {
            packages.push(Package::new(gem.split(' ').next()?, origin.clone()));
        } else if !line.starts_with(' ') {
            section = line.trim();
        }
    }
    Some(packages)
}
