//! Go.

mod config;
mod project;
mod results;

use counterfoil_syntax::Language;

use super::{Caching, Ecosystem};

pub(super) static ECOSYSTEM: Ecosystem = Ecosystem {
    name: "Go",
    languages: &[Language::Go],
    looks_for: "go.mod, with a *_test.go file",
    find_projects: project::find,
    tools: config::TOOLS,
    lockfiles: config::LOCKFILES,
    find_interference: |_, _| Vec::new(),
    recording: results::RECORDING,
    caching: Caching {
        manifests: "go.mod go.sum go.work go.work.sum",
        runners: &["go test", "go build", "go vet"],
        options: "-v -race -short -run -run=* -count=* -timeout=*",
        compilers: "go",
        installers: "go",
        logins: "~/.netrc GOPROXY",
    },
};
