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

pub fn bytes_within(path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    let mut content = Vec::new();
    if File::open(path)?.take(max_bytes + 1).read_to_end(&mut content)? as u64 > max_bytes {
        let cause = format!("it is over the limit of {} MiB", max_bytes >> 20);
        return Err(io::Error::new(ErrorKind::InvalidData, cause));
    }
    Ok(content)
}

/// A file that is too large or is not text gives [`ErrorKind::InvalidData`].
pub fn text(path: &Path) -> io::Result<String> {
    text::decode(&bytes(path)?).map_err(|error| io::Error::new(ErrorKind::InvalidData, error))
}

/// Truncates a parser's error, since TOML's quotes the whole line, however long it is.
pub fn parse_error(error: impl ToString) -> String {
    let cut = |line: &str| match line.char_indices().nth(MAX_QUOTED_CHARS) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line.to_owned(),
    };
    error.to_string().trim_end().lines().map(cut).collect::<Vec<_>>().join("\n")
}
