//! Translates a view into arguments for `bwrap`.

use std::ffi::OsStr;
use std::path::PathBuf;

use super::view::{self, Mount};
use crate::policy::{Layout, canonical};
use crate::process::Job;
use crate::{Error, SandboxPolicy};

pub(crate) fn wrap(job: &Job, layout: &Layout, policy: &SandboxPolicy) -> Result<Job, Error> {
    // Root that keeps its capabilities can simply unmount what hides the keys.
    let options = ["--cap-drop", "ALL", "--unshare-pid", "--unshare-ipc", "--die-with-parent"];
    let mut bwrap = Job { program: installed(policy)?.into(), args: Vec::new(), ..job.clone() }.args(options);
    let view = view::of(layout);
    // bubblewrap starts from an empty root.
    for (path, mount) in view.iter().filter(|(path, mount)| *path != "/" || **mount != Mount::EmptyFolder) {
        let (option, source) = match mount {
            Mount::Bind { writable: true } => ("--bind", Some(path.as_os_str())),
            Mount::Bind { writable: false } => ("--ro-bind-try", Some(path.as_os_str())),
            Mount::EmptyFolder | Mount::Scratch => ("--tmpfs", None),
            Mount::BlockedFile => ("--ro-bind", Some(OsStr::new("/dev/null"))),
            Mount::Devices => ("--dev", None),
            Mount::Link(target) => ("--symlink", Some(target.as_os_str())),
        };
        bwrap = bwrap.arg(option).args(source).arg(path);
    }
    bwrap = bwrap.args(["--proc", "/proc"]);
    for (path, _) in view.iter().filter(|(_, mount)| **mount == Mount::EmptyFolder) {
        bwrap = bwrap.arg("--remount-ro").arg(path);
    }
    Ok(bwrap.arg("--chdir").arg(&job.dir).arg("--").arg(&job.program).args(&job.args))
}

/// The system's copy is preferred, and one in a checkout is never used: it would run outside the sandbox.
fn installed(policy: &SandboxPolicy) -> Result<PathBuf, Error> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let untrusted = canonical(policy.hidden.iter().chain(&policy.personal).chain(&policy.writable));
    std::iter::once(PathBuf::from("/usr/bin"))
        .chain(std::env::split_paths(&path))
        .map(|folder| folder.join("bwrap"))
        .filter(|file| file.is_absolute() && file.is_file())
        .find(|file| {
            canonical([file]).iter().any(|file| !untrusted.iter().any(|folder| file.starts_with(folder)))
        })
        .ok_or(Error::MissingProgram { program: "bwrap".to_owned() })
}
