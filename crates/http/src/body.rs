//! Builds the notary's own replies, and buffers bodies within limits on size and time.

use std::time::Duration;

pub use axum_core::body::Body;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::header::{CACHE_CONTROL, CONTENT_TYPE, HeaderMap, HeaderValue};
use http::{Response, StatusCode};
use http_body_util::{BodyExt, BodyStream, StreamBody};
use hyper::body::{Body as _, Frame};
use serde_json::{Value, json};

/// Larger bodies are signed or verified on a blocking thread, so as not to stall other connections.
pub(crate) const MAX_INLINE_BYTES: usize = 64 << 10;

pub(crate) type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// A reply from the notary itself, not from the service.
pub(crate) fn json_reply(status: StatusCode, json: &Value) -> Response<Body> {
    let mut reply = Response::new(Body::from(format!("{json}\n")));
    *reply.status_mut() = status;
    reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    reply.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    reply
}

pub(crate) fn error_reply(status: StatusCode, code: &str, message: &str) -> Response<Body> {
    json_reply(status, &json!({"error": {"code": code, "message": message}}))
}

/// `Content-Type` in lower case, without parameters.
pub(crate) fn media_type(headers: &HeaderMap) -> String {
    let value = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    value.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

pub(crate) fn is_json(media_type: &str) -> bool {
    matches!(media_type, "application/json" | "text/json") || media_type.ends_with("+json")
}

/// The result of buffering a body. One that exceeds a limit is returned intact, to be streamed.
pub(crate) enum Buffered {
    Complete(Bytes),
    TooLarge(Body),
    TooSlow(Body),
    Broken(axum_core::Error),
}

pub(crate) async fn buffer(mut body: Body, max_bytes: usize, timeout: Duration) -> Buffered {
    if body.size_hint().lower() > max_bytes as u64 {
        return Buffered::TooLarge(body);
    }
    // Most bodies come as one frame, which needs no copy.
    let (mut first, mut joined) = (Bytes::new(), Vec::new());
    let reading = async {
        while first.len() + joined.len() <= max_bytes {
            let Some(frame) = body.frame().await.transpose()? else { return Ok(true) };
            let data = frame.into_data().unwrap_or_default();
            if first.is_empty() && joined.is_empty() {
                first = data;
            } else {
                joined.extend_from_slice(&std::mem::take(&mut first));
                joined.extend_from_slice(&data);
            }
        }
        Ok(false)
    };
    let ended = tokio::time::timeout(timeout, reading).await;
    let start = if joined.is_empty() { first } else { joined.into() };
    match ended {
        Ok(Ok(true)) => Buffered::Complete(start),
        Ok(Ok(false)) => Buffered::TooLarge(prefixed(start, body)),
        Ok(Err(error)) => Buffered::Broken(error),
        Err(_) => Buffered::TooSlow(prefixed(start, body)),
    }
}

fn prefixed(start: Bytes, rest: Body) -> Body {
    let start = (!start.is_empty()).then(|| Ok(Frame::data(start)));
    Body::new(StreamBody::new(stream::iter(start).chain(BodyStream::new(rest))))
}
