//! The sandbox of one run of an engine.

use std::fs;
use std::path::{Path, PathBuf};

use counterfoil_model::engine::Engine;
use counterfoil_sandbox::{Sandbox, Walls};

use super::{Cell, Engines};
use crate::error::Result;

/// Marks every process that an engine starts.
pub(super) const MARK: &str = "FOIL_WORKSPACE";

/// The files and folders that a preset's CLI needs outside its workspace and its private folder.
#[derive(Debug, Default)]
pub(super) struct PresetPaths {
    pub readable: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
}

impl Engines {
    pub(super) fn confine(
        &self,
        engine: &Engine,
        cell: &Cell,
        env: &[(std::ffi::OsString, std::ffi::OsString)],
        preset: &PresetPaths,
    ) -> Result<Sandbox> {
        let mut walls = Walls {
            secret: self.home.dir.clone(),
            hidden: cell.hidden.clone(),
            readable: cell.readable.clone(),
            writable: engine.writable.iter().map(PathBuf::from).chain([cell.private.clone()]).collect(),
            wide: false,
        };
        if cell.is_read_only { &mut walls.readable } else { &mut walls.writable }.push(cell.work.clone());
        walls.readable.extend_from_slice(&preset.readable);
        walls.writable.extend_from_slice(&preset.writable);
        // The sandbox has a /tmp of its own, so what the engine's settings name in the real one is lent.
        let passed = env
            .iter()
            .filter(|(name, _)| engine.env.iter().any(|entry| entry.split('=').next() == name.to_str()));
        let settings = passed.filter_map(|(_, value)| value.to_str()).chain(engine.command.as_deref());
        let named = settings
            .flat_map(|text| text.split("/tmp/").skip(1))
            .filter_map(|rest| rest.split(['/', ' ', '\'', '"', ';', ')']).next());
        let is_walled = |path: &PathBuf| {
            walls.hidden.iter().chain([&walls.secret]).any(|hidden| path.starts_with(hidden))
        };
        let lent: Vec<PathBuf> = named
            .filter(|name| !name.is_empty())
            .map(|name| Path::new("/tmp").join(name))
            .filter(|path| !is_walled(path))
            .collect();
        // The engine's own script stays readable, wherever it is.
        let words = engine.command.iter().flat_map(|command| command.split(' ').take(2));
        let scripts = words
            .map(|word| PathBuf::from(word.trim_matches('\'')))
            .filter(|path| path.is_absolute() && path.is_file());
        let scripts: Vec<PathBuf> =
            scripts.filter(|path| !path.starts_with(&walls.secret) && !walls.hidden.contains(path)).collect();
        walls.readable.extend(lent.into_iter().chain(scripts));
        let sandbox = Sandbox::prove(walls).map_err(counterfoil_gate::Error::from)?;
        match sandbox.why_none().filter(|_| cell.requires_sandbox) {
            Some(why) => Err(counterfoil_gate::Error::NoSandbox { why: why.into() }.into()),
            None => Ok(sandbox),
        }
    }
}

/// Ends what an engine started in a session of its own, which only bubblewrap does by itself.
pub(super) fn end_strays(work: &Path) {
    let mark = [MARK.as_bytes(), b"=", work.as_os_str().as_encoded_bytes()].concat();
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let pid = entry
            .file_name()
            .to_str()
            .and_then(|name| name.parse().ok())
            .and_then(rustix::process::Pid::from_raw);
        let is_ours = |_: &_| {
            fs::read(entry.path().join("environ"))
                .is_ok_and(|env| env.split(|byte| *byte == 0).any(|set| set == mark))
        };
        let _ =
            pid.filter(is_ours).map(|pid| rustix::process::kill_process(pid, rustix::process::Signal::KILL));
    }
}
