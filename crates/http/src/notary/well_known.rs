//! The routes under `/.well-known/foil/`. Their replies are never signed, and never reveal a valid signature.

use counterfoil_proof::{Keyring, ProofError};
use http::header::ALLOW;
use http::{HeaderValue, Method, Request, Response, StatusCode};
use serde_json::json;

use super::Notary;
use crate::body::{self, Body, Buffered, MAX_INLINE_BYTES, error_reply, json_reply};

pub(super) const PREFIX: &str = "/.well-known/foil/";
pub(super) const VERIFY: &str = "/.well-known/foil/verify";
pub(super) const HEALTH: &str = "/.well-known/foil/health";
const KEYS: &str = "/.well-known/foil/keys";

const USAGE: &str = "To check a proof, POST JSON here with `data`, `timestamp` and `signature` from a reply, or \
    POST the whole reply. The answer is {\"valid\":true} or {\"valid\":false}. Key order and white space make \
    no difference. If the proof came in a Foil-Proof header, `data` is the body: its JSON, or else its text \
    as a string, or {\"sha256\":\"<hex>\"}. To prove a call, quote all three in your report, unchanged.";

pub(super) async fn handle(notary: &Notary, request: Request<Body>) -> Response<Body> {
    let is_read = matches!(*request.method(), Method::GET | Method::HEAD);
    match request.uri().path() {
        VERIFY if request.method() == Method::POST => verify(notary, request.into_body()).await,
        VERIFY if is_read => json_reply(StatusCode::OK, &json!({"how": USAGE, "public_keys": KEYS})),
        KEYS if is_read => json_reply(StatusCode::OK, &json!({"keys": notary.0.keys.public_keys()})),
        HEALTH if is_read => {
            let ok = notary.0.options.log.as_ref().is_none_or(|log| !log.is_failing());
            let status = if ok { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
            json_reply(status, &json!({"ok": ok, "key": notary.0.signer.id(), "log_failing": !ok}))
        }
        path @ (VERIFY | KEYS | HEALTH) => {
            let allowed = if path == VERIFY { "GET, HEAD, POST" } else { "GET, HEAD" };
            let mut response =
                error_reply(StatusCode::METHOD_NOT_ALLOWED, "bad-method", &format!("use {allowed}"));
            response.headers_mut().insert(ALLOW, HeaderValue::from_static(allowed));
            response
        }
        _ => {
            let message = format!("the notary serves {VERIFY}, {KEYS} and {HEALTH}");
            error_reply(StatusCode::NOT_FOUND, "not-found", &message)
        }
    }
}

fn invalid(status: StatusCode, reason: &str) -> Response<Body> {
    json_reply(status, &json!({"valid": false, "reason": reason}))
}

async fn verify(notary: &Notary, body: Body) -> Response<Body> {
    // Room for the largest signed reply, written again with more white space and escapes.
    let max_bytes = notary.0.options.max_body_bytes.saturating_mul(2).saturating_add(MAX_INLINE_BYTES);
    match body::buffer(body, max_bytes, notary.0.options.timeout).await {
        Buffered::Complete(bytes) if bytes.len() <= MAX_INLINE_BYTES => verify_body(&notary.0.keys, &bytes),
        Buffered::Complete(bytes) => {
            let notary = notary.clone();
            let reply = tokio::task::spawn_blocking(move || verify_body(&notary.0.keys, &bytes)).await;
            reply.unwrap_or_else(|_| invalid(StatusCode::SERVICE_UNAVAILABLE, "the notary is stopping"))
        }
        Buffered::TooLarge(_) => invalid(
            StatusCode::PAYLOAD_TOO_LARGE,
            &format!("the request is over the limit of {max_bytes} bytes"),
        ),
        Buffered::TooSlow(_) => invalid(StatusCode::REQUEST_TIMEOUT, "the request took too long to arrive"),
        Buffered::Broken(_) => invalid(StatusCode::BAD_REQUEST, "the request was cut short"),
    }
}

fn verify_body(keys: &Keyring, body: &[u8]) -> Response<Body> {
    let text = str::from_utf8(body).map_err(|_| ProofError::Shape);
    match text.and_then(|text| keys.verify(text.trim_start_matches('\u{feff}'))) {
        Ok(proof) => {
            let mut answer = json!(proof);
            answer["valid"] = true.into();
            json_reply(StatusCode::OK, &answer)
        }
        Err(why @ ProofError::Shape) => invalid(StatusCode::BAD_REQUEST, &why.to_string()),
        Err(why) => invalid(StatusCode::OK, &why.to_string()),
    }
}
