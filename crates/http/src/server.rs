//! Serves a notary in front of one upstream: listening, connections and shutdown.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use counterfoil_model::log::OrLog;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::watch;
use tower_layer::Layer;
use tower_service::Service;

use crate::listener::{accept, http1, stop_signal};
use crate::proxy::{Proxy, Upstream};
use crate::{Error, Notarised, Notary};

const BACKLOG: u32 = 4096;
/// Also how long an idle connection is kept: longer than the 60 s of common load balancers.
const HEAD_TIMEOUT: Duration = Duration::from_secs(75);
const SHUTDOWN_GRACE: Duration = Duration::from_secs(25);

/// Where a [`Server`] listens and what it forwards to.
#[derive(Debug, Clone)]
pub struct ServerOptions {
    /// `HOST:PORT`, or a port alone for 127.0.0.1. Port 0 picks a free one.
    pub listen: String,
    /// An HTTP or HTTPS URL. Its path, if any, is put before each request's.
    pub upstream: String,
    /// PEM certificates to trust beside the usual ones.
    pub ca_file: Option<PathBuf>,
    /// How long the upstream may take to begin its reply.
    pub timeout: Duration,
}

/// A reverse proxy with a [`Notary`] on it, bound but not yet serving.
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    upstream: Arc<Upstream>,
    notary: Notary,
    runtime: Runtime,
}

fn listen(typed: &str) -> io::Result<TcpListener> {
    let address = match typed.trim_start_matches(':').parse() {
        Ok(port) => SocketAddr::from(([127, 0, 0, 1], port)),
        Err(_) => typed.to_socket_addrs()?.min_by_key(SocketAddr::is_ipv6).ok_or(io::ErrorKind::NotFound)?,
    };
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

impl Server {
    /// Uses one thread for each core that the process may run on.
    pub fn bind(notary: Notary, options: &ServerOptions) -> Result<Self, Error> {
        let upstream =
            Arc::new(Upstream::new(&options.upstream, options.ca_file.as_deref(), options.timeout)?);
        let runtime = match std::thread::available_parallelism().map_or(1, usize::from) {
            1 => Builder::new_current_thread().enable_all().max_blocking_threads(1).build()?,
            cores => Builder::new_multi_thread().enable_all().max_blocking_threads(cores).build()?,
        };
        let listener = runtime.block_on(async { listen(&options.listen) });
        let listener = listener.map_err(|error| Error::Listen(options.listen.clone(), error))?;
        Ok(Self { address: listener.local_addr()?, listener, upstream, notary, runtime })
    }

    /// The address that was bound.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until SIGINT or SIGTERM. `ready` is called once those are caught.
    pub fn run(self, ready: impl FnOnce()) -> Result<(), Error> {
        // Each caller takes two descriptors, and the usual soft limit is 1,024. A failure only lowers capacity.
        let maximum = getrlimit(Resource::Nofile).maximum;
        setrlimit(Resource::Nofile, Rlimit { current: maximum.or(Some(10_240)), maximum })
            .or_log("raise the limit on open files");
        let stop = self.runtime.block_on(async { stop_signal() })?;
        ready();
        self.run_until(stop);
        Ok(())
    }

    /// Serves until `stop` ends. Requests in flight then get 25 seconds, or until `stop` ends again.
    pub fn run_until(self, mut stop: impl AsyncFnMut()) {
        let Self { listener, upstream, notary, runtime, .. } = self;
        runtime.block_on(async {
            let (stopping, _) = watch::channel(());
            let mut stopped = Box::pin(stop());
            loop {
                let (stream, caller) = tokio::select! {
                    accepted = accept(&listener) => accepted,
                    () = &mut stopped => break,
                };
                let service = notary.layer(upstream.proxy_for(caller.ip()));
                tokio::spawn(serve(stream, service, stopping.subscribe()));
            }
            drop((listener, stopped));
            stopping.send_replace(());
            tokio::select! {
                () = stopping.closed() => {}
                () = tokio::time::sleep(SHUTDOWN_GRACE) => {}
                () = stop() => {}
            }
        });
    }
}

/// An error ends only this connection, and hyper has already answered a malformed request.
async fn serve(stream: TcpStream, service: Notarised<Proxy>, mut stopping: watch::Receiver<()>) {
    stream.set_nodelay(true).or_log("set TCP_NODELAY");
    let connection = http1(HEAD_TIMEOUT)
        .serve_connection(TokioIo::new(stream), service_fn(move |request| service.clone().call(request)))
        .with_upgrades();
    let mut connection = pin!(connection);
    tokio::select! {
        biased;
        _ = &mut connection => return,
        _ = stopping.changed() => connection.as_mut().graceful_shutdown(),
    }
    connection.await.or_log("finish a connection");
}
