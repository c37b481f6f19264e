//! One password in the macOS keychain. It is read outside the sandbox, so no engine needs the keychain.

use std::io;
use std::time::Duration;

use counterfoil_model::id::hex;
use counterfoil_sandbox::process::Job;
use serde::{Deserialize, Serialize};

/// `security -i` cuts a longer line short.
const MAX_LINE_BYTES: usize = 4000;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct KeychainItem {
    service: String,
    account: String,
}

fn security() -> Job {
    let job = Job::new("/usr/bin/security", "/").timeout(Duration::from_secs(10));
    job.envs(std::env::var_os("HOME").map(|home| ("HOME", home)))
}

impl KeychainItem {
    /// None on other systems.
    pub(crate) fn find(service: &str, account: &str) -> Option<Self> {
        let item = Self { service: service.into(), account: account.into() };
        (cfg!(target_os = "macos") && item.read().is_some()).then_some(item)
    }

    pub fn read(&self) -> Option<String> {
        let find = ["find-generic-password", "-a", &self.account, "-s", &self.service, "-w"];
        let found = security().args(find).run().ok().filter(|outcome| outcome.success())?;
        Some(String::from_utf8(found.stdout).ok()?.trim_end().into())
    }

    pub fn write(&self, password: &str) -> io::Result<()> {
        let (Self { service, account }, password) = (self, hex(password.as_bytes()));
        // On stdin where it fits, since every process can read another's arguments.
        let line = format!("add-generic-password -U -a \"{account}\" -s \"{service}\" -X {password}\n");
        let job = if line.len() <= MAX_LINE_BYTES {
            security().arg("-i").stdin(line)
        } else {
            security().args(["add-generic-password", "-U", "-a", account, "-s", service, "-X", &password])
        };
        let outcome = job.run().map_err(io::Error::other)?;
        let cause = || io::Error::other(String::from_utf8_lossy(&outcome.stderr).trim().to_owned());
        outcome.success().then_some(()).ok_or_else(cause)
    }
}
