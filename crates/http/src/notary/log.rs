//! Writes the request log. A request's line is in the file before its caller has the reply.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use http::Response;
use jiff::Timestamp;

use super::request::RequestInfo;
use super::sign::Signed;
use crate::Error;
use crate::body::{self, Body};
use crate::log::LogEntry;

/// The status that nginx logs when the caller disconnects before the reply.
const CLIENT_CLOSED_REQUEST: u16 = 499;

/// A file of JSON Lines. Each line is one append, so replicas on a machine can share the file.
pub struct RequestLog {
    file: File,
    failing: AtomicBool,
    on_failure: Box<dyn Fn(&io::Error) + Send + Sync>,
}

impl RequestLog {
    /// `on_failure` is called when writes start to fail. Requests are still served.
    pub fn open(path: &Path, on_failure: impl Fn(&io::Error) + Send + Sync + 'static) -> Result<Self, Error> {
        let file = File::options().create(true).append(true).open(path);
        let file = file.map_err(|error| Error::Log(path.to_owned(), error))?;
        Ok(Self { file, failing: AtomicBool::new(false), on_failure: Box::new(on_failure) })
    }

    pub(super) fn is_failing(&self) -> bool {
        self.failing.load(Ordering::Relaxed)
    }

    pub(super) fn begin(&self, info: &RequestInfo) -> PendingEntry<'_> {
        let entry = LogEntry {
            time: Timestamp::now(),
            method: info.method.to_string(),
            path: info.path.clone(),
            status: CLIENT_CLOSED_REQUEST,
            trial: info.trial.clone(),
            json: false,
            signed: false,
            duration_ms: 0,
        };
        PendingEntry { log: self, entry, started: Instant::now() }
    }

    fn append(&self, entry: &LogEntry) -> io::Result<()> {
        let mut line = serde_json::to_vec(entry)?;
        line.push(b'\n');
        (&self.file).write_all(&line)
    }
}

/// Written when it is dropped, so a request that is abandoned is logged too.
pub(super) struct PendingEntry<'a> {
    log: &'a RequestLog,
    entry: LogEntry,
    started: Instant,
}

impl PendingEntry<'_> {
    pub fn set_reply(&mut self, reply: &Response<Body>) {
        self.entry.status = reply.status().as_u16();
        self.entry.json = body::is_json(&body::media_type(reply.headers()));
        self.entry.signed = reply.extensions().get::<Signed>().is_some();
    }
}

impl Drop for PendingEntry<'_> {
    fn drop(&mut self) {
        self.entry.duration_ms = self.started.elapsed().as_millis().try_into().unwrap_or(u64::MAX);
        let written = self.log.append(&self.entry);
        let was_failing = self.log.failing.swap(written.is_err(), Ordering::Relaxed);
        if let (Err(error), false) = (written, was_failing) {
            (self.log.on_failure)(&error);
        }
    }
}
