//! Drift is a difference between what a site tells agents and what it does.
//!
//! A route that has left the manifests but still answers is missed by a test of what is listed. Finding it
//! takes a record (a baseline, or the notary's log) and a live probe.

mod manifest;
mod probe;
mod survey;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use counterfoil_proof::Route;
use serde::{Deserialize, Serialize};

use self::probe::Liveness;
use self::survey::Survey;
use crate::Error;
use crate::log::LogEntry;

/// The site to check.
#[derive(Debug, Clone)]
pub struct DriftOptions {
    /// The site, a folder on it, or one manifest at an unusual path.
    pub url: String,
    /// PEM certificates to trust beside the usual ones.
    pub ca_file: Option<PathBuf>,
    /// For each request.
    pub timeout: Duration,
}

/// What a site listed and answered when someone accepted it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DriftBaseline {
    /// The routes of each manifest, by its path.
    pub manifests: BTreeMap<String, BTreeSet<Route>>,
    /// Routes that answered a probe, with the path that was probed. If one stops answering, it is gone.
    pub(crate) answered: BTreeMap<Route, String>,
    /// Routes that are in use and are meant to be in no manifest.
    pub(crate) unlisted: BTreeSet<Route>,
}

/// The baseline file: a baseline for each site, by its normalised URL.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct BaselineFile(BTreeMap<String, DriftBaseline>);

impl BaselineFile {
    pub fn get(&self, site: &str) -> Option<&DriftBaseline> {
        self.0.get(site)
    }

    /// Takes the report as the site's baseline. Returns false, and changes nothing, if no manifest was read.
    pub fn accept(&mut self, site: &str, report: &mut DriftReport) -> bool {
        let has_manifest = !report.manifests.is_empty();
        self.0.extend(has_manifest.then(|| (site.to_owned(), report.accept())));
        has_manifest
    }

    /// Replaces the file atomically.
    pub fn save(&self, path: &Path) -> io::Result<()> {
        let folder = path.parent().unwrap_or(Path::new("."));
        let mut file =
            tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
        writeln!(file, "{:#}", serde_json::json!(self))?;
        file.as_file().sync_all()?;
        Ok(file.persist(path).map(drop)?)
    }
}

/// A kind of drift.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display, schemars::JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum DriftKind {
    /// An accepted manifest is gone or unreadable, or the site has none.
    ManifestMissing,
    /// It answers, but is not listed.
    Undeclared,
    /// It is listed, but does not answer.
    Dead,
}

/// One difference. Its text comes partly from the site, so sanitise it before showing it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, schemars::JsonSchema)]
pub struct DriftFinding {
    pub code: DriftKind,
    /// The route, or the manifest's path.
    pub subject: String,
    pub message: String,
    /// Accepting a new baseline does not resolve it.
    #[serde(skip)]
    needs_fix: bool,
}

/// A route for which GET and OPTIONS could not show whether it answers.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, schemars::JsonSchema)]
pub struct UncheckedRoute {
    pub route: Route,
    /// Whether it has left a manifest since the baseline, and so may be undeclared.
    pub dropped: bool,
    pub message: String,
}

/// The result of a check.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct DriftReport {
    pub findings: Vec<DriftFinding>,
    pub unchecked: Vec<UncheckedRoute>,
    /// The paths of the manifests that were read.
    pub manifests: Vec<String>,
    /// How many routes were probed.
    pub routes: usize,
    /// How many links lead to other origins, and were not followed.
    pub elsewhere: usize,
    #[serde(skip)]
    current: DriftBaseline,
}

impl DriftOptions {
    /// The normalised URL, which is the key of the site's baseline.
    pub fn site(&self) -> Result<String, Error> {
        crate::origin::Origin::parse(&self.url)
            .map(|origin| origin.to_string().to_ascii_lowercase() + &origin.base)
    }
}

/// Compares the site's manifests with `baseline`, the notary's `log` and safe probes.
pub fn check(
    options: &DriftOptions,
    baseline: &DriftBaseline,
    log: &[LogEntry],
) -> Result<DriftReport, Error> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let survey = runtime.block_on(Survey::run(options, baseline, log))?;
    let mut report = DriftReport {
        findings: Vec::new(),
        unchecked: Vec::new(),
        manifests: survey.manifests.keys().cloned().collect(),
        routes: survey.routes.len(),
        elsewhere: survey.manifests.values().map(|manifest| manifest.elsewhere).sum(),
        current: DriftBaseline { unlisted: baseline.unlisted.clone(), ..DriftBaseline::default() },
    };
    for (path, manifest) in &survey.manifests {
        report.current.manifests.insert(path.clone(), manifest.routes.keys().cloned().collect());
    }
    let code = DriftKind::ManifestMissing;
    for (path, error) in &survey.missing {
        let (message, needs_fix) = (format!("agents cannot read it: {error}"), error.is_syntax_error());
        report.findings.push(DriftFinding { code, subject: path.clone(), message, needs_fix });
    }
    if let Some(folder) = &survey.empty_folder {
        let message = format!("found none of {}", survey::USUAL_PATHS.join(", "));
        report.findings.push(DriftFinding { code, subject: folder.clone(), message, needs_fix: false });
    }
    for route in survey.routes.keys() {
        report.evaluate_route(route, &survey, baseline);
    }
    report.findings.sort();
    Ok(report)
}

impl DriftReport {
    /// A route has left a manifest, and probes cannot show whether it still answers.
    pub fn is_inconclusive(&self) -> bool {
        self.unchecked.iter().any(|route| route.dropped)
    }

    /// Only such a report clears a site's alarm.
    pub fn is_clean(&self) -> bool {
        self.findings.is_empty() && !self.is_inconclusive()
    }

    /// Whether the manifests differ from the baseline or the log, as opposed to listing dead routes.
    pub fn has_manifest_change(&self) -> bool {
        self.is_inconclusive() || self.findings.iter().any(|finding| finding.code != DriftKind::Dead)
    }

    /// A baseline that matches the site as it is. Dead routes and manifests with syntax errors stay findings.
    pub fn accept(&mut self) -> DriftBaseline {
        self.findings.retain(|finding| finding.needs_fix);
        self.unchecked.retain(|route| !route.dropped);
        self.current.clone()
    }

    fn add_route(&mut self, code: DriftKind, route: &Route, message: String) {
        let needs_fix = code == DriftKind::Dead;
        self.findings.push(DriftFinding { code, subject: route.to_string(), message, needs_fix });
    }

    fn evaluate_route(&mut self, route: &Route, survey: &Survey, baseline: &DriftBaseline) {
        let probed = &survey.routes[route];
        let listing = survey.listing(route);
        // Agents read one manifest, so a route that left it is lost to them even while another lists it.
        let dropped_from = baseline.manifests.iter().filter(|(path, routes)| {
            routes.contains(route)
                && !listing.contains(&path.as_str())
                && (listing.is_empty() || survey.manifests.contains_key(*path))
        });
        let dropped_from = dropped_from.map(|(path, _)| path.as_str()).collect::<Vec<_>>().join(" and ");
        // An agent will GET a link in a page, unless something says that it takes another method.
        let is_link = || listing.iter().any(|path| path.ends_with(".txt")) && !survey.has_method_for(route);
        let liveness = match probed.liveness.clone() {
            Liveness::NotFound(evidence) | Liveness::Fallback(evidence)
                if baseline.answered.contains_key(route) =>
            {
                Liveness::Gone(format!("{evidence}, though it answered when the baseline was accepted"))
            }
            Liveness::NotFound(evidence) if !probed.guessed && (survey.reveals_paths || is_link()) => {
                Liveness::Gone(evidence)
            }
            Liveness::NotFound(_) | Liveness::Fallback(_) | Liveness::Unknown(_)
                if probed.last_call_succeeded =>
            {
                Liveness::Answers("its last call in the notary's log succeeded".into())
            }
            liveness => liveness,
        };
        if matches!(probed.liveness, Liveness::Answers(_))
            || matches!(liveness, Liveness::Gone(_))
                && baseline.answered.contains_key(route)
                && !listing.is_empty()
        {
            self.current.answered.insert(route.clone(), probed.path.clone());
        }
        match liveness {
            Liveness::Answers(evidence) if !dropped_from.is_empty() => {
                let message = format!("no longer in {dropped_from}, but it still answers: {evidence}");
                self.add_route(DriftKind::Undeclared, route, message);
            }
            Liveness::Answers(evidence) if listing.is_empty() => {
                let message = format!("in the notary's log but in no manifest: {evidence}");
                self.add_route(DriftKind::Undeclared, route, message);
            }
            Liveness::Gone(evidence) if !listing.is_empty() => {
                let message = format!("listed in {}, but {evidence}", listing.join(" and "));
                self.add_route(DriftKind::Dead, route, message);
            }
            Liveness::NotFound(message) | Liveness::Fallback(message) | Liveness::Unknown(message) => {
                let dropped = !dropped_from.is_empty();
                self.unchecked.push(UncheckedRoute { route: route.clone(), dropped, message });
            }
            Liveness::Answers(_) | Liveness::Gone(_) => {}
        }
        if listing.is_empty() {
            self.current.unlisted.extend(probed.last_call_succeeded.then(|| route.clone()));
        }
    }
}
