//! Reads a small file that a user wrote, such as settings or a key. It may be a pipe, and so may never end.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use counterfoil_model::text;

/// A parser that keeps the layout can take two hundred times the size of a file.
pub const MAX_BYTES: u64 = 1 << 20;
const MAX_QUOTED_CHARS: usize = 200;

pub fn bytes(path: &Path) -> io::Result<Vec<u8>> {
    bytes_within(path, MAX_BYTES)
}

pub fn bytes_within(path: &Path, most: u64) -> io::Result<Vec<u8>> {
    let mut content = Vec::new();
    if File::open(path)?.take(most + 1).read_to_end(&mut content)? as u64 > most {
        let cause = format!("it is over the limit of {} MiB", most >> 20);
        return Err(io::Error::new(ErrorKind::InvalidData, cause));
    }
    Ok(content)
}

/// What is too large or no text is [`ErrorKind::InvalidData`].
pub fn text(path: &Path) -> io::Result<String> {
    text::decode(&bytes(path)?).map_err(|error| io::Error::new(ErrorKind::InvalidData, error))
}

/// A parser's complaint, cut to size: TOML's quotes the whole line, however long it is.
pub fn complaint(error: impl ToString) -> String {
    let cut = |line: &str| match line.char_indices().nth(MAX_QUOTED_CHARS) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line.to_owned(),
    };
    error.to_string().trim_end().lines().map(cut).collect::<Vec<_>>().join("\n")
}
