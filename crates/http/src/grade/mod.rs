//! Grades trials by their proofs. What an agent claims only separates `unproven` from `failed`.

mod input;
mod page;
mod requests;
mod table;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap, HashSet};

use counterfoil_model::text;
use counterfoil_proof::{Keyring, ProofError, VerifiedProof, find};
use serde::Serialize;
use strum::VariantArray;

pub use self::input::{NameOrNumber, RoundWindow, RoundsError, SkippedLine, read_rounds};
pub use self::requests::RequestDiff;
use crate::log::LogEntry;

/// Best first: a report with several proofs gets the best verdict that any of them earns.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    strum::Display,
    VariantArray,
    schemars::JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum TrialVerdict {
    Verified,
    Rescued,
    WrongRequest,
    OutOfWindow,
    Replayed,
    Invalid,
    Unproven,
    Failed,
}

#[derive(Debug, Clone, PartialEq, Serialize, schemars::JsonSchema)]
pub struct GradedTrial {
    pub trial: NameOrNumber,
    pub(crate) round: NameOrNumber,
    pub line: usize,
    pub(crate) claimed: bool,
    pub verdict: TrialVerdict,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reason: Option<String>,
    /// Present when the requests that the report lists are not those in the notary's log.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requests_differ: Option<RequestDiff>,
}

/// The counts for one round, or for all.
#[derive(Debug, Clone, PartialEq, Serialize, schemars::JsonSchema)]
pub struct Tally {
    pub trials: usize,
    pub(crate) claimed: usize,
    pub successes: usize,
    /// The share of successes; `None` with no trials.
    pub(crate) rate: Option<f64>,
    /// Wilson's 95% interval for the rate.
    pub(crate) interval: Option<[f64; 2]>,
    pub(crate) verdicts: BTreeMap<TrialVerdict, usize>,
}

#[derive(Debug, Clone, PartialEq, Serialize, schemars::JsonSchema)]
pub struct RoundTally {
    pub(crate) round: NameOrNumber,
    #[serde(flatten)]
    pub(crate) tally: Tally,
}

/// The result of grading. It serialises as the JSON output; `text`, `csv` and `html` give the others.
#[derive(Debug, Clone, PartialEq, Serialize, schemars::JsonSchema)]
pub struct Grades {
    pub trials: Vec<GradedTrial>,
    pub(crate) rounds: Vec<RoundTally>,
    pub total: Tally,
    pub problems: Vec<SkippedLine>,
}

/// One trial after its report has been searched and dropped.
struct SearchedTrial {
    graded: GradedTrial,
    round: usize,
    /// Each with whether it needed repair.
    proofs: Vec<(VerifiedProof, bool)>,
    refused: Option<ProofError>,
}

/// Grades every readable line of `trials`, in time linear in its length.
pub fn grade(trials: &str, rounds: &[RoundWindow], keys: &Keyring, log: Option<&[LogEntry]>) -> Grades {
    let logged = log.map(|entries| requests::LoggedRequests::new(entries, rounds));
    let (mut searched, mut problems) = (Vec::new(), Vec::new());
    let mut copies: HashMap<String, usize> = HashMap::new();
    for trial in input::read_trials(trials, rounds) {
        let trial = match trial {
            Ok(trial) => trial,
            Err(problem) => {
                problems.push(problem);
                continue;
            }
        };
        let search = find(&trial.report, keys);
        for found in search.found.iter().filter(|found| found.proof.trial.is_none()) {
            *copies.entry(found.proof.nonce.clone()).or_default() += 1;
        }
        let graded = GradedTrial {
            requests_differ: logged.as_ref().and_then(|logged| logged.compare(&trial)),
            trial: trial.name,
            round: rounds[trial.round].round.clone(),
            line: trial.line,
            claimed: trial.claimed,
            verdict: if trial.claimed { TrialVerdict::Unproven } else { TrialVerdict::Failed },
            reason: None,
        };
        let proofs = search.found.into_iter().map(|found| (found.proof, found.repaired)).collect();
        searched.push(SearchedTrial { graded, round: trial.round, proofs, refused: search.refused });
    }

    let mut grader = Grader { copies, used: HashSet::new() };
    let mut by_round = vec![Vec::new(); rounds.len()];
    let mut trials = Vec::with_capacity(searched.len());
    for one in searched {
        let round = one.round;
        let graded = grader.grade_trial(one, &rounds[round]);
        by_round[round].push((graded.claimed, graded.verdict));
        trials.push(graded);
    }
    let tallies = rounds.iter().zip(&by_round);
    let rounds = tallies
        .map(|(round, results)| RoundTally { round: round.round.clone(), tally: Tally::count(results) });
    Grades { trials, rounds: rounds.collect(), total: Tally::count(&by_round.concat()), problems }
}

struct Grader {
    /// For each proof that names no trial, how many reports hold it.
    copies: HashMap<String, usize>,
    /// Proofs that have already counted as a success. Rounds may overlap and use the same trial names.
    used: HashSet<String>,
}

impl Grader {
    fn grade_trial(&mut self, searched: SearchedTrial, round: &RoundWindow) -> GradedTrial {
        let SearchedTrial { mut graded, proofs, refused, .. } = searched;
        let name = graded.trial.to_string();
        let verdicts = proofs.iter().map(|(proof, repaired)| match self.reject(proof, &name, round) {
            Some((verdict, reason)) => (verdict, Some(reason), proof),
            None if *repaired => (TrialVerdict::Rescued, None, proof),
            None => (TrialVerdict::Verified, None, proof),
        });
        if let Some((verdict, reason, proof)) = verdicts.min_by_key(|(verdict, ..)| *verdict) {
            if reason.is_none() {
                self.used.insert(proof.nonce.clone());
            }
            (graded.verdict, graded.reason) = (verdict, reason);
        } else if let Some(why) = refused {
            (graded.verdict, graded.reason) = (TrialVerdict::Invalid, Some(why.to_string()));
        }
        graded
    }

    /// Why a valid proof does not count for this trial, if it does not.
    fn reject(
        &self,
        proof: &VerifiedProof,
        trial: &str,
        round: &RoundWindow,
    ) -> Option<(TrialVerdict, String)> {
        use TrialVerdict::{OutOfWindow, Replayed, WrongRequest};
        let shown = |value: &str| text::one_line(value, 80);
        let copies = self.copies.get(&proof.nonce).copied().unwrap_or(1);
        let missed_route = round.expect.as_ref().filter(|route| !route.matches(&proof.method, &proof.path));
        if let Some(owner) = proof.trial.as_deref().filter(|owner| *owner != trial) {
            Some((Replayed, format!("the proof was made for trial {}", shown(owner))))
        } else if copies > 1 {
            Some((Replayed, format!("{copies} reports contain this proof, and it names no trial")))
        } else if !(round.start..=round.end).contains(&proof.timestamp) {
            let side = if proof.timestamp < round.start { "before" } else { "after" };
            Some((OutOfWindow, format!("the proof was made at {}, {side} the round", proof.timestamp)))
        } else if let Some(route) = missed_route {
            let made = shown(&format!("{} {}", proof.method, proof.path));
            Some((WrongRequest, format!("the proof is for {made}, not {}", shown(&route.to_string()))))
        } else {
            let is_used = self.used.contains(&proof.nonce);
            is_used.then(|| (Replayed, "the proof has already counted in another round".to_owned()))
        }
    }
}

impl Tally {
    fn count(results: &[(bool, TrialVerdict)]) -> Self {
        let count = |wanted| results.iter().filter(|(_, verdict)| *verdict == wanted).count();
        let (trials, successes) =
            (results.len(), count(TrialVerdict::Verified) + count(TrialVerdict::Rescued));
        let rate = (trials > 0).then(|| successes as f64 / trials as f64);
        Self {
            trials,
            claimed: results.iter().filter(|(claimed, _)| *claimed).count(),
            successes,
            rate,
            interval: rate.map(|rate| wilson(rate, trials as f64)),
            verdicts: TrialVerdict::VARIANTS.iter().map(|&verdict| (verdict, count(verdict))).collect(),
        }
    }
}

/// Unlike the normal approximation, this keeps a width when every trial, or none, succeeds.
fn wilson(rate: f64, trials: f64) -> [f64; 2] {
    const Z: f64 = 1.959_963_984_540_054;
    let correction = Z * Z / trials;
    let spread = Z * ((rate * (1.0 - rate) + correction / 4.0) / trials).sqrt();
    let end = |spread: f64| ((rate + correction / 2.0 + spread) / (1.0 + correction)).clamp(0.0, 1.0);
    [end(-spread).min(rate), end(spread).max(rate)]
}
