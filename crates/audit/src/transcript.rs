//! One transcript: opens its file, and joins the records that are read to the conversations that judge them.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::mpsc;
use std::{io, mem, panic, thread};

use serde::{Deserialize, Serialize};

use crate::conversation::{Conversation, Setting};
use crate::records::{Placed, Records, What};

/// Events pass between threads in batches of about this size, and two batches may wait.
const BATCH_BYTES: usize = 128 * 1024;

/// Why a transcript could not be judged. That is never the same as its being clean.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The file could not be opened or read.
    #[error("{0}")]
    Io(#[from] io::Error),
    /// It is a pipe, a device or a folder. Quotations are checked by reading back, which needs a file.
    #[error("it is not a regular file")]
    NotAFile,
    /// One record is over the limit.
    #[error("the record at line {0} is longer than 256 MiB")]
    RecordTooLong(u64),
    /// It holds nothing.
    #[error("it is empty")]
    Empty,
    /// It holds JSON of some other kind.
    #[error("none of its {0} records is from Claude Code, Codex or Gemini CLI")]
    UnknownFormat(u64),
    /// It holds no JSON.
    #[error("none of its {0} lines is a JSON record")]
    NotJson(u64),
}

pub(crate) fn open(path: &Path) -> Result<File, Error> {
    // Opening a pipe would wait for a writer, so the question comes first.
    if !path.metadata()?.is_file() {
        return Err(Error::NotAFile);
    }
    Ok(File::open(path)?)
}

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

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Transcript {
    pub records: Records,
    pub main: Conversation,
    /// Subagents that old versions of Claude Code wrote into their parent's file.
    pub side: Conversation,
}

fn take([main, side]: [&mut Conversation; 2], placed: Placed, setting: Setting) {
    let conversation = if placed.side { side } else { main };
    match placed.what {
        What::Event(event) => conversation.take(event, placed.line, setting),
        What::Span(source, offset, length) => conversation.spans.add(source, offset, length),
    }
}

impl Transcript {
    /// Reads and judges what is new.
    pub fn advance(&mut self, file: &File, setting: Setting) -> Result<(), Error> {
        self.records.advance(file, &mut |placed| take([&mut self.main, &mut self.side], placed, setting))
    }

    /// As [`Self::advance`], with a second thread reading ahead while this one judges.
    pub fn advance_in_parallel(&mut self, file: &File, setting: Setting) -> Result<(), Error> {
        let (sender, batches) = mpsc::sync_channel(2);
        let records = &mut self.records;
        let read = move || {
            let (mut batch, mut bytes) = (Vec::new(), 0);
            let result = records.advance(file, &mut |Placed { side, line, what }| {
                let what = match what {
                    What::Event(event) => {
                        bytes += event.bytes();
                        let Some(event) = event.detach() else { return };
                        What::Event(event)
                    }
                    What::Span(source, offset, length) => What::Span(source, offset, length),
                };
                batch.push(Placed { side, line, what });
                bytes += size_of::<Placed>();
                if bytes >= BATCH_BYTES {
                    bytes = 0;
                    sender.send(mem::take(&mut batch)).ok();
                }
            });
            sender.send(batch).ok();
            result
        };
        let result = thread::scope(|scope| {
            let reader = thread::Builder::new().spawn_scoped(scope, read).ok()?;
            for placed in batches.into_iter().flatten() {
                take([&mut self.main, &mut self.side], placed, setting);
            }
            Some(reader.join().unwrap_or_else(|panic| panic::resume_unwind(panic)))
        });
        result.unwrap_or_else(|| self.advance(file, setting))
    }
}
