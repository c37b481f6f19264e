//! The notary's own routes. Their replies are never signed, and never show what a signature should be.

use counterfoil_proof::{Invalid, Keyring};
use http::header::ALLOW;
use http::{HeaderValue, Method, Request, Response, StatusCode};
use serde_json::json;

use super::Notary;
use super::seal::INLINE_BYTES;
use crate::body::{self, Body, Read, refusal, reply};

pub(super) const PREFIX: &str = "/.well-known/foil/";
pub(super) const VERIFY: &str = "/.well-known/foil/verify";
pub(super) const HEALTH: &str = "/.well-known/foil/health";
const KEYS: &str = "/.well-known/foil/keys";

const HOW: &str = "To check a proof, POST JSON here with `data`, `timestamp` and `signature` from a reply, or \
    POST the whole reply. The answer is {\"valid\":true} or {\"valid\":false}. Key order and white space make \
    no difference. If the proof came in a Foil-Proof header, `data` is the body: its JSON, or else its text \
    as a string, or {\"sha256\":\"<hex>\"}. To prove a call, quote all three in your report, unchanged.";

pub(super) async fn answer(notary: &Notary, request: Request<Body>) -> Response<Body> {
    let reads = matches!(*request.method(), Method::GET | Method::HEAD);
    match request.uri().path() {
        VERIFY if request.method() == Method::POST => verify(notary, request.into_body()).await,
        VERIFY if reads => reply(StatusCode::OK, &json!({"how": HOW, "public_keys": KEYS})),
        KEYS if reads => reply(StatusCode::OK, &json!({"keys": notary.0.keys.public_keys()})),
        HEALTH if reads => {
            let ok = notary.0.options.log.as_ref().is_none_or(|log| !log.is_failing());
            let status = if ok { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
            reply(status, &json!({"ok": ok, "key": notary.0.signer.id(), "log_failing": !ok}))
        }
        path @ (VERIFY | KEYS | HEALTH) => {
            let allowed = if path == VERIFY { "GET, HEAD, POST" } else { "GET, HEAD" };
            let mut refused =
                refusal(StatusCode::METHOD_NOT_ALLOWED, "bad-method", &format!("use {allowed}"));
            refused.headers_mut().insert(ALLOW, HeaderValue::from_static(allowed));
            refused
        }
        _ => refusal(
            StatusCode::NOT_FOUND,
            "not-found",
            &format!("the notary serves {VERIFY}, {KEYS} and {HEALTH}"),
        ),
    }
}

fn not_valid(status: StatusCode, reason: &str) -> Response<Body> {
    reply(status, &json!({"valid": false, "reason": reason}))
}

async fn verify(notary: &Notary, body: Body) -> Response<Body> {
    // Room for the largest signed reply, written again with more white space and escapes.
    let max_bytes = notary.0.options.max_body_bytes.saturating_mul(2).saturating_add(INLINE_BYTES);
    match body::read(body, max_bytes, notary.0.options.timeout).await {
        Read::Whole(bytes) if bytes.len() <= INLINE_BYTES => verdict(&notary.0.keys, &bytes),
        Read::Whole(bytes) => {
            let notary = notary.clone();
            let verdict = tokio::task::spawn_blocking(move || verdict(&notary.0.keys, &bytes)).await;
            verdict.unwrap_or_else(|_| not_valid(StatusCode::SERVICE_UNAVAILABLE, "the notary is stopping"))
        }
        Read::TooLarge(_) => not_valid(
            StatusCode::PAYLOAD_TOO_LARGE,
            &format!("the request is over the limit of {max_bytes} bytes"),
        ),
        Read::TooSlow(_) => not_valid(StatusCode::REQUEST_TIMEOUT, "the request took too long to arrive"),
        Read::Broken(_) => not_valid(StatusCode::BAD_REQUEST, "the request was cut short"),
    }
}

fn verdict(keys: &Keyring, body: &[u8]) -> Response<Body> {
    let text = str::from_utf8(body).map_err(|_| Invalid::Shape);
    match text.and_then(|text| keys.verify(text.trim_start_matches('\u{feff}'))) {
        Ok(proof) => {
            let mut answer = json!(proof);
            answer["valid"] = true.into();
            reply(StatusCode::OK, &answer)
        }
        Err(why @ Invalid::Shape) => not_valid(StatusCode::BAD_REQUEST, &why.to_string()),
        Err(why) => not_valid(StatusCode::OK, &why.to_string()),
    }
}
