//! Serves read-only pages to browsers on this machine. Their content comes from a closure.
//!
//! Every path starts with a token. It is never a cookie, since a browser sends those to every port of a host.

use std::convert::Infallible;
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use counterfoil_model::id::{hex, sha256};
use http::header::{ACCEPT_ENCODING, HOST, HeaderValue};
use http::uri::Authority;
use http::{Method, Request, Response, StatusCode};
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::sync::Mutex;

use crate::listener::{accept, http1, stop_signal};
use crate::notary::gzip;
use crate::{Body, Error};

const TOKEN_BYTES: usize = 16;
const HEAD_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a request waits for its page.
const PAGE_TIMEOUT: Duration = Duration::from_secs(30);

/// On every reply. No inline script or style runs, and no string can become markup.
const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
         require-trusted-types-for 'script'; trusted-types 'none'",
    ),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
];

/// The answer for one path.
#[derive(Debug)]
pub struct Resource {
    /// An HTTP status.
    pub status: u16,
    /// The whole `Content-Type`.
    pub content_type: &'static str,
    /// The content.
    pub text: String,
}

/// A loopback address that is bound, and not yet served.
#[derive(Debug)]
pub struct Listener {
    socket: std::net::TcpListener,
    address: SocketAddr,
    /// New at each start: a tab that stays open sends the old one to whoever has the port next.
    token: Arc<str>,
}

/// `HOST:PORT` or a port alone. No name is looked up.
fn loopback(typed: &str) -> io::Result<SocketAddr> {
    let port = typed.strip_prefix("localhost:").or(typed.strip_prefix(':')).unwrap_or(typed).parse();
    let address = port.map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port))).or_else(|_| typed.parse());
    match address {
        Ok(address) if address.ip().is_loopback() => Ok(address),
        Ok(_) => Err(io::Error::other("the board is not encrypted, so it listens on loopback only")),
        Err(_) => Err(io::Error::other("it is neither a port nor a loopback address with a port")),
    }
}

impl Listener {
    /// Takes `HOST:PORT`, or a port alone for 127.0.0.1. Port 0 picks a free one.
    pub fn bind(typed: &str) -> Result<Self, Error> {
        let socket = loopback(typed).and_then(std::net::TcpListener::bind);
        let socket = socket.map_err(|error| Error::Listen(typed.into(), error))?;
        socket.set_nonblocking(true)?;
        let mut random = [0; TOKEN_BYTES];
        getrandom::fill(&mut random).map_err(|error| io::Error::other(error.to_string()))?;
        Ok(Self { address: socket.local_addr()?, socket, token: hex(&random).into() })
    }

    /// The address that was bound.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// What every path has to start with: a slash and the token.
    pub fn root(&self) -> String {
        format!("/{}", self.token)
    }

    /// Serves until SIGINT or SIGTERM. `ready` is called once those are caught.
    ///
    /// `pages` is given each request's path below [`Self::root`], one at a time, and may block.
    pub fn serve(
        self,
        pages: impl FnMut(&str) -> Resource + Send + 'static,
        ready: impl FnOnce(),
    ) -> Result<(), Error> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (pages, own) = (Arc::new(Mutex::new(pages)), self.address.ip());
        let served = runtime.block_on(async {
            let listener = TcpListener::from_std(self.socket)?;
            let mut stop = stop_signal()?;
            ready();
            loop {
                let (stream, _) = tokio::select! {
                    accepted = accept(&listener) => accepted,
                    () = stop() => return Ok(()),
                };
                stream.set_nodelay(true).ok();
                let (pages, token) = (pages.clone(), self.token.clone());
                let service =
                    service_fn(move |request| answer(request.map(drop), own, token.clone(), pages.clone()));
                tokio::spawn(http1(HEAD_TIMEOUT).serve_connection(TokioIo::new(stream), service));
            }
        });
        // A page that is stuck must not keep the process.
        runtime.shutdown_background();
        served
    }
}

/// A site that points its own name at this machine still sends that name. The port is free, for tunnels.
fn is_addressed_to(request: &Request<()>, own: IpAddr) -> bool {
    let is_own = |authority: &Authority| {
        let host = authority.host();
        !authority.as_str().contains('@')
            && (host.eq_ignore_ascii_case("localhost") || host.trim_matches(['[', ']']).parse() == Ok(own))
    };
    match request.headers().get_all(HOST).iter().collect::<Vec<_>>()[..] {
        [host] => {
            Authority::try_from(host.as_bytes()).is_ok_and(|host| is_own(&host))
                && request.uri().authority().is_none_or(is_own)
        }
        _ => false,
    }
}

/// The rest of a path that starts with the token. Digests are compared, so no near miss can be timed.
fn below_token(path: &str, token: &str) -> Option<String> {
    let path = path.strip_prefix('/')?;
    let (given, rest) = path.split_once('/').unwrap_or((path, ""));
    (sha256(given.as_bytes()) == sha256(token.as_bytes())).then(|| format!("/{rest}"))
}

async fn answer(
    request: Request<()>,
    own: IpAddr,
    token: Arc<str>,
    pages: Arc<Mutex<impl FnMut(&str) -> Resource + Send + 'static>>,
) -> Result<Response<Body>, Infallible> {
    let plain = |status, text: &str| Resource {
        status,
        content_type: "text/plain; charset=utf-8",
        text: format!("{text}\n"),
    };
    let resource = if !is_addressed_to(&request, own) {
        plain(403, &format!("This board answers only to the names localhost and {own}."))
    } else if !matches!(*request.method(), Method::GET | Method::HEAD) {
        plain(405, "This board is read-only.")
    } else if let Some(path) = below_token(request.uri().path(), &token) {
        // A request that gives up while it waits for its turn leaves no work behind.
        let page = async {
            let mut pages = pages.lock_owned().await;
            tokio::task::spawn_blocking(move || pages(&path)).await.ok()
        };
        let page = tokio::time::timeout(PAGE_TIMEOUT, page).await.ok().flatten();
        page.unwrap_or_else(|| plain(503, "Cannot tell: the page was not ready in time."))
    } else {
        plain(
            403,
            "This board needs its token. Open the whole address that foil board printed when it started.",
        )
    };
    let encodings = request.headers().get(ACCEPT_ENCODING).and_then(|value| value.to_str().ok());
    Ok(reply(resource, encodings.is_some_and(|list| list.split(',').any(|name| name.trim() == "gzip"))))
}

fn reply(Resource { status, content_type, text }: Resource, takes_gzip: bool) -> Response<Body> {
    let zipped = takes_gzip.then(|| gzip(text.as_bytes())).flatten();
    let encoding = zipped.is_some().then_some(("content-encoding", "gzip"));
    let mut reply = Response::new(Body::from(zipped.unwrap_or(text.into_bytes())));
    *reply.status_mut() = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    let own = [("content-type", content_type), ("allow", "GET, HEAD")];
    for (name, value) in HEADERS.into_iter().chain(own).chain(encoding) {
        reply.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    reply
}
