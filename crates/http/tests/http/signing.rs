//! Which replies get a proof, and what the notary's own routes say.

use std::io::Read;

use counterfoil_http::log::ParsedLog;
use counterfoil_http::{Keyring, Mode, Options, RequestLog};
use flate2::Compression;
use flate2::read::{DeflateEncoder, GzDecoder, GzEncoder, ZlibEncoder};
use serde_json::{Value, json};

use crate::support::*;

/// Replies with the request's body, under the status and type that its headers ask for.
fn echo() -> String {
    upstream(|request| {
        let status = request.header("status").map_or(200, |status| status.parse().unwrap());
        let kind = request.header("kind").unwrap_or("application/json; charset=utf-8");
        reply(status, &format!("Content-Type: {kind}\r\nFoil-Proof: foil1.from.upstream\r\n"), &request.body)
    })
}

fn all(mut reader: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).unwrap();
    bytes
}

/// What the verify route wants for a proof that came in a header.
fn triple(reply: &Message, data: Value) -> String {
    json!({"data": data, "proof": serde_json::from_str::<Value>(reply.header("foil-proof").unwrap()).unwrap()}).to_string()
}

#[test]
fn a_json_reply_is_wrapped_and_bound_to_its_request() {
    let notary = Running::in_front_of(&echo(), Options::default());
    let data = r#"{"z": 18446744073709551617, "a": 1.50}"#;
    let reply = notary.call(
        "POST /api/x?key=hidden",
        "Foil-Trial: t 1\r\nStatus: 201\r\n",
        &format!("\u{feff}{data}\n"),
    );
    assert!(reply.text().starts_with(&format!(r#"{{"data":{data},"proof":{{"timestamp":"#)), "{reply:?}");
    assert_eq!((reply.status(), reply.header("cache-control")), (201, Some("no-store")));
    assert_eq!(reply.json()["proof"]["verify"], VERIFY);
    let answer = notary.verify(reply.text());
    let bound = ["valid", "method", "path", "bound_trial"].map(|name| answer[name].clone());
    assert_eq!(json!(bound), json!([true, "POST", "/api/x", "t 1"]));
    assert_eq!(notary.verify(&reply.text().replace("551617,", "551616,"))["valid"], false);
}

#[test]
fn failures_manifests_and_other_routes_pass_untouched() {
    let sign = ["POST /api/*", "POST /.well-known/*"].map(|route| route.parse().unwrap()).into();
    let notary = Running::in_front_of(&echo(), Options { sign, ..Options::default() });
    for (request, status) in [
        ("POST /api/x", 404),
        ("POST /api/x", 500),
        ("POST /api/x", 302),
        ("POST /api/x", 206),
        ("PUT /api/x", 200),
        ("POST /other", 200),
        ("POST /api/openapi.json", 200),
        ("POST /.well-known/agents.json", 200),
    ] {
        let reply = notary.call(request, &format!("Status: {status}\r\n"), "{ }");
        assert_eq!((reply.status(), reply.text(), reply.has_proof()), (status, "{ }", false), "{request}");
    }
    assert!(notary.call("POST /api/openapi-tools", "", "{ }").has_proof());
}

#[test]
fn json_that_cannot_be_signed_passes_unwrapped_with_the_reason() {
    let notary = Running::in_front_of(&echo(), Options { max_body_bytes: 100_000, ..Options::default() });
    let string = |bytes: usize| format!("\"{}\"", "x".repeat(bytes - 2));
    for (body, why) in
        [(r#"{"a":"#, "not valid JSON"), (r#"{"a":1,"a":2}"#, "same key"), (&string(100_001), "size limit")]
    {
        let reply = notary.call("POST /", "", body);
        assert_eq!((reply.text(), reply.has_proof()), (body, false));
        assert!(reply.header("foil-unsigned").unwrap().contains(why), "{}", reply.head);
    }
    assert_eq!(notary.verify(notary.call("POST /", "", &string(100_000)).text())["valid"], true);
}

#[test]
fn other_bodies_and_header_mode_get_the_proof_in_a_header() {
    let notary = Running::in_front_of(&echo(), Options { mode: Mode::Header, ..Options::default() });
    for (headers, body, data) in [
        ("", r#"{"b": 1}"#, json!({"b": 1})),
        ("Kind: text/html\r\n", "<p>é", json!("<p>é")),
        ("Status: 204\r\n", "", json!("")),
    ] {
        let reply = notary.call("POST /", headers, body);
        assert_eq!(reply.text(), body);
        assert_eq!(notary.verify(&triple(&reply, data))["valid"], true, "{body}");
        assert_eq!(notary.verify(&triple(&reply, json!("other")))["valid"], false);
    }
}

#[test]
fn compressed_replies_are_signed_by_their_data() {
    let service = upstream(|request| {
        let offered = json!(request.header("accept-encoding")).to_string();
        let (plain, level) = (offered.as_bytes(), Compression::fast());
        let (coding, body) = match request.word(1) {
            "/gzip" => ("gzip", all(GzEncoder::new(plain, level))),
            "/zlib" => ("deflate", all(ZlibEncoder::new(plain, level))),
            "/deflate" => ("deflate", all(DeflateEncoder::new(plain, level))),
            "/bomb" => ("gzip", all(GzEncoder::new(&[b'1'; 20_000][..], level))),
            "/cut" => ("gzip", all(GzEncoder::new(plain, level).take(12))),
            _ => ("br", b"1".into()),
        };
        reply(200, &format!("{JSON}Content-Encoding: {coding}\r\n"), body)
    });
    let notary = Running::in_front_of(&service, Options { max_body_bytes: 10_000, ..Options::default() });
    let packed = notary.call("GET /gzip", "Accept-Encoding: br, gzip;q=0.5\r\n", "");
    assert_eq!(packed.header("content-encoding"), Some("gzip"));
    let text = String::from_utf8(all(GzDecoder::new(&packed.body[..]))).unwrap();
    assert!(text.starts_with(r#"{"data":"gzip""#) && keys().verify(&text).is_ok(), "{text}");
    for path in ["/gzip", "/zlib", "/deflate"] {
        let plain = notary.call(&format!("GET {path}"), "Accept-Encoding: br, gzip;q=0\r\n", "");
        assert!(plain.json()["data"] == "identity" && keys().verify(plain.text()).is_ok(), "{path}");
    }
    for (path, why) in [("/bomb", "size limit"), ("/cut", "decompress"), ("/br", "encoding")] {
        let reply = notary.get(path);
        assert!(!reply.has_proof() && reply.header("foil-unsigned").unwrap().contains(why), "{path}");
    }
}

#[test]
fn a_replica_with_a_newer_key_verifies_old_proofs() {
    let (service, newer) = (echo(), Keyring::format_key([9; 32], true));
    let old = Running::in_front_of(&service, Options::default());
    let both = Keyring::parse(&format!("{newer}\n{SECRET}")).unwrap();
    let new = Running::start(both, Options::default(), &server_options(&service));
    let [by_old, by_new] = [&old, &new].map(|notary| notary.call("POST /", "", "1"));
    assert_eq!(new.verify(by_old.text())["valid"], true);
    assert!(old.verify(by_new.text())["reason"].as_str().unwrap().contains("not among these keys"));
    let published = new.get("/.well-known/foil/keys").json()["keys"].as_array().unwrap().clone();
    assert_eq!(published.len(), 1);
    assert!(Keyring::parse(published[0]["key"].as_str().unwrap()).unwrap().verify(by_new.text()).is_ok());
}

#[test]
fn the_notarys_own_routes_sign_nothing() {
    let notary = Running::in_front_of(&echo(), Options { max_body_bytes: 1000, ..Options::default() });
    let wrong = notary.call("POST /", "", "1").text().replace(r#""data":1"#, r#""data":2"#);
    for (request, body, status) in [
        ("GET /.well-known/foil/verify", "", 200),
        ("POST /.well-known/foil/verify", &wrong, 200),
        ("POST /foil-trial/t/.well-known/foil/verify?x", &wrong, 200),
        ("POST /.well-known/foil/verify", "{", 400),
        ("PUT /.well-known/foil/verify", "1", 405),
        ("POST /.well-known/foil/verify/", "1", 404),
        ("GET /.well-known/foil/health", "", 200),
        ("GET /.well-known/foil/keys", "", 200),
    ] {
        let reply = notary.call(request, "", body);
        assert_eq!((reply.status(), reply.has_proof()), (status, false), "{request}");
        assert_ne!(reply.json()["valid"], true);
    }
    let mut huge =
        send(notary.address, &format!("POST {VERIFY} HTTP/1.1\r\nContent-Length: 99999999\r\n\r\n"));
    assert_eq!(Message::read(&mut huge).unwrap().status(), 413);
}

#[test]
fn a_request_that_would_bind_the_wrong_route_or_trial_is_refused() {
    let notary = Running::in_front_of(&echo(), Options::default());
    for (path, trial, why) in [
        ("/api/../echo", "t", ".. segment"),
        ("/api/%2e%2E%2fecho", "t", ".. segment"),
        ("/foil-trial/a/x", "b", "two different"),
        ("/foil-trial/a%0Ab/x", "", "one line"),
        ("/x", &"t".repeat(129), "128 bytes"),
    ] {
        let reply = notary.call(&format!("POST {path}"), &format!("Foil-Trial: {trial}\r\n"), "1");
        assert!(reply.status() == 400 && reply.text().contains(why), "{path}: {reply:?}");
    }
    let honest = notary.call("POST /foil-trial/a%20b/v1..2/.x?up=../", "Foil-Trial: a b\r\n", "1");
    let proof = keys().verify(honest.text()).unwrap();
    assert_eq!((&*proof.path, proof.trial.as_deref()), ("/v1..2/.x", Some("a b")));
}

#[test]
fn the_log_has_each_request_but_no_query() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let log = Some(RequestLog::open(file.path(), |error| panic!("{error}")).unwrap());
    let notary = Running::in_front_of(&echo(), Options { log, ..Options::default() });
    notary.call("POST /foil-trial/t/a?key=hidden", "", "1");
    notary.get("/.well-known/foil/health");
    notary.call("GET /b", "Status: 404\r\nKind: text/html\r\n", "");
    let entries = ParsedLog::parse(&std::fs::read_to_string(file.path()).unwrap()).entries;
    let seen: Vec<_> = entries
        .iter()
        .map(|one| (&*one.path, one.status, one.trial.as_deref(), one.json, one.signed))
        .collect();
    assert_eq!(seen, [("/a", 200, Some("t"), true, true), ("/b", 404, None, false, false)]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_reported_once_and_fails_the_health_check() {
    let (tell, told) = std::sync::mpsc::channel();
    let log =
        Some(RequestLog::open("/dev/full".as_ref(), move |error| tell.send(error.kind()).unwrap()).unwrap());
    let notary = Running::in_front_of(&echo(), Options { log, ..Options::default() });
    assert!((0..2).all(|_| notary.call("POST /", "", "1").has_proof()));
    assert_eq!(told.try_iter().collect::<Vec<_>>(), [std::io::ErrorKind::StorageFull]);
    assert_eq!(notary.get("/.well-known/foil/health").status(), 503);
}
