//! What Counterfoil knows about test runners and package managers: how to install a project and run its tests, what
//! a run's output means, and whether a change to configuration or scripts weakens a check.
//!
//! Nothing here starts a process. The shared types (`repository`, `tool`, `lockfile`, `documents`, `recording`) are
//! at the bottom. Each module of `ecosystems` builds on them, and the public modules reach those through its
//! registry.

pub mod caching;
pub mod config;
mod documents;
mod ecosystems;
mod lockfile;
pub mod outcome;
pub mod project;
pub mod recorder;
mod recording;
mod repository;
pub mod results;
pub mod scripts;
mod tool;

pub use counterfoil_shell::Tree;
pub use scripts::{ends_with_tests, runs_tests};

fn read_text(tree: &dyn Tree, path: &str) -> Option<String> {
    tree.read(path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

/// The members of a JSON object. Any other value has none.
fn json_members(value: &serde_json::Value) -> impl Iterator<Item = (&String, &serde_json::Value)> {
    value.as_object().into_iter().flatten()
}

/// The strings in a JSON array.
fn json_strings(value: &serde_json::Value) -> impl Iterator<Item = &str> {
    json_items(value).filter_map(serde_json::Value::as_str)
}

/// The items of a JSON array. Any other value has none.
fn json_items(value: &serde_json::Value) -> std::slice::Iter<'_, serde_json::Value> {
    value.as_array().map_or(&[][..], Vec::as_slice).iter()
}

#[cfg(test)]
mod fixture {
    use super::Tree;

    /// An in-memory tree of paths and their content.
    pub struct Files<'a>(pub &'a [(&'a str, &'a str)]);

    impl Tree for Files<'_> {
        fn read(&self, path: &str) -> Option<Vec<u8>> {
            self.0.iter().find(|(name, _)| *name == path).map(|(_, text)| text.as_bytes().to_vec())
        }

        fn files_at(&self, path: &str) -> Vec<String> {
            let names = self.0.iter().map(|(name, _)| (*name).to_owned());
            names.filter(|name| std::path::Path::new(name).starts_with(path)).collect()
        }
    }
}
