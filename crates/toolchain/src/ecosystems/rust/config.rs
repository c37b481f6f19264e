//! How cargo and nextest are configured, and where Cargo.lock takes each crate from.

use counterfoil_syntax::path::{file_name, folder_of, join};
use serde_json::Value;

use crate::documents::{self, Entry};
use crate::lockfile::{Lockfile, Origin, Package};
use crate::tool::{Kind, Tool};
use crate::{Tree, json_items, json_strings};

pub(super) const TOOLS: &[Tool] = &[CARGO];
pub(super) const LOCKFILES: &[Lockfile] =
    &[Lockfile { names: "Cargo.lock", manifests: "Cargo.toml", packages: locked }];

const CARGO: Tool = Tool {
    name: "cargo",
    programs: "cargo:test cargo:nextest cargo:t cross:test",
    verbs: "test t nextest run",
    files: "Cargo.toml .cargo/config.toml .cargo/config .config/nextest.toml",
    options: &[
        (Kind::Off, "no-run list ignored lib bins doc no-default-features switch.*=*"),
        (Kind::On, "workspace all all-features member.*=*"),
        (Kind::Filter, "skip exclude test bin p package E filterset partition profile.*.default-filter"),
        (Kind::Filter, "target.*.runner build.rustc build.rustdoc source.*.replace-with paths"),
        (Kind::Other, "features F j jobs target target-dir profile P manifest-path color test-threads Z"),
    ],
    operands: Kind::Filter,
    read: Some(|path, text, base| match file_name(path) {
        "Cargo.toml" => manifest(path, text, base),
        _ => documents::entries(path, text),
    }),
    ..Tool::DEFAULT
};

/// The settings in a Cargo.toml that stop existing tests from running or from failing.
fn manifest(path: &str, text: &str, base: &dyn Tree) -> Option<Vec<Entry>> {
    const OFF_WHEN_FALSE: &str = "package.autotests lib.test lib.doctest lib.harness profile.test.debug-assertions \
        profile.test.overflow-checks profile.dev.debug-assertions profile.dev.overflow-checks";
    let manifest = documents::toml(text)?;
    let existed = |file: &str| !base.files_at(&join(folder_of(path), file)).is_empty();
    let mut entries = Vec::new();
    if !existed("Cargo.toml") {
        return Some(entries);
    }
    let mut switch =
        |key: String, value: &Value| entries.push(Entry::new(format!("switch.{key}"), value.to_string()));
    for key in OFF_WHEN_FALSE.split_whitespace() {
        let value = key.split('.').fold(&manifest, |value, part| &value[part]);
        if *value == false {
            switch(key.to_owned(), value);
        }
    }
    for (kind, folder) in [("test", "tests"), ("bin", "src/bin")] {
        for target in json_items(&manifest[kind]) {
            let name = target["name"].as_str().unwrap_or_default();
            let usual = [format!("{folder}/{name}.rs"), format!("{folder}/{name}/main.rs")];
            let is_main = kind == "bin" && manifest["package"]["name"] == name && existed("src/main.rs");
            if !is_main && !usual.iter().map(String::as_str).chain(target["path"].as_str()).any(existed) {
                continue;
            }
            let is_unusual = |path| !usual.contains(&join("", path));
            let is_moved =
                usual.iter().any(|it| existed(it)) && target["path"].as_str().is_some_and(is_unusual);
            let is_off = |key: &&str| match *key {
                "required-features" => kind == "test" && !target[key].is_null(),
                "path" => kind == "test" && is_moved,
                _ => target[key] == false,
            };
            for key in ["test", "harness", "required-features", "path"].into_iter().filter(is_off) {
                switch(format!("{kind}.{name}.{key}"), &target[key]);
            }
        }
    }
    // Lists the base's crates that `cargo test` runs here, so that dropping one is noticed.
    let workspace = &manifest["workspace"];
    let lists = |key: &str, folder: &str| {
        json_strings(&workspace[key]).any(|glob| counterfoil_shell::effects::glob(&join("", glob), folder))
    };
    let manifests = if workspace.is_null() { vec![path.to_owned()] } else { base.files_at(folder_of(path)) };
    for other in manifests.iter().filter(|other| file_name(other) == "Cargo.toml") {
        let folder = folder_of(other)[folder_of(path).len()..].trim_start_matches('/');
        let is_member = lists("members", folder) && !lists("exclude", folder)
            || *other == path && !manifest["package"].is_null();
        let is_default = match workspace["default-members"].is_null() {
            true => is_member && (manifest["package"].is_null() || *other == path),
            false => lists("default-members", folder),
        };
        entries.extend(is_member.then(|| Entry::new("member.of the workspace", other)));
        entries.extend(is_default.then(|| Entry::new("member.by default", other)));
    }
    Some(entries)
}

fn locked(text: &str) -> Option<Vec<Package>> {
    let lock = documents::toml(text)?;
    let package = |package: &Value| {
        let field = |key: &str| package[key].as_str().unwrap_or_default();
        let origin = match field("source").split_once('+') {
            Some((_, "https://github.com/rust-lang/crates.io-index")) => Origin::Public,
            Some(("registry" | "sparse", index)) => Origin::registry(index, "index.crates.io"),
            Some((_, address)) => Origin::direct(address),
            // Only a manifest can say where a crate without a source is.
            None => return None,
        };
        Some(Package::pinned(field("name"), origin, field("version"), field("checksum")))
    };
    Some(json_items(&lock["package"]).filter_map(package).collect())
}
