//! Streams one transcript file through its reader and into its conversations, from where it left off.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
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

/// The file itself or, if a Windows shell or editor saved it as UTF-16, an unnamed copy in UTF-8.
pub(crate) fn in_utf8(file: File) -> io::Result<File> {
    let mut start = [0; 2];
    file.read_at(&mut start, 0)?;
    let unit = match start {
        [0xff, 0xfe] | [b'{', 0] => u16::from_le_bytes,
        [0xfe, 0xff] | [0, b'{'] => u16::from_be_bytes,
        _ => return Ok(file),
    };
    let (mut input, mut failure) = (BufReader::new(file), Ok(()));
    let units = std::iter::from_fn(|| match input.read_exact(&mut start) {
        Ok(()) => Some(unit(start)),
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => None,
        Err(error) => {
            failure = Err(error);
            None
        }
    });
    let mut copy = BufWriter::new(tempfile::tempfile()?);
    for decoded in char::decode_utf16(units) {
        copy.write_all(decoded.unwrap_or(char::REPLACEMENT_CHARACTER).encode_utf8(&mut [0; 4]).as_bytes())?;
    }
    failure?;
    Ok(copy.into_inner()?)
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
        let mut input = BufReader::with_capacity(64 * 1024, file);
        let mut record = Vec::new();
        loop {
            // Most records lie whole in the buffer, and are read there.
            let buffer = input.fill_buf()?;
            if let Some(end) = memchr::memchr(b'\n', buffer).filter(|_| self.offset > 0) {
                self.line(&buffer[..=end], setting);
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
            let more = self.line(&record, setting);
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
    fn line(&mut self, line: &[u8], setting: Setting) -> bool {
        let ended = line.ends_with(b"\n");
        let parsed = (!line.trim_ascii().is_empty()).then(|| self.record(line, setting));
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
