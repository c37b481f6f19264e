//! A command's answer, and the one place where answers are printed.
//!
//! All text is made safe for a terminal here, so that no command can forget to.

use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::sync::{Once, OnceLock};

use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::text::terminal;
use serde_json::{Value, json};

use crate::colour;
use crate::stdio::check_writable;

/// The first failure to write to stdout.
static UNWRITTEN: OnceLock<io::Error> = OnceLock::new();

#[derive(Debug, Default)]
pub struct Reply {
    pub json: Value,
    pub text: String,
    /// A file's exact content, which stands in for the text where stdout is no terminal.
    pub bytes: Option<Vec<u8>>,
    /// The text is for a program to read, and gets no colour.
    pub is_data: bool,
    pub warnings: Vec<String>,
    pub exit: u8,
}

impl Reply {
    pub fn new(json: Value, text: impl Into<String>) -> Self {
        Self { json, text: text.into(), ..Self::default() }
    }

    pub fn data(json: Value, text: impl Into<String>) -> Self {
        Self { is_data: true, ..Self::new(json, text) }
    }

    /// The command ran, and if `is_red` its answer is no.
    #[must_use]
    pub fn red_if(self, is_red: bool) -> Self {
        if is_red { self.exit(1) } else { self }
    }

    #[must_use]
    pub fn exit(self, exit: u8) -> Self {
        Self { exit, ..self }
    }

    /// Adds a field to the JSON.
    #[must_use]
    pub fn with(mut self, key: &str, value: impl serde::Serialize) -> Self {
        self.json[key] = json!(value);
        self
    }

    /// Adds a line to the text.
    #[must_use]
    pub fn line(mut self, line: impl AsRef<str>) -> Self {
        if !self.text.is_empty() && !self.text.ends_with('\n') {
            self.text.push('\n');
        }
        self.text += line.as_ref();
        self
    }

    #[must_use]
    pub fn warning(self, warnings: Vec<String>) -> Self {
        Self { warnings: warnings.clone(), ..self }.with("warnings", warnings)
    }
}

pub fn error_json(error: &Error) -> Value {
    let mut object = Value::Object((*error.details).clone());
    object["error"] = json!({ "code": error.code, "message": error.message, "hint": error.hint });
    object
}

pub fn error_text(error: &Error) -> String {
    let word = match error.class() {
        counterfoil_model::error::Class::Refused => "refused",
        counterfoil_model::error::Class::CannotTell => "not yet",
        _ => "error",
    };
    let indented = |text: &str| text.trim_end().replace('\n', "\n  ");
    let hint =
        if error.hint.is_empty() { String::new() } else { format!("hint: {}\n", indented(&error.hint)) };
    format!("{word}: {}\n{hint}", indented(&error.message))
}

/// Prints the answer, and returns the exit status.
pub fn print(result: Result<Reply>, as_json: bool) -> u8 {
    let exit = match result {
        Ok(reply) => {
            reply.warnings.iter().for_each(|warning| complain(&format!("warning: {warning}")));
            match &reply.bytes {
                _ if as_json => say_json(&reply.json),
                Some(bytes) if !io::stdout().is_terminal() => {
                    note_written(put_bytes(&mut io::stdout(), bytes))
                }
                _ if reply.is_data => note_written(put(&mut io::stdout(), &terminal(&reply.text))),
                _ => say(&reply.text),
            }
            reply.exit
        }
        Err(error) => {
            if as_json {
                say_json(&error_json(&error));
            } else {
                complain(&error_text(&error));
            }
            error.class() as u8
        }
    };
    unless_unwritten(exit)
}

/// Whether all that was meant for stdout has got there.
pub fn is_written() -> bool {
    UNWRITTEN.get().is_none()
}

pub fn note_written(result: io::Result<()>) {
    let _ = result.map_err(|error| UNWRITTEN.set(error));
}

/// `exit`, unless output was lost. A reader that has gone away, as `head` does, is no error.
pub fn unless_unwritten(exit: u8) -> u8 {
    static SAID: Once = Once::new();
    let Some(cause) = UNWRITTEN.get().filter(|error| error.kind() != io::ErrorKind::BrokenPipe) else {
        return exit;
    };
    let error = Error::new(ErrorCode::OutputFailed, format!("cannot write the output: {cause}"))
        .hint("nothing counts as read; whatever else the command did stands, and foil log shows it");
    SAID.call_once(|| complain(&error_text(&error)));
    error.class() as u8
}

pub fn say(text: &str) {
    note_written(show(io::stdout(), text));
}

pub fn complain(text: &str) {
    let _ = try_complain(text);
}

pub fn try_complain(text: &str) -> io::Result<()> {
    show(io::stderr(), text)
}

fn show(mut stream: impl Write + IsTerminal + AsFd, text: &str) -> io::Result<()> {
    let inert = terminal(text);
    let shown = if !inert.is_empty() && colour::is_on(&stream) { colour::paint(&inert) } else { inert };
    put(&mut stream, &shown)
}

/// JSON escapes only the oldest control characters by itself. The others steer terminals too.
pub fn say_json(value: &Value) {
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
