//! Asking the gate, and signing what it says.

use std::path::PathBuf;

use counterfoil_gate::{Again, Gate, Rules};
use counterfoil_model::error::ErrorCode;
use counterfoil_model::event::{Act, Wish, Work};
use counterfoil_model::id::Id;
use counterfoil_model::order::{Order, State};
use counterfoil_model::scope::Scope;
use counterfoil_model::verdict::{Code, Finding, Judgement, Run};

use super::base::Base;
use super::inputs::Inputs;
use super::receipt;
use crate::error::{Error, Result};
use crate::live::Busy;
use crate::remote::withheld;
use crate::session::Foil;

impl Foil {
    pub(crate) fn with_gate<T>(
        &self,
        ask: impl FnOnce(&Gate) -> Result<T, counterfoil_gate::Error>,
    ) -> Result<T> {
        let _progress = self.someone().and_then(|actor| self.live.join("checking", &actor.name));
        let rules = Rules::of(&self.team()?.policy);
        Ok(ask(&Gate {
            repo: self.site.git(),
            common_dir: self.site.common.clone(),
            slots: self.home.slots(&self.site.ledger()),
            logs: self.site.store().join("logs"),
            secret: self.home.dir.clone(),
            hidden: self.secrets_elsewhere()?,
            rules,
            progress: &|progress| self.console.progress(progress),
        })?)
    }

    /// What lies outside the key folder, and is as secret: members' own keys, and authors' sealed tests.
    pub(crate) fn secrets_elsewhere(&self) -> Result<Vec<PathBuf>> {
        let team = self.team()?;
        let keys = team.members.iter().filter_map(|member| self.keys(&team).own_file(member));
        Ok(keys.chain(self.home.sealed_sources()).collect())
    }

    /// The whole output of a run, if it ran on this machine.
    pub fn log_of(&self, run: &Run) -> Option<PathBuf> {
        let digest = run
            .output_sha256
            .as_ref()
            .filter(|digest| digest.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
        Some(self.site.store().join("logs").join(format!("{digest}.log"))).filter(|path| path.exists())
    }

    /// Gives a verdict on every submitted order that no other process is judging. One that a suspended process
    /// holds is an error.
    pub fn judge_waiting(&self) -> Result<Vec<(Id, Result<Order>)>> {
        let waiting = self.index().orders_in(State::Submitted, usize::MAX)?.into_iter().map(|order| order.id);
        let queued = self.queued_subjects();
        let left = waiting.filter(|id| !self.live.is_running("gate", id.as_str()) && !queued.contains(id));
        let judge = |id: &Id| {
            if self.live.is_busy("gate", id.as_str()) && !self.live.is_running("gate", id.as_str()) {
                let message = format!("no verdict can be given while it is held by {}", self.gate_holder(id));
                return Err(Error::new(ErrorCode::GateCannotTell, message)
                    .hint("resume or end that process; then: foil gate"));
            }
            self.judge(id)
        };
        Ok(left.map(|id| (id.clone(), judge(&id))).collect())
    }

    /// The submitted orders that another process is judging, each with that process.
    pub fn being_judged(&self) -> Result<Vec<(Id, String)>> {
        let waiting = self.index().orders_in(State::Submitted, usize::MAX)?.into_iter().map(|order| order.id);
        let held = waiting.filter(|id| self.live.is_running("gate", id.as_str()));
        Ok(held.map(|id| (id.clone(), self.gate_holder(&id))).collect())
    }

    fn gate_holder(&self, id: &Id) -> String {
        counterfoil_gate::lock_holder(&self.live.path("gate", id.as_str()))
    }

    pub fn judge(&self, id: &Id) -> Result<Order> {
        self.judge_held(id, self.live.begin("gate", id.as_str())?)
    }

    pub(crate) fn judge_held(&self, id: &Id, judging: Busy) -> Result<Order> {
        self.refresh()?;
        let order = self.order(id)?;
        let Some(submission) = order.submission.as_ref().filter(|_| order.state == State::Submitted) else {
            return Ok(order);
        };
        let (gate, work) = (self.gate_hand()?, &submission.work);
        let papers = receipt::Papers { order: self.file(&order.text)?, report: self.report_of(&order)? };
        let judgement = if let Some(mut rejection) = self.verdict_on_withheld(&order, work)? {
            address(&mut rejection.findings, id);
            rejection
        } else {
            self.bring_work(&order)?;
            // Offline the target as it was last seen has to do, and landing checks the merge anyway.
            let _ = self.fetch_target();
            self.bring_large_files(&order)?;
            let base = self.base_of(&order, work, &self.target()?)?;
            let mut judgement = self.findings_on(&order, work, &base, papers.report.as_deref())?;
            withheld::drop_output(&order, work, &mut judgement);
            self.pin(id.as_str(), &work.commit).map(|()| judgement)?
        };
        let written = self.write(&gate, None, &|draft| {
            let receipt = receipt::seal(&order, &papers, &judgement, draft, &self.team()?, &gate)?;
            let receipt = draft.add("outbox", &gate.name, &draft.name(id, "receipt.json"), &receipt);
            Ok(Act::Verdict {
                order: id.clone(),
                submission: submission.number,
                judgement: judgement.clone(),
                receipt,
            })
        });
        drop(judging);
        match written {
            // Another machine's gate was first, with the same submission.
            Err(error)
                if error.code == ErrorCode::WrongState
                    && self
                        .order(id)
                        .is_ok_and(|now| now.verdict.is_some() && now.submissions == order.submissions) =>
            {
                self.order(id)
            }
            Err(error) if matches!(error.code, ErrorCode::CommitMoved | ErrorCode::WrongState) => {
                let message = format!("{id} changed while it was being judged, so the verdict is void");
                Err(Error::new(ErrorCode::OrderMovedDuringVerdict, message).hint(format!("foil log {id}")))
            }
            // It was free when it was looked at. Looked at again, it is a finding.
            Err(error) if error.code == ErrorCode::ProofUsed => self.judge(id),
            written => written.and_then(|_| self.settle(id)),
        }
    }

    pub fn report_of(&self, order: &Order) -> Result<Option<Vec<u8>>> {
        let path = order.submission.as_ref().and_then(|submission| submission.work.report.as_deref());
        path.map(|path| self.file(path)).transpose()
    }

    /// Whether an order's worker wrote it, and if so, the paths of its Files that the operator has agreed to.
    pub(super) fn authorship(&self, order: &Order) -> Result<(bool, Vec<String>)> {
        if order.workers.iter().all(|worker| worker != order.author()) {
            return Ok((false, Vec::new()));
        }
        let team = self.team()?;
        if order.amended.as_ref().unwrap_or(&order.filed).by == team.operator() {
            return Ok((true, order.spec.files.clone()));
        }
        let mut granted = Vec::new();
        for request in self.index().approved_scope(&order.id)? {
            if let (Wish::Scope { paths, .. }, Some(answer)) = (request.wish, request.answer) {
                granted.extend(paths.into_iter().filter(|_| answer.by == team.operator()));
            }
        }
        Ok((true, granted))
    }

    pub(crate) fn findings_on(
        &self,
        order: &Order,
        work: &Work,
        base: &Base,
        report: Option<&[u8]>,
    ) -> Result<Judgement> {
        let (commit, since) = (&*work.commit, base.commit.as_deref());
        let (is_self_written, granted) = self.authorship(order)?;
        let sealed = self.sealed_files(order)?;
        let handed_in = counterfoil_gate::Work {
            sealed: &sealed,
            report,
            foreign: &base.foreign,
            is_self_written,
            granted: &granted,
            ..counterfoil_gate::Work::new(&order.spec, since, commit)
        };
        let mut judgement = self.with_gate(|gate| gate.judge(&handed_in))?;
        judgement.findings.extend(self.tampering_below(order, base, commit)?);
        self.check_proofs(order, &mut judgement, report)?;
        judgement.findings.extend(Inputs::on(self, &self.target()?).finding(order, since, commit)?);
        let may_be_done = matches!(&judgement.findings[..], [only] if only.code == Code::NoChange)
            && work.uncommitted.is_none()
            && self.is_unclaimed_work(order, commit)?;
        for finding in judgement.findings.iter_mut().filter(|_| base.is_on_target && work.since.is_none()) {
            finding.hint += match finding.code {
                Code::OutOfScope if order.spec.is_research() => {
                    "; if those commits are not yours, say that none is: foil submit ID --report FILE --range HEAD..HEAD"
                }
                Code::OutOfScope => {
                    "; if those commits are not yours, name yours: foil submit ID --range A..B"
                }
                Code::NoChange if may_be_done => {
                    "; if you committed it before this claim, name the commits: foil submit ID --range A..B"
                }
                _ => "",
            };
        }
        if !base.is_on_target {
            self.advise_on_landed_paths(&mut judgement.findings, commit)?;
        }
        let is_new = |early: &Finding| judgement.findings.iter().all(|finding| finding.code != early.code);
        let found_at_submission = work.uncommitted.clone().filter(is_new);
        judgement.findings.splice(..0, found_at_submission);
        address(&mut judgement.findings, &order.id);
        address(&mut judgement.notes, &order.id);
        self.mask(judgement)
    }

    /// What stands against judged work on another commit. A test that fails on `base` too is excused, unless
    /// the work had turned it green. Without a `base`, it is the verdict's.
    pub(super) fn findings_again(
        &self,
        order: &Order,
        base: Option<&str>,
        commit: &str,
        why: Again,
    ) -> Result<Vec<Finding>> {
        let (judged, report) =
            (order.verdict.as_ref().map(|verdict| &verdict.judgement), self.report_of(order)?);
        let base = base.or_else(|| judged?.base.as_deref());
        let sealed = self.sealed_files(order)?;
        let work = counterfoil_gate::Work {
            sealed: &sealed,
            report: report.as_deref(),
            fixed: judged.map_or(&[], |judged| &judged.tests.fixed),
            ..counterfoil_gate::Work::new(&order.spec, base, commit)
        };
        self.mask(self.with_gate(|gate| gate.run_again(&work, why))?.findings)
    }

    /// Whether a commit was made since the order, keeps to its Files, and is no other order's.
    fn is_unclaimed_work(&self, order: &Order, commit: &str) -> Result<bool> {
        let options = ["diff-tree", "-r", "-z", "--root", "--name-only", "--format=%ct", commit];
        let listing = String::from_utf8_lossy(&self.site.git().run(&options)?).into_owned();
        let mut fields = listing.split_terminator('\0').map(|field| field.trim_start_matches('\n'));
        let is_recent =
            fields.next().and_then(|time| time.parse().ok()) >= Some(order.filed.time.as_second());
        let files = Scope::new(&order.spec.files).ok().filter(|_| is_recent);
        Ok(files.is_some_and(|files| fields.all(|path| files.contains(path)))
            && !self.commits_of_others(order, order.filed.time)?.contains(commit))
    }
}

/// The gate knows no ids, and writes `ID` in its hints.
pub(super) fn address(findings: &mut [Finding], order: &Id) {
    for finding in findings {
        finding.hint = finding.hint.replace(" ID ", &format!(" {order} "));
        if let Some(start) = finding.hint.strip_suffix(" ID") {
            finding.hint = format!("{start} {order}");
        }
    }
}
