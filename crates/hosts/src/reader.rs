//! Streams a transcript through its host's parser, resuming where the last read ended.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};

use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_json::value::RawValue;

use crate::host::Host;
use crate::registry::{self, HOSTS};
use crate::transcript::{Emitter, LocatedEvent, Parser, RecordStatus};

/// The longest record, and so about the most memory that one transcript can take.
const MAX_RECORD_BYTES: u64 = 256 * 1024 * 1024;

/// Why a transcript could not be read. An unreadable transcript never counts as clean.
#[derive(Debug, thiserror::Error)]
pub enum TranscriptError {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("the record at line {0} is longer than 256 MiB")]
    RecordTooLong(u64),
    #[error("it is empty")]
    Empty,
    #[error("none of its {0} records is from {hosts}", hosts = readable_hosts())]
    UnknownFormat(u64),
    #[error("none of its {0} lines is a JSON record")]
    NotJson(u64),
}

fn readable_hosts() -> String {
    registry::alternatives(HOSTS.iter().filter(|host| host.transcripts.is_some()).map(|host| host.title))
}

/// A parser and the host that it is for. It is saved as the host's name and the parser's state.
#[derive(Debug)]
struct HostParser(&'static Host, Box<dyn Parser>);

impl HostParser {
    fn load(host: &'static Host, state: &str) -> Option<Self> {
        Some(Self(host, (host.transcripts.as_ref()?.load_parser)(state).ok()?))
    }

    /// Later hosts are asked first, since their records may extend an earlier host's.
    fn detect(record: &str) -> Option<Self> {
        let recognises =
            |host: &&&Host| host.transcripts.as_ref().is_some_and(|format| (format.recognises)(record));
        Self::load(HOSTS.iter().rfind(recognises)?, "{}")
    }
}

impl Serialize for HostParser {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.0.name, self.1.save_state().map_err(ser::Error::custom)?).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for HostParser {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (name, state) = <(String, Box<RawValue>)>::deserialize(deserializer)?;
        let parser = registry::find(&name).and_then(|host| Self::load(host, state.get()));
        parser.ok_or_else(|| de::Error::custom("invalid parser state"))
    }
}

/// A position in one transcript, with all that is needed to read on from there.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct TranscriptReader {
    /// None until a record has shown which host wrote the file.
    parser: Option<HostParser>,
    /// Bytes and whole lines read so far.
    pub offset: u64,
    pub lines: u64,
    known: u64,
    unknown: u64,
    malformed: u64,
}

impl TranscriptReader {
    pub fn host(&self) -> Option<&'static Host> {
        self.parser.as_ref().map(|parser| parser.0)
    }

    /// Whether this is a subagent's own transcript, whose work its parent may go on to test.
    pub fn is_subagent(&self) -> bool {
        self.parser.as_ref().is_some_and(|parser| parser.1.is_subagent())
    }

    /// Reads what is new. A last line that is still being written is left for the next call.
    pub fn advance(
        &mut self,
        mut file: &File,
        sink: &mut dyn FnMut(LocatedEvent),
    ) -> Result<(), TranscriptError> {
        file.seek(SeekFrom::Start(self.offset))?;
        let mut input = BufReader::with_capacity(64 * 1024, file);
        let mut record = Vec::new();
        loop {
            // Most records fit in the buffer, and are parsed in place.
            let buffer = input.fill_buf()?;
            if let Some(end) = memchr::memchr(b'\n', buffer).filter(|_| self.offset > 0) {
                self.read_line(&buffer[..=end], sink);
                input.consume(end + 1);
                continue;
            }
            record.clear();
            let mut limited = input.by_ref().take(MAX_RECORD_BYTES);
            limited.read_until(b'\n', &mut record)?;
            let first = record.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&record);
            let is_document = self.offset == 0 && first.trim_ascii() == b"{";
            if is_document {
                limited.read_to_end(&mut record)?;
            }
            if limited.limit() == 0 {
                return Err(TranscriptError::RecordTooLong(self.lines + 1));
            }
            let more = self.read_line(&record, sink);
            if is_document {
                // A document is rewritten rather than appended to, so there is no place to resume from.
                self.offset = 0;
            }
            if is_document || !more {
                return Ok(());
            }
        }
    }

    /// Returns whether another line can follow.
    fn read_line(&mut self, line: &[u8], sink: &mut dyn FnMut(LocatedEvent)) -> bool {
        let is_complete = line.ends_with(b"\n");
        let status = (!line.trim_ascii().is_empty()).then(|| self.parse_record(line, sink));
        match status {
            None | Some(RecordStatus::Malformed) if !is_complete => {
                self.malformed += u64::from(status.is_some() && self.known == 0);
                return false;
            }
            None => {}
            Some(RecordStatus::Known) => self.known += 1,
            Some(RecordStatus::Unknown) => self.unknown += 1,
            Some(RecordStatus::Malformed) => self.malformed += 1,
        }
        self.offset += line.len() as u64;
        self.lines += u64::from(is_complete);
        is_complete
    }

    fn parse_record(&mut self, bytes: &[u8], sink: &mut dyn FnMut(LocatedEvent)) -> RecordStatus {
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
        let record = whole.trim_start_matches('\u{feff}');
        if self.parser.is_none() {
            self.parser = HostParser::detect(record);
        }
        let Some(HostParser(_, parser)) = &mut self.parser else {
            return serde_json::from_str::<IgnoredAny>(record)
                .map_or(RecordStatus::Malformed, |_| RecordStatus::Unknown);
        };
        let mut events = Emitter {
            record: whole,
            offset: self.offset,
            line: self.lines + 1,
            counted: 0,
            is_sidechain: false,
            tool_kind: registry::tool_kind,
            sink,
        };
        parser.parse(record, &mut events)
    }

    /// How many records were of an unknown kind, or malformed.
    pub fn skipped(&self) -> u64 {
        self.unknown + self.malformed
    }

    /// Fails if nothing so far was understood.
    pub fn ensure_readable(&self) -> Result<(), TranscriptError> {
        match (self.known, self.unknown, self.malformed) {
            (1.., _, _) => Ok(()),
            (0, 0, 0) => Err(TranscriptError::Empty),
            (0, 0, lines) => Err(TranscriptError::NotJson(lines)),
            (0, records, lines) => Err(TranscriptError::UnknownFormat(records + lines)),
        }
    }
}
