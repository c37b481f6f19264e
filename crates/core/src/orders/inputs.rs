//! An order's Inputs: pinning them, detecting changes, and showing those to the worker who reads the order.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;

use counterfoil_git::Git;
use counterfoil_ledger::{Ledger, Session, append, draft};
use counterfoil_model::error::Result;
use counterfoil_model::event::{Action, Pins};
use counterfoil_model::id::{CommitId, abbreviate, sha256};
use counterfoil_model::order::Order;
use counterfoil_model::scope::Scope;
use counterfoil_model::spec::Spec;
use serde_json::json;

use super::diff;
use crate::target::Target;
use crate::{news, target};

const MAX_DIFF_BYTES: usize = 64 * 1024;

/// The target's objects at the paths that orders rely on. Each path is looked up once.
pub(crate) struct Inputs<'a> {
    git: Git,
    target: &'a Target,
    tip: OnceCell<Option<CommitId>>,
    cache: RefCell<BTreeMap<String, Option<String>>>,
}

/// An order as its worker reads it.
#[derive(Debug)]
pub struct OrderView {
    pub order: Order,
    pub body: String,
    /// The ledger commit that contains the text.
    pub commit: CommitId,
    pub changed_inputs: Vec<String>,
    pub diff: String,
    /// The reader is the worker, and the Inputs now count as seen.
    pub repinned: bool,
}

impl<'a> Inputs<'a> {
    pub fn on(ledger: &Ledger, target: &'a Target) -> Self {
        Self { git: ledger.paths.git(), target, tip: OnceCell::new(), cache: RefCell::default() }
    }

    fn tip(&self) -> Result<Option<&CommitId>> {
        if self.tip.get().is_none() {
            let tip = self.target.tip()?;
            self.tip.get_or_init(|| tip);
        }
        Ok(self.tip.get().and_then(Option::as_ref))
    }

    pub fn current(&self, path: &str) -> Result<Option<String>> {
        if let Some(object) = self.cache.borrow().get(path) {
            return Ok(object.clone());
        }
        let object = self.at(self.tip()?.map(CommitId::as_str), path)?;
        self.cache.borrow_mut().insert(path.into(), object.clone());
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
            spec.inputs.iter().map(|path| Ok((path.clone(), self.current(path)?))).collect::<Result<_>>()?;
        Ok(Some(Pins { commit: self.tip()?.cloned(), objects }))
    }

    /// The Inputs that are no longer as pinned.
    pub fn changed(&self, order: &Order) -> Result<Vec<String>> {
        let mut changed = Vec::new();
        for (path, pinned) in order.pins.iter().flat_map(|pins| &pins.objects) {
            changed.extend((self.current(path)? != *pinned).then(|| path.clone()));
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
                && self.at(Some(commit), &path)? == self.current(&path)?;
            stale.extend((!is_own).then_some(path));
        }
        Ok(stale)
    }

    fn diff(&self, order: &Order, paths: &[String]) -> Result<String> {
        let pinned_at = order.pins.as_ref().and_then(|pins| pins.commit.as_deref());
        let Some((old, new)) = pinned_at.zip(self.tip()?) else { return Ok(String::new()) };
        let (Ok(scope), Ok(changes)) = (Scope::new(paths), self.git.changes(Some(old), new)) else {
            let old = abbreviate(old);
            return Ok(format!("The earlier text, at {old}, is no longer in this repository.\n"));
        };
        let files = changes.iter().map(|change| &*change.path).filter(|path| scope.contains(path));
        diff::patch(&self.git, Some(old), new, &files.take(1000).collect::<Vec<_>>(), MAX_DIFF_BYTES)
    }
}

/// Whether the order's own Files overlap an Input.
pub(crate) fn may_change(order: &Order, input: &str) -> bool {
    counterfoil_model::scope::overlap(&order.spec.files, &[input.into()]).is_some()
}

pub fn changed_inputs(ledger: &Ledger, order: &Order) -> Result<Vec<String>> {
    if order.pins.is_none() || order.state.is_over() {
        return Ok(Vec::new());
    }
    Inputs::on(ledger, &target::current(ledger)?).changed(order)
}

/// An order's text from the ledger. Its worker is also shown what changed in the Inputs.
pub fn read(session: &Session, order: Order) -> Result<OrderView> {
    let reader = session.actor()?;
    let commit = session.signed_event(&order.amended.as_ref().unwrap_or(&order.filed).event)?.commit;
    let body = String::from_utf8_lossy(&session.file(&order.text)?).into_owned();
    let target = target::current(session)?;
    let inputs = Inputs::on(session, &target);
    let changed_inputs = if order.state.is_over() { Vec::new() } else { inputs.changed(&order)? };
    let mut view = OrderView { order, body, commit, changed_inputs, diff: String::new(), repinned: false };
    let (order, id) = (&view.order, view.order.id.clone());
    if let Some(pins) = inputs.pin(&order.spec)?.filter(|_| !view.changed_inputs.is_empty()) {
        view.diff = inputs.diff(order, &view.changed_inputs)?;
        // While an order is open to anyone, the reader may not be its eventual worker.
        let is_worker = order.worker().or(order.to.as_ref()) == Some(&reader.name);
        let (intent, repin) = (json!(["read", id]), Action::Repin { order: id, pins });
        let predicted =
            draft::dry_run(session, &reader.name, &|_| Ok(repin.clone())).ok().filter(|_| is_worker);
        if let Some(order) = predicted.and_then(|mut changes| changes.items.pop()?.into_order()) {
            let identity = session.identity_of(&reader)?;
            session.after_output(move |session| {
                append::append(session, &identity, Some(&intent), &|_| Ok(repin.clone())).map(drop)
            })?;
            (view.order, view.repinned) = (order, true);
        }
    }
    news::mark_seen(session, &view.order.clone().into());
    Ok(view)
}
