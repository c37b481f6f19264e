//! All that a run depends on beyond the version and the command, in a form that is the same in every slot.

use std::env;
use std::path::PathBuf;

use counterfoil_model::id::sha256;
use counterfoil_sandbox::Kind;

use super::Bench;
use crate::Error;
use crate::environment::{Tools, Variables};

#[derive(Clone)]
pub(super) struct Surroundings {
    pub(super) kind: Kind,
    /// Of the environment, the sandbox, and the policy that shapes the caches.
    pub(super) digest: String,
    /// Of when each folder on `PATH` last gained or lost a program, and of what only `setup` gets.
    pub(super) tools: String,
}

impl Bench<'_> {
    /// Prepares the home folder, and returns the environment of checks before it is fitted to the slot.
    pub(super) fn scrubbed(&self) -> Result<Variables, Error> {
        let private = self.slot.private();
        let variables = counterfoil_sandbox::environment::for_checks(&private, &self.gate.rules.env);
        self.gate.rules.confinement.link_into_home(&private)?;
        variables.map_err(Error::Environment)
    }

    /// The first call proves the sandbox.
    pub(super) fn surroundings(&mut self) -> Result<Surroundings, Error> {
        if let Some(known) = &self.surroundings {
            return Ok(known.clone());
        }
        let (rules, work, mut variables) = (&self.gate.rules, self.slot.work(), self.scrubbed()?);
        let tools = Tools { host: &self.host, work: &work, own_venv: None, may_borrow: true };
        let borrowed = tools.fit(&mut variables);
        let kind = self.confine(borrowed, false)?.kind();

        // Shells and version managers reach the same folders by ever new links.
        let (mut folders, mut changes) = (Vec::<PathBuf>::new(), Vec::new());
        let path = variables.iter().filter(|(name, _)| name == "PATH");
        for entry in path.flat_map(|(_, value)| env::split_paths(value)) {
            if entry.is_relative() || entry.starts_with(self.slot.dir()) {
                folders.push(entry);
            } else if let Some(real) = entry.canonicalize().ok().filter(|real| !folders.contains(real)) {
                changes.push(real.metadata().and_then(|about| about.modified()).ok());
                folders.push(real);
            }
        }
        variables.retain(|(name, _)| name != "PATH");
        let policy = (&rules.setup, &rules.setup_env, &rules.cache, &rules.confinement.readable);
        let described = format!("{:?}", (env!("CARGO_PKG_VERSION"), kind, variables, folders, policy));
        let passed: Vec<_> =
            rules.setup_env.iter().filter(|entry| !entry.contains('=')).map(env::var_os).collect();
        let found = Surroundings {
            kind,
            digest: sha256(described.replace(&*self.slot.dir().to_string_lossy(), "").as_bytes()),
            tools: sha256(format!("{:?}", (changes, passed)).as_bytes()),
        };
        Ok(self.surroundings.insert(found).clone())
    }
}

#[cfg(test)]
mod tests {
    use counterfoil_git::Git;

    use super::*;
    use crate::listing::Listing;
    use crate::{Gate, Rules};

    #[test]
    fn surroundings_differ_with_the_variables_and_not_with_the_slot() {
        let top = tempfile::tempdir().unwrap();
        Git::at(top.path()).run(&["init", "-q", "repo"]).unwrap();
        let [dir, common_dir, slots, logs, secret] =
            ["repo", "repo/.git", "slots", "logs", "keys"].map(|name| top.path().join(name));
        let rules = Rules::plain();
        let repo = Git::at(dir);
        let mut gate =
            Gate { repo, common_dir, slots, logs, secret, hidden: Vec::new(), rules, progress: &|_| {} };
        let near = Listing::of(&gate.repo, None).unwrap();
        let in_two_slots = |gate: &Gate| {
            [(); 2]
                .map(|()| Bench::open(gate, &near).unwrap())
                .map(|mut bench| bench.surroundings().unwrap().digest)
        };
        let [first, second] = in_two_slots(&gate);
        assert_eq!(first, second);
        gate.rules.env = vec!["MODE=other".into()];
        assert_ne!(in_two_slots(&gate)[0], first);
    }
}
