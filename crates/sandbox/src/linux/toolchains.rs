//! Finds what a job needs from `/tmp`, which it otherwise does not share with the machine.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::process::Job;

/// The job's folder and program, toolchains on its `PATH`, paths in its variables and scripts in its
/// arguments. Other paths in arguments are left out: a command that names `/tmp/out` means to write it.
pub(super) fn in_tmp(job: &Job) -> Vec<PathBuf> {
    let mut paths = vec![job.dir.clone(), PathBuf::from(&job.program)];
    for (name, value) in &job.env {
        for path in std::env::split_paths(value).filter(|path| is_in_tmp(path)) {
            if name == "PATH" {
                paths.extend(installation(&path));
            }
            paths.push(path);
        }
    }
    let words = job.args.iter().flat_map(|arg| arg.as_bytes().split(|byte| b" \t\n'\";&|()".contains(byte)));
    for word in words.map(|word| Path::new(OsStr::from_bytes(word))).chain([Path::new(&job.program)]) {
        if is_in_tmp(word) && is_script(word) {
            paths.extend(word.ancestors().take(2).map(Path::to_owned));
        }
    }
    paths.retain(|path| is_in_tmp(path));
    paths
}

fn is_in_tmp(path: &Path) -> bool {
    path.starts_with("/tmp") && path != "/tmp"
}

/// A `bin` folder is no use without the `lib` beside it and whatever its links point at.
fn installation(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let links = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
    let targets = links.filter_map(|link| link.path().canonicalize().ok());
    let mut paths: Vec<PathBuf> =
        targets.flat_map(|target| [target.parent().map(Path::to_owned), Some(target)]).flatten().collect();
    let is_bin = |path: &&Path| ["bin", ".bin", "sbin", "shims"].iter().any(|name| path.ends_with(name));
    let bins = paths.iter().map(PathBuf::as_path).chain([folder]).filter(is_bin);
    let prefixes: Vec<PathBuf> = bins.filter_map(Path::parent).map(Path::to_owned).collect();
    paths.extend(prefixes);
    paths
}

fn is_script(path: &Path) -> bool {
    let by_name =
        path.extension().is_some_and(|end| ["sh", "py", "js", "mjs", "rb"].iter().any(|e| end == *e));
    let mut start = [0; 2];
    path.is_file()
        && (by_name
            || File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && &start == b"#!")
}
