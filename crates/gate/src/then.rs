//! Runs an order's Then, and finds the scripts that steer it. Whether it may run is the caller's to decide.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use counterfoil_model::verdict::Run;
use counterfoil_shell::trace::{Reach, Steering};

use crate::bench::Bench;
use crate::host::Host;
use crate::listing::Listing;
use crate::slot::Slot;
use crate::{Error, Gate, Rules};

impl Gate<'_> {
    /// Runs a Then at a commit, with the caller's environment and `env`, in a slot that nothing has used.
    ///
    /// `may_start` is asked once policy `setup` has succeeded. If it says no, nothing more runs.
    pub fn then(
        &self,
        command: &str,
        commit: &str,
        env: &[(String, String)],
        may_start: &mut dyn FnMut() -> bool,
    ) -> Result<Option<Run>, Error> {
        let host = Host::of(&self.repo, &self.common_dir)?;
        let place = Slot::acquire(&self.slots.join("then"), &host, self.progress)?;
        place.empty()?;
        let mut apart = Gate { slots: place.dir().to_owned(), ..self.clone() };
        apart.hidden.push(self.slots.clone());
        let ran = Listing::of(&self.repo, Some(commit))
            .and_then(|files| Bench::open(&apart, &files)?.then(commit, command, env, may_start));
        // What cannot be removed now stops the next Then before it starts.
        let _ = place.empty();
        ran
    }

    /// The scripts of a Then, and of policy `setup` before it, that differ between two commits.
    pub fn then_scripts_changed(
        &self,
        command: &str,
        since: Option<&str>,
        commit: &str,
    ) -> Result<Vec<String>, Error> {
        let after = Listing::of(&self.repo, Some(commit))?;
        let search = search_path(&Host::of(&self.repo, &self.common_dir)?);
        let changed = changed_scripts(
            command,
            &self.rules,
            &search,
            Reach::Mentioned,
            &after.beside(&self.repo, since)?,
            &after,
        )?;
        Ok(changed.into_iter().collect())
    }
}

/// The entries of `PATH` that will lead into the slot, from the repository's root.
fn search_path(host: &Host) -> Vec<String> {
    let inner = |entry: PathBuf| if entry.is_relative() { Some(entry) } else { host.within(&entry) };
    let plain = |entry: PathBuf| entry.components().filter(|part| *part != Component::CurDir).collect();
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path)
        .filter_map(inner)
        .map(plain)
        .map(|entry: PathBuf| entry.display().to_string())
        .collect()
}

pub(crate) fn changed_scripts(
    command: &str,
    rules: &Rules,
    search: &[String],
    reach: Reach,
    before: &Listing,
    after: &Listing,
) -> Result<BTreeSet<String>, Error> {
    let mut steering = Steering::default();
    for command in [command].into_iter().chain(rules.setup.as_deref()) {
        for listing in [before, after] {
            listing.consult(|tree| steering.follow(command, search, reach, tree))?;
        }
    }
    let mut changed = before.consult(|old| after.consult(|new| steering.redefined(old, new)))??;
    for path in &steering.files {
        // A link, a linked folder or a submodule on the way decides which file that is.
        let ways = [Some(path.clone()), before.resolve(path)?, after.resolve(path)?];
        let steps = ways.iter().flatten().flat_map(|way| Path::new(way).ancestors()).filter_map(Path::to_str);
        changed.extend(
            steps.filter(|step| before.get(step.as_bytes()) != after.get(step.as_bytes())).map(str::to_owned),
        );
    }
    Ok(changed)
}
