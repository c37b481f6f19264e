//! Concludes the verdict on a submission with the facts that only its ledger knows.

use counterfoil_model::id::{CommitId, Id};
use counterfoil_model::verdict::{CheckStatus, Evaluation, Finding, FindingCode};

use crate::{Gate, Result, Work, findings};

pub struct LedgerFacts<'a> {
    pub order: &'a Id,
    /// The name of the target branch.
    pub target: String,
    pub position: Position,
    /// If the worker could commit to the target below the base: the last trusted commit there, and the commits
    /// after it that belong to other orders.
    pub trusted_ancestor: Option<(CommitId, Vec<CommitId>)>,
    /// For each `receipt:` whose file exists, by its position: the nonce of its proof, or why it has no valid one.
    pub receipts: Vec<(usize, Result<String, String>)>,
    pub stale_inputs: Vec<String>,
    /// What was found in the worker's own checkout when the work was submitted.
    pub found_at_submission: Option<Finding>,
}

/// Where the commit is, relative to the target.
pub enum Position {
    /// On a branch of its own. `tip` is the target's, and is needed only for work that is out of scope.
    Branch { tip: Option<CommitId> },
    /// On the target, and taken to be everything since the claim. `is_unclaimed` says that the commit is within
    /// the order's scope, was made after the order, and belongs to no other order.
    SinceClaim { is_unclaimed: bool },
    /// On the target, in a range that the worker named.
    Range,
}

impl Gate<'_> {
    /// Completes the result of [`Gate::evaluate`]. The facts are read after the checks, which may take long.
    pub fn conclude(&self, work: &Work, mut verdict: Evaluation, facts: LedgerFacts) -> Result<Evaluation> {
        let (order, target) = (facts.order, &facts.target);
        if let Some(((from, foreign), base)) = facts.trusted_ancestor.as_ref().zip(work.base) {
            let mut paths = self.tampered(&Work { base: Some(from), commit: base, foreign, ..*work })?;
            paths
                .retain(|path| self.repo.object(work.commit, path).ok() != self.repo.object(from, path).ok());
            verdict.findings.extend(findings::tampered_on_target(order, target, paths));
        }
        for (index, receipt) in facts.receipts {
            let result = &mut verdict.checks[index];
            match (receipt, &mut result.commit) {
                (Ok(nonce), _) => verdict.proofs.push(nonce),
                (Err(cause), run) => {
                    verdict.findings.push(findings::bad_receipt(&result.check, &cause));
                    run.iter_mut()
                        .for_each(|run| (run.result, run.output) = (CheckStatus::Red, cause.clone()));
                }
            }
        }
        verdict.findings.extend(findings::stale_inputs(order, target, facts.stale_inputs));
        let found = &mut verdict.findings;
        match facts.position {
            Position::SinceClaim { is_unclaimed } => {
                suggest_a_range(work, found, is_unclaimed && facts.found_at_submission.is_none());
            }
            Position::Branch { tip: Some(tip) } => self.suggest_a_merge(work, found, target, &tip)?,
            Position::Branch { tip: None } | Position::Range => {}
        }
        let early = facts.found_at_submission.filter(|early| found.iter().all(|it| it.code != early.code));
        found.splice(..0, early);
        for finding in found.iter_mut().chain(&mut verdict.notes) {
            // The added space lets a final `ID` match too.
            finding.hint = format!("{} ", finding.hint).replace(" ID ", &format!(" {order} "));
            finding.hint.pop();
        }
        Ok(verdict)
    }

    /// A branch that is reused after a squash merge still has the old work, and restoring that would undo it.
    fn suggest_a_merge(
        &self,
        work: &Work,
        found: &mut [Finding],
        target: &str,
        tip: &CommitId,
    ) -> Result<()> {
        let Some(finding) = found.iter_mut().find(|it| it.code == FindingCode::OutOfScope) else {
            return Ok(());
        };
        let mut compare = vec!["diff-tree", "-r", "--quiet", tip.as_str(), work.commit, "--"];
        compare.extend(finding.paths.iter().map(String::as_str));
        if self.repo.run_unchecked(&compare)?.success() {
            finding.hint =
                format!("{target} has that change already: git merge {}, and submit again", tip.short());
        }
        Ok(())
    }
}

/// On a shared target, the commits since the claim may be more or fewer than the worker's own.
fn suggest_a_range(work: &Work, found: &mut [Finding], is_unclaimed: bool) {
    let may_be_done = is_unclaimed && found.len() == 1;
    for finding in found {
        finding.hint += match finding.code {
            FindingCode::OutOfScope if work.spec.is_research() => {
                "; if those commits are not yours, say that none is: foil submit ID --report FILE --range HEAD..HEAD"
            }
            FindingCode::OutOfScope => {
                "; if those commits are not yours, name yours: foil submit ID --range A..B"
            }
            FindingCode::NoChange if may_be_done => {
                "; if you committed it before this claim, name the commits: foil submit ID --range A..B"
            }
            _ => "",
        };
    }
}
