//! The notary: a tower layer that decides which replies to sign, and answers its own routes.
//!
//! Only a 2xx reply of the inner service ever reaches `sign`, the one module that signs.

mod encoding;
mod log;
mod request;
mod sign;
mod well_known;

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use counterfoil_proof::{Keyring, Route, Signer};
use http::header::{IF_MODIFIED_SINCE, IF_NONE_MATCH};
use http::{Method, Request, Response, StatusCode};
use hyper::body::Body as HttpBody;
use tower_layer::Layer;
use tower_service::Service;

pub(crate) use self::encoding::gzip;
pub use self::log::RequestLog;
use self::request::RequestInfo;
use crate::Error;
use crate::body::{self, Body, BoxError};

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

    fn should_sign(&self, info: &RequestInfo) -> bool {
        let routes = &self.0.options.sign;
        // HEAD gets no proof, but its headers must not describe a body that GET would not send.
        let method = if info.method == Method::HEAD { "GET" } else { info.method.as_str() };
        info.method != Method::OPTIONS
            && !is_manifest(&info.path)
            && (routes.is_empty() || routes.iter().any(|route| route.matches(method, &info.path)))
    }

    async fn handle<S, B, R>(self, mut inner: S, mut request: Request<B>) -> Result<Response<Body>, S::Error>
    where
        S: Service<Request<B>, Response = Response<R>>,
        B: HttpBody<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
        R: HttpBody<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        let (info, error) = RequestInfo::extract(&mut request);
        let log = self.0.options.log.as_ref().filter(|_| info.path != well_known::HEALTH);
        let mut record = log.map(|log| log.begin(&info));
        let reply = if let Some(error) = error {
            body::error_reply(StatusCode::BAD_REQUEST, "bad-request", &error.to_string())
        } else if info.path.starts_with(well_known::PREFIX) {
            well_known::handle(&self, request.map(Body::new)).await
        } else {
            let should_sign = self.should_sign(&info);
            if should_sign {
                encoding::restrict_accept_encoding(request.headers_mut());
                if info.method == Method::GET {
                    // A 304 could carry no proof.
                    request.headers_mut().remove(IF_NONE_MATCH);
                    request.headers_mut().remove(IF_MODIFIED_SINCE);
                }
            }
            let mut reply = inner.call(request).await?.map(Body::new);
            reply.headers_mut().remove(sign::PROOF);
            info.keep_trial_in_redirect(&mut reply);
            if should_sign && reply.status().is_success() {
                sign::sign_reply(&self, &info, reply).await
            } else {
                reply
            }
        };
        if let Some(record) = &mut record {
            record.set_reply(&reply);
        }
        Ok(reply)
    }
}

/// Files that describe a site to agents and crawlers, which could not parse them in an envelope.
fn is_manifest(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let stem = [".json", ".yaml", ".yml"].iter().find_map(|end| name.strip_suffix(end)).unwrap_or(name);
    path.starts_with("/.well-known/")
        || matches!(stem, "openapi" | "swagger" | "api-docs" | "llms.txt" | "llms-full.txt")
        || matches!(path, "/robots.txt" | "/sitemap.xml" | "/agents.json" | "/manifest.json")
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
