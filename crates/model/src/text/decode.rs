//! Turns the bytes of a text file into a string: UTF-8, unless a byte order mark says UTF-16.

/// Why some bytes are not text.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error(
        "it is not UTF-8 text: it contains NUL bytes, like binary data or UTF-16 without a byte order mark"
    )]
    Binary,
    #[error("line {line} is not valid {encoding}")]
    Malformed { line: usize, encoding: &'static str },
}

/// The result has no byte order mark, and lines end in `\n`.
pub fn decode(bytes: &[u8]) -> Result<String, DecodeError> {
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if text.contains('\0') {
        return Err(DecodeError::Binary);
    }
    let text = with_line_feeds(&text);
    if is_malformed {
        let before = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default();
        let line = before.matches('\n').count() + 1;
        return Err(DecodeError::Malformed { line, encoding: encoding.name() });
    }
    Ok(text)
}

/// For searching a file of any kind, never for keeping it: what is malformed becomes U+FFFD.
pub fn decode_lossy(bytes: &[u8]) -> String {
    with_line_feeds(&encoding_rs::UTF_8.decode(bytes).0)
}

fn with_line_feeds(text: &str) -> String {
    if !text.contains('\r') {
        return text.to_owned();
    }
    // CR CR LF is what a second conversion to Windows line ends leaves.
    text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace('\r', "\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wide(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
        text.encode_utf16().flat_map(unit).collect()
    }

    #[test]
    fn a_byte_order_mark_is_honoured() {
        let saved = "# café “x”\r\nb\rc\u{fffd}\x1b\n";
        let marked = format!("\u{feff}{saved}");
        for file in
            [saved.into(), wide(&marked, u16::to_le_bytes), wide(&marked, u16::to_be_bytes), marked.into()]
        {
            assert_eq!(decode(&file).as_deref(), Ok("# café “x”\nb\nc\u{fffd}\x1b\n"), "{file:?}");
        }
    }

    #[test]
    fn anything_else_is_refused_with_the_cause() {
        let cause = |bytes: &[u8]| decode(bytes).unwrap_err().to_string();
        assert_eq!(cause(b"one\r\ncaf\xe9"), "line 2 is not valid UTF-8");
        assert_eq!(cause(b"\xff\xfea\0b"), "line 1 is not valid UTF-16LE");
        assert_eq!(decode(&wide("no mark", u16::to_le_bytes)), Err(DecodeError::Binary));
        assert_eq!(decode(b"\x89PNG\r\n\x1a\n\0"), Err(DecodeError::Binary));
        assert_eq!(decode_lossy(b"caf\xe9\r\nok"), "caf\u{fffd}\nok");
    }
}
