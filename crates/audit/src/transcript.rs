//! One transcript: feeds the events that are read from it to its conversations.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::mpsc;
use std::{io, mem, panic, thread};

use counterfoil_hosts::transcript::LocatedEvent;
use counterfoil_hosts::{TranscriptError, TranscriptReader};
use counterfoil_model::log::OrLog;
use serde::{Deserialize, Serialize};

use crate::conversation::{AuditContext, Conversation};

/// Events pass between threads in batches of about this size, and two batches may wait.
const BATCH_BYTES: usize = 128 * 1024;

/// The file itself or, if its byte order mark says UTF-16, an unnamed copy in UTF-8.
pub(crate) fn in_utf8(file: File) -> io::Result<File> {
    let mut start = [0; 2];
    file.read_at(&mut start, 0)?;
    if !matches!(start, [0xff, 0xfe] | [0xfe, 0xff]) {
        return Ok(file);
    }
    let mut copy = tempfile::tempfile()?;
    io::copy(&mut encoding_rs_io::DecodeReaderBytes::new(file), &mut copy)?;
    Ok(copy)
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Transcript {
    pub records: TranscriptReader,
    pub main: Conversation,
    /// Subagents whose records are in their parent's file.
    pub side: Conversation,
}

fn dispatch([main, side]: [&mut Conversation; 2], located: LocatedEvent, context: AuditContext) {
    let conversation = if located.is_sidechain { side } else { main };
    conversation.apply(located.event, located.line, context);
}

impl Transcript {
    /// Reads and checks what is new.
    pub fn advance(&mut self, file: &File, context: AuditContext) -> Result<(), TranscriptError> {
        self.records
            .advance(file, &mut |located| dispatch([&mut self.main, &mut self.side], located, context))
    }

    /// As [`Self::advance`], with a second thread reading ahead while this one checks.
    pub fn advance_in_parallel(&mut self, file: &File, context: AuditContext) -> Result<(), TranscriptError> {
        let (sender, batches) = mpsc::sync_channel(2);
        let records = &mut self.records;
        let read = move || {
            let (mut batch, mut bytes) = (Vec::new(), 0);
            let result = records.advance(file, &mut |LocatedEvent { event, line, is_sidechain }| {
                bytes += event.text_len() + size_of::<LocatedEvent>();
                batch.push(LocatedEvent { event: event.into_owned(), line, is_sidechain });
                if bytes >= BATCH_BYTES {
                    bytes = 0;
                    sender.send(mem::take(&mut batch)).or_log("pass on a transcript's events");
                }
            });
            sender.send(batch).or_log("pass on a transcript's events");
            result
        };
        let result = thread::scope(|scope| {
            let reader = thread::Builder::new().spawn_scoped(scope, read).or_log("start a thread")?;
            for located in batches.into_iter().flatten() {
                dispatch([&mut self.main, &mut self.side], located, context);
            }
            Some(reader.join().unwrap_or_else(|panic| panic::resume_unwind(panic)))
        });
        result.unwrap_or_else(|| self.advance(file, context))
    }
}
