//! Probes whether a route exists on one origin, with GET and OPTIONS only.

use std::time::Duration;

use bytes::Bytes;
use counterfoil_model::log::OrLog;
use counterfoil_proof::Route;
use http::header::{ALLOW, LOCATION, USER_AGENT};
use http::{Method, Request};
use http_body_util::Empty;
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;

use super::{DriftOptions, manifest};
use crate::Error;
use crate::body::{self, Body, Buffered};
use crate::error::FetchError;
use crate::origin::{Connector, Origin};

/// Lets the site's operator, and a later run that reads the notary's log, tell probes from real calls.
pub(super) const PROBE_TRIAL: &str = "foil-drift";
const MAX_MANIFEST_BYTES: usize = 32 << 20;
const MAX_PROBE_BYTES: usize = 256 << 10;
const PROBE_BODY_WAIT: Duration = Duration::from_secs(1);
const MAX_REDIRECTS: usize = 5;

#[derive(Clone, Default)]
pub(super) struct ProbeReply {
    pub status: u16,
    allow: String,
    location: String,
    media_type: String,
    /// `None` if it was too long or never ended.
    pub body: Option<Bytes>,
    /// The reply with the path and any proof taken out, for comparing with the reply for another path.
    fingerprint: String,
}

/// What GET and OPTIONS show of a route. Each variant holds the evidence, for a message.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Liveness {
    Answers(String),
    Gone(String),
    /// Inconclusive: a route with an unsafe method, or probed with an unknown id, can give 404 too.
    NotFound(String),
    /// The page that the site gives for any path. In a single-page app it may well be a real one.
    Fallback(String),
    Unknown(String),
}

pub(super) struct Prober {
    pub origin: Origin,
    client: Client<Connector, Empty<Bytes>>,
    timeout: Duration,
    /// The replies to GET and OPTIONS for a path that cannot exist.
    not_found: [ProbeReply; 2],
    /// Whether the body of that reply to GET is the same each time.
    not_found_is_stable: bool,
}

impl Prober {
    pub async fn connect(options: &DriftOptions) -> Result<Self, Error> {
        let origin = Origin::parse(&options.url)?;
        let client =
            Client::builder(TokioExecutor::new()).build(origin.connector(options.ca_file.as_deref())?);
        let mut prober = Self {
            origin,
            client,
            timeout: options.timeout,
            not_found: Default::default(),
            not_found_is_stable: false,
        };
        let random = getrandom::u64().map_err(|error| std::io::Error::other(error.to_string()))?;
        let [one, other] = ['a', 'b'].map(|letter| format!("/foil-drift-{random:016x}{letter}"));
        let unreachable = |error| Error::Unreachable(prober.origin.to_string(), error);
        let first = prober.probe(Method::GET, &one).await.map_err(unreachable)?;
        let second = prober.probe(Method::GET, &other).await.map_err(unreachable)?;
        prober.not_found_is_stable = first.fingerprint == second.fingerprint;
        prober.not_found = [first, prober.probe_options(&one).await];
        Ok(prober)
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        max_bytes: usize,
        wait: Duration,
    ) -> Result<ProbeReply, FetchError> {
        let request = Request::builder()
            .method(method)
            .uri(self.origin.uri(path)?)
            .header(USER_AGENT, concat!("foil-drift/", env!("CARGO_PKG_VERSION")))
            .header("foil-trial", PROBE_TRIAL)
            .body(Empty::new())?;
        let reply = tokio::time::timeout(self.timeout, self.client.request(request)).await;
        let reply = reply.map_err(|_| FetchError::Timeout(self.timeout))?;
        let (head, body) = reply?.into_parts();
        let header = |name| {
            let values = head.headers.get_all(name).into_iter().filter_map(|value| value.to_str().ok());
            values.collect::<Vec<_>>().join(",")
        };
        let body = match body::buffer(Body::new(body), max_bytes, wait).await {
            Buffered::Complete(bytes) => Some(bytes),
            _ => None,
        };
        let (allow, location) = (header(ALLOW).to_ascii_uppercase(), header(LOCATION));
        let text = String::from_utf8_lossy(body.as_deref().unwrap_or_default());
        let text = text
            .rsplit_once(r#","proof":{"timestamp""#)
            .map_or(&*text, |(data, _)| data.trim_start_matches(r#"{"data":"#))
            .trim();
        let fingerprint = [location.split('?').next().unwrap_or_default(), text].concat().replace(path, "");
        let media_type = body::media_type(&head.headers);
        Ok(ProbeReply { status: head.status.as_u16(), allow, location, media_type, body, fingerprint })
    }

    async fn probe(&self, method: Method, path: &str) -> Result<ProbeReply, FetchError> {
        self.send(method, path, MAX_PROBE_BYTES, PROBE_BODY_WAIT).await
    }

    /// Many servers mishandle OPTIONS, so a failure counts as an empty reply.
    async fn probe_options(&self, path: &str) -> ProbeReply {
        self.probe(Method::OPTIONS, path).await.or_log("probe with OPTIONS").unwrap_or_default()
    }

    /// Follows redirects as far as they stay on the origin.
    pub async fn fetch(&self, path: &str) -> Result<ProbeReply, FetchError> {
        let mut path = path.to_owned();
        for _ in 0..=MAX_REDIRECTS {
            let reply = self.send(Method::GET, &path, MAX_MANIFEST_BYTES, self.timeout).await?;
            match manifest::resolve(&self.origin, &path, &reply.location) {
                Some(next) if (300..400).contains(&reply.status) => path = next,
                _ => return Ok(reply),
            }
        }
        Ok(ProbeReply { status: 508, ..ProbeReply::default() })
    }

    /// Whether the site gives this reply for any path, as single-page apps and login pages do.
    pub fn is_catch_all(&self, reply: &ProbeReply) -> bool {
        let not_found = &self.not_found[0];
        (reply.status, &reply.media_type) == (not_found.status, &not_found.media_type)
            && (!self.not_found_is_stable || reply.fingerprint == not_found.fingerprint)
    }

    /// `guessed` means that `path` fills the route's template with a value that may not exist.
    pub async fn check_route(&self, route: &Route, path: &str, guessed: bool) -> Liveness {
        let method = route.method.as_deref();
        let is_get = matches!(method, Some("GET" | "HEAD"));
        let get = match self.probe(Method::GET, path).await {
            Ok(reply) => reply,
            Err(error) if is_get && !guessed => return Liveness::Gone(format!("GET {path}: {error}")),
            Err(error) => return Liveness::Unknown(format!("GET {path}: {error}")),
        };
        let evidence = format!("GET {path} gave {}", get.status);
        let distinct = !self.is_catch_all(&get);
        let allows = |reply: &ProbeReply| reply.allow.split(',').any(|one| Some(one.trim()) == method);
        match get.status {
            429 => return Liveness::Unknown(evidence),
            410 if !guessed => return Liveness::Gone(evidence),
            405 if is_get => return Liveness::Gone(evidence),
            404 | 500.. if is_get && !guessed => return Liveness::Gone(evidence),
            404 | 410 | 500.. => {}
            405 if distinct => return Liveness::Answers(evidence),
            _ if distinct && (is_get || method.is_none()) => return Liveness::Answers(evidence),
            _ => {}
        }
        let options = self.probe_options(path).await;
        let not_found = &self.not_found[1];
        let is_informative = matches!(options.status, 200..300 | 405)
            && (options.status, &options.allow) != (not_found.status, &not_found.allow);
        let with_options =
            format!("{evidence}, and OPTIONS {} {}", options.status, options.allow).trim_end().to_owned();
        match get.status {
            _ if is_informative && (method.is_none() || allows(&options)) => Liveness::Answers(with_options),
            // The Allow header of a 405 may be incomplete: some routers list only their first match.
            _ if is_informative && options.status != 405 && !options.allow.is_empty() => {
                Liveness::Gone(with_options)
            }
            _ if is_informative && !distinct => Liveness::Answers(with_options),
            // A 404 that differs from the site's default is more likely about the id than about the route.
            404 | 410 if guessed && distinct => Liveness::Unknown(evidence),
            404 | 410 => Liveness::NotFound(evidence),
            200..300 if !distinct => Liveness::Fallback(format!("{evidence}, like any other path")),
            _ if !distinct => Liveness::Unknown(format!("{evidence}, like any other path")),
            _ => Liveness::Unknown(evidence),
        }
    }

    /// Whether OPTIONS distinguishes existing paths from missing ones, which makes a 404 conclusive.
    pub async fn reveals_paths(&self, existing: &str) -> bool {
        let known = self.probe_options(existing).await;
        self.not_found[1].status == 404 && matches!(known.status, 200..300 | 405)
    }
}
