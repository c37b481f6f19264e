//! Adds a proof to one successful reply, or passes it on unchanged and says why in `Foil-Unsigned`.

use std::time::Duration;

use bytes::Bytes;
use counterfoil_proof::{Call, Content, Proof};
use http::header::{
    ACCEPT_RANGES, CACHE_CONTROL, CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, LINK, TRANSFER_ENCODING,
};
use http::response::Parts;
use http::{HeaderName, HeaderValue, Method, Response, StatusCode};
use hyper::body::Body as _;
use jiff::Timestamp;

use super::own::VERIFY;
use super::{Asked, Mode, Notary, encoding};
use crate::body::{self, Body, Read};
use crate::error::root_cause;

pub(super) const PROOF: HeaderName = HeaderName::from_static("foil-proof");
const UNSIGNED: HeaderName = HeaderName::from_static("foil-unsigned");
const VERIFY_LINK: HeaderValue = HeaderValue::from_static("</.well-known/foil/verify>; rel=\"verify\"");

/// Headers that describe the bytes which an envelope replaces.
static OF_THE_BYTES: [HeaderName; 8] = [
    CONTENT_LENGTH,
    CONTENT_ENCODING,
    TRANSFER_ENCODING,
    ACCEPT_RANGES,
    HeaderName::from_static("content-md5"),
    HeaderName::from_static("content-digest"),
    HeaderName::from_static("repr-digest"),
    HeaderName::from_static("digest"),
];

/// A body that is not JSON, has no stated length and is not over by now is taken for a stream.
const STREAM_AFTER: Duration = Duration::from_millis(500);
/// Work on more than this leaves the threads that serve connections.
pub(super) const INLINE_BYTES: usize = 64 << 10;

/// Marks a reply that was signed, for the log.
#[derive(Clone)]
pub(super) struct Signed;

fn is_stream(media_type: &str) -> bool {
    let kinds = ["event-stream", "ndjson", "jsonl", "json-seq", "stream+json", "grpc", "x-mixed-replace"];
    kinds.iter().any(|kind| media_type.contains(kind))
}

fn unsigned(mut head: Parts, body: Body, why: &str) -> Response<Body> {
    head.headers.extend(HeaderValue::try_from(why).ok().map(|why| (UNSIGNED, why)));
    Response::from_parts(head, body)
}

pub(super) async fn seal(notary: &Notary, asked: &Asked, reply: Response<Body>) -> Response<Body> {
    let options = &notary.0.options;
    let (mut head, body) = reply.into_parts();
    let media_type = body::media_type(&head.headers);
    let json = body::is_json(&media_type);
    if is_stream(&media_type) {
        return unsigned(head, body, "the reply is a stream");
    }
    if head.status == StatusCode::PARTIAL_CONTENT {
        return unsigned(head, body, "the reply is only part of a body");
    }
    if asked.method == Method::HEAD {
        if json && options.mode == Mode::Envelope {
            head.headers.remove(CONTENT_LENGTH);
        }
        return unsigned(head, body, "a reply to HEAD has no body");
    }
    let may_be_stream = !json && body.size_hint().exact().is_none();
    let patience = if may_be_stream { STREAM_AFTER } else { options.timeout };
    let bytes = match body::read(body, options.max_body_bytes, patience).await {
        Read::Whole(bytes) => bytes,
        Read::TooLarge(body) => return unsigned(head, body, encoding::TOO_LARGE),
        Read::TooSlow(body) if !json => return unsigned(head, body, "the reply is a stream"),
        Read::TooSlow(_) => {
            let message = "the service began its reply but did not finish it in time";
            return body::refusal(StatusCode::GATEWAY_TIMEOUT, "upstream-timeout", message);
        }
        Read::Broken(error) => {
            let message = format!("the service broke off its reply: {}", root_cause(&error));
            return body::refusal(StatusCode::BAD_GATEWAY, "upstream-broken", &message);
        }
    };
    if bytes.len() <= INLINE_BYTES && !head.headers.contains_key(CONTENT_ENCODING) {
        return whole(notary, asked, head, bytes, json);
    }
    let (notary, asked) = (notary.clone(), asked.clone());
    let sealed = tokio::task::spawn_blocking(move || whole(&notary, &asked, head, bytes, json)).await;
    sealed.unwrap_or_else(|_| {
        body::refusal(StatusCode::SERVICE_UNAVAILABLE, "stopping", "the notary is stopping")
    })
}

fn whole(notary: &Notary, asked: &Asked, mut head: Parts, bytes: Bytes, json: bool) -> Response<Body> {
    match sign(notary, asked, &mut head, &bytes, json) {
        Err(why) => unsigned(head, Body::from(bytes), &why),
        Ok(envelope) => {
            // A cache would hand one caller's proof to the next.
            head.headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
            head.headers.append(LINK, VERIFY_LINK);
            head.extensions.insert(Signed);
            Response::from_parts(head, Body::from(envelope.map_or(bytes, Bytes::from)))
        }
    }
}

/// Gives the new body, unless the proof went into a header.
fn sign(
    notary: &Notary,
    asked: &Asked,
    head: &mut Parts,
    bytes: &[u8],
    json: bool,
) -> Result<Option<Vec<u8>>, String> {
    let options = &notary.0.options;
    let plain = encoding::decode(&head.headers, bytes, options.max_body_bytes)?;
    let content = if json && !plain.is_empty() {
        let text = str::from_utf8(&plain).map_err(|_| "the JSON is not UTF-8")?;
        Content::Json(text.trim_start_matches('\u{feff}'))
    } else {
        Content::Bytes(&plain)
    };
    let mut nonce = [0; 12];
    getrandom::fill(&mut nonce).map_err(|error| format!("the system gave no randomness: {error}"))?;
    let call = Call { method: asked.method.as_str(), path: &asked.path, trial: asked.trial.as_deref() };
    let signed = notary.0.signer.sign(content, call, Timestamp::now(), nonce);
    let Proof { timestamp, signature } = signed.map_err(|why| format!("the body cannot be signed: {why}"))?;
    let proof =
        [r#"{"timestamp":""#, &timestamp, r#"","signature":""#, &signature, r#"","verify":""#, VERIFY, "\"}"]
            .concat();
    let (Content::Json(data), Mode::Envelope) = (content, options.mode) else {
        head.headers.insert(PROOF, HeaderValue::try_from(proof).map_err(|error| error.to_string())?);
        return Ok(None);
    };
    let mut envelope = [r#"{"data":"#, data.trim(), r#","proof":"#, &proof, "}"].concat().into_bytes();
    let compress = asked.accepts_gzip && head.headers.contains_key(CONTENT_ENCODING);
    for name in &OF_THE_BYTES {
        head.headers.remove(name);
    }
    head.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    if compress && let Some(packed) = encoding::gzip(&envelope) {
        head.headers.insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
        envelope = packed;
    }
    Ok(Some(envelope))
}
