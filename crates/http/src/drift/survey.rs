//! Gathers the facts that drift is judged by: the manifests as they are now, and a probe of each route.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use counterfoil_proof::Route;
use counterfoil_proof::log::Entry;
use tokio::task::JoinSet;

use super::manifest::{self, Manifest};
use super::site::{Life, PROBE_TRIAL, Site};
use super::{Baseline, Options};
use crate::Error;
use crate::client::has_dot_segment;

const USUAL_PATHS: [&str; 8] = [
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
const PROBES_AT_ONCE: usize = 4;

pub(super) struct Probed {
    pub path: String,
    /// The path fills a template with a value that may name nothing.
    pub guessed: bool,
    pub life: Life,
    pub last_call_succeeded: bool,
}

#[derive(Default)]
pub(super) struct Survey {
    pub manifests: BTreeMap<String, Manifest>,
    /// Manifests that should be there, each with what is wrong.
    pub missing: BTreeMap<String, String>,
    pub routes: BTreeMap<Route, Probed>,
    pub reveals_paths: bool,
}

/// The path with `1` for each template.
fn guess(path: &str) -> String {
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
fn called(entry: &Entry) -> Option<Route> {
    let is_id = |segment: &str| {
        let hex = segment.len() >= 16 && segment.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
        hex || !segment.is_empty() && segment.bytes().all(|byte| byte.is_ascii_digit())
    };
    let segments: Vec<_> =
        entry.path.split('/').map(|segment| if is_id(segment) { "{id}" } else { segment }).collect();
    format!("{} {}", entry.method, segments.join("/").replace('*', "%2A")).parse().ok()
}

impl Survey {
    pub async fn take(options: &Options, baseline: &Baseline, log: &[Entry]) -> Result<Self, Error> {
        let site = Arc::new(Site::open(options).await?);
        let mut survey = Self::default();
        survey.read_manifests(&site, baseline).await?;
        if let Some(path) = survey.manifests.keys().next() {
            survey.reveals_paths = site.reveals_paths(path).await;
        }
        survey.choose_routes(baseline, log);
        survey.probe(&site).await;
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

    async fn read_manifests(&mut self, site: &Site, baseline: &Baseline) -> Result<(), Error> {
        let base = &site.origin.base;
        let given = Some(base.clone())
            .filter(|base| [".json", ".yaml", ".yml", ".txt"].iter().any(|end| base.ends_with(end)));
        let folder = if given.is_some() { "" } else { base };
        let expected: BTreeSet<_> = baseline.manifests.keys().cloned().chain(given).collect();
        let usual = USUAL_PATHS.iter().flat_map(|path| [format!("{folder}{path}"), (*path).to_owned()]);
        let mut known: BTreeSet<_> = expected.iter().cloned().chain(usual).collect();
        let (mut queue, room) = (VecDeque::from_iter(known.clone()), known.len() + MAX_LINKED_MANIFESTS);
        let (mut outage, mut unreadable) = (None, Vec::new());
        while let Some(path) = queue.pop_front() {
            let unreachable = |why| Error::Unreachable(format!("{}{path}", site.origin), why);
            let answer = site.fetch(&path).await.map_err(unreachable)?;
            let read = match (answer.status, &answer.body) {
                (429 | 502..=504, _) => {
                    let error = unreachable(format!("it gave {}", answer.status));
                    if expected.contains(&path) {
                        return Err(error);
                    }
                    outage = Some(error);
                    continue;
                }
                (200, None) => {
                    return Err(unreachable("it is over 32 MiB, or did not arrive in time".into()));
                }
                (200, Some(body)) => manifest::read(&site.origin, &path, body),
                (300..400, _) => Err("it redirects to another origin".into()),
                (status, _) => Err(format!("GET gave {status}")),
            };
            let is_own_reply = answer.status == 200 && !site.is_catch_all(&answer);
            match read {
                Ok(manifest) if is_own_reply || !manifest.routes.is_empty() => {
                    for route in
                        manifest.routes.keys().filter(|route| manifest::is_named_like_one(&route.path))
                    {
                        if known.len() < room && !route.path.contains('{') && known.insert(route.path.clone())
                        {
                            queue.push_back(route.path.clone());
                        }
                    }
                    self.manifests.insert(path, manifest);
                }
                // What is at a usual path need not be a manifest, unless it is the only hope of one.
                Err(why) if is_own_reply && !expected.contains(&path) => unreadable.push((path, why)),
                read if expected.contains(&path) => {
                    let why = read.err().unwrap_or("the site gives this reply for any path".into());
                    self.missing.insert(path, format!("agents cannot read it: {why}"));
                }
                _ => {}
            }
        }
        let none_read = self.manifests.is_empty();
        let broken = unreadable.into_iter().filter(|(_, why)| none_read || why.starts_with(manifest::BROKEN));
        self.missing.extend(broken.map(|(path, why)| (path, format!("agents cannot read it: {why}"))));
        if none_read && self.missing.is_empty() {
            outage.map_or(Ok(()), Err)?;
            self.missing.insert(format!("{folder}/"), format!("found none of {}", USUAL_PATHS.join(", ")));
        }
        Ok(())
    }

    fn choose_routes(&mut self, baseline: &Baseline, log: &[Entry]) {
        let mut examples: BTreeMap<Route, Option<String>> = BTreeMap::new();
        examples.extend(baseline.manifests.values().flatten().map(|route| (route.clone(), None)));
        for (route, example) in self.manifests.values().flat_map(|manifest| &manifest.routes) {
            let slot = examples.entry(route.clone()).or_default();
            *slot = slot.take().or(example.clone());
        }
        let mut last_calls = BTreeMap::new();
        for (at, entry) in log.iter().enumerate() {
            // Other statuses say more about the caller than about the route.
            let telling = matches!(entry.status, 200..300 | 404 | 405 | 410);
            let own = entry.trial.as_deref() == Some(PROBE_TRIAL) || entry.path.starts_with("/.well-known/");
            if telling
                && !own
                && !matches!(&*entry.method, "HEAD" | "OPTIONS")
                && !has_dot_segment(&entry.path)
            {
                last_calls.insert((&entry.method, &entry.path), (at, entry));
            }
        }
        let mut calls: Vec<_> = last_calls.into_values().collect();
        calls.sort_by_key(|(at, _)| std::cmp::Reverse(*at));
        let successes = || calls.iter().map(|(_, entry)| *entry).filter(|entry| entry.status < 300);

        // Pages and assets are not expected in a manifest; calls that gave JSON or changed something are.
        let accounted: Vec<_> = examples.keys().chain(&baseline.unlisted).cloned().collect();
        for entry in successes().filter(|entry| entry.json || entry.method != "GET") {
            let is_manifest =
                self.manifests.contains_key(&entry.path) || self.missing.contains_key(&entry.path);
            if !is_manifest && !accounted.iter().any(|route| route.matches(&entry.method, &entry.path)) {
                examples.extend(called(entry).map(|route| (route, Some(entry.path.clone()))));
            }
        }
        for (route, example) in examples {
            let call = successes().find(|entry| route.matches(&entry.method, &entry.path));
            let known =
                call.map(|entry| entry.path.clone()).or(baseline.answered.get(&route).cloned()).or(example);
            let path = known.filter(|path| route.matches_path(path)).unwrap_or_else(|| guess(&route.path));
            let life = Life::Unknown(format!("only {MAX_PROBES} routes are probed"));
            let probed = Probed {
                path,
                guessed: route.path.contains(['{', '*']),
                life,
                last_call_succeeded: call.is_some(),
            };
            self.routes.insert(route, probed);
        }
    }

    async fn probe(&mut self, site: &Arc<Site>) {
        let jobs = self
            .routes
            .iter()
            .take(MAX_PROBES)
            .map(|(route, one)| (route.clone(), one.path.clone(), one.guessed));
        let (mut jobs, mut running) = (jobs.collect::<Vec<_>>(), JoinSet::new());
        loop {
            while running.len() < PROBES_AT_ONCE
                && let Some((route, path, guessed)) = jobs.pop()
            {
                let site = site.clone();
                running.spawn(async move { (site.life(&route, &path, guessed).await, route) });
            }
            let Some(done) = running.join_next().await else { return };
            if let Ok((life, route)) = done {
                self.routes.entry(route).and_modify(|probed| probed.life = life);
            }
        }
    }
}
