//! Keeps an agent to its own name, its own checkout, and the Files of its orders.

use std::path::Path;

use counterfoil_core::{orders, target};
use counterfoil_ledger::{Ledger, Session};
use counterfoil_local::caller::AGENT_VARIABLE;
use counterfoil_local::paths::Worktree;
use counterfoil_model::error::Result;
use counterfoil_model::order::Order;
use counterfoil_model::team::MemberName;
use counterfoil_model::text::{one_line, shell_word};
use counterfoil_shell::effects::{self, GitCall};

use super::effects::{Denial, ToolEffects};
use super::others::{Others, checkout_at};

pub(super) fn check(session: &Session, agent: &MemberName, action: &ToolEffects) -> Result<Option<Denial>> {
    let (denial, changes) = (check_identity(session, agent, action)?, action.changes());
    let has_git = |git: &GitCall| git.changes_checkout || !git.discards.is_empty();
    if denial.is_some()
        || (changes.is_empty() && !action.calls.iter().flat_map(|call| &call.git).any(has_git))
    {
        return Ok(denial);
    }
    let orders = session.orders_with_worker(agent)?;
    let others = Others::new(session, agent, &orders);
    for (path, is_removal) in changes {
        let Some((worktree, inside)) = in_checkout(session, path) else { continue };
        let denial = match others.check_checkout(&worktree)? {
            Some(denial) => affects_gate(session, &worktree, &inside, false)?.then_some(denial),
            None => {
                check_files(session, &orders, &worktree, &inside, is_removal, action.edits.contains(path))?
            }
        };
        if denial.is_some() {
            return Ok(denial);
        }
    }
    others.check_discards(action)
}

fn check_identity(ledger: &Ledger, agent: &MemberName, action: &ToolEffects) -> Result<Option<Denial>> {
    let team = ledger.team()?;
    for call in action.calls.iter().filter(|call| call.words.first().is_some_and(|program| program == "foil"))
    {
        let after =
            |flag: &str| call.words.iter().skip_while(|word| *word != flag).nth(1).map(String::as_str);
        let named = after("--as")
            .or(call.words.iter().find_map(|word| word.strip_prefix("--as=")))
            .or(call.overrides.iter().find(|(name, _)| name == AGENT_VARIABLE).map(|(_, value)| &**value))
            .or_else(|| after("bind").filter(|_| effects::matches("foil agent bind", call)));
        if let Some(other) = named.and_then(|name| team.find(name).ok()).filter(|other| other.name != *agent)
        {
            return Ok(Some(Denial(format!("you are {agent}, and cannot act as {}.", other.name))));
        }
    }
    Ok(None)
}

fn check_files(
    ledger: &Ledger,
    orders: &[Order],
    worktree: &Worktree,
    path: &str,
    is_removal: bool,
    is_file: bool,
) -> Result<Option<Denial>> {
    let Some(first) = orders.first() else { return Ok(None) };
    for order in orders {
        // A whole folder is copied or removed by its name, and Files may list all that is in it.
        if orders::may_edit(ledger, order, path)?
            || (!is_file && orders::may_edit(ledger, order, &format!("{path}/any"))?)
        {
            return Ok(None);
        }
    }
    // Removing one's own stray file is allowed, and so is writing a research report.
    let must_be_tracked = is_removal || orders.iter().any(|order| order.spec.is_research());
    let here = |order: &&Order| {
        orders::work_location(ledger, order).is_some_and(|place| place.root == worktree.root)
    };
    let counts = affects_gate(ledger, worktree, path, must_be_tracked)?;
    Ok(counts.then(|| outside_files(orders.iter().find(here).unwrap_or(first), path)))
}

/// As [`checkout_at`], with the path relative to its root.
fn in_checkout(ledger: &Ledger, path: &Path) -> Option<(Worktree, String)> {
    let worktree = checkout_at(ledger, path)?;
    let inside = path.strip_prefix(&worktree.root).ok().filter(|inside| !inside.starts_with(".git"))?;
    Some((worktree, inside.to_string_lossy().into_owned())).filter(|(_, inside)| !inside.is_empty())
}

/// Whether the gate would see a change to this path.
fn affects_gate(ledger: &Ledger, worktree: &Worktree, path: &str, must_be_tracked: bool) -> Result<bool> {
    let git = worktree.git();
    if must_be_tracked {
        let Some(tip) = target::current(ledger)?.start() else { return Ok(false) };
        return Ok(git.object(&tip, path)?.is_some());
    }
    let git = git.with_env("GIT_LITERAL_PATHSPECS", "0");
    Ok(!git.run_unchecked(&["check-ignore", "-q", "--", path])?.success())
}

fn outside_files(order: &Order, path: &str) -> Denial {
    let (id, shown) = (&order.id, one_line(path, 200));
    if order.spec.is_research() {
        return Denial(format!("{id} is research and changes no file, so {shown} has to stay as it is."));
    }
    let (files, word) = (one_line(&order.spec.files.join(", "), 400), shell_word(&shown));
    Denial(format!(
        "{shown} is outside the Files of {id} ({files}). If the work needs it: foil ask {id} --scope {word} -m WHY. \
         To undo a change to it, use git restore."
    ))
}
