//! Gathers the evidence for drift: the current manifests, and a probe of each route.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use counterfoil_proof::Route;
use futures_util::{StreamExt, stream};

use super::manifest::{self, Manifest, ManifestError};
use super::probe::{Liveness, PROBE_TRIAL, Prober};
use super::{DriftBaseline, DriftOptions};
use crate::error::{Error, FetchError};
use crate::log::LogEntry;
use crate::origin::has_dot_segment;

pub(super) const USUAL_PATHS: [&str; 8] = [
    "/openapi.json",
    "/openapi.yaml",
    "/openapi.yml",
    "/swagger.json",
    "/v3/api-docs",
    "/.well-known/openapi.json",
    "/llms.txt",
    "/.well-known/agents.json",
];
const MAX_LINKED_MANIFESTS: usize = 32;
const MAX_PROBES: usize = 5000;
const CONCURRENT_PROBES: usize = 4;

pub(super) struct ProbedRoute {
    pub path: String,
    /// The path fills a template with a value that may not exist.
    pub guessed: bool,
    pub liveness: Liveness,
    pub last_call_succeeded: bool,
}

#[derive(Default)]
pub(super) struct Survey {
    pub manifests: BTreeMap<String, Manifest>,
    /// Manifests that should be there, each with what is wrong.
    pub missing: BTreeMap<String, ManifestError>,
    /// The folder that was searched, if the site has no manifest at all.
    pub empty_folder: Option<String>,
    pub routes: BTreeMap<Route, ProbedRoute>,
    pub reveals_paths: bool,
}

/// The path with `1` for each template.
fn fill_templates(path: &str) -> String {
    let mut pieces = path.split('{');
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |path, piece| path + "1" + piece.split_once('}').map_or(piece, |(_, after)| after))
}

/// Whether an agent that read `listed` would know of `route`. Renaming a parameter changes nothing.
fn covers(listed: &Route, route: &Route) -> bool {
    let same_method = listed.method.is_none() || route.method.is_none() || listed.method == route.method;
    same_method && listed.matches_path(&route.path)
}

/// A logged call as a route, with ids folded so that a thousand users are one finding.
fn route_of_call(entry: &LogEntry) -> Option<Route> {
    let is_id = |segment: &str| {
        let hex = segment.len() >= 16 && segment.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
        hex || !segment.is_empty() && segment.bytes().all(|byte| byte.is_ascii_digit())
    };
    let segments: Vec<_> =
        entry.path.split('/').map(|segment| if is_id(segment) { "{id}" } else { segment }).collect();
    format!("{} {}", entry.method, segments.join("/").replace('*', "%2A")).parse().ok()
}

impl Survey {
    pub async fn run(
        options: &DriftOptions,
        baseline: &DriftBaseline,
        log: &[LogEntry],
    ) -> Result<Self, Error> {
        let prober = Prober::connect(options).await?;
        let mut survey = Self::default();
        survey.read_manifests(&prober, baseline).await?;
        if let Some(path) = survey.manifests.keys().next() {
            survey.reveals_paths = prober.reveals_paths(path).await;
        }
        survey.choose_routes(baseline, log);
        survey.probe(&prober).await;
        Ok(survey)
    }

    /// The manifests that list the route now.
    pub fn listing(&self, route: &Route) -> Vec<&str> {
        let lists = |manifest: &Manifest| {
            manifest.routes.contains_key(route) || manifest.routes.keys().any(|listed| covers(listed, route))
        };
        self.manifests.iter().filter(|(_, manifest)| lists(manifest)).map(|(path, _)| path.as_str()).collect()
    }

    /// Whether some entry says which method this path takes.
    pub fn has_method_for(&self, route: &Route) -> bool {
        self.routes.keys().any(|other| other.method.is_some() && other.matches_path(&route.path))
    }

    async fn read_manifests(&mut self, prober: &Prober, baseline: &DriftBaseline) -> Result<(), Error> {
        let base = &prober.origin.base;
        let given = Some(base.clone())
            .filter(|base| [".json", ".yaml", ".yml", ".txt"].iter().any(|end| base.ends_with(end)));
        let folder = if given.is_some() { "" } else { base };
        let expected: BTreeSet<_> = baseline.manifests.keys().cloned().chain(given).collect();
        let usual = USUAL_PATHS.iter().flat_map(|path| [format!("{folder}{path}"), (*path).to_owned()]);
        let mut known: BTreeSet<_> = expected.iter().cloned().chain(usual).collect();
        let (mut queue, max_known) = (VecDeque::from_iter(known.clone()), known.len() + MAX_LINKED_MANIFESTS);
        let (mut outage, mut unreadable) = (None, Vec::new());
        while let Some(path) = queue.pop_front() {
            let unreachable = |error| Error::Unreachable(format!("{}{path}", prober.origin), error);
            let reply = prober.fetch(&path).await.map_err(unreachable)?;
            let read = match (reply.status, &reply.body) {
                (429 | 502..=504, _) => {
                    let error = unreachable(FetchError::Status(reply.status));
                    if expected.contains(&path) {
                        return Err(error);
                    }
                    outage = Some(error);
                    continue;
                }
                (200, None) => return Err(unreachable(FetchError::Incomplete)),
                (200, Some(body)) => manifest::read(&prober.origin, &path, body),
                (300..400, _) => Err(ManifestError::OtherOrigin),
                (status, _) => Err(ManifestError::Status(status)),
            };
            let is_specific = reply.status == 200 && !prober.is_catch_all(&reply);
            match read {
                Ok(manifest) if is_specific || !manifest.routes.is_empty() => {
                    let linked = manifest.routes.keys().map(|route| &route.path);
                    for path in linked.filter(|path| manifest::has_manifest_name(path)) {
                        if known.len() < max_known && !path.contains('{') && known.insert(path.clone()) {
                            queue.push_back(path.clone());
                        }
                    }
                    self.manifests.insert(path, manifest);
                }
                // A file at a usual path need not be a manifest. It is reported if the site has no other.
                Err(error) if is_specific && !expected.contains(&path) => unreadable.push((path, error)),
                read if expected.contains(&path) => {
                    self.missing.insert(path, read.err().unwrap_or(ManifestError::CatchAll));
                }
                _ => {}
            }
        }
        let none_read = self.manifests.is_empty();
        self.missing.extend(unreadable.into_iter().filter(|(_, error)| none_read || error.is_syntax_error()));
        if none_read && self.missing.is_empty() {
            outage.map_or(Ok(()), Err)?;
            self.empty_folder = Some(format!("{folder}/"));
        }
        Ok(())
    }

    fn choose_routes(&mut self, baseline: &DriftBaseline, log: &[LogEntry]) {
        let mut examples: BTreeMap<Route, Option<String>> = BTreeMap::new();
        examples.extend(baseline.manifests.values().flatten().map(|route| (route.clone(), None)));
        for (route, example) in self.manifests.values().flat_map(|manifest| &manifest.routes) {
            let slot = examples.entry(route.clone()).or_default();
            *slot = slot.take().or(example.clone());
        }
        let mut last_calls = BTreeMap::new();
        for (at, entry) in log.iter().enumerate() {
            // Other statuses say more about the caller than about the route.
            let is_informative = matches!(entry.status, 200..300 | 404 | 405 | 410);
            let is_internal =
                entry.trial.as_deref() == Some(PROBE_TRIAL) || entry.path.starts_with("/.well-known/");
            let is_call = !is_internal && !matches!(&*entry.method, "HEAD" | "OPTIONS");
            if is_informative && is_call && !has_dot_segment(&entry.path) {
                last_calls.insert((&entry.method, &entry.path), (at, entry));
            }
        }
        let mut calls: Vec<_> = last_calls.into_values().collect();
        calls.sort_by_key(|(at, _)| std::cmp::Reverse(*at));
        let successes = || calls.iter().map(|(_, entry)| *entry).filter(|entry| entry.status < 300);

        // Pages and assets are not expected in a manifest; calls that gave JSON or changed something are.
        let known_routes: Vec<_> = examples.keys().chain(&baseline.unlisted).cloned().collect();
        for entry in successes().filter(|entry| entry.json || entry.method != "GET") {
            let is_manifest = self.manifests.contains_key(&entry.path)
                || self.missing.contains_key(&entry.path)
                || self.empty_folder.as_ref() == Some(&entry.path);
            if !is_manifest && !known_routes.iter().any(|route| route.matches(&entry.method, &entry.path)) {
                examples.extend(route_of_call(entry).map(|route| (route, Some(entry.path.clone()))));
            }
        }
        for (route, example) in examples {
            let call = successes().find(|entry| route.matches(&entry.method, &entry.path));
            let known =
                call.map(|entry| entry.path.clone()).or(baseline.answered.get(&route).cloned()).or(example);
            let path =
                known.filter(|path| route.matches_path(path)).unwrap_or_else(|| fill_templates(&route.path));
            let liveness = Liveness::Unknown(format!("only {MAX_PROBES} routes are probed"));
            let guessed = route.path.contains(['{', '*']);
            self.routes
                .insert(route, ProbedRoute { path, guessed, liveness, last_call_succeeded: call.is_some() });
        }
    }

    async fn probe(&mut self, prober: &Prober) {
        let routes = stream::iter(self.routes.iter_mut().take(MAX_PROBES).rev());
        let probes = routes.for_each_concurrent(CONCURRENT_PROBES, |(route, probed)| async move {
            probed.liveness = prober.check_route(route, &probed.path, probed.guessed).await;
        });
        probes.await;
    }
}
