//! Drift is a difference between what a site tells agents and what it does.
//!
//! A route that has left the manifests but still answers shows up in neither a diff nor a test of what
//! is listed. It takes memory (a baseline, or the notary's log) and a live probe. No file is touched here.

mod manifest;
mod site;
mod survey;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use counterfoil_proof::Route;
use counterfoil_proof::log::Entry;
use serde::{Deserialize, Serialize};
use site::Life;
use survey::Survey;

use crate::Error;

/// The site to check.
#[derive(Debug, Clone)]
pub struct Options {
    /// The site, a folder on it, or one manifest at an unusual path.
    pub url: String,
    /// PEM certificates to trust beside the usual ones.
    pub ca_file: Option<PathBuf>,
    /// For each request.
    pub timeout: Duration,
}

/// What a site listed and answered when someone accepted it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Baseline {
    /// The routes of each manifest, by its path.
    pub manifests: BTreeMap<String, BTreeSet<Route>>,
    /// Routes that a probe could see, with the path that was probed. Their silence later means something.
    pub(crate) answered: BTreeMap<Route, String>,
    /// Routes that are in use and are meant to be in no manifest.
    pub(crate) unlisted: BTreeSet<Route>,
}

/// A kind of drift.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Code {
    /// An accepted manifest is gone or unreadable, or the site has none.
    ManifestMissing,
    /// It answers, but is not listed.
    Undeclared,
    /// It is listed, but does not answer.
    Dead,
}

impl Code {
    /// Its name in output.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::ManifestMissing => "manifest-missing",
            Self::Undeclared => "undeclared",
            Self::Dead => "dead",
        }
    }
}

impl Serialize for Code {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(self.as_str())
    }
}

/// One difference. Its texts come partly from the site, so make them inert before showing them.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Finding {
    /// The kind.
    pub code: Code,
    /// The route, or the manifest's path.
    pub subject: String,
    /// What was seen.
    pub message: String,
}

/// A route of which safe requests could not tell whether it answers.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Unchecked {
    /// The route.
    pub route: Route,
    /// Whether it has left a manifest since the baseline, and so may be undeclared.
    pub dropped: bool,
    /// What was seen.
    pub message: String,
}

/// The result of a check.
#[derive(Debug, Clone, Serialize)]
pub struct Report {
    /// The differences.
    pub findings: Vec<Finding>,
    /// What could not be told.
    pub unchecked: Vec<Unchecked>,
    /// The paths of the manifests that were read.
    pub manifests: Vec<String>,
    /// How many routes were probed.
    pub routes: usize,
    /// How many links lead to other origins, and were not followed.
    pub elsewhere: usize,
    #[serde(skip)]
    current: Baseline,
}

impl Options {
    /// The URL in one spelling, to file a baseline under.
    pub fn site(&self) -> Result<String, Error> {
        crate::client::Origin::parse(&self.url)
            .map(|origin| origin.to_string().to_ascii_lowercase() + &origin.base)
    }
}

/// Compares the site's manifests with `baseline`, the notary's `log` and safe probes.
pub fn check(options: &Options, baseline: &Baseline, log: &[Entry]) -> Result<Report, Error> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let survey = runtime.block_on(Survey::take(options, baseline, log))?;
    let mut report = Report {
        findings: Vec::new(),
        unchecked: Vec::new(),
        manifests: survey.manifests.keys().cloned().collect(),
        routes: survey.routes.len(),
        elsewhere: survey.manifests.values().map(|manifest| manifest.elsewhere).sum(),
        current: Baseline { unlisted: baseline.unlisted.clone(), ..Baseline::default() },
    };
    for (path, manifest) in &survey.manifests {
        report.current.manifests.insert(path.clone(), manifest.routes.keys().cloned().collect());
    }
    for (path, why) in &survey.missing {
        report.find(Code::ManifestMissing, path, why.clone());
    }
    for (route, probed) in &survey.routes {
        report.judge(route, probed, &survey, baseline);
    }
    report.findings.sort();
    Ok(report)
}

impl Report {
    /// The baseline that takes the site as it is. Dead routes and broken manifests stay findings.
    pub fn accept(&mut self) -> Baseline {
        let broken = |finding: &Finding| finding.message.contains(manifest::BROKEN);
        self.findings.retain(|finding| finding.code == Code::Dead || broken(finding));
        self.unchecked.retain(|route| !route.dropped);
        self.current.clone()
    }

    fn find(&mut self, code: Code, subject: &impl ToString, message: String) {
        self.findings.push(Finding { code, subject: subject.to_string(), message });
    }

    fn judge(&mut self, route: &Route, probed: &survey::Probed, survey: &Survey, baseline: &Baseline) {
        let listing = survey.listing(route);
        // Agents read one manifest, so a route that left it is lost to them even while another lists it.
        let left = baseline.manifests.iter().filter(|(path, routes)| {
            routes.contains(route)
                && !listing.contains(&path.as_str())
                && (listing.is_empty() || survey.manifests.contains_key(*path))
        });
        let left = left.map(|(path, _)| path.as_str()).collect::<Vec<_>>().join(" and ");
        // An agent will GET a link in a page, unless something says that it takes another method.
        let is_link = || listing.iter().any(|path| path.ends_with(".txt")) && !survey.has_method_for(route);
        let life = match probed.life.clone() {
            Life::NotFound(seen) | Life::Fallback(seen) if baseline.answered.contains_key(route) => {
                Life::Gone(format!("{seen}, though it answered when the baseline was accepted"))
            }
            Life::NotFound(seen) if !probed.guessed && (survey.reveals_paths || is_link()) => {
                Life::Gone(seen)
            }
            Life::NotFound(_) | Life::Fallback(_) | Life::Unknown(_) if probed.last_call_succeeded => {
                Life::Answers("its last call in the notary's log succeeded".into())
            }
            life => life,
        };
        if matches!(probed.life, Life::Answers(_))
            || matches!(life, Life::Gone(_)) && baseline.answered.contains_key(route) && !listing.is_empty()
        {
            self.current.answered.insert(route.clone(), probed.path.clone());
        }
        match life {
            Life::Answers(seen) if !left.is_empty() => {
                self.find(
                    Code::Undeclared,
                    route,
                    format!("no longer in {left}, but it still answers: {seen}"),
                );
            }
            Life::Answers(seen) if listing.is_empty() => {
                self.find(Code::Undeclared, route, format!("in the notary's log but in no manifest: {seen}"));
            }
            Life::Gone(seen) if !listing.is_empty() => {
                self.find(Code::Dead, route, format!("listed in {}, but {seen}", listing.join(" and ")));
            }
            Life::NotFound(message) | Life::Fallback(message) | Life::Unknown(message) => {
                self.unchecked.push(Unchecked { route: route.clone(), dropped: !left.is_empty(), message });
            }
            Life::Answers(_) | Life::Gone(_) => {}
        }
        if listing.is_empty() {
            self.current.unlisted.extend(probed.last_call_succeeded.then(|| route.clone()));
        }
    }
}
