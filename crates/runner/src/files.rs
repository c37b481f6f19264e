//! Moves and removes files and folders that an engine may have written.

use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use counterfoil_local::Home;
use counterfoil_local::io_error::IoContext;
use counterfoil_model::error::Result;
use counterfoil_model::log::OrLog;
use counterfoil_sandbox::process::Job;

fn job(program: &str) -> Job {
    Job::new(program, "/").envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
}

/// Removes a file if it exists, and logs a failure.
pub fn remove_file(file: &Path) {
    let removed = fs::remove_file(file);
    if !removed.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::NotFound) {
        removed.at("remove", file).or_log("clean up");
    }
}

/// Removes a file or a folder if it exists, and logs a failure.
pub fn remove_all(path: &Path) {
    if fs::remove_file(path).is_err() && fs::remove_dir_all(path).is_err() && path.is_dir() {
        // Some toolchains leave read-only folders behind.
        job("chmod").args(["-R", "u+rwX"]).arg(path).run().or_log("make a folder writable");
        fs::remove_dir_all(path).at("remove", path).or_log("clean up");
    }
}

/// Moves a file or a folder, to another file system if necessary.
pub fn move_path(from: &Path, to: &Path) -> Result<()> {
    to.parent().map_or(Ok(()), Home::make_private)?;
    match fs::rename(from, to) {
        Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {}
        renamed => return renamed.at("move", from),
    }
    // Copied under a temporary name, so that a kill never leaves a partial copy at `to`.
    let folder = to.parent().unwrap_or(to);
    let staging = tempfile::tempdir_in(folder).at("write to", folder)?;
    let copy = staging.path().join("copy");
    let cp = job("cp").arg("-pPR").arg(from).arg(&copy).timeout(Duration::from_secs(3600));
    let outcome = cp.run().map_err(io::Error::other).at("move", from)?;
    if !outcome.success() {
        return Err(io::Error::other(String::from_utf8_lossy(&outcome.stderr).trim())).at("move", from);
    }
    fs::rename(&copy, to).at("move", from).map(|()| remove_all(from))
}
