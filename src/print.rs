//! The one place where output is written.
//!
//! All text is made safe for a terminal here, so that no command can forget to do it.

use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::sync::{Once, OnceLock};

use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::text::terminal;
use serde_json::{Value, json};

use crate::colour;
use crate::reply::{Body, ErrorOutput, Reply, error_text};
use crate::stdio::check_writable;

/// The first failure to write to stdout.
static WRITE_ERROR: OnceLock<io::Error> = OnceLock::new();

/// Prints a command's result, and returns the exit status.
pub fn result(result: Result<Reply>, as_json: bool) -> u8 {
    let exit = match result {
        Ok(reply) => {
            reply.warnings.iter().for_each(|warning| stderr(&format!("warning: {warning}")));
            match (&reply.body, &reply.bytes) {
                (Body::Output(output), _) if as_json => json(output),
                (body, _) if as_json => json(&json!(body)),
                (_, Some(bytes)) if !io::stdout().is_terminal() => {
                    note_written(put_bytes(&mut io::stdout(), bytes))
                }
                _ if reply.is_data => note_written(put(&mut io::stdout(), &terminal(&reply.text))),
                _ => stdout(&reply.text),
            }
            reply.exit
        }
        Err(error) => {
            let exit = error.class() as u8;
            if as_json {
                json(&json!(ErrorOutput::from(error)));
            } else {
                stderr(&error_text(&error));
            }
            exit
        }
    };
    final_status(exit)
}

/// Whether every write to stdout has succeeded.
pub fn is_written() -> bool {
    WRITE_ERROR.get().is_none()
}

pub fn note_written(result: io::Result<()>) {
    let _ = result.map_err(|error| WRITE_ERROR.set(error));
}

/// `exit`, unless output was lost. A reader that has gone away, as `head` does, is no error.
pub fn final_status(exit: u8) -> u8 {
    static REPORTED: Once = Once::new();
    let Some(cause) = WRITE_ERROR.get().filter(|error| error.kind() != io::ErrorKind::BrokenPipe) else {
        return exit;
    };
    let error = Error::caused_by(ErrorCode::OutputFailed, "cannot write the output", cause)
        .hint("nothing counts as read; anything else the command did is recorded, and foil log shows it");
    REPORTED.call_once(|| stderr(&error_text(&error)));
    error.class() as u8
}

pub fn stdout(text: &str) {
    note_written(show(io::stdout(), text));
}

pub fn stderr(text: &str) {
    let _ = try_stderr(text);
}

pub fn try_stderr(text: &str) -> io::Result<()> {
    show(io::stderr(), text)
}

fn show(mut stream: impl Write + IsTerminal + AsFd, text: &str) -> io::Result<()> {
    let safe = terminal(text);
    let shown = if !safe.is_empty() && colour::is_on(&stream) { colour::paint(&safe) } else { safe };
    put(&mut stream, &shown)
}

/// JSON itself escapes only the ASCII control characters, but others can control a terminal too.
pub fn json(value: &Value) {
    let mut text = String::new();
    for c in value.to_string().chars() {
        match c {
            '\u{7f}'..='\u{9f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                text += &format!("\\u{:04x}", c as u32)
            }
            _ => text.push(c),
        }
    }
    note_written(put(&mut io::stdout(), &text));
}

fn put(stream: &mut (impl Write + AsFd), text: &str) -> io::Result<()> {
    if text.is_empty() {
        return Ok(());
    }
    put_bytes(stream, format!("{}\n", text.trim_end_matches('\n')).as_bytes())
}

fn put_bytes(stream: &mut (impl Write + AsFd), bytes: &[u8]) -> io::Result<()> {
    check_writable(&*stream)?;
    stream.write_all(bytes).and_then(|()| stream.flush())
}
