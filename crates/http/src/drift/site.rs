//! Asks one origin whether a route is there, with GET and OPTIONS only.

use std::time::Duration;

use bytes::Bytes;
use counterfoil_model::duration;
use counterfoil_proof::Route;
use http::header::{ALLOW, LOCATION, USER_AGENT};
use http::{Method, Request};
use http_body_util::Empty;
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;

use super::{Options, manifest};
use crate::Error;
use crate::body::{self, Body, Read};
use crate::client::{Connector, Origin};
use crate::error::root_cause;

/// Lets the site's operator, and a later run that reads the notary's log, tell probes from real calls.
pub(super) const PROBE_TRIAL: &str = "foil-drift";
const MAX_MANIFEST_BYTES: usize = 32 << 20;
const MAX_PROBE_BYTES: usize = 256 << 10;
const PROBE_BODY_WAIT: Duration = Duration::from_secs(1);
const MAX_REDIRECTS: usize = 5;

#[derive(Clone, Default)]
pub(super) struct Answer {
    pub status: u16,
    allow: String,
    location: String,
    media_type: String,
    /// `None` if it was too long or never ended.
    pub body: Option<Bytes>,
    /// The reply with the path and any proof taken out, for comparing with the reply for another path.
    likeness: String,
}

/// What safe requests show of a route.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Life {
    Answers(String),
    Gone(String),
    /// A route with an unsafe method, or probed with an id that names nothing, can look just like this.
    NotFound(String),
    /// The page that the site gives for any path. In a single-page app it may well be a real one.
    Fallback(String),
    Unknown(String),
}

pub(super) struct Site {
    pub origin: Origin,
    client: Client<Connector, Empty<Bytes>>,
    timeout: Duration,
    /// How GET and OPTIONS fare on a path that cannot exist.
    nowhere: [Answer; 2],
    /// Whether the body of that reply to GET is the same each time.
    steady: bool,
}

impl Site {
    pub async fn open(options: &Options) -> Result<Self, Error> {
        let origin = Origin::parse(&options.url)?;
        let client =
            Client::builder(TokioExecutor::new()).build(origin.connector(options.ca_file.as_deref())?);
        let mut site =
            Self { origin, client, timeout: options.timeout, nowhere: Default::default(), steady: false };
        let random = getrandom::u64().map_err(|error| std::io::Error::other(error.to_string()))?;
        let [one, other] = ['a', 'b'].map(|letter| format!("/foil-drift-{random:016x}{letter}"));
        let down = |why| Error::Unreachable(site.origin.to_string(), why);
        let first = site.probe(Method::GET, &one).await.map_err(down)?;
        let second = site.probe(Method::GET, &other).await.map_err(down)?;
        site.steady = first.likeness == second.likeness;
        site.nowhere = [first, site.probe(Method::OPTIONS, &one).await.unwrap_or_default()];
        Ok(site)
    }

    async fn ask(
        &self,
        method: Method,
        path: &str,
        max_bytes: usize,
        wait: Duration,
    ) -> Result<Answer, String> {
        let request = Request::builder()
            .method(method)
            .uri(self.origin.uri(path).map_err(|error| error.to_string())?)
            .header(USER_AGENT, concat!("foil-drift/", env!("CARGO_PKG_VERSION")))
            .header("foil-trial", PROBE_TRIAL);
        let request = request.body(Empty::new()).map_err(|error| error.to_string())?;
        let reply = tokio::time::timeout(self.timeout, self.client.request(request)).await;
        let reply = reply.map_err(|_| format!("no reply within {}", duration::show(self.timeout)))?;
        let (head, body) = reply.map_err(|error| root_cause(&error))?.into_parts();
        let header = |name| {
            let values = head.headers.get_all(name).into_iter().filter_map(|value| value.to_str().ok());
            values.collect::<Vec<_>>().join(",")
        };
        let body = match body::read(Body::new(body), max_bytes, wait).await {
            Read::Whole(bytes) => Some(bytes),
            _ => None,
        };
        let (allow, location) = (header(ALLOW).to_ascii_uppercase(), header(LOCATION));
        let text = String::from_utf8_lossy(body.as_deref().unwrap_or_default());
        let text = text
            .rsplit_once(r#","proof":{"timestamp""#)
            .map_or(&*text, |(data, _)| data.trim_start_matches(r#"{"data":"#))
            .trim();
        let likeness = [location.split('?').next().unwrap_or_default(), text].concat().replace(path, "");
        let media_type = body::media_type(&head.headers);
        Ok(Answer { status: head.status.as_u16(), allow, location, media_type, body, likeness })
    }

    async fn probe(&self, method: Method, path: &str) -> Result<Answer, String> {
        self.ask(method, path, MAX_PROBE_BYTES, PROBE_BODY_WAIT).await
    }

    /// Follows redirects as far as they stay on the origin.
    pub async fn fetch(&self, path: &str) -> Result<Answer, String> {
        let mut path = path.to_owned();
        for _ in 0..=MAX_REDIRECTS {
            let answer = self.ask(Method::GET, &path, MAX_MANIFEST_BYTES, self.timeout).await?;
            match manifest::resolve(&self.origin, &path, &answer.location) {
                Some(next) if (300..400).contains(&answer.status) => path = next,
                _ => return Ok(answer),
            }
        }
        Ok(Answer { status: 508, ..Answer::default() })
    }

    /// Whether this is what the site says to any path at all, as single-page apps and login walls do.
    pub fn is_catch_all(&self, answer: &Answer) -> bool {
        let nowhere = &self.nowhere[0];
        (answer.status, &answer.media_type) == (nowhere.status, &nowhere.media_type)
            && (!self.steady || answer.likeness == nowhere.likeness)
    }

    /// `guessed` says that `path` fills the route's template with a value that may name nothing.
    pub async fn life(&self, route: &Route, path: &str, guessed: bool) -> Life {
        let method = route.method.as_deref();
        let is_get = matches!(method, Some("GET" | "HEAD"));
        let get = match self.probe(Method::GET, path).await {
            Ok(answer) => answer,
            Err(why) if is_get && !guessed => return Life::Gone(format!("GET {path}: {why}")),
            Err(why) => return Life::Unknown(format!("GET {path}: {why}")),
        };
        let seen = format!("GET {path} gave {}", get.status);
        let distinct = !self.is_catch_all(&get);
        let allows = |answer: &Answer| answer.allow.split(',').any(|one| Some(one.trim()) == method);
        match get.status {
            429 => return Life::Unknown(seen),
            410 if !guessed => return Life::Gone(seen),
            405 if is_get => return Life::Gone(seen),
            500.. if is_get && !guessed => return Life::Gone(seen),
            404 | 410 | 500.. => {}
            405 if distinct => return Life::Answers(seen),
            _ if distinct && (is_get || method.is_none()) => return Life::Answers(seen),
            _ => {}
        }
        if get.status == 404 && is_get && !guessed {
            return Life::Gone(seen);
        }
        let options = self.probe(Method::OPTIONS, path).await.unwrap_or_default();
        let nowhere = &self.nowhere[1];
        let telling = matches!(options.status, 200..300 | 405)
            && (options.status, &options.allow) != (nowhere.status, &nowhere.allow);
        let also = format!("{seen}, and OPTIONS {} {}", options.status, options.allow).trim_end().to_owned();
        match get.status {
            _ if telling && (method.is_none() || allows(&options)) => Life::Answers(also),
            // The Allow of a 405 is not trusted to be whole: some routers list only their first match.
            _ if telling && options.status != 405 && !options.allow.is_empty() => Life::Gone(also),
            _ if telling && !distinct => Life::Answers(also),
            // A 404 in words of its own is likelier to be about the id than about the route.
            404 | 410 if guessed && distinct => Life::Unknown(seen),
            404 | 410 => Life::NotFound(seen),
            200..300 if !distinct => Life::Fallback(format!("{seen}, like any other path")),
            _ if !distinct => Life::Unknown(format!("{seen}, like any other path")),
            _ => Life::Unknown(seen),
        }
    }

    /// Whether OPTIONS tells a path that exists from one that does not, so that its 404 means something.
    pub async fn reveals_paths(&self, existing: &str) -> bool {
        let known = self.probe(Method::OPTIONS, existing).await.unwrap_or_default();
        self.nowhere[1].status == 404 && matches!(known.status, 200..300 | 405)
    }
}
