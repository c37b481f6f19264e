//! The notary: a tower layer that decides which replies to sign, and answers its own routes.
//!
//! Only what the inner service said with a 2xx status ever reaches `seal`, the one place that signs.

mod encoding;
mod log;
mod own;
mod seal;

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use counterfoil_proof::{Keyring, Route, Signer, TRIAL_PREFIX, split_trial};
use http::header::{IF_MODIFIED_SINCE, IF_NONE_MATCH, LOCATION};
use http::{HeaderName, HeaderValue, Method, Request, Response, StatusCode, Uri};
use hyper::body::Body as HttpBody;
pub use log::RequestLog;
use tower_layer::Layer;
use tower_service::Service;

use crate::Error;
use crate::body::{self, Body, BoxError};
use crate::client::has_dot_segment;

const TRIAL_HEADER: HeaderName = HeaderName::from_static("foil-trial");
const MAX_TRIAL_BYTES: usize = 128;

/// Where the proof of a JSON reply goes. Other replies always get it in a header.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Mode {
    /// The body becomes `{"data":…,"proof":…}`.
    #[default]
    Envelope,
    /// The body stays as it is, and the proof is in `Foil-Proof`.
    Header,
}

/// What a notary signs, and its limits. Fields may be added, so build it with `..Options::default()`.
pub struct Options {
    /// The routes to sign. With none, all are signed. Manifests never are.
    pub sign: Vec<Route>,
    /// Where proofs go.
    pub mode: Mode,
    /// A longer reply, before or after decompression, passes unsigned.
    pub max_body_bytes: usize,
    /// How long a body that is to be signed or verified may take to arrive.
    pub timeout: Duration,
    /// Where each request is recorded.
    pub log: Option<RequestLog>,
}

impl Default for Options {
    fn default() -> Self {
        let (max_body_bytes, timeout) = (16 << 20, Duration::from_secs(60));
        Self { sign: Vec::new(), mode: Mode::default(), max_body_bytes, timeout, log: None }
    }
}

/// A tower layer that signs replies and serves `/.well-known/foil/`. It needs a tokio runtime.
#[derive(Clone)]
pub struct Notary(Arc<Shared>);

struct Shared {
    keys: Keyring,
    signer: Signer,
    options: Options,
}

impl Notary {
    /// Signs with the first of `keys`, and verifies with all of them.
    pub fn new(keys: Keyring, options: Options) -> Result<Self, Error> {
        Ok(Self(Arc::new(Shared { signer: keys.signer()?.clone(), keys, options })))
    }

    fn signs(&self, asked: &Asked) -> bool {
        let routes = &self.0.options.sign;
        // HEAD gets no proof, but its headers must not describe a body that GET would not send.
        let method = if asked.method == Method::HEAD { "GET" } else { asked.method.as_str() };
        asked.method != Method::OPTIONS
            && !is_manifest(&asked.path)
            && (routes.is_empty() || routes.iter().any(|route| route.matches(method, &asked.path)))
    }

    async fn handle<S, B, R>(self, mut inner: S, mut request: Request<B>) -> Result<Response<Body>, S::Error>
    where
        S: Service<Request<B>, Response = Response<R>>,
        B: HttpBody<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
        R: HttpBody<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        let (asked, refused) = Asked::take(&mut request);
        let log = self.0.options.log.as_ref().filter(|_| asked.path != own::HEALTH);
        let mut record = log.map(|log| log.begin(&asked));
        let reply = if let Some(why) = refused {
            body::refusal(StatusCode::BAD_REQUEST, "bad-request", &why)
        } else if asked.path.starts_with(own::PREFIX) {
            own::answer(&self, request.map(Body::new)).await
        } else {
            let signs = self.signs(&asked);
            if signs {
                encoding::ask_for_readable(request.headers_mut());
                if asked.method == Method::GET {
                    // A 304 could carry no proof.
                    request.headers_mut().remove(IF_NONE_MATCH);
                    request.headers_mut().remove(IF_MODIFIED_SINCE);
                }
            }
            let mut reply = inner.call(request).await?.map(Body::new);
            reply.headers_mut().remove(seal::PROOF);
            asked.keep_trial_in_redirect(&mut reply);
            if signs && reply.status().is_success() { seal::seal(&self, &asked, reply).await } else { reply }
        };
        if let Some(record) = &mut record {
            record.end(&reply);
        }
        Ok(reply)
    }
}

/// Files that tell agents and crawlers about a site. Wrapped, they would be unreadable to them.
fn is_manifest(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let stem = [".json", ".yaml", ".yml"].iter().find_map(|end| name.strip_suffix(end)).unwrap_or(name);
    path.starts_with("/.well-known/")
        || matches!(stem, "openapi" | "swagger" | "api-docs" | "llms.txt" | "llms-full.txt")
        || matches!(path, "/robots.txt" | "/sitemap.xml" | "/agents.json" | "/manifest.json")
}

/// What is remembered of a request while the service has it.
#[derive(Clone)]
struct Asked {
    method: Method,
    /// Without the trial's prefix. A copy, since a `Uri` would pin the connection's whole read buffer.
    path: String,
    trial: Option<String>,
    /// The prefix as it was sent, if there was one.
    prefix: Option<String>,
    accepts_gzip: bool,
}

impl Asked {
    /// Takes the trial's prefix off the request. Also says why the request is refused, if it is.
    fn take<B>(request: &mut Request<B>) -> (Self, Option<String>) {
        let sent = request.uri().clone();
        let (in_url, path) = split_trial(sent.path());
        let mut readable = path.starts_with('/') && !has_dot_segment(path);
        if in_url.is_some() {
            let mut parts = sent.clone().into_parts();
            parts.path_and_query =
                sent.query().map_or(path.into(), |query| format!("{path}?{query}")).parse().ok();
            match Uri::from_parts(parts) {
                Ok(uri) => *request.uri_mut() = uri,
                Err(_) => readable = false,
            }
        }
        let in_headers =
            request.headers().get_all(TRIAL_HEADER).into_iter().map(|value| value.as_bytes().to_vec());
        let from_url = in_url.map(|name| percent_encoding::percent_decode_str(name).collect());
        let mut names: Vec<Vec<u8>> = in_headers.chain(from_url).filter(|name| !name.is_empty()).collect();
        names.dedup();
        let is_plain = |name: &String| name.len() <= MAX_TRIAL_BYTES && !name.contains(char::is_control);
        let trial = names.first().and_then(|name| String::from_utf8(name.clone()).ok()).filter(is_plain);
        let refused = if !readable {
            Some("the path must start with / and have no . or .. segment".to_owned())
        } else if names.len() > 1 {
            Some("the request names two different trials".to_owned())
        } else if trial.is_none() && !names.is_empty() {
            Some(format!("a trial's name must be one line of UTF-8, of at most {MAX_TRIAL_BYTES} bytes"))
        } else {
            None
        };
        let asked = Self {
            method: request.method().clone(),
            path: path.to_owned(),
            trial,
            prefix: in_url.map(|name| format!("{TRIAL_PREFIX}{name}")),
            accepts_gzip: encoding::accepts_gzip(request.headers()),
        };
        (asked, refused)
    }

    fn keep_trial_in_redirect(&self, reply: &mut Response<Body>) {
        if let Some(prefix) = &self.prefix
            && let Some(Ok(target)) = reply.headers().get(LOCATION).map(HeaderValue::to_str)
            && target.starts_with('/')
            && !target.starts_with("//")
            && let Ok(location) = HeaderValue::try_from(format!("{prefix}{target}"))
        {
            reply.headers_mut().insert(LOCATION, location);
        }
    }
}

impl<S> Layer<S> for Notary {
    type Service = Notarised<S>;

    fn layer(&self, inner: S) -> Notarised<S> {
        Notarised { notary: self.clone(), inner }
    }
}

/// A service whose replies a [`Notary`] signs.
#[derive(Clone)]
pub struct Notarised<S> {
    notary: Notary,
    inner: S,
}

impl<S, B, R> Service<Request<B>> for Notarised<S>
where
    S: Service<Request<B>, Response = Response<R>, Future: Send, Error: Send> + Clone + Send + 'static,
    B: HttpBody<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    R: HttpBody<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    type Response = Response<Body>;
    type Error = S::Error;
    type Future = Pin<Box<dyn Future<Output = Result<Response<Body>, S::Error>> + Send>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        // The instance that was polled is the one that is ready.
        let fresh = self.inner.clone();
        let ready = std::mem::replace(&mut self.inner, fresh);
        Box::pin(self.notary.clone().handle(ready, request))
    }
}
