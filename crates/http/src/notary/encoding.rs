//! Compressed replies. A proof covers the data, so the notary must be able to read what it is sent.

use std::borrow::Cow;
use std::io::{self, Read};

use counterfoil_model::log::OrLog;
use flate2::Compression;
use flate2::read::{DeflateDecoder, GzEncoder, MultiGzDecoder, ZlibDecoder};
use http::header::{ACCEPT_ENCODING, CONTENT_ENCODING, HeaderMap, HeaderValue};

#[derive(Debug, thiserror::Error)]
pub(super) enum DecodeError {
    #[error("the body is over the size limit")]
    TooLarge,
    #[error("the body has a content encoding that was not asked for")]
    UnknownEncoding,
    #[error("the body does not decompress")]
    Corrupt(#[from] io::Error),
}

pub(super) fn accepts_gzip(request: &HeaderMap) -> bool {
    let values = request.get_all(ACCEPT_ENCODING).into_iter().filter_map(|value| value.to_str().ok());
    values.flat_map(|value| value.split(',')).any(|offer| {
        let (coding, weight) = offer.split_once(';').unwrap_or((offer, ""));
        let is_excluded = weight.trim().strip_prefix("q=").is_some_and(|weight| weight.parse() == Ok(0.0));
        coding.trim().eq_ignore_ascii_case("gzip") && !is_excluded
    })
}

/// Offers the service only what both the caller and the notary can decode.
pub(super) fn restrict_accept_encoding(request: &mut HeaderMap) {
    if request.contains_key(ACCEPT_ENCODING) {
        let coding = if accepts_gzip(request) { "gzip" } else { "identity" };
        request.insert(ACCEPT_ENCODING, HeaderValue::from_static(coding));
    }
}

/// Stops at `max_bytes`, so a small body cannot fill memory.
pub(super) fn decode<'a>(
    reply: &HeaderMap,
    body: &'a [u8],
    max_bytes: usize,
) -> Result<Cow<'a, [u8]>, DecodeError> {
    let codings: Vec<_> = reply.get_all(CONTENT_ENCODING).iter().map(HeaderValue::as_bytes).collect();
    let decoder: Box<dyn Read> = match &codings.join(&b',').to_ascii_lowercase()[..] {
        b"" | b"identity" => return Ok(body.into()),
        b"gzip" | b"x-gzip" => Box::new(MultiGzDecoder::new(body)),
        // Servers disagree on whether `deflate` has zlib's header.
        b"deflate" if body.first().is_some_and(|byte| byte & 0x0f == 8) => Box::new(ZlibDecoder::new(body)),
        b"deflate" => Box::new(DeflateDecoder::new(body)),
        _ => return Err(DecodeError::UnknownEncoding),
    };
    let mut plain = Vec::new();
    let limit = (max_bytes as u64).saturating_add(1);
    decoder.take(limit).read_to_end(&mut plain)?;
    if plain.len() > max_bytes { Err(DecodeError::TooLarge) } else { Ok(plain.into()) }
}

pub(crate) fn gzip(plain: &[u8]) -> Option<Vec<u8>> {
    let mut compressed = Vec::new();
    GzEncoder::new(plain, Compression::fast()).read_to_end(&mut compressed).or_log("compress a reply")?;
    Some(compressed)
}
