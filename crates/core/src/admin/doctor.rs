//! Checks that this machine can do what the team relies on, by trying each thing.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;

use counterfoil_gate::Confinement;
use counterfoil_model::duration;
use counterfoil_model::error::ErrorCode;
use counterfoil_model::team::Role;
use counterfoil_sandbox::Walls;
use jiff::Timestamp;
use serde::Serialize;

use crate::console::Silent;
use crate::error::{At, Error, Result};
use crate::session::Foil;

/// `git merge-tree --write-tree` and `git patch-id --verbatim` are needed.
const OLDEST_GIT: (u32, u32) = (2, 39);
/// About what a small event takes until it is packed.
const EVENT_BYTES: usize = 32 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    Ok,
    Warn,
    Fail,
}

#[derive(Debug, Clone, Serialize)]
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

impl Foil {
    /// Also rebuilds what is disposable: the mirror, and the index if it is unsound. With `waits`, it lets
    /// a slow `setup` or `required` finish.
    pub fn doctor(&self, waits: bool) -> Result<Vec<Diagnosis>> {
        if !self.index().is_sound()? {
            return Err(crate::write::disagreement());
        }
        type Check = fn(&Foil) -> Result<Diagnosis>;
        let checks: [(&str, Check); 7] = [
            ("git", Self::try_git),
            ("ledger", Self::try_ledger),
            ("keys", Self::try_keys),
            ("target", Self::try_target),
            ("sandbox", Self::try_sandbox),
            ("mirror", Self::try_mirror),
            ("watch", Self::try_watch),
        ];
        let run = |(name, check): (&str, Check)| {
            check(self).unwrap_or_else(|error| Diagnosis::fail(name, error.message, error.hint))
        };
        let remote = self.is_shared().then_some(("remote", Self::try_remote as Check));
        let mut found: Vec<Diagnosis> = checks.into_iter().chain(remote).map(run).collect();
        if !found.iter().any(|check| check.name == "sandbox" && check.status == Health::Fail) {
            let failed = |error: Error| vec![Diagnosis::fail("required", error.message, error.hint)];
            found.extend(self.try_policy(waits).unwrap_or_else(failed));
        }
        Ok(found)
    }

    fn try_remote(&self) -> Result<Diagnosis> {
        self.sync()?;
        Ok(match self.view()? {
            Some(view) if view.queued == 0 => Diagnosis::ok("remote", view.summary()),
            _ => Diagnosis::warn("remote", "events are queued here", "foil remote show lists them"),
        })
    }

    fn try_git(&self) -> Result<Diagnosis> {
        let version = self.site.git().line(&["version"])?;
        let mut numbers = version.split([' ', '.']).filter_map(|word| word.parse::<u32>().ok());
        Ok(match numbers.next().zip(numbers.next()) {
            Some(found) if found >= OLDEST_GIT => Diagnosis::ok("git", version),
            _ => Diagnosis::fail(
                "git",
                version,
                format!("landing needs git {}.{} or later", OLDEST_GIT.0, OLDEST_GIT.1),
            ),
        })
    }

    fn try_ledger(&self) -> Result<Diagnosis> {
        drop(self.ledger.lock()?);
        let objects = self.site.ledger().join("objects");
        let trial = tempfile::Builder::new().prefix("tmp_").tempfile_in(&objects);
        trial.and_then(|mut file| file.write_all(&[1; EVENT_BYTES])).at("write to", &objects)?;
        Ok(match self.problems()?.first() {
            Some(problem) => Diagnosis::fail("ledger", &problem.message, "foil verify, then foil repair"),
            None if self.index().is_private() => Diagnosis::warn(
                "ledger",
                "the index cannot be written, so each write replays the whole ledger",
                format!(
                    "give write permission on {}, or delete it",
                    self.site.store().join("index.sqlite").display()
                ),
            ),
            None => Diagnosis::ok(
                "ledger",
                format!("{} events, and it can be written", self.index().head()?.position),
            ),
        })
    }

    fn try_keys(&self) -> Result<Diagnosis> {
        let team = self.team()?;
        let keys = self.keys(&team);
        let (held, absent): (Vec<_>, Vec<_>) =
            team.members.iter().filter(|m| !m.revoked).partition(|member| keys.holds(member));
        for file in held.iter().map(|member| keys.file(&member.name, &member.key)) {
            if fs::metadata(&file).is_ok_and(|about| about.permissions().mode() & 0o077 != 0) {
                let message = format!("other users can read {}", file.display());
                return Ok(Diagnosis::fail("keys", message, "chmod 600 it, and rotate the key"));
            }
        }
        // A guarded key is not tried, since that would ask for its passphrase.
        for member in held.iter().filter(|member| !member.guarded) {
            if let Some(error) =
                keys.signer(member, &Silent).err().filter(|error| error.code != ErrorCode::KeyLocked)
            {
                return Err(error);
            }
        }
        let hint = "check FOIL_HOME; the operator restores their own key from a backup, and replaces any other \
                    with foil agent rotate NAME";
        Ok(match absent.iter().find(|member| member.role != Role::Agent && !self.is_shared()) {
            _ if held.is_empty() && self.is_shared() => Diagnosis::warn(
                "keys",
                "no key on the roster is on this machine, so it can only read",
                "foil join REMOTE --name NAME prints the line that the operator has to run",
            ),
            _ if held.is_empty() => Diagnosis::fail(
                "keys",
                format!("no key of this team is in {}", self.home.dir.display()),
                hint,
            ),
            Some(member) => {
                Diagnosis::warn("keys", format!("the key of {} is not on this machine", member.name), hint)
            }
            None => Diagnosis::ok(
                "keys",
                format!("{} here; the level is {}", held.len(), self.level()?.meaning()),
            ),
        })
    }

    fn try_target(&self) -> Result<Diagnosis> {
        let target = self.target()?;
        Ok(match (target.start(), self.site.head().1) {
            (Some(_), _) => Diagnosis::ok("target", format!("work lands on {}", target.name)),
            (None, None) => Diagnosis::ok("target", format!("{} has no commit yet", target.name)),
            (None, Some(_)) => Diagnosis::fail(
                "target",
                format!("there is no branch {}", target.name),
                "foil policy set target BRANCH",
            ),
        })
    }

    fn try_sandbox(&self) -> Result<Diagnosis> {
        const NAMESPACES: &str = "install bubblewrap and allow it user namespaces (on Ubuntu 24.04, with the AppArmor \
                                  profile bwrap-userns-restrict)";
        let walls =
            Walls { secret: self.home.dir.clone(), hidden: vec![self.site.store()], ..Walls::default() };
        let sandbox = Confinement::of(&self.team()?.policy).prove(walls)?;
        let kind = sandbox.kind();
        Ok(match sandbox.why_none() {
            Some(why) => Diagnosis::warn(
                "sandbox",
                format!("none works, so checks and engines run with all your rights: {why}"),
                NAMESPACES,
            ),
            None if sandbox.forbids_sockets() => Diagnosis::warn(
                "sandbox",
                format!(
                    "{kind}: checks and engines can make no Unix socket, since this kernel cannot hide only yours"
                ),
                NAMESPACES,
            ),
            None if !sandbox.has_own_tmp() => Diagnosis::ok(
                "sandbox",
                format!(
                    "{kind}: a check could not read the keys. Without user namespaces it has $TMPDIR and no /tmp"
                ),
            ),
            None => Diagnosis::ok("sandbox", format!("{kind}: a check could not read the keys")),
        })
    }

    fn try_mirror(&self) -> Result<Diagnosis> {
        let _lock = self.ledger.lock()?;
        self.mirror().rebuild()?;
        Ok(Diagnosis::ok("mirror", format!("{} is rebuilt from the ledger", self.site.mirror().display())))
    }

    fn try_watch(&self) -> Result<Diagnosis> {
        let hint = "keep foil watch --webhook URL running, or run foil watch --once --exec CMD from cron";
        let limit = self.team()?.policy.duration("stale-after");
        let age = self.last_watched().map(|time| Timestamp::now().duration_since(time).unsigned_abs());
        Ok(match (self.watch_failures().pop(), age) {
            (Some(alarm), _) if !self.index().is_acknowledged(&alarm)? => {
                Diagnosis::fail("watch", alarm.message, alarm.hint)
            }
            (_, Some(age)) if age <= limit => {
                Diagnosis::ok("watch", format!("it last looked {} ago", duration::rough(age)))
            }
            (_, Some(age)) => {
                Diagnosis::warn("watch", format!("nothing has watched for {}", duration::rough(age)), hint)
            }
            (_, None) => {
                Diagnosis::warn("watch", "nothing watches, so an alarm waits until somebody runs foil", hint)
            }
        })
    }
}
