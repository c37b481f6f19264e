//! The options of `go test`, and where modules come from.

use counterfoil_syntax::path::{folder_of, join};
use counterfoil_syntax::words::contains_any;

use crate::documents::Entry;
use crate::lockfile::{Lockfile, Origin, Package};
use crate::tool::{Kind, Tool};
use crate::{Tree, read_text};

pub(super) const TOOLS: &[Tool] = &[GO];
pub(super) const LOCKFILES: &[Lockfile] =
    &[Lockfile { names: "go.sum go.work.sum", manifests: "go.mod", packages: sums }];

const GO: Tool = Tool {
    name: "go test",
    programs: "go:test richgo:test gotestsum",
    verbs: "test",
    files: "go.mod go.work",
    variables: "GOFLAGS",
    options: &[
        (Kind::Off, "short c n count=0"),
        (Kind::Filter, "run skip list exec toolexec overlay modfile replace"),
        (Kind::Other, "tags timeout p parallel cpu bench covermode coverpkg coverprofile"),
        (Kind::Other, "ldflags gcflags o format junitfile"),
    ],
    operands: Kind::Roots,
    defaults: &[(Kind::Names, "*_test.go")],
    read: Some(|path, text, base| Some(replacements(path, text, base))),
    ..Tool::DEFAULT
};

/// The `replace` directives that swap a required module for new code in the repository, or a test library for
/// anything else.
fn replacements(path: &str, text: &str, base: &dyn Tree) -> Vec<Entry> {
    let required = read_text(base, &join(folder_of(path), "go.mod")).unwrap_or_default();
    let replacement = |line: &str| {
        let (old, new) = line.split("//").next()?.split_once("=>")?;
        let module = old.split_whitespace().find(|word| *word != "replace")?;
        let new = new.split_whitespace().next()?;
        let is_local = new.starts_with(['.', '/']);
        let is_added = is_local && base.files_at(&join(folder_of(path), new)).is_empty();
        let is_for_tests = contains_any(module, &["test", "assert", "go-cmp", "gomega", "ginkgo", "check"]);
        let is_needed = required.split_whitespace().any(|word| word == module);
        (is_needed && new != module && (is_added || is_for_tests))
            .then(|| Entry::new("replace", format!("{module} => {new}")))
    };
    text.lines().filter_map(replacement).collect()
}

fn sums(text: &str) -> Option<Vec<Package>> {
    let package = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [name, version, digest] => Some(Package::pinned(name, Origin::Public, version, digest)),
        _ => None,
    };
    Some(text.lines().filter_map(package).collect())
}
