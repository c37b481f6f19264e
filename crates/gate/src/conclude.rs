//! Concludes the verdict on a submission with the facts that only its ledger knows.

use counterfoil_model::id::{CommitId, Id};
use counterfoil_model::log::OrLog;
use counterfoil_model::verdict::{CheckStatus, Evaluation, Finding, FindingCode};

use crate::findings::{self, for_check};
use crate::{Gate, Result, Work};

const SAVE_RECEIPT: &str =
    "call the service through its notary, save the whole reply in that file, and submit again";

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
    /// On the target, and taken to be everything since the claim. `is_unclaimed` means that the commit is within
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
            let object = |commit, path: &str| self.repo.object(commit, path).or_log("look up a path");
            paths.retain(|path| object(work.commit, path) != object(from, path));
            let message = format!(
                "files that the checks depend on were changed on {target} since the claim, by no order: {}",
                findings::listed(&paths)
            );
            let hint = format!(
                "revert it on {target}; if the change is intended, the order's author accepts it: foil amend {order} FILE"
            );
            let finding = Finding::new(FindingCode::CheckTampered, message, hint).with_paths(paths);
            verdict.findings.extend((!finding.paths.is_empty()).then_some(finding));
        }
        for (index, receipt) in facts.receipts {
            let result = &mut verdict.checks[index];
            match receipt {
                Ok(nonce) => verdict.proofs.push(nonce),
                Err(cause) => {
                    let message = format!("{} failed: {cause}", result.check);
                    let finding = for_check(&result.check, FindingCode::CheckFailed, message, SAVE_RECEIPT);
                    verdict.findings.push(finding);
                    if let Some(run) = &mut result.commit {
                        (run.result, run.output) = (CheckStatus::Red, cause);
                    }
                }
            }
        }
        verdict.findings.extend(findings::stale_inputs(order, target, facts.stale_inputs));
        let found = &mut verdict.findings;
        match facts.position {
            Position::SinceClaim { is_unclaimed } => {
                suggest_range(work, found, is_unclaimed && facts.found_at_submission.is_none());
            }
            Position::Branch { tip: Some(tip) } => self.suggest_merge(work, found, target, &tip)?,
            Position::Branch { tip: None } | Position::Range => {}
        }
        let earlier =
            facts.found_at_submission.filter(|earlier| found.iter().all(|it| it.code != earlier.code));
        found.splice(..0, earlier);
        for finding in found.iter_mut().chain(&mut verdict.notes) {
            // Only in these commands: a hint may also quote a path that contains `ID`.
            for command in ["foil halt", "foil submit"] {
                finding.hint = finding.hint.replace(&format!("{command} ID"), &format!("{command} {order}"));
            }
        }
        Ok(verdict)
    }

    /// A branch that is reused after a squash merge still has the old work, and restoring that would undo it.
    fn suggest_merge(&self, work: &Work, found: &mut [Finding], target: &str, tip: &CommitId) -> Result<()> {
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
fn suggest_range(work: &Work, found: &mut [Finding], is_unclaimed: bool) {
    let may_be_done = is_unclaimed && found.len() == 1;
    for finding in found {
        finding.hint += match finding.code {
            FindingCode::OutOfScope if work.spec.is_research() => {
                "; if those commits are not yours, submit an empty range: foil submit ID --report FILE --range HEAD..HEAD"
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
