//! Forwards a request to the one upstream, as a tower service. It knows nothing of proofs.

use std::convert::Infallible;
use std::net::IpAddr;
use std::path::Path;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use counterfoil_model::duration;
use counterfoil_model::log::OrLog;
use http::header::{CONNECTION, CONTENT_LENGTH, EXPECT, HOST, LOCATION, TRANSFER_ENCODING, UPGRADE};
use http::{HeaderMap, HeaderName, HeaderValue, Request, Response, StatusCode, Version};
use hyper::body::Incoming;
use hyper::upgrade::OnUpgrade;
use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use tower_service::Service;

use crate::Error;
use crate::body::{Body, error_reply};
use crate::error::root_cause;
use crate::origin::{Connector, Origin};

const FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
const FORWARDED_HOST: HeaderName = HeaderName::from_static("x-forwarded-host");
/// Shorter than the five seconds after which Node, uvicorn and Apache disconnect, so as not to race them.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);

pub(crate) struct Upstream {
    origin: Origin,
    host: HeaderValue,
    /// Retries only a request of which nothing was written, so none is sent twice.
    client: Client<Connector, Incoming>,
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
        let client = Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(IDLE_TIMEOUT)
            .build(origin.connector(ca_file)?);
        Ok(Self { origin, host, client, timeout })
    }

    pub fn proxy_for(self: &Arc<Self>, caller: IpAddr) -> Proxy {
        let caller = caller.to_string().parse().unwrap_or(HeaderValue::from_static("unknown"));
        Proxy { upstream: self.clone(), caller }
    }

    /// A redirect to the upstream's own address would lead the caller around the notary.
    fn rewrite_location(&self, location: &HeaderValue) -> Option<HeaderValue> {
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

fn set_upgrade_headers(headers: &mut HeaderMap) {
    headers.insert(CONNECTION, HeaderValue::from_static("upgrade"));
    headers.insert(UPGRADE, HeaderValue::from_static("websocket"));
}

async fn tunnel(caller: OnUpgrade, service: OnUpgrade) {
    if let Some((caller, service)) = tokio::try_join!(caller, service).or_log("upgrade to a WebSocket") {
        let (mut caller, mut service) = (TokioIo::new(caller), TokioIo::new(service));
        tokio::io::copy_bidirectional(&mut caller, &mut service).await.or_log("relay a WebSocket");
    }
}

impl Proxy {
    fn rewrite_request(&self, request: &mut Request<Incoming>) -> Result<(), http::Error> {
        let origin = &self.upstream.origin;
        let target = request.uri().path_and_query().map_or("/", |target| target.as_str());
        *request.uri_mut() = origin.uri(&[&origin.base, target].concat())?;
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
        if let Err(error) = self.rewrite_request(&mut request) {
            return Ok(error_reply(StatusCode::BAD_REQUEST, "bad-request", &error.to_string()));
        }
        let upgrade = websocket.then(|| {
            set_upgrade_headers(request.headers_mut());
            hyper::upgrade::on(&mut request)
        });
        let mut reply = match tokio::time::timeout(upstream.timeout, upstream.client.request(request)).await {
            Ok(Ok(reply)) => reply,
            Ok(Err(error)) => {
                let code = if error.is_connect() { "upstream-down" } else { "upstream-broken" };
                let message = format!("the service gave no reply: {}", root_cause(&error));
                return Ok(error_reply(StatusCode::BAD_GATEWAY, code, &message));
            }
            Err(_) => {
                let message =
                    format!("the service gave no reply within {}", duration::show(upstream.timeout));
                return Ok(error_reply(StatusCode::GATEWAY_TIMEOUT, "upstream-timeout", &message));
            }
        };
        *reply.version_mut() = Version::HTTP_11;
        strip_hop_headers(reply.headers_mut());
        if let Some(location) = reply.headers().get(LOCATION).and_then(|to| upstream.rewrite_location(to)) {
            reply.headers_mut().insert(LOCATION, location);
        }
        if let (Some(upgrade), StatusCode::SWITCHING_PROTOCOLS) = (upgrade, reply.status()) {
            set_upgrade_headers(reply.headers_mut());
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
