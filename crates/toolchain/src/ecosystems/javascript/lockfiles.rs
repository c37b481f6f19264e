//! Where the lockfiles of npm, pnpm and Yarn take each package from.

use counterfoil_syntax::words::{before, starts_with_any};
use serde_json::Value;

use crate::documents::yaml;
use crate::json_members;
use crate::lockfile::{Lockfile, Origin, Package};

const MANIFESTS: &str = "package.json pnpm-workspace.yaml .npmrc .yarnrc.yml";
const PUBLIC: &str = "registry.npmjs.org registry.npmjs.com registry.yarnpkg.com";

pub(super) const ALL: &[Lockfile] = &[
    Lockfile { names: "package-lock.json npm-shrinkwrap.json", manifests: MANIFESTS, packages: npm },
    Lockfile { names: "pnpm-lock.yaml", manifests: MANIFESTS, packages: pnpm },
    Lockfile { names: "yarn.lock", manifests: MANIFESTS, packages: yarn },
];

/// A registry serves `NAME/-/NAME-VERSION.tgz`. Any other URL is a direct source.
fn origin(name: &str, address: &str) -> Origin {
    let address = address.replace("%2f", "/").replace("%2F", "/");
    let on_registry = address.split_once("/-/").filter(|(_, file)| !file.contains(".."));
    match on_registry.map(|(start, _)| (start, start.strip_suffix(&format!("/{name}")))) {
        _ if address.is_empty() => Origin::Public,
        Some((_, Some(registry))) if !registry.rsplit('/').next().unwrap_or_default().starts_with('@') => {
            Origin::registry(registry, PUBLIC)
        }
        Some((start, _)) => Origin::direct(start),
        None => Origin::direct(&address),
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// `name@rest`, where the name may start with `@`.
fn split_name(specifier: &str) -> (&str, &str) {
    let at = specifier.get(1..).and_then(|rest| rest.find('@')).map_or(specifier.len(), |at| at + 1);
    (&specifier[..at], specifier.get(at + 1..).unwrap_or_default())
}

/// An aliased package, as in `"a-cjs": "npm:a@1"`, is identified by its real name.
fn is_alias(lock: &str, name: &str, real: &str) -> bool {
    lock.contains(&format!("\"{name}\": \"npm:{real}@"))
}

fn npm(lock: &str) -> Option<Vec<Package>> {
    let document: Value = serde_json::from_str(lock).ok()?;
    let installed = json_members(&document["packages"])
        .filter_map(|(path, it)| Some((path.rsplit_once("node_modules/")?.1, it)));
    let mut entries: Vec<(&str, &Value)> = installed.collect();
    // The first version of the format nests its packages.
    let mut pending = Vec::from_iter(entries.is_empty().then_some(&document));
    while let Some(outer) = pending.pop() {
        for (name, entry) in json_members(&outer["dependencies"]) {
            entries.push((name, entry));
            pending.push(entry);
        }
    }
    let package = |(name, entry): (&str, &Value)| {
        let version = text(&entry["version"]);
        let real = entry["name"].as_str().or(version.strip_prefix("npm:").map(|alias| split_name(alias).0));
        let name = real.filter(|real| is_alias(lock, name, real)).unwrap_or(name);
        let origin = match entry["resolved"].as_str() {
            Some(address) => origin(name, address),
            None if version.contains(':') => Origin::direct(version),
            None => real.filter(|real| *real != name).map_or(Origin::Public, Origin::direct),
        };
        Package::pinned(name, origin, version, text(&entry["integrity"]))
    };
    Some(entries.into_iter().map(package).collect())
}

fn pnpm(lock: &str) -> Option<Vec<Package>> {
    // The lockfile of the package manager itself may come first, as a document of its own.
    let document = yaml(lock.rsplit("\n---\n").next()?)?;
    let mut packages = Vec::new();
    for (key, entry) in json_members(&document["packages"]) {
        let key = before(key.trim_start_matches('/'), '(');
        let is_version = |text: &str| text.starts_with(|c: char| c.is_ascii_digit()) && !key.contains(':');
        let (name, version) = match key.rsplit_once('/').filter(|(_, last)| is_version(last)) {
            Some(old_form) if !old_form.0.starts_with('@') || old_form.0.contains('/') => old_form,
            _ => split_name(key),
        };
        let (name, resolution) = (entry["name"].as_str().unwrap_or(name), &entry["resolution"]);
        let address = ["tarball", "repo", "directory"].iter().find_map(|key| resolution[key].as_str());
        let origin = origin(name, address.unwrap_or_default());
        packages.push(Package::pinned(name, origin, version, text(&resolution["integrity"])));
    }
    // A project's dependency may also lead to a folder, or to a package of another name.
    for project in json_members(&document["importers"]).map(|(_, project)| project).chain([&document]) {
        let groups = ["dependencies", "devDependencies", "optionalDependencies"];
        for (name, entry) in groups.iter().flat_map(|group| json_members(&project[group])) {
            let target = entry["version"].as_str().unwrap_or(text(entry));
            let is_asked_for =
                text(&entry["specifier"]).contains(':') || text(&project["specifiers"][name]).contains(':');
            if !is_asked_for && target.starts_with(|c: char| !c.is_ascii_digit()) {
                packages
                    .push(Package::new(name, Origin::direct(split_name(target.trim_start_matches('/')).0)));
            }
        }
    }
    Some(packages)
}

/// Both of Yarn's formats: an unindented line of specifiers, and then one field to a line.
fn yarn(lock: &str) -> Option<Vec<Package>> {
    let (mut packages, mut start) = (Vec::<Package>::new(), 0);
    for line in lock.lines().filter(|line| !line.is_empty() && !starts_with_any(line, &["#", "   "])) {
        let Some(field) = line.strip_prefix("  ") else {
            start = packages.len();
            for (name, range) in line.split(", ").map(|specifier| split_name(specifier.trim_matches('"'))) {
                let alias = range.strip_prefix("npm:").map(split_name).filter(|(_, range)| !range.is_empty());
                packages.push(Package::new(alias.map_or(name, |(real, _)| real), Origin::Public));
            }
            continue;
        };
        let (key, value) = field.split_once(' ').unwrap_or_default();
        let value = value.trim().trim_matches('"');
        for package in &mut packages[start..] {
            match (key.trim_matches(['"', ':']), split_name(value)) {
                ("version", _) => package.version = value.into(),
                ("integrity", _) => package.digest = value.into(),
                ("resolved", _) => package.origin = origin(&package.name, value),
                ("resolution", (name, _)) if name != package.name => package.origin = Origin::direct(name),
                ("resolution", (_, url)) if !is_from_npm(url) => package.origin = Origin::direct(url),
                _ => {}
            }
        }
    }
    Some(packages)
}

/// Yarn patches a few packages by itself.
fn is_from_npm(source: &str) -> bool {
    (source.starts_with("npm:") || source.contains("builtin<")) && !source.contains("__archiveUrl")
}
