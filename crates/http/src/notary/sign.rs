//! Adds a proof to one successful reply, or passes it on unchanged and says why in `Foil-Unsigned`.

use std::time::Duration;

use bytes::Bytes;
use counterfoil_proof::{Content, JsonError, Proof, SignedRequest};
use http::header::{
    ACCEPT_RANGES, CACHE_CONTROL, CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, LINK, TRANSFER_ENCODING,
};
use http::response::Parts;
use http::{HeaderName, HeaderValue, Method, Response, StatusCode};
use hyper::body::Body as _;
use jiff::Timestamp;

use super::encoding::{self, DecodeError};
use super::request::RequestInfo;
use super::well_known::VERIFY;
use super::{Mode, Notary};
use crate::body::{self, Body, Buffered, MAX_INLINE_BYTES};
use crate::error::root_cause;

pub(super) const PROOF: HeaderName = HeaderName::from_static("foil-proof");
const UNSIGNED: HeaderName = HeaderName::from_static("foil-unsigned");
const VERIFY_LINK: HeaderValue = HeaderValue::from_static("</.well-known/foil/verify>; rel=\"verify\"");

/// Headers that describe the bytes which an envelope replaces.
static BODY_HEADERS: [HeaderName; 8] = [
    CONTENT_LENGTH,
    CONTENT_ENCODING,
    TRANSFER_ENCODING,
    ACCEPT_RANGES,
    HeaderName::from_static("content-md5"),
    HeaderName::from_static("content-digest"),
    HeaderName::from_static("repr-digest"),
    HeaderName::from_static("digest"),
];

/// A non-JSON body of unknown length that has not ended after this long is treated as a stream.
const STREAM_AFTER: Duration = Duration::from_millis(500);

/// Marks a reply that was signed, for the log.
#[derive(Clone)]
pub(super) struct Signed;

/// The value of `Foil-Unsigned`.
#[derive(Debug, thiserror::Error)]
enum Unsigned {
    #[error("the reply is a stream")]
    Stream,
    #[error("the reply is only part of a body")]
    Partial,
    #[error("a reply to HEAD has no body")]
    Head,
    #[error(transparent)]
    Decode(#[from] DecodeError),
    #[error("the JSON is not UTF-8")]
    NotUtf8(#[from] std::str::Utf8Error),
    #[error("the system gave no randomness: {0}")]
    Random(getrandom::Error),
    #[error("the body cannot be signed: {0}")]
    Json(#[from] JsonError),
    #[error(transparent)]
    Header(#[from] http::header::InvalidHeaderValue),
}

fn is_stream(media_type: &str) -> bool {
    let kinds = ["event-stream", "ndjson", "jsonl", "json-seq", "stream+json", "grpc", "x-mixed-replace"];
    kinds.iter().any(|kind| media_type.contains(kind))
}

fn pass_unsigned(mut head: Parts, body: Body, reason: Unsigned) -> Response<Body> {
    head.headers.extend(HeaderValue::try_from(reason.to_string()).ok().map(|reason| (UNSIGNED, reason)));
    Response::from_parts(head, body)
}

pub(super) async fn sign_reply(notary: &Notary, info: &RequestInfo, reply: Response<Body>) -> Response<Body> {
    let options = &notary.0.options;
    let (mut head, body) = reply.into_parts();
    let media_type = body::media_type(&head.headers);
    let is_json = body::is_json(&media_type);
    if is_stream(&media_type) {
        return pass_unsigned(head, body, Unsigned::Stream);
    }
    if head.status == StatusCode::PARTIAL_CONTENT {
        return pass_unsigned(head, body, Unsigned::Partial);
    }
    if info.method == Method::HEAD {
        if is_json && options.mode == Mode::Envelope {
            head.headers.remove(CONTENT_LENGTH);
        }
        return pass_unsigned(head, body, Unsigned::Head);
    }
    let may_be_stream = !is_json && body.size_hint().exact().is_none();
    let timeout = if may_be_stream { STREAM_AFTER } else { options.timeout };
    let bytes = match body::buffer(body, options.max_body_bytes, timeout).await {
        Buffered::Complete(bytes) => bytes,
        Buffered::TooLarge(body) => return pass_unsigned(head, body, DecodeError::TooLarge.into()),
        Buffered::TooSlow(body) if !is_json => return pass_unsigned(head, body, Unsigned::Stream),
        Buffered::TooSlow(_) => {
            let message = "the service began its reply but did not finish it in time";
            return body::error_reply(StatusCode::GATEWAY_TIMEOUT, "upstream-timeout", message);
        }
        Buffered::Broken(error) => {
            let message = format!("the service's reply was cut short: {}", root_cause(&error));
            return body::error_reply(StatusCode::BAD_GATEWAY, "upstream-broken", &message);
        }
    };
    if bytes.len() <= MAX_INLINE_BYTES && !head.headers.contains_key(CONTENT_ENCODING) {
        return sign_body(notary, info, head, bytes, is_json);
    }
    let (notary, info) = (notary.clone(), info.clone());
    let signed = tokio::task::spawn_blocking(move || sign_body(&notary, &info, head, bytes, is_json)).await;
    signed.unwrap_or_else(|_| {
        body::error_reply(StatusCode::SERVICE_UNAVAILABLE, "stopping", "the notary is stopping")
    })
}

fn sign_body(
    notary: &Notary,
    info: &RequestInfo,
    mut head: Parts,
    bytes: Bytes,
    is_json: bool,
) -> Response<Body> {
    match add_proof(notary, info, &mut head, &bytes, is_json) {
        Err(reason) => pass_unsigned(head, Body::from(bytes), reason),
        Ok(envelope) => {
            // A cache would hand one caller's proof to the next.
            head.headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
            head.headers.append(LINK, VERIFY_LINK);
            head.extensions.insert(Signed);
            Response::from_parts(head, Body::from(envelope.map_or(bytes, Bytes::from)))
        }
    }
}

/// Returns the new body, unless the proof went into a header.
fn add_proof(
    notary: &Notary,
    info: &RequestInfo,
    head: &mut Parts,
    bytes: &[u8],
    is_json: bool,
) -> Result<Option<Vec<u8>>, Unsigned> {
    let options = &notary.0.options;
    let plain = encoding::decode(&head.headers, bytes, options.max_body_bytes)?;
    let content = if is_json && !plain.is_empty() {
        Content::Json(str::from_utf8(&plain)?.trim_start_matches('\u{feff}'))
    } else {
        Content::Bytes(&plain)
    };
    let mut nonce = [0; 12];
    getrandom::fill(&mut nonce).map_err(Unsigned::Random)?;
    let call = SignedRequest { method: info.method.as_str(), path: &info.path, trial: info.trial.as_deref() };
    let Proof { timestamp, signature } = notary.0.signer.sign(content, call, Timestamp::now(), nonce)?;
    let proof =
        [r#"{"timestamp":""#, &timestamp, r#"","signature":""#, &signature, r#"","verify":""#, VERIFY, "\"}"]
            .concat();
    let (Content::Json(data), Mode::Envelope) = (content, options.mode) else {
        head.headers.insert(PROOF, HeaderValue::try_from(proof)?);
        return Ok(None);
    };
    let mut envelope = [r#"{"data":"#, data.trim(), r#","proof":"#, &proof, "}"].concat().into_bytes();
    let compress = info.accepts_gzip && head.headers.contains_key(CONTENT_ENCODING);
    for name in &BODY_HEADERS {
        head.headers.remove(name);
    }
    head.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    if compress && let Some(compressed) = encoding::gzip(&envelope) {
        head.headers.insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
        envelope = compressed;
    }
    Ok(Some(envelope))
}
