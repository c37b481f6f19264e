//! The sandbox of one run of an engine.

use std::fs;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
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
        _env: &[(std::ffi::OsString, std::ffi::OsString)],
        preset: &PresetPaths,
    ) -> Result<Sandbox> {
        let mut walls = Walls {
            secret: self.home.dir.clone(),
            hidden: cell.hidden.clone(),
            readable: cell.readable.clone(),
            writable: engine.writable.iter().map(PathBuf::from).chain([cell.private.clone()]).collect(),
            ..Walls::default()
        };
        if cell.is_read_only { &mut walls.readable } else { &mut walls.writable }.push(cell.work.clone());
        walls.readable.extend_from_slice(&preset.readable);
        walls.writable.extend_from_slice(&preset.writable);
        walls.programs = scripts(engine.command.as_deref().unwrap_or_default());
        let is_walled = |path: &PathBuf| path.starts_with(&walls.secret) || walls.hidden.contains(path);
        walls.readable.extend(walls.programs.iter().filter(|path| !is_walled(path)).cloned());
        let sandbox = Sandbox::prove(walls).map_err(counterfoil_gate::Error::from)?;
        match sandbox.why_none().filter(|_| cell.requires_sandbox) {
            Some(why) => Err(counterfoil_gate::Error::NoSandbox { why: why.into() }.into()),
            None => Ok(sandbox),
        }
    }
}

/// The programs and scripts that an engine's command names by their full paths. Other files stay hidden.
fn scripts(command: &str) -> Vec<PathBuf> {
    const ENDINGS: [&str; 11] = ["bash", "cjs", "jar", "js", "mjs", "php", "pl", "py", "rb", "sh", "ts"];
    let is_script = |path: &Path| {
        let mut start = [0; 2];
        path.extension().is_some_and(|ending| ENDINGS.iter().any(|known| ending == *known))
            || path.metadata().is_ok_and(|about| about.permissions().mode() & 0o111 != 0)
            || fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
                && &start == b"#!"
    };
    let quoted = command.split(['\'', '"']);
    let bare = command.split(|c: char| c.is_whitespace() || "'\";&|()<>".contains(c));
    let files = quoted.chain(bare).map(Path::new).filter(|path| path.is_absolute() && path.is_file());
    // In `sh FILE`, the file needs neither an ending nor a mode.
    let mut words = command.split_whitespace().map(|word| Path::new(word.trim_matches('\'')));
    let is_shell = |program: &Path| {
        ["sh", "bash", "zsh", "node", "python", "python3"].iter().any(|name| program.ends_with(name))
    };
    let interpreted = words.next().filter(|program| is_shell(program)).and_then(|_| words.next());
    files.filter(|path| is_script(path) || Some(*path) == interpreted).map(Path::to_owned).collect()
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
