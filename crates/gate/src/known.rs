//! Remembers that a check was red on a base, so that the control's run also serves the verdict.
//!
//! Only reds are kept, and only for a day, because tools change under an unchanged key. The folder
//! lies beside the slots, where checks cannot reach.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use counterfoil_model::id::sha256;
use counterfoil_model::spec::Spec;
use counterfoil_model::verdict::{Colour, Isolation, Run};

use crate::version::Version;
use crate::{Error, Gate, logs};

const LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);
const MAX_FILES: usize = 1000;
const MAX_TOTAL_BYTES: u64 = 16 << 20;

/// The place of one command's result on one base.
pub(crate) struct Known {
    folder: PathBuf,
    name: String,
}

impl Known {
    pub(crate) fn new(gate: &Gate, spec: &Spec, base: &Version, command: &str, surroundings: &str) -> Self {
        let key = (env!("CARGO_PKG_VERSION"), &gate.rules, &spec.files, base, command, surroundings);
        Self { folder: gate.slots.join("known"), name: sha256(format!("{key:?}").as_bytes()) }
    }

    /// The red run, if it was confined as this verdict's runs are.
    pub(crate) fn recall(&self, isolation: Isolation) -> Option<Run> {
        let path = self.folder.join(&self.name);
        let age = fs::metadata(&path).ok()?.modified().ok()?.elapsed().ok()?;
        let (run, then): (Run, Isolation) = serde_json::from_slice(&fs::read(path).ok()?).ok()?;
        (age < LIFETIME && then == isolation).then_some(run)
    }

    pub(crate) fn remember(&self, run: &Run, isolation: Isolation) -> Result<(), Error> {
        // A time-out or a kill may say more about the machine's load than about the base.
        if run.result == Colour::Red && run.exit.is_some() && !run.timed_out {
            let record = serde_json::json!([run, isolation]).to_string();
            logs::write_private(&self.folder, &self.name, record.as_bytes())?;
            logs::prune(&self.folder, MAX_FILES, MAX_TOTAL_BYTES);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn only_a_plain_red_is_recalled_and_only_for_a_day_in_the_same_sandbox() {
        let folder = tempfile::tempdir().unwrap();
        let known = Known { folder: folder.path().into(), name: "a".into() };
        let (result, exit, output) = (Colour::Red, Some(1), String::new());
        let red = Run { result, exit, timed_out: false, duration_ms: 0, output_sha256: None, output };
        for (run, is_kept) in [
            (Run { result: Colour::Green, ..red.clone() }, false),
            (Run { exit: None, ..red.clone() }, false),
            (Run { timed_out: true, ..red.clone() }, false),
            (red, true),
        ] {
            known.remember(&run, Isolation::Landlock).unwrap();
            assert_eq!(known.recall(Isolation::Landlock), is_kept.then_some(run));
        }
        assert_eq!(known.recall(Isolation::None), None);
        for (hours, is_kept) in [(23, true), (25, false)] {
            let file = fs::File::open(folder.path().join("a")).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_hours(hours)).unwrap();
            assert_eq!(known.recall(Isolation::Landlock).is_some(), is_kept);
        }
    }
}
