//! Kept-alive connections to the upstream, each driven by the task of the caller that is using it.
//!
//! hyper's own pool gives every connection a task. With a thousand callers, a request has left the
//! processor's cache by the time that task runs, and its buffers are still held. Here it changes no hands.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker, ready};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::{Request, Response, Uri};
use hyper::body::{Body as HttpBody, Frame, Incoming, SizeHint};
use hyper::client::conn::http1::{SendRequest, handshake};
use tower_service::Service;

use crate::body::BoxError;
use crate::client::Connector;

/// Shorter than the five seconds after which Node, uvicorn and Apache hang up, so as not to race them.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);

pub(crate) enum Failure {
    Connect(BoxError),
    Exchange(hyper::Error),
}

struct Link {
    sender: SendRequest<Incoming>,
    /// Does the reading and writing. `None` once the connection has closed or been upgraded.
    driver: Option<Pin<Box<dyn Future<Output = hyper::Result<()>> + Send>>>,
}

impl Link {
    /// An error needs no handling here: it also reaches the reply or its body.
    fn drive(&mut self, context: &mut Context<'_>) {
        if self.driver.as_mut().is_some_and(|driver| driver.as_mut().poll(context).is_ready()) {
            self.driver = None;
        }
    }

    /// Notices an upstream that hung up while the connection lay idle.
    fn is_usable(&mut self) -> bool {
        self.drive(&mut Context::from_waker(Waker::noop()));
        self.driver.is_some() && self.sender.is_ready()
    }
}

pub(crate) struct Pool {
    connector: Connector,
    origin: Uri,
    /// Oldest first.
    idle: Mutex<Vec<(Link, Instant)>>,
}

impl Pool {
    pub fn new(connector: Connector, origin: Uri) -> Arc<Self> {
        Arc::new(Self { connector, origin, idle: Mutex::default() })
    }

    fn idle(&self) -> MutexGuard<'_, Vec<(Link, Instant)>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Closes connections that have lain idle too long. It never returns.
    pub async fn sweep(self: Arc<Self>) {
        loop {
            tokio::time::sleep(IDLE_TIMEOUT).await;
            self.idle().retain(|(_, since)| since.elapsed() < IDLE_TIMEOUT);
        }
    }

    fn reuse(&self) -> Option<Link> {
        loop {
            let (mut link, since) = self.idle().pop()?;
            if since.elapsed() < IDLE_TIMEOUT && link.is_usable() {
                return Some(link);
            }
        }
    }

    async fn connect(&self) -> Result<Link, BoxError> {
        let mut connector = self.connector.clone();
        poll_fn(|context| connector.poll_ready(context)).await?;
        let (sender, connection) = handshake(connector.call(self.origin.clone()).await?).await?;
        Ok(Link { sender, driver: Some(Box::pin(connection.with_upgrades())) })
    }

    /// A request is never sent twice.
    pub async fn send(self: &Arc<Self>, request: Request<Incoming>) -> Result<Response<Leased>, Failure> {
        let mut link = match self.reuse() {
            Some(link) => link,
            // Boxed, so that every request need not carry room for a handshake.
            None => Box::pin(self.connect()).await.map_err(Failure::Connect)?,
        };
        let mut replying = pin!(link.sender.send_request(request));
        let reply = poll_fn(|context| {
            link.drive(context);
            replying.as_mut().poll(context)
        });
        let reply = reply.await.map_err(Failure::Exchange)?;
        Ok(reply.map(|body| Leased { body, ended: false, link: Some(link), pool: self.clone() }))
    }
}

/// A reply's body, which gives its connection back if it was read to the end.
pub(crate) struct Leased {
    body: Incoming,
    ended: bool,
    link: Option<Link>,
    pool: Arc<Pool>,
}

impl HttpBody for Leased {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let mut polled = Pin::new(&mut self.body).poll_frame(context);
        if let (Poll::Pending, Some(link)) = (&polled, &mut self.link) {
            link.drive(context);
            polled = Pin::new(&mut self.body).poll_frame(context);
        }
        let frame = ready!(polled);
        self.ended = frame.is_none();
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.ended || self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

impl Drop for Leased {
    fn drop(&mut self) {
        // Not ready means that the upstream answered before the upload was over, or is closing.
        if let Some(mut link) = self.link.take().filter(|_| self.is_end_stream())
            && link.is_usable()
        {
            self.pool.idle().push((link, Instant::now()));
        }
    }
}
