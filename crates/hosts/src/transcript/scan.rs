//! Finds where a JSON string or container ends, sixteen bytes at a time.

use wide::u8x16;

/// One bit for each byte that is `wanted` once `fold` is or-ed into it.
#[inline(always)]
fn match_mask<const N: usize>(block: &[[u8; 16]; N], wanted: u8, fold: u8) -> u64 {
    let bits = |chunk: &[u8; 16]| {
        (u8x16::from_array(*chunk) | u8x16::splat(fold)).simd_eq(u8x16::splat(wanted)).to_bitmask()
    };
    block.iter().rev().fold(0, |all, chunk| all << 16 | u64::from(bits(chunk)))
}

/// The `16 * N` bytes from `at`, padded with zeros past the end.
#[inline(always)]
fn block<const N: usize>(bytes: &[u8], at: usize) -> Option<[[u8; 16]; N]> {
    let rest = bytes.get(at..)?;
    if let Some(whole) = rest.as_chunks().0.first_chunk() {
        return Some(*whole);
    }
    let mut padded = [[0; 16]; N];
    padded.as_flattened_mut()[..rest.len()].copy_from_slice(rest);
    Some(padded)
}

#[inline(always)]
fn is_escaped(bytes: &[u8], at: usize) -> bool {
    bytes[..at].iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 1
}

/// The index after the closing quote of the string whose text starts at `at`.
#[inline]
pub(super) fn string_end(bytes: &[u8], mut at: usize) -> Option<usize> {
    loop {
        let mut quotes = match_mask(&block::<2>(bytes, at)?, b'"', 0);
        while quotes != 0 {
            let quote = at + quotes.trailing_zeros() as usize;
            if bytes[quote - 1] != b'\\' || !is_escaped(bytes, quote) {
                return Some(quote + 1);
            }
            quotes &= quotes - 1;
        }
        at += 32;
    }
}

/// The index after the closing bracket of the object or list whose contents start at `at`.
pub(super) fn container_end(bytes: &[u8], mut at: usize) -> Option<usize> {
    // `[` and `{` differ by one bit, as do `]` and `}`.
    const FOLD: u8 = 0x20;
    let (mut depth, mut carried) = (1_usize, 0);
    loop {
        let block = block::<4>(bytes, at)?;
        let mut inside = match_mask(&block, b'"', 0);
        let mut maybe_escaped =
            if inside == 0 { 0 } else { inside & (match_mask(&block, b'\\', 0) << 1 | 1) };
        while maybe_escaped != 0 {
            let bit = maybe_escaped.trailing_zeros();
            inside ^= u64::from(is_escaped(bytes, at + bit as usize)) << bit;
            maybe_escaped &= maybe_escaped - 1;
        }
        // A running exclusive-or turns the quotes into a mask of the strings between them.
        for shift in [1, 2, 4, 8, 16, 32] {
            inside ^= inside << shift;
        }
        inside ^= carried;
        carried = 0_u64.wrapping_sub(inside >> 63);
        if inside != u64::MAX {
            let opens = match_mask(&block, b'{', FOLD);
            let mut brackets = (opens | match_mask(&block, b'}', FOLD)) & !inside;
            while brackets != 0 {
                let bit = brackets.trailing_zeros();
                depth = if opens >> bit & 1 == 1 { depth + 1 } else { depth - 1 };
                if depth == 0 {
                    return Some(at + bit as usize + 1);
                }
                brackets &= brackets - 1;
            }
        }
        at += 64;
    }
}

/// The index of the first backslash.
#[inline]
pub(super) fn backslash(bytes: &[u8]) -> Option<usize> {
    let mut at = 0;
    loop {
        match match_mask(&block::<2>(bytes, at)?, b'\\', 0) {
            0 => at += 32,
            found => return Some(at + found.trailing_zeros() as usize),
        }
    }
}
