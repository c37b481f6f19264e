//! Finds lockfile changes that redirect a package to another source without a matching change to a manifest.
//!
//! Lockfiles are in every order's scope and nobody reviews them, yet they decide which program runs the tests.

use std::collections::{BTreeMap, BTreeSet};

use counterfoil_syntax::path::{file_name, folder_of, is_within, join};
use counterfoil_syntax::words::{among, before};

use super::{ConfigChange, Tampering, is_sample};
use crate::lockfile::{Lockfile, Origin, Package};
use crate::{Tree, ecosystems, read_text};

pub fn redirected_packages(change: &ConfigChange) -> Vec<Tampering> {
    let mut found = Vec::new();
    for path in change.paths.iter().filter(|path| !is_sample(path)) {
        let mut formats = ecosystems::ALL.iter().flat_map(|ecosystem| ecosystem.lockfiles);
        let Some(format) = formats.find(|format| among(file_name(path), format.names)) else { continue };
        let read = |tree: &dyn Tree| {
            read_text(tree, path).map(|text| (format.packages)(text.trim_start_matches('\u{feff}')))
        };
        let reason = match (read(&change.base), read(&change.work)) {
            (Some(Some(_)), Some(None)) => Some("can no longer be parsed".to_owned()),
            (before, Some(Some(after))) => {
                let manifests = Manifests::of(change, format, folder_of(path));
                redirected(&before.flatten().unwrap_or_default(), &after, &manifests)
            }
            _ => None,
        };
        found.extend(reason.map(|reason| Tampering { path: (*path).to_owned(), reason }));
    }
    found
}

/// The manifests that belong to one lockfile.
struct Manifests {
    /// The lines that the change added or removed.
    changed: String,
    /// The new text of the manifests next to the lockfile.
    current: String,
}

impl Manifests {
    fn of(change: &ConfigChange, format: &Lockfile, folder: &str) -> Self {
        let mut changed = String::new();
        let is_manifest = |path: &&&str| is_within(path, folder) && among(file_name(path), format.manifests);
        for path in change.paths.iter().filter(is_manifest) {
            let [before, after] =
                [&change.base, &change.work].map(|tree| read_text(tree, path).unwrap_or_default());
            let [before, after] =
                [&before, &after].map(|text| text.split([',', '\n']).map(str::trim).collect::<BTreeSet<_>>());
            changed.extend(before.symmetric_difference(&after).flat_map(|line| [*line, "\n"]));
        }
        let siblings =
            format.manifests.split(' ').filter_map(|name| read_text(&change.work, &join(folder, name)));
        Self { changed, current: siblings.collect() }
    }

    fn accounts_for(&self, package: &Package, is_new: bool) -> bool {
        let normalize = |name: &str| name.to_lowercase().replace('_', "-");
        let mut words = self.changed.split(|c: char| !c.is_alphanumeric() && !"-_./@".contains(c));
        let address = package.origin.shown();
        let repository = address.split_once('/').map(|(_, path)| path).filter(|path| path.contains('/'));
        let is_named = |text: &str| match &package.origin {
            Origin::Public => false,
            Origin::Registry(address) => text.contains(before(address, '/')),
            Origin::Direct(address) => address.len() > 3 && text.contains(repository.unwrap_or(address)),
        };
        // A new dependency's own dependencies are not in any manifest.
        is_new && !self.changed.is_empty()
            || words.any(|word| normalize(word) == normalize(&package.name))
            || is_named(&self.changed)
            || is_named(&self.current)
                && (address.contains('/') || matches!(package.origin, Origin::Registry(_)))
    }
}

fn redirected(before: &[Package], after: &[Package], manifests: &Manifests) -> Option<String> {
    let mut by_name: BTreeMap<&str, Vec<&Package>> = BTreeMap::new();
    before.iter().for_each(|package| by_name.entry(&package.name).or_default().push(package));
    let origins: BTreeSet<&Origin> = before.iter().map(|package| &package.origin).collect();
    after.iter().find_map(|new| {
        let old = by_name.get(new.name.as_str()).map_or(&[][..], Vec::as_slice);
        let is_repacked = |old: &&Package| {
            let algorithm = |digest: &str| digest.split_once('-').map(|(name, _)| name.to_owned());
            (&old.version, &old.origin) == (&new.version, &new.origin)
                && !matches!(new.origin, Origin::Direct(_))
                && !old.digest.is_empty()
                && !new.digest.is_empty()
                && algorithm(&old.digest) == algorithm(&new.digest)
                && old.digest != new.digest
        };
        if !old.contains(&new) && old.iter().any(is_repacked) {
            return Some(format!("changes the checksum of {} {}", new.name, new.version));
        }
        let is_usual = match &new.origin {
            Origin::Public => true,
            Origin::Registry(_) => origins.contains(&new.origin),
            Origin::Direct(_) => old.iter().any(|old| old.origin == new.origin),
        };
        (!is_usual && !manifests.accounts_for(new, old.is_empty()))
            .then(|| format!("takes {} from {}, which no manifest asks for", new.name, new.origin.shown()))
    })
}
