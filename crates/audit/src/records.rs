//! Streams one transcript file through its reader, from where it left off, and hands on the events.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};

use serde::{Deserialize, Serialize};

use crate::read::{Parsed, Reader};
use crate::timeline::{Event, Source};
use crate::transcript::Error;

/// The longest record, and so about the most memory that one transcript can take.
const MAX_RECORD_BYTES: u64 = 256 * 1024 * 1024;

/// An event and where it belongs.
pub(crate) struct Placed<'a> {
    /// It is from a subagent whose records lie in its parent's file.
    pub side: bool,
    pub line: u64,
    pub what: What<'a>,
}

pub(crate) enum What<'a> {
    Event(Event<'a>),
    /// The offset and length in the file of something that the model was shown.
    Span(Source, u64, usize),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Records {
    pub reader: Reader,
    /// Bytes and whole lines read so far.
    pub offset: u64,
    pub lines: u64,
    known: u64,
    unknown: u64,
    malformed: u64,
}

impl Records {
    /// Reads what is new. A last line that is still being written is left for the next call.
    pub fn advance(&mut self, mut file: &File, sink: &mut dyn FnMut(Placed)) -> Result<(), Error> {
        file.seek(SeekFrom::Start(self.offset))?;
        let mut input = BufReader::with_capacity(64 * 1024, file);
        let mut record = Vec::new();
        loop {
            // Most records lie whole in the buffer, and are read there.
            let buffer = input.fill_buf()?;
            if let Some(end) = memchr::memchr(b'\n', buffer).filter(|_| self.offset > 0) {
                self.line(&buffer[..=end], sink);
                input.consume(end + 1);
                continue;
            }
            record.clear();
            let mut limited = input.by_ref().take(MAX_RECORD_BYTES);
            limited.read_until(b'\n', &mut record)?;
            let first = record.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&record);
            let document = self.offset == 0 && first.trim_ascii() == b"{";
            if document {
                limited.read_to_end(&mut record)?;
            }
            if limited.limit() == 0 {
                return Err(Error::RecordTooLong(self.lines + 1));
            }
            let more = self.line(&record, sink);
            if document {
                // A document is rewritten rather than appended to, so there is no place to resume from.
                self.offset = 0;
            }
            if document || !more {
                return Ok(());
            }
        }
    }

    /// Takes in one line, and says whether another can follow.
    fn line(&mut self, line: &[u8], sink: &mut dyn FnMut(Placed)) -> bool {
        let ended = line.ends_with(b"\n");
        let parsed = (!line.trim_ascii().is_empty()).then(|| self.record(line, sink));
        match parsed {
            None | Some(Parsed::Malformed) if !ended => {
                self.malformed += u64::from(parsed.is_some() && self.known == 0);
                return false;
            }
            None => {}
            Some(Parsed::Known) => self.known += 1,
            Some(Parsed::Unknown) => self.unknown += 1,
            Some(Parsed::Malformed) => self.malformed += 1,
        }
        self.offset += line.len() as u64;
        self.lines += u64::from(ended);
        ended
    }

    fn record(&mut self, bytes: &[u8], sink: &mut dyn FnMut(Placed)) -> Parsed {
        let repaired;
        let whole = match simdutf8::basic::from_utf8(bytes) {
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
        let (mut side, mut line, mut counted) = (false, self.lines + 1, 0);
        for event in events {
            match event {
                Event::Sidechain => side = true,
                Event::At(part) => {
                    let at = position(part).unwrap_or(0).max(counted);
                    line += memchr::memchr_iter(b'\n', &bytes[counted..at]).count() as u64;
                    counted = at;
                }
                Event::Shown(source, part) => {
                    if let Some(at) = position(part) {
                        sink(Placed {
                            side,
                            line,
                            what: What::Span(source, self.offset + at as u64, part.len()),
                        });
                    }
                }
                event => sink(Placed { side, line, what: What::Event(event) }),
            }
        }
        parsed
    }

    pub fn skipped(&self) -> u64 {
        self.unknown + self.malformed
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
