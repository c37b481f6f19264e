//! An order's Inputs: pinning them, noticing that they changed, and showing the worker how.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;

use counterfoil_git::Git;
use counterfoil_ledger::{Ledger, Session, append, draft};
use counterfoil_local::io_error::IoContext;
use counterfoil_model::error::Result;
use counterfoil_model::event::{Action, Pins};
use counterfoil_model::id::{CommitId, abbreviate, sha256};
use counterfoil_model::order::Order;
use counterfoil_model::scope::Scope;
use counterfoil_model::spec::Spec;
use serde_json::json;
use tempfile::TempDir;

use super::land;
use crate::target::Target;
use crate::{target, transfer, wait};

const MAX_DIFF_BYTES: usize = 64 * 1024;

/// What the target holds at the paths that orders rely on. Git is asked once for each.
pub(crate) struct Inputs<'a> {
    git: Git,
    target: &'a Target,
    tip: OnceCell<Option<CommitId>>,
    known: RefCell<BTreeMap<String, Option<String>>>,
}

/// An order as its worker reads it.
#[derive(Debug)]
pub struct OrderReading {
    pub order: Order,
    pub body: String,
    /// The ledger commit that holds the text.
    pub commit: String,
    pub changed_inputs: Vec<String>,
    pub diff: String,
    /// The reader is the worker, and the Inputs now count as seen.
    pub repinned: bool,
}

impl<'a> Inputs<'a> {
    pub fn on(session: &Session, target: &'a Target) -> Self {
        Self { git: session.paths.git(), target, tip: OnceCell::new(), known: RefCell::default() }
    }

    fn tip(&self) -> Result<Option<&CommitId>> {
        if self.tip.get().is_none() {
            let _ = self.tip.set(self.target.tip()?);
        }
        Ok(self.tip.get().and_then(Option::as_ref))
    }

    pub fn now(&self, path: &str) -> Result<Option<String>> {
        if let Some(known) = self.known.borrow().get(path) {
            return Ok(known.clone());
        }
        let object = self.at(self.tip()?.map(CommitId::as_str), path)?;
        self.known.borrow_mut().insert(path.into(), object.clone());
        Ok(object)
    }

    /// A file's or folder's object, or for a glob a digest of all that it matches.
    fn at(&self, commit: Option<&str>, path: &str) -> Result<Option<String>> {
        let Some(commit) = commit else { return Ok(None) };
        let object = self.git.object(commit, path)?;
        if object.is_some() || !path.contains(['*', '?', '[', '{']) {
            return Ok(object);
        }
        let Ok(scope) = Scope::new(&[path.into()]) else { return Ok(None) };
        let files = self.git.changes(None, commit)?.into_iter().filter(|file| scope.contains(&file.path));
        let listing: String =
            files.filter_map(|file| Some(format!("{} {}\0", file.new?.id, file.path))).collect();
        Ok((!listing.is_empty()).then(|| sha256(listing.as_bytes())))
    }

    pub fn pin(&self, spec: &Spec) -> Result<Option<Pins>> {
        if spec.inputs.is_empty() {
            return Ok(None);
        }
        let objects =
            spec.inputs.iter().map(|path| Ok((path.clone(), self.now(path)?))).collect::<Result<_>>()?;
        Ok(Some(Pins { commit: self.tip()?.cloned(), objects }))
    }

    /// The Inputs that are no longer as pinned.
    pub fn changed(&self, order: &Order) -> Result<Vec<String>> {
        let mut changed = Vec::new();
        for (path, pinned) in order.pins.iter().flat_map(|pins| &pins.objects) {
            changed.extend((self.now(path)? != *pinned).then(|| path.clone()));
        }
        Ok(changed)
    }

    /// The Inputs that changed since they were pinned, other than by this work itself.
    pub fn stale(&self, order: &Order, base: Option<&str>, commit: &str) -> Result<Vec<String>> {
        let mut stale = Vec::new();
        for path in self.changed(order)? {
            let pinned = order.pins.as_ref().and_then(|pins| pins.objects.get(&path));
            let is_own = may_change(order, &path)
                && self.at(base, &path)?.as_ref() == pinned.and_then(Option::as_ref)
                && self.at(Some(commit), &path)? == self.now(&path)?;
            stale.extend((!is_own).then_some(path));
        }
        Ok(stale)
    }

    fn diff(&self, order: &Order, paths: &[String]) -> Result<String> {
        let (Some(old), Some(new)) =
            (order.pins.as_ref().and_then(|pins| pins.commit.as_deref()), self.tip()?)
        else {
            return Ok(String::new());
        };
        let (Ok(scope), Ok(changes)) = (Scope::new(paths), self.git.changes(Some(old), new)) else {
            return Ok(format!(
                "The earlier text, at {}, is no longer in this repository.\n",
                abbreviate(old)
            ));
        };
        let files = changes.iter().map(|change| &*change.path).filter(|path| scope.contains(path));
        diff(&self.git, old, new, &files.take(1000).collect::<Vec<_>>(), MAX_DIFF_BYTES)
    }
}

/// Whether the order's own Files reach into an Input.
pub(crate) fn may_change(order: &Order, input: &str) -> bool {
    counterfoil_model::scope::overlap(&order.spec.files, &[input.into()]).is_some()
}

/// The same repository, seen from an empty folder with no index, where git finds no `.gitattributes`.
/// `GIT_ATTR_SOURCE` would not do, since git before 2.40 ignores it.
pub fn without_attributes(git: &Git) -> Result<(Git, TempDir)> {
    let empty = tempfile::tempdir().at("create a folder in", &std::env::temp_dir())?;
    let apart = Git::at(empty.path())
        .with_env("GIT_DIR", git.line(&["rev-parse", "--absolute-git-dir"])?)
        .with_env("GIT_WORK_TREE", empty.path())
        .with_env("GIT_INDEX_FILE", empty.path().join("index"))
        .with_env("GIT_ATTR_SOURCE", git.empty_tree()?);
    Ok((apart, empty))
}

/// A patch that no attribute or driver of the worker's can dress up, cut at a line if it is long.
pub(crate) fn diff(git: &Git, old: &str, new: &str, paths: &[&str], max_bytes: usize) -> Result<String> {
    let (root, _empty) = without_attributes(git)?;
    let options = ["diff-tree", "-p", "-M", "--stat", "--no-ext-diff", "--no-textconv", old, new, "--"];
    let mut patch = String::from_utf8_lossy(&root.run(&[&options[..], paths].concat())?).into_owned();
    if patch.len() > max_bytes {
        let (total, end) = (patch.lines().count(), patch.floor_char_boundary(max_bytes));
        patch.truncate(patch[..end].rfind('\n').map_or(0, |at| at + 1));
        let left = total - patch.lines().count();
        patch += &format!("… {left} more lines: git diff {} {}\n", abbreviate(old), abbreviate(new));
    }
    Ok(patch)
}

pub fn changed_inputs(session: &Session, order: &Order) -> Result<Vec<String>> {
    if order.pins.is_none() || order.state.is_over() {
        return Ok(Vec::new());
    }
    Inputs::on(session, &target::target(session)?).changed(order)
}

/// The submitted change, as the gate saw it.
pub fn submitted_diff(ledger: &Ledger, order: &Order, max_bytes: usize) -> Result<Option<String>> {
    let Some(judged) = order.verdict.as_ref().map(|verdict| &verdict.judgement) else { return Ok(None) };
    let git = ledger.paths.git();
    transfer::bring_work(ledger, order)?;
    land::check_not_lost(ledger, order, &judged.commit)?;
    let base = judged.base.as_ref().map_or_else(|| git.empty_tree(), |base| Ok(base.to_string()))?;
    diff(&git, &base, &judged.commit, &[], max_bytes).map(Some)
}

/// An order's text from the ledger. Its worker is also shown what changed in the Inputs.
pub fn read_order(session: &Session, order: Order) -> Result<OrderReading> {
    let reader = session.actor()?;
    let commit = session.signed_event(&order.amended.as_ref().unwrap_or(&order.filed).event)?.commit;
    let body = String::from_utf8_lossy(&session.file(&order.text)?).into_owned();
    let target = target::target(session)?;
    let inputs = Inputs::on(session, &target);
    let changed_inputs = if order.state.is_over() { Vec::new() } else { inputs.changed(&order)? };
    let mut reading =
        OrderReading { order, body, commit, changed_inputs, diff: String::new(), repinned: false };
    let (order, id) = (&reading.order, reading.order.id.clone());
    if let Some(pins) = inputs.pin(&order.spec)?.filter(|_| !reading.changed_inputs.is_empty()) {
        reading.diff = inputs.diff(order, &reading.changed_inputs)?;
        // While an order is for anyone, one agent's reading says nothing about its later worker.
        let is_worker = order.worker().or(order.to.as_ref()) == Some(&reader.name);
        let (intent, repin) = (json!(["read", id]), Action::Repin { order: id, pins });
        let foreseen =
            draft::dry_run(session, &reader.name, &|_| Ok(repin.clone())).ok().filter(|_| is_worker);
        if let Some(order) = foreseen.and_then(|mut changes| changes.items.pop()?.into_order()) {
            let hand = session.identity_of(&reader)?;
            session.after_output(move |session| {
                append::append(session, &hand, Some(&intent), &|_| Ok(repin.clone())).map(drop)
            })?;
            (reading.order, reading.repinned) = (order, true);
        }
    }
    wait::saw(session, &reading.order.clone().into());
    Ok(reading)
}
