//! Forwards a request to the one upstream, as a tower service. It knows nothing of proofs.

use std::convert::Infallible;
use std::net::IpAddr;
use std::path::Path;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use counterfoil_model::duration;
use http::header::{CONNECTION, CONTENT_LENGTH, EXPECT, HOST, LOCATION, TRANSFER_ENCODING, UPGRADE};
use http::{HeaderMap, HeaderName, HeaderValue, Request, Response, StatusCode, Version};
use hyper::body::Incoming;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tower_service::Service;

use crate::Error;
use crate::body::{Body, refusal};
use crate::client::Origin;
use crate::error::root_cause;
use crate::pool::{Failure, Pool};

const FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
const FORWARDED_HOST: HeaderName = HeaderName::from_static("x-forwarded-host");

pub(crate) struct Upstream {
    origin: Origin,
    host: HeaderValue,
    pub pool: Arc<Pool>,
    timeout: Duration,
}

/// The upstream, as one connection sees it.
#[derive(Clone)]
pub(crate) struct Proxy {
    upstream: Arc<Upstream>,
    caller: HeaderValue,
}

impl Upstream {
    pub fn new(url: &str, ca_file: Option<&Path>, timeout: Duration) -> Result<Self, Error> {
        let origin = Origin::parse(url)?;
        let host = origin.authority.as_str().parse().map_err(|_| Error::Url("its host is not ASCII"))?;
        let root = origin.uri("/").map_err(|_| Error::Url("its host cannot be read"))?;
        Ok(Self { pool: Pool::new(origin.connector(ca_file)?, root), origin, host, timeout })
    }

    pub fn proxy_for(self: &Arc<Self>, caller: IpAddr) -> Proxy {
        let caller = caller.to_string().parse().unwrap_or(HeaderValue::from_static("unknown"));
        Proxy { upstream: self.clone(), caller }
    }

    /// A redirect to the upstream's own address would lead the caller around the notary.
    fn local_location(&self, location: &HeaderValue) -> Option<HeaderValue> {
        let location = location.to_str().ok()?;
        let path = self.origin.target_of(location).unwrap_or(location).strip_prefix(&self.origin.base)?;
        path.parse().ok().filter(|_| path.starts_with('/') && !path[1..].starts_with(['/', '\\']))
    }
}

/// Removes the headers that are about one connection rather than the message.
fn strip_hop_headers(headers: &mut HeaderMap) {
    if headers.contains_key(TRANSFER_ENCODING) {
        headers.remove(CONTENT_LENGTH);
    }
    let values = headers.get_all(CONNECTION).into_iter().filter_map(|value| value.to_str().ok());
    let named: Vec<_> = values.flat_map(|value| value.split(',')).map(str::trim).collect();
    let is_hop = |name: &&HeaderName| {
        matches!(name.as_str(), "connection" | "keep-alive" | "te" | "transfer-encoding" | "upgrade")
            || name.as_str().starts_with("proxy-")
            || named.iter().any(|one| one.eq_ignore_ascii_case(name.as_str()))
    };
    for name in headers.keys().filter(is_hop).cloned().collect::<Vec<_>>() {
        headers.remove(name);
    }
}

fn ask_for_websocket(headers: &mut HeaderMap) {
    headers.insert(CONNECTION, HeaderValue::from_static("upgrade"));
    headers.insert(UPGRADE, HeaderValue::from_static("websocket"));
}

async fn tunnel(caller: OnUpgrade, service: OnUpgrade) {
    if let Ok((caller, service)) = tokio::try_join!(caller, service) {
        // Either side hanging up is how a tunnel ends.
        tokio::io::copy_bidirectional(&mut TokioIo::new(caller), &mut TokioIo::new(service)).await.ok();
    }
}

impl Proxy {
    fn address(&self, request: &mut Request<Incoming>) -> Result<(), http::Error> {
        let origin = &self.upstream.origin;
        let target = request.uri().path_and_query().map_or("/", |target| target.as_str());
        *request.uri_mut() = [&origin.base, target].concat().try_into()?;
        *request.version_mut() = Version::HTTP_11;
        let headers = request.headers_mut();
        strip_hop_headers(headers);
        headers.remove(EXPECT);
        if let Some(host) = headers.insert(HOST, self.upstream.host.clone()) {
            headers.entry(FORWARDED_HOST).or_insert(host);
        }
        let mut callers: Vec<_> = headers.get_all(FORWARDED_FOR).iter().map(HeaderValue::as_bytes).collect();
        let callers = if callers.is_empty() {
            self.caller.clone()
        } else {
            callers.push(self.caller.as_bytes());
            HeaderValue::from_bytes(&callers.join(&b", "[..]))?
        };
        headers.insert(FORWARDED_FOR, callers);
        Ok(())
    }

    async fn forward(self, mut request: Request<Incoming>) -> Result<Response<Body>, Infallible> {
        let upstream = &self.upstream;
        let websocket =
            request.headers().get(UPGRADE).is_some_and(|to| to.as_bytes().eq_ignore_ascii_case(b"websocket"));
        if let Err(error) = self.address(&mut request) {
            return Ok(refusal(StatusCode::BAD_REQUEST, "bad-request", &error.to_string()));
        }
        let upgrade = websocket.then(|| {
            ask_for_websocket(request.headers_mut());
            hyper::upgrade::on(&mut request)
        });
        let mut reply = match tokio::time::timeout(upstream.timeout, upstream.pool.send(request)).await {
            Ok(Ok(reply)) => reply,
            Ok(Err(failure)) => {
                let (code, cause) = match failure {
                    Failure::Connect(error) => ("upstream-down", root_cause(&*error)),
                    Failure::Exchange(error) => ("upstream-broken", root_cause(&error)),
                };
                let message = format!("the service gave no reply: {cause}");
                return Ok(refusal(StatusCode::BAD_GATEWAY, code, &message));
            }
            Err(_) => {
                let message =
                    format!("the service gave no reply within {}", duration::show(upstream.timeout));
                return Ok(refusal(StatusCode::GATEWAY_TIMEOUT, "upstream-timeout", &message));
            }
        };
        *reply.version_mut() = Version::HTTP_11;
        strip_hop_headers(reply.headers_mut());
        if let Some(location) =
            reply.headers().get(LOCATION).and_then(|location| upstream.local_location(location))
        {
            reply.headers_mut().insert(LOCATION, location);
        }
        if let (Some(upgrade), StatusCode::SWITCHING_PROTOCOLS) = (upgrade, reply.status()) {
            ask_for_websocket(reply.headers_mut());
            tokio::spawn(tunnel(upgrade, hyper::upgrade::on(&mut reply)));
        }
        Ok(reply.map(Body::new))
    }
}

impl Service<Request<Incoming>> for Proxy {
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = Pin<Box<dyn Future<Output = Result<Response<Body>, Infallible>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Incoming>) -> Self::Future {
        Box::pin(self.clone().forward(request))
    }
}
