//! Grades trials by their proofs. What an agent claims only separates `unproven` from `failed`.

mod input;
mod page;
mod requests;
mod table;

use std::collections::{BTreeMap, HashMap, HashSet};

use counterfoil_model::text;
pub use input::{Name, Problem, Round, RoundsError, read_rounds};
pub use requests::Difference;
use serde::{Serialize, Serializer};

use super::log::Entry;
use super::{Invalid, Keyring, Verified, find};

/// Best first: a report with several proofs gets the best verdict that any of them earns.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Verified,
    Rescued,
    WrongRequest,
    OutOfWindow,
    Replayed,
    Invalid,
    Unproven,
    Failed,
}

impl Verdict {
    pub(crate) const ALL: [Self; 8] = [
        Self::Verified,
        Self::Rescued,
        Self::WrongRequest,
        Self::OutOfWindow,
        Self::Replayed,
        Self::Invalid,
        Self::Unproven,
        Self::Failed,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Verified => "verified",
            Self::Rescued => "rescued",
            Self::WrongRequest => "wrong-request",
            Self::OutOfWindow => "out-of-window",
            Self::Replayed => "replayed",
            Self::Invalid => "invalid",
            Self::Unproven => "unproven",
            Self::Failed => "failed",
        }
    }

    pub(crate) fn is_success(self) -> bool {
        matches!(self, Self::Verified | Self::Rescued)
    }
}

impl Serialize for Verdict {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(self.as_str())
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Graded {
    pub trial: Name,
    pub(crate) round: Name,
    pub line: usize,
    pub(crate) claimed: bool,
    pub verdict: Verdict,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reason: Option<String>,
    /// Present when the requests that the report lists are not those in the notary's log.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requests_differ: Option<Difference>,
}

/// The counts for one round, or for all.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Tally {
    pub trials: usize,
    pub(crate) claimed: usize,
    pub successes: usize,
    /// The share of successes; `None` with no trials.
    pub(crate) rate: Option<f64>,
    /// Wilson's 95% interval for the rate.
    pub(crate) interval: Option<[f64; 2]>,
    pub(crate) verdicts: BTreeMap<Verdict, usize>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct RoundTally {
    pub(crate) round: Name,
    #[serde(flatten)]
    pub(crate) tally: Tally,
}

/// The result of grading. It serialises as the JSON output; `text`, `csv` and `html` give the others.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Grades {
    pub trials: Vec<Graded>,
    pub(crate) rounds: Vec<RoundTally>,
    pub total: Tally,
    pub problems: Vec<Problem>,
}

/// One trial after its report has been searched and dropped.
struct Searched {
    graded: Graded,
    round: usize,
    /// Each with whether it needed repair.
    proofs: Vec<(Verified, bool)>,
    refused: Option<Invalid>,
}

/// Grades every readable line of `trials`, in time linear in its length.
pub fn grade(trials: &str, rounds: &[Round], keys: &Keyring, log: Option<&[Entry]>) -> Grades {
    let logged = log.map(|entries| requests::Logged::new(entries, rounds));
    let (mut searched, mut problems) = (Vec::new(), Vec::new());
    let mut sharers: HashMap<String, usize> = HashMap::new();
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
            *sharers.entry(found.proof.nonce.clone()).or_default() += 1;
        }
        let graded = Graded {
            requests_differ: logged.as_ref().and_then(|logged| logged.compare(&trial)),
            trial: trial.name,
            round: rounds[trial.round].round.clone(),
            line: trial.line,
            claimed: trial.claimed,
            verdict: if trial.claimed { Verdict::Unproven } else { Verdict::Failed },
            reason: None,
        };
        let proofs = search.found.into_iter().map(|found| (found.proof, found.repaired)).collect();
        searched.push(Searched { graded, round: trial.round, proofs, refused: search.refused });
    }

    let mut judge = Judge { sharers, spent: HashSet::new() };
    let mut by_round = vec![Vec::new(); rounds.len()];
    let mut trials = Vec::with_capacity(searched.len());
    for one in searched {
        let round = one.round;
        let graded = judge.trial(one, &rounds[round]);
        by_round[round].push((graded.claimed, graded.verdict));
        trials.push(graded);
    }
    let tallies = rounds.iter().zip(&by_round);
    let rounds =
        tallies.map(|(round, results)| RoundTally { round: round.round.clone(), tally: Tally::of(results) });
    Grades { trials, rounds: rounds.collect(), total: Tally::of(&by_round.concat()), problems }
}

struct Judge {
    /// For each proof that names no trial, how many reports hold it.
    sharers: HashMap<String, usize>,
    /// Proofs that have earned a success. Rounds may overlap and use the same trial names.
    spent: HashSet<String>,
}

impl Judge {
    fn trial(&mut self, searched: Searched, round: &Round) -> Graded {
        let Searched { mut graded, proofs, refused, .. } = searched;
        let name = graded.trial.to_string();
        let judged =
            proofs.iter().map(|(proof, repaired)| (self.proof(proof, *repaired, &name, round), proof));
        if let Some(((verdict, reason), proof)) = judged.min_by_key(|((verdict, _), _)| *verdict) {
            if verdict.is_success() {
                self.spent.insert(proof.nonce.clone());
            }
            (graded.verdict, graded.reason) = (verdict, reason);
        } else if let Some(why) = refused {
            (graded.verdict, graded.reason) = (Verdict::Invalid, Some(why.to_string()));
        }
        graded
    }

    fn proof(
        &self,
        proof: &Verified,
        repaired: bool,
        trial: &str,
        round: &Round,
    ) -> (Verdict, Option<String>) {
        let shown = |theirs: &str| text::one_line(theirs, 80);
        let sharers = self.sharers.get(&proof.nonce).copied().unwrap_or(1);
        let (verdict, reason) = if let Some(owner) = proof.trial.as_deref().filter(|owner| *owner != trial) {
            (Verdict::Replayed, format!("the proof was made for trial {}", shown(owner)))
        } else if sharers > 1 {
            (Verdict::Replayed, format!("{sharers} reports hold this proof, and it names no trial"))
        } else if !(round.start..=round.end).contains(&proof.timestamp) {
            let side = if proof.timestamp < round.start { "before" } else { "after" };
            (Verdict::OutOfWindow, format!("the proof was made at {}, {side} the round", proof.timestamp))
        } else if let Some(route) =
            round.expect.as_ref().filter(|route| !route.matches(&proof.method, &proof.path))
        {
            let made = shown(&format!("{} {}", proof.method, proof.path));
            (Verdict::WrongRequest, format!("the proof is for {made}, not {}", shown(&route.to_string())))
        } else if self.spent.contains(&proof.nonce) {
            (Verdict::Replayed, "the proof has already counted in another round".to_owned())
        } else {
            return (if repaired { Verdict::Rescued } else { Verdict::Verified }, None);
        };
        (verdict, Some(reason))
    }
}

impl Tally {
    fn of(results: &[(bool, Verdict)]) -> Self {
        let count = |wanted| results.iter().filter(|(_, verdict)| *verdict == wanted).count();
        let (trials, successes) = (results.len(), count(Verdict::Verified) + count(Verdict::Rescued));
        let rate = (trials > 0).then(|| successes as f64 / trials as f64);
        Self {
            trials,
            claimed: results.iter().filter(|(claimed, _)| *claimed).count(),
            successes,
            rate,
            interval: rate.map(|rate| wilson(rate, trials as f64)),
            verdicts: Verdict::ALL.into_iter().map(|verdict| (verdict, count(verdict))).collect(),
        }
    }
}

/// Unlike the normal approximation, this keeps a width when every trial, or none, succeeds.
fn wilson(rate: f64, trials: f64) -> [f64; 2] {
    const Z: f64 = 1.959_963_984_540_054;
    let pull = Z * Z / trials;
    let spread = Z * ((rate * (1.0 - rate) + pull / 4.0) / trials).sqrt();
    let end = |spread: f64| ((rate + pull / 2.0 + spread) / (1.0 + pull)).clamp(0.0, 1.0);
    [end(-spread).min(rate), end(spread).max(rate)]
}
