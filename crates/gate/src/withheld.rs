//! Verdicts on work that is withheld from the remote, because it changes files outside its scope.
//!
//! Such a file is often a secret, and neither a push nor a recorded verdict can be taken back.

use counterfoil_model::describe;
use counterfoil_model::id::{CommitId, Id};
use counterfoil_model::spec::Spec;
use counterfoil_model::text::one_line;
use counterfoil_model::verdict::{Evaluation, Finding, FindingCode, TestSummary};

/// The verdict of a gate that cannot fetch the commit. It can only be a rejection, and no check runs.
pub fn rejection(spec: &Spec, commit: &CommitId, reason: &Finding) -> Evaluation {
    let (changed, findings) = (reason.paths.clone(), vec![reason.clone()]);
    Evaluation { changed_total: changed.len(), changed, findings, ..Evaluation::empty(commit, spec.checks()) }
}

/// Removes everything that the checks printed from a verdict, since it may quote the withheld files.
pub fn redact(verdict: &mut Evaluation, order: &Id) {
    for result in &mut verdict.checks {
        result.commit.iter_mut().chain(&mut result.base).for_each(|run| run.output.clear());
    }
    verdict.notes.clear();
    verdict.tests = TestSummary { counts: verdict.tests.counts, ..TestSummary::default() };
    for finding in &mut verdict.findings {
        finding.output.clear();
        if finding.needs_operator() {
            finding.message = format!("the work {}", describe::halt(std::slice::from_ref(finding)));
        }
        // Their messages and hints are derived from the output too.
        if matches!(finding.code, FindingCode::CheckFailed | FindingCode::CheckBroken) {
            let check = one_line(finding.check.as_deref().unwrap_or("a check"), 200);
            finding.message =
                format!("{check} did not pass; the output of work outside its Files is not recorded");
            finding.hint = format!("foil check {order} shows the output");
        }
    }
}
