//! Checks that this machine can do what the team relies on, by trying each thing.

mod policy;

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;

use counterfoil_core::{alarms, integrity, members, sync, target, watch};
use counterfoil_gate::Confinement;
use counterfoil_ledger::{Session, ledger, sharing};
use counterfoil_local::Silent;
use counterfoil_local::io_error::IoContext;
use counterfoil_model::duration;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::team::Role;
use counterfoil_sandbox::SandboxPolicy;
use jiff::Timestamp;
use serde::Serialize;

/// `git merge-tree --write-tree` and `git patch-id --verbatim` are needed.
const OLDEST_GIT: (u32, u32) = (2, 39);
/// About what a small event takes until it is packed.
const EVENT_BYTES: usize = 32 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    Ok,
    Warn,
    Fail,
}

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct Diagnosis {
    pub name: String,
    pub status: Health,
    pub message: String,
    pub hint: String,
}

impl Diagnosis {
    pub fn ok(name: &str, message: impl Into<String>) -> Self {
        Self { name: name.into(), status: Health::Ok, message: message.into(), hint: String::new() }
    }

    pub fn warn(name: &str, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { status: Health::Warn, hint: hint.into(), ..Self::ok(name, message) }
    }

    pub fn fail(name: &str, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { status: Health::Fail, ..Self::warn(name, message, hint) }
    }
}

/// Also rebuilds what is disposable: the mirror, and the index if it is unsound. With `waits`, it lets
/// a slow `setup` or `required` finish.
pub fn doctor(session: &Session, waits: bool) -> Result<Vec<Diagnosis>> {
    if !session.index().passes_quick_check()? {
        return Err(ledger::index_mismatch());
    }
    type Check = fn(&Session) -> Result<Diagnosis>;
    let checks: [(&str, Check); 7] = [
        ("git", check_git),
        ("ledger", check_ledger),
        ("keys", check_keys),
        ("target", check_target),
        ("sandbox", check_sandbox),
        ("mirror", check_mirror),
        ("watch", check_watch),
    ];
    let run = |(name, check): (&str, Check)| {
        check(session).unwrap_or_else(|error| Diagnosis::fail(name, error.message, error.hint))
    };
    let remote = session.is_shared().then_some(("remote", check_remote as Check));
    let mut found: Vec<Diagnosis> = checks.into_iter().chain(remote).map(run).collect();
    if !found.iter().any(|check| check.name == "sandbox" && check.status == Health::Fail) {
        let failed = |error: Error| vec![Diagnosis::fail("required", error.message, error.hint)];
        found.extend(policy::check(session, waits).unwrap_or_else(failed));
    }
    Ok(found)
}

fn check_remote(session: &Session) -> Result<Diagnosis> {
    sync::now(session)?;
    Ok(match sharing::remote_status(session)? {
        Some(status) if status.queued == 0 => Diagnosis::ok("remote", status.summary()),
        _ => Diagnosis::warn("remote", "events are queued here", "foil remote show lists them"),
    })
}

fn check_git(session: &Session) -> Result<Diagnosis> {
    let version = session.paths.git().line(&["version"])?;
    let mut numbers = version.split([' ', '.']).filter_map(|word| word.parse::<u32>().ok());
    let hint = format!("landing needs git {}.{} or later", OLDEST_GIT.0, OLDEST_GIT.1);
    let is_supported = numbers.next().zip(numbers.next()).is_some_and(|found| found >= OLDEST_GIT);
    Ok(if is_supported { Diagnosis::ok("git", version) } else { Diagnosis::fail("git", version, hint) })
}

fn check_ledger(session: &Session) -> Result<Diagnosis> {
    drop(session.store.lock()?);
    let objects = session.paths.ledger().join("objects");
    let probe = tempfile::Builder::new().prefix("tmp_").tempfile_in(&objects);
    probe.and_then(|mut file| file.write_all(&[1; EVENT_BYTES])).at("write to", &objects)?;
    Ok(match integrity::problems(session)?.first() {
        Some(problem) => Diagnosis::fail("ledger", &problem.message, "foil verify, then foil repair"),
        None if session.index().is_private() => Diagnosis::warn(
            "ledger",
            "the index cannot be written, so each write replays the whole ledger",
            format!("give write permission on {}, or delete it", session.paths.index_file().display()),
        ),
        None => Diagnosis::ok(
            "ledger",
            format!("{} events, and it can be written", session.index().head()?.position),
        ),
    })
}

fn check_keys(session: &Session) -> Result<Diagnosis> {
    let team = session.team()?;
    let keys = session.keys(&team);
    let (present, absent): (Vec<_>, Vec<_>) =
        team.members.iter().filter(|m| !m.revoked).partition(|member| keys.contains(member));
    for file in present.iter().map(|member| keys.file(&member.name, &member.key)) {
        if fs::metadata(&file).is_ok_and(|metadata| metadata.permissions().mode() & 0o077 != 0) {
            let message = format!("other users can read {}", file.display());
            return Ok(Diagnosis::fail("keys", message, "chmod 600 it, and rotate the key"));
        }
    }
    // A guarded key is not tried, since that would ask for its passphrase.
    for member in present.iter().filter(|member| !member.guarded) {
        match keys.signer(member, &Silent) {
            Err(error) if error.code != ErrorCode::KeyLocked => return Err(error),
            _ => {}
        }
    }
    let hint = "check FOIL_HOME; the operator restores their own key from a backup, and replaces any other \
                with foil agent rotate NAME";
    Ok(match absent.iter().find(|member| member.role != Role::Agent && !session.is_shared()) {
        _ if present.is_empty() && session.is_shared() => Diagnosis::warn(
            "keys",
            "no key on the roster is on this machine, so it can only read",
            "foil join REMOTE --name NAME prints the line that the operator has to run",
        ),
        _ if present.is_empty() => {
            Diagnosis::fail("keys", format!("no key of this team is in {}", session.home.dir.display()), hint)
        }
        Some(member) => {
            Diagnosis::warn("keys", format!("the key of {} is not on this machine", member.name), hint)
        }
        None => Diagnosis::ok(
            "keys",
            format!("{} here; the level is {}", present.len(), members::key_protection(session)?.meaning()),
        ),
    })
}

fn check_target(session: &Session) -> Result<Diagnosis> {
    let target = target::current(session)?;
    let name = &target.name;
    Ok(match (target.start(), session.paths.head().1) {
        (Some(_), _) => Diagnosis::ok("target", format!("work lands on {name}")),
        (None, None) => Diagnosis::ok("target", format!("{name} has no commit yet")),
        (None, Some(_)) => {
            Diagnosis::fail("target", format!("there is no branch {name}"), "foil policy set target BRANCH")
        }
    })
}

fn check_sandbox(session: &Session) -> Result<Diagnosis> {
    const NAMESPACES: &str = "install bubblewrap and allow it user namespaces (on Ubuntu 24.04, with the AppArmor \
                              profile bwrap-userns-restrict)";
    let policy = SandboxPolicy {
        secret: session.home.dir.clone(),
        hidden: vec![session.paths.store()],
        ..SandboxPolicy::default()
    };
    let sandbox = Confinement::of(&session.team()?.policy).sandbox(policy)?;
    let kind = sandbox.kind();
    let warn = |message: String| Diagnosis::warn("sandbox", message, NAMESPACES);
    let confined = format!("{kind}: a check could not read the keys");
    Ok(match sandbox.why_unavailable() {
        Some(why) => warn(format!("none works, so checks and engines run with all your rights: {why}")),
        None if sandbox.forbids_sockets() => warn(format!(
            "{kind}: Unix sockets are disabled for checks and engines, because this kernel cannot block them selectively"
        )),
        None if sandbox.has_own_tmp() => Diagnosis::ok("sandbox", confined),
        None => Diagnosis::ok("sandbox", confined + ". Without user namespaces it has $TMPDIR and no /tmp"),
    })
}

fn check_mirror(session: &Session) -> Result<Diagnosis> {
    let _lock = session.store.lock()?;
    session.mirror().rebuild()?;
    Ok(Diagnosis::ok("mirror", format!("{} is rebuilt from the ledger", session.paths.mirror().display())))
}

fn check_watch(session: &Session) -> Result<Diagnosis> {
    let hint = "keep foil watch --webhook URL running, or run foil watch --once --exec CMD from cron";
    let limit = session.team()?.policy.stale_after();
    let age = watch::last_watched(session).map(|time| Timestamp::now().duration_since(time).unsigned_abs());
    Ok(match (alarms::sink_failures(session).pop(), age) {
        (Some(alarm), _) if !session.index().is_acknowledged(&alarm)? => {
            Diagnosis::fail("watch", alarm.message, alarm.hint)
        }
        (_, Some(age)) if age <= limit => {
            Diagnosis::ok("watch", format!("it last checked {} ago", duration::rough(age)))
        }
        (_, Some(age)) => {
            Diagnosis::warn("watch", format!("foil watch has not run for {}", duration::rough(age)), hint)
        }
        (_, None) => Diagnosis::warn(
            "watch",
            "foil watch is not running, so an alarm waits until somebody runs foil",
            hint,
        ),
    })
}
