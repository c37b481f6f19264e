//! Streams one transcript file through its reader and into its conversations, from where it left off.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::conversation::{Conversation, Setting};
use crate::read::{Parsed, Reader};
use crate::timeline::Event;

/// The longest record, and so about the most memory that one transcript can take.
const MAX_RECORD_BYTES: u64 = 256 * 1024 * 1024;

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

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Transcript {
    pub reader: Reader,
    pub main: Conversation,
    /// Subagents that old versions of Claude Code wrote into their parent's file.
    pub side: Conversation,
    /// Bytes and whole lines read so far.
    pub offset: u64,
    pub lines: u64,
    known: u64,
    pub unknown: u64,
    pub malformed: u64,
}

impl Transcript {
    /// Reads what is new. A last line that is still being written is left for the next call.
    pub fn advance(&mut self, mut file: &File, setting: Setting) -> Result<(), Error> {
        file.seek(SeekFrom::Start(self.offset))?;
        let mut input = BufReader::with_capacity(128 * 1024, file);
        let mut record = Vec::new();
        loop {
            record.clear();
            let mut limited = input.by_ref().take(MAX_RECORD_BYTES);
            limited.read_until(b'\n', &mut record)?;
            let document = self.offset == 0 && record.trim_ascii() == b"{";
            if document {
                limited.read_to_end(&mut record)?;
            }
            if limited.limit() == 0 {
                return Err(Error::RecordTooLong(self.lines + 1));
            }
            let ended = record.ends_with(b"\n");
            let parsed = (!record.trim_ascii().is_empty()).then(|| self.record(&record, setting));
            match parsed {
                None | Some(Parsed::Malformed) if !ended => {
                    self.malformed += u64::from(parsed.is_some() && self.known == 0);
                    return Ok(());
                }
                None => {}
                Some(Parsed::Known) => self.known += 1,
                Some(Parsed::Unknown) => self.unknown += 1,
                Some(Parsed::Malformed) => self.malformed += 1,
            }
            if document {
                // A document is rewritten rather than appended to, so there is no place to resume from.
                return Ok(());
            }
            self.offset += record.len() as u64;
            self.lines += u64::from(ended);
        }
    }

    fn record(&mut self, bytes: &[u8], setting: Setting) -> Parsed {
        let repaired;
        let whole = match str::from_utf8(bytes) {
            Ok(text) => text,
            Err(_) => {
                // One byte for one byte, so that positions in the record stay positions in the file.
                let chunks = bytes
                    .utf8_chunks()
                    .map(|chunk| chunk.valid().to_owned() + &"?".repeat(chunk.invalid().len()));
                repaired = chunks.collect::<String>();
                &repaired
            }
        };
        let position = |part: &str| {
            part.as_ptr().addr().checked_sub(whole.as_ptr().addr()).filter(|at| *at < whole.len())
        };
        let mut events = Vec::new();
        let parsed = self.reader.read(whole.trim_start_matches('\u{feff}'), &mut events);
        let (mut conversation, mut line, mut counted) = (&mut self.main, self.lines + 1, 0);
        for event in events {
            match event {
                Event::Sidechain => conversation = &mut self.side,
                Event::At(part) => {
                    let at = position(part).unwrap_or(0).max(counted);
                    line += memchr::memchr_iter(b'\n', &bytes[counted..at]).count() as u64;
                    counted = at;
                }
                Event::Shown(source, part) => {
                    if let Some(at) = position(part) {
                        conversation.spans.add(source, self.offset + at as u64, part.len());
                    }
                }
                event => conversation.take(event, line, setting),
            }
        }
        parsed
    }

    /// Fails if nothing so far was understood.
    pub fn ensure_readable(&self) -> Result<(), Error> {
        match (self.known, self.unknown, self.malformed) {
            (1.., _, _) => Ok(()),
            (0, 0, 0) => Err(Error::Empty),
            (0, 0, lines) => Err(Error::NotJson(lines)),
            (0, records, lines) => Err(Error::UnknownFormat(records + lines)),
        }
    }
}
