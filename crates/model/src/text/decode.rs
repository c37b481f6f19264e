//! Turns the bytes of a text file into a string, whichever editor saved it.

/// Why some bytes are not text.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("it holds binary data, not text")]
    Binary,
    #[error("it looks like UTF-16, but is cut short or damaged; save it as UTF-8")]
    BrokenUtf16,
}

/// Reads UTF-8, UTF-16 or Windows-1252. The result has no byte order mark, and lines end in `\n`.
pub fn decode(bytes: &[u8]) -> Result<String, DecodeError> {
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes)?,
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes)?,
        _ if bytes.contains(&0) => unmarked_utf16(bytes).ok_or(DecodeError::Binary)?,
        _ => match std::str::from_utf8(bytes) {
            Ok(text) => text.to_owned(),
            Err(_) => Some(legacy(bytes)).filter(|text| reads_as_text(text)).ok_or(DecodeError::Binary)?,
        },
    };
    if text.contains('\0') {
        return Err(DecodeError::Binary);
    }
    let text = text.trim_start_matches('\u{feff}');
    if !text.contains('\r') {
        return Ok(text.to_owned());
    }
    // CR CR LF is what a second conversion to Windows line ends leaves.
    Ok(text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace('\r', "\n"))
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, DecodeError> {
    let (pairs, []) = bytes.as_chunks::<2>() else { return Err(DecodeError::BrokenUtf16) };
    char::decode_utf16(pairs.iter().copied().map(unit))
        .collect::<Result<_, _>>()
        .map_err(|_| DecodeError::BrokenUtf16)
}

/// Without a mark, UTF-16 shows in its ASCII characters: their zero bytes are all on one side.
fn unmarked_utf16(bytes: &[u8]) -> Option<String> {
    let zeros = |side| bytes.iter().skip(side).step_by(2).filter(|byte| **byte == 0).count();
    let (even, odd) = (zeros(0), zeros(1));
    if even.max(odd) * 8 < bytes.len() || even.min(odd) * 4 > even.max(odd) {
        return None;
    }
    let unit = if odd > even { u16::from_le_bytes } else { u16::from_be_bytes };
    utf16(bytes, unit).ok().filter(|text| reads_as_text(text))
}

/// Valid stretches stay UTF-8, since a stray byte is usually one pasted character.
fn legacy(bytes: &[u8]) -> String {
    const FROM_0X80: &str = "€\u{81}‚ƒ„…†‡ˆ‰Š‹Œ\u{8d}Ž\u{8f}\u{90}‘’“”•–—˜™š›œ\u{9d}žŸ";
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        for &byte in chunk.invalid() {
            text.push(FROM_0X80.chars().nth(usize::from(byte & 0x7f)).unwrap_or(char::from(byte)));
        }
    }
    text
}

fn reads_as_text(text: &str) -> bool {
    let odd = text.chars().filter(|c| c.is_control() && !"\n\r\t\x0c\x1b".contains(*c)).count();
    odd * 50 <= text.len()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table::table;

    #[test]
    fn every_encoding_reads_the_same() {
        let saved = "# café “x”\r\nb\rc\n";
        let wide = |text: &str, unit: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(unit).collect();
        let marked = format!("\u{feff}{saved}");
        let files: [Vec<u8>; 7] = [
            saved.into(),
            marked.clone().into(),
            wide(saved, u16::to_le_bytes),
            wide(saved, u16::to_be_bytes),
            wide(&marked, u16::to_le_bytes),
            wide(&marked, u16::to_be_bytes),
            b"# caf\xe9 \x93x\x94\r\nb\rc\n".into(),
        ];
        for file in files {
            assert_eq!(decode(&file).as_deref(), Ok("# café “x”\nb\nc\n"), "{file:?}");
        }
    }

    #[test]
    fn binary_is_refused_and_coloured_output_is_not() {
        for file in
            [&b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"[..], &[0; 64], b"\x1f\x8b\x08\x01\x02", b"some text\0here"]
        {
            assert_eq!(decode(file), Err(DecodeError::Binary), "{file:?}");
        }
        assert_eq!(decode(b"\xff\xfea\0b"), Err(DecodeError::BrokenUtf16));
        assert_eq!(decode(b"\x1b[31mred\x07").as_deref(), Ok("\x1b[31mred\x07"));
        assert_eq!(decode(b"").as_deref(), Ok(""));
    }

    #[test]
    fn utf16_without_ascii_is_known_by_its_mark() {
        assert_eq!(decode(b"\xfe\xff\x65\xe5").as_deref(), Ok("日"));
    }

    #[test]
    fn unmarked_utf16_needs_enough_ascii_and_few_zeros_on_the_other_side() {
        // U+4E00 has its zero where ASCII has its letter.
        let rows = [("a日日日", true), ("a日日日日", false), ("abcdefgh一一", true), ("abcdefg一一", false)];
        table(&rows, |text| {
            decode(&text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()).is_ok()
        });
    }
}
