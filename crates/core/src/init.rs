//! Creating a ledger: the keys, and the first event, which is the root of trust.

use std::fs;
use std::path::Path;
use std::rc::Rc;

use counterfoil_gate::PolicyProposal;
use counterfoil_ledger::draft::EventDraft;
use counterfoil_ledger::index::Index;
use counterfoil_ledger::keys::{Keys, OwnKey};
use counterfoil_ledger::remote::{GitRemote, Remote};
use counterfoil_ledger::store::Repository;
use counterfoil_ledger::{Ledger, Session, append, draft};
use counterfoil_local::io_error::IoContext;
use counterfoil_local::{Caller, Console, Home, RepoPaths, disk};
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::event::Action;
use counterfoil_model::log::OrLog;
use counterfoil_model::policy::Policy;
use counterfoil_model::team::{GATE, Member, MemberName, Role};
use counterfoil_model::{policy, team};
use serde_json::json;

use crate::{sync, target};

#[derive(Debug, Default)]
pub struct InitOptions<'a> {
    pub operator: Option<&'a str>,
    pub agents: &'a [String],
    pub target: Option<&'a str>,
    /// The operator's own key.
    pub key: Option<&'a Path>,
    /// Create one even if a remote already has a team's ledger.
    pub ignore_remote: bool,
}

pub fn create_ledger(
    dir: &Path,
    options: &InitOptions,
    caller: Caller,
    console: Rc<dyn Console>,
) -> Result<Session> {
    let (paths, home) = (RepoPaths::find(dir)?, Home::from_environment()?);
    let operator = MemberName::from(options.operator.unwrap_or("operator").trim().to_lowercase());
    let agents = options.agents.iter().map(|name| name.trim().to_lowercase()).filter(|name| !name.is_empty());
    let mut names = vec![(operator.clone(), Role::Operator), (GATE.into(), Role::Gate)];
    names.extend(agents.map(|name| (name.into(), Role::Agent)));
    for (at, (name, _)) in names.iter().enumerate() {
        team::check_name(name)?;
        if names[..at].iter().any(|(earlier, _)| earlier == name) || (at > 0 && name == "operator") {
            return Err(Error::new(ErrorCode::NameTaken, format!("the name {name} is taken"))
                .hint("give each member a different name"));
        }
    }
    let own_key = options.key.map(|path| OwnKey::read(&paths.dir.join(path))).transpose()?;
    let policy = initial_policy(&paths, options.target)?;
    let is_new = !paths.store().exists();
    let intent = json!(["init", names, options.target, own_key.as_ref().map(|own| &own.public)]);
    // Also checked before taking the lock, so that a refusal leaves no folder behind.
    if is_new {
        check_unused(&paths)?;
        check_no_team(&paths, options)?;
    }
    let _lock = lock_store(&paths)?;
    if let Err(refusal) = check_unused(&paths) {
        let Ok(session) = sync::start_session(dir, caller, console) else { return Err(refusal) };
        return append::find_repeat(&session, &operator, Some(&intent))?.map(|_| session).ok_or(refusal);
    }

    let draft = EventDraft::new()?;
    let (keys, folder) = (Keys::of(&home, draft.id.as_str()), home.team(draft.id.as_str()));
    let create = || {
        let member = |(name, role): &(MemberName, Role)| match &own_key {
            Some(own) if *role == Role::Operator => {
                keys.adopt(name, own)?;
                Ok(Member { guarded: own.guarded, ..Member::new(name, *role, own.public.clone()) })
            }
            _ => keys.generate(name).map(|key| Member::new(name, *role, key)),
        };
        let members = names.iter().map(member).collect::<Result<Vec<_>>>()?;
        let signer = keys.signer(&members[0], &*console)?;
        Remote::forget(&paths, &home)?;
        Repository { dir: paths.ledger() }.create(paths.hash()?)?;
        home.tip_record(&paths.ledger()).forget();
        Index::remove(&paths.index_file());
        let session =
            Session::new(Ledger::open_unchecked(paths.clone(), home.clone())?, caller, console.clone());
        let (mut event, _) = draft.into_event(&operator, Action::Init { members, policy });
        event.unattended = !console.is_terminal();
        event.idempotency = draft::idempotency(&session, &operator, Some(&intent))?;
        session.store.initialize(&event, &signer)?;
        Ok(session)
    };
    let session = create().inspect_err(|_: &Error| {
        fs::remove_dir_all(&folder).or_log("remove the new keys");
        fs::remove_dir_all(if is_new { paths.store() } else { paths.ledger() })
            .or_log("remove the new ledger");
    })?;
    session.mirror().rebuild()?;
    Ok(session)
}

/// A second ledger beside the team's would silently split the team.
fn check_no_team(paths: &RepoPaths, options: &InitOptions) -> Result<()> {
    let remotes = if options.ignore_remote { String::new() } else { paths.git().line(&["remote"])? };
    let default_name = remotes.lines().find(|name| *name == "origin").or(remotes.lines().next());
    let Some(name) = default_name.filter(|name| GitRemote::has_ledger(paths, name)) else { return Ok(()) };
    let hint = format!(
        "join that team: foil join {name} --name NAME --root ROOT; or start another: foil init --new"
    );
    Err(Error::new(ErrorCode::LedgerOnRemote, format!("{name} already has a team's ledger")).hint(hint))
}

/// Runs `fill` to create a ledger where there is none. If it fails or is interrupted, the next attempt starts
/// afresh.
pub(crate) fn with_new_store(
    paths: &RepoPaths,
    home: &Home,
    fill: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let clear = || {
        fs::remove_dir_all(paths.ledger()).or_log("remove an unfinished ledger");
        Remote::forget(paths, home).or_log("forget the remote");
        Index::remove(&paths.index_file());
        home.tip_record(&paths.ledger()).forget();
    };
    let is_new = !paths.store().exists();
    if is_new {
        check_unused(paths)?;
    }
    let _lock = lock_store(paths)?;
    let unfinished = paths.joining_mark();
    if !unfinished.exists() {
        check_unused(paths)?;
    }
    clear();
    disk::put(&unfinished, &[]).at("write", &unfinished)?;
    fill().inspect_err(|_| {
        clear();
        let removed = if is_new { fs::remove_dir_all(paths.store()) } else { fs::remove_file(&unfinished) };
        removed.or_log("clean up after a failed join");
    })?;
    fs::remove_file(&unfinished).at("remove", &unfinished)
}

fn lock_store(paths: &RepoPaths) -> Result<fs::File> {
    let path = paths.store().join("init-lock");
    disk::lock(&path).at("lock", &path)
}

fn check_unused(paths: &RepoPaths) -> Result<()> {
    let repository = Repository { dir: paths.ledger() };
    let has_objects = disk::entries(&repository.dir.join("objects")).count() > 2;
    if repository.tip().is_some() || has_objects {
        return Err(Error::new(ErrorCode::AlreadyInitialised, "this repository already has a ledger")
            .hint("add to the team with foil agent add NAME; to start again, first: foil uninstall"));
    }
    let mirror = paths.mirror();
    let is_ours = fs::read_to_string(mirror.join(".git"))
        .is_ok_and(|link| link.trim_end().ends_with("foil/ledger.git"));
    if !is_ours && (mirror.is_file() || disk::entries(&mirror).next().is_some()) {
        let message = format!("{} exists, and is not Counterfoil's", mirror.display());
        return Err(Error::new(ErrorCode::FolderTaken, message).hint("move it out of the way first"));
    }
    Ok(())
}

fn initial_policy(paths: &RepoPaths, target: Option<&str>) -> Result<Policy> {
    let (branch, head) = paths.head();
    let exists = |name: &str| target::find_branch(paths, name).is_some();
    let default_name = || {
        let default = paths.git().line(&["symbolic-ref", "-q", "--short", "refs/remotes/origin/HEAD"]).ok();
        let default = default.and_then(|name| name.strip_prefix("origin/").map(str::to_owned));
        default.into_iter().chain(["main", "master", "trunk"].map(Into::into)).find(|name| exists(name))
    };
    let name = target.map(Into::into).or_else(default_name).or(branch).unwrap_or_else(|| "main".into());
    let mut policy = Policy::default();
    policy.set(&policy::TARGET, &name)?;
    let tip = target::find_branch(paths, &name);
    if head.is_some() && tip.is_none() {
        return Err(Error::new(ErrorCode::NoTarget, format!("there is no branch {name} to land on"))
            .hint("name one with --target"));
    }
    // A failed guess must not stop `init`: in a partial clone, a manifest may be unavailable.
    let proposal =
        PolicyProposal::of(&paths.git(), tip.as_ref()).or_log("guess the settings").unwrap_or_default();
    let defaults = policy.cache();
    let extra: Vec<&String> = proposal.cache.iter().filter(|folder| !defaults.contains(folder)).collect();
    let guesses = [
        (policy::SETUP, proposal.setup),
        (policy::REQUIRED, (!proposal.required.is_empty()).then(|| proposal.required.join("\n"))),
        (policy::CACHE, (!extra.is_empty()).then(|| format!("default, {}", policy::join(extra)))),
    ];
    for (setting, guess) in guesses {
        if let Some(guess) = guess {
            policy.set(&setting, &guess).or_log("use a guessed setting");
        }
    }
    Ok(policy)
}
